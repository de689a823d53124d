//! The body of a request: valid for any history, and marked so that the server's cache hits.
//!
//! The person speaks first and last, the two sides take turns, a reply's results open the next message, and no text is
//! blank.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::reply::ReplyReader;
use super::thinking::{self, is_thinking};
use crate::model::{Message, Request, ToolCall, ToolSpec};
use crate::remote::history::{Digest, Entry, entries, is_plain_id};
use crate::remote::names::ToolNames;
use crate::remote::{Call, is_refusal};

/// The API needs a limit, and takes zero to mean that no reply is wanted.
const MAX_TOKENS_UNSET: u32 = 4096;
/// Stands for a message that is blank, or that the API needs and the history lacks.
const NO_TEXT: &str = "[no text]";
/// The API refuses these at the top of a tool's schema.
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// The usual parameters that one server has refused.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Dialect {
    refuses_temperature: bool,
    refuses_cache_control: bool,
}

impl Dialect {
    pub(super) fn learn(&mut self, other: Self) {
        self.refuses_temperature |= other.refuses_temperature;
        self.refuses_cache_control |= other.refuses_cache_control;
    }
}

/// How one call deals with thinking. It moves down this list as the server objects.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Thinking {
    SentBack,
    LeftOut,
    /// For a server that wants every earlier reply to have thought, when some were another model's.
    Off,
}

pub(super) struct Prompt<'r> {
    model: &'r str,
    source: String,
    pub(super) request: &'r Request,
    pub(super) names: ToolNames<'r>,
    pub(super) dialect: Dialect,
    thinking: Thinking,
    /// Of the latest body.
    has_thinking: bool,
    pub(super) fingerprint: String,
}

impl Call for Prompt<'_> {
    type Reader = ReplyReader;

    fn is_streamed(&self) -> bool {
        self.request.stream
    }

    fn max_tokens(&self) -> u32 {
        if self.request.max_tokens == 0 { MAX_TOKENS_UNSET } else { self.request.max_tokens }
    }

    fn body(&mut self) -> String {
        let request = self.request;
        let mut body = json!({"model": self.model, "max_tokens": self.max_tokens(), "stream": request.stream});
        let (tools, mut system) = (self.tools(), text_block(&request.system));
        let digest = Digest::default().with(&self.source).with(&json!([tools, system]).to_string());
        let mut exchange = self.exchange(digest);
        self.fingerprint = exchange.digest.text();
        self.has_thinking = exchange.blocks.iter().any(|(_, block)| is_thinking(block));
        if !self.dialect.refuses_cache_control {
            system.iter_mut().for_each(mark_for_cache);
            exchange.mark_for_cache(!request.tools.is_empty());
        }
        if let Some(system) = system {
            body["system"] = json!([system]);
        }
        body["messages"] = exchange.into_messages();
        if !tools.is_empty() {
            body["tools"] = tools.into();
            if request.tools.is_empty() {
                body["tool_choice"] = json!({"type": "none"});
            } else if request.must_call {
                body["tool_choice"] = json!({"type": "any"});
            }
        }
        for (name, value) in &request.sampling {
            body[if name == "stop" { "stop_sequences" } else { name }] = value.clone();
        }
        if let Some(temperature) = request.temperature.filter(|_| !self.dialect.refuses_temperature) {
            body["temperature"] = temperature.clamp(0.0, 1.0).into();
        }
        if self.thinking == Thinking::Off {
            body["thinking"] = json!({"type": "disabled"});
        }
        body.to_string()
    }

    fn reword(&mut self, complaint: &str) -> bool {
        let dialect = &mut self.dialect;
        // The value is always in range, so any complaint is about setting it at all.
        if complaint.contains("temperature") && self.request.temperature.is_some() && !dialect.refuses_temperature {
            dialect.refuses_temperature = true;
        } else if complaint.contains("cache_control") && is_refusal(complaint) && !dialect.refuses_cache_control {
            dialect.refuses_cache_control = true;
        } else if complaint.contains("thinking") && self.thinking != Thinking::Off {
            self.thinking = if self.has_thinking { Thinking::LeftOut } else { Thinking::Off };
        } else {
            return false;
        }
        true
    }
}

impl<'r> Prompt<'r> {
    pub(super) fn new(model: &'r str, source: String, request: &'r Request, dialect: Dialect) -> Self {
        let (names, thinking) = (ToolNames::new(request), Thinking::SentBack);
        Self { model, source, request, names, dialect, thinking, has_thinking: false, fingerprint: String::new() }
    }

    /// Some servers refuse calls in the history of a request with no tools, so those are declared and then forbidden.
    fn tools(&self) -> Vec<Value> {
        if !self.request.tools.is_empty() {
            return self.request.tools.iter().map(|spec| tool(spec, &self.names)).collect();
        }
        let calls = self.request.messages.iter().flat_map(|message| match message {
            Message::Assistant { calls, .. } => calls.as_slice(),
            _ => &[],
        });
        let called: BTreeSet<&str> = calls.map(|call| self.names.theirs(&call.name)).collect();
        let gone = |name| json!({"name": name, "description": "Not available.", "input_schema": schema(Map::new())});
        called.into_iter().map(gone).collect()
    }

    fn exchange(&self, digest: Digest) -> Exchange {
        let mut exchange = Exchange { blocks: Vec::new(), digest };
        for entry in entries(&self.request.messages, |id, _| is_plain_id(id)) {
            match entry {
                Entry::User(text) => exchange.push(Role::User, text_block(text).unwrap_or_else(no_text)),
                Entry::Result { id, content } => {
                    let mut block = json!({"type": "tool_result", "tool_use_id": id});
                    if !is_blank(content) {
                        block["content"] = content.into();
                    }
                    exchange.push(Role::User, block);
                }
                Entry::Reply { text, calls, extra } => {
                    let calls: Vec<Value> = calls.iter().map(|(id, call)| tool_use(id, call, &self.names)).collect();
                    if exchange.blocks.is_empty() {
                        exchange.push(Role::User, no_text());
                    }
                    let signed = thinking::restore(extra, &exchange.digest.text(), text, &calls);
                    let signed = signed.filter(|_| self.thinking == Thinking::SentBack);
                    let blocks = signed.unwrap_or_else(|| text_block(text).into_iter().chain(calls).collect());
                    blocks.into_iter().for_each(|block| exchange.push(Role::Assistant, block));
                }
            }
        }
        // A last message of the model's own would be taken for the start of its reply.
        if exchange.blocks.last().is_none_or(|(role, _)| *role == Role::Assistant) {
            exchange.push(Role::User, no_text());
        }
        exchange
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    User,
    Assistant,
}

/// The blocks so far, and the fingerprint of the prompt that they end.
struct Exchange {
    blocks: Vec<(Role, Value)>,
    digest: Digest,
}

impl Exchange {
    fn push(&mut self, role: Role, block: Value) {
        self.digest.add(if role == Role::User { "user" } else { "assistant" });
        self.digest.add(&block.to_string());
        self.blocks.push((role, block));
    }

    /// Sets three of the four marks allowed; the system prompt has the other.
    ///
    /// The person's latest message will be sent differently in the next turn, so what lasts ends just before it. The
    /// very end is worth the price of writing only if a tool's result may follow it. The server looks back only twenty
    /// blocks from a mark, so the third goes where the step or the turn before this one left its entry.
    fn mark_for_cache(&mut self, may_go_on: bool) {
        let (blocks, end) = (&self.blocks, self.blocks.len() - 1);
        let is_said = |at: usize| blocks[at].0 == Role::User && blocks[at].1["type"] == "text";
        let mut before_turns = (0..end).rev().filter(|&at| !is_said(at) && is_said(at + 1));
        let lasting = before_turns.next();
        let previous = match is_said(end) {
            true => before_turns.next(),
            false => (0..end).rfind(|&at| blocks[at].0 == Role::User && blocks[at + 1].0 == Role::Assistant),
        };
        let marks = [lasting, previous, may_go_on.then_some(end)];
        marks.into_iter().flatten().for_each(|at| mark_for_cache(&mut self.blocks[at].1));
    }

    fn into_messages(mut self) -> Value {
        let message = |blocks: &mut [(Role, Value)]| {
            let role = if blocks[0].0 == Role::User { "user" } else { "assistant" };
            json!({"role": role, "content": blocks.iter_mut().map(|(_, block)| block.take()).collect::<Value>()})
        };
        self.blocks.chunk_by_mut(|a, b| a.0 == b.0).map(message).collect()
    }
}

fn mark_for_cache(block: &mut Value) {
    block["cache_control"] = json!({"type": "ephemeral"});
}

/// The server counts some control characters as space, too.
fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || c.is_control())
}

pub(super) fn text_block(text: &str) -> Option<Value> {
    (!is_blank(text)).then(|| json!({"type": "text", "text": text}))
}

fn no_text() -> Value {
    json!({"type": "text", "text": NO_TEXT})
}

fn tool_use(id: &str, call: &ToolCall, names: &ToolNames) -> Value {
    let input = call.arguments.as_ref().ok().filter(|input| input.is_object()).cloned().unwrap_or_else(|| json!({}));
    json!({"type": "tool_use", "id": id, "name": names.theirs(&call.name), "input": input})
}

fn tool(spec: &ToolSpec, names: &ToolNames) -> Value {
    let mut parameters = spec.parameters.as_object().cloned().unwrap_or_default();
    let mut description = spec.description.clone();
    // The caller still checks arguments against the whole schema, so the model is told the rest in words.
    for (key, rule) in COMBINATORS.into_iter().filter_map(|key| Some((key, parameters.shift_remove(key)?))) {
        description += &format!("\nThe input must also fit this JSON Schema: {}", json!({key: rule}));
    }
    json!({"name": names.theirs(&spec.name), "description": description, "input_schema": schema(parameters)})
}

fn schema(mut parameters: Map<String, Value>) -> Value {
    parameters.insert("type".to_owned(), "object".into());
    parameters.entry("properties").or_insert_with(|| json!({}));
    parameters.into()
}
