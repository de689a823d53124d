"""A cluster of real nodes on loopback, a scripted model and a steady load, for the cluster's benchmarks."""

import http.client
import json
import os
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness import BINARY, KEY, free_port, memory_mb

ROOMS = [f"acme/work/r{number}" for number in range(6)]
ENV = os.environ | {"WARDROOM_ROOT_KEY": KEY, "WARDROOM_CLUSTER_SECRET": "a-secret-for-these-checks"}
# It guards against hangs, and measures nothing.
PATIENCE_S = 120.0


class Unavailable(Exception):
    """A request whose outcome is unknown: no answer, or a 5xx."""


def until(what: str, probe: Callable[[], Any], patience_s: float = PATIENCE_S, pause_s: float = 0.01) -> Any:
    """Returns the probe's first true value."""
    deadline = time.monotonic() + patience_s
    last: object = None
    while time.monotonic() < deadline:
        try:
            if last := probe():
                return last
        except Unavailable as error:
            last = error
        time.sleep(pause_s)
    raise SystemExit(f"not within {patience_s:.0f} s: {what} (last: {last})")


def free_address() -> str:
    return f"127.0.0.1:{free_port()}"


@dataclass
class Member:
    name: str
    folder: Path
    peer_address: str = field(default_factory=free_address)
    address: str = field(default_factory=free_address)
    flags: list[str] = field(default_factory=list)
    process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        own = ["--node", self.name, "--listen", self.address, "--peer-listen", self.peer_address]
        command: list[str | Path] = [BINARY, "up", "--data", self.folder / self.name, *own, *self.flags]
        with self.log().open("ab") as log:
            self.process = subprocess.Popen(command, env=ENV, stdout=log, stderr=log)

    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def call(self, method: str, path: str, body: Any = None, once: str = "", timeout_s: float = PATIENCE_S) -> Any:
        if self.process and self.process.poll() is not None:
            raise SystemExit(f"{self.name} exited:\n{self.log().read_text()[-2000:]}")
        headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
        headers |= {"Idempotency-Key": once} if once else {}
        connection = http.client.HTTPConnection(self.address, timeout=timeout_s)
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(repr(error)) from error
        finally:
            connection.close()
        if reply.status >= 500 or reply.status == 429:
            raise Unavailable(text)
        if reply.status >= 300:
            raise SystemExit(f"{method} {path} was refused: {text}")
        return json.loads(text) if text.startswith("{") else text

    def is_ready(self) -> bool:
        return self.call("GET", "/readyz") is not None

    def submit(self, task: dict[str, Any], query: str = "") -> Any:
        """Makes one task, however many tries that takes."""
        once = uuid.uuid4().hex
        return until("a task is accepted", lambda: self.call("POST", f"/v1/tasks{query}", task, once))

    def finish_task(self, room: str) -> float:
        """Makes a task, and returns the seconds until it is done."""
        started = time.monotonic()
        task = self.submit({"room": room, "goal": "Say when we close."}, "?wait=60s")
        if task["state"] != "done":
            until("a task is done", lambda: self.call("GET", f"/v1/tasks/{task['id']}?wait=60s")["state"] == "done")
        return time.monotonic() - started

    def status(self) -> Any:
        return until("the cluster answers", lambda: self.call("GET", "/v1/cluster"))

    def placement(self, room: str) -> Any:
        return until("a room is found", lambda: self.call("GET", f"/v1/rooms/{room}"))

    def peak_memory_mb(self) -> float:
        assert self.process
        return memory_mb(self.process.pid, "VmHWM")


def settle(members: list[Member], patience_s: float = PATIENCE_S) -> None:
    """Waits until exactly these are the members, and all are up and ready."""

    def is_settled() -> bool:
        listed = sorted((node["name"], node["status"]) for node in members[0].status()["nodes"])
        return listed == sorted((it.name, "up") for it in members) and all(it.is_ready() for it in members)

    until("every node is up", is_settled, patience_s, pause_s=0.05)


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


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Killed nodes drop their connections, which is no news."""


@contextmanager
def serving(handler: type[Model] = Model) -> Iterator[str]:
    """The URL of a scripted server on loopback."""
    with ModelServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def voters() -> Iterator[list[Member]]:
    """Three voters with no network. They are killed afterwards, as is any member added to the list."""
    with tempfile.TemporaryDirectory() as folder:
        members = [Member(name, Path(folder)) for name in "abc"]
        try:
            for member in members:
                member.flags = ["--peers", ",".join(f"{it.name}={it.peer_address}" for it in members)]
                member.start()
            settle(members)
            yield members
        finally:
            for member in members:
                member.kill()


@contextmanager
def cluster() -> Iterator[list[Member]]:
    """The same, with the network `acme`."""
    with serving() as url, voters() as members:
        model = {"provider": "openai", "base_url": f"{url}/v1", "model": "any"}
        rooms: list[dict[str, Any]] = [{"id": room.split("/")[-1]} for room in ROOMS]
        # A task in this room waits for ever, since no call fits its budget.
        rooms.append({"id": "broke", "budget": {"tokens": 1, "per": "total"}})
        file = {"network": "acme", "embeddings": "none", "models": {"default": model}}
        members[0].call("PUT", "/v1/networks/acme", file | {"communities": [{"id": "work", "rooms": rooms}]})
        for room in ROOMS:
            members[0].finish_task(room)
        yield members


@dataclass
class Observed:
    latencies_s: list[float] = field(default_factory=list)
    leader_changes: int = 0
    room_moves: int = 0


@contextmanager
def load(members: list[Member], clients: int, pause_s: float = 0.0) -> Iterator[Observed]:
    """Keeps tasks going through these members, and watches the cluster. The counts are whole once it has ended.

    The leader is sampled ten times a second, far more often than elections can follow each other. Epochs only rise, so
    their difference misses no move.
    """
    observed, stop = Observed(), threading.Event()

    def epochs() -> int:
        return sum(int(members[0].placement(room)["epoch"]) for room in ROOMS)

    def work(turn: int) -> None:
        while not stop.wait(pause_s):
            turn += 1
            observed.latencies_s.append(members[turn % len(members)].finish_task(ROOMS[turn // 3 % len(ROOMS)]))

    def watch(leader: str) -> None:
        while not stop.wait(0.1):
            now = members[0].status()["leader"] or leader
            observed.leader_changes += now != leader
            leader = now

    before = epochs()
    with ThreadPoolExecutor(clients + 1) as pool:
        jobs = [pool.submit(watch, members[0].status()["leader"]), *(pool.submit(work, 4 * n) for n in range(clients))]
        try:
            yield observed
        finally:
            stop.set()
        for job in jobs:
            job.result()
    observed.room_moves = epochs() - before
