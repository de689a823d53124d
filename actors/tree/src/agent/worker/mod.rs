//! An agent's loop: it does what the journal says comes next, until the run is answered, parked or paused.

mod writing;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use wardroom_raft::{ReplicaError, Watch};
use wardroom_space::Schema;
use wardroom_state::{Ask, Brief, Bug, Ending, Event, Fence, Origin, Refusal, RunId, RunState, Sources, Step};
use wardroom_state::{StoreError, Then, Time};

use super::Agent;
use super::lineup::Lineup;
use super::progress::{Next, Progress, Rules};
use super::recalled::Recalled;
use super::report::Report;
use super::scene::Scene;
use super::stop::{Stop, failure};
use crate::tree::Context;
use crate::turn::Ticket;
use crate::{TurnError, TurnEvent};

const STEPS_DEFAULT: u32 = 50;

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
