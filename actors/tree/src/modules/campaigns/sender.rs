//! The leader's loop for each active campaign. It holds nothing that matters, so a new leader goes on from the state.

use std::collections::HashSet;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Semaphore;
use wardroom_raft::{ReplicaError, now};
use wardroom_state::modules::campaigns::{CampaignId, Counts, STARTED};
use wardroom_state::{Command, Event, Refusal, StoreError};
use wardroom_telemetry::metrics::METRICS;

use super::plan::{Step, plan};
use crate::tree::Context;

/// How many campaigns take a step at once, so that nine o'clock in every branch leaves room for other work.
const STEPS_AT_ONCE: usize = 2;
/// A timer does not see the clock being set, so a long wait is made in pieces.
const SLEEP_MAX: Duration = Duration::from_secs(30);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(5);
/// Events are let gather for this long, so that a busy feed is not read an event at a time.
const GATHER: Duration = Duration::from_millis(200);

pub(super) async fn keep(context: &Context) {
    let (mut started, turns) = (context.replica.watch(STARTED), Semaphore::new(STEPS_AT_ONCE));
    let (mut known, mut running) = (HashSet::new(), FuturesUnordered::new());
    loop {
        let active = active(context).inspect_err(|error| tracing::error!(%error, "cannot list the campaigns"));
        running.extend(active.into_iter().flatten().filter(|&id| known.insert(id)).map(|id| send(context, &turns, id)));
        tokio::select! {
            () = started.changed() => {}
            Some(id) = running.next() => drop(known.remove(&id)),
        }
    }
}

fn active(context: &Context) -> Result<Vec<CampaignId>, StoreError> {
    let view = context.replica.view();
    let each = view.networks()?.into_iter().map(|network| view.active_campaigns(network.id));
    Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
}

async fn send(context: &Context, turns: &Semaphore, id: CampaignId) -> CampaignId {
    let (mut networks, mut feed) =
        (context.replica.watch(Event::Networks), context.replica.watch(Event::Feed(id.network())));
    let mut seen = 0;
    loop {
        let (until, follows) = match step(context, turns, id, seen).await {
            Ok(Step::Over) => return id,
            Ok(Step::Commit(_)) | Err(ReplicaError::Refused(Refusal::Fenced)) => continue,
            Ok(Step::Wait(until, follows)) => (until, follows),
            Err(error) => {
                tracing::warn!(campaign = %id, %error, "cannot go on with a campaign now");
                (Some(now().after(PAUSE_AFTER_FAULT)), None)
            }
        };
        seen = follows.unwrap_or(seen);
        let has_news = async {
            if context.replica.view().last_event(id.network()).is_ok_and(|last| last <= seen) {
                feed.changed().await;
                tokio::time::sleep(GATHER).await;
            }
        };
        let left =
            until.map_or(SLEEP_MAX, |until| SLEEP_MAX.min(Duration::from_millis(until.0.saturating_sub(now().0))));
        tokio::select! {
            () = networks.changed() => {}
            () = has_news, if follows.is_some() => {}
            () = tokio::time::sleep(left) => {}
        }
    }
}

async fn step(context: &Context, turns: &Semaphore, id: CampaignId, seen: u64) -> Result<Step, ReplicaError> {
    let _turn = turns.acquire().await;
    let Some(layout) = context.catalog.layout(id.network()).await? else { return Ok(Step::Over) };
    let view = context.replica.view();
    let planned = tokio::task::spawn_blocking(move || {
        view.campaign(id)?.map_or(Ok(Step::Over), |campaign| plan(&view, &layout, &campaign, seen, now()))
    });
    let step = planned.await.map_err(|error| ReplicaError::Unavailable(error.to_string()))??;
    if let Step::Commit(change) = &step {
        let counts = || context.replica.view().campaign_progress(id).map(|progress| progress.counts);
        let before = counts()?;
        context.replica.write(Command::Module { change: (**change).clone().into(), once: None }).await?;
        report(before, counts()?);
    }
    Ok(step)
}

/// Only the state knows what came of a batch, since it has the last word on opt-outs and caps.
fn report(before: Counts, after: Counts) {
    for (outcome, before, after) in [
        ("sent", before.sent, after.sent),
        ("quiet", before.quiet, after.quiet),
        ("capped", before.capped, after.capped),
        ("opted_out", before.opted_out, after.opted_out),
        ("unreachable", before.unreachable, after.unreachable),
    ] {
        METRICS.campaign_messages.with_label_values(&[outcome]).inc_by(after.saturating_sub(before));
    }
}
