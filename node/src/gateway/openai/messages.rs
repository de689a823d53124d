//! Reads `messages` into the person's last one, and what stands around it.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use wardroom_state::{Call, Framing, Said, Speaker};

use super::error::invalid;
use crate::service::Problem;

/// Clients send back what they were given with all manner of additions, so unknown fields pass here.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Message {
    role: Role,
    /// Text, or a list of parts of the type `text`.
    #[serde(default)]
    content: Value,
    name: Option<String>,
    refusal: Option<String>,
    tool_calls: Option<Vec<ToolCall>>,
    tool_call_id: Option<String>,
    #[schemars(skip)]
    function_call: Option<Value>,
    #[schemars(skip)]
    audio: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Role {
    System,
    Developer,
    User,
    Assistant,
    Tool,
}

#[derive(Deserialize, JsonSchema)]
struct ToolCall {
    id: String,
    function: Called,
}

#[derive(Deserialize, JsonSchema)]
struct Called {
    name: String,
    /// JSON, as text.
    arguments: String,
}

fn text_of(content: &Value, field: &str) -> Result<String, Problem> {
    let part = |(index, part): (usize, &Value)| {
        let field = format!("{field}[{index}]");
        match part["type"].as_str() {
            Some(kind @ ("text" | "refusal")) => {
                part[kind].as_str().map(str::to_owned).ok_or_else(|| invalid(&field, format!("has no `{kind}`")))
            }
            Some(kind) => Err(Problem::unsupported(&field, format!("`{field}` is `{kind}`, and rooms take only text"))),
            None => Err(invalid(&field, "has no `type`")),
        }
    };
    match content {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        Value::Array(parts) => Ok(parts.iter().enumerate().map(part).collect::<Result<Vec<_>, _>>()?.join("\n")),
        _ => Err(invalid(field, "must be text, or a list of parts")),
    }
}

impl From<ToolCall> for Call {
    fn from(ToolCall { id, function: Called { name, arguments } }: ToolCall) -> Self {
        let arguments = serde_json::from_str(&arguments).ok().filter(Value::is_object).ok_or(arguments);
        Self { id, name, arguments, extra: Map::new() }
    }
}

/// The person's last message. The rest goes into `framing`.
pub(super) fn read(messages: Vec<Message>, framing: &mut Framing) -> Result<String, Problem> {
    // A name says something only where it tells speakers apart.
    let has_several = [Role::User, Role::Assistant].map(|role| {
        let mut names = messages.iter().filter(|it| it.role == role).filter_map(|it| it.name.as_ref());
        names.next().is_some_and(|first| names.any(|name| name != first))
    });
    let (mut instructions, mut said, mut unanswered) = (Vec::new(), Vec::<Said>::new(), Vec::<usize>::new());
    let left_open = |said: &[Said], unanswered: &[usize]| match said.last().zip(unanswered.first()) {
        Some((last, &at)) => Err(invalid("messages", format!("has no result for the call `{}`", last.calls[at].0.id))),
        None => Ok(()),
    };
    for (index, message) in messages.into_iter().enumerate() {
        let field = |name: &str| format!("messages[{index}].{name}");
        let unread = [("function_call", &message.function_call), ("audio", &message.audio)];
        if let Some((name, _)) = unread.iter().find(|(_, value)| value.is_some()) {
            return Err(Problem::unsupported(&field(name), format!("`{}` cannot be honoured", field(name))));
        }
        let text = text_of(&message.content, &field("content"))? + &message.refusal.unwrap_or_default();
        match message.role {
            Role::System | Role::Developer => instructions.push(text),
            Role::Tool => {
                let calls = said.last_mut().map_or(&mut [][..], |last| &mut last.calls);
                let at = unanswered.iter().position(|&at| Some(&calls[at].0.id) == message.tool_call_id.as_ref());
                let stray = || invalid(&field("tool_call_id"), "must name an open call of the message before it");
                calls[unanswered.remove(at.ok_or_else(stray)?)].1 = text;
            }
            Role::User | Role::Assistant => {
                left_open(&said, &unanswered)?;
                let is_reply = message.role == Role::Assistant;
                let calls = message.tool_calls.filter(|_| is_reply).unwrap_or_default();
                if calls.len() > super::request::TOOLS_MAX {
                    return Err(invalid(&field("tool_calls"), "has too many calls"));
                }
                unanswered = (0..calls.len()).collect();
                let calls: Vec<_> = calls.into_iter().map(|call| (call.into(), String::new())).collect();
                if calls.is_empty() && text.trim().is_empty() && is_reply {
                    continue;
                }
                let name = message.name.filter(|_| has_several[usize::from(is_reply)]);
                let text = if let Some(name) = name { format!("{name}: {text}") } else { text };
                said.push(Said { speaker: if is_reply { Speaker::Assistant } else { Speaker::User }, text, calls });
            }
        }
    }
    left_open(&said, &unanswered)?;
    let last = said.iter().rposition(|it| it.speaker == Speaker::User);
    framing.after = said.split_off(last.ok_or_else(|| invalid("messages", "has no message from the `user`"))? + 1);
    if framing.after.last().is_some_and(|it| it.calls.is_empty()) {
        let why = "the last of `messages` is the assistant's, and a reply cannot be continued";
        return Err(Problem::unsupported("messages", why));
    }
    let message = said.pop().map(|it| it.text).filter(|text| !text.trim().is_empty());
    said.retain(|it| !it.calls.is_empty() || !it.text.trim().is_empty());
    (framing.instructions, framing.before) = (instructions.join("\n\n").trim().to_owned(), said);
    message.ok_or_else(|| invalid("messages", "ends in a message from the `user` that is empty"))
}
