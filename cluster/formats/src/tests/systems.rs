use geo::{Coord, Distance, Haversine, Point};

use super::{fixture, refused};
use crate::Crs;

/// PROJ may pick another of a datum's published shifts, and those differ by several metres.
const OFF_MAX_M: f64 = 15.0;

/// For each line of a table, its code and how far off its place comes out, by that code and by each form of its `.prj`.
fn errors_m(table: &str) -> impl Iterator<Item = (&str, [Result<f64, String>; 3])> {
    table.lines().map(|line| {
        let cells: Vec<_> = line.split('\t').collect();
        let [lon, lat, x, y] = [1, 2, 3, 4].map(|at| cells[at].parse().unwrap());
        let off = |crs: Crs| {
            let found = crs.to_degrees(vec![vec![Coord { x, y }]])?[0][0];
            Ok(Haversine.distance(found.into(), Point::new(lon, lat)))
        };
        let [esri, gdal] = [5, 6].map(|at| Crs::from_prj(cells[at].as_bytes()));
        (cells[0], [Crs::named(cells[0]), esri, gdal].map(|crs| crs.and_then(off)))
    })
}

#[test]
fn common_systems_agree_with_proj_by_code_and_by_prj() {
    let table = String::from_utf8(fixture("systems.tsv").unwrap()).unwrap();
    let is_right = |off: &Result<f64, String>| off.as_ref().is_ok_and(|&metres| metres < OFF_MAX_M);
    let (right, wrong): (Vec<_>, Vec<_>) = errors_m(&table).partition(|(_, offs)| offs.iter().all(is_right));
    assert_eq!((wrong, right.len()), (Vec::new(), 30));
}

#[test]
#[ignore = "reads a longer table of the same form, which WARDROOM_TEST_SYSTEMS names"]
fn other_systems_are_near_or_refused() {
    let table = std::fs::read_to_string(std::env::var("WARDROOM_TEST_SYSTEMS").unwrap()).unwrap();
    let all: Vec<_> = errors_m(&table).collect();
    for (way, by) in ["code", "Esri's .prj", "GDAL's .prj"].into_iter().enumerate() {
        let read: Vec<_> =
            all.iter().filter_map(|(code, offs)| Some((code, offs[way].clone().ok()?.round()))).collect();
        let far: Vec<_> = read.iter().filter(|(_, metres)| *metres > OFF_MAX_M).collect();
        println!("by {by}: {} of {} are read, and {} are far: {far:?}", read.len(), all.len(), far.len());
        assert!(far.len() * 20 < read.len());
    }
}

#[test]
fn a_system_that_cannot_be_placed_is_refused() {
    refused(Crs::named("EPSG:4267"), "no known shift");
    refused(Crs::named("EPSG:3148"), "no known shift");
    refused(Crs::named("EPSG:5513"), "not a known one");
    refused(Crs::named("EPSG:99999"), "EPSG:99999, is not a known one");
    refused(Crs::named("EPSG:4978"), "not a known one");
    refused(Crs::named("EPSG:4807"), "not a known one");
    refused(Crs::named("my grid 2263"), "`my grid 2263`");
    refused(Crs::from_prj("A[".repeat(1000).as_bytes()), ".prj cannot be read");
    let prj = String::from_utf8(fixture("feet.prj").unwrap()).unwrap();
    refused(Crs::from_prj(prj.replace("6378137.0", "6378206.4").as_bytes()), "no known shift");
    let in_degrees = vec![vec![Coord { x: 10.0, y: 50.0 }]];
    refused(Crs::named("900913").unwrap().to_degrees(in_degrees), "look like degrees");
}

#[test]
fn a_system_of_heights_is_passed_over() {
    let place = |crs: Result<Crs, String>| crs.unwrap().to_degrees(vec![vec![Coord { x: 98e4, y: 2e5 }]]).unwrap();
    for name in ["EPSG:2263+6360", "urn:ogc:def:crs,crs:EPSG::2263,crs:EPSG::6360", "http://a.test/epsg/2263/proj4/"] {
        assert_eq!(place(Crs::named(name)), place(Crs::named("2263")), "{name}");
    }
    let prj = fixture("feet.prj").unwrap();
    let compound = [prj.trim_ascii(), br#",VERTCS["h",VDATUM["d"],UNIT["Meter",1.0]]"#].concat();
    assert_eq!(place(Crs::from_prj(&compound)), place(Crs::from_prj(&prj)));
}

#[test]
fn a_long_edge_bends_alike_in_both_directions() {
    let ends = vec![Coord { x: 400_000.0, y: 5_500_000.0 }, Coord { x: 500_000.0, y: 5_500_000.0 }];
    let ring = Crs::named("EPSG:32632").unwrap().to_degrees(vec![ends]).unwrap().remove(0);
    let (there, back) = ring[1..].split_at(ring.len() / 2 - 1);
    assert!(there.len() > 5 && there.iter().eq(back[1..].iter().rev()), "{ring:?}");
}
