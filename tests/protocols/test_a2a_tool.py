"""An outside agent as a tool: one made with the official `a2a-sdk` server, in both of its versions."""

import asyncio
import json
import threading

import pytest
import uvicorn
from a2a import types
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from acme import DESK
from harness import free_port
from starlette.applications import Starlette
from world import World, call

from cluster import PATIENCE_S, free_address, until

KEY = {"Authorization": {"secret": "PARTNER", "prefix": "Bearer "}}


class Courier(AgentExecutor):
    def __init__(self):
        self.began, self.asked_after, self.cancelled = (threading.Event() for _ in range(3))

    async def execute(self, context, event_queue):
        said = context.get_user_input()
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        self.began.set()
        await asyncio.sleep(PATIENCE_S if said == "dawdle" else 0.1)
        if said == "deliver":
            await task.requires_input(task.new_agent_message([types.Part(text="Where to?")]))
        elif said == "fail":
            await task.failed(task.new_agent_message([types.Part(text="NO-VANS")]))
        else:
            key = context.call_context.state["headers"]["authorization"]
            await task.add_artifact([types.Part(text=f"Sent to {said} by {key}")])
            await task.complete()

    async def cancel(self, context, event_queue):
        self.cancelled.set()
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


@pytest.fixture(params=["1.0", "0.3"])
def courier(request, site):
    agent, port = Courier(), free_port()
    agent.url = f"http://127.0.0.1:{port}"
    way = types.AgentInterface(url=f"{agent.url}/rpc", protocol_binding="JSONRPC", protocol_version=request.param)
    card = types.AgentCard(name="Courier", description="DELIVERS-PARCELS", version="1", supported_interfaces=[way])

    class Handler(DefaultRequestHandler):
        async def on_get_task(self, params, context):
            agent.asked_after.set()
            return await super().on_get_task(params, context)

    handler = Handler(agent, InMemoryTaskStore(), card)
    routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True)
    server = uvicorn.Server(uvicorn.Config(Starlette(routes=routes), port=port, log_level="critical"))
    threading.Thread(target=server.run, daemon=True).start()
    until("the agent listens", lambda: server.started)
    site.apply({"courier": {"a2a": {"url": agent.url, "headers": KEY}}})
    yield agent
    site.apply()
    server.should_exit = True


def told(site, **arguments):
    World.says([call("courier", **arguments)])
    site.call("POST", "/v1/chat", {"room": DESK, "message": "Send it."})
    return World.prompt("tool")


def test_its_question_is_answered_and_its_result_or_its_failure_comes_back(site, courier):
    asked = json.loads(told(site, message="deliver"))
    assert (asked["state"], asked["text"]) == ("input_required", "Where to?")
    assert "DELIVERS-PARCELS" in json.dumps(World.prompts[-1]["tools"])
    done = json.loads(told(site, message="Oslo", task_id=asked["task_id"], context_id=asked["context_id"]))
    assert (done["state"], done["text"]) == ("completed", "Sent to Oslo by Bearer [secret]")
    assert told(site, message="fail") == "Error: the agent failed: NO-VANS"
    assert "answered with the error" in told(site, message="Oslo", task_id="nothing")


def test_cancelling_our_task_cancels_its(site, courier):
    World.says([call("courier", message="dawdle")])
    task = site.call("POST", "/v1/tasks", {"room": DESK, "goal": "Send it."})
    assert courier.asked_after.wait(PATIENCE_S)
    site.call("POST", f"/v1/tasks/{task['id']}/cancel")
    assert courier.cancelled.wait(PATIENCE_S)


def test_a_timeout_goes_to_a_person(site, courier):
    site.apply({"courier": {"a2a": {"url": courier.url}, "timeout": "2s"}})
    World.says([call("courier", message="dawdle")])
    task = site.call("POST", "/v1/tasks?wait=60s", {"room": DESK, "goal": "Send it."})
    assert [it["kind"] for it in task["waiting"]] == ["unknown_outcome"]
    site.call("POST", f"/v1/tasks/{task['id']}/cancel")


def test_a_card_cannot_send_the_key_to_another_server(site, courier):
    elsewhere = courier.url.replace("127.0.0.1", "localhost")
    site.apply({"courier": {"a2a": {"url": elsewhere, "headers": KEY}}})
    assert "set the tool's `endpoint`" in told(site, message="Oslo") and not courier.began.is_set()
    site.apply({"courier": {"a2a": {"url": elsewhere, "endpoint": f"{courier.url}/rpc", "headers": KEY}}})
    assert "Sent to Oslo" in told(site, message="Oslo")


def test_a_room_is_such_an_agent_and_one_that_is_down_was_sent_nothing(site):
    headers = {"Authorization": {"secret": "OWN", "prefix": "Bearer "}}
    site.apply({"courier": {"a2a": {"url": f"{site.url()}/a2a/acme/east/repairs", "headers": headers}}})
    assert site.call("GET", "/v1/networks/acme")["tools"]["courier"].keys() == {"a2a"}
    World.says([call("courier", message="Mend it.")], "MENDED")
    site.call("POST", "/v1/chat", {"room": DESK, "message": "Have it mended."})
    assert json.loads(World.prompt("tool"))["text"] == "MENDED"

    site.apply({"courier": {"a2a": {"url": f"http://{free_address()}"}, "description": "Sends.", "retries": 0}})
    said = told(site, message="Oslo")
    assert "cannot be reached" in said and "may or may not" not in said
    site.apply()
