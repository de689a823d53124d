//! Reads a network file into a [`Network`], or says everything that is wrong with it.
//!
//! Text becomes a tree that knows its lines (`tree`), and typed values are taken from it key by key
//! (`fields`). A new key needs a field in `network`, a line where its level is read, and a line in
//! `export`; suggestions, templates, overrides and diffs then follow.

mod addresses;
pub mod cases;
mod crew;
mod drafts;
mod feature;
mod fields;
mod formats;
mod geojson;
mod hours;
mod json;
mod knowledge;
mod live;
mod maps;
mod models;
mod places;
mod pop_up;
mod problems;
mod renames;
mod review;
mod schedules;
mod settings;
mod sites;
mod table;
pub(crate) mod template;
#[cfg(test)]
mod tests;
mod tools;
mod topojson;
mod tree;
mod values;
mod workflows;
mod yaml;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

pub(crate) use self::crew::agent_names;
pub(crate) use self::fields::{Field, Keys};
pub(crate) use self::hours::read_hours;
pub(crate) use self::models::default_models;
pub use self::problems::FileErrors;
use self::problems::{Line, Problem, Problems};
pub(crate) use self::problems::{quote, suggest};
pub(crate) use self::settings::{read_budget, read_named};
pub(crate) use self::tools::{DEFAULT_METHOD, DEFAULT_RETRIES, default_timeout_ms};
pub use self::values::parse_ms;
pub(crate) use self::values::{read_expiry_ms, read_pause_ms};
pub(crate) use self::workflows::{DEFAULT_AT_ONCE, DEFAULT_LIMIT};
use crate::{Area, Documents, Listed, Network, Outside};

/// The most communities and rooms in a network, lobbies included.
const ENTRIES_MAX: usize = 250_000;
/// The most vertices in a network. An area counts once for each use, as it is stored once for each.
const VERTICES_MAX: usize = 4_000_000;
/// The most text in a network, once templates are filled.
const TEXT_MAX_BYTES: usize = 64 << 20;

/// Opens the maps and the documents that a network file names.
pub trait Files {
    /// The bytes at `path`, which is as the network file spells it, or why they cannot be had.
    fn read(&self, path: &str) -> Result<Vec<u8>, String>;

    /// The same, of a file that need not exist.
    fn read_if_there(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        Ok(self.read(path).ok())
    }

    /// The text of the file at `path`, or of each document in that folder.
    fn documents(&self, path: &str) -> Result<Documents, String>;
}

/// Opens nothing, so that a client cannot make a node read its own disk.
#[derive(Clone, Copy, Debug)]
pub struct NoFiles;

impl Files for NoFiles {
    fn read(&self, _path: &str) -> Result<Vec<u8>, String> {
        Err("a node never opens files; `wardroom apply` reads them and sends geometry".into())
    }

    fn documents(&self, _path: &str) -> Result<Documents, String> {
        Err("a node never opens files; use `wardroom apply`, which reads them, or write `{title, text}`".into())
    }
}

/// A network file that was accepted.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// What it describes.
    pub network: Network,
    /// What its `knowledge` lists, by scope and then by title.
    pub documents: Vec<Listed>,
    /// What was skipped, repaired or guessed, one line each.
    pub warnings: Vec<String>,
}

/// Reads a network file in YAML or JSON. A large map takes a while, so call it off the async threads.
pub fn load(source: &[u8], files: &dyn Files) -> Result<Loaded, FileErrors> {
    let root = tree::parse(&tree::decode(source)?)?;
    if root.entries().is_none() {
        let message = format!("a network file starts with `network: ID`, but this one holds {}", root.kind());
        return Err(Problem::new(root.line, message).into());
    }
    if root.get("type").is_some() && root.get("network").is_none() {
        let message = "this looks like a map, not a network file; name it in one, as `each: {file: PATH}`";
        return Err(Problem::new(root.line, message).into());
    }
    let reader = Reader::new(files);
    let network = read_network(&Field { reader: &reader, key: "network", line: root.line, node: &root, scope: None });
    let documents = network.as_ref().map(|network| knowledge::finish(network, &reader)).unwrap_or_default();
    let warnings = reader.problems.take().finish()?;
    Ok(Loaded { network: network.ok_or(Problem::new(None, "the file describes no network"))?, documents, warnings })
}

fn read_network(root: &Field) -> Option<Network> {
    let mut keys = root.keys()?;
    let id = keys.require("network", "it is the network's id, as in `network: acme`");
    let id = id.and_then(|id| drafts::read_id(&id)).unwrap_or_default();
    let mut network = Network {
        name: keys.read("name", Field::label).unwrap_or_else(|| id.clone()),
        id,
        area: keys.read("area", maps::read_area),
        // Models come before the agents that name them.
        models: models::read_models(&mut keys),
        tools: keys.read("tools", tools::read_tools).unwrap_or_default(),
        webhooks: keys.read("webhooks", tools::read_webhooks).unwrap_or_default(),
        retention: keys.read("retention", settings::read_retention).unwrap_or_default(),
        presence: keys.read("presence", live::read_presence).unwrap_or_default(),
        settings: settings::read_settings(&mut keys),
        outside: keys
            .read("outside", |it| it.choice(&[("refuse", Outside::Refuse), ("nearest", Outside::Nearest)]))
            .unwrap_or_default(),
        prefer_open: keys.read("prefer_open", Field::flag).unwrap_or_default(),
        embeddings: keys.read("embeddings", models::read_embeddings).unwrap_or_default(),
        communities: places::read_communities(&mut keys),
        default_room: None,
        workflows: Default::default(),
    };
    knowledge::read_knowledge(&mut keys, &[]);
    let default_room = keys.take("default_room");
    let workflows = keys.take("workflows");
    if let Some(was) = keys.has("was").then(|| keys.take("was")).flatten() {
        was.refuse::<()>("renames a community or a room; a network keeps its id, and only its `name` can change");
    }
    keys.finish();
    root.reader.count_area(network.area.as_ref(), root.line);
    // After an error the network is incomplete, and these checks would blame the wrong thing.
    if !root.reader.has_errors() {
        network.workflows = workflows.and_then(|field| workflows::read_workflows(&field, &network)).unwrap_or_default();
    }
    if !root.reader.has_errors() {
        network.default_room = default_room.and_then(|field| review::read_default_room(&field, &network));
        review::review(&network, root.reader);
        hours::review_hours(&network, root.reader);
        crew::review_crew(&network, root.reader);
        schedules::review_schedules(&network, root.reader);
        live::review_live(&network, root.reader);
        crate::modules::review(&network, root.reader);
    }
    Some(network)
}

/// What one load shares: its problems, its running totals, and what it has already read.
pub(crate) struct Reader<'a> {
    pub(crate) files: &'a dyn Files,
    templates: minijinja::Environment<'static>,
    problems: RefCell<Problems>,
    errors_seen: Cell<usize>,
    model_names: RefCell<Vec<String>>,
    maps: RefCell<HashMap<maps::Source, Option<Rc<maps::Map>>>>,
    inline_areas: RefCell<HashMap<*const tree::Entry, Option<Area>>>,
    /// What is wrong with each schema, by its JSON.
    schemas: RefCell<HashMap<String, Option<String>>>,
    library: knowledge::Library,
    entries: Cell<usize>,
    vertices: Cell<usize>,
    text_bytes: Cell<usize>,
    over_a_limit: Cell<bool>,
}

impl<'a> Reader<'a> {
    fn new(files: &'a dyn Files) -> Reader<'a> {
        Reader {
            files,
            templates: template::environment(),
            problems: RefCell::default(),
            errors_seen: Cell::default(),
            model_names: RefCell::default(),
            maps: RefCell::default(),
            inline_areas: RefCell::default(),
            schemas: RefCell::default(),
            library: knowledge::Library::default(),
            entries: Cell::default(),
            vertices: Cell::default(),
            text_bytes: Cell::default(),
            over_a_limit: Cell::default(),
        }
    }

    pub(crate) fn error(&self, line: impl Into<Option<Line>>, message: String) {
        self.errors_seen.update(|seen| seen + 1);
        self.problems.borrow_mut().error(Problem::new(line, message));
    }

    pub(crate) fn warn(&self, line: impl Into<Option<Line>>, message: String) {
        self.problems.borrow_mut().warn(Problem::new(line, message));
    }

    /// Grows with every error, even one that repeats another.
    fn errors_seen(&self) -> usize {
        self.errors_seen.get()
    }

    fn has_errors(&self) -> bool {
        self.errors_seen() > 0
    }

    /// Whether reading more could only waste time.
    fn should_stop(&self) -> bool {
        self.over_a_limit.get() || self.problems.borrow().is_full()
    }

    fn count_entry(&self, line: Line) -> Option<()> {
        self.count(&self.entries, 1, ENTRIES_MAX, "communities and rooms", line)
    }

    fn count_area(&self, area: Option<&Area>, line: Line) {
        self.count(&self.vertices, area.map_or(0, Area::vertices), VERTICES_MAX, "vertices", line);
    }

    fn count_text(&self, bytes: usize, line: Line) -> Option<()> {
        self.count(&self.text_bytes, bytes, TEXT_MAX_BYTES, "bytes of text", line)
    }

    fn count(&self, total: &Cell<usize>, more: usize, max: usize, what: &str, line: Line) -> Option<()> {
        total.update(|total| total + more);
        if total.get() <= max {
            return Some(());
        }
        self.errors_seen.update(|seen| seen + 1);
        if !self.over_a_limit.replace(true) {
            self.error(line, format!("the network has over {max} {what}; simplify it, or split it in two"));
        }
        None
    }
}
