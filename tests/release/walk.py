"""Reads access.txt, and sends its requests over HTTP, MCP and A2A."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

# What a refusal in MCP or A2A would be over HTTP.
STATUSES = {"[forbidden]": 403, "[not_found]": 404, '"code":-32003': 403}
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@dataclass(frozen=True)
class Row:
    request: str
    cells: tuple[tuple[str, str], ...]

    @property
    def is_read(self) -> bool:
        return bool(
            re.match(r"GET |MCP (route|list|get|search)|A2A (Get|List|Subscribe)|POST /(mcp|a2a)", self.request)
        )


@dataclass(frozen=True)
class Answer:
    request: str
    status: int
    text: str


def read_table() -> list[Row]:
    lines = Path(__file__).with_name("access.txt").read_text().splitlines()
    heading, *rows = [line for line in lines if line and not line.startswith("#")]
    keys = heading.split()[:-1]
    split = [row.split(maxsplit=len(keys)) for row in rows]
    return [Row(request, tuple(zip(keys, cells, strict=True))) for *cells, request in split]


def fill(request: str, records: Any) -> str:
    return re.sub(r"\$(\w+)", lambda name: getattr(records, name[1]), request)


def send(http: httpx.Client, key: str | None, request: str) -> Answer:
    """Of a stream, it reads the first event."""
    method, target, body = [*request.split(maxsplit=2), ""][:3]
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
    if method in ("MCP", "A2A"):
        params = json.loads(body)
        name, params = ("tools/call", {"name": target, "arguments": params}) if method == "MCP" else (target, params)
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": name, "params": params})
        method, target = "POST", f"/{method.lower()}"
    headers |= {
        "mcp": {"Accept": "application/json, text/event-stream"},
        "visits": {"Origin": str(http.base_url).rstrip("/")},
        "socket": UPGRADE,
    }.get(target.split("/")[-1], {})
    with http.stream(method, target, content=body, headers=headers) as reply:
        if reply.headers.get("Content-Type", "").startswith("text/event-stream"):
            text = next(line for line in reply.iter_lines() if line.startswith("data:")).removeprefix("data:")
        else:
            text = reply.read().decode(errors="replace")
    status = reply.status_code
    if target in ("/mcp", "/a2a") and status == 200:
        result = json.loads(text).get("result")
        if result is None or result.get("isError"):
            status = next((status for mark, status in STATUSES.items() if mark in text), 422)
    return Answer(request, status, text)
