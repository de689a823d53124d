//! A map's feature, whatever the format, and how its geometry becomes an area in degrees.

use std::cell::RefCell;
use std::collections::HashMap;

use wardroom_formats::{self as formats, Crs, Outline, Polygon};

use super::geojson;
use super::problems::Problem;
use super::tree::Node;
use crate::Area;
use crate::area::{Notes, read_polygon};

/// The most coordinate systems that one map's features name. Each may add points to the borders in it.
const SYSTEMS_MAX: usize = 128;

pub(super) struct Feature {
    pub(super) id: Option<Node>,
    pub(super) properties: Option<Node>,
    pub(super) geometry: Option<Geometry>,
}

pub(super) enum Geometry {
    /// With the nearest `crs` member around it.
    GeoJson(Node, Option<Node>),
    /// A table's cell.
    Wkt(Node),
    Read(Result<Outline, String>),
}

/// The coordinate systems of one map.
#[derive(Default)]
pub(super) struct Systems {
    /// That of all its features, whatever each says.
    whole: Option<Crs>,
    named: RefCell<HashMap<String, Result<Crs, String>>>,
}

impl Systems {
    pub(super) fn new(whole: Option<Crs>) -> Systems {
        Systems { whole, named: RefCell::default() }
    }

    /// A polygon in degrees. It is taken to be in them already if nothing says otherwise.
    pub(super) fn to_degrees(&self, stated: Option<&str>, polygon: Polygon) -> Result<Polygon, String> {
        let mut named = self.named.borrow_mut();
        let crs = match (&self.whole, stated) {
            (Some(whole), _) => whole,
            (None, Some(name)) if named.len() == SYSTEMS_MAX && !named.contains_key(name) => {
                return Err(format!("the map has over {SYSTEMS_MAX} coordinate systems"));
            }
            (None, Some(name)) => {
                named.entry(name.into()).or_insert_with(|| Crs::named(name)).as_ref().map_err(String::clone)?
            }
            (None, None) => match polygon.iter().flatten().find(|it| it.x.abs() > 1000.0 || it.y.abs() > 1000.0) {
                Some(far) => {
                    return Err(format!(
                        "{:?},{:?} is not in degrees; if it is in projected metres or feet, name their system, \
                         as in `crs: EPSG:2263`, or reproject to WGS 84 (EPSG:4326)",
                        far.x, far.y
                    ));
                }
                None => return Ok(polygon),
            },
        };
        crs.to_degrees(polygon)
    }
}

impl From<formats::Feature> for Feature {
    fn from(feature: formats::Feature) -> Feature {
        let properties = Some(Node::of_entries(feature.properties));
        Feature { id: None, properties, geometry: Some(Geometry::Read(feature.outline)) }
    }
}

impl Feature {
    /// The feature's polygons, if it has any.
    pub(super) fn area(&self, systems: &Systems, notes: &mut Notes) -> Result<Option<Area>, Problem> {
        let (mut shapes, problem) = (Vec::new(), |cause| Problem::new(None, cause));
        match &self.geometry {
            Some(Geometry::GeoJson(node, crs)) => geojson::add_shapes(node, crs.as_ref(), systems, notes, &mut shapes)?,
            _ => {
                let (outline, stated) = self.outline().map_err(problem)?;
                for polygon in outline.polygons {
                    let polygon = systems.to_degrees(stated.as_deref(), polygon).map_err(problem)?;
                    shapes.extend(read_polygon(polygon, notes).map_err(problem)?);
                }
            }
        }
        Ok(Area::polygons(shapes))
    }

    /// Why [`Feature::area`] found none.
    pub(super) fn lack(&self) -> String {
        let other = match (&self.geometry, self.outline()) {
            (Some(Geometry::GeoJson(node, _)), _) => geojson::flat_type(node),
            (_, Ok((outline, _))) if outline == Outline::default() => return "it has no geometry".into(),
            (_, read) => read.ok().and_then(|(outline, _)| outline.other),
        };
        other.map_or("it has no polygon that encloses anything".into(), |kind| format!("a {kind} has no area"))
    }

    /// A geometry that is not GeoJSON, and the system that it names.
    fn outline(&self) -> Result<(Outline, Option<String>), String> {
        match &self.geometry {
            Some(Geometry::Read(outline)) => Ok((outline.clone()?, None)),
            Some(Geometry::Wkt(cell)) => {
                formats::read_wkt(&cell.text().unwrap_or_default()).map(|(it, srid)| (it, srid.map(String::from)))
            }
            Some(Geometry::GeoJson(..)) | None => Ok(Default::default()),
        }
    }
}
