//! Limits on a model's requests and tokens in any minute.
//!
//! A call is counted by the command that reserves it, so the limit holds across all nodes at no cost in commits. It
//! counts at its worst until it is settled, and stays counted for at least sixty seconds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wardroom_space::Rate;

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{Event, NetworkId, Read, Refusal, Reservation, State, StoreError, Time};

/// A second's calls are forgotten together, a full minute after its end.
const KEPT_SECONDS: u64 = 61;

/// The limits that a call must fit in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pace {
    limits: Rate,
    /// The second that the call was counted in.
    second: u64,
}

impl Pace {
    /// None if there are no limits.
    pub fn within(limits: Rate) -> Option<Self> {
        (limits != Rate::default()).then_some(Self { limits, second: 0 })
    }

    /// Whether tokens are limited, so that a call's end may make room.
    pub fn counts_tokens(self) -> bool {
        self.limits.tokens.is_some()
    }
}

/// Requests and tokens, by the second.
type Minute = BTreeMap<u64, (u64, u64)>;

fn slot(network: NetworkId, model: &str) -> Slot {
    Slot::of(network, Table::Rates).and_hash(model)
}

impl<S: Read> State<S> {
    fn minute(&self, network: NetworkId, model: &str, now: Time) -> Result<Minute, StoreError> {
        let mut minute: Minute = self.get(slot(network, model))?.unwrap_or_default();
        minute.retain(|second, _| second + KEPT_SECONDS > now.0 / 1000);
        Ok(minute)
    }

    /// When a call will fit in its model's limits, if it does not now. One larger than they are needs an empty minute.
    pub fn held_until(&self, network: NetworkId, call: &Reservation, now: Time) -> Result<Option<Time>, StoreError> {
        let Some(Pace { limits, .. }) = call.pace else { return Ok(None) };
        let minute = self.minute(network, &call.account.model, now)?;
        let (mut requests, mut tokens) = minute.values().fold((1, call.worst.total()), |(requests, tokens), more| {
            (requests + more.0, tokens.saturating_add(more.1))
        });
        let is_over = |used: u64, limit: Option<u32>| limit.is_some_and(|limit| used > limit.into());
        let mut until = None;
        for (second, gone) in minute {
            if !is_over(requests, limits.requests) && !is_over(tokens, limits.tokens) {
                break;
            }
            (requests, tokens) = (requests - gone.0, tokens.saturating_sub(gone.1));
            until = Some(Time((second + KEPT_SECONDS).saturating_mul(1000)));
        }
        Ok(until)
    }
}

impl Tx<'_> {
    pub(crate) fn count_call(&mut self, network: NetworkId, call: &mut Reservation) -> Result<(), Fault> {
        if let Some(until) = self.held_until(network, call, self.now)? {
            return Err(Refusal::RateLimited { model: call.account.model.clone(), until }.into());
        }
        let Some(pace) = &mut call.pace else { return Ok(()) };
        pace.second = self.now.0 / 1000;
        let mut minute = self.minute(network, &call.account.model, self.now)?;
        let (requests, tokens) = minute.entry(pace.second).or_default();
        (*requests, *tokens) = (*requests + 1, tokens.saturating_add(call.worst.total()));
        self.put(slot(network, &call.account.model), &minute);
        Ok(())
    }

    /// Counts what a call `used`, in place of its worst case.
    pub(crate) fn recount_call(&mut self, network: NetworkId, call: &Reservation, used: u64) -> Result<(), Fault> {
        let Some(pace) = call.pace.filter(|pace| pace.counts_tokens()) else { return Ok(()) };
        let mut minute = self.minute(network, &call.account.model, self.now)?;
        if let Some((_, tokens)) = minute.get_mut(&pace.second) {
            *tokens = tokens.saturating_sub(call.worst.total()).saturating_add(used);
            self.put(slot(network, &call.account.model), &minute);
            self.events.push(Event::Eased(network));
        }
        Ok(())
    }
}
