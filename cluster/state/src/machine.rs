//! Applies one proposal, and gives the other modules typed access to the store.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::chore::Chore;
use crate::record::{Record, Recorded};
use crate::table::{Slot, Table};
use crate::{
    Command, Event, Order, Outcome, Overlay, Pairs, Proposal, Read, Refusal, StoreError, Time, decode, encode,
};

static EMPTY: LazyLock<Record> = LazyLock::new(|| Vec::new().into());

/// Applies a proposal: on success its writes join `store` and its events join `events`; on a refusal neither changes.
pub fn apply(
    store: &mut Overlay<'_>,
    proposal: Proposal,
    events: &mut Vec<Event>,
) -> Result<Result<Outcome, Refusal>, StoreError> {
    let state = State::new(Overlay::new(store));
    let now = state.time()?.max(proposal.at);
    let mut tx = Tx { state, now, events: Vec::new(), chores: VecDeque::new(), effort: 0 };
    let outcome = match tx.dispatch(proposal.command).and_then(|outcome| tx.do_chores().map(|()| outcome)) {
        Ok(outcome) => outcome,
        Err(Fault::Refused(refusal)) => return Ok(Err(refusal)),
        Err(Fault::Store(error)) => return Err(error),
    };
    let now = tx.now;
    tx.keep(Slot::cluster(Table::Clock), now);
    events.append(&mut tx.events);
    for (key, value) in tx.state.store.into_writes() {
        store.write(key, value);
    }
    Ok(Ok(outcome))
}

/// The records in a store.
pub struct State<S> {
    store: S,
}

impl<S: Read> State<S> {
    /// Reads records from `store`.
    pub fn new(store: S) -> Self {
        Self { store }
    }

    /// The store itself.
    pub fn into_store(self) -> S {
        self.store
    }

    /// The log's time, which is ahead of a clock that has been set back.
    pub fn time(&self) -> Result<Time, StoreError> {
        Ok(self.get(Slot::cluster(Table::Clock))?.unwrap_or_default())
    }

    pub(crate) fn get<T: Recorded>(&self, slot: Slot) -> Result<Option<T>, StoreError> {
        self.store.get(&slot.0)?.map(|record| record.read()).transpose()
    }

    pub(crate) fn is_marked(&self, slot: Slot) -> Result<bool, StoreError> {
        Ok(self.store.get(&slot.0)?.is_some())
    }

    /// Whether any key lies under `prefix`.
    pub(crate) fn has_any(&self, prefix: &Slot) -> Result<bool, StoreError> {
        Ok(self.scan(prefix, None, Order::Ascending).next().transpose()?.is_some())
    }

    /// The pairs under `prefix`, in `order`, that come after the key `prefix` + `after`.
    pub(crate) fn scan(&self, prefix: &Slot, after: Option<&[u8]>, order: Order) -> Pairs<'_> {
        match (after.map(|after| prefix.clone().and(after)), order) {
            (None, _) => self.store.range(&prefix.0, &prefix.end(), order),
            (Some(last), Order::Ascending) => self.store.range(&last.and([0]).0, &prefix.end(), order),
            (Some(last), Order::Descending) => self.store.range(&prefix.0, &last.0, order),
        }
    }

    /// The pairs under `prefix`, from the key `prefix` + `first` on.
    pub(crate) fn scan_from(&self, prefix: &Slot, first: &[u8]) -> Pairs<'_> {
        self.store.range(&prefix.clone().and(first).0, &prefix.end(), Order::Ascending)
    }

    pub(crate) fn records<T: DeserializeOwned>(
        &self,
        prefix: &Slot,
        after: Option<&[u8]>,
        order: Order,
    ) -> impl Iterator<Item = Result<T, StoreError>> + use<'_, S, T> {
        self.scan(prefix, after, order).map(|pair| decode(&pair?.1))
    }
}

/// Why a command did not apply.
pub(crate) enum Fault {
    Refused(Refusal),
    Store(StoreError),
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

/// One command's reads and writes. It is thrown away on a refusal, so a rule may write before its last check.
pub(crate) struct Tx<'a> {
    state: State<Overlay<'a>>,
    pub(crate) now: Time,
    pub(crate) events: Vec<Event>,
    /// What this command has set going in other records.
    pub(crate) chores: VecDeque<Chore>,
    /// Roughly how many records its chores have touched.
    pub(crate) effort: usize,
}

impl<'a> Deref for Tx<'a> {
    type Target = State<Overlay<'a>>;

    fn deref(&self) -> &Self::Target {
        &self.state
    }
}

impl Tx<'_> {
    fn dispatch(&mut self, command: Command) -> Result<Outcome, Fault> {
        match command {
            Command::SetMembers(members) => self.set_members(members),
            Command::SetHealth { node, health } => self.change_node(node, |node| node.health = health),
            Command::SetIntent { node, intent } => self.change_node(node, |node| node.intent = intent),
            Command::Rebalance => self.rebalance(),
            Command::Restored => self.restored(),
            Command::PlaceRoom { room } => self.place_room(room).map(|_| Outcome::Done),
            Command::PutChunk { blob, index, bytes } => self.put_chunk(blob, index, &bytes),
            Command::ReserveNetwork { id, name } => self.reserve_network(id, &name).map(|_| Outcome::Done),
            Command::ApplyNetwork(change) => self.apply_network(change),
            Command::LeaveNetwork { version, once } => self.leave_network(version, once),
            Command::KeepText { network, hash, text } => self.keep_text(network, hash, text),
            Command::RemoveNetwork { id, cancel } => self.remove_network(id, cancel),
            Command::CreateKey { key, once } => self.create_key(key, once),
            Command::ClaimKey { id, hash } => self.claim_key(id, hash.into_array()),
            Command::RevokeKey { id } => self.revoke_key(id),
            Command::ClaimRoom { room, node } => self.claim_room(room, node),
            Command::BeginTurn { turn, epoch, reservation, once } => self.begin_turn(turn, epoch, reservation, once),
            Command::CloseTurn { run } => self.close_turn(run),
            Command::HandOver { id, from, handover, once } => self.hand_over(id, from, handover, once),
            Command::Say { id, room, message, once } => self.say(id, room, message, once),
            Command::DeleteConversation { id } => self.delete_conversation(id),
            Command::PutDocument { document, once } => self.put_document(document, once),
            Command::RemoveDocument { id } => self.remove_document(id),
            Command::Forget { id } => self.forget(id).map(|()| Outcome::Done),
            Command::ErasePerson { network, person } => self.erase_person(network, person),
            Command::CreateTask { task, once } => self.once(once, task.id, |tx| tx.create_tasks(vec![task], None)),
            Command::UpdateTask { id, update } => self.update_task(id, update).map(|()| Outcome::Done),
            Command::Fire(firing) => self.fire(firing),
            Command::KeepWorkflow { network, version, workflow } => self.keep_workflow(network, version, &workflow),
            Command::CancelTask { id, by, undo, once } => self.once(once, id, |tx| tx.cancel_task(id, by, undo)),
            Command::ReopenTask { id, by, once } => self.once(once, id, |tx| tx.reopen_task(id, by)),
            Command::Decide { id, decision, once } => self.once(once, id, |tx| tx.decide(id, decision)),
            Command::StartTask { id, epoch } => self.start_task(id, epoch),
            Command::StartAndAdvance(advance) => self.start_and_advance(advance),
            Command::Advance(advance) => self.advance(advance),
            Command::Abandon { run, epoch } => self.abandon(run, epoch),
            Command::AckWebhook { network, name, through } => self.ack_webhook(network, &name, through),
            Command::Live { network, epoch, changes } => self.live(network, epoch, changes),
            Command::BeginThought { id, epoch, thought } => self.begin_thought(id, epoch, thought),
            Command::EndThought { id, used } => self.end_thought(id, used).map(|()| Outcome::Done),
            Command::SetSignals { place, changes, once } => self.set_signals(place, changes, once),
            Command::OpenPopUp { network, version, pop_up, once } => self.open_pop_up(network, version, pop_up, once),
            Command::ClosePopUp { room, cancel } => self.close_pop_up(room, cancel),
            Command::Module { change, once } => self.change_module(change, once),
            Command::Sweep => self.sweep(),
        }
    }

    pub(crate) fn put<T: Serialize + ?Sized>(&mut self, slot: Slot, record: &T) {
        self.state.store.write(slot.0, Some(encode(record).into()));
    }

    /// The same, for a small record that changes often. It is encoded only if it is still there when the state is stored.
    pub(crate) fn keep(&mut self, slot: Slot, record: impl Recorded) {
        self.state.store.write(slot.0, Some(Record::of(record)));
    }

    /// Writes an index entry, whose key says all.
    pub(crate) fn mark(&mut self, slot: Slot) {
        self.state.store.write(slot.0, Some(EMPTY.clone()));
    }

    pub(crate) fn delete(&mut self, slot: Slot) {
        self.state.store.write(slot.0, None);
    }
}
