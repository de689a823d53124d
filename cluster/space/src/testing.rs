//! What the tests share: files in memory, and short ways to load and to draw.

use serde_json::{Value, json};

use crate::{DocumentFile, Documents, Files, Loaded, NoFiles, Point, load};

impl<const N: usize> Files for [(&str, &str); N] {
    fn read(&self, path: &str) -> Result<Vec<u8>, String> {
        self.iter().find(|file| file.0 == path).map(|file| file.1.into()).ok_or("no such file".into())
    }

    fn documents(&self, path: &str) -> Result<Documents, String> {
        let path = path.trim_start_matches("./").trim_end_matches('/');
        let found = |(name, text): &(&str, &str)| {
            let within = if *name == path { None } else { Some(name.strip_prefix(path)?.strip_prefix('/')?.into()) };
            let text = if text.is_empty() { Err("it has no text".into()) } else { Ok((*text).into()) };
            Some(DocumentFile { within, text })
        };
        let files: Vec<_> = self.iter().filter_map(found).collect();
        if files.is_empty() { Err("no such file".into()) } else { Ok(Documents { files, warnings: Vec::new() }) }
    }
}

/// Loads a file, and checks that both its exports load as the same network with no new warning.
#[track_caller]
pub(crate) fn accepted_with(source: &str, files: &dyn Files) -> Loaded {
    let loaded = load(source.as_bytes(), files).unwrap_or_else(|errors| panic!("{errors}\n{source}"));
    let Loaded { network, documents, .. } = &loaded;
    for export in [network.to_json_with(documents).to_string(), network.to_yaml_with(documents)] {
        let again = load(export.as_bytes(), &NoFiles).unwrap_or_else(|errors| panic!("{errors}\n{export}"));
        assert_eq!((&again.network, &again.documents), (network, documents), "{export}");
        assert!(again.warnings.iter().all(|it| loaded.warnings.contains(it)), "{:?}", again.warnings);
    }
    loaded
}

#[track_caller]
pub(crate) fn accepted(source: &str) -> Loaded {
    accepted_with(source, &NoFiles)
}

#[track_caller]
pub(crate) fn refused_with(source: &str, files: &dyn Files) -> String {
    load(source.as_bytes(), files).expect_err(source).to_string()
}

#[track_caller]
pub(crate) fn refused(source: &str) -> String {
    refused_with(source, &NoFiles)
}

#[track_caller]
pub(crate) fn assert_says(message: &str, part: &str) {
    assert!(message.contains(part), "{message:?} does not say {part:?}");
}

pub(crate) fn at(lon: f64, lat: f64) -> Point {
    Point::new(lon, lat).unwrap()
}

pub(crate) fn ring(west: f64, south: f64, east: f64, north: f64) -> Value {
    json!([[west, south], [east, south], [east, north], [west, north], [west, south]])
}

pub(crate) fn rectangle(west: f64, south: f64, east: f64, north: f64) -> Value {
    json!({"type": "Polygon", "coordinates": [ring(west, south, east, north)]})
}

pub(crate) fn circle(lon: f64, lat: f64, radius_m: f64) -> Value {
    json!({"circle": {"lon": lon, "lat": lat, "radius_m": radius_m}})
}

/// A feature collection of properties and geometries.
pub(crate) fn collection(features: &[(Value, Value)]) -> String {
    let feature = |(properties, geometry): &(Value, Value)| json!({"type": "Feature", "properties": properties, "geometry": geometry});
    json!({"type": "FeatureCollection", "features": features.iter().map(feature).collect::<Value>()}).to_string()
}
