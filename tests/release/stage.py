"""A node whose model, tools and webhook have the same address on every run, so that a data folder can name them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
from harness import KEY, Node, node
from world import World

from cluster import PATIENCE_S, serving

# No such host can exist. The scripted server is the node's proxy, and answers for it.
WORLD = "http://world.invalid"


class Proxy(World):
    def do_POST(self) -> None:
        self.path = self.path.removeprefix(WORLD)
        super().do_POST()


@contextmanager
def staged(data: Path) -> Iterator[Node]:
    with serving(Proxy) as url:
        env = {"HTTP_PROXY": url, "http_proxy": url, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        with node(data, env | {"HF_HUB_OFFLINE": "1", "WARDROOM_SECRET_HOOK": "a-secret-for-the-hook"}) as it:
            yield it


def ask(it: Node, method: str, path: str, key: str = KEY, **request: Any) -> httpx.Response:
    """The reply, whatever its status."""
    headers = {"Authorization": f"Bearer {key}"} | request.pop("headers", {})
    return httpx.request(method, it.url + path, headers=headers, timeout=PATIENCE_S, trust_env=False, **request)


def get(it: Node, path: str, key: str = KEY) -> httpx.Response:
    return ask(it, "GET", path, key)
