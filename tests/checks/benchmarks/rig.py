"""What the benchmarks share: the compiled programs, and how figures are shown."""

import functools
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BINARY, KEY, ROOT

# Clients and tools get one thread each, which is enough, and leaves the cores to whatever is measured.
CLIENT_ENV = os.environ | {"WARDROOM_KEY": KEY, "TOKIO_WORKER_THREADS": "1"}
NETWORK = "wardroom-bench"


@functools.cache
def driver() -> Path:
    """The program that measures in process. It is built at its first use."""
    command = "cargo build --release --locked --bench driver --message-format json-render-diagnostics"
    lines = subprocess.run(command.split(), cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return next(Path(it["executable"]) for it in map(json.loads, lines) if it.get("target", {}).get("name") == "driver")


def figures_of(*command: object, env: dict[str, str] = CLIENT_ENV) -> Any:
    """Runs a program that checks its own results, and returns the JSON that it prints."""
    done = subprocess.run([str(word) for word in command], check=False, env=env, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} {command[1]} failed:\n{done.stdout}{done.stderr}")
    return json.loads(done.stdout)


def run_tasks(urls: list[str], *flags: object) -> Any:
    """The figures of `wardroom bench`. Its network is kept, so that removing it does not load the next round."""
    others = [word for url in urls[1:] for word in ("--also", url)]
    env = CLIENT_ENV | {"WARDROOM_URL": urls[0]}
    figures = figures_of(BINARY, "bench", "--json", "--network", NETWORK, *others, *flags, env=env)
    if figures["tool_calls"] != 3 * figures["tasks"]:
        raise SystemExit(f"calls were repeated, though nothing was made to fail: {figures}")
    return figures


@dataclass
class Rig:
    seconds: int
    rounds: int
    size: float
    geo: Path

    def drive(self, *args: object) -> Any:
        return figures_of(driver(), *args)


def installed(*, programs: Iterable[str] = (), modules: Iterable[str] = ()) -> bool:
    """Says so if any is missing."""
    missing = [it for it in programs if not shutil.which(it)]
    missing += [it for it in modules if not importlib.util.find_spec(it)]
    if missing:
        print(f"  not installed, so not compared: {', '.join(missing)}")
    return not missing


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def show(what: str, *values: float, unit: str = "") -> float:
    """Prints the median, with the range if there are several, and returns it."""
    median = statistics.median(values)
    spread = f"  ({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
    print(f"  {what:62}{number(median):>12} {unit}{spread}".rstrip(), flush=True)
    return median


def machine() -> str:
    names = [line.split(": ")[1] for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line]
    times = []
    with tempfile.TemporaryFile(buffering=0) as file:
        for _ in range(200):
            file.write(bytes(512))
            began = time.perf_counter()
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - began)
    cores, sync_ms = len(os.sched_getaffinity(0)), statistics.median(times) * 1000
    return f"{cores} cores of {names[0] if names else 'an unnamed processor'}; a sync takes {sync_ms:.2f} ms"
