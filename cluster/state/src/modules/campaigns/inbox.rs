//! Each person's messages. A letter holds no words: those are its campaign's.

use serde::{Deserialize, Serialize};

use super::{CampaignId, Part, Recipient, Stamp, table};
use crate::chore::BATCH;
use crate::id::record_id;
use crate::machine::{Fault, Tx};
use crate::table::Slot;
use crate::{NetworkId, Order, Owner, Read, Refusal, State, StoreError, Time};

record_id!(
    /// The identity of one campaign's message to one person.
    LetterId, "msg_"
);

/// A message in an inbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Letter {
    /// Its id.
    pub id: LetterId,
    /// What it says.
    pub campaign: CampaignId,
    /// Whose it is, and by which subscription.
    pub stamp: Stamp,
    /// When it came.
    pub sent: Time,
    /// When it was read.
    pub read: Option<Time>,
}

pub(super) fn of(network: NetworkId, owner: &Owner) -> Slot {
    owner.slot(table(network, Part::Inboxes))
}

impl<S: Read> State<S> {
    /// One of a person's letters.
    pub fn letter(&self, id: LetterId, owner: &Owner) -> Result<Option<Letter>, StoreError> {
        self.get(of(id.network(), owner).and(id.0))
    }

    /// All of them, newest first.
    pub fn letters(
        &self,
        network: NetworkId,
        owner: &Owner,
        after: Option<LetterId>,
    ) -> impl Iterator<Item = Result<Letter, StoreError>> + use<'_, S> {
        self.records(&of(network, owner), after.as_ref().map(|id| &id.0[..]), Order::Descending)
    }
}

impl Tx<'_> {
    fn keep_letter(&mut self, letter: &Letter) {
        self.put(of(letter.id.network(), &letter.stamp.owner).and(letter.id.0), letter);
    }

    pub(super) fn post_letter(&mut self, campaign: CampaignId, to: &Recipient) {
        self.keep_letter(&Letter { id: to.letter, campaign, stamp: to.stamp.clone(), sent: self.now, read: None });
    }

    pub(super) fn read_letter(&mut self, id: LetterId, owner: &Owner) -> Result<(), Fault> {
        let letter = self.letter(id, owner)?.ok_or(Refusal::Missing("message"))?;
        if letter.read.is_none() {
            let mut progress = self.campaign_progress(letter.campaign)?;
            progress.counts.read += 1;
            self.keep_progress(letter.campaign, &progress);
            self.keep_letter(&Letter { read: Some(self.now), ..letter });
        }
        Ok(())
    }

    pub(super) fn burn_letters(&mut self, network: NetworkId, owner: &Owner) -> Result<(), Fault> {
        for pair in Vec::from_iter(self.scan(&of(network, owner), None, Order::Ascending).take(BATCH)) {
            self.delete(Slot(pair?.0));
        }
        Ok(())
    }
}
