//! `campaigns`: subscribers, what is sent to them, and their inboxes.
//!
//! The leader works out whom a campaign reaches next, a batch at a time. One command delivers a batch and moves the
//! campaign on, and applies only at the step that it was worked out from. So a new leader repeats and misses nobody. Whether
//! each person still wants the message is checked here, in the order of the log.

mod campaign;
mod inbox;
mod sending;
mod subscriber;

use serde::{Deserialize, Serialize};

pub use self::campaign::{Campaign, CampaignId, Channel, Counts, Cursor, Phase, Progress, Round, When};
pub use self::inbox::{Letter, LetterId};
pub use self::sending::{Batch, Recipient};
pub use self::subscriber::{Joining, Membership, Parting, Subscriber};
use super::{Module, Number, Stamp};
use crate::machine::{Fault, Tx};
use crate::table::Slot;
use crate::{KeyId, NetworkId, Owner, Read, RecordId, State, StoreError};

/// The event on which the leader looks for campaigns to send.
pub const STARTED: crate::Event = crate::Event::Module("campaigns");

/// These numbers are on users' disks.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Part {
    /// Id → campaign.
    Campaigns = 0,
    /// Id → its progress.
    Progress = 1,
    /// Id, for each that is approved and has not ended.
    Active = 2,
    /// Owner → subscriber.
    Subscribers = 3,
    /// Hashed entity, owner → that owner.
    Entities = 4,
    /// Id, occasion, owner, for each person that it has dealt with.
    Reached = 5,
    /// Id, when the quiet hours end, owner → recipient.
    Held = 6,
    /// Owner, letter id → letter.
    Inboxes = 7,
}

fn table(network: NetworkId, part: Part) -> Slot {
    Number::Campaigns.table(network, part as u8)
}

/// A change to subscribers, campaigns or inboxes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Change {
    /// Subscribes a person to a room.
    Subscribe(Joining),
    /// Takes a person out of a place or, with none named, opts them out of all that there are or will be.
    OptOut { stamp: Stamp, from: Option<Parting> },
    /// Adds a campaign, which starts at once if it needs no approval.
    Draft { campaign: Box<Campaign>, needs_approval: bool },
    /// Lets a campaign go out.
    Approve { id: CampaignId, by: KeyId },
    /// Stops a campaign for good. One that is done is stopped only if it went to webhooks, which may not have had it all.
    Cancel { id: CampaignId },
    /// Delivers a batch.
    Send(Batch),
    /// Marks a letter as read.
    Read { id: LetterId, owner: Owner },
}

impl Module for Change {
    fn subject(&self) -> RecordId {
        match self {
            Self::Subscribe(Joining { stamp, .. }) | Self::OptOut { stamp, .. } => {
                RecordId::from_serial(stamp.room.network, 0)
            }
            Self::Draft { campaign, .. } => RecordId(campaign.id.0),
            Self::Approve { id, .. } | Self::Cancel { id } | Self::Send(Batch { id, .. }) => RecordId(id.0),
            Self::Read { id, .. } => RecordId(id.0),
        }
    }

    fn apply(self, tx: &mut Tx<'_>) -> Result<(), Fault> {
        match self {
            Self::Subscribe(joining) => tx.subscribe(joining),
            Self::OptOut { stamp, from } => tx.opt_out(&stamp, from),
            Self::Draft { campaign, needs_approval } => tx.draft_campaign(&campaign, needs_approval),
            Self::Approve { id, by } => tx.approve_campaign(id, by),
            Self::Cancel { id } => tx.cancel_campaign(id),
            Self::Send(batch) => tx.send_batch(batch),
            Self::Read { id, owner } => tx.read_letter(id, &owner),
        }
    }

    fn knows<S: Read>(state: &State<S>, network: NetworkId, person: &Owner) -> Result<bool, StoreError> {
        Ok(state.subscriber(network, person)?.is_some() || state.has_any(&inbox::of(network, person))?)
    }

    fn erase(tx: &mut Tx<'_>, network: NetworkId, person: &Owner) -> Result<(), Fault> {
        tx.forget_subscriber(network, person)?;
        tx.burn_letters(network, person)
    }
}
