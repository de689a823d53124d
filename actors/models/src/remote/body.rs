//! The body of a successful response, as one JSON document or as events. There is no I/O here.
//!
//! The first byte tells which, because servers answer either way whatever was asked, and mislabel both.

use std::mem;

use serde_json::Value;

use super::failure::{Failure, Remedy, page_text};
use crate::sse::{SseDecoder, SseEvent};

/// The most that a reply may hold: several times the longest that any model writes.
pub(crate) const REPLY_BYTES_MAX: usize = 4 << 20;
/// The most that a stream may carry. Each token comes wrapped in a few hundred bytes.
const STREAM_BYTES_MAX: usize = 64 << 20;
pub(crate) const CALLS_MAX: usize = 128;
/// How much of a stream's start is kept, to quote if it turns out to be something else.
const HEAD_BYTES_MAX: usize = 16 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Default)]
enum Format {
    #[default]
    Unknown,
    Document,
    Stream(SseDecoder),
}

#[derive(Default)]
pub(crate) struct Body {
    format: Format,
    /// All of a document, or the start of a stream.
    head: Vec<u8>,
    received_bytes: usize,
    held_bytes: usize,
}

/// What was still unread when a body ended.
pub(crate) enum Rest {
    Document(Value),
    Events(Vec<SseEvent>),
}

impl Body {
    /// Takes the next bytes, and returns the events that they complete.
    pub(crate) fn push(&mut self, mut bytes: &[u8]) -> Result<Vec<SseEvent>, Failure> {
        self.received_bytes += bytes.len();
        if matches!(self.format, Format::Unknown) {
            // Some servers send blank lines to keep the connection open while they think.
            let start = bytes.iter().position(|byte| !byte.is_ascii_whitespace() && !BYTE_ORDER_MARK.contains(byte));
            bytes = &bytes[start.unwrap_or(bytes.len())..];
            self.format = match bytes.first() {
                None => Format::Unknown,
                Some(b'{' | b'[') => Format::Document,
                Some(_) => Format::Stream(SseDecoder::new()),
            };
        }
        let Format::Stream(decoder) = &mut self.format else {
            self.head.extend_from_slice(bytes);
            return if self.received_bytes > REPLY_BYTES_MAX { Err(too_large()) } else { Ok(Vec::new()) };
        };
        if self.received_bytes > STREAM_BYTES_MAX {
            return Err(too_large());
        }
        self.head.extend(bytes.iter().take(HEAD_BYTES_MAX.saturating_sub(self.head.len())));
        decoder.push(bytes).map_err(|_| too_large())
    }

    /// `expected` names what the server should have sent, such as "a chat completion".
    pub(crate) fn end(&mut self, expected: &str) -> Result<Rest, Failure> {
        match mem::take(&mut self.format) {
            Format::Unknown => Err(empty()),
            Format::Document => match serde_json::from_str(&String::from_utf8_lossy(&self.head)) {
                Ok(document) => Ok(Rest::Document(document)),
                Err(error) if error.is_eof() => Err(cut_short()),
                Err(_) => Err(self.other_than(expected)),
            },
            Format::Stream(mut decoder) => {
                // The last event may lack its blank line. If it lacks more than that, it is not JSON.
                let mut events = decoder.push(b"\n\n").map_err(|_| too_large())?;
                events.retain(|it| it.data.trim() == "[DONE]" || serde_json::from_str::<Value>(&it.data).is_ok());
                Ok(Rest::Events(events))
            }
        }
    }

    /// Counts bytes that the reader is about to keep.
    pub(crate) fn hold(&mut self, bytes: usize) -> Result<(), Failure> {
        self.held_bytes += bytes;
        if self.held_bytes > REPLY_BYTES_MAX { Err(too_large()) } else { Ok(()) }
    }

    /// Why events ended without a finish.
    pub(crate) fn unfinished(&self, expected: &str) -> Failure {
        let is_stream = [&b"data"[..], b"event:", b"id:", b"retry:", b":"].iter().any(|s| self.head.starts_with(s));
        if is_stream { cut_short() } else { self.other_than(expected) }
    }

    pub(crate) fn other_than(&self, expected: &str) -> Failure {
        other_than(expected, &self.head)
    }
}

pub(crate) fn other_than(expected: &str, body: &[u8]) -> Failure {
    Failure::new(Remedy::None, format!("sent something other than {expected}"))
        .said(page_text(body))
        .hint("check `provider`, and `base_url`, which usually ends in /v1")
}

pub(crate) fn empty() -> Failure {
    Failure::new(Remedy::Retry, "sent an empty reply")
}

pub(crate) fn too_many_calls() -> Failure {
    Failure::new(Remedy::None, format!("sent more than {CALLS_MAX} tool calls in one reply"))
}

pub(crate) fn cut_short() -> Failure {
    Failure::new(Remedy::Retry, "stopped in the middle of its reply")
}

pub(crate) fn too_large() -> Failure {
    Failure::new(Remedy::None, "sent a reply too large to keep").hint("check that it obeys `max_tokens`")
}

/// About how many bytes it takes to keep `value`.
pub(crate) fn size(value: &Value) -> usize {
    match value {
        Value::Null => 0,
        Value::Bool(_) | Value::Number(_) => 1,
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(|item| 1 + size(item)).sum(),
        Value::Object(fields) => fields.iter().map(|(name, value)| name.len() + size(value)).sum(),
    }
}

/// A field that is absent, null or of another type reads as empty.
pub(crate) fn text_in(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
