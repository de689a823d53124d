//! The leader's timers for schedules.
//!
//! They hold nothing that matters: each looks in the state for how far its schedule has fired, so a new leader goes on
//! from there, and makes the firings that fell in the election.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::Semaphore;
use wardroom_raft::{ReplicaError, now, random};
use wardroom_space::{DEFAULT_AGENT, Work};
use wardroom_state::{Brief, Command, Event, Firing, NewTask, Owner, Refusal, RunId, Time};
use wardroom_telemetry::{Span, Trace};

use crate::Layout;
use crate::layout::Scheduled;
use crate::tree::Context;

/// How many firings are proposed at once, so that midnight in every branch leaves room for other writes.
const FIRINGS_AT_ONCE: usize = 64;
/// A timer does not see the clock being set, or the machine asleep, so a long wait is made in pieces.
const SLEEP_MAX: Duration = Duration::from_secs(30);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(5);

pub(crate) async fn keep(context: &Context) {
    let (mut changes, turns) = (context.replica.watch(Event::Networks), Semaphore::new(FIRINGS_AT_ONCE));
    loop {
        let keep_all = async {
            let networks = context.replica.view().networks()?;
            let mut layouts: Vec<Arc<Layout>> = Vec::new();
            for network in networks.iter().filter(|network| network.has_schedules) {
                layouts.extend(context.catalog.layout(network.id).await?);
            }
            let all = layouts.iter().flat_map(|layout| layout.schedules().map(move |it| (layout, it)));
            join_all(all.map(|(layout, it)| keep_one(context, &turns, layout, it)).collect::<Vec<_>>()).await;
            std::future::pending::<Result<(), ReplicaError>>().await
        };
        tokio::select! {
            () = changes.changed() => {}
            Err(error) = keep_all => {
                tracing::error!(%error, "cannot read the networks' schedules");
                tokio::time::sleep(PAUSE_AFTER_FAULT).await;
            }
        }
    }
}

async fn keep_one(context: &Context, turns: &Semaphore, layout: &Layout, it: Scheduled<'_>) {
    loop {
        let next = match Box::pin(fire_due(context, turns, layout, &it)).await {
            Ok(Some(next)) => next,
            // A new file starts all timers afresh.
            Ok(None) | Err(ReplicaError::Refused(Refusal::Outdated { .. })) => return,
            Err(error) => {
                tracing::warn!(schedule = it.name, room = layout.atlas().path(it.room), %error, "cannot fire a schedule");
                now().after(PAUSE_AFTER_FAULT)
            }
        };
        while let Some(left) = next.0.checked_sub(now().0).filter(|&left| left > 0) {
            tokio::time::sleep(Duration::from_millis(left).min(SLEEP_MAX)).await;
        }
    }
}

/// Makes the firings that are due, and returns the time of the next.
async fn fire_due(
    context: &Context,
    turns: &Semaphore,
    layout: &Layout,
    it: &Scheduled<'_>,
) -> Result<Option<Time>, ReplicaError> {
    let _turn = turns.acquire().await;
    let (fired, now) = (context.replica.view().fired(layout.id(), &it.key)?, now());
    let (through, Some(times)) = (it.since.max(fired.through.unwrap_or_default()), it.timetable()) else {
        return Ok(None);
    };
    for at in times.due(through.0, now.0, it.schedule.missed) {
        let span = Span::under(&Trace::none(), format!("schedule {}", it.name));
        let (task, skips_overlap) = (task(layout, it, &span.trace())?, it.schedule.skips_overlap);
        let firing = Firing { schedule: it.key.clone(), version: layout.version(), at: Time(at), skips_overlap, task };
        span.run(context.replica.write(Command::Fire(firing))).await?;
    }
    Ok(times.next(now.max(through).0).map(Time))
}

fn task(layout: &Layout, it: &Scheduled<'_>, trace: &Trace) -> Result<NewTask, Refusal> {
    let (agent, brief) = match &it.schedule.work {
        Work::Goal { goal, agent } => (agent.as_deref(), Brief { goal: goal.clone(), ..Brief::default() }),
        Work::Workflow { name, input } => {
            (None, layout.brief(name, input.clone()).ok_or(Refusal::Missing("workflow"))?)
        }
    };
    let origin = layout.own_origin(it.room, agent.unwrap_or(DEFAULT_AGENT), Owner::Schedule(it.name.to_owned()), trace);
    Ok(NewTask {
        priority: it.schedule.priority,
        ..NewTask::new(RunId::new(layout.id(), now(), random()), origin, brief)
    })
}
