//! The replicated state: its commands, its records and every rule about them.
//!
//! [`apply`] is a pure function of the stored records and one proposal. It reads no clock, draws no random number and
//! does a bounded amount of work, so every replica reaches the same state from the same log. A [`Refusal`] changes
//! nothing. A [`StoreError`] means that this replica cannot go on.
//!
//! The crate does no I/O of its own: it reads through [`Read`] and hands its writes back in an [`Overlay`].

mod blob;
mod budget;
mod chore;
mod codec;
mod command;
mod conversation;
mod document;
mod expiry;
mod feed;
mod handover;
mod id;
mod key;
mod live;
mod machine;
mod memory;
pub mod modules;
mod network;
mod node;
mod owner;
mod placement;
mod planted;
mod pop_up;
mod rate;
mod receipt;
mod record;
mod refusal;
mod restore;
mod retention;
mod revision;
mod room;
mod run;
mod schedule;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod usage;
mod version;
mod workflow;

pub use blob::{Blob, CHUNK_BYTES};
pub use budget::{Holder, Meter, Reservation, Shortfall, Spending};
pub use codec::{decode, encode};
pub use command::{Command, Event, Outcome, Proposal};
pub use conversation::{Conversation, Message, Speaker, Summary};
pub use document::{Document, Shelf};
pub use feed::{FeedEvent, Happening};
pub use handover::{Answerer, Arrival, Handover, Passing};
pub use id::{
    BlobId, ConversationId, DocumentId, KeyId, MemoryId, NetworkId, NodeId, PlaceNumber, RecordId, RoomId, RunId, Time,
};
pub use key::{Grant, Key, KeyStatus, Period, RequestRate, Role, Scope};
pub use live::{
    Deed, Door, Effect, Leaving, LiveChange, LiveNews, Mark, Presence, Sighting, Signals, Spawned, Thought,
    check_signals,
};
pub use machine::{State, apply};
pub use memory::{Keeper, Memory};
pub use network::{NetworkChange, NetworkRecord};
pub use node::{Enrolled, Health, Intent, Node, VERSION, check_version};
pub use owner::{Among, Owner};
pub use placement::Placement;
pub use planted::Bug;
pub use pop_up::{PopUp, PopUps};
pub use rate::Pace;
pub use receipt::{Once, Resource};
pub use record::Record;
pub use refusal::Refusal;
pub use revision::Revised;
pub use room::Load;
pub use run::*;
pub use schedule::{Fired, Firing};
pub use store::{Order, Overlay, Pairs, Read, StoreError, merge};
pub use text::{KeptText, TextHash};
pub use usage::{Account, Usage, UsageRow};
pub use version::{Version, VersionNote};
pub use workflow::{Flow, FlowVersion};
