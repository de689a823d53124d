"""The official `mcp` client, over HTTP and through `wardroom mcp`, with and without the handshake."""

import json
import subprocess
from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from acme import DESK, EAST, REPAIRS, VAULT
from harness import BINARY
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from world import Stall, World, call

from cluster import PATIENCE_S, free_address

pytestmark = pytest.mark.anyio
WAYS = [("http", "auto"), ("http", "legacy"), ("stdio", "auto"), ("stdio", "legacy")]


@asynccontextmanager
async def connect(site, key=None, way=WAYS[0]):
    key, (transport, mode) = key or site.key(), way

    async def balance(request):
        request.url = httpx2.URL(f"{site.url()}/mcp")

    hooks = {"request": [balance]}
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, event_hooks=hooks, timeout=None) as http:
        server = streamable_http_client(f"{site.url()}/mcp", http_client=http)
        if transport == "stdio":
            env = {"WARDROOM_URL": site.url(), "WARDROOM_KEY": key}
            server = StdioServerParameters(command=str(BINARY), args=["mcp"], env=env)
        async with Client(server, mode=mode, read_timeout_seconds=PATIENCE_S) as client:
            yield client


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


@pytest.mark.parametrize("way", WAYS)
async def test_routing_asking_and_searching(site, way):
    async with connect(site, way=way) as client:
        for tool in (await client.list_tools()).tools:
            fields = [*tool.input_schema["properties"].values(), *tool.output_schema["properties"].values()]
            assert tool.description and all(isinstance(it, dict) for it in fields) and "uint" not in json.dumps(fields)
        assert (await use(client, "route", location=EAST, text="a flat tyre"))["path"] == REPAIRS
        assert DESK in [room["path"] for room in (await use(client, "list_rooms"))["items"]]
        assert "12 euros" in (await use(client, "search_knowledge", room=DESK, query="kettle"))["items"][0]["text"]
        first = await use(client, "ask", room=DESK, message="FIRST")

        async def hear(progress, total, message):
            heard.append(message)

        heard = []
        World.says("one two")
        again = {"conversation_id": first["conversation_id"], "message": "more"}
        assert (await client.call_tool("ask", again, progress_callback=hear)).structured_content["reply"] == "one two"
        with anyio.fail_after(PATIENCE_S):
            while "".join(heard) != "one two":
                await anyio.sleep(0.01)
        assert "FIRST" in World.prompt()


@pytest.mark.parametrize("way", WAYS)
async def test_errors_name_their_cause(site, way):
    async with connect(site, way=way) as client:
        assert "did you mean `acme/west/desk`" in await refusal(client, "ask", room="acme/west/dsk", message="hi")
        assert "`mesage`" in await refusal(client, "ask", room=DESK, mesage="hi")
        assert "outside_network" in await refusal(client, "route", location={"lon": 0, "lat": 0})
        World.says(400)
        assert "model_failed" in await refusal(client, "ask", room=DESK, message="hi")
        with pytest.raises(MCPError, match="no tool `approve`"):
            await client.call_tool("approve", {})


@pytest.mark.parametrize("way", [WAYS[0], WAYS[2], WAYS[3]])
async def test_cancelling_a_call_stops_the_model(site, way):
    World.says(stall := Stall())
    async with connect(site, way=way) as client:
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "ask", {"room": DESK, "message": "hi"})
            assert await anyio.to_thread.run_sync(stall.reached.wait, PATIENCE_S)
            calls.cancel_scope.cancel()
        assert await anyio.to_thread.run_sync(stall.dropped.wait, PATIENCE_S)
        assert (await use(client, "ask", room=DESK, message="again"))["reply"] == "ok"


async def test_tasks_are_made_once_followed_answered_and_cancelled(site):
    async with connect(site) as client:
        World.says([call("ask_person", question="Which colour?")], "Painted.")
        card = {"room": DESK, "goal": "Paint it.", "idempotency_key": "paint"}
        task = await use(client, "create_task", **card, wait_seconds=60)
        assert (await use(client, "create_task", **card))["id"] == task["id"]
        waiting = (await use(client, "list_waiting", limit=1000))["items"]
        [question] = next(it["waiting"] for it in waiting if it["id"] == task["id"])
        assert question["detail"]["question"] == "Which colour?"
        await use(client, "answer_question", id=task["id"], question=question["id"], text="TEAL")
        assert (await use(client, "get_task", id=task["id"], wait_seconds=60))["result"] == "Painted."
        assert "TEAL" in World.prompt("tool")

        assert [it["name"] for it in (await use(client, "list_workflows"))["items"]] == ["tally"]
        task = await use(client, "create_task", room=DESK, workflow="tally", input={"n": 2}, wait_seconds=60)
        assert task["result"] == {"only": {"done": {"n": 2}}}

        later = await use(client, "create_task", room=DESK, goal="Later.", not_before="1h", wait_seconds=1)
        assert (await use(client, "list_tasks", state="queued"))["items"][0]["id"] == later["id"]
        assert (await use(client, "cancel_task", id=later["id"]))["state"] == "cancelled"


async def test_nothing_is_approved_and_a_guest_sees_only_its_own(site):
    async with connect(site) as client:
        World.says([call("refund", order=1)])
        task = await use(client, "create_task", room=DESK, goal="Refund it.", wait_seconds=60)
        said = await refusal(
            client, "answer_question", id=task["id"], question=task["waiting"][0]["id"], text="approve"
        )
        assert "approval" in said and not World.tool_calls
    async with connect(site, site.key("guest")) as guest:
        assert "search_knowledge" not in [tool.name for tool in (await guest.list_tools()).tools]
        assert "forbidden" in await refusal(guest, "search_knowledge", room=DESK, query="kettle")
        assert "not_found" in await refusal(guest, "get_task", id=task["id"])
        assert "not_found" in await refusal(guest, "ask", room=VAULT, message="hi")
        assert (await use(guest, "list_waiting"))["items"] == []


def test_a_wrong_key_or_a_strange_origin_is_turned_away(site):
    def post(**headers):
        reply = httpx2.post(f"{site.url()}/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "ping"}, headers=headers)
        return reply.status_code, reply.json()["code"]

    assert post(Authorization="Bearer wrong") == (401, "unauthorized")
    assert post(Authorization=f"Bearer {site.key()}", Origin="https://example.org") == (403, "forbidden")
    assert post(Authorization=f"Bearer {site.key()}", Accept="text/html") == (406, "not_acceptable")


def test_the_bridge_outlives_bad_lines_and_says_why_a_call_failed(site):
    def replies(url, key, *flags):
        route = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "route"}}
        env, lines = {"WARDROOM_URL": url, "WARDROOM_KEY": key}, f"nonsense\n\n{json.dumps(route)}\n"
        done = subprocess.run([BINARY, "mcp", *flags], env=env, input=lines, capture_output=True, text=True, check=True)
        unread, reply = map(json.loads, done.stdout.splitlines())
        assert (unread["error"]["code"], reply["id"]) == (-32700, 7)
        return reply

    assert replies(site.url(), site.key(), "--at", "10.5,50.5")["result"]["structuredContent"]["path"] == DESK
    assert "this key is not known" in replies(site.url(), "wrong")["error"]["message"]
    assert "cannot reach the node" in replies(free_address(), "any")["error"]["message"]
