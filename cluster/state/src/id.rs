//! Ids and time. The proposer makes them; the state only checks them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub u64);

impl Time {
    /// This time, plus a duration.
    pub fn after(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

/// A node's identity: random, and made with its data folder.
pub type NodeId = u64;

/// A network's identity, which outlives its name and is never given to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NetworkId(pub u32);

impl NetworkId {
    /// Stands in for a network on records that belong to the whole cluster.
    pub const CLUSTER: Self = Self(0);
}

/// A community's or room's identity within its network. It is never reused, so a new room on an old path inherits
/// nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PlaceNumber(pub u32);

impl PlaceNumber {
    /// A file's places are numbered from zero, and pop-up rooms from here.
    pub(crate) const FIRST_POP_UP: Self = Self(1 << 31);
    /// Stands for the network as a whole. It is placed like a room, and its host does the network's live work.
    pub const WHOLE: Self = Self(u32::MAX);

    /// Whether it is that of a pop-up room.
    pub fn is_pop_up(self) -> bool {
        (Self::FIRST_POP_UP..Self::WHOLE).contains(&self)
    }
}

impl NetworkId {
    /// What is placed, claimed and fenced for the network's live work.
    pub fn stage(self) -> RoomId {
        RoomId { network: self, number: PlaceNumber::WHOLE }
    }
}

/// A room's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RoomId {
    /// Its network.
    pub network: NetworkId,
    /// Its number there.
    pub number: PlaceNumber,
}

macro_rules! record_id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        ///
        /// It holds its network, so it can be found alone, then its time of making, so ids sort by age.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub struct $name(#[serde(with = "serde_bytes")] pub(crate) [u8; 20]);

        impl $name {
            /// A new id.
            pub fn new(network: $crate::NetworkId, at: $crate::Time, random: [u8; 10]) -> Self {
                let mut bytes = [0; 20];
                bytes[..4].copy_from_slice(&network.0.to_be_bytes());
                bytes[4..10].copy_from_slice(&at.0.to_be_bytes()[2..]);
                bytes[10..].copy_from_slice(&random);
                Self(bytes)
            }

            /// Reads the form that `Display` writes.
            pub fn parse(text: &str) -> Option<Self> {
                let bytes = data_encoding::BASE32_DNSSEC.decode(text.strip_prefix($prefix)?.as_bytes()).ok()?;
                bytes.try_into().ok().map(Self)
            }

            /// The id that has this [`serial`](Self::serial) in a network.
            pub fn from_serial(network: $crate::NetworkId, serial: u128) -> Self {
                let mut bytes = [0; 20];
                bytes[..4].copy_from_slice(&network.0.to_be_bytes());
                bytes[4..].copy_from_slice(&serial.to_be_bytes());
                Self(bytes)
            }

            /// What tells it from the other ids of its network.
            pub fn serial(self) -> u128 {
                let [_, _, _, _, rest @ ..] = self.0;
                u128::from_be_bytes(rest)
            }

            /// When it was made, by its maker's clock.
            pub fn made(self) -> $crate::Time {
                $crate::Time((self.serial() >> 80) as u64)
            }

            /// The network that the record belongs to.
            pub fn network(self) -> $crate::NetworkId {
                let [a, b, c, d, ..] = self.0;
                $crate::NetworkId(u32::from_be_bytes([a, b, c, d]))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}{}", $prefix, data_encoding::BASE32_DNSSEC.encode_display(&self.0))
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}

pub(crate) use record_id;

record_id!(
    /// A conversation's identity.
    ConversationId, "conv_"
);
record_id!(
    /// An API key's identity, which is not its secret.
    KeyId, "key_"
);
record_id!(
    /// A run's identity. A turn that becomes a task keeps it.
    RunId, "task_"
);
record_id!(
    /// A large value's identity.
    BlobId, "blob_"
);
record_id!(
    /// A document's identity, which it keeps when it is replaced.
    DocumentId, "doc_"
);
record_id!(
    /// A memory's identity.
    MemoryId, "mem_"
);
record_id!(
    /// The identity of any module's record, as a receipt holds it.
    RecordId, "rec_"
);

impl KeyId {
    /// The operator's key, which each node is given at start and which has no record.
    pub const ROOT: Self = Self([0; 20]);
}
