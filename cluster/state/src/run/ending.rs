//! The end of a run, and the news of it that its owner is given later.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Undoing;
use crate::chore::Chore;
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table, tail};
use crate::{
    Happening, KeyId, NetworkId, Order, Owner, Read, Reply, Run, RunId, RunState, State, Step, StoreError, decode,
};

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Ending {
    /// With its final text, or JSON under a schema.
    Done { result: Value },
    /// It gave up. `cause` is for staff alone, since it may name servers and quote them.
    Failed { reason: String, cause: Option<String> },
    /// It was stopped, by this key or by what happened around it.
    Cancelled { reason: String, by: Option<KeyId> },
}

impl Ending {
    /// A failure.
    pub fn failed(reason: impl Into<String>) -> Self {
        Self::Failed { reason: reason.into(), cause: None }
    }

    pub(crate) fn cancelled(reason: impl Into<String>) -> Self {
        Self::Cancelled { reason: reason.into(), by: None }
    }

    /// The result as text, or else the reason that there is none.
    pub fn text(&self) -> String {
        match self {
            Self::Done { result: Value::String(text) } => text.clone(),
            Self::Done { result } => result.to_string(),
            Self::Failed { reason, .. } | Self::Cancelled { reason, .. } => reason.clone(),
        }
    }
}

fn reported_slot(network: NetworkId, owner: &Owner) -> Slot {
    owner.slot(Slot::of(network, Table::Reported))
}

impl<S: Read> State<S> {
    /// How a run ended, if it has and kept a journal.
    pub fn ending(&self, run: &Run) -> Result<Option<Ending>, StoreError> {
        let last = run.entries.checked_sub(1).filter(|_| !run.state.is_open());
        let step = last.map(|last| self.step(run.id, last)).transpose()?.flatten();
        Ok(if let Some(Step::Ended(ending)) = step { Some(ending) } else { None })
    }

    /// An owner's tasks that have ended since they were last told, newest first, each with its event's id.
    pub fn news(
        &self,
        network: NetworkId,
        owner: &Owner,
    ) -> Result<impl Iterator<Item = Result<(u64, RunId), StoreError>> + use<'_, S>, StoreError> {
        let told: u64 = self.get(reported_slot(network, owner))?.unwrap_or(0);
        let news = self.scan(&owner.slot(Slot::of(network, Table::News)), None, Order::Descending);
        let news = news.map(|pair| pair.and_then(|(key, task)| Ok((u64::from_be_bytes(tail(&key)?), decode(&task)?))));
        Ok(news.take_while(move |item| item.as_ref().map_or(true, |(event, _)| *event > told)))
    }
}

impl Tx<'_> {
    pub(super) fn mark_reported(&mut self, run: &Run, through: u64) -> Result<(), Fault> {
        let slot = reported_slot(run.room.network, &run.owner);
        let through = self.get::<u64>(slot.clone())?.unwrap_or(0).max(through);
        self.put(slot, &through);
        Ok(())
    }

    /// Ends a run, unless it is a workflow that has steps to undo: that is told to do so, and then ends itself.
    pub(crate) fn halt(&mut self, mut run: Run, ending: Ending) -> Result<(), Fault> {
        match run.card.as_mut().filter(|card| card.started).map(|card| (card.undoing, card)) {
            None | Some((Undoing::Never, _)) => self.end(run, ending),
            Some((Undoing::Halted | Undoing::Begun, _)) => self.save(run),
            Some((Undoing::Ready, card)) => {
                card.halt();
                self.record(&mut run, Step::Halted(ending));
                self.resume(run)
            }
        }
    }

    pub(crate) fn end(&mut self, run: Run, ending: Ending) -> Result<(), Fault> {
        self.end_with(run, ending, None)
    }

    /// Ends a run. `reply` is the model's last, if the same command recorded it.
    pub(super) fn end_with(&mut self, mut run: Run, mut ending: Ending, reply: Option<Reply>) -> Result<(), Fault> {
        self.settle(&mut run, None)?;
        self.pass_on_room(&mut run, None);
        if let ([first, rest @ ..], Ending::Failed { reason, .. } | Ending::Cancelled { reason, .. }) =
            (&run.in_doubt[..], &mut ending)
        {
            let others: String = rest.iter().map(|call| format!(", as was {},", call.key(run.id))).collect();
            *reason +=
                &format!(", while the call {} was under way{others} and may have taken effect", first.key(run.id));
        }
        let (state, what) = match ending {
            Ending::Done { .. } => (RunState::Done, Happening::TaskDone(run.id)),
            Ending::Failed { .. } => (RunState::Failed, Happening::TaskFailed(run.id)),
            Ending::Cancelled { .. } => (RunState::Cancelled, Happening::TaskCancelled(run.id)),
        };
        run.state = state;
        run.waiting.clear();
        self.tell_conversation(&mut run, &ending, reply)?;
        if let Some(card) = &mut run.card {
            (card.paused_until, card.wakes, card.starved) = (None, None, None);
            card.awaits.clear();
            // A delegate's result is its maker's business, and a schedule asks for no news.
            let is_news = !card.delegated && !run.origin.owner.is_automatic();
            let event = self.announce(&run, what)?;
            if let Some(card) = run.card.as_mut().filter(|_| is_news) {
                let news = run.origin.owner.slot(Slot::of(run.id.network(), Table::News));
                if let earlier @ 1.. = std::mem::replace(&mut card.news, event) {
                    self.delete(news.clone().and(earlier.to_be_bytes()));
                }
                self.put(news.and(event.to_be_bytes()), &run.id);
            }
        }
        if run.card.is_some() || run.entries > 0 || state != RunState::Done {
            self.record(&mut run, Step::Ended(ending));
            self.chores.push_back(Chore::Tell { of: run.id, after: None });
        }
        self.save(run)
    }
}
