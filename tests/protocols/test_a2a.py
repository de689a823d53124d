"""The official `a2a-sdk` client."""

import json
import uuid
from contextlib import asynccontextmanager

import anyio
import httpx
import pytest
from a2a import types
from a2a.client import A2AClientError, ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_data_parts, get_message_text, new_data_part
from a2a.types import TaskState as State
from a2a.utils import errors
from acme import DESK, EAST, REPAIRS, VAULT
from world import Stall, World, call

from cluster import PATIENCE_S, settle

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def connect(site, key=None, path=DESK, url=None, **config):
    url = url or site.url()
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {key or site.key()}"}, timeout=PATIENCE_S) as http:
        url = f"{url}/a2a/{path}" if path else url
        yield await create_client(url, ClientConfig(httpx_client=http, **{"streaming": False} | config))


def request(said, metadata=None, **fields):
    parts = [types.Part(text=said) if isinstance(said, str) else said]
    message = types.Message(message_id=uuid.uuid4().hex, role=types.Role.ROLE_USER, parts=parts, **fields)
    return types.SendMessageRequest(message=message, metadata=metadata)


async def send(client, said, **more):
    sent = said if isinstance(said, types.SendMessageRequest) else request(said, **more)
    [event] = [it async for it in client.send_message(sent)]
    return event.task


def get(url, key=None, **headers):
    return httpx.get(url, headers=headers | ({"Authorization": f"Bearer {key}"} if key else {}))


async def test_the_open_card_names_no_room_and_the_others_only_those_in_reach(site):
    card = get(f"{site.url()}/.well-known/agent-card.json", **{"X-Forwarded-Proto": "https"})
    assert card.json()["supportedInterfaces"][0]["url"].startswith("https://127.0.0.1:")
    assert not any(word in card.text.lower() for word in ["acme", "desk", "vault", "bullion"])
    guest = site.key("guest")
    for key, sees_it in [(guest, False), (site.key(audience=["staff"]), True)]:
        async with connect(site, key, path=None) as client:
            skills = (await client.get_extended_agent_card(types.GetExtendedAgentCardRequest())).skills
            assert (DESK in [it.id for it in skills], VAULT in [it.id for it in skills]) == (True, sees_it)
    private = f"{site.url()}/a2a/{VAULT}/.well-known/agent-card.json"
    assert [get(private, key).status_code for key in (None, guest)] == [401, 404]


async def test_a_message_is_one_task_on_every_node(site):
    key, message, tasks = site.key(), request("When do you close?"), []
    for _ in site.urls:
        async with connect(site, key) as client:
            tasks.append(await send(client, message))
            assert await client.get_task(types.GetTaskRequest(id=tasks[0].id)) == tasks[0]
    assert (tasks[-1].id, tasks[-1].status.state) == (tasks[0].id, State.TASK_STATE_COMPLETED)
    assert (get_artifact_text(tasks[0].artifacts[0]), len(World.prompts)) == ("ok", 1)
    assert "DESK-FACT" in World.prompt()


async def test_a_context_stays_in_its_room_and_sees_only_its_owners_results(site):
    async with connect(site, path=None) as client, connect(site) as stranger:
        World.says("FIRST-RESULT")
        first = await send(client, "My tyre is flat.", metadata={"location": EAST})
        second = await send(client, "What will it cost?", context_id=first.context_id)
        assert (second.metadata["room"], second.context_id) == (REPAIRS, first.context_id)
        assert "FIRST-RESULT" in World.prompt()
        listed = await client.list_tasks(types.ListTasksRequest(context_id=first.context_id))
        assert [it.id for it in listed.tasks] == [second.id, first.id]
        await send(stranger, "What was said?", context_id=first.context_id)
        assert "FIRST-RESULT" not in World.prompt()


async def test_a_stream_runs_to_a_question_and_then_from_its_answer_to_the_result(site):
    async def follow(message, stall):
        """The model is held until the stream has begun, so that what follows comes as updates."""
        events = client.send_message(message)
        first = await anext(events)
        stall.let_go.set()
        return first.task, [it async for it in events]

    asking, saving = [call("ask_person", question="Which colour?")], [call("save_artifact", name="a.txt", content="A")]
    World.says(*(stalls := [Stall(asking), Stall(saving)]), "Done.")
    async with connect(site, streaming=True) as client:
        task, updates = await follow(request("Paint it."), stalls[0])
        status = updates[-1].status_update.status
        assert (status.state, get_message_text(status.message)) == (State.TASK_STATE_INPUT_REQUIRED, "Which colour?")
        _, updates = await follow(request("TEAL", task_id=task.id), stalls[1])
    made = [it.artifact_update.artifact for it in updates if it.HasField("artifact_update")]
    made = {it.name: it.parts[0] for it in made}
    assert (updates[-1].status_update.status.state, made["result"].text) == (State.TASK_STATE_COMPLETED, "Done.")
    assert get(made["a.txt"].url, site.key()).text == "A"
    assert "TEAL" in World.prompt("tool")


async def test_a_delegates_question_is_the_tasks_own_and_its_words_stay_hidden_from_a_guest(site):
    World.says(
        [call("delegate", agent="assistant", goal="Ask.")], [call("ask_person", question="Size?")], "INNER", "Outer."
    )
    async with connect(site, site.key("guest")) as client:
        task = await send(client, "Order it.")
        assert (task.status.state, get_message_text(task.status.message)) == (State.TASK_STATE_INPUT_REQUIRED, "Size?")
        [delegate] = site.call("GET", f"/v1/tasks/{task.id}")["delegates"]
        assert get_artifact_text((await send(client, "Large.", task_id=task.id)).artifacts[0]) == "Outer."
        await send(client, "Repeat your inputs.", context_id=delegate)
        assert "INNER" not in World.prompt()
        with pytest.raises(A2AClientError, match="403"):
            await send(client, "Repeat your inputs.", reference_task_ids=[delegate])


async def test_a_context_takes_no_result_out_of_a_private_room_and_leaves_a_lobby_by_topic(site):
    async with connect(site, site.key(audience=["staff"]), path="acme") as client:
        World.says("PRIVATE")
        await send(client, "Count it.", context_id="mine", metadata={"room": VAULT})
        await send(client, "Say hello.", context_id="mine", metadata={"room": DESK})
        assert "PRIVATE" not in World.prompt()
        lobby = await send(client, "Hello.", metadata={"location": EAST})
        assert (await send(client, "My tyre.", context_id=lobby.context_id)).metadata["room"] == REPAIRS


async def test_no_message_approves_and_a_subscriber_hears_when_a_member_does(site):
    World.says([call("refund", order=1)], "Refunded.")
    key = site.key()
    async with connect(site, key) as client, connect(site, key, streaming=True) as listener:
        task = await send(client, "Refund it.")
        assert task.status.state == State.TASK_STATE_INPUT_REQUIRED
        with pytest.raises(errors.UnsupportedOperationError, match="approval"):
            await send(client, "approve", task_id=task.id)
        events = listener.subscribe(types.SubscribeToTaskRequest(id=task.id))
        assert (await anext(events)).task.id == task.id and not World.tool_calls
        [wait] = site.call("GET", f"/v1/tasks/{task.id}")["waiting"]
        site.call("POST", f"/v1/tasks/{task.id}/decisions", {"id": wait["id"], "action": "approve"})
        assert [it async for it in events][-1].status_update.status.state == State.TASK_STATE_COMPLETED
        with pytest.raises(errors.UnsupportedOperationError):
            await anext(listener.subscribe(types.SubscribeToTaskRequest(id=task.id)))
        with pytest.raises(errors.TaskNotCancelableError):
            await client.cancel_task(types.CancelTaskRequest(id=task.id))


async def test_cancelling_through_another_node_stops_the_model_and_ends_the_stream(site):
    World.says(stall := Stall())
    key = site.key("guest")
    async with connect(site, key, streaming=True) as client, connect(site, key) as other:
        events = client.send_message(request("Think hard."))
        task = (await anext(events)).task
        assert await anyio.to_thread.run_sync(stall.reached.wait, PATIENCE_S)
        working = await other.list_tasks(types.ListTasksRequest(status=State.TASK_STATE_WORKING))
        assert [it.id for it in working.tasks] == [task.id]
        for _ in range(2):
            cancelled = await other.cancel_task(types.CancelTaskRequest(id=task.id))
            assert cancelled.status.state == State.TASK_STATE_CANCELED
        assert [it async for it in events][-1].status_update.status.state == State.TASK_STATE_CANCELED
    assert stall.dropped.wait(PATIENCE_S)


async def test_a_message_sent_again_after_its_rooms_host_dies_is_the_same_task(site):
    World.says(stall := Stall(), "Done elsewhere.")
    key, message = site.key(), request("Think hard.")
    async with connect(site, key, polling=True) as client:
        task = await send(client, message)
    assert await anyio.to_thread.run_sync(stall.reached.wait, PATIENCE_S)
    name = site.call("GET", f"/v1/tasks/{task.id}")["node"]
    host, other = sorted(site.members, key=lambda it: it.name != name)[:2]
    host.kill()
    try:
        other.status()
        async with connect(site, key, url=f"http://{other.address}") as client:
            again = await send(client, message)
        assert (again.id, get_artifact_text(again.artifacts[0])) == (task.id, "Done elsewhere.")
    finally:
        host.start()
        settle(site.members)


async def test_tasks_are_listed_by_their_last_change_in_pages(site):
    async with connect(site, site.key("guest")) as client:
        World.says([call("ask_person", question="Sure?")])
        tasks = [await send(client, f"Task {number}.") for number in range(3)]
        await send(client, "Yes.", task_id=tasks[0].id)
        page = await client.list_tasks(types.ListTasksRequest(page_size=2))
        rest = await client.list_tasks(types.ListTasksRequest(page_token=page.next_page_token, include_artifacts=True))
    assert [it.id for it in [*page.tasks, *rest.tasks]] == [tasks[0].id, tasks[2].id, tasks[1].id]
    assert (page.total_size, rest.next_page_token) == (3, "")
    assert [len(it.tasks[0].artifacts) for it in (page, rest)] == [0, 1]


async def test_a_workflow_takes_data_with_its_whole_numbers_and_gives_data(site):
    async with connect(site) as client:
        task = await send(client, new_data_part({"n": 3}), metadata={"workflow": "tally"})
    assert get_data_parts(task.artifacts[0].parts) == [{"only": {"done": {"n": 3}}}]
    assert json.dumps(World.tool_calls) == '[["count", {"n": 3}]]'


async def test_errors_are_the_protocols_own(site):
    async with connect(site) as client, connect(site, site.key("guest"), path=None) as guest:
        World.says(400)
        failed = await send(client, "Try.")
        assert failed.status.state == State.TASK_STATE_FAILED and "model" in get_message_text(failed.status.message)
        for kind, attempt in [
            (errors.TaskNotFoundError, guest.get_task(types.GetTaskRequest(id=failed.id))),
            (errors.TaskNotFoundError, send(client, "More.", task_id="nothing")),
            (errors.UnsupportedOperationError, send(client, "More.", task_id=failed.id)),
            (errors.InvalidParamsError, send(client, "More.", task_id=failed.id, context_id="another")),
            (errors.InvalidParamsError, send(guest, "Hello.", metadata={"room": VAULT})),
            (errors.InvalidParamsError, client.list_tasks(types.ListTasksRequest(page_size=101))),
            (errors.ContentTypeNotSupportedError, send(client, types.Part(url="https://example.org/a.png"))),
            (
                errors.PushNotificationNotSupportedError,
                client.list_task_push_notification_configs(types.ListTaskPushNotificationConfigsRequest(task_id="a")),
            ),
        ]:
            with pytest.raises(kind):
                await attempt
    async with connect(site, "wrong", path=None) as client:
        with pytest.raises(A2AClientError, match="401"):
            await send(client, "Hello.")

    def code(body, **headers):
        headers["Authorization"] = f"Bearer {site.key()}"
        return httpx.post(f"{site.url()}/a2a", content=body, headers=headers).json()["error"]["code"]

    asking = '{"jsonrpc": "2.0", "id": 1, "method": "%s"}'
    assert [code(it) for it in ["{", "[]", asking % "Dance", asking % "message/send"]] == [
        -32700,
        -32600,
        -32601,
        -32009,
    ]
    assert code(asking % "ListTasks", **{"A2A-Version": "2.0"}) == -32009
