"""Asking on the map."""

import pytest
from playwright.sync_api import expect
from shop import AT_SEA, CANCELLING, IN_DOWNTOWN, IN_PARK, PARK, RENTALS, REPAIRS, Clerk
from tab import PHONE
from world import Stall, call

PRICE = "What does a city bike cost an hour?"


def test_one_question_is_answered_differently_at_two_places(tab):
    tab.sign_in()
    for position, community, price in [(IN_DOWNTOWN, "Downtown", "$12"), (IN_PARK, "Central Park", "$15")]:
        tab.click_at(position)
        expect(tab.place()).to_contain_text(community)
        expect(tab.place()).to_contain_text("none matches by topic")
        reply = tab.say(PRICE)
        expect(reply).to_contain_text(f"A city bike costs {price} an hour")
        expect(reply).to_contain_text(f"{community} › Rentals")

    tab.page.reload()
    expect(tab.page.locator(".line.answered")).to_contain_text(["$12", "$15"])


def test_a_point_outside_is_explained_and_the_message_is_kept(tab):
    tab.sign_in().click_at(AT_SEA)
    expect(tab.place()).to_contain_text("Outside the network")
    tab.say(PRICE)
    expect(tab.page.get_by_role("alert")).to_contain_text("Pick a place inside the network")
    expect(tab.page.get_by_label("Write a message")).to_have_value(PRICE)


def test_a_reply_streams_with_its_tool_calls_and_sources(tab, shop):
    shop.call("POST", "/v1/knowledge", {"scope": "harbour", "title": "Bookings", "text": "A booking is held an hour."})
    stall = Stall("Held until **noon**.")
    Clerk.says([call("find_booking", booking_number="B-7")], stall)
    reply = tab.sign_in(f"map/{RENTALS}").say("How long is a booking held?")
    expect(reply.locator(".prose")).to_have_text("Held")
    expect(reply.locator(".badge")).to_have_text("find_bookingdone")
    stall.let_go.set()
    expect(reply.locator(".prose strong")).to_have_text("noon")
    reply.get_by_text("1 source").click()
    expect(reply.get_by_text("Bookings")).to_be_visible()


def test_a_failed_turn_is_tried_again_as_one_turn(tab, shop):
    Clerk.says(400)
    reply = tab.sign_in(f"map/{RENTALS}").say(PRICE)
    expect(reply.get_by_role("alert")).to_contain_text("The model did not answer")
    tab.button("Try again").click()
    expect(reply.get_by_text("Why this room")).to_be_visible()
    expect(reply).to_contain_text("$12")
    assert [it["messages"] for it in shop.call("GET", "/v1/conversations")["items"]] == [2]


def test_a_room_in_the_address_answers_before_the_map_has_come(tab, shop):
    let_go = tab.hold("**/harbour/map")
    expect(tab.enter_key(f"map/{RENTALS}").say(PRICE)).to_contain_text("$12")
    let_go()
    tab.map()
    expect(tab.say("And a tandem?")).to_have_attribute("aria-busy", "false")
    assert [it["messages"] for it in shop.call("GET", "/v1/conversations")["items"]] == [4]


@pytest.mark.parametrize("by", ["agent", "staff"])
def test_the_new_rooms_agent_answers_after_a_transfer(tab, shop, by):
    def conversation():
        [it] = shop.call("GET", "/v1/conversations")["items"]
        return it

    file = shop.file()
    file["agents"]["bookings"]["capabilities"].append("conversation.transfer")
    shop.apply(file)
    if by == "agent":
        Clerk.says([call("transfer", room="repairs", reason="Brakes.")], "Moved.")
    # With no feed, only replies tell of the transfer.
    tab.page.route("**/events?*", lambda route: route.abort())
    choice = tab.sign_in(f"map/{RENTALS}").page.get_by_label("Agent")
    choice.select_option("bookings")
    expect(tab.say("My brakes squeak.")).to_have_attribute("aria-busy", "false")
    if by == "staff":
        shop.call("POST", f"/v1/conversations/{conversation()['id']}/transfer", {"room": REPAIRS})
    expect(choice).to_have_value("assistant" if by == "agent" else "bookings")
    expect(tab.say("And now?")).to_have_attribute("aria-busy", "false")
    expect(choice).to_have_value("assistant")
    assert (conversation()["room"], conversation()["agent"]) == (REPAIRS, "assistant")

    choice.select_option("bookings")
    Clerk.on("Cancel", CANCELLING)
    for message in ["Cancel it.", "Thank you."]:
        expect(tab.say(message)).to_have_attribute("aria-busy", "false")
        assert conversation()["agent"] == "bookings"


def test_a_first_turn_that_called_the_staff_outlasts_a_reload(tab, shop):
    Clerk.says([call("call_staff", reason="Charged twice.")], Stall("Calling them."))
    expect(tab.sign_in(f"map/{RENTALS}").say("I want a person.")).to_contain_text("Calling")
    tab.page.reload()
    [conversation] = shop.call("GET", "/v1/conversations")["items"]
    shop.call("POST", f"/v1/conversations/{conversation['id']}/messages", {"content": "We are here."})
    expect(tab.text("We are here.").first).to_be_visible()
    expect(tab.say("Thank you.")).to_have_attribute("aria-busy", "false")
    assert len(shop.call("GET", "/v1/conversations")["items"]) == 1


def test_the_captain_makes_cards_and_one_is_approved_and_finishes(tab):
    cards = [
        {"key": "cancel", "goal": "Cancel booking B-1042"},
        {"key": "write", "goal": "Write to the customer", "depends_on": ["cancel"]},
    ]
    Clerk.on("Sort out", [call("create_tasks", tasks=cards)], "I made two cards.")
    Clerk.on("Cancel booking", CANCELLING, "It is cancelled.")
    Clerk.on("Write to", "Dear customer, it is done.")
    tab.sign_in(f"map/{RENTALS}").page.get_by_label("Agent").select_option("captain")
    chips = tab.say("Sort out the rained-off tour.").locator(".chip")
    expect(chips.locator("a .badge")).to_have_text(["Waiting", "Blocked"])
    assert Clerk.tool_calls == []

    tab.page.get_by_role("link", name="Board 1").click()
    waiting = tab.region("Waiting for you")
    expect(waiting).to_contain_text("B-1042")
    waiting.get_by_role("button", name="Approve").click()
    expect(tab.region("Done").locator(".card")).to_have_count(2)
    expect(tab.region("Done")).to_contain_text("It is cancelled.")
    expect(waiting).to_contain_text("Nothing needs you")
    assert Clerk.tool_calls == [("cancel_booking", {"booking_number": "B-1042"})]

    tab.go("map")
    expect(chips.locator("a .badge")).to_have_text(["Done", "Done"])
    expect(tab.text("Dear customer, it is done.")).to_be_visible()


def test_an_earlier_conversation_is_taken_up(tab, shop):
    earlier = shop.chat(PRICE, room=PARK)
    tab.sign_in().page.get_by_role("button", name="Assistant · Central Park › Rentals").click()
    expect(tab.page.locator(".line.answered")).to_contain_text("$15")
    expect(tab.say("And a tandem?").get_by_text("Why this room")).to_be_visible()
    assert shop.call("GET", f"/v1/conversations/{earlier['conversation_id']}")["messages"] == 4


def test_my_location_is_used_where_the_browser_gives_it(new_tab, shop):
    tab = new_tab(geolocation={"longitude": IN_PARK[0], "latitude": IN_PARK[1]}, permissions=["geolocation"]).sign_in()
    tab.button("Use my location").click()
    expect(tab.place()).to_contain_text("Central Park")

    plain = new_tab(shop.url.replace("127.0.0.1", "plain.test")).sign_in(f"map/{RENTALS}")
    plain.button("Use my location").click()
    expect(plain.page.get_by_role("alert")).to_contain_text("only with pages on HTTPS")
    expect(plain.say(PRICE)).to_contain_text("$12")


def test_the_map_is_searched_moved_and_picked_by_keyboard(tab):
    tab.sign_in().map()
    keys = tab.page.keyboard
    tab.page.get_by_role("combobox", name="Search places").focus()
    keys.type("pier")
    keys.press("Enter")
    expect(tab.place()).to_contain_text("Pier kiosk")
    keys.press("Tab")
    keys.press("Tab")
    expect(tab.map()).to_be_focused()
    keys.press("Enter")
    expect(tab.place()).to_contain_text("40.7035°N 74.0070°W")
    for key in ["-", "-", "-", "ArrowUp", "Enter"]:
        keys.press(key)
    expect(tab.place().get_by_role("heading")).to_have_text("Rentals")


def test_fingers_pinch_and_tap(new_tab):
    tab = new_tab(viewport=PHONE, has_touch=True, is_mobile=True).sign_in()
    x, y = tab.pixel(IN_PARK)
    scale = tab.page.locator(".scale-bar")
    before, touches = scale.text_content(), tab.context.new_cdp_session(tab.page)
    for kind, spread in [("touchStart", 15), ("touchMove", 40), ("touchMove", 90), ("touchEnd", 0)]:
        points = [{"x": x + side * spread, "y": y, "id": side + 1} for side in (-1, 1) if spread]
        touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(scale).not_to_have_text(before)
    expect(tab.place()).to_contain_text("Pick a place")
    tab.page.touchscreen.tap(x, y)
    expect(tab.place()).to_contain_text("Central Park")


def test_places_are_coloured_by_what_waits(tab, shop):
    def is_warm(position):
        red, _, blue = tab.colour_at(*tab.pixel(position))
        return red > blue + 50

    tab.sign_in().page.get_by_role("radio", name="Waiting").check()
    assert not is_warm(IN_DOWNTOWN)
    Clerk.on("Cancel", CANCELLING)
    shop.task("Cancel it")
    expect(tab.page.get_by_role("link", name="Board 1")).to_be_visible()
    assert is_warm(IN_DOWNTOWN)
    assert not is_warm(IN_PARK)
