//! KML's placemarks, bare or zipped as KMZ.

use geo::Coord;
use serde_json::Value;

use crate::layer::FEATURES_MAX;
use crate::{Archive, Element, Feature, Layer, Outline};

/// Every placemark has a copy of its folder's name.
const FOLDER_CHARS_MAX: usize = 200;
/// The elements that are read.
const NAMES: &str = "kml Document Folder Placemark NetworkLink name description ExtendedData Data value SchemaData \
    SimpleData MultiGeometry Polygon outerBoundaryIs innerBoundaryIs LinearRing coordinates Point LineString";

/// Reads the `wanted` document of an archive, or all of them, since its first often only links to the rest.
pub fn read_kmz(archive: &mut Archive, wanted: Option<&str>) -> Result<Layer, String> {
    let all = archive.ending_in(".kml");
    let mut found = Found::default();
    for path in if wanted.is_some() { vec![archive.choose(".kml", wanted, "KML file")?] } else { all } {
        found.read(&archive.read(&path)?.unwrap_or_default())?;
    }
    found.links.retain(|link| wanted.is_some() || !archive.has(link.trim_start_matches("./")));
    found.finish()
}

/// Reads every placemark. Its properties are its extended data, `name`, `description`, `id` and `folder`.
pub fn read_kml(bytes: &[u8]) -> Result<Layer, String> {
    let mut found = Found::default();
    found.read(bytes).and_then(|()| found.finish())
}

#[derive(Default)]
struct Found {
    features: Vec<Feature>,
    links: Vec<String>,
}

impl Found {
    fn read(&mut self, bytes: &[u8]) -> Result<(), String> {
        let mut root = Element::parse(bytes)?;
        mend_case(&mut root);
        if !matches!(&*root.name, "kml" | "Document" | "Folder" | "Placemark") {
            let name: String = root.name.escape_debug().take(40).collect();
            return Err(format!("this is XML that starts with <{name}>, and not KML; convert it to GeoJSON"));
        }
        gather(&root, "", self);
        match self.features.len() <= FEATURES_MAX {
            true => Ok(()),
            false => Err(format!("it has over {FEATURES_MAX} placemarks; split it")),
        }
    }

    fn finish(self) -> Result<Layer, String> {
        let warning = (!self.links.is_empty()).then(|| "its links to other maps are not followed".into());
        if warning.is_some() && self.features.is_empty() {
            return Err("it only links to a map elsewhere; export that map's own data".into());
        }
        Ok(Layer { features: self.features, crs: None, warnings: Vec::from_iter(warning) })
    }
}

/// A name in the wrong case would be passed over, and its polygon or hole with it.
fn mend_case(element: &mut Element) {
    if let Some(name) = NAMES.split(' ').find(|name| name.eq_ignore_ascii_case(&element.name)) {
        name.clone_into(&mut element.name);
    }
    element.children.iter_mut().for_each(mend_case);
}

fn gather(element: &Element, folder: &str, found: &mut Found) {
    match &*element.name {
        _ if found.features.len() > FEATURES_MAX => {}
        "Placemark" => {
            let mut outline = Outline::default();
            let read = add_shapes(element, &mut outline);
            found.features.push(Feature { properties: properties(element, folder), outline: read.map(|()| outline) });
        }
        "NetworkLink" => {
            let target = ["Link", "Url"].into_iter().find_map(|name| element.at(&[name, "href"]));
            found.links.push(target.map_or("", |it| it.text.trim()).into());
        }
        "kml" | "Document" | "Folder" => {
            let own = element.at(&["name"]).filter(|_| element.name == "Folder");
            let own: Option<String> = own.map(|name| name.text.trim().chars().take(FOLDER_CHARS_MAX).collect());
            element.children.iter().for_each(|it| gather(it, own.as_deref().unwrap_or(folder), found));
        }
        _ => {}
    }
}

/// Where two have one name, the first that is not empty comes first.
fn properties<'a>(placemark: &'a Element, folder: &'a str) -> Vec<(String, Value)> {
    let text = |element: &'a Element, name| element.at(&[name]).map(|it| &*it.text);
    let extended = || placemark.all("ExtendedData");
    let plain = extended().flat_map(|it| it.all("Data")).map(|it| (it.attribute("name"), text(it, "value")));
    let typed = extended().flat_map(|it| it.all("SchemaData")).flat_map(|it| it.all("SimpleData"));
    let all = (["name", "description"].into_iter().map(|name| (Some(name), text(placemark, name))))
        .chain(plain)
        .chain(typed.map(|it| (it.attribute("name"), Some(&*it.text))))
        .chain([(Some("id"), placemark.attribute("id")), (Some("folder"), Some(folder))]);
    let filled = all.filter_map(|(name, value)| Some((name?, Some(value?.trim()).filter(|it| !it.is_empty())?)));
    filled.map(|(name, value)| (name.into(), value.into())).collect()
}

fn add_shapes(parent: &Element, outline: &mut Outline) -> Result<(), String> {
    for shape in &parent.children {
        match &*shape.name {
            "MultiGeometry" => add_shapes(shape, outline)?,
            "Polygon" => {
                let rings = |side| shape.all(side).flat_map(|it| it.all("LinearRing")).map(ring);
                let outer = rings("outerBoundaryIs").collect::<Result<Vec<_>, _>>()?;
                if outer.len() != 1 {
                    return Err("a Polygon needs one `outerBoundaryIs`, with one `LinearRing`".into());
                }
                let all = outer.into_iter().map(Ok).chain(rings("innerBoundaryIs"));
                outline.polygons.push(all.collect::<Result<_, _>>()?);
            }
            "Point" => outline.other = Some("Point"),
            "LineString" | "LinearRing" | "Track" | "MultiTrack" => outline.other = Some("LineString"),
            _ => {}
        }
    }
    Ok(())
}

/// Positions are `lon,lat` or `lon,lat,altitude`, with white space between them, and sometimes round their commas too.
fn ring(ring: &Element) -> Result<Vec<Coord>, String> {
    let text = ring.at(&["coordinates"]).map_or("", |it| &it.text);
    let mut tight = String::with_capacity(text.len());
    for (at, part) in text.split(',').enumerate() {
        tight.extend([if at == 0 { "" } else { "," }, part.trim()]);
    }
    let position = |written: &str| {
        let mut numbers = written.split(',').map(|it| it.parse::<f64>().ok().filter(|it| it.is_finite()));
        match (numbers.next(), numbers.next(), numbers.next(), numbers.next()) {
            (Some(Some(x)), Some(Some(y)), None | Some(Some(_)), None) => Ok(Coord { x, y }),
            _ => {
                let written: String = written.escape_debug().take(60).collect();
                Err(format!("`{written}` is not a position, such as 10.52,50.13; put spaces between positions"))
            }
        }
    };
    tight.split_whitespace().map(position).collect()
}
