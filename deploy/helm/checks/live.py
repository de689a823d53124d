"""Installs the chart on a real one-node Kubernetes, disturbs it under load, and finds every task done once.

It needs root, and leaves nothing behind.
"""

import argparse
import json
import os
import signal
import ssl
import time
from collections.abc import Callable

import sandbox
from control_plane import certificate, refusal, until
from one_node import CONTAINERS, NODE_ADDRESS, POD_RANGE, one_node
from release import NAME, SELECTOR, Release, is_ready, restarts
from workload import Api, World, load

# Longer than the liveness probe takes to give up.
OUTAGE_S = 75


def delete_leader(release: Release) -> None:
    before = release.identities()
    release.kube.kubectl("delete", "pod", release.leader())
    release.settle()
    assert release.identities() == before


def kill_leader(release: Release) -> None:
    leader = release.leader()
    pod = release.pods()[leader]
    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    os.kill(int((CONTAINERS / container / "init.pid").read_text()), signal.SIGKILL)
    until("its container starts again", lambda: restarts(release.pods()[leader]) > restarts(pod))
    release.settle()


def evict_two(release: Release) -> None:
    def evict(pod: str) -> str:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{release.kube.namespace}/pods/{pod}/eviction"
        return release.kube.kubectl("create", "--raw", path, "--filename=-", stdin=json.dumps(eviction))

    evict(f"{NAME}-voter-0")
    assert "disruption budget" in refusal(lambda: evict(f"{NAME}-voter-1"))
    release.settle()


def lose_disk(release: Release) -> None:
    pod, before = f"{NAME}-voter-0", release.identities()
    release.kube.kubectl("delete", f"pvc/data-{pod}", f"pod/{pod}")
    release.settle()
    assert [name for name, identity in release.identities().items() if identity != before[name]] == [pod]


def roll_image(release: Release) -> None:
    before = release.identities()
    release.shell(0, "mkdir -p ~/.cache && echo kept > ~/.cache/model")
    release.upgrade(image={"tag": "2"})
    assert release.shell(0, "cat ~/.cache/model") == "kept\n"
    assert all(it["spec"]["containers"][0]["image"].endswith(":2") for it in release.pods().values())
    assert release.identities() == before


def hosting_roles(release: Release) -> set[str]:
    return {it["role"] for it in release.api.get("/v1/cluster")["nodes"] if it["rooms"]}


def scale_others(release: Release) -> None:
    voters = {name: pod["metadata"]["uid"] for name, pod in release.pods().items()}
    release.upgrade(workers={"replicas": 2}, gateways={"replicas": 2})
    until("workers host rooms", lambda: hosting_roles(release) == {"voter", "worker"})
    for workers, gateways in ((1, 0), (2, 1), (0, 0)):
        release.upgrade(workers={"replicas": workers}, gateways={"replicas": gateways})
    until("only the voters have disks", lambda: len(release.kube.items("pvc")) == len(voters))
    assert {name: pod["metadata"]["uid"] for name, pod in release.pods().items()} == voters


def scale_voters(release: Release) -> None:
    release.upgrade(voters={"replicas": 5})
    release.upgrade(voters={"replicas": 1})
    release.kube.kubectl("delete", "pvc", *(f"data-{NAME}-voter-{ordinal}" for ordinal in range(1, 5)))
    release.upgrade(voters={"replicas": 3})


def roll_back(release: Release) -> None:
    values = release.values
    release.upgrade(workers={"replicas": 1})
    release.kube.helm("rollback", NAME)
    release.values = values
    release.settle()


def lose_quorum(release: Release) -> None:
    survivor = release.pods()[f"{NAME}-voter-0"]
    release.kube.kubectl("scale", f"statefulset/{NAME}-voter", "--replicas=1")
    until("one unready pod is left", lambda: [is_ready(it) for it in release.pods().values()] == [False])
    time.sleep(OUTAGE_S)
    release.kube.kubectl("scale", f"statefulset/{NAME}-voter", "--replicas=3")
    release.settle()
    assert release.pods()[f"{NAME}-voter-0"]["status"]["containerStatuses"] == survivor["status"]["containerStatuses"]


def mend_values(release: Release) -> None:
    """Every voter fails to start, which stops a scale-down but not the upgrade that mends them."""
    good = release.values["extraEnv"]
    release.change(extraEnv=[{"name": "WARDROOM_HEARTBEAT", "value": "1h"}])
    release.replace_pods()
    until("all three fail", lambda: [restarts(it) > 0 for it in release.pods().values()] == [True] * 3)
    refusal(lambda: release.change(voters={"replicas": 1}))
    assert "cannot be removed" in release.kube.kubectl("logs", f"job/{NAME}-pre-retire")
    assert len(release.pods()) == 3
    release.change(extraEnv=good)
    release.replace_pods()
    release.settle()


def restore(release: Release) -> None:
    """Makes a new cluster from the disk of one voter."""
    cluster = release.api.get("/v1/cluster")
    leader = int(cluster["leader"].rsplit("-", 1)[1])
    release.change(maintenance=True)
    release.replace_pods()
    read = 'wardroom backup /tmp/last.backup --data "$WARDROOM_DATA" >&2 && base64 /tmp/last.backup'
    backup = until("a disk is read", lambda: release.shell(leader, read))
    release.kube.helm("uninstall", NAME)
    release.kube.kubectl("delete", "pvc", SELECTOR)
    release.install()
    release.shell(0, 'base64 --decode | wardroom restore /dev/stdin --data "$WARDROOM_DATA"', backup)
    release.change(maintenance=False)
    release.replace_pods()
    release.settle()
    assert release.api.get("/v1/cluster")["id"] != cluster["id"]


def turn_on_tls(release: Release) -> None:
    cert, key = certificate(release.kube.config.parent, "gateway", f"IP:{release.api.host}")
    release.kube.kubectl("create", "secret", "tls", "gateway", "--cert", cert, "--key", key)
    release.api.tls = ssl.create_default_context(cafile=cert)
    env = [*release.values["extraEnv"], {"name": "WARDROOM_ALLOW", "value": f"127.0.0.1,{POD_RANGE}"}]
    release.upgrade(
        tls={"existingSecret": "gateway"}, extraEnv=env, gateways={"replicas": 2}, service={"gatewaysOnly": True}
    )
    scraper = Api(release.api.host, release.keys["metrics-key"], release.api.tls)
    status, text = scraper.send("GET", "/metrics")
    assert status == 200 and "\nwardroom_" in text, text


def shrink_under_tls(release: Release) -> None:
    """The Jobs must get past the certificate and the allow-list."""
    assert release.api.tls, "this follows turn_on_tls"
    release.upgrade(gateways={"replicas": 1})


STEPS: list[Callable[[Release], None]] = [
    delete_leader,
    kill_leader,
    evict_two,
    lose_disk,
    roll_image,
    scale_others,
    scale_voters,
    roll_back,
    lose_quorum,
    mend_values,
    restore,
    turn_on_tls,
    shrink_under_tls,
]
# These change where or how clients connect, so their tasks are made afterwards.
UNLOADED = {restore, turn_on_tls}


def take(step: Callable[[Release], None], release: Release, world: World) -> None:
    started = time.monotonic()
    if step in UNLOADED:
        step(release)
    with load(release.api, world) as made:
        if step not in UNLOADED:
            step(release)
    repeats = sum(len(world.calls[order]) - 1 for order in made.orders)
    print(
        f"{step.__name__}: {len(made.orders)} tasks done once in {time.monotonic() - started:.0f} s; "
        f"{made.requests_failed} requests failed, the longest wait was {made.longest_wait_s:.1f} s, "
        f"and {repeats} tool calls were sent again under their keys",
        flush=True,
    )


def main() -> None:
    by_name = {step.__name__: step for step in STEPS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", help="an image that Docker holds")
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name), help="the steps to take")
    args = parser.parse_args()
    folder = sandbox.enter(args.image)
    with one_node(folder) as admin, World(NODE_ADDRESS) as world:
        release, started = Release(admin.restricted("agents"), folder.name), time.monotonic()
        try:
            release.install()
            release.settle()
            assert not any(map(restarts, release.pods().values()))
            print(f"install: three voters up in {time.monotonic() - started:.0f} s", flush=True)
            release.api.call("PUT", "/v1/networks/acme", world.network())
            for name in args.only:
                take(by_name[name], release, world)
            assert json.loads(release.shell(0, "wardroom cluster verify --json"))["equal"]
        except Exception:
            print(release.describe())
            raise
    print(f"{len(world.orders)} tasks were each done once, and the replicas are equal")
    print(f"{len(args.only)} passed, 0 failed")


if __name__ == "__main__":
    main()
