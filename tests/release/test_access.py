"""Every route, MCP tool and A2A method with every kind of key, against the table in access.txt."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from http.client import HTTPConnection
from select import select

import httpx
import pytest
from a2a.types import a2a_pb2
from acme import DESK
from harness import KEY, ROOT, node
from pair import pair
from records import NOTICE, NUMBERS, PRIVATE, Clerk, Records, whole_network
from walk import fill, read_table, send

from cluster import PATIENCE_S, serving

TABLE = read_table()
STAFF, GUESTS = ("member", "admin", "operator"), ("visitor", "guest")
# In the order in which they are made. A room's guests read its posts, and the sources of their replies.
SHARED_IDS = ["document", "post"]
PRIVATE_IDS = [
    "conversation",
    "trace",
    "memory",
    "task",
    "asking_task",
    "cancelled_task",
    "workflow_task",
    "key",
    "entity",
    "hidden_post",
    "booking",
    "feed",
    "campaign",
    "waiting_campaign",
    "inbox_message",
    "user",
    "guests_conversation",
    "guests_memory",
]
CORNER = {"circle": {"lon": 10.1, "lat": 50.1, "radius_m": 50}}
# A connection for each request, so that no answer depends on the one before.
FRESH = httpx.Limits(max_keepalive_connections=0)
# Replies that change with the clock, or with any request.
RESTLESS = re.compile(r"/metrics|/v1/cluster|/slots|/calendars/|/trace")
CLOCKS = re.compile(r'"dwell_s":[\d.]+')


class Targets(Records):
    """What the table's `$NAME` stands for. Each instance has an end user of its own."""

    corner = json.dumps(CORNER)

    def __init__(self, call, guests_call, file):
        self.user, self.guests, self.file = f"customer-{next(NUMBERS):04}", Records(guests_call), file
        super().__init__(call, {"user": self.user})

    @property
    def new_name(self):
        return f"new-{next(NUMBERS)}"

    @property
    def message(self):
        return f'"messageId": "{self.new_name}", "role": "ROLE_USER", "parts": [{{"text": "That one."}}]'

    @property
    def renamed_file(self):
        return json.dumps(self.file | {"name": self.new_name})

    @property
    def file_with_a_new_url(self):
        return json.dumps(self.file).replace("/tools/book", "/tools/elsewhere")

    @property
    def link(self):
        return self.make("/v1/sign-in-links")["token"]

    @property
    def feed_token(self):
        return self.feed_made["path"].removeprefix("/calendars/")

    @property
    def approval(self):
        return self.call("GET", f"/v1/tasks/{self.task}")["waiting"][0]["id"]

    @property
    def question(self):
        return self.call("GET", f"/v1/tasks/{self.asking_task}")["waiting"][0]["id"]

    @property
    def guests_conversation(self):
        return self.guests.chat["conversation_id"]

    @property
    def guests_memory(self):
        return self.guests.memory

    @cached_property
    def pop_up(self):
        return self.make("/v1/rooms", path=f"acme/west/{self.new_name}", ttl="1h", area=CORNER)["path"]


def gist(answer):
    """An A2A error ends in the time."""
    return f"""{answer.status} {answer.text.partition(',"data":')[0]}"""


@dataclass
class Walk:
    http: httpx.Client
    file: dict
    answers: dict = field(default_factory=dict)
    # The answers to the same refused requests, had the record not existed.
    absences: dict = field(default_factory=dict)
    views: dict = field(default_factory=dict)

    def caller(self, key):
        def call(method, path, body=None):
            answer = send(self.http, key, f"{method} {path} {'' if body is None else json.dumps(body)}")
            assert answer.status < 300, answer
            return json.loads(answer.text)

        return call

    def prepare(self):
        root = self.caller(KEY)

        def key(role, scope, **more):
            return root("POST", "/v1/keys", {"role": role, "scope": scope} | more)["key"]

        root("PUT", "/v1/networks/acme", self.file)
        root("PUT", "/v1/networks/rival", {"network": "rival", "embeddings": "none", "modules": self.file["modules"]})
        self.keys = {
            "none": None,
            "phone": key("guest", "acme", entity="bike"),
            "visitor": self.caller(None)("POST", "/v1/networks/acme/visits")["key"],
            "guest": key("guest", "acme"),
            "member": key("member", "acme"),
            "east": key("member", "acme/east"),
            "admin": key("admin", "acme"),
            "operator": KEY,
            "rival": key("admin", "rival"),
        }
        self.authors = self.caller(key("admin", "acme")), self.caller(key("guest", "acme"))
        self.records = Targets(*self.authors, self.file)
        self.ids = {name: getattr(self.records, name) for name in [*SHARED_IDS, *PRIVATE_IDS, "pop_up"]}
        self.records.make("/v1/signals", room=DESK, signals={"note": PRIVATE})

    def look(self, when):
        """All that the operator can read."""
        reads = [fill(row.request, self.records) for row in TABLE if row.request.startswith("GET /v1/")]
        steady = [request for request in reads if not RESTLESS.search(request)]
        self.views[when] = {request: CLOCKS.sub("", send(self.http, KEY, request).text) for request in steady}

    def ask(self, row, who, records):
        self.answers[row, who] = send(self.http, self.keys[who], fill(row.request, records))
        return self.answers[row, who].request

    def run(self):
        cells = [(row, who, cell) for row in TABLE for who, cell in row.cells]
        writes = [(row, who) for row, who, cell in cells if cell != "." and not row.is_read]
        self.look("at first")
        for row, who, cell in cells:
            if (row, who) not in writes:
                request = self.ask(row, who, self.records)
                for real in self.ids.values() if cell == "." else []:
                    if "_" in real and real in request:
                        absent = real[:-4] + "0000"
                        answer = send(self.http, self.keys[who], request.replace(real, absent))
                        self.absences[row, who] = (real, gist(answer).replace(absent, real))
        self.look("after the refusals")
        # A write that is allowed gets records of its own. The last removes the network.
        for row, who in writes:
            if (row, who) == writes[-1]:
                self.look("at last")
            self.ask(row, who, Targets(*self.authors, self.file))

    def may_read(self, who, record):
        reads = (row for row in TABLE if row.is_read and dict(row.cells)[who] == "Y")
        return any(record in self.answers[row, who].request for row in reads)

    def hidden_from(self, who):
        private = [PRIVATE, "DESK-FACT", "Hidden Vault", *(self.ids[name] for name in PRIVATE_IDS)]
        shared = [NOTICE, "acme/west", *(self.ids[name] for name in SHARED_IDS)]
        return private + ([] if who in GUESTS else shared) + (["acme/"] if who in ("none", "rival") else [])


@pytest.fixture(scope="module")
def walk():
    with (
        serving(Clerk) as world,
        pair({"WARDROOM_SECRET_HOOK": "a-secret"}) as (voter, _),
        httpx.Client(base_url=f"http://{voter.address}", timeout=PATIENCE_S, trust_env=False, limits=FRESH) as http,
    ):
        Clerk.script.clear()
        it = Walk(http, whole_network(world))
        it.prepare()
        it.run()
    return it


def operators_reply(walk, request):
    return json.loads(next(walk.answers[row, "operator"].text for row in TABLE if row.request.startswith(request)))


def named(protocol):
    return {row.request.split()[1] for row in TABLE if row.request.startswith(protocol)}


def test_every_route_has_a_row(walk):
    paths = operators_reply(walk, "GET /openapi.json")["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    console = re.findall(r'\.route\("([^"]+)", (\w+)\(', (ROOT / "node/src/gateway/console.rs").read_text())
    assert console
    routes |= {f"{method.upper()} {path}" for path, method in console}

    def route_of(request):
        """As in a router, a fixed segment goes before a blank. With none, the row would be refused for no good reason."""
        line = " ".join(request.split()[:2]).split("?")[0]
        patterns = {it: re.sub(r"{\w+}", "[^/]+", re.sub(r"{(path|\*\w+)}", ".+", it)) for it in routes}
        return min((it for it in routes if re.fullmatch(patterns[it], line)), key=lambda it: it.count("{"))

    assert {route_of(row.request) for row in TABLE if not row.request.startswith(("MCP", "A2A"))} == routes


def test_every_mcp_tool_and_a2a_method_has_a_row(walk):
    assert named("MCP") == {tool["name"] for tool in operators_reply(walk, "POST /mcp")["result"]["tools"]}
    assert named("A2A") == set(a2a_pb2.DESCRIPTOR.services_by_name["A2AService"].methods_by_name)


@pytest.mark.parametrize("row", TABLE, ids=lambda row: row.request)
def test_each_key_may_do_what_the_table_says_and_learns_no_more(walk, row):
    faults = []
    for who, cell in row.cells:
        answer = walk.answers[row, who]
        wanted = (101, 200, 201, 202, 204) if cell != "." else (401,) if who == "none" else (403, 404)
        if answer.status not in wanted:
            faults.append(f"{who} gets {answer.status}: {answer.text[:300]}")
        record, if_absent = walk.absences.get((row, who), (None, None))
        if record and gist(answer) != if_absent and not walk.may_read(who, record):
            faults.append(f"{who} can tell that it exists: {gist(answer)}, against {if_absent}")
        # A feed's token is a key of its own.
        if "$feed_token" not in row.request and (who not in STAFF or cell != "Y"):
            shown = [it for it in walk.hidden_from(who) if it in answer.text and it not in answer.request]
            # The staff know the network's places.
            shown = [it for it in shown if who not in STAFF or it != "acme/west"]
            faults += [f"{who} is shown {shown}: {answer.text[:300]}"] if shown else []
        elif cell == "Y" and "o" in dict(row.cells).values():
            is_shown = any(it in answer.text for it in [*walk.hidden_from("rival"), '"acme"'])
            faults += [] if is_shown else [f"{who} is shown nothing: {answer.text[:300]}"]
    assert not faults, "\n".join(faults)


def test_refusals_and_reads_change_nothing(walk):
    assert PRIVATE in json.dumps(walk.views["at first"])
    assert walk.views["after the refusals"] == walk.views["at first"]


def test_the_records_outlast_the_whole_walk(walk):
    # Later subscribers widen a campaign's reach, and later campaigns fill an inbox.
    steady = [it for it in walk.views["at first"] if not re.search("/reach|/inbox", it)]
    own = [it for it in steady if any(id in it for id in walk.ids.values())]
    assert len(own) > 10
    assert {it: walk.views["at last"][it] for it in own} == {it: walk.views["at first"][it] for it in own}


def test_a_refusal_that_comes_before_the_body_does_not_cost_the_next_request():
    with node() as it:
        connection = HTTPConnection(it.url.removeprefix("http://"), timeout=PATIENCE_S)
        connection.putrequest("POST", "/v1/chat")
        connection.putheader("Content-Length", "2")
        connection.endheaders()
        # The node may answer now, or wait for the body. If it says that it closes, the client connects again.
        select([connection.sock], [], [], 0.5)
        connection.send(b"{}")
        with connection.getresponse() as refusal:
            assert (refusal.status, json.load(refusal)["code"]) == (401, "unauthorized")
        connection.request("GET", "/healthz")
        assert connection.getresponse().status == 200
