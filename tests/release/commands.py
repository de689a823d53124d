"""Runs the binary, and reads its commands and flags from `--help`."""

import re
import subprocess
from pathlib import Path

from harness import BINARY

from cluster import PATIENCE_S


def run(*args: str | Path, memory_bytes: int | None = None) -> subprocess.CompletedProcess[str]:
    cap = (
        []
        if memory_bytes is None
        else ["sh", "-c", f'ulimit -c 0 && ulimit -d {memory_bytes >> 10} && exec "$@"', "sh"]
    )
    return subprocess.run([*cap, BINARY, *args], capture_output=True, text=True, timeout=PATIENCE_S, check=False)


def output(*args: str | Path) -> str:
    done = run(*args)
    assert done.returncode == 0, done.stderr
    return done.stdout


def flags_by_command(*command: str) -> dict[str, list[str]]:
    """Each command at or below this one, with its flags and the variables that stand for them."""
    text = output(*command, "--help")
    lines = re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)", text, re.MULTILINE)
    flags = {flag for line in lines for flag in line if flag} | set(re.findall(r"\[env: (\w+)", text))
    found = {" ".join(["wardroom", *command]): sorted(flags)}
    below = re.findall(r"^  ([a-z][\w-]*)", text.partition("\nCommands:\n")[2].partition("\n\n")[0], re.MULTILINE)
    for name in below:
        found |= {} if name == "help" else flags_by_command(*command, name)
    return found
