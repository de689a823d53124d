//! Turns a polygon as people draw it into sound shapes, and notes every guess that this takes.
//!
//! A sound polygon keeps its coordinates. Anything that is changed is checked again until it passes
//! untouched, which is why a shape that is exported reads back the same, with nothing to note.

use std::fmt;
use std::mem::discriminant;

use geo::bool_ops::FillRule;
use geo::{Coord, OpType};
use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::contact::{Contact, contact};
use super::overlay::{Polygons, grid_degrees, overlay, overlay_by, overlay_exactly};
use super::shape::{NOISE_DEGREES, Side};
use super::{Ring, Shape, wrap};
use crate::Point;

/// Reprojection leaves coordinates up to about a metre past the edge of the map.
pub(super) const OVERSHOOT_DEGREES: f64 = 1e-5;
/// One repair nearly always does; the rest mend what its rounding broke.
const ROUNDS_MAX: usize = 8;

type Overlay = fn(&[Ring], OpType, &[Ring]) -> Polygons;

/// Something that the map's author should know about how it was read.
pub(crate) enum Note {
    Crossed(Coord),
    Regrouped,
    Flat,
    Antimeridian,
    Beyond180,
    Pole { north: bool },
    PoleLeftOut { north: bool },
    DecimalCommas,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Note::Crossed(at) => write!(f, "its border crosses itself near {:.6},{:.6}, and was repaired", at.x, at.y),
            Note::Regrouped => f.write_str(
                "a hole is not inside its outer ring, or is inside another hole, \
                 so rings inside another were read as holes and the rest as parts",
            ),
            Note::Flat => f.write_str("a ring that encloses nothing was left out"),
            Note::Antimeridian => f.write_str(
                "an edge spans over 180°, and was read as crossing the antimeridian; \
                 if it goes the long way, add a point along it",
            ),
            Note::Beyond180 => f.write_str(
                "longitudes beyond ±180 were read as going on round the Earth; \
                 if the numbers are metres or feet, as on a floor plan, reproject them to WGS 84 (EPSG:4326)",
            ),
            Note::Pole { north } => {
                let pole = if *north { "North" } else { "South" };
                write!(f, "its border goes round the Earth, and was read as enclosing the {pole} Pole")
            }
            Note::PoleLeftOut { north } => {
                let (pole, lat) = if *north { ("North", 90) } else { ("South", -90) };
                write!(
                    f,
                    "its border goes round the Earth and straight back across the map, which leaves out the {pole} Pole; \
                     to enclose the pole, close it through [180, {lat}] and [-180, {lat}]"
                )
            }
            Note::DecimalCommas => f.write_str(
                "positions of four whole numbers were read as lon, lat, altitude and measure; \
                 if those are decimal commas, write points, as in [10.52, 50.13]",
            ),
        }
    }
}

/// The first note of each kind.
#[derive(Default)]
pub(crate) struct Notes(Vec<Note>);

impl Notes {
    pub(crate) fn add(&mut self, note: Note) {
        if self.0.iter().all(|known| discriminant(known) != discriminant(&note)) {
            self.0.push(note);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Note> {
        self.0.iter()
    }
}

/// Reads one polygon, shell first. It may come to no shape, or to several.
pub(crate) fn read_polygon(mut rings: Vec<Ring>, notes: &mut Notes) -> Result<Vec<Shape>, String> {
    for point in rings.iter_mut().flatten() {
        let pull_in = |value: f64, limit: f64| {
            if value.abs() <= limit + OVERSHOOT_DEGREES { value.clamp(-limit, limit) } else { value }
        };
        *point = Coord { x: pull_in(point.x, 180.0), y: pull_in(point.y, 90.0) };
        if point.x.abs() > 360.0 + OVERSHOOT_DEGREES || point.y.abs() > 90.0 {
            Point::new(point.x, point.y).map_err(|bad| bad.to_string())?;
        }
    }
    let rings = keep(rings.into_iter().map(close).collect(), |ring| ring.len() >= 4, notes);
    let cuts: Vec<_> = rings.iter().map(|ring| wrap::cut(ring, notes)).collect::<Result<_, _>>()?;
    let polygons = if cuts.iter().all(Option::is_none) {
        vec![rings]
    } else {
        let regions = cuts.into_iter().zip(rings).map(|(cut, ring)| cut.unwrap_or_else(|| vec![ring]));
        rebuild(regions.collect(), overlay_exactly, notes)
    };
    let mut shapes = Vec::new();
    for polygon in polygons {
        settle(polygon, 0, notes, &mut shapes)?;
    }
    Ok(shapes)
}

fn close(mut ring: Ring) -> Ring {
    ring.extend(ring.first().copied());
    ring.dedup();
    ring
}

/// Drops the rings that fail a test. Without their shell, holes go too.
fn keep(mut rings: Vec<Ring>, wanted: impl Fn(&Ring) -> bool, notes: &mut Notes) -> Vec<Ring> {
    let before = rings.len();
    if rings.first().is_some_and(&wanted) {
        rings.retain(wanted);
    } else {
        rings.clear();
    }
    if rings.len() < before {
        notes.add(Note::Flat);
    }
    rings
}

/// Adds a flat polygon to `shapes` if it is sound, and otherwise what it can be mended into.
fn settle(rings: Vec<Ring>, round: usize, notes: &mut Notes, shapes: &mut Vec<Shape>) -> Result<(), String> {
    let mut rings = keep(rings.into_iter().map(tidy).collect(), |ring| ring.len() >= 4, notes);
    if rings.is_empty() {
        return Ok(());
    }
    for (index, ring) in rings.iter_mut().enumerate() {
        if (signed_area(ring) > 0.0) != (index == 0) {
            ring.reverse();
        }
    }
    let shape = Shape::new(&rings);
    let mended = match contact(&shape)? {
        Contact::Touch(_) if winds_once(&rings) => drop_flat(&rings, notes),
        Contact::Touch(at) | Contact::Cross(at) => {
            notes.add(Note::Crossed(at));
            // Restoring coordinates can bring a tiny crossing back, so later rounds do without.
            let overlay = if round < 2 { overlay_exactly } else { overlay };
            Some(rebuild(rings.into_iter().map(|ring| vec![ring]).collect(), overlay, notes))
        }
        Contact::None => regroup(&rings, notes).or_else(|| drop_flat(&rings, notes)),
    };
    match mended {
        None => shapes.push(shape),
        Some(_) if round == ROUNDS_MAX => return Err("its border crosses itself beyond repair; redraw it".into()),
        Some(polygons) => {
            for polygon in polygons {
                settle(polygon, round + 1, &mut Notes::default(), shapes)?;
            }
        }
    }
    Ok(())
}

/// Keeps a ring on the map, and halves the edges that would be read as crossing the antimeridian.
fn tidy(ring: Ring) -> Ring {
    let mut tidied = Ring::with_capacity(ring.len());
    for point in ring {
        // Adding zero turns -0 into 0.
        let point = Coord { x: point.x.clamp(-180.0, 180.0) + 0.0, y: point.y.clamp(-90.0, 90.0) + 0.0 };
        if let Some(&last) = tidied.last().filter(|last| (point.x - last.x).abs() > 180.0 + NOISE_DEGREES) {
            tidied.push((last + point) / 2.0);
        }
        tidied.push(point);
    }
    close(tidied)
}

/// In square degrees, and positive if the ring runs anticlockwise.
fn signed_area(ring: &Ring) -> f64 {
    let wedge = |a: Coord, b: Coord| a.x * b.y - a.y * b.x;
    ring.windows(2).map(|edge| wedge(edge[0] - ring[0], edge[1] - ring[0])).sum::<f64>() / 2.0
}

fn total_area(rings: &[Ring]) -> f64 {
    rings.iter().map(signed_area).sum()
}

fn perimeter(rings: &[Ring]) -> f64 {
    rings.iter().flat_map(|ring| ring.windows(2)).map(|edge| edge[1] - edge[0]).map(|step| step.x.hypot(step.y)).sum()
}

/// Whether rings that touch only touch. If they cross there, some ground is counted twice or negatively.
fn winds_once(rings: &[Ring]) -> bool {
    let covered = total_area(&overlay_by(FillRule::EvenOdd, rings, OpType::Union, &[]).concat());
    let rounding = grid_degrees(rings.iter().flatten()).max(NOISE_DEGREES);
    (covered - total_area(rings)).abs() <= perimeter(rings) * rounding
}

/// The polygon without the rings that enclose nothing, if it has any.
fn drop_flat(rings: &[Ring], notes: &mut Notes) -> Option<Polygons> {
    let encloses = |rings: &[Ring]| total_area(rings).abs() > perimeter(rings) * NOISE_DEGREES;
    let ring_encloses = |ring: &Ring| encloses(std::slice::from_ref(ring));
    if !encloses(rings) {
        notes.add(Note::Flat);
        return Some(Vec::new());
    }
    (!rings.iter().all(ring_encloses)).then(|| vec![keep(rings.to_vec(), ring_encloses, notes)])
}

/// Sorts rings that never meet into shells and holes by how they nest, if that is not how they came.
fn regroup(rings: &[Ring], notes: &mut Notes) -> Option<Polygons> {
    if rings.len() == 1 {
        return None;
    }
    let shapes: Vec<Shape> = rings.chunks(1).map(Shape::new).collect();
    let boxes =
        shapes.iter().enumerate().map(|(ring, shape)| GeomWithData::new(Rectangle::from_aabb(shape.bounds()), ring));
    let boxes = RTree::bulk_load(boxes.collect());
    let around = |ring: usize| {
        let (point, shapes) = (rings[ring][0], &shapes);
        let near = boxes.locate_all_at_point([point.x, point.y]).map(|found| found.data);
        near.filter(move |&other| other != ring && shapes[other].side(point) == Side::Inside)
    };
    let depths: Vec<usize> = (0..rings.len()).map(|ring| around(ring).count()).collect();
    if depths[0] == 0 && (1..rings.len()).all(|ring| around(ring).eq([0])) {
        return None;
    }
    notes.add(Note::Regrouped);
    let is_shell = |ring: usize| depths[ring].is_multiple_of(2);
    let mut polygons: Polygons =
        (0..rings.len()).map(|ring| if is_shell(ring) { vec![rings[ring].clone()] } else { Vec::new() }).collect();
    for hole in (0..rings.len()).filter(|&ring| !is_shell(ring)) {
        if let Some(shell) = around(hole).find(|&other| depths[other] + 1 == depths[hole]) {
            polygons[shell].push(rings[hole].clone());
        }
    }
    Some(polygons)
}

/// Takes the holes out of the shell, where each is all that some rings wind round.
fn rebuild(regions: Vec<Vec<Ring>>, overlay: Overlay, notes: &mut Notes) -> Polygons {
    let mut regions: Vec<Vec<Ring>> = regions.iter().map(|rings| overlay(rings, OpType::Union, &[]).concat()).collect();
    let size = |region: usize| total_area(&regions[region]);
    let Some(largest) = (0..regions.len()).rev().max_by(|&a, &b| size(a).total_cmp(&size(b))) else {
        return Vec::new();
    };
    if largest != 0 && overlay(&regions[0], OpType::Difference, &regions[largest]).is_empty() {
        notes.add(Note::Regrouped);
        regions.swap(0, largest);
    }
    let shell = regions.remove(0);
    if shell.is_empty() {
        return Vec::new();
    }
    let outline = Shape::new(&shell);
    let (holes, apart): (Vec<_>, Vec<_>) =
        regions.into_iter().filter(|region| !region.is_empty()).partition(|region| {
            region.iter().flatten().any(|point| outline.side(*point) == Side::Inside)
                || !overlay(region, OpType::Intersection, &shell).is_empty()
        });
    let mut polygons = overlay(&shell, OpType::Difference, &nest(holes, overlay, notes));
    if !apart.is_empty() {
        notes.add(Note::Regrouped);
        polygons.extend(overlay(&nest(apart, overlay, notes), OpType::Union, &[]));
    }
    polygons
}

/// Rings that wind round all these regions, where one that lies within another is a gap in it, and so on inwards.
fn nest(mut regions: Vec<Vec<Ring>>, overlay: Overlay, notes: &mut Notes) -> Vec<Ring> {
    regions.sort_by(|a, b| total_area(b).total_cmp(&total_area(a)));
    let shapes: Vec<Shape> = regions.iter().map(|region| Shape::new(region)).collect();
    let boxes =
        shapes.iter().enumerate().map(|(at, shape)| GeomWithData::new(Rectangle::from_aabb(shape.bounds()), at));
    let boxes = RTree::bulk_load(boxes.collect());
    let mut depths: Vec<usize> = Vec::with_capacity(regions.len());
    let mut layers: Vec<Vec<Ring>> = Vec::new();
    for (inner, region) in regions.iter().enumerate() {
        let point = region[0][0];
        let near = boxes.locate_all_at_point([point.x, point.y]).map(|found| found.data);
        let mut larger: Vec<usize> = near.filter(|&outer| outer < inner).collect();
        larger.sort_unstable_by_key(|&outer| depths[outer]);
        // A ring that is merely repeated lies within its twin both ways, and is no gap.
        let is_within = |outer: &usize| {
            shapes[*outer].side(point) != Side::Outside
                && overlay(region, OpType::Difference, &regions[*outer]).is_empty()
                && !overlay(&regions[*outer], OpType::Difference, region).is_empty()
        };
        let depth = larger.into_iter().rfind(is_within).map_or(0, |outer| depths[outer] + 1);
        depths.push(depth);
        layers.resize(layers.len().max(depth + 1), Vec::new());
        layers[depth].extend_from_slice(region);
    }
    if layers.len() > 1 {
        notes.add(Note::Regrouped);
        // Once united, a layer winds once, so every second one cancels the one around it.
        for (depth, layer) in layers.iter_mut().enumerate() {
            *layer = overlay(layer, OpType::Union, &[]).concat();
            if depth % 2 == 1 {
                layer.iter_mut().for_each(|ring| ring.reverse());
            }
        }
    }
    layers.concat()
}
