//! A live agent's acting on an intent: all its effects in one step, with a mark that outlives its host.
//!
//! A new host reads the marks, so a failover does not make an agent greet the same person again.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Door, LiveNews, Sighting, Signals};
use crate::machine::{Fault, Tx};
use crate::run::UNFINISHED_MAX;
use crate::table::{Slot, Table};
use crate::{NetworkId, NewTask, Owner, PlaceNumber, Read, RoomId, State, StoreError, Time, decode, encode};

/// That an agent acted on an intent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// In which room.
    pub room: PlaceNumber,
    /// Which agent.
    pub agent: String,
    /// Which intent.
    pub intent: String,
    /// Whom it was about.
    pub entity: Option<String>,
    /// The time of the tick.
    pub at: Time,
}

/// What a live agent did in one tick.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deed {
    /// What for.
    pub mark: Mark,
    /// Until when a cooldown or a rate needs to know.
    pub matters_until: Time,
    /// Its room.
    pub door: Door,
    /// In order.
    pub effects: Vec<Effect>,
}

/// One effect of a deed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Effect {
    /// Words for the feed.
    Say(String),
    /// An event for the feed.
    Emit { name: String, data: Value },
    /// Changes to the room's signals.
    Signal(Signals),
    /// A new card.
    Task(Box<NewTask>),
    /// An entity that is spawned or removed.
    Sighting(Sighting),
}

impl<S: Read> State<S> {
    /// A network's marks that still matter at `now`.
    pub fn marks(&self, network: NetworkId, now: Time) -> impl Iterator<Item = Result<Mark, StoreError>> {
        self.scan_from(&Slot::of(network, Table::Deeds), &now.0.to_be_bytes()).map(|pair| decode(&pair?.1))
    }
}

impl Tx<'_> {
    /// A deed whose room has gone, or has no space for it, is passed over, so that it does not undo those beside it.
    pub(super) fn enact(&mut self, network: NetworkId, deed: Deed) -> Result<(), Fault> {
        let Deed { mark, matters_until, door, effects } = deed;
        let room = RoomId { network, number: mark.room };
        if !self.is_live(room)? || self.room(room)?.unfinished + effects.len() > UNFINISHED_MAX {
            return Ok(());
        }
        for effect in effects {
            let (intent, entity) = (mark.intent.clone(), mark.entity.clone());
            let news = match effect {
                Effect::Say(text) => Some(LiveNews::Said { intent, entity, text }),
                Effect::Emit { name, data } => Some(LiveNews::Emitted { intent, entity, name, data }),
                // A place that is full of signals keeps those that it has.
                Effect::Signal(changes) => self.change_signals(room, changes).map(|_| None)?,
                Effect::Task(task) => self.create_tasks(vec![*task], None).map(|()| None)?,
                Effect::Sighting(sighting) => self.sight(network, sighting).map(|()| None)?,
            };
            if let Some(news) = news {
                self.tell(room, &door, Owner::Live(mark.agent.clone()), news)?;
            }
        }
        if matters_until > self.now {
            let slot = Slot::of(network, Table::Deeds).and(matters_until.0.to_be_bytes()).and_hash(encode(&mark));
            self.put(slot.clone(), &mark);
            self.expire(matters_until, slot);
        }
        Ok(())
    }
}
