"""Builds the release archive for this machine, and prints its path.

Usage: python3 deploy/release.py [FOLDER]
"""

import gzip
import hashlib
import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SHIPPED = ("README.md", "README.zh.md", "LICENSE-APACHE", "LICENSE-MIT", "docs", "examples")
COMPLETIONS = {"bash": "wardroom.bash", "zsh": "_wardroom", "fish": "wardroom.fish"}
NOTICE_NAMES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")


def output(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def notices(packages: list[Any]) -> str:
    """The licences of the crates in the binary. A text that many share stands once."""
    tree = output("cargo", "tree", "--locked", "-p", "wardroom", "--edges=normal", "--prefix=none", "--format={p}")
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates: dict[str, list[str]] = {}
    for package in packages:
        if package["source"] and (package["name"], f"v{package['version']}") in used:
            files = sorted(Path(package["manifest_path"]).parent.iterdir())
            found = [it for it in files if it.is_file() and it.name.upper().startswith(NOTICE_NAMES)]
            for text in [it.read_text(errors="replace").strip() for it in found] or ["Its package has no such text."]:
                crates.setdefault(text, []).append(f"{package['name']} {package['version']} ({package['license']})")
    preface = "The binary holds these crates, unchanged. `cargo vendor` in Wardroom's source fetches theirs.\n\n"
    return preface + "".join("\n".join(["=" * 80, *names, "", text, "", ""]) for text, names in crates.items())


def pack(name: str, files: dict[str, bytes], time: int) -> bytes:
    """The same files give the same bytes, whoever packs them."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, content in sorted(files.items()):
            entry = tarfile.TarInfo(f"{name}/{path}")
            entry.size, entry.mtime = len(content), time
            entry.mode = 0o755 if path == "wardroom" or path.endswith(".sh") else 0o644
            archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(packed.getvalue(), compresslevel=6, mtime=0)


def release(folder: Path) -> Path:
    output("cargo", "build", "--release", "--locked")
    host = output("rustc", "--print", "host-tuple").strip()
    about = json.loads(output("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host))
    binary = Path(about["target_directory"], "release/wardroom")
    files = {path: (ROOT / path).read_bytes() for path in output("git", "ls-files", *SHIPPED).splitlines()}
    made = {f"completions/{file}": output(binary, "completions", shell) for shell, file in COMPLETIONS.items()}
    made |= {"network.schema.json": output(binary, "schema"), "THIRD-PARTY.txt": notices(about["packages"])}
    files |= {path: text.encode() for path, text in made.items()} | {"wardroom": binary.read_bytes()}

    name = f"wardroom-{output(binary, '--version').split()[1]}-{host}"
    packed, path = pack(name, files, int(output("git", "log", "-1", "--format=%ct"))), folder / f"{name}.tar.gz"
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(packed)
    path.with_name(f"{path.name}.sha256").write_text(f"{hashlib.sha256(packed).hexdigest()}  {path.name}\n")
    return path


if __name__ == "__main__":
    print(release(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "target/dist"))
