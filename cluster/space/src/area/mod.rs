//! An area is a circle, or the union of some polygons.
//!
//! Polygons are kept as they were drawn. Parts may overlap, since a point is covered when any part
//! covers it; only a size needs their union. Edges are straight in longitude and latitude, as in
//! GeoJSON, and none crosses the antimeridian or spans more than 180°, so an area that is written
//! out reads back as itself. Sizes and indexes are worked out on first use.

mod contact;
mod cover;
mod overlap;
mod overlay;
mod repair;
mod shape;
mod sphere;
mod stored;
#[cfg(test)]
mod tests;
mod wrap;

use std::fmt;
use std::sync::{Arc, OnceLock};

use geo::Coord;
use rstar::AABB;

pub(crate) use self::cover::Cover;
pub(crate) use self::overlap::union_size_m2;
pub(crate) use self::repair::{Note, Notes, read_polygon};
pub(crate) use self::shape::Shape;
pub(crate) use self::sphere::{distance_m, nearest};
use crate::Point;

/// The largest radius. It keeps a circle within a hemisphere, so that it holds one pole at most.
pub(crate) const RADIUS_MAX_M: f64 = 10_000_000.0;
/// The smallest radius, below which no position is accurate enough to matter.
pub(crate) const RADIUS_MIN_M: f64 = 0.01;

/// Positions whose last repeats the first.
pub(crate) type Ring = Vec<Coord>;
/// A box in degrees, which never crosses the antimeridian.
pub(crate) type Bounds = AABB<[f64; 2]>;

/// A valid part of the Earth's surface, with its border. Clones share their geometry.
#[derive(Clone)]
pub struct Area(Arc<Shared>);

struct Shared {
    form: Form,
    size_m2: OnceLock<f32>,
    girth_m: OnceLock<f32>,
}

#[derive(PartialEq)]
pub(crate) enum Form {
    Circle { centre: Point, radius_m: f64 },
    Polygons(Vec<Shape>),
}

impl Area {
    fn new(form: Form) -> Area {
        Area(Arc::new(Shared { form, size_m2: OnceLock::new(), girth_m: OnceLock::new() }))
    }

    pub(crate) fn circle(centre: Point, radius_m: f64) -> Option<Area> {
        (RADIUS_MIN_M..=RADIUS_MAX_M).contains(&radius_m).then(|| Area::new(Form::Circle { centre, radius_m }))
    }

    pub(crate) fn polygons(mut shapes: Vec<Shape>) -> Option<Area> {
        shapes.shrink_to_fit();
        (!shapes.is_empty()).then(|| Area::new(Form::Polygons(shapes)))
    }

    /// Unites areas, or gives nothing if there are none. A circle stays one unless it is joined to another area.
    pub(crate) fn unite(areas: &[Area]) -> Option<Area> {
        let first = areas.first()?;
        if areas.iter().all(|area| area == first) {
            return Some(first.clone());
        }
        Area::polygons(areas.iter().flat_map(|area| area.outline().into_owned()).collect())
    }

    pub(crate) fn form(&self) -> &Form {
        &self.0.form
    }

    pub(crate) fn centre(&self) -> Option<Point> {
        match self.form() {
            Form::Circle { centre, .. } => Some(*centre),
            Form::Polygons(_) => None,
        }
    }

    pub(crate) fn vertices(&self) -> usize {
        match self.form() {
            Form::Circle { .. } => 1,
            Form::Polygons(shapes) => shapes.iter().map(|shape| shape.points().len()).sum(),
        }
    }

    /// The surface over the length of the border: half of a strip's width, or of a circle's radius.
    pub(crate) fn girth_m(&self) -> f32 {
        *self.0.girth_m.get_or_init(|| match self.form() {
            Form::Circle { radius_m, .. } => *radius_m as f32 / 2.0,
            Form::Polygons(shapes) => {
                let edges = shapes.iter().flat_map(Shape::rings).flat_map(|ring| ring.windows(2));
                self.size_m2() / edges.map(|edge| distance_m(edge[0], edge[1])).sum::<f64>() as f32
            }
        })
    }

    /// The surface. Its low precision lets equal shapes in different places tie, despite rounding.
    pub(crate) fn size_m2(&self) -> f32 {
        *self.0.size_m2.get_or_init(|| match self.form() {
            Form::Circle { radius_m, .. } => sphere::circle_size_m2(*radius_m) as f32,
            Form::Polygons(_) => union_size_m2([self]),
        })
    }

    /// One box for each piece, so that far-flung parts do not claim the ocean between them.
    pub(crate) fn pieces(&self) -> Vec<Bounds> {
        match self.form() {
            Form::Circle { centre, radius_m } => sphere::circle_bounds(centre.coord(), *radius_m),
            Form::Polygons(shapes) => shapes.iter().map(Shape::bounds).collect(),
        }
    }

    /// Whether one of the [`Area::pieces`] covers the point.
    pub(crate) fn piece_covers(&self, piece: usize, point: Point) -> bool {
        match self.form() {
            Form::Circle { .. } => self.covers(point),
            Form::Polygons(shapes) => shapes[piece].covers(point.coord()),
        }
    }

    /// How far a point outside one of the [`Area::pieces`] is from it.
    pub(crate) fn piece_distance_m(&self, piece: usize, point: Point) -> f64 {
        match self.form() {
            Form::Circle { centre, radius_m } => (distance_m(centre.coord(), point.coord()) - radius_m).max(0.0),
            Form::Polygons(shapes) => shapes[piece].border_distance_m(point.coord()),
        }
    }

    /// How far a point outside it is from it.
    pub(crate) fn distance_m(&self, point: Point) -> f64 {
        (0..self.pieces().len()).map(|piece| self.piece_distance_m(piece, point)).fold(f64::INFINITY, f64::min)
    }

    /// Whether a point is inside it, or on its border.
    pub fn covers(&self, point: Point) -> bool {
        // A micrometre absorbs the rounding of a point that was computed to lie on the circle.
        const SLACK_M: f64 = 1e-6;
        match self.form() {
            Form::Circle { centre, radius_m } => distance_m(centre.coord(), point.coord()) <= radius_m + SLACK_M,
            Form::Polygons(shapes) => shapes.iter().any(|shape| shape.covers(point.coord())),
        }
    }
}

impl PartialEq for Area {
    fn eq(&self, other: &Area) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.form() == other.form()
    }
}

impl fmt::Debug for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.form() {
            Form::Circle { centre, radius_m } => write!(f, "Area({radius_m} m around {centre:?})"),
            Form::Polygons(shapes) => write!(f, "Area({} polygons, {} vertices)", shapes.len(), self.vertices()),
        }
    }
}

fn bounds_of<'a>(points: impl IntoIterator<Item = &'a Coord>) -> Bounds {
    let (mut low, mut high) = ([f64::MAX; 2], [f64::MIN; 2]);
    for point in points {
        low = [low[0].min(point.x), low[1].min(point.y)];
        high = [high[0].max(point.x), high[1].max(point.y)];
    }
    AABB::from_corners(low, high)
}

pub(crate) fn padded(bounds: Bounds, by: f64) -> Bounds {
    let ([west, south], [east, north]) = (bounds.lower(), bounds.upper());
    AABB::from_corners([west - by, south - by], [east + by, north + by])
}
