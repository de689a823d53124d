//! The tracks and routes of a GPX file, of any version. All but their names, points and times is passed over.

use geo::Coord;
use jiff::Timestamp;

use crate::Element;

/// A track or a route.
pub struct Track {
    /// Its name, which may be empty.
    pub name: String,
    /// Each point, with its time if it has one.
    pub points: Vec<(Coord, Option<Timestamp>)>,
}

/// Reads every track and route that has a point.
pub fn read_gpx(bytes: &[u8]) -> Result<Vec<Track>, String> {
    let root = Element::parse(bytes)?;
    if !root.name.eq_ignore_ascii_case("gpx") {
        return Err("it is not GPX, which starts with <gpx>".into());
    }
    let mut tracks = Vec::new();
    for (track, number) in named(&root, &["trk", "rte"]).zip(1..) {
        let points = named(track, &["trkseg"]).chain([track]).flat_map(|part| named(part, &["trkpt", "rtept"]));
        let read = |(it, nth)| point(it).map_err(|cause| format!("point {nth} of track {number}: {cause}"));
        let points = points.zip(1..).map(read).collect::<Result<Vec<_>, _>>()?;
        if !points.is_empty() {
            tracks.push(Track { name: text(track, &["name"]).into(), points });
        }
    }
    if tracks.is_empty() { Err("it has no track or route with a point in it".into()) } else { Ok(tracks) }
}

fn named<'a>(parent: &'a Element, names: &'a [&str]) -> impl Iterator<Item = &'a Element> {
    parent.children.iter().filter(|child| names.iter().any(|name| child.name.eq_ignore_ascii_case(name)))
}

fn text<'a>(parent: &'a Element, names: &'a [&str]) -> &'a str {
    named(parent, names).next().map_or("", |child| child.text.trim())
}

fn point(element: &Element) -> Result<(Coord, Option<Timestamp>), String> {
    let number = |name: &str| {
        let given = element.attribute(name).or_else(|| element.attribute(&name.to_uppercase()));
        let given = given.ok_or_else(|| format!("it has no `{name}`"))?;
        given.trim().replace(',', ".").parse().map_err(|_| format!("its `{name}` is `{given}`, which is not a number"))
    };
    let place = Coord { x: number("lon")?, y: number("lat")? };
    // GPX's times are in UTC, whether or not they say so.
    let given = text(element, &["time"]);
    match given.parse().or_else(|_| format!("{given}Z").parse()) {
        Err(_) if !given.is_empty() => Err(format!("the time `{given}` is not of the form 2030-05-01T10:00:00Z")),
        time => Ok((place, time.ok())),
    }
}
