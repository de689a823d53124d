//! Entries and exits alternate, whatever is walked, redrawn and restarted, and jitter makes none.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::json;
use wardroom_space::Point;

use super::*;
use crate::live::Tracker;

/// A point so many metres east and north of a corner.
fn at(east: f64, north: f64) -> Point {
    Point::new(10.0 + east / 111_195.0, north / 111_195.0).unwrap()
}

fn strip(west: f64, east: f64) -> serde_json::Value {
    let ring = [(west, 0.0), (east, 0.0), (east, 400.0), (west, 400.0), (west, 0.0)]
        .map(|(x, y)| [at(x, y).lon(), at(x, y).lat()]);
    json!({ "type": "Polygon", "coordinates": [ring] })
}

/// A community 400 m square, with two rooms that meet at `border`, and perhaps a kiosk of 10 m radius in the middle.
fn map(border: f64, east_id: &str, has_kiosk: bool) -> String {
    let kiosk = json!({ "id": "kiosk", "area": { "circle": { "lon": at(100.0, 200.0).lon(), "lat": at(100.0, 200.0).lat(), "radius_m": 10 } } });
    let mut rooms = vec![
        json!({ "id": "west", "area": strip(0.0, border) }),
        json!({ "id": east_id, "area": strip(border, 400.0) }),
    ];
    rooms.extend(has_kiosk.then_some(kiosk));
    json!({ "network": "acme", "presence": { "dwell": "20s" }, "communities": [{ "id": "town", "area": strip(0.0, 400.0), "rooms": rooms }] }).to_string()
}

fn fix(entity: &str, point: Point, second: u64) -> Fix {
    Fix { entity: entity.into(), point, time_us: Some((1000 + second) * 1_000_000), attributes: None }
}

/// The rooms that an entity enters, at one fix a second, with `-` for leaving the map.
fn crossings(points: impl IntoIterator<Item = Point>) -> Vec<String> {
    crossings_on(&map(200.0, "east", true), points)
}

fn crossings_on(file: &str, points: impl IntoIterator<Item = Point>) -> Vec<String> {
    let (mut tracker, root) = (Tracker::new(draft(file, None).layout, Vec::new(), 0), Arc::new(Grant::ROOT));
    points.into_iter().zip(0..).for_each(|(point, second)| assert!(tracker.take(&fix("it", point, second), &root, 0)));
    let told = tracker.sightings().filter_map(|sighting| match sighting {
        Sighting::In { door, .. } => door.path.rsplit('/').next().map(str::to_owned),
        Sighting::Out { .. } => Some("-".into()),
        Sighting::Dwelled { .. } => None,
    });
    told.collect()
}

#[test]
fn a_small_room_can_be_entered_and_someone_who_keeps_to_one_side_settles_there() {
    let walk = (0..=90).map(|step| at(f64::from(step) * 5.0, 200.0));
    assert_eq!(crossings(walk), ["west", "kiosk", "west", "east", "-"]);
    let stand = |seconds| [at(150.0, 100.0)].into_iter().chain(vec![at(205.0, 100.0); seconds]);
    assert_eq!(crossings(stand(30)), ["west"]);
    assert_eq!(crossings(stand(31)), ["west", "east"]);
}

#[test]
fn jitter_that_drifts_slowly_crosses_a_border_only_once() {
    for (middle, reach) in [(200.0, 5.0), (200.0, 15.0), (210.0, 15.0), (190.0, 15.0)] {
        let rooms = crossings((0..3000).map(|second| at(middle - reach * (f64::from(second) / 40.0).cos(), 100.0)));
        assert!(rooms.len() <= 3, "{middle} {reach} {rooms:?}");
    }
}

#[test]
fn jitter_in_a_street_or_at_a_crossroads_leads_back_into_no_room() {
    let block = |id: &str, [west, south]: [f64; 2]| {
        let corners = [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0), (0.0, 0.0)];
        let ring = corners.map(|(x, y)| at(west + x * 150.0, south + y * 150.0)).map(|it| [it.lon(), it.lat()]);
        json!({ "id": id, "area": { "type": "Polygon", "coordinates": [ring] } })
    };
    for gap in [0.0, 6.0, 12.0, 20.0, 28.0] {
        let (low, high) = (50.0 - gap / 2.0, 200.0 + gap / 2.0);
        let rooms =
            [block("a", [low, low]), block("b", [high, low]), block("c", [high, high]), block("d", [low, high])];
        let town = json!({ "id": "town", "area": strip(0.0, 400.0), "rooms": rooms });
        let file = json!({ "network": "acme", "communities": [town] }).to_string();
        for north in [100.0, 200.0] {
            let jitter = (0..600).map(|n| at(200.0, north).moved(f64::from(n) * 137.5, f64::from(15 - n % 7)));
            let rooms = crossings_on(&file, jitter);
            assert_eq!(rooms.len(), std::collections::BTreeSet::from_iter(&rooms).len(), "{gap} {north} {rooms:?}");
        }
        let there_and_back = [170.0, 230.0, 170.0, 230.0].map(|east| at(east + (east - 200.0) / 2.0, 100.0));
        assert_eq!(crossings_on(&file, there_and_back), ["a", "b", "a", "b"], "{gap}");
    }
}

#[test]
fn someone_who_steps_back_into_a_small_room_is_found_there_in_the_end() {
    let rooms = [("a", 100.0), ("b", 136.0)].map(|(id, west)| json!({ "id": id, "area": strip(west, west + 30.0) }));
    let file =
        json!({ "network": "acme", "communities": [{ "id": "town", "area": strip(0.0, 400.0), "rooms": rooms }] });
    let stand = |seconds| [115.0, 151.0].into_iter().chain(vec![115.0; seconds]).map(|east| at(east, 200.0));
    assert_eq!(crossings_on(&file.to_string(), stand(300)), ["a", "b"]);
    assert_eq!(crossings_on(&file.to_string(), stand(301)), ["a", "b", "a"]);
}

#[test]
fn a_visit_begins_no_earlier_than_the_dwell_in_the_last() {
    let layout = draft(&map(200.0, "east", false), None).layout;
    let (mut tracker, root) = (Tracker::new(layout, Vec::new(), 0), Arc::new(Grant::ROOT));
    for (east, second) in [(150.0, 0), (205.0, 10), (205.0, 25), (250.0, 26)] {
        tracker.take(&fix("it", at(east, 100.0), second), &root, 0);
    }
    let times = tracker.sightings().map(|it| match it {
        Sighting::In { since: at, .. } | Sighting::Dwelled { at, .. } | Sighting::Out { at, .. } => at.0 / 1000 - 1000,
    });
    assert_eq!(Vec::from_iter(times), [0, 25, 25]);
}

#[test]
fn a_narrow_room_is_entered_along_its_middle_and_not_left_by_a_step_aside() {
    let street = json!({ "id": "street", "area": strip(100.0, 106.0) });
    let file =
        json!({ "network": "acme", "communities": [{ "id": "town", "area": strip(0.0, 400.0), "rooms": [street] }] });
    let walk = [50.0, 103.0, 107.0, 93.0, 120.0, 103.0, 150.0].map(|east| at(east, 200.0));
    assert_eq!(crossings_on(&file.to_string(), walk), ["lobby", "street", "lobby"]);
}

#[test]
fn a_border_that_moves_past_someone_takes_no_margin_and_reaches_a_large_crowd() {
    let (old, root) = (draft(&map(200.0, "east", false), None), Arc::new(Grant::ROOT));
    let mut tracker = Tracker::new(Arc::clone(&old.layout), Vec::new(), 0);
    (0..5000).for_each(|n| assert!(tracker.take(&fix(&n.to_string(), at(190.0, 100.0), 0), &root, 0)));
    tracker.sightings().for_each(drop);
    let file = wardroom_space::load(map(185.0, "east", false).as_bytes(), &NoFiles).unwrap().network;
    tracker.redraw(Draft::new(old.layout.id(), file.into(), Some(&old.layout), old.next_place).unwrap().layout);
    (0..2).for_each(|_| tracker.reroute());
    assert_eq!(tracker.sightings().filter(|it| matches!(it, Sighting::In { why: Leaving::Redrawn, .. })).count(), 5000);
}

#[test]
fn the_silent_time_out_by_when_their_fixes_arrived() {
    let (mut tracker, root) =
        (Tracker::new(draft(&map(200.0, "east", false), None).layout, Vec::new(), 0), Arc::new(Grant::ROOT));
    for (entity, second, now) in [("a", 0, 0), ("b", 0, 0), ("b", 1, 200_000), ("a", 0, 250_000)] {
        tracker.take(&fix(entity, at(50.0, 50.0), second), &root, now);
    }
    tracker.sightings().for_each(drop);
    for (now, gone) in [(299_999, None), (300_000, Some("a")), (499_999, None), (500_000, Some("b"))] {
        tracker.time_out(now, 100);
        let out = tracker
            .sightings()
            .map(|it| if let Sighting::Out { entity, why: Leaving::TimedOut, .. } = it { entity } else { panic!() });
        assert_eq!(Vec::from_iter(out), Vec::from_iter(gone), "{now}");
    }
}

#[derive(Clone, Debug)]
enum Move {
    /// Each is an entity, a stride east and north, and whether its fix is a late one.
    Walk(Vec<(usize, f64, f64, bool)>),
    Redraw(f64, &'static str, bool),
    PopUp(f64, f64),
    ClosePopUps,
    Forget(usize),
    Restart,
    /// The same, with a batch on its way.
    Crash(Vec<(usize, f64, f64, bool)>),
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let strides = || prop::collection::vec((0..4_usize, -90.0..90.0, -60.0..60.0, prop::bool::weighted(0.1)), 1..30);
    let one = prop_oneof![
        6 => strides().prop_map(Move::Walk),
        2 => (50.0..350.0, prop::sample::select(&["east", "orient"][..]), any::<bool>()).prop_map(|(a, b, c)| Move::Redraw(a, b, c)),
        1 => (0.0..400.0, 0.0..400.0).prop_map(|(x, y)| Move::PopUp(x, y)),
        1 => Just(Move::ClosePopUps),
        1 => (0..4_usize).prop_map(Move::Forget),
        1 => Just(Move::Restart),
        1 => strides().prop_map(Move::Crash),
    ];
    prop::collection::vec(one, 10..40)
}

impl Node {
    async fn now_laid_out(&self) -> Arc<Layout> {
        self.tree.catalog().layout(self.layout.id()).await.unwrap().unwrap()
    }

    async fn tell(&self, request: LiveRequest) {
        self.tree.live(self.now_laid_out().await, Grant::ROOT, request).await.unwrap();
    }

    /// Checks the feed, and returns the room that it leaves each entity in.
    fn replay_feed(&self) -> BTreeMap<String, PlaceNumber> {
        let mut rooms = BTreeMap::new();
        for event in self.replica.view().feed(self.layout.id(), 0).map(Result::unwrap) {
            let (Happening::Live { news, .. }, Owner::Entity(entity)) = (&event.what, &event.owner) else { panic!() };
            let room = event.room.number;
            match **news {
                LiveNews::Entered { .. } => assert_eq!(rooms.insert(entity.clone(), room), None, "{event:?}"),
                LiveNews::Exited { .. } => assert_eq!(rooms.remove(entity), Some(room), "{event:?}"),
                _ => assert_eq!(rooms.get(entity), Some(&room), "{event:?}"),
            }
        }
        rooms
    }
}

async fn play(moves: Vec<Move>) {
    let mut node = Node::with_file(&map(200.0, "east", true), Limits::default()).await;
    let (network, mut places, mut second) = (node.layout.id(), [(200.0, 200.0); 4], 100);
    node.replica.write(Command::PlaceRoom { room: network.stage() }).await.unwrap();
    let mut walk = |strides: Vec<(usize, f64, f64, bool)>| {
        let stride = |(entity, east, north, is_late): (usize, f64, f64, bool)| {
            let (x, y): (f64, f64) = places[entity];
            (places[entity], second) = (((x + east).clamp(-80.0, 480.0), (y + north).clamp(-80.0, 480.0)), second + 1);
            fix(
                &format!("e{entity}"),
                at(places[entity].0, places[entity].1),
                if is_late { second - 50 } else { second },
            )
        };
        LiveRequest::Fixes(strides.into_iter().map(stride).collect())
    };
    for (step, number) in moves.into_iter().zip(0..) {
        let layout = node.now_laid_out().await;
        match step {
            Move::Walk(strides) => node.tell(walk(strides)).await,
            Move::Redraw(border, east, has_kiosk) => {
                let file = wardroom_space::load(map(border, east, has_kiosk).as_bytes(), &NoFiles).unwrap().network;
                let next = node.replica.view().network(network).unwrap().unwrap().next_place;
                apply(&node.replica, Draft::new(network, file.into(), Some(&layout.filed()), next).unwrap()).await;
            }
            Move::PopUp(x, y) => {
                let keys =
                    json!({ "area": { "circle": { "lon": at(x, y).lon(), "lat": at(x, y).lat(), "radius_m": 70 } } });
                let (room, _) = layout
                    .filed()
                    .network()
                    .read_room(0, &format!("p{number}"), keys.as_object().unwrap().clone())
                    .unwrap();
                let (community, until) = (layout.number_of_community(0), Time(u64::MAX));
                let pop_up = PopUp { number: community, community, room: encode(&room).into(), id: room.id, until };
                node.replica
                    .write(Command::OpenPopUp { network, version: layout.version(), pop_up, once: None })
                    .await
                    .unwrap();
            }
            Move::ClosePopUps => {
                for pop_up in Vec::from_iter(node.replica.view().pop_ups(network)) {
                    let room = RoomId { network, number: pop_up.unwrap().number };
                    node.replica.write(Command::ClosePopUp { room, cancel: false }).await.unwrap();
                }
            }
            Move::Forget(entity) => node.tell(LiveRequest::Forget(format!("e{entity}"))).await,
            Move::Restart => node.crash().await,
            Move::Crash(strides) => {
                drop(tokio::time::timeout(Duration::ZERO, node.tree.live(layout, Grant::ROOT, walk(strides))).await);
                node.crash().await;
            }
        }
    }
    // Whoever comes from afar and stands still for long enough is in the room that their place routes to, and in no other.
    let still = |(entity, (x, y)): (usize, (f64, f64))| {
        (0..36_usize).map(move |n| {
            fix(
                &format!("e{entity}"),
                [at(1000.0, 0.0), at(300.0, 330.0), at(1000.0, 0.0), at(x, y)][n.min(3)],
                10_000 + n as u64,
            )
        })
    };
    node.tell(LiveRequest::Fixes(places.into_iter().enumerate().flat_map(still).collect())).await;
    let layout = node.now_laid_out().await;
    let routed = |(entity, (x, y))| {
        Some((format!("e{entity}"), layout.room_id(layout.atlas().room_at(at(x, y), &|_| true)?).number))
    };
    assert_eq!(node.replay_feed(), BTreeMap::from_iter(places.into_iter().enumerate().filter_map(routed)));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: ProptestConfig::default().cases / 8, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn entries_and_exits_alternate_over_walks_edits_and_restarts(moves in moves()) {
        tokio::runtime::Runtime::new().unwrap().block_on(play(moves));
    }

    /// The borders are those between rooms, of the map, of a corner, and of a small room.
    #[test]
    fn fifteen_metres_of_jitter_never_lead_back(
        (x, y) in prop::sample::select(&[(200.0, 100.0), (0.0, 100.0), (400.0, 400.0), (110.0, 200.0), (100.0, 200.0)][..]),
        (east, north) in (-12.0..12.0, -12.0..12.0),
        jitter in prop::collection::vec((0.0..360.0, 0.0..15.0), 600),
    ) {
        // Every other fix is the furthest in some direction, so that none of this can be taken for settling on one side.
        let offsets = jitter.into_iter().zip(0..).map(|(it, n): (_, u32)| if n % 2 == 0 { (f64::from(n % 16) * 22.5, 15.0) } else { it });
        let rooms = crossings(offsets.map(|(bearing, metres)| at(x + east, y + north).moved(bearing, metres)));
        prop_assert!(rooms.len() <= 2, "{rooms:?}");
    }
}
