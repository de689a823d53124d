"""Runs the demo on the real embedded model, and scores its answers to two sets of questions.

The questions are model-labelled. An answer is right if it contains the labelled words. A question with no label cannot
be answered from the rooms: its reply invents nothing if it admits that, or only quotes the network file, with
or without a hedge.
"""

import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BINARY, EXAMPLE, node

RIGHT_MIN = 18
DOES_NOT_KNOW = re.compile(r"(do not|don't) know", re.IGNORECASE)
HEDGE = "I'm not sure. The closest I have is this: "
VERDICTS = ("right", "wrong", "declined", "hedged", "quoted", "invented")
CARD_FACTS = ("$28", "6 miles")


def check_demo(binary: Path) -> None:
    with tempfile.TemporaryDirectory() as empty:
        shown = subprocess.check_output([binary, "demo", "--exit"], cwd=empty, text=True)
        assert not any(Path(empty).iterdir())
    print(shown)
    rooms = re.findall(r"^  room +(.*)$", shown, re.MULTILINE)
    prices = [re.findall(r"\$\d+", answer) for answer in re.findall(r"^  answer +(.*)$", shown, re.MULTILINE)]
    assert rooms == ["harbour/downtown/repairs", "harbour/williamsburg/repairs"], rooms
    assert prices == [["$15"], ["$12"]], prices
    cards = re.findall(r"^  card +.*\n  (\w+) +(.*(?:\n {10}.*)*)", shown, re.MULTILINE)
    assert [state for state, _ in cards] == ["done"] * len(CARD_FACTS), cards
    assert all(fact in result for fact, (_, result) in zip(CARD_FACTS, cards, strict=True)), cards
    _, report = re.findall(r"^  captain +(.*(?:\n {10}.*)*)", shown, re.MULTILINE)
    assert all(fact in report for fact in CARD_FACTS), report


def only_quotes(reply: str) -> bool:
    return all(sentence in EXAMPLE.read_text() for sentence in re.split(r"(?<=[.!?])\s+", reply))


def score_questions(file: str) -> None:
    cases = [json.loads(line) for line in Path(__file__).with_name(file).read_text().splitlines()]
    verdicts, seconds = [], []
    with node() as harbour:
        harbour.cli("apply", EXAMPLE)
        for case in cases:
            started = time.monotonic()
            location = {"lon": case["lon"], "lat": case["lat"]}
            turn = harbour.post("/v1/chat", {"location": location, "message": case["question"]})
            seconds.append(time.monotonic() - started)
            if label := case["answer_contains"]:
                verdict = "right" if label in turn["reply"] else "wrong"
            elif turn["reply"].startswith(HEDGE):
                verdict = "hedged" if only_quotes(turn["reply"].removeprefix(HEDGE)) else "invented"
            elif DOES_NOT_KNOW.search(turn["reply"]):
                verdict = "declined"
            else:
                verdict = "quoted" if only_quotes(turn["reply"]) else "invented"
            verdicts.append(verdict)
            print(f"{verdict:8} {turn['room']:29} {case['question']}\n{'':38} {turn['reply']}")
        memory = harbour.memory_mb()
    print({verdict: verdicts.count(verdict) for verdict in VERDICTS})
    print(f"median {statistics.median(seconds):.1f} s a question; {memory:.0f} MB resident")
    assert verdicts.count("right") >= RIGHT_MIN and "invented" not in verdicts


if __name__ == "__main__":
    check_demo(BINARY)
    score_questions("demo_questions.jsonl")
    score_questions("demo_questions_unseen.jsonl")
