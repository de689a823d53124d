use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::*;

/// The area, and its warnings.
fn read(area: Value) -> (Area, String) {
    let loaded = accepted(&json!({"network": "n", "area": area}).to_string());
    (loaded.network.area.unwrap(), loaded.warnings.join("\n"))
}

fn polygon(rings: Value) -> (Area, String) {
    read(json!({"type": "Polygon", "coordinates": rings}))
}

#[track_caller]
fn assert_covers(area: &Area, inside: &[(f64, f64)], outside: &[(f64, f64)]) {
    for (points, expected) in [(inside, true), (outside, false)] {
        for &(lon, lat) in points {
            assert_eq!(area.covers(at(lon, lat)), expected, "at {lon},{lat}");
        }
    }
}

#[track_caller]
fn assert_near(found: impl Into<f64>, expected: impl Into<f64>) {
    let (found, expected) = (found.into(), expected.into());
    assert!((found - expected).abs() <= expected * 1e-3, "{found} is not {expected}");
}

#[test]
fn winding_closure_altitudes_and_repeats_make_no_difference() {
    let untidy = polygon(json!([[[0.1, 0.1, 7], [0.1, 1.3], [0.1, 1.3], ["1.7", "1.3"], [1.7, 0.1, 7, 9]]]));
    assert_eq!(untidy, read(rectangle(0.1, 0.1, 1.7, 1.3)));
    assert_eq!(untidy.1, "");
}

#[test]
fn borders_count_and_holes_do_not() {
    let (area, _) = polygon(json!([ring(0., 0., 4., 4.), ring(1., 1., 2., 2.)]));
    assert_covers(&area, &[(0., 0.), (4., 2.), (2., 4.), (1., 1.5), (3., 1.)], &[(1.5, 1.5), (4.000000001, 2.)]);
}

#[test]
fn rings_out_of_order_or_apart_are_regrouped_with_a_warning() {
    let (area, warnings) = polygon(json!([ring(1., 1., 2., 2.), ring(0., 0., 4., 4.), ring(8., 8., 9., 9.)]));
    assert_covers(&area, &[(3., 3.), (8.5, 8.5)], &[(1.5, 1.5)]);
    assert_says(&warnings, "not inside its outer ring");
}

#[test]
fn a_hole_that_sticks_out_adds_nothing() {
    let (area, warnings) = polygon(json!([ring(0.1, 0.1, 4.1, 4.1), ring(3.3, 1.3, 5.3, 2.3)]));
    assert_covers(&area, &[(0.1, 0.1), (4.1, 4.1), (3.3, 2.)], &[(3.5, 2.), (5., 2.)]);
    assert_says(&warnings, "repaired");
}

#[test]
fn a_hole_that_touches_its_shell_needs_no_repair() {
    let (area, warnings) = polygon(json!([ring(0., 0., 4., 4.), [[0, 2], [2, 1], [2, 3]]]));
    assert_covers(&area, &[(3., 2.)], &[(1., 2.)]);
    assert_eq!(warnings, "");
}

#[test]
fn a_bow_tie_keeps_both_lobes_even_if_it_crosses_at_a_vertex() {
    for ring in [json!([[0, 0], [2, 2], [2, 0], [0, 2]]), json!([[0, 0], [1, 1], [2, 2], [2, 0], [1, 1], [0, 2]])] {
        let (area, warnings) = polygon(json!([ring]));
        assert_covers(&area, &[(0.2, 1.), (1.8, 1.)], &[(1., 0.2), (1., 1.8)]);
        assert_near(area.size_m2(), read(rectangle(0., 0., 1., 2.)).0.size_m2());
        assert_says(&warnings, "crosses itself");
    }
}

#[test]
fn overlapping_parts_are_covered_and_counted_once() {
    let (area, _) =
        read(json!({"type": "MultiPolygon", "coordinates": [[ring(0., 0., 2., 1.)], [ring(1., 0., 3., 1.)]]}));
    assert_covers(&area, &[(1.5, 0.5)], &[]);
    assert_eq!(area.size_m2(), read(rectangle(0., 0., 3., 1.)).0.size_m2());
}

#[test]
fn every_way_of_drawing_across_the_antimeridian_reads_alike() {
    let through_seam =
        json!([[170.1, 0], [180, 0], [-180, 0], [-170.1, 0], [-170.1, 9.7], [-180, 9.7], [180, 9.7], [170.1, 9.7]]);
    for polygons in [
        json!([[ring(170.1, 0., -170.1, 9.7)]]),
        json!([[ring(170.1, 0., 189.9, 9.7)]]),
        json!([[ring(-189.9, 0., -170.1, 9.7)]]),
        json!([[ring(170.1, 0., 180.00000000000006, 9.7)], [ring(-180., 0., -170.1, 9.7)]]),
        json!([[through_seam]]),
    ] {
        let (area, _) = read(json!({"type": "MultiPolygon", "coordinates": polygons}));
        assert_covers(
            &area,
            &[(175., 9.7), (-175., 0.), (180., 5.), (-180., 5.)],
            &[(0., 5.), (170., 5.), (-170., 5.)],
        );
    }
}

#[test]
fn a_hole_stays_a_hole_across_the_antimeridian() {
    let (area, _) = polygon(json!([ring(170., 0., -170., 9.), ring(178., 2., -178., 3.), ring(-175., 5., -174., 6.)]));
    assert_covers(&area, &[(180., 5.), (-172., 5.5)], &[(180., 2.5), (-179., 2.5), (-174.5, 5.5)]);
}

#[test]
fn an_island_in_a_hole_is_kept_wherever_the_polygon_lies() {
    for middle in [0., 180., 178.5] {
        let lon = |by: f64| if middle + by > 180. { middle + by - 360. } else { middle + by };
        let square = |half: f64| ring(lon(-half), -half, lon(half), half);
        for order in [[8., 6., 4., 2.], [2., 4., 8., 6.]] {
            let (area, warnings) = polygon(json!(order.map(square)));
            let [inside, outside] = [[-7., -3., 3., 7.], [-5., 0., 1., 5.]].map(|it| it.map(|by| (lon(by), 0.)));
            assert_covers(&area, &inside, &outside);
            assert_says(&warnings, "inside another hole");
        }
    }
}

#[test]
fn a_repair_keeps_islands_and_the_holes_of_parts_but_not_a_repeated_hole() {
    let (area, _) = polygon(json!([
        [[0, 0], [9, 0], [9, 9], [-1, 9], [0, 10]],
        ring(1., 1., 4., 4.),
        ring(2., 2., 3., 3.),
        ring(5., 5., 6., 6.),
        ring(5., 5., 6., 6.),
        ring(20., 0., 23., 3.),
        ring(21., 1., 22., 2.),
    ]));
    assert_covers(&area, &[(0.5, 0.5), (2.5, 2.5), (20.5, 0.5)], &[(1.5, 1.5), (5.5, 5.5), (21.5, 1.5)]);
}

#[test]
fn a_ring_that_just_misses_a_pole_is_read_as_drawn_with_a_warning() {
    for (sign, pole) in [(-1, "leaves out the South Pole"), (1, "leaves out the North Pole")] {
        let coast = [(-180, 78), (-120, 73), (-60, 64), (0, 70), (90, 66), (150, 68), (180, 78)];
        let (area, warnings) = polygon(json!([coast.map(|(lon, lat)| [lon, lat * sign])]));
        assert_covers(&area, &[(0., f64::from(75 * sign))], &[(0., f64::from(85 * sign))]);
        assert_says(&warnings, pole);
    }
    assert_eq!(read(rectangle(-180., 60., 180., 80.)).1, "");
    assert_eq!(polygon(json!([[[-180, -78], [0, -70], [180, -78], [180, -85], [-180, -85]]])).1, "");
}

#[test]
fn decimal_commas_and_small_metres_are_named_as_likely_causes() {
    let commas = "[[10,52, 50,13],[11,57, 50,18],[11,55, 51,26],[10,51, 51,22]]";
    let file = |ring: &str| format!("network: n\narea: {{type: Polygon, coordinates: [{ring}]}}");
    assert_says(&accepted(&file(commas)).warnings.concat(), "decimal commas");
    assert_says(&polygon(json!([[[10, 52, 50, 13], [11, 57, 50], [11, 55, 51, 26]]])).1, "decimal commas");
    for ring in ["[[10,52, 50,13],[10,57, 50,18],[10,55, 50,26]]", "[[10,5201, 50,13],[11,57, 50,18],[11,55, 51,26]]"] {
        assert_says(&refused(&file(ring)), "decimal commas");
    }
    for ring in ["[[0, 0, 5], [1, 0, 5], [1, 1, 5]]", "[[0, 0, 35.5, 7], [1, 0, 35.5, 7], [1, 1, 35.5, 7]]"] {
        assert_eq!(accepted(&file(ring)).warnings, [""; 0]);
    }
    assert_says(&read(rectangle(200., 20., 300., 80.)).1, "metres or feet");
}

#[test]
fn an_edge_from_seam_to_seam_spans_the_map() {
    let (world, warnings) = read(rectangle(-180., -90., 180., 90.));
    assert_near(world.size_m2(), 5.1007e14);
    assert_eq!(warnings, "");
    assert_covers(&read(rectangle(0., -10., 360., 10.)).0, &[(0., 0.), (-90., 0.), (90., 0.)], &[(0., 11.)]);
    assert_covers(&polygon(json!([[[-180, 0], [180, 0], [0, 60]]])).0, &[(0., 30.)], &[(0., 80.)]);
}

#[test]
fn a_ring_round_a_pole_encloses_it_whichever_way_it_runs() {
    for (lat, lons) in [(70., [10, 130, -110]), (70., [-110, 130, 10]), (-70., [10, 130, -110])] {
        let (area, warnings) = polygon(json!([lons.map(|lon| json!([lon, lat]))]));
        let pole = 90f64.copysign(lat);
        assert_covers(&area, &[(33., pole), (10., lat * 1.1), (180., lat * 1.1)], &[(0., 0.), (0., -pole)]);
        assert_says(&warnings, if lat > 0. { "North Pole" } else { "South Pole" });
    }
}

#[test]
fn a_continent_drawn_down_to_the_pole_is_read_as_drawn() {
    let (area, warnings) = polygon(json!([[[-180, -84], [-60, -65], [60, -70], [180, -84], [180, -90], [-180, -90]]]));
    assert_covers(&area, &[(0., -80.), (77., -90.)], &[(0., -60.), (179., -80.)]);
    assert_eq!(warnings, "");
}

#[test]
fn circles_are_exact_across_the_antimeridian_and_over_a_pole() {
    // A degree of a great circle is 111,195 m.
    assert_covers(&read(circle(179.5, 0., 111_200.)).0, &[(-179.5, 0.), (179.5, 1.)], &[(-179.4999, 0.)]);
    let (polar, _) = read(circle(0., 89.5, 111_200.));
    assert_covers(&polar, &[(180., 89.5), (0., 90.)], &[(180., 89.49)]);
    assert_near(polar.overlap_m2(&read(rectangle(0., 80., 180., 90.)).0), polar.size_m2() / 2.);
}

#[test]
fn sizes_are_surfaces_and_equal_shapes_tie() {
    assert_near(read(rectangle(0., 0., 1., 1.)).0.size_m2(), 1.2364e10);
    assert_near(read(rectangle(0., 59.5, 1., 60.5)).0.size_m2(), 0.6182e10);
    assert_eq!(read(rectangle(10.1, 50., 10.4, 51.)).0.size_m2(), read(rectangle(77.3, 50., 77.6, 51.)).0.size_m2());
}

#[test]
fn neighbours_do_not_overlap() {
    let (west, _) = polygon(json!([[[0.1, 0.1], [1.3, 0.1], [0.1, 1.7]]]));
    let (east, _) = polygon(json!([[[1.3, 1.7], [1.3, 0.1], [0.1, 1.7]]]));
    assert_eq!(west.overlap_m2(&east), 0.);
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    for (coordinates, cause) in [
        (json!([ring(25., 121., 26., 122.)]), "swapped"),
        (json!([ring(984250., 208878., 992563., 219809.)]), "metres or feet"),
        (json!([ring(10., 0., 350., 1.)]), "either way round"),
        (json!([[[0.1, 0.1], [0.2, 0.2], [0.3, 0.3]]]), "needs a polygon"),
        (json!([ring(0., 0., 1., 1.), ring(0., 0., 1., 1.)]), "needs a polygon"),
        (ring(0., 0., 1., 1.), "must be nested"),
        (json!([[[0, 0], [1, null], [1, 1]]]), "not a number"),
    ] {
        let file = json!({"network": "n", "area": {"type": "Polygon", "coordinates": coordinates}});
        assert_says(&refused(&file.to_string()), cause);
    }
}

#[test]
fn the_stored_form_is_exact_and_compact() {
    let corner = |step: i32| json!([(f64::from(step) * 0.006).cos(), (f64::from(step) * 0.006).sin()]);
    for area in [polygon(json!([(0..1000).map(corner).collect::<Value>()])).0, read(circle(0.1, 0.2, 0.3)).0] {
        let bytes = rmp_serde::to_vec_named(&area).unwrap();
        assert_eq!(rmp_serde::from_slice::<Area>(&bytes).unwrap(), area);
        assert!(bytes.len() < 16 * area.vertices() + 64);
    }
    assert!(serde_json::from_value::<Area>(json!({"polygons": [[[1, 2, 3]]]})).is_err());
}

/// How many times a ring winds round a point, by summing angles.
fn winding(ring: &[(f64, f64)], (x, y): (f64, f64)) -> i32 {
    let turn = |(a, b): (&(f64, f64), &(f64, f64))| {
        let (a, b) = ((a.0 - x, a.1 - y), (b.0 - x, b.1 - y));
        (a.0 * b.1 - a.1 * b.0).atan2(a.0 * b.0 + a.1 * b.1)
    };
    (ring.iter().zip(ring.iter().cycle().skip(1)).map(turn).sum::<f64>() / std::f64::consts::TAU).round() as i32
}

/// Rings on a coarse grid, which touch and retrace themselves, or anywhere, which cross.
fn scribble() -> impl Strategy<Value = Vec<(f64, f64)>> {
    let on_grid = (0..6, 0..6).prop_map(|(x, y)| (f64::from(x) * 0.2, f64::from(y) * 0.2));
    prop_oneof![prop::collection::vec(on_grid, 3..12), prop::collection::vec((0.0..1.0, 0.0..1.0), 3..40)]
}

proptest! {
    #[test]
    fn a_scribble_covers_what_it_winds_round_and_exports_exactly(
        ring in scribble(),
        west in prop::sample::select(vec![0.0, -73.9, 179.6]),
    ) {
        let place = |(x, y): (f64, f64)| (if x + west > 180. { x + west - 360. } else { x + west }, y + 40.1);
        let drawn: Vec<_> = ring.iter().copied().map(place).collect();
        // The island keeps the area from being empty.
        let (area, _) = read(json!({"type": "MultiPolygon", "coordinates": [[drawn], [self::ring(9., 9., 10., 10.)]]}));
        for step in 1..60 {
            let probe = ((f64::from(step) * 0.754_877_666).fract(), (f64::from(step) * 0.569_840_291).fract());
            let (lon, lat) = place(probe);
            let nudged = [(1e-7, 0.), (-1e-7, 0.), (0., 1e-7), (0., -1e-7)].map(|by| winding(&ring, (probe.0 + by.0, probe.1 + by.1)));
            if nudged.iter().all(|it| *it == nudged[0]) {
                prop_assert_eq!(area.covers(at(lon, lat)), nudged[0] != 0, "at {},{}", lon, lat);
            }
        }
    }

    #[test]
    fn any_rings_anywhere_export_exactly_or_are_refused(
        rings in prop::collection::vec(prop::collection::vec((-6..=6, -3..=3), 3..8), 1..4),
        scale in prop::sample::select(vec![30.0, 29.9, 0.1, 1e-7]),
    ) {
        let scaled = |ring: &Vec<(i32, i32)>| ring.iter().map(|&(x, y)| json!([f64::from(x) * scale, f64::from(y) * scale])).collect::<Value>();
        let file = json!({"network": "n", "area": {"type": "Polygon", "coordinates": rings.iter().map(scaled).collect::<Value>()}});
        match crate::load(file.to_string().as_bytes(), &crate::NoFiles) {
            Ok(_) => prop_assert!(accepted(&file.to_string()).network.area.unwrap().size_m2() > 0.),
            Err(errors) => prop_assert!(["needs a polygon", "round the Earth"].iter().any(|it| errors.to_string().contains(it)), "{}", errors),
        }
    }

    #[test]
    fn the_distance_to_a_border_is_that_of_its_nearest_point(lon in -180.0..180.0, lat in -90.0..90.0) {
        let corners = [(10., 50.), (14., 51.), (11., 55.), (10., 55.), (10., 50.)].map(Coord::from);
        let (area, _) = polygon(json!([corners.map(|corner| [corner.x, corner.y])]));
        let along = corners.windows(2).flat_map(|edge| (0..=2000).map(|step| edge[0] + (edge[1] - edge[0]) * f64::from(step) / 2000.));
        let sampled = along.map(|on| distance_m(on, Coord { x: lon, y: lat })).fold(f64::MAX, f64::min);
        prop_assert!((area.piece_distance_m(0, at(lon, lat)) - sampled).abs() < 150.);
    }
}
