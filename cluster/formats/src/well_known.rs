//! Shapes as well-known text, as databases and open-data portals put them in a table's cell.

use std::str::FromStr;

use geo::Coord;
use wkt::Wkt;

use crate::Outline;
use crate::layer::nesting;

const DEPTH_MAX: usize = 16;
/// A spreadsheet cuts a cell off at this length.
const SPREADSHEET_CELL_CHARS: usize = 32_767;

/// The code of PostGIS's `SRID=2263;`, and what follows it.
fn split_srid(cell: &str) -> (Option<&str>, &str) {
    let cell = cell.trim();
    match cell.split_once(';').and_then(|(head, rest)| Some((head.split_once('=')?, rest))) {
        Some(((key, code), rest)) if key.trim().eq_ignore_ascii_case("SRID") => (Some(code.trim()), rest.trim()),
        _ => (None, cell),
    }
}

/// Whether a cell starts as a shape that may have an area.
pub fn is_wkt_area(cell: &str) -> bool {
    let Some((head, _)) = split_srid(cell).1.split_once('(') else { return false };
    let head = head.to_ascii_uppercase();
    matches!(
        head.trim_end_matches(|c: char| c.is_whitespace() || c == 'Z' || c == 'M'),
        "POLYGON" | "MULTIPOLYGON" | "GEOMETRYCOLLECTION"
    )
}

/// A cell's shape, and the EPSG code of its coordinates if it gives one.
pub fn read_wkt(cell: &str) -> Result<(Outline, Option<&str>), String> {
    let (srid, text) = split_srid(cell);
    if nesting(text) > DEPTH_MAX {
        return Err(format!("its WKT is nested over {DEPTH_MAX} deep"));
    }
    // The parser stops at the end of the first shape, and says nothing of what follows.
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ')' && depth == 0
    });
    if end.is_some_and(|end| end + 1 < text.len()) {
        return Err("its WKT has more after its last bracket; write one shape, such as a MULTIPOLYGON".into());
    }
    let text = &text.replace(char::is_whitespace, " ");
    // Older writers give altitudes without saying so.
    let parsed = Wkt::from_str(text).or_else(|cause| Wkt::from_str(&text.replacen('(', " Z(", 1)).map_err(|_| cause));
    let shape = parsed.map_err(|cause| match cell.len() {
        length if end.is_none() && length.abs_diff(SPREADSHEET_CELL_CHARS) < 16 => {
            format!("its WKT is cut off at the {SPREADSHEET_CELL_CHARS} characters that a spreadsheet's cell holds")
        }
        _ => format!("its WKT cannot be read ({cause}); write it as in POLYGON((10.5 50, 11 50, 11 51, 10.5 50))"),
    })?;
    let mut outline = Outline::default();
    add(&shape, &mut outline);
    match outline.polygons.iter().flatten().flatten().all(|it| it.x.is_finite() && it.y.is_finite()) {
        true => Ok((outline, srid.filter(|&code| code != "0"))),
        false => Err("a coordinate in its WKT is not a number".into()),
    }
}

fn add(shape: &Wkt<f64>, outline: &mut Outline) {
    let rings = |polygon: &wkt::types::Polygon<f64>| {
        let ring = |it: &wkt::types::LineString<f64>| it.coords().iter().map(|it| Coord { x: it.x, y: it.y }).collect();
        polygon.rings().iter().map(ring).collect()
    };
    match shape {
        Wkt::Polygon(polygon) => outline.polygons.push(rings(polygon)),
        Wkt::MultiPolygon(all) => outline.polygons.extend(all.polygons().iter().map(rings)),
        Wkt::GeometryCollection(all) => all.geometries().iter().for_each(|shape| add(shape, outline)),
        Wkt::Point(_) | Wkt::MultiPoint(_) => outline.other = Some("Point"),
        Wkt::LineString(_) | Wkt::MultiLineString(_) => outline.other = Some("LineString"),
    }
}
