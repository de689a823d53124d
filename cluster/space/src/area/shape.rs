//! A shape is one polygon with its holes, and the two indexes that make it quick to ask about.
//!
//! Bands list the edges at each latitude, so a point is tested against a handful of them, with exact
//! arithmetic. Runs are stretches of border in an R-tree, for distances and crossings.

use std::ops::Range;
use std::sync::OnceLock;

use geo::Coord;
use geo::kernels::{Kernel, Orientation, RobustKernel};
use rstar::{Envelope, RTree, RTreeObject};

use super::{Bounds, Ring, bounds_of, padded, sphere};

/// Up to this many vertices, a scan is as quick as an index.
const SCAN_MAX: usize = 24;
const RUN_EDGES: usize = 12;
/// Positions this close, about a micrometre, differ only by rounding.
pub(super) const NOISE_DEGREES: f64 = 1e-11;

#[derive(Clone)]
pub(crate) struct Shape {
    /// Every ring in turn. Edge `i` joins points `i` and `i + 1`.
    points: Box<[Coord]>,
    /// Where each ring ends in `points`.
    ends: Box<[usize]>,
    bounds: Bounds,
    bands: OnceLock<Box<Bands>>,
    runs: OnceLock<Box<RTree<Run>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Inside,
    Border,
    Outside,
}

/// Consecutive edges of one ring.
#[derive(Clone)]
pub(super) struct Run {
    pub(super) edges: Range<usize>,
    pub(super) bounds: Bounds,
}

impl RTreeObject for Run {
    type Envelope = Bounds;

    fn envelope(&self) -> Bounds {
        self.bounds
    }
}

impl PartialEq for Shape {
    fn eq(&self, other: &Shape) -> bool {
        self.ends == other.ends && self.points == other.points
    }
}

impl Shape {
    pub(super) fn new(rings: &[Ring]) -> Shape {
        let points: Box<[Coord]> = rings.concat().into();
        let ends = rings.iter().scan(0, |end, ring| {
            *end += ring.len();
            Some(*end)
        });
        Shape {
            bounds: bounds_of(&points),
            points,
            ends: ends.collect(),
            bands: OnceLock::new(),
            runs: OnceLock::new(),
        }
    }

    pub(super) fn points(&self) -> &[Coord] {
        &self.points
    }

    pub(super) fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// The shell, anticlockwise, and then the holes, clockwise.
    pub(crate) fn rings(&self) -> impl Iterator<Item = &[Coord]> {
        self.ring_edges().map(|edges| &self.points[edges.start..=edges.end])
    }

    fn ring_edges(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end - 1))
    }

    pub(super) fn edge(&self, edge: usize) -> [Coord; 2] {
        [self.points[edge], self.points[edge + 1]]
    }

    /// Whether an edge and a later one follow each other round a ring.
    pub(super) fn adjoin(&self, earlier: usize, later: usize) -> bool {
        let ring = self.ends.partition_point(|&end| end <= earlier);
        let start = ring.checked_sub(1).map_or(0, |before| self.ends[before]);
        later == earlier + 1 || (earlier == start && later + 2 == self.ends[ring])
    }

    /// Whether the point is inside or on the border, under any of its names.
    pub(super) fn covers(&self, point: Coord) -> bool {
        if point.y.abs() == 90.0 {
            return self.bounds.lower()[1] == point.y || self.bounds.upper()[1] == point.y;
        }
        self.side(point) != Side::Outside
            || (point.x.abs() == 180.0 && self.side(Coord { x: -point.x, y: point.y }) != Side::Outside)
    }

    pub(super) fn side(&self, point: Coord) -> Side {
        if !self.bounds.contains_point(&[point.x, point.y]) {
            Side::Outside
        } else if self.points.len() <= SCAN_MAX {
            self.cast_ray(point, self.ring_edges().flatten())
        } else {
            self.cast_ray(point, self.bands().edges_at(point.y))
        }
    }

    /// How much work [`Shape::side`] has with a point.
    pub(super) fn edges_tested_at(&self, point: Coord) -> usize {
        if self.points.len() <= SCAN_MAX { self.points.len() } else { self.bands().edges_at(point.y).len() }
    }

    fn bands(&self) -> &Bands {
        self.bands.get_or_init(|| Box::new(Bands::new(self)))
    }

    /// Counts the edges that lie due east of the point.
    fn cast_ray(&self, point: Coord, edges: impl Iterator<Item = usize>) -> Side {
        let mut inside = false;
        for [a, b] in edges.map(|edge| self.edge(edge)) {
            if (a.y > point.y && b.y > point.y) || (a.y < point.y && b.y < point.y) || (a.x < point.x && b.x < point.x)
            {
                continue;
            }
            let is_east = (a.x > point.x && b.x > point.x)
                || match RobustKernel::orient2d(a, b, point) {
                    Orientation::Collinear => return Side::Border,
                    turn => (turn == Orientation::CounterClockwise) == (b.y > a.y),
                };
            inside ^= is_east && (a.y > point.y) != (b.y > point.y);
        }
        if inside { Side::Inside } else { Side::Outside }
    }

    /// Builds an R-tree of the border, which the shape does not keep.
    pub(super) fn index_runs(&self) -> RTree<Run> {
        let runs = self.ring_edges().flat_map(|ring| {
            ring.clone().step_by(RUN_EDGES).map(move |start| {
                let end = ring.end.min(start + RUN_EDGES);
                Run { edges: start..end, bounds: padded(bounds_of(&self.points[start..=end]), NOISE_DEGREES) }
            })
        });
        RTree::bulk_load(runs.collect())
    }

    fn runs(&self) -> Option<&RTree<Run>> {
        (self.points.len() > SCAN_MAX).then(|| &**self.runs.get_or_init(|| Box::new(self.index_runs())))
    }

    /// Calls `each` with every edge that enters the window, and perhaps with others.
    pub(super) fn edges_near(&self, window: Bounds, mut each: impl FnMut([Coord; 2])) {
        let each = |edge| each(self.edge(edge));
        match self.runs() {
            Some(runs) => runs.locate_in_envelope_intersecting(window).flat_map(|run| run.edges.clone()).for_each(each),
            None => self.ring_edges().flatten().for_each(each),
        }
    }

    /// False only if the border stays clear of the window.
    pub(super) fn border_may_enter(&self, window: Bounds) -> bool {
        let enters = |edge| bounds_of(&self.edge(edge)).intersects(&window);
        match self.runs() {
            Some(runs) => runs.locate_in_envelope_intersecting(window).any(|run| run.edges.clone().any(enters)),
            None => self.ring_edges().flatten().any(enters),
        }
    }

    pub(super) fn border_distance_m(&self, point: Coord) -> f64 {
        let closer = |best, edge| sphere::edge_distance_m(point, self.edge(edge), best);
        match self.runs() {
            Some(runs) => sphere::nearest(runs, point, |run| Some((run.edges.clone().fold(f64::MAX, closer), ())))
                .map_or(f64::MAX, |(distance, ())| distance),
            None => self.ring_edges().flatten().fold(f64::MAX, closer),
        }
    }
}

/// The edges that reach into each of some equal bands of latitude.
#[derive(Clone)]
struct Bands {
    south: f64,
    per_degree: f64,
    /// Band `i` owns `edges[starts[i]..starts[i + 1]]`.
    starts: Vec<u32>,
    edges: Vec<u32>,
}

impl Bands {
    fn new(shape: &Shape) -> Bands {
        let edges = shape.ring_edges().flatten();
        let south = shape.bounds.lower()[1];
        let height = (shape.bounds.upper()[1] - south).max(NOISE_DEGREES);
        // A parallel meets this many edges on average. Dividing by it keeps the lists to three
        // entries an edge, however tall the edges are.
        let depth = edges.clone().map(|edge| shape.edge(edge)).map(|[a, b]| (a.y - b.y).abs()).sum::<f64>() / height;
        let count = ((2.0 * shape.points.len() as f64 / depth.max(4.0)) as usize).max(1);
        let mut bands =
            Bands { south, per_degree: count as f64 / height, starts: vec![0; count + 1], edges: Vec::new() };

        let mut entries: Vec<(u32, u32)> = Vec::new();
        for edge in edges {
            let [a, b] = shape.edge(edge);
            entries
                .extend((bands.band(a.y.min(b.y))..=bands.band(a.y.max(b.y))).map(|band| (band as u32, edge as u32)));
        }
        entries.sort_unstable();
        for (band, start) in bands.starts.iter_mut().enumerate() {
            *start = entries.partition_point(|entry| (entry.0 as usize) < band) as u32;
        }
        bands.edges = entries.iter().map(|entry| entry.1).collect();
        bands
    }

    fn band(&self, lat: f64) -> usize {
        (((lat - self.south) * self.per_degree) as usize).min(self.starts.len() - 2)
    }

    fn edges_at(&self, lat: f64) -> impl ExactSizeIterator<Item = usize> {
        let band = self.band(lat);
        self.edges[self.starts[band] as usize..self.starts[band + 1] as usize].iter().map(|&edge| edge as usize)
    }
}
