//! Reads TopoJSON, whose borders are lists of the arcs that neighbours share.

use geo::Coord;
use wardroom_formats::{Crs, Feature, Layer, Outline, Polygon, choose};

use super::geojson::crs_name;
use super::tree::Node;

/// An arc can be used any number of times, so the file's size does not bound these.
const POINTS_MAX: usize = 16_000_000;

pub(super) fn is_topology(node: &Node) -> bool {
    type_of(node) == "topology"
}

fn type_of(node: &Node) -> String {
    node.get("type").and_then(Node::text).unwrap_or_default().to_lowercase()
}

fn list<'a>(node: Option<&'a Node>, what: &str) -> Result<&'a [Node], String> {
    node.and_then(Node::list).ok_or_else(|| format!("its TopoJSON needs {what} as a list"))
}

/// Reads the `wanted` object, or the only one. Each geometry of a collection is a feature.
pub(super) fn read(topology: &Node, wanted: Option<&str>) -> Result<Layer, String> {
    let objects = topology.get("objects").and_then(Node::entries).unwrap_or_default();
    let names: Vec<&str> = objects.iter().map(|object| &*object.key).collect();
    let object = &objects[choose(&names, wanted, "TopoJSON object")?].node;
    let geometries = match &*type_of(object) {
        "geometrycollection" => list(object.get("geometries"), "`geometries`")?,
        _ => std::slice::from_ref(object),
    };
    let (mut arcs, mut features) = (Arcs::read(topology)?, Vec::new());
    for geometry in geometries {
        let mut outline = Outline::default();
        let read = arcs.add_shapes(geometry, &mut outline);
        if arcs.used > POINTS_MAX {
            return Err(format!("its borders have over {POINTS_MAX} points; simplify it, or split it"));
        }
        let own = geometry.get("properties").and_then(Node::entries).unwrap_or_default();
        let all = own.iter().map(|it| (&*it.key, &it.node)).chain(geometry.get("id").map(|id| ("id", id)));
        let properties = all.filter(|(_, node)| !node.is_null()).map(|(key, node)| (key.into(), node.to_json()));
        features.push(Feature { properties: properties.collect(), outline: read.map(|()| outline) });
    }
    let crs = topology.get("crs").or(object.get("crs")).map(|crs| Crs::named(&crs_name(crs)));
    Ok(Layer { features, crs, warnings: Vec::new() })
}

struct Arcs {
    all: Vec<Vec<Coord>>,
    /// How many points have been taken from them.
    used: usize,
}

impl Arcs {
    /// With a `transform`, positions are steps on a grid, each from the one before.
    fn read(topology: &Node) -> Result<Arcs, String> {
        let pair = |node: Option<&Node>| match node.and_then(Node::list) {
            Some([x, y, ..]) => x.number().zip(y.number()).map(Coord::from),
            _ => None,
        };
        let grid = topology.get("transform").map(|it| {
            pair(it.get("scale")).zip(pair(it.get("translate"))).ok_or("its `transform` needs `scale` and `translate`")
        });
        let grid = grid.transpose()?;
        let arc = |arc: &Node| {
            let mut sum = Coord::zero();
            let position = |node: &Node| {
                let written = pair(Some(node));
                sum = sum + written.unwrap_or_default();
                let at =
                    grid.map_or(written, |(by, from)| written.and(Some(from + (sum.x * by.x, sum.y * by.y).into())));
                let at = at.filter(|it| it.x.is_finite() && it.y.is_finite());
                at.ok_or_else(|| format!("line {}: a position of an arc is not two numbers", node.line))
            };
            list(Some(arc), "each arc")?.iter().map(position).collect()
        };
        Ok(Arcs { all: list(topology.get("arcs"), "`arcs`")?.iter().map(arc).collect::<Result<_, _>>()?, used: 0 })
    }

    fn add_shapes(&mut self, geometry: &Node, outline: &mut Outline) -> Result<(), String> {
        match &*type_of(geometry) {
            "polygon" => outline.polygons.push(self.polygon(geometry.get("arcs"))?),
            "multipolygon" => {
                for part in list(geometry.get("arcs"), "a shape's `arcs`")? {
                    outline.polygons.push(self.polygon(Some(part))?);
                }
            }
            "geometrycollection" => {
                list(geometry.get("geometries"), "`geometries`")?
                    .iter()
                    .try_for_each(|it| self.add_shapes(it, outline))?;
            }
            "point" | "multipoint" => outline.other = Some("Point"),
            "linestring" | "multilinestring" => outline.other = Some("LineString"),
            "" => {}
            _ => return Err("its `type` is not one of TopoJSON's".into()),
        }
        Ok(())
    }

    fn polygon(&mut self, rings: Option<&Node>) -> Result<Polygon, String> {
        list(rings, "a polygon's `arcs`")?.iter().map(|ring| self.ring(ring)).collect()
    }

    /// -1 is the first arc backwards, -2 the second, and so on.
    fn ring(&mut self, numbers: &Node) -> Result<Vec<Coord>, String> {
        let mut ring = Vec::new();
        for number in list(Some(numbers), "each ring")? {
            let number =
                number.number().filter(|it| it.fract() == 0.0).ok_or("a ring must list the numbers of arcs")?;
            let at = if number < 0.0 { -number - 1.0 } else { number };
            let arc = self
                .all
                .get(at as usize)
                .ok_or_else(|| format!("it uses arc {}, which the file lacks", number as i64))?;
            self.used += arc.len();
            match number < 0.0 {
                _ if self.used > POINTS_MAX => break,
                true => ring.extend(arc.iter().rev()),
                false => ring.extend(arc),
            }
        }
        Ok(ring)
    }
}
