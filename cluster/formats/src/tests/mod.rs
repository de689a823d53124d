mod shapes;
mod systems;
mod tables;

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

fn fixture(name: &str) -> Option<Vec<u8>> {
    std::fs::read(format!("{}/../../tests/maps/{name}", env!("CARGO_MANIFEST_DIR"))).ok()
}

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, String>, part: &str) {
    let message = result.unwrap_err();
    assert!(message.contains(part), "{message:?} does not say {part:?}");
}
