//! Cuts rings that go round the back of the map, or round a pole, into rings that lie flat on it.
//!
//! An edge that spans over 180° goes the short way, across the antimeridian, unless it joins −180 to
//! 180. Following those edges unrolls the ring onto copies of the map laid side by side. A ring that
//! ends on another copy than it began on has circled a pole.

use geo::{Coord, OpType};

use super::contact::{Contact, contact};
use super::overlay::{overlay_exactly, restore};
use super::repair::{Note, Notes, OVERSHOOT_DEGREES};
use super::shape::NOISE_DEGREES;
use super::{Ring, Shape, bounds_of};

/// The most copies of the map that one ring may reach.
const COPIES_MAX: f64 = 4.0;

/// The flat rings that cover what this ring encloses, or nothing if it is flat already.
pub(super) fn cut(ring: &Ring, notes: &mut Notes) -> Result<Option<Vec<Ring>>, String> {
    let beyond = ring.iter().find(|point| point.x.abs() > 180.0);
    let turns = turns(ring)?;
    let crosses = turns.iter().any(|&turn| turn != 0);
    if !crosses && let Some(north) = pole_left_out(ring) {
        notes.add(Note::PoleLeftOut { north });
    }
    match (beyond, crosses) {
        (None, false) => return Ok(None),
        (Some(point), true) => {
            return Err(format!(
                "it has the longitude {} and an edge that spans over 180°, so it could go either way round the Earth; \
                 keep longitudes within -180 to 180",
                point.x
            ));
        }
        (Some(_), false) => notes.add(Note::Beyond180),
        (None, true) => {}
    }

    let unrolled = match turns.iter().sum::<i32>() {
        0 => {
            if crosses {
                notes.add(Note::Antimeridian);
            }
            unroll(ring, &turns, 0)
        }
        -1 | 1 => cap(ring, &turns, notes),
        _ => return Err("its border goes round the Earth more than once; check that its points are in order".into()),
    };
    let unrolled = [unrolled];
    if let Contact::Cross(at) = contact(&Shape::new(&unrolled))? {
        notes.add(Note::Crossed(onto_map(at)));
    }
    let mut pieces = slice(&unrolled)?;
    let corners = [Coord { x: -180.0, y: -90.0 }, Coord { x: 180.0, y: 90.0 }];
    restore(pieces.iter_mut().flatten(), ring.iter().copied().map(onto_map).chain(corners), NOISE_DEGREES);
    Ok(Some(pieces))
}

/// Whether the pole is the north one, if a flat ring was probably meant to enclose it.
///
/// Such a ring keeps to one hemisphere, and comes back in one edge that spans the map. A band has
/// two of those, and a border that is cut off on purpose runs along the seam at both ends of it.
fn pole_left_out(ring: &Ring) -> Option<bool> {
    let edges = ring.len() - 1;
    let mut spanning = (0..edges).filter(|&edge| spans_the_map(ring, edge));
    let edge = spanning.next().filter(|_| spanning.next().is_none())?;
    let north = ring[0].y > 0.0;
    let is_short_of_pole = |point: &Coord| point.y != 0.0 && (point.y > 0.0) == north && point.y.abs() < 90.0;
    (ring.iter().all(is_short_of_pole) && leaves_the_seam(ring, edge).contains(&true)).then_some(north)
}

fn spans_the_map(ring: &Ring, edge: usize) -> bool {
    ((ring[edge + 1].x - ring[edge].x).abs() - 360.0).abs() <= 2.0 * OVERSHOOT_DEGREES
}

/// At each end of an edge that spans the map, whether the border heads away from the seam and not along it.
fn leaves_the_seam(ring: &Ring, edge: usize) -> [bool; 2] {
    let edges = ring.len() - 1;
    let apart = |a: usize, b: usize| (ring[a].x - ring[b].x).abs() > OVERSHOOT_DEGREES;
    [apart((edge + edges - 1) % edges, edge), apart(edge + 1, (edge + 2) % edges)]
}

fn onto_map(point: Coord) -> Coord {
    if point.x.abs() <= 180.0 { point } else { Coord { x: point.x - 360.0 * (point.x / 360.0).round(), y: point.y } }
}

/// For each edge, the copy of the map that it moves to: 1 for the next east, -1 west, 0 the same.
fn turns(ring: &Ring) -> Result<Vec<i32>, String> {
    let edges = ring.len() - 1;
    let span = |edge: usize| ring[edge + 1].x - ring[edge].x;
    let short_way =
        |edge: usize| if span(edge).abs() > 180.0 + NOISE_DEGREES { -span(edge).signum() as i32 } else { 0 };
    let full_width = |edge: usize| spans_the_map(ring, edge);
    let mut literal: Vec<i32> = (0..edges).map(|edge| if full_width(edge) { 0 } else { short_way(edge) }).collect();

    // Some tools put a vertex on each side of the seam where a border passes through it. A border
    // that is meant to span the map runs along the seam instead, as a box's does.
    let passes = |edge: usize| full_width(edge) && leaves_the_seam(ring, edge) == [true, true];
    let through: Vec<i32> = (0..edges).map(|edge| if passes(edge) { short_way(edge) } else { literal[edge] }).collect();
    if through != literal
        && (through.iter().sum::<i32>() == 0
            || ring.iter().all(|point| point.y == ring[0].y)
            || matches!(contact(&Shape::new(std::slice::from_ref(ring)))?, Contact::Cross(_)))
    {
        literal = through;
    }

    // An edge along a pole has no length, so it goes whichever way closes the ring.
    if let Some(edge) = (0..edges).find(|&edge| ring[edge].y.abs() == 90.0 && ring[edge + 1].y == ring[edge].y) {
        literal[edge] -= literal.iter().sum::<i32>();
    }
    Ok(literal)
}

/// Walks once round the ring from a vertex, with longitudes that run on past the antimeridian.
fn unroll(ring: &Ring, turns: &[i32], start: usize) -> Ring {
    let mut copy = 0;
    let mut unrolled = vec![ring[start]];
    for edge in (start..turns.len()).chain(0..start) {
        copy += turns[edge];
        unrolled.push(Coord { x: ring[edge + 1].x + 360.0 * f64::from(copy), y: ring[edge + 1].y });
    }
    unrolled
}

/// Closes a ring that circles the Earth over the pole that gives the smaller area.
fn cap(ring: &Ring, turns: &[i32], notes: &mut Notes) -> Ring {
    let height = |edge: &[Coord]| (edge[1].x - edge[0].x) * ((edge[0].y + edge[1].y) / 2.0).to_radians().sin();
    let north =
        unroll(ring, turns, 0).windows(2).map(height).sum::<f64>() * f64::from(turns.iter().sum::<i32>()) >= 0.0;
    let pole = if north { 90.0 } else { -90.0 };
    notes.add(Note::Pole { north });
    // From the vertex nearest the pole, the way there crosses no edge.
    let start = (0..turns.len()).max_by(|&a, &b| (ring[a].y * pole).total_cmp(&(ring[b].y * pole))).unwrap_or(0);
    let mut capped = unroll(ring, turns, start);
    let (first, last) = (capped[0], capped[turns.len()]);
    capped.extend([Coord { x: last.x, y: pole }, Coord { x: first.x, y: pole }, first]);
    capped
}

/// Cuts out the part on each copy of the map, and moves it onto the real one.
fn slice(unrolled: &[Ring]) -> Result<Vec<Ring>, String> {
    let bounds = bounds_of(unrolled.iter().flatten());
    let ([west, south], [east, north]) = (bounds.lower(), bounds.upper());
    let (first, last) = (((west + 180.0) / 360.0).floor(), ((east - 180.0) / 360.0).ceil());
    if last - first >= COPIES_MAX {
        return Err("its border spirals round the Earth; check that its points are in order".into());
    }
    let mut pieces = Vec::new();
    for shift in (first as i32..=last as i32).map(|copy| 360.0 * f64::from(copy)) {
        let (left, right) = (west.max(shift - 180.0), east.min(shift + 180.0));
        let window = [(left, south), (right, south), (right, north), (left, north), (left, south)].map(Coord::from);
        for mut ring in overlay_exactly(unrolled, OpType::Intersection, &[window.to_vec()]).into_iter().flatten() {
            ring.iter_mut().for_each(|point| point.x -= shift);
            pieces.push(ring);
        }
    }
    Ok(pieces)
}
