//! Measures how much of the surface areas share. Nothing made here is ever used to route.

use std::borrow::Cow;

use geo::{Coord, OpType};
use rstar::primitives::Rectangle;
use rstar::{Envelope, RTree};

use super::overlay::{Polygons, overlay, overlay_exactly};
use super::shape::Side;
use super::sphere::{circle_ring, ring_size_m2};
use super::{Area, Bounds, Form, Notes, Ring, Shape, distance_m, padded, read_polygon};
use crate::Point;

/// Neighbours share about this much of the smaller through rounding alone.
const SLIVER: f64 = 1e-6;

impl Area {
    /// The area as polygons, which for a circle is approximate.
    pub(super) fn outline(&self) -> Cow<'_, [Shape]> {
        match self.form() {
            Form::Polygons(shapes) => Cow::Borrowed(shapes),
            Form::Circle { centre, radius_m } => {
                let ring = circle_ring(centre.coord(), *radius_m);
                Cow::Owned(read_polygon(vec![ring], &mut Notes::default()).unwrap_or_default())
            }
        }
    }

    /// Its polygons as GeoJSON has them: rings of longitude and latitude, the outer one first. A circle's is approximate.
    pub fn coordinates(&self) -> Vec<Vec<Vec<[f64; 2]>>> {
        let ring = |ring: &[geo::Coord]| ring.iter().map(|point| [point.x, point.y]).collect();
        self.outline().iter().map(|shape| shape.rings().map(ring).collect()).collect()
    }

    /// The surface shared with another area, usually a larger one. Areas that only touch share none.
    pub(crate) fn overlap_m2(&self, other: &Area) -> f64 {
        let window = self.bounds();
        if other.surely_holds(window) {
            return self.size_m2().into();
        }
        // The clip's own edges must stay clear of this area's.
        let clip_to = padded(window, 1e-6);
        let theirs = other.outline();
        let near = theirs.iter().filter(|shape| shape.border_may_enter(window));
        let theirs: Vec<Ring> = near.flat_map(Shape::rings).filter_map(|ring| clip(ring, clip_to)).collect();
        if theirs.is_empty() {
            return 0.0;
        }
        let ours: Vec<Ring> = self.outline().iter().flat_map(Shape::rings).map(<[Coord]>::to_vec).collect();
        let shared = size_m2(&overlay(&ours, OpType::Intersection, &theirs));
        if shared > SLIVER * f64::from(self.size_m2().min(other.size_m2())) { shared } else { 0.0 }
    }

    /// Whether the areas overlap, which one point inside the other area usually settles.
    pub(crate) fn overlaps(&self, other: &Area) -> bool {
        let within = |point: &Coord| match other.form() {
            Form::Circle { centre, radius_m } => distance_m(centre.coord(), *point) < *radius_m,
            Form::Polygons(shapes) => shapes.iter().any(|shape| shape.side(*point) == Side::Inside),
        };
        let found = match self.form() {
            Form::Circle { centre, .. } => within(&centre.coord()),
            Form::Polygons(shapes) => shapes.iter().flat_map(Shape::points).any(within),
        };
        found || self.overlap_m2(other) > 0.0
    }

    fn bounds(&self) -> Bounds {
        self.pieces().iter().fold(Bounds::new_empty(), |all, piece| all.merged(piece))
    }

    /// How far a point is from a circle's centre, or from the middle of the first polygon's box.
    pub(crate) fn distance_from_middle_m(&self, point: Point) -> f64 {
        let middle = self.centre().map_or_else(|| self.pieces()[0].center().into(), Point::coord);
        distance_m(middle, point.coord())
    }

    /// True only if the whole window is inside this area.
    fn surely_holds(&self, window: Bounds) -> bool {
        let ([west, south], [east, north]) = (window.lower(), window.upper());
        let corners = [(west, south), (east, south), (east, north), (west, north)].map(Coord::from);
        match self.form() {
            // A window's farthest point is a corner, unless it reaches round to the far side of the Earth.
            Form::Circle { centre, radius_m } => corners.iter().all(|corner| {
                (corner.x - centre.lon()).abs() < 90.0 && distance_m(centre.coord(), *corner) <= *radius_m
            }),
            Form::Polygons(shapes) => {
                shapes.iter().any(|shape| shape.side(corners[0]) == Side::Inside && !shape.border_may_enter(window))
            }
        }
    }
}

/// The surface that some areas cover between them.
pub(crate) fn union_size_m2<'a>(areas: impl IntoIterator<Item = &'a Area>) -> f32 {
    let outlines: Vec<_> = areas.into_iter().map(Area::outline).collect();
    let shapes = || outlines.iter().flat_map(|outline| outline.iter());
    let boxes = RTree::bulk_load(shapes().map(|shape| Rectangle::from_aabb(shape.bounds())).collect());
    let (alone, crowded): (Vec<&Shape>, Vec<&Shape>) =
        shapes().partition(|shape| boxes.locate_in_envelope_intersecting(shape.bounds()).nth(1).is_none());
    let mut size: f64 = alone.into_iter().flat_map(Shape::rings).map(ring_size_m2).sum();
    if !crowded.is_empty() {
        let rings: Vec<Ring> = crowded.into_iter().flat_map(Shape::rings).map(<[Coord]>::to_vec).collect();
        size += size_m2(&overlay_exactly(&rings, OpType::Union, &[]));
    }
    size as f32
}

fn size_m2(polygons: &Polygons) -> f64 {
    polygons.iter().flatten().map(|ring| ring_size_m2(ring)).sum()
}

/// Cuts a ring down to a window in linear time, leaving edges of no width along the window's sides.
fn clip(ring: &[Coord], window: Bounds) -> Option<Ring> {
    let ([west, south], [east, north]) = (window.lower(), window.upper());
    let depths: [&dyn Fn(Coord) -> f64; 4] = [&|p| p.x - west, &|p| east - p.x, &|p| p.y - south, &|p| north - p.y];
    let mut ring = Cow::Borrowed(ring);
    for depth in depths {
        let mut kept = Ring::new();
        for edge in ring.windows(2) {
            let (from, to) = (depth(edge[0]), depth(edge[1]));
            if from >= 0.0 {
                kept.push(edge[0]);
            }
            if (from >= 0.0) != (to >= 0.0) {
                kept.push(edge[0] + (edge[1] - edge[0]) * (from / (from - to)));
            }
        }
        kept.push(*kept.first()?);
        ring = Cow::Owned(kept);
    }
    Some(ring.into_owned())
}
