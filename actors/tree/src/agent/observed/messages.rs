//! What was said, in the JSON forms that the conventions give. It is recorded only on request.

use serde_json::{Value, json};
use wardroom_models::{Completion, Message, ToolCall};

use crate::agent::window::cut;

/// Spans wait in memory for the collector, so each text is cut to this, and a history to about twice as much.
const TEXT_BYTES_MAX: usize = 16 << 10;

pub(super) fn short(text: &str) -> String {
    cut(text, TEXT_BYTES_MAX)
}

fn text(content: &str) -> Value {
    json!({ "type": "text", "content": short(content) })
}

fn reply(words: &str, calls: &[ToolCall]) -> Value {
    let call = |call: &ToolCall| {
        let arguments = match &call.arguments {
            Ok(arguments) if arguments.to_string().len() <= TEXT_BYTES_MAX => arguments.clone(),
            Ok(arguments) => short(&arguments.to_string()).into(),
            Err(raw) => short(raw).into(),
        };
        json!({ "type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments })
    };
    let parts: Value = (!words.is_empty()).then(|| text(words)).into_iter().chain(calls.iter().map(call)).collect();
    json!({ "role": "assistant", "parts": parts })
}

pub(super) fn instructions(system: &str) -> String {
    json!([text(system)]).to_string()
}

/// As many of the latest messages as fit.
pub(super) fn input(messages: &[Message]) -> String {
    let (mut kept, mut bytes) = (Vec::new(), 0);
    for message in messages.iter().rev() {
        let message = match message {
            Message::User(words) => json!({ "role": "user", "parts": [text(words)] }),
            Message::Assistant { text, calls, .. } => reply(text, calls),
            Message::Tool { call_id, content } => {
                let part = json!({ "type": "tool_call_response", "id": call_id, "response": short(content) });
                json!({ "role": "tool", "parts": [part] })
            }
        }
        .to_string();
        bytes += message.len();
        if bytes > 2 * TEXT_BYTES_MAX && !kept.is_empty() {
            break;
        }
        kept.push(message);
    }
    kept.reverse();
    format!("[{}]", kept.join(","))
}

pub(super) fn output(completion: &Completion, finish: &str) -> String {
    let mut message = reply(&completion.text, &completion.calls);
    message["finish_reason"] = finish.into();
    json!([message]).to_string()
}
