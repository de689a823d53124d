//! A point is a longitude and a latitude that are known to be in range.

use geo::{Bearing, Destination, Haversine};
use serde::{Deserialize, Serialize};

/// A place on Earth, in WGS 84 degrees.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Point {
    lon: f64,
    lat: f64,
}

#[derive(Deserialize)]
struct Unchecked {
    lon: f64,
    lat: f64,
}

impl TryFrom<Unchecked> for Point {
    type Error = BadPoint;

    fn try_from(point: Unchecked) -> Result<Point, BadPoint> {
        Point::new(point.lon, point.lat)
    }
}

impl Point {
    /// Checks that the longitude is within ±180 and the latitude within ±90.
    #[inline]
    pub fn new(lon: f64, lat: f64) -> Result<Point, BadPoint> {
        if lon.abs() <= 180.0 && lat.abs() <= 90.0 { Ok(Point { lon, lat }) } else { Err(BadPoint { lon, lat }) }
    }

    /// Degrees east of Greenwich.
    pub fn lon(self) -> f64 {
        self.lon
    }

    /// Degrees north of the equator.
    pub fn lat(self) -> f64 {
        self.lat
    }

    /// The great-circle distance to another.
    pub fn distance_m(self, other: Point) -> f64 {
        crate::area::distance_m(self.coord(), other.coord())
    }

    /// The point that lies this far away, setting out on a bearing in degrees clockwise from north.
    pub fn moved(self, bearing: f64, metres: f64) -> Point {
        let to = Haversine.destination(self.coord().into(), bearing, metres);
        Point::new(to.x(), to.y()).unwrap_or(self)
    }

    /// The point that lies this far on the way to another, or that one if it is nearer.
    pub fn towards(self, goal: Point, metres: f64) -> Point {
        match self.distance_m(goal) <= metres {
            true => goal,
            false => self.moved(Haversine.bearing(self.coord().into(), goal.coord().into()), metres),
        }
    }

    /// A pole has every longitude, and the antimeridian two.
    pub(crate) fn has_other_names(self) -> bool {
        self.lat.abs() == 90.0 || self.lon.abs() == 180.0
    }

    pub(crate) fn coord(self) -> geo::Coord {
        geo::Coord { x: self.lon, y: self.lat }
    }
}

/// Two numbers that are not a longitude and a latitude.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("{}", cause(*.lon, *.lat))]
pub struct BadPoint {
    lon: f64,
    lat: f64,
}

fn cause(lon: f64, lat: f64) -> String {
    if !lon.is_finite() || !lat.is_finite() {
        "a longitude and a latitude must be finite numbers, in the order lon,lat".into()
    } else if lon.abs() > 360.0 || lat.abs() > 360.0 {
        format!(
            "{lon:?},{lat:?} is not in degrees; it looks like projected metres or feet, \
             so reproject to WGS 84 (EPSG:4326), in the order lon,lat"
        )
    } else if lat.abs() <= 90.0 {
        format!("longitude {lon} is outside -180 to 180; the order is lon,lat")
    } else if lon.abs() <= 90.0 {
        format!("latitude {lat} is outside -90 to 90; the two look swapped, as the order is lon,lat")
    } else {
        format!("latitude {lat} is outside -90 to 90; give WGS 84 degrees, in the order lon,lat")
    }
}
