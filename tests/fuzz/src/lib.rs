//! Feeds any bytes to the decoders and importers. Each must take them or refuse them, and never panic.
//!
//! `inputs/TARGET` holds what the fuzzer starts from: `good-…` files, which must be taken, and `found-…` ones, which once
//! broke something.

use std::io::{Cursor, Write};

use wardroom_live::{Entry, Replay};
use wardroom_models::SseDecoder;
use wardroom_space::{Atlas, Documents, Files, Loaded, NoFiles, Place, Point, load};
use zip::CompressionMethod::Stored;
use zip::write::{SimpleFileOptions, ZipWriter};

/// Returns whether the bytes were taken.
pub type Target = fn(&[u8]) -> bool;

/// Every target, by name.
pub const TARGETS: [(&str, Target); 13] = [
    ("network", |bytes| network(bytes, &NoFiles)),
    ("map", |bytes| entries("file: a", "a", bytes)),
    ("table", table),
    ("shapefile", |bytes| entries("file: a", "a", &zipped(&["a.shp", "a.shx", "a.dbf", "a.cpg", "a.prj"], bytes))),
    ("kmz", |bytes| entries("file: a", "a", &zipped(&["doc.kml", "files/a.kml"], bytes))),
    ("workbook", |bytes| entries("file: a, radius_m: 99", "a", &zipped(&WORKBOOK, bytes))),
    ("cases", |bytes| wardroom_space::cases::load(bytes).is_ok()),
    ("gpx", |bytes| wardroom_formats::read_gpx(bytes).is_ok()),
    ("document", |bytes| document("a.html", bytes) | document("a.csv", bytes) | document("a.md", bytes)),
    ("docx", |bytes| document("a.docx", &zipped(&DOCX, bytes))),
    ("stream", stream),
    ("recording", recording),
    ("backup", backup),
];

/// Parts an input into the files of an archive, since a changed byte of a real one would only break its checksum.
const NEXT_FILE: &[u8] = b"\n==next==\n";
const WORKBOOK: [&str; 6] = [
    "xl/worksheets/sheet1.xml",
    "xl/sharedStrings.xml",
    "xl/styles.xml",
    "xl/workbook.xml",
    "xl/_rels/workbook.xml.rels",
    "_rels/.rels",
];
const DOCX: [&str; 4] = ["word/document.xml", "word/styles.xml", "word/numbering.xml", "word/footnotes.xml"];

fn zipped(names: &[&str], mut bytes: &[u8]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for name in names {
        let end = bytes.windows(NEXT_FILE.len()).position(|it| it == NEXT_FILE).unwrap_or(bytes.len());
        if end > 0 {
            zip.start_file(*name, SimpleFileOptions::default().compression_method(Stored)).unwrap();
            zip.write_all(&bytes[..end]).unwrap();
        }
        bytes = bytes.get(end + NEXT_FILE.len()..).unwrap_or_default();
    }
    zip.finish().unwrap().into_inner()
}

struct One<'a>(&'a str, &'a [u8]);

impl Files for One<'_> {
    fn read(&self, path: &str) -> Result<Vec<u8>, String> {
        if path == self.0 { Ok(self.1.into()) } else { NoFiles.read(path) }
    }

    fn documents(&self, path: &str) -> Result<Documents, String> {
        NoFiles.documents(path)
    }
}

/// A network that is taken must also be stored, exported and read back as itself, and route.
fn network(source: &[u8], files: &dyn Files) -> bool {
    let Ok(Loaded { network, documents, .. }) = load(source, files) else { return false };
    for export in [network.to_json_with(&documents).to_string(), network.to_yaml_with(&documents)] {
        let again = load(export.as_bytes(), &NoFiles).unwrap_or_else(|errors| panic!("{errors}\n{export}"));
        assert!(again.network == network, "it reads back as another network:\n{export}");
    }
    assert!(wardroom_state::decode(&wardroom_state::encode(&network)).ok().as_ref() == Some(&network));
    let atlas = Atlas::new(network.into());
    if let Ok(shortlist) = atlas.shortlist(Place::Point(Point::new(-74.015, 40.705).unwrap()), &|_| true) {
        drop(shortlist.choose(shortlist.match_keywords("my brakes")));
    }
    true
}

fn entries(each: &str, name: &str, bytes: &[u8]) -> bool {
    let source = format!("network: n\ncommunities: [{{each: {{{each}}}, context: '{{{{ name }}}}'}}]");
    network(source.as_bytes(), &One(name, bytes))
}

fn table(bytes: &[u8]) -> bool {
    entries("file: a.csv, radius_m: reach", "a.csv", bytes) | entries("file: a.csv", "a.csv", bytes)
}

/// A reader's panic is caught, so that it reaches the user as a message. Here it is still a fault.
fn document(name: &str, bytes: &[u8]) -> bool {
    let read = wardroom_documents::extract(name, bytes);
    read.inspect_err(|cause| assert!(!cause.contains("its reader failed"), "{cause}")).is_ok()
}

/// Where a stream is cut into pieces must not matter.
fn stream(bytes: &[u8]) -> bool {
    let read = |size: usize| {
        let mut decoder = SseDecoder::new();
        let events = bytes.chunks(size).map(|piece| decoder.push(piece).ok()).collect::<Option<Vec<_>>>();
        events.map(|events| events.into_iter().flatten().collect::<Vec<_>>())
    };
    let whole = read(usize::MAX);
    assert!([1, 7].into_iter().all(|size| read(size) == whole));
    whole.is_some_and(|events| !events.is_empty())
}

fn recording(bytes: &[u8]) -> bool {
    let mut replay = Replay::new(None);
    bytes.trim_ascii().split(|&byte| byte == b'\n').all(|line| {
        drop(Entry::subject(line));
        serde_json::from_slice(line).is_ok_and(|entry| replay.feed(entry, &mut drop).is_ok())
    })
}

fn backup(bytes: &[u8]) -> bool {
    wardroom_raft::check_backup(bytes).is_ok()
}

#[test]
fn good_inputs_are_taken_and_found_ones_break_nothing() {
    for (name, target) in TARGETS {
        let mut good = 0;
        for file in std::fs::read_dir(format!("{}/inputs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
            let path = file.unwrap().path();
            println!("{}", path.display());
            let is_good = path.file_name().unwrap().to_string_lossy().starts_with("good-");
            assert!(target(&std::fs::read(&path).unwrap()) || !is_good, "it was refused");
            good += usize::from(is_good);
        }
        assert!(good > 0, "{name} has no good input");
    }
}
