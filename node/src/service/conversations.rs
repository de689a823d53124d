//! Reading and deleting conversations, each within the caller's scope, audience and ownership.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use wardroom_raft::View;
use wardroom_space::RoomIx;
use wardroom_state::{
    Answerer, Command, Conversation, ConversationId, Message, Order, Owner, Refusal, Role, RunState, Speaker,
};
use wardroom_tree::Layout;

use super::handovers::{HandoverInfo, describe_handover};
use super::places::Extent;
use super::search::SourceInfo;
use super::{Caller, Page, Paging, Problem, Service, timestamp};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Conversation")]
pub(crate) struct ConversationInfo {
    id: String,
    room: String,
    agent: String,
    mode: Answerer,
    /// The latest.
    handover: Option<HandoverInfo>,
    user: Option<String>,
    /// The key that owns it, unless a user does.
    owner: Option<String>,
    /// Whether the caller owns it.
    own: bool,
    messages: u64,
    created_at: String,
    updated_at: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Message")]
pub(crate) struct MessageInfo {
    role: Speaker,
    content: String,
    /// The member's key that wrote it, in place of the conversation's owner or its agent.
    author: Option<String>,
    /// The task that this speaks of.
    task_id: Option<String>,
    /// How that task ended, if this tells of its end.
    outcome: Option<RunState>,
    sources: Vec<SourceInfo>,
    created_at: String,
}

impl From<Message> for MessageInfo {
    fn from(Message { speaker, content, author, task, outcome, sources, at, .. }: Message) -> Self {
        let (author, task_id) = (author.map(|key| key.to_string()), task.map(|task| task.to_string()));
        Self {
            role: speaker,
            content,
            author,
            task_id,
            outcome,
            sources: sources.into_iter().map(Into::into).collect(),
            created_at: timestamp(at),
        }
    }
}

impl ConversationInfo {
    fn new(view: &View, conversation: Conversation, layout: &Layout, caller: &Caller) -> Result<Self, Problem> {
        Ok(Self {
            mode: conversation.answerer,
            handover: view.last_handover(&conversation)?.map(|last| describe_handover(last, caller.is_staff())),
            id: conversation.id.to_string(),
            room: layout.path_of(conversation.room.number).unwrap_or(conversation.path),
            agent: conversation.agent,
            user: conversation.owner.user().map(str::to_owned),
            owner: if let Owner::Key(key) = conversation.owner { Some(key.to_string()) } else { None },
            own: conversation.owner == caller.owner(),
            messages: conversation.messages,
            created_at: timestamp(conversation.created),
            updated_at: timestamp(conversation.updated),
        })
    }
}

impl Service {
    pub(super) async fn visible_conversation(
        &self,
        caller: &Caller,
        id: ConversationId,
    ) -> Result<(Conversation, Arc<Layout>), Problem> {
        let unknown = || Problem::not_found("conversation", id);
        let conversation = self.replica.view().conversation(id)?.ok_or_else(unknown)?;
        let layout = self.tree.catalog().layout(id.network()).await?;
        let layout = layout
            .filter(|layout| caller.may_see(layout, conversation.room, &conversation.owner, conversation.key))
            .ok_or_else(unknown)?;
        Ok((conversation, layout))
    }

    pub(super) async fn named(&self, caller: &Caller, id: &str) -> Result<(Conversation, Arc<Layout>), Problem> {
        self.visible_conversation(
            caller,
            ConversationId::parse(id).ok_or_else(|| Problem::not_found("conversation", id))?,
        )
        .await
    }

    /// A conversation that can go on, and its room.
    pub(super) async fn open_conversation(
        &self,
        caller: &Caller,
        id: ConversationId,
    ) -> Result<(Conversation, Arc<Layout>, RoomIx), Problem> {
        let (conversation, layout) = self.visible_conversation(caller, id).await?;
        let room = layout.find_room(conversation.room.number).ok_or(Refusal::RoomRemoved)?;
        Ok((conversation, layout, room))
    }

    pub(crate) async fn conversation(&self, caller: &Caller, id: &str) -> Result<ConversationInfo, Problem> {
        let (conversation, layout) = self.named(caller, id).await?;
        ConversationInfo::new(&self.replica.view(), conversation, &layout, caller)
    }

    /// The conversations under a path, newest first.
    pub(crate) async fn conversations(
        &self,
        caller: &Caller,
        path: Option<&str>,
        mode: Option<String>,
        paging: &Paging,
    ) -> Result<Page<ConversationInfo>, Problem> {
        let mode = mode.map(|mode| serde_json::from_value::<Answerer>(mode.into())).transpose();
        let mode = mode.map_err(|_| Problem::invalid("`mode` must be agent or human"))?;
        let after = paging.after(ConversationId::parse)?;
        let targets = self.targets(caller, path, after.map(ConversationId::network)).await?;
        let (view, owner) = (self.replica.view(), caller.confined_to());
        paging.collect(targets.iter().flat_map(|(layout, target)| {
            let after = after.filter(|after| after.network() == layout.id());
            let listed: Box<dyn Iterator<Item = _>> = match (mode, &owner) {
                (Some(Answerer::Human), None) => Box::new(view.inbox(layout.id(), after)),
                _ => Box::new(view.conversations(target.among(layout, owner.as_ref()), after)),
            };
            listed.map(|conversation| {
                let it = conversation?;
                // One whose first turn failed has nothing in it, and is kept only for that turn's retry.
                let shown = it.messages > 0
                    && target.holds(layout, it.room)
                    && caller.may_see(layout, it.room, &it.owner, it.key);
                // A cursor can name a conversation that the caller may not see. Its id opens nothing.
                let shown = shown && mode.is_none_or(|mode| it.answerer == mode);
                Ok((it.id, shown.then(|| ConversationInfo::new(&view, it, layout, caller)).transpose()?))
            })
        }))
    }

    /// A conversation's messages, oldest first.
    pub(crate) async fn messages(
        &self,
        caller: &Caller,
        id: &str,
        paging: &Paging,
    ) -> Result<Page<MessageInfo>, Problem> {
        let (conversation, _) = self.named(caller, id).await?;
        let (view, after) = (self.replica.view(), paging.after(|cursor| cursor.parse().ok())?);
        paging.collect(view.messages(conversation.id, after, Order::Ascending).map(|message| {
            let message = message?;
            Ok((message.position, Some(message.into())))
        }))
    }

    pub(crate) async fn delete_conversation(&self, caller: &Caller, id: &str) -> Result<(), Problem> {
        let (conversation, _) = self.named(caller, id).await?;
        if conversation.owner != caller.owner() {
            caller.require(Role::Admin, "deleting someone else's conversation")?;
        }
        self.replica.write(Command::DeleteConversation { id: conversation.id }).await?;
        Ok(())
    }
}
