"""The world outside the cluster: a scripted model, and two tools that record every call.

A task's goal is a job, such as `ship-17`. The model calls the tool that the job names, and then repeats its result.
"""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from waiting import PATIENCE_S

EFFECTS = {"ship": "idempotent", "charge": "once"}
JOB = re.compile(rf"\b(?:{'|'.join(EFFECTS)})-\d+\b")


def tool_of(job: str) -> str:
    return job.partition("-")[0]


def effect_of(job: str) -> str:
    return EFFECTS[tool_of(job)]


def receipt(job: str) -> str:
    return f"Receipt for {job}."


@dataclass(frozen=True)
class Call:
    job: str
    key: str
    caller: str


class Hold:
    """Keeps back the replies to one caller, whose calls have then had their effect without its knowing."""

    def __init__(self, caller: str) -> None:
        self.caller = caller
        self.calls: list[Call] = []
        self.released = threading.Event()


class Outside(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, host: str) -> None:
        super().__init__((host, 0), Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.calls: list[Call] = []
        self.hold: Hold | None = None

    def calls_for(self, job: str) -> list[Call]:
        return [call for call in self.calls if call.job == job]

    @contextmanager
    def holding(self, caller: str) -> Iterator[Hold]:
        self.hold = hold = Hold(caller)
        try:
            yield hold
        finally:
            self.hold = None
            hold.released.set()

    def use_tool(self, call: Call) -> str:
        self.calls.append(call)
        if (hold := self.hold) and hold.caller == call.caller:
            hold.calls.append(call)
            hold.released.wait(PATIENCE_S)
        return receipt(call.job)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Killed nodes drop their connections, which is no news."""


def complete(messages: list[Any]) -> dict[str, Any]:
    if messages[-1]["role"] == "tool":
        return {"message": {"content": messages[-1]["content"]}, "finish_reason": "stop"}
    job = JOB.findall(json.dumps(messages[-1]).replace("\\n", " "))[0]
    function = {"name": tool_of(job), "arguments": json.dumps({"job": job})}
    calls = [{"id": "first", "type": "function", "function": function}]
    return {"message": {"content": None, "tool_calls": calls}, "finish_reason": "tool_calls"}


class Handler(BaseHTTPRequestHandler):
    server: Outside
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tool":
            reply = self.server.use_tool(Call(body["job"], self.headers["Idempotency-Key"], self.client_address[0]))
        else:
            reply = json.dumps({"choices": [complete(body["messages"])]})
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply.encode())))
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serving(host: str) -> Iterator[Outside]:
    with Outside(host) as outside:
        threading.Thread(target=outside.serve_forever, daemon=True).start()
        try:
            yield outside
        finally:
            outside.shutdown()
