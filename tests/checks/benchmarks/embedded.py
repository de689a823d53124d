"""The embedded chat model against llama.cpp's server, on the same weights at Q8_0 and the same prompts."""

import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

from harness import HTTP, ROOT, free_port, running, wait_until_ready

from benchmarks.rig import Rig, installed, show

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# What the node tells the model first. Both keep it in a cache from their first run.
SYSTEM = "You are chatting with a friend. Answer their questions briefly, using what they have told you."
WRITTEN = 96
SUBJECTS = ["harbour", "forest", "market", "library", "desert", "bridge"]


def subject(turn: int) -> str:
    return SUBJECTS[turn % len(SUBJECTS)]


def prompt(turn: int) -> str:
    """About 400 tokens. It begins unlike the others, so that a cache is of no use."""
    days = " ".join(f"On day {day} the {subject(turn)} had {day * 7 + turn} visitors." for day in range(1, 31))
    return f"Diary {turn}. {days} Now write a long story about the {subject(turn)}."


def convert(folder: Path, scratch: str) -> str:
    """The node keeps only two of the model's files, so the others are fetched at the same commit."""
    hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    for name in ("config.json", "tokenizer_config.json"):
        with urllib.request.urlopen(f"{hub}/{MODEL}/resolve/{folder.name}/{name}", timeout=60) as file:
            Path(scratch, name).write_bytes(file.read())
    for name in ("tokenizer.json", "model.safetensors"):
        Path(scratch, name).symlink_to(folder / name)
    model = f"{scratch}/model.gguf"
    subprocess.run([sys.executable, ROOT / "tests/checks/to_gguf.py", scratch, model], check=True)
    return model


def ask_llama_cpp(folder: str, prompts: list[str]) -> list[Any]:
    with tempfile.TemporaryDirectory() as scratch:
        model, port, threads = convert(Path(folder), scratch), free_port(), min(len(os.sched_getaffinity(0)), 8)
        flags = f"--host 127.0.0.1 --port {port} --threads {threads} --ctx-size 2048 --parallel 1"
        command: list[str | Path] = ["llama-server", "--model", model, *flags.split()]
        with running(command) as process:
            wait_until_ready(f"http://127.0.0.1:{port}/health", process)
            runs = []
            for text in prompts:
                messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
                body = {"messages": messages, "max_tokens": WRITTEN, "temperature": 0}
                url = f"http://127.0.0.1:{port}/v1/chat/completions"
                with HTTP.open(urllib.request.Request(url, json.dumps(body).encode()), timeout=600) as response:
                    reply = json.load(response)
                read, write = (reply["timings"][f"{it}_per_second"] for it in ("prompt", "predicted"))
                said = reply["choices"][0]["message"]["content"]
                runs.append({"tokens": reply["timings"]["prompt_n"], "read": read, "write": write, "text": said})
            return runs


def checked(who: str, runs: list[Any]) -> list[Any]:
    """The first run loads the model, and is left out."""
    for turn, run in enumerate(runs):
        if subject(turn) not in run["text"].lower():
            raise SystemExit(f"{who} did not write about the {subject(turn)}: {run['text']}")
    return runs[1:]


def against_llama_cpp(rig: Rig) -> None:
    prompts = [prompt(turn) for turn in range(rig.rounds + 1)]
    driven = rig.drive("embedded", WRITTEN, *prompts)
    ours = checked("Wardroom", driven["runs"])
    show("Wardroom, to the first token", *(it["first_s"] for it in ours), unit="s")
    written = show("Wardroom, writing", *(it["write"] for it in ours), unit="tokens/s")
    if not installed(programs=["llama-server"], modules=["gguf"]):
        return
    theirs = checked("llama.cpp", ask_llama_cpp(driven["folder"], prompts))
    their_written = show("llama.cpp, writing", *(it["write"] for it in theirs), unit="tokens/s")
    show("  against llama.cpp", written / their_written, unit="x")
    # Both are credited with the tokens that llama.cpp says were new to it.
    show("new tokens in a prompt", *(it["tokens"] for it in theirs))
    rates = (other["tokens"] / own["first_s"] for own, other in zip(ours, theirs, strict=True))
    read = show("Wardroom, reading", *rates, unit="tokens/s")
    their_read = show("llama.cpp, reading", *(it["read"] for it in theirs), unit="tokens/s")
    show("  against llama.cpp", read / their_read, unit="x")
