//! The texts that a network's files have listed, each kept once, by its hash.
//!
//! Versions name them, and listed documents share them. A text is stored before the first version that names it, so
//! that version is whole even if its apply is cut off. It goes only when no document and no kept version needs it.

use serde::{Deserialize, Serialize};

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{Blob, Document, NetworkId, Outcome, Read, Refusal, State, StoreError};

/// A text's SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextHash(#[serde(with = "serde_bytes")] pub [u8; 32]);

/// A text that a file has listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptText {
    /// The text, in UTF-8.
    pub text: Blob,
    /// How many documents have it now.
    pub documents: u64,
    /// Unless a document has it, no version after this one names it.
    until: u64,
}

pub(crate) fn list(network: NetworkId) -> Slot {
    Slot::of(network, Table::ListedTexts)
}

fn slot(network: NetworkId, hash: TextHash) -> Slot {
    list(network).and(hash.0)
}

impl<S: Read> State<S> {
    /// A text that one of a network's files has listed.
    pub fn kept_text(&self, network: NetworkId, hash: TextHash) -> Result<Option<KeptText>, StoreError> {
        self.get(slot(network, hash))
    }
}

impl Tx<'_> {
    /// Keeps a text for the network's next version. An upload that proves needless is left to expire.
    pub(crate) fn keep_text(&mut self, id: NetworkId, hash: TextHash, text: Option<Blob>) -> Result<Outcome, Fault> {
        let current = self.network(id)?.map_or(0, |network| network.version);
        let kept = match (self.kept_text(id, hash)?, text) {
            (Some(kept), _) => kept,
            (None, Some(text)) if text.id.network() == id => {
                self.adopt_blob(text)?;
                KeptText { text, documents: 0, until: 0 }
            }
            (None, Some(_)) => return Err(Refusal::Invalid("the text belongs to another network").into()),
            // The retention has just deleted it, so the proposer must look again.
            (None, None) => return Err(Refusal::Outdated { current }.into()),
        };
        self.put(slot(id, hash), &KeptText { until: current + 1, ..kept });
        Ok(Outcome::Done)
    }

    /// Gives a listed document the kept copy of its text, if there is one, in place of its own.
    pub(crate) fn share_text(&mut self, document: &mut Document) -> Result<(), Fault> {
        let slot = slot(document.id.network(), TextHash(document.digest));
        if let Some(kept) = self.get::<KeptText>(slot.clone())?.filter(|_| document.listed) {
            self.discard_blob(std::mem::replace(&mut document.text, kept.text));
            self.put(slot, &KeptText { documents: kept.documents + 1, ..kept });
        }
        Ok(())
    }

    /// Lets go of the text of a document that is replaced or removed.
    pub(crate) fn release_text(&mut self, document: &Document) -> Result<(), Fault> {
        let (network, hash) = (document.id.network(), TextHash(document.digest));
        match self.kept_text(network, hash)?.filter(|kept| kept.text == document.text) {
            None => self.discard_blob(document.text),
            Some(kept) => {
                // It is the current version that withdraws it, so any before that may name it.
                let until = self.network(network)?.map_or(0, |it| it.version.saturating_sub(1)).max(kept.until);
                self.put(slot(network, hash), &KeptText { documents: kept.documents.saturating_sub(1), until, ..kept });
            }
        }
        Ok(())
    }

    /// Deletes a text that nothing needs from the version `oldest` on.
    pub(crate) fn retire_text(&mut self, slot: Slot, kept: &KeptText, oldest: u64) {
        if kept.documents == 0 && kept.until < oldest {
            self.delete(slot);
            self.discard_blob(kept.text);
        }
    }
}
