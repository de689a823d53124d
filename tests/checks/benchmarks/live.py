"""Positions against New York's taxi zones, and live agents ticking in them beside a slow brain."""

import json
import math
import random
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness import BINARY, HTTP, KEY, Node, node

from benchmarks.rig import CLIENT_ENV, Rig, show
from cluster import Model, serving, until

BATCH = 2000
CLIENTS = 4
METRES_A_DEGREE = 111_000
BRAIN_PAUSE_S = 2
HZ = 10
AGENTS: dict[str, Any] = {
    "greeter": {
        "intents": {
            "greet": {"when": "entity.dwell_s >= 5", "cooldown": "10m", "do": [{"say": "Hi, {{ entity.id }}."}]}
        }
    },
    # It moves at each tick, so every scene in its room is new at each tick.
    "follower": {"position": "centre", "intents": {"follow": {"do": [{"move": "{{ entity }}"}]}}},
    "counter": {
        "intents": {"count": {"when": "count != (signals.queue or 0)", "do": [{"signal": {"queue": "{{ count }}"}}]}}
    },
    "thinker": {
        "brain": "default",
        "scene": "{{ count }} in {{ room.name }} at minute {{ time.minute }}",
        "intents": {"notice": {"description": "It is busy.", "cooldown": "10s", "do": [{"emit": {"name": "busy"}}]}},
    },
}


class SlowBrain(Model):
    def do_POST(self) -> None:
        asked = json.loads(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"])
        time.sleep(BRAIN_PAUSE_S)
        content = json.dumps({number: it["options"][0] for number, it in asked.items()})
        body = json.dumps({"choices": [{"message": {"content": content}, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def send(alone: Node, path: str, body: bytes | None = None) -> bytes:
    request = urllib.request.Request(alone.url + path, body, {"Authorization": f"Bearer {KEY}"})
    with HTTP.open(request, timeout=120) as reply:
        return bytes(reply.read())


def metrics(alone: Node) -> dict[str, float]:
    lines = [it.rsplit(" ", 1) for it in send(alone, "/metrics").decode().splitlines() if not it.startswith("#")]
    return {name.removeprefix("wardroom_"): float(value) for name, value in lines}


def since(before: dict[str, float], alone: Node) -> dict[str, float]:
    return {name: value - before.get(name, 0) for name, value in metrics(alone).items()}


def events(alone: Node, network: str, types: str) -> Iterator[Any]:
    cursor = "0"
    while cursor:
        page = alone.call("GET", f"/v1/networks/{network}/events?type={types}&limit=1000&cursor={cursor}")
        yield from page["items"]
        cursor = page["next"]


@contextmanager
def new_york(rig: Rig, agents: dict[str, Any], env: dict[str, str] | None = None) -> Iterator[Node]:
    zones, boroughs = (str(rig.geo.resolve() / f"nyc_{it}.geojson") for it in ("taxi_zones", "boroughs"))
    with serving(SlowBrain) as url, node(env=env) as alone, tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        network = {
            "network": "nyc",
            "embeddings": "none",
            "models": {"default": {"provider": "openai", "base_url": f"{url}/v1", "model": "any"}},
            "communities": [{"each": {"file": boroughs, "name": "name"}}],
            "rooms": [{"each": {"file": zones, "name": "zone"}}],
            "live": {name: agent | {"hz": HZ} for name, agent in agents.items()},
        }
        json.dump(network, file)
        file.flush()
        alone.cli("apply", file.name)
        yield alone


@dataclass
class Fleet:
    """Entities that go round circles of 150 m at 8 m/s, with up to 5 m of jitter. They start all over every zone."""

    homes: list[tuple[float, float]]
    hz: int
    step: int = 0

    @staticmethod
    def of(rig: Rig, count: int, hz: int) -> "Fleet":
        import numpy as np
        import shapely

        features = json.loads((rig.geo / "nyc_taxi_zones.geojson").read_text())["features"]
        zones = [shapely.geometry.shape(it["geometry"]) for it in features if it["properties"]["borough"] != "EWR"]
        chance, each, homes = np.random.default_rng(1), math.ceil(count / len(zones)), []
        for zone in zones:
            xy = chance.uniform(zone.bounds[:2], zone.bounds[2:], (200 * each, 2))
            homes += xy[shapely.intersects_xy(zone, xy[:, 0], xy[:, 1])][:each].tolist()
        random.Random(1).shuffle(homes)
        return Fleet(homes[:count], hz)

    def bodies(self, steps: int) -> list[list[bytes]]:
        """The next steps, ready to send. Each has one fix of each entity."""
        made, jitter = [], random.Random(self.step).uniform
        for self.step in range(self.step + 1, self.step + 1 + steps):  # noqa: B020
            at = datetime.fromtimestamp(1_700_000_000 + self.step / self.hz, UTC).isoformat(timespec="milliseconds")
            fixes = []
            for number, (lon, lat) in enumerate(self.homes):
                angle = number + self.step / self.hz * 8 / 150
                east, north = 150 * math.cos(angle) + jitter(-5, 5), 150 * math.sin(angle) + jitter(-5, 5)
                x, y = lon + east / METRES_A_DEGREE / 0.76, lat + north / METRES_A_DEGREE
                fixes.append(f'{{"entity":"e{number}","lon":{x:.6f},"lat":{y:.6f},"time":"{at}"}}')
            made.append([f"[{','.join(fixes[at : at + BATCH])}]".encode() for at in range(0, len(fixes), BATCH)])
        return made

    def play(self, alone: Node, steps: list[list[bytes]], is_paced: bool) -> float:
        """Sends them, as fast as they are taken or in real time, and returns the positions a second."""
        began = time.perf_counter()

        def client(first: int) -> int:
            accepted = 0
            for step, bodies in enumerate(steps):
                for number in range(first, len(bodies), CLIENTS):
                    due = began + (step + number / len(bodies)) / self.hz
                    time.sleep(max(0, due - time.perf_counter()) if is_paced else 0)
                    accepted += json.loads(send(alone, "/v1/networks/nyc/positions", bodies[number]))["accepted"]
            return accepted

        with ThreadPoolExecutor(CLIENTS) as pool:
            accepted = sum(pool.map(client, range(CLIENTS)))
        if accepted != len(steps) * len(self.homes):
            raise SystemExit(f"only {accepted} of {len(steps) * len(self.homes)} positions were accepted")
        return accepted / max(time.perf_counter() - began, len(steps) / self.hz if is_paced else 0)


def check_alternation(alone: Node) -> int:
    """Returns the number of entries and exits."""
    rooms: dict[str, str] = {}
    count = 0
    for event in events(alone, "nyc", "entity.entered,entity.exited"):
        is_entry, count = event["type"] == "entity.entered", count + 1
        if rooms.pop(event["entity"], None) != (None if is_entry else event["room"]):
            raise SystemExit(f"this event is out of turn: {event}")
        rooms |= {event["entity"]: event["room"]} if is_entry else {}
    return count


def has_maps(rig: Rig) -> bool:
    if not rig.geo.is_dir():
        print("  left out; --geo must name a folder with nyc_taxi_zones.geojson and nyc_boroughs.geojson")
    return rig.geo.is_dir()


def positions(rig: Rig) -> None:
    if not has_maps(rig):
        return
    fleet = Fleet.of(rig, round(100_000 * rig.size), hz=1)
    with new_york(rig, {}) as alone:
        fleet.play(alone, fleet.bodies(1), is_paced=False)
        rates, readings = [], []
        for _ in range(rig.rounds):
            steps = fleet.bodies(rig.seconds)
            rates.append(fleet.play(alone, steps, is_paced=False))
            began = time.perf_counter()
            count = sum(len(json.loads(body)) for bodies in steps for body in bodies)
            readings.append(count / (time.perf_counter() - began))
        ours = show(f"{len(fleet.homes):,} entities", *rates, unit="positions/s")
        theirs = show("Python's json, only reading the same bodies", *readings, unit="positions/s")
        show("against that", ours / theirs, unit="x")
        show("entries and exits, all in turn", check_alternation(alone))
        show("memory", alone.memory_mb(), unit="MB")


def ticks(rig: Rig) -> None:
    if not has_maps(rig):
        return
    for count, hz in [(2_600, 1), (2_600, 10), (10_000, 10), (100_000, 1)]:
        fleet = Fleet.of(rig, round(count * rig.size), hz)
        warm_up, steps = fleet.bodies(2 * hz), fleet.bodies(rig.seconds * rig.rounds * hz)
        with new_york(rig, AGENTS) as alone:
            fleet.play(alone, warm_up, is_paced=True)
            before = metrics(alone)
            rate = fleet.play(alone, steps, is_paced=True)
            made = since(before, alone)
            outcomes = [made[f'live_ticks_total{{outcome="{it}"}}'] for it in ("on_time", "late", "missed")]
            print(f"  {before['live_agents']:,.0f} agents at {HZ} Hz, and {len(fleet.homes):,} entities at {hz} Hz")
            show("  taken", rate, unit="positions/s")
            show("  ticks", sum(outcomes))
            print(f"    {'on time':60}{100 * outcomes[0] / sum(outcomes):12.2f} %")
            show("  intents acted on", made['live_intents_total{outcome="acted"}'])
            show(f"  answers of the brain, each after {BRAIN_PAUSE_S} s", made['live_decisions_total{by="model"}'])
            check_alternation(alone)


def replay(rig: Rig) -> None:
    if not has_maps(rig):
        return
    with new_york(rig, AGENTS, {"WARDROOM_RECORDING_MIB": "1024"}) as alone:
        walk = ["simulate", "--walkers", "20", "--room", "nyc/manhattan", "--for", f"{round(600 * rig.size)}s"]
        subprocess.run([BINARY, *walk], env=CLIENT_ENV | {"WARDROOM_URL": alone.url}, check=True, capture_output=True)
        until("the brain has answered", lambda: metrics(alone)['live_decisions_total{by="model"}'])
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "recording.jsonl")
            alone.cli("replay", "--save", saved)
            began = time.perf_counter()
            replayed = json.loads(alone.cli("replay", "--json", saved))
            took_s, size = time.perf_counter() - began, saved.stat().st_size
    span = datetime.fromisoformat(replayed["to"]) - datetime.fromisoformat(replayed["from"])
    show("recorded", span.total_seconds(), unit="s")
    show("its size", size / 1e6, unit="MB")
    for total in ("ticks", "recorded", "differences"):
        show("ticks that acted" if total == "recorded" else total, replayed["totals"][total])
    show("replayed, against real time", span.total_seconds() / took_s, unit="x")
