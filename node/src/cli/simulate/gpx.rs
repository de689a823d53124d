//! Turns the tracks of GPX files into the steps of entities.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error};
use wardroom_formats::{Track, read_gpx};
use wardroom_live::{ENTITY_BYTES_MAX, check_entity};
use wardroom_space::Point;

use super::Step;

/// Every track's points, by their time from its start. Where a point has no time, the way to it is walked at `speed`.
pub(super) fn read(files: &[PathBuf], speed: f64) -> anyhow::Result<Vec<Step>> {
    let (mut steps, mut names, mut uses) = (Vec::new(), HashSet::new(), HashMap::new());
    for file in files {
        let unplayable = || format!("cannot play {}", file.display());
        let tracks = read_gpx(&crate::cli::network::read(file)?).map_err(Error::msg).with_context(unplayable)?;
        for Track { name, points } in tracks {
            let name = entity_name(&name, file);
            let numbers = uses.entry(name.clone()).or_insert(1_u32..);
            let mut numbered = numbers.map(|n| if n == 1 { name.clone() } else { format!("{name}-{n}") });
            let entity = numbered.find(|name| names.insert(name.clone())).unwrap_or_default();
            let (mut at, mut last, mut start) = (0_u64, None::<Point>, None);
            for (place, time) in points {
                let point = Point::new(place.x, place.y).with_context(unplayable)?;
                let timed = time.map(|time| time.as_millisecond()).map(|ms| ms - *start.get_or_insert(ms - at as i64));
                let walked = last.map_or(0, |last| at + (last.distance_m(point) / speed * 1000.0).ceil() as u64);
                let next = timed.map_or(walked, |ms| ms.max(0) as u64);
                // Receivers repeat points, and sometimes step back in time. A node would only drop those.
                if last.is_none() || next > at {
                    (at, last) = (next, Some(point));
                    steps.push(Step { at, entity: entity.clone(), point });
                }
            }
        }
    }
    steps.sort_by_key(|step| step.at);
    Ok(steps)
}

fn entity_name(name: &str, file: &Path) -> String {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let plain = |name: &str| {
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
        name[..name.floor_char_boundary(ENTITY_BYTES_MAX - 8)].to_owned()
    };
    [plain(name), plain(&stem)].into_iter().find(|name| check_entity(name).is_ok()).unwrap_or_else(|| "track".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(gpx: &[u8]) -> anyhow::Result<Vec<(u64, String, f64)>> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("ride.gpx");
        std::fs::write(&file, gpx).unwrap();
        Ok(read(&[file], 10.0)?.into_iter().map(|step| (step.at, step.entity, step.point.lat())).collect())
    }

    #[test]
    fn tracks_start_together_and_points_with_no_time_are_walked_to() {
        let gpx = r#"<?xml version="1.0"?>
            <g:gpx xmlns:g="x"><g:metadata><g:name>Not this</g:name><g:time>never</g:time></g:metadata>
              <g:wpt lat="9" lon="9"/>
              <g:trk><g:name>Vélo &amp; <![CDATA[van]]></g:name>
                <g:trkseg><g:trkpt lat="50" lon="10"><g:time>2020-01-01T10:00:00+01:00</g:time><g:name>x</g:name></g:trkpt>
                  <g:trkpt lat="51" lon="10"><g:time>2020-01-01T09:00:00Z</g:time></g:trkpt></g:trkseg>
                <g:trkseg><g:trkpt lon='10' lat=' 50,5 '><g:time> 2020-01-01T09:00:20.5 </g:time></g:trkpt></g:trkseg></g:trk>
              <g:rte><g:rtept lat="1" lon="0"/><g:rtept lat="1.001" lon="0"/></g:rte>
              <g:rte><g:rtept lat="2" lon="0"/></g:rte>
            </g:gpx>"#;
        let expected = [
            (0, "Vélo & van", 50.0),
            (0, "ride", 1.0),
            (0, "ride-2", 2.0),
            (11_120, "ride", 1.001),
            (20_500, "Vélo & van", 50.5),
        ];
        let wide: Vec<_> = "\u{feff}".encode_utf16().chain(gpx.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        for bytes in [gpx.as_bytes(), &wide] {
            assert_eq!(steps(bytes).unwrap(), expected.map(|(at, name, lat)| (at, name.to_owned(), lat)));
        }
    }

    #[test]
    fn a_fault_is_named() {
        let track = |points: &str| format!("<gpx><trk><trkseg>{points}</trkseg></trk></gpx>");
        for (gpx, cause) in [
            ("<kml/>".into(), "it is not GPX"),
            (track("<trkpt lat='1' lon='1'/><trkpt lat='1'/>"), "point 2 of track 1: it has no `lon`"),
            (track("<trkpt lat='100' lon='1'/>"), "look swapped"),
            (track("<trkpt lat='1' lon='1'><time>noon</time></trkpt>"), "`noon` is not of the form"),
            ("<gpx>\n<trk><trkpt lat='1' lon='1'/>".into(), "line 2: it ends early"),
            ("<gpx><wpt lat='1' lon='1'/></gpx>".into(), "no track or route"),
        ] {
            let fault = format!("{:#}", steps(gpx.as_bytes()).unwrap_err());
            assert!(fault.contains(cause), "{fault}");
        }
    }
}
