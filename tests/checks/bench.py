"""Runs Wardroom and the peers that are installed, in turn, and checks every result. Linux only.

docs/performance.md says how to install the peers, and what each part measures.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import brains, chat, embedded, live, rig, routing, scale, tasks
from harness import ROOT

COMPARISONS: dict[str, Callable[[rig.Rig], None]] = {
    "node": tasks.one_node,
    "cluster": tasks.three_nodes,
    "routing": routing.against_shapely,
    "chat": chat.first_token,
    "embedded": embedded.against_llama_cpp,
}
SCALES: dict[str, Callable[[rig.Rig], None]] = {
    "rooms": scale.rooms,
    "agents": scale.agents,
    "history": scale.history,
    "positions": live.positions,
    "ticks": live.ticks,
    "brains": brains.decisions,
    "replay": live.replay,
}


def main() -> None:
    parts = COMPARISONS | SCALES
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}, or all (default: the first five)")
    parser.add_argument("--seconds", type=int, default=10, help="the length of one timed round")
    parser.add_argument("--rounds", type=int, default=3, help="the median of this many is given")
    parser.add_argument("--size", type=float, default=1.0, help="the share of the full size, for the other parts")
    parser.add_argument("--geo", type=Path, default=ROOT / "../shared/data/geo", help="the folder of New York's maps")
    given = parser.parse_args()
    names = list(parts) if given.parts == ["all"] else given.parts or list(COMPARISONS)
    if unknown := [name for name in names if name not in parts]:
        parser.error(f"there is no part {unknown[0]}; there are {', '.join(parts)}")
    if min(given.seconds, given.rounds, given.size) <= 0:
        parser.error("--seconds, --rounds and --size must be above 0")

    # The system's folder for these may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=ROOT / "target", prefix="bench-") as tempfile.tempdir:
        bench = rig.Rig(given.seconds, given.rounds, given.size, given.geo)
        print(rig.machine(), flush=True)
        for name in names:
            print(f"\n== {name}", flush=True)
            parts[name](bench)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
