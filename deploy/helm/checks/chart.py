"""Lints the chart, has a real kube-apiserver accept what it renders, and shows that bad values are refused.

It starts no pod; live.py does.
"""

import json
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from cases import ACCEPTED, EVERYTHING, LEAST, REFUSED, Values
from control_plane import CHART, Failed, Kube, control_plane, refusal, until

STRICTLY = ["--validate=strict", "--warnings-as-errors", "--dry-run=server", "--filename=-"]


def submit(kube: Kube, release: str, values: Values) -> list[Any]:
    """What the chart renders, hooks included, as the kube-apiserver would store it."""
    rendered = kube.helm("template", release, CHART, values=values)
    printed = kube.kubectl("create", *STRICTLY, "--output=jsonpath={@}{'\\n'}", stdin=rendered)
    return [json.loads(line) for line in printed.splitlines()]


def of_kind(objects: list[Any], *kinds: str) -> list[Any]:
    return [it for it in objects if it["kind"] in kinds]


def last_pod(owner: Any) -> Any:
    """The pod that a controller would make. Kubernetes checks a pod more closely than a StatefulSet's template."""
    spec, template = owner["spec"], owner["spec"]["template"]
    name = f"{owner['metadata']['name']}-{spec.get('replicas', 1) - 1}"
    claims = [it["metadata"]["name"] for it in spec.get("volumeClaimTemplates", [])]
    volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": f"{claim}-{name}"}} for claim in claims]
    revision = {"controller-revision-hash": f"{owner['metadata']['name']}-0123456789"} if claims else {}
    identity = {"hostname": name, "subdomain": spec["serviceName"]} if claims else {}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": template["metadata"]["labels"] | revision},
        "spec": template["spec"] | identity | {"volumes": template["spec"]["volumes"] + volumes},
    }


def selected(selector: dict[str, str], objects: list[Any]) -> list[Any]:
    return [it for it in objects if selector.items() <= it["metadata"]["labels"].items()]


def check_wiring(objects: list[Any], values: Values) -> None:
    """The kube-apiserver accepts a selector that finds nothing, or too much."""
    sets = of_kind(objects, "StatefulSet")
    nodes, pods = [last_pod(it) for it in sets], [last_pod(it) for it in of_kind(objects, "StatefulSet", "Job")]
    by_role = {it["metadata"]["labels"]["app.kubernetes.io/component"]: it for it in nodes}
    client, headless = sorted(of_kind(objects, "Service"), key=lambda it: it["spec"]["clusterIP"] == "None")

    assert headless["spec"]["publishNotReadyAddresses"]
    assert selected(headless["spec"]["selector"], pods) == nodes
    serving = [by_role["gateway"]] if values.get("service", {}).get("gatewaysOnly") else nodes
    assert selected(client["spec"]["selector"], pods) == serving
    budgets = of_kind(objects, "PodDisruptionBudget")
    assert [selected(it["spec"]["selector"]["matchLabels"], pods) for it in budgets] == [[it] for it in nodes]
    for monitor in of_kind(objects, "ServiceMonitor"):
        assert selected(monitor["spec"]["selector"]["matchLabels"], [client, headless]) == [headless]
        assert headless["metadata"]["labels"][monitor["spec"]["jobLabel"]] == "wardroom"
    for rule in (rule for it in of_kind(objects, "Ingress") for rule in it["spec"]["rules"]):
        assert rule["http"]["paths"][0]["backend"]["service"]["name"] == client["metadata"]["name"]

    for owner, pod in zip(sets, nodes, strict=True):
        [container] = pod["spec"]["containers"]
        env = {it["name"]: it.get("value", "") for it in container["env"]}
        assert pod["spec"]["subdomain"] == headless["metadata"]["name"]
        assert pod["spec"]["terminationGracePeriodSeconds"] > int(env["WARDROOM_GRACE"].removesuffix("s")) + 5
        probes = [container[f"{it}Probe"]["httpGet"] for it in ("startup", "liveness", "readiness")]
        assert [it["path"] for it in probes] == ["/healthz", "/healthz", "/readyz"]
        assert {it["scheme"] for it in probes} == {"HTTPS" if "WARDROOM_TLS_CERT" in env else "HTTP"}
        if pod is by_role["voter"]:
            assert env["WARDROOM_PEERS"].count("=") == owner["spec"]["replicas"]
            own = env["WARDROOM_ADVERTISE"].replace("$(WARDROOM_NODE)", pod["metadata"]["name"])
            assert env["WARDROOM_PEERS"].endswith(f"{pod['metadata']['name']}={own}")
            assert set(owner["spec"]["persistentVolumeClaimRetentionPolicy"].values()) == {"Retain"}


def accepts(kube: Kube, release: str, values: Values) -> None:
    kube.helm("lint", "--strict", CHART, values=values)
    objects = submit(kube, release, values)
    pods = [last_pod(it) for it in of_kind(objects, "StatefulSet", "Job")]
    kube.kubectl("create", *STRICTLY, stdin="\n".join(map(json.dumps, pods)))
    check_wiring(objects, values)


def upgrades(kube: Kube) -> None:
    """Much of a StatefulSet cannot be changed, so other values must leave that part alone."""
    assert "cluster status" in kube.helm("install", "growing", CHART, values=LEAST)
    grown = EVERYTHING | {"voters": {"replicas": 5}}
    for values, replicas in ((grown, [2, 5, 4]), (LEAST, [3])):
        kube.helm("upgrade", "growing", CHART, "--no-hooks", values=values)
        assert [it["spec"]["replicas"] for it in kube.items("statefulsets")] == replicas
    kube.helm("uninstall", "growing")


def refuses(kube: Kube, values: Values, words: str) -> None:
    said = refusal(lambda: submit(kube, "wardroom", LEAST | values))
    assert words in said, said


def checks(kube: Kube) -> dict[str, Callable[[], None]]:
    # These pass the chart, and show that the kube-apiserver is as strict as the other checks assume.
    controls: list[tuple[Values, str]] = [
        ({"securityContext": {"allowPrivilegeEscalation": True}}, 'PodSecurity "restricted'),
        ({"voters": {"tolerations": [{"kee": "pool"}]}}, "unknown field"),
    ]
    found: dict[str, Callable[[], None]] = {"upgrades": partial(upgrades, kube)}
    found |= {f"accepts {name}": partial(accepts, kube, name, values) for name, values in ACCEPTED.items()}
    return found | {f"refuses {json.dumps(case[0])}": partial(refuses, kube, *case) for case in REFUSED + controls}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, control_plane(Path(folder)) as admin:
        kube = admin.restricted("agents")
        kube.kubectl("create", "--filename", Path(__file__).with_name("service_monitor.yaml"))
        until("ServiceMonitors are served", lambda: kube.items("servicemonitors") == [])
        for account in ("default", EVERYTHING["serviceAccountName"]):
            kube.kubectl("create", "serviceaccount", account)
        all_checks, failed = checks(kube), 0
        for name, check in all_checks.items():
            try:
                check()
                print(f"ok      {name}", flush=True)
            except (AssertionError, Failed):
                failed += 1
                print(f"FAILED  {name}\n{traceback.format_exc()}", flush=True)
    print(f"{len(all_checks) - failed} passed, {failed} failed")
    raise SystemExit(failed > 0)


if __name__ == "__main__":
    main()
