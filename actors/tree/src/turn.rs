//! A turn on its way to a room, and what its caller hears back.

use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use wardroom_models::ModelError;
use wardroom_raft::{ReplicaError, View};
use wardroom_state::{
    Answerer, Call, CallOutcome, Ending, Once, Refusal, Reply, RunId, RunState, Sources, Step, StoreError, Turn, Usage,
};

/// A message for an agent to answer.
#[derive(Clone, Serialize, Deserialize)]
pub struct TurnRequest {
    /// What is said, to whom, and in which conversation.
    pub turn: Turn,
    /// The request's idempotency key.
    pub once: Option<Once>,
    /// Whether the caller wants the reply as it is made.
    pub stream: bool,
}

/// The progress of a turn. The last event is `Done`, `Repeated` or `Failed`; none at all means that an actor failed.
#[derive(Debug)]
pub enum TurnEvent {
    /// The turn is recorded.
    Begun,
    /// The next piece of a streamed reply.
    Text(String),
    /// A tool is being called or, with an outcome, has been.
    Tool {
        /// The model's id for the call.
        id: String,
        /// The tool.
        name: String,
        /// How it ended.
        outcome: Option<CallOutcome>,
    },
    /// The exchange is stored.
    Done(Answer),
    /// The same request already has this run.
    Repeated(RunId),
    /// There is no reply.
    Failed(TurnError),
}

/// What a turn's person was told.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// The whole reply.
    pub text: String,
    /// The calls that are left to the client, each under its key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// Whether it was cut short.
    pub truncated: bool,
    /// The tasks that the turn made or became.
    pub tasks: Vec<RunId>,
    /// The passages that it drew on.
    pub sources: Sources,
    /// Who answers the next message.
    pub answerer: Answerer,
    /// The room that the conversation has gone to since the turn began, if it has.
    pub moved_to: Option<String>,
    /// What it has cost.
    pub usage: Usage,
}

impl Answer {
    /// Reads the answer of a turn that is over, for its first request and for every repeat alike.
    pub fn of(view: &View, id: RunId) -> Result<Self, TurnError> {
        let run = view.run(id)?.ok_or(Refusal::Fenced)?;
        if let (None, Some(Ending::Failed { reason, .. })) = (&run.card, view.ending(&run)?) {
            return Err(TurnError::GaveUp(reason));
        }
        let turn =
            run.turn.clone().filter(|_| run.card.is_some() || run.state == RunState::Done).ok_or(Refusal::Fenced)?;
        let (conversation, position) = run.conversation.zip(turn.reply).ok_or(Refusal::Fenced)?;
        let text = view.message(conversation, position)?.ok_or(Refusal::Missing("message"))?.content;
        let (text, calls) = if turn.hands_back { handed_back(view, id)? } else { (text, Vec::new()) };
        let conversation = view.conversation(conversation)?.ok_or(Refusal::Missing("conversation"))?;
        let (answerer, moved_to) =
            (conversation.answerer, (conversation.room != run.room).then_some(conversation.path));
        Ok(Self {
            text,
            calls,
            answerer,
            moved_to,
            truncated: turn.truncated,
            tasks: turn.tasks,
            sources: view.sources(id)?,
            usage: run.usage,
        })
    }
}

/// The words of a turn's last reply, and those of its calls that are the client's.
fn handed_back(view: &View, id: RunId) -> Result<(String, Vec<Call>), StoreError> {
    let (mut last, mut calls) = (Reply::default(), Vec::new());
    for entry in view.journal(id, 0) {
        match entry?.step {
            Step::Reply(reply) => last = reply,
            Step::Result { call, outcome: CallOutcome::HandedBack, .. } => {
                calls.extend(last.calls.get(call.1 as usize).map(|it| Call { id: call.key(id), ..it.clone() }));
            }
            _ => {}
        }
    }
    Ok((last.text, calls))
}

/// Why a turn got no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TurnError {
    /// The node or the room has all the turns that it can take.
    #[error("this {0} has too many chats under way")]
    Overloaded(&'static str),
    /// Too many messages wait in this conversation.
    #[error("this conversation has too many messages waiting for their turn")]
    ConversationBusy,
    /// The room no longer has the agent.
    #[error("the room has no agent named `{0}`")]
    NoAgent(String),
    /// The prompt cannot fit, even with no history.
    #[error(
        "the message (about {message} tokens), the room's context and tools (about {context}) and the reply (up to {reply}) do \
         not fit in the model's {window}; shorten them, or raise the model's `context_tokens`"
    )]
    TooLong {
        /// The message's tokens.
        message: u64,
        /// The system prompt's and the tools'.
        context: u64,
        /// The reply's.
        reply: u32,
        /// The model's `context_tokens`.
        window: u32,
    },
    /// The client asked for a way of sampling that the model does not have.
    #[error("this room's model cannot honour `{0}` with that value; leave it out")]
    Unsupported(String),
    /// The model gave no usable reply.
    #[error("the model `{name}` failed: {error}")]
    Model {
        /// Its name in the network file.
        name: String,
        /// What went wrong.
        error: ModelError,
    },
    /// The agent stopped by itself, as at its step limit.
    #[error("the agent could not finish, because {0}")]
    GaveUp(String),
    /// The state refused the turn, or could not be reached.
    #[error(transparent)]
    Replica(#[from] ReplicaError),
}

impl From<Refusal> for TurnError {
    fn from(refusal: Refusal) -> Self {
        Self::Replica(refusal.into())
    }
}

impl From<StoreError> for TurnError {
    fn from(error: StoreError) -> Self {
        Self::Replica(error.into())
    }
}

/// An admitted turn. Its caller leaves by dropping the other end of `events`.
pub(crate) struct Ticket {
    pub(crate) turn: Turn,
    pub(crate) once: Option<Once>,
    pub(crate) stream: bool,
    /// Unbounded, so that a slow reader never holds up a model. It holds at most one reply.
    pub(crate) events: mpsc::UnboundedSender<TurnEvent>,
    pub(crate) trail: crate::trail::Trail,
    pub(crate) _admission: OwnedSemaphorePermit,
}

impl Ticket {
    pub(crate) fn tell(&self, event: TurnEvent) {
        // The caller may have left, which is its right.
        let _ = self.events.send(event);
    }

    pub(crate) fn fail(&self, error: TurnError) {
        self.tell(TurnEvent::Failed(error));
    }
}
