"""The real Compose file, run under a project name, ports and secrets of its own."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from waiting import expect

DEPLOY = Path(__file__).resolve().parents[1]
NODES = ["a", "b", "c"]
# The caller's own settings would take the place of the test's.
ENV = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("WARDROOM_", "COMPOSE_", "GRAFANA_", "OTEL_"))
}
# A build takes the longest.
COMMAND_PATIENCE_S = 7200


def attempt(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        check=False,
        env=ENV,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=COMMAND_PATIENCE_S,
    )


def run(*command: str | Path) -> str:
    done = attempt(*command)
    expect(done.returncode == 0, f"`{' '.join(map(str, command))}` failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout.strip()


def compose_program() -> list[str]:
    if attempt("docker", "compose", "version").returncode == 0:
        return ["docker", "compose"]
    expect(shutil.which("docker-compose"), "there is neither `docker compose` nor `docker-compose`")
    return ["docker-compose"]


def free_ports(count: int) -> list[int]:
    with ExitStack() as probes:
        return [probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Stack:
    def __init__(self, folder: Path, image: str | None) -> None:
        self.project = f"wardroom-test-{secrets.token_hex(4)}"
        self.network = f"{self.project}_default"
        self.image = image or f"{self.project}:built"
        self.ports = dict(zip(NODES, free_ports(len(NODES)), strict=True))
        self.program = compose_program()
        self.env_file = folder / "stack.env"
        run(DEPLOY / "write-env.sh", self.env_file)
        settings = {"WARDROOM_ENV_FILE": self.env_file, "WARDROOM_IMAGE": self.image, "HF_HUB_OFFLINE": 1}
        settings |= {f"WARDROOM_PORT_{node.upper()}": port for node, port in self.ports.items()}
        with self.env_file.open("a") as file:
            file.writelines(f"{name}={value}\n" for name, value in settings.items())

    def setting(self, name: str) -> str:
        lines = self.env_file.read_text().splitlines()
        return next(line.removeprefix(f"{name}=") for line in lines if line.startswith(f"{name}="))

    def command(self, env_file: Path) -> list[str | Path]:
        return [*self.program, "--file", DEPLOY / "compose.yaml", "--env-file", env_file, "-p", self.project]

    def compose(self, *args: str) -> str:
        return run(*self.command(self.env_file), *args)

    def containers(self, *labels: str) -> list[str]:
        filters = [f"--filter=label=com.docker.compose.{label}" for label in (f"project={self.project}", *labels)]
        return run("docker", "ps", "--all", "--quiet", *filters).split()

    def container(self, service: str) -> str:
        found = self.containers(f"service={service}")
        expect(len(found) == 1, f"{service} has {len(found)} containers")
        return found[0]

    def inspect(self, service: str) -> Any:
        return json.loads(run("docker", "inspect", self.container(service)))[0]

    def execute(self, node: str, *command: str) -> subprocess.CompletedProcess[str]:
        return attempt("docker", "exec", self.container(f"node-{node}"), *command)

    def is_healthy(self, node: str) -> bool:
        return bool(self.inspect(f"node-{node}")["State"]["Health"]["Status"] == "healthy")

    def address(self, node: str) -> str:
        return str(self.inspect(f"node-{node}")["NetworkSettings"]["Networks"][self.network]["IPAddress"])

    def host_address(self) -> str:
        """This machine's address on the stack's own network."""
        return str(self.inspect("node-a")["NetworkSettings"]["Networks"][self.network]["Gateway"])


@contextmanager
def own_stack(image: str | None) -> Iterator[Stack]:
    """A stack that is not yet up. Whatever it makes is removed afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(Path(folder), image)
        try:
            yield stack
        except Exception:
            print(attempt(*stack.command(stack.env_file), "logs", "--tail=40").stdout, file=sys.stderr)
            raise
        finally:
            stack.compose("down", "--volumes", "--timeout=1")
            if not image:
                attempt("docker", "image", "rm", "--no-prune", stack.image)
