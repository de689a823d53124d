//! Sorts a shapefile's rings into polygons.
//!
//! Their direction should tell a hole from a part, but not every writer keeps that rule. So a ring within another is its
//! hole, and one within a hole is a part again.

use geo::coordinate_position::{CoordPos, coord_pos_relative_to_ring};
use geo::{Area, BoundingRect, Coord, LineString};
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, Envelope, RTree, RTreeObject};

use crate::Polygon;

/// How many of a ring's points are tried. A hole may touch its outer ring, and some cross it.
const SAMPLES: usize = 7;

pub(crate) fn nest(rings: Vec<Vec<Coord>>) -> Vec<Polygon> {
    if rings.len() == 1 {
        return vec![rings];
    }
    let mut rings: Vec<_> = rings.into_iter().map(|ring| geo::Polygon::new(ring.into(), Vec::new())).collect();
    rings.sort_by_cached_key(|ring| std::cmp::Reverse(ring.unsigned_area().to_bits()));
    let rings: Vec<LineString> = rings.into_iter().map(|ring| ring.into_inner().0).collect();
    let boxes =
        rings.iter().map(|ring| ring.bounding_rect().map(|it| AABB::from_corners(it.min().x_y(), it.max().x_y())));
    let boxes: Vec<_> = boxes.collect();
    let placed =
        boxes.iter().enumerate().filter_map(|(at, it)| Some(GeomWithData::new(Rectangle::from_aabb((*it)?), at)));
    let tree = RTree::bulk_load(placed.collect());

    // For each ring, the outer ring whose hole it is.
    let mut shells: Vec<Option<usize>> = Vec::with_capacity(rings.len());
    for (at, ring) in rings.iter().enumerate() {
        let around = boxes[at].and_then(|own| {
            let near = tree.locate_in_envelope_intersecting(own);
            let mut larger: Vec<_> = near.filter(|it| it.data < at && it.envelope().contains_envelope(&own)).collect();
            larger.sort_unstable_by_key(|it| std::cmp::Reverse(it.data));
            larger.into_iter().map(|it| it.data).find(|&other| is_within(ring, &rings[other]))
        });
        shells.push(around.filter(|&other| shells[other].is_none()));
    }
    let mut polygons: Vec<Polygon> = vec![Vec::new(); rings.len()];
    for (at, ring) in rings.into_iter().enumerate() {
        polygons[shells[at].unwrap_or(at)].push(ring.0);
    }
    polygons.retain(|polygon| !polygon.is_empty());
    polygons
}

fn is_within(inner: &LineString, outer: &LineString) -> bool {
    let samples = inner.lines().step_by(1 + inner.0.len() / SAMPLES).map(|edge| (edge.start + edge.end) / 2.0);
    let votes = samples.map(|point| match coord_pos_relative_to_ring(point, outer) {
        CoordPos::Inside => 1,
        CoordPos::OnBoundary => 0,
        CoordPos::Outside => -1,
    });
    votes.sum::<i32>() > 0
}
