//! An agent's actor, which lives for one attempt at one run, and the loop that it runs for turns and tasks alike.
//!
//! The loop reads the journal, does the one thing that comes next, and records it. So an attempt that starts after a
//! crash repeats no finished step. The actor ends normally only once the state no longer shows it as holding the run;
//! otherwise it fails, and its room takes the run back.

mod builtin;
mod call;
mod flow;
mod framed;
mod kit;
mod lineup;
mod observed;
mod outside;
mod pause;
mod progress;
mod prompt;
mod recalled;
mod report;
mod request;
mod scene;
mod stop;
mod summary;
#[cfg(test)]
mod tests;
mod think;
mod window;
mod worker;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::OwnedSemaphorePermit;
use wardroom_raft::ReplicaError;
use wardroom_state::{Command, Event, Fence, Outcome, Refusal, Resource, RunId};
use wardroom_telemetry::Span;
use wardroom_telemetry::metrics::METRICS;

pub(crate) use self::kit::Starting;
pub(crate) use self::observed::{Asker, complete};
use self::stop::Stop;
pub(crate) use self::think::spent;
use self::worker::Worker;
use crate::gate::Turnstiles;
use crate::trail::Trail;
use crate::tree::Context;
use crate::turn::Ticket;
use crate::{Answer, TurnError, TurnEvent};

pub(crate) struct Agent {
    pub(crate) context: Arc<Context>,
    pub(crate) turnstiles: Arc<Turnstiles>,
    pub(crate) epoch: u64,
}

pub(crate) enum Job {
    Turn(Box<Ticket>),
    /// A task, and the slot that it holds on the node.
    Task(RunId, OwnedSemaphorePermit),
}

impl Agent {
    async fn take_task(&self, id: RunId) -> Result<(), Stop> {
        let Some((_trail, span, attempt)) = Box::pin(self.begin_task(id)).await? else { return Ok(()) };
        let ended = span.run(attempt).await;
        observed::conclude(span, &self.context.replica.view(), id, &ended);
        ended
    }

    /// This is apart so that an agent, which may wait for hours, does not keep the room that its start took.
    async fn begin_task(&self, id: RunId) -> Result<Option<(Trail, Span, BoxFuture<'_, Result<(), Stop>>)>, Stop> {
        let replica = &self.context.replica;
        let queued = replica.view().run(id)?.ok_or(Refusal::Missing("task"))?;
        let (trail, mut brief, queued_since) = (Trail::of_task(&queued), replica.view().brief(id)?, queued.updated);
        // A new workflow's first round can be worked out from the card alone, so it goes out with the start.
        let is_foreseen = brief.flow.is_some() && queued.card.as_ref().is_some_and(|card| !card.started);
        let (fence, run) = if is_foreseen {
            (Fence { run: id, epoch: self.epoch, attempt: queued.fence.attempt + 1 }, queued)
        } else {
            let start = replica.write(Command::StartTask { id, epoch: self.epoch });
            let Outcome::Begun(fence) = trail.run(start).await? else { return Ok(None) };
            brief = replica.view().brief(id)?;
            (fence, replica.view().run(id)?.ok_or(Refusal::Fenced)?)
        };
        METRICS.queue_time.observe(wardroom_raft::now().0.saturating_sub(queued_since.0) as f64 / 1000.0);
        let span = observed::attempt(&trail, id, &run, Some(&brief));
        span.set("wardroom.attempt", i64::from(fence.attempt));
        let attempt = if brief.flow.is_some() {
            flow::run(self, run, brief, fence, !is_foreseen).boxed()
        } else {
            let history = run.turn.map(|turn| turn.history);
            Box::new(Worker::new(self, id, run.origin, brief, history, None, Some(fence))).run().boxed()
        };
        Ok(Some((trail, span, attempt)))
    }

    async fn take_turn(&self, ticket: &Ticket) -> Result<(), Stop> {
        let (replica, turn) = (&self.context.replica, &ticket.turn);
        if ticket.events.is_closed() {
            return Err(Stop::Left);
        }
        let earlier = ticket.once.map(|once| replica.view().receipt(&once)).transpose()?.transpose()?.flatten();
        if let Some(Resource::Run(earlier)) = earlier.filter(|&earlier| earlier != Resource::Run(turn.run))
            && !replica.view().run(earlier)?.is_some_and(|run| run.gives_way_to(&turn.origin))
        {
            return Err(Stop::Repeated(earlier));
        }
        let conversation =
            || Ok::<_, Stop>(turn.origin.conversation.map(|id| replica.view().conversation(id)).transpose()?.flatten());
        // After a move, the last turn may still be finishing on the room's earlier host.
        while let Some(last) = conversation()?.and_then(|it| it.turn).filter(|&run| run != turn.run) {
            let mut changes = replica.watch(Event::Run(last));
            if conversation()?.is_some_and(|it| it.turn == Some(last)) {
                tokio::select! {
                    () = changes.changed() => {}
                    () = ticket.events.closed() => return Err(Stop::Left),
                }
            }
        }
        // What an abandoned turn did must be in the history before this one reads it.
        if let Some(run) = conversation()?.and_then(|it| it.unfinished).filter(|&run| run != turn.run) {
            replica.write(Command::CloseTurn { run }).await?;
        }
        let history = conversation()?.map_or(0, |conversation| conversation.messages);
        let brief = turn.brief();
        Box::new(Worker::new(self, turn.run, turn.origin.clone(), brief, Some(history), Some(ticket), None)).run().await
    }

    async fn work(&self, job: Job) -> Result<(), ReplicaError> {
        let ended = match &job {
            Job::Task(id, _slot) => self.take_task(*id).await,
            Job::Turn(ticket) => {
                let (turn, _timer) = (&ticket.turn, METRICS.turn_time.start_timer());
                let span = observed::attempt(&ticket.trail, turn.run, &turn.origin, None);
                let ended = span.run(Box::pin(self.take_turn(ticket))).await;
                observed::conclude(span, &self.context.replica.view(), turn.run, &ended);
                ended
            }
        };
        if let Job::Turn(ticket) = &job {
            match &ended {
                Ok(()) => {
                    let answer = Answer::of(&self.context.replica.view(), ticket.turn.run);
                    ticket.tell(answer.map_or_else(TurnEvent::Failed, TurnEvent::Done));
                }
                Err(Stop::Repeated(run)) => ticket.tell(TurnEvent::Repeated(*run)),
                Err(Stop::Failed(error)) => ticket.fail(error.clone()),
                Err(Stop::Left) => {}
            }
        }
        match ended {
            Err(Stop::Failed(TurnError::Replica(fault @ (ReplicaError::Unavailable(_) | ReplicaError::Store(_))))) => {
                Err(fault)
            }
            _ => Ok(()),
        }
    }
}

impl Actor for Agent {
    type Msg = ();
    type State = Option<Job>;
    type Arguments = Job;

    async fn pre_start(&self, _: ActorRef<()>, job: Job) -> Result<Self::State, ActorProcessingErr> {
        Ok(Some(job))
    }

    async fn post_start(&self, myself: ActorRef<()>, job: &mut Self::State) -> Result<(), ActorProcessingErr> {
        if let Some(job) = job.take() {
            // Boxed, because the loop's state is large and ractor would copy it between stack frames.
            Box::pin(self.work(job)).await?;
        }
        myself.stop(None);
        Ok(())
    }
}
