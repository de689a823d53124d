//! Whose a record is, and the lists that follow from that.

use serde::{Deserialize, Serialize};

use crate::table::Slot;
use crate::{KeyId, NetworkId, RoomId};

/// Whose a record is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    /// The key that started it.
    Key(KeyId),
    /// The end user that a member's key named.
    User(String),
    /// The schedule of this name.
    Schedule(String),
    /// The live agent of this name.
    Live(String),
    /// The entity of this name, which owns only its events.
    Entity(String),
}

impl Owner {
    pub(crate) fn slot(&self, table: Slot) -> Slot {
        match self {
            Self::Key(key) => table.and([0]).and(key.0),
            Self::User(user) => table.and([1]).and_hash(user),
            Self::Schedule(name) => table.and([2]).and_hash(name),
            Self::Live(name) => table.and([3]).and_hash(name),
            Self::Entity(name) => table.and([4]).and_hash(name),
        }
    }

    /// The end user's name, if this is one.
    pub fn user(&self) -> Option<&str> {
        match self {
            Self::User(user) => Some(user),
            _ => None,
        }
    }

    /// Whether its work is the network's own, with no person behind it.
    pub fn is_automatic(&self) -> bool {
        !matches!(self, Self::Key(_) | Self::User(_))
    }
}

/// Which records to list.
#[derive(Clone, Copy, Debug)]
pub enum Among<'a> {
    /// All of a network's.
    Network(NetworkId),
    /// One room's.
    Room(RoomId),
    /// One owner's, in a network.
    Owner(NetworkId, &'a Owner),
}
