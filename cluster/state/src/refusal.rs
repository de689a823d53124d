//! Why a command was refused. A refusal changes nothing, identically on every replica.

use crate::{PlaceNumber, RunId, Shortfall, Time};

/// A rule that a command would have broken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The record that the command names does not exist.
    #[error("no such {0}")]
    Missing(&'static str),
    /// The id of a new record is in use.
    #[error("that {0} id is taken")]
    Taken(&'static str),
    /// The network is no longer at the version that the change was worked out from.
    #[error("the network has changed, and is now at version {current}")]
    Outdated {
        /// Its version now.
        current: u64,
    },
    /// Rooms to be removed have work under way.
    #[error("{} rooms have unfinished work", rooms.len())]
    UnfinishedWork {
        /// The first few of them.
        rooms: Vec<PlaceNumber>,
    },
    /// The room is no longer part of its network.
    #[error("the room has been removed")]
    RoomRemoved,
    /// The room has another host, or another actor.
    #[error("the room has moved to another node")]
    Moved,
    /// The writer no longer holds the run.
    #[error("the run has been cancelled or taken over")]
    Fenced,
    /// The conversation has a turn under way.
    #[error("the conversation has a turn under way")]
    TurnUnderWay,
    /// The conversation is no longer where, or with whom, the command took it to be.
    #[error("the conversation has just been moved, taken over or handed back")]
    HandedOver,
    /// An idempotency key came again with another request.
    #[error("this idempotency key was used for a different request")]
    KeyReused,
    /// A new key would be stronger than its maker.
    #[error("a key cannot be stronger than the key that makes it: {0}")]
    Stronger(String),
    /// A model call does not fit in a budget.
    #[error("{0}")]
    OverBudget(Shortfall),
    /// A model call does not fit in its model's limits for a minute.
    #[error("the model `{model}` has been asked all that its `per_minute` allows")]
    RateLimited {
        /// Its name in the network file.
        model: String,
        /// When the call will fit, at the latest.
        until: Time,
    },
    /// The key that the run works for has been revoked.
    #[error("the key that asked for this work has been revoked")]
    KeyRevoked,
    /// A task would wait for itself.
    #[error("these dependencies form a cycle through {0}")]
    Cycle(RunId),
    /// Someone has decided this already.
    #[error("that has already been decided")]
    Decided,
    /// The action does not suit what is asked.
    #[error("{0}")]
    WrongAction(String),
    /// The record's state does not allow this.
    #[error("{0}")]
    WrongState(&'static str),
    /// There would be more of something than is allowed.
    #[error("there may be at most {limit} {what}")]
    TooMany {
        /// What.
        what: &'static str,
        /// How many.
        limit: usize,
    },
    /// A module's records stand in the way.
    #[error("{detail}")]
    Clash {
        /// What clients know it by.
        code: &'static str,
        /// What stands in the way.
        detail: String,
    },
    /// The command contradicts itself or the records that it names.
    #[error("{0}")]
    Invalid(&'static str),
}
