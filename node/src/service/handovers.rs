//! Moving a conversation to another room, taking it over, replying in it, and handing it back.

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_space::{LOBBY, Level};
use wardroom_state::{Answerer, Command, ConversationId, Handover, Message, Once, Outcome, Passing, Refusal, Resource};
use wardroom_state::{Role, RoomId, Speaker};
use wardroom_tree::owner_may_enter;

use super::{Caller, ConversationInfo, MessageInfo, Problem, Service};

/// No model's window bounds these messages, and no budget.
const MESSAGE_BYTES_MAX: usize = 64 << 10;
const REASON_BYTES_MAX: usize = 2000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TransferRequest {
    room: String,
    reason: Option<String>,
    user: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModeRequest {
    mode: Answerer,
    reason: Option<String>,
    user: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReplyRequest {
    content: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Handover")]
pub(super) struct HandoverInfo {
    /// `routed`, `transferred`, `staff_called` or `mode_changed`.
    kind: &'static str,
    from: String,
    mode: Option<Answerer>,
    reason: Option<String>,
    by: Option<HandedBy>,
}

#[derive(Serialize, JsonSchema)]
struct HandedBy {
    key: String,
    agent: Option<String>,
}

/// Why and by whom is the organisation's business.
pub(super) fn describe_handover(
    Handover { passing, reason, by, agent, from, .. }: Handover,
    for_staff: bool,
) -> HandoverInfo {
    let (kind, mode) = match passing {
        Passing::Route { .. } => ("routed", None),
        Passing::Transfer { .. } => ("transferred", None),
        Passing::CallStaff => ("staff_called", Some(Answerer::Human)),
        Passing::Answerer(mode) => ("mode_changed", Some(mode)),
    };
    let (reason, by) = (reason.filter(|_| for_staff), for_staff.then(|| HandedBy { key: by.to_string(), agent }));
    HandoverInfo { kind, from, mode, reason, by }
}

fn handover(passing: Passing, reason: Option<String>, caller: &Caller) -> Result<Handover, Problem> {
    if reason.as_ref().is_some_and(|reason| reason.len() > REASON_BYTES_MAX) {
        return Err(Problem::invalid(format!("`reason` must be at most {REASON_BYTES_MAX} bytes")));
    }
    Ok(Handover::new(passing, reason.filter(|reason| !reason.trim().is_empty()), caller.key))
}

impl Service {
    pub(crate) async fn transfer(
        &self,
        caller: Caller,
        id: &str,
        TransferRequest { room: path, reason, user }: TransferRequest,
        once: Option<Once>,
    ) -> Result<ConversationInfo, Problem> {
        let caller = &caller.acting_for(user)?;
        let (conversation, _) = self.named(caller, id).await?;
        caller.require(Role::Member, "transferring a conversation")?;
        let (layout, target) = self.locate(caller, &path).await?;
        let (room, roams) = match target {
            _ if layout.id() != conversation.id.network() => {
                return Err(Problem::invalid("a conversation stays in its network"));
            }
            Level::Room(room) => (Some(room), false),
            Level::Community(community) => {
                (layout.atlas().find_room(&layout.atlas().community(community).id, LOBBY), true)
            }
            Level::Network => return Err(Problem::invalid("`room` must be the path of a room or a community")),
        };
        let room =
            room.filter(|&room| caller.may_enter(&layout, room)).ok_or_else(|| Problem::not_found("room", &path))?;
        if !owner_may_enter(&self.replica.view(), &layout, &conversation, room)? {
            return Err(Problem::forbidden(format!(
                "`{path}` is outside the scope or audience of this conversation's owner"
            )));
        }
        let passing = Passing::Transfer { room: layout.room_id(room), path: layout.atlas().path(room), roams };
        let handover = handover(passing, reason, caller)?;
        self.replica.write(Command::HandOver { id: conversation.id, from: conversation.room, handover, once }).await?;
        self.conversation(caller, id).await
    }

    pub(crate) async fn set_mode(
        &self,
        caller: Caller,
        id: &str,
        ModeRequest { mode, reason, user }: ModeRequest,
        once: Option<Once>,
    ) -> Result<ConversationInfo, Problem> {
        let caller = &caller.acting_for(user)?;
        let (conversation, _) = self.named(caller, id).await?;
        caller.require(Role::Member, "changing who answers in a conversation")?;
        let handover = handover(Passing::Answerer(mode), reason, caller)?;
        self.replica.write(Command::HandOver { id: conversation.id, from: conversation.room, handover, once }).await?;
        self.conversation(caller, id).await
    }

    pub(crate) async fn reply(
        &self,
        caller: &Caller,
        id: &str,
        ReplyRequest { content }: ReplyRequest,
        once: Option<Once>,
    ) -> Result<MessageInfo, Problem> {
        let (conversation, _) = self.named(caller, id).await?;
        caller.require(Role::Member, "replying in a conversation")?;
        if content.trim().is_empty() {
            return Err(Problem::invalid("`content` is empty"));
        }
        let message = Message { author: Some(caller.key), ..Message::new(Speaker::Assistant, content) };
        let Resource::Message(id, position) = self.say(conversation.id, conversation.room, message, once).await? else {
            return Err(Refusal::KeyReused.into());
        };
        Ok(self.replica.view().message(id, position)?.ok_or(Refusal::Missing("message"))?.into())
    }

    /// Adds a message with no turn, and returns it, or whatever the same request made earlier.
    pub(super) async fn say(
        &self,
        id: ConversationId,
        room: RoomId,
        message: Message,
        once: Option<Once>,
    ) -> Result<Resource, Problem> {
        if message.content.len() > MESSAGE_BYTES_MAX {
            let detail = format!("a message to or from the staff must be at most {} KiB", MESSAGE_BYTES_MAX >> 10);
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail));
        }
        match self.replica.write(Command::Say { id, room, message, once }).await? {
            Outcome::Said(position) => Ok(Resource::Message(id, position)),
            Outcome::Repeated(earlier) => Ok(earlier),
            other => Err(Problem::internal(format!("a message came to {other:?}"))),
        }
    }
}
