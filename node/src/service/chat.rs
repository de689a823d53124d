//! One turn of chat: find its room, hand it to that room's host, and relay what they say.
//!
//! A request that is repeated under its idempotency key joins the first one's run: it waits if that is under way, gets
//! its reply if it is done, and takes it up again if it was interrupted. While the staff answer, there is no turn: the
//! message is only stored.

use std::sync::Arc;

use futures::{Stream, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use wardroom_raft::{now, random};
use wardroom_state::{
    Answerer, Call, Command, Conversation, ConversationId, Event, Framing, Handover, Message, Once, Origin, Passing,
};
use wardroom_state::{Refusal, Resource, Run, RunId, RunState, Sources, Speaker, Turn, Usage};
use wardroom_telemetry::Trace;
use wardroom_tree::{Answer, Layout, TurnRequest, owner_may_enter};

use super::relay::{Relay, Relayed};
use super::routing::{Landing, routed};
use super::search::SourcesInfo;
use super::{Caller, Location, Problem, Service, Where};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChatRequest {
    /// What the person says.
    pub(crate) message: String,
    /// The path of a room, or of a community or a network to find one in.
    pub(crate) room: Option<String>,
    pub(crate) location: Option<Location>,
    pub(crate) network: Option<String>,
    /// An entity whose last position is the place, for a member's key.
    pub(crate) entity: Option<String>,
    /// Goes on with that conversation, in its room. Absent or empty starts one.
    pub(crate) conversation_id: Option<String>,
    /// The end user that a member's key acts for.
    pub(crate) user: Option<String>,
    /// Who answers; by default the conversation's last agent, or `assistant`.
    pub(crate) agent: Option<String>,
    pub(crate) rehearsal: Option<super::rehearsals::RehearsalRequest>,
    /// Whether to reply in server-sent events.
    pub(crate) stream: Option<bool>,
    #[serde(skip)]
    pub(crate) framing: Option<Arc<Framing>>,
}

impl ChatRequest {
    /// All that the person has said, as far as this request tells.
    fn said(&self) -> Vec<&str> {
        let before = self.framing.iter().flat_map(|it| &it.before).filter(|said| said.speaker == Speaker::User);
        before.map(|said| said.text.as_str()).chain([self.message.as_str()]).collect()
    }

    fn conversation(&self) -> Result<Option<ConversationId>, Problem> {
        let id = self.conversation_id.as_deref().filter(|id| !id.is_empty());
        id.map(|id| ConversationId::parse(id).ok_or_else(|| Problem::not_found("conversation", id))).transpose()
    }
}

/// Where a turn is taking place.
#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct Routed {
    pub(crate) conversation_id: Option<String>,
    pub(crate) turn_id: Option<String>,
    pub(crate) room: String,
    pub(crate) agent: String,
    pub(crate) reason: String,
    pub(crate) trace_id: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ChatReply {
    #[serde(flatten)]
    pub(crate) routed: Routed,
    /// None while the staff answer.
    pub(crate) reply: Option<String>,
    pub(crate) mode: Answerer,
    pub(crate) truncated: bool,
    pub(crate) tasks: Vec<String>,
    #[serde(flatten)]
    pub(crate) sources: SourcesInfo,
    pub(crate) usage: Usage,
    /// The calls that are left to the client.
    #[serde(skip)]
    pub(crate) calls: Vec<Call>,
}

#[expect(clippy::large_enum_variant, reason = "each is handed on at once, and none is stored")]
pub(crate) enum ChatEvent {
    Delta(String),
    Tool(Value),
    /// The last event.
    End(Result<ChatReply, Problem>),
}

/// A turn that has begun. Dropping it stops the turn.
pub(crate) struct Chat {
    pub(crate) routed: Routed,
    /// None if the message went to the staff.
    events: Option<Relay>,
    for_staff: bool,
    /// Whether its agent has any tool, so that sending the message afresh might do something twice.
    pub(crate) may_act: bool,
}

impl Chat {
    fn new(caller: &Caller, run: RunId, origin: Origin, reason: String, events: Relay) -> Self {
        let trace_id = origin.trace_id().to_owned();
        let Origin { path: room, agent, conversation, .. } = origin;
        let (conversation_id, turn_id) = (conversation.as_ref().map(ToString::to_string), Some(run.to_string()));
        Self {
            routed: Routed { conversation_id, turn_id, room, agent, reason, trace_id },
            events: Some(events),
            for_staff: caller.is_staff(),
            may_act: true,
        }
    }

    fn left_to_staff(conversation: Conversation, layout: &Layout, trace_id: &str) -> Self {
        let routed = Routed {
            conversation_id: Some(conversation.id.to_string()),
            turn_id: None,
            room: layout.path_of(conversation.room.number).unwrap_or(conversation.path),
            agent: conversation.agent,
            reason: "The conversation is with this room's staff.".into(),
            trace_id: trace_id.to_owned(),
        };
        Self { routed, events: None, for_staff: false, may_act: false }
    }

    pub(crate) async fn next(&mut self) -> ChatEvent {
        let Some(events) = &mut self.events else {
            let (routed, sources, usage) = (self.routed.clone(), Sources::default().into(), Usage::default());
            let (reply, mode, tasks, calls) = (None, Answerer::Human, Vec::new(), Vec::new());
            return ChatEvent::End(Ok(ChatReply {
                routed,
                reply,
                mode,
                truncated: false,
                tasks,
                sources,
                usage,
                calls,
            }));
        };
        ChatEvent::End(match events.next().await {
            Relayed::Text(text) => return ChatEvent::Delta(text),
            Relayed::Tool { id, name, outcome } => {
                let status = outcome.map_or(json!("started"), |outcome| json!(outcome));
                return ChatEvent::Tool(json!({ "id": id, "name": name, "status": status }));
            }
            Relayed::Done(Answer { text, calls, truncated, tasks, sources, answerer: mode, moved_to, usage }) => {
                let (mut routed, tasks) = (self.routed.clone(), tasks.iter().map(RunId::to_string).collect());
                if let Some(room) = moved_to {
                    (routed.room, routed.reason) = (room, "The conversation has been transferred to this room.".into());
                }
                Ok(ChatReply {
                    routed,
                    reply: Some(text),
                    mode,
                    truncated,
                    tasks,
                    sources: sources.into(),
                    usage,
                    calls,
                })
            }
            other => Err(failure(other, self.for_staff)),
        })
    }

    /// Every event, up to and with the last.
    pub(crate) fn into_events(self) -> impl Stream<Item = ChatEvent> {
        stream::unfold(Some(self), |chat: Option<Self>| async move {
            let mut chat = chat?;
            let event = chat.next().await;
            let rest = (!matches!(event, ChatEvent::End(_))).then_some(chat);
            Some((event, rest))
        })
    }

    pub(crate) async fn reply(mut self) -> Result<ChatReply, Problem> {
        loop {
            if let ChatEvent::End(end) = self.next().await {
                return end;
            }
        }
    }
}

fn failure(event: Relayed, for_staff: bool) -> Problem {
    match event {
        // A model's error names its server and quotes it, which is not for the public.
        Relayed::Failed(problem) if problem.code == "model_failed" && !for_staff => {
            Problem { detail: "the model failed; try again later".into(), ..problem }
        }
        Relayed::Failed(problem) => problem,
        _ => Problem::unavailable("host_lost", "the node that hosts this room failed, or was cut off, during the turn")
            .with_hint("send the message again under the same Idempotency-Key, and it will be one turn"),
    }
}

/// How often one message follows its conversation from hand to hand.
const HANDOVERS_MAX: usize = 8;
const REPEATED: &str = "An earlier request with this idempotency key chose this room.";

impl Service {
    /// Returns once the turn is recorded and its model is being asked.
    pub(crate) async fn chat(&self, caller: Caller, request: ChatRequest, once: Option<Once>) -> Result<Chat, Problem> {
        let caller = caller.acting_for(request.user.clone())?;
        if request.message.trim().is_empty() {
            return Err(Problem::invalid("`message` is empty"));
        }
        let mut handovers = 0;
        loop {
            match self.try_chat(&caller, &request, once).await {
                Err(problem) if problem.code == "handed_over" && handovers < HANDOVERS_MAX => handovers += 1,
                done => return done,
            }
            self.replica.read().await?;
        }
    }

    /// It fails with `handed_over`, having done nothing, if the conversation changes hands before its turn can begin.
    async fn try_chat(&self, caller: &Caller, request: &ChatRequest, once: Option<Once>) -> Result<Chat, Problem> {
        let mut earlier = self.earlier(once)?;
        loop {
            let (Landing { layout, room, reason, .. }, turn) = match earlier {
                None => self.new_turn(caller, request, request.conversation()?).await?,
                Some(Resource::Message(id, _)) => {
                    let (conversation, layout) = self.visible_conversation(caller, id).await?;
                    return Ok(Chat::left_to_staff(conversation, &layout, &Trace::current().id()));
                }
                Some(Resource::Run(run)) => {
                    let run = self.left_by_its_person(run).await?;
                    let (conversation, layout) =
                        self.visible_conversation(caller, run.conversation.ok_or(Refusal::KeyReused)?).await?;
                    if run.state != RunState::Interrupted {
                        return self.replay(caller, run, conversation, &layout);
                    }
                    if run.is_left_behind(conversation.room) {
                        self.new_turn(caller, request, Some(conversation.id)).await?
                    } else {
                        let room = layout.find_room(run.room.number).ok_or(Refusal::RoomRemoved)?;
                        let origin = Origin { path: layout.atlas().path(room), ..run.origin };
                        let (message, framing) = (request.message.clone(), request.framing.clone());
                        let turn = Turn { run: run.id, origin, starts: false, arrival: None, message, framing };
                        (Landing::in_room(layout, room, REPEATED), turn)
                    }
                }
                Some(_) => return Err(Refusal::KeyReused.into()),
            };
            let conversation =
                turn.origin.conversation.map(|id| self.replica.view().conversation(id)).transpose()?.flatten();
            if let Some(it) = conversation.filter(|it| it.answerer == Answerer::Human) {
                if turn.origin.rehearsal.is_some() && !it.is_rehearsal {
                    return Err(Problem::invalid("a `rehearsal` cannot join a real conversation"));
                }
                let author = (turn.origin.owner != it.owner).then_some(caller.key);
                let message = Message { author, ..Message::new(Speaker::User, turn.message) };
                earlier = Some(self.say(it.id, it.room, message, once).await?);
                continue;
            }
            let (run, origin, stream) = (turn.run, turn.origin.clone(), request.stream.unwrap_or(false));
            match self.dispatch(&layout, room, TurnRequest { turn, once, stream }).await? {
                (Relayed::Begun, events) => {
                    let may_act =
                        layout.atlas().agent(room, &origin.agent).is_none_or(|it| !it.capabilities.is_empty());
                    return Ok(Chat { may_act, ..Chat::new(caller, run, origin, reason, events) });
                }
                (Relayed::Repeated(run), _) => earlier = self.replica.read().await.map(|_| Some(Resource::Run(run)))?,
                (other, _) => return Err(failure(other, caller.is_staff())),
            }
        }
    }

    async fn new_turn(
        &self,
        caller: &Caller,
        request: &ChatRequest,
        conversation: Option<ConversationId>,
    ) -> Result<(Landing, Turn), Problem> {
        let place = Where {
            room: request.room.as_deref(),
            location: request.location,
            network: request.network.as_deref(),
            entity: request.entity.as_deref(),
        };
        let (landing, existing) = match conversation {
            None => (self.land_after(caller, place, &request.said()).await?, None),
            Some(id) => {
                place.point()?;
                let (conversation, layout, room) = self.open_conversation(caller, id).await?;
                let here = Landing::in_room(layout, room, "The conversation is in this room.");
                let stay = async { Ok(self.leave_lobby(caller, request, &conversation, &here).await?.unwrap_or(here)) };
                (routed(stay).await?, Some(conversation))
            }
        };
        let (layout, room) = (&landing.layout, landing.room);
        let last_agent =
            existing.as_ref().map(|it| it.agent.as_str()).filter(|agent| caller.may_ask(layout, room, agent));
        let conversation =
            existing.as_ref().map_or_else(|| ConversationId::new(layout.id(), now(), random()), |it| it.id);
        let mut origin = landing.origin(caller, request.agent.as_deref().or(last_agent), request.rehearsal.clone())?;
        origin.conversation = Some(conversation);
        // A backend that goes on with its customer's conversation is still acting for that customer.
        if let Some(own) = existing.as_ref().filter(|it| it.key == caller.key && it.owner.user().is_some()) {
            origin.owner = own.owner.clone();
        }
        let (run, arrival) = (RunId::new(layout.id(), now(), random()), landing.arrival);
        let (message, framing) = (request.message.clone(), request.framing.clone());
        Ok((landing, Turn { run, origin, starts: existing.is_none(), arrival, message, framing }))
    }

    /// Moves a conversation that routing left in a lobby, if this message makes its topic clear.
    async fn leave_lobby(
        &self,
        caller: &Caller,
        request: &ChatRequest,
        conversation: &Conversation,
        lobby: &Landing,
    ) -> Result<Option<Landing>, Problem> {
        let Some(arrival) = conversation.arrival.filter(|_| conversation.answerer == Answerer::Agent) else {
            return Ok(None);
        };
        let Some(landing) = self.move_on(caller, lobby, arrival, &request.message).await else { return Ok(None) };
        let (layout, room) = (&landing.layout, landing.room);
        let has_agent = request.agent.as_deref().is_none_or(|agent| caller.may_ask(layout, room, agent));
        if !has_agent || !owner_may_enter(&self.replica.view(), layout, conversation, room)? {
            return Ok(None);
        }
        let passing = Passing::Route { room: layout.room_id(room), path: layout.atlas().path(room) };
        let handover = Handover::new(passing, Some(landing.reason.clone()), caller.key);
        self.replica
            .write(Command::HandOver { id: conversation.id, from: conversation.room, handover, once: None })
            .await?;
        Ok(Some(landing))
    }

    /// Waits until a run is no longer a turn under way.
    async fn left_by_its_person(&self, id: RunId) -> Result<Run, Problem> {
        let mut watch = self.replica.watch(Event::Run(id));
        loop {
            let run = self.replica.view().run(id)?.ok_or(Refusal::Missing("turn"))?;
            if run.state != RunState::Running || run.card.is_some() {
                return Ok(run);
            }
            tokio::select! {
                () = watch.changed() => {}
                error = self.replica.adrift() => return Err(error.into()),
            }
        }
    }

    fn replay(
        &self,
        caller: &Caller,
        mut run: Run,
        conversation: Conversation,
        layout: &Layout,
    ) -> Result<Chat, Problem> {
        // The turn failed, but its message is stored, and the staff will answer it.
        let is_stored = run.card.is_none() && run.turn.as_ref().is_some_and(|turn| turn.reply.is_some());
        if run.state == RunState::Failed && is_stored && conversation.answerer == Answerer::Human {
            return Ok(Chat::left_to_staff(conversation, layout, run.trace_id()));
        }
        let mut answer = Answer::of(&self.replica.view(), run.id)?;
        // Either room may have been renamed since.
        run.origin.path = layout.path_of(run.room.number).unwrap_or(run.origin.path);
        answer.moved_to = answer.moved_to.map(|path| layout.path_of(conversation.room.number).unwrap_or(path));
        let events = Relay::Replay([Relayed::Text(answer.text.clone()), Relayed::Done(answer)].into_iter().collect());
        Ok(Chat::new(caller, run.id, run.origin, REPEATED.into(), events))
    }
}
