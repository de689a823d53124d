//! The grid and the short cut change no answer, on maps of every scale and at points on and beside their borders.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::*;

/// A circle or a star: where in its map, how large a share of it, and its spikes.
type Sketch = ([f64; 2], f64, Option<Vec<f64>>);

fn sketch() -> impl Strategy<Value = Sketch> {
    ([0.0..1.0, 0.0..1.0], 0.02..0.5, prop::option::weighted(0.7, prop::collection::vec(0.3..1.0, 4..60)))
}

/// The area, and some points on its border.
fn draw(([x, y], size, spikes): &Sketch, [west, south]: [f64; 2], span: f64) -> (Value, Vec<[f64; 2]>) {
    let (lon, lat, radius) = (west + x * span, south + y * span, size * span);
    let wrapped = |[lon, lat]: [f64; 2]| [if lon > 180.0 { lon - 360.0 } else { lon }, lat];
    let Some(spikes) = spikes else {
        let [lon, lat] = wrapped([lon, lat]);
        return (circle(lon, lat, radius * 111_195.080_233_5), vec![[lon, lat + radius], [lon, lat - radius]]);
    };
    let turn = |at: usize| (at % spikes.len()) as f64 / spikes.len() as f64 * std::f64::consts::TAU;
    let corner = |at: usize| [f64::cos, f64::sin].map(|part| part(turn(at)) * radius * spikes[at % spikes.len()]);
    let ring: Vec<_> = (0..=spikes.len()).map(corner).map(|[x, y]| wrapped([lon + x, lat + y])).collect();
    let middles = ring.windows(2).map(|ends| [0, 1].map(|axis| ends[0][axis].midpoint(ends[1][axis])));
    (json!({ "type": "Polygon", "coordinates": [ring] }), middles.chain(ring.iter().copied()).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_point_gets_what_testing_every_area_gives(
        (corner, span) in prop::sample::select(&[([-74.0, 40.0], 0.5), ([10.0, 50.0], 1e-4), ([172.0, -20.0], 16.0), ([-40.0, 48.0], 28.0)]),
        communities in prop::collection::vec((sketch(), prop::collection::vec((prop::option::weighted(0.9, sketch()), 0..5), 0..20)), 1..4),
        anywhere in prop::collection::vec([-0.5..1.5, -0.5..1.5], 300),
    ) {
        let mut points: Vec<_> = anywhere.iter().map(|[x, y]| [corner[0] + x * span, corner[1] + y * span]).collect();
        let mut area = |sketch: &Sketch| {
            let (area, border) = draw(sketch, corner, span);
            points.extend(border.iter().flat_map(|&[x, y]| [[x, y], [x.next_up(), y], [x, y.next_down()], [180.0, y]]));
            area
        };
        let mut file = json!({ "network": "n", "communities": [] });
        for (id, (ground, rooms)) in communities.iter().enumerate() {
            let rooms: Vec<_> = rooms.iter().enumerate().map(|(id, (sketch, kind))| {
                let mut room = json!({ "id": format!("r{id}"), "topics": Vec::from_iter((*kind == 0).then_some("tea")) });
                sketch.iter().for_each(|sketch| room["area"] = area(sketch));
                room
            }).collect();
            file["communities"].as_array_mut().unwrap().push(json!({ "id": format!("c{id}"), "area": area(ground), "rooms": rooms }));
        }
        let atlas = Atlas::new(crate::load(file.to_string().as_bytes(), &crate::NoFiles).unwrap().network.into());
        let may_enter = |room: RoomIx| room.room % 4 != 3;
        for point in points.into_iter().filter_map(|[lon, lat]| Point::new(if lon > 180.0 { lon - 360.0 } else { lon }, lat).ok()) {
            let covers = |piece: &&atlas::Piece| piece.area.covers(point);
            let expected: BTreeSet<_> = atlas.pieces.iter().filter(covers).map(|it| (it.community, it.room)).collect();
            let mut found = BTreeSet::new();
            atlas.each_covering(point, |it| _ = found.insert((it.community, it.room)));
            prop_assert_eq!(found, expected, "{:?}", point);

            let outcome = |list: Result<Shortlist, _>| list.map(|it| (it.choose(None), it.topical, it.covering, it.is_covered));
            let in_full = outcome(atlas.at_point(point, &may_enter, None));
            prop_assert_eq!(outcome(atlas.shortlist(Place::Point(point), &may_enter)), in_full, "{:?}", point);
        }
    }
}

#[test]
fn most_points_of_a_town_need_no_geometry() {
    let block = |n: u32| (f64::from(n % 10), f64::from(n / 10));
    let rooms = (0..100)
        .map(|n| (n, block(n)))
        .map(|(n, (x, y))| json!({ "id": format!("r{n}"), "area": rectangle(x, y, x + 1., y + 1.) }));
    let file = json!({ "network": "n", "communities": [{ "id": "town", "rooms": Vec::from_iter(rooms) }] });
    let atlas = Atlas::new(accepted(&file.to_string()).network.into());
    let points = (0..1000).map(|n| at(f64::from(n) * 0.618 % 10.0, f64::from(n) / 100.0));
    let settled = points.filter(|&point| atlas.grid.near(point).unwrap().iter().all(|it| it.covers_all())).count();
    assert!(settled > 500, "{settled}");
}
