"""Drawing, reshaping and importing borders."""

import json
import re
from pathlib import Path

import pytest
from harness import ROOT
from playwright.sync_api import expect
from shop import IN_DOWNTOWN, IN_PARK, NETWORK, PARK, RENTALS, square

YARD = [(-74.002, 40.712), (-73.988, 40.712), (-73.988, 40.721), (-74.002, 40.721)]
NEW_ROOM = "harbour/downtown/test-yard"
AWKWARD = ROOT.parent / "shared/data/awkward"


def collection(*pairs, **geometries):
    named = [*pairs, *geometries.items()]
    features = [{"type": "Feature", "properties": {"code": 7, "zone": name}, "geometry": it} for name, it in named]
    return json.dumps({"type": "FeatureCollection", "features": features})


def begin_room(tab):
    tab.button("Edit borders").click()
    tab.button("Draw a room").click()
    tab.page.get_by_label("Name").fill("Test Yard")


def review_room(tab):
    begin_room(tab.sign_in())
    tab.click_at(*YARD)
    tab.button("Review the change").click()
    expect(tab.button("Apply")).to_be_visible()


def review_file(tab, *features):
    tab.map()
    tab.drop(".map-stage", "zones.geojson", collection(*features))
    expect(tab.text(f"{len(features)} area")).to_be_visible()
    tab.button("Review the change").click()


def apply(tab):
    """Gives the toast's words, since it soon goes."""
    tab.button("Apply").click()
    return tab.page.locator(".toast", has_text="Applied as version").text_content()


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
    text = Path(saved.value.path()).read_text()
    assert '\n  "network": "harbour"' in text
    assert shop.apply(json.loads(text))["changes"] == []


def test_drawing_waits_for_a_slow_map(tab):
    let_go = tab.hold("**/harbour/map")
    tab.enter_key().button("Edit borders").click()
    expect(tab.region("Edit borders").get_by_role("status", name="Loading")).to_be_visible()
    let_go()
    tab.button("Draw a room").click()
    tab.page.get_by_label("Name").fill("Test Yard")
    tab.click_at(*YARD)
    tab.button("Review the change").click()
    expect(tab.page.locator(".changes li")).to_have_text([f"New{NEW_ROOM}"])


def test_a_file_that_is_dropped_on_a_slow_map_makes_rooms(tab):
    let_go = tab.hold("**/harbour/map")
    tab.enter_key().drop(".map-stage", "zones.geojson", collection(("Test Yard", square(*YARD[0], 0.005))))
    expect(tab.region("Edit borders").get_by_role("status", name="Loading")).to_be_visible()
    let_go()
    tab.button("Review the change").click()
    expect(tab.page.locator(".changes li")).to_have_text([f"New{NEW_ROOM}"])


def test_a_double_click_or_a_held_key_does_not_apply_what_is_unread(tab, shop):
    sent = []
    tab.page.on("request", lambda request: request.method == "PUT" and sent.append(request.url))
    begin_room(tab.sign_in())
    tab.click_at(*YARD, IN_DOWNTOWN)
    tab.button("Undo").dblclick()
    expect(tab.text("3 corners")).to_be_visible()
    tab.begin_double_click(tab.button("Review the change"))(tab.button("Apply"))
    tab.button("Back").click()
    tab.button("Review the change").focus()
    tab.page.keyboard.down("Enter")
    tab.button("Apply").focus()
    tab.page.keyboard.down("Enter")
    tab.page.keyboard.up("Enter")
    tab.button("Back").click()
    tab.button("Review the change").click()
    expect(tab.button("Apply")).to_be_visible()
    assert [it.rpartition("?")[2] for it in sent] == ["dry_run=true"] * 3


def test_numbers_elsewhere_in_the_file_keep_their_digits(tab, shop):
    file = shop.file()
    file["tools"]["find_booking"]["parameters"]["properties"]["serial"] = {"enum": [2**53 + 1, 2**64 - 1, 1.0]}
    shop.apply(file)
    review_room(tab)
    expect(tab.page.locator(".changes li")).to_have_text([f"New{NEW_ROOM}"])
    apply(tab)
    assert "[9007199254740993, 18446744073709551615, 1.0]" in json.dumps(shop.file())


def test_leaving_is_questioned_while_an_edit_is_unsaved(tab):
    is_questioned = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    review_room(tab)
    tab.go("board")
    expect(tab.region("Done")).to_be_visible()
    assert tab.page.evaluate(is_questioned)
    tab.go("map")
    apply(tab)
    assert not tab.page.evaluate(is_questioned)


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_edit_whose_reply_is_lost_is_known_to_be_applied(tab, shop, by_hand):
    def lose(route):
        route.fetch()
        route.fulfill(status=500, body="") if by_hand else route.abort()

    review_room(tab)
    tab.page.route("**/harbour?message=*", lose, times=1)
    tab.page.get_by_label("Note for the history").fill("A yard")
    if by_hand:
        tab.button("Apply").click()
        expect(tab.page.get_by_role("alert")).to_contain_text("HTTP 500")
    toast = apply(tab)
    [latest, _] = shop.call("GET", f"{NETWORK}/versions")["items"]
    assert toast == f"Applied as version {latest['version']}"


def test_a_network_that_was_made_again_is_not_overwritten(tab, shop):
    review_room(tab)
    version = shop.call("GET", f"{NETWORK}/versions")["items"][0]["version"]
    shop.empty()
    assert shop.apply(shop.example | {"name": "Made again"})["version"] == version
    tab.page.evaluate("import('./console/core/bus.js').then((it) => it.emit('rebuild'))")
    tab.button("Apply").click()
    expect(tab.page.get_by_role("alert")).to_have_text("Someone changed the network meanwhile")
    tab.button("Review against the new version").click()
    apply(tab)
    assert (shop.route(IN_DOWNTOWN), shop.file()["name"]) == (NEW_ROOM, "Made again")


def test_the_focus_follows_the_steps(tab):
    inside = tab.page.locator(".editor:focus-within")
    tab.sign_in().button("Edit borders").press("Enter")
    expect(inside).to_be_visible()
    tab.button("Draw a room").press("Enter")
    expect(tab.map()).to_be_focused()
    tab.page.keyboard.press("Enter")
    tab.button("Discard").press("Enter")
    tab.page.get_by_role("dialog").get_by_role("button", name="Discard").press("Enter")
    expect(tab.button("Draw a room")).to_be_visible()
    expect(inside).to_be_visible()
    review_file(tab, ("Pond", square(-73.98, 40.77, 0.01)))
    expect(tab.button("Apply")).not_to_be_focused()
    expect(inside).to_be_visible()
    apply(tab)
    expect(tab.button("Edit borders")).to_be_focused()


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
        "F",
        "N",
        "A",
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


def test_features_of_one_name_are_merged_only_within_a_community(tab, shop):
    corners = [(-73.976, 40.774), (-73.996, 40.715), (-73.992, 40.715)]
    review_file(tab.sign_in(), *[("Dock", square(*it, 0.002)) for it in corners])
    expect(tab.page.locator(".changes code")).to_have_text(["harbour/downtown/dock", "harbour/park/dock"])
    expect(tab.page.locator(".warnings li")).to_have_text(
        ["2 features are named “Downtown › Dock”, and become one place."]
    )
    apply(tab)
    routes = [shop.route((lon + 0.001, lat + 0.001)) for lon, lat in corners]
    assert routes == ["harbour/park/dock", "harbour/downtown/dock", "harbour/downtown/dock"]


def test_features_that_are_no_new_room_are_explained(tab, shop):
    ashore, at_sea = square(-73.996, 40.715, 0.002), square(10, 50, 1)
    tab.sign_in("map", shop.key("admin")["key"])
    review_file(tab, ("Lobby", ashore), ("Stockroom", ashore), ("Buoy", at_sea))
    expect(tab.page.locator(".changes li")).to_contain_text(["Changedharbour/downtown/stockroom"])
    warnings = tab.page.locator(".warnings li")
    expect(warnings).to_contain_text(["a lobby covers", "your key cannot enter it", "overlaps no community"])
    expect(warnings.filter(has_text="line 1")).to_have_count(0)

    review_file(tab, ("Thin", {"type": "Polygon", "coordinates": [[[0, 0], [1, 1], [2, 2], [0, 0]]]}))
    expect(tab.page.get_by_role("alert")).to_be_visible()
    expect(tab.page.get_by_role("alert")).not_to_contain_text(re.compile(r"[Ll]ine \d"))


def test_a_file_that_is_dropped_again_begins_from_the_current_version(tab, shop):
    pond = ("Pond", square(-73.98, 40.77, 0.01))
    review_file(tab.sign_in(), pond)
    expect(tab.button("Apply")).to_be_visible()
    shop.apply(shop.file() | {"name": "Moved on"})
    review_file(tab, pond)
    apply(tab)
    assert (shop.route(IN_PARK), shop.file()["name"]) == ("harbour/park/pond", "Moved on")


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
