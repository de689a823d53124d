"""Two nodes use every kind of secret, rightly and wrongly. All that they then say or store is searched for each."""

import base64
import hmac
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from secrets import token_hex

import httpx
import pytest
from echo import CANARY, MODES, Echo, arguments
from harness import BINARY
from pair import pair
from websockets.sync.client import connect

from cluster import PATIENCE_S, free_address, serving, until

MODELS = ["openai", "anthropic", "parrot"]
TOOLS = ["http", "mcp__echo", "stdio__echo", "a2a"]
# The servers that are sent their secrets in a header.
SERVERS = [*MODELS, "embeddings", "http", "mcp", "a2a", "collector"]
GIVEN = [*SERVERS, "stdio", "hook", "root", "metrics", "cluster", "wrong cluster", "wrong key"]
MADE = ["key", "revoked key", "phone", "link", "signed in", "visitor", "feed", "removed feed", "key as an id"]
# Network files that hold a secret itself. Each is refused.
SLIPS = {
    "as api_key": "models: {default: {provider: openai, base_url: 'URL', model: any, api_key: SECRET}}",
    "as api_key, unspaced": "models: {default: {provider: openai, base_url: 'URL', model: any, api_key:SECRET}}",
    "as api_key, misspelt": "models: {default: {provider: openai, base_url: 'URL', model: any, apikey: SECRET}}",
    "as a secret's name": "models: {default: {provider: anthropic, model: any, api_key: {secret: SECRET}}}",
    "in base_url": "models: {default: {provider: openai, base_url: 'URL?key=SECRET', model: any}}",
    "for embeddings": "embeddings: {provider: openai, base_url: 'URL', model: any, api_key: SECRET}",
    "in a header": "tools: {it: {http: {url: 'URL', headers: {Authorization: Bearer SECRET}}}}",
    "in a header's line": "tools: {it: {mcp: {url: 'URL', headers: ['Authorization: Bearer SECRET']}}}",
    "in a query": "tools: {it: {http: {url: 'URL?api_key=SECRET'}}}",
    "as a password": "tools: {it: {a2a: {url: 'http://me:SECRET@127.0.0.1:1'}}}",
    "for a webhook": "webhooks: {it: {url: 'URL', secret: SECRET}}",
    "in broken YAML": 'models:\n  default:\n    api_key: "SECRET\n  model: [',
}
SOURCES = [
    "log",
    "traces",
    "otlp",
    "errors",
    "replies",
    "exports",
    "versions",
    "journals",
    "conversations",
    "events",
    "webhooks",
    "metrics",
    "doctor",
    "recordings",
    "prompts",
    "backup",
    "folder",
]
FORMS = {"text": "http/protobuf", "json": "http/json"}
# Only a long, repetitive document holds it, which the store compresses.
PACKED = token_hex(16)
PIECE = 12


def pieces(secret):
    """Parts of its random run. They outlast escaping, cutting, and LZ4, which leaves what is new to it as it is."""
    run = max(re.findall("[0-9a-z]+", secret.rsplit("_", 1)[-1]), key=len)
    assert len(run) >= 2 * PIECE, secret
    return [run[at : at + PIECE].encode() for at in range(0, len(run) - PIECE + 1, PIECE // 2)]


def network(url, noted):
    def signed(kind):
        return {"url": f"{url}/{kind}", "headers": {"Authorization": {"secret": kind.upper(), "prefix": "Bearer "}}}

    def model(kind, provider="openai"):
        return {
            "provider": provider,
            "base_url": f"{url}/{kind}/v1",
            "model": "any",
            "api_key": {"secret": kind.upper()},
        }

    command = [sys.executable, str(Path(__file__).with_name("echo_mcp.py")), str(noted), CANARY]
    tools = {kind: {kind: signed(kind)} for kind in ("http", "mcp", "a2a")}
    tools["stdio"] = {"mcp": {"command": command, "env": {"TOKEN": {"secret": "STDIO"}}}}
    steps = {tool: {"id": "only", "tool": tool, "args": arguments(tool, "{{ input.mode }}")} for tool in TOOLS}
    rooms = [{"id": kind, "agents": {"assistant": {"model": kind}}} for kind in MODELS]
    return {
        "network": "acme",
        "context": CANARY,
        "embeddings": model("embeddings"),
        "models": {
            "default": model("openai"),
            CANARY: model("openai"),
            **{kind: model(kind, "anthropic" if kind == "anthropic" else "openai") for kind in MODELS},
        },
        "tools": {name: tool | {"effect": "read", "retries": 0} for name, tool in tools.items()},
        "agents": {"assistant": {"capabilities": list(tools), "model": CANARY}},
        "workflows": {f"run_{tool}": {"capabilities": list(tools), "steps": [step]} for tool, step in steps.items()},
        "webhooks": {"hook": {"url": f"{url}/hook", "secret": {"secret": "HOOK"}}},
        "live": {"greeter": {"hz": 5, "intents": {"greet": {"cooldown": "1h", "do": [{"say": CANARY}]}}}},
        "modules": {"brand": True, "calendar": {"resources": ["stand"]}},
        "communities": [
            {"id": "west", "rooms": [*rooms, {"id": "desk", "area": {"circle": {"lon": 0, "lat": 0, "radius_m": 99}}}]}
        ],
    }


class Run:
    """It keeps each reply under the source that it belongs to, bar those that hand a new secret to its owner."""

    def __init__(self):
        self.secrets = {name: f"sk-{token_hex(16)}/+=" for name in GIVEN} | {it: f"sk-{token_hex(16)}" for it in SLIPS}
        self.secrets["collector"] = token_hex(16)
        self.sources, self.traces, self.runs = defaultdict(bytearray), set(), []

    def env(self, url, form):
        named = {f"WARDROOM_SECRET_{it.upper()}": self.secrets[it] for it in [*SERVERS, "stdio", "hook"]}
        return named | {
            "WARDROOM_ROOT_KEY": self.secrets["root"],
            "WARDROOM_METRICS_KEY": self.secrets["metrics"],
            "WARDROOM_CLUSTER_SECRET": self.secrets["cluster"],
            "WARDROOM_LOG": "trace",
            "WARDROOM_LOG_FORMAT": form,
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"{url}/collector",
            "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{self.secrets['collector']}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": FORMS[form],
            "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
            "OTEL_BSP_SCHEDULE_DELAY": "200",
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true",
        }

    def send(self, line, body=None, key="root", source="replies", want=range(200, 300), **more):
        headers = {"Authorization": f"Bearer {self.secrets[key]}"} if key else {}
        reply = self.http.request(*line.split(), json=body, headers=headers | more.pop("headers", {}), **more)
        assert want is None or reply.status_code in want, (line, reply.text)
        if source:
            self.sources[source if reply.is_success else "errors"] += f"{reply.headers}\n".encode() + reply.content
        if source in ("replies", None):
            self.traces.update(reply.headers.get_list("Wardroom-Trace-Id"))
        return reply

    def command(self, source, *args, key="root", **env):
        env = os.environ | {"WARDROOM_URL": self.url, "WARDROOM_KEY": self.secrets[key], "NO_PROXY": "*"} | env
        done = subprocess.run([BINARY, *args], env=env, capture_output=True, timeout=PATIENCE_S, check=False)
        self.sources[source] += done.stdout + done.stderr
        return done.returncode

    def make(self, name, line, body=None, field="key", **more):
        made = self.send(line, body, source=None, **more).json()
        self.secrets[name] = made[field]
        return made.get("id")

    def use_keys(self):
        member, origin = {"role": "member", "scope": "acme"}, {"Origin": self.url}
        self.make("key", "POST /v1/keys", member, headers={"Idempotency-Key": "once"})
        self.send("POST /v1/keys", member, headers={"Idempotency-Key": "once"}, want=[409])
        self.send(f"DELETE /v1/keys/{self.make('revoked key', 'POST /v1/keys', member)}")
        self.make("link", "POST /v1/sign-in-links", {}, "token")
        self.make("signed in", "POST /v1/sign-ins", {"token": self.secrets["link"]}, key=None)
        self.send("POST /v1/sign-ins", {"token": self.secrets["link"]}, key=None, want=[401])
        self.make("visitor", "POST /v1/networks/acme/visits", key=None, headers=origin)
        for key in ("signed in", "visitor"):
            self.send("POST /v1/chat", {"room": "acme/west/desk", "message": "Hello."}, key)
        self.make("feed", "POST /v1/calendar-feeds", {"room": "acme"}, "path")
        self.send(f"GET {self.secrets['feed']}", key=None)
        removed = self.make("removed feed", "POST /v1/calendar-feeds", {"room": "acme"}, "path")
        self.send(f"DELETE /v1/calendar-feeds/{removed}")
        self.send(f"GET {self.secrets['removed feed']}", key=None, want=[404])
        self.make("phone", "POST /v1/keys", {"role": "guest", "scope": "acme", "entity": "van"})
        protocols = ["wardroom", f"key.{self.secrets['phone']}"]
        with connect(f"ws{self.url[4:]}/v1/networks/acme/socket", subprotocols=protocols, proxy=None) as socket:
            socket.send(json.dumps({"lon": 0, "lat": 0}))
            until("the phone is greeted", lambda: CANARY in socket.recv(PATIENCE_S))

    def use_servers(self):
        def chat(room, message, **more):
            reply = self.send("POST /v1/chat", {"room": room, "message": message} | more, "key", want=None)
            self.runs += re.findall(r'"turn_id":"([^"]+)"', reply.text) if "use " in message else []

        def task(**card):
            self.runs.append(self.send("POST /v1/tasks?wait=60s", card, "key").json()["id"])

        def reaches_mcp(mode):
            before = len(Echo.heard)
            task(room="acme/west/desk", workflow="run_mcp__echo", input={"mode": f"mode:{mode}"})
            return any(it[:2] == ("mcp", mode) for it in Echo.heard[before:])

        self.send(
            "POST /v1/knowledge", {"scope": "acme", "title": "Long", "text": "Tea. " * 900 + PACKED + " Tea." * 900}
        )
        for mode in MODES:
            # After a failure, a node pauses before it connects again.
            until("the MCP server is called", partial(reaches_mcp, mode), pause_s=0.3)
            for tool in TOOLS:
                task(room="acme/west/desk", workflow=f"run_{tool}", input={"mode": f"mode:{mode}"})
            chat("acme/west/desk", " ".join(f"use {tool} mode:{mode}" for tool in TOOLS))
            for model in MODELS[:2]:
                chat(f"acme/west/{model}", f"model:{mode}")
                chat(f"acme/west/{model}", f"model:{mode}", stream=True)
            self.send(f"GET /v1/knowledge/search?room=acme/west/desk&q=embed:{mode}", want=None)
        for model in MODELS:
            task(room=f"acme/west/{model}", goal="model:refuse embed:refuse")
            task(room=f"acme/west/{model}", goal="model:ok")
        chat("acme/west/parrot", "model:ok")

    def make_mistakes(self, url, voter):
        for name, slip in SLIPS.items():
            text = f"network: slip\n{slip}\n".replace("URL", url).replace("SECRET", self.secrets[name])
            self.send(
                "PUT /v1/networks/slip", content=text, headers={"Content-Type": "application/yaml"}, want=[400, 422]
            )
            (voter.folder / "slip.yaml").write_text(text)
            assert self.command("errors", "check", voter.folder / "slip.yaml") == 1
        for key in ("wrong key", "revoked key", "link", "metrics"):
            self.send("GET /v1/tasks", key=key, want=[401])
        for header in ("Authorization", "X-Api-Key", "Cookie"):
            self.send("GET /v1/tasks", key=None, headers={header: self.secrets["key"]}, want=[401])
        self.send("GET /v1/tasks", params={"key": self.secrets["key"]}, want=[400, 422])
        self.send("POST /v1/chat", {"message": "Hello.", "key": self.secrets["key"]}, want=[400, 422])
        self.send("POST /v1/sign-ins", {"token": self.secrets["key"]}, key=None, want=[401])
        assert self.command("doctor", "doctor", key="wrong key") == 1
        self.make("key as an id", "POST /v1/keys", {"role": "guest", "scope": "acme"})
        self.send(f"DELETE /v1/keys/{self.secrets['key as an id']}", want=[400, 404, 422])
        flags = [
            "--node",
            "c",
            "--listen",
            free_address(),
            "--peer-listen",
            free_address(),
            "--join",
            voter.peer_address,
        ]
        env = {"WARDROOM_CLUSTER_SECRET": self.secrets["wrong cluster"], "WARDROOM_LOG": "trace"}
        log = voter.folder / "c.log"
        with log.open("wb") as out:
            stranger = subprocess.Popen([BINARY, "up", "--data", voter.folder / "c", *flags], env=env, stderr=out)
            try:
                until("it is turned away", lambda: b"WARDROOM_CLUSTER_SECRET" in log.read_bytes())
            finally:
                stranger.kill()
                stranger.wait()

    def read_back(self, voter):
        def listed(path, source):
            page = self.send(f"GET {path}", params={"limit": 1000}, source=source).json()
            assert page["next"] is None or source == "events"
            return page["items"]

        hooks = "/v1/networks/acme/webhooks"
        until("all is delivered", lambda: all(it["sent_through"] == it["latest"] for it in listed(hooks, "webhooks")))
        for run in self.runs:
            listed(f"/v1/tasks/{run}/journal", "journals")
        for conversation in listed("/v1/conversations", "conversations"):
            listed(f"/v1/conversations/{conversation['id']}/messages", "conversations")
        for path in ("/v1/tasks", "/v1/keys", "/v1/calendar-feeds", "/v1/networks/acme/usage"):
            listed(path, "replies")
        listed("/v1/networks/acme/events", "events")
        listed("/v1/networks/acme/versions", "versions")
        for kind in ("application/json", "application/yaml"):
            self.send("GET /v1/networks/acme", source="exports", headers={"Accept": kind})
            self.send("GET /v1/networks/acme/versions/1", source="versions", headers={"Accept": kind})
        recording = "GET /v1/networks/acme/recording"
        until("a tick is recorded", lambda: CANARY in self.send(recording, source="recordings").text)
        for trace in sorted(self.traces):
            self.send(f"GET /v1/traces/{trace}", source="traces", want=[200, 404])
        for url in (self.url, f"http://{voter.address}"):
            self.send(f"GET {url}/metrics", key="metrics", source="metrics")
        self.send("GET /v1/cluster/checkup", source="doctor")
        self.command("doctor", "doctor")
        self.send("GET /v1/cluster/backup", source="backup")
        for url in (self.url, f"http://{voter.address}"):
            last = self.send(f"GET {url}/v1/me").headers["Wardroom-Trace-Id"]
            forms = (last.encode(), bytes.fromhex(last))
            until("all is exported", lambda ids=forms: any(id in heard("collector") for id in ids), pause_s=0.1)

    def found(self, secret):
        """Where a secret is, with the words around it."""
        hits = {}
        for source, words in self.words.items():
            for piece in pieces(secret):
                if piece in words:
                    at = self.sources[source].find(piece)
                    hits.setdefault(source, bytes(self.sources[source][max(at - 200, 0) : at + 60]))
        return hits


def heard(*kinds):
    return b"\n".join(body for kind, _, _, body in Echo.heard if kind in kinds)


@pytest.fixture(scope="module", params=FORMS)
def run(request):
    it = Run()
    Echo.heard.clear()
    with serving(Echo) as url, pair(it.env(url, request.param)) as (voter, gateway):
        # Through the gateway, so that all crosses the link too.
        it.url, noted = f"http://{gateway.address}", voter.folder / "token"
        with httpx.Client(base_url=it.url, timeout=PATIENCE_S, trust_env=False) as it.http:
            it.send("PUT /v1/networks/acme", network(url, noted))
            it.use_keys()
            it.use_servers()
            it.make_mistakes(url, voter)
            it.read_back(voter)
        for member in (voter, gateway):
            member.kill()
            files = (file for file in (member.folder / member.name).rglob("*") if file.is_file())
            it.sources["folder"] += b"\n".join(file.read_bytes().rstrip(b"\0") for file in files)
        it.sources["log"] += b"".join(log.read_bytes() for log in voter.folder.glob("*.log"))
        it.form, it.log, it.noted, it.heard = (
            request.param,
            voter.log().read_text(),
            noted.read_text(),
            list(Echo.heard),
        )
    it.sources["otlp"] += heard("collector")
    it.sources["webhooks"] += heard("hook")
    it.sources["prompts"] += heard(*MODELS, "embeddings")
    it.words = {name: b" ".join(set(re.findall(rb"[0-9a-z]{%d,}" % PIECE, data))) for name, data in it.sources.items()}
    return it


@pytest.mark.parametrize("server", SERVERS)
def test_each_server_gets_its_own_secret_and_quotes_it_in_every_way(run, server):
    requests = [(mode, headers) for kind, mode, headers, _ in run.heard if kind == server]
    given = {it.get("authorization", it.get("x-api-key")).removeprefix("Bearer ") for _, it in requests}
    assert given == {run.secrets[server]}
    assert {mode for mode, _ in requests} == set({"collector": ["refuse"], "parrot": MODES[:2]}.get(server, MODES))


def test_a_process_gets_its_secret_and_a_webhook_a_signature(run):
    assert run.noted == run.secrets["stdio"]
    headers, body = next((headers, body) for kind, _, headers, body in run.heard if kind == "hook")
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    signature = base64.b64encode(hmac.digest(run.secrets["hook"].encode(), signed, "sha256")).decode()
    assert headers["webhook-signature"] == f"v1,{signature}"


def test_the_search_finds_what_was_planted_in_every_source(run):
    assert set(run.found(CANARY)) == set(run.sources) == set(SOURCES)
    assert {"folder", "backup"} <= set(run.found(PACKED))
    assert ('"level":"trace"' if run.form == "json" else " TRACE ") in run.log


@pytest.mark.parametrize("name", [*GIVEN, *MADE, *SLIPS])
def test_the_secret_is_nowhere(run, name):
    found = run.found(run.secrets[name])
    assert not found, "\n".join(f"{source}: {words}" for source, words in found.items())
