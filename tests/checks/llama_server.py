"""Holds a chat, plain and then streamed, through a node and llama.cpp's real server.

Usage: llama_server.py LLAMA_SERVER MODEL.gguf   (to_gguf.py makes the model)
"""

import json
import sys
import tempfile
from pathlib import Path

from harness import example_with_server, free_port, node, running, wait_until_ready


def main(server: str, model: str) -> None:
    port = free_port()
    command: list[str | Path] = [server, "--model", model, "--host", "127.0.0.1", "--port", str(port)]
    with running(command) as process, node() as harbour, tempfile.TemporaryDirectory() as folder:
        wait_until_ready(f"http://127.0.0.1:{port}/health", process)
        harbour.cli("apply", example_with_server(Path(folder), f"http://127.0.0.1:{port}/v1"))
        first = json.loads(harbour.cli("ask", "--json", "--at", "-74.005,40.72", "How much is fixing a flat tyre?"))
        second = harbour.cli("ask", "--conversation", first["conversation_id"], "How much are new brake pads?")
    print(first["room"], first["usage"], first["reply"], second, sep="\n")
    assert "$15" in first["reply"] and first["usage"]["output_tokens"] > 0 and "$25" in second


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    main(*sys.argv[1:])
