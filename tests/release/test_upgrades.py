"""Today's build against what `record.py` kept of each release."""

import copy
import gzip
import json
import tarfile
from pathlib import Path

import pytest
from business import NETWORK
from commands import flags_by_command, output, run
from compatibility import Comparison, breaks, losses
from harness import KEY, node
from stage import get, staged
from world import World

from cluster import free_address, until

RELEASES = sorted(it for it in Path(__file__).parent.glob("[0-9]*") if it.is_dir())


@pytest.fixture(scope="module", params=[it.name for it in RELEASES])
def release(request):
    return Path(__file__).parent / request.param


def read(file):
    return json.loads(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes())


def unpack_data(release, folder):
    with tarfile.open(release / "data.tar.gz") as tar:
        tar.extractall(folder, filter="data")
    return folder / "data"


def unpack_backup(release, folder):
    (folder / "backup").write_bytes(gzip.decompress((release / "backup.gz").read_bytes()))
    return folder / "backup"


@pytest.fixture(params=["folder", "backup"])
def upgraded(request, release, tmp_path):
    """A node on the release's data folder, or on its restored backup."""
    World.script.clear()
    World.prompts.clear()
    World.tool_calls.clear()
    if request.param == "folder":
        unpack_data(release, tmp_path)
    else:
        output("restore", unpack_backup(release, tmp_path), "--data", tmp_path / "data")
    with staged(tmp_path / "data") as it:
        yield it


def test_a_release_is_recorded():
    assert "0.1.0" in [it.name for it in RELEASES]


def test_every_recorded_reply_is_within_todays(release, upgraded):
    keys, lost = read(release / "handles.json")["keys"] | {"root": KEY}, []
    for old in read(release / "replies.json"):
        got = get(upgraded, old["path"], keys[old["key"]])
        body = got.text if isinstance(old["body"], str) else got.json()
        lost += losses([old["status"], old["body"]], [got.status_code, body], f"{old['path']} as {old['key']}")
    assert lost == []


def test_old_secrets_work(release, upgraded):
    handles = read(release / "handles.json")
    for name, key in handles["keys"].items():
        got = get(upgraded, "/v1/me", key)
        assert (got.status_code, got.json().get("name")) == ((401, None) if name == "revoked" else (200, name))
    assert "BEGIN:VEVENT" in get(upgraded, handles["feed"], "none").text


def test_search_finds_the_documents(release, upgraded):
    keys = read(release / "handles.json")["keys"]

    def titles(words, key):
        found = get(upgraded, f"/v1/knowledge/search?room=acme/west/desk&q={words}", keys[key])
        return [it["title"] for it in found.json()["items"]]

    assert titles("kettle", "admin") == ["Kettles"]
    assert titles("unopened parcels", "admin") == ["Returns"]
    assert (titles("payday", "member"), titles("payday", "admin")) == (["薪水"], [])


def test_waiting_work_goes_on_to_its_end(release, upgraded):
    paths = {name: f"/v1/tasks/{id}" for name, id in read(release / "handles.json")["tasks"].items()}
    # After a restore, a call that may have been made since the backup waits for a person too.
    decisions = {
        "approval": {"action": "approve"},
        "question": {"action": "answer", "text": "Green."},
        "unknown_outcome": {"action": "retry"},
    }

    def ended(name):
        task = upgraded.call("GET", f"{paths[name]}?wait=10s")
        for wait in task["waiting"]:
            upgraded.post(f"{paths[name]}/decisions", {"id": wait["id"]} | decisions[wait["kind"]])
        return task["state"] in ("done", "failed", "cancelled") and task

    upgraded.post(f"{paths['queued']}/retry", {})
    names = ["running", "queued", "question", "approval", "blocked", "workflow"]
    tasks = {name: until(f"{name} ends", lambda name=name: ended(name)) for name in names}
    assert {name: task["state"] for name, task in tasks.items()} == dict.fromkeys(names, "done")
    assert tasks["workflow"]["result"]["send"] == {"done": {"held": "B2"}}
    # The workflow's first step was done before the upgrade, and is not done again.
    assert [it for it in World.tool_calls if it[0] != "hook"] == [
        ("refund", {"order": "A7"}),
        ("count", {"held": "B2"}),
    ]


def test_an_old_conversation_goes_on(upgraded):
    (talk,) = upgraded.call("GET", "/v1/conversations?network=acme&user=customer-7")["items"]
    upgraded.post(f"/v1/conversations/{talk['id']}/mode", {"mode": "agent"})
    upgraded.post("/v1/chat", {"conversation_id": talk["id"], "user": "customer-7", "message": "And now?"})
    # The release's unfinished tasks ask the model too.
    prompt = next(it for it in map(json.dumps, World.prompts) if "And now?" in it)
    for said in ["Twelve euros.", "We will mend it.", "Likes tea."]:
        assert said in prompt


def test_the_network_file_applies_with_no_change(release, upgraded):
    before = upgraded.call("GET", f"{NETWORK}/versions")
    assert json.loads(upgraded.cli("apply", release / "network.json", "--json"))["changes"] == []
    assert upgraded.call("GET", f"{NETWORK}/versions") == before


def test_the_recording_replays(release, tmp_path):
    with staged(unpack_data(release, tmp_path)) as it:
        in_folder = it.cli("replay", "--network", "acme", "--json")
    for report in [output("replay", release / "recording.jsonl", "--json"), in_folder]:
        totals = json.loads(report)["totals"]
        assert totals["ticks"] > 0 and totals["differences"] == 0


def test_no_command_or_flag_is_gone(release):
    old, new = read(release / "commands.json"), flags_by_command()
    assert {"--data", "WARDROOM_DATA"} <= set(old["wardroom up"]) and "-f" in old["wardroom task logs"]
    assert [it for it in old if it not in new] == []
    assert [(it, flag) for it, flags in old.items() for flag in flags if flag not in new[it]] == []


def test_no_key_of_the_network_file_is_gone(release):
    old, new = read(release / "schema.json.gz"), json.loads(output("schema"))
    assert Comparison(old, new).schema(old, new, "", is_input=True) == []
    del new["definitions"]["community"]["properties"]["was"]
    assert ".communities[].was is gone" in Comparison(old, new).schema(old, new, "", is_input=True)


def test_the_openapi_document_is_compatible(release):
    with node() as it:
        assert breaks(read(release / "openapi.json.gz"), it.call("GET", "/openapi.json")) == []


@pytest.mark.parametrize(
    ("new", "lost"),
    [
        ({"a": [{"b": 1, "c": 2}], "d": 3}, []),
        ({"a": [{}]}, [".a[0].b is gone"]),
        ({"a": [{"b": True}]}, [".a[0].b was 1, and is True"]),
        ({"a": []}, [".a was [{'b': 1}], and is []"]),
    ],
)
def test_a_reply_may_only_gain_fields(new, lost):
    assert list(losses({"a": [{"b": 1}]}, new)) == lost


GONE = object()
TASKS, SCHEMAS = "paths|/v1/tasks", "components|schemas"
NEW_KEY = "paths|/v1/keys|post|requestBody|content|application/json|schema"
ORDER = {"name": "sort", "in": "query", "schema": {"type": "string"}}


@pytest.mark.parametrize(
    ("place", "change", "fault"),
    [
        (TASKS, GONE, "GET /v1/tasks is gone"),
        (f"{TASKS}|post", GONE, "POST /v1/tasks is gone"),
        (f"{TASKS}|get|parameters", lambda it: [at for at in it if at.get("name") != "state"], "state is gone"),
        (f"{TASKS}|get|parameters", lambda it: [*it, ORDER | {"required": True}], "sort is newly required"),
        (f"{TASKS}|get|parameters", lambda it: [*it, ORDER], None),
        (f"{TASKS}|get|responses|200", GONE, "200 is gone"),
        (f"{TASKS}|get|responses", lambda it: it | {"418": {"description": "New."}}, None),
        ("paths|/healthz|get", lambda it: it | {"security": [{"key": []}]}, "newly needs a key"),
        (f"{SCHEMAS}|Task|properties|goal", GONE, ".items[].goal is gone"),
        (f"{SCHEMAS}|Task|properties|priority", lambda it: {"type": "string"}, ".priority is retyped"),
        (f"{SCHEMAS}|Task|properties|id", lambda it: {"type": ["string", "null"]}, ".id is retyped"),
        (f"{SCHEMAS}|Task|required", lambda it: [at for at in it if at != "id"], ".id may be absent"),
        (f"{SCHEMAS}|Task|properties", lambda it: it | {"colour": {"type": "string"}}, None),
        (f"{NEW_KEY}|properties|name", GONE, "body.name is gone"),
        (f"{NEW_KEY}|properties|name", lambda it: {"type": "integer"}, "body.name is retyped"),
        (f"{NEW_KEY}|properties|name", lambda it: it | {"maxLength": 3}, "body.name is narrowed"),
        (f"{NEW_KEY}|properties|name", lambda it: {"anyOf": [it, {"type": "integer"}]}, None),
        (f"{NEW_KEY}|required", lambda it: [*it, "name"], "body.name is newly required"),
        (f"{NEW_KEY}|properties|role", lambda it: {"type": "string", "enum": ["guest"]}, "role is narrowed"),
        (f"{NEW_KEY}|properties|role", lambda it: {"type": "string"}, None),
    ],
)
def test_the_checker_tells_a_break_from_an_addition(place, change, fault):
    old = read(RELEASES[0] / "openapi.json.gz")
    new = part = copy.deepcopy(old)
    *parents, last = place.split("|")
    for name in parents:
        part = part[name]
    if change is GONE:
        del part[last]
    else:
        part[last] = change(part[last])
    found = breaks(old, new)
    assert new != old
    assert any(fault in it for it in found) if fault else found == []


def contents(folder):
    return {it: it.is_file() and it.read_bytes() for it in folder.rglob("*")}


@pytest.mark.parametrize("command", ["up", "backup"])
@pytest.mark.parametrize("identity", [{"format": 2}, {"format": 10}, {"format": 2, "node": {"id": 7}, "cluster": [1]}])
def test_a_newer_folder_is_refused_untouched(tmp_path, identity, command):
    data = unpack_data(RELEASES[0], tmp_path)
    (data / "node.json").write_text(json.dumps(read(data / "node.json") | identity))
    before = contents(tmp_path)
    done = run(command, "--data", data, *(["--listen", free_address()] if command == "up" else [tmp_path / "backup"]))
    assert done.returncode == 1
    assert f"has format {identity['format']}" in done.stderr and "upgrade" in done.stderr
    after = contents(tmp_path)
    assert [it.name for it in before.keys() | after.keys() if before.get(it) != after.get(it)] == []


@pytest.mark.parametrize("number", [2, 10])
def test_a_newer_backup_is_refused_untouched(tmp_path, number):
    backup = unpack_backup(RELEASES[0], tmp_path)
    backup.write_bytes(b"wardroom backup %d\n" % number + backup.read_bytes().partition(b"\n")[2])
    before = contents(tmp_path)
    done = run("restore", backup, "--data", tmp_path / "data")
    assert done.returncode == 1 and "a later release wrote it" in done.stderr
    assert contents(tmp_path) == before
