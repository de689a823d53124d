//! One map in each format. The files are in `tests/maps`.

use crate::testing::*;
use crate::*;

/// The fixtures, less the files that end so.
struct Without(&'static str);
const ALL: Without = Without("nothing");

impl Files for Without {
    fn read(&self, path: &str) -> Result<Vec<u8>, String> {
        let bytes = std::fs::read(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/maps").join(path));
        bytes.ok().filter(|_| !path.ends_with(self.0)).ok_or("no such file".into())
    }

    fn documents(&self, path: &str) -> Result<Documents, String> {
        NoFiles.documents(path)
    }
}

fn each(keys: &str) -> String {
    format!("network: n\ncommunities: [{{each: {{{keys}}}, context: '{{{{ name }}}}'}}]")
}

/// The communities at a place in each part of the map, and outside it.
fn probes(network: &Network) -> [String; 5] {
    [(-74.019, 40.701), (-74.0165, 40.705), (-74.015, 40.705), (-74.0099, 40.709), (-73.9999, 40.705)].map(
        |(lon, lat)| {
            let holds = |it: &&Community| it.area.as_ref().is_some_and(|area| area.covers(at(lon, lat)));
            network.communities.iter().filter(holds).map(|it| &*it.id).collect()
        },
    )
}

#[test]
fn every_format_gives_the_same_places() {
    for file in [
        "zones.geojson",
        "mercator.geojson",
        "feet.shp",
        "feet.zip",
        "zones.kml",
        "zones.kmz",
        "zones.topojson",
        "zones.csv",
    ] {
        let Loaded { network, warnings, .. } =
            accepted_with(&each(&format!("file: {file}, id: code, name: name")), &ALL);
        let names: Vec<_> = network.communities.iter().map(|it| (&*it.id, &*it.name)).collect();
        assert_eq!(names, [("007", "Quai d'Été"), ("12", "东岛")], "{file}");
        assert_eq!(probes(&network), ["007", "", "12", "12", ""], "{file}");
        let is_skip = |it: &String| it.contains("(`Unbuilt`)") && it.contains("it has no");
        assert!(warnings.len() == 1 && is_skip(&warnings[0]), "{file}: {warnings:?}");

        let one = format!("network: n\ncommunities: [{{id: c, area: {{file: {file}, where: {{docks: 3}}}}}}]");
        assert_eq!(probes(&accepted_with(&one, &ALL).network), ["", "", "c", "c", ""], "{file}");
    }
}

#[test]
fn a_shapefiles_parts_may_end_in_any_letter_case() {
    struct Renamed;
    impl Files for Renamed {
        fn read(&self, path: &str) -> Result<Vec<u8>, String> {
            let is_there = ["feet.SHP", "feet.Dbf", "feet.pRJ", "feet.CPG"].contains(&path);
            ALL.read(&if is_there { path.to_lowercase() } else { "nothing".into() })
        }

        fn documents(&self, path: &str) -> Result<Documents, String> {
            NoFiles.documents(path)
        }
    }
    let read =
        |file, files: &dyn Files| load(each(&format!("file: {file}, id: code")).as_bytes(), files).unwrap().network;
    assert!(read("feet.SHP", &Renamed) == read("feet.shp", &ALL));
}

#[test]
fn crs_says_what_a_file_does_not() {
    assert_says(&refused_with(&each("file: feet.shp"), &Without(".prj")), "name their system, as in `crs: EPSG:2263`");
    let named = accepted_with(&each("file: feet.shp, id: code, crs: 2263"), &Without(".prj"));
    assert_eq!(probes(&named.network), ["007", "", "12", "12", ""]);
    let cell =
        "name;shape\na;\"SRID=3857;POLYGON((-8240000 4960000,-8230000 4960000,-8230000 4980000,-8240000 4980000))\"";
    assert_eq!(probes(&accepted_with(&each("file: a.csv"), &[("a.csv", cell)]).network), ["a"; 5]);
}

#[test]
fn rows_of_one_id_join_their_borders() {
    let rows = "name,wkt\na,\"POLYGON((0 0,1 0,1 1))\"\na,\"POLYGON((5 5,6 5,6 6))\"\nb,POINT(1 1)";
    let Loaded { network, warnings, .. } = accepted_with(&each("file: a.csv"), &[("a.csv", rows)]);
    assert!([at(0.9, 0.1), at(5.9, 5.1)].iter().all(|&it| network.communities[0].area.as_ref().unwrap().covers(it)));
    assert_says(&warnings.join("\n"), "skipped line 4 (`b`) of a.csv: a Point has no area");
}

#[test]
fn a_table_whose_places_are_not_read_says_so() {
    for rows in [
        "name;geom\na;POINT(1 1)",
        "name;shape\na;0101000000000000000000F03F000000000000F03F",
        "name;shape\na;MULTISURFACE (((0 0,1 0,1 1,0 0)))",
        "name;shape\na;\"{\"\"coordinates\"\": []}\"",
    ] {
        assert_says(&refused_with(&each("file: a.csv"), &[("a.csv", rows)]), "which is not WKT");
    }
    let warnings = accepted_with(&each("file: a.csv"), &[("a.csv", "name,X,Y\na,1,2")]).warnings;
    assert_says(&warnings.join("\n"), "`x` and `y` of a.csv make no areas");
    let sites = accepted_with(&each("file: a.csv, radius_m: 9"), &[("a.csv", "name,经度,纬度,geom\na,1,2,POINT(1 2)")]);
    assert_eq!(sites.network.communities[0].area, Area::circle(at(1.0, 2.0), 9.0));
}

#[test]
fn a_workbook_gives_sites() {
    let loaded = accepted_with(&each("file: sites.xlsx, layer: Shops, radius_m: reach"), &ALL);
    let sites: Vec<_> = loaded.network.communities.iter().map(|it| (&*it.id, it.area.clone())).collect();
    assert_eq!(
        sites,
        [("007", Area::circle(at(-74.015, 40.705), 1250.125)), ("A1", Area::circle(at(-73.95, 40.75), 800.0))]
    );
    let planned = "network: n\ncommunities: [{each: {file: sites.xlsx, layer: Planned, radius_m: reach}}]";
    assert_says(&refused_with(planned, &ALL), "line 3 (`x`) of sites.xlsx: `lon`: `#N/A`");
}

#[test]
fn a_merged_cell_counts_for_each_row_and_column_that_it_covers() {
    let entry = "each: {file: dressed.xlsx, layer: Merged, where: {region: North}}, context: '{{ saturday }}'";
    let network = accepted_with(&format!("network: n\ncommunities: [{{{entry}}}]"), &ALL).network.to_json();
    assert_eq!(
        network["communities"],
        serde_json::json!([{"id": "a", "context": "9-12"}, {"id": "b", "context": "8-18"}])
    );
}

#[test]
fn what_cannot_be_read_says_why() {
    for (keys, part) in [
        ("file: feet.dbf", "name the shapefile's .shp"),
        ("file: zones.kml, layer: zones", "`layer` applies only"),
        ("file: zones.topojson, layer: roads", "no TopoJSON object `roads`, but has `zones`"),
        ("file: zones.kml, crs: mine", "`mine`, is not a known one"),
        ("file: sites.xlsx, layer: Shops, crs: 2263", "applies only to polygons"),
    ] {
        assert_says(&refused_with(&each(keys), &ALL), part);
    }
    let topology = |arcs: &str| {
        format!(
            r#"{{"type": "Topology", "arcs": [[[0,0],[1,0],[1,1]]], "objects": {{"a": {{"type": "Polygon", "arcs": {arcs}}}}}}}"#
        )
    };
    for (file, text, part) in [
        ("a", " ", "empty"),
        ("a", "PK\u{3}\u{4}", "damaged"),
        ("a", "SQLite format 3", "GeoPackage"),
        ("a", &topology("[[-2]]"), "arc -2, which the file lacks"),
        ("a", &topology("[0]"), "each ring as a list"),
        ("a.csv", "a;b\nPOLYGON((0 0,1 0,1 1));POLYGON((0 0,1 0,1 1))", "`a` and `b` both hold polygons"),
    ] {
        assert_says(&refused_with(&format!("network: n\narea: {{file: {file}}}"), &[(file, text)]), part);
    }
}

#[test]
#[ignore = "reads New York's taxi zones and their probes, from the folder that WARDROOM_TEST_GEO names"]
fn new_yorks_shapefile_routes_as_its_geojson_does() {
    /// The two files' datums are this far apart.
    const DATUM_M: f64 = 2.0;
    let folder = std::env::var("WARDROOM_TEST_GEO").unwrap();
    let [feet, degrees] = ["nyc_taxi_zones_shp/taxi_zones.shp", "nyc_taxi_zones.geojson"].map(|file| {
        let source = format!("network: n\ncommunities: [{{each: {{file: '{folder}/{file}', name: zone}}}}]");
        Atlas::new(load(source.as_bytes(), &ALL).unwrap().network.into())
    });
    let room = |atlas: &Atlas, point| {
        let route = atlas.shortlist(Place::Point(point), &|_| true).and_then(|it| it.choose(None));
        route.ok().map(|route| atlas.path(route.room).to_string())
    };
    let probes = csv::Reader::from_path(format!("{folder}/nyc_taxi_zones.probes.csv")).unwrap().into_deserialize();
    let probes: Vec<Point> = probes.map(Result::unwrap).map(|(lon, lat, _): (f64, f64, String)| at(lon, lat)).collect();
    let others: Vec<_> = probes.iter().filter(|&&it| room(&feet, it) != room(&degrees, it)).collect();
    println!("{} of {} probes land elsewhere", others.len(), probes.len());
    for &probe in others {
        let mut around = (0..36).map(|step| room(&degrees, probe.moved(f64::from(step) * 10.0, DATUM_M)));
        assert!(around.any(|it| it == room(&feet, probe)), "{probe:?}");
    }
    assert!(probes.iter().filter(|&&it| room(&feet, it).is_some()).count() > 1000);
}
