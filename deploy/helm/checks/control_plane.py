"""A real etcd and kube-apiserver on loopback, and `kubectl` and `helm` to talk to them."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CHART = Path(__file__).resolve().parents[1] / "wardroom"
SERVICE_RANGE = "10.96.0.0/24"
# It guards against hangs, and measures nothing.
PATIENCE_S = 300.0

Arg = str | Path


class Failed(Exception):
    """A program exited with an error. This holds what it said."""


def require(*programs: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        raise SystemExit(f"not on PATH: {', '.join(missing)}; see docs/kubernetes.md")


def run(*command: Arg, stdin: str = "", env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, timeout=900, check=False)
    if done.returncode:
        raise Failed(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def refusal(action: Callable[[], object]) -> str:
    """What a program said when it refused, as it must."""
    try:
        action()
    except Failed as error:
        return str(error).split("\n", 1)[1]
    raise AssertionError("it was accepted")


def until(what: str, probe: Callable[[], Any], pause_s: float = 0.5) -> Any:
    """Returns the probe's first true value."""
    deadline = time.monotonic() + PATIENCE_S
    last: object = None
    while time.monotonic() < deadline:
        try:
            if last := probe():
                return last
        except (Failed, OSError) as error:
            last = error
        time.sleep(pause_s)
    raise AssertionError(f"not within {PATIENCE_S:.0f} s: {what} (last: {last})")


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def daemon(folder: Path, program: str, *args: Arg) -> Iterator[None]:
    """Runs a program with its log in `folder`, and shows the log's end if it exits early."""
    log = folder / f"{program}.log"
    with log.open("wb") as output:
        process = subprocess.Popen([program, *args], stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield
    finally:
        if process.poll() is not None:
            print(f"{program} exited early:\n{log.read_text()[-2000:]}")
        process.kill()
        process.wait()


def certificate(folder: Path, name: str, subject: str) -> tuple[Path, Path]:
    """A self-signed certificate for `subject`, such as IP:127.0.0.1, and its key."""
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    request = ["-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", "-subj", f"/CN={name}"]
    extensions = ["-addext", f"subjectAltName={subject}", "-addext", "basicConstraints=critical,CA:FALSE"]
    run("openssl", "req", *request, *extensions, "-out", cert, "-keyout", key)
    return cert, key


@dataclass(frozen=True)
class Kube:
    """An administrator's way to one namespace."""

    config: Path
    namespace: str = "default"

    def kubectl(self, *args: Arg, stdin: str = "") -> str:
        own: list[Arg] = ["--kubeconfig", self.config, "--cache-dir", self.config.with_name("cache")]
        return run("kubectl", *own, "--namespace", self.namespace, *args, stdin=stdin)

    def helm(self, *args: Arg, values: dict[str, Any] | None = None) -> str:
        env = os.environ | {"KUBECONFIG": str(self.config), "KUBECACHEDIR": str(self.config.with_name("cache"))}
        given = [] if values is None else ["--values", "-"]
        return run("helm", "--namespace", self.namespace, *args, *given, stdin=json.dumps(values), env=env)

    def apply(self, *objects: dict[str, Any]) -> None:
        self.kubectl("apply", "--filename=-", stdin="\n".join(map(json.dumps, objects)))

    def items(self, kinds: str) -> list[Any]:
        return list(json.loads(self.kubectl("get", kinds, "--output=json"))["items"])

    def restricted(self, namespace: str) -> "Kube":
        """Makes a namespace that admits only pods of the Pod Security level `restricted`."""
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}})
        return Kube(self.config, namespace)


@contextmanager
def control_plane(folder: Path, *flags: str) -> Iterator[Kube]:
    """`flags` are added to the kube-apiserver's."""
    require("etcd", "kube-apiserver", "kubectl", "helm", "openssl")
    clients, peers, api = free_ports(3)
    store, store_peers, token = f"http://127.0.0.1:{clients}", f"http://127.0.0.1:{peers}", secrets.token_hex()
    cert, key = certificate(folder, "apiserver", "IP:127.0.0.1")
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://127.0.0.1:{api}", "certificate-authority": str(cert)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "check", "cluster": server}],
        "users": [{"name": "check", "user": {"token": token}}],
        "contexts": [{"name": "check", "context": {"cluster": "check", "user": "check"}}],
        "current-context": "check",
    }
    kube = Kube(folder / "kubeconfig")
    kube.config.touch(0o600)
    kube.config.write_text(json.dumps(config))
    etcd = [
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={store_peers}",
        f"--initial-advertise-peer-urls={store_peers}",
        f"--initial-cluster=default={store_peers}",
        "--unsafe-no-fsync",
    ]
    apiserver = [
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={api}",
        f"--tls-cert-file={cert}",
        f"--tls-private-key-file={key}",
        f"--token-auth-file={folder}/tokens.csv",
        "--authorization-mode=RBAC",
        f"--service-cluster-ip-range={SERVICE_RANGE}",
        "--service-account-issuer=check",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
    ]
    with daemon(folder, "etcd", *etcd), daemon(folder, "kube-apiserver", *apiserver, *flags):
        until("the kube-apiserver is ready", lambda: kube.kubectl("get", "--raw=/readyz"))
        yield kube
