//! Receipts make a client's retry apply once.
//!
//! A receipt is written in the same command as the resource that it names, so neither exists without the other.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{DocumentId, KeyId, NetworkId, Outcome, Read, Refusal, RunId, State, StoreError};

pub(crate) const RECEIPT_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// A request that must take effect at most once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Once {
    network: NetworkId,
    #[serde(with = "serde_bytes")]
    request: [u8; 32],
    #[serde(with = "serde_bytes")]
    body: [u8; 32],
}

impl Once {
    /// Identifies a request by its caller, its route and the idempotency key that the caller chose.
    pub fn new(caller: KeyId, route: &str, idempotency_key: &[u8], body: &[u8]) -> Self {
        let request =
            Sha256::new().chain_update(caller.0).chain_update(Sha256::digest(route)).chain_update(idempotency_key);
        Self { network: caller.network(), request: request.finalize().into(), body: Sha256::digest(body).into() }
    }

    fn slot(&self) -> Slot {
        Slot::of(self.network, Table::Receipts).and(self.request)
    }
}

/// What a request made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    /// An API key.
    Key(KeyId),
    /// A run.
    Run(RunId),
    /// A change to a conversation.
    Conversation(crate::ConversationId),
    /// The message at a place in a conversation.
    Message(crate::ConversationId, u64),
    /// A document.
    Document(DocumentId),
    /// A pop-up room, or the signals of a place.
    Place(crate::RoomId),
    /// A module's record.
    Record(crate::RecordId),
    /// A version of a network.
    Version {
        /// Its number.
        number: u64,
        /// Whether the request made it, or only found that nothing was to be changed.
        is_new: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
struct Receipt {
    #[serde(with = "serde_bytes")]
    body: [u8; 32],
    resource: Resource,
}

impl<S: Read> State<S> {
    /// What this request made earlier, if anything; a refusal if its idempotency key came with another body.
    pub fn receipt(&self, once: &Once) -> Result<Result<Option<Resource>, Refusal>, StoreError> {
        Ok(match self.get::<Receipt>(once.slot())? {
            Some(receipt) if receipt.body != once.body => Err(Refusal::KeyReused),
            receipt => Ok(receipt.map(|receipt| receipt.resource)),
        })
    }
}

impl Tx<'_> {
    /// Does `work` to the run `id`, unless this request has been done before.
    pub(crate) fn once(
        &mut self,
        once: Option<Once>,
        id: RunId,
        work: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> Result<Outcome, Fault> {
        match self.first_time(once, Resource::Run(id))? {
            Some(earlier) => Ok(Outcome::Repeated(earlier)),
            None => work(self).map(|()| Outcome::Done),
        }
    }

    /// Returns what the request made earlier, or else records that it makes `resource`.
    pub(crate) fn first_time(&mut self, once: Option<Once>, resource: Resource) -> Result<Option<Resource>, Fault> {
        let Some(once) = once else { return Ok(None) };
        let earlier = self.receipt(&once)??;
        if earlier.is_none() {
            self.give_receipt(once, resource);
        }
        Ok(earlier)
    }

    pub(crate) fn give_receipt(&mut self, once: Once, resource: Resource) {
        self.put(once.slot(), &Receipt { body: once.body, resource });
        self.expire(self.now.after(RECEIPT_LIFETIME), once.slot());
    }
}
