"""Drawing, reshaping and importing borders."""

import json
from pathlib import Path

import pytest
from harness import ROOT
from playwright.sync_api import expect
from shop import IN_DOWNTOWN, IN_PARK, NETWORK, PARK, RENTALS, square

YARD = [(-74.002, 40.712), (-73.988, 40.712), (-73.988, 40.721), (-74.002, 40.721)]
NEW_ROOM = "harbour/downtown/test-yard"
AWKWARD = ROOT.parent / "shared/data/awkward"


def collection(**geometries):
    features = [
        {"type": "Feature", "properties": {"code": 7, "zone": name}, "geometry": it} for name, it in geometries.items()
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def begin_room(tab):
    tab.button("Edit borders").click()
    tab.button("Draw a room").click()
    tab.page.get_by_label("Name").fill("Test Yard")


def apply(tab):
    tab.button("Apply").click()
    expect(tab.page.locator(".toast")).to_contain_text("Applied as version")


def test_a_room_is_drawn_and_a_click_routes_into_it(tab, shop):
    begin_room(tab.sign_in("map", shop.key("admin")["key"]))
    tab.click_at(*YARD, YARD[0])
    tab.button("Review the change").click()
    expect(tab.page.locator(".changes li")).to_have_text([f"New{NEW_ROOM}"])
    expect(tab.text("will undo this change")).to_be_visible()
    assert shop.route(IN_DOWNTOWN) == RENTALS
    with tab.page.expect_download() as saved:
        tab.button("Download the network file").click()
    tab.page.get_by_label("Note for the history").fill("A yard")
    apply(tab)

    tab.click_at(IN_DOWNTOWN)
    expect(tab.place().get_by_role("heading")).to_have_text("Test Yard")
    expect(tab.say("When is the shop open?")).to_contain_text("Downtown › Test Yard")
    assert shop.call("GET", f"{NETWORK}/versions")["items"][0]["message"] == "A yard"
    assert shop.apply(json.loads(Path(saved.value.path()).read_text()))["changes"] == []


def test_a_concurrent_edit_is_a_conflict_and_both_changes_survive(tab, shop):
    begin_room(tab.sign_in())
    tab.click_at(*YARD)
    for step, name in [("Review the change", "While drawing"), ("Apply", "While reviewing")]:
        version = shop.apply(shop.file() | {"name": name})["version"]
        tab.button(step).click()
        expect(tab.page.get_by_role("alert")).to_have_text("Someone changed the network meanwhile")
        expect(tab.text(f"Version {version}")).to_be_visible()
        assert shop.route(IN_DOWNTOWN) == RENTALS
        tab.button("Review against the new version").click()
        expect(tab.page.locator(".changes li")).to_have_text([f"New{NEW_ROOM}"])
    apply(tab)
    assert (shop.route(IN_DOWNTOWN), shop.file()["name"]) == (NEW_ROOM, "While reviewing")


def test_a_border_that_crosses_itself_is_refused_until_it_is_mended(tab, shop):
    begin_room(tab.sign_in())
    tab.click_at(YARD[0], YARD[1], YARD[3], YARD[2])
    tab.button("Review the change").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("crosses itself")
    tab.go("board")
    expect(tab.region("Done")).to_be_visible()
    tab.go("map")
    tab.click_at(YARD[3])
    tab.button("Remove corner").click()
    expect(tab.text("3 corners")).to_be_visible()
    tab.page.get_by_label("Name").fill("Rentals")
    tab.button("Review the change").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("already has a room “Rentals”")


def test_a_corner_is_dragged(tab, shop):
    tab.sign_in().button("Edit borders").click()
    tab.click_at(IN_PARK)
    tab.page.mouse.move(*tab.pixel((-73.996, 40.773)))
    tab.page.mouse.down()
    tab.page.mouse.move(*tab.pixel((-74.015, 40.773)), steps=3)
    tab.page.mouse.up()
    tab.button("Review the change").click()
    expect(tab.page.locator(".changes li")).to_contain_text(["Changedharbour/parkarea:"])
    apply(tab)
    assert shop.route((-74.005, 40.773)) == PARK


def test_a_room_is_drawn_and_reshaped_by_keyboard(tab, shop):
    begin_room(tab.sign_in(f"map/{RENTALS}"))
    tab.map().focus()
    for key in [
        "Enter",
        "ArrowRight",
        "Enter",
        "ArrowUp",
        "Enter",
        "ArrowUp",
        "Enter",
        "Backspace",
        "f",
        "n",
        "a",
        "ArrowDown",
        "n",
    ]:
        tab.page.keyboard.press(key)
    tab.button("Review the change").press("Enter")
    apply(tab)
    rooms = next(it["rooms"] for it in shop.file()["communities"] if it["id"] == "downtown")
    area = next(it["area"] for it in rooms if it["id"] == "test-yard")
    ring = area["coordinates"][0] if area["type"] == "Polygon" else area["coordinates"][0][0]
    assert len(ring) == 5
    assert len({lat for _, lat in ring}) == 3


def test_a_dropped_file_adds_rooms_and_replaces_a_namesake(tab, shop):
    areas = {"Boat Pond": square(-73.98, 40.77, 0.01), "Pier kiosk": square(-74.0, 40.71, 0.01), "Buoy": None}
    tab.sign_in().map()
    tab.drop(".map-stage", "zones.geojson", collection(**areas))
    expect(tab.text("2 areas. 1 feature has no polygon")).to_be_visible()
    expect(tab.page.get_by_label("Take names from")).to_have_value("zone")
    tab.button("Review the change").click()
    expect(tab.page.locator(".changes li")).to_have_count(2)
    apply(tab)
    assert [shop.route(IN_PARK), shop.route(IN_DOWNTOWN)] == ["harbour/park/boat-pond", "harbour/downtown/pier"]


def test_a_bad_file_is_explained_and_the_drawing_is_kept(tab, tmp_path):
    begin_room(tab.sign_in())
    tab.click_at(*YARD)
    good = collection(a=square(10, 50, 1))
    for name, text, cause in [
        ("a.txt", "name,lon,lat", "not GeoJSON"),
        ("a.json", '{"network": "acme"}', "not GeoJSON"),
        ("a.geojson", good[:-9], "not valid JSON"),
        ("a.geojson", " ", "is empty"),
        ("a.geojson", collection(a={"type": "Point", "coordinates": [1, 2]}), "has no polygons"),
        ("a.geojson", collection(a=square(984250, 208878, 900)), "is projected"),
        ("a.geojson", collection(a=square(25, 121, 1)), "Longitude must come first"),
        ("a.geojson", good.replace("Polygon", "MultiPolygon"), "nested too deep or too shallow"),
        ("a.geojson", good.replace("[10, 50]", "[null, 50]"), "is not two numbers"),
        ("a.kml", "<kml/>", "another map format"),
    ]:
        tab.drop(".map-stage", name, text)
        expect(tab.page.get_by_role("alert")).to_contain_text(cause)
    expect(tab.text("4 corners")).to_be_visible()
    expect(tab.page.get_by_label("Name")).to_have_value("Test Yard")

    tab.button("Discard").click()
    tab.page.get_by_role("dialog").get_by_role("button", name="Discard").click()
    with (tmp_path / "huge.geojson").open("wb") as huge:
        huge.truncate(65 << 20)
    tab.page.get_by_label("Choose a GeoJSON file").set_input_files(huge.name)
    expect(tab.page.get_by_role("alert")).to_contain_text("over 64 MiB")


@pytest.mark.skipif(not AWKWARD.exists(), reason="the awkward maps are not here")
def test_awkward_files_route_as_they_should_or_are_refused(tab, shop):
    tab.sign_in().map()
    for case in json.loads((AWKWARD / "expected.json").read_text()):
        tab.drop(".map-stage", case["file"], (AWKWARD / case["file"]).read_text())
        # The node reads quoted numbers, so the console does.
        if case["outcome"] == "refused" and "string" not in case["file"]:
            expect(tab.page.get_by_role("alert")).to_be_visible()
            continue
        tab.page.get_by_label("Use as").select_option("community")
        with tab.page.expect_request("**/harbour?dry_run=true") as review:
            tab.button("Review the change").click()
        expect(tab.button("Apply")).to_be_visible()
        shop.apply(review.value.post_data_json | {"network": "trial", "outside": "nearest"})
        for probe in case.get("probes", []):
            route = shop.call("GET", f"/v1/networks/trial/route?lon={probe['lon']}&lat={probe['lat']}")
            name = None if route["reason"].startswith("No community") else route["community"]["name"]
            assert name in probe.get("exactly_one_of", [probe.get("name")]), case["file"]
