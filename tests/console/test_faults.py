"""Nodes that die under an open console, and what may stand between the two."""

import base64
from urllib.parse import urlsplit

from playwright.sync_api import expect
from shop import IN_PARK, open_shop

from cluster import ROOMS, cluster, until

RED_TILE = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="


def test_a_killed_leaders_rooms_are_seen_to_move(new_tab):
    with cluster() as members:
        name = members[0].status()["leader"]
        leader, watched, last = sorted(members, key=lambda it: it.name != name)
        tab = new_tab(f"http://{watched.address}").sign_in("cluster")
        rooms = tab.page.locator(".placed a")
        expect(rooms).to_have_count(len(ROOMS))
        expect(tab.region(name).get_by_role("link").first).to_be_visible()
        expect(tab.text("3 of 3 nodes up.")).to_be_visible()

        leader.kill()
        expect(tab.region(name)).to_contain_text("Down")
        expect(tab.region(name).get_by_role("link")).to_have_count(0)
        expect(rooms).to_have_count(len(ROOMS))
        expect(tab.page.get_by_role("log")).to_contain_text(f"moved from {name} to")
        expect(tab.page.locator(".node:not(.down)", has_text="Leader")).to_have_count(1)

        last.kill()
        expect(tab.page.locator(".connection")).to_contain_text("choosing a leader")
        last.start()
        expect(tab.page.locator(".connection")).to_be_empty()


def test_it_reconnects_after_a_restart_and_misses_nothing(tab, shop):
    with tab.page.expect_response("**/events?*"):
        tab.sign_in("board")
    shop.task("Before")
    expect(tab.region("Done")).to_contain_text("Before")
    shop.member.kill()
    try:
        expect(tab.page.locator(".connection")).to_contain_text("Reconnecting")
        expect(tab.region("Done")).to_contain_text("Before")
    finally:
        with tab.page.expect_request(lambda request: "last-event-id" in request.headers):
            shop.member.start()
        until("the node is ready", shop.member.is_ready)
    shop.task("After")
    expect(tab.region("Done").locator(".card > a")).to_have_text(["After", "Before"])
    expect(tab.page.locator(".connection")).to_be_empty()


def test_it_works_under_a_proxys_prefix(new_tab, shop):
    tab = new_tab(f"{shop.url}/tools/wardroom")
    tab.page.route("**/*", lambda route: route.continue_(url=route.request.url.replace("/tools/wardroom", "")))
    tab.origins.append(f"{shop.url}/")
    asked = []
    tab.page.route("**/*", lambda route: asked.append(urlsplit(route.request.url).path) or route.fallback())
    tab.sign_in().click_at(IN_PARK)
    expect(tab.say("What does a tandem cost?")).to_contain_text("$28")
    assert [path for path in asked if not path.startswith("/tools/wardroom/")] == []


def test_tiles_are_drawn_from_the_server_that_the_node_names(new_tab):
    server, asked = "http://tiles.test", []

    def serve(route):
        asked.append(tuple(int(it) for it in urlsplit(route.request.url).path.removesuffix(".png").split("/")[1:]))
        route.fulfill(body=base64.b64decode(RED_TILE), content_type="image/png")

    with open_shop("--map-tiles", server + "/{z}/{x}/{y}.png", "--map-attribution", "© <b>Tiles</b>") as shop:
        tab = new_tab(shop.url)
        tab.origins.append(server)
        tab.page.route(f"{server}/**", serve)
        expect(tab.sign_in().text("© <b>Tiles</b>")).to_be_visible()
        until("the tiles are painted", lambda: tab.colour_at(50, 400)[1] < 128)
        until("Central Park's tile is asked for", lambda: tab.page.title() and (13, 2412, 3077) in asked)
