"""Signing in, roles, and networks that have little in them."""

from harness import KEY
from playwright.sync_api import expect
from shop import CANCELLING, PARK, RENTALS, Clerk, square


def test_a_link_signs_in_once_and_leaves_no_token_behind(new_tab, shop):
    link = f"{shop.url}/#/sign-in/{shop.call('POST', '/v1/sign-in-links', {})['token']}"
    first, second = new_tab(), new_tab()
    first.page.goto(link)
    first.map()
    expect(first.page).to_have_url(f"{shop.url}/#/map")
    first.page.reload()
    first.map()
    first.page.go_back()
    expect(first.page).to_have_url("about:blank")

    second.page.goto(link)
    expect(second.text("That link has been used or has expired")).to_be_visible()
    expect(second.page.get_by_role("navigation")).to_have_count(0)


def test_a_wrong_key_is_refused_and_signing_out_forgets_the_right_one(tab, shop):
    tab.page.goto(shop.url)
    tab.page.get_by_label("Keep me signed in").check()
    for key in ["a-wrong-key", "钥匙", KEY]:
        tab.page.get_by_label("Key", exact=True).fill(key)
        tab.button("Sign in").click()
        if key != KEY:
            expect(tab.page.get_by_role("alert")).to_contain_text("does not know this key")
    tab.button("Account and settings").click()
    stored = "JSON.stringify([localStorage, sessionStorage])"
    assert KEY in tab.page.evaluate(stored)
    tab.button("Sign out").click()
    expect(tab.button("Sign in")).to_be_visible()
    assert KEY not in tab.page.evaluate(stored)


def test_signing_out_reaches_the_other_tabs_with_that_key(tab, shop):
    def sign_in_beside(key, lasting=False):
        page = tab.context.new_page()
        page.goto(shop.url)
        page.get_by_label("Keep me signed in").set_checked(lasting)
        page.get_by_label("Key", exact=True).fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("navigation")).to_be_visible()
        return page

    tab.sign_in()
    other, kept = sign_in_beside(shop.key("member")["key"]), sign_in_beside(KEY, lasting=True)
    tab.button("Account and settings").click()
    tab.button("Sign out").click()
    expect(kept.get_by_role("button", name="Sign in")).to_be_visible()
    assert KEY not in kept.evaluate("JSON.stringify([localStorage, sessionStorage])")
    other.reload()
    expect(other.get_by_role("navigation")).to_be_visible()


def test_a_revoked_key_leads_back_to_signing_in(tab, shop):
    key = shop.key("member")
    tab.sign_in("board", key["key"])
    shop.call("DELETE", f"/v1/keys/{key['id']}")
    expect(tab.text("Your key has expired or was revoked")).to_be_visible()


def test_an_old_tabs_revoked_key_leaves_a_newer_one_stored(tab, shop):
    old = shop.key("member")
    tab.page.goto(shop.url)
    tab.page.get_by_label("Keep me signed in").check()
    tab.page.get_by_label("Key", exact=True).fill(old["key"])
    tab.page.keyboard.press("Enter")
    tab.map()
    newer = tab.context.new_page()
    newer.goto(f"{shop.url}/#/sign-in/{shop.call('POST', '/v1/sign-in-links', {})['token']}")
    expect(newer.get_by_role("navigation")).to_contain_text("Cluster")

    shop.call("DELETE", f"/v1/keys/{old['id']}")
    expect(tab.text("Your key has expired or was revoked")).to_be_visible()
    for page in [tab.page, newer]:
        page.reload()
        expect(page.get_by_role("navigation")).to_contain_text("Cluster")


def test_each_role_sees_only_what_it_may(new_tab, shop):
    for role, views, edits in [
        ("member", ["Map", "Board", "Inbox", "Rooms"], False),
        ("admin", ["Map", "Board", "Inbox", "Rooms"], True),
    ]:
        tab = new_tab().sign_in("map", shop.key(role)["key"])
        tab.map()
        expect(tab.page.get_by_role("navigation").get_by_role("link")).to_have_text(views)
        expect(tab.button("Edit borders")).to_be_visible(visible=edits)
        tab.go("cluster")
        expect(tab.text("not open to your key")).to_be_visible()
    tab.go("rooms/harbour/downtown/stockroom")
    expect(tab.text("Not found")).to_be_visible()


def test_a_guest_has_the_map_the_chat_and_its_own_cards(tab, shop):
    refused = []
    tab.page.on("response", lambda response: response.status == 403 and refused.append(response.url))
    Clerk.on("Cancel", CANCELLING, "It is cancelled.")
    other = shop.task("Cancel somebody else's")
    tab.sign_in(f"map/{RENTALS}", shop.key("guest")["key"])
    expect(tab.page.get_by_role("navigation").get_by_role("link")).to_have_text(["Map", "Board"])
    tab.page.get_by_role("combobox", name="Search places").fill("stockroom")
    expect(tab.text("No place matches.")).to_be_visible()
    expect(tab.say("Cancel mine.").locator(".chip")).to_contain_text("The staff will decide this.")

    tab.go("board")
    expect(tab.page.locator(".card > a")).to_have_text(["Cancel mine."])
    expect(tab.button("Approve")).to_have_count(0)
    tab.page.locator(".card > a").click()
    expect(tab.page.locator(".timeline")).to_contain_text("Needs approval")
    tab.go(f"board/{other['id']}")
    expect(tab.page.get_by_role("dialog")).to_contain_text("Not found")
    assert refused == []


def test_a_key_for_one_community_sees_only_that(tab, shop):
    shop.task("Downtown's card")
    shop.task("The park's card", room=PARK)
    tab.sign_in("board", shop.key("admin", scope="harbour/park")["key"])
    expect(tab.page.locator(".card > a")).to_have_text(["The park's card"])
    tab.go("rooms")
    expect(tab.page.locator(".rows a")).to_have_text(["Lobby", "Rentals", "Repairs"])
    tab.go(f"rooms/{PARK}")
    expect(tab.region("Knowledge").get_by_role("option")).to_have_text(["This room", "All of Central Park"])
    expect(tab.region("Usage")).to_contain_text("Assistant")
    tab.go("map")
    expect(tab.place()).to_contain_text("Lobby")
    expect(tab.button("Edit borders")).to_be_hidden()


def test_a_refused_decision_says_why(tab, shop):
    Clerk.on("Cancel", CANCELLING)
    shop.task("Cancel it")
    tab.sign_in("board", shop.key("member", capabilities=[])["key"]).button("Approve").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("capabilities do not allow cancel_booking")


def test_from_no_network_to_one_with_no_map_to_two(tab, shop):
    shop.empty()
    expect(tab.sign_in().text("No network yet")).to_be_visible()
    bare = {"network": "me", "embeddings": "none", "models": shop.example["models"]}
    shop.apply(bare)
    expect(tab.text("This network has no map")).to_be_visible()
    Clerk.says("Hello there.")
    expect(tab.say("Hello")).to_contain_text("Hello there.")

    shop.apply(bare | {"communities": [{"id": "home", "area": square(10, 50, 1)}]})
    tab.click_at((10.5, 50.5))
    expect(tab.place()).to_contain_text("No room covers the point")
    shop.apply(shop.example)
    tab.page.reload()
    tab.page.get_by_label("Network", exact=True).select_option("me")
    tab.go(f"rooms/{RENTALS}")
    expect(tab.page.get_by_label("Network", exact=True)).to_have_value("harbour")
    expect(tab.region("Context")).to_contain_text("The deposit")
