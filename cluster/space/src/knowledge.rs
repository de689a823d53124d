//! The documents that a network file lists.
//!
//! They stand beside the [`Network`](crate::Network), not in it, because every node holds that in memory.

use std::sync::Arc;

/// The longest text of a document.
pub const DOCUMENT_MAX_BYTES: usize = 16 << 20;
/// The longest title of a document.
pub const TITLE_MAX_BYTES: usize = 512;

/// One document of a network file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// Where it is known: `acme`, `acme/east`, `acme/east/desk` or `acme/*/repairs`.
    pub scope: String,
    /// Its name there.
    pub title: String,
    /// What it says.
    pub text: Arc<str>,
    /// A key must be in one of these audiences to be shown it. Empty means any key.
    pub audience: Vec<String>,
}

/// What is at a path that `knowledge` names.
#[derive(Debug, Default)]
pub struct Documents {
    /// The file, or those in the folder.
    pub files: Vec<DocumentFile>,
    /// What was guessed or passed over, each with the name of its file.
    pub warnings: Vec<String>,
}

/// A file that `knowledge` names, by itself or by its folder.
#[derive(Debug)]
pub struct DocumentFile {
    /// Its path within the folder, if it was a folder that was named.
    pub within: Option<String>,
    /// Its text, or why there is none.
    pub text: Result<Arc<str>, String>,
}
