//! A reply, read from the bytes of a successful response. There is no I/O here.
//!
//! A stream is whole once it gives a finish reason or `[DONE]`; one that just stops is an error.

use serde_json::{Map, Value};

use super::calls::Calls;
use super::request::ECHOED_FIELDS;
use super::thinking::Thinking;
use crate::model::{Completion, Finish, Request, Usage};
use crate::remote::body::{Body, CALLS_MAX, Rest, empty, size, text_in, too_many_calls};
use crate::remote::failure::{Failure, Remedy};
use crate::remote::names::ToolNames;
use crate::remote::{OnText, Reader};
use crate::sse::SseEvent;
use crate::tokens::{estimate_prompt, estimate_reply};

const EXPECTED: &str = "a chat completion";

#[derive(Default)]
pub(super) struct ReplyReader {
    body: Body,
    has_choice: bool,
    has_content: bool,
    closed: bool,
    refused: bool,
    finish: Option<Finish>,
    thinking: Thinking,
    text: String,
    calls: Calls,
    extra: Map<String, Value>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl Reader for ReplyReader {
    fn push(&mut self, bytes: &[u8], on_text: &mut OnText<'_>) -> Result<(), Failure> {
        self.body.push(bytes)?.iter().try_for_each(|event| self.read_event(event, on_text))
    }

    fn end(&mut self, on_text: &mut OnText<'_>) -> Result<(), Failure> {
        match self.body.end(EXPECTED)? {
            Rest::Document(document) => {
                self.read_json(&document, false, on_text)?;
                self.release(on_text);
                if self.has_choice { Ok(()) } else { Err(self.body.other_than(EXPECTED)) }
            }
            Rest::Events(events) => {
                events.iter().try_for_each(|event| self.read_event(event, on_text))?;
                if self.closed || self.is_finished() { Ok(()) } else { Err(self.body.unfinished(EXPECTED)) }
            }
        }
    }

    fn text(&self) -> &str {
        &self.text
    }

    fn is_finished(&self) -> bool {
        self.finish.is_some()
    }

    fn is_closed(&self) -> bool {
        self.closed
    }
}

impl ReplyReader {
    pub(super) fn into_completion(self, request: &Request, names: &ToolNames) -> Completion {
        let finish = if self.refused { Finish::Filtered } else { self.finish.unwrap_or(Finish::Stop) };
        let calls = self.calls.finish(finish, names);
        let usage = Usage {
            input_tokens: self.input_tokens.unwrap_or_else(|| estimate_prompt(request)),
            output_tokens: self
                .output_tokens
                .unwrap_or_else(|| estimate_reply(&self.text, &calls, &self.extra) + self.thinking.tokens()),
        };
        Completion { text: self.text, calls, extra: self.extra, finish, usage }
    }

    fn read_event(&mut self, event: &SseEvent, on_text: &mut OnText<'_>) -> Result<(), Failure> {
        let data = event.data.trim();
        if self.closed || data.is_empty() {
            return Ok(());
        }
        if data == "[DONE]" {
            self.closed = true;
            self.release(on_text);
            return if self.has_choice { Ok(()) } else { Err(empty()) };
        }
        match (event.event.as_str(), serde_json::from_str(data)) {
            ("error", json) => Err(Failure::from_reply(&json.unwrap_or_else(|_| data.into()))),
            (_, Ok(json)) => self.read_json(&json, true, on_text),
            // To skip it would be to drop words from the middle of the reply.
            ("message", Err(_)) => Err(Failure::new(Remedy::Retry, "sent an event that is not JSON").said(data)),
            (_, Err(_)) => Ok(()),
        }
    }

    /// Reads a whole reply or one chunk of a stream, which differ only in `message` and `delta`.
    fn read_json(&mut self, json: &Value, streamed: bool, on_text: &mut OnText<'_>) -> Result<(), Failure> {
        let choice = &json["choices"][0];
        let has_error = |json: &&Value| {
            json["error"].is_object() || !text_in(&json["error"]).is_empty() || json["object"] == "error"
        };
        if let Some(json) = [json, &json[0], choice].into_iter().find(has_error) {
            return Err(Failure::from_reply(json));
        }
        self.read_usage(&json["usage"]);
        if choice["delta"].is_object() && (streamed || !choice["message"].is_object()) {
            self.read_message(&choice["delta"], Calls::push_fragment, on_text)?;
        } else if choice["message"].is_object() && !self.has_content && self.calls.len() == 0 {
            // After deltas, a whole message would only repeat them.
            self.read_message(&choice["message"], Calls::push_whole, on_text)?;
        }
        let finish = match text_in(&choice["finish_reason"]).to_ascii_lowercase().as_str() {
            "" => return Ok(()),
            "length" | "max_tokens" | "model_length" => Finish::Length,
            "content_filter" | "safety" => Finish::Filtered,
            reason @ ("error" | "abort" | "insufficient_system_resource") => {
                return Err(Failure::new(Remedy::Retry, "gave up on its reply").said(reason));
            }
            _ => Finish::Stop,
        };
        self.has_choice = true;
        self.release(on_text);
        // A closing `stop` does not undo an earlier `length`.
        self.finish = self.finish.filter(|earlier| *earlier != Finish::Stop).or(Some(finish));
        Ok(())
    }

    fn read_usage(&mut self, usage: &Value) {
        let [input, output, total] = ["prompt_tokens", "completion_tokens", "total_tokens"].map(|n| usage[n].as_u64());
        // Servers that do not count send zeros.
        if input.unwrap_or(0) == 0 && output.unwrap_or(0) == 0 {
            return;
        }
        // Some leave reasoning out of the reply's count, though it is paid for and is in the total.
        let rest = total.zip(input).and_then(|(total, input)| total.checked_sub(input));
        self.input_tokens = input.or(self.input_tokens);
        self.output_tokens = output.max(rest).or(self.output_tokens);
    }

    fn read_message(
        &mut self,
        message: &Value,
        add_call: fn(&mut Calls, &Value),
        on_text: &mut OnText<'_>,
    ) -> Result<(), Failure> {
        self.has_choice = true;
        for part in message["content"].as_array().map_or(std::slice::from_ref(&message["content"]), Vec::as_slice) {
            match text_in(&part["type"]) {
                "" | "text" | "output_text" => self.say(text_in(part.get("text").unwrap_or(part)), on_text)?,
                "refusal" => self.refuse(text_in(&part["refusal"]), on_text)?,
                // Other parts, such as the model's thinking, are not for the reader.
                _ => {}
            }
        }
        self.refuse(text_in(&message["refusal"]), on_text)?;
        self.body.hold(ECHOED_FIELDS.iter().map(|name| size(&message[name])).sum())?;
        gather_extra(&mut self.extra, message);
        for call in message["tool_calls"].as_array().into_iter().flatten().filter(|call| call.is_object()) {
            self.body.hold(size(call))?;
            add_call(&mut self.calls, call);
            if self.calls.len() > CALLS_MAX {
                return Err(too_many_calls());
            }
        }
        Ok(())
    }

    fn say(&mut self, text: &str, on_text: &mut OnText<'_>) -> Result<(), Failure> {
        if !text.is_empty() {
            self.body.hold(text.len())?;
            self.has_content = true;
            let words = self.thinking.push(text);
            self.give(&words, on_text);
        }
        Ok(())
    }

    /// Gives what was held back, now that no more of the content will come.
    fn release(&mut self, on_text: &mut OnText<'_>) {
        let words = self.thinking.end();
        self.give(&words, on_text);
    }

    fn give(&mut self, words: &str, on_text: &mut OnText<'_>) {
        if !words.is_empty() {
            self.text += words;
            on_text(words);
        }
    }

    fn refuse(&mut self, text: &str, on_text: &mut OnText<'_>) -> Result<(), Failure> {
        self.refused |= !text.is_empty();
        self.say(text, on_text)
    }
}

/// Adds to `extra` the fields of `json` that the server wants back. Text comes in pieces, and objects a field at a time.
pub(super) fn gather_extra(extra: &mut Map<String, Value>, json: &Value) {
    for name in ECHOED_FIELDS.into_iter().filter(|name| !json[name].is_null()) {
        match (extra.entry(name).or_insert(Value::Null), &json[name]) {
            (Value::String(text), Value::String(more)) => *text += more,
            (known, more) => merge(known, more),
        }
    }
}

fn merge(known: &mut Value, more: &Value) {
    match (known, more) {
        (Value::Object(known), Value::Object(more)) => {
            more.iter().for_each(|(name, value)| merge(known.entry(name).or_insert(Value::Null), value));
        }
        (_, Value::Null) => {}
        (known, more) => *known = more.clone(),
    }
}
