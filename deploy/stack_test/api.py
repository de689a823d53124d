"""The cluster's HTTP API, through the ports that the stack publishes on loopback."""

import http.client
import itertools
import json
import uuid
from typing import Any

from waiting import Unavailable, expect, until

# A node that is cut off never answers, so a client must give up on it and try another.
TIMEOUT_S = 3.0


class Api:
    def __init__(self, ports: dict[str, int], key: str, timeout_s: float = TIMEOUT_S) -> None:
        self.ports = ports
        self.key = key
        self.timeout_s = timeout_s
        self.turns = itertools.cycle(ports)

    def send(self, node: str, method: str, path: str, body: Any = None, once: str = "") -> tuple[int, str]:
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        headers |= {"Idempotency-Key": once} if once else {}
        connection = http.client.HTTPConnection("127.0.0.1", self.ports[node], timeout=self.timeout_s)
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(f"{node}: {error!r}") from error
        finally:
            connection.close()

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """Tries the nodes in turn, under one idempotency key, until one of them answers."""
        once = uuid.uuid4().hex if method == "POST" else ""

        def answer() -> tuple[int, str]:
            status, text = self.send(next(self.turns), method, path, body, once)
            if status >= 500:
                raise Unavailable(text)
            return status, text

        status, text = until(f"{method} {path} is answered", answer)
        expect(status < 300, f"{method} {path} was refused: {text}")
        return json.loads(text) if text else None

    def items(self, path: str) -> list[Any]:
        """A whole list. The path must have a query."""
        page = self.call("GET", path)
        items = list(page["items"])
        while page["next"]:
            page = self.call("GET", f"{path}&cursor={page['next']}")
            items += page["items"]
        return items

    def statuses(self) -> dict[str, str]:
        return {node["name"]: node["status"] for node in self.call("GET", "/v1/cluster")["nodes"]}

    def leader(self) -> str:
        return str(until("there is a leader", lambda: self.call("GET", "/v1/cluster")["leader"]))

    def settle(self) -> None:
        """Waits until every node is up, and ready on its own port."""
        until("every node is up", lambda: self.statuses() == dict.fromkeys(self.ports, "up"))
        until("every node is ready", lambda: all(self.send(node, "GET", "/readyz")[0] == 200 for node in self.ports))
