//! Chunking, and keyword and vector search.
//!
//! An [`Index`] is a node's own copy of one network's documents, cut into chunks. It holds nothing that cannot be made
//! again, so whatever is damaged is dropped. Keywords are indexed at once. Vectors come later, from whoever asks for
//! [`Index::pending`] texts and embeds them. Every call blocks, and searches do not wait for updates.

mod baseline;
mod bm25;
mod chunk;
mod common;
mod index;
mod keywords;
mod ledger;
mod matrix;
mod outline;
mod search;
mod sentences;
mod store;
mod terms;
#[cfg(test)]
mod tests;
mod view;

use std::path::Path;
use std::{fs, io};

pub use index::Index;

/// A fault of the disk, or vectors that cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the search index failed: {0}")]
pub struct Error(String);

/// What has become of one document.
#[derive(Clone, Debug)]
pub enum Change {
    /// Adds a document, or replaces the one with this id.
    Put {
        /// The document.
        id: u128,
        /// Where it is kept.
        shelf: String,
        /// Who may see it. Empty means everyone.
        audience: Vec<String>,
        /// It may be empty.
        title: String,
        /// Markdown or plain text.
        text: String,
    },
    /// Removes a document, if it is there.
    Remove {
        /// The document.
        id: u128,
    },
}

/// What to look for, and where.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    /// Any text. It has no syntax.
    pub text: &'a str,
    /// The text's vector from the current model, or none for keywords alone.
    pub vector: Option<&'a [f32]>,
    /// False for vectors alone.
    pub keywords: bool,
    /// Only documents on one of these are ranked.
    pub shelves: &'a [String],
    /// None sees every document. Otherwise a document must have one of these audiences, or none at all.
    pub audiences: Option<&'a [String]>,
    /// The most hits.
    pub limit: usize,
    /// The least score. A score of 0 is never a hit.
    pub threshold: f32,
}

/// A passage that was found.
#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    /// The id of its document.
    pub document: u128,
    /// The title of its document.
    pub title: String,
    /// The headings above it, as "A > B". It may be empty.
    pub heading: String,
    /// The chunk that matched, and at most two of its neighbours. No chunk is in two hits.
    pub text: String,
    /// From 0 to 1, whatever the other hits are. Below 0.2 is seldom relevant.
    pub score: f32,
}

/// A text that lacks a vector.
#[derive(Clone, Debug, PartialEq)]
pub struct Pending {
    /// What to give to [`Index::put_vectors`] with its vector.
    pub key: u128,
    /// As it should be embedded.
    pub text: String,
}

impl Error {
    fn new(cause: impl ToString) -> Error {
        Error(cause.to_string())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        Error::new(error)
    }
}

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Error {
        Error::new(error)
    }
}

impl From<tantivy::TantivyError> for Error {
    fn from(error: tantivy::TantivyError) -> Error {
        Error::new(error)
    }
}

/// Removes a folder, or the file that is in its place, if there is either.
fn remove(path: &Path) -> io::Result<()> {
    match path.is_dir() {
        true => fs::remove_dir_all(path),
        false => fs::remove_file(path).or_else(|error| if path.exists() { Err(error) } else { Ok(()) }),
    }
}
