"""Measures what tracing costs a node, and that a collector which is gone or hung costs it nothing more. Linux only.

One node of each kind runs side by side. They take turns at short rounds of chat, so that all meet the same noise.
"""

import http.client
import json
import socket
import statistics
import time
from contextlib import ExitStack

from harness import KEY, free_port, node

from cluster import Model, serving

ROUNDS, TURNS = 20, 200


class Collector(Model):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


def send(connection: http.client.HTTPConnection, method: str, path: str, body: object) -> float:
    began = time.perf_counter()
    connection.request(method, path, json.dumps(body).encode(), {"Authorization": f"Bearer {KEY}"})
    reply = connection.getresponse()
    text = reply.read()
    if reply.status != 200:
        raise SystemExit(text)
    return time.perf_counter() - began


def main() -> None:
    with ExitStack() as stack:
        model = {"provider": "openai", "base_url": stack.enter_context(serving()), "model": "any"}
        hung = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT"
        kinds = {
            "no spans": {"WARDROOM_RECENT_SPANS": "0", "OTEL_TRACES_SAMPLER": "always_off"},
            "kept in memory": {},
            "and exported": {endpoint: stack.enter_context(serving(Collector))},
            "collector gone": {endpoint: f"http://127.0.0.1:{free_port()}"},
            "collector hung": {endpoint: f"http://127.0.0.1:{hung.getsockname()[1]}"},
        }
        nodes = {kind: stack.enter_context(node(env=env)) for kind, env in kinds.items()}
        connections = {kind: http.client.HTTPConnection(it.url.removeprefix("http://")) for kind, it in nodes.items()}
        for connection in connections.values():
            send(
                connection,
                "PUT",
                "/v1/networks/me",
                {"network": "me", "embeddings": "none", "models": {"default": model}},
            )
        began = {kind: it.cpu_s() for kind, it in nodes.items()}
        times: dict[str, list[float]] = {kind: [] for kind in kinds}
        for _ in range(ROUNDS):
            for kind, connection in connections.items():
                times[kind] += [send(connection, "POST", "/v1/chat", {"message": "hi"}) for _ in range(TURNS)]
        cpu = {kind: it.cpu_s() - began[kind] for kind, it in nodes.items()}
        median = {kind: statistics.median(taken) for kind, taken in times.items()}
        for kind, taken in times.items():
            print(
                f"{kind:15} median {median[kind] * 1000:.2f} ms ({median[kind] / median['no spans']:.2f}x)"
                f"   p99 {statistics.quantiles(taken, n=100)[98] * 1000:.2f} ms"
                f"   CPU {cpu[kind] / cpu['no spans']:.2f}x   {nodes[kind].memory_mb():.0f} MB"
            )


if __name__ == "__main__":
    main()
