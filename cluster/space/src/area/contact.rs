//! Finds where a polygon's border meets itself, comparing only edges that lie near each other.

use geo::Coord;
use rstar::Envelope;

use super::shape::NOISE_DEGREES;
use super::{Shape, bounds_of, padded};

/// Repair makes a vertex of every crossing, and a scribble has millions.
const CROSSINGS_MAX: usize = 20_000;
/// Real borders need about 30 comparisons a vertex. A border of long parallel spikes needs far more.
const COMPARISONS_PER_VERTEX: usize = 300;
const COMPARISONS_FREE: usize = 50_000_000;

/// The worst way in which a border meets itself, and a place where it does.
#[derive(Clone, Copy)]
pub(super) enum Contact {
    None,
    /// At a vertex or along an edge, which may or may not be a crossing in disguise.
    Touch(Coord),
    Cross(Coord),
}

pub(super) fn contact(shape: &Shape) -> Result<Contact, String> {
    let runs = shape.index_runs();
    let comparisons_max = COMPARISONS_FREE + COMPARISONS_PER_VERTEX * shape.points().len();
    let (mut worst, mut crossings, mut comparisons) = (Contact::None, 0, 0);
    for run in runs.iter() {
        let later_runs =
            runs.locate_in_envelope_intersecting(run.bounds).filter(|it| it.edges.start >= run.edges.start);
        for other in later_runs {
            comparisons += run.edges.len() * other.edges.len();
            if comparisons > comparisons_max || crossings > CROSSINGS_MAX {
                return Err(
                    "its border is too tangled to read; check that its points are in order, or simplify it".into()
                );
            }
            for earlier in run.edges.clone() {
                let reach = padded(bounds_of(&shape.edge(earlier)), NOISE_DEGREES);
                for later in other.edges.start.max(earlier + 1)..other.edges.end {
                    if !reach.intersects(&bounds_of(&shape.edge(later))) || shape.adjoin(earlier, later) {
                        continue;
                    }
                    match (meet(shape.edge(earlier), shape.edge(later)), worst) {
                        (found @ Contact::Cross(_), _) => (worst, crossings) = (found, crossings + 1),
                        (found, Contact::None) => worst = found,
                        _ => {}
                    }
                }
            }
        }
    }
    Ok(worst)
}

/// How two edges with overlapping boxes meet.
fn meet(one: [Coord; 2], other: [Coord; 2]) -> Contact {
    let ([a, b], [c, d]) = (offsets(one, other), offsets(other, one));
    if a * b > 0.0 || c * d > 0.0 {
        Contact::None
    } else if a * b < 0.0 && c * d < 0.0 {
        Contact::Cross(one[0] + (one[1] - one[0]) * (a / (a - b)))
    } else {
        Contact::Touch(one[0])
    }
}

/// How far left of a line each of two points is, or zero if it is on the line but for rounding.
fn offsets(points: [Coord; 2], [from, to]: [Coord; 2]) -> [f64; 2] {
    let step = to - from;
    points.map(|point| {
        let offset = (step.x * (point.y - from.y) - step.y * (point.x - from.x)) / step.x.hypot(step.y);
        if offset.abs() > NOISE_DEGREES { offset } else { 0.0 }
    })
}
