"""Three nodes on loopback, which every test shares. WARDROOM_BIN names another binary than the release build."""

import itertools
import os
from dataclasses import dataclass

import pytest
from acme import network
from harness import KEY
from world import World

from cluster import ENV, serving, voters

# Nothing here leaves this machine.
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "*"
ENV.update(HF_HUB_OFFLINE="1", NO_PROXY="*", WARDROOM_SECRET_PARTNER="a-partner-secret", WARDROOM_SECRET_OWN=KEY)


@dataclass
class Site:
    members: list
    world: str

    def __post_init__(self):
        self.urls = [f"http://{member.address}" for member in self.members]
        self.turns = itertools.cycle(self.urls)
        self.call = self.members[0].call

    def url(self):
        """Each node in turn."""
        return next(self.turns)

    def key(self, role="member", **more):
        return self.call("POST", "/v1/keys", {"role": role, "scope": "acme"} | more)["key"]

    def apply(self, tools=None):
        self.call("PUT", "/v1/networks/acme", network(self.world, tools))


@pytest.fixture(scope="session")
def three_nodes():
    with serving(World) as world, voters() as members:
        site = Site(members, world)
        site.apply()
        site.call("POST", "/v1/knowledge", {"scope": "acme", "title": "Kettles", "text": "A kettle costs 12 euros."})
        yield site


@pytest.fixture
def site(three_nodes):
    for record in (World.script, World.prompts, World.tool_calls):
        record.clear()
    return three_nodes


@pytest.fixture
def anyio_backend():
    return "asyncio"
