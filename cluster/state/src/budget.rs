//! Token budgets: reserve the worst case, then settle what was used.
//!
//! A model call starts only once its worst case fits in every budget on its path, so no crowd can overspend one. A call
//! that is cut off is charged all that it reserved, in the period that reserved it. A task that does not fit waits in
//! line, and is woken when a settlement, a new period or a new file may have made room. The line is ordered by need, so
//! one that can never fit holds up nobody, and waking stops at the first that does not.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wardroom_space::Per;

use crate::chore::{BATCH, Chore};
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table, tail};
use crate::{Account, Ask, KeyId, NetworkId, Order, Read, RoomId, Run, RunId, State, StoreError, Time, Usage};

/// How long a period's count is kept after it ends, for calls that reserved in it.
const METER_GRACE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Whose budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    /// A network's.
    Network(NetworkId),
    /// A community's or a room's; the two share their numbers.
    Place(RoomId),
    /// A key's.
    Key(KeyId),
    /// A task's.
    Task(RunId),
}

impl Holder {
    pub(crate) fn network(self) -> NetworkId {
        match self {
            Self::Network(network) => network,
            Self::Place(place) => place.network,
            Self::Key(key) => key.network(),
            Self::Task(task) => task.network(),
        }
    }

    pub(crate) fn slot(self, table: Table) -> Slot {
        let table = Slot::of(self.network(), table);
        match self {
            Self::Network(_) => table.and([0]),
            Self::Place(place) => table.and([1]).and(place.number.0.to_be_bytes()),
            Self::Key(key) => table.and([2]).and(key.0),
            Self::Task(task) => table.and([3]).and(task.0),
        }
    }
}

/// One budget in one period. The proposer works it out, since that takes the layout and a time zone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Meter {
    /// Whose.
    pub holder: Holder,
    /// What people call the holder: a path or an id.
    pub name: String,
    /// The most tokens.
    pub limit: u64,
    /// The kind of period.
    pub per: Per,
    /// When this one ends; never, for a total.
    pub ends: Option<Time>,
}

impl Meter {
    fn slot(&self) -> Slot {
        let per = match self.per {
            Per::Total => 0,
            Per::Hour => 1,
            Per::Day => 2,
            Per::Month => 3,
        };
        self.holder.slot(Table::Meters).and([per]).and(self.ends.unwrap_or_default().0.to_be_bytes())
    }
}

/// How much of a budget is gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spending {
    /// By calls that have ended.
    pub spent: u64,
    /// By calls under way, at their worst.
    pub reserved: u64,
}

impl Spending {
    fn left_of(self, limit: u64) -> u64 {
        limit.saturating_sub(self.spent).saturating_sub(self.reserved)
    }
}

/// The worst case of one model call, and where it counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    /// The prompt's estimate, and the longest reply.
    pub worst: Usage,
    /// Every budget on the path.
    pub meters: Vec<Meter>,
    /// What its usage is booked to.
    pub account: Account,
    /// Its model's limits for a minute, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pace: Option<crate::Pace>,
}

/// A budget that a call does not fit in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shortfall {
    /// The budget.
    pub meter: Meter,
    /// The call's worst case.
    pub needed: u64,
    /// What the budget had left.
    pub left: u64,
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { meter: Meter { name, limit, .. }, needed, left } = self;
        write!(
            f,
            "the budget of {name} has {left} of its {limit} tokens left, and the next model call may need {needed}"
        )
    }
}

impl<S: Read> State<S> {
    /// How much of a budget is gone in a period.
    pub fn spending(&self, meter: &Meter) -> Result<Spending, StoreError> {
        Ok(self.get(meter.slot())?.unwrap_or_default())
    }

    /// The first budget that a call does not fit in.
    pub fn shortfall(&self, call: &Reservation) -> Result<Option<Shortfall>, StoreError> {
        let needed = call.worst.total();
        for meter in &call.meters {
            let left = self.spending(meter)?.left_of(meter.limit);
            if left < needed {
                return Ok(Some(Shortfall { meter: meter.clone(), needed, left }));
            }
        }
        Ok(None)
    }

    fn starved(&self, among: &Slot) -> Result<Vec<(Slot, RunId)>, StoreError> {
        let waiter = |(key, _): (Vec<u8>, _)| Ok((Slot(key.clone()), RunId(tail(&key)?)));
        self.scan(among, None, Order::Ascending).take(BATCH).map(|pair| pair.and_then(waiter)).collect()
    }
}

impl Tx<'_> {
    /// Reserves in every budget, or else in none and says which is short.
    pub(crate) fn reserve(&mut self, run: &mut Run, mut reservation: Reservation) -> Result<Option<Shortfall>, Fault> {
        self.settle(run, None)?;
        let shortfall = self.reserve_call(run.id.network(), &mut reservation)?;
        if shortfall.is_none() {
            run.reservation = Some(reservation);
            run.card.iter_mut().for_each(|card| card.woken = None);
        }
        Ok(shortfall)
    }

    /// The same, for a call whose maker keeps the reservation.
    pub(crate) fn reserve_call(
        &mut self,
        network: NetworkId,
        reservation: &mut Reservation,
    ) -> Result<Option<Shortfall>, Fault> {
        let needed = reservation.worst.total();
        if let Some(shortfall) = self.shortfall(reservation)? {
            return Ok(Some(shortfall));
        }
        self.count_call(network, reservation)?;
        for meter in &reservation.meters {
            let known: Option<Spending> = self.get(meter.slot())?;
            if let (None, Some(ends)) = (known, meter.ends) {
                self.expire(ends.after(METER_GRACE), meter.slot());
                // Those whom the last period's end could not wake get their chance at this one's.
                self.schedule(ends, &Chore::Budget { holder: meter.holder, room: None });
            }
            let Spending { spent, reserved } = known.unwrap_or_default();
            self.put(meter.slot(), &Spending { spent, reserved: reserved.saturating_add(needed) });
        }
        Ok(None)
    }

    /// Ends the run's reservation, if it has one. With no `used`, the call was cut off and is charged in full.
    pub(crate) fn settle(&mut self, run: &mut Run, used: Option<Usage>) -> Result<(), Fault> {
        let Some(call) = run.reservation.take() else { return Ok(()) };
        let charged = self.settle_call(run.room, &run.origin.path, call, used)?;
        run.usage.add(charged);
        Ok(())
    }

    /// The same for any call in a room. It returns what was charged.
    pub(crate) fn settle_call(
        &mut self,
        room: RoomId,
        path: &str,
        call: Reservation,
        used: Option<Usage>,
    ) -> Result<Usage, Fault> {
        let used = used.unwrap_or(call.worst);
        self.recount_call(room.network, &call, used.total())?;
        let Reservation { worst, meters, account, .. } = call;
        for meter in meters {
            let Some(Spending { spent, reserved }) = self.get(meter.slot())? else { continue };
            let now = Spending {
                spent: spent.saturating_add(used.total()),
                reserved: reserved.saturating_sub(worst.total()),
            };
            self.put(meter.slot(), &now);
            if meter.ends.is_none_or(|ends| ends > self.now) {
                self.chores.push_back(Chore::Budget { holder: meter.holder, room: Some(now.left_of(meter.limit)) });
            }
        }
        if used.total() > 0 {
            self.book(room, path, account, used)?;
        }
        Ok(used)
    }

    /// Puts a task in line for a budget. The caller parks it.
    pub(crate) fn starve(&mut self, run: &mut Run, shortfall: Shortfall) -> Result<(), Fault> {
        let Meter { holder, ends, .. } = shortfall.meter;
        self.pass_on_room(run, Some(holder));
        run.card.iter_mut().for_each(|card| card.starved = Some((holder, shortfall.needed)));
        if let Some(ends) = ends {
            self.schedule(ends, &Chore::Budget { holder, room: None });
        }
        self.ask(run, vec![Ask::Budget(shortfall)])
    }

    /// A task that was woken for some room in a budget, and will not use it, leaves it to the next in line.
    pub(crate) fn pass_on_room(&mut self, run: &mut Run, unless_short: Option<Holder>) {
        if let Some((holder, room)) = run.card.as_mut().and_then(|card| card.woken.take())
            && Some(holder) != unless_short
        {
            self.chores.push_back(Chore::Budget { holder, room: Some(room) });
        }
    }

    pub(crate) fn feed_starved(&mut self, holder: Holder, mut room: Option<u64>) -> Result<(), Fault> {
        let waiters = self.starved(&holder.slot(Table::Starved))?;
        let more = waiters.len() == BATCH;
        for (slot, id) in waiters {
            let Some((run, wait, shortfall)) = self.starved_run(slot, id)? else { continue };
            room = room.unwrap_or(shortfall.meter.limit).checked_sub(shortfall.needed);
            if room.is_none() {
                return Ok(());
            }
            self.wake_starved(run, wait, &shortfall)?;
        }
        self.chores.extend(more.then_some(Chore::Budget { holder, room }));
        Ok(())
    }

    pub(crate) fn feed_all_starved(&mut self, network: NetworkId) -> Result<(), Fault> {
        let waiters = self.starved(&Slot::of(network, Table::Starved))?;
        self.chores.extend((waiters.len() == BATCH).then_some(Chore::AllBudgets(network)));
        for (slot, id) in waiters {
            if let Some((run, wait, shortfall)) = self.starved_run(slot, id)? {
                self.wake_starved(run, wait, &shortfall)?;
            }
        }
        Ok(())
    }

    /// The task at a place in line, with its wait. A place whose task went with its network is cleared.
    fn starved_run(&mut self, slot: Slot, id: RunId) -> Result<Option<(Run, u32, Shortfall)>, Fault> {
        self.effort += 1;
        if let Some(run) = self.run(id)?
            && self.network(id.network())?.is_some()
            && let Some((wait, Ask::Budget(shortfall))) = self.waits(&run)?.pop()
        {
            return Ok(Some((run, wait, shortfall)));
        }
        self.delete(slot);
        Ok(None)
    }

    fn wake_starved(&mut self, mut run: Run, wait: u32, shortfall: &Shortfall) -> Result<(), Fault> {
        self.lapse(&mut run, wait, "the budget may have room again");
        if let Some(card) = &mut run.card {
            (card.starved, card.woken) = (None, Some((shortfall.meter.holder, shortfall.needed)));
        }
        self.resume(run)
    }
}
