"""Tasks of three steps in LangGraph, each saved to SQLite before the next begins. It prints its figures as JSON.

Usage: langgraph_peer.py CLIENTS SECONDS
"""

import json
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph


class Task(TypedDict):
    name: str
    step: int


def step(state: Task) -> dict[str, int]:
    return {"step": state["step"] + 1}


def main(clients: int, seconds: float) -> None:
    plan = StateGraph(Task).add_sequence([("first", step), ("second", step), ("third", step)]).add_edge(START, "first")
    with tempfile.TemporaryDirectory() as folder, SqliteSaver.from_conn_string(f"{folder}/tasks.db") as saver:
        graph = plan.compile(checkpointer=saver)

        def run(name: str) -> float:
            config: Any = {"configurable": {"thread_id": name}}
            sent = time.perf_counter()
            result = graph.invoke({"name": name, "step": 0}, config, durability="sync")
            assert result == {"name": name, "step": 3}, result
            return time.perf_counter() - sent

        def keep_running(client: int) -> list[float]:
            times: list[float] = []
            while time.perf_counter() < began + seconds:
                times.append(run(f"{client}-{len(times)}"))
            return times

        run("warm-up")
        began = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            times = [taken for some in pool.map(keep_running, range(clients)) for taken in some]
        rate = len(times) / (time.perf_counter() - began)
        [(saved,)] = saver.conn.execute("select count(distinct thread_id) from checkpoints")
        assert saved == len(times) + 1, saved
    print(json.dumps({"tasks_per_s": rate, "latency_ms": {"p50": statistics.median(times) * 1000}}))


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
