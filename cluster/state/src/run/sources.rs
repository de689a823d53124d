//! The passages that a run's model was shown, which its reply lists as its sources.

use serde::{Deserialize, Serialize};

use super::{Part, part};
use crate::machine::{Fault, Tx};
use crate::{DocumentId, Read, RunId, State, StoreError};

/// A long task may search many times. It lists the first so many.
const SOURCES_MAX: usize = 100;

/// A part of a document.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// The document, which may since have been removed.
    pub document: DocumentId,
    /// Its title.
    pub title: String,
    /// The headings above the passage; empty if there are none.
    pub heading: String,
}

/// What a run drew on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sources {
    /// In the order that they were found.
    pub items: Vec<Source>,
    /// Why the search may have missed something.
    pub note: Option<String>,
}

impl Sources {
    /// Whether there is nothing to say.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.note.is_none()
    }
}

impl<S: Read> State<S> {
    /// What a run has drawn on so far.
    pub fn sources(&self, id: RunId) -> Result<Sources, StoreError> {
        Ok(self.get(part(id, Part::Sources))?.unwrap_or_default())
    }
}

impl Tx<'_> {
    pub(super) fn cite(&mut self, id: RunId, more: Sources) -> Result<(), Fault> {
        let mut sources = self.sources(id)?;
        for source in more.items {
            if sources.items.len() < SOURCES_MAX && !sources.items.contains(&source) {
                sources.items.push(source);
            }
        }
        sources.note = more.note.or(sources.note);
        self.put(part(id, Part::Sources), &sources);
        Ok(())
    }
}
