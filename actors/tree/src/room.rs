//! A room's actor, which orders its conversations' turns, takes tasks from its queue, and supervises their agents.
//!
//! It claims the room when it starts, which fences whatever an earlier actor on this node left running. It starts runs
//! only while this node is the room's host. It never awaits a model or a tool: each run is a child, and a child's panic
//! costs only that run. Turns never wait for tasks.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::AbortHandle;
use wardroom_raft::ReplicaError;
use wardroom_state::{Command, ConversationId, Refusal, RoomId, RunId};
use wardroom_telemetry::metrics::METRICS;

use crate::TurnError;
use crate::agent::{Agent, Job};
use crate::gate::Turnstiles;
use crate::mail::{Mail, Parent, Work};
use crate::supervisor::Level;
use crate::tree::Context;
use crate::turn::Ticket;

type Handled = Result<(), ActorProcessingErr>;

pub(crate) struct Room {
    pub(crate) id: RoomId,
    pub(crate) parent: Parent,
    pub(crate) context: Arc<Context>,
}

#[derive(Default)]
pub(crate) struct Runs {
    /// Each agent's run, its epoch and, for a turn, its conversation.
    agents: HashMap<ActorId, (RunId, u64, Option<ConversationId>)>,
    /// An entry for each conversation with a turn running, holding the turns behind it.
    lines: HashMap<Option<ConversationId>, VecDeque<Box<Ticket>>>,
    /// Turns running or in line.
    turns: usize,
    tasks: HashSet<RunId>,
    /// Whether the room is in line for one of the node's slots.
    wants_slot: bool,
    turnstiles: Arc<Turnstiles>,
    received: u64,
    idle_timer: Option<AbortHandle>,
}

impl Room {
    async fn admit(&self, myself: &ActorRef<Mail>, runs: &mut Runs, mut ticket: Box<Ticket>) -> Handled {
        ticket.trail.enter(Level::Room, &ticket.turn.origin.path);
        let (limits, conversation) = (&self.context.limits, ticket.turn.origin.conversation);
        let mut line = runs.lines.get_mut(&conversation);
        if let Some(line) = &mut line {
            runs.turns -= line.len();
            line.retain(|waiting| !waiting.events.is_closed());
            runs.turns += line.len();
        }
        match line {
            _ if runs.turns >= limits.room_turns => ticket.fail(TurnError::Overloaded("room")),
            Some(line) if line.len() >= limits.conversation_turns => ticket.fail(TurnError::ConversationBusy),
            Some(line) => {
                runs.turns += 1;
                line.push_back(ticket);
            }
            None => {
                runs.turns += 1;
                runs.lines.insert(conversation, VecDeque::new());
                self.start_turn(myself, runs, ticket).await?;
            }
        }
        Ok(())
    }

    /// Starts the turn at the head of its line or, if the room has moved, sends the whole line back to be rerouted.
    async fn start_turn(&self, myself: &ActorRef<Mail>, runs: &mut Runs, ticket: Box<Ticket>) -> Handled {
        if let Some(epoch) = self.context.epoch(self.id)? {
            return self.spawn(myself, runs, epoch, Job::Turn(ticket)).await;
        }
        let behind = runs.lines.remove(&ticket.turn.origin.conversation).unwrap_or_default();
        runs.turns -= 1 + behind.len();
        [ticket].into_iter().chain(behind).for_each(|ticket| ticket.fail(Refusal::Moved.into()));
        Ok(())
    }

    /// Starts tasks from the head of the queue, as far as the room's limit and the node's slots allow.
    async fn take_tasks(
        &self,
        myself: &ActorRef<Mail>,
        runs: &mut Runs,
        mut slot: Option<OwnedSemaphorePermit>,
    ) -> Handled {
        let context = &self.context;
        let Some(epoch) = context.epoch(self.id)?.filter(|_| !runs.wants_slot && !context.draining.is_cancelled())
        else {
            return Ok(());
        };
        let layout = context.catalog.layout(self.id.network).await?;
        let limit = layout.and_then(|layout| Some(layout.atlas().max_tasks(layout.find_room(self.id.number)?)));
        let busy = runs.tasks.len() + context.replica.view().lingering_tasks(self.id)?;
        let free = (limit.unwrap_or(0) as usize).saturating_sub(busy);
        // A task stays in the queue until its agent's first command, and may be back before its last agent has gone.
        let untaken = |task: &Result<RunId, _>| !task.as_ref().is_ok_and(|task| runs.tasks.contains(task));
        let ready = context.replica.view().queue(self.id)?.filter(untaken).take(free).collect::<Result<Vec<_>, _>>()?;
        for task in ready {
            let slots = Arc::clone(&context.gates.slots);
            let Some(slot) = slot.take().or_else(|| Arc::clone(&slots).try_acquire_owned().ok()) else {
                runs.wants_slot = true;
                let myself = myself.clone();
                tokio::spawn(
                    async move { slots.acquire_owned().await.map(|slot| drop(myself.cast(Mail::Slot(slot)))) },
                );
                break;
            };
            runs.tasks.insert(task);
            self.spawn(myself, runs, epoch, Job::Task(task, slot)).await?;
        }
        Ok(())
    }

    async fn spawn(&self, myself: &ActorRef<Mail>, runs: &mut Runs, epoch: u64, job: Job) -> Handled {
        let ids = match &job {
            Job::Turn(ticket) => (ticket.turn.run, epoch, ticket.turn.origin.conversation),
            Job::Task(task, _) => (*task, epoch, None),
        };
        let (context, turnstiles) = (Arc::clone(&self.context), Arc::clone(&runs.turnstiles));
        let agent = Agent { context, turnstiles, epoch };
        runs.agents.insert(myself.spawn_linked(None, agent, job).await?.0.get_id(), ids);
        Ok(())
    }

    fn watch_for_quiet(&self, myself: &ActorRef<Mail>, runs: &mut Runs) {
        if let Some(timer) = runs.idle_timer.take() {
            timer.abort();
        }
        if runs.agents.is_empty() && !runs.wants_slot {
            let received = runs.received;
            let timer = myself.send_after(self.context.limits.room_idle, move || Mail::Quiet { received });
            runs.idle_timer = Some(timer.abort_handle());
        }
    }
}

impl Actor for Room {
    type Msg = Mail;
    type State = Runs;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Mail>, (): ()) -> Result<Runs, ActorProcessingErr> {
        Ok(Runs::default())
    }

    /// The claim is made here, and not in `pre_start`, where the community would have to wait for it.
    async fn post_start(&self, myself: ActorRef<Mail>, runs: &mut Runs) -> Handled {
        let replica = &self.context.replica;
        match replica.write(Command::ClaimRoom { room: self.id, node: replica.id() }).await {
            // A room that has been removed has no host, so nothing will be started in it.
            Ok(_) | Err(ReplicaError::Refused(_)) => {}
            Err(error) => return Err(error.into()),
        }
        self.take_tasks(&myself, runs, None).await
    }

    async fn handle(&self, myself: ActorRef<Mail>, mail: Mail, runs: &mut Runs) -> Handled {
        match mail {
            Mail::Deliver(_, work) => {
                runs.received += 1;
                match work {
                    Work::Wake => self.take_tasks(&myself, runs, None).await?,
                    Work::Turn(ticket) => self.admit(&myself, runs, ticket).await?,
                    #[cfg(test)]
                    Work::Panic(_) => panic!("a test asked for this"),
                }
            }
            Mail::Slot(slot) => {
                runs.wants_slot = false;
                self.take_tasks(&myself, runs, Some(slot)).await?;
            }
            Mail::Quiet { received } => {
                self.parent.report_idle(received);
                return Ok(());
            }
            Mail::Idle { .. } | Mail::Restart { .. } => {}
        }
        self.watch_for_quiet(&myself, runs);
        Ok(())
    }

    async fn handle_supervisor_evt(&self, myself: ActorRef<Mail>, event: SupervisionEvent, runs: &mut Runs) -> Handled {
        let (agent, failure) = match event {
            SupervisionEvent::ActorTerminated(agent, ..) => (agent, None),
            SupervisionEvent::ActorFailed(agent, error) => (agent, Some(error)),
            _ => return Ok(()),
        };
        let Some((run, epoch, conversation)) = runs.agents.remove(&agent.get_id()) else { return Ok(()) };
        if let Some(cause) = failure {
            let room = self.context.path(self.id).await;
            METRICS.restarts.with_label_values(&["agent"]).inc();
            tracing::error!(room, %run, %cause, "a run failed");
            // If this cannot be committed either, the room restarts, and its next claim frees the run.
            self.context.replica.write(Command::Abandon { run, epoch }).await?;
        }
        if conversation.is_none() {
            runs.tasks.remove(&run);
            self.take_tasks(&myself, runs, None).await?;
        } else {
            runs.turns -= 1;
            match runs.lines.get_mut(&conversation).and_then(VecDeque::pop_front) {
                Some(next) => self.start_turn(&myself, runs, next).await?,
                None => drop(runs.lines.remove(&conversation)),
            }
        }
        self.watch_for_quiet(&myself, runs);
        Ok(())
    }
}
