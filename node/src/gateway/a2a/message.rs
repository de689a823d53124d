//! Takes a message: it makes a task, or answers the question of the one that it names.

use a2a::{Message, Part, PartContent, Role, SendMessageRequest, error_code};
use serde::Deserialize;
use serde_json::{Value, json};
use wardroom_space::lies_under;
use wardroom_state::Once;

use super::{Call, Fault, given};
use crate::gateway::extract::typed;
use crate::service::{Location, Problem, TaskInfo, TaskRequest, Thread};

/// Results are text or JSON.
const OUTPUT_MODES: [&str; 7] =
    ["text/plain", "application/json", "text/markdown", "text", "text/*", "application/*", "*/*"];

/// What the metadata of a request, or of its message, may say. It may hold anything else too.
#[derive(Deserialize)]
struct Wishes {
    room: Option<String>,
    location: Option<Location>,
    network: Option<String>,
    agent: Option<String>,
    user: Option<String>,
    workflow: Option<String>,
}

pub(super) fn no_push() -> Fault {
    Fault::new(error_code::PUSH_NOTIFICATION_NOT_SUPPORTED, "subscribe to the task, or give its network a webhook")
}

fn text_of(parts: &[Part]) -> Result<String, Fault> {
    let text = |(index, part): (usize, &Part)| {
        let is_text = part.media_type.as_deref().is_some_and(|it| it.starts_with("text/") || it.ends_with("json"));
        let text = match &part.content {
            PartContent::Text(text) => Some(text.clone()),
            PartContent::Data(data) => Some(whole_numbers(data.clone()).to_string()),
            PartContent::Raw(bytes) => String::from_utf8(bytes.clone()).ok().filter(|_| is_text),
            PartContent::Url(_) => None,
        };
        let why = || format!("`message.parts[{index}]` is not text, JSON or a text file in UTF-8; no URL is fetched");
        text.ok_or_else(|| Fault::new(error_code::CONTENT_TYPE_NOT_SUPPORTED, why()))
    };
    Ok(parts.iter().enumerate().map(text).collect::<Result<Vec<_>, _>>()?.join("\n\n"))
}

/// Protocol buffers have only floats, so a client's 3 arrives as 3.0, which a tool may refuse.
fn whole_numbers(value: Value) -> Value {
    const EXACT_MAX: f64 = (1_u64 << 53) as f64;
    match value {
        Value::Number(number) => match number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() <= EXACT_MAX) {
            Some(whole) if number.is_f64() => (whole as i64).into(),
            _ => number.into(),
        },
        Value::Array(items) => items.into_iter().map(whole_numbers).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, whole_numbers(field))).collect(),
        other => other,
    }
}

fn workflow_input(parts: &[Part]) -> Result<Value, Problem> {
    match parts {
        [Part { content: PartContent::Data(input), .. }] => Ok(whole_numbers(input.clone())),
        _ => Err(Problem::invalid("a `workflow` takes one part, whose `data` is its input")),
    }
}

impl Call {
    pub(super) async fn take(&self, request: SendMessageRequest) -> Result<TaskInfo, Fault> {
        let SendMessageRequest { message, configuration, metadata, tenant } = request;
        if let Some(configuration) = configuration {
            let modes = configuration.accepted_output_modes.unwrap_or_default();
            if configuration.task_push_notification_config.is_some() {
                return Err(no_push());
            }
            if !modes.is_empty() && !modes.iter().any(|mode| OUTPUT_MODES.contains(&mode.as_str())) {
                let why = "`acceptedOutputModes` must include text/plain or application/json";
                return Err(Fault::new(error_code::CONTENT_TYPE_NOT_SUPPORTED, why));
            }
        }
        if message.role != Role::User || message.message_id.is_empty() || message.parts.is_empty() {
            return Err(Problem::invalid("a `message` needs a `messageId`, the role ROLE_USER, and `parts`").into());
        }
        // The same message again is the same task. The id alone does not say so, since some clients never change it.
        let mut whole = json!([message, metadata, tenant, self.location.map(|at| [at.lon, at.lat])]);
        whole.sort_all_objects();
        let once = Some(Once::new(self.caller.key, "/a2a", whole.to_string().as_bytes(), &[]));

        let Message { context_id, task_id, parts, metadata: own, reference_task_ids, .. } = message;
        let wishes = typed::<Wishes>(metadata.into_iter().chain(own).flatten().collect());
        let Wishes { room, location, network, agent, user, workflow } =
            wishes.map_err(|it| it.with_hint("in `metadata`"))?;
        let (service, caller, context) = (&self.service, self.caller.clone().acting_for(user)?, given(context_id));
        if let Some(id) = given(task_id) {
            let task = self.find(&id).await?;
            if context.is_some_and(|context| context != task.thread) {
                return Err(Problem::invalid("`contextId` is not that of the task").into());
            }
            service
                .answer_question(&caller, task.waits_in.as_ref().unwrap_or(&id), None, text_of(&parts)?, once)
                .await?;
            return self.find(&id).await;
        }

        let thread = match context {
            Some(name) => service.thread(&caller, name).await?,
            None => Thread::default(),
        };
        let (tenant, room, location) = (given(tenant), given(room), location.or(self.location));
        if let Some((tenant, room)) = tenant.as_ref().zip(room.as_ref())
            && !lies_under(room, tenant)
        {
            return Err(Problem::invalid(format!("the `room` `{room}` does not lie in the `tenant` `{tenant}`")).into());
        }
        let (goal, input) = match workflow {
            Some(_) => (None, Some(workflow_input(&parts)?)),
            None => (Some(text_of(&parts)?), None),
        };
        // A task that is referred to and has no result would leave this one waiting for a member's decision.
        let mut depends_on = Vec::new();
        for id in reference_task_ids.unwrap_or_default().iter().take(wardroom_state::DEPENDENCIES_MAX + 1) {
            let task = self.find(id).await?;
            if task.state != wardroom_state::RunState::Done {
                let why = format!("`referenceTaskIds` names {id}, which is {} and has no result", task.state.name());
                return Err(Problem::invalid(why).into());
            }
            depends_on.push(task.id);
        }
        let room = thread.place(room.or(tenant).or(network.clone()), location.is_some());
        let (depends_on, thread) = (Some(depends_on), Some(thread));
        let request = TaskRequest {
            goal,
            workflow,
            input,
            room,
            location,
            network,
            agent,
            depends_on,
            thread,
            ..Default::default()
        };
        Ok(service.submit_task(&caller, request, once).await?)
    }
}
