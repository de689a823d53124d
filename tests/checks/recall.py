"""Measures recall at 5 by keywords, by vectors and by both, on model-labelled questions about the Debian FAQ.

A question is answered if one of its five passages holds its phrase. A question with no phrase is small talk or off the
subject, and should get no passage at the default threshold. It fails if the fused search is worse than either half, or
below the target. To try an OpenAI-compatible server in place of the embedded model, give its base URL and a model.
"""

import json
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import HTTP, KEY, Node, node
from recall_manuals import manuals

MODES = ["keywords", "vectors", "both"]
TARGET = 0.85
THRESHOLD = 0.2
CHATTER = {
    "en": "Hi there, hope you had a lovely weekend! My brother came to stay, so we spent most of it in the garden, and "
    "then the car broke down on the way to the station. Anyway, he asked me something I couldn't answer. {} No rush, "
    "I'm off to lunch with a colleague and back around three.",
    "zh": "你好，周末过得愉快吗？我弟弟来家里住了两天，我们一直在院子里种花，后来去车站的路上车还坏了。"
    "他问了我一个问题，我答不上来。{} 不着急，我先和同事去吃午饭，三点左右回来。",
}


@dataclass
class Question:
    language: str
    part: str
    question: str
    phrase: str | None


def search(faq: Node, language: str, text: str, mode: str) -> Any:
    query = {"room": f"faq/{language}/lobby", "q": text, "limit": 5, "mode": mode, "threshold": 0}
    url = f"{faq.url}/v1/knowledge/search?{urllib.parse.urlencode(query)}"
    with HTTP.open(urllib.request.Request(url, headers={"Authorization": f"Bearer {KEY}"}), timeout=900) as reply:
        return json.load(reply)


def best_score(faq: Node, question: Question, mode: str, frame: str = "{}") -> float:
    """That of the best passage that holds the question's phrase, if it has one; 0 if there is no such passage."""
    items = search(faq, question.language, frame.format(question.question), mode)["items"]
    return max((float(item["score"]) for item in items if (question.phrase or "") in item["text"]), default=0.0)


def load(faq: Node, folder: Path, questions: list[Question]) -> None:
    # Each language has its own community, since one manual is a translation of the other.
    network: dict[str, Any] = {"network": "faq", "communities": [{"id": language} for language in CHATTER]}
    if len(sys.argv) > 1:
        network["embeddings"] = {"provider": "openai", "base_url": sys.argv[1], "model": sys.argv[2]}
    (folder / "network.json").write_text(json.dumps(network))
    faq.cli("apply", folder / "network.json")
    chapters = manuals(folder)
    for it in questions:
        if it.phrase and not any(it.phrase in text for _, text in chapters[it.language]):
            raise SystemExit(f"this edition of the FAQ does not say {it.phrase!r}")
    started = time.monotonic()
    for language, documents in chapters.items():
        for title, text in documents:
            faq.post("/v1/knowledge", {"scope": f"faq/{language}", "title": title, "text": text})
    while pending := search(faq, "en", "Debian", "keywords")["vectors_pending"]:
        if time.monotonic() - started > 1800:
            raise SystemExit(f"{pending} chunks still lack a vector after half an hour")
        time.sleep(1)
    print(f"{sum(map(len, chapters.values()))} chapters added and embedded in {time.monotonic() - started:.0f} s")


def row(name: str, scores: list[list[float]], least: float = sys.float_info.min) -> list[float]:
    shares = [sum(score >= least for score in mode) / len(scores) for mode in zip(*scores, strict=True)]
    print(f"| {name} | {len(scores)} | {' | '.join(f'{share:.3f}' for share in shares)} |")
    return shares


def main() -> None:
    lines = Path(__file__).with_name("recall_questions.jsonl").read_text().splitlines()
    questions = [Question(**json.loads(line)) for line in lines]
    with node() as faq, tempfile.TemporaryDirectory() as folder:
        load(faq, Path(folder), questions)
        asked = [(it, [best_score(faq, it, mode) for mode in MODES]) for it in questions]
        buried = [[best_score(faq, it, mode, CHATTER[it.language]) for mode in MODES] for it in questions if it.phrase]

    answerable = [(it, scores) for it, scores in asked if it.phrase]
    print(f"| questions | count | {' | '.join(MODES)} |\n|---|---|---|---|---|")
    keywords, vectors, both = row("all", [scores for _, scores in answerable])
    for group in ("tuning", "unseen", "en", "zh"):
        row(group, [scores for it, scores in answerable if group in (it.part, it.language)])
    row("all, at the default threshold", [scores for _, scores in answerable], THRESHOLD)
    row("inside 50 words of chatter, at the default threshold", buried, THRESHOLD)
    for part in ("tuning", "unseen"):
        strays = [scores for it, scores in asked if not it.phrase and it.part == part]
        row(f"off the subject, yet given a passage ({part})", strays, THRESHOLD)
    assert both >= max(keywords, vectors, TARGET), "the fused search falls short"


if __name__ == "__main__":
    main()
