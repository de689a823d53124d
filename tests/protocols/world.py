"""A scripted model, and the tools that it may call."""

import json
import select
import socket
import threading
from collections import deque
from typing import Any, ClassVar

from cluster import PATIENCE_S, Model


def call(name: str, /, **arguments: object) -> dict[str, str]:
    return {"name": name, "arguments": json.dumps(arguments)}


class Stall:
    """A reply that is held until it is let go, or its caller hangs up. In a stream, its first word comes before that."""

    def __init__(self, reply: str = "late reply") -> None:
        self.reply = reply
        self.reached, self.let_go, self.dropped = (threading.Event() for _ in range(3))

    def hold(self, connection: socket.socket) -> bool:
        self.reached.set()
        for _ in range(int(PATIENCE_S * 50)):
            if self.let_go.is_set():
                return True
            if select.select([connection], [], [], 0.02)[0]:
                break
        self.dropped.set()
        return False


Reply = str | list[dict[str, str]] | int | Stall


class World(Model):
    """A reply in the script is a text, a list of calls, a status to fail with, or a Stall. After those it agrees."""

    protocol_version = "HTTP/1.0"
    script: ClassVar[deque[Reply]] = deque()
    prompts: ClassVar[list[Any]] = []
    tool_calls: ClassVar[list[tuple[str, Any]]] = []

    @classmethod
    def says(cls, *replies: Reply) -> None:
        cls.script.extend(replies)

    @classmethod
    def prompt(cls, *roles: str) -> str:
        """The words of the last prompt, in these roles or in all."""
        messages = cls.prompts[-1]["messages"]
        return "\n".join(it["content"] or "" for it in messages if not roles or it["role"] in roles)

    @classmethod
    def offered(cls) -> list[str]:
        return [tool["function"]["name"] for tool in cls.prompts[-1].get("tools", [])]

    def improvise(self, messages: list[Any]) -> Reply:
        """The reply when the script has run out."""
        return '{"holds": true, "reason": "ok"}' if "only JSON" in json.dumps(messages[0]) else "ok"

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.startswith("/tools/"):
            self.tool_calls.append((self.path.removeprefix("/tools/"), body))
            return self.reply(200, {"done": body})
        self.prompts.append(body)
        reply = self.script.popleft() if self.script else self.improvise(body["messages"])
        if isinstance(reply, int):
            return self.reply(reply, {"error": {"message": "no seed is supported"}})
        stall = reply if isinstance(reply, Stall) else None
        reply = reply.reply if isinstance(reply, Stall) else reply
        text, asked = ("", reply) if isinstance(reply, list) else (reply, [])
        calls = [{"index": n, "id": f"own{n}", "type": "function", "function": it} for n, it in enumerate(asked)]
        usage = {"prompt_tokens": 11, "completion_tokens": 3}
        finish = "tool_calls" if calls else "length" if body["max_tokens"] < 3 else "stop"
        if not body["stream"]:
            if not stall or stall.hold(self.connection):
                choice = {"message": {"content": text, "tool_calls": calls}, "finish_reason": finish}
                self.reply(200, {"choices": [choice], "usage": usage})
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for place, word in enumerate(text.split(" ")):
            self.event({"choices": [{"delta": {"content": f" {word}" if place else word}}]})
            if stall and not place and not stall.hold(self.connection):
                return
            if word == "BREAK":
                return
        self.event({"choices": [{"delta": {"tool_calls": calls}, "finish_reason": finish}], "usage": usage})
        self.wfile.write(b"data: [DONE]\n\n")

    def event(self, data: object) -> None:
        self.wfile.write(f"data: {json.dumps(data)}\n\n".encode())

    def reply(self, status: int, body: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())
