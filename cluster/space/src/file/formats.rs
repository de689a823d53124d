//! Tells what kind of file an `area` or an `each` names, and says how to convert the kinds that are not read.

use super::json;
use super::problems::Problem;
use super::tree::{self, Node};

/// A name that ends in `.txt` is what some spreadsheets give to a table with tabs, but it may also hold GeoJSON.
pub(super) fn is_table(path: &str, bytes: &[u8]) -> bool {
    let first = bytes.iter().find(|byte| byte.is_ascii_graphic());
    ends_with_one_of(path, &[".csv", ".tsv", ".tab"])
        || (ends_with_one_of(path, &[".txt"]) && !matches!(first, Some(b'{' | b'[')))
}

fn ends_with_one_of(path: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| path.to_lowercase().ends_with(ending))
}

/// The JSON documents of a map.
pub(super) fn parse(path: &str, bytes: &[u8]) -> Result<Vec<Node>, Problem> {
    let convert = |format: &str| {
        let how = "convert it to GeoJSON, as with `ogr2ogr -t_srs EPSG:4326 out.geojson FILE`";
        Err(Problem::new(None, format!("this is {format}; {how}")))
    };
    if ends_with_one_of(path, &[".xlsx", ".xls", ".ods", ".numbers"]) {
        return Err(Problem::new(None, "this is a workbook; save its sheet as CSV"));
    }
    match bytes {
        [0, 0, 0x27, 0x0a, ..] => return convert("a shapefile"),
        [b'P', b'K', 3, 4, ..] => return convert("a zip archive"),
        [0x1f, 0x8b, ..] => return Err(Problem::new(None, "this is compressed with gzip; unpack it")),
        _ if bytes.starts_with(b"SQLite format") => return convert("a GeoPackage"),
        _ => {}
    }
    let text = tree::decode(bytes)?;
    let text = text.trim_start_matches('\u{feff}');
    match text.trim_start().chars().next() {
        None => Err(Problem::new(None, "the file is empty")),
        Some('<') => convert("XML, such as KML"),
        _ => json::parse(text),
    }
}
