"""Tasks that each call a tool once, a scripted model that makes them do so, and a ledger of the tool's calls."""

import http.client
import json
import re
import ssl
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from control_plane import until

ROOMS = [f"r{number}" for number in range(6)]
TOOL_SECRET = "a-secret-of-the-tool"
# Longer than the pause between tasks, so that calls are under way whenever a pod goes.
TOOL_TAKES_S = 1.0
TASK_EVERY_S = 0.25
TASKS_MAX = 5000


@dataclass
class Api:
    host: str
    key: str
    tls: ssl.SSLContext | None = None

    def send(self, method: str, path: str, body: Any = None, once: str = "") -> tuple[int, str]:
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        headers |= {"Idempotency-Key": once} if once else {}
        connection = (
            http.client.HTTPSConnection(self.host, 7700, timeout=15, context=self.tls)
            if self.tls
            else http.client.HTTPConnection(self.host, 7700, timeout=15)
        )
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        except http.client.HTTPException as error:
            raise OSError(repr(error)) from error
        finally:
            connection.close()

    def call(self, method: str, path: str, body: Any = None, once: str = "") -> Any:
        """Raises OSError if the outcome is unknown."""
        status, text = self.send(method, path, body, once)
        if status >= 500:
            raise OSError(text)
        assert status < 300, f"{method} {path} was refused: {text}"
        return json.loads(text)

    def get(self, path: str) -> Any:
        return until(f"{path} answers", lambda: self.call("GET", path))

    def tasks(self) -> list[Any]:
        page = self.get("/v1/tasks?limit=1000")
        found = list(page["items"])
        while page["next"]:
            page = self.get(f"/v1/tasks?limit=1000&cursor={page['next']}")
            found += page["items"]
        return found


class Handler(BaseHTTPRequestHandler):
    server: "World"

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps(self.record(body["order"]) if self.path == "/record" else self.think(body["messages"]))
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())

    def record(self, order: str) -> str:
        if self.headers["Authorization"] == TOOL_SECRET:
            self.server.calls[order].append(self.headers["Idempotency-Key"])
        time.sleep(TOOL_TAKES_S)
        return "recorded"

    def think(self, messages: list[Any]) -> Any:
        if messages[-1]["role"] == "tool":
            return {"choices": [{"message": {"content": "It is recorded."}, "finish_reason": "stop"}]}
        arguments = json.dumps({"order": re.findall(r"order-[0-9a-f]{32}", json.dumps(messages))[0]})
        call = {"id": "call", "type": "function", "function": {"name": "record", "arguments": arguments}}
        return {"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}

    def log_message(self, format: str, *args: object) -> None:
        pass


class World(ThreadingHTTPServer):
    """The model and the tool."""

    request_queue_size = 128

    def __init__(self, host: str) -> None:
        super().__init__((host, 0), Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.orders: list[str] = []
        # The idempotency key of each call, by order.
        self.calls: dict[str, list[str]] = defaultdict(list)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Killed nodes drop their connections, which is no news."""

    def network(self) -> dict[str, Any]:
        request = {"url": f"{self.url}/record", "headers": {"Authorization": {"secret": "LEDGER"}}}
        return {
            "network": "acme",
            "embeddings": "none",
            "models": {"default": {"provider": "openai", "base_url": f"{self.url}/v1", "model": "any"}},
            "tools": {"record": {"description": "Record an order.", "http": request, "effect": "idempotent"}},
            "agents": {"assistant": {"capabilities": ["record"]}},
            "communities": [{"id": "work", "rooms": [{"id": room} for room in ROOMS]}],
        }

    def audit(self, api: Api) -> None:
        """Every order so far is one task, which is done, and which had one effect."""
        until("every task has ended", lambda: all(it["state"] in ("done", "failed") for it in api.tasks()), 2)
        found = sorted((it["goal"], it["state"]) for it in api.tasks())
        assert found == sorted((order, "done") for order in self.orders), "tasks were lost, doubled or failed"
        wrong = {order: self.calls[order] for order in self.orders if len(set(self.calls[order])) != 1}
        assert not wrong, f"these did not have exactly one effect: {wrong}"


@dataclass
class Load:
    orders: list[str] = field(default_factory=list)
    requests_failed: int = 0
    longest_wait_s: float = 0.0

    def submit(self, api: Api) -> None:
        order, started = f"order-{uuid.uuid4().hex}", time.monotonic()
        task = {"room": f"acme/work/{ROOMS[len(self.orders) % len(ROOMS)]}", "goal": order}

        def attempt() -> Any:
            try:
                return api.call("POST", "/v1/tasks", task, once=order)
            except OSError:
                self.requests_failed += 1
                raise

        until("a task is accepted", attempt)
        self.orders.append(order)
        self.longest_wait_s = max(self.longest_wait_s, time.monotonic() - started)


@contextmanager
def load(api: Api, world: World) -> Iterator[Load]:
    """Keeps tasks coming, and afterwards finds each done once."""
    made, stop = Load(), threading.Event()

    def work() -> None:
        while not stop.wait(TASK_EVERY_S) and len(made.orders) < TASKS_MAX:
            made.submit(api)

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(work)
        try:
            until("tasks are under way", lambda: job.done() or len(made.orders) >= 2 * len(ROOMS))
            yield made
        finally:
            stop.set()
        job.result()
    world.orders += made.orders
    world.audit(api)
