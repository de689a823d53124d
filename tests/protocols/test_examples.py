"""Each example in examples/clients, as a reader would run it."""

import os
import subprocess
import sys

import pytest
from harness import ROOT
from world import World

RUNNERS = {".sh": "sh", ".py": sys.executable, ".mjs": "node"}
EXAMPLES = sorted(it for it in (ROOT / "examples/clients").iterdir() if it.suffix in RUNNERS)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda it: it.name)
def test_it_prints_the_rooms_answers(site, example):
    World.says(*["We close at eight."] * 5)
    env = os.environ | {"WARDROOM_URL": site.url(), "WARDROOM_KEY": site.key("guest")}
    command = [RUNNERS[example.suffix], example, "acme", "11.5", "50.5"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("We close at eight.") >= len(World.prompts) > 0, done.stdout
    assert all("EAST-FACT" in prompt["messages"][0]["content"] for prompt in World.prompts)
