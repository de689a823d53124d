"""What the Compose file promises apart from faults: secrets, confinement, and an example that is loaded once."""

import json
import stat

from api import Api
from stack import DEPLOY, NODES, Stack, attempt, run
from waiting import expect, until

SECRETS = ["WARDROOM_ROOT_KEY", "WARDROOM_CLUSTER_SECRET", "WARDROOM_METRICS_KEY", "GRAFANA_ADMIN_PASSWORD"]
EXAMPLE = "/v1/networks/harbour"


def secrets_are_fresh_and_private(stack: Stack) -> None:
    written = stack.env_file.read_text()
    expect(stat.S_IMODE(stack.env_file.stat().st_mode) == 0o600, "others can read the secrets")
    again = attempt(DEPLOY / "write-env.sh", stack.env_file)
    expect(again.returncode != 0 and stack.env_file.read_text() == written, "write-env.sh replaced a file")
    other = stack.env_file.with_name("other.env")
    run(DEPLOY / "write-env.sh", other)
    values = {stack.setting(name) for name in SECRETS}
    expect(len(values) == len(SECRETS) and all(len(it) == 64 for it in values), "the secrets are short or alike")
    expect(not any(it in other.read_text() for it in values), "write-env.sh wrote the same secret twice")


def no_secret_has_a_default(stack: Stack) -> None:
    lacking = stack.env_file.with_name("lacking.env")
    lines = stack.env_file.read_text().splitlines(keepends=True)
    for name in SECRETS:
        lacking.write_text("".join(line for line in lines if not line.startswith(f"{name}=")))
        refusal = attempt(*stack.command(lacking), "up", "--detach")
        expect(refusal.returncode != 0 and name in refusal.stderr, f"Compose did not ask for {name}: {refusal.stderr}")
        expect(not stack.containers(), f"Compose made containers without {name}")


def bring_up(stack: Stack, api: Api) -> None:
    stack.compose("up", "--detach")
    until("every node is healthy", lambda: all(stack.is_healthy(node) for node in NODES), pause_s=0.5)
    until("the loader has ended", lambda: stack.inspect("example")["State"]["Status"] == "exited", pause_s=0.5)
    expect(stack.inspect("example")["State"]["ExitCode"] == 0, "the example's loader failed")
    api.settle()


def nodes_are_confined(stack: Stack) -> None:
    for node in NODES:
        lines = stack.execute(node, "cat", "/proc/1/status").stdout.splitlines()
        status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
        expect({*status["Uid"], *status["Gid"]} == {"10001"}, f"{node} runs as {status['Uid']}, {status['Gid']}")
        expect(int(status["CapBnd"][0], 16) == 0 and status["NoNewPrivs"] == ["1"], f"{node} could gain privileges")
        # Anyone may write in this folder, so only a read-only root stops it.
        expect("Read-only" in stack.execute(node, "touch", "/var/tmp/x").stderr, f"{node} can write to its root")
        expect(stack.execute(node, "sh", "-c", 'test -w "$HOME"').returncode == 0, f"{node} cannot keep models")
        container = stack.inspect(f"node-{node}")
        hosts = {port: [it["HostIp"] for it in to] for port, to in container["NetworkSettings"]["Ports"].items() if to}
        expect(hosts == {"7700/tcp": ["127.0.0.1"]}, f"{node} publishes {hosts}")
        password = stack.setting("GRAFANA_ADMIN_PASSWORD")
        expect(password not in json.dumps(container), f"{node} is given Grafana's password")


def metrics_key_opens_only_metrics(stack: Stack) -> None:
    scraper, stranger = Api(stack.ports, stack.setting("WARDROOM_METRICS_KEY")), Api(stack.ports, "no-such-key")
    for node in NODES:
        status, text = scraper.send(node, "GET", "/metrics")
        expect(status == 200 and "wardroom_" in text, f"{node} answered {status} for its metrics")
        expect(scraper.send(node, "GET", "/v1/cluster")[0] == 401, f"the metrics key opens the API of {node}")
        expect(stranger.send(node, "GET", "/metrics")[0] == 401, f"{node} shows its metrics to any key")


def logs_are_json(stack: Stack) -> None:
    for node in NODES:
        logs = attempt("docker", "logs", stack.container(f"node-{node}"))
        text = logs.stdout + logs.stderr
        expect(text and all(isinstance(json.loads(line), dict) for line in text.splitlines()), f"{node} logs {text}")
        expect(not any(stack.setting(name) in text for name in SECRETS), f"{node} logs a secret")


def example_is_loaded(api: Api) -> None:
    path = api.call("GET", f"{EXAMPLE}/route?lon=-74.0070&lat=40.7035")["path"]
    expect(path == "harbour/downtown/pier", f"a request from the pier lands in {path}")


def edits_outlast_down_and_up(stack: Stack, api: Api) -> None:
    edited = api.call("GET", EXAMPLE) | {"name": "Edited by its owner"}
    api.call("PUT", EXAMPLE, edited)
    stack.compose("down")
    # As after a restore on another machine, where the loader has left no mark.
    run("docker", "volume", "rm", f"{stack.project}_example")
    bring_up(stack, api)
    expect(api.call("GET", EXAMPLE)["name"] == edited["name"], "`up` undid an edit of the example")
    api.call("DELETE", EXAMPLE)
    bring_up(stack, api)
    expect(api.send(NODES[0], "GET", EXAMPLE)[0] == 404, "`up` brought back the example after it was deleted")
