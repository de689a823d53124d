"""A customer and the staff, each in a tab of their own."""

from playwright.sync_api import expect
from shop import AT_SEA, IN_DOWNTOWN, IN_PARK, RENTALS, REPAIRS, Clerk
from tab import PHONE
from world import call


def test_a_customer_reaches_the_staff_and_is_handed_back(new_tab, shop):
    Clerk.on("a person", [call("call_staff", reason="They were charged twice.")], "I have called the staff.")
    staff = new_tab().sign_in("inbox", shop.key("member")["key"])
    expect(staff.text("Nobody is waiting")).to_be_visible()
    customer = new_tab().sign_in(f"map/{RENTALS}", shop.key("guest")["key"])
    customer.say("I want a person.")
    expect(customer.text("The staff have this conversation")).to_be_visible()

    staff.page.get_by_role("link", name="They were charged twice.").click()
    staff.page.get_by_label("Reply as staff").fill("I have refunded")
    expect(customer.say("It was on Monday.")).to_contain_text("Sent to the staff.")
    expect(staff.text("It was on Monday.")).to_be_visible()
    staff.page.keyboard.type(" one charge.\n")
    expect(customer.page.locator(".by-staff")).to_contain_text("I have refunded one charge.")
    expect(staff.page.get_by_label("Reply as staff")).to_have_value("")

    staff.button("Hand back").click()
    expect(staff.text("Nobody is waiting")).to_be_visible()
    expect(customer.text("The staff have this conversation")).to_be_hidden()
    expect(customer.say("What is the deposit?")).to_contain_text("The deposit is $100")


def test_a_conversation_with_the_staff_goes_on_when_its_room_is_picked_again(tab, shop):
    Clerk.on("a person", [call("call_staff", reason="They were charged twice.")], "I have called the staff.")
    tab.sign_in("map", shop.key("guest")["key"]).click_at(IN_DOWNTOWN)
    tab.say("My brakes squeak, and I want a person.")
    with_staff = tab.text("The staff have this conversation")
    expect(with_staff).to_be_visible()
    for elsewhere in [None, IN_PARK, AT_SEA]:
        if elsewhere:
            tab.click_at(elsewhere)
            expect(with_staff).to_be_hidden()
        with tab.page.expect_response("**/v1/route?*"):
            tab.click_at(IN_DOWNTOWN)
        expect(tab.place().get_by_role("heading")).to_have_text("Repairs")
        expect(tab.say("Are you there?")).to_contain_text("Sent to the staff.")
    assert len(shop.call("GET", "/v1/conversations")["items"]) == 1
    tab.button("New chat").click()
    expect(tab.page.locator(".line.answered")).to_have_count(0)
    expect(tab.say("What is the deposit?")).to_contain_text("The deposit is $100")


def test_a_long_reason_leaves_room_for_the_conversation_on_a_phone(new_tab, shop):
    conversation = shop.chat("Hello")["conversation_id"]
    shop.call("POST", f"/v1/conversations/{conversation}/mode", {"mode": "human", "reason": "Charged twice. " * 60})
    tab = new_tab(viewport=PHONE).sign_in(f"inbox/{conversation}")
    expect(tab.page.locator(".thread .notice")).to_contain_text("Charged twice.")
    expect(tab.page.get_by_label("Reply as staff")).to_be_in_viewport(ratio=1)
    assert tab.page.locator(".log").bounding_box()["height"] > PHONE["height"] / 4


def test_a_conversation_is_taken_over_and_transferred(tab, shop):
    path = f"/v1/conversations/{shop.chat('Hello', user='customer-7')['conversation_id']}"
    tab.sign_in("inbox").page.get_by_role("radio", name="All").check()
    tab.page.get_by_role("link", name="customer-7").click()
    tab.button("Take over").click()
    expect(tab.button("Hand back")).to_be_visible()
    assert shop.call("GET", path)["mode"] == "human"

    tab.button("Transfer").click()
    dialog = tab.page.get_by_role("dialog")
    dialog.get_by_role("combobox").fill("downtown repairs")
    dialog.get_by_role("option").click()
    dialog.get_by_label("Reason").fill("It is about brakes.")
    dialog.get_by_role("button", name="Transfer").click()
    expect(tab.page.locator(".thread > header")).to_contain_text("Downtown › Repairs")
    moved = shop.call("GET", path)
    assert (moved["room"], moved["handover"]["reason"]) == (REPAIRS, "It is about brakes.")


def test_a_long_conversation_opens_at_its_end(tab, shop):
    conversation = shop.chat("The first")["conversation_id"]
    for number in range(55):
        shop.call("POST", f"/v1/conversations/{conversation}/messages", {"content": f"Note {number}."})
    lines = tab.sign_in(f"inbox/{conversation}").page.locator(".line")
    expect(lines).to_have_count(50)
    expect(tab.text("Note 54.")).to_be_in_viewport()
    tab.button("Show earlier messages").click()
    expect(lines).to_have_count(57)
    expect(lines.first).to_contain_text("The first")
