//! The actors that do a node's work: node → network → community → room → agent.
//!
//! State decides and actors act. An actor holds nothing that it cannot rebuild from the replicated state, so any of
//! them may be restarted. Mailboxes are unbounded, so work is admitted before it is sent.

mod agent;
mod calendar;
mod card;
mod catalog;
mod gate;
mod janitor;
mod layout;
mod library;
mod live;
mod mail;
mod meters;
pub mod modules;
mod parameters;
mod room;
mod schedules;
mod supervisor;
#[cfg(test)]
mod tests;
mod trail;
mod tree;
mod turn;
mod viewer;

pub use calendar::{midnight, parse_future, parse_local, parse_time, rfc3339};
pub use card::CardText;
pub use catalog::Catalog;
pub use layout::{Draft, Layout, Scheduled};
pub use library::{Findings, IndexError, Mode, Passage, Search};
pub use live::{Census, Cursor, Fix, LiveReply, LiveRequest, Seen};
pub use meters::{key_meters, place_meters};
pub use tree::{Limits, Models, Tree};
pub use turn::{Answer, TurnError, TurnEvent, TurnRequest};
pub use viewer::{Viewer, owner_may_enter};
