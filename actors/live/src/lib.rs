//! What a live agent makes of a scene, and the recording and replay of that.
//!
//! A tick is a function of the agent's policy, its memory, the scene, the time and what its brain chose. Nothing here
//! reads a clock or does I/O, so the same inputs give the same actions on a node and in a replay.

mod action;
mod memory;
mod mind;
mod replay;
mod scene;
mod tape;
#[cfg(test)]
mod tests;
mod words;

pub use action::{Action, ENTITY_BYTES_MAX, check_attributes, check_entity};
pub use memory::Memory;
pub use mind::{Act, Choice, Mind, Offer, Refused, Step};
pub use replay::{Difference, Replay, Totals};
pub use scene::{Clock, Kind, Place, Scene, Sensed};
pub use tape::{Entry, FORMAT, Reel, Start, Subject, Tick};
