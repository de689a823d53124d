"""The modules' panels on a room's page."""

import json
import re
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect
from shop import CALENDAR, IN_DOWNTOWN, IN_PARK, MARKUP, PARK, RENTALS, REPAIRS, square
from tab import PHONE, TOO_WIDE

EVERY = {"brand": True, "calendar": CALENDAR, "campaigns": True, "social": {"guests": "post", "review": True}}
TITLES = ["Calendar", "Feed", "Campaigns", "Public chat page"]


def book(shop, start, **more):
    return shop.call("POST", "/v1/bookings", {"room": REPAIRS, "resource": "stand", "start": start} | more)


def subscribe(shop, user, room, position):
    location = {"lon": position[0], "lat": position[1]}
    shop.call("POST", "/v1/subscriptions", {"user": user, "room": room, "location": location})


def open_repairs(tab, shop, **key):
    with tab.page.expect_response("**/events?*"):
        return tab.sign_in(f"rooms/{REPAIRS}", shop.key("member", **key)["key"])


def confirm(tab, action):
    tab.page.get_by_role("dialog").get_by_role("button", name=action, exact=True).click()


def test_panels_come_and_go_with_their_modules(tab, shop):
    titles = open_repairs(tab, shop).page.locator(".panel > h3")
    expect(titles.first).to_have_text("Context")
    own = titles.all_inner_texts()
    shop.switch(**EVERY)
    expect(titles).to_have_text(TITLES + own)

    tab.page.get_by_label("Write a post").fill("Half a thought")
    tab.button("New booking").click()
    shop.switch(**EVERY | {"calendar": False})
    expect(titles).to_have_text(TITLES[1:] + own)
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    expect(tab.page.get_by_label("Write a post")).to_have_value("Half a thought")


def test_staff_book_move_and_cancel_on_the_rooms_clock(new_tab, shop):
    shop.switch(calendar=CALENDAR)
    tab = open_repairs(new_tab(timezone_id="Asia/Tokyo", locale="en-GB"), shop)
    panel = tab.region("Calendar")
    expect(panel).to_contain_text("Nothing is booked")
    panel.get_by_label("Day", exact=True).fill("2040-04-30")
    tab.button("Next day").click()
    expect(panel).to_contain_text(re.compile("Free on Tuesday,? 1 May 2040"))
    tab.button("Book Repair stand at 10:00").click()
    tab.page.get_by_label("Name (optional)").fill("First customer")
    confirm(tab, "Book")
    first = panel.locator(".booking", has_text="First customer")
    expect(first).to_contain_text("10:00–11:00")
    expect(tab.button("Book Repair stand at 10:00")).to_have_count(0)
    assert [it["start"][:16] for it in shop.call("GET", "/v1/bookings")["items"]] == ["2040-05-01T14:00"]

    book(shop, "2040-05-02T17:00", name="Second customer")
    expect(panel.locator(".agenda h5")).to_contain_text(["1 May", "2 May"])
    first.get_by_role("button", name="Move").click()
    tab.page.get_by_label("Start").fill("2040-05-02T17:00")
    confirm(tab, "Move")
    expect(tab.page.get_by_role("alert")).to_contain_text("That time is already booked")
    tab.page.get_by_role("dialog").get_by_label("What").select_option("Bike fitting")
    confirm(tab, "Move")
    expect(first).to_contain_text(re.compile("17:00–18:00.*Bike fitting"))
    expect(panel.locator(".agenda h5")).to_have_count(1)

    first.get_by_role("button", name="Cancel").click()
    confirm(tab, "Cancel the booking")
    expect(first).to_have_count(0)
    assert [it["name"] for it in shop.call("GET", "/v1/bookings")["items"]] == ["Second customer"]


def test_an_icalendar_address_is_made_and_removed(tab, shop):
    shop.switch(calendar=CALENDAR)
    book(shop, "2040-05-01T10:00", name="First customer")
    panel = open_repairs(tab, shop).region("Calendar")
    panel.get_by_text("Addresses for calendar applications").click()
    tab.button("Make an address").click()
    address = panel.locator("pre").inner_text()
    assert address.startswith(f"{shop.url}/calendars/")
    with urllib.request.urlopen(address) as feed:
        assert b"First customer" in feed.read()

    tab.button("Remove the address").click()
    confirm(tab, "Remove the address")
    expect(panel).to_contain_text("There is no iCalendar address")
    expect(panel.locator("pre")).to_have_count(0)
    with pytest.raises(urllib.error.HTTPError, match="404"):
        urllib.request.urlopen(address)


def test_staff_post_reply_react_and_pin(tab, shop):
    shop.switch(social=True)
    panel = open_repairs(tab, shop).region("Feed")
    expect(panel).to_contain_text("Nobody has posted")
    panel.get_by_label("Write a post").fill("The stand is mended.")
    tab.page.keyboard.press("Enter")
    post = panel.locator(".post", has_text="The stand is mended.")
    post.get_by_role("button", name="React").click()
    post.get_by_role("button", name="👍").click()
    expect(post.get_by_role("button", name="👍 1")).to_have_attribute("aria-pressed", "true")

    shop.call("POST", "/v1/posts", {"room": REPAIRS, "text": "We close early."})
    texts = panel.locator(".post > p")
    expect(texts).to_have_text(["We close early.", "The stand is mended."])
    post.get_by_role("button", name="Pin").click()
    expect(texts).to_have_text(["The stand is mended.", "We close early."])
    post.get_by_role("button", name="Reply").click()
    tab.page.keyboard.type("At last.\n")
    expect(post.locator(".post > p")).to_have_text(["At last."])
    expect(post.get_by_role("button", name="1 reply")).to_be_visible()

    panel.get_by_role("radio", name="Downtown").check()
    expect(panel).to_contain_text("Nobody has posted")
    panel.get_by_label("Write a post").fill("A ride on Sunday.")
    tab.page.keyboard.press("Enter")
    expect(texts).to_have_text(["A ride on Sunday."])
    assert len(shop.call("GET", "/v1/posts?room=harbour/downtown")["items"]) == 1


def test_staff_publish_hide_and_delete_what_waits_for_review(tab, shop):
    shop.switch(social=EVERY["social"])
    panel = open_repairs(tab, shop).region("Feed")
    for text in ["Kind", "Rude", "Spam"]:
        shop.call("POST", "/v1/posts", {"room": REPAIRS, "text": text, "user": "customer-7"})
    expect(panel).to_contain_text("3 to review")
    panel.get_by_role("radio", name="To review").check()
    for text, action in [("Kind", "Publish"), ("Rude", "Hide"), ("Spam", "Delete")]:
        panel.locator(".post", has_text=text).get_by_role("button", name=action).click()
    confirm(tab, "Delete")
    expect(panel).to_contain_text("Nothing is pending or reported.")
    posts = shop.call("GET", f"/v1/posts?room={REPAIRS}")["items"]
    assert {it["text"]: it["state"] for it in posts} == {"Kind": "published", "Rude": "hidden"}


def test_a_member_of_one_room_is_offered_only_what_it_may_do(tab, shop):
    shop.switch(**EVERY)
    shop.call("POST", "/v1/posts", {"room": "harbour/downtown", "text": "A ride on Sunday."})
    open_repairs(tab, shop, scope=REPAIRS).page.get_by_role("radio", name="downtown").check()
    expect(tab.region("Feed").locator(".post button")).to_have_text(["Reply", ""])
    expect(tab.region("Campaigns")).to_contain_text("No campaign")
    tab.button("New campaign").click()
    expect(tab.page.get_by_label("For the subscribers of").locator("option")).to_have_text(["This room"])


def test_a_campaign_is_previewed_approved_and_counted(tab, shop):
    shop.switch(campaigns=True)
    for user, room, position in [("a", REPAIRS, IN_DOWNTOWN), ("b", RENTALS, IN_DOWNTOWN), ("c", PARK, IN_PARK)]:
        subscribe(shop, user, room, position)
    shop.call("POST", "/v1/campaigns", {"room": PARK, "title": "For another room", "text": "Hello."})
    panel, form = open_repairs(tab, shop).region("Campaigns"), tab.page.get_by_role("dialog")

    def expect_reach(words):
        tab.button("Preview the reach").click()
        expect(form.get_by_role("status")).to_contain_text(f"reach {words}")

    tab.button("New campaign").click()
    form.get_by_label("Title").fill("Spring check")
    form.get_by_label("Message").fill("Free this week.")
    expect_reach("1 person")
    form.get_by_label("For the subscribers of").select_option("All of Harbour Bikes")
    expect(form.get_by_role("status")).to_be_empty()
    expect_reach("3 people")
    form.get_by_label("Where they are").select_option("Near a point")
    for label, value in [("Longitude", IN_PARK[0]), ("Latitude", IN_PARK[1]), ("Radius in metres", 500)]:
        form.get_by_label(label).fill(str(value))
    expect_reach("1 person")
    form.get_by_label("Where they are").select_option("file")
    sea = {"name": "sea.geojson", "mimeType": "application/json", "buffer": json.dumps(square(0, 0, 1)).encode()}
    form.get_by_label("Choose a GeoJSON file").set_input_files(sea)
    expect(form).to_contain_text("sea.geojson")
    expect_reach("0 people")
    form.get_by_label("Where they are").select_option("place")
    tab.button("Submit").click()
    expect(form.get_by_role("alert")).to_contain_text("Choose the area first.")
    form.get_by_role("combobox", name="Find a place").fill("downtown")
    tab.page.keyboard.press("Enter")
    expect_reach("2 people")
    tab.button("Submit").click()

    expect(panel.locator(".campaign")).to_contain_text(["Needs approval"])
    tab.button("Approve").click()
    expect(form).to_contain_text("reach 2 people")
    confirm(tab, "Approve")
    expect(panel.locator(".figures strong")).to_have_text(["2", "0"])
    letter = shop.call("GET", "/v1/inbox?user=a")["items"][0]
    shop.call("POST", f"/v1/inbox/{letter['id']}/read", {"user": "a"})
    expect(panel.locator(".figures strong")).to_have_text(["2", "1"])
    expect(panel.locator(".campaign h4")).to_have_text(["Spring check"])


def test_a_campaign_is_scheduled_and_cancelled(new_tab, shop):
    shop.switch(campaigns={"approval": False})
    tab = open_repairs(new_tab(timezone_id="Asia/Tokyo", locale="en-GB"), shop)
    tab.button("New campaign").click()
    form = tab.page.get_by_role("dialog")
    form.get_by_label("Title").fill("Welcome")
    form.get_by_label("Message").fill("Come in.")
    form.get_by_label("When", exact=True).select_option("At a local time")
    form.get_by_label("Local time").fill("2040-04-02T09:00")
    form.get_by_label("Send nothing after").fill("2040-05-01T09:00")
    form.get_by_label("when they enter").check()
    tab.button("Submit").click()
    campaign = tab.region("Campaigns").locator(".campaign")
    expect(campaign).to_contain_text(re.compile("Active.*On entering.*2 Apr 2040, 09:00, local time"))
    [made] = shop.call("GET", "/v1/campaigns")["items"]
    assert (made["at"][:16], made["until"][:16], made["on_entering"]) == ("2040-04-02T09:00", "2040-05-01T00:00", True)

    tab.button("Cancel").click()
    confirm(tab, "Cancel the campaign")
    expect(campaign).to_contain_text("Cancelled")
    expect(campaign.get_by_role("button")).to_have_count(0)


def test_the_brands_panel_links_to_the_page_and_copies_the_tag(new_tab, shop):
    shop.switch(brand=True)
    tab = open_repairs(new_tab(permissions=["clipboard-read", "clipboard-write"]), shop)
    link = tab.page.get_by_role("link", name="Open the page")
    expect(link).to_have_attribute("href", f"{shop.url}/chat/harbour")
    tab.button("Copy").click()
    expect(tab.page.get_by_text("Copied")).to_be_visible()
    tag = f'<script src="{shop.url}/chat/harbour/embed.js" async></script>'
    assert tab.page.evaluate("navigator.clipboard.readText()") == tag
    shop.switch(brand={"host": "chat.harbour.example"})
    expect(link).to_have_attribute("href", "https://chat.harbour.example/")


def test_markup_stays_text_and_long_words_fit_a_phone(new_tab, shop):
    text = MARKUP + "Donaudampfschifffahrt" * 3
    shop.switch(**EVERY | {"brand": {"name": text}})
    book(shop, "2040-05-01T10:00", name=text, note=text)
    shop.call("POST", "/v1/posts", {"room": REPAIRS, "text": text, "name": text})
    shop.call("POST", "/v1/campaigns", {"room": REPAIRS, "title": text, "text": text})
    tab = open_repairs(new_tab(viewport=PHONE, has_touch=True), shop)
    for title, holder in zip(TITLES, [".booking strong", ".post > p", ".campaign h4", "p.muted"], strict=True):
        expect(tab.region(title).locator(holder)).to_contain_text(text)
    assert tab.page.evaluate(TOO_WIDE) == []
    for opener in ["Move", "Approve", "New booking", "New campaign"]:
        tab.button(opener).click()
        expect(tab.page.get_by_role("dialog")).to_be_visible()
        assert tab.page.evaluate(TOO_WIDE) == [], opener
        expect(tab.page.locator("img[src=x]")).to_have_count(0)
        tab.page.keyboard.press("Escape")
