"""The script that adds the chat to another site."""

import pytest
from playwright.sync_api import expect
from shop import IN_PARK, MARKUP
from tab import PHONE

from cluster import Model, serving

STYLES = "button, iframe, dialog, wardroom-chat { display: none !important; } * { color: red; line-height: 9; }"


@pytest.fixture
def site(shop):
    """A site on another origin, with a strict policy, and styles that would hide the chat if they reached it."""
    page = f"""<!doctype html><link rel="icon" href="data:,"><link rel="stylesheet" href="site.css">
        <script src="{shop.url}/chat/harbour/embed.js" async></script><h1>A shop</h1>"""
    policy = (
        f"default-src 'none'; script-src {shop.url}; frame-src {shop.url}; connect-src {shop.url}; style-src 'self'; "
        "img-src data:; require-trusted-types-for 'script'; trusted-types 'none'"
    )

    class Site(Model):
        protocol_version = "HTTP/1.0"

        def do_GET(self):
            kind, body = ("text/css", STYLES) if self.path.endswith(".css") else ("text/html", page)
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Security-Policy", policy)
            self.end_headers()
            self.wfile.write(body.encode())

    with serving(Site) as url:
        yield url


def browse(new_tab, site, **options):
    tab = new_tab(**options)
    tab.origins.append(f"{site}/")
    tab.page.goto(site)
    return tab


def test_a_listed_site_opens_the_chat(new_tab, shop, site):
    shop.switch(brand={"name": MARKUP, "origins": [site], "colours": {"primary": "#ffdd00"}})
    where = {"longitude": IN_PARK[0], "latitude": IN_PARK[1]}
    tab = browse(new_tab, site, geolocation=where, permissions=["geolocation"])
    launcher, frame = tab.button(f"Chat with {MARKUP}"), tab.page.locator("iframe")
    expect(launcher).to_have_css("background-color", "rgb(255, 221, 0)")
    expect(launcher).to_have_css("color", "rgb(0, 0, 0)")
    expect(frame).to_have_count(0)

    launcher.press("Enter")
    expect(launcher).to_have_attribute("aria-expanded", "true")
    chat = frame.content_frame
    chat.get_by_role("button", name="Use my location").click()
    expect(chat.get_by_label("Write a message")).to_be_focused()
    tab.page.keyboard.type("What does a tandem cost?\n")
    expect(chat.locator(".line.answered")).to_contain_text("$28")

    tab.page.keyboard.press("Escape")
    expect(frame).to_be_hidden()
    expect(launcher).to_be_focused()
    launcher.press("Enter")
    expect(chat.locator(".line.answered")).to_be_visible()
    expect(chat.get_by_label("Write a message")).to_be_focused()
    tab.page.get_by_role("heading", name="A shop").click()
    tab.page.keyboard.press("Escape")
    expect(launcher).to_have_attribute("aria-expanded", "false")


def test_it_fills_a_phone(new_tab, shop, site):
    shop.switch(brand={"origins": [site]})
    tab = browse(new_tab, site, viewport=PHONE, has_touch=True)
    tab.button("Chat with Harbour Bikes").tap()
    frame = tab.page.locator("iframe")
    expect(frame.content_frame.get_by_role("button", name="Astoria")).to_be_visible()
    assert frame.bounding_box() == {"x": 0, "y": 0} | PHONE
    frame.content_frame.get_by_role("button", name="Close the chat").click()
    expect(frame).to_be_hidden()


def test_a_site_that_is_not_listed_gets_only_a_link(new_tab, shop, site):
    shop.switch(brand={"origins": ["https://www.harbour.example"]})
    tab = browse(new_tab, site)
    tab.button("Chat with Harbour Bikes").click()
    link = tab.page.get_by_role("link", name="Open the chat in a new tab")
    expect(link).to_have_attribute("href", f"{shop.url}/chat/harbour")
    expect(tab.page.locator("iframe")).to_be_hidden()
    assert "visitors" not in [it["name"] for it in shop.call("GET", "/v1/keys")["items"]]
    assert "frame-ancestors" in tab.faults.pop()
    tab.button("Close the chat").click()
    expect(link).to_be_hidden()
