//! Signals: named values of a network, a community or a room, such as the weather or the length of a queue.

use std::collections::BTreeMap;

use serde_json::Value;
use wardroom_space::{NESTING_MAX, nests_within};

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{Event, Once, Outcome, Read, Refusal, Resource, RoomId, State, StoreError};

/// Values by name. As changes, a null removes one.
pub type Signals = BTreeMap<String, Value>;

/// Every tick of a room may read them all, so they are few and small.
const SIGNALS_MAX: usize = 64;
const NAME_BYTES_MAX: usize = 64;
const VALUE_BYTES_MAX: usize = 1024;

/// Says what is wrong with changes to signals.
pub fn check_signals(changes: &Signals) -> Result<(), String> {
    if changes.len() > SIGNALS_MAX {
        return Err(format!("a place has at most {SIGNALS_MAX} signals"));
    }
    if changes.keys().any(|name| name.trim().is_empty() || name.len() > NAME_BYTES_MAX) {
        return Err(format!("a signal's name must be 1 to {NAME_BYTES_MAX} bytes"));
    }
    if !changes.values().all(|value| nests_within(value, NESTING_MAX)) {
        return Err(format!("a signal may nest {NESTING_MAX} deep"));
    }
    match changes.iter().find(|(_, value)| value.to_string().len() > VALUE_BYTES_MAX) {
        Some((name, _)) => Err(format!("the signal `{name}` is over {VALUE_BYTES_MAX} bytes as JSON")),
        None => Ok(()),
    }
}

fn slot(place: RoomId) -> Slot {
    Slot::of(place.network, Table::Signals).and(place.number.0.to_be_bytes())
}

impl<S: Read> State<S> {
    /// A place's own signals. A network's are those of its [stage](crate::NetworkId::stage).
    pub fn signals(&self, place: RoomId) -> Result<Signals, StoreError> {
        Ok(self.get(slot(place))?.unwrap_or_default())
    }
}

impl Tx<'_> {
    pub(crate) fn set_signals(
        &mut self,
        place: RoomId,
        changes: Signals,
        once: Option<Once>,
    ) -> Result<Outcome, Fault> {
        if let Some(earlier) = self.first_time(once, Resource::Place(place))? {
            return Ok(Outcome::Repeated(earlier));
        }
        self.live_room(place)?;
        match self.change_signals(place, changes)? {
            true => Ok(Outcome::Done),
            false => Err(Refusal::TooMany { what: "signals at one place", limit: SIGNALS_MAX }.into()),
        }
    }

    /// Returns false, and changes nothing, if there would be too many.
    pub(super) fn change_signals(&mut self, place: RoomId, changes: Signals) -> Result<bool, Fault> {
        let mut signals = self.signals(place)?;
        signals.extend(changes);
        signals.retain(|_, value| !value.is_null());
        match signals.len() {
            0 => self.delete(slot(place)),
            1..=SIGNALS_MAX => self.put(slot(place), &signals),
            _ => return Ok(false),
        }
        self.events.push(Event::Signals(place));
        Ok(true)
    }

    pub(crate) fn clear_signals(&mut self, place: RoomId) -> Result<(), Fault> {
        if self.is_marked(slot(place))? {
            self.delete(slot(place));
        }
        Ok(())
    }
}
