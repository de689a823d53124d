"""Runs a batch on three nodes, kills the client and then nodes with SIGKILL, and checks that each row is done once.

Each row's task calls a tool, and the tool records the idempotency key of every call. A call that a kill cut off is sent
again under its key, so a second key for one row would mean that the row was done twice.
"""

import argparse
import csv
import json
import re
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from harness import BINARY, KEY

from cluster import ENV, Member, ModelServer, cluster, settle, until

ROOMS = [f"batch/work/r{number}" for number in range(6)]
# It guards against hangs, and measures nothing.
PATIENCE_S = 3600.0
DOWN_S = 3.0

# The row and the idempotency key of each call of the tool.
calls: list[tuple[str, str]] = []


class World(BaseHTTPRequestHandler):
    """A model that has each row recorded and then says so, and the tool that records it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        # A prompt that held two rows would give a result that matches neither.
        row = " ".join(sorted(set(re.findall(r"ROW-\d+", request))))
        reply: dict[str, Any] = {}
        if self.path == "/record":
            calls.append((row, self.headers["Idempotency-Key"]))
        elif json.loads(request)["messages"][-1]["role"] == "tool":
            reply = {"choices": [{"message": {"content": f"Recorded {row}"}, "finish_reason": "stop"}]}
        else:
            call = {"id": "c1", "function": {"name": "record", "arguments": json.dumps({"row": row})}}
            reply = {"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def network(url: str) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {"row": {"type": "string"}}}
    return {
        "network": "batch",
        "embeddings": "none",
        "models": {"default": {"provider": "openai", "base_url": f"{url}/v1", "model": "any"}},
        "tools": {"record": {"http": {"url": f"{url}/record"}, "parameters": parameters, "effect": "idempotent"}},
        "agents": {"assistant": {"capabilities": ["record"]}},
        "communities": [{"id": "work", "rooms": [{"id": room.split("/")[-1]} for room in ROOMS]}],
    }


def all_tasks(member: Member) -> list[Any]:
    tasks: list[Any] = []
    cursor = ""
    while True:
        page = member.call("GET", f"/v1/tasks?network=batch&limit=1000&cursor={cursor}")
        tasks += page["items"]
        if not (cursor := page["next"]):
            return tasks


def verify(rows: list[str], out: Path, tasks: list[Any]) -> None:
    with out.open(newline="", encoding="utf-8-sig") as file:
        written = list(csv.DictReader(file))
    done = {task["id"]: task["goal"] for task in tasks if task["state"] == "done"}
    checks = {
        "the output has each row, in order, with its own result": (
            [(it["goal"], it["state"], it["result"]) for it in written]
            == [(row, "done", f"Recorded {row}") for row in rows]
        ),
        "each row names its own task, which is done": [done.get(it["task"]) for it in written] == rows,
        "the cluster has one task for each row": Counter(task["goal"] for task in tasks) == Counter(rows),
        "the tool saw one key for each row": Counter(row for row, _ in set(calls)) == Counter(rows),
    }
    if failed := [claim for claim, holds in checks.items() if not holds]:
        raise SystemExit(f"not true: {'; '.join(failed)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--client-kills", type=int, default=3)
    options = parser.parse_args()
    rows = [f"ROW-{number}" for number in range(options.rows)]
    with ExitStack() as stack:
        server = stack.enter_context(ModelServer(("127.0.0.1", 0), World))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        members = stack.enter_context(cluster())
        entry = members[0]
        entry.call("PUT", "/v1/networks/batch", network(f"http://127.0.0.1:{server.server_port}"))
        source, out = entry.folder / "in.csv", entry.folder / "out.csv"
        source.write_text("goal,room\n" + "".join(f"{row},{ROOMS[at % len(ROOMS)]}\n" for at, row in enumerate(rows)))

        def start() -> subprocess.Popen[bytes]:
            env = ENV | {"WARDROOM_URL": entry.address, "WARDROOM_KEY": KEY}
            process = stack.enter_context(subprocess.Popen([BINARY, "batch", source, "--out", out], env=env))
            stack.callback(process.kill)
            return process

        def reach(share: float, victim: str) -> None:
            until("the batch gets on", lambda: len(calls) >= share * len(rows) or client.poll() is not None, PATIENCE_S)
            if client.poll() is not None:
                raise SystemExit(f"the batch ended with status {client.returncode} before {victim} was killed")
            print(f"kill -9 of {victim}, after {len(calls)} calls", flush=True)

        def crash(member: Member) -> None:
            member.kill()
            time.sleep(DOWN_S)
            member.start()

        started, client = time.monotonic(), start()
        for kill in range(options.client_kills):
            reach(0.4 * (kill + 1) / options.client_kills, "the client")
            client.kill()
            client.wait()
            client = start()
        reach(0.5, "the node that the client talks to")
        crash(entry)
        reach(0.7, "the leader")
        leader = until("there is a leader", lambda: entry.status()["leader"])
        crash(next(member for member in members if member.name == leader))
        if status := client.wait(PATIENCE_S):
            raise SystemExit(f"the batch ended with status {status}")
        seconds = time.monotonic() - started
        settle(members)
        verify(rows, out, all_tasks(members[1]))
    print(
        f"{len(rows)} rows, each done once, in {seconds:.1f} s, through {options.client_kills} kills of the client and "
        f"2 of nodes; {len(calls) - len(rows)} tool calls were sent again under their keys"
    )


if __name__ == "__main__":
    main()
