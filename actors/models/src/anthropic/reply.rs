//! A reply, read from the bytes of a successful response. There is no I/O here.
//!
//! A stream is whole once it gives a stop reason or `message_stop`; one that just stops is an error. Kinds of event,
//! block and delta that are not known here are skipped, as the API asks.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::request::Prompt;
use super::thinking;
use crate::model::{Completion, Finish, ToolCall, Usage};
use crate::remote::body::{Body, CALLS_MAX, Rest, empty, size, text_in, too_many_calls};
use crate::remote::failure::{Failure, Remedy};
use crate::remote::history::new_id;
use crate::remote::{OnText, Reader};
use crate::sse::SseEvent;
use crate::tokens::{estimate_prompt, estimate_reply, estimate_tokens};

const EXPECTED: &str = "a message";
/// The prompt's tokens come in three parts that do not overlap.
const INPUT_COUNTS: [&str; 3] = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
/// Far more than a reply has, and few enough to look through for each delta.
const BLOCKS_MAX: usize = 4096;

#[derive(Default)]
pub(super) struct ReplyReader {
    body: Body,
    started: bool,
    closed: bool,
    finish: Option<Finish>,
    text: String,
    blocks: Vec<Block>,
    input_tokens: [u64; INPUT_COUNTS.len()],
    output_tokens: u64,
}

struct Block {
    index: Option<u64>,
    /// An object, which deltas add to.
    json: Value,
    /// The pieces of a call's input.
    input: String,
}

impl Reader for ReplyReader {
    fn push(&mut self, bytes: &[u8], on_text: &mut OnText<'_>) -> Result<(), Failure> {
        self.body.push(bytes)?.iter().try_for_each(|event| self.read_event(event, on_text))
    }

    fn end(&mut self, on_text: &mut OnText<'_>) -> Result<(), Failure> {
        match self.body.end(EXPECTED)? {
            Rest::Document(json) if !json["error"].is_null() => Err(Failure::from_reply(&json)),
            Rest::Document(json) if json["content"].is_array() => self.read_message(&json, on_text),
            Rest::Document(_) => Err(self.body.other_than(EXPECTED)),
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
    pub(super) fn into_completion(self, prompt: &Prompt) -> Completion {
        let finish = self.finish.unwrap_or(Finish::Stop);
        let (mut calls, mut ids) = (Vec::new(), BTreeSet::new());
        for (at, block) in self.blocks.iter().enumerate().filter(|(_, block)| block.json["type"] == "tool_use") {
            let mut id = text_in(&block.json["id"]).to_owned();
            while id.is_empty() || !ids.insert(id.clone()) {
                id = new_id();
            }
            // A call that takes no input has no pieces, or only empty ones.
            let input = match &block.json["input"] {
                _ if !block.input.trim().is_empty() => block.input.clone(),
                Value::Null => "{}".to_owned(),
                whole => whole.to_string(),
            };
            // The last block of a reply that ran out is suspect even if it parses, and a refusal takes back all of them.
            let is_whole = finish == Finish::Stop || finish == Finish::Length && at + 1 < self.blocks.len();
            let name = text_in(&block.json["name"]);
            let arguments = serde_json::from_str(&input).ok().filter(Value::is_object);
            let arguments = arguments.filter(|_| is_whole && !name.is_empty()).ok_or(input);
            calls.push(ToolCall { id, name: prompt.names.ours(name).to_owned(), arguments, extra: Map::new() });
        }
        let blocks: Vec<Value> = self.blocks.into_iter().map(|block| block.json).collect();
        let thought = || blocks.iter().map(|block| estimate_tokens(text_in(&block["thinking"]))).sum::<u64>();
        // Servers that do not count send zeros.
        let usage = Usage {
            input_tokens: match self.input_tokens.into_iter().fold(0, u64::saturating_add) {
                0 => estimate_prompt(prompt.request),
                counted => counted,
            },
            output_tokens: match self.output_tokens {
                0 => estimate_reply(&self.text, &calls, &Map::new()) + thought(),
                counted => counted,
            },
        };
        Completion { extra: thinking::keep(&prompt.fingerprint, &blocks), text: self.text, calls, finish, usage }
    }

    fn read_event(&mut self, event: &SseEvent, on_text: &mut OnText<'_>) -> Result<(), Failure> {
        let data = event.data.trim();
        if self.closed || data.is_empty() || data == "[DONE]" {
            return Ok(());
        }
        let json: Value = match (event.event.as_str(), serde_json::from_str(data)) {
            ("error", json) => return Err(Failure::from_reply(&json.unwrap_or_else(|_| data.into()))),
            (_, Ok(json)) => json,
            // To skip it would be to drop words from the middle of the reply.
            (name, Err(_)) if name.starts_with("message") || name.starts_with("content_block") => {
                return Err(Failure::new(Remedy::Retry, "sent an event that is not JSON").said(data));
            }
            (_, Err(_)) => return Ok(()),
        };
        match json["type"].as_str().unwrap_or(&event.event) {
            _ if !json["error"].is_null() => Err(Failure::from_reply(&json)),
            _ if json["choices"].is_array() => Err(self.body.other_than(EXPECTED)),
            "message_start" => {
                self.read_message(&json["message"], on_text)?;
                // This counts only the first few tokens, and would pass for the total if none came.
                self.output_tokens = 0;
                Ok(())
            }
            "content_block_start" => self.open(json["index"].as_u64(), &json["content_block"], on_text),
            "content_block_delta" => self.read_delta(json["index"].as_u64(), &json["delta"], on_text),
            "message_delta" => {
                self.read_usage(&json["usage"]);
                self.read_stop(&json["delta"])
            }
            "message_stop" if !self.started && self.blocks.is_empty() => Err(empty()),
            "message_stop" => {
                self.closed = true;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Reads a whole reply, or the empty one that opens a stream.
    fn read_message(&mut self, message: &Value, on_text: &mut OnText<'_>) -> Result<(), Failure> {
        self.started = true;
        self.read_usage(&message["usage"]);
        message["content"].as_array().into_iter().flatten().try_for_each(|block| self.open(None, block, on_text))?;
        self.read_stop(message)
    }

    fn open(&mut self, index: Option<u64>, block: &Value, on_text: &mut OnText<'_>) -> Result<(), Failure> {
        if !block.is_object() || self.blocks.len() == BLOCKS_MAX {
            return Err(garbled());
        }
        self.body.hold(size(block))?;
        self.blocks.push(Block { index, json: block.clone(), input: String::new() });
        if block["type"] == "text" {
            self.give(text_in(&block["text"]), on_text);
        }
        let calls = self.blocks.iter().filter(|block| block.json["type"] == "tool_use");
        if calls.count() > CALLS_MAX { Err(too_many_calls()) } else { Ok(()) }
    }

    fn read_delta(&mut self, index: Option<u64>, delta: &Value, on_text: &mut OnText<'_>) -> Result<(), Failure> {
        let field = match text_in(&delta["type"]) {
            "text_delta" => "text",
            "thinking_delta" => "thinking",
            "signature_delta" => "signature",
            "input_json_delta" => "partial_json",
            _ => return Ok(()),
        };
        let piece = text_in(&delta[field]);
        self.body.hold(piece.len())?;
        let find = |blocks: &[Block]| blocks.iter().rposition(|block| index.is_none() || block.index == index);
        if field == "text" && find(&self.blocks).is_none() {
            self.open(index, &json!({"type": "text"}), on_text)?;
        }
        let at = find(&self.blocks).ok_or_else(garbled)?;
        let block = &mut self.blocks[at];
        if field == "partial_json" {
            block.input += piece;
            return Ok(());
        }
        match &mut block.json[field] {
            Value::String(text) => *text += piece,
            absent => *absent = piece.into(),
        }
        if field == "text" {
            self.give(piece, on_text);
        }
        Ok(())
    }

    fn read_stop(&mut self, holder: &Value) -> Result<(), Failure> {
        let has_said = !self.text.is_empty() || self.blocks.iter().any(|block| block.json["type"] == "tool_use");
        self.finish = Some(match text_in(&holder["stop_reason"]) {
            "" => return Ok(()),
            "model_context_window_exceeded" if !has_said => {
                return Err(Failure::new(Remedy::Shorten, "had no room left in its window for a reply"));
            }
            "max_tokens" | "model_context_window_exceeded" | "pause_turn" => Finish::Length,
            "refusal" => Finish::Filtered,
            reason @ "schema_enforcement_failed" => {
                return Err(Failure::new(Remedy::Retry, "gave up on its reply").said(reason));
            }
            _ => Finish::Stop,
        });
        Ok(())
    }

    /// Counts are totals so far, and one that has not changed may be left out or sent as zero.
    fn read_usage(&mut self, usage: &Value) {
        let counts = INPUT_COUNTS.map(|name| usage[name].as_u64());
        if counts.iter().flatten().any(|count| *count > 0) {
            self.input_tokens.iter_mut().zip(counts).for_each(|(known, count)| *known = count.unwrap_or(*known));
        }
        self.output_tokens = self.output_tokens.max(usage["output_tokens"].as_u64().unwrap_or(0));
    }

    fn give(&mut self, words: &str, on_text: &mut OnText<'_>) {
        if !words.is_empty() {
            self.text += words;
            on_text(words);
        }
    }
}

fn garbled() -> Failure {
    Failure::new(Remedy::Retry, "sent a reply whose blocks do not fit together")
}
