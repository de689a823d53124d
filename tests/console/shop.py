"""The example's bicycle shops on a real node, with a scripted model and tools."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, ClassVar

from harness import Node, example_with_server
from world import Reply, World, call

from cluster import ENV, Member, serving, until

# Nothing here leaves this machine.
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "*"
ENV.update(HF_HUB_OFFLINE="1", NO_PROXY="*")

Position = tuple[float, float]

NETWORK = "/v1/networks/harbour"
RENTALS, REPAIRS, PARK = "harbour/downtown/rentals", "harbour/downtown/repairs", "harbour/park/rentals"
IN_DOWNTOWN, IN_PARK, AT_SEA = (-73.995, 40.716), (-73.975, 40.775), (-74.0, 40.76)
PIER, AT_PIER = "harbour/downtown/pier", (-74.0076, 40.7038)
# A reply, or what makes one from the last message.
Part = Reply | Callable[[str], Reply]
MARKUP = "<img src=x onerror=alert(1)>"
CALENDAR = {"slot": "1h", "resources": {"stand": {"name": "Repair stand"}, "fitter": {"name": "Bike fitting"}}}
CANCELLING = [call("cancel_booking", booking_number="B-1042")]


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.lower()))


class Clerk(World):
    """Follows the part whose cue is in the last message or the goal. With none, it quotes what its room knows.

    Cards run side by side, so their replies cannot stand in one script.
    """

    parts: ClassVar[dict[str, tuple[Part, ...]]] = {}

    @classmethod
    def on(cls, cue: str, *replies: Part) -> None:
        cls.parts[cue] = replies

    def improvise(self, messages: list[Any]) -> Reply:
        asked = max(at for at, it in enumerate(messages) if it["role"] == "user")
        question, step = messages[asked]["content"], sum(it["role"] == "assistant" for it in messages[asked:])
        # A card's own goal comes before its dependencies' goals.
        if cue := min((cue for cue in self.parts if cue in question), key=question.index, default=None):
            part = self.parts[cue][min(step, len(self.parts[cue]) - 1)]
            return part(messages[-1]["content"]) if callable(part) else part
        known: list[str] = messages[0]["content"].splitlines()
        return max(reversed(known), key=lambda line: len(words(line) & words(question.splitlines()[0])))


@dataclass
class Shop:
    member: Member
    world: str

    def __post_init__(self) -> None:
        self.url, self.call = f"http://{self.member.address}", self.member.call
        with tempfile.TemporaryDirectory() as folder:
            Node(self.url, 0, 0).cli("apply", example_with_server(Path(folder), f"{self.world}/v1"))
        self.example = self.file()
        self.example["tools"]["find_booking"]["http"] = {"url": f"{self.world}/tools/find_booking"}
        self.example["tools"]["cancel_booking"]["http"] = {"url": f"{self.world}/tools/cancel_booking"}
        powers = ["find_booking", "cancel_booking", "person.ask", "artifacts.write", "conversation.staff"]
        self.example["agents"]["assistant"] = {"capabilities": powers}
        self.example["budget"] = {"tokens": 2_000_000, "per": "day"}

    def reset(self) -> None:
        """Leaves only the example, with nothing done in it."""
        self.empty()
        for record in (Clerk.script, Clerk.prompts, Clerk.tool_calls, Clerk.parts):
            record.clear()
        self.apply(self.example)

    def empty(self) -> None:
        for network in self.call("GET", "/v1/networks")["items"]:
            self.call("DELETE", f"/v1/networks/{network['id']}?cancel=true")

    def file(self) -> Any:
        return self.call("GET", NETWORK)

    def apply(self, file: dict[str, Any]) -> Any:
        return self.call("PUT", f"/v1/networks/{file['network']}", file)

    def switch(self, **modules: object) -> None:
        """Gives the whole network these modules and no others, and lets its assistant book."""
        file = self.file() | {"modules": modules, "hours": "mon-sun 09:00-18:00"}
        powers = self.example["agents"]["assistant"]["capabilities"]
        file["agents"]["assistant"] = {"capabilities": powers + ["calendar.book"] * ("calendar" in modules)}
        self.apply(file)

    def key(self, role: str, **more: object) -> Any:
        return self.call("POST", "/v1/keys", {"role": role, "scope": "harbour"} | more)

    def task(self, goal: str, room: str = RENTALS, wait: bool = True, **more: object) -> Any:
        """Makes a card and, by default, waits until it has ended or needs a person."""
        return self.member.submit({"room": room, "goal": goal} | more, "?wait=60s" if wait else "")

    def chat(self, message: str, **more: object) -> Any:
        where = {} if "conversation_id" in more else {"room": RENTALS}
        return self.call("POST", "/v1/chat", {"message": message} | where | more)

    def move(self, positions: dict[str, Position], **more: object) -> None:
        fixes = [{"entity": name, "lon": lon, "lat": lat} | more for name, (lon, lat) in positions.items()]
        assert self.call("POST", f"{NETWORK}/positions", fixes)["dropped"] == 0

    def linger(self, name: str, position: Position) -> None:
        """By its fixes, the entity has been there for 95 seconds."""
        for seconds in [95, 0]:
            self.move({name: position}, time=(datetime.now(UTC) - timedelta(seconds=seconds)).isoformat())

    def route(self, position: Position) -> Any:
        return self.call("GET", f"{NETWORK}/route?lon={position[0]}&lat={position[1]}")["path"]


@contextmanager
def open_shop(*flags: str) -> Iterator[Shop]:
    """One node that can be killed and started again, with the example applied."""
    with serving(Clerk) as world, tempfile.TemporaryDirectory() as folder:
        member = Member("a", Path(folder), flags=list(flags))
        try:
            member.start()
            until("the node is ready", member.is_ready)
            yield Shop(member, world)
        finally:
            member.kill()


def square(west: float, south: float, side: float) -> dict[str, Any]:
    corners = [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]
    return {"type": "Polygon", "coordinates": [[[west + x * side, south + y * side] for x, y in corners]]}
