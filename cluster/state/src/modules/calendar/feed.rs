//! Secret addresses at which a calendar application, which can send no key, reads bookings.

use serde::{Deserialize, Serialize};

use super::{Part, table};
use crate::id::record_id;
use crate::machine::{Fault, Tx};
use crate::table::Slot;
use crate::{KeyId, NetworkId, Order, Owner, Read, Refusal, Scope, State, StoreError};

record_id!(
    /// A feed's identity, which is not its secret.
    FeedId, "feed_"
);

/// What one address shows: what its maker may see, for as long as that key is not revoked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feed {
    /// Its id.
    pub id: FeedId,
    /// The SHA-256 of its secret.
    #[serde(with = "serde_bytes")]
    pub hash: [u8; 32],
    /// Its maker.
    pub key: KeyId,
    /// The end user that it is confined to.
    pub user: Option<String>,
    /// The place.
    pub under: Scope,
    /// The one resource that it shows.
    pub resource: Option<String>,
}

fn slot(id: FeedId) -> Slot {
    table(id.network(), Part::Feeds).and(id.0)
}

pub(super) fn of(network: NetworkId, person: &Owner) -> Slot {
    person.slot(table(network, Part::FeedsOfUsers))
}

impl Feed {
    fn listing(&self) -> Option<Slot> {
        Some(of(self.id.network(), &Owner::User(self.user.clone()?)).and(self.id.0))
    }
}

impl<S: Read> State<S> {
    /// A calendar's feed by its id.
    pub fn calendar_feed(&self, id: FeedId) -> Result<Option<Feed>, StoreError> {
        self.get(slot(id))
    }

    /// A network's, oldest first.
    pub fn calendar_feeds(
        &self,
        network: NetworkId,
        after: Option<FeedId>,
    ) -> impl Iterator<Item = Result<Feed, StoreError>> + use<'_, S> {
        self.records(&table(network, Part::Feeds), after.as_ref().map(|id| &id.0[..]), Order::Ascending)
    }
}

impl Tx<'_> {
    pub(super) fn add_feed(&mut self, feed: &Feed) -> Result<(), Fault> {
        if self.calendar_feed(feed.id)?.is_some() {
            return Err(Refusal::Taken("feed").into());
        }
        feed.listing().into_iter().for_each(|slot| self.mark(slot));
        self.put(slot(feed.id), feed);
        Ok(())
    }

    pub(super) fn remove_feed(&mut self, id: FeedId) -> Result<(), Fault> {
        let feed = self.calendar_feed(id)?.ok_or(Refusal::Missing("feed"))?;
        feed.listing().into_iter().chain([slot(id)]).for_each(|slot| self.delete(slot));
        Ok(())
    }
}
