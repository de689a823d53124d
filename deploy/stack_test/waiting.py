"""How the test waits, and how it fails."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
# It guards against hangs, and measures nothing.
PATIENCE_S = 120.0


class Failed(Exception):
    """The stack did not do what it promises."""


class Unavailable(Exception):
    """A request whose outcome is unknown: no answer, or a 5xx."""


def expect(holds: object, complaint: str) -> None:
    if not holds:
        raise Failed(complaint)


def until(what: str, probe: Callable[[], T | None], pause_s: float = 0.1) -> T:
    """Returns the probe's first true value."""
    deadline = time.monotonic() + PATIENCE_S
    last: object = None
    while time.monotonic() < deadline:
        try:
            if found := probe():
                return found
            last = found
        except Unavailable as error:
            last = error
        time.sleep(pause_s)
    raise Failed(f"not within {PATIENCE_S:.0f} s: {what} (last: {last})")
