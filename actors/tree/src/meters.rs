//! Which budgets a model call counts against, and in which period.

use wardroom_raft::View;
use wardroom_space::{Budget, ModelSettings, Per, Rate, RoomIx, Settings};
use wardroom_state::{
    Account, Holder, KeyId, Meter, NetworkId, Pace, Reservation, RoomId, RunId, StoreError, Time, Usage,
};

use crate::Layout;
use crate::agent::Asker;
use crate::calendar::{day, period_end};

fn meter(holder: Holder, name: String, budget: Budget, zone: &str, now: Time) -> Meter {
    Meter { holder, name, limit: budget.tokens, per: budget.per, ends: period_end(now, zone, budget.per) }
}

/// The budgets of a room's network, its community and itself. Each keeps the time of its own level.
pub fn place_meters(layout: &Layout, ix: RoomIx, now: Time) -> Vec<Meter> {
    let (network, community, room) =
        (layout.network(), layout.atlas().community(ix.community), layout.atlas().room(ix));
    let levels: [(Holder, &str, &Settings); 3] = [
        (Holder::Network(layout.id()), &network.id, &network.settings),
        (
            Holder::Place(RoomId { network: layout.id(), number: layout.community_number(ix) }),
            &community.id,
            &community.settings,
        ),
        (Holder::Place(layout.room_id(ix)), &room.id, &room.settings),
    ];
    let (mut meters, mut zone) = (Vec::new(), "UTC");
    for (depth, (holder, _, settings)) in levels.iter().enumerate() {
        zone = settings.timezone.as_deref().unwrap_or(zone);
        if let Some(budget) = settings.budget {
            let path: Vec<_> = levels[..=depth].iter().map(|level| level.1).collect();
            meters.push(meter(*holder, path.join("/"), budget, zone, now));
        }
    }
    meters
}

/// The budgets of a key and of every key above it. They keep their network's time, and an operator's keeps UTC.
pub fn key_meters(view: &View, layout: &Layout, key: KeyId, now: Time) -> Result<Vec<Meter>, StoreError> {
    let Some(own) = view.key(key)? else { return Ok(Vec::new()) };
    let mut meters = Vec::new();
    for id in own.makers.iter().copied().chain([key]) {
        let zone = layout.network().settings.timezone.as_deref().filter(|_| id.network() != NetworkId::CLUSTER);
        let budget = view.key(id)?.and_then(|key| key.budget);
        meters.extend(budget.map(|budget| meter(Holder::Key(id), id.to_string(), budget, zone.unwrap_or("UTC"), now)));
    }
    Ok(meters)
}

/// The budgets of a task and of every task above it.
pub(crate) fn task_meters(view: &View, task: RunId) -> Result<Vec<Meter>, StoreError> {
    let Some(own) = view.run(task)?.and_then(|run| run.card) else { return Ok(Vec::new()) };
    let mut meters = Vec::new();
    for id in own.ancestors.iter().copied().chain([task]) {
        let limit = view.run(id)?.and_then(|run| run.card?.budget);
        meters.extend(limit.map(|limit| Meter {
            holder: Holder::Task(id),
            name: id.to_string(),
            limit,
            per: Per::Total,
            ends: None,
        }));
    }
    Ok(meters)
}

/// A call's worst case against its room's budgets. Unless a person is waiting, it leaves them a tenth of each rate.
pub(crate) fn reservation(
    layout: &Layout,
    room: RoomIx,
    asker: &Asker<'_>,
    model: &ModelSettings,
    worst: Usage,
    is_awaited: bool,
) -> Reservation {
    let now = wardroom_raft::now();
    // A price for a million tokens, times a million, is the price of one in units of 10⁻¹².
    let price = model.price.map(|price| [price.input, price.output].map(|price| (price * 1e6).round() as u64));
    let day = day(now, layout.atlas().timezone(room));
    let account = Account { day, agent: asker.agent.to_owned(), model: asker.model.to_owned(), price };
    let share = |limit: Option<u32>| limit.map(|limit| if is_awaited { limit } else { limit - limit / 10 });
    let pace =
        Pace::within(Rate { requests: share(model.per_minute.requests), tokens: share(model.per_minute.tokens) });
    Reservation { worst, meters: place_meters(layout, room, now), account, pace }
}
