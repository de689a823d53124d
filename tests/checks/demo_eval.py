"""Runs the demo's 20 model-labelled cases on the real embedded model, against the baseline that ships with them.

It prints how many pass in each category. It fails on a regression, on a JUnit report that does not parse or agree, and
if a rehearsal reaches the event feed.
"""

import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from harness import EXAMPLE, node

CASES = EXAMPLE.with_name("cases.yaml")
BASELINE = EXAMPLE.with_name("baseline.json")
REPEATS = 3


def main() -> None:
    with node() as harbour, tempfile.TemporaryDirectory() as folder:
        harbour.cli("apply", EXAMPLE)
        junit = Path(folder) / "report.xml"
        # The first run is for people, and shows what came of each case that fails.
        try:
            print(harbour.cli("eval", CASES, "--baseline", BASELINE))
        except subprocess.CalledProcessError as error:
            raise SystemExit(error.stdout) from error
        flags: list[str | Path] = ["--baseline", BASELINE, "--repeat", str(REPEATS), "--junit", junit, "--json"]
        report = json.loads(harbour.cli("eval", CASES, *flags))
        suite = ElementTree.parse(junit).getroot()
        events = harbour.cli("events", "harbour")

    cases = report["cases"]
    passed = Counter(case["category"] for case in cases if case["status"] == "passed")
    for category, total in Counter(case["category"] for case in cases).items():
        print(f"{category:14} {passed[category]} of {total}")
    unsteady = [case["name"] for case in cases if 0 < case["passed"] < REPEATS]
    print(
        f"{report['passed']} of {len(cases)} pass all {REPEATS} runs, in {report['seconds']:.0f} s; unsteady: {unsteady}"
    )
    assert len(cases) == 20 and report["new"] == report["removed"] == []
    assert [it.get("name") for it in suite.iter("testcase")] == [case["name"] for case in cases]
    assert len(list(suite.iter("skipped"))) == report["failed"]
    assert "task." not in events and "message." not in events, events


if __name__ == "__main__":
    main()
