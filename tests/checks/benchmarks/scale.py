"""How time and memory grow: each job at a tenth of its size and at the whole."""

import math
import os
import random
import statistics
import struct
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from harness import Node, node

from benchmarks import routing
from benchmarks.rig import NETWORK, Rig, run_tasks, show
from cluster import Model, serving, until

ROOMS_EACH = 100
AGENTS_EACH = 100
ROOM_DEGREES = 0.001
# A million tasks take 30 minutes.
STEADY_RATE = 555
PARTS = 10
STATES = ["waiting", "running", "queued", "blocked", "done", "failed"]


def sizes(rig: Rig, full: int, unit: int = 1) -> list[int]:
    return [max(1, round(full * rig.size * share / unit)) * unit for share in (0.1, 1)]


def median_ms(work: Callable[[], object], times: int) -> float:
    def once() -> float:
        began = time.perf_counter()
        work()
        return (time.perf_counter() - began) * 1000

    return statistics.median(once() for _ in range(times))


def idle_mb(alone: Node) -> float:
    time.sleep(3)
    return alone.memory_mb()


def town_corner(town: int) -> tuple[float, float]:
    """Towns lie far apart, all over a continent, as a chain's sites do."""
    return -120 + town % 40 * 1.1, 25 + town // 40 * 0.9


def towns(count: int) -> list[Any]:
    """Each is a square of 10 by 10 square rooms."""

    def square(west: float, south: float, side: float) -> dict[str, Any]:
        corners = [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]
        return {"type": "Polygon", "coordinates": [[[west + x * side, south + y * side] for x, y in corners]]}

    def town(number: int) -> dict[str, Any]:
        west, south = town_corner(number)
        corners = [(west + it % 10 * ROOM_DEGREES, south + it // 10 * ROOM_DEGREES) for it in range(ROOMS_EACH)]
        rooms = [{"id": f"t{number}-r{it}", "area": square(*at, ROOM_DEGREES)} for it, at in enumerate(corners)]
        return {"id": f"t{number}", "area": square(west, south, 10 * ROOM_DEGREES), "rooms": rooms}

    return [town(number) for number in range(count)]


def somewhere(chance: random.Random, count: int) -> tuple[float, float, str]:
    """A point in one of so many rooms, and that room."""
    town, room = divmod(chance.randrange(count), ROOMS_EACH)
    west, south = town_corner(town)
    x, y = (steps + chance.uniform(1e-6, 1 - 1e-6) for steps in (room % 10, room // 10))
    return west + x * ROOM_DEGREES, south + y * ROOM_DEGREES, f"t{town}-r{room}"


def rooms(rig: Rig) -> None:
    for count in sizes(rig, 100_000, ROOMS_EACH):
        print(f"  {count:,} rooms")
        measure_rooms(rig, count)


def measure_rooms(rig: Rig, count: int) -> None:
    file, chance = {"network": "chain", "communities": towns(count // ROOMS_EACH)}, random.Random(1)
    points = [somewhere(chance, count) for _ in range(300_000)]
    figures, found = routing.drive(rig, file, b"".join(struct.pack("<dd", *it[:2]) for it in points))
    assert found == [it[2] for it in points], "a point was routed to the wrong room"
    show("  a route, in process", 1e6 / figures["per_s"], unit="us")

    def route(alone: Node) -> None:
        lon, lat, room = somewhere(chance, count)
        assert alone.call("GET", f"/v1/networks/chain/route?lon={lon}&lat={lat}")["room"]["id"] == room

    with tempfile.TemporaryDirectory() as data:
        with node(Path(data)) as alone:
            show("  applying the file", median_ms(lambda: alone.call("PUT", "/v1/networks/chain", file), 1), unit="ms")
            show("  a route, over HTTP", median_ms(lambda: route(alone), 2000), unit="ms")
            show("  idle", idle_mb(alone), unit="MB")
            show("  the most, while applying", alone.memory_mb("VmHWM"), unit="MB")
        with node(Path(data)) as alone:
            show(
                "  from kill -9 to the first route",
                alone.ready_s * 1000 + median_ms(lambda: route(alone), 1),
                unit="ms",
            )
            show("  idle after that", idle_mb(alone), unit="MB")


class Stalling(Model):
    """It answers nobody until it is let go."""

    callers: ClassVar[list[None]] = []
    let_go = threading.Event()

    def do_POST(self) -> None:
        self.callers.append(None)
        self.let_go.wait()
        super().do_POST()


def agents(rig: Rig) -> None:
    for count in sizes(rig, 10_000):
        print(f"  {count:,} tasks, each in a call to its model")
        measure_agents(count)


def measure_agents(count: int) -> None:
    Stalling.callers, Stalling.let_go = [], threading.Event()
    with serving(Stalling) as url, node(env={"WARDROOM_MAX_TASKS": str(count)}) as alone:
        model = {"provider": "openai", "base_url": url, "model": "any", "concurrency": 2 * count, "timeout": "10m"}
        ids = [f"r{number}" for number in range(math.ceil(count / AGENTS_EACH))]
        file = {"network": "busy", "context": "We close at eight.", "embeddings": "none", "models": {"default": model}}
        alone.call(
            "PUT",
            "/v1/networks/busy",
            file | {"communities": [{"id": "all", "rooms": [{"id": it, "max_tasks": AGENTS_EACH} for it in ids]}]},
        )
        before, began = alone.memory_mb(), time.perf_counter()
        cards = [
            {"room": f"busy/all/{ids[it % len(ids)]}", "goal": f"Say when we close ({it})."} for it in range(count)
        ]
        tasks = [alone.post("/v1/tasks", card)["id"] for card in cards]
        until("all are waiting", lambda: len(Stalling.callers) >= count)
        show("  making them, one by one", time.perf_counter() - began, unit="s")
        memory = show("  memory", idle_mb(alone), unit="MB")
        show("  of that, for each", (memory - before) * 1000 / count, unit="KB")
        used = alone.cpu_s()
        time.sleep(3)
        show("  processor, while they wait", (alone.cpu_s() - used) / 3 * 100, unit="% of a core")
        Stalling.let_go.set()
        results = {alone.call("GET", f"/v1/tasks/{it}?wait=60s")["result"] for it in tasks}
        assert results == {"We close at eight."} and len(Stalling.callers) == count, results
        show("  the most, through to their ends", alone.memory_mb("VmHWM"), unit="MB")


def board(alone: Node, path: str) -> None:
    """What `wardroom board` asks for."""
    for state in STATES:
        cards = alone.call("GET", f"/v1/tasks?room={path}&state={state}&order=newest&limit=100")["items"]
        assert (cards or state != "done") and all(it["state"] == state for it in cards), state


def show_boards(alone: Node, when: str) -> None:
    for whose, path in [("network", NETWORK), ("room", f"{NETWORK}/site/room-7")]:
        show(f"  the {whose}'s board, {when}", median_ms(partial(board, alone, path), 30), unit="ms")


def disk_mb(folder: str) -> float:
    def size(file: Path) -> int:
        try:
            return file.stat().st_blocks * 512
        except FileNotFoundError:
            return 0

    return sum(size(Path(at, name)) for at, _, names in os.walk(folder) for name in names) / 1e6


def history(rig: Rig) -> None:
    """At the full size this is the soak too. A load that stays the same shows a drift in what it costs."""
    for count in sizes(rig, 1_000_000, PARTS):
        print(f"  {count:,} tasks, at {STEADY_RATE} a second")
        with tempfile.TemporaryDirectory() as data:
            with node(Path(data)) as alone:
                soak(alone, count)
                show("  idle", idle_mb(alone), unit="MB")
                show("  on disk", disk_mb(data), unit="MB")
                show_boards(alone, "idle")
                with ThreadPoolExecutor(1) as pool:
                    load = pool.submit(run_tasks, [alone.url], "--rate", STEADY_RATE, "--seconds", 4)
                    time.sleep(1)
                    show_boards(alone, "under that load")
                    load.result()
                show("  at full speed", run_tasks([alone.url], "--seconds", rig.seconds)["tasks_per_s"], unit="tasks/s")
            with node(Path(data)) as alone:
                show("  from kill -9 to ready", alone.ready_s * 1000, unit="ms")
                board(alone, NETWORK)
                show("  idle after that", idle_mb(alone), unit="MB")


def soak(alone: Node, count: int) -> None:
    print("     minute   tasks/s   median ms   p99 ms   CPU ms a task   memory MB   open files")
    began = time.monotonic()
    for _ in range(PARTS):
        used = alone.cpu_s()
        figures = run_tasks([alone.url], "--rate", STEADY_RATE, "--tasks", count // PARTS)
        cost, times = (alone.cpu_s() - used) * 1000 / figures["tasks"], figures["latency_ms"]
        print(
            f"{(time.monotonic() - began) / 60:11.1f}{figures['tasks_per_s']:10.0f}{times['p50']:12.2f}{times['p99']:9.1f}"
            f"{cost:16.2f}{alone.memory_mb():12.0f}{len(os.listdir(f'/proc/{alone.pid}/fd')):13}",
            flush=True,
        )
