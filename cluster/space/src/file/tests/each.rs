use serde_json::{Value, json};

use crate::testing::*;
use crate::*;

fn towns() -> String {
    collection(&[
        (json!({"name": "West End", "code": "W1", "phone": 111.0, "kind": "shop"}), rectangle(0., 0., 1., 1.)),
        (json!({"name": "East {{ End }}", "code": 7, "phone": null, "kind": "depot"}), rectangle(1., 0., 2., 1.)),
    ])
}

fn zones() -> String {
    collection(&[
        (json!({"zone": "Park", "town": "W1"}), rectangle(0.1, 0.1, 0.2, 0.2)),
        (json!({"zone": "Park", "town": "W1"}), rectangle(0.3, 0.3, 0.4, 0.4)),
        (json!({"zone": "Park", "town": 7}), rectangle(0.9, 0.1, 1.5, 0.2)),
        (json!({"zone": "Island", "town": "W1"}), rectangle(2., 0., 3., 1.)),
        (json!({"zone": "Statue", "town": "W1"}), json!({"type": "Point", "coordinates": [0.5, 0.5]})),
        (json!({"zone": null, "town": "W1"}), rectangle(0.5, 0.5, 0.6, 0.6)),
    ])
}

#[track_caller]
fn with_maps(rest: &str) -> Loaded {
    accepted_with(&format!("network: n\n{rest}"), &[("towns", &*towns()), ("zones", &*zones())])
}

fn paths(network: &Network) -> Vec<String> {
    let rooms = network.communities.iter().flat_map(|it| it.rooms.iter().map(move |room| (it, room)));
    rooms
        .filter(|(_, room)| room.id != LOBBY)
        .map(|(community, room)| format!("{}/{}", community.id, room.id))
        .collect()
}

#[test]
fn keys_beside_each_are_filled_once_and_overridden_key_by_key() {
    let network = with_maps(
        "communities:
          - {id: W1, context: 'Shut {{ today }}.'}
          - each: {file: towns, id: code, name: name}
            context: \"{{ name }}: {{ phone or 'no phone' }}\\n\"
            rooms: [{id: lobby, context: 'Call {{ properties[\"phone\"] }}.'}]",
    )
    .network;
    let [east, west] = &network.communities[..] else { panic!("{network:?}") };
    assert_eq!((&*east.id, east.settings.context.as_deref()), ("7", Some("East {{ End }}: no phone\n")));
    assert_eq!((&*west.name, west.settings.context.as_deref()), ("West End", Some("Shut {{ today }}.")));
    assert_eq!(west.rooms[0].settings.context.as_deref(), Some("Call 111."));
    assert!(west.area.is_some());
}

#[test]
fn loose_rooms_join_the_community_they_overlap_most_and_merge_there() {
    let loaded = with_maps(
        "communities: [each: {file: towns}]\nrooms: [each: {file: zones, name: zone}, {id: park, topics: [trees]}]",
    );
    assert_eq!(paths(&loaded.network), ["east-end/park", "west-end/park"]);
    let park = &loaded.network.communities[1].rooms[1];
    assert!([0.15, 0.35].iter().all(|&it| park.area.as_ref().unwrap().covers(at(it, it))));
    assert_eq!(park.topics, ["trees"]);
    let warnings = loaded.warnings.join("\n");
    for part in
        ["(`Island`) of zones: it overlaps no", "(`Statue`) of zones: a Point", "feature 6 of", "2 features share"]
    {
        assert_says(&warnings, part);
    }
}

#[test]
fn an_each_within_an_each_sees_both_features() {
    let network = with_maps(
        "communities:
          - each: {file: towns, id: code}
            rooms: [{each: {file: zones, name: zone, where: {town: '{{ code }}'}}, context: '{{ zone }} {{ kind }}'}]",
    )
    .network;
    assert_eq!(paths(&network), ["7/park", "W1/park"]);
    assert_eq!(network.communities[0].rooms[1].settings.context.as_deref(), Some("Park depot"));
}

#[test]
fn an_area_file_is_united_or_filtered() {
    let covers = |area: &str| {
        let area = with_maps(&format!("area: {area}")).network.area.unwrap();
        [0.5, 1.5].map(|lon| area.covers(at(lon, 0.5)))
    };
    assert_eq!(covers("{file: towns}"), [true, true]);
    assert_eq!(covers("{file: towns, where: {code: 7}}"), [false, true]);
    assert_eq!(covers("{file: towns, where: {kind: [shop, depot], phone: 111}}"), [true, false]);
    assert_eq!(covers("{file: towns, where: {phone: ''}}"), [false, true]);
}

#[test]
fn a_slip_in_an_each_is_refused_with_its_cause() {
    for (entries, cause) in [
        ("each: {file: towns, name: nmae}", "did you mean `name`?"),
        ("each: {file: towns, where: {kind: shpo}}", "did you mean `shop`?"),
        ("each: {file: towns, where: {kind: [shop, depto]}}", "`depto` in no feature of towns; did you mean `depot`?"),
        ("each: {file: towns, where: {kind: [shpo, depto]}}", "did you mean `depot`?"),
        ("each: {file: towns, where: {kind: shop, code: 7}}", "`7` in no feature of towns that meets the whole"),
        ("each: {file: towns, where: {phone: }}", "`phone` has no value"),
        ("each: {file: towns, where: }", "`where` has no value"),
        ("{id: a, area: {file: towns, where: }}", "`where` has no value"),
        ("each: {file: nowhere}", "cannot read nowhere: no such file"),
        ("each: {file: towns, radius_m: 5}", "applies only to a table"),
        ("{each: {file: towns}, context: '{{ phoen }}'}", "did you mean `phone`?"),
        ("{each: {file: towns}, context: '{{ phone'}", "not a valid template"),
        ("{each: {file: towns}, context: '{% for i in range(99999) %}{{ i }}{% endfor %}'}", "cannot be filled"),
        ("{each: {file: towns}, context: '{{ name * 200000 }}'}", "for feature 1"),
        ("{each: {file: towns}, rooms: [{id: a, audience: '{{ phone }}'}]}", "is blank for feature 2"),
        ("each: {file: towns}, each: {file: towns}", "used twice"),
        ("each: {file: towns}, id: West-End", "differs only in case"),
    ] {
        assert_says(&refused_with(&format!("network: n\ncommunities: [{entries}]"), &[("towns", &*towns())]), cause);
    }
}

const FROM_MAP: &str = "network: n\ncommunities: [each: {file: map}]";

fn feature(name: &str) -> Value {
    json!({"type": "Feature", "properties": {"name": name}, "geometry": rectangle(0., 0., 1., 1.)})
}

#[test]
fn features_may_come_one_a_line_or_in_a_bare_list() {
    let (a, b) = (feature("a"), feature("b"));
    for map in [format!("{a}\r\n\r\n{b}"), format!("\u{1e}{a}\n\u{1e}{b}\n"), format!("\u{feff}[{a:#}, {b:#}]")] {
        assert_eq!(accepted_with(FROM_MAP, &[("map", &*map)]).network.communities.len(), 2);
    }
    assert_says(&refused_with(FROM_MAP, &[("map", &*format!("{a}\n{{\"type\":"))]), "map: line 2");
}

#[test]
fn properties_may_be_named_in_any_script_and_be_long() {
    let hours = "Open. ".repeat(10_000);
    let map = collection(&[(json!({"cite\u{301}": "Nice", "时间": hours}), rectangle(0., 0., 1., 1.))]);
    let file = "network: n\ncommunities: [{each: {file: map, name: cité}, context: '{{ 时间 | upper }}'}]";
    let community = accepted_with(file, &[("map", &*map)]).network.communities.remove(0);
    assert_eq!((&*community.id, community.settings.context), ("nice", Some(hours.to_uppercase())));
}

#[test]
fn a_crs_must_fit_its_numbers() {
    let map = |name: &str| {
        json!({"type": "FeatureCollection", "crs": {"type": "name", "properties": {"name": name}}, "features": [feature("a")]}).to_string()
    };
    for name in ["urn:ogc:def:crs:OGC:1.3:CRS84", "EPSG:4326", "urn:ogc:def:crs:EPSG::4269"] {
        assert_eq!(accepted_with(FROM_MAP, &[("map", &*map(name))]).warnings, [""; 0]);
    }
    let errors = refused_with(FROM_MAP, &[("map", &*map("urn:ogc:def:crs:EPSG::27700"))]);
    assert_says(&errors, "EPSG:27700");
    assert_says(&errors, "(`a`)");
}
