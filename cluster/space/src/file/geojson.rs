//! Reads GeoJSON's structure: which features a document has, and which polygons a feature has.
//!
//! It forgives what has one meaning, such as an altitude or a quoted number, and refuses the rest.

use geo::Coord;

use super::problems::{Problem, quote, suggest};
use super::tree::{Node, Value};
use crate::Area;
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

/// EPSG codes of systems in degrees that agree with WGS 84 to a few metres: WGS 84 itself, and the
/// present datums of the Americas, Europe, Oceania, East Asia and South Africa.
const DEGREE_CODES: [u32; 20] = [
    4326, 4979, 4269, 4152, 4617, 6318, 4674, 4258, 4937, 4171, 4619, 4283, 7844, 4167, 4612, 6668, 4490, 4737, 3824,
    4148,
];

pub(super) struct Feature {
    pub(super) id: Option<Node>,
    pub(super) properties: Option<Node>,
    geometry: Option<Node>,
    /// The nearest `crs` member around the geometry.
    crs: Option<Node>,
}

/// Adds a document's features to `found`. A bare geometry is one feature with no properties.
pub(super) fn features(node: &Node, crs: Option<&Node>, found: &mut Vec<Feature>) -> Result<(), Problem> {
    if let Some(items) = node.list() {
        return items.iter().try_for_each(|item| features(item, crs, found));
    }
    let crs = node.get("crs").or(crs);
    let member = |key| node.get(key).cloned();
    match type_of(node)? {
        "FeatureCollection" => list(node, "features")?.iter().try_for_each(|item| features(item, crs, found))?,
        "Feature" => found.push(Feature {
            id: member("id"),
            properties: member("properties"),
            geometry: member("geometry"),
            crs: crs.cloned(),
        }),
        _ => found.push(Feature { id: None, properties: None, geometry: Some(node.clone()), crs: crs.cloned() }),
    }
    Ok(())
}

impl Feature {
    /// The feature's polygons, if it has any.
    pub(super) fn area(&self, notes: &mut Notes) -> Result<Option<Area>, Problem> {
        let mut shapes = Vec::new();
        if let Some(geometry) = &self.geometry {
            add_shapes(geometry, self.crs.as_ref(), notes, &mut shapes)?;
        }
        Ok(Area::polygons(shapes))
    }

    /// Why [`Feature::area`] found none.
    pub(super) fn lack(&self) -> String {
        match self.geometry.as_ref().map(type_of) {
            None => "it has no geometry".into(),
            Some(Ok(kind @ ("Point" | "MultiPoint" | "LineString" | "MultiLineString"))) => {
                format!("a {kind} has no area")
            }
            Some(_) => "it has no polygon that encloses anything".into(),
        }
    }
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
        None if stated == "Topology" => refuse("this is TopoJSON; convert it to GeoJSON".into()),
        None => refuse(format!("{} is not a GeoJSON type; {}", quote(&stated), suggest(&stated, TYPES))),
    }
}

fn list<'a>(node: &'a Node, member: &str) -> Result<&'a [Node], Problem> {
    node.get(member).and_then(Node::list).ok_or_else(|| Problem::new(node.line, format!("`{member}` must be a list")))
}

fn add_shapes(geometry: &Node, crs: Option<&Node>, notes: &mut Notes, shapes: &mut Vec<Shape>) -> Result<(), Problem> {
    let crs = geometry.get("crs").or(crs);
    let kind = type_of(geometry)?;
    let polygons = match kind {
        "Polygon" => vec![list(geometry, "coordinates")?],
        "MultiPolygon" => {
            list(geometry, "coordinates")?.iter().map(|polygon| nested(polygon, kind)).collect::<Result<_, _>>()?
        }
        "GeometryCollection" => {
            let mut members = list(geometry, "geometries")?.iter().filter(|member| !member.is_null());
            return members.try_for_each(|member| add_shapes(member, crs, notes, shapes));
        }
        "Feature" | "FeatureCollection" => {
            return Err(Problem::new(geometry.line, format!("expected a geometry, but found a {kind}")));
        }
        _ => return Ok(()),
    };
    crs.map_or(Ok(()), check_crs)?;
    for polygon in polygons {
        let ring = |ring| nested(ring, kind)?.iter().map(|node| position(node, kind)).collect::<Result<Ring, _>>();
        let rings = polygon.iter().map(ring).collect::<Result<_, _>>()?;
        let mut read = read_polygon(rings, notes);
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

fn check_crs(crs: &Node) -> Result<(), Problem> {
    let stated = crs.get("properties").and_then(|it| ["name", "code", "href"].iter().find_map(|key| it.get(key)));
    let name = stated.unwrap_or(crs).text().unwrap_or_default();
    let plain = name.to_uppercase().replace([' ', '_', ':'], "");
    let code = name.rsplit(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse::<u32>().ok());
    if ["CRS84", "CRS84H", "CRS83", "WGS84"].iter().any(|known| plain.ends_with(known))
        || code.is_some_and(|code| DEGREE_CODES.contains(&code))
    {
        return Ok(());
    }
    let system = match code {
        Some(code) if plain.contains("EPSG") || name == code.to_string() => format!("EPSG:{code}"),
        _ if name.is_empty() => "an unnamed system".into(),
        _ => quote(&name),
    };
    let message = format!(
        "its `crs` is {system}, not WGS 84 degrees; reproject it, as with `ogr2ogr -t_srs EPSG:4326 out.geojson in.geojson`"
    );
    Err(Problem::new(crs.line, message))
}
