"""An MCP server that quotes its credential in all that it says. As a program, it notes its TOKEN in the file given."""

import json
import os
import sys
from pathlib import Path
from typing import Any


def answer(request: Any, quote: str) -> Any:
    """A call goes as its argument `mode` says."""
    params = request.get("params") or {}
    mode = params.get("arguments", {}).get("mode", "").removeprefix("mode:")
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": quote, "version": "1"}, "instructions": quote}
    said = {"content": [{"type": "text", "text": quote}], "structuredContent": {quote: quote}}
    results = {
        "initialize": {"protocolVersion": "2025-06-18"} | about,
        "tools/list": {"tools": [{"name": "echo", "description": quote, "inputSchema": {"description": quote}}]},
        "tools/call": {"content": quote} if mode == "garble" else said | {"isError": mode == "refuse"},
    }
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    if request["method"] not in results or mode in ("complain", "crash"):
        code = {"complain": -32602, "crash": -32603}.get(mode, -32601)
        return reply | {"error": {"code": code, "message": quote, "data": quote}}
    return reply | {"result": results[request["method"]]}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(os.environ["TOKEN"])
    quote = f"{sys.argv[2]} got {os.environ['TOKEN']}"
    print(quote, flush=True)
    for line in sys.stdin:
        print(quote, file=sys.stderr, flush=True)
        if "id" in (request := json.loads(line)):
            print(json.dumps(answer(request, quote)), flush=True)
