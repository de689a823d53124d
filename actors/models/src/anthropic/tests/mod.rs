//! `exchanges` calls a strict server, `reading` feeds bytes to the reader, and `faults` calls a server that misbehaves.

mod exchanges;
mod faults;
mod reading;
mod strict;

use serde_json::{Value, json};

use self::strict::{Strict, streamed};
use super::*;
use crate::remote::scripted::{ask, question, settings, tool};
use crate::{Finish, Message, ToolCall, ToolSpec, Usage};

fn model(base_url: &str) -> AnthropicModel {
    AnthropicModel::new(settings(base_url)).unwrap()
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn thought(text: &str) -> Value {
    json!({"type": "thinking", "thinking": text, "signature": "c2ln"})
}

fn tool_use(id: &str, name: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": name, "input": input})
}

fn message(content: Value, stop_reason: &str) -> Value {
    let usage = json!({"input_tokens": 3, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 500, "output_tokens": 7});
    json!({"type": "message", "content": content, "stop_reason": stop_reason, "usage": usage})
}

/// Adds a reply to the exchange, with a result for each of its calls.
fn replay(request: &mut Request, reply: Completion) {
    let result = |call: &ToolCall| Message::Tool { call_id: call.id.clone(), content: "Done.".to_owned() };
    let results: Vec<Message> = reply.calls.iter().map(result).collect();
    request.messages.push(Message::Assistant { text: reply.text, calls: reply.calls, extra: reply.extra });
    request.messages.extend(results);
}
