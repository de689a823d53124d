//! The tools that the MCP server offers. Each is the type of its arguments, whose comments are what a model reads.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::future::BoxFuture;
use rmcp::model::{Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::asking::Asking;
use crate::gateway::extract::typed;
use crate::gateway::openapi::schema_of;
use crate::service::{ChatEvent, ChatReply, ChatRequest, Location, Page, Paging, Problem, RoomInfo, RouteInfo};
use crate::service::{SearchReply, SearchRequest, TaskFilter, TaskInfo, TaskRequest, WorkflowInfo};

/// A model reads every card of a page.
const CARDS_DEFAULT: usize = 20;

pub(super) static OFFERS: LazyLock<[Offer; 11]> = LazyLock::new(|| {
    [
        Offer::of::<Route>("route", Effect::None),
        Offer::of::<ListRooms>("list_rooms", Effect::None),
        Offer::of::<Ask>("ask", Effect::Any),
        Offer { is_for_staff: true, ..Offer::of::<Search>("search_knowledge", Effect::None) },
        Offer::of::<ListWorkflows>("list_workflows", Effect::None),
        Offer::of::<CreateTask>("create_task", Effect::Any),
        Offer::of::<GetTask>("get_task", Effect::None),
        Offer::of::<ListTasks>("list_tasks", Effect::None),
        Offer::of::<ListWaiting>("list_waiting", Effect::None),
        Offer::of::<AnswerQuestion>("answer_question", Effect::Any),
        Offer::of::<CancelTask>("cancel_task", Effect::Any),
    ]
});

#[derive(PartialEq)]
enum Effect {
    None,
    Any,
}

pub(super) struct Offer {
    pub(super) tool: Tool,
    pub(super) is_for_staff: bool,
    pub(super) call: fn(Asking) -> BoxFuture<'static, Result<Value, Problem>>,
}

trait Arguments: DeserializeOwned + JsonSchema + Send + 'static {
    type Reply: Serialize + JsonSchema;

    fn call(self, asking: Asking) -> impl Future<Output = Result<Self::Reply, Problem>> + Send;
}

impl Offer {
    fn of<T: Arguments>(name: &'static str, effect: Effect) -> Self {
        let fields = |schema: Value| schema.as_object().cloned().unwrap_or_default();
        let (mut input, output) = (fields(schema_of::<T>(false)), fields(schema_of::<T::Reply>(true)));
        input.remove("title");
        let description = input.remove("description").unwrap_or_default();
        let tool = Tool::new(name, description.as_str().unwrap_or_default().replace('\n', " "), input)
            .with_raw_output_schema(Arc::new(output))
            .with_annotations(ToolAnnotations::new().read_only(effect == Effect::None));
        let call = |asking: Asking| -> BoxFuture<'static, _> {
            Box::pin(async move { Ok(json!(typed::<T>(asking.arguments.clone().into())?.call(asking).await?)) })
        };
        Self { tool, is_for_staff: false, call }
    }
}

/// Finds the room that serves a place or a topic, and says why. It asks no agent.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Route {
    location: Option<Location>,
    /// The path of a network or a community to look in.
    room: Option<String>,
    /// What is to be asked, which chooses among rooms that have topics.
    text: Option<String>,
}

impl Arguments for Route {
    type Reply = RouteInfo;

    async fn call(self, it: Asking) -> Result<RouteInfo, Problem> {
        it.service().route(&it.server.caller, it.place(&self.room, self.location), &self.text.unwrap_or_default()).await
    }
}

/// Lists the rooms that you may enter, with their topics and opening times.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListRooms {
    /// Needed only where there are several.
    network: Option<String>,
    limit: Option<usize>,
    /// The `next` of the last page.
    cursor: Option<String>,
}

impl Arguments for ListRooms {
    type Reply = Page<RoomInfo>;

    async fn call(self, it: Asking) -> Result<Self::Reply, Problem> {
        let paging = Paging { limit: self.limit, cursor: self.cursor };
        it.service().rooms(&it.server.caller, self.network.as_deref(), &paging).await
    }
}

/// Asks a room's agent, and returns its reply. The agent knows its place and its documents, and may use its own tools.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ask {
    message: String,
    /// The path of a room, or of a community or a network to find one in.
    room: Option<String>,
    location: Option<Location>,
    /// That of an earlier reply, to go on with its conversation.
    conversation_id: Option<String>,
    /// Another of the room's agents than its default.
    agent: Option<String>,
    /// The end user that this is for, if it is not for you.
    user: Option<String>,
    /// Any text of your choice. A repeat of the call with the same one is not asked twice.
    idempotency_key: Option<String>,
}

impl Arguments for Ask {
    type Reply = ChatReply;

    async fn call(self, it: Asking) -> Result<ChatReply, Problem> {
        let Self { message, room, location, conversation_id, agent, user, idempotency_key } = self;
        let (location, stream) =
            (location.or(it.server.location), Some(it.context.meta.get_progress_token().is_some()));
        let request =
            ChatRequest { message, room, location, conversation_id, agent, user, stream, ..Default::default() };
        let mut chat =
            it.service().chat(it.server.caller.clone(), request, it.once(idempotency_key.as_deref())).await?;
        let mut count = 0;
        loop {
            count += 1;
            match chat.next().await {
                ChatEvent::Delta(text) => it.progress(count, text).await,
                ChatEvent::Tool(_) => {}
                ChatEvent::End(reply) => return reply,
            }
        }
    }
}

/// Searches the documents that a room knows, and returns the best passages. It asks no agent.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    query: String,
    /// The path of a room, or of a community or a network to find one in.
    room: Option<String>,
    location: Option<Location>,
    limit: Option<usize>,
}

impl Arguments for Search {
    type Reply = SearchReply;

    async fn call(self, it: Asking) -> Result<SearchReply, Problem> {
        if self.query.trim().is_empty() {
            return Err(Problem::invalid("`query` is empty"));
        }
        let request = SearchRequest { text: Some(self.query), limit: self.limit, threshold: None, mode: None };
        it.service().search(&it.server.caller, it.place(&self.room, self.location), request).await
    }
}

/// Lists the workflows that `create_task` can run, each with the schema of its input.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListWorkflows {
    /// Needed only where there are several.
    network: Option<String>,
    /// The `next` of the last page.
    cursor: Option<String>,
}

impl Arguments for ListWorkflows {
    type Reply = Page<WorkflowInfo>;

    async fn call(self, it: Asking) -> Result<Self::Reply, Problem> {
        let paging = Paging { limit: None, cursor: self.cursor };
        it.service().workflows(&it.server.caller, self.network.as_deref(), &paging).await
    }
}

/// Gives a room a task, which goes on without you. Give either a `goal` or a `workflow`. Follow it with `get_task`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CreateTask {
    /// What the room's agent should reach. It sees nothing of your conversation.
    goal: Option<String>,
    /// What the result must meet.
    acceptance: Option<Vec<String>>,
    workflow: Option<String>,
    /// That workflow's input.
    input: Option<Map<String, Value>>,
    /// The path of a room, or of a community or a network to find one in.
    room: Option<String>,
    location: Option<Location>,
    /// Another of the room's agents than its default.
    agent: Option<String>,
    /// Higher runs first.
    priority: Option<i32>,
    /// The ids of tasks that must be done first. It is given their results.
    depends_on: Option<Vec<String>>,
    /// It does not begin before this: a time in RFC 3339, or a duration such as 2h.
    not_before: Option<String>,
    /// It fails if it has not ended by this time, or within this duration.
    deadline: Option<String>,
    /// The end user that this is for, if it is not for you.
    user: Option<String>,
    /// How long to wait for it to end or to need a person. Most clients give up on a call after 60.
    wait_seconds: Option<u32>,
    /// Any text of your choice. A repeat of the call with the same one makes no second task.
    idempotency_key: Option<String>,
}

impl Arguments for CreateTask {
    type Reply = TaskInfo;

    async fn call(self, it: Asking) -> Result<TaskInfo, Problem> {
        let (service, caller) = (it.service(), it.caller(self.user)?);
        let request = TaskRequest {
            goal: self.goal,
            acceptance: self.acceptance,
            workflow: self.workflow,
            input: self.input.map(Value::Object),
            room: self.room,
            location: self.location.or(it.server.location),
            agent: self.agent,
            priority: self.priority,
            depends_on: self.depends_on,
            not_before: self.not_before,
            deadline: self.deadline,
            ..TaskRequest::default()
        };
        let task = service.submit_task(&caller, request, it.once(self.idempotency_key.as_deref())).await?;
        it.follow(&caller, task, self.wait_seconds).await
    }
}

/// Returns a task's state and its result, or what it waits for.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GetTask {
    id: String,
    /// How long to wait for it to end or to need a person. Most clients give up on a call after 60.
    wait_seconds: Option<u32>,
}

impl Arguments for GetTask {
    type Reply = TaskInfo;

    async fn call(self, it: Asking) -> Result<TaskInfo, Problem> {
        let task = it.service().task(&it.server.caller, &self.id, Duration::ZERO).await?;
        it.follow(&it.server.caller, task, self.wait_seconds).await
    }
}

/// Lists tasks, newest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListTasks {
    /// Only those under this path: a network, a community or a room.
    room: Option<String>,
    /// queued, blocked, running, waiting, done, failed or cancelled.
    state: Option<String>,
    /// Only this end user's.
    user: Option<String>,
    limit: Option<usize>,
    /// The `next` of the last page.
    cursor: Option<String>,
}

impl ListTasks {
    async fn in_order(self, it: &Asking, order: &str) -> Result<Page<TaskInfo>, Problem> {
        let filter = TaskFilter { path: self.room, state: self.state, schedule: None, order: Some(order.into()) };
        let paging = Paging { limit: self.limit.or(Some(CARDS_DEFAULT)), cursor: self.cursor };
        it.service().tasks(&it.caller(self.user)?, &filter, &paging).await
    }
}

impl Arguments for ListTasks {
    type Reply = Page<TaskInfo>;

    async fn call(self, it: Asking) -> Result<Self::Reply, Problem> {
        self.in_order(&it, "newest").await
    }
}

/// Lists the tasks that wait for a person, oldest first. A question can be answered with `answer_question`. Anything
/// else, such as an approval, a person must decide on in Wardroom itself.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListWaiting {
    /// Only those under this path: a network, a community or a room.
    room: Option<String>,
    /// Only this end user's.
    user: Option<String>,
    limit: Option<usize>,
    /// The `next` of the last page.
    cursor: Option<String>,
}

impl Arguments for ListWaiting {
    type Reply = Page<TaskInfo>;

    async fn call(self, it: Asking) -> Result<Self::Reply, Problem> {
        let Self { room, user, limit, cursor } = self;
        ListTasks { room, state: Some("waiting".into()), user, limit, cursor }.in_order(&it, "oldest").await
    }
}

/// Passes on the person's answer to a task's question, and the task goes on. It cannot approve anything.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AnswerQuestion {
    /// The task's id.
    id: String,
    /// The `id` of the question, from the task's `waiting`.
    question: String,
    text: String,
}

impl Arguments for AnswerQuestion {
    type Reply = TaskInfo;

    async fn call(self, it: Asking) -> Result<TaskInfo, Problem> {
        it.service().answer_question(&it.server.caller, &self.id, Some(&self.question), self.text, it.once(None)).await
    }
}

/// Cancels a task, with the tasks that it made. One that has ended stays as it is.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CancelTask {
    id: String,
}

impl Arguments for CancelTask {
    type Reply = TaskInfo;

    async fn call(self, it: Asking) -> Result<TaskInfo, Problem> {
        it.service().cancel_task(&it.server.caller, &self.id, false, it.once(None)).await
    }
}
