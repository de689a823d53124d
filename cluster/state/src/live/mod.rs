//! What lasts of a network's live work: who is in which room, what its live agents have done, and its signals.
//!
//! Positions are never here. One node at a time tracks a network's entities and ticks its agents, and sends what follows
//! from that under the epoch of [`NetworkId::stage`], so a node that has been replaced can change nothing.

mod deed;
mod presence;
mod signal;
mod thought;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::deed::{Deed, Effect, Mark};
pub use self::presence::{Leaving, Presence, Sighting, Spawned};
pub use self::signal::{Signals, check_signals};
pub use self::thought::Thought;
use crate::machine::{Fault, Tx};
use crate::{Happening, KeyId, NetworkId, Outcome, Owner, PlaceNumber, RoomId, Time};

/// A room as it was, so that the same keys can see what happened there once it has gone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Door {
    /// Its path.
    pub path: String,
    /// Its community.
    pub community: PlaceNumber,
    /// Who could enter.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audience: Vec<String>,
}

/// One thing that a network's live host has seen or done.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LiveChange {
    /// Something about an entity.
    Sighting(Sighting),
    /// A live agent has acted.
    Deed(Box<Deed>),
}

/// What the feed tells of an entity or a live agent, which is its event's owner.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum LiveNews {
    /// It came into the room, by a fix of this time.
    Entered { at: Time },
    /// It has been in the room long enough to say so.
    Dwelled { at: Time, since: Time },
    /// It is no longer in the room.
    Exited { at: Time, since: Time, why: Leaving },
    /// It spoke, perhaps with an entity in mind.
    Said { intent: String, entity: Option<String>, text: String },
    /// It announced something under a name.
    Emitted { intent: String, entity: Option<String>, name: String, data: Value },
}

impl Tx<'_> {
    pub(crate) fn live(&mut self, network: NetworkId, epoch: u64, changes: Vec<LiveChange>) -> Result<Outcome, Fault> {
        self.check_epoch(network.stage(), epoch)?;
        for change in changes {
            match change {
                LiveChange::Sighting(sighting) => self.sight(network, sighting)?,
                LiveChange::Deed(deed) => self.enact(network, *deed)?,
            }
        }
        Ok(Outcome::Done)
    }

    fn tell(&mut self, room: RoomId, door: &Door, owner: Owner, news: LiveNews) -> Result<u64, Fault> {
        let what = Happening::Live { news: news.into(), community: door.community, audience: door.audience.clone() };
        self.publish(room, &door.path, &owner, KeyId::ROOT, None, what)
    }
}
