"""Runs the demo in an empty folder, from the release archive.

With `--git`, it is run from what `cargo install` makes of this repository's last commit instead, which builds it again.
"""

import hashlib
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from demo import check_demo
from harness import ROOT


def from_archive(folder: Path) -> Path:
    made = subprocess.run([sys.executable, ROOT / "deploy/release.py", folder], check=True, stdout=subprocess.PIPE)
    path = Path(made.stdout.decode().strip())
    assert Path(f"{path}.sha256").read_text().split() == [hashlib.sha256(path.read_bytes()).hexdigest(), path.name]
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
    top = Path(str(path).removesuffix(".tar.gz"))
    assert "\ntokio " in (top / "THIRD-PARTY.txt").read_text()
    subprocess.run([top / "wardroom", "check", top / "examples/pharmacy/network.yaml"], check=True)
    typed = (
        "source completions/wardroom.bash; COMP_WORDS=(wardroom task app); COMP_CWORD=2; _wardroom wardroom app task"
    )
    offered = subprocess.run(
        ["bash", "-c", typed + '; echo "${COMPREPLY[@]}"'], cwd=top, capture_output=True, check=True
    )
    assert offered.stdout.split() == [b"approve"], offered
    return top / "wardroom"


def from_git(folder: Path) -> Path:
    install = ["cargo", "install", "--locked", "--git", ROOT.as_uri(), "wardroom", "--root", str(folder)]
    # In the checkout's target folder, Cargo would take stale crates of the workspace for this commit's.
    subprocess.run(install, cwd=folder, check=True)
    return folder / "bin/wardroom"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check_demo((from_git if "--git" in sys.argv else from_archive)(Path(folder)))
