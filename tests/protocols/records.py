"""A record of every kind in the network `acme`, each made when it is first named."""

import itertools
import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from acme import DESK, PLAIN, WEST, network
from world import Reply, World, call

from cluster import until

# The words of the records that are for their owner and the staff, and of those that the room's guests may read too.
PRIVATE, NOTICE = "PRIVATE-WORDS", "NOTICE-WORDS"
NUMBERS = itertools.count(1)
TOMORROW = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) + timedelta(days=1)
WISHES = {
    "Remember me.": [call("remember", text=f"Likes tea. {PRIVATE}")],
    "Refund it.": [call("save_artifact", name="a.txt", content=PRIVATE), call("refund", order=PRIVATE)],
    "Ask me.": [call("ask_person", question=f"Which one? {PRIVATE}")],
}


class Clerk(World):
    """With no script, it calls the tools that these records need."""

    def improvise(self, messages: list[Any]) -> Reply:
        last = json.dumps(messages[-1]) if messages[-1]["role"] == "user" else ""
        return next((calls for wish, calls in WISHES.items() if wish in last), super().improvise(messages))


def whole_network(world: str) -> Any:
    """`acme` with every module, a schedule and a webhook, whose secret is `HOOK`."""
    file = network(world)  # type: ignore[no-untyped-call]
    file["webhooks"] = {"hook": {"url": f"{world}/tools/hook", "secret": {"secret": "HOOK"}, "events": ["task.failed"]}}
    # While the tests run, no entity is forgotten and the schedule does not fall due.
    file["presence"] = {"timeout": "24h"}
    far_month = (TOMORROW + timedelta(days=183)).month
    file["communities"][0]["rooms"][0]["schedules"] = {"yearly": {"cron": f"0 0 1 {far_month} *", "goal": "Count."}}
    file["communities"][0]["rooms"][1]["modules"] = {"campaigns": {"approval": True}}
    # The scripted model speaks only OpenAI's protocol, so any other's room would be a 502.
    file["models"]["other"] = file["models"]["default"]
    file["modules"] = {
        "brand": {"logo": "data:image/svg+xml;base64,PHN2Zy8+", "visitors": {"requests_per_minute": 10_000}},
        "calendar": {"resources": ["stand"]},
        "campaigns": {"approval": False},
        "social": True,
    }
    return file


class Records:
    """Each property is a record's id. `call` makes them, for itself or for the end user in `owner`."""

    def __init__(self, call: Callable[..., Any], owner: dict[str, str] | None = None) -> None:
        self.call, self.owner = call, owner or {}
        self.query = "".join(f"&{name}={value}" for name, value in self.owner.items())

    def make(self, path: str, /, **body: object) -> Any:
        return self.call("POST", path, body)

    def make_own(self, path: str, **body: object) -> Any:
        return self.make(path, room=DESK, **self.owner, **body)

    def latest(self, path: str) -> Any:
        return until(f"{path} has one", lambda: self.call("GET", f"{path}?limit=1{self.query}")["items"])[0]["id"]

    @property
    def free_slot(self) -> str:
        return (TOMORROW + timedelta(hours=next(NUMBERS))).isoformat()

    @cached_property
    def document(self) -> Any:
        title, text = f"Kettles {next(NUMBERS)}", f"A kettle costs 12 euros. {PRIVATE}"
        return self.make("/v1/knowledge", scope="acme/west", title=title, text=text)["id"]

    @cached_property
    def chat(self) -> Any:
        return self.make_own("/v1/chat", message=f"Remember me. What does a kettle cost? {PRIVATE}")

    @cached_property
    def conversation(self) -> Any:
        self.make(f"/v1/conversations/{self.chat['conversation_id']}/transfer", room=PLAIN, reason=PRIVATE)
        return self.chat["conversation_id"]

    @cached_property
    def trace(self) -> Any:
        return self.chat["trace_id"]

    @cached_property
    def memory(self) -> Any:
        return self.chat and self.latest("/v1/memories")

    @cached_property
    def task(self) -> Any:
        """It has the artifact `a.txt` and a dependent, and waits for an approval."""
        task = self.make_own("/v1/tasks?wait=60s", goal=f"Refund it. {PRIVATE}")["id"]
        self.make_own("/v1/tasks", goal=f"Follow it up. {PRIVATE}", depends_on=[task])
        return task

    @cached_property
    def asking_task(self) -> Any:
        return self.make_own("/v1/tasks?wait=60s", goal=f"Ask me. {PRIVATE}")["id"]

    @cached_property
    def cancelled_task(self) -> Any:
        return self.make(f"/v1/tasks/{self.make_own('/v1/tasks', goal=PRIVATE, not_before='1h')['id']}/cancel")["id"]

    @cached_property
    def workflow_task(self) -> Any:
        return self.make_own("/v1/tasks?wait=60s", workflow="tally", input={"n": 1})["id"]

    @cached_property
    def key(self) -> Any:
        return self.make("/v1/keys", role="guest", scope="acme/west", name=PRIVATE, budget={"tokens": 5})["id"]

    @cached_property
    def entity(self) -> str:
        name = f"van-{next(NUMBERS):04}"
        self.call("POST", "/v1/networks/acme/positions", [{"entity": name, "attributes": {"load": PRIVATE}, **WEST}])
        return name

    @cached_property
    def post(self) -> Any:
        post = self.make("/v1/posts", room=DESK, text=f"Open late. {NOTICE}")["id"]
        self.make("/v1/posts", reply_to=post, text=f"Until ten. {NOTICE}")
        return post

    @cached_property
    def hidden_post(self) -> Any:
        post = self.make("/v1/posts", room=DESK, text=PRIVATE)["id"]
        return self.call("PATCH", f"/v1/posts/{post}", {"state": "hidden"})["id"]

    @cached_property
    def booking(self) -> Any:
        return self.make_own("/v1/bookings", start=self.free_slot, note=PRIVATE)["id"]

    @cached_property
    def feed_made(self) -> Any:
        return self.make("/v1/calendar-feeds", room=DESK)

    @cached_property
    def feed(self) -> Any:
        return self.feed_made["id"]

    @cached_property
    def campaign(self) -> Any:
        """It has been sent to the owner."""
        self.make_own("/v1/subscriptions")
        campaign = self.make("/v1/campaigns", room=DESK, title="Sale", text=PRIVATE)["id"]
        until("it is sent", lambda: self.call("GET", f"/v1/campaigns/{campaign}")["state"] == "done")
        return campaign

    @cached_property
    def waiting_campaign(self) -> Any:
        return self.make("/v1/campaigns", room=PLAIN, title="Sale", text=PRIVATE)["id"]

    @cached_property
    def inbox_message(self) -> Any:
        return self.campaign and self.latest("/v1/inbox")
