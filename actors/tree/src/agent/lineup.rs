//! Which of an agent's models is asked next: its own, or one down its chain of fallbacks.
//!
//! A model that fails is passed over for the rest of the attempt. One that is merely at its limit for the minute is passed
//! over for one call.

use std::collections::HashMap;
use std::time::Duration;

use wardroom_models::ModelError;
use wardroom_raft::now;
use wardroom_state::{Event, Refusal, Reservation, Time};

use super::scene::Scene;
use super::stop::Stop;
use super::worker::Worker;

/// How long a person waits for a model to have room in its rate.
const HELD_MAX: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Lineup {
    /// Models that have failed, and whether each may work later.
    failed: HashMap<String, bool>,
    /// Calls that do not fit in their models' rates.
    held: Vec<Reservation>,
    held_since: Option<Time>,
    /// By model, the tokens of the last prompt that its server found too long, and what it said.
    pub(super) too_long: HashMap<String, (u64, ModelError)>,
}

impl Lineup {
    fn is_open(&self, name: &str) -> bool {
        !self.failed.contains_key(name) && self.held.iter().all(|call| call.account.model != name)
    }

    /// The scene with the first model that is worth asking.
    pub(super) fn next(&self, scene: &Scene) -> Option<Scene> {
        scene.chain().find(|name| self.is_open(name)).map(|name| scene.with_model(name))
    }

    /// Notes a failure, and returns whether another of the models that `own` may use is left.
    pub(super) fn fail(&mut self, own: &Scene, name: &str, is_transient: bool) -> bool {
        self.failed.insert(name.to_owned(), is_transient);
        self.has_spare(own, name)
    }

    /// Whether `own` may use a model other than `name` that has not failed.
    pub(super) fn has_spare(&self, own: &Scene, name: &str) -> bool {
        own.chain().any(|other| other != name && !self.failed.contains_key(other))
    }

    /// Whether one of those that failed may work later.
    pub(super) fn may_recover(&self, own: &Scene) -> bool {
        own.chain().any(|name| self.failed.get(name) == Some(&true))
    }

    pub(super) fn hold(&mut self, call: Reservation) {
        self.held.push(call);
    }

    /// A call has been let through, so the next starts again from the top.
    pub(super) fn let_through(&mut self) {
        (self.held, self.held_since) = (Vec::new(), None);
    }
}

impl Worker<'_> {
    /// Waits until one of the calls that were held would fit.
    pub(super) async fn await_rate(&mut self) -> Result<(), Stop> {
        let (replica, network) = (&self.context.replica, self.id.network());
        let held = std::mem::take(&mut self.lineup.held);
        if held.is_empty() {
            // All failed for another agent of this run, which is no reason not to ask them for this one.
            self.lineup.failed.clear();
            return Ok(());
        }
        let since = *self.lineup.held_since.get_or_insert_with(now);
        let gives_up = self.ticket.map(|_| since.after(HELD_MAX));
        let eased = async {
            let mut eased = replica.watch(Event::Eased(network));
            let mut applied = replica.watch(Event::Networks);
            loop {
                let (view, mut soonest) = (replica.view(), (Time(u64::MAX), ""));
                let now = now().max(view.time()?);
                for call in &held {
                    let Some(until) = view.held_until(network, call, now)? else { return Ok(()) };
                    soonest = soonest.min((until, call.account.model.as_str()));
                }
                drop(view);
                // Tokens come back as calls end, but requests only with time.
                let is_hopeless =
                    |end| soonest.0 > end && held.iter().all(|call| call.pace.is_some_and(|it| !it.counts_tokens()));
                if gives_up.is_some_and(|end| now >= end || is_hopeless(end)) {
                    return Err(Stop::from(Refusal::RateLimited { model: soonest.1.to_owned(), until: soonest.0 }));
                }
                let wakes = gives_up.map_or(soonest.0, |end| end.min(soonest.0));
                tokio::select! {
                    () = eased.changed() => {}
                    () = tokio::time::sleep(Duration::from_millis(wakes.0.saturating_sub(now.0))) => {}
                    () = applied.changed() => return Ok(()),
                }
            }
        };
        self.unless_stopped(eased, true).await?
    }
}
