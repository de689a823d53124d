"""Fills a node with every kind of record. Whatever is still to come is centuries away, so that none of it expires."""

from typing import Any

from acme import DESK, EAST, REPAIRS, WEST, network
from harness import Node
from stage import WORLD, ask, get
from world import Stall, World, call

from cluster import until

NETWORK, GATE = "/v1/networks/acme", "acme/east/gate"
LATER = "2400-05-01T10:00:00Z"
EVERY_SECOND = {"cron": "* * * * * *", "goal": "Count the stock.", "overlap": "skip"}
LEAP_DAY = EVERY_SECOND | {"cron": "17 3 4 29 2 *", "missed": "skip"}
LAST_WRITE = "the-last-write-before-the-kill"


def network_file(schedule: dict[str, str]) -> dict[str, Any]:
    file: dict[str, Any] = network(WORLD)  # type: ignore[no-untyped-call]
    steps = [
        {"id": "hold", "tool": "book", "args": {"order": "{{ input.order }}"}, "undo": {"tool": "count"}},
        {"id": "ok", "approval": True, "prompt": "Send {{ input.order }}?", "after": ["hold"]},
        {"id": "send", "tool": "count", "args": {"held": "{{ steps.hold.done.order }}"}, "after": ["ok"]},
    ]
    file["workflows"]["ship"] = {"capabilities": ["book", "count"], "steps": steps}
    greet = {"when": "entity.kind == 'tracked'", "cooldown": "1h", "do": [{"say": "Hello, {{ entity.id }}."}]}
    file["communities"][1]["rooms"] += [
        {"id": "stock", "topics": ["shelf"], "schedules": {"count": schedule}},
        {
            "id": "gate",
            "area": {"circle": EAST | {"radius_m": 100}},
            "live": {"greeter": {"hz": 10, "intents": {"greet": greet}}},
        },
    ]
    return file | {
        "timezone": "Europe/Berlin",
        "budget": {"tokens": 1_000_000, "per": "total"},
        "presence": {"timeout": "1h"},
        "knowledge": [{"title": "Returns", "text": "Unopened parcels come back free."}],
        "webhooks": {"hook": {"url": f"{WORLD}/tools/hook", "secret": {"secret": "HOOK"}, "events": ["task.failed"]}},
        "modules": {
            "brand": {"name": "Acme", "greeting": "Ask us."},
            "calendar": {"resources": ["stand"]},
            "campaigns": True,
            "social": True,
        },
    }


class Business:
    def __init__(self) -> None:
        self.keys: dict[str, str] = {}
        self.tasks: dict[str, str] = {}
        self.feed = ""
        # The GET requests that show the records, each with the name of its key.
        self.requests: list[tuple[str, str]] = []

    def show(self, *paths: str, key: str = "root") -> None:
        self.requests += [(key, path) for path in paths]

    def open(self, it: Node) -> None:
        it.call("PUT", f"{NETWORK}?message=Opening", network_file(EVERY_SECOND))
        until("the schedule fires", lambda: it.call("GET", "/v1/tasks?network=acme")["items"])
        it.call("PUT", f"{NETWORK}?message=Count+less+often", network_file(LEAP_DAY))
        for task in it.call("GET", "/v1/tasks?network=acme")["items"]:
            it.call("GET", f"/v1/tasks/{task['id']}?wait=60s")
        parts = ["", "/versions", "/versions/1", "/map", "/workflows", "/schedules", "/webhooks", "/budgets"]
        parts += ["/brand", "/communities", "/events?limit=1000", "/usage?from=2000-01-01&to=2400-01-01"]
        self.show(*(NETWORK + part for part in parts), f"{NETWORK}/route?lon=11.5&lat=50.5")
        self.show("/v1/networks", "/v1/rooms?network=acme", f"/v1/rooms/{DESK}")
        for fill in [self.make_keys, self.talk, self.work, self.move, self.use_modules]:
            fill(it)

    def make_keys(self, it: Node) -> None:
        keys: dict[str, dict[str, Any]] = {
            "admin": {"role": "admin", "expires": LATER},
            "member": {"role": "member", "scope": "acme/west", "audience": ["staff"], "capabilities": ["book"]},
            "guest": {"budget": {"tokens": 9000, "per": "total"}, "rate": {"requests": 600, "per": "minute"}},
            "phone": {"entity": "van-7"},
            "revoked": {},
        }
        for name, fields in keys.items():
            made = it.post("/v1/keys", {"role": "guest", "scope": "acme", "name": name} | fields)
            self.keys[name] = made["key"]
            self.show("/v1/me", key=name)
        it.delete(f"/v1/keys/{made['id']}")
        self.show("/v1/keys")
        for name in ["member", "guest"]:
            self.show("/v1/rooms?network=acme", "/v1/conversations?network=acme", key=name)

    def talk(self, it: Node) -> None:
        kettles = it.post("/v1/knowledge", {"scope": "acme", "title": "Kettles", "text": "A kettle costs 12 euros."})
        it.post(
            "/v1/knowledge", {"scope": "acme/west", "title": "薪水", "text": "Payday is Friday.", "audience": ["staff"]}
        )
        World.says([call("remember", text="Likes tea.")], "Twelve euros.")
        chat = it.post("/v1/chat", {"room": DESK, "user": "customer-7", "message": "What does a kettle cost?"})
        path = f"/v1/conversations/{chat['conversation_id']}"
        it.post(f"{path}/transfer", {"room": REPAIRS, "reason": "It leaks."})
        it.post(f"{path}/mode", {"mode": "human", "reason": "It is urgent."})
        it.post(f"{path}/messages", {"content": "We will mend it."})
        it.post("/v1/chat", {"location": WEST, "message": "Hello."})
        self.show("/v1/knowledge?scope=acme", f"/v1/knowledge/{kettles['id']}", "/v1/conversations?network=acme")
        self.show(path, f"{path}/messages", "/v1/memories?network=acme&user=customer-7")

    def task(self, it: Node, name: str, state: str, **card: Any) -> None:
        wait = "?wait=60s" if state in ("done", "failed", "waiting") else ""
        task = it.post(f"/v1/tasks{wait}", {"room": DESK} | card)
        if state == "cancelled":
            task = it.post(f"/v1/tasks/{task['id']}/cancel", {})
        assert task["state"] == state, task
        self.tasks[name] = task["id"]
        self.show(f"/v1/tasks/{task['id']}/journal")

    def work(self, it: Node) -> None:
        World.says([call("save_artifact", name="prices.txt", content="Kettle: 12")], "Saved.")
        self.task(it, "done", "done", goal="List the prices.", acceptance=["Has a kettle."], priority=3)
        self.task(it, "failed", "failed", workflow="ship", input={})
        self.task(it, "cancelled", "cancelled", goal="Never mind.", not_before=LATER)
        self.task(it, "queued", "queued", goal="Dust the shelves.", not_before=LATER, budget={"tokens": 50_000})
        World.says([call("refund", order="A7")])
        self.task(it, "approval", "waiting", goal="Refund order A7.")
        World.says([call("ask_person", question="Which colour?")])
        self.task(it, "question", "waiting", goal="Paint the door.")
        self.task(it, "blocked", "blocked", goal="Confirm the refund.", depends_on=[self.tasks["approval"]])
        self.show("/v1/tasks?network=acme", f"/v1/tasks/{self.tasks['done']}/artifacts/prices.txt")
        self.show(f"/v1/tasks/{self.tasks['approval']}/dependents")

    def move(self, it: Node) -> None:
        it.call("POST", f"{NETWORK}/positions", [{"entity": "van-7"} | WEST, {"entity": "walker"} | EAST])
        until("the walker is greeted", lambda: it.call("GET", f"{NETWORK}/events?type=agent.said")["items"])
        # It would be greeted again once the cooldown had passed.
        it.delete(f"{NETWORK}/entities/walker")
        until("the tick is recorded", lambda: "Hello, walker" in get(it, f"{NETWORK}/recording").text)
        it.post("/v1/signals", {"room": "acme", "signals": {"weather": "rain"}})
        self.show(f"{NETWORK}/entities/van-7", f"/v1/signals?room={GATE}")

    def use_modules(self, it: Node) -> None:
        post = it.post("/v1/posts", {"room": DESK, "text": "Open late."})["id"]
        it.post("/v1/posts", {"reply_to": post, "text": "Until ten."})
        it.post(f"/v1/posts/{post}/reactions", {"reaction": "👍"})
        it.call("PATCH", f"/v1/posts/{post}", {"pinned": True})
        booking = it.post("/v1/bookings", {"room": DESK, "start": LATER, "name": "A customer"})["id"]
        self.feed = it.post("/v1/calendar-feeds", {"room": DESK})["path"]
        it.post("/v1/subscriptions", {"room": DESK, "user": "customer-7"})
        it.post("/v1/subscriptions", {"room": DESK, "user": "customer-8"})
        assert ask(it, "POST", "/v1/opt-outs", json={"room": "acme", "user": "customer-8"}).is_success
        sale = it.post("/v1/campaigns", {"room": DESK, "title": "Sale", "text": "Kettles."})["id"]
        it.post(f"/v1/campaigns/{sale}/approve", {})
        until("it is sent", lambda: it.call("GET", f"/v1/campaigns/{sale}")["state"] == "done")
        it.post("/v1/campaigns", {"room": DESK, "title": "Jubilee", "text": "Cake.", "at": LATER})
        self.show(f"/v1/posts?room={DESK}", f"/v1/posts/{post}/replies", f"/v1/bookings/{booking}")
        self.show(f"/v1/bookings?room={DESK}", f"/v1/calendar-feeds?room={DESK}", f"/v1/campaigns?room={DESK}")
        self.show("/v1/subscriptions?room=acme", "/v1/inbox?room=acme&user=customer-7")

    def start_night_shift(self, it: Node) -> None:
        """What moves on by itself is in a network of its own, whose replies are not recorded."""
        models = {"default": {"provider": "openai", "base_url": f"{WORLD}/v1", "model": "any"}}
        home = {"id": "home", "area": {"circle": WEST | {"radius_m": 500}}}
        file = {"network": "night", "embeddings": "none", "models": models, "communities": [home]}
        it.call("PUT", "/v1/networks/night", file)
        it.post("/v1/rooms", {"path": "night/home/fair", "ttl": "1d", "area": {"circle": WEST | {"radius_m": 50}}})
        World.says(stall := Stall())
        self.tasks["running"] = it.post("/v1/tasks", {"room": "night/home/lobby", "goal": "Keep watch."})["id"]
        until("the model is called", stall.reached.is_set)

    def write_last(self, it: Node) -> None:
        """Writes that the kill finds only in the log."""
        self.task(it, "workflow", "waiting", workflow="ship", input={"order": "B2"})
        it.post("/v1/signals", {"room": GATE, "signals": {"note": LAST_WRITE}})
