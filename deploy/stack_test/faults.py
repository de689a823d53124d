"""The faults. Each strikes a node only once it has calls of both effects under way, and follows those calls."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from load import Load
from outside import EFFECTS, Call, effect_of
from stack import Stack, run
from waiting import expect, until

CALLS_HELD_MIN = 6


@contextmanager
def busy(stack: Stack, load: Load, node: str) -> Iterator[list[Call]]:
    """Gives the calls that the node has under way. They stay so until the block ends."""
    with load.outside.holding(stack.address(node)) as hold:

        def has_enough() -> bool:
            effects = [effect_of(call.job) for call in hold.calls]
            return len(effects) >= CALLS_HELD_MIN and set(effects) == set(EFFECTS.values())

        until(f"{node} has calls under way", has_enough)
        yield list(hold.calls)


def wait_until_done(load: Load, calls: list[Call]) -> None:
    left = [call.job for call in calls]

    def are_done() -> bool:
        while left and load.is_done(left[-1]):
            left.pop()
        return not left

    until("the tasks that the fault struck are done", are_done)


def expect_taken_over(load: Load, node: str, calls: list[Call]) -> str:
    """The other two must finish the node's work, and take new work, while it is still away."""
    until(f"{node} is down", lambda: load.api.statuses()[node] == "down")
    earlier = set(load.accepted)
    wait_until_done(load, calls)
    for call in calls:
        sent, decisions = load.outside.calls_for(call.job), load.decisions_on(call.job)
        if effect_of(call.job) == "once":
            expect(sent == [call] and decisions == ["answer"], f"{call.job} was sent as {sent}, after {decisions}")
        else:
            repeats = [it for it in sent if it.key == call.key and it.caller != call.caller]
            expect(repeats and not decisions, f"no other node repeated {call.job} unasked: {sent}, after {decisions}")
    until("a new task is done", lambda: any(load.is_done(job) for job in set(load.accepted) - earlier))
    once = sum(effect_of(call.job) == "once" for call in calls)
    return f"{len(calls)} calls under way; {len(calls) - once} repeated elsewhere, {once} settled by a person"


def kill(stack: Stack, load: Load, node: str) -> str:
    service = f"node-{node}"
    with busy(stack, load, node) as calls:
        stack.compose("kill", service)
    until(f"{service} dies of SIGKILL", lambda: stack.inspect(service)["State"]["ExitCode"] == 137)
    outcome = expect_taken_over(load, node, calls)
    stack.compose("start", service)
    return outcome


def cut_off(stack: Stack, load: Load, node: str) -> str:
    service = f"node-{node}"
    container, started = stack.container(service), stack.inspect(service)["State"]["StartedAt"]
    with busy(stack, load, node) as calls:
        run("docker", "network", "disconnect", stack.network, container)
    outcome = expect_taken_over(load, node, calls)
    until(f"{service} turns unhealthy", lambda: not stack.is_healthy(node), pause_s=0.5)
    expect(stack.execute(node, "wardroom", "health").returncode == 0, f"{service} did not live through it")
    run("docker", "network", "connect", "--alias", service, stack.network, container)
    until(f"{service} turns healthy", lambda: stack.is_healthy(node), pause_s=0.5)
    expect(stack.inspect(service)["State"]["StartedAt"] == started, f"{service} came back only by restarting")
    return outcome


def restart(stack: Stack, load: Load, node: str) -> str:
    """The calls end only after SIGTERM, and the node must see them through."""
    service = f"node-{node}"
    with ThreadPoolExecutor(1) as pool:
        with busy(stack, load, node) as calls:
            stopping = pool.submit(stack.compose, "stop", service)
            until(f"{node} is stopping", lambda: load.api.statuses()[node] == "stopping")
        stopping.result()
    status = stack.inspect(service)["State"]["ExitCode"]
    expect(status == 0, f"{service} stopped with status {status}")
    stack.compose("start", service)
    wait_until_done(load, calls)
    for call in calls:
        sent, decisions = load.outside.calls_for(call.job), load.decisions_on(call.job)
        expect(sent == [call] and not decisions, f"{call.job} was cut short: sent as {sent}, after {decisions}")
    return f"{len(calls)} calls under way; all seen through"
