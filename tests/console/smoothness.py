"""Measures the console in headless Chromium: frame times on large maps and in a crowd, and the time to open a large board.

    PYTHONPATH=tests/checks:tests/protocols python3 tests/console/smoothness.py --geo FOLDER

FOLDER holds nyc_boroughs.geojson and nyc_taxi_zones.geojson. Without it, that map is left out.
"""

import argparse
import json
import math
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import Node
from shop import IN_DOWNTOWN, Shop, open_shop
from tab import Tab, chromium

# In each frame it pans by dragging, or zooms in by a factor of about 30 and out again.
MOVE = """async ([kind, frames]) => {
  const map = document.querySelector(".map-surface");
  const { left, top, width, height } = map.getBoundingClientRect();
  const [x, y] = [left + width / 2, top + height / 2];
  const times = [await new Promise(requestAnimationFrame)];
  for (let frame = 0; frame < frames; frame++) {
    const turn = (2 * Math.PI * frame) / frames;
    const [clientX, clientY] = kind === "pan" ? [x + 300 * Math.sin(2 * turn), y + 200 * Math.sin(turn)] : [x, y];
    if (kind === "pan") map.dispatchEvent(new PointerEvent("pointermove", { pointerId: 1, clientX, clientY }));
    else map.dispatchEvent(new WheelEvent("wheel", { clientX, clientY, deltaY: (frame < frames / 2 ? -3000 : 3000) / frames }));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, at) => time - times[at]);
}"""
# From the change of address to the frame after the first cards.
OPEN_BOARD = """async () => {
  const began = performance.now();
  location.hash = "#/board";
  while (!document.querySelector(".column.queued .card")) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now() - began;
}"""


def new_york(folder: Path) -> dict[str, Any]:
    return {
        "network": "nyc",
        "embeddings": "none",
        "communities": [{"each": {"file": str(folder / "nyc_boroughs.geojson"), "name": "name"}}],
        "rooms": [{"each": {"file": str(folder / "nyc_taxi_zones.geojson"), "name": "zone"}}],
    }


def grid(rooms: int) -> dict[str, Any]:
    """Rooms of 16 corners each, side by side, in communities of 10 by 10."""
    side = math.ceil(math.sqrt(rooms))
    communities: dict[str, list[Any]] = {}
    for number in range(rooms):
        row, column = divmod(number, side)
        turns = [(corner % 16 * math.pi / 8, 0.004 + 0.001 * (corner % 2)) for corner in range(17)]
        ring = [[10 + column / 65 + 1.5 * r * math.cos(at), 50 + row / 100 + r * math.sin(at)] for at, r in turns]
        room = {"id": f"room-{number}", "area": {"type": "Polygon", "coordinates": [ring]}}
        communities.setdefault(f"block-{row // 10}-{column // 10}", []).append(room)
    listed = [{"id": name, "rooms": rooms} for name, rooms in communities.items()]
    return {"network": "grid", "embeddings": "none", "communities": listed}


def load(shop: Shop, file: dict[str, Any]) -> None:
    """The command line applies it, since that reads the maps that a file names."""
    shop.empty()
    with tempfile.NamedTemporaryFile("w", suffix=".json") as written:
        json.dump(file, written)
        written.flush()
        Node(shop.url, 0, 0).cli("apply", written.name)


def measure_map(name: str, tab: Tab, frames: int) -> None:
    began = time.monotonic()
    tab.page.reload()
    box = tab.map().bounding_box()
    assert box
    print(f"{name}: loaded and painted in {time.monotonic() - began:.2f} s")
    tab.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    for kind in ["zoom", "pan"]:
        if kind == "pan":
            tab.page.mouse.down()
        times = sorted(tab.page.evaluate(MOVE, [kind, frames]))
        median, slow = statistics.median(times), times[int(len(times) * 0.95)]
        print(
            f"  {kind}, {frames} frames: median {median:.1f} ms, 95th percentile {slow:.1f} ms, worst {times[-1]:.1f} ms"
        )
        tab.map()


def measure_crowd(shop: Shop, tab: Tab, entities: int, frames: int) -> None:
    """They circle over the example's map, with a fix each second."""
    shop.reset()
    (lon, lat), done = IN_DOWNTOWN, threading.Event()

    def walk() -> None:
        while not done.wait(1):
            rings = [(0.03 * math.sqrt(it / entities), it + time.monotonic() / 30) for it in range(entities)]
            shop.move({str(n): (lon + r * math.cos(at), lat + r * math.sin(at)) for n, (r, at) in enumerate(rings)})

    with ThreadPoolExecutor(1) as pool:
        walking = pool.submit(walk)
        try:
            tab.sign_in().region("Live").wait_for()
            measure_map(f"{entities:,} moving entities", tab, frames)
        finally:
            done.set()
        walking.result()


def measure_board(shop: Shop, tab: Tab, cards: int) -> None:
    shop.reset()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda number: shop.task(f"Card {number}", wait=False, not_before="30d"), range(cards)))
    times = []
    tab.sign_in()
    for _ in range(5):
        tab.go("map")
        tab.map()
        times.append(tab.page.evaluate(OPEN_BOARD))
    elements = tab.page.locator("*").count()
    print(f"A board of {cards:,} cards: opens in {statistics.median(times):.0f} ms (median of 5), {elements} elements")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--geo", type=Path)
    parser.add_argument("--rooms", type=int, default=10_000)
    parser.add_argument("--entities", type=int, default=5_000)
    parser.add_argument("--cards", type=int, default=100_000)
    parser.add_argument("--frames", type=int, default=600)
    given = parser.parse_args()
    maps = {"New York's zones": new_york(given.geo.resolve())} if given.geo else {}
    with open_shop() as shop, chromium() as browser:
        tabs = []
        for name, file in (maps | {f"{given.rooms:,} rooms": grid(given.rooms)}).items():
            load(shop, file)
            tabs.append(Tab(browser, shop.url))
            measure_map(name, tabs[-1].sign_in(), given.frames)
            tabs[-1].context.close()
        tabs.append(Tab(browser, shop.url, reduced_motion="no-preference"))
        measure_crowd(shop, tabs[-1], given.entities, given.frames)
        tabs[-1].context.close()
        tabs.append(Tab(browser, shop.url))
        measure_board(shop, tabs[-1], given.cards)
    if faults := [fault for tab in tabs for fault in tab.faults]:
        raise SystemExit(f"the console had faults: {faults}")


if __name__ == "__main__":
    main()
