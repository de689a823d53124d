//! A conversation passes from room to room, and between its agent and the staff.
//!
//! A turn that is under way finishes where it began, and its reply joins the conversation wherever that then is. One that
//! has not begun is refused, and its gateway takes it to the new room or to the staff.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_space::{DEFAULT_AGENT, Point};

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{Conversation, ConversationId, Happening, KeyId, Message, Once, Outcome, Read, Refusal, Resource, RoomId};
use crate::{RunId, RunState, Speaker, State, StoreError};

/// Who answers in a conversation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answerer {
    /// The room's agent.
    #[default]
    Agent,
    /// The room's staff. No model is called.
    Human,
}

/// Where a conversation came from that is in a lobby only for want of a topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    /// The point, if the map covers it. It is kept only until the conversation moves on.
    pub point: Option<Point>,
}

// A point's numbers are never NaN.
impl Eq for Arrival {}

/// What is done with a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Passing {
    /// Routing moves it out of the lobby that it left it in.
    Route { room: RoomId, path: String },
    /// Someone moves it. If it `roams`, that is to a lobby from which a topic may take it further.
    Transfer { room: RoomId, path: String, roams: bool },
    /// Its agent asks for the staff, who answer from now on.
    CallStaff,
    /// Someone says who answers.
    Answerer(Answerer),
}

/// One passing, as it is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handover {
    /// What was done.
    pub passing: Passing,
    /// Why, in the words of whoever did it.
    pub reason: Option<String>,
    /// The key that did it, or that the agent worked for.
    pub by: KeyId,
    /// The agent that did it, if one did.
    pub agent: Option<String>,
    /// The room that the conversation was in. The state sets this.
    pub from: String,
    /// How many messages it had. The state sets this.
    pub position: u64,
}

impl Handover {
    /// One that has yet to happen.
    pub fn new(passing: Passing, reason: Option<String>, by: KeyId) -> Self {
        Self { passing, reason, by, agent: None, from: String::new(), position: 0 }
    }
}

pub(crate) fn handovers_slot(id: ConversationId) -> Slot {
    Slot::of(id.network(), Table::Handovers).and(id.0)
}

impl<S: Read> State<S> {
    /// One of a conversation's hand-overs, counting from zero.
    pub fn handover(&self, id: ConversationId, number: u32) -> Result<Option<Handover>, StoreError> {
        self.get(handovers_slot(id).and(number.to_be_bytes()))
    }

    /// The latest.
    pub fn last_handover(&self, conversation: &Conversation) -> Result<Option<Handover>, StoreError> {
        conversation.handovers.checked_sub(1).map_or(Ok(None), |last| self.handover(conversation.id, last))
    }

    /// The hand-overs between a conversation's last answered turn and `turn`, newest first. It need not have begun.
    pub fn handovers_before(
        &self,
        id: ConversationId,
        turn: RunId,
    ) -> Result<impl Iterator<Item = Result<Handover, StoreError>> + use<'_, S>, StoreError> {
        let numbers = match self.run(turn)?.filter(|run| run.state != RunState::Interrupted) {
            Some(run) => run.turn.map(|turn| turn.handovers),
            None => self.conversation(id)?.map(|it| it.briefed..it.handovers),
        };
        Ok(numbers.unwrap_or_default().rev().filter_map(move |number| self.handover(id, number).transpose()))
    }
}

impl Tx<'_> {
    /// `from` is the room in which the proposer checked its right to do this.
    pub(crate) fn hand_over(
        &mut self,
        id: ConversationId,
        from: RoomId,
        mut handover: Handover,
        once: Option<Once>,
    ) -> Result<Outcome, Fault> {
        if let Some(earlier) = self.first_time(once, Resource::Conversation(id))? {
            return Ok(Outcome::Repeated(earlier));
        }
        let mut conversation = self.conversation_in(id, from)?;
        let (before, number) = (conversation.clone(), conversation.handovers);
        let what = match &handover.passing {
            Passing::Route { .. } if before.arrival.is_none() || before.answerer == Answerer::Human => {
                return Err(Refusal::HandedOver.into());
            }
            Passing::Transfer { .. } if handover.agent.is_some() && self.is_in_staffs_hands(&before)? => {
                return Err(Refusal::HandedOver.into());
            }
            Passing::Route { room, path } | Passing::Transfer { room, path, .. } => {
                if room.network != id.network() {
                    return Err(Refusal::Invalid("a conversation stays in its network").into());
                }
                self.live_room(*room)?;
                let roams = matches!(handover.passing, Passing::Transfer { roams: true, .. });
                (conversation.room, conversation.arrival) = (*room, roams.then(Arrival::default));
                if *room != from {
                    // A person who asked for an agent by name has not changed their mind by naming a topic.
                    if matches!(handover.passing, Passing::Transfer { .. }) {
                        conversation.agent = DEFAULT_AGENT.into();
                    }
                    conversation.path.clone_from(path);
                    self.relist_conversation(&before, &conversation);
                }
                (*room != from).then_some(Happening::Transferred { number })
            }
            Passing::CallStaff => {
                conversation.answerer = Answerer::Human;
                Some(Happening::StaffCalled { number })
            }
            Passing::Answerer(answerer) => {
                conversation.answerer = *answerer;
                (*answerer != before.answerer).then_some(Happening::AnswererChanged { number })
            }
        };
        self.file_with_staff(&before, false)?;
        self.file_with_staff(&conversation, true)?;
        if let Some(what) = what {
            (handover.from, handover.position) = (before.path, before.messages);
            self.put(handovers_slot(id).and(number.to_be_bytes()), &handover);
            (conversation.handovers, conversation.updated) = (number.saturating_add(1), self.now);
            if let Conversation { room, path, owner, key, is_rehearsal: false, .. } = &conversation {
                self.publish(*room, path, owner, *key, Some(id), what)?;
            }
        }
        self.save_conversation(&conversation);
        // No model will take up a turn that was cut off, so its message is put where the staff can read it.
        let unfinished = conversation.unfinished.filter(|_| conversation.answerer == Answerer::Human);
        unfinished.map_or(Ok(Outcome::Done), |run| self.close_turn(run))
    }

    /// Whether the staff answer, unless an agent has only just called them and may still say which room's.
    fn is_in_staffs_hands(&self, conversation: &Conversation) -> Result<bool, Fault> {
        let is_just_called = |last: Handover| last.agent.is_some() && last.position == conversation.messages;
        Ok(conversation.answerer == Answerer::Human && !self.last_handover(conversation)?.is_some_and(is_just_called))
    }

    fn conversation_in(&self, id: ConversationId, room: RoomId) -> Result<Conversation, Fault> {
        let conversation = self.conversation(id)?.ok_or(Refusal::Missing("conversation"))?;
        if conversation.room == room { Ok(conversation) } else { Err(Refusal::HandedOver.into()) }
    }

    /// Adds a message that no model answers or wrote: a member's reply, or a person's words to the staff.
    pub(crate) fn say(
        &mut self,
        id: ConversationId,
        room: RoomId,
        message: Message,
        once: Option<Once>,
    ) -> Result<Outcome, Fault> {
        match once.map(|once| self.receipt(&once)).transpose()?.transpose()?.flatten() {
            // The message's turn was cut off before the staff took over, so it is theirs to answer now.
            Some(Resource::Run(run)) if self.run(run)?.is_some_and(|run| run.state == RunState::Interrupted) => {}
            Some(earlier) => return Ok(Outcome::Repeated(earlier)),
            None => {}
        }
        let conversation = self.conversation_in(id, room)?;
        if message.speaker == Speaker::User && conversation.answerer != Answerer::Human {
            return Err(Refusal::HandedOver.into());
        }
        self.live_room(room)?;
        conversation.unfinished.into_iter().try_for_each(|run| self.close_turn(run).map(drop))?;
        let mut conversation = self.conversation_in(id, room)?;
        let position = self.append(&mut conversation, message)?;
        self.save_conversation(&conversation);
        once.into_iter().for_each(|once| self.give_receipt(once, Resource::Message(id, position)));
        Ok(Outcome::Said(position))
    }
}
