"""One installed release of the chart, as its operator sees it."""

import json
import secrets
from typing import Any

from control_plane import CHART, PATIENCE_S, Kube, until
from workload import TOOL_SECRET, Api

NAME = "wardroom"
ROLES = ("voter", "worker", "gateway")
SELECTOR = f"--selector=app.kubernetes.io/name={NAME}"


def merged(values: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {key: merged(values.get(key, {}), it) for key, it in changes.items() if isinstance(it, dict)}
    return values | changes | nested


def is_ready(pod: Any) -> bool:
    conditions = {it["type"]: it["status"] for it in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


def restarts(pod: Any) -> int:
    return sum(it["restartCount"] for it in pod["status"].get("containerStatuses", []))


class Release:
    def __init__(self, kube: Kube, repository: str) -> None:
        self.kube = kube
        self.keys = {name: secrets.token_hex(32) for name in ("root-key", "cluster-secret", "metrics-key")}
        self.api = Api("", self.keys["root-key"])
        small = {"replicas": 0, "podAntiAffinity": "preferred", "resources": {"requests": {"cpu": "50m"}}}
        self.values: dict[str, Any] = {
            "image": {"repository": repository, "tag": "1", "pullPolicy": "Never"},
            "existingSecret": "keys",
            "networkSecrets": {"LEDGER": {"name": "tools", "key": "ledger"}},
            "voters": small | {"replicas": 3},
            "workers": small,
            "gateways": small,
            # Kubernetes and up to eight nodes may be sharing two cores.
            "extraEnv": [{"name": "WARDROOM_HEARTBEAT", "value": "250ms"}],
        }

    def install(self) -> None:
        for name, data in (("keys", self.keys), ("tools", {"ledger": TOOL_SECRET})):
            self.kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
        self.kube.helm("install", NAME, CHART, "--wait", f"--timeout={PATIENCE_S}s", values=self.values)
        self.api.host = self.kube.kubectl("get", "service", NAME, "--output=jsonpath={.spec.clusterIP}")

    def change(self, **changes: Any) -> None:
        values = merged(self.values, changes)
        self.kube.helm("upgrade", NAME, CHART, values=values)
        self.values = values

    def upgrade(self, **changes: Any) -> None:
        self.change(**changes)
        self.settle()

    def pods(self) -> dict[str, Any]:
        found = json.loads(self.kube.kubectl("get", "pods", SELECTOR, "--output=json"))["items"]
        return {it["metadata"]["name"]: it for it in found}

    def shell(self, voter: int, command: str, stdin: str = "") -> str:
        return self.kube.kubectl("exec", "--stdin", f"{NAME}-voter-{voter}", "--", "bash", "-c", command, stdin=stdin)

    def replace_pods(self) -> None:
        """All at once, for when a rolling update would wait for ever for a quorum."""
        self.kube.kubectl("delete", "pods", SELECTOR)

    def leader(self) -> str:
        return str(self.api.get("/v1/cluster")["leader"])

    def identities(self) -> dict[str, str]:
        return {it["name"]: it["id"] for it in self.api.get("/v1/cluster")["nodes"]}

    def settle(self) -> None:
        """Waits until the pods and the members are exactly those of the values, and all are current and up."""
        counts = {role: self.values[f"{role}s"]["replicas"] for role in ROLES}
        wanted = {f"{NAME}-{role}-{ordinal}": role for role in ROLES for ordinal in range(counts[role])}

        def is_rolled_out(it: Any) -> bool:
            status, replicas = it["status"], it["spec"]["replicas"]
            is_seen = status.get("observedGeneration") == it["metadata"]["generation"]
            return bool(is_seen and status.get("updatedReplicas") == status.get("availableReplicas") == replicas)

        def has_pods() -> bool:
            if not all(map(is_rolled_out, self.kube.items("statefulsets"))):
                return False
            return {name: is_ready(pod) for name, pod in self.pods().items()} == dict.fromkeys(wanted, True)

        def has_members() -> bool:
            found = [(it["name"], it["role"], it["votes"], it["status"]) for it in self.api.get("/v1/cluster")["nodes"]]
            return sorted(found) == sorted((name, role, role == "voter", "up") for name, role in wanted.items())

        until("the pods are ready", has_pods, 2)
        until("the members are up", has_members)

    def describe(self) -> str:
        logs = self.kube.kubectl("logs", f"--selector=app.kubernetes.io/instance={NAME}", "--prefix", "--ignore-errors")
        return self.kube.kubectl("get", "pods,pvc") + logs
