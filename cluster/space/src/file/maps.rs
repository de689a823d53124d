//! Reads `area` and `site`, and the map files that `area` and `each` name.
//!
//! A file is parsed once however often it is named, and a feature's geometry is read only if it is
//! chosen, so a broken feature that `where` leaves out does no harm. A table is a map too,
//! whose features are its rows, and have geometry only if a column holds WKT.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use wardroom_formats::Crs;

use super::feature::{Feature, Systems};
use super::fields::{Field, Keys};
use super::formats::{self, Contents};
use super::geojson;
use super::problems::{Problem, quote, suggest};
use super::table::Table;
use super::tree::{self, Node, Value};
use crate::area::{Notes, RADIUS_MAX_M, RADIUS_MIN_M};
use crate::ids::nfc;
use crate::{Area, Point};

/// The members of a GeoJSON object. In a network file any other is more likely a key indented too far.
const GEOJSON_KEYS: [&str; 10] =
    ["type", "coordinates", "geometries", "geometry", "features", "properties", "id", "name", "bbox", "crs"];
/// The usual names of a column of borders. They help to find the header, and any other name does as well.
pub(super) const WKT_COLUMNS: [&str; 4] = ["wkt", "geometry", "geom", "the_geom"];
/// How many of a `where`'s values a message repeats.
const SHOWN_MAX: usize = 8;

/// Which map is meant.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Source {
    pub(super) path: String,
    pub(super) layer: Option<String>,
    crs: Option<String>,
}

pub(super) struct Map {
    /// The file's path as the user wrote it, or nothing for GeoJSON within the network file.
    pub(super) name: String,
    features: Vec<Feature>,
    systems: Systems,
    areas: Vec<OnceCell<Option<Area>>>,
    property_names: BTreeSet<Rc<str>>,
    pub(super) table: Option<Table>,
}

impl Map {
    fn new(name: String, features: Vec<Feature>, crs: Option<Crs>) -> Map {
        let properties = features.iter().filter_map(|feature| feature.properties.as_ref()?.entries()).flatten();
        let mut property_names = BTreeSet::new();
        property_names.extend(properties.map(|entry| match nfc(&entry.key) {
            Cow::Borrowed(_) => entry.key.clone(),
            Cow::Owned(name) => name.into(),
        }));
        property_names.extend(features.iter().any(|feature| feature.id.is_some()).then(|| "id".into()));
        let areas = vec![OnceCell::new(); features.len()];
        Map { name, features, systems: Systems::new(crs), areas, property_names, table: None }
    }

    fn of_geojson(name: String, documents: &[Node], crs: Option<Crs>) -> Result<Map, Problem> {
        let mut features = Vec::new();
        documents.iter().try_for_each(|document| geojson::features(document, None, &mut features))?;
        Ok(Map::new(name, features, crs))
    }

    /// A given `crs` overrides what the file says.
    fn of_contents(name: String, contents: Contents, crs: Option<Crs>, file: &Field) -> Result<Map, String> {
        match contents {
            Contents::GeoJson(documents) => Map::of_geojson(name, &documents, crs).map_err(|it| it.to_string()),
            Contents::Layer(layer) => {
                layer.warnings.iter().for_each(|warning| file.reader.warn(file.line, format!("{name}: {warning}")));
                let crs = crs.map(Ok).or(layer.crs).transpose()?;
                Ok(Map::new(name, layer.features.into_iter().map(Feature::from).collect(), crs))
            }
            Contents::Table(sheet) => {
                let table = Table::new(sheet, &name, file);
                let names = table.sheet.header.iter().filter(|name| !name.is_empty()).map(|name| Rc::from(&**name));
                let (property_names, borders) = (names.collect(), table.borders()?);
                if borders.is_empty() && crs.is_some() {
                    return Err("`crs` applies only to polygons, and a table's sites must be in degrees".into());
                }
                Ok(Map { property_names, table: Some(table), ..Map::new(name, borders, crs) })
            }
        }
    }

    /// Whether its features have borders of their own, which a plain table's rows do not.
    pub(super) fn has_borders(&self) -> bool {
        self.table.is_none() || !self.features.is_empty()
    }

    fn len(&self) -> usize {
        self.table.as_ref().map_or(self.features.len(), Table::len)
    }

    /// Reads the file that the keys `file`, `layer` and `crs` name. If it is a table, its header has some of the `columns`.
    pub(super) fn open(file: &Field, [layer, crs]: [Option<Field>; 2], columns: &[&str]) -> Option<Rc<Map>> {
        let word = |field: &Option<Field>| field.as_ref().map_or(Some(None), |field| field.word().map(Some));
        let (reader, source) = (file.reader, Source { path: file.word()?, layer: word(&layer)?, crs: word(&crs)? });
        if let Some(known) = reader.maps.borrow().get(&source) {
            return known.clone();
        }
        let name: String = source.path.replace(char::is_control, " ");
        let bytes = reader.files.read(&source.path).map_err(|cause| format!("cannot read {name}: {cause}"));
        let map = bytes.and_then(|bytes| {
            let crs = source.crs.as_deref().map(Crs::named).transpose();
            let contents = formats::read(&source, &bytes, columns, reader.files);
            let map = contents.and_then(|contents| Map::of_contents(name.clone(), contents, crs?, file));
            map.map_err(|cause| format!("{name}: {cause}"))
        });
        let map = map.map_err(|message| reader.error(file.line, message)).ok().map(Rc::new);
        reader.maps.borrow_mut().insert(source, map.clone());
        map
    }

    pub(super) fn property_names(&self) -> impl Iterator<Item = &str> {
        self.property_names.iter().map(|name| &**name)
    }

    pub(super) fn has_property(&self, name: &str) -> bool {
        self.table.as_ref().map_or_else(|| self.property_names.contains(&*nfc(name)), |table| table.has(name))
    }

    /// Whether some feature has a property that `field` names. It is an error if none has.
    pub(super) fn check_property(&self, name: &str, field: &Field) -> bool {
        let fault = self.fault_in(name);
        fault.inspect(|fault| field.reader.error(field.line, format!("{} {fault}", quote(name)))).is_none()
    }

    /// Why a name does not mean one property. It follows the name in a sentence.
    pub(super) fn fault_in(&self, name: &str) -> Option<String> {
        match &self.table {
            Some(table) => table.fault_in(name, &self.name),
            None if self.has_property(name) => None,
            None => Some(format!("is not a property in {}; {}", self.name, suggest(name, self.property_names()))),
        }
    }

    /// A feature's own `id` serves as a property, unless it has one of that name.
    pub(super) fn property(&self, feature: usize, name: &str) -> Option<&Node> {
        if let Some(table) = &self.table {
            return table.cell(feature, name);
        }
        let (feature, name) = (&self.features[feature], nfc(name));
        let entries = feature.properties.as_ref().and_then(Node::entries).unwrap_or_default();
        let property = entries.iter().find(|it| nfc(&it.key) == name).map(|it| &it.node).filter(|it| !it.is_null());
        property.or(feature.id.as_ref().filter(|_| name == "id"))
    }

    /// Names a feature in a message.
    pub(super) fn label(&self, feature: usize, named_by: Option<&str>) -> String {
        let mut properties = named_by.into_iter().chain(["name", "NAME", "Name", "title", "id"]);
        let name = properties.find_map(|name| self.property(feature, name)?.text().filter(|name| !name.is_empty()));
        let name = name.map(|name| format!(" ({})", quote(&name))).unwrap_or_default();
        if let Some(table) = &self.table {
            return format!("line {}{name} of {}", table.line(feature), self.name);
        }
        match (self.name.as_str(), self.features.len()) {
            ("", 1) => format!("the area{name}"),
            ("", _) => format!("feature {}{name} of the area", feature + 1),
            (file, _) => format!("feature {}{name} of {file}", feature + 1),
        }
    }

    /// The features that a `where` key picks, or all of them. Picking none is an error.
    pub(super) fn select(&self, filter: Option<&Field>, user: &Field) -> Option<Vec<usize>> {
        let mut chosen: Vec<usize> = (0..self.len()).collect();
        if chosen.is_empty() {
            return user.refuse(format_args!("has no {}s to read", self.unit()));
        }
        for condition in filter.map_or(Some(Vec::new()), Field::entries)? {
            let wanted = self.read_wanted(&condition)?;
            chosen.retain(|&feature| wanted.iter().any(|it| self.equals(self.property(feature, condition.key), it)));
            if chosen.is_empty() {
                let wanted = wanted.iter().map(|it| quote(it)).take(SHOWN_MAX).collect::<Vec<_>>().join(" or ");
                return condition.refuse(format_args!(
                    "is {wanted} in no {} of {} that meets the whole `where`",
                    self.unit(),
                    self.name
                ));
            }
        }
        Some(chosen)
    }

    /// The values that one key of a `where` allows. One that no feature has is an error, since it is a slip.
    fn read_wanted(&self, condition: &Field) -> Option<Vec<String>> {
        self.check_property(condition.key, condition).then_some(())?;
        let options = if condition.node.list().is_some() { condition.items() } else { vec![condition.clone()] };
        if options.is_empty() || options.iter().any(|option| option.node.is_null()) {
            return condition.refuse("has no value; give one, or write \"\" to pick the features that lack it");
        }
        let (reader, mut wanted) = (condition.reader, Vec::new());
        let errors_before = reader.errors_seen();
        let values = || (0..self.len()).map(|feature| self.property(feature, condition.key));
        for option in &options {
            let text = option.label().unwrap_or_default();
            // A gap in the outer feature's properties leaves a template blank, and that is no slip.
            if !text.is_empty() && !values().any(|value| self.equals(value, &text)) {
                let known: BTreeSet<_> = values().filter_map(|value| value?.text()).collect();
                let hint = suggest(&text, known.iter().map(|value| &**value));
                option.refuse::<()>(format_args!("is {} in no {} of {}; {hint}", quote(&text), self.unit(), self.name));
                (!reader.should_stop()).then_some(())?;
            }
            wanted.push(text);
        }
        (reader.errors_seen() == errors_before).then_some(wanted)
    }

    /// A feature's area. The first call reports what is wrong with it, or that it is skipped.
    pub(super) fn area(&self, feature: usize, named_by: Option<&str>, user: &Field) -> Option<Area> {
        let read = || {
            let (reader, label) = (user.reader, || self.label(feature, named_by));
            let mut notes = Notes::default();
            match self.features[feature].area(&self.systems, &mut notes) {
                Ok(Some(area)) => {
                    notes.iter().for_each(|note| reader.warn(user.line, format!("{}: {note}", label())));
                    return Some(area);
                }
                Ok(None) => reader.warn(user.line, format!("skipped {}: {}", label(), self.features[feature].lack())),
                Err(problem) if self.name.is_empty() => {
                    reader.error(problem.line, format!("{}: {}", label(), problem.message));
                }
                Err(Problem { line: None, message }) => reader.error(user.line, format!("{}: {message}", label())),
                Err(problem) => reader.error(user.line, format!("{}, at its {problem}", label())),
            }
            None
        };
        self.areas[feature].get_or_init(read).clone()
    }

    /// Reports that none of the chosen features has an area, unless an error already says why.
    pub(super) fn refuse_as_empty(&self, chosen: &[usize], user: &Field) {
        let Some(&first) = chosen.first() else { return };
        if !user.reader.has_errors() {
            let (label, lack) = (self.label(first, None), self.features[first].lack());
            user.refuse::<()>(format_args!("needs a polygon, and finds none; see {label}: {lack}"));
        }
    }

    fn unite(&self, filter: Option<&Field>, user: &Field) -> Option<Area> {
        if !self.has_borders() {
            return user.refuse(format_args!(
                "needs polygons, and {} is a table with no WKT; name it in an `each`",
                self.name
            ));
        }
        let chosen = self.select(filter, user)?;
        let areas: Vec<Area> = chosen.iter().filter_map(|&feature| self.area(feature, None, user)).collect();
        if areas.is_empty() {
            self.refuse_as_empty(&chosen, user);
        }
        Area::unite(&areas)
    }

    fn unit(&self) -> &'static str {
        if self.table.is_some() { "row" } else { "feature" }
    }

    /// People type a table's cells, so there `Open` and `open` are one value, as in a spreadsheet's own filter.
    fn equals(&self, property: Option<&Node>, wanted: &str) -> bool {
        match property {
            None => wanted.is_empty(),
            Some(node @ Node { value: Value::Number(number), .. }) if number.is_f64() => {
                node.number() == tree::parse_number(wanted)
            }
            Some(node) => node.text().is_some_and(|text| match (nfc(text.trim()), nfc(wanted)) {
                (text, wanted) if self.table.is_some() => text.to_lowercase() == wanted.to_lowercase(),
                (text, wanted) => text == wanted,
            }),
        }
    }
}

pub(super) fn read_area(field: &Field) -> Option<Area> {
    const FORMS: &str = "must be GeoJSON, `{circle: {lon, lat, radius_m}}` or `{file: PATH}`";
    let Some(entries) = field.node.entries() else { return field.refuse(FORMS) };
    let mut keys = field.keys()?;
    let area = if keys.has("type") || keys.has("coordinates") {
        GEOJSON_KEYS.iter().for_each(|key| _ = keys.take_unchecked(key));
        // Aliases of one area, and the same keys beside an `each`, share their entries.
        let known = field.reader.inline_areas.borrow().get(&entries.as_ptr()).cloned();
        let area = known.unwrap_or_else(|| {
            let map = Map::of_geojson(String::new(), std::slice::from_ref(field.node), None);
            map.map_err(|problem| field.reader.error(problem.line, problem.message)).ok()?.unite(None, field)
        });
        field.reader.inline_areas.borrow_mut().insert(entries.as_ptr(), area.clone());
        area
    } else {
        let [circle, file, filter, layer, crs, _] =
            ["circle", "file", "where", "layer", "crs", "type"].map(|it| keys.take(it));
        match (circle, file, filter, [layer, crs]) {
            (Some(circle), None, None, [None, None]) => read_circle(&circle),
            (None, Some(file), filter, how) => {
                Map::open(&file, how, &WKT_COLUMNS).and_then(|map| map.unite(filter.as_ref(), field))
            }
            _ => field.refuse(FORMS),
        }
    };
    keys.finish();
    area
}

fn read_circle(field: &Field) -> Option<Area> {
    let mut keys = field.keys()?;
    let centre = read_lon_lat(&mut keys, field);
    let radius = keys.require("radius_m", "it is the circle's radius in metres");
    keys.finish();
    Area::circle(centre?, read_radius(&radius?)?)
}

pub(super) fn read_radius(field: &Field) -> Option<f64> {
    let metres = field.number_in(RADIUS_MIN_M..=RADIUS_MAX_M)?;
    let text = field.node.text().unwrap_or_default();
    if let Some((whole, decimals)) = text.split_once('.')
        && (1.0..1000.0).contains(&metres)
        && decimals.len() == 3
        && decimals.ends_with('0')
    {
        field
            .reader
            .warn(field.line, format!("the radius {text} is {metres} m; for thousands, write {whole}{decimals}"));
    }
    Some(metres)
}

pub(super) fn read_site(field: &Field) -> Option<Point> {
    if field.node.entries().is_none() {
        return field.refuse("must be `{lon: …, lat: …}`");
    }
    let mut keys = field.keys()?;
    let site = read_lon_lat(&mut keys, field);
    keys.finish();
    site
}

fn read_lon_lat(keys: &mut Keys, field: &Field) -> Option<Point> {
    let lon = keys.require("lon", "it is the longitude in degrees").and_then(|lon| lon.number());
    let lat = keys.require("lat", "it is the latitude in degrees").and_then(|lat| lat.number());
    Point::new(lon?, lat?).map_or_else(|bad| field.refuse(format_args!("is not on the map: {bad}")), Some)
}
