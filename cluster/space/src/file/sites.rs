//! Gives each row of a table its circle, and warns of rows that are probably in the wrong place.
//!
//! A row with no usable place is an error and is never skipped, because applying the file would then remove its branch.

use std::rc::Rc;

use super::fields::Field;
use super::maps::{Map, read_radius};
use super::problems::quote;
use super::table::Table;
use super::template::Scope;
use super::tree::parse_number;
use crate::area::{RADIUS_MAX_M, RADIUS_MIN_M, distance_m};
use crate::sheet::degrees;
use crate::{Area, Point};

/// The columns that hold a place, unless `lon` and `lat` name others.
pub(super) const LON_COLUMNS: [&str; 5] = ["lon", "longitude", "lng", "long", "经度"];
pub(super) const LAT_COLUMNS: [&str; 3] = ["lat", "latitude", "纬度"];
/// A cell that gives less than this may be in kilometres.
const SMALL_RADIUS_M: f64 = 50.0;
/// A chain reaches at least this far from its middle, and a row with another this near is not alone.
const NEAR_M: f64 = 100_000.0;
/// Rows beyond the chain's reach are compared with each other, so only this many are, the farthest first.
const STRAYS_MAX: usize = 200;
/// How many rows one warning names.
const NAMED_MAX: usize = 8;

enum Radius<'a> {
    Fixed(f64),
    Column(String),
    Template(Field<'a>),
}

/// Where the rows of one `each` say that they are.
pub(super) struct Sites<'a> {
    each: Field<'a>,
    lon: String,
    lat: String,
    radius: Radius<'a>,
    read: Vec<(Rc<Scope>, Point, f64)>,
}

impl<'a> Sites<'a> {
    /// Takes the keys `lon`, `lat` and `radius_m`. The inner none is a table that has no places, as of departments.
    pub(super) fn new(each: &Field<'a>, keys: [Option<Field<'a>>; 3], map: &Map) -> Option<Option<Sites<'a>>> {
        let usual = |names: &[&'static str]| names.iter().copied().find(|name| map.has_property(name));
        if keys.iter().all(Option::is_none) && (usual(&LON_COLUMNS).is_none() || usual(&LAT_COLUMNS).is_none()) {
            if let Some(column) = map.table.as_ref().and_then(|table| table.unread_shapes()) {
                return each.refuse(format_args!(
                    "cannot read the column {} of {}, which is not WKT such as POLYGON((…)); export it with \
                     ST_AsText or `ogr2ogr -nlt CONVERT_TO_LINEAR`, or give sites as `lon` and `lat`",
                    quote(column),
                    map.name
                ));
            }
            let pairs = [["x", "y"], ["easting", "northing"]];
            if let Some([x, y]) = pairs.into_iter().find(|pair| pair.iter().all(|name| map.has_property(name))) {
                let advice = "if they are degrees, name them as `lon` and `lat`";
                each.reader.warn(each.line, format!("`{x}` and `{y}` of {} make no areas; {advice}", map.name));
            }
            let is_alike = |name: &&String| {
                let name = name.to_lowercase();
                // Of a pair, the latitude is the surer sign: a `Long name` is no place.
                let word = name.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
                LAT_COLUMNS.contains(&word) || LON_COLUMNS.contains(&&*name) || word == "longitude"
            };
            if let Some(column) = map.table.iter().flat_map(|table| &table.sheet.header).find(is_alike) {
                let advice = "name the two columns as `lon` and `lat`";
                each.reader.warn(each.line, format!("{} of {} makes no areas; {advice}", quote(column), map.name));
            }
            return Some(None);
        }
        let column = |field: Option<Field>, names: &[&'static str]| {
            let name = match &field {
                Some(field) => field.word()?,
                None => usual(names).map(String::from).or_else(|| {
                    each.refuse(format_args!("needs `{}`, to name that column of {}", names[0], map.name))
                })?,
            };
            map.check_property(&name, field.as_ref().unwrap_or(each)).then_some(name)
        };
        let [lon, lat, radius] = keys;
        let (lon, lat) = (column(lon, &LON_COLUMNS), column(lat, &LAT_COLUMNS));
        let radius = radius.or_else(|| each.refuse("needs `radius_m`: each site's reach in metres, or its column"))?;
        let radius = match radius.node.text() {
            Some(text) if text.contains("{{") => Radius::Template(radius),
            Some(text) if parse_number(&text).is_none() => Radius::Column(column(Some(radius), &[])?),
            _ => Radius::Fixed(read_radius(&radius)?),
        };
        let (lon, lat) = (lon?, lat?);
        if lon.eq_ignore_ascii_case(&lat) {
            return each.refuse("names one column as both `lon` and `lat`");
        }
        if LAT_COLUMNS.iter().any(|name| name.eq_ignore_ascii_case(&lon)) {
            each.reader.warn(each.line, format!("`lon` names the column {}; the two look swapped", quote(&lon)));
        }
        Some(Some(Sites { each: each.clone(), lon, lat, radius, read: Vec::new() }))
    }

    /// A row's circle. If it has none, that is reported.
    pub(super) fn area(&mut self, table: &Table, row: &Rc<Scope>) -> Option<Area> {
        let cell = |name: &str| {
            let text = table.cell(row.feature, name).and_then(|cell| cell.text());
            text.ok_or_else(|| format!("its {} is empty; fill it in, or leave the row out", quote(name)))
        };
        let angle = |name: &str| degrees(&cell(name)?).map_err(|fault| format!("{}: {fault}", quote(name)));
        let quantity = |text: &str| {
            let metres = table.sheet.number(text).map_err(|fault| format!("its radius: {fault}"))?.as_f64();
            let metres = metres.filter(|metres| (RADIUS_MIN_M..=RADIUS_MAX_M).contains(metres));
            metres.ok_or_else(|| format!("its radius must be from {RADIUS_MIN_M} to {RADIUS_MAX_M} metres"))
        };
        let radius_m = match &self.radius {
            Radius::Fixed(metres) => Ok(*metres),
            Radius::Column(name) => cell(name).and_then(|text| quantity(&text)),
            Radius::Template(field) => quantity(&Field { scope: Some(row.clone()), ..field.clone() }.word()?),
        };
        let point = angle(&self.lon).and_then(|lon| Point::new(lon, angle(&self.lat)?).map_err(|bad| bad.to_string()));
        match point.and_then(|point| Ok((point, radius_m?))) {
            Ok((point, radius_m)) => {
                self.read.push((row.clone(), point, radius_m));
                Area::circle(point, radius_m)
            }
            Err(fault) => {
                self.each.reader.error(self.each.line, format!("{}: {fault}", row.label()));
                None
            }
        }
    }

    /// Warns once for each kind of doubt, so that a chain with some distant branches is not buried in warnings.
    pub(super) fn review(&self) {
        let all = || 0..self.read.len();
        let (unset, placed): (Vec<usize>, Vec<usize>) = all().partition(|&at| {
            let point = self.read[at].1;
            point.lon() == 0.0 && point.lat() == 0.0
        });
        self.warn(&unset, "the place is 0,0, which usually stands for an address that was not found");
        let (swapped, far) = strays(&placed.iter().map(|&at| self.read[at].1).collect::<Vec<_>>());
        let rows = |found: Vec<usize>| found.into_iter().map(|at| placed[at]).collect::<Vec<_>>();
        self.warn(&rows(swapped), "longitude and latitude look swapped; the other way round, it is among the others");
        self.warn(&rows(far), "the place is far from all the others; check its numbers and their signs");
        if !matches!(self.radius, Radius::Fixed(_)) {
            let small: Vec<usize> = all().filter(|&at| self.read[at].2 < SMALL_RADIUS_M).collect();
            self.warn(&small, &format!("the radius is under {SMALL_RADIUS_M} m; check that it is not in kilometres"));
        }
    }

    fn warn(&self, rows: &[usize], doubt: &str) {
        let mut named: Vec<String> = rows.iter().take(NAMED_MAX).map(|&at| self.read[at].0.label()).collect();
        named.extend((rows.len() > NAMED_MAX).then(|| format!("and {} more", rows.len() - NAMED_MAX)));
        if !named.is_empty() {
            self.each.reader.warn(self.each.line, format!("{}: {doubt}", named.join(", ")));
        }
    }
}

/// The points that look swapped, and those that are far from all others. Both lie beyond the reach of the rest.
fn strays(points: &[Point]) -> (Vec<usize>, Vec<usize>) {
    let Some(middle) = middle(points) else { return Default::default() };
    let apart = |a: Point, b: Point| distance_m(a.coord(), b.coord());
    let mut by_distance: Vec<(f64, usize)> = points.iter().map(|&point| apart(point, middle)).zip(0..).collect();
    by_distance.sort_by(|a, b| a.0.total_cmp(&b.0));
    let reach_m = NEAR_M.max(3.0 * by_distance[(points.len() - 1) * 2 / 3].0);
    let beyond = by_distance.iter().rev().take_while(|(away_m, _)| *away_m > reach_m).take(STRAYS_MAX);
    let mut beyond: Vec<usize> = beyond.map(|&(_, at)| at).collect();
    beyond.sort_unstable();
    let is_swapped = |&at: &usize| {
        Point::new(points[at].lat(), points[at].lon()).is_ok_and(|turned| apart(turned, middle) <= reach_m)
    };
    let (swapped, mut far): (Vec<usize>, Vec<usize>) = beyond.into_iter().partition(is_swapped);
    // Of two rows, neither is the odd one.
    let neighbours = |at: usize| points.iter().filter(|&&other| apart(points[at], other) < NEAR_M).take(2).count();
    far.retain(|&at| points.len() > 2 && neighbours(at) == 1);
    (swapped, far)
}

/// The point nearest to the median of all, which is taken in space so that the antimeridian does not split a chain.
fn middle(points: &[Point]) -> Option<Point> {
    let in_space = |point: &Point| {
        let (lon, lat) = (point.lon().to_radians(), point.lat().to_radians());
        [lat.cos() * lon.cos(), lat.cos() * lon.sin(), lat.sin()]
    };
    let spots: Vec<[f64; 3]> = points.iter().map(in_space).collect();
    let half = spots.len().checked_sub(1)? / 2;
    let median = [0, 1, 2].map(|axis| {
        *spots.iter().map(|spot| spot[axis]).collect::<Vec<_>>().select_nth_unstable_by(half, f64::total_cmp).1
    });
    let off = |at: usize| (0..3).map(|axis| (spots[at][axis] - median[axis]).powi(2)).sum::<f64>();
    (0..points.len()).min_by(|&a, &b| off(a).total_cmp(&off(b))).map(|at| points[at])
}
