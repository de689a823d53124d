"""Routing on New York's taxi zones, against shapely's STRtree over GEOS."""

import json
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from benchmarks.rig import Rig, installed, show

POINTS = 1_000_000


def drive(rig: Rig, network: dict[str, Any], points: bytes) -> tuple[Any, list[str]]:
    """The driver's figures, and the name of each point's room."""
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name, it) for it in ("network.json", "points", "answers")]
        files[0].write_text(json.dumps(network))
        files[1].write_bytes(points)
        return rig.drive("routes", *files), files[2].read_text().splitlines()


def against_shapely(rig: Rig) -> None:
    if not rig.geo.is_dir():
        print("  left out; --geo must name a folder with nyc_taxi_zones.geojson and nyc_boroughs.geojson")
        return
    if not installed(modules=["numpy", "shapely"]):
        return
    import numpy as np
    import shapely

    zone_file, borough_file = (str(rig.geo.resolve() / f"nyc_{it}.geojson") for it in ("taxi_zones", "boroughs"))
    network = {
        "network": "nyc",
        "communities": [{"each": {"file": borough_file, "name": "name"}}],
        "rooms": [{"each": {"file": zone_file, "name": "zone"}}],
    }
    features = json.loads(Path(zone_file).read_text())["features"]
    zones = np.array([shapely.geometry.shape(it["geometry"]) for it in features])
    # Only a zone that overlaps a borough is a room, which leaves out Newark's airport.
    names = ["" if it["properties"]["borough"] == "EWR" else it["properties"]["zone"] for it in features]
    shapely.prepare(zones)
    tree = shapely.STRtree(zones)

    def look_up(points: Any, xy: Any) -> tuple[Any, Any]:
        point, zone = tree.query(points)
        is_hit = shapely.intersects_xy(zones[zone], xy[point, 0], xy[point, 1])
        return point[is_hit], zone[is_hit]

    bounds = shapely.total_bounds(zones)
    anywhere = np.random.default_rng(1).uniform(bounds[:2], bounds[2:], (3 * POINTS, 2))
    inside = anywhere[np.unique(look_up(shapely.points(anywhere), anywhere)[0])]
    for where, xy in [("in the zones' bounding box", anywhere[:POINTS]), ("in a zone", inside[:POINTS])]:
        points, rates = shapely.points(xy), []
        for _ in range(rig.rounds):
            began = time.perf_counter()
            hits = look_up(points, xy)
            rates.append(len(xy) / (time.perf_counter() - began))
        ours, rooms = drive(rig, network, xy.astype("<f8").tobytes())
        expected: dict[int, list[str]] = defaultdict(list)
        for point, zone in zip(*(it.tolist() for it in hits), strict=True):
            expected[point] += [names[zone]] if names[zone] else []
        for point, room in enumerate(rooms):
            if room not in (expected.get(point) or ["", "lobby"]):
                raise SystemExit(f"{xy[point]} was routed to `{room}`, and GEOS finds {expected.get(point)}")
        print(f"  {len(rooms):,} points {where}, each routed as GEOS says")
        show("  Wardroom, one at a time", ours["per_s"], unit="points/s")
        theirs = show(f"  shapely {shapely.__version__}, all at once", *rates, unit="points/s")
        show("  against shapely", ours["per_s"] / theirs, unit="x")
        if "box" in where:
            show("  naming the nearest community, for a point outside", ours["nearest_us"], unit="us")
            show("  building the index", ours["index_s"] * 1000, unit="ms")
