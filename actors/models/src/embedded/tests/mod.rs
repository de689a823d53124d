//! Tests that need no downloaded model.

mod answers;
mod captain;
mod driving;
mod engines;
mod forms;
mod networks;
mod reading;
mod recalling;
mod topics;
