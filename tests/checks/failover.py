"""Measures how soon a room works again after kill -9 of its host, and whether busy cores cause a false failover."""

import argparse
import os
import random
import statistics
import sys
import time
from contextlib import ExitStack

from harness import running

from cluster import ROOMS, Member, cluster, load, settle, until


def hosted_room(members: list[Member], by_leader: bool) -> tuple[Member, str] | None:
    """A room whose host is the leader, or is not, and that host."""
    leader = members[0].status()["leader"]
    for room in random.sample(ROOMS, len(ROOMS)):
        name = members[0].placement(room)["node"]
        if name and (name == leader) == by_leader:
            return next(member for member in members if member.name == name), room
    return None


def fail_over(members: list[Member], by_leader: bool) -> float:
    """The seconds from the kill until a task that is made just after it, through another node, is done."""

    def choose() -> tuple[Member, str] | None:
        for room in ROOMS:
            members[0].finish_task(room)
        # The pause is random, so that kills fall anywhere between two heartbeats.
        time.sleep(1 + random.random())
        if not (found := hosted_room(members, by_leader)):
            # Restarting a node that has the rooms sends them to the others.
            name = members[0].placement(ROOMS[0])["node"]
            crowded = next(member for member in members if member.name == name)
            crowded.kill()
            next(member for member in members if member is not crowded).finish_task(ROOMS[0])
            crowded.start()
            settle(members)
        return found

    host, room = until("a room has such a host", choose)
    survivor = random.choice([member for member in members if member is not host])
    killed = time.monotonic()
    host.kill()
    survivor.finish_task(room)
    seconds = time.monotonic() - killed
    host.start()
    settle(members)
    return seconds


def saturate(members: list[Member], seconds: float) -> None:
    # Two for each core, so that a node always has a rival for the one that it wakes on.
    count = 2 * len(os.sched_getaffinity(0))
    with ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(running([sys.executable, "-c", "while True: pass"]))
        with load(members, clients=8) as observed:
            time.sleep(seconds)
    print(
        f"{seconds:.0f} s beside {count} busy processes: {len(observed.latencies_s)} tasks, "
        f"the slowest in {max(observed.latencies_s):.2f} s; "
        f"{observed.leader_changes} leader changes, {observed.room_moves} room moves"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10, help="of a leader, and as many of a follower")
    parser.add_argument("--busy-seconds", type=float, default=60)
    options = parser.parse_args()
    if options.kills > 0:
        with cluster() as members:
            for role in ("leader", "follower"):
                times = [fail_over(members, role == "leader") for _ in range(options.kills)]
                figures = f"median {statistics.median(times):.2f} s   worst {max(times):.2f} s   of {len(times)}"
                print(f"kill -9 to a finished task, host is {role:8}   {figures}", flush=True)
    if options.busy_seconds > 0:
        # A new cluster has no rooms left to rebalance, so every move counts as a false one.
        with cluster() as members:
            saturate(members, options.busy_seconds)


if __name__ == "__main__":
    main()
