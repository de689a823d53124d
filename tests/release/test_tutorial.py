"""The tutorial works as it is written, on the embedded models, and the troubleshooting page quotes real messages."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress

from harness import BINARY, ROOT, free_port

from cluster import PATIENCE_S, Model, serving

DOCS = ROOT / "docs"
# It is printed after each step, to tell their outputs apart.
MARK = "--- end of a step ---"
MISTAKES = r"""
WARDROOM_URL= wardroom board
wardroom board
WARDROOM_KEY=any wardroom board
wardroom up --data data &
until wardroom health --ready 2> /dev/null; do sleep 0.1; done
wardroom up --data other
wardroom up --data data --listen 127.0.0.1:0
wardroom up --data other --listen 127.0.0.1:0 --peer-listen "127.0.0.1:$UNUSED_PORT"
wardroom backup saved && wardroom restore saved --data data
wardroom ask Hello

echo '{"type": "Polygon", "coordinates": [[[9000, 1000], [9900, 1000], [9900, 2000]]]}' > feet.geojson
for line in 'context: Note: closed' 'comunities: []' 'area: {circle: {lon: 35, lat: 139, radius_m: 5}}' \
    'area: {file: feet.geojson}' 'hours: 9-5' 'models: {default: {provider: anthropic, model: m, api_key: abc}}'; do
    printf 'network: n\n%s\n' "$line" > bad.yaml
    wardroom check bad.yaml
done

cat > n.yaml <<END
network: n
embeddings: none
models:
  default: {base_url: "$SERVER/v1", model: m}
  gone: {base_url: "http://127.0.0.1:$UNUSED_PORT/v1", model: m}
  keyed: {base_url: "$SERVER/v1", model: m, api_key: {secret: LLM}}
agents: {gone: {model: gone}, keyed: {model: keyed}, clerk: {capabilities: [pay]}}
tools: {pay: {http: {url: "$SERVER/pay"}, approval: {by: [manager]}}}
communities:
  - id: a
    area: {circle: {lon: 10, lat: 50, radius_m: 500}}
    rooms: [{id: staff, audience: [staff]}, {id: poor, budget: {tokens: 10, per: day}}]
  - {id: b, area: {circle: {lon: 11, lat: 50, radius_m: 500}}}
END
wardroom apply n.yaml
wardroom ask --at 50,10 Hello
wardroom ask Hello
wardroom ask --room n/b --agent gone Hello
wardroom ask --room n/b --agent keyed Hello
wardroom ask --room n/b "$(seq 20000)"
wardroom ask --room n/a/poor Hello
wardroom ask --room n/b Pay

guest=$(wardroom key create --role guest --scope n --rate 1/hour)
manager=$(wardroom key create --role member --scope n --audience manager)
admin=$(wardroom key create --role admin --scope n)
WARDROOM_KEY=wrong wardroom board
for _ in 1 2; do WARDROOM_KEY=$guest wardroom ask --room n/a/staff Hello; done
sed s,/pay,/other, n.yaml > moved.yaml && WARDROOM_KEY=$admin wardroom apply moved.yaml
task=$(WARDROOM_KEY=$manager wardroom task add --room n/b --agent clerk Pay)
until wardroom task show "$task" | grep -q waiting; do sleep 0.1; done
WARDROOM_KEY=$manager wardroom task approve "$task"
WARDROOM_KEY=$admin wardroom task approve "$task"
grep -v 'id: b' n.yaml > less.yaml && wardroom apply less.yaml
curl -sS -H "Authorization: Bearer $admin" "$WARDROOM_URL/v1/calendar?room=n/b/lobby"
echo 'network: other' > other.yaml && wardroom apply other.yaml && wardroom ask Hello
true
"""


class Payer(Model):
    """Calls `pay`, whether or not it is offered, and then repeats what it was told."""

    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        call = {"id": "call", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
        message = {"content": last["content"]} if last["role"] == "tool" else {"tool_calls": [call]}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def shell(script, folder, port, **variables):
    """What bash prints for a script, whose node is on `port`. Whatever it leaves running is killed."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("WARDROOM_")}
    (folder / "bin").mkdir()
    (folder / "bin/wardroom").symlink_to(BINARY.resolve())
    env |= {
        "PATH": f"{folder / 'bin'}:{env['PATH']}",
        "XDG_STATE_HOME": str(folder / "state"),
        "WARDROOM_LISTEN": f"127.0.0.1:{port}",
        # Otherwise a command that finds no node would try the default port, which may be someone's.
        "WARDROOM_URL": f"http://127.0.0.1:{port}",
        "no_proxy": "127.0.0.1",
    }
    log = folder / "shell.log"
    with log.open("w") as out:
        bash = subprocess.Popen(
            ["bash", "-c", script],
            cwd=folder,
            env=env | variables,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
            start_new_session=True,
        )
    try:
        with suppress(subprocess.TimeoutExpired):
            bash.wait(5 * PATIENCE_S)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(bash.pid, signal.SIGKILL)
    assert bash.wait() == 0, log.read_text()
    return log.read_text()


def pattern(quoted):
    """A page's `…` stands for anything."""
    return ".*".join(re.escape(part.strip()) for part in quoted.split("…"))


def test_each_step_of_the_tutorial_prints_what_the_page_says(tmp_path):
    port = free_port()
    page = (DOCS / "tutorial.md").read_text()
    ports = {"7700": str(port), "9000": str(free_port())}
    page = re.sub("7700|9000", lambda found: ports[found[0]], page)
    steps = re.findall(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", page, re.DOTALL | re.MULTILINE)
    assert sum(bool(shown) for _, shown in steps) == page.count("```text") > 0
    # Any failure ends the script, except that `wait` gives the status of what was killed.
    start = 'set -eu; wait() { builtin wait "$@" || true; }\n'
    said = shell(start + "".join(f"{commands}echo '{MARK}'\n" for commands, _ in steps), tmp_path, port)
    for (commands, shown), output in zip(steps, said.split(MARK)[:-1], strict=True):
        lines = ".*".join(pattern(line) for line in shown.splitlines())
        assert re.search(lines, output, re.DOTALL), f"{commands}\nprinted\n{output}"
        assert "warning:" not in output or "wardroom restore" in commands, output


def test_each_message_of_the_troubleshooting_page_can_be_provoked(tmp_path):
    quoted = re.findall(r"^\| `([^`]+)` \|", (DOCS / "troubleshooting.md").read_text(), re.MULTILINE)
    assert len(quoted) > 20
    with serving(Payer) as url:
        said = shell(MISTAKES, tmp_path, free_port(), SERVER=url, UNUSED_PORT=str(free_port()), HF_HUB_OFFLINE="1")
    assert [message for message in quoted if not re.search(pattern(message), said)] == [], said
