"""Measures how soon a node with remote models is ready, and its memory when idle. Linux only."""

import statistics
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Node, example_with_server, node

from cluster import serving

RUNS = 5
PLACE = {"room": "harbour/downtown/rentals"}


def use(harbour: Node, times: int) -> None:
    def once(_: int) -> None:
        harbour.post("/v1/chat", PLACE | {"message": "When do you close?"})
        assert harbour.post("/v1/tasks?wait=60s", PLACE | {"goal": "Find out when we close."})["state"] == "done"

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(once, range(times)))


def idle_mb(harbour: Node) -> float:
    time.sleep(1)
    return harbour.memory_mb()


def main(url: str) -> None:
    figures: dict[str, list[float]] = defaultdict(list)
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            with node(folder / "data") as harbour:
                figures["ready, on a new folder (ms)"].append(harbour.ready_s * 1000)
                harbour.cli("apply", example_with_server(folder, f"{url}/v1"))
                use(harbour, 10)
                figures["idle, after 10 chats and 10 tasks (MB)"].append(idle_mb(harbour))
                use(harbour, 2990)
                figures["idle, after 3,000 of each (MB)"].append(idle_mb(harbour))
            with node(folder / "data") as harbour:
                figures["ready, after kill -9 of that (ms)"].append(harbour.ready_s * 1000)
                figures["idle, after that restart (MB)"].append(idle_mb(harbour))
    for what, values in figures.items():
        print(f"{what:40} median {statistics.median(values):5.0f}   worst {max(values):5.0f}   of {RUNS}")


if __name__ == "__main__":
    with serving() as model_url:
        main(model_url)
