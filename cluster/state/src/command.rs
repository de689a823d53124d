//! What can be asked of the state, and what comes of it.
//!
//! Proposals are stored in the log by name, so variants and fields may be added but never renamed.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{
    Advance, BlobId, ConversationId, Decision, Document, DocumentId, Enrolled, Fence, Firing, FlowVersion, Health,
    Intent, Key, KeyId, MemoryId, NetworkChange, NetworkId, NewTask, NodeId, Once, Owner, Reservation, Resource,
    RoomId, RunId, RunState, TaskUpdate, Time, Turn,
};

/// A command, as the log holds it. Several may share one entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    /// The proposer's clock. The log's time is the latest of these so far, so it never goes back.
    pub at: Time,
    /// What to do.
    pub command: Command,
}

/// A change to the state.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Command {
    /// Makes these the cluster's members. It stands for one of Raft's membership entries, and is never proposed.
    SetMembers(Vec<Enrolled>),
    /// Records what the leader makes of a node.
    SetHealth { node: NodeId, health: Health },
    /// Records what the operator wants of a node.
    SetIntent { node: NodeId, intent: Intent },
    /// Moves a few rooms from the host with the most to those with the fewest.
    Rebalance,
    /// Marks the state as one that was restored from a backup.
    Restored,
    /// Stores the next chunk of a large value. It is dropped unless a later command adopts it.
    PutChunk { blob: BlobId, index: u32, bytes: ByteBuf },
    /// Holds a name for a network that has no file yet, so that it can be given an admin.
    ReserveNetwork { id: NetworkId, name: String },
    /// Makes a staged layout the network's current one.
    ApplyNetwork(NetworkChange),
    /// Records that a request found a network, at this version, already as it asked.
    LeaveNetwork { version: u64, once: Once },
    /// Keeps a text that the network's next version lists. One that is kept already needs no upload.
    KeepText { network: NetworkId, hash: crate::TextHash, text: Option<crate::Blob> },
    /// Removes a network with all its records, unless it has unfinished work that may not be cancelled.
    RemoveNetwork { id: NetworkId, cancel: bool },
    /// Stores a new API key.
    CreateKey { key: Key, once: Option<Once> },
    /// Gives the key of a sign-in link its real secret, once.
    ClaimKey { id: KeyId, hash: serde_bytes::ByteArray<32> },
    /// Revokes a key, and with it every key that it made.
    RevokeKey { id: KeyId },
    /// Gives a room a host, unless it has one.
    PlaceRoom { room: RoomId },
    /// Fences what a node had been running in a room and, if it is the host, gives it a new epoch.
    ClaimRoom { room: RoomId, node: NodeId },
    /// Starts a conversation's next turn, or takes up an interrupted one again, and reserves its first model call.
    BeginTurn { turn: Turn, epoch: u64, reservation: Option<Reservation>, once: Option<Once> },
    /// Gives up on an interrupted turn that had used tools, and adds what it did to its conversation.
    CloseTurn { run: RunId },
    /// Moves a conversation that is still in the room `from`, or changes who answers in it.
    HandOver { id: ConversationId, from: RoomId, handover: crate::Handover, once: Option<Once> },
    /// Adds a message to or from the staff, if its conversation is still in `room`.
    Say { id: ConversationId, room: RoomId, message: crate::Message, once: Option<Once> },
    /// Deletes a conversation and its messages, and cancels its turn.
    DeleteConversation { id: ConversationId },
    /// Stores a document whose text is uploaded, in place of any with its shelf and title.
    PutDocument { document: Document, once: Option<Once> },
    /// Removes a document.
    RemoveDocument { id: DocumentId },
    /// Deletes a memory.
    Forget { id: MemoryId },
    /// Deletes a batch of a person's conversations, memories and records in modules. It is repeated until there are none.
    ErasePerson { network: NetworkId, person: Owner },
    /// Adds a card.
    CreateTask { task: NewTask, once: Option<Once> },
    /// Makes a schedule's task, unless that firing has been made.
    Fire(Firing),
    /// Keeps a version of a workflow, for the tasks that will name it.
    KeepWorkflow { network: NetworkId, version: FlowVersion, workflow: Box<wardroom_space::Workflow> },
    /// Changes a card.
    UpdateTask { id: RunId, update: TaskUpdate },
    /// Cancels a task and its children, unless it has ended. With `undo`, a workflow first takes back its steps.
    CancelTask { id: RunId, by: KeyId, undo: bool, once: Option<Once> },
    /// Lets a task that failed, was cancelled or is pausing go on from its journal.
    ReopenTask { id: RunId, by: KeyId, once: Option<Once> },
    /// Settles something that a task waits for.
    Decide { id: RunId, decision: Decision, once: Option<Once> },
    /// Gives a queued task to an agent.
    StartTask { id: RunId, epoch: u64 },
    /// Records a run's steps, and what it does next.
    Advance(Advance),
    /// Both of those at once, for a task whose first steps follow from its card alone.
    StartAndAdvance(Advance),
    /// Takes a run from an agent that failed.
    Abandon { run: RunId, epoch: u64 },
    /// Records that a webhook has been sent every event up to this one.
    AckWebhook { network: NetworkId, name: String, through: u64 },
    /// Records what a network's live host has seen and done, in order.
    Live { network: NetworkId, epoch: u64, changes: Vec<crate::LiveChange> },
    /// Reserves a live agent's model call.
    BeginThought { id: RunId, epoch: u64, thought: crate::Thought },
    /// Settles that, at its worst if its use is not known.
    EndThought { id: RunId, used: Option<crate::Usage> },
    /// Changes the signals of a room, a community or a network.
    SetSignals { place: RoomId, changes: crate::Signals, once: Option<Once> },
    /// Adds a room for a time, to a network that is still at this version.
    OpenPopUp { network: NetworkId, version: u64, pop_up: crate::PopUp, once: Option<Once> },
    /// Removes one early, unless it has unfinished work that may not be cancelled.
    ClosePopUp { room: RoomId, cancel: bool },
    /// Changes a module's records.
    Module { change: crate::modules::ModuleChange, once: Option<Once> },
    /// Does a bounded amount of what is due: deadlines, expiries and deletions.
    Sweep,
}

impl Command {
    /// What kind it is.
    pub fn name(&self) -> &'static str {
        match self {
            Self::SetMembers(_) => "set_members",
            Self::SetHealth { .. } => "set_health",
            Self::SetIntent { .. } => "set_intent",
            Self::Rebalance => "rebalance",
            Self::Restored => "restored",
            Self::PutChunk { .. } => "put_chunk",
            Self::ReserveNetwork { .. } => "reserve_network",
            Self::ApplyNetwork(_) => "apply_network",
            Self::LeaveNetwork { .. } => "leave_network",
            Self::KeepText { .. } => "keep_text",
            Self::RemoveNetwork { .. } => "remove_network",
            Self::CreateKey { .. } => "create_key",
            Self::ClaimKey { .. } => "claim_key",
            Self::RevokeKey { .. } => "revoke_key",
            Self::PlaceRoom { .. } => "place_room",
            Self::ClaimRoom { .. } => "claim_room",
            Self::BeginTurn { .. } => "begin_turn",
            Self::CloseTurn { .. } => "close_turn",
            Self::HandOver { .. } => "hand_over",
            Self::Say { .. } => "say",
            Self::DeleteConversation { .. } => "delete_conversation",
            Self::PutDocument { .. } => "put_document",
            Self::RemoveDocument { .. } => "remove_document",
            Self::Forget { .. } => "forget",
            Self::ErasePerson { .. } => "erase_person",
            Self::CreateTask { .. } => "create_task",
            Self::Fire(_) => "fire",
            Self::KeepWorkflow { .. } => "keep_workflow",
            Self::UpdateTask { .. } => "update_task",
            Self::CancelTask { .. } => "cancel_task",
            Self::ReopenTask { .. } => "reopen_task",
            Self::Decide { .. } => "decide",
            Self::StartTask { .. } => "start_task",
            Self::Advance(_) => "advance",
            Self::StartAndAdvance(_) => "start_and_advance",
            Self::Abandon { .. } => "abandon",
            Self::AckWebhook { .. } => "ack_webhook",
            Self::Live { .. } => "live",
            Self::BeginThought { .. } => "begin_thought",
            Self::EndThought { .. } => "end_thought",
            Self::SetSignals { .. } => "set_signals",
            Self::OpenPopUp { .. } => "open_pop_up",
            Self::ClosePopUp { .. } => "close_pop_up",
            Self::Module { .. } => "module",
            Self::Sweep => "sweep",
        }
    }
}

/// What an accepted command did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// What it said.
    Done,
    /// The room is now held under this epoch.
    Claimed(u64),
    /// The run may now write under this fence.
    Begun(Fence),
    /// The steps are recorded, and the run is now in this state.
    Advanced(RunState),
    /// The message has this place in its conversation.
    Said(u64),
    /// The pop-up room has this identity.
    Opened(RoomId),
    /// Nothing: the same request made this resource earlier.
    Repeated(Resource),
}

/// Something that changed. An event carries no data: whoever waits for one reads the state again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// A network was applied or removed, or its pop-up rooms changed.
    Networks,
    /// This run's record or journal changed.
    Run(RunId),
    /// The same, and it now waits for a person or has ended.
    Settled(RunId),
    /// This room has a task ready to run.
    Queued(RoomId),
    /// This network's feed has a new event.
    Feed(NetworkId),
    /// This network's documents or memories changed.
    Revised(NetworkId),
    /// One of this network's models may have room in its rate again.
    Eased(NetworkId),
    /// This network's live work has a new host.
    Stage(NetworkId),
    /// This place's signals changed.
    Signals(RoomId),
    /// The module of this name has new work for the leader.
    Module(&'static str),
    /// A sweep may be due sooner than it was.
    Due,
    /// A node joined or left, or its health or intent changed.
    Nodes,
    /// The whole state was replaced by a snapshot, so any other event may have been missed.
    Replaced,
}
