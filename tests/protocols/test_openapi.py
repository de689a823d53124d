"""The document against the node that serves it. It has a node of its own, since generated requests may remove anything."""

import json
import re
import subprocess
import sys
from pathlib import Path

import httpx
import jsonschema
import pytest
from acme import DESK, REPAIRS, network
from harness import KEY, node
from world import World, call

from cluster import serving, until

# The field that takes each of these past routing.
PLACES = {"/v1/chat": "room", "/v1/tasks": "room", "/api/agent/run": "room", "/v1/chat/completions": "model"}
MODULES = {"brand": True, "calendar": {"resources": ["stand"]}, "campaigns": {"approval": False}, "social": True}
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "ignored_auth",
    "unsupported_method",
]


@pytest.fixture
def alone():
    """A node with some of every kind of record, and the values that name those."""
    with serving(World) as world, node(env={"HF_HUB_OFFLINE": "1", "WARDROOM_SECRET_HOOK": "a-secret"}) as it:
        hook = {"url": f"{world}/tools/hook", "secret": {"secret": "HOOK"}, "events": ["task.failed"]}
        file = network(world) | {"webhooks": {"hook": hook}}
        file["communities"][0]["rooms"][0]["schedules"] = {"yearly": {"cron": "0 0 1 1 *", "goal": "Count."}}
        # The scripted model speaks only OpenAI's protocol, so any other's room would be a 502.
        file["models"]["other"] = file["models"]["default"]
        file["modules"] = MODULES
        it.call("PUT", "/v1/networks/acme", file)
        document = it.post("/v1/knowledge", {"scope": "acme", "title": "Kettles", "text": "A kettle costs 12 euros."})
        World.script.clear()
        World.says([call("remember", text="Likes tea.")])
        chat = it.post("/v1/chat", {"room": DESK, "message": "What does a kettle cost?"})
        it.post(f"/v1/conversations/{chat['conversation_id']}/transfer", {"room": REPAIRS})
        it.post("/v1/tasks?wait=60s", {"room": DESK, "workflow": "tally", "input": {"n": 1}})
        World.says([call("save_artifact", name="a.txt", content="A"), call("refund", order=1)])
        task = it.post("/v1/tasks?wait=60s", {"room": DESK, "goal": "Refund it."})
        it.call("POST", "/v1/networks/acme/positions", [{"entity": "a.txt", "lon": 0, "lat": 0}])
        it.post("/v1/tasks", {"room": DESK, "goal": "Follow it up.", "depends_on": [task["id"]]})
        ids = {
            "tasks": task["id"],
            "conversations": chat["conversation_id"],
            "knowledge": document["id"],
            "keys": it.post("/v1/keys", {"role": "guest", "scope": "acme", "budget": {"tokens": 5}})["id"],
            "traces": chat["trace_id"],
        }
        yield it, ids | module_records(it)


def module_records(it):
    post = it.post("/v1/posts", {"room": DESK, "text": "Open late."})
    it.post("/v1/posts", {"reply_to": post["id"], "text": "Until ten."})
    it.post("/v1/subscriptions", {"room": DESK})
    campaign = it.post("/v1/campaigns", {"room": DESK, "title": "Sale", "text": "Kettles."})
    return {
        "posts": post["id"],
        "bookings": it.post("/v1/bookings", {"room": DESK, "start": "2040-05-01T10:00"})["id"],
        "calendar-feeds": it.post("/v1/calendar-feeds", {"room": DESK})["id"],
        "campaigns": campaign["id"],
        "inbox": until("it is sent", lambda: it.call("GET", "/v1/inbox")["items"])[0]["id"],
    }


def operations(document):
    return [(method.upper(), path, it) for path, methods in document["paths"].items() for method, it in methods.items()]


def values(path, ids):
    names = {"network": "acme", "community": "west", "room": "desk", "path": DESK, "version": 1, "name": "a.txt"}
    return names | {
        "person": "nobody",
        "token": "none",
        "id": next((id for kind, id in ids.items() if f"/{kind}/" in path), "none"),
    }


def test_each_route_takes_exactly_the_parameters_that_it_lists(alone):
    it, ids = alone
    for method, path, operation in operations(it.call("GET", "/openapi.json")):
        if not operation["security"] or path == "/metrics":
            continue
        body = {"id": "w0", "action": "reject"} if path.endswith("decisions") else {}
        url, headers = it.url + path.format(**values(path, ids)), {"Authorization": f"Bearer {KEY}"}
        reply = httpx.request(method, url, params={"zzz": 1}, json=body, headers=headers).text
        known = re.search(r"unknown parameter `zzz`; this route takes(?:: ([^\"]*)| none)", reply)
        listed = {param["name"] for param in operation["parameters"] if param["in"] == "query"}
        assert known and set(filter(None, (known[1] or "").split(", "))) == listed, (method, path, reply)


def undeclared(value, schema, document):
    """Fields of a value that no branch of its schema names."""

    def branches(schema):
        if not isinstance(schema, dict):
            return []
        named = [document["components"]["schemas"][schema["$ref"].split("/")[-1]]] if "$ref" in schema else []
        others = [*named, *schema.get("anyOf", []), *schema.get("oneOf", []), *schema.get("allOf", [])]
        return [schema, *(it for other in others for it in branches(other))]

    forms = branches(schema)
    if isinstance(value, list):
        return [it for item in value for form in forms for it in undeclared(item, form.get("items"), document)]
    fields = {name: it for form in forms for name, it in form.get("properties", {}).items()}
    if not isinstance(value, dict) or not fields or any(form.get("additionalProperties") for form in forms):
        return []
    inner = [it for name in value.keys() & fields for it in undeclared(value[name], fields[name], document)]
    return [*(value.keys() - fields.keys()), *inner]


def test_every_kind_of_record_is_read_as_the_document_says(alone):
    it, ids = alone
    document = it.call("GET", "/openapi.json")
    for method, path, operation in operations(document):
        schema = operation["responses"].get("200", {}).get("content", {}).get("application/json", {}).get("schema")
        if method != "GET" or not schema or "$ref" not in schema:
            continue
        query = f"?room={DESK}" if path.endswith(("search", "route", "signals", "calendar", "slots", "posts")) else ""
        query += "&q=kettle" if path.endswith("search") else ""
        reply = it.call("GET", path.format(**values(path, ids)) + query)
        jsonschema.validate(reply, schema | {"components": document["components"]})
        assert reply.get("items") != [] and not undeclared(reply, schema, document), path


def test_what_models_reply_is_as_the_document_says(alone):
    it, _ = alone
    document = it.call("GET", "/openapi.json")
    hello = {"model": DESK, "messages": [{"role": "user", "content": "What does a kettle cost?"}]}
    World.says("ok", "ok", "ok", [call("weather")], '{"holds": true, "reason": "It does."}')
    for path, body in [
        ("/v1/chat", {"room": DESK, "message": "What does a kettle cost?"}),
        ("/api/agent/run", {"room": DESK, "query": "hi"}),
        ("/v1/chat/completions", hello),
        ("/v1/chat/completions", hello | {"tools": [{"type": "function", "function": {"name": "weather"}}]}),
        ("/v1/networks/{network}/judgements", {"condition": "It greets.", "text": "Hello."}),
    ]:
        schema = document["paths"][path]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
        reply = it.post(path.format(network="acme"), body)
        jsonschema.validate(reply, schema | {"components": document["components"]})
        assert not undeclared(reply, schema, document), path


@pytest.mark.parametrize("names_records", [False, True])
def test_schemathesis_finds_nothing(alone, names_records, tmp_path):
    it, ids = alone
    # A generated `wait` could hold a request for ten minutes, and a generated file would have no model that answers.
    config = ['[parameters]\n"query.wait" = "0"\n"query.dry_run" = "true"']
    for path in it.call("GET", "/openapi.json")["paths"] if names_records else []:
        fixed = {f"path.{name}": value for name, value in values(path, ids).items() if f"{{{name}}}" in path}
        fixed |= {f"body.{PLACES[path]}": DESK} if path in PLACES else {}
        pairs = ", ".join(f"{json.dumps(name)} = {json.dumps(value)}" for name, value in fixed.items())
        config.append(f"[[operations]]\ninclude-path = {json.dumps(path)}\nparameters = {{ {pairs} }}")
    (tmp_path / "schemathesis.toml").write_text("\n".join(config))
    command = [Path(sys.executable).with_name("st"), "run", f"{it.url}/openapi.json", "--checks", ",".join(CHECKS)]
    command += ["--header", f"Authorization: Bearer {KEY}", "--max-examples", "20", "--seed", "1", "--no-color"]
    command += ["--phases", "coverage,fuzzing", "--suppress-health-check", "all", "--request-timeout", "120"]
    # Without its network, every other route would be tried only as far as its 404.
    command += ["--exclude-operation-id", "removeNetwork"] if names_records else []
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    print(done.stdout[-20_000:], done.stderr)
    assert done.returncode == 0 and re.search(r"\d{4,} generated", done.stdout)
