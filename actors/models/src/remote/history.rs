//! An exchange, made fit to send to a server that may have written none of it.
//!
//! A call without its result, or the reverse, is refused. One such pair in a stored history would fail every later
//! turn, so a stray result is left out and a missing one is said to be missing. Call ids are made unique over the whole
//! exchange, and of a form that the server takes. Each depends only on what comes before it, so prefixes stay stable.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use data_encoding::HEXLOWER;
use serde_json::{Map, Value};
use sha2::{Digest as _, Sha256};

use crate::model::{Message, ToolCall};

const RESULT_MISSING: &str = "The outcome of this call is unknown.";
/// OpenAI's limit, which is the lowest of those that take more than one length.
const ID_BYTES_MAX: usize = 40;
const SHORT_ID_BYTES: usize = 9;

pub(crate) enum Entry<'r> {
    User(&'r str),
    /// Each call comes with the id to send it under, and one result for each follows.
    Reply {
        text: &'r str,
        calls: Vec<(String, &'r ToolCall)>,
        extra: &'r Map<String, Value>,
    },
    Result {
        id: String,
        content: &'r str,
    },
}

/// `takes` says whether the server accepts an id, given the `extra` of the reply that holds it.
pub(crate) fn entries(messages: &[Message], takes: impl Fn(&str, &Map<String, Value>) -> bool) -> Vec<Entry<'_>> {
    let missing = |(id, _)| Entry::Result { id, content: RESULT_MISSING };
    let (mut entries, mut unanswered, mut used) = (Vec::new(), Vec::new(), HashSet::new());
    for (position, message) in messages.iter().enumerate() {
        if !matches!(message, Message::Tool { .. }) {
            entries.extend(unanswered.drain(..).map(missing));
        }
        match message {
            Message::User(text) => entries.push(Entry::User(text)),
            Message::Assistant { text, calls, extra } => {
                for call in calls {
                    let mut id = call.id.clone();
                    let mut is_taken = takes(&id, extra);
                    while !is_taken || !used.insert(id.clone()) {
                        id = Digest::default().with(&id).with(&position.to_string()).text();
                        id.truncate(SHORT_ID_BYTES);
                        is_taken = true;
                    }
                    unanswered.push((id, call));
                }
                entries.push(Entry::Reply { text, calls: unanswered.clone(), extra });
            }
            Message::Tool { call_id, content } => {
                if let Some(at) = unanswered.iter().position(|(_, call)| call.id == *call_id) {
                    entries.push(Entry::Result { id: unanswered.remove(at).0, content });
                }
            }
        }
    }
    entries.extend(unanswered.into_iter().map(missing));
    entries
}

/// Whether nearly every server takes this id.
pub(crate) fn is_plain_id(id: &str) -> bool {
    (1..=ID_BYTES_MAX).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
}

/// Whether an id has the form of [`new_id`].
pub(crate) fn is_short_id(id: &str) -> bool {
    id.len() == SHORT_ID_BYTES && id.bytes().all(|b| b.is_ascii_alphanumeric())
}

/// Nine letters and digits, the one form that Mistral's templates take. It is random so as to be new to the history.
pub(crate) fn new_id() -> String {
    format!("{:09x}", RandomState::new().hash_one(()) >> 28)
}

/// A fingerprint of a list of texts, the same on every node.
#[derive(Clone, Default)]
pub(crate) struct Digest(Sha256);

impl Digest {
    pub(crate) fn with(mut self, text: &str) -> Self {
        self.add(text);
        self
    }

    pub(crate) fn add(&mut self, text: &str) {
        self.0.update((text.len() as u64).to_le_bytes());
        self.0.update(text);
    }

    pub(crate) fn text(&self) -> String {
        HEXLOWER.encode(&self.0.clone().finalize()[..8])
    }
}
