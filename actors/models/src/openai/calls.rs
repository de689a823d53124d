//! Tool calls, put together from their fragments.
//!
//! The protocol says that `index` tells which call a fragment belongs to. Servers omit it, give every call the same
//! one, and send ids that are empty, repeated or new each time. So no one field is trusted: a new call begins where a
//! fragment names a tool and cannot be more of the call that it points at. Where that is in doubt the fragments are
//! joined, because bad JSON does not run, and a call made up by mistake would.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::reply::gather_extra;
use crate::model::{Finish, ToolCall};
use crate::remote::body::text_in;
use crate::remote::history::new_id;
use crate::remote::names::ToolNames;

#[derive(Default)]
pub(super) struct Calls(Vec<Draft>);

/// A call so far, or one fragment of it.
#[derive(Default)]
struct Draft {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Whether the name has come again since the last arguments, as it would at the head of a second call.
    named_again: bool,
    extra: Map<String, Value>,
}

impl Calls {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Adds a call from a reply that was not streamed.
    pub(super) fn push_whole(&mut self, call: &Value) {
        self.0.push(Draft::read(call));
    }

    pub(super) fn push_fragment(&mut self, json: &Value) {
        let mut fragment = Draft::read(json);
        let Some(call) = self.pointed_at(&fragment) else {
            if !(fragment.id.is_empty() && fragment.name.is_empty() && fragment.arguments.is_empty()) {
                self.0.push(fragment);
            }
            return;
        };
        let named = !fragment.name.is_empty() && !call.name.is_empty();
        let other_id = !fragment.id.is_empty() && !call.id.is_empty() && fragment.id != call.id;
        if named && (other_id || fragment.name != call.name) {
            return self.0.push(fragment);
        }
        call.named_again |= named;
        if fragment.arguments.trim_start().starts_with('{') {
            if call.arguments == "{}" && !call.named_again {
                // That was a placeholder for the arguments that now follow.
                call.arguments.clear();
            } else if call.named_again && object(&call.arguments).is_some() {
                if !fragment.id.is_empty() && object(&fragment.arguments) == object(&call.arguments) {
                    // Some servers close a call by sending all of it again.
                    fragment.arguments.clear();
                } else {
                    fragment.name.clone_from(&call.name);
                    call.named_again = false;
                    return self.0.push(fragment);
                }
            }
        }
        call.named_again &= fragment.arguments.is_empty();
        call.arguments += &fragment.arguments;
        if call.id.is_empty() {
            call.id = fragment.id;
        }
        if call.name.is_empty() {
            call.name = fragment.name;
        }
        gather_extra(&mut call.extra, json);
    }

    /// The latest call at the fragment's index, preferring one with its id.
    fn pointed_at(&mut self, fragment: &Draft) -> Option<&mut Draft> {
        let at_index = |call: &Draft| fragment.index.is_none() || call.index.is_none() || call.index == fragment.index;
        let with_id = |call: &Draft| at_index(call) && !fragment.id.is_empty() && call.id == fragment.id;
        let at = self.0.iter().rposition(with_id).or_else(|| self.0.iter().rposition(at_index))?;
        self.0.get_mut(at)
    }

    pub(super) fn finish(self, finish: Finish, names: &ToolNames) -> Vec<ToolCall> {
        let count = self.0.len();
        let mut ids = BTreeSet::new();
        let calls = self.0.into_iter().enumerate().map(|(at, mut call)| {
            while call.id.is_empty() || !ids.insert(call.id.clone()) {
                call.id = new_id();
            }
            let arguments = match finish {
                Finish::Stop if call.arguments.trim().is_empty() => Some(Value::Object(Map::new())),
                // The last call is suspect even if it parses, because some servers close its brackets for it.
                Finish::Length | Finish::Filtered if at + 1 == count => None,
                _ => object(&call.arguments),
            };
            let arguments = arguments.filter(|_| !call.name.is_empty()).ok_or(call.arguments);
            ToolCall { id: call.id, name: names.ours(&call.name).to_owned(), arguments, extra: call.extra }
        });
        calls.collect()
    }
}

impl Draft {
    fn read(json: &Value) -> Self {
        let mut draft = Self {
            index: json["index"].as_u64(),
            id: text_in(&json["id"]).to_owned(),
            name: text_in(&json["function"]["name"]).to_owned(),
            arguments: match &json["function"]["arguments"] {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                parsed => parsed.to_string(),
            },
            ..Self::default()
        };
        gather_extra(&mut draft.extra, json);
        draft
    }
}

fn object(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(Value::is_object)
}
