//! The lists that a run stands in, which follow from its record and change in the same command.
//!
//! A room's queue is ordered by age, less a minute for each point of priority. So higher priority runs first, and yet a
//! task that has waited long enough overtakes newer ones of any priority.

use serde_bytes::ByteBuf;

use super::{Part, part};
use crate::chore::Chore;
use crate::machine::{Fault, Tx};
use crate::placement::lingering;
use crate::room::Room;
use crate::table::{Slot, Table, tail};
use crate::{
    Among, Card, Event, NetworkId, NodeId, Order, Pairs, Read, RoomId, Run, RunId, RunState, State, StoreError,
};

const MS_PER_PRIORITY: i128 = 60_000;
/// Stands for the state in the lists that hold tasks of every state.
const ANY_STATE: u8 = 0;

fn in_room(room: RoomId, table: Table) -> Slot {
    Slot::of(room.network, table).and(room.number.0.to_be_bytes())
}

pub(crate) fn list(among: Among<'_>, state: Option<RunState>) -> Slot {
    let list = match among {
        Among::Network(network) => Slot::of(network, Table::TaskIndex).and([0]),
        Among::Room(room) => Slot::of(room.network, Table::TaskIndex).and([1]).and(room.number.0.to_be_bytes()),
        Among::Owner(network, owner) => owner.slot(Slot::of(network, Table::TaskIndex).and([2])),
    };
    list.and([state.map_or(ANY_STATE, |state| state as u8)])
}

fn thread_list(network: NetworkId, name: &str) -> Slot {
    Slot::of(network, Table::TaskIndex).and([3]).and_hash(name)
}

fn numbered(list: Slot, run: &Run, card: &Card) -> Slot {
    list.and(card.number.to_be_bytes()).and(run.id.0)
}

/// The run's place in its room's queue, if it is ready.
fn queue_place(run: &Run) -> Option<Vec<u8>> {
    let card = run.card.as_ref().filter(|card| run.state == RunState::Queued && card.paused_until.is_none())?;
    let rank = i128::from(run.created.max(card.not_before.unwrap_or_default()).0)
        - i128::from(card.priority) * MS_PER_PRIORITY
        + i128::from(i64::MAX);
    Some(numbered(Slot(Vec::new()).and(u64::try_from(rank).unwrap_or(u64::MAX).to_be_bytes()), run, card).0)
}

/// The earlier host on which the run is finishing, if it is.
fn lingers_on(run: &Run) -> Option<NodeId> {
    run.node.filter(|_| run.lingers && run.state == RunState::Running)
}

/// All that a run's [`entries`] follow from, and that can change.
fn listing(run: &Run) -> impl PartialEq {
    let card = run.card.as_ref().map(|card| (card.number, card.starved));
    (run.room, &run.owner, run.state, lingers_on(run), queue_place(run), card)
}

pub(super) fn entries(run: &Run) -> Vec<Slot> {
    let mut slots = Vec::from_iter(lingers_on(run).map(|node| lingering(node).and(run.id.0)));
    slots.extend((run.state == RunState::Running).then(|| in_room(run.room, Table::Running).and(run.id.0)));
    slots.extend(queue_place(run).map(|place| in_room(run.room, Table::Queue).and(place)));
    if let Some(card) = &run.card {
        let network = run.room.network;
        for among in [Among::Network(network), Among::Room(run.room), Among::Owner(network, &run.owner)] {
            slots.extend([None, Some(run.state)].map(|state| numbered(list(among, state), run, card)));
        }
        slots.extend(card.thread.as_ref().map(|name| numbered(thread_list(network, name), run, card)));
        slots.extend(
            card.starved
                .map(|(holder, needed)| numbered(holder.slot(Table::Starved).and(needed.to_be_bytes()), run, card)),
        );
    }
    slots
}

impl<S: Read> State<S> {
    /// Tasks by age, from beyond the card numbered `after`.
    pub fn tasks(
        &self,
        among: Among<'_>,
        state: Option<RunState>,
        after: Option<u64>,
        order: Order,
    ) -> impl Iterator<Item = Result<Run, StoreError>> + use<'_, S> {
        let beyond = if order == Order::Ascending { [u8::MAX; 20] } else { [0; 20] };
        let after = after.map(|number| [&number.to_be_bytes()[..], &beyond].concat());
        // Every task has passed through the open states. Stopping at the last that is there spares a walk over their graves.
        let entries: Pairs = match state.map_or(Ok(usize::MAX), |state| self.most_tasks(among, state)) {
            Ok(most) => Box::new(self.scan(&list(among, state), after.as_deref(), order).take(most)),
            Err(error) => Box::new(std::iter::once(Err(error))),
        };
        self.runs_in(entries)
    }

    /// The tasks of a thread, whoever owns them, newest first.
    pub fn thread(&self, network: NetworkId, name: &str) -> impl Iterator<Item = Result<Run, StoreError>> + use<'_, S> {
        self.runs_in(self.scan(&thread_list(network, name), None, Order::Descending))
    }

    /// No more than this many of these tasks are in this state.
    fn most_tasks(&self, among: Among<'_>, state: RunState) -> Result<usize, StoreError> {
        let (network, most) = match among {
            _ if !state.is_open() => return Ok(usize::MAX),
            Among::Network(network) | Among::Owner(network, _) => (network, usize::MAX),
            Among::Room(room) => (room.network, self.room(room)?.unfinished),
        };
        Ok(most.min(self.tally(network)?.now_in(state).try_into().unwrap_or(usize::MAX)))
    }

    /// A room's ready tasks, the next to run first.
    pub fn queue(
        &self,
        room: RoomId,
    ) -> Result<impl Iterator<Item = Result<RunId, StoreError>> + use<'_, S>, StoreError> {
        let Room { queue_head, queued, .. } = self.room(room)?;
        // The room's record names the first, so a short queue needs no scan.
        let behind = queue_head.clone().filter(|_| queued > 1).into_iter().flat_map(move |head| {
            self.scan(&in_room(room, Table::Queue), Some(&head), Order::Ascending).take(queued - 1)
        });
        let keys = queue_head.map(|head| Ok(head.into_vec())).into_iter().chain(behind.map(|pair| Ok(pair?.0)));
        Ok(keys.map(|key: Result<_, StoreError>| Ok(RunId(tail(&key?)?))))
    }

    pub(crate) fn running(&self, room: RoomId) -> Result<Vec<Run>, StoreError> {
        let most = self.room(room)?.unfinished;
        self.runs_in(Box::new(self.scan(&in_room(room, Table::Running), None, Order::Ascending).take(most))).collect()
    }

    /// The runs whose ids end these keys.
    pub(crate) fn runs_in<'a>(
        &'a self,
        entries: Pairs<'a>,
    ) -> impl Iterator<Item = Result<Run, StoreError>> + use<'a, S> {
        entries.filter_map(|pair| pair.and_then(|(key, _)| self.run(RunId(tail(&key)?))).transpose())
    }
}

impl Tx<'_> {
    /// Where a queue of this length starts, once a task has gone from one place in it to another.
    fn queue_head(
        &self,
        room: RoomId,
        queued: usize,
        head: Option<Vec<u8>>,
        [left, taken]: &[Option<Vec<u8>>; 2],
    ) -> Result<Option<Vec<u8>>, StoreError> {
        if queued == usize::from(taken.is_some()) {
            return Ok(taken.clone());
        }
        let (queue, first) = (in_room(room, Table::Queue), head.into_iter().chain(taken.clone()).min());
        let Some(gone) = first.as_ref().filter(|_| first == *left) else { return Ok(first) };
        Ok(self.scan_from(&queue, gone).next().transpose()?.map(|(key, _)| key[queue.0.len()..].to_vec()))
    }

    /// The one way to write a run's record.
    pub(crate) fn save(&mut self, mut run: Run) -> Result<(), Fault> {
        let old = self.run(run.id)?;
        if old.as_ref().is_none_or(|old| listing(old) != listing(&run)) {
            let mut before = old.as_ref().map(entries).unwrap_or_default();
            for slot in entries(&run) {
                match before.iter().position(|other| other.0 == slot.0) {
                    Some(at) => drop(before.swap_remove(at)),
                    None => self.mark(slot),
                }
            }
            before.into_iter().for_each(|slot| self.delete(slot));
        }

        self.recount(old.as_ref(), &run)?;

        let open = [old.as_ref().is_some_and(|old| old.state.is_open()), run.state.is_open()];
        let place = [old.as_ref().and_then(queue_place), queue_place(&run)];
        let lingers =
            [old.as_ref(), Some(&run)].map(|it| it.filter(|it| it.card.is_some()).and_then(lingers_on).is_some());
        let shown = [old.as_ref(), Some(&run)]
            .map(|it| it.filter(|it| it.card.is_some() && it.rehearsal.is_none()).map(|it| it.state));
        if open[0] != open[1] || place[0] != place[1] || lingers[0] != lingers[1] || shown[0] != shown[1] {
            let mut room = self.room(run.room)?;
            room.load.shift(shown);
            room.lingering = (room.lingering + usize::from(lingers[1])).saturating_sub(usize::from(lingers[0]));
            room.unfinished = (room.unfinished + usize::from(open[1])).saturating_sub(usize::from(open[0]));
            room.queued =
                (room.queued + usize::from(place[1].is_some())).saturating_sub(usize::from(place[0].is_some()));
            let head = room.queue_head.take().map(ByteBuf::into_vec);
            room.queue_head = self.queue_head(run.room, room.queued, head, &place)?.map(ByteBuf::from);
            self.save_room(run.room, &room);
            // A task that stops lingering frees a place on the new host.
            if place[1].is_some() || (lingers[0] && room.queue_head.is_some()) {
                self.events.push(Event::Queued(run.room));
                self.chores.extend(room.placement.is_none().then_some(Chore::Place(run.room)));
            }
        }
        run.updated = self.now;
        self.events.push(Event::Run(run.id));
        self.events.extend(run.state.is_settled().then_some(Event::Settled(run.id)));
        self.keep(part(run.id, Part::Record), run);
        self.effort += 1;
        Ok(())
    }
}
