//! Other programs' formats for maps, tracks and tables, and the archives and XML that hold them.
//!
//! Each reader gives plain data, or a sentence that says what is wrong with the file. Nothing here does I/O, repairs a
//! polygon or knows of a network.

mod archive;
mod crs;
mod dbf;
mod encoding;
mod gpx;
mod kml;
mod layer;
mod rings;
mod shown;
mod shp;
#[cfg(test)]
mod tests;
mod well_known;
mod workbook;
mod xml;

pub use archive::{Archive, damaged};
pub use crs::Crs;
pub use encoding::guess_encoding;
pub use gpx::{Track, read_gpx};
pub use kml::{read_kml, read_kmz};
pub use layer::{Feature, Layer, Outline, Polygon, choose};
pub use shp::{read_shapefile, read_zipped_shapefile};
pub use well_known::{is_wkt_area, read_wkt};
pub use workbook::{Cell, read_workbook};
pub use xml::Element;
