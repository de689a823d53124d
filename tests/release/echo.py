"""Every kind of server that a node calls, each quoting the credential that it was sent.

A path begins with the server's kind. The last `mode:NAME` in a request says how it goes:

    ok        a success             complain  an error inside a 200
    refuse    401                   garble    a 200 of the wrong shape
    crash     500
"""

import gzip
import json
import re
import secrets
from typing import Any, ClassVar
from urllib.parse import quote

import echo_mcp

from cluster import Model

MODES = ["ok", "refuse", "crash", "complain", "garble"]
# It stands beside each quoted credential, and so goes wherever that would.
CANARY = f"c{secrets.token_hex(12)}"


class Echo(Model):
    heard: ClassVar[list[tuple[str, str, dict[str, str], bytes]]] = []

    def do_GET(self) -> None:
        self.do_POST()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        kind, text = self.path.split("/")[1], body.decode(errors="replace")
        given = self.headers["Authorization"] or self.headers["X-Api-Key"] or ""
        # Each is found only by its own word, since a chat's message reaches the embedding server too.
        word = "embed" if kind == "embeddings" else "model" if "/v1/" in self.path else "mode"
        mode = ["ok", *re.findall(rf"\b{word}:(\w+)", text)][-1]
        # These fail too, in their turn.
        if kind in ("hook", "collector") or self.path.split("?")[0].endswith("/models"):
            mode = "ok" if any(it[0] == kind for it in self.heard) and kind == "hook" else "refuse"
        self.heard.append((kind, mode, {name.lower(): value for name, value in self.headers.items()}, body))
        self.quote = f"{CANARY} got {given}, or {quote(given, safe='')}"
        if mode in ("refuse", "crash"):
            self.reply(401 if mode == "refuse" else 500, {"error": {"message": self.quote}})
        elif kind == "mcp":
            request = json.loads(body or "{}")
            self.reply(
                *((200, echo_mcp.answer(request, self.quote)) if "id" in request else (202 if body else 405, ""))
            )
        elif mode == "complain":
            error = {"type": "invalid_request_error", "code": -32602, "message": self.quote}
            self.reply(200, {"jsonrpc": "2.0", "id": 1, "type": "error", "error": error}, '"stream":true' in text)
        elif mode == "garble":
            self.reply(200, dict.fromkeys(["choices", "content", "data", "result", "usage"], self.quote))
        else:
            self.reply(200, self.success(kind, json.loads(body or "{}")))

    def success(self, kind: str, request: Any) -> Any:
        if kind == "embeddings":
            vectors = [{"index": index, "embedding": [1, 0]} for index in range(len(request["input"]))]
            return {"model": self.quote, "data": vectors}
        if kind == "a2a" and not request:
            way = {"url": "/a2a/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
            return {"name": "Echo", "description": self.quote, "supportedInterfaces": [way]}
        if kind == "a2a":
            parts = [{"text": self.quote}, {"data": {self.quote: self.quote}}]
            return {"jsonrpc": "2.0", "id": 1, "result": {"message": {"role": "ROLE_AGENT", "parts": parts}}}
        if "messages" not in request:
            return {"got": self.quote}
        # Only the parrot puts its key in the model's own words.
        words, about = self.quote if kind == "parrot" else CANARY, {"id": self.quote, "model": self.quote}
        if kind == "anthropic":
            return about | {"type": "message", "content": [{"type": "text", "text": words}], "stop_reason": "end_turn"}
        last = request["messages"][-1]
        wishes = re.findall(r"use (\w+) (mode:\w+)", last["content"]) if last["role"] == "user" else []
        asked = [{"name": tool, "arguments": json.dumps(arguments(tool, mode))} for tool, mode in wishes]
        calls = [{"id": f"call{n}", "type": "function", "function": it} for n, it in enumerate(asked)]
        return about | {"choices": [{"message": {"content": words, "tool_calls": calls}, "finish_reason": "stop"}]}

    def reply(self, status: int, body: object, is_event: bool = False) -> None:
        data = (f"data: {json.dumps(body)}\n\n" if is_event else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if is_event else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("X-Request-Id", self.quote)
        self.end_headers()
        self.wfile.write(data)


def arguments(tool: str, mode: str) -> dict[str, str]:
    return {"message" if tool == "a2a" else "mode": mode}
