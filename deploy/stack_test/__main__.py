"""Brings the Compose stack up, breaks it under load, and finds every task done once. It needs Docker on Linux."""

import argparse
import signal
import sys
import time
from collections.abc import Callable

import audit
import faults
import setup_checks
from api import Api
from load import loaded
from outside import serving
from stack import NODES, Stack, own_stack
from waiting import Failed, Unavailable


class Steps:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.passed = 0

    def take(self, name: str, step: Callable[..., str | None], *args: object) -> None:
        outcome = step(*args)
        self.passed += 1
        print(f"{time.monotonic() - self.started:4.0f} s  {name}{f': {outcome}' if outcome else ''}", flush=True)


def test(stack: Stack, steps: Steps) -> None:
    api = Api(stack.ports, stack.setting("WARDROOM_ROOT_KEY"))
    steps.take("secrets are fresh and private", setup_checks.secrets_are_fresh_and_private, stack)
    steps.take("no secret has a default", setup_checks.no_secret_has_a_default, stack)
    steps.take("three nodes are healthy", setup_checks.bring_up, stack, api)
    steps.take("they are confined", setup_checks.nodes_are_confined, stack)
    steps.take("the metrics key opens only metrics", setup_checks.metrics_key_opens_only_metrics, stack)
    steps.take("the example is loaded", setup_checks.example_is_loaded, api)

    with serving(stack.host_address()) as outside, loaded(api, outside) as load:
        killed = api.leader()
        steps.take(f"kill {killed}, the leader", faults.kill, stack, load, killed)
        api.settle()
        leader = api.leader()
        cut = leader if leader != killed else next(node for node in NODES if node != killed)
        role = "the leader" if cut == leader else "a follower"
        steps.take(f"cut off {cut}, {role}", faults.cut_off, stack, load, cut)
        api.settle()
        for node in NODES:
            steps.take(f"restart {node}", faults.restart, stack, load, node)
            api.settle()

    steps.take("the replicas agree", audit.replicas_agree, api)
    steps.take("the logs are JSON, with no secret", setup_checks.logs_are_json, stack)
    steps.take("edits outlast down and up", setup_checks.edits_outlast_down_and_up, stack, api)
    steps.take("every task is done once", audit.every_task_done_once, load)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 deploy/stack_test", description=__doc__)
    parser.add_argument("--image", help="the image to test; by default it builds one, on BUILD_IMAGE and RUNTIME_IMAGE")
    image = parser.parse_args().image
    # So that SIGTERM cleans up, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    steps = Steps()
    try:
        with own_stack(image) as stack:
            test(stack, steps)
    except (Failed, Unavailable) as failure:
        sys.exit(f"{failure}\n{steps.passed} passed, 1 failed")
    print(f"{steps.passed} passed, 0 failed")


if __name__ == "__main__":
    main()
