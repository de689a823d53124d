"""Goes past each kind of limit in docs/limits.md, with the binary under a cap on its memory."""

import json
import resource
import socket
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import oversized as big
import pytest
from acme import DESK, PLAIN, WEST, network
from commands import run
from harness import KEY, node
from oversized import MIB, nested, write
from stage import ask, get
from world import World, call

from cluster import PATIENCE_S, serving, until

CAP = 2 << 30
NETWORK = "/v1/networks/acme"


def each(argument_names, cases):
    return pytest.mark.parametrize(argument_names, cases.values(), ids=cases.keys())


@pytest.fixture
def folder(tmp_path):
    """Its files are large, so they are not left behind."""
    yield tmp_path
    for file in tmp_path.iterdir():
        file.unlink()


@pytest.fixture(scope="module")
def world():
    with serving(World) as url:
        yield url


@contextmanager
def capped(world, **env):
    with node(env={"HF_HUB_OFFLINE": "1"} | env) as it:
        resource.prlimit(it.pid, resource.RLIMIT_CORE, (0, 0))
        resource.prlimit(it.pid, resource.RLIMIT_DATA, (CAP, CAP))
        it.call("PUT", NETWORK, network(world) | {"modules": {"social": True}})
        yield it


@pytest.fixture
def live(world, monkeypatch):
    """A node of its own for each test, which commands reach too, and which must still serve afterwards."""
    World.script.clear()
    with capped(world) as it:
        monkeypatch.setenv("WARDROOM_URL", it.url)
        monkeypatch.setenv("WARDROOM_KEY", KEY)
        yield it
        World.script.clear()
        assert it.post("/v1/chat", {"room": PLAIN, "message": "Still there?"})["reply"] == "ok"


def assert_refuses(words, *command):
    done = run(*command, memory_bytes=CAP)
    said = done.stderr + done.stdout
    assert done.returncode == 1 and words in said, f"status {done.returncode}: {said[:600]}"
    assert len(said) < 20_000, "the refusal repeats its input"


def assert_problem(reply, status, words):
    assert reply.status_code == status and words in reply.json()["detail"], reply.text[:600]


def test_the_cap_binds(folder):
    file = write(folder / "network.yaml", 200 * MIB)
    assert_refuses("not UTF-8", "check", file)
    starved = run("check", file, memory_bytes=128 * MIB)
    assert starved.returncode != 0 and "memory" in starved.stderr


def test_the_size_of_a_network_file(folder):
    assert_refuses("256 MiB", "check", write(folder / "network.yaml", 257 * MIB))


def workflow(*steps):
    return {"workflows": {"flow": {"capabilities": ["count"], "steps": list(steps)}}}


NETWORK_FILES = {
    "YAML nesting": (lambda: "network: big\ncontext: " + nested("[", "]", 200), "nested over 64 deep"),
    "JSON nesting": (lambda: '{"context": ' + nested("[", "]", 100_000) + "}", "nested over 64 deep"),
    "aliases": (lambda: "network: big\n" + big.alias_bomb(), "over 20000000 values"),
    "one long list": (lambda: '{"context": [' + "0," * 20_000_000 + "0]}", "over 4000000 items"),
    "id": (lambda: big.network(communities=[{"id": "a" * 129}]), "128 bytes"),
    "name": (lambda: big.network(name="a" * 1025), "1024 bytes"),
    "context": (lambda: big.network(context="a" * (MIB + 1)), "1048576 bytes"),
    "text through aliases": (
        lambda: (
            f"network: big\ncontext: &a {'a' * MIB}\ncommunities:\n"
            + "".join(f"- {{id: c{n}, context: *a}}\n" for n in range(65))
        ),
        "67108864 bytes of text",
    ),
    "list": (lambda: big.network(agents={"a": {"capabilities": ["person.ask"] * 1001}}), "1000 items"),
    "rooms": (
        lambda: big.network(communities=[{"id": f"c{n}"} for n in range(125_001)]),
        "250000 communities and rooms",
    ),
    "schema nesting": (
        lambda: big.network(agents={"a": {"output_schema": json.loads(nested('{"items":', "}", 40, "{}"))}}),
        "32",
    ),
    "schema size": (lambda: big.network(agents={"a": {"output_schema": {"title": "a" * MIB}}}), "256 KiB"),
    "steps": (lambda: big.network(**workflow(*({"id": f"s{n}", "sleep": "1s"} for n in range(201)))), "200 steps"),
    "fan-out": (lambda: big.network(**workflow({"id": "s", "sleep": "1s", "for_each": [1], "limit": 1001})), "1000"),
    "expression": (lambda: big.network(**workflow({"id": "s", "sleep": "{{ 1" + "+1" * 50_000 + " }}"})), "400 names"),
}


@each(("make", "words"), NETWORK_FILES)
def test_a_network_file(folder, make, words):
    assert_refuses(words, "check", write(folder / "network.yaml", make()))


@each(("make", "words"), NETWORK_FILES)
def test_a_network_file_sent_to_a_node(live, make, words):
    reply = ask(live, "PUT", "/v1/networks/big", content=make(), headers={"Content-Type": "application/yaml"})
    assert_problem(reply, 422, words)


LOOPS = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}"


@each(
    ("template", "words"),
    {
        "work": (LOOPS, "over 20000 operations"),
        "output": ("{{ name * 300 }}", "1024 bytes"),
        "doubling": (big.doubling(), "over 20000 operations"),
    },
)
def test_a_template_beside_each(folder, template, words):
    write(folder / "shops.csv", "id,name\n1,North\n")
    file = big.network(communities=[{"each": {"file": "shops.csv"}, "rooms": [{"id": "a", "topics": [template]}]}])
    assert_refuses(words, "check", write(folder / "network.yaml", file))


MAPS = {
    "size.geojson": (lambda: 257 * MIB, "256 MiB"),
    "nesting.geojson": (lambda: nested("[", "]", 100_000), "nested over 64 deep"),
    "values.geojson": (lambda: "[" + ",".join(["[" + "0," * 999 + "0]"] * 20_000) + "]", "over 20000000 values"),
    "crossings.geojson": (lambda: big.star(1001), "too tangled"),
    "points.topojson": (lambda: big.topojson(10_000, 1_000_000), "16000000 points"),
    "nesting.kml": (lambda: big.kml(nested("<Folder>", "</Folder>", 100_000)), "256 deep"),
    "elements.kml": (lambda: big.kml("<a/>" * 6_000_000), "6000000 elements"),
    "unpacked.kmz": (lambda: big.zipped({"doc.kml": 257}), "unpacks to over 256 MiB"),
    "unpacked.zip": (lambda: big.zipped({"zones.shp": 257}), "unpacks to over 256 MiB"),
    "points.zip": (lambda: big.shapefile(100_000, 10_000), "16000000 points"),
    "shapes.zip": (lambda: big.shapefile(5, 1_000_001), "1000000 shapes"),
    "cells.zip": (lambda: big.shapefile(5, 1, rows=50_001, columns=100), "5000000 cells"),
    "nesting.csv": (lambda: "id,wkt\n1," + nested("GEOMETRYCOLLECTION(", ")", 10_000, "POLYGON EMPTY"), "16 deep"),
    "columns.csv": (lambda: "id,name\n1,North\n2" + ",x" * 65_536, "65536"),
    "cells.csv": (lambda: big.short_rows("id"), "20000000 cells"),
    "unpacked.xlsx": (lambda: big.workbook(257), "unpacks to over 256 MiB"),
    "cells.xlsx": (lambda: big.workbook(["XFD"] * 100_000), "10000000 cells"),
    "text.xlsx": (lambda: big.workbook(["A"] * 100_000, "x" * 32_000), "128 MiB of text"),
}


@pytest.mark.parametrize("name", MAPS)
def test_a_map_or_a_table(folder, name):
    make, words = MAPS[name]
    write(folder / name, make())
    entry = {"each": {"file": name}} if name.endswith((".csv", ".xlsx")) else {"id": "a", "area": {"file": name}}
    assert_refuses(words, "check", write(folder / "network.yaml", big.network(communities=[entry])))


def test_vertices_count_once_for_each_use(folder):
    write(folder / "ring.geojson", big.ring(10_000))
    file = big.network(communities=[{"id": f"c{n}", "area": {"file": "ring.geojson"}} for n in range(401)])
    assert_refuses("4000000 vertices", "check", write(folder / "network.yaml", file))


DOCUMENTS = {
    "size.txt": (lambda: 257 * MIB, "256 MiB"),
    "text.txt": (lambda: "a" * (16 * MIB + 1), "16 MiB"),
    "repeated.csv": (lambda: f"{'a' * 10_000},b\n" + "1,2\n" * 500_000, "16 MiB"),
    "unpacked.docx": (lambda: big.docx(257), "unpacks to over 256 MiB"),
    "nesting.docx": (lambda: big.docx(nested("<w:p>", "</w:p>", 100_000)), "256 deep"),
    "unpacked.pdf": (lambda: big.pdf(513), "unpacks to over 512 MiB"),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_document(live, folder, name):
    make, words = DOCUMENTS[name]
    assert_refuses(words, "knowledge", "add", write(folder / name, make()))


OTHER_FILES = {
    "batch size": (["batch", "--dry-run"], "in.csv", lambda: (1 << 30) + 1, "larger than"),
    "batch cells": (["batch", "--dry-run"], "in.csv", lambda: big.short_rows("goal"), "20000000 cells"),
    "evaluation size": (["eval", "--list"], "cases.yaml", lambda: 257 * MIB, "256 MiB"),
    "evaluation aliases": (["eval", "--list"], "cases.yaml", big.alias_bomb, "20000000 values"),
    "evaluation nesting": (["eval", "--list"], "cases.json", lambda: nested("[", "]", 200), "64 deep"),
    "evaluation cases": (
        ["eval", "--list"],
        "cases.json",
        lambda: json.dumps([{"message": f"m{n}", "expect": {"contains": "a"}} for n in range(10_001)]),
        "10000 items",
    ),
    "GPX size": (["simulate"], "a.gpx", lambda: (1 << 30) + 1, "larger than"),
    "GPX nesting": (["simulate"], "a.gpx", lambda: "<gpx>" + "<a>" * 100_000, "256 deep"),
}


@each(("command", "name", "make", "words"), OTHER_FILES)
def test_another_file(live, folder, command, name, make, words):
    assert_refuses(words, *command, write(folder / name, make()))


TASK, DOCUMENT = {"room": DESK, "goal": "Count."}, {"scope": "acme", "title": "A", "text": "A"}
FIX = {"entity": "a"} | WEST
BODIES = {
    "body": ("/v1/chat", lambda: {"room": DESK, "message": "a" * MIB}, 413, "1 MiB"),
    "body with no key": ("/v1/sign-ins", lambda: {"token": "a" * 4096}, 413, "4 KiB"),
    "nesting": ("/v1/tasks", lambda: '{"input": ' + nested("[", "]", 100_000) + "}", 400, "recursion limit"),
    "message": ("/v1/chat", lambda: {"room": DESK, "message": "word " * 100_000}, 413, "tokens"),
    "user": ("/v1/chat", lambda: {"room": DESK, "message": "a", "user": "a" * 257}, 422, "256 bytes"),
    "goal": ("/v1/tasks", lambda: TASK | {"goal": "a" * (256 * 1024 + 1)}, 422, "262144 bytes"),
    "criteria": ("/v1/tasks", lambda: TASK | {"acceptance": ["a"] * 51}, 422, "50"),
    "input": ("/v1/tasks", lambda: {"room": DESK, "workflow": "tally", "input": {"n": "a" * 300_000}}, 422, "256 KiB"),
    "document's body": ("/v1/knowledge", lambda: DOCUMENT | {"text": "a" * 50 * MIB}, 413, "50 MiB"),
    "document's text": ("/v1/knowledge", lambda: DOCUMENT | {"text": "a" * (16 * MIB + 1)}, 413, "16 MiB"),
    "document's values": ("/v1/knowledge", lambda: '{"audience": [' + "[0]," * 12_000_000 + "0]}", 413, "values"),
    "title": ("/v1/knowledge", lambda: DOCUMENT | {"title": "a" * 513}, 422, "512 bytes"),
    "fixes": (f"{NETWORK}/positions", lambda: [FIX] * 10_001, 422, "10000 positions"),
    "attributes": (f"{NETWORK}/positions", lambda: [FIX | {"attributes": {"a": "a" * 1024}}], 422, "1024 bytes"),
    "signals": ("/v1/signals", lambda: {"room": DESK, "signals": {f"s{n}": 1 for n in range(65)}}, 422, "64"),
    "post": ("/v1/posts", lambda: {"room": DESK, "text": "a" * 8001}, 422, "8000 bytes"),
}


@each(("path", "make", "status", "words"), BODIES)
def test_a_body(live, path, make, status, words):
    body = make()
    assert_problem(ask(live, "POST", path, content=body if isinstance(body, str) else json.dumps(body)), status, words)


def test_a_network_file_of_no_stated_length(live):
    chunks = (b"#" * MIB for _ in range(257))
    assert_problem(ask(live, "PUT", NETWORK, content=chunks), 413, "256 MiB")


def test_a_head(live):
    assert ask(live, "GET", "/v1/me", headers={"Padding": "a" * 60_000}).status_code == 200
    assert ask(live, "GET", "/v1/me", headers={"Padding": "a" * 66_000}).status_code == 431


@each(
    ("step", "words"),
    {
        "work": ({"args": {"n": LOOPS}}, "over 100000 operations"),
        "output": ({"args": {"n": "{{ 'x' * input.n * 3000 }}"}}, "256 KiB"),
        "doubling": ({"args": {"n": big.doubling()}}, "over 100000 operations"),
        "fan-out": ({"for_each": "range(input.n)"}, "100"),
    },
)
def test_a_workflow_step(live, world, step, words):
    live.call("PUT", NETWORK, network(world) | workflow({"id": "only", "tool": "count"} | step))
    World.tool_calls.clear()
    task = live.post("/v1/tasks?wait=100s", {"room": DESK, "workflow": "flow", "input": {"n": 101}})
    assert task["state"] == "failed" and words in task["error"], task["error"]
    assert World.tool_calls == []


def test_an_agent_that_never_stops(live):
    World.says(*([call("count", n=n)] for n in range(60)))
    task = live.post("/v1/tasks?wait=100s", TASK)
    assert task["state"] == "failed" and "50" in task["error"], task["error"]
    assert len(World.script) == 10


@contextmanager
def begun(it, head, key=KEY):
    """A connection on which a request's head has been sent."""
    address = urlsplit(it.url)
    with socket.create_connection((address.hostname, address.port), PATIENCE_S) as connection:
        connection.sendall(f"{head}\r\nHost: {address.netloc}\r\nAuthorization: Bearer {key}\r\n\r\n".encode())
        yield connection


def test_open_streams(world):
    with capped(world, WARDROOM_MAX_REQUESTS="8") as it:
        guest = it.post("/v1/keys", {"role": "guest", "scope": "acme"})["key"]
        with ExitStack() as streams:

            def stream(key):
                head = f"GET {NETWORK}/events HTTP/1.1\r\nAccept: text/event-stream"
                return streams.enter_context(begun(it, head, key)).recv(12, socket.MSG_WAITALL).split()[1]

            assert [stream(guest) for _ in range(6)] == [b"200"] * 6
            assert_problem(get(it, "/v1/me", guest), 503, "too many guests' requests")
            assert [stream(KEY) for _ in range(2)] == [b"200"] * 2
            refusal = get(it, "/v1/me")
            assert_problem(refusal, 503, "too many requests open")
            assert "Retry-After" in refusal.headers and get(it, "/readyz").is_success
        until("the places are free again", lambda: get(it, "/v1/me", guest).is_success)


def test_slow_bodies(live):
    """One is silent, and one trickles. They share their wait."""
    head = "POST /v1/chat HTTP/1.1\r\nContent-Length: 100000"
    with begun(live, head) as silent, begun(live, head) as trickling:
        trickling.settimeout(2)

        def trickle():
            trickling.sendall(b" ")
            try:
                return trickling.recv(4096)
            except TimeoutError:
                return None

        for reply in [until("the trickle is refused", trickle), silent.recv(4096)]:
            assert reply.startswith(b"HTTP/1.1 408")
