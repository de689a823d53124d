"""Holds the metrics, the alert rules, the dashboard and the docs to each other, with a real Prometheus.

It needs `prometheus` and `promtool` on the PATH.
"""

import json
import re
import subprocess
import tempfile
import urllib.parse
from functools import partial
from pathlib import Path
from typing import Any

from harness import HTTP, KEY, ROOT, running, wait_until_ready

from cluster import ROOMS, Member, cluster, free_address, until

MONITORING = ROOT / "deploy/monitoring"
# A name before `=` is a filter for the log.
NAME = re.compile(r"\bwardroom_[a-z_]*[a-z]\b(?![*=])")


def expect(holds: object, what: str) -> None:
    if not holds:
        raise SystemExit(what)


def use(member: Member) -> None:
    """Does something that each family of metrics counts."""
    member.call("POST", "/v1/chat", {"room": ROOMS[0], "message": "When do you close?", "stream": True})
    member.submit({"room": ROOMS[0], "workflow": "look"}, "?wait=60s")


def equip(member: Member) -> None:
    file = member.call("GET", "/v1/networks/acme")
    file["tools"] = {"look": {"http": {"url": file["models"]["default"]["base_url"]}, "effect": "read"}}
    file["workflows"] = {"look": {"capabilities": ["look"], "steps": [{"id": "look", "tool": "look"}]}}
    member.call("PUT", "/v1/networks/acme", file)


def check_names(scrapes: list[str]) -> None:
    families = {name for scrape in scrapes for name in re.findall(r"^# TYPE (wardroom_\w+)", scrape, re.MULTILINE)}
    for file in [*MONITORING.iterdir(), *(ROOT / "docs").glob("*.md")]:
        named = {re.sub("_(bucket|count|sum)$", "", name) for name in NAME.findall(file.read_text())}
        # Compose names its volumes so.
        unknown = named - families - {"wardroom_data"}
        expect(not unknown, f"{file.name} names metrics that no node has: {unknown}")
    undocumented = families - set(NAME.findall((ROOT / "docs/metrics.md").read_text()))
    expect(not undocumented, f"docs/metrics.md leaves out {undocumented}")
    promises = (ROOT / "docs/guarantees.md").read_text().split("|---|\n")[1].split("\n\n")[0].splitlines()
    unshown = [promise for promise in promises if not NAME.search(promise)]
    expect(promises and not unshown, f"these promises name no metric: {unshown}")
    print(f"{len(families)} metrics are documented, and each of {len(promises)} promises names one")


def check_dashboard(members: list[Member], folder: Path) -> None:
    job = {"job_name": "wardroom", "authorization": {"credentials": KEY}}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(MONITORING / "alerts.yaml")],
        "scrape_configs": [job | {"static_configs": [{"targets": [member.address for member in members]}]}],
    }
    (folder / "prometheus.yaml").write_text(json.dumps(config))
    address = free_address()
    flags = [f"--config.file={folder}/prometheus.yaml", f"--storage.tsdb.path={folder}/data"]

    def ask(route: str, **query: str) -> Any:
        with HTTP.open(f"http://{address}/api/v1/{route}?{urllib.parse.urlencode(query)}", timeout=60) as reply:
            return json.load(reply)["data"]

    def has_data(expression: str) -> bool:
        use(members[0])
        query = expression.replace("$namespace", ".*").replace("$__rate_interval", "1m")
        return bool(ask("query", query=query)["result"])

    def are_rules_sound() -> bool:
        return all(rule["health"] == "ok" for group in ask("rules")["groups"] for rule in group["rules"])

    with running(["prometheus", *flags, f"--web.listen-address={address}"]) as prometheus:
        wait_until_ready(f"http://{address}/-/ready", prometheus)
        panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
        queries = [(panel["title"], target["expr"]) for panel in panels for target in panel.get("targets", [])]
        for title, expression in queries:
            until(f"the panel {title} has data", partial(has_data, expression), pause_s=0.5)
        until("every rule is evaluated", are_rules_sound, pause_s=0.5)
        print(f"Prometheus has data for all {len(queries)} of the dashboard's queries, and evaluates every rule")


def main() -> None:
    subprocess.run(["promtool", "check", "rules", MONITORING / "alerts.yaml"], check=True)
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/checks/alerts_test.yaml"], check=True)
    with cluster() as members, tempfile.TemporaryDirectory() as folder:
        equip(members[0])
        use(members[0])
        scrapes = [member.call("GET", "/metrics") for member in members]
        for scrape in scrapes:
            subprocess.run(["promtool", "check", "metrics"], input=scrape, text=True, check=True)
        check_names(scrapes)
        check_dashboard(members, Path(folder))


if __name__ == "__main__":
    main()
