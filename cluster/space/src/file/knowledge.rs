//! Reads `knowledge`: the documents of one level, from files, from folders or written out.
//!
//! A file's title is its path as the network file spells it, so that it is the same on every machine.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use super::Reader;
use super::fields::{Field, Keys};
use super::problems::{Line, quote, suggest};
use crate::{DOCUMENT_MAX_BYTES, Documents, Listed, Network, TITLE_MAX_BYTES, ids};

// A node checks these as it stores each document, which would be halfway through an apply.
const AUDIENCES_MAX: usize = 64;
const AUDIENCE_MAX_BYTES: usize = 128;
const DOCUMENTS_MAX: usize = 100_000;
/// An export must fit in one network file, with room for its escapes and its maps.
const TEXT_MAX_BYTES: usize = 128 << 20;

/// What has been listed so far.
#[derive(Default)]
pub(super) struct Library {
    /// By the path below the network's, such as `/east/desk`, and then by title.
    listed: RefCell<BTreeMap<(String, String), Entry>>,
    /// A path beside `each` is read once, however many features use it.
    read: RefCell<HashMap<String, Result<Rc<Documents>, String>>>,
    count: Cell<usize>,
    bytes: Cell<usize>,
}

#[derive(Clone)]
struct Entry {
    line: Line,
    title: String,
    text: Arc<str>,
    audience: Vec<String>,
    room: Option<String>,
    /// The path of its file, and how long a part of that the entry spells out.
    origin: Option<(String, usize)>,
}

/// Reads the list of the level that `ids` lead to from the network.
pub(super) fn read_knowledge(keys: &mut Keys, ids: &[&str]) {
    let Some(field) = keys.take("knowledge") else { return };
    let items = if field.node.list().is_some() { field.items() } else { vec![field.clone()] };
    let items = items.iter().take_while(|item| !item.reader.should_stop());
    let entries: Vec<Entry> = items.filter_map(|item| read_item(item, ids.is_empty())).flatten().collect();
    // A file with an entry of its own is left out of its folder's, where it would lack that entry's audience.
    let mut closest = HashMap::<&str, usize>::new();
    for (path, named) in entries.iter().filter_map(|entry| entry.origin.as_ref()) {
        closest.entry(path).and_modify(|most| *most = (*most).max(*named)).or_insert(*named);
    }
    let below: String = ids.iter().flat_map(|id| ["/", id]).collect();
    for entry in entries.iter().filter(|it| it.origin.as_ref().is_none_or(|(path, named)| closest[&**path] == *named)) {
        let below = entry.room.as_ref().map_or_else(|| below.clone(), |room| format!("/*/{room}"));
        keep(field.reader, below, entry);
    }
}

fn keep(reader: &Reader, below: String, entry: &Entry) -> Option<()> {
    let (library, Entry { line, title, .. }) = (&reader.library, entry);
    reader.count(&library.count, 1, DOCUMENTS_MAX, "listed documents", *line)?;
    reader.count(&library.bytes, entry.text.len(), TEXT_MAX_BYTES, "bytes of listed documents", *line)?;
    let earlier = library.listed.borrow_mut().insert((below, title.clone()), entry.clone());
    let fault = match earlier {
        Some(first) => {
            format!("is used twice at one level; see line {}, and give one a `title` of its own", first.line)
        }
        None if title.len() > TITLE_MAX_BYTES => format!("is longer than {TITLE_MAX_BYTES} bytes"),
        None if title.contains(char::is_control) => "must be one line of text".into(),
        None => return Some(()),
    };
    reader.error(*line, format!("the title {} {fault}", quote(title)));
    None
}

fn read_item(item: &Field, is_network: bool) -> Option<Vec<Entry>> {
    let mut entry = Entry {
        line: item.line,
        title: String::new(),
        text: "".into(),
        audience: Vec::new(),
        room: None,
        origin: None,
    };
    if item.node.text().is_some() {
        item.warn_if_cut();
        return read_files(item, None, &entry);
    }
    if item.node.entries().is_none() {
        return item
            .refuse(format_args!("must list paths, or entries such as `{{file: faq.md}}`, not {}", item.node.kind()));
    }
    let mut keys = item.keys()?;
    let errors_before = item.reader.errors_seen();
    let (file, text, title) = (keys.take("file"), keys.take("text"), keys.take("title"));
    [&file, &text, &title].into_iter().flatten().for_each(Field::warn_if_cut);
    let title = title.and_then(|title| title.word()).map(|title| ids::nfc(&title).into_owned());
    entry.audience = keys.read("audience", read_audience).unwrap_or_default();
    entry.room = keys.read("room", |room| match is_network {
        true => super::drafts::read_id(room),
        false => room.refuse("belongs only in the network's `knowledge`; here, list the document under the room"),
    });
    keys.finish();
    match (file, text, title) {
        _ if item.reader.errors_seen() > errors_before => None,
        (Some(file), None, title) => read_files(&file, title, &entry),
        (None, Some(text), Some(title)) => Some(vec![Entry { title, text: read_text(&text)?, ..entry }]),
        _ => item.refuse("needs either `file`, or `title` and `text`, in each entry"),
    }
}

fn read_audience(field: &Field) -> Option<Vec<String>> {
    let mut names = field.list_of(Field::word);
    if names.len() > AUDIENCES_MAX || names.iter().any(|name| name.len() > AUDIENCE_MAX_BYTES) {
        return field.refuse(format_args!("must be at most {AUDIENCES_MAX} names of {AUDIENCE_MAX_BYTES} bytes"));
    }
    names.sort();
    Some(names)
}

fn read_text(field: &Field) -> Option<Arc<str>> {
    let Some(text) = field.node.text() else { return field.verbatim().map(Into::into) };
    let text = match &field.scope {
        Some(scope) => scope.fill(&text, field, DOCUMENT_MAX_BYTES)?.into(),
        None => text,
    };
    match text.trim() {
        _ if text.len() > DOCUMENT_MAX_BYTES => field.refuse(format_args!("is longer than {DOCUMENT_MAX_BYTES} bytes")),
        "" => skip_if_gap(field),
        _ if !text.contains(char::is_alphanumeric) => field.refuse("has no letter or digit"),
        _ => Some(text.into()),
    }
}

/// Real tables have gaps, so a feature with nothing to fill a template has no such document.
fn skip_if_gap<T>(field: &Field) -> Option<T> {
    let Some(scope) = &field.scope else { return field.refuse("is blank") };
    field.reader.warn(field.line, format!("skipped a document: {} is blank for {}", quote(field.key), scope.label()));
    None
}

fn read_files(field: &Field, title: Option<String>, entry: &Entry) -> Option<Vec<Entry>> {
    let (reader, errors_before) = (field.reader, field.reader.errors_seen());
    let Some(path) = field.label() else {
        return if reader.errors_seen() == errors_before { skip_if_gap(field) } else { None };
    };
    let mut read = reader.library.read.borrow_mut();
    let found = match read.entry(path.clone()).or_insert_with(|| reader.files.documents(&path).map(Rc::new)) {
        Ok(found) => Rc::clone(found),
        Err(cause) => return field.refuse(format_args!("names {}: {cause}", quote(&path))),
    };
    found.warnings.iter().for_each(|warning| reader.warn(field.line, warning.clone()));
    if title.is_some() && found.files.iter().any(|file| file.within.is_some()) {
        return field.refuse(format_args!("is the folder {}, whose files cannot share one `title`", quote(&path)));
    }
    let named = parts(&path);
    // What lies above the network file differs from one machine to the next.
    let is_absolute = path.starts_with(['/', '\\']) || named.first().is_some_and(|drive| drive.ends_with(':'));
    let hidden =
        if is_absolute { named.len().saturating_sub(1) } else { named.iter().filter(|it| **it == "..").count() };
    let entries = found.files.iter().filter_map(|file| {
        let whole: Vec<&str> = named.iter().copied().chain(file.within.as_deref()).collect();
        let text = file
            .text
            .clone()
            .map_or_else(|cause| field.refuse(format_args!("names {}: {cause}", quote(&whole.join("/")))), Some)?;
        let title = title.clone().unwrap_or_else(|| ids::nfc(whole[hidden..].join("/").trim()).into_owned());
        let origin = Some((ids::nfc(&whole.join("/")).into_owned(), named.len()));
        Some(Entry { title, text, origin, ..entry.clone() })
    });
    Some(entries.collect())
}

/// A path's parts, with `..` only at the start.
fn parts(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && parts.last().is_some_and(|last| *last != "..") {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts
}

/// Every document, by scope and then by title.
pub(super) fn finish(network: &Network, reader: &Reader) -> Vec<Listed> {
    let listed = reader.library.listed.take();
    // After an error the network may lack rooms, and the check would blame the wrong thing.
    if !reader.has_errors() && listed.values().any(|entry| entry.room.is_some()) {
        let rooms: BTreeSet<&str> = network.communities.iter().flat_map(|it| &it.rooms).map(|room| &*room.id).collect();
        let named = listed.values().filter_map(|entry| Some((entry.line, entry.room.as_deref()?)));
        for (line, room) in named.filter(|(_, room)| !rooms.contains(room)).take_while(|_| !reader.should_stop()) {
            let hint = suggest(room, rooms.iter().copied());
            reader.error(line, format!("`room` is {}, which no community has; {hint}", quote(room)));
        }
    }
    let document = |((below, title), Entry { text, audience, .. })| Listed {
        scope: format!("{}{below}", network.id),
        title,
        text,
        audience,
    };
    listed.into_iter().map(document).collect()
}
