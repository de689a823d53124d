//! Tells what kind of file an `area` or an `each` names, and reads it as that, or says how to convert it.

use wardroom_formats::{self as formats, Archive, Layer};

use super::maps::Source;
use super::problems::Problem;
use super::tree::{self, FILE_MAX_BYTES, Node};
use super::{Files, json, topojson};
use crate::sheet::Sheet;

pub(super) enum Contents {
    GeoJson(Vec<Node>),
    Layer(Layer),
    Table(Sheet),
}

/// If the file is a table, its header has some of the `columns`.
pub(super) fn read(source: &Source, bytes: &[u8], columns: &[&str], files: &dyn Files) -> Result<Contents, String> {
    let (path, layer) = (&*source.path, source.layer.as_deref());
    let has_ending = |endings: &[&str]| endings.iter().any(|ending| path.to_lowercase().ends_with(ending));
    let convert =
        |format| Err(format!("this is {format}; convert it, as with `ogr2ogr -t_srs EPSG:4326 out.geojson FILE`"));
    let first = bytes.iter().find(|byte| byte.is_ascii_graphic());
    // Some spreadsheets end the name of a table with tabs in `.txt`, but that may also hold GeoJSON.
    let is_table =
        has_ending(&[".csv", ".tsv", ".tab"]) || (has_ending(&[".txt"]) && !matches!(first, Some(b'{' | b'[')));
    let contents = match bytes {
        _ if bytes.len() > FILE_MAX_BYTES => return Err(format!("the file is over {} MiB", FILE_MAX_BYTES >> 20)),
        _ if has_ending(&[".shx", ".dbf", ".prj", ".cpg"]) => return Err("name the shapefile's .shp instead".into()),
        [b'P', b'K', 3 | 5, ..] => return unpack(bytes, layer, columns),
        [0, 0, 0x27, 0x0a, ..] => Contents::Layer(formats::read_shapefile(bytes, |it| beside(path, it, files))?),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            return Err("this is an old workbook, or one with a password; save it as .xlsx with none, or as CSV".into());
        }
        [0x1f, 0x8b, ..] => return Err("this is compressed with gzip; unpack it".into()),
        _ if bytes.starts_with(b"SQLite format") => return convert("a GeoPackage"),
        _ if bytes.starts_with(b"fgb") || bytes.starts_with(b"!table") || has_ending(&[".mif", ".dxf", ".wkt"]) => {
            return convert("a kind of map that is not read");
        }
        _ if is_table => Contents::Table(Sheet::read(bytes, columns)?),
        _ if first == Some(&b'<') => Contents::Layer(formats::read_kml(bytes)?),
        _ => match &read_json(bytes).map_err(|problem| problem.to_string())?[..] {
            [topology] if topojson::is_topology(topology) => {
                return topojson::read(topology, layer).map(Contents::Layer);
            }
            documents => Contents::GeoJson(documents.to_vec()),
        },
    };
    match layer {
        Some(_) => {
            Err("`layer` applies only to a zip archive, a workbook or TopoJSON; pick features with `where`".into())
        }
        None => Ok(contents),
    }
}

fn read_json(bytes: &[u8]) -> Result<Vec<Node>, Problem> {
    match tree::decode(bytes)?.trim_start_matches('\u{feff}') {
        text if text.trim().is_empty() => Err(Problem::new(None, "the file is empty")),
        text => json::parse(text),
    }
}

fn unpack(bytes: &[u8], layer: Option<&str>, columns: &[&str]) -> Result<Contents, String> {
    let mut archive = Archive::open(bytes)?;
    let holds = |ending| !archive.ending_in(ending).is_empty();
    if holds("workbook.xml") {
        Sheet::of_cells(formats::read_workbook(bytes, layer)?, columns).map(Contents::Table)
    } else if holds(".shp") {
        formats::read_zipped_shapefile(&mut archive, layer).map(Contents::Layer)
    } else if holds(".kml") {
        formats::read_kmz(&mut archive, layer).map(Contents::Layer)
    } else if [".iwa", "content.xml", "workbook.bin"].into_iter().any(holds) {
        Err("this kind of workbook is not read; save it as .xlsx or CSV".into())
    } else {
        Err("this zip archive holds no shapefile and no KML; unpack it, and name the file in it".into())
    }
}

/// The part of a shapefile that has another ending, in any letter case.
fn beside(path: &str, ending: &str, files: &dyn Files) -> Result<Option<Vec<u8>>, String> {
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    let mut paths = vec![stem.to_owned()];
    for letter in ending.chars() {
        let cases = [letter, letter.to_ascii_uppercase()];
        paths = paths.iter().flat_map(|path| cases.map(|letter| format!("{path}{letter}"))).collect();
        paths.dedup();
    }
    paths.iter().find_map(|path| files.read_if_there(path).transpose()).transpose()
}
