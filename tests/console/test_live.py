"""Entities and live agents, on the map and on a room's page, and pop-up rooms."""

from playwright.sync_api import expect
from shop import AT_PIER, AT_SEA, IN_DOWNTOWN, IN_PARK, NETWORK, PIER, Clerk, square

from cluster import until

MARKUP = "<img src=x onerror=alert(1)>"
FAIR = "harbour/downtown/fair"
ENTITY_COLOUR = (0x1F, 0x3A, 0x8A)
# A figure's place as a share of its way east, at its start, halfway and long after, on a clock that the test sets.
GLIDE = """async () => {
  const [{ Crowd }, { View }] = await Promise.all([import("./console/live/crowd.js"), import("./console/map/camera.js")]);
  const [life, real] = [new AbortController(), window.fetch];
  let lon = -1;
  const page = () => ({ items: [{ entity: "a", kind: "tracked", lon: ++lon, lat: 0 }], next: null });
  window.fetch = async () => Response.json(page());
  const now = 5000;
  performance.now = () => now + 1000 * lon;
  const crowd = await new Promise((resolve) => {
    const made = new Crowd({ target: new View().resized(100, 100) }, () => lon === 1 && resolve(made), life.signal);
  });
  life.abort();
  window.fetch = real;
  const [figure] = crowd.figures.values();
  return [0, 500, 5000].map((ms) => Math.round((crowd.placeOf(figure, now + 1000 + ms)[0] - 0.5) * 36000) / 100);
}"""
# A bubble soon goes, so its words are noted as they appear.
NOTE_BUBBLES = """(holder) => {
  window.spoken = "";
  const note = () => (spoken += holder.innerText.replace(/\\s+/g, " "));
  new MutationObserver(note).observe(holder, { subtree: true, childList: true });
}"""


def listen(tab):
    """Gives a function that waits until a bubble has shown some words."""
    tab.page.locator(".map-bubbles").evaluate(NOTE_BUBBLES)
    return lambda words: until(f"a bubble says {words}", lambda: words in tab.page.evaluate("spoken"))


def test_an_entity_moves_on_the_map_and_leaves_it(tab, shop):
    tab.sign_in("map", shop.key("member")["key"]).map()
    expect(tab.region("Live")).to_be_hidden()
    for position in [IN_PARK, AT_SEA]:
        shop.move({"courier": position})
        until("it is drawn there", lambda at=position: tab.colour_at(*tab.pixel(at)) == ENTITY_COLOUR)
    assert tab.colour_at(*tab.pixel(IN_PARK)) != ENTITY_COLOUR
    tab.page.mouse.move(*tab.pixel(AT_SEA))
    expect(tab.page.locator(".map-tip")).to_have_text("courier")

    shop.call("DELETE", f"{NETWORK}/entities/courier")
    expect(tab.region("Live")).to_contain_text("0 in sight")
    assert tab.colour_at(*tab.pixel(AT_SEA)) != ENTITY_COLOUR


def test_an_entity_glides_unless_motion_is_unwanted(new_tab, shop):
    for motion, shares in [("no-preference", [0, 0.5, 1]), ("reduce", [1, 1, 1])]:
        tab = new_tab(reduced_motion=motion)
        tab.page.goto(shop.url)
        assert tab.page.evaluate(GLIDE) == shares


def test_the_greeter_is_seen_to_speak_and_to_open_a_card(tab, shop):
    Clerk.on("guided tours", "At 10 am and 2 pm.")
    tab.watch_feed(f"map/{PIER}", shop.key("member")["key"])
    hear = listen(tab)
    shop.linger(MARKUP, AT_PIER)
    assert hear(f"greeter Hello, {MARKUP}. Sorry for the wait")

    live = tab.region("Live")
    live.locator("summary").press("Enter")
    expect(live.get_by_role("button")).to_contain_text(["greeter", MARKUP])
    expect(live.locator(".live-deeds li", has_text="greeter said")).to_contain_text(f"Hello, {MARKUP}.")
    expect(tab.page.locator(".speech")).to_have_count(0)
    expect(tab.page.locator("main img")).to_have_count(0)
    live.get_by_role("link", name="When do guided tours leave").press("Enter")
    card = tab.page.get_by_role("dialog")
    expect(card).to_contain_text("Opened by live agentgreeter")
    expect(card).to_contain_text("At 10 am and 2 pm.")


def test_an_agent_with_no_position_is_heard_in_chinese_too(new_tab, shop):
    ring = {"when": "count > 0", "cooldown": "1h", "do": [{"emit": {"name": "doorbell"}}]}
    shop.apply(shop.file() | {"live": {"porter": {"intents": {"ring": ring}}}})
    tab = new_tab(locale="zh-CN").watch_feed("map")
    hear = listen(tab)
    shop.move({"访客": IN_PARK})
    assert hear("porter doorbell")
    tab.region("实时").locator("summary").click()
    expect(tab.page.locator(".live-deeds li")).to_contain_text(["porter 发出了事件"])
    expect(tab.region("实时").get_by_role("button")).to_contain_text(["访客Central Park › Rentals"])


def test_a_crowd_is_cut_short_and_its_events_are_not_sent(tab, shop):
    tab.watch_feed("map")
    note = (
        "async () => (await import('./console/core/bus.js')).on('event', (it) => (window.heard ??= []).push(it.type))"
    )
    tab.page.evaluate(note)
    shop.move({f"rider-{it}": (IN_DOWNTOWN[0] + it / 1e6, IN_DOWNTOWN[1]) for it in range(1200)} | {"far": IN_PARK})
    shop.task("After the crowd", wait=False, not_before="1h")
    assert until("an event is heard", lambda: tab.page.evaluate("window.heard")) == ["task.created"]

    live = tab.region("Live")
    expect(live.get_by_role("status")).to_contain_text("Only the 1,000 nearest the centre are shown")
    live.locator("summary").click()
    expect(live.get_by_role("button")).to_have_count(12)
    live.get_by_role("button", name="far").press("Enter")
    expect(live.locator("summary")).to_contain_text("1 in sight")
    expect(live.get_by_role("status")).to_be_empty()


def test_positions_that_cannot_be_read_are_said_to_be_old(tab, shop):
    shop.move({"courier": IN_PARK})
    live = tab.sign_in().region("Live")
    expect(live).to_contain_text("1 in sight")
    tab.page.route("**/entities?*", lambda route: route.fulfill(status=503, json={"code": "host_lost"}))
    expect(live.get_by_role("status")).to_contain_text("these may be old")
    tab.page.unroute("**/entities?*")
    expect(live.get_by_role("status")).to_be_empty()


def test_a_guest_has_no_live_layer(tab, shop):
    shop.move({"courier": IN_PARK})
    asked = []
    tab.page.on("request", lambda request: asked.append(request.url))
    tab.sign_in("map", shop.key("guest")["key"]).click_at(IN_PARK)
    expect(tab.say("What does a tandem cost?")).to_contain_text("$28")
    expect(tab.page.locator(".map-live")).to_have_count(0)
    assert [url for url in asked if "/entities" in url] == []


def test_a_room_shows_its_live_agents_who_is_there_and_its_signals(tab, shop):
    tab.sign_in(f"rooms/{PIER}", shop.key("member")["key"])
    expect(tab.region("Live agents")).to_contain_text("greeterBrain: rules · 2 HzIntentsgreettasks.create")
    expect(tab.region("Here now")).to_contain_text("Nobody is in this room")
    shop.move({MARKUP: AT_PIER, "elsewhere": IN_PARK}, attributes={"party": 3})
    shop.call("POST", "/v1/signals", {"room": "harbour", "signals": {"weather": MARKUP}})
    shop.call("POST", "/v1/signals", {"room": PIER, "signals": {"queue": 0}})
    expect(tab.region("Here now").get_by_role("listitem")).to_contain_text([f"{MARKUP}party: 3", "greeter"])
    expect(tab.region("Signals").locator("dl > div")).to_have_count(2)
    for shown in ["queue0", f"weather{MARKUP}"]:
        expect(tab.region("Signals")).to_contain_text(shown)
    expect(tab.page.locator("main img")).to_have_count(0)

    tab.go("rooms/harbour/park/rentals")
    expect(tab.region("Here now")).to_contain_text("elsewhere")
    expect(tab.region("Live agents")).to_be_hidden()


def test_a_pop_up_room_comes_and_goes_and_cannot_be_edited(tab, shop):
    tab.sign_in().map()
    search = tab.page.get_by_role("combobox", name="Search places")
    search.fill("fair")
    area = square(IN_DOWNTOWN[0] - 0.003, IN_DOWNTOWN[1] - 0.003, 0.006)
    shop.call("POST", "/v1/rooms", {"path": FAIR, "name": "Street fair", "ttl": "2h", "area": area})
    expect(tab.page.get_by_role("option", name="Street fair")).to_be_visible()
    search.press("Escape")
    tab.page.mouse.move(*tab.pixel(IN_DOWNTOWN))
    expect(tab.page.locator(".map-tip")).to_have_text("Downtown › Street fair · Pop-up")

    tab.button("Edit borders").click()
    tab.click_at(IN_DOWNTOWN)
    expect(tab.page.get_by_role("alert")).to_contain_text("“Street fair” is a pop-up room")
    tab.page.get_by_role("combobox", name="Find a place to change").fill("fair")
    expect(tab.region("Edit borders")).to_contain_text("No place matches.")

    tab.go(f"rooms/{FAIR}")
    row = tab.page.locator(".rows a", has_text="Street fair")
    expect(row).to_contain_text("Pop-up")
    expect(tab.text("Pop-up, until")).to_be_visible()
    shop.call("DELETE", f"/v1/rooms/{FAIR}")
    expect(row).to_have_count(0)
    expect(tab.page.get_by_role("heading", name="Not found")).to_be_visible()
