use serde_json::{Value, json};

use super::*;
use crate::testing::*;
use crate::{Agent, CAPTAIN};

fn atlas(mut file: Value) -> Atlas {
    file["network"] = "n".into();
    Atlas::new(accepted(&file.to_string()).network.into())
}

/// Routes for a key with no audience, whose scope is the paths that start so.
fn route(atlas: &Atlas, place: Place, text: &str, scope: &str) -> Result<Route, NoRoute> {
    let may_enter = |room| atlas.path(room).starts_with(scope) && atlas.room(room).audience.is_empty();
    let shortlist = atlas.shortlist(place, &may_enter)?;
    shortlist.choose(shortlist.match_keywords(text))
}

fn lands(atlas: &Atlas, place: Place, text: &str, scope: &str) -> String {
    route(atlas, place, text, scope).map_or_else(|no_route| no_route.to_string(), |route| atlas.path(route.room))
}

fn point(lon: f64, lat: f64) -> Place {
    Place::Point(at(lon, lat))
}

fn town() -> Atlas {
    atlas(json!({"communities": [
        {"id": "county", "area": rectangle(-1., -1., 2., 2.)},
        {"id": "west", "area": rectangle(0., 0., 1., 1.), "rooms": [
            {"id": "billing", "topics": ["invoice"]},
            {"id": "repairs", "topics": ["brakes"]},
            {"id": "yard", "area": rectangle(0.1, 0.1, 0.4, 0.4)},
            {"id": "zoo", "area": rectangle(0.1, 0.1, 0.2, 0.2)},
            {"id": "vault", "area": rectangle(0.3, 0.3, 0.4, 0.4), "audience": ["staff"]},
            {"id": "pier", "area": rectangle(0.9, 0., 3., 0.1)}]}]}))
}

#[test]
fn a_topic_wins_then_the_smallest_open_room_then_the_smallest_lobby() {
    let town = town();
    for (place, text, path) in [
        (point(0.15, 0.15), "My brake squeaks", "n/west/repairs"),
        (point(0.15, 0.15), "Hello", "n/west/zoo"),
        (point(0.35, 0.35), "", "n/west/yard"),
        (point(0.8, 0.8), "Hello", "n/west/lobby"),
        (point(1.5, 1.5), "brakes", "n/county/lobby"),
        (point(2.5, 0.05), "brakes", "n/west/pier"),
        (Place::Community(1), "my invoice", "n/west/billing"),
        (Place::Community(1), "Hello", "n/west/lobby"),
    ] {
        assert_eq!(lands(&town, place, text, "n/"), path, "{place:?} {text}");
    }
}

#[test]
fn a_reason_explains_the_choice() {
    let reason = |place, text| route(&town(), place, text, "n/").unwrap().reason.to_string();
    assert_eq!(
        reason(point(0.8, 0.8), "brake"),
        "The text matches this room's topic \"brakes\" by keyword, the best match of the 2 rooms that cover the point."
    );
    assert_eq!(reason(point(2.5, 0.05), ""), "This is the only room that covers the point.");
    assert_eq!(reason(point(1.5, 1.5), ""), "No room covers the point, so it goes to the community's lobby.");
}

#[test]
fn a_match_made_elsewhere_counts_only_for_a_candidate() {
    let town = town();
    let shortlist = town.shortlist(point(0.8, 0.8), &|_| true).unwrap();
    let choose = |id| {
        let matched =
            TopicMatch { room: town.find_room("west", id).unwrap(), topic: "x".into(), similarity: Some(0.5) };
        town.path(shortlist.choose(Some(matched)).unwrap().room)
    };
    assert_eq!([choose("billing"), choose("vault")], ["n/west/billing", "n/west/lobby"]);
}

#[test]
fn what_a_key_cannot_enter_neither_shadows_nor_is_named() {
    let town = town();
    assert_eq!(lands(&town, point(0.15, 0.15), "brakes", "n/county/"), "n/county/lobby");
    assert_eq!(lands(&town, point(0.8, 0.8), "Hello", "n/west/billing"), "n/west/billing");
    assert_eq!(route(&town, point(1.5, 1.5), "", "n/west/"), Err(NoRoute::Forbidden));
    for (scope, id, km) in [("n/", "county", 111.), ("n/west/", "west", 222.)] {
        let nearest = town.nearest(at(0.5, 3.), &|room| town.path(room).starts_with(scope)).unwrap();
        assert_eq!((&*nearest.id, (nearest.distance_m / 1000.).round()), (id, km));
    }
}

#[test]
fn of_overlapping_branches_only_the_nearest_open_one_counts() {
    let rooms = json!([{"id": "repairs", "topics": ["brakes"]}]);
    let chain = atlas(json!({"communities": [
        {"id": "a", "area": circle(10.02, 50., 2000.), "rooms": rooms},
        {"id": "z", "area": circle(10., 50., 3000.), "rooms": rooms}]}));
    assert_eq!(lands(&chain, point(10.005, 50.), "brakes", "n/"), "n/z/repairs");
    assert_eq!(lands(&chain, point(10.005, 50.), "", "n/"), "n/z/lobby");
    assert_eq!(lands(&chain, point(10.015, 50.), "brakes", "n/"), "n/a/repairs");
    assert_eq!(lands(&chain, point(10.015, 50.), "brakes", "n/z/"), "n/z/repairs");
}

#[test]
fn a_community_without_an_area_is_the_union_of_its_rooms_and_ties_go_by_path() {
    let mall = atlas(json!({"rooms": [
        {"id": "b", "area": rectangle(0.1, 0., 0.4, 1.)}, {"id": "a", "area": rectangle(0.4, 0., 0.7, 1.)},
        {"id": "help", "topics": ["lost"]}]}));
    assert_eq!(lands(&mall, point(0.4, 0.5), "", "n/"), "n/home/a");
    assert_eq!(lands(&mall, point(0.2, 0.5), "I am lost", "n/"), "n/home/help");
    assert_says(&lands(&mall, point(0.8, 0.5), "I am lost", "n/"), "outside the network");
}

#[test]
fn outside_nearest_reaches_across_the_antimeridian_but_not_past_the_network() {
    let islands = atlas(json!({"outside": "nearest", "area": rectangle(160., -10., -160., 10.), "communities": [
        {"id": "east", "area": rectangle(-180., 0., -178., 1.)}, {"id": "west", "area": circle(170., 0., 1000.)}]}));
    assert_eq!(lands(&islands, point(179., 0.5), "", "n/"), "n/east/lobby");
    assert_says(&route(&islands, point(180., 0.5), "", "n/").unwrap().reason.to_string(), "community's lobby");
    assert_eq!(route(&islands, point(150., 0.), "", "n/"), Err(NoRoute::Outside));
    assert_eq!(islands.nearest(at(150., 0.), &|_| true).unwrap().id, "west");
}

#[test]
fn with_no_place_a_request_goes_to_the_only_room_or_the_default() {
    let anywhere = |file, text, scope| lands(&atlas(file), Place::Anywhere, text, scope);
    let two = json!([{"id": "a", "rooms": [{"id": "x", "topics": ["tea"]}, {"id": "y"}]}, {"id": "b"}]);
    assert_eq!(anywhere(json!({}), "", "n/"), "n/home/lobby");
    assert_eq!(anywhere(json!({"rooms": [{"id": "desk"}]}), "", "n/"), "n/home/desk");
    assert_eq!(anywhere(json!({"communities": two}), "tea", "n/"), NoRoute::PlaceNeeded.to_string());
    assert_eq!(anywhere(json!({"communities": two}), "tea", "n/a/"), "n/a/x");
    assert_eq!(anywhere(json!({"communities": two, "default_room": "y"}), "", "n/"), "n/a/y");
    assert_eq!(anywhere(json!({"communities": two, "default_room": "a/y"}), "", "n/b/"), "n/b/lobby");
    assert_eq!(anywhere(json!({}), "", "other/"), NoRoute::Forbidden.to_string());
    assert_eq!(lands(&atlas(json!({})), point(1., 2.), "", "n/"), "n/home/lobby");
}

#[test]
fn time_zones_and_agents_come_from_the_nearest_level() {
    let atlas = atlas(json!({"timezone": "Asia/Tokyo", "agents": {"bot": {"instructions": "far"}}, "rooms": [
        {"id": "café", "timezone": "Europe/Paris", "agents": {"bot": {"instructions": "near"}}}]}));
    let [cafe, lobby] = ["cafe\u{301}", "lobby"].map(|id| atlas.find_room("home", id).unwrap());
    assert_eq!([atlas.timezone(cafe), atlas.timezone(lobby)], ["Europe/Paris", "Asia/Tokyo"]);
    assert_eq!(
        [cafe, lobby].map(|room| atlas.agent(room, "bot").unwrap().instructions.as_deref()),
        [Some("near"), Some("far")]
    );
    assert_eq!(atlas.agent_names(cafe), ["assistant", "bot", "captain"]);
    assert!(atlas.agent(cafe, "assistant").is_some() && atlas.agent(cafe, "nobody").is_none());
}

#[test]
fn a_room_runs_as_many_tasks_as_the_nearest_level_says() {
    let limits = |file| {
        let atlas = atlas(file);
        ["a", "lobby"].map(|id| atlas.max_tasks(atlas.find_room("home", id).unwrap()))
    };
    assert_eq!(limits(json!({"rooms": [{"id": "a", "max_tasks": 2}]})), [2, 16]);
    assert_eq!(limits(json!({"max_tasks": 5, "rooms": [{"id": "a", "max_tasks": 40}]})), [40, 5]);
}

#[test]
fn the_ready_captain_serves_until_one_is_declared() {
    let staffed = atlas(json!({"rooms": [
        {"id": "own", "agents": {"captain": {"instructions": "Mine."}}},
        {"id": "open", "agents": {"captain": {"public": true, "capabilities": ["tasks.create"]}}}]}));
    let [ready, own, open] =
        ["lobby", "own", "open"].map(|id| staffed.agent(staffed.find_room("home", id).unwrap(), CAPTAIN).unwrap());
    assert!(ready.instructions.as_ref().unwrap().contains("create_tasks") && !ready.public);
    assert_eq!(ready.capabilities, ["tasks.create", "tasks.read", "tasks.manage"]);
    assert_eq!(*own, Agent { instructions: Some("Mine.".into()), ..Agent::default() });
    assert_eq!((&open.instructions, open.public, open.capabilities.len()), (&ready.instructions, true, 1));

    let no_default = atlas(json!({"models": {"big": {}}, "agents": {"assistant": {"model": "big"}}}));
    let lobby = no_default.find_room("home", "lobby").unwrap();
    assert_eq!((no_default.agent(lobby, CAPTAIN), no_default.agent_names(lobby)), (None, vec!["assistant"]));
}

#[test]
fn keywords_match_whole_words_in_any_form_and_unspaced_scripts_anywhere() {
    let matches = |topic, text| keywords::Keywords::new(topic).score(&Message::new(text)).is_some();
    for (topic, text) in [
        ("brakes", "BRAKING badly"),
        ("battery", "two batteries"),
        ("shipping", "has it shipped?"),
        ("box", "boxes"),
        ("café", "the CAFE's hours"),
        ("Straße", "strasse"),
        ("Segway", "my Segway™"),
        ("flat tyre", "my tyres are flat"),
        ("chain and gears", "gear, chain"),
        ("退款", "我想申请退款。"),
        ("wifi", "请问ＷｉＦｉ密码"),
        ("ブレーキ", "ﾌﾞﾚｰｷが壊れた"),
        ("คืนเงิน", "ขอคืนเงินครับ"),
        ("환불", "환불을 원해요"),
        ("🚲", "one 🚲 please"),
        ("IT", "Who runs IT's desk?"),
        ("IT support", "Support from IT"),
        ("ATM", "any ATMs near?"),
        ("vpn", "my VPN"),
        ("plan B", "plan b"),
        ("4G", "no 4g"),
        ("C++", "a c++17 course"),
        ("C#", "C#课程"),
        ("helmet", "bike+helmet"),
        ("order", "order# 55"),
        ("repair", "repairing"),
        ("brakes", "a brake"),
        ("brake", "my brakes"),
        ("parking", "Parking?"),
        ("booking", "my bookings"),
        ("billing", "billed twice"),
    ] {
        assert!(matches(topic, text), "{topic} should match {text}");
    }
    for (topic, text) in [
        ("art", "start"),
        ("car", "caring cares"),
        ("news", "a new bike"),
        ("flat tyre", "a flat fee"),
        ("gate A", "gate B"),
        ("退款", "退出付款"),
        ("パン", "バン"),
        ("IT", "is it open"),
        ("IT", "It is shut. Its door is too."),
        ("IT support", "does it support this"),
        ("US", "tell us more"),
        ("C", "plan c"),
        ("C++", "plan c"),
        ("C++", "C#"),
        ("C", "C++"),
        ("parking", "I am in the park"),
        ("parking", "city parks"),
        ("billing", "my name is Bill"),
    ] {
        assert!(!matches(topic, text), "{topic} should not match {text}");
    }
}

#[test]
fn the_fullest_match_wins_and_then_the_smaller_room() {
    let shop = atlas(json!({"communities": [{"id": "c", "area": rectangle(0., 0., 1., 1.), "rooms": [
        {"id": "a", "topics": ["bike"]},
        {"id": "b", "topics": ["bike repair"]},
        {"id": "c", "topics": ["bike"], "area": rectangle(0., 0., 0.5, 0.5)}]}]}));
    assert_eq!(lands(&shop, point(0.1, 0.1), "repair my bike", "n/"), "n/c/b");
    assert_eq!(lands(&shop, point(0.1, 0.1), "a bike", "n/"), "n/c/c");
    assert_eq!(lands(&shop, point(0.9, 0.9), "a bike", "n/"), "n/c/a");
}

#[test]
fn a_shortlist_can_be_held_across_an_await() {
    let town = town();
    let shortlist = town.shortlist(point(0.15, 0.15), &|_| true).unwrap();
    let route = std::thread::scope(|scope| scope.spawn(move || shortlist.choose(None)).join().unwrap());
    assert_eq!(town.path(route.unwrap().room), "n/west/zoo");
}
