//! Conversations and their messages.
//!
//! Each message is a record of its own, so a turn writes only what it adds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::chore::Chore;
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table, tail};
use crate::{Among, Answerer, Arrival, Owner, RunState, Source, StoreError, Time};
use crate::{
    ConversationId, Ending, Happening, KeyId, NetworkId, Order, Origin, Outcome, Read, Refusal, RoomId, RunId, State,
};

/// An exchange with a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    /// Its id.
    pub id: ConversationId,
    /// The room that it is in.
    pub room: RoomId,
    /// That room's path at the last turn, which is all that is known of it once it is removed.
    pub path: String,
    /// Whose it is.
    pub owner: Owner,
    /// The key that began it. For an end user, this says where they may go.
    pub key: KeyId,
    /// Who answers.
    pub answerer: Answerer,
    /// Set while a topic may take it out of its lobby.
    pub arrival: Option<Arrival>,
    /// How many times it has been moved, taken over or handed back.
    pub(crate) handovers: u32,
    /// How many of those came before the last turn that was answered.
    pub(crate) briefed: u32,
    /// The agent of its last turn.
    pub agent: String,
    /// How many messages it has.
    pub messages: u64,
    /// The turn under way.
    pub turn: Option<RunId>,
    /// An interrupted turn that had used tools. It must be taken up or closed before another begins.
    pub unfinished: Option<RunId>,
    /// How many tasks will still answer here.
    pub(crate) awaited: u32,
    /// Tasks that ended before the turn that made them. Their results follow its reply.
    pub(crate) early: Vec<RunId>,
    /// Whether its turns are rehearsals.
    pub is_rehearsal: bool,
    /// When it began.
    pub created: Time,
    /// When its last message came.
    pub updated: Time,
}

/// Who said something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    /// The person.
    User,
    /// The room.
    Assistant,
}

/// One thing said.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// Its place in the conversation, from zero.
    pub position: u64,
    /// Who said it.
    pub speaker: Speaker,
    /// The words.
    pub content: String,
    /// Fields that the model's server wants back with this message.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
    /// The member's key that wrote this: as the person, in place of the owner, or as the room, in place of its agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<KeyId>,
    /// The turn whose tool calls came before these words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_steps_of: Option<RunId>,
    /// The task that this speaks of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<RunId>,
    /// How that task ended, if this tells of its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<RunState>,
    /// Whether it is the result of a task that a turn made, and so no answer to the message before it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_aside: bool,
    /// The passages that its author was shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
    /// When.
    pub at: Time,
}

/// What a model is told in place of a conversation's older messages, which are kept all the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// How many messages it stands for, from the first.
    pub covers: u64,
    /// The words.
    pub text: String,
}

impl Message {
    /// A message that has no place in a conversation yet.
    pub fn new(speaker: Speaker, content: String) -> Self {
        Self {
            position: 0,
            speaker,
            content,
            extra: Map::new(),
            author: None,
            after_steps_of: None,
            task: None,
            outcome: None,
            is_aside: false,
            sources: Vec::new(),
            at: Time::default(),
        }
    }
}

impl Among<'_> {
    fn slot(self) -> Slot {
        match self {
            Self::Network(network) => Slot::of(network, Table::Conversations),
            Self::Room(room) => Slot::of(room.network, Table::ConversationsByRoom).and(room.number.0.to_be_bytes()),
            Self::Owner(network, owner) => owner.slot(Slot::of(network, Table::ConversationsByOwner)),
        }
    }
}

fn slot(id: ConversationId) -> Slot {
    Among::Network(id.network()).slot().and(id.0)
}

fn messages_slot(id: ConversationId) -> Slot {
    Slot::of(id.network(), Table::Messages).and(id.0)
}

fn summary_slot(id: ConversationId) -> Slot {
    Slot::of(id.network(), Table::Summaries).and(id.0)
}

fn index_slots(conversation: &Conversation) -> [Slot; 2] {
    [Among::Room(conversation.room), Among::Owner(conversation.id.network(), &conversation.owner)]
        .map(|among| among.slot().and(conversation.id.0))
}

impl<S: Read> State<S> {
    /// A conversation by its id.
    pub fn conversation(&self, id: ConversationId) -> Result<Option<Conversation>, StoreError> {
        self.get(slot(id))
    }

    /// Conversations, newest first.
    pub fn conversations(
        &self,
        among: Among<'_>,
        after: Option<ConversationId>,
    ) -> impl Iterator<Item = Result<Conversation, StoreError>> + use<'_, S> {
        self.listed_conversations(&among.slot(), after)
    }

    /// Those of a network's conversations that the staff answer, newest first.
    pub fn inbox(
        &self,
        network: NetworkId,
        after: Option<ConversationId>,
    ) -> impl Iterator<Item = Result<Conversation, StoreError>> + use<'_, S> {
        self.listed_conversations(&Slot::of(network, Table::WithStaff), after)
    }

    fn listed_conversations(
        &self,
        list: &Slot,
        after: Option<ConversationId>,
    ) -> impl Iterator<Item = Result<Conversation, StoreError>> + use<'_, S> {
        self.scan(list, after.as_ref().map(|id| &id.0[..]), Order::Descending)
            .filter_map(|pair| pair.and_then(|(key, _)| self.conversation(ConversationId(tail(&key)?))).transpose())
    }

    /// A conversation's messages in `order`, from beyond the position `after`.
    pub fn messages(
        &self,
        id: ConversationId,
        after: Option<u64>,
        order: Order,
    ) -> impl Iterator<Item = Result<Message, StoreError>> + use<'_, S> {
        let after = after.map(u64::to_be_bytes);
        self.records(&messages_slot(id), after.as_ref().map(|position| &position[..]), order)
    }

    /// The summary of a conversation's older messages, if it has needed one.
    pub fn summary(&self, id: ConversationId) -> Result<Option<Summary>, StoreError> {
        self.get(summary_slot(id))
    }

    /// One message.
    pub fn message(&self, id: ConversationId, position: u64) -> Result<Option<Message>, StoreError> {
        self.get(messages_slot(id).and(position.to_be_bytes()))
    }
}

impl Tx<'_> {
    /// A new conversation, which the caller saves.
    pub(crate) fn open_conversation(
        &mut self,
        id: ConversationId,
        origin: &Origin,
        arrival: Option<Arrival>,
    ) -> Conversation {
        let Origin { room, path, agent, owner, key, .. } = origin.clone();
        let (created, updated, is_rehearsal) = (self.now, self.now, origin.rehearsal.is_some());
        let new = Conversation {
            id,
            room,
            path,
            owner,
            key,
            answerer: Answerer::Agent,
            arrival,
            handovers: 0,
            briefed: 0,
            agent,
            messages: 0,
            turn: None,
            unfinished: None,
            awaited: 0,
            early: Vec::new(),
            is_rehearsal,
            created,
            updated,
        };
        index_slots(&new).into_iter().for_each(|slot| self.mark(slot));
        new
    }

    pub(crate) fn relist_conversation(&mut self, before: &Conversation, after: &Conversation) {
        index_slots(before).into_iter().for_each(|slot| self.delete(slot));
        index_slots(after).into_iter().for_each(|slot| self.mark(slot));
    }

    /// Puts a conversation into its room's inbox, or takes it out, if the staff answer it.
    pub(crate) fn file_with_staff(&mut self, conversation: &Conversation, is_in: bool) -> Result<(), Fault> {
        if conversation.answerer == Answerer::Agent {
            return Ok(());
        }
        let (id, mut room) = (conversation.id, self.room(conversation.room)?);
        let entry = Slot::of(id.network(), Table::WithStaff).and(id.0);
        if is_in {
            self.mark(entry)
        } else {
            self.delete(entry)
        }
        if !conversation.is_rehearsal {
            room.load.with_staff = room.load.with_staff.saturating_add_signed(if is_in { 1 } else { -1 });
            self.save_room(conversation.room, &room);
        }
        Ok(())
    }

    pub(crate) fn save_conversation(&mut self, conversation: &Conversation) {
        self.put(slot(conversation.id), conversation);
    }

    /// Adds a message, and returns its position. The caller saves the conversation.
    pub(crate) fn append(&mut self, conversation: &mut Conversation, message: Message) -> Result<u64, Fault> {
        let position = conversation.messages;
        self.put(
            messages_slot(conversation.id).and(position.to_be_bytes()),
            &Message { position, at: self.now, ..message },
        );
        conversation.messages += 1;
        conversation.updated = self.now;
        if let Conversation { id, room, path, owner, key, is_rehearsal: false, .. } = conversation {
            self.publish(*room, path, owner, *key, Some(*id), Happening::MessageCreated { position })?;
        }
        Ok(position)
    }

    pub(crate) fn save_summary(&mut self, id: Option<ConversationId>, summary: &Summary) -> Result<(), Fault> {
        let conversation = id.map(|id| self.conversation(id)).transpose()?.flatten();
        let conversation = conversation.ok_or(Refusal::Missing("conversation"))?;
        if summary.covers > conversation.messages {
            return Err(Refusal::Invalid("the summary covers messages that there are not").into());
        }
        self.put(summary_slot(conversation.id), summary);
        Ok(())
    }

    pub(crate) fn delete_conversation(&mut self, id: ConversationId) -> Result<Outcome, Fault> {
        let conversation = self.conversation(id)?.ok_or(Refusal::Missing("conversation"))?;
        index_slots(&conversation).into_iter().for_each(|slot| self.delete(slot));
        self.file_with_staff(&conversation, false)?;
        self.delete(slot(id));
        self.delete(summary_slot(id));
        self.discard(messages_slot(id));
        if conversation.handovers > 0 {
            self.discard(crate::handover::handovers_slot(id));
        }
        if let Some(run) = conversation.turn.map(|run| self.run(run)).transpose()?.flatten() {
            self.end(run, Ending::cancelled("its conversation was deleted"))?;
        }
        self.chores.push_back(Chore::ForgetTurns(id));
        Ok(Outcome::Done)
    }
}
