use geo::Coord;
use serde_json::{Value, json};

use super::{fixture, refused, zipped};
use crate::*;

const SQUARE: &str = "<Polygon><outerBoundaryIs><LinearRing><coordinates>0,0 1,0 1,1 0,0</coordinates></LinearRing>\
                      </outerBoundaryIs></Polygon>";

fn column(layer: &Layer, name: &str) -> Value {
    let value = |feature: &Feature| feature.properties.iter().find(|it| it.0 == name).map(|it| it.1.clone());
    layer.features.iter().map(value).collect()
}

/// The fixture, with one of its parts changed or left out.
fn shapefile(part: &str, change: impl Fn(Vec<u8>) -> Option<Vec<u8>>) -> Result<Layer, String> {
    let read = |ending: &str| {
        fixture(&format!("feet{ending}")).and_then(|it| if ending == part { change(it) } else { Some(it) })
    };
    read_shapefile(&read(".shp").unwrap(), |ending| Ok(read(ending)))
}

fn replaced(mut bytes: Vec<u8>, old: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    let at = bytes.windows(old.len()).position(|it| it == old).unwrap();
    bytes[at..at + new.len()].copy_from_slice(new);
    Some(bytes)
}

#[test]
fn a_deleted_row_takes_its_own_shape_with_it() {
    let layer = shapefile(".dbf", |dbf| replaced(dbf, b" Quai", b"*")).unwrap();
    assert_eq!((column(&layer, "name"), column(&layer, "docks")), (json!(["东岛", "Unbuilt"]), json!([3, 0])));
    assert_eq!(layer.features[0].outline.as_ref().unwrap().polygons.len(), 2);
}

#[test]
fn the_index_gives_the_order_of_shapes_and_may_be_missing() {
    let swap = |shx: Vec<u8>| Some([&shx[..100], &shx[116..], &shx[108..116], &shx[100..108]].concat());
    let parts =
        |layer: Layer| layer.features.into_iter().map(|it| it.outline.unwrap().polygons.len()).collect::<Vec<_>>();
    assert_eq!(parts(shapefile(".shx", swap).unwrap()), [0, 2, 1]);
    assert_eq!(parts(shapefile(".shx", |_| None).unwrap()), [1, 2, 0]);
}

#[test]
fn a_tables_encoding_is_the_named_one_or_a_guess_with_a_warning() {
    let dbf = replaced(fixture("feet.dbf").unwrap(), "Été".as_bytes(), b"\xc9t\xe9  ").unwrap();
    let dbf = replaced(dbf, "东岛".as_bytes(), b"Caf\xe9  ").unwrap();
    for (cpg, name, warnings) in
        [(Some("ANSI 1251"), "Cafй", 0), (Some("88591"), "Café", 0), (Some("UTF-8"), "Café", 1), (None, "Café", 1)]
    {
        let mut said = Vec::new();
        let rows = crate::dbf::read(&dbf, cpg.map(str::as_bytes), &mut said).unwrap();
        assert_eq!((&rows[1].as_ref().unwrap()[0].1, said.len()), (&json!(name), warnings), "{cpg:?}");
    }
    assert_eq!(shapefile(".cpg", |_| None).unwrap().warnings, [""; 0]);
}

#[test]
fn a_shapefile_with_a_part_missing_or_cut_off_says_which() {
    refused(shapefile(".dbf", |_| None), ".dbf is missing");
    refused(shapefile(".dbf", |dbf| Some(dbf[..150].into())), ".dbf is damaged");
    refused(shapefile(".shp", |shp| Some(shp[..300].into())), "damaged or cut off");
    refused(shapefile(".dbf", |dbf| Some([&dbf[..4], &[2], &dbf[5..]].concat())), "3 shapes and its .dbf has 2 rows");
}

#[test]
fn rings_nest_whatever_their_order_and_direction() {
    let square = |low: f64, high: f64| {
        [(low, low), (high, low), (high, high), (low, high), (low, low)].map(Coord::from).to_vec()
    };
    let [sea, lake, isle, far] = [square(0.0, 9.0), square(1.0, 8.0), square(2.0, 7.0), square(20.0, 21.0)];
    let nested = crate::rings::nest(vec![isle.clone(), far.clone(), lake.clone(), sea.clone()]);
    assert_eq!(nested, [vec![sea, lake], vec![isle], vec![far]]);
}

#[test]
fn an_archive_of_several_shapefiles_needs_a_layer() {
    let (shp, dbf) = (fixture("feet.shp").unwrap(), fixture("feet.dbf").unwrap());
    let zip = zipped(&[("a/Zones.shp", &shp), ("a/zones.DBF", &dbf), ("b/roads.shp", b"")]);
    let read = |layer| read_zipped_shapefile(&mut Archive::open(&zip).unwrap(), layer);
    refused(read(None), "2 shapefiles; name one as `layer`: `Zones`, `roads`");
    refused(read(Some("parks")), "no shapefile `parks`");
    for layer in ["zones", "Zones.shp", "a/Zones"] {
        assert_eq!(read(Some(layer)).unwrap().features.len(), 3);
    }
}

#[test]
fn kml_gives_folders_and_data_in_its_declared_encoding() {
    let shape = SQUARE.replace("0,0 1,0", "\n 0, 0, 5\n\t1 ,0");
    let kml = format!(
        "<?xml version='1.0' encoding='ISO-8859-1'?><k:kml><Folder><name>North</name><Placemark id='p1'>\
         <name><![CDATA[Caf~]]> &amp; bar</name><ExtendedData><Data name='tel'><value>01</value></Data></ExtendedData>\
         <MultiGeometry><Point/>{shape}</MultiGeometry></Placemark></Folder><NetworkLink/></k:kml>"
    );
    let layer = read_kml(&replaced(kml.into_bytes(), b"~", b"\xe9").unwrap()).unwrap();
    let read = ["name", "tel", "id", "folder"].map(|name| column(&layer, name)[0].clone());
    assert_eq!(read, ["Café & bar", "01", "p1", "North"]);
    assert_eq!(layer.features[0].outline.as_ref().unwrap().polygons[0][0][1], Coord { x: 1.0, y: 0.0 });
    assert_eq!(layer.warnings, ["its links to other maps are not followed"]);
}

#[test]
fn kml_is_read_in_any_case() {
    let kml = format!("<Placemark><MultiGeometry>{SQUARE}</MultiGeometry></Placemark>");
    let outline = |kml: &str| read_kml(kml.as_bytes()).unwrap().features.remove(0).outline.unwrap();
    assert_eq!(outline(&kml.to_lowercase()), outline(&kml));
}

#[test]
fn bad_kml_says_why() {
    refused(read_kml(b"<gpx/>"), "<gpx>");
    refused(read_kml(b"<kml/>\n<?xml version='1.0'?><kml/>"), "line 2: a second document");
    refused(read_kml(b"<kml><NetworkLink/></kml>"), "only links");
    refused(read_kml(b"<kml>\n<Folder></kml>"), "line 2");
    refused(read_kml(b"<!DOCTYPE kml [<!ENTITY a 'b'>]><kml>&a;</kml>"), "unknown entity");
    refused(read_kml("<kml>".repeat(300).as_bytes()), "nested over 256 deep");
    let commas = format!("<Placemark>{}</Placemark>", SQUARE.replace("1,1", "1,5,1,5"));
    refused(read_kml(commas.as_bytes()).unwrap().features.remove(0).outline, "`1,5,1,5` is not a position");
}

#[test]
fn wkt_is_read_in_its_dialects_and_never_in_part() {
    let plain = read_wkt("POLYGON((0 0, 1 0, 1 1, 0 0))").unwrap().0;
    for cell in [
        " polygon z ((0 0 5,1 0 5,1 1 5,0 0 5)) ",
        "POLYGON ((0 0 5,1 0 5,1 1 5,0 0 5))",
        "POLYGON\u{a0}\n((0\u{a0}0, 1 0, 1 1, 0 0))",
        "SRID=4326;MultiPolygon(((0 0, 1e0 0, +1 1.0, 0 0)))",
        "GEOMETRYCOLLECTION(POLYGON((0 0, 1 0, 1 1, 0 0)))",
    ] {
        assert_eq!((is_wkt_area(cell), read_wkt(cell).unwrap().0), (true, plain.clone()), "{cell}");
    }
    assert!(!is_wkt_area("Polygon Street (north)") && !is_wkt_area("POINT(1 2)"));
    refused(read_wkt("POLYGON((0 0, 1 0, 1 1, 0 0)), POLYGON((5 5, 6 5, 6 6, 5 5))"), "more after");
    refused(read_wkt("POLYGON((0,5 0,5, 1,5 0,5, 1,5 1,5))"), "cannot be read");
    refused(read_wkt(&format!("POLYGON(({}", "0 0,".repeat(9000))[..32_767]), "cut off");
    refused(read_wkt(&"GEOMETRYCOLLECTION(".repeat(99)), "nested over 16");
}
