//! The node's upkeep. It wakes this node's rooms that have tasks, lets go of layouts and tools that have been replaced
//! and, on the leader, proposes a sweep when something is due. Tasks that wait therefore cost nothing.
//!
//! It also runs the loops that keep the indexes and the stages and, on the leader, the schedules and the modules.

use std::sync::Arc;
use std::time::Duration;

use ractor::ActorRef;
use wardroom_raft::{ReplicaError, now};
use wardroom_state::{Command, Event, NetworkId};

use crate::mail::{Address, Mail, Work};
use crate::tree::Context;

/// Records that are set to expire later raise no event, and all of them live at least this long.
const SLEEP_MAX: Duration = Duration::from_secs(60 * 60);
/// Waiting a little past the first expiry lets one sweep take many.
const GATHER: Duration = Duration::from_secs(5);

pub(crate) async fn run(context: Arc<Context>, root: ActorRef<Mail>) {
    // It listens before it looks, so that no task falls between the two.
    let events =
        context.replica.subscribe(|event| matches!(event, Event::Queued(_) | Event::Networks | Event::Replaced));
    let attend = async |event| {
        let rooms = rooms_to_wake(&context, event).await;
        let rooms = rooms.inspect_err(|error| tracing::error!(%error, "cannot find the rooms that have tasks"));
        rooms.into_iter().flatten().for_each(|address| drop(root.cast(Mail::Deliver(address, Work::Wake))));
    };
    tokio::join!(
        crate::library::keep(&context),
        crate::live::keep(&context),
        context.replica.while_leading(|| keep_time(&context)),
        context.replica.while_leading(|| crate::schedules::keep(&context)),
        context.replica.while_leading(|| crate::modules::lead(&context)),
        async {
            // What this node last knew may be long out of date.
            drop(context.replica.read().await);
            attend(Event::Replaced).await;
            loop {
                for event in events.take().await {
                    attend(event).await;
                }
            }
        }
    );
}

async fn rooms_to_wake(context: &Context, event: Event) -> Result<Vec<Address>, ReplicaError> {
    let mut rooms = Vec::new();
    match event {
        Event::Queued(room) if context.epoch(room)?.is_some() => {
            let layout = context.catalog.layout(room.network).await?;
            rooms.extend(layout.and_then(|layout| Some(Address::of(&layout, layout.find_room(room.number)?))));
        }
        Event::Queued(_) => {}
        Event::Replaced => {
            forget_replaced(context);
            let networks = context.replica.view().networks()?;
            for network in networks {
                // One network that cannot be read must not keep the others' rooms asleep.
                match context.busy_rooms(network.id).await {
                    Ok(busy) => rooms.extend(busy),
                    Err(error) => tracing::error!(network = network.name, %error, "cannot take up a network's work"),
                }
            }
        }
        _ => forget_replaced(context),
    }
    Ok(rooms)
}

fn forget_replaced(context: &Context) {
    context.catalog.prune();
    context.tools.retain(&|network, name, settings| match context.catalog.loaded(NetworkId(network)) {
        Some(layout) => layout.network().tools.get(name) == Some(settings),
        None => context.replica.view().network(NetworkId(network)).is_ok_and(|record| record.is_some()),
    });
}

async fn keep_time(context: &Context) {
    let mut due = context.replica.watch(Event::Due);
    loop {
        let pause = sweep(context).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot attend to deadlines and expiries now");
            GATHER
        });
        tokio::select! {
            () = due.changed() => {}
            () = tokio::time::sleep(pause) => {}
        }
    }
}

/// Sweeps once if anything is due, and returns how long to wait before looking again.
async fn sweep(context: &Context) -> Result<Duration, ReplicaError> {
    let ([chore, expiry], now) = (context.replica.view().next_sweep()?, now().max(context.replica.view().time()?));
    if [chore, expiry].into_iter().flatten().any(|due| due <= now) {
        context.replica.write(Command::Sweep).await?;
        return Ok(Duration::ZERO);
    }
    let next = chore.into_iter().chain(expiry.map(|expiry| expiry.after(GATHER))).min();
    Ok(next.map_or(SLEEP_MAX, |next| SLEEP_MAX.min(Duration::from_millis(next.0 - now.0))))
}
