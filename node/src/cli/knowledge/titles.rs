//! Finds the files of one `knowledge add`, and gives each a title that is the same from any working directory.
//!
//! A title is the end of the file's path: its name, or its path from the folder that was named, that folder included.
//! It takes in more of the path where the scope already has that longer title, since that is the same file, added
//! before with its folder. It also grows until it differs from every other title of the command.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;
use wardroom_documents::{Folder, Found};

pub(super) struct Source {
    /// As the user spelt it.
    pub(super) path: PathBuf,
    pub(super) title: String,
    /// Why it cannot be read, if that is already known.
    pub(super) fault: Option<String>,
    /// Its whole path, and how many of those parts its title has.
    parts: Vec<String>,
    shown: usize,
}

impl Source {
    fn new(path: PathBuf, parts: Vec<String>, shown: usize, fault: Option<String>) -> Source {
        Source { path, title: String::new(), fault, shown: shown.min(parts.len()), parts }
    }

    fn ending(&self, parts: usize) -> String {
        self.parts[self.parts.len() - parts..].join("/")
    }
}

/// `is_present` says whether the scope has a title.
pub(super) fn gather(
    paths: &[PathBuf],
    is_present: &dyn Fn(&str) -> bool,
    warn: &mut dyn FnMut(String),
) -> Vec<Source> {
    let mut sources: Vec<Source> = paths.iter().flat_map(|path| sources_at(path, warn)).collect();
    // A file that is named twice is added once, under the longer title, whatever the order of the arguments.
    let mut longest = HashMap::<Vec<String>, usize>::new();
    for source in &sources {
        let known = (source.shown..=source.parts.len()).rfind(|&parts| is_present(&source.ending(parts)));
        let shown = longest.entry(source.parts.clone()).or_default();
        *shown = known.unwrap_or(source.shown).max(*shown);
    }
    let mut seen = HashSet::new();
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    sources.retain(|source| seen.insert((real(&source.path), source.parts.clone())));
    sources.iter_mut().for_each(|source| source.shown = longest[&source.parts]);
    loop {
        let mut uses = HashMap::<String, usize>::new();
        for source in &mut sources {
            source.title = source.ending(source.shown);
            *uses.entry(source.title.clone()).or_default() += 1;
        }
        let alike = sources.iter_mut().filter(|source| uses[&source.title] > 1);
        let (longer, whole): (Vec<_>, Vec<_>) = alike.partition(|source| source.shown < source.parts.len());
        if longer.is_empty() {
            // Names can differ only in how their accents are stored, or in bytes that are not text.
            let fault = "another file would have the same title; rename one";
            whole.into_iter().for_each(|source| _ = source.fault.get_or_insert(fault.into()));
            return sources;
        }
        longer.into_iter().for_each(|source| source.shown += 1);
    }
}

fn sources_at(path: &Path, warn: &mut dyn FnMut(String)) -> Vec<Source> {
    if !path.is_dir() {
        // A link keeps its own name, since what it leads to may be named by a hash or a version.
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let name = Path::new(path.file_name().unwrap_or_default());
        return vec![Source::new(path.into(), [real_parts(folder), parts(name)].concat(), 1, None)];
    }
    let above = real_parts(path);
    let folder = match Folder::list(path) {
        Ok(folder) => folder,
        Err(fault) => return vec![Source::new(path.into(), above, usize::MAX, Some(fault))],
    };
    folder.warning().into_iter().for_each(|warning| warn(format!("{}: {warning}", path.display())));
    let source = |Found { path, name, fault }| {
        let below: Vec<String> = name.split('/').map(String::from).collect();
        Source::new(path, [&above[..], &below].concat(), below.len() + 1, fault)
    };
    folder.documents.into_iter().map(source).collect()
}

fn real_parts(folder: &Path) -> Vec<String> {
    parts(&folder.canonicalize().unwrap_or_else(|_| folder.into()))
}

fn parts(path: &Path) -> Vec<String> {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    names.map(|name| name.as_os_str().to_string_lossy().nfc().collect()).collect()
}
