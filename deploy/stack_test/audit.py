"""Compares what the clients asked for, what the cluster says, and what the tools saw."""

from collections import Counter
from datetime import datetime

from api import Api
from load import Load
from outside import effect_of, receipt
from waiting import PATIENCE_S, expect, until


def every_task_done_once(load: Load) -> str:
    tasks, calls = load.tasks(), load.outside.calls
    stored, accepted = {(task["goal"], task["id"]) for task in tasks}, set(load.accepted.items())
    expect(stored == accepted, f"tasks lost: {accepted - stored}; made twice or unasked: {stored - accepted}")
    for task in tasks:
        job = task["goal"]
        sent, decisions = load.outside.calls_for(job), load.decisions_on(job)
        expect(task["state"] == "done" and receipt(job) in task["result"], f"{job} ended as {task}")
        expect(len({call.key for call in sent}) == 1, f"{job} has not exactly one idempotency key: {sent}")
        if effect_of(job) == "once":
            expect(len(sent) <= 1 + decisions.count("retry"), f"{job} was sent again unasked: {sent}")
        else:
            expect(not decisions, f"a person was asked about {job}, which is safe to repeat")
    keys = {call.key for call in calls}
    expect(len(keys) == len(tasks), f"{len(tasks)} tasks had {len(keys)} idempotency keys")
    repeats = Counter(effect_of(call.job) for call in calls) - Counter(map(effect_of, load.accepted))
    actions = Counter(action for _, action in load.decisions)
    slowest = max(datetime.fromisoformat(it["updated_at"]) - datetime.fromisoformat(it["created_at"]) for it in tasks)
    return (
        f"{len(tasks)} tasks done under {len(keys)} keys, the slowest in {slowest.total_seconds():.1f} s; "
        f"{repeats['idempotent']} idempotent and {repeats['once']} once calls repeated; "
        f"{actions['answer']} unknown outcomes answered and {actions['retry']} retried"
    )


def replicas_agree(api: Api) -> str:
    patient = Api(api.ports, api.key, PATIENCE_S)

    def digests() -> list[str] | None:
        found = [node["digest"] for node in patient.call("POST", "/v1/cluster/verify")["nodes"]]
        return found if all(found) else None

    found = until("every node gives its digest", digests)
    expect(len(found) == len(api.ports) and len(set(found)) == 1, f"the replicas differ: {found}")
    return f"{len(found)} equal digests"
