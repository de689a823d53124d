"""Measures how a new voter catches up with a large state under load: its time, its memory, and the cost to others.

Linux only. It needs about ten times the state's size free in the temporary folder.
"""

import argparse
import base64
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from cluster import ROOMS, Member, cluster, load, settle, until

GOAL_BYTES = 256 * 1024
# Base64 keeps six random bits in each byte, so this is what no compression could save of a goal.
RANDOM_BYTES = GOAL_BYTES * 3 // 4
CATCH_UP_PATIENCE_S = 1800


def fill(leader: Member, megabytes: int) -> int:
    """Stores that much random data, in tasks that are blocked for ever, and returns the size of their goals."""
    anchor = leader.submit({"room": "acme/work/broke", "goal": "Wait for a budget."})["id"]

    def store(_: int) -> None:
        goal = base64.b64encode(os.urandom(RANDOM_BYTES)).decode()
        assert leader.submit({"room": ROOMS[0], "goal": goal, "depends_on": [anchor]})["state"] == "blocked"

    count = -(-megabytes * 10**6 // RANDOM_BYTES)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store, range(count)))
    return count * GOAL_BYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="of random data in the state")
    megabytes = parser.parse_args().megabytes
    with cluster() as members:

        def find_leader() -> Member:
            name = until("there is a leader", lambda: members[0].status()["leader"])
            return next(member for member in members if member.name == name)

        started = time.monotonic()
        stored = fill(find_leader(), megabytes)
        seconds = time.monotonic() - started
        print(f"stored {megabytes} MB of random data, as {stored / 1e6:.0f} MB of text, in {seconds:.0f} s", flush=True)

        founders, leader = list(members), find_leader()
        leader_before_mb = leader.peak_memory_mb()
        newcomer = Member("d", leader.folder, flags=["--join", leader.peer_address, "--role", "voter"])
        members.append(newcomer)
        with load(founders, clients=4, pause_s=0.02) as observed:
            time.sleep(1)
            started = time.monotonic()
            newcomer.start()
            until("the new node is ready", newcomer.is_ready, CATCH_UP_PATIENCE_S, pause_s=0.05)
            ready_s = time.monotonic() - started
            settle(members, CATCH_UP_PATIENCE_S)
            voting_s = time.monotonic() - started
        latencies = observed.latencies_s
        print(f"the new node was ready in {ready_s:.1f} s, and listed as up in {voting_s:.1f} s")
        print(f"its peak memory: {newcomer.peak_memory_mb():.0f} MB")
        print(f"the leader's: {leader.peak_memory_mb():.0f} MB ({leader_before_mb:.0f} MB before the join)")
        print(
            f"{len(latencies)} tasks meanwhile: median {statistics.median(latencies):.3f} s, worst {max(latencies):.2f} s"
        )
        print(f"leader changes meanwhile: {observed.leader_changes}", flush=True)

        verdict = leader.call("POST", "/v1/cluster/verify", timeout_s=CATCH_UP_PATIENCE_S)
        digests = [node["digest"] for node in verdict["nodes"]]
        if not (verdict["equal"] and digests[0] and digests == digests[:1] * len(members)):
            raise SystemExit(f"the digests do not agree: {verdict}")
        print(f"all {len(digests)} digests agree at index {verdict['index']}")


if __name__ == "__main__":
    main()
