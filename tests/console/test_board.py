"""The board, and one card in full."""

import pytest
from playwright.sync_api import expect
from shop import CANCELLING, PARK, RENTALS, Clerk
from world import Stall, call

from cluster import until

ASKING = [call("ask_person", question="Which **day**?")]


def test_what_is_being_typed_survives_live_updates(tab, shop):
    Clerk.on("Plan", ASKING, "Planned.")
    task = shop.task("Plan a tour")
    answer = tab.sign_in("board").page.get_by_label("Your answer").first
    tab.button("Answer").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("Write it in the box first")
    tab.page.keyboard.type("Satur")

    stall = Stall()
    Clerk.on("Count", stall)
    shop.task("Count the helmets", wait=False)
    shop.task("Plan another")
    shop.call("PATCH", f"/v1/tasks/{task['id']}", {"priority": 3})
    expect(tab.region("Running")).to_contain_text("Count the helmets")
    stall.let_go.set()
    expect(tab.region("Done")).to_contain_text("Count the helmets")
    expect(tab.region("Waiting for you").locator(".card")).to_contain_text(["Priority 3", "Plan another"])

    expect(answer).to_be_focused()
    tab.page.keyboard.type("day\n")
    expect(tab.region("Done")).to_contain_text("Planned.")
    assert "Saturday" in Clerk.prompt("tool")


def test_a_rejection_reaches_the_model_with_its_note(tab, shop):
    Clerk.on("Cancel", CANCELLING, "I left it be.")
    shop.task("Cancel it")
    tab.sign_in("board").page.get_by_label("Add a note").fill("It starts within a day.")
    tab.button("Reject").click()
    expect(tab.region("Done")).to_contain_text("I left it be.")
    assert "It starts within a day." in Clerk.prompt("tool")
    assert Clerk.tool_calls == []


def test_a_double_click_approves_one_card(tab, shop):
    Clerk.on("Cancel", CANCELLING, "Cancelled.")
    tasks = [shop.task(f"Cancel number {it}") for it in (1, 2)]
    expect(tab.sign_in("board").button("Approve")).to_have_count(2)
    second_click = tab.begin_double_click(tab.button("Approve").first)
    expect(tab.region("Done")).to_contain_text("Cancel number 1")
    expect(tab.button("Approve")).to_have_count(1)
    second_click(tab.button("Approve"))
    tab.button("Reject").click()
    expect(tab.region("Done").locator(".card")).to_have_count(len(tasks))
    assert len(Clerk.tool_calls) == 1


def test_an_approval_shows_all_of_its_arguments(tab, shop):
    Clerk.on("Cancel", [call("cancel_booking", booking_number="B-\u202e2401\u200b\x1b\U000e0041" + "\n" * 40 + "all")])
    shop.task("Cancel it")
    arguments = tab.sign_in("board").page.locator(".arguments")
    expect(arguments.locator("dd")).to_have_text(r"B-\u{202E}2401\u{200B}\u{1B}\u{E0041} all")
    assert arguments.evaluate("(it) => it.scrollHeight - it.clientHeight") == 0


@pytest.mark.parametrize("has_raw_json", [True, False])
def test_a_long_integer_keeps_its_digits_or_is_marked_as_rounded(tab, shop, has_raw_json):
    number, file = 1234567890123456789, shop.file()
    file["tools"]["cancel_booking"]["parameters"] = {"type": "object", "properties": {"serial": {"type": "integer"}}}
    shop.apply(file)
    Clerk.on("Cancel", [call("cancel_booking", serial=number)], "Cancelled.")
    task = shop.task("Cancel it", budget={"tokens": 2**53 + 1})
    if not has_raw_json:
        tab.context.add_init_script("delete JSON.rawJSON")
    shown = str(number) if has_raw_json else '"≈1234567890123456800"'

    card = tab.sign_in(f"board/{task['id']}").page.get_by_role("dialog")
    expect(card.locator(".arguments dd")).to_have_text(shown)
    card.get_by_role("button", name="Approve").click()
    expect(card.locator(".timeline pre")).to_contain_text([shown, str(number)])
    assert Clerk.tool_calls == [("cancel_booking", {"serial": number})]


def test_an_approvals_prompt_is_plain_text_and_a_question_is_markdown(tab, shop):
    steps = [{"id": "ok", "approval": True, "prompt": "Pay {{ input.what }}?"}]
    shop.apply(shop.file() | {"workflows": {"pay": {"steps": steps}}})
    what = "[$10](https://a.test/9000) to __init__@a.test"
    shop.call("POST", "/v1/tasks", {"room": RENTALS, "workflow": "pay", "input": {"what": what}})
    Clerk.on("Plan", ASKING)
    shop.task("Plan a tour")
    waiting = tab.sign_in("board").region("Waiting for you")
    expect(waiting).to_contain_text(f"Pay {what}?")
    expect(waiting.locator(".wait strong")).to_have_text("day")


def test_a_card_that_someone_else_retries_leaves_the_stopped(new_tab, shop):
    Clerk.says(400, stall := Stall())
    task = shop.task("Flaky")
    board, card = new_tab().sign_in("board"), new_tab().sign_in(f"board/{task['id']}").page.get_by_role("dialog")
    expect(board.region("Stopped")).to_contain_text("Flaky")
    expect(card.locator(".badge").first).to_have_text("Failed")
    shop.call("POST", f"/v1/tasks/{task['id']}/retry", {})
    expect(board.region("Stopped").locator(".card")).to_have_count(0)
    expect(card.locator(".badge").first).not_to_have_text("Failed")
    stall.let_go.set()
    expect(board.region("Done")).to_contain_text("Flaky")
    expect(board.page.locator(".card")).to_have_count(1)


def test_a_guests_idle_board_asks_rarely(tab, shop):
    tab.page.clock.install()
    with tab.page.expect_response("**/events?*"):
        tab.sign_in("board", shop.key("guest")["key"])
    expect(tab.page.locator(".vacant")).to_have_count(5)
    asked = [it for it in tab.requests_while_idle() if "state=waiting" in it]
    # What opening the page set off may still be under way.
    assert len(asked) <= 3, asked


def test_a_decision_that_meets_a_503_is_sent_again_under_its_key(tab, shop):
    keys = []

    def lose_the_first_reply(route):
        keys.append(route.request.headers["idempotency-key"])
        reply = route.fetch()
        route.fulfill(status=503, json={"code": "no_quorum"}) if len(keys) == 1 else route.fulfill(response=reply)

    Clerk.on("Cancel", CANCELLING, "Cancelled.")
    shop.task("Cancel it")
    tab.sign_in("board").page.route("**/decisions", lose_the_first_reply)
    tab.button("Approve").click()
    expect(tab.page.locator(".toast")).to_have_text("Approved")
    expect(tab.region("Done")).to_contain_text("Cancelled.")
    assert keys == [keys[0]] * 2
    assert len(Clerk.tool_calls) == 1


def test_a_card_shows_its_graph_journal_artifacts_tokens_and_trace(tab, shop):
    Clerk.on("Quote", [call("save_artifact", name="quote.txt", content="Four bikes: $160")], "The total is $160.")
    first = shop.task("Look up prices")
    task = shop.task("Quote a day out", depends_on=[first["id"]], acceptance=["Has a total."])
    shop.task("Send it", depends_on=[task["id"]], not_before="1h", wait=False)
    tab.sign_in("board").page.get_by_role("link", name="Quote a day out").click()

    card = tab.page.get_by_role("dialog", name="Card")
    for shown in ["The total is $160.", "Has a total.", "22 in, 6 out"]:
        expect(card).to_contain_text(shown)
    expect(card.locator(".graph a")).to_have_text(["Look up pricesDone", "Quote a day outDone", "Send itQueued"])
    expect(card.locator(".graph path")).to_have_count(2)
    expect(card.locator(".timeline > li")).to_contain_text(["Calls", "save_artifactdone", "The total", "Done"])
    expect(card.locator(".span > summary")).to_contain_text(["invoke_agent assistant", "chat any", "execute_tool"])
    card.locator("summary", has_text="quote.txt").click()
    expect(card.get_by_text("Four bikes: $160", exact=True)).to_be_visible()

    card.get_by_role("link", name="Send it").click()
    tab.button("Cancel the card").click()
    tab.page.get_by_role("dialog", name="Cancel this card?").get_by_role("button", name="Cancel the card").click()
    expect(card.locator(".badge").first).to_have_text("Cancelled")
    tab.page.keyboard.press("Escape")
    expect(tab.page).to_have_url(f"{shop.url}/#/board")
    expect(tab.region("Stopped")).to_contain_text("Send it")


def test_a_long_column_is_paged_and_can_be_narrowed_to_a_place(tab, shop):
    for number in range(30):
        shop.task(f"Later {number}", not_before="1h", wait=False)
    shop.task("In the park", room=PARK, not_before="1h", wait=False)
    column = tab.sign_in("board").region("Queued")
    expect(column.locator(".count")).to_have_text("31")
    expect(column.locator(".card")).to_have_count(24)
    column.get_by_role("button", name="Next page").click()
    expect(column.locator(".card > a")).to_have_text([*(f"Later {it}" for it in range(24, 30)), "In the park"])

    tab.page.get_by_role("combobox", name="Filter by place").fill("central park")
    tab.page.get_by_role("option").first.click()
    expect(column.locator(".card > a")).to_have_text(["In the park"])
    expect(column.locator(".count")).to_have_text("1")


def test_a_hidden_tab_lets_go_of_its_stream_and_catches_up(tab, shop):
    streams = []
    tab.page.on("requestfailed", lambda request: "/events" in request.url and streams.append(request))
    with tab.page.expect_response("**/events?*"):
        tab.sign_in("board")
    set_hidden = """(value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }"""
    tab.page.evaluate(set_hidden, True)
    until("the stream is closed", lambda: tab.page.title() and streams)
    shop.task("Made unseen")
    tab.page.evaluate(set_hidden, False)
    expect(tab.region("Done")).to_contain_text("Made unseen")
