//! Routing and searching among the branches of a chain.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::*;
use crate::testing::*;

const BRANCHES: &str = include_str!("../../../../examples/pharmacy/branches.csv");

fn atlas(mut file: Value) -> Atlas {
    (file["network"], file["timezone"]) = ("n".into(), "UTC".into());
    Atlas::new(accepted(&file.to_string()).network.into())
}

/// By the chord between the two, so that it shares nothing with the formula under test.
fn metres(a: [f64; 2], b: [f64; 2]) -> f64 {
    let [a, b] = [a, b].map(|it| it.map(f64::to_radians)).map(|[x, y]| [y.cos() * x.cos(), y.cos() * x.sin(), y.sin()]);
    let chord = a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    2.0 * 6_371_008.8 * (chord / 2.0).asin()
}

#[test]
fn every_point_that_the_pharmacy_covers_goes_to_its_nearest_branch() {
    let file = include_str!("../../../../examples/pharmacy/network.yaml");
    let loaded = accepted_with(file, &[("branches.csv", BRANCHES)]);
    assert_eq!(loaded.warnings, [""; 0]);
    let atlas = Atlas::new(loaded.network.into());
    let rows = csv::Reader::from_reader(BRANCHES.as_bytes()).into_records().map(Result::unwrap);
    let sites: Vec<_> = rows.map(|row| (row[0].to_owned(), [4, 5].map(|at| row[at].parse::<f64>().unwrap()))).collect();
    assert_eq!(sites.len(), 120);

    let (mut random, mut covered, mut overlapped) = (TestRng::deterministic_rng(RngAlgorithm::ChaCha), 0, 0);
    for _ in 0..50_000 {
        let spot = [random.random_range(-2.15..-1.65), random.random_range(52.33..52.63)];
        let within = sites.iter().map(|(id, site)| (metres(spot, *site), id)).filter(|it| it.0 <= 3000.0);
        let within: Vec<_> = within.collect();
        let nearest = within.iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|it| format!("pharmacy/{}/refunds", it.1));
        let shortlist = atlas.shortlist(Place::Point(at(spot[0], spot[1])), &|_| true).ok();
        let route = shortlist.map(|it| it.choose(it.match_keywords("I want a refund")).unwrap());
        assert_eq!(route.map(|route| atlas.path(route.room)), nearest, "{spot:?}");
        covered += usize::from(!within.is_empty());
        overlapped += usize::from(within.len() > 1);
    }
    println!("{covered} points were covered, {overlapped} of them by several zones");
    assert!(overlapped > 20_000 && covered < 45_000);
}

#[test]
fn a_network_may_prefer_the_nearest_open_branch() {
    let branch = |id: &str, lon: f64, hours: &str| json!({"id": id, "hours": hours, "area": circle(lon, 0., 5000.), "rooms": [{"id": "r", "topics": ["refund"]}]});
    let communities = [branch("a", 0., "8-18"), branch("b", 0.01, "8-20"), branch("c", 0.02, "8-22")];
    let [plain, preferring] = [false, true].map(|it| atlas(json!({"prefer_open": it, "communities": communities})));
    let lands = |atlas: &Atlas, hour: u64, text: &str, scope: &str| {
        let may_enter = |room| atlas.path(room).starts_with(scope);
        let shortlist = atlas.shortlist_at(Place::Point(at(0., 0.)), &may_enter, hour * 3_600_000).unwrap();
        let route = shortlist.choose(shortlist.match_keywords(text)).unwrap();
        (atlas.path(route.room), route.reason.to_string())
    };
    for (atlas, hour, text, scope, path, reason) in [
        (&plain, 19, "refund", "", "n/a/r", "by keyword."),
        (&preferring, 12, "refund", "", "n/a/r", "by keyword."),
        (&preferring, 19, "refund", "", "n/b/r", "a closed one was passed over."),
        (&preferring, 21, "hello", "", "n/c/lobby", "2 closed ones were passed over."),
        (&preferring, 23, "hello", "", "n/a/lobby", "all that cover the point are closed."),
        (&preferring, 19, "hello", "n/a", "n/a/lobby", "are closed."),
        (&preferring, 19, "refund", "n/b", "n/b/r", "by keyword."),
    ] {
        let landed = lands(atlas, hour, text, scope);
        assert_eq!(landed.0, path, "at {hour}");
        assert!(landed.1.ends_with(reason), "{landed:?}");
    }
}

fn town() -> Atlas {
    atlas(json!({"communities": [
        {"id": "007", "name": "St. Mary's Road", "area": circle(0.03, 0., 1000.)},
        {"id": "008", "name": "Königstraße", "area": circle(0.02, 0., 3000.)},
        {"id": "a.1", "name": "Upper High Street", "area": circle(0.01, 0., 500.)},
        {"id": "b", "name": "High Street", "area": rectangle(0.05, -1., 1., 1.)},
        {"id": "c", "name": "Highbury"},
        {"id": "d", "name": "北京朝阳店"},
        {"id": "hidden", "name": "Highbory", "rooms": [{"id": "lobby", "audience": ["staff"]}]},
    ]}))
}

/// The ids that a key with no audience finds, asked for one at a time.
fn find(atlas: &Atlas, text: &str, near: Option<Point>) -> Vec<String> {
    let may_enter = |room| atlas.room(room).audience.is_empty();
    let (mut ids, mut cursor) = (Vec::new(), None::<String>);
    loop {
        let after = cursor.as_deref().map(|cursor| Rank::parse(cursor).unwrap());
        let Some(found) = atlas.search(Search { text, near, after }, &may_enter).next() else { return ids };
        ids.push(atlas.community(found.community).id.clone());
        cursor = Some(found.rank.cursor());
    }
}

#[test]
fn a_community_is_found_by_some_of_its_name_or_id() {
    let atlas = town();
    for (text, ids) in [
        ("", &["007", "008", "a.1", "b", "c", "d"][..]),
        ("HIGH street", &["b", "a.1"]),
        ("high", &["b", "c", "a.1"]),
        ("street upper", &["a.1"]),
        ("st marys", &["007"]),
        ("konigstrasse", &["008"]),
        ("strasse", &["008"]),
        ("朝阳", &["d"]),
        ("007", &["007"]),
        ("hihg stret", &["a.1", "b"]),
        ("highstreet", &["b"]),
        ("koenigstr", &["008"]),
        // The exact match is hidden from this key, and must not show by hiding the near one.
        ("highbory", &["c"]),
        ("0079", &[]),
        ("harbour", &[]),
        ("?", &[]),
    ] {
        assert_eq!(find(&atlas, text, None), ids, "{text}");
    }
}

#[test]
fn nearness_is_to_the_site_or_else_the_area() {
    let (atlas, near) = (town(), Some(at(0., 0.)));
    assert_eq!(find(&atlas, "", near), ["a.1", "008", "007", "b", "c", "d"]);
    let found = atlas.search(Search { near, ..Search::default() }, &|_| true).take(5);
    let found: Vec<_> = found.map(|it| (it.distance_m.map(f64::round), it.covers.unwrap())).collect();
    let far = |metres: f64| (Some(metres), false);
    assert_eq!(found, [far(1112.), (Some(2224.), true), far(3336.), far(5560.), (None, false)]);
}
