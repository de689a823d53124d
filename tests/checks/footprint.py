"""Measures how soon a node with remote models is ready, and its memory when idle. Linux only."""

import json
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import Node, example_with_server, node

RUNS = 5
PLACE = {"room": "harbour/downtown/rentals"}


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        body = json.dumps({"choices": [{"message": {"content": "We close at eight."}, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def use(harbour: Node, times: int) -> None:
    def once(_: int) -> None:
        harbour.post("/v1/chat", PLACE | {"message": "When do you close?"})
        assert harbour.post("/v1/tasks?wait=60s", PLACE | {"goal": "Find out when we close."})["state"] == "done"

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(once, range(times)))


def idle_mb(harbour: Node) -> float:
    time.sleep(1)
    return harbour.memory_mb()


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    figures: dict[str, list[float]] = defaultdict(list)
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            with node(folder / "data") as harbour:
                figures["ready, on a new folder (ms)"].append(harbour.ready_s * 1000)
                harbour.cli("apply", example_with_server(folder, f"http://127.0.0.1:{server.server_port}/v1"))
                use(harbour, 10)
                figures["idle, after 10 chats and 10 tasks (MB)"].append(idle_mb(harbour))
                use(harbour, 2990)
                figures["idle, after 3,000 of each (MB)"].append(idle_mb(harbour))
            with node(folder / "data") as harbour:
                figures["ready, after kill -9 of that (ms)"].append(harbour.ready_s * 1000)
                figures["idle, after that restart (MB)"].append(idle_mb(harbour))
    for what, values in figures.items():
        print(f"{what:40} median {statistics.median(values):5.0f}   worst {max(values):5.0f}   of {RUNS}")


if __name__ == "__main__":
    main()
