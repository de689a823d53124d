//! Finds the documents in a folder and in those below it, in the same order on every system.

use std::fs;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use crate::format::is_document;

const NAMES_SHOWN: usize = 5;

/// The documents of a folder.
#[derive(Debug, Default)]
pub struct Folder {
    /// In the order of their names.
    pub documents: Vec<Found>,
    /// The files whose names are not those of documents.
    others: Vec<String>,
}

/// A document in a folder, or a folder in it that could not be listed.
#[derive(Debug)]
pub struct Found {
    /// Where it is.
    pub path: PathBuf,
    /// Its path within the folder, with `/` between the parts.
    pub name: String,
    /// Why it cannot be read, if that is already known.
    pub fault: Option<String>,
}

impl Folder {
    /// Lists a folder, following links. It is an error if there is no document in it.
    pub fn list(path: &Path) -> Result<Folder, String> {
        let mut folder = Folder::default();
        folder.walk(path, "", &mut Vec::new())?;
        if folder.documents.is_empty() {
            return Err("the folder has no Markdown, text, HTML, PDF, DOCX or CSV file".into());
        }
        Ok(folder)
    }

    /// Names the files that were passed over, apart from hidden ones.
    pub fn warning(&self) -> Option<String> {
        let mut names = self.others.iter().take(NAMES_SHOWN).cloned().collect::<Vec<_>>().join(", ");
        if self.others.len() > NAMES_SHOWN {
            names += &format!(" and {} more", self.others.len() - NAMES_SHOWN);
        }
        (!names.is_empty()).then(|| format!("passed over what is not named as a document: {names}"))
    }

    fn walk(&mut self, path: &Path, prefix: &str, above: &mut Vec<PathBuf>) -> Result<(), String> {
        let unreadable = |error| format!("it cannot be read: {error}");
        let real = path.canonicalize().map_err(unreadable)?;
        // A link that leads back up would never end.
        if above.iter().any(|it| it.starts_with(&real)) {
            return Ok(());
        }
        let mut entries = fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(unreadable)?;
        entries.sort_by_key(fs::DirEntry::file_name);
        above.push(real);
        for entry in entries {
            // macOS stores accents apart from their letters, and other systems do not.
            let own: String = entry.file_name().to_string_lossy().nfc().collect();
            let (path, name) = (entry.path(), format!("{prefix}{own}"));
            if is_hidden(&own) {
                continue;
            } else if path.is_dir() {
                if let Err(fault) = self.walk(&path, &format!("{name}/"), above) {
                    self.documents.push(Found { path, name, fault: Some(fault) });
                }
            } else if is_document(&own) {
                // To open a pipe would be to wait for ever.
                let fault = (path.exists() && !path.is_file()).then(|| "it is not an ordinary file".into());
                self.documents.push(Found { path, name, fault });
            } else {
                self.others.push(name);
            }
        }
        above.pop();
        Ok(())
    }
}

/// Hidden files, the locks that Office keeps beside an open document, and what file managers leave behind.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
        || name.starts_with("~$")
        || ["Thumbs.db", "desktop.ini", "__MACOSX"].iter().any(|it| it.eq_ignore_ascii_case(name))
}
