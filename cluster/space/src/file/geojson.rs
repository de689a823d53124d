//! Reads GeoJSON's structure: which features a document has, and which polygons a feature has.
//!
//! It forgives what has one meaning, such as an altitude or a quoted number, and refuses the rest.

use geo::Coord;

use super::feature::{Feature, Geometry, Systems};
use super::problems::{Problem, quote, suggest};
use super::tree::{Node, Value};
use crate::area::{Note, Notes, Ring, Shape, read_polygon};

const TYPES: [&str; 9] = [
    "Polygon",
    "MultiPolygon",
    "GeometryCollection",
    "Feature",
    "FeatureCollection",
    "Point",
    "MultiPoint",
    "LineString",
    "MultiLineString",
];

/// Adds a document's features to `found`. A bare geometry is one feature with no properties.
pub(super) fn features(node: &Node, crs: Option<&Node>, found: &mut Vec<Feature>) -> Result<(), Problem> {
    if let Some(items) = node.list() {
        return items.iter().try_for_each(|item| features(item, crs, found));
    }
    let crs = node.get("crs").or(crs);
    let member = |key| node.get(key).cloned();
    let geometry = |node: Option<Node>| node.map(|node| Geometry::GeoJson(node, crs.cloned()));
    match type_of(node)? {
        "FeatureCollection" => list(node, "features")?.iter().try_for_each(|item| features(item, crs, found))?,
        "Feature" => {
            found.push(Feature {
                id: member("id"),
                properties: member("properties"),
                geometry: geometry(member("geometry")),
            });
        }
        _ => found.push(Feature { id: None, properties: None, geometry: geometry(Some(node.clone())) }),
    }
    Ok(())
}

/// A geometry's type, if it is one that has no area.
pub(super) fn flat_type(geometry: &Node) -> Option<&'static str> {
    type_of(geometry).ok().filter(|kind| kind.ends_with("Point") || kind.ends_with("LineString"))
}

fn type_of(node: &Node) -> Result<&'static str, Problem> {
    let refuse = |message: String| Err(Problem::new(node.line, message));
    let Some(entries) = node.entries() else {
        return refuse(format!("expected a GeoJSON object, but found {}", node.kind()));
    };
    for member in ["type", "features", "geometry", "geometries", "coordinates", "properties", "crs"] {
        if entries.iter().filter(|entry| &*entry.key == member).count() > 1 {
            return refuse(format!("`{member}` is given twice"));
        }
    }
    let Some(stated) = node.get("type").and_then(Node::text) else {
        if ["spatialReference", "rings", "attributes"].iter().any(|key| node.get(key).is_some()) {
            return refuse("this is Esri JSON; convert it to GeoJSON".into());
        }
        return refuse("a GeoJSON object needs a `type`, such as Polygon or FeatureCollection".into());
    };
    match TYPES.iter().find(|known| known.eq_ignore_ascii_case(&stated)) {
        Some(known) => Ok(known),
        None if stated == "Topology" => {
            refuse("this is TopoJSON; save it in a file of its own, and name that as `file`".into())
        }
        None => refuse(format!("{} is not a GeoJSON type; {}", quote(&stated), suggest(&stated, TYPES))),
    }
}

fn list<'a>(node: &'a Node, member: &str) -> Result<&'a [Node], Problem> {
    node.get(member).and_then(Node::list).ok_or_else(|| Problem::new(node.line, format!("`{member}` must be a list")))
}

pub(super) fn add_shapes(
    geometry: &Node,
    crs: Option<&Node>,
    systems: &Systems,
    notes: &mut Notes,
    shapes: &mut Vec<Shape>,
) -> Result<(), Problem> {
    let crs = geometry.get("crs").or(crs);
    let kind = type_of(geometry)?;
    let polygons = match kind {
        "Polygon" => vec![list(geometry, "coordinates")?],
        "MultiPolygon" => {
            list(geometry, "coordinates")?.iter().map(|polygon| nested(polygon, kind)).collect::<Result<_, _>>()?
        }
        "GeometryCollection" => {
            let mut members = list(geometry, "geometries")?.iter().filter(|member| !member.is_null());
            return members.try_for_each(|member| add_shapes(member, crs, systems, notes, shapes));
        }
        "Feature" | "FeatureCollection" => {
            return Err(Problem::new(geometry.line, format!("expected a geometry, but found a {kind}")));
        }
        _ => return Ok(()),
    };
    let stated = crs.map(crs_name);
    for polygon in polygons {
        let ring = |ring| nested(ring, kind)?.iter().map(|node| position(node, kind)).collect::<Result<Ring, _>>();
        let rings = polygon.iter().map(ring).collect::<Result<_, _>>()?;
        let mut read = systems.to_degrees(stated.as_deref(), rings).and_then(|rings| read_polygon(rings, notes));
        if polygon.iter().filter_map(Node::list).any(has_decimal_commas) {
            notes.add(Note::DecimalCommas);
            // The halves of numbers are often out of range or all in a line, and then the usual causes would mislead.
            read = read.ok().filter(|shapes| !shapes.is_empty()).ok_or_else(|| Note::DecimalCommas.to_string());
        }
        shapes.extend(read.map_err(|cause| Problem::new(geometry.line, cause))?);
    }
    Ok(())
}

/// Whether a ring looks like `[10,52, 50,13]`: it has no decimal point, and some position has four numbers.
fn has_decimal_commas(ring: &[Node]) -> bool {
    let is_whole = |node: &Node| match &node.value {
        Value::Number(number) => !number.is_f64(),
        Value::Text(text) => text.parse::<i64>().is_ok(),
        _ => false,
    };
    let positions = || ring.iter().filter_map(Node::list);
    positions().flatten().all(is_whole) && positions().any(|position| position.len() == 4)
}

fn nested<'a>(node: &'a Node, kind: &str) -> Result<&'a [Node], Problem> {
    node.list().ok_or_else(|| misnested(node, kind))
}

fn misnested(node: &Node, kind: &str) -> Problem {
    let form = if kind == "Polygon" { "[[[lon, lat], …]]" } else { "[[[[lon, lat], …]]]" };
    Problem::new(node.line, format!("a {kind}'s coordinates must be nested as {form}"))
}

fn position(node: &Node, kind: &str) -> Result<Coord, Problem> {
    let refuse = |message: &str| Err(Problem::new(node.line, message));
    match nested(node, kind)? {
        items if items.iter().any(|item| item.list().is_some()) => Err(misnested(node, kind)),
        // Beyond an altitude and a measure, the extra numbers are more likely the next positions.
        [lon, lat, extra @ ..] if extra.len() <= 2 => match (lon.number(), lat.number()) {
            (Some(x), Some(y)) => Ok(Coord { x, y }),
            _ => refuse("a longitude or latitude is not a number, such as 10.52"),
        },
        _ => refuse("a position must be [lon, lat], with an altitude and a measure at most"),
    }
}

/// The name or code in a `crs` member, in any of the forms that it has had.
pub(super) fn crs_name(crs: &Node) -> String {
    let stated = crs.get("properties").and_then(|it| ["name", "code", "href"].iter().find_map(|key| it.get(key)));
    stated.unwrap_or(crs).text().unwrap_or_default().into()
}
