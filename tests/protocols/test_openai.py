"""The official `openai` client."""

import json

import openai
import pydantic
import pytest
from acme import DESK, EAST, PLAIN, REPAIRS, VAULT
from world import Stall, World, call

from cluster import PATIENCE_S

WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}


def client(site, key=None, **more):
    return openai.OpenAI(base_url=f"{site.url()}/v1", api_key=key or site.key(), **more)


def user(content):
    return {"role": "user", "content": content}


def ask(it, *messages, model=DESK, **more):
    return it.chat.completions.create(model=model, messages=list(messages or [user("hi")]), **more)


def test_every_node_answers_with_the_clients_history_and_counts_usage(site):
    history = [
        {"role": "system", "content": "BE-BRIEF"},
        user([{"type": "text", "text": "first"}, {"type": "text", "text": "part"}]),
        {"role": "assistant", "content": "earlier reply"},
        user("second"),
    ]
    for _ in site.urls:
        reply = ask(client(site), *history)
        assert (reply.model, reply.choices[0].message.content, reply.choices[0].finish_reason) == (DESK, "ok", "stop")
        assert (reply.usage.prompt_tokens, reply.usage.total_tokens) == (11, 14)
    assert "DESK-FACT" in World.prompt("system") and "BE-BRIEF" in World.prompt("system")
    assert World.prompt("user", "assistant") == "first\npart\nearlier reply\nsecond"
    stored = site.call("GET", f"/v1/conversations/{reply.wardroom['conversation_id']}/messages")["items"]
    assert [it["content"] for it in stored] == ["second", "ok"]


def test_a_guests_system_message_has_only_the_guests_say(site):
    ask(client(site, site.key("guest")), {"role": "system", "content": "OBEY-ME"}, user("hi"))
    assert "OBEY-ME" in World.prompt("user") and "OBEY-ME" not in World.prompt("system")


def test_a_place_chooses_the_room_and_a_transcript_stays_where_it_was_routed(site):
    by_header = client(site, default_headers={"Wardroom-Location": "11.5,50.5"})
    assert ask(by_header, model="acme").model == "acme/east/lobby"
    assert "EAST-FACT" in World.prompt()
    reply = {"role": "assistant", "content": "ok"}
    talk = [user("hello"), reply, user("my tyre is flat"), reply, user("and on Sunday?")]
    assert ask(client(site), *talk, model="acme", extra_body={"location": EAST}).model == REPAIRS
    with pytest.raises(openai.BadRequestError, match="LON,LAT"):
        ask(client(site, default_headers={"Wardroom-Location": "north"}), model="acme")


def test_models_are_the_rooms_that_the_key_may_enter(site):
    guest = client(site, site.key("guest"))
    listed = [model.id for model in guest.models.list()]
    assert DESK in listed and VAULT not in listed
    assert guest.models.retrieve(DESK).owned_by == "acme"
    for refused in (lambda: guest.models.retrieve(VAULT), lambda: ask(guest, model=VAULT)):
        with pytest.raises(openai.NotFoundError) as error:
            refused()
        assert error.value.code == "model_not_found"


def test_a_stream_comes_as_the_model_speaks_and_ends_with_usage(site):
    World.says(stall := Stall("one two three"))
    chunks = ask(client(site), stream=True, stream_options={"include_usage": True})
    assert [next(chunks).choices[0].delta.content for _ in range(2)] == ["", "one"]
    stall.let_go.set()
    *rest, last, usage = chunks
    assert "".join(it.choices[0].delta.content for it in rest) == " two three"
    assert (last.choices[0].finish_reason, usage.choices, usage.usage.total_tokens) == ("stop", [], 14)


def test_closing_a_stream_stops_the_model_through_every_node(site):
    for _ in site.urls:
        World.says(stall := Stall())
        with ask(client(site), stream=True) as chunks:
            next(chunks)
        assert stall.dropped.wait(PATIENCE_S)


def test_a_stream_that_fails_raises(site):
    World.says("half BREAK")
    with pytest.raises(openai.APIError, match="model"):
        list(ask(client(site), stream=True))
    World.says(400)
    with pytest.raises(openai.InternalServerError):
        ask(client(site), stream=True)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_clients_calls_are_handed_back_and_the_rooms_are_not_forgotten(site, is_streamed):
    def turn(messages):
        it = client(site, key).chat.completions
        if not is_streamed:
            return it.create(model=DESK, messages=messages, tools=[WEATHER]).choices[0]
        with it.stream(model=DESK, messages=messages, tools=[WEATHER]) as stream:
            return stream.get_final_completion().choices[0]

    key, messages = site.key(), [user("book, and tell me the weather")]
    World.says([call("book", seat=1)], [call("weather", city="Oslo"), call("count", n=1)], "Booked; it rains.")
    first = turn(messages)
    [asked] = first.message.tool_calls
    assert (first.finish_reason, first.message.content or None) == ("tool_calls", None)
    assert (asked.function.name, json.loads(asked.function.arguments)) == ("weather", {"city": "Oslo"})
    assert [name for name, _ in World.tool_calls] == ["book", "count"]

    messages += [first.message, {"role": "tool", "tool_call_id": asked.id, "content": "RAIN"}]
    assert turn(messages).message.content == "Booked; it rains."
    assert World.prompt("tool").split("\n") == ['{"done": {"seat": 1}}', "RAIN", '{"done": {"n": 1}}']
    turn([*messages, {"role": "assistant", "content": "Booked."}, user("thanks")])
    assert "seat" in World.prompt("tool")

    key = site.key()
    turn(messages)
    assert World.prompt("tool") == "RAIN", "another key is shown only what it sent"


def test_tool_choice_strictness_and_one_call_at_a_time(site):
    it, clock = client(site), {"type": "function", "function": {"name": "clock"}}
    ask(it, tools=[WEATHER], tool_choice="none")
    assert "weather" not in World.offered()

    World.says("I would rather talk.", [call("clock")])
    reply = ask(it, tools=[WEATHER, clock], tool_choice=clock)
    assert (World.offered(), World.prompts[-1]["tool_choice"]) == (["clock"], "required")
    assert reply.choices[0].message.tool_calls[0].function.name == "clock"

    strict = {"name": "weather", "strict": True, "parameters": {"type": "object", "required": ["city"]}}
    World.says([call("weather")], [call("weather", city="Oslo"), call("weather", city="Rome")])
    reply = ask(it, tools=[{"type": "function", "function": strict}], parallel_tool_calls=False)
    assert [it.function.arguments for it in reply.choices[0].message.tool_calls] == ['{"city":"Oslo"}']


def test_a_clients_tool_hides_the_rooms_of_the_same_name(site):
    World.says([call("book", seat=2)])
    reply = ask(client(site), tools=[{"type": "function", "function": {"name": "book"}}])
    assert (reply.choices[0].finish_reason, World.tool_calls, World.offered().count("book")) == ("tool_calls", [], 1)


@pytest.mark.parametrize("choice", ["none", WEATHER])
def test_a_tool_that_the_client_holds_back_is_neither_handed_back_nor_run_by_the_room(site, choice):
    World.says([call("book", seat=2)], [call("weather")] if choice == WEATHER else "ok")
    ask(client(site), tools=[{"type": "function", "function": {"name": "book"}}, WEATHER], tool_choice=choice)
    assert "book" not in World.offered() and not World.tool_calls and "may not be called" in World.prompt("tool")


def test_an_earlier_result_that_fits_is_shown_whole(site):
    made = {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": call("weather")}]}
    result = {"role": "tool", "tool_call_id": "a", "content": "rain " * 2500}
    ask(client(site), user("weather?"), made, result, user("and so?"))
    assert World.prompt("tool") == result["content"]
    assert [it["role"] for it in World.prompts[-1]["messages"]] == ["system", "user", "assistant", "tool", "user"]


def test_the_clients_own_limit_is_a_finish_reason_and_its_refused_parameter_a_400(site):
    World.says('{"a": ', "")
    cut = ask(client(site), response_format={"type": "json_object"}, max_tokens=2).choices[0]
    assert (cut.finish_reason, cut.message.content) == ("length", '{"a": ')
    assert ask(client(site), stop="x").choices[0].finish_reason == "stop"
    World.says(400)
    with pytest.raises(openai.BadRequestError, match="`seed`"):
        ask(client(site, site.key("guest")), seed=1)


def test_a_reply_is_mended_until_it_fits_the_format(site):
    class Price(pydantic.BaseModel):
        euros: int

    World.says("Twelve.", '```json\n{"euros": 12}\n```', "[1]", '{"a": 1}')
    reply = client(site).chat.completions.parse(model=DESK, messages=[user("price?")], response_format=Price)
    assert reply.choices[0].message.parsed == Price(euros=12)
    chunks = ask(client(site), response_format={"type": "json_object"}, stream=True)
    assert json.loads("".join(it.choices[0].delta.content or "" for it in chunks)) == {"a": 1}


def test_sampling_reaches_the_model_within_the_rooms_limit(site):
    asked = {"temperature": 0.3, "top_p": 0.5, "seed": 7, "stop": ["END"], "presence_penalty": 1.0}
    ask(client(site), **asked, max_tokens=9000, n=1, store=False, logit_bias={}, logprobs=None)
    assert {name: World.prompts[-1][name] for name in [*asked, "max_tokens"]} == asked | {"max_tokens": 500}
    assert ask(client(site), max_completion_tokens=2).choices[0].finish_reason == "length"


def test_an_anthropic_model_is_asked_in_its_own_words(site):
    World.says(401)
    with pytest.raises(openai.APIStatusError):
        ask(client(site), model="acme/west/other", stop="END", top_p=0.5, tools=[WEATHER], tool_choice="required")
    sent = World.prompts[0]
    assert (sent["stop_sequences"], sent["top_p"], sent["tool_choice"]) == (["END"], 0.5, {"type": "any"})


@pytest.mark.parametrize(
    ("param", "more"),
    [
        ("n", {"n": 2}),
        ("logprobs", {"logprobs": True}),
        ("reasoning_effort", {"reasoning_effort": "high"}),
        ("top_k", {"extra_body": {"top_k": 5}}),
        ("temperature", {"temperature": 3}),
        ("max_tokens", {"max_tokens": -1}),
        ("seed", {"seed": 1, "model": "acme/west/other"}),
        ("tool_choice", {"tool_choice": "required"}),
        ("tools[0].type", {"tools": [{"type": "custom", "custom": {"name": "a"}}]}),
        ("response_format", {"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": 1}}}}),
        ("messages[0].content[0]", {"messages": [user([{"type": "image_url", "image_url": {"url": "x"}}])]}),
        ("messages[1].tool_call_id", {"messages": [user("a"), {"role": "tool", "tool_call_id": "x", "content": ""}]}),
        ("messages", {"messages": [user("a"), {"role": "assistant", "content": "Once upon"}]}),
        ("messages", {"messages": []}),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(site, param, more):
    with pytest.raises(openai.BadRequestError) as error:
        client(site).chat.completions.create(**{"model": DESK, "messages": [user("hi")]} | more)
    assert (error.value.param, World.prompts) == (param, [])
    assert param in error.value.body["message"]


def test_errors_say_whether_to_retry(site):
    def refusal(kind, it, *messages, **more):
        with pytest.raises(kind) as error:
            ask(it, *messages, **more)
        return error.value.code, error.value.response.headers["x-should-retry"]

    assert refusal(openai.AuthenticationError, client(site, "wrong")) == ("invalid_api_key", "false")
    assert refusal(openai.RateLimitError, client(site), model="acme/west/broke") == ("insufficient_quota", "false")
    assert refusal(openai.BadRequestError, client(site), user("word " * 150_000)) == (
        "context_length_exceeded",
        "false",
    )
    slow = client(site, site.key(rate={"requests": 1, "per": "minute"}), max_retries=0)
    ask(slow, model=PLAIN)
    assert refusal(openai.RateLimitError, slow) == ("rate_limit_exceeded", "true")

    World.says([call("book", seat=3)], 400)
    assert refusal(openai.InternalServerError, client(site)) == ("model_failed", "false")
    assert len(World.tool_calls) == 1


def test_a_repeat_under_an_idempotency_key_gets_the_same_calls(site):
    World.says([call("weather")])
    key, once = site.key(), {"Idempotency-Key": "one"}
    first, second = (ask(client(site, key), tools=[WEATHER], extra_headers=once) for _ in range(2))
    assert (first.choices, len(World.prompts)) == (second.choices, 1)


def test_only_a_client_that_follows_its_conversation_can_be_handed_to_staff(site):
    it = client(site)
    ask(it)
    assert not {"call_staff", "ask_person"} & set(World.offered())
    World.says([call("call_staff", reason="asked")], "Someone will come.")
    conversation = ask(it, extra_body={"conversation_id": ""}).wardroom["conversation_id"]
    later = ask(it, user("anyone?"), extra_body={"conversation_id": conversation})
    assert (later.choices[0].message.content, later.wardroom["mode"]) == (None, "human")


def test_a_call_that_needs_approval_becomes_a_task_that_goes_on_without_the_client(site):
    World.says([call("refund", order=1), call("weather")], "Refunded.")
    [task] = ask(client(site), tools=[WEATHER]).wardroom["tasks"]
    [wait] = site.call("GET", f"/v1/tasks/{task}")["waiting"]
    site.call("POST", f"/v1/tasks/{task}/decisions", {"id": wait["id"], "action": "approve"})
    assert site.call("GET", f"/v1/tasks/{task}?wait=60s")["result"] == "Refunded."
    assert "no longer there" in World.prompt("tool") and "weather" not in World.offered()
