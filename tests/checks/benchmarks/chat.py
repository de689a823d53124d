"""The time that a node adds before a chat's first token, when idle and under half of the tasks that it can do."""

import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness import KEY, node

from benchmarks.rig import Rig, driver, run_tasks, show


@contextmanager
def instant_model() -> Iterator[str]:
    with subprocess.Popen([driver(), "model"], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def first_token(rig: Rig) -> None:
    with instant_model() as url, node() as alone, ThreadPoolExecutor(1) as pool:
        model = {"provider": "openai", "base_url": url, "model": "any"}
        file = {"network": "shop", "context": "We close at eight.", "embeddings": "none", "models": {"default": model}}
        alone.call("PUT", "/v1/networks/shop", file)

        def measure(when: str) -> None:
            rounds = [rig.drive("chat", url, alone.url, KEY, "shop/home/lobby", rig.seconds) for _ in range(rig.rounds)]
            # Less the model's median in both, so that its own slow calls hide none of the node's.
            for share in ("p50", "p99"):
                added = [it["through_ms"][share] - it["direct_ms"]["p50"] for it in rounds]
                show(f"added {when}, {share}", *added, unit="ms")

        measure("when idle")
        half = round(run_tasks([alone.url], "--seconds", rig.seconds)["tasks_per_s"] / 2)
        load = pool.submit(run_tasks, [alone.url], "--rate", half, "--seconds", rig.seconds * rig.rounds + 2)
        time.sleep(1)
        measure("under half load")
        show("that load", load.result()["tasks_per_s"], unit="tasks/s")
