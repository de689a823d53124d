//! Documents: what a network, a community or a room knows.
//!
//! A document is known by its shelf and its title, so storing it again replaces it and keeps its id. Its text is a blob
//! that the state never opens. Searching it is each node's own business, by way of the revisions.

use serde::{Deserialize, Serialize};

use crate::chore::{BATCH, Chore};
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{Blob, DocumentId, Keeper, KeyId, NetworkId, Once, Order, Outcome, PlaceNumber, Read, Refusal, Resource};
use crate::{Revised, RoomId, State, StoreError, Time};

/// Which rooms know a document.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shelf {
    /// All of them.
    Network,
    /// Those of one community.
    Community(PlaceNumber),
    /// One.
    Room(PlaceNumber),
    /// The rooms that share an id, in whichever communities. The name is that id, unless they have been renamed.
    EveryRoom(String),
}

impl Shelf {
    fn slot(&self, network: NetworkId) -> Slot {
        let table = Slot::of(network, Table::DocumentsByShelf);
        match self {
            Self::Network => table.and([0]),
            // Communities and rooms share their numbers.
            Self::Community(number) | Self::Room(number) => table.and([1]).and(number.0.to_be_bytes()),
            Self::EveryRoom(id) => table.and([2]).and_hash(id),
        }
    }
}

/// A text that agents may draw on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    /// Its id.
    pub id: DocumentId,
    /// Where it is known.
    pub shelf: Shelf,
    /// Its name there.
    pub title: String,
    /// A key must be in one of these audiences to be shown it. Empty means any key.
    pub audience: Vec<String>,
    /// The text, in UTF-8.
    pub text: Blob,
    /// The text's length.
    pub bytes: u64,
    /// The text's SHA-256.
    #[serde(with = "serde_bytes")]
    pub digest: [u8; 32],
    /// Whether the network's file lists it, so that it changes only with that file.
    pub listed: bool,
    /// Who last stored it.
    pub added_by: KeyId,
    /// When. The state sets this.
    pub added_at: Time,
    /// The revision that stored it. The state sets this.
    pub revision: u64,
}

fn slot(id: DocumentId) -> Slot {
    Slot::of(id.network(), Table::Documents).and(id.0)
}

fn title_slot(document: &Document) -> Slot {
    document.shelf.slot(document.id.network()).and_hash(&document.title)
}

impl<S: Read> State<S> {
    /// A document by its id.
    pub fn document(&self, id: DocumentId) -> Result<Option<Document>, StoreError> {
        self.get(slot(id))
    }

    /// The document with this title on a shelf.
    pub fn document_titled(
        &self,
        network: NetworkId,
        shelf: &Shelf,
        title: &str,
    ) -> Result<Option<Document>, StoreError> {
        self.get(shelf.slot(network).and_hash(title))?.map_or(Ok(None), |id| self.document(id))
    }

    /// A network's documents, oldest first.
    pub fn documents(
        &self,
        network: NetworkId,
        after: Option<DocumentId>,
    ) -> impl Iterator<Item = Result<Document, StoreError>> + use<'_, S> {
        self.records(&Slot::of(network, Table::Documents), after.as_ref().map(|id| &id.0[..]), Order::Ascending)
    }

    /// Whether a shelf holds anything.
    pub fn has_documents(&self, network: NetworkId, shelf: &Shelf) -> Result<bool, StoreError> {
        self.has_any(&shelf.slot(network))
    }
}

impl Tx<'_> {
    pub(crate) fn put_document(&mut self, mut document: Document, once: Option<Once>) -> Result<Outcome, Fault> {
        let network = self.network(document.id.network())?.ok_or(Refusal::Missing("network"))?.id;
        let old = self.document_titled(network, &document.shelf, &document.title)?;
        match &old {
            Some(old) => document.id = old.id,
            None if self.document(document.id)?.is_some() => return Err(Refusal::Taken("document").into()),
            None => {}
        }
        if let Some(earlier) = self.first_time(once, Resource::Document(document.id))? {
            return Ok(Outcome::Repeated(earlier));
        }
        if let Shelf::Community(number) | Shelf::Room(number) = document.shelf {
            self.live_room(RoomId { network, number })?;
        }
        if document.text.id.network() != network {
            return Err(Refusal::Invalid("the text belongs to another network").into());
        }
        if old.as_ref().is_some_and(|old| old.listed && !document.listed) {
            return Err(Refusal::WrongState("the network's file lists this document; change it there").into());
        }
        self.adopt_blob(document.text)?;
        self.share_text(&mut document)?;
        old.iter().try_for_each(|old| self.release_text(old))?;
        document.revision = self.revise(Revised::Document(document.id), old.map(|old| old.revision))?;
        document.added_at = self.now;
        self.put(title_slot(&document), &document.id);
        self.put(slot(document.id), &document);
        Ok(Outcome::Done)
    }

    pub(crate) fn remove_document(&mut self, id: DocumentId) -> Result<Outcome, Fault> {
        let document = self.document(id)?.ok_or(Refusal::Missing("document"))?;
        self.delete(title_slot(&document));
        self.delete(slot(id));
        self.release_text(&document)?;
        self.revise(Revised::Document(id), Some(document.revision))?;
        Ok(Outcome::Done)
    }

    /// Deletes some of what a removed community or room knew.
    pub(crate) fn clear_place(&mut self, place: RoomId) -> Result<(), Fault> {
        let shelf = Shelf::Room(place.number).slot(place.network);
        let documents = self.records(&shelf, None, Order::Ascending).take(BATCH).collect::<Result<Vec<_>, _>>()?;
        let removed = documents.len() + self.forget_some(place.network, &Keeper::Room(place.number))?;
        documents.into_iter().try_for_each(|id| self.remove_document(id).map(drop))?;
        self.effort += removed;
        self.chores.extend((removed >= BATCH).then_some(Chore::ClearPlace(place)));
        Ok(())
    }
}
