//! Reads the tracks and routes of GPX files, of any version. All but their names, points and times is passed over.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use jiff::Timestamp;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use wardroom_live::{ENTITY_BYTES_MAX, check_entity};
use wardroom_space::Point;

use super::Step;

const DEPTH_MAX: usize = 256;

#[derive(Default)]
struct Track {
    name: String,
    points: Vec<(Point, Option<Timestamp>)>,
}

/// Every track's points, by their time from its start. Where a point has no time, the way to it is walked at `speed`.
pub(super) fn read(files: &[PathBuf], speed: f64) -> anyhow::Result<Vec<Step>> {
    let (mut steps, mut names, mut uses) = (Vec::new(), HashSet::new(), HashMap::new());
    for file in files {
        let tracks =
            tracks(&crate::cli::network::read(file)?).with_context(|| format!("cannot play {}", file.display()))?;
        for Track { name, points } in tracks {
            let name = entity_name(&name, file);
            let numbers = uses.entry(name.clone()).or_insert(1_u32..);
            let mut numbered = numbers.map(|n| if n == 1 { name.clone() } else { format!("{name}-{n}") });
            let entity = numbered.find(|name| names.insert(name.clone())).unwrap_or_default();
            let (mut at, mut last, mut start) = (0_u64, None::<Point>, None);
            for (point, time) in points {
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

fn point(element: &BytesStart<'_>) -> anyhow::Result<Point> {
    let number = |name: &str| {
        let given = element.attributes().flatten().find(|it| it.key.as_ref().eq_ignore_ascii_case(name));
        let text = given.with_context(|| format!("a point has no `{name}`"))?.value.into_owned();
        text.trim()
            .replace(',', ".")
            .parse()
            .map_err(|_| anyhow!("a point's `{name}` is `{text}`, which is not a number"))
    };
    Ok(Point::new(number("lon")?, number("lat")?)?)
}

/// GPX's times are in UTC, whether or not they say so.
fn time(text: &str) -> anyhow::Result<Option<Timestamp>> {
    let read = text.parse().or_else(|_| format!("{text}Z").parse()).ok();
    ensure!(read.is_some() || text.is_empty(), "the time `{text}` is not of the form 2030-05-01T10:00:00Z");
    Ok(read)
}

fn tracks(bytes: &[u8]) -> anyhow::Result<Vec<Track>> {
    let source = wardroom_documents::markup(bytes, &mut Vec::new()).map_err(anyhow::Error::msg)?;
    let (mut reader, mut tracks) = (Reader::from_str(&source), Vec::<Track>::new());
    // The elements that are open, and the text of the innermost so far.
    let (mut open, mut words) = (Vec::<String>::new(), String::new());
    reader.config_mut().expand_empty_elements = true;
    let mut read = |reader: &mut Reader<&[u8]>| loop {
        match reader.read_event()? {
            Event::Start(element) => {
                let name = element.local_name().as_ref().to_lowercase();
                ensure!(!open.is_empty() || name == "gpx", "it is not GPX, which starts with <gpx>");
                ensure!(open.len() < DEPTH_MAX, "it is nested over {DEPTH_MAX} deep");
                match (&*name, tracks.last_mut()) {
                    ("trk" | "rte", _) => tracks.push(Track::default()),
                    ("trkpt" | "rtept", Some(track)) => track.points.push((point(&element)?, None)),
                    _ => {}
                }
                open.push(name);
                words.clear();
            }
            Event::Text(text) => words.push_str(&text),
            Event::CData(text) => words.push_str(&text),
            Event::GeneralRef(name) => words.push_str(&quick_xml::escape::unescape(&format!("&{};", &*name))?),
            Event::End(_) => match (open.pop().as_deref(), open.last().map(String::as_str), tracks.last_mut()) {
                (Some("name"), Some("trk" | "rte"), Some(track)) => track.name.clone_from(&words),
                (Some("time"), Some("trkpt" | "rtept"), Some(Track { points, .. })) if !points.is_empty() => {
                    let last = points.len() - 1;
                    points[last].1 = time(words.trim())?;
                }
                _ => {}
            },
            Event::Eof => {
                return open.last().map_or(Ok(()), |name| Err(anyhow!("it ends inside <{name}>; is it whole?")));
            }
            _ => {}
        }
    };
    read(&mut reader).map_err(|fault: anyhow::Error| {
        let read = source.as_bytes().iter().take(reader.buffer_position() as usize);
        anyhow!("line {}: {fault}", read.filter(|&&byte| byte == b'\n').count() + 1)
    })?;
    tracks.retain(|track| !track.points.is_empty());
    ensure!(!tracks.is_empty(), "it has no track or route with a point in it");
    Ok(tracks)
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
    fn a_fault_is_named_with_its_line() {
        for (gpx, cause) in [
            ("<kml/>", "line 1: it is not GPX"),
            ("<gpx>\n<trk><trkpt lat='1'/>", "line 2: a point has no `lon`"),
            ("<gpx><trk><trkpt lat='100' lon='1'/>", "look swapped"),
            ("<gpx><trk><trkpt lat='1' lon='1'><time>noon</time>", "`noon` is not of the form"),
            ("<gpx><trk><trkpt lat='1' lon='1'/>", "ends inside <trk>"),
            ("<gpx><wpt lat='1' lon='1'/></gpx>", "no track or route"),
        ] {
            let fault = format!("{:#}", steps(gpx.as_bytes()).unwrap_err());
            assert!(fault.contains(cause), "{fault}");
        }
    }
}
