"""Records a release's data and interface in the folder VERSION beside this file, for `test_upgrades.py`.

    python3 tests/release/record.py VERSION

It runs the release build, or WARDROOM_BIN. Once a version is out, its folder is never recorded again.
"""

import argparse
import gzip
import json
import shutil
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path[1:1] = [str(HERE.parent / "checks"), str(HERE.parent / "protocols")]

from business import LAST_WRITE, LEAP_DAY, NETWORK, Business, network_file
from commands import flags_by_command, output
from harness import KEY, Node
from stage import get, staged
from world import Stall, World

# By the end of a route's path, the fields that follow the date, the node or a restore, and not the stored data.
DRIFTING = {
    "/schedules": {"next_at", "last_at"},
    "/webhooks": {"sent_through", "latest"},
    "/entities/van-7": {"dwell_s"},
    "/rooms": {"node", "epoch"},
    "/desk": {"node", "epoch"},
}
# A node stores its state within a second of a change.
STORED_AFTER_S = 3


def without(value: Any, names: set[str]) -> Any:
    if isinstance(value, dict):
        return {name: without(it, names) for name, it in value.items() if name not in names}
    return [without(it, names) for it in value] if isinstance(value, list) else value


def reply(it: Node, business: Business, key: str, path: str) -> dict[str, Any]:
    got = get(it, path, business.keys.get(key, KEY))
    assert got.status_code == (401 if key == "revoked" else 200), f"{path}: {got.text}"
    body = got.json() if "json" in got.headers["Content-Type"] else got.text
    drifting = [names for end, names in DRIFTING.items() if path.partition("?")[0].endswith(end)]
    # An error's `code` is promised, and its words are not.
    left_out = set().union(*drifting) if got.is_success else {"title", "detail"}
    return {"key": key, "path": path, "status": got.status_code, "body": without(body, left_out)}


def holds(folder: Path, text: str) -> bool:
    return any(text.encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())


def pack(data: Path, archive: Path) -> None:
    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        is_left_out = entry.name in ("data/lock", "data/node.url")
        return None if is_left_out else entry.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)

    assert holds(data / "store/log", LAST_WRITE), "the last write is not in the log"
    assert not holds(data / "store/state", LAST_WRITE), "the last write was stored before the kill; record again"
    assert holds(data / "store/state", "Open late."), "the earlier writes are not in the stored state"
    assert not holds(data, str(data.parent)), "the folder holds its own path"
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(data, "data", filter=anonymous)


def record(scratch: Path, out: Path) -> None:
    def save(name: str, value: Any) -> None:
        (out / name).write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")

    data, business = scratch / "data", Business()
    with staged(data) as it:
        business.open(it)
        (out / "recording.jsonl").write_bytes(get(it, f"{NETWORK}/recording").content)
        business.start_night_shift(it)
        time.sleep(STORED_AFTER_S)
        business.write_last(it)
    pack(data, out / "data.tar.gz")
    # The task that was running is taken up again, and must be running in the backup too.
    World.says(Stall())
    with staged(data) as it:
        save("replies.json", [reply(it, business, key, path) for key, path in business.requests])
        it.cli("backup", scratch / "backup")
        (out / "openapi.json.gz").write_bytes(gzip.compress(get(it, "/openapi.json").content, mtime=0))
    (out / "backup.gz").write_bytes(gzip.compress((scratch / "backup").read_bytes(), mtime=0))
    (out / "schema.json.gz").write_bytes(gzip.compress(output("schema").encode(), mtime=0))
    save("network.json", network_file(LEAP_DAY))
    save("commands.json", flags_by_command())
    save("handles.json", {"keys": business.keys, "tasks": business.tasks, "feed": business.feed})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("version")
    version = parser.parse_args().version
    if version != (built := output("--version").split()[1]):
        raise SystemExit(f"the binary is of version {built}")
    with tempfile.TemporaryDirectory() as scratch:
        (out := Path(scratch) / "out").mkdir()
        record(Path(scratch), out)
        shutil.rmtree(HERE / version, ignore_errors=True)
        shutil.move(out, HERE / version)
    print(f"{sum(file.stat().st_size for file in (HERE / version).iterdir()):,} bytes in tests/release/{version}")


if __name__ == "__main__":
    main()
