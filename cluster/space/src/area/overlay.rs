//! Boolean operations on loose rings.
//!
//! `geo` rounds every coordinate to a grid that it fits to the input. [`overlay_exactly`] undoes
//! that, so that a repaired polygon still shares its borders with its neighbours.

use geo::bool_ops::FillRule;
use geo::{BooleanOps, Coord, LineString, MultiPolygon, OpType, Polygon};

use super::{Ring, bounds_of};

/// Polygons, each an anticlockwise shell and then its clockwise holes.
pub(super) type Polygons = Vec<Vec<Ring>>;

/// Combines two sets of rings, each of which stands for all that it winds round.
pub(super) fn overlay(a: &[Ring], op: OpType, b: &[Ring]) -> Polygons {
    overlay_by(FillRule::NonZero, a, op, b)
}

pub(super) fn overlay_by(rule: FillRule, a: &[Ring], op: OpType, b: &[Ring]) -> Polygons {
    let loose = |rings: &[Ring]| {
        MultiPolygon(rings.iter().map(|ring| Polygon::new(LineString(ring.clone()), vec![])).collect())
    };
    let rings = |polygon: Polygon| {
        let (shell, holes) = polygon.into_inner();
        std::iter::once(shell).chain(holes).map(|ring| ring.0).collect()
    };
    loose(a).boolean_op_with_fill_rule(&loose(b), op, rule).into_iter().map(rings).collect()
}

/// An [`overlay`] whose coordinates are the input's own, wherever they are not new.
pub(super) fn overlay_exactly(a: &[Ring], op: OpType, b: &[Ring]) -> Polygons {
    let mut result = overlay(a, op, b);
    let input = || a.iter().chain(b).flatten();
    restore(result.iter_mut().flatten().flatten(), input().copied(), grid_degrees(input()));
    result
}

/// More than an overlay of these points can move any of them.
pub(super) fn grid_degrees<'a>(points: impl IntoIterator<Item = &'a Coord>) -> f64 {
    let bounds = bounds_of(points);
    (bounds.upper()[0] - bounds.lower()[0]).max(bounds.upper()[1] - bounds.lower()[1]) * 4e-9
}

/// Moves each longitude and latitude to the nearest original one, if that is within `reach`.
pub(super) fn restore<'a>(
    points: impl Iterator<Item = &'a mut Coord>,
    originals: impl Iterator<Item = Coord>,
    reach: f64,
) {
    let (mut lons, mut lats): (Vec<f64>, Vec<f64>) = originals.map(|point| point.x_y()).unzip();
    lons.sort_unstable_by(f64::total_cmp);
    lats.sort_unstable_by(f64::total_cmp);
    let snap = |value: f64, sorted: &[f64]| {
        let above = sorted.partition_point(|&original| original < value);
        let around = sorted.iter().copied().skip(above.saturating_sub(1)).take(2);
        let closest = around.min_by(|a, b| (a - value).abs().total_cmp(&(b - value).abs()));
        closest.filter(|closest| (closest - value).abs() <= reach).unwrap_or(value)
    };
    for point in points {
        *point = Coord { x: snap(point.x, &lons), y: snap(point.y, &lats) };
    }
}
