"""Tasks of three durable steps: one node against LangGraph, and three against etcd's puts."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harness import node, running, wait_until_ready

from benchmarks.rig import CLIENT_ENV, Rig, figures_of, installed, run_tasks, show
from cluster import free_address, voters

CLIENTS = 64
Rounds = dict[Any, list[Any]]


def rates(rounds: list[Any], field: str = "tasks_per_s") -> list[float]:
    return [it[field] for it in rounds]


def latencies(rounds: list[Any], share: str = "p50") -> list[float]:
    return [it["latency_ms"][share] for it in rounds]


def show_ours(rounds: Rounds) -> tuple[float, float]:
    rate = show(f"Wardroom, {CLIENTS} clients", *rates(rounds[CLIENTS]), unit="tasks/s")
    show("  p99 of those", *latencies(rounds[CLIENTS], "p99"), unit="ms")
    return rate, show("Wardroom, one client, median", *latencies(rounds[1]), unit="ms")


def one_node(rig: Rig) -> None:
    ours: Rounds = defaultdict(list)
    theirs: Rounds = defaultdict(list)
    has_peer, peer = installed(modules=["langgraph"]), Path(__file__).with_name("langgraph_peer.py")
    for clients in [CLIENTS, 1] * rig.rounds:
        with node() as alone:
            ours[clients].append(run_tasks([alone.url], "--clients", clients, "--seconds", rig.seconds))
        if has_peer:
            env = CLIENT_ENV | {"TMPDIR": tempfile.gettempdir(), "LANGSMITH_TRACING": "false"}
            theirs[clients].append(figures_of(sys.executable, peer, clients, rig.seconds, env=env))
    rate, median = show_ours(ours)
    if has_peer:
        their_rate = show(f"LangGraph, {CLIENTS} clients", *rates(theirs[CLIENTS]), unit="tasks/s")
        their_lone_rate = show("LangGraph, one client", *rates(theirs[1]), unit="tasks/s")
        their_median = show("LangGraph, one client, median", *latencies(theirs[1]), unit="ms")
        show("tasks/s, against LangGraph's", rate / their_rate, unit="x")
        show("  against its rate with one client", rate / their_lone_rate, unit="x")
        show("median, against LangGraph's", median / their_median, unit="x")


@contextmanager
def etcd() -> Iterator[list[str]]:
    """The URLs of three members with etcd's default settings."""
    members = {name: (f"http://{free_address()}", f"http://{free_address()}") for name in "abc"}
    peers = ",".join(f"{name}={peer}" for name, (_, peer) in members.items())
    with ExitStack() as stack:
        folder, started = stack.enter_context(tempfile.TemporaryDirectory()), []
        for name, (url, peer) in members.items():
            flags = {"name": name, "data-dir": f"{folder}/{name}", "initial-cluster": peers}
            flags |= {"listen-client-urls": url, "advertise-client-urls": url}
            flags |= {"listen-peer-urls": peer, "initial-advertise-peer-urls": peer}
            command: list[str | Path] = ["etcd", *(f"--{flag}={value}" for flag, value in flags.items())]
            started.append((url, stack.enter_context(running(command))))
        for url, process in started:
            wait_until_ready(f"{url}/health", process)
        yield [url for url, _ in started]


def three_nodes(rig: Rig) -> None:
    ours: Rounds = defaultdict(list)
    theirs: Rounds = defaultdict(list)
    apis = {"JSON": [], "gRPC": ["--grpc"]} if installed(programs=["etcd"]) else {}
    for _ in range(rig.rounds):
        with voters() as members:
            for clients in (CLIENTS, 1):
                # So a lone client always has a follower, as it has two times in three behind a balancer.
                urls = [it.address for it in sorted(members, key=lambda it: it.name == it.status()["leader"])]
                ours[clients].append(run_tasks(urls, "--clients", clients, "--seconds", rig.seconds))
            if not members[0].call("POST", "/v1/cluster/verify")["equal"]:
                raise SystemExit("the nodes' states differ")
        for api, flags in apis.items():
            with etcd() as urls:
                theirs[api].append(rig.drive("etcd", *flags, CLIENTS, rig.seconds, *urls))
    rate, _ = show_ours(ours)
    for api, rounds in theirs.items():
        puts = show(f"etcd, {CLIENTS} clients of its {api} API", *rates(rounds, "per_s"), unit="puts/s")
        show("  tasks/s, against that", rate / puts, unit="x")
