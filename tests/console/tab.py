"""A tab of real Chromium with the console in it, which notes every error and every request that leaves the node."""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from harness import KEY
from playwright.sync_api import Browser, ConsoleMessage, Dialog, Locator, Request, Route, expect, sync_playwright
from shop import Position

from cluster import until

CHROMIUM = os.environ.get("CHROMIUM", "/usr/bin/chromium")
# It guards against hangs, and measures nothing.
PATIENCE_MS = 45_000
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 360, "height": 740}

expect.set_options(timeout=PATIENCE_MS)

# Where a position is on the screen, worked out from the map's size and the box that it fits at first.
PIXEL_OF = """async ([position]) => {
  const [{ View }, { atlas }] = await Promise.all(["camera", "atlas"].map((it) => import(`./console/map/${it}.js`)));
  const { left, top, width, height } = document.querySelector(".map-surface").getBoundingClientRect();
  const [x, y] = new View().resized(width, height).fitted(atlas().box).project(position);
  return [left + x, top + y];
}"""
HAS_PLACES = """async () => {
  const [{ session }, { places }] = await Promise.all(["session", "places"].map((it) => import(`./console/core/${it}.js`)));
  return !session.network || places().version > 0;
}"""
DROP = """(target, [name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
# Whatever scrolls sideways or sticks out, but for tables and graphs, which are meant to.
TOO_WIDE = """() => [...document.querySelectorAll("html, body *")]
  .filter((it) => !it.closest(".scrolls, .map-surface, .unseen, .cut") && it.checkVisibility())
  .filter((it) => it.getBoundingClientRect().right > innerWidth + 1
    || (getComputedStyle(it).overflowX === "auto" && it.scrollWidth > it.clientWidth + 1))
  .map((it) => `${it.tagName}.${it.className}`)"""


@contextmanager
def chromium() -> Iterator[Browser]:
    """It can resolve no name but one, which stands for a host that is not `localhost`."""
    rules = "--host-resolver-rules=MAP plain.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[rules, "--no-proxy-server"])
        yield browser
        browser.close()


def first_pixel(png: bytes) -> tuple[int, ...]:
    """No filter changes the first pixel, which has nothing above it or to its left."""
    at, packed = 8, b""
    while at < len(png):
        size = int.from_bytes(png[at : at + 4])
        if png[at + 4 : at + 8] == b"IDAT":
            packed += png[at + 8 : at + 8 + size]
        at += size + 12
    return tuple(zlib.decompress(packed)[1:4])


class Tab:
    def __init__(self, browser: Browser, url: str, **options: Any) -> None:
        self.url, self.origins = url, [f"{url}/", "blob:"]
        self.faults: list[str] = []
        usual: dict[str, Any] = {"viewport": DESKTOP, "reduced_motion": "reduce"}
        self.context = browser.new_context(**usual | options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.faults.append(error.stack or error.message))
        self.page.on("console", self.logged)
        self.page.on("request", self.requested)
        self.page.on("dialog", self.interrupted)

    def logged(self, message: ConsoleMessage) -> None:
        """Chromium logs each breach of the policy as an error. It logs refused requests too, which tests do cause."""
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def requested(self, request: Request) -> None:
        if not request.url.startswith(tuple(self.origins)):
            self.faults.append(f"a request left the node: {request.url}")

    def interrupted(self, dialog: Dialog) -> None:
        if dialog.type != "beforeunload":
            self.faults.append(f"a script opened a dialog: {dialog.message}")
        dialog.accept()

    def enter_key(self, address: str = "map", key: str = KEY) -> Self:
        """Returns as soon as the page has its frame."""
        self.page.goto(f"{self.url}/#/{address}")
        self.page.locator("input[type=password]").fill(key)
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("navigation")).to_be_visible()
        return self

    def sign_in(self, address: str = "map", key: str = KEY) -> Self:
        """Returns once the places have come, and the chat is in any room that the address names."""
        self.enter_key(address, key)
        until("the places are loaded", lambda: self.page.evaluate(HAS_PLACES))
        if address.startswith("map/"):
            expect(self.place().locator(".eyebrow")).to_be_visible()
        return self

    def watch_feed(self, address: str, key: str = KEY) -> Self:
        """Signs in to the map, and returns once it hears of events."""
        with self.page.expect_response("**/events?*"):
            self.sign_in(address, key)
        self.map()
        return self

    def visit(self, branch: str = "") -> Self:
        """Opens the public chat page."""
        self.page.goto(f"{self.url}/chat/harbour")
        if branch:
            with self.page.expect_response("**/v1/rooms/**"):
                self.page.get_by_role("button", name=branch).click()
        return self

    def requests_while_idle(self) -> list[str]:
        """What is asked for in 27 s of the installed clock, and in no more, however slow the machine is."""
        clock, asked = self.page.clock, []
        # A clock cannot be paused in its past, so its date is held while it is paused.
        now = self.page.evaluate("Date.now()") / 1000
        clock.set_fixed_time(now)
        clock.pause_at(now)
        clock.set_system_time(now)
        self.page.on("request", lambda request: asked.append(request.url))
        # The feed may have been silent for 15 s already, and after 45 s it is opened again.
        for _ in range(18):
            clock.run_for(1500)
        return asked

    def hold(self, pattern: str) -> Callable[[], None]:
        """Keeps matching requests from the node, and gives what lets them go."""
        held: list[Route] = []
        is_open = False

        def let_go() -> None:
            nonlocal is_open
            is_open = True
            for route in held:
                route.continue_()

        self.page.route(pattern, lambda route: route.continue_() if is_open else held.append(route))
        return let_go

    def go(self, address: str) -> None:
        self.page.evaluate("(address) => { location.hash = `#/${address}`; }", address)

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def text(self, text: str) -> Locator:
        return self.page.get_by_role("main").get_by_text(text)

    def region(self, name: str) -> Locator:
        return self.page.get_by_role("region", name=name, exact=True)

    def map(self) -> Locator:
        """The map, once it is loaded and painted."""
        surface = self.page.locator(".map-stage:not(.bare) .map-surface")
        expect(surface).to_have_attribute("data-settled", "true")
        return surface

    def pixel(self, position: Position) -> Any:
        """It holds while the map shows the whole network."""
        self.map()
        return self.page.evaluate(PIXEL_OF, [position])

    def click_at(self, *positions: Position) -> None:
        for position in positions:
            self.page.mouse.click(*self.pixel(position))

    def begin_double_click(self, first: Locator) -> Callable[[Locator], None]:
        """Clicks, and gives the second click, for whatever has come under the pointer meanwhile."""

        def second_click(second: Locator) -> None:
            second.hover()
            self.page.mouse.down(click_count=2)
            self.page.mouse.up(click_count=2)

        first.click()
        return second_click

    def colour_at(self, x: float, y: float) -> tuple[int, ...]:
        """Red, green and blue, as they are on the screen."""
        self.map()
        picture = self.page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})
        return first_pixel(picture)

    def place(self) -> Locator:
        return self.page.locator(".where")

    def say(self, message: str) -> Locator:
        """Sends a message, and gives its reply's element."""
        replies = self.page.locator(".line.answered")
        expect(self.page.locator(".composer .primary")).to_be_visible()
        count = replies.count()
        self.page.locator(".composer textarea").fill(message)
        self.page.keyboard.press("Enter")
        return replies.nth(count)

    def drop(self, selector: str, name: str, text: str) -> None:
        self.page.locator(selector).evaluate(DROP, [name, text])
