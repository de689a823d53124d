//! The stored form of an area: each ring is its coordinates' bits, 16 bytes a vertex.
//!
//! Reading checks what the indexes rely on, but trusts that rings do not cross.

use geo::Coord;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

use super::{Area, Form, Ring, Shape};
use crate::Point;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored {
    Circle { centre: Point, radius_m: f64 },
    Polygons(Vec<Vec<ByteBuf>>),
}

impl Serialize for Area {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.form() {
            &Form::Circle { centre, radius_m } => Stored::Circle { centre, radius_m },
            Form::Polygons(shapes) => {
                Stored::Polygons(shapes.iter().map(|shape| shape.rings().map(pack).collect()).collect())
            }
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Area {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Area, D::Error> {
        match Stored::deserialize(deserializer)? {
            Stored::Circle { centre, radius_m } => Area::circle(centre, radius_m),
            Stored::Polygons(polygons) => {
                polygons.into_iter().map(unpack_shape).collect::<Option<_>>().and_then(Area::polygons)
            }
        }
        .ok_or_else(|| D::Error::custom("a stored area is damaged"))
    }
}

fn pack(ring: &[Coord]) -> ByteBuf {
    ByteBuf::from(ring.iter().flat_map(|point| [point.x, point.y]).flat_map(f64::to_le_bytes).collect::<Vec<u8>>())
}

fn unpack_shape(rings: Vec<ByteBuf>) -> Option<Shape> {
    let rings: Vec<Ring> = rings.iter().map(|bytes| unpack_ring(bytes)).collect::<Option<_>>()?;
    (!rings.is_empty()).then(|| Shape::new(&rings))
}

fn unpack_ring(bytes: &[u8]) -> Option<Ring> {
    let (pairs, _) = bytes.as_chunks::<8>().0.as_chunks::<2>();
    let point = |&[x, y]: &[[u8; 8]; 2]| Point::new(f64::from_le_bytes(x), f64::from_le_bytes(y)).ok();
    let ring: Ring = pairs.iter().map(|pair| point(pair).map(Point::coord)).collect::<Option<_>>()?;
    (bytes.len().is_multiple_of(16) && ring.len() >= 4 && ring.first() == ring.last()).then_some(ring)
}
