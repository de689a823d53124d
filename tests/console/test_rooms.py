"""A room's page."""

from datetime import UTC, datetime

from playwright.sync_api import expect
from shop import RENTALS, REPAIRS

MANUAL = "# Brakes\n\nChange the brake pads every 1,500 miles."


def test_a_room_shows_its_context_agents_usage_and_budgets(tab, shop):
    # It is about noon there, so both chats fall on one day. These zones' signs are the reverse of their offsets'.
    shop.apply(shop.example | {"timezone": f"Etc/GMT{datetime.now(UTC).hour - 12:+}"})
    shop.chat("Hello")
    tab.sign_in("rooms", shop.key("member")["key"]).page.get_by_label("Search rooms").fill("downtown rent")
    expect(tab.page.locator(".rows a")).to_have_count(1)
    tab.page.get_by_role("link", name="Rentals").click()
    expect(tab.region("Context").locator(".level")).to_contain_text(["a helmet", "12 Slip Lane", "The deposit"])
    expect(tab.region("Agents").locator(".agent", has_text="Captain")).to_contain_text("tasks.create")
    expect(tab.region("Budgets")).to_contain_text("2,000,000 tokens a day")
    expect(tab.region("Usage").get_by_role("row", name="Assistant 1 14")).to_be_visible()
    shop.chat("Hello again")
    expect(tab.region("Usage").get_by_role("img", name="28 tokens")).to_be_visible()
    expect(tab.region("Budgets")).to_contain_text("28 spent")
    expect(tab.page.get_by_label("Add documents")).to_have_count(0)


def test_documents_are_uploaded_found_and_removed(tab, shop):
    knowledge = tab.sign_in(f"rooms/{REPAIRS}", shop.key("admin")["key"]).region("Knowledge")
    files = {"scan.pdf": b"%PDF-1.7", "manual.md": MANUAL.encode("utf-16"), "old.txt": "café".encode("cp1252")}
    uploads = [{"name": name, "mimeType": "text/plain", "buffer": it} for name, it in files.items()]
    knowledge.get_by_label("Add documents").set_input_files(uploads)
    expect(knowledge.get_by_role("alert")).to_contain_text(["wardroom knowledge add", "not in UTF-8"])
    expect(knowledge.locator(".documents li")).to_contain_text(["manual.mdThis room"])
    knowledge.get_by_label("Try a question").fill("brake pads")
    tab.button("Search").click()
    expect(knowledge.locator(".hits li")).to_contain_text(["every 1,500 miles"])
    assert shop.call("GET", f"/v1/knowledge/search?room={RENTALS}&q=brake")["items"] == []

    tab.button("Remove manual.md").click()
    tab.button("Remove").click()
    expect(knowledge).to_contain_text("knows no documents yet")
    assert shop.call("GET", "/v1/knowledge")["items"] == []


def test_a_document_is_replaced_only_after_asking(tab, shop):
    def upload(*files):
        uploads = [{"name": name, "mimeType": "text/plain", "buffer": text.encode()} for name, text in files]
        tab.page.get_by_label("Add documents").set_input_files(uploads)

    def texts():
        listed = shop.call("GET", f"/v1/knowledge?scope={REPAIRS}")["items"]
        return sorted(shop.call("GET", f"/v1/knowledge/{it['id']}")["text"] for it in listed)

    for scope, title in [(REPAIRS, "caf\u00e9.md"), ("harbour", "new.md")]:
        shop.call("POST", "/v1/knowledge", {"scope": scope, "title": title, "text": "Brakes"})
    dialog = tab.sign_in(f"rooms/{REPAIRS}").page.get_by_role("dialog")
    upload(("cafe\u0301.md", "Gears"), ("new.md", "Chains"), ("new.md", "Bells"))
    expect(dialog).to_contain_text("Replace these 2 documents?")
    dialog.get_by_role("button", name="Back").click()
    expect(dialog).to_have_count(0)
    assert texts() == ["Brakes", "Chains"]

    upload(("cafe\u0301.md", "Gears"), ("new.md", "Chains"))
    tab.button("Replace").click()
    expect(tab.page.locator(".toast")).to_have_text("Replaced 1 document · 1 document is unchanged")
    assert texts() == ["Chains", "Gears"]


def test_a_room_lists_only_its_own_documents_page_by_page(tab, shop):
    for number in range(12):
        for scope in ["harbour/*/repairs", RENTALS]:
            shop.call("POST", "/v1/knowledge", {"scope": scope, "title": f"Page {number}", "text": MANUAL})
    knowledge = tab.sign_in(f"rooms/{REPAIRS}", shop.key("member", scope=REPAIRS)["key"]).region("Knowledge")
    expect(knowledge.locator(".documents li")).to_contain_text(["Every Repairs"] * 10)
    knowledge.get_by_role("button", name="Next page").click()
    expect(knowledge.locator(".documents li")).to_have_count(2)
    knowledge.locator(".documents button").first.click()
    expect(tab.page.get_by_role("dialog").get_by_role("heading", name="Brakes")).to_be_visible()
