//! Bugs that the fault test plants, to show that it finds them. A release build has none.

use std::sync::OnceLock;

/// A promise to break.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// A run that was taken over goes on, and its writes are accepted.
    NoFence,
    /// A new task is acknowledged before it is committed.
    EarlyAck,
}

static PLANTED: OnceLock<Bug> = OnceLock::new();

impl Bug {
    /// Breaks this process for good, if it is a debug build.
    pub fn plant(self) {
        PLANTED.get_or_init(|| self);
    }

    /// Whether to misbehave.
    pub fn is_planted(self) -> bool {
        cfg!(debug_assertions) && PLANTED.get() == Some(&self)
    }
}
