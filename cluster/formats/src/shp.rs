//! Shapefiles: a `.shp` with the files of the same name beside it, loose or in a zip archive.

use std::io::Cursor;

use geo::Coord;
use shapefile::record::polygon::GenericPolygon;
use shapefile::record::traits::HasXY;
use shapefile::{Shape, ShapeReader};

use crate::layer::FEATURES_MAX;
use crate::{Archive, Crs, Feature, Layer, Outline, damaged, dbf, rings};

/// An index can name one shape many times, so the file's size does not bound these.
const POINTS_MAX: usize = 16_000_000;

/// Reads the `wanted` shapefile of an archive, or its only one.
pub fn read_zipped_shapefile(archive: &mut Archive, wanted: Option<&str>) -> Result<Layer, String> {
    let path = archive.choose(".shp", wanted, "shapefile")?;
    let (shp, stem) = (archive.read(&path)?.unwrap_or_default(), &path[..path.len() - ".shp".len()]);
    read_shapefile(&shp, |ending| {
        let mut paths = archive.ending_in(ending).into_iter();
        let found = paths.find(|it| it[..it.len() - ending.len()].eq_ignore_ascii_case(stem));
        found.map_or(Ok(None), |path| archive.read(&path))
    })
}

/// Reads a shapefile. `beside` gives the file with an ending such as `.dbf`, if there is one.
pub fn read_shapefile(
    shp: &[u8],
    mut beside: impl FnMut(&str) -> Result<Option<Vec<u8>>, String>,
) -> Result<Layer, String> {
    let outlines = read_outlines(shp, beside(".shx")?)?;
    let mut warnings = Vec::new();
    let rows = match beside(".dbf")? {
        Some(bytes) => dbf::read(&bytes, beside(".cpg")?.as_deref(), &mut warnings)?,
        None => return Err("its .dbf is missing; keep the .shp, .shx, .dbf and .prj together".into()),
    };
    if rows.len() != outlines.len() {
        let (shapes, rows) = (outlines.len(), rows.len());
        return Err(format!("it has {shapes} shapes and its .dbf has {rows} rows, so they do not belong together"));
    }
    let prj = beside(".prj")?.filter(|prj| !prj.trim_ascii().is_empty());
    let features =
        rows.into_iter().zip(outlines).filter_map(|(row, outline)| Some(Feature { properties: row?, outline }));
    Ok(Layer { features: features.collect(), crs: prj.as_deref().map(Crs::from_prj), warnings })
}

fn read_outlines(shp: &[u8], shx: Option<Vec<u8>>) -> Result<Vec<Result<Outline, String>>, String> {
    let (mut outlines, mut points) = (Vec::new(), 0);
    let mut add = |shape: Result<Shape, shapefile::Error>| {
        let (outline, size) = outline(shape.map_err(damaged)?);
        points += size;
        outlines.push(outline);
        match points <= POINTS_MAX && outlines.len() <= FEATURES_MAX {
            true => Ok(()),
            false => Err(format!("it has over {POINTS_MAX} points or {FEATURES_MAX} shapes; simplify it, or split it")),
        }
    };
    // After an edit, only the index knows which shapes are live, and in what order.
    match shx {
        Some(shx) => {
            let mut reader = ShapeReader::with_shx(Cursor::new(shp), Cursor::new(shx)).map_err(damaged)?;
            (0..).map_while(|at| reader.read_nth_shape(at)).try_for_each(&mut add)?;
        }
        None => ShapeReader::new(Cursor::new(shp)).map_err(damaged)?.iter_shapes().try_for_each(&mut add)?,
    }
    Ok(outlines)
}

/// A shape, and how many points it took to read.
fn outline(shape: Shape) -> (Result<Outline, String>, usize) {
    let other = |kind, size| (Ok(Outline::of_other(kind)), size);
    match shape {
        Shape::Polygon(polygon) => polygons(&polygon),
        Shape::PolygonM(polygon) => polygons(&polygon),
        Shape::PolygonZ(polygon) => polygons(&polygon),
        Shape::NullShape => (Ok(Outline::default()), 1),
        Shape::Point(_) | Shape::PointM(_) | Shape::PointZ(_) => other("Point", 1),
        Shape::Multipoint(it) => other("MultiPoint", it.points().len()),
        Shape::MultipointM(it) => other("MultiPoint", it.points().len()),
        Shape::MultipointZ(it) => other("MultiPoint", it.points().len()),
        Shape::Polyline(it) => other("LineString", it.parts().len() + it.total_point_count()),
        Shape::PolylineM(it) => other("LineString", it.parts().len() + it.total_point_count()),
        Shape::PolylineZ(it) => other("LineString", it.parts().len() + it.total_point_count()),
        Shape::Multipatch(it) => other("MultiPatch", it.patches().len() + it.total_point_count()),
    }
}

fn polygons<P: HasXY>(polygon: &GenericPolygon<P>) -> (Result<Outline, String>, usize) {
    let coordinates = |points: &[P]| points.iter().map(|it| Coord { x: it.x(), y: it.y() }).collect();
    let rings: Vec<Vec<Coord>> = polygon.rings().iter().map(|ring| coordinates(ring.points())).collect();
    let size = rings.iter().map(|ring| 1 + ring.len()).sum();
    // Larger numbers would overflow the arithmetic that nests the rings.
    match rings.iter().flatten().all(|it| it.x.abs() < 1e12 && it.y.abs() < 1e12) {
        true => (Ok(Outline { polygons: rings::nest(rings), other: None }), size),
        false => (Err("a coordinate is not a number that a map can have".into()), size),
    }
}
