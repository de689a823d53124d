//! The body of a request, written so that the strictest server takes it.
//!
//! What one server wants back, another refuses. So a reply that holds any such thing is marked with its source, and
//! only that source is sent it.

use serde_json::{Map, Value, json};

use crate::model::{Completion, Request, ToolCall, ToolSpec};
use crate::remote::history::{Entry, entries, is_plain_id, is_short_id};
use crate::remote::is_refusal;
use crate::remote::names::ToolNames;

/// The fields of a reply or a call that go back unchanged. Gemini keeps its signature in `extra_content`.
pub(super) const ECHOED_FIELDS: [&str; 3] = ["reasoning", "reasoning_content", "extra_content"];
/// The key of `extra` that says which server and model wrote the rest.
const SOURCE: &str = "source";
/// What Gemini takes in place of its signature, on a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

/// The ways in which one server has been found to differ from the usual.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Dialect {
    refuses_max_tokens: bool,
    refuses_stream_options: bool,
    refuses_temperature: bool,
    refuses_echoes: bool,
    wants_reasoning: bool,
    wants_signatures: bool,
    wants_short_ids: bool,
}

impl Dialect {
    /// Makes one change that `complaint` asks for, and says whether there was one. Each is made only once.
    pub(super) fn adapt(&mut self, request: &Request, complaint: &str) -> bool {
        let says = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
        let refuses = |names: &[&str]| is_refusal(complaint) && says(names);
        let misses = |name: &str| says(&[name]) && says(&["missing", "must be passed"]);
        let changes = [
            (request.stream && refuses(&["stream_options"]), &mut self.refuses_stream_options),
            (request.temperature.is_some() && refuses(&["temperature"]), &mut self.refuses_temperature),
            (request.max_tokens > 0 && refuses(&["max_tokens"]), &mut self.refuses_max_tokens),
            (refuses(&ECHOED_FIELDS), &mut self.refuses_echoes),
            (misses("reasoning_content"), &mut self.wants_reasoning),
            (misses("thought_signature"), &mut self.wants_signatures),
            (says(&["tool call id"]) && says(&["length"]), &mut self.wants_short_ids),
        ];
        changes.into_iter().find(|(asked, made)| *asked && !**made).map(|(_, made)| *made = true).is_some()
    }

    pub(super) fn learn(&mut self, other: Self) {
        self.refuses_max_tokens |= other.refuses_max_tokens;
        self.refuses_stream_options |= other.refuses_stream_options;
        self.refuses_temperature |= other.refuses_temperature;
        self.refuses_echoes |= other.refuses_echoes;
        self.wants_reasoning |= other.wants_reasoning;
        self.wants_signatures |= other.wants_signatures;
        self.wants_short_ids |= other.wants_short_ids;
    }
}

/// Marks a reply with its source, if it holds anything that another server might refuse.
pub(super) fn mark(reply: &mut Completion, source: &str) {
    if !reply.extra.is_empty() || reply.calls.iter().any(|call| !call.extra.is_empty() || !is_plain_id(&call.id)) {
        reply.extra.insert(SOURCE.to_owned(), source.into());
    }
}

pub(super) fn body(model: &str, source: &str, request: &Request, names: &ToolNames, dialect: Dialect) -> Value {
    let mut body = json!({"model": model, "stream": request.stream});
    body["messages"] = messages(source, request, names, dialect).into();
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(|spec| tool(spec, names)).collect();
        if request.must_call {
            body["tool_choice"] = "required".into();
        }
    }
    request.sampling.iter().for_each(|(name, value)| body[name] = value.clone());
    if request.max_tokens > 0 {
        // Older servers ignore the newer name in silence, which would lift the limit, so the older is tried first.
        let name = if dialect.refuses_max_tokens { "max_completion_tokens" } else { "max_tokens" };
        body[name] = request.max_tokens.into();
    }
    if let Some(temperature) = request.temperature.filter(|_| !dialect.refuses_temperature) {
        body["temperature"] = temperature.into();
    }
    if request.stream && !dialect.refuses_stream_options {
        body["stream_options"] = json!({"include_usage": true});
    }
    body
}

fn messages(source: &str, request: &Request, names: &ToolNames, dialect: Dialect) -> Vec<Value> {
    let takes = |id: &str, extra: &Map<String, Value>| match dialect.wants_short_ids {
        true => is_short_id(id),
        // Some models read the tool's name from an id of their own making, such as `functions.find:0`.
        false => is_plain_id(id) || extra.get(SOURCE).is_some_and(|it| it == source),
    };
    let message = |entry| match entry {
        Entry::User(text) => json!({"role": "user", "content": text}),
        Entry::Result { id, content } => json!({"role": "tool", "tool_call_id": id, "content": content}),
        Entry::Reply { text, calls, extra } => {
            let echoes = !dialect.refuses_echoes && extra.get(SOURCE).is_none_or(|it| it == source);
            let content = (!text.is_empty() || calls.is_empty()).then_some(text);
            let mut message = json!({"role": "assistant", "content": content});
            if !calls.is_empty() {
                let calls = calls.iter().map(|(id, it)| with_extra(call(id, it, names), echoes.then_some(&it.extra)));
                message["tool_calls"] = calls.collect();
                if dialect.wants_signatures && message["tool_calls"][0].get("extra_content").is_none() {
                    message["tool_calls"][0]["extra_content"] = json!({"google": {"thought_signature": UNSIGNED}});
                }
            }
            if dialect.wants_reasoning {
                // Some take an empty text for a missing one. The reply's own reasoning, if it has any, replaces this.
                message["reasoning_content"] = " ".into();
            }
            with_extra(message, echoes.then_some(extra))
        }
    };
    let system = (!request.system.is_empty()).then(|| json!({"role": "system", "content": request.system}));
    system.into_iter().chain(entries(&request.messages, takes).into_iter().map(message)).collect()
}

fn call(id: &str, call: &ToolCall, names: &ToolNames) -> Value {
    // Servers parse the arguments of earlier calls, and refuse the whole request if they cannot.
    let arguments = call.arguments.as_ref().map_or_else(|_| "{}".to_owned(), Value::to_string);
    json!({"id": id, "type": "function", "function": {"name": names.theirs(&call.name), "arguments": arguments}})
}

fn with_extra(mut object: Value, extra: Option<&Map<String, Value>>) -> Value {
    for (name, value) in extra.into_iter().flatten().filter(|(name, _)| ECHOED_FIELDS.contains(&name.as_str())) {
        object[name] = value.clone();
    }
    object
}

fn tool(spec: &ToolSpec, names: &ToolNames) -> Value {
    let parameters = match &spec.parameters {
        Value::Object(schema) if !schema.is_empty() => spec.parameters.clone(),
        _ => json!({"type": "object", "properties": {}}),
    };
    let function = json!({"name": names.theirs(&spec.name), "description": spec.description, "parameters": parameters});
    json!({"type": "function", "function": function})
}
