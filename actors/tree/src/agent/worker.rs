//! The loop itself, and its one way of writing.
//!
//! A step is first noted in memory and then goes out with the next command, so that one command can end a step and
//! begin the next. Nothing is sent to a model or a tool until all before it is committed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use wardroom_raft::{ReplicaError, Watch};
use wardroom_space::Schema;
use wardroom_state::{
    Advance, Ask, Brief, Bug, Change, Command, Ending, Event, Fence, Origin, Outcome, Refusal, Resource, RunId,
    RunState, Sources, Step, StoreError, Then, Time,
};

use super::Agent;
use super::lineup::Lineup;
use super::progress::{Next, Progress, Rules};
use super::recalled::Recalled;
use super::report::Report;
use super::scene::Scene;
use crate::tree::Context;
use crate::turn::Ticket;
use crate::{TurnError, TurnEvent};

const STEPS_DEFAULT: u32 = 50;

/// Why an attempt stops before its run has an answer.
pub(super) enum Stop {
    /// The person has gone, the node is stopping, or the room has moved.
    Left,
    /// The same request already has this run.
    Repeated(RunId),
    Failed(TurnError),
}

impl<E: Into<TurnError>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub(super) struct Worker<'a> {
    pub(super) agent: &'a Agent,
    pub(super) context: &'a Arc<Context>,
    pub(super) id: RunId,
    pub(super) origin: Origin,
    pub(super) brief: Brief,
    /// For a run that began as a turn, how many messages came before it.
    pub(super) history: Option<u64>,
    /// The person, if one is present.
    pub(super) ticket: Option<&'a Ticket>,
    pub(super) progress: Progress,
    /// What this turn tells its person of their tasks. It is gathered once.
    pub(super) report: Option<Report>,
    /// What was found for the message or goal. That too is gathered once.
    pub(super) recalled: Option<Recalled>,
    /// Whether this turn has written a summary, or tried to.
    pub(super) summarised: bool,
    /// Whether the attempt's span says whose model it asks.
    pub(super) has_named_provider: bool,
    pub(super) lineup: Lineup,
    /// By model, a smaller window than its settings give, once its server has refused a prompt.
    pub(super) windows: HashMap<String, u32>,
    /// When this attempt began, which is the time that all its prompts give.
    pub(super) began: Time,
    /// Whether the last reply's words have reached the person.
    pub(super) streamed: bool,
    /// None until a turn's first command.
    fence: Option<Fence>,
    advances: u32,
    unsent: Vec<Step>,
    /// The sources of the last reply, and whether they have been committed.
    cited: (Sources, bool),
    /// How many entries of the journal `progress` holds.
    seen: u32,
    /// Whether the run is no longer this attempt's.
    released: bool,
    changes: Watch,
}

impl<'a> Worker<'a> {
    pub(super) fn new(
        agent: &'a Agent,
        id: RunId,
        origin: Origin,
        brief: Brief,
        history: Option<u64>,
        ticket: Option<&'a Ticket>,
        fence: Option<Fence>,
    ) -> Self {
        Self {
            agent,
            context: &agent.context,
            id,
            origin,
            brief,
            history,
            ticket,
            progress: Progress::default(),
            report: None,
            recalled: None,
            summarised: false,
            has_named_provider: false,
            lineup: Lineup::default(),
            windows: HashMap::new(),
            began: wardroom_raft::now(),
            streamed: false,
            fence,
            advances: 0,
            unsent: Vec::new(),
            cited: (Sources::default(), true),
            seen: 0,
            released: false,
            changes: agent.context.replica.watch(Event::Run(id)),
        }
    }

    /// Works until the run is answered, parked or paused. On any other end it first lets go of the run.
    pub(super) async fn run(mut self: Box<Self>) -> Result<(), Stop> {
        let mut worked = self.catch_up(0).map_err(Stop::from);
        while worked.is_ok() && !self.released {
            worked = self.step().await;
        }
        let Err(stop) = worked else { return Ok(()) };
        let then = match &stop {
            _ if self.fence.is_none() || self.released => return Err(stop),
            Stop::Failed(TurnError::Replica(ReplicaError::Unavailable(_) | ReplicaError::Store(_))) => {
                return Err(stop);
            }
            Stop::Failed(error) if self.ticket.is_none() => Then::End { ending: failure(error), reported: None },
            _ => Then::Leave,
        };
        if self.commit(Vec::new(), then.clone()).await.is_err() && !self.released {
            // The steps themselves may be what the state refuses, as with a reply that is too large to store.
            self.unsent.clear();
            if self.commit(Vec::new(), then).await.is_err() && !self.released {
                return Err(ReplicaError::Unavailable("the run could not be let go".into()).into());
            }
        }
        Err(stop)
    }

    async fn step(&mut self) -> Result<(), Stop> {
        let gone = match self.ticket {
            Some(ticket) => ticket.events.is_closed(),
            None if Bug::NoFence.is_planted() => false,
            None => {
                self.context.draining.is_cancelled() || self.context.epoch(self.origin.room)? != Some(self.agent.epoch)
            }
        };
        let scene = Scene::read(self.context, &self.origin, &self.brief).await?;
        let schema = self.output_schema(&scene).map(Schema::new).transpose().map_err(TurnError::GaveUp)?;
        // A reviewer holds a task to its card. A turn has none, and its person judges for themselves.
        let reviewer = scene.agent.reviewer.as_deref().filter(|_| self.history.is_none());
        let rules = Rules {
            schema: schema.as_ref(),
            reviewed: reviewer.is_some(),
            max_steps: scene.agent.max_steps.unwrap_or(STEPS_DEFAULT),
            attended: self.history.is_some(),
            must_call: self.must_call(),
            takes_any_length: self.is_cut_by_client(),
        };
        // The larger branches are boxed, so that an agent which waits for its model holds no room for them.
        match self.progress.next(&rules) {
            Next::Finish(result) => self.end(Ending::Done { result }).await,
            Next::Fail(reason) => self.end(Ending::failed(reason)).await,
            Next::Wait(ask) => self.park(ask.into_iter().collect(), Vec::new()).await,
            _ if gone => Err(Stop::Left),
            Next::Repair(reason) => {
                self.note(Step::Repair { reason });
                Ok(())
            }
            Next::AskWorker => self.think(&scene, None).await,
            Next::AskReviewer(result) => {
                let reviewer = scene.with_agent(reviewer.unwrap_or_default())?;
                Box::pin(
                    async move { super::observed::review(&reviewer).run(self.think(&reviewer, Some(&result))).await },
                )
                .await
            }
            Next::Calls => match self.progress.reviewer().map(|name| scene.with_agent(name)).transpose()? {
                Some(reviewer) => Box::pin(self.make_calls(&reviewer)).await,
                None => Box::pin(self.make_calls(&scene)).await,
            },
        }
    }

    pub(super) fn output_schema<'s>(&'s self, scene: &'s Scene) -> Option<&'s serde_json::Value> {
        let asked = self.framing().and_then(|framing| framing.output_schema.as_ref());
        self.brief.output_schema.as_ref().or(asked).or(scene.agent.output_schema.as_ref())
    }

    async fn end(&mut self, ending: Ending) -> Result<(), Stop> {
        let done = matches!(ending, Ending::Done { .. });
        let (text, reported) = (ending.text(), self.report.as_ref().filter(|_| done).and_then(|report| report.through));
        self.commit(Vec::new(), Then::End { ending, reported }).await?;
        if done && !self.streamed {
            self.tell(TurnEvent::Text(text));
        }
        Ok(())
    }

    pub(super) async fn park(&mut self, asks: Vec<Ask>, awaits: Vec<RunId>) -> Result<(), Stop> {
        let note = super::report::parting_words(&asks);
        let seen = self.seen + u32::try_from(self.unsent.len()).unwrap_or(0);
        self.commit(Vec::new(), Then::Park { asks, awaits, until: None, seen, note: note.clone() }).await?;
        self.tell(TurnEvent::Text(if self.streamed { format!("\n\n{note}") } else { note }));
        Ok(())
    }

    /// Waits before another try. A task lets go meanwhile, so that its pause holds no slot and outlives the node.
    pub(super) async fn pause(&mut self, pause: Duration) -> Result<(), Stop> {
        if self.ticket.is_none() {
            return self.commit(Vec::new(), Then::Pause { until: wardroom_raft::now().after(pause) }).await;
        }
        self.flush().await?;
        self.unless_stopped(tokio::time::sleep(pause), true).await
    }

    /// Tells the person, if one is reading as the turn goes.
    pub(super) fn tell(&self, event: TurnEvent) {
        if let Some(ticket) = self.ticket.filter(|ticket| ticket.stream) {
            ticket.tell(event);
        }
    }

    /// Adds a step, to go out with the next command.
    pub(super) fn note(&mut self, step: Step) {
        // Only the state's own steps are referred to by their index.
        self.progress.add(u32::MAX, step.clone());
        self.unsent.push(step);
    }

    pub(super) async fn flush(&mut self) -> Result<(), Stop> {
        if self.unsent.is_empty() && self.fence.is_some() {
            Ok(())
        } else {
            self.commit(Vec::new(), Then::Continue).await
        }
    }

    /// The same, but a turn that has nothing to record does not begin.
    pub(super) async fn flush_any(&mut self) -> Result<(), Stop> {
        if self.unsent.is_empty() { Ok(()) } else { self.flush().await }
    }

    /// Notes what a reply drew on, to go out with it.
    pub(super) fn cite(&mut self, sources: Sources) {
        if !sources.is_empty() && sources != self.cited.0 {
            self.cited = (sources, false);
        }
    }

    /// Commits `step` with `changes`, or neither. A refusal of them comes back as a value.
    pub(super) async fn attempt(&mut self, step: Step, changes: Vec<Change>) -> Result<Result<(), Refusal>, Stop> {
        if self.fence.is_none() || !changes.is_empty() {
            self.flush().await?;
        }
        self.unsent.push(step.clone());
        match self.commit(changes, Then::Continue).await {
            Ok(()) => {
                self.progress.add(u32::MAX, step);
                Ok(Ok(()))
            }
            Err(Stop::Failed(TurnError::Replica(ReplicaError::Refused(refusal)))) if !self.released => {
                self.unsent.pop();
                Ok(Err(refusal))
            }
            Err(stop) => Err(stop),
        }
    }

    pub(super) async fn commit(&mut self, mut changes: Vec<Change>, then: Then) -> Result<(), Stop> {
        let fence = match (self.fence, &then) {
            (Some(fence), _) => fence,
            (None, Then::Reserve(reservation)) if self.unsent.is_empty() => {
                return self.begin(Some(reservation.clone())).await.map(drop);
            }
            (None, _) => self.begin(None).await?,
        };
        #[cfg(test)]
        self.context.fuse.burn().await;
        changes.extend((!self.cited.1).then(|| Change::Cite(self.cited.0.clone())));
        let advance = Advance { fence, number: self.advances, steps: self.unsent.clone(), changes, then };
        let outcome = self.context.replica.write(Command::Advance(advance)).await;
        #[cfg(test)]
        self.context.fuse.burn().await;
        self.released = match &outcome {
            Ok(outcome) => *outcome != Outcome::Advanced(RunState::Running),
            Err(error) => matches!(error, ReplicaError::Refused(Refusal::Fenced | Refusal::RoomRemoved)),
        };
        outcome?;
        (self.advances, self.cited.1) = (self.advances + 1, true);
        let own = std::mem::take(&mut self.unsent).len();
        Ok(self.catch_up(own)?)
    }

    /// Reads the entries that are new, passing over the `own` steps that the agent has just sent.
    fn catch_up(&mut self, own: usize) -> Result<(), StoreError> {
        let view = self.context.replica.view();
        let entries = view.run(self.id)?.map_or(0, |run| run.entries);
        if self.released || entries as usize == self.seen as usize + own {
            self.seen = entries;
            return Ok(());
        }
        let mut own = 0..own;
        for entry in view.journal(self.id, self.seen) {
            let entry = entry?;
            self.seen = entry.index + 1;
            if matches!(entry.step, Step::Decided(_) | Step::Lapsed { .. }) || own.next().is_none() {
                self.progress.add(entry.index, entry.step);
            }
        }
        Ok(())
    }

    async fn begin(&mut self, reservation: Option<wardroom_state::Reservation>) -> Result<Fence, Stop> {
        let ticket = self.ticket.ok_or(Refusal::Fenced)?;
        let begin =
            Command::BeginTurn { turn: ticket.turn.clone(), epoch: self.agent.epoch, reservation, once: ticket.once };
        match self.context.replica.write(begin).await? {
            Outcome::Begun(fence) => {
                ticket.tell(TurnEvent::Begun);
                Ok(*self.fence.insert(fence))
            }
            Outcome::Repeated(Resource::Run(run)) => Err(Stop::Repeated(run)),
            Outcome::Repeated(Resource::Message(..)) => Err(Refusal::HandedOver.into()),
            _ => Err(Refusal::KeyReused.into()),
        }
    }

    pub(super) fn is_released(&self) -> bool {
        self.released
    }

    /// Awaits `work`, and drops it as soon as the run is cancelled or taken over.
    ///
    /// If it is `expendable`, it is also dropped when the person leaves or the node begins to stop.
    pub(super) async fn unless_stopped<T>(
        &mut self,
        work: impl Future<Output = T>,
        expendable: bool,
    ) -> Result<T, Stop> {
        let (context, ticket, fence, changes) = (self.context, self.ticket, self.fence, &mut self.changes);
        let fenced = async {
            loop {
                let fence = fence.filter(|_| !Bug::NoFence.is_planted());
                let run = fence.map(|fence| context.replica.view().run(fence.run)).transpose()?;
                if run
                    .is_some_and(|run| run.is_none_or(|run| Some(run.fence) != fence || run.state != RunState::Running))
                {
                    return Ok::<_, StoreError>(());
                }
                changes.changed().await;
            }
        };
        let gone = async {
            match ticket {
                Some(ticket) => ticket.events.closed().await,
                None => context.draining.cancelled().await,
            }
        };
        tokio::select! {
            // A run that is already cancelled must not so much as begin its call.
            biased;
            fenced = fenced => {
                fenced?;
                self.released = true;
                Err(Refusal::Fenced.into())
            }
            () = gone, if expendable => Err(Stop::Left),
            done = work => Ok(done),
        }
    }
}

/// How a task ends that met an error. Anyone may read the reason, so what a server said is kept apart.
pub(super) fn failure(error: &TurnError) -> Ending {
    match error {
        TurnError::Model { name, error: cause } => {
            Ending::Failed { reason: format!("the model `{name}` failed"), cause: Some(cause.to_string()) }
        }
        TurnError::GaveUp(reason) => Ending::failed(reason),
        other => Ending::failed(other.to_string()),
    }
}

/// The pause before the next try after `faults` failures: `first`, doubled each time, or longer if the server asks.
pub(super) fn back_off(first: Duration, faults: u32, asked: Option<Duration>) -> Duration {
    const OWN_MAX: Duration = Duration::from_secs(5 * 60);
    const ASKED_MAX: Duration = Duration::from_secs(60 * 60);
    let own = first.saturating_mul(2u32.saturating_pow(faults.saturating_sub(1))).min(OWN_MAX);
    // Up to a quarter more, so that tasks which failed together do not all come back together.
    own.max(asked.unwrap_or_default().min(ASKED_MAX)) + own * u32::from(wardroom_raft::random::<1>()[0]) / 1024
}
