"""The document against the node that serves it. It has a node of its own, since generated requests may remove anything."""

import json
import re
import subprocess
import sys
from pathlib import Path

import httpx
import jsonschema
import pytest
from acme import DESK
from harness import KEY, node
from records import Clerk, Records, whole_network
from world import World, call

from cluster import serving

# The field that takes each of these past routing.
PLACES = {"/v1/chat": "room", "/v1/tasks": "room", "/api/agent/run": "room", "/v1/chat/completions": "model"}
# The record that the paths with each of these segments name.
KINDS = {
    "knowledge": "document",
    "conversations": "conversation",
    "tasks": "task",
    "keys": "key",
    "traces": "trace",
    "entities": "entity",
    "posts": "post",
    "bookings": "booking",
    "calendar-feeds": "feed",
    "campaigns": "campaign",
    "inbox": "inbox_message",
}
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
    with serving(Clerk) as world, node(env={"HF_HUB_OFFLINE": "1", "WARDROOM_SECRET_HOOK": "a-secret"}) as it:
        it.call("PUT", "/v1/networks/acme", whole_network(world))
        World.script.clear()
        records = Records(it.call)
        assert records.workflow_task
        yield it, {kind: getattr(records, name) for kind, name in KINDS.items()}


def operations(document):
    return [(method.upper(), path, it) for path, methods in document["paths"].items() for method, it in methods.items()]


def values(path, ids):
    names = {"network": "acme", "community": "west", "room": "desk", "path": DESK, "version": 1}
    return names | {
        "name": ids["entities"] if "/entities/" in path else "a.txt",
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
