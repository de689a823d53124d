"""Clients that keep making tasks, and a person who settles the calls whose outcome is unknown."""

import itertools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from api import Api
from outside import EFFECTS, Outside, receipt
from waiting import expect, until

NETWORK = "depot"
ROOMS = [f"r{number}" for number in range(6)]
CLIENTS = 4
PAUSE_S = 0.2
TASKS_MAX = 20_000


def network_file(url: str) -> dict[str, Any]:
    tool = {
        "http": {"url": f"{url}/tool"},
        "parameters": {"type": "object", "properties": {"job": {"type": "string"}}, "required": ["job"]},
        # So that only a fault ends a call that is held.
        "timeout": "5min",
    }
    return {
        "network": NETWORK,
        "embeddings": "none",
        "models": {"default": {"provider": "openai", "base_url": f"{url}/v1", "model": "scripted"}},
        "tools": {name: tool | {"effect": effect} for name, effect in EFFECTS.items()},
        "agents": {"assistant": {"capabilities": list(EFFECTS)}},
        "communities": [{"id": "work", "rooms": [{"id": room} for room in ROOMS]}],
    }


class Load:
    def __init__(self, api: Api, outside: Outside) -> None:
        self.api = api
        self.outside = outside
        self.numbers = itertools.count()
        # The id of each job's task, once a node has acknowledged it.
        self.accepted: dict[str, str] = {}
        # The job and the action of each decision that the person made.
        self.decisions: list[tuple[str, str]] = []

    def submit(self, stop: threading.Event) -> None:
        tools = list(EFFECTS)
        while not stop.wait(PAUSE_S) and (number := next(self.numbers)) < TASKS_MAX:
            job, room = f"{tools[number % len(tools)]}-{number}", ROOMS[number // len(tools) % len(ROOMS)]
            task = self.api.call("POST", "/v1/tasks", {"room": f"{NETWORK}/work/{room}", "goal": job})
            self.accepted[job] = task["id"]

    def decide(self, stop: threading.Event) -> None:
        """Looks in the tool's records: a call that arrived is answered, and one that did not is sent again."""
        while not stop.wait(PAUSE_S):
            for task in self.api.items(f"/v1/tasks?network={NETWORK}&state=waiting"):
                job = task["goal"]
                for wait in task["waiting"]:
                    expect(wait["kind"] == "unknown_outcome", f"{job} waits for {wait}")
                    arrived = self.outside.calls_for(job)
                    decision = {"action": "answer", "text": receipt(job)} if arrived else {"action": "retry"}
                    self.decisions.append((job, decision["action"]))
                    self.api.call("POST", f"/v1/tasks/{task['id']}/decisions", {"id": wait["id"], **decision})

    def decisions_on(self, job: str) -> list[str]:
        return [action for decided, action in self.decisions if decided == job]

    def is_done(self, job: str) -> bool:
        return job in self.accepted and self.api.call("GET", f"/v1/tasks/{self.accepted[job]}")["state"] == "done"

    def tasks(self) -> list[Any]:
        return self.api.items(f"/v1/tasks?network={NETWORK}&limit=1000")

    def have_all_ended(self) -> bool:
        return all(task["state"] in ("done", "failed", "cancelled") for task in self.tasks())


@contextmanager
def loaded(api: Api, outside: Outside) -> Iterator[Load]:
    """Keeps tasks coming. Afterwards it waits until they have all ended."""
    api.call("PUT", f"/v1/networks/{NETWORK}", network_file(outside.url))
    load, stop_clients, stop_person = Load(api, outside), threading.Event(), threading.Event()
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        clients = [pool.submit(load.submit, stop_clients) for _ in range(CLIENTS)]
        person = pool.submit(load.decide, stop_person)
        try:
            yield load
            stop_clients.set()
            for client in clients:
                client.result()
            until("every task has ended", load.have_all_ended, pause_s=0.5)
        finally:
            stop_clients.set()
            stop_person.set()
            # A failure here is the cause of any other.
            for job in (person, *clients):
                job.result()
