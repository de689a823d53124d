"""The public chat page."""

import base64
import re

import pytest
from playwright.sync_api import expect
from shop import AT_SEA, CALENDAR, CANCELLING, IN_PARK, MARKUP, REPAIRS, Clerk
from tab import PHONE, TOO_WIDE
from world import Stall, call

LOGO = b'<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"><circle cx="4" cy="4" r="3"/></svg>'
BRAND = {
    "greeting": "Ask us anything, or book a repair.",
    "logo": f"data:image/svg+xml;base64,{base64.b64encode(LOGO).decode()}",
    "colours": {"primary": "#0b6e4f", "background": "#fbfaf7"},
}
KEY = "JSON.parse(localStorage['wardroom.visit.harbour']).key"
ASK = """async ([key, path]) => {
  const response = await fetch(path, { headers: { Authorization: `Bearer ${key}` } });
  return [response.status, await response.text()];
}"""
NO_STORAGE = """for (const name of ["localStorage", "sessionStorage"]) {
  Object.defineProperty(window, name, { get() { throw new DOMException("Refused", "SecurityError"); } });
}"""
# The contrast of each visible text with the nearest ground behind it.
CONTRASTS = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const light = (colour) => channels(colour).slice(0, 3).map((it) => it / 255)
    .map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4))
    .reduce((sum, it, at) => sum + it * [0.2126, 0.7152, 0.0722][at], 0.05);
  const ground = (it) => {
    const colour = getComputedStyle(it).backgroundColor;
    return channels(colour).length === 3 ? colour : ground(it.parentElement);
  };
  return [...document.querySelectorAll("#app *")]
    .filter((it) => it.checkVisibility() && [...it.childNodes].some((node) => node instanceof Text))
    .map((it) => light(getComputedStyle(it).color) / light(ground(it)))
    .map((ratio) => Math.max(ratio, 1 / ratio));
}"""


def located(new_tab, position):
    return new_tab(geolocation={"longitude": position[0], "latitude": position[1]}, permissions=["geolocation"])


def conversation(shop):
    return f"/v1/conversations/{shop.call('GET', '/v1/conversations')['items'][0]['id']}"


def book_a_later_one(slots):
    start = re.findall(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d", slots.splitlines()[5])[0]
    return [call("calendar__book", resource="stand", start=start, name="A visitor", note="Squeaking brakes")]


def test_a_visitor_books_a_repair_by_chatting_and_staff_see_it(new_tab, shop):
    shop.switch(brand=BRAND, calendar=CALENDAR)
    Clerk.on("brakes", [call("calendar__slots", resource="stand")], book_a_later_one, "You are booked in.")
    staff = new_tab().sign_in(f"rooms/{REPAIRS}", shop.key("member")["key"])
    expect(staff.region("Calendar")).to_contain_text("Nothing is booked")

    visitor = new_tab().visit()
    expect(visitor.page.get_by_role("heading", level=1)).to_have_text("Harbour Bikes")
    expect(visitor.page.get_by_role("banner")).to_have_css("background-color", "rgb(11, 110, 79)")
    expect(visitor.page.locator("header img")).to_have_js_property("naturalWidth", 8)
    expect(visitor.text(BRAND["greeting"])).to_be_visible()
    visitor.page.get_by_label("Search branches").fill("down")
    expect(visitor.page.locator(".branches li")).to_contain_text(["Downtown"])
    expect(visitor.page.locator(".branches li")).to_have_count(1)
    visitor.page.get_by_role("button", name="Downtown").click()
    expect(visitor.say("My brakes squeak. Can I come in?")).to_have_text("You are booked in.")

    booking = staff.region("Calendar").locator(".booking")
    expect(booking).to_contain_text(re.compile("A visitor.*Booked in chat.*Repair stand · Squeaking brakes"))
    visitor.button("Your bookings (1)").click()
    drawer = visitor.page.get_by_role("dialog")
    expect(drawer).to_contain_text("Repair stand · Downtown › Repairs")
    expect(drawer).to_contain_text(booking.locator("time").inner_text())
    booking.get_by_role("button", name="Cancel").click()
    staff.button("Cancel the booking").click()
    expect(drawer).to_contain_text("You have nothing booked.")


def test_a_reply_streams_and_the_chat_outlasts_a_reload(tab, shop):
    shop.switch(brand=BRAND)
    Clerk.says(stall := Stall("First the rest."))
    reply = tab.visit("Downtown").say("Hello")
    expect(reply).to_have_text("First")
    stall.let_go.set()
    expect(reply).to_have_attribute("aria-busy", "false")
    shop.call("POST", f"{conversation(shop)}/messages", {"content": "We are here too."})
    expect(tab.page.locator(".by-staff")).to_contain_text("We are here too.")

    tab.page.reload()
    expect(tab.page.locator(".line p")).to_have_text(["Hello", "First the rest.", "We are here too."])
    expect(tab.say("What is the phone number?")).to_contain_text("212-555-0141")
    assert len(shop.call("GET", "/v1/conversations")["items"]) == 1
    assert tab.page.evaluate("Object.keys(localStorage)") == ["wardroom.visit.harbour"]
    loaded = tab.page.evaluate("performance.getEntriesByType('resource').map((it) => it.name)")
    assert [it for it in loaded if re.search(r"shell|views|/map/|panel\.js", it)] == []


@pytest.mark.parametrize("cut_by", ["reload", "stop", "failure"])
def test_a_first_turn_that_calls_the_staff_and_is_cut_short_keeps_its_conversation(tab, shop, cut_by):
    shop.switch(brand=BRAND | {"visitors": {"requests_per_minute": 600}})
    Clerk.says([call("call_staff", reason="Charged twice.")], 400 if cut_by == "failure" else Stall("Calling them."))
    reply = tab.visit("Downtown").say("I want a person.")
    expect(reply.get_by_role("alert") if cut_by == "failure" else reply.get_by_text("Calling")).to_be_visible()
    if cut_by == "reload":
        tab.page.reload()
    elif cut_by == "stop":
        tab.page.get_by_role("button", name="Stop").click()
    expect(tab.text("talking to our staff")).to_be_visible()
    shop.call("POST", f"{conversation(shop)}/messages", {"content": "We are here."})
    expect(tab.page.locator(".by-staff p")).to_have_text(["We are here."])
    expect(tab.say("Thank you.")).to_have_attribute("aria-busy", "false")
    assert len(shop.call("GET", "/v1/conversations")["items"]) == 1


@pytest.mark.parametrize("calls_staff", [True, False])
def test_the_message_after_a_failed_first_turn_joins_any_conversation_that_it_left(tab, shop, calls_staff):
    shop.switch(brand=BRAND | {"visitors": {"requests_per_minute": 600}})
    Clerk.says(*[[call("call_staff", reason="Charged twice.")]] * calls_staff, 400)
    tab.page.route("**/events?*", lambda route: route.abort())
    expect(tab.visit("Downtown").say("Hello").get_by_role("alert")).to_be_visible()
    reply = tab.say("What is the phone number?")
    expect(tab.text("talking to our staff") if calls_staff else reply.get_by_text("212-555-0141")).to_be_visible()
    assert len(shop.call("GET", "/v1/conversations")["items"]) == 1


def test_a_question_is_answered_and_a_tasks_result_arrives(tab, shop):
    shop.switch(brand=BRAND)
    Clerk.on("Cancel", [call("ask_person", question="Which booking?")], CANCELLING, "It is cancelled.")
    tab.visit("Downtown").say("Cancel my booking.")
    tab.page.get_by_label("Your answer").fill("B-1042")
    expect(tab.text("Which booking?").filter(visible=True)).to_have_count(1)
    tab.button("Answer").click()
    expect(tab.text("waiting for our staff. The answer")).to_be_visible()
    [task] = shop.call("GET", "/v1/tasks?state=waiting")["items"]
    shop.call("POST", f"/v1/tasks/{task['id']}/decisions", {"id": task["waiting"][0]["id"], "action": "approve"})
    expect(tab.page.locator(".line").last).to_contain_text("It is cancelled.")
    expect(tab.text("waiting for our staff. The answer")).to_be_hidden()


def test_a_location_picks_the_branch_or_lists_the_nearest(new_tab, shop):
    shop.switch(brand=BRAND)
    tab = located(new_tab, AT_SEA).visit()
    tab.button("Use my location").click()
    expect(tab.text("no branch where you are")).to_be_visible()
    expect(tab.page.locator(".branches li").first).to_contain_text(re.compile("Central Park.* km"))
    tab.context.set_geolocation({"longitude": IN_PARK[0], "latitude": IN_PARK[1]})
    tab.page.reload()
    tab.button("Use my location").click()
    expect(tab.say("What does a tandem cost?")).to_contain_text("$28")

    tab.button("Central Park › Rentals").click()
    tab.page.get_by_role("button", name="Astoria").click()
    expect(tab.say("What is the phone number?")).to_contain_text("718-555-0193")


def test_a_refused_location_leaves_the_list(tab, shop):
    shop.switch(brand=BRAND)
    tab.visit().button("Use my location").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("Please pick a branch.")
    expect(tab.page.locator(".branches li")).to_have_count(4)


def test_one_branch_needs_no_choice_under_the_brands_host_and_without_storage(new_tab, shop):
    shop.apply(shop.example | {"communities": [it for it in shop.example["communities"] if it["id"] == "astoria"]})
    shop.switch(brand=BRAND | {"host": "plain.test"})
    tab = new_tab(shop.url.replace("127.0.0.1", "plain.test"), locale="zh-CN")
    tab.context.add_init_script(NO_STORAGE)
    tab.page.goto(tab.url)
    expect(tab.say("What is the phone number?")).to_contain_text("718-555-0193")
    expect(tab.button("发送")).to_be_visible()
    expect(tab.page.locator(".place")).to_have_count(0)


def test_visitors_see_neither_each_other_nor_a_staff_room(new_tab, shop):
    shop.switch(brand=BRAND)
    first, second = (new_tab().visit("Downtown") for _ in range(2))
    expect(first.say("My secret is a tandem.")).to_have_attribute("aria-busy", "false")
    private = conversation(shop)
    expect(second.say("When is the supplier delivery?")).to_have_attribute("aria-busy", "false")
    assert "Tuesday" not in Clerk.prompt() and "secret" not in Clerk.prompt()
    shop.call("POST", f"{private}/messages", {"content": "Your secret is safe."})
    shop.call("POST", f"{conversation(shop)}/messages", {"content": "Welcome."})
    expect(first.page.locator(".by-staff p")).to_have_text(["Your secret is safe."])
    expect(second.page.locator(".by-staff p")).to_have_text(["Welcome."])
    expect(second.page.locator("body")).not_to_contain_text(re.compile("secret|Stockroom"))

    key = second.page.evaluate(KEY)
    assert key != first.page.evaluate(KEY)
    for path in [f"{private}/messages", "/v1/rooms/harbour/downtown/stockroom"]:
        assert second.page.evaluate(ASK, [key, path])[0] == 404, path


def test_an_ended_session_is_replaced_and_its_message_is_sent(tab, shop):
    shop.switch(brand=BRAND)
    # With no feed, it is the message that finds the session ended.
    tab.page.route("**/events?*", lambda route: route.abort())
    expect(tab.visit("Astoria").say("Hello")).to_have_attribute("aria-busy", "false")
    old = tab.page.evaluate(KEY)
    [visitors] = [it for it in shop.call("GET", "/v1/keys")["items"] if it["name"] == "visitors"]
    shop.call("DELETE", f"/v1/keys/{visitors['id']}")
    tab.say("What is the phone number?")
    expect(tab.text("Your earlier chat has ended")).to_be_visible()
    expect(tab.page.locator(".line")).to_contain_text(["What is the phone number?", "718-555-0193"])
    assert tab.page.evaluate(KEY) != old


def test_limits_are_explained(new_tab, shop):
    shop.switch(brand=BRAND | {"visitors": {"per_hour": 1, "budget": {"tokens": 1, "per": "day"}}})
    reply = new_tab().visit("Downtown").say("Hello")
    expect(reply.get_by_role("alert")).to_contain_text("reached its limit for now")
    expect(new_tab().visit().page.get_by_role("alert")).to_contain_text("a lot of visitors right now")


def test_a_visitor_over_the_rate_is_asked_to_wait(tab, shop):
    shop.switch(brand=BRAND | {"visitors": {"requests_per_minute": 1}})
    expect(tab.visit().page.get_by_role("alert")).to_contain_text("Please wait a moment")


def test_an_idle_page_does_not_poll(tab, shop):
    shop.switch(brand=BRAND, calendar=CALENDAR, campaigns=True)
    tab.page.clock.install()
    with tab.page.expect_response("**/events?*"):
        tab.visit("Downtown")
    expect(tab.say("Hello")).to_have_attribute("aria-busy", "false")
    asked = tab.requests_while_idle()
    # What the turn itself set off may still be under way.
    assert len(asked) <= 8, asked


def test_a_visitor_subscribes_reads_and_opts_out(new_tab, shop):
    shop.switch(brand=BRAND | {"name": MARKUP, "greeting": MARKUP}, campaigns={"approval": False})
    tab = new_tab(viewport=PHONE, has_touch=True).visit("Downtown")
    expect(tab.page).to_have_title(MARKUP)
    expect(tab.page.locator("h1, .greeting")).to_have_text([MARKUP] * 2)
    expect(tab.button("Your bookings")).to_be_hidden()
    tab.button("News and offers").click()
    tab.button("Subscribe").click()
    drawer = tab.page.get_by_role("dialog")
    expect(drawer).to_contain_text("You get news and offers from Downtown.")
    tab.page.keyboard.press("Escape")

    campaign = shop.call("POST", "/v1/campaigns", {"room": "harbour", "title": MARKUP, "text": "x" * 90})
    tab.button("News and offers (1)").click()
    expect(drawer.locator(".letter h3")).to_have_text([MARKUP])
    expect(tab.page.locator(".masthead .count")).to_have_count(0)
    assert shop.call("GET", f"/v1/campaigns/{campaign['id']}")["counts"]["read"] == 1
    expect(tab.page.locator("img[src=x]")).to_have_count(0)
    assert tab.page.evaluate(TOO_WIDE) == []

    tab.button("Stop all messages").click()
    expect(drawer).to_contain_text("You have opted out")
    assert shop.call("GET", "/v1/subscriptions?room=harbour")["items"][0]["opted_out_at"]
    tab.button("Subscribe").click()
    expect(drawer).to_contain_text("You get news and offers from Downtown.")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_is_readable_in_any_colours(new_tab, shop, scheme):
    shop.switch(brand={"visitors": {"requests_per_minute": 600}})
    Clerk.on("Hello", "See [our prices](https://a.test).")
    tab = new_tab(color_scheme=scheme).visit("Downtown")
    expect(tab.say("Hello")).to_have_attribute("aria-busy", "false")
    shop.call("POST", f"{conversation(shop)}/mode", {"mode": "human"})
    for primary, background in [("#ff0", "#fff"), ("#777", "#777"), ("#001", "#000"), ("#f00", "#06f"), ("#333", None)]:
        shop.switch(brand={"colours": {"primary": primary} | ({"background": background} if background else {})})
        tab.page.reload()
        expect(tab.text("talking to our staff")).to_be_visible()
        assert min(tab.page.evaluate(CONTRASTS)) >= 4.5, (primary, background)
