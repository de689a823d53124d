//! Distances and surfaces on a sphere of the Earth's mean radius.
//!
//! They differ from those on the WGS 84 ellipsoid by under 0.6% and 1%.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::f64::consts::{PI, TAU};

use geo::Coord;
use rstar::{AABB, RTree, RTreeNode, RTreeObject};

use super::{Bounds, Ring, bounds_of};

const EARTH_RADIUS_M: f64 = 6_371_008.8;
/// The sides of the polygon that stands in for a circle when overlaps are measured.
const CIRCLE_SIDES: usize = 256;

/// The great-circle distance.
pub(crate) fn distance_m(a: Coord, b: Coord) -> f64 {
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let h = haversine(b.y - a.y) + a.y.to_radians().cos() * b.y.to_radians().cos() * haversine(b.x - a.x);
    2.0 * EARTH_RADIUS_M * h.sqrt().min(1.0).asin()
}

/// No point of a box is further than this from its middle.
pub(super) fn reach_m(bounds: Bounds) -> f64 {
    let ([west, south], [east, north]) = (bounds.lower(), bounds.upper());
    let widest = 0_f64.clamp(south, north).to_radians().cos();
    ((east - west) * widest).hypot(north - south).to_radians() / 2.0 * EARTH_RADIUS_M
}

/// The shorter way east (positive) or west from one longitude to another.
fn eastward(from: f64, to: f64) -> f64 {
    (to - from + 180.0).rem_euclid(360.0) - 180.0
}

fn bounds_distance_m(point: Coord, bounds: Bounds) -> f64 {
    let ([west, south], [east, north]) = (bounds.lower(), bounds.upper());
    if (west..=east).contains(&point.x) {
        return (point.y - point.y.clamp(south, north)).abs().to_radians() * EARTH_RADIUS_M;
    }
    let x = if eastward(point.x, west).abs() < eastward(point.x, east).abs() { west } else { east };
    let to = |y| distance_m(point, Coord { x, y });
    let cos_apart = (x - point.x).to_radians().cos();
    if cos_apart <= 0.0 {
        return to(south).min(to(north));
    }
    // A meridian comes closest nearer the pole than the point's own latitude.
    to(point.y.to_radians().tan().atan2(cos_apart).to_degrees().clamp(south, north))
}

/// The distance to an edge, or `best` if that is less.
pub(super) fn edge_distance_m(point: Coord, [a, b]: [Coord; 2], best: f64) -> f64 {
    /// An edge this short is as good as flat.
    const FLAT_DEGREES: f64 = 0.05;
    let at_least = bounds_distance_m(point, bounds_of(&[a, b]));
    if at_least >= best || a.x == b.x || a.y == b.y {
        return best.min(at_least);
    }
    let step = b - a;
    if step.x.abs().max(step.y.abs()) > FLAT_DEGREES {
        let (near, far) = if distance_m(point, a) < distance_m(point, b) { (a, b) } else { (b, a) };
        let middle = (a + b) / 2.0;
        return edge_distance_m(point, [middle, far], edge_distance_m(point, [near, middle], best));
    }
    let squeeze = a.y.to_radians().cos().powi(2);
    let along = (eastward(a.x, point.x) * step.x * squeeze + (point.y - a.y) * step.y)
        / (step.x * step.x * squeeze + step.y * step.y);
    [a, b, a + step * along.clamp(0.0, 1.0)].into_iter().map(|on| distance_m(point, on)).fold(best, f64::min)
}

/// Finds the item for which `measure` gives the least distance, and then the least key.
///
/// An item is never nearer than its box, so boxes are opened nearest first and most never are.
pub(crate) fn nearest<T: RTreeObject<Envelope = Bounds>, K: PartialOrd>(
    tree: &RTree<T>,
    point: Coord,
    mut measure: impl FnMut(&T) -> Option<(f64, K)>,
) -> Option<(f64, K)> {
    let mut best: Option<(f64, K)> = None;
    let (mut seen, mut queue) = (Vec::new(), BinaryHeap::new());
    let mut opened = tree.root().children();
    loop {
        for node in std::mem::take(&mut opened) {
            // The bits of floats that are not negative sort as the floats do.
            queue.push(Reverse((bounds_distance_m(point, node.envelope()).to_bits(), seen.len())));
            seen.push(node);
        }
        let Some(Reverse((at_least, next))) = queue.pop() else { return best };
        if best.as_ref().is_some_and(|best| best.0 < f64::from_bits(at_least)) {
            return best;
        }
        match seen[next] {
            RTreeNode::Parent(parent) => opened = parent.children(),
            RTreeNode::Leaf(item) => {
                best = measure(item).filter(|found| best.as_ref().is_none_or(|best| found < best)).or(best);
            }
        }
    }
}

/// The surface within a ring, negative if it runs clockwise.
pub(super) fn ring_size_m2(ring: &[Coord]) -> f64 {
    // Measuring from the ring's own latitude keeps small rings precise.
    let base = ring.first().map_or(0.0, |first| first.y.to_radians().sin());
    let strip = |edge: &[Coord]| {
        let half_rise = (edge[1].y - edge[0].y).to_radians() / 2.0;
        let spread = if half_rise == 0.0 { 1.0 } else { half_rise.sin() / half_rise };
        let mean_sine = (edge[0].y.to_radians() + half_rise).sin() * spread;
        (edge[0].x - edge[1].x).to_radians() * (mean_sine - base)
    };
    ring.windows(2).map(strip).sum::<f64>() * EARTH_RADIUS_M * EARTH_RADIUS_M
}

pub(super) fn circle_size_m2(radius_m: f64) -> f64 {
    PI * (2.0 * EARTH_RADIUS_M * (radius_m / EARTH_RADIUS_M / 2.0).sin()).powi(2)
}

/// The box round a circle, or two where it crosses the antimeridian.
pub(super) fn circle_bounds(centre: Coord, radius_m: f64) -> Vec<Bounds> {
    // The extra millimetre keeps rounding from cutting off the border.
    let angle = (radius_m + 0.001) / EARTH_RADIUS_M;
    let (south, north) = (centre.y - angle.to_degrees(), centre.y + angle.to_degrees());
    let span = |west, east| AABB::from_corners([west, south.max(-90.0)], [east, north.min(90.0)]);
    if south <= -90.0 || north >= 90.0 {
        return vec![span(-180.0, 180.0)];
    }
    let reach = (angle.sin() / centre.y.to_radians().cos()).min(1.0).asin().to_degrees();
    match (centre.x - reach, centre.x + reach) {
        (west, east) if west < -180.0 => vec![span(-180.0, east), span(west + 360.0, 180.0)],
        (west, east) if east > 180.0 => vec![span(west, 180.0), span(-180.0, east - 360.0)],
        (west, east) => vec![span(west, east)],
    }
}

/// Points round a circle, as a map would give them.
pub(super) fn circle_ring(centre: Coord, radius_m: f64) -> Ring {
    let (sin_angle, cos_angle) = (radius_m / EARTH_RADIUS_M).sin_cos();
    let (sin_lat, cos_lat) = centre.y.to_radians().sin_cos();
    let corner = |side: usize| {
        let (sin_bearing, cos_bearing) = (TAU * (side as f64 + 0.5) / CIRCLE_SIDES as f64).sin_cos();
        let (east, north) = (sin_angle * sin_bearing, sin_angle * cos_bearing);
        let (outward, up) = (cos_angle * cos_lat - north * sin_lat, cos_angle * sin_lat + north * cos_lat);
        Coord {
            x: eastward(0.0, centre.x + east.atan2(outward).to_degrees()),
            y: up.atan2(east.hypot(outward)).to_degrees(),
        }
    };
    (0..CIRCLE_SIDES).map(corner).collect()
}
