//! Tool names that every server accepts, and the way back to ours.
//!
//! A name that is already legal is never changed. The map is made afresh for each request, and covers the calls in
//! its history too, since their tools may no longer be on offer.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Message, Request};

const NAME_CHARS_MAX: usize = 64;

/// Holds only the names that had to change, keyed by ours.
pub(crate) struct ToolNames<'r>(BTreeMap<&'r str, String>);

impl<'r> ToolNames<'r> {
    pub(crate) fn new(request: &'r Request) -> Self {
        let called = request.messages.iter().flat_map(|message| match message {
            Message::Assistant { calls, .. } => calls.as_slice(),
            _ => &[],
        });
        let names = request.tools.iter().map(|tool| tool.name.as_str()).chain(called.map(|call| call.name.as_str()));
        let mut taken: BTreeSet<String> = names.clone().map(str::to_owned).collect();
        let mut changed = BTreeMap::new();
        for name in names {
            let stem = legal(name);
            if stem == name || changed.contains_key(name) {
                continue;
            }
            let mut candidate = stem.clone();
            let mut number = 1;
            while !taken.insert(candidate.clone()) {
                number += 1;
                let suffix = format!("_{number}");
                candidate = format!("{}{suffix}", &stem[..stem.len().min(NAME_CHARS_MAX - suffix.len())]);
            }
            changed.insert(name, candidate);
        }
        Self(changed)
    }

    pub(crate) fn theirs<'a>(&'a self, ours: &'a str) -> &'a str {
        self.0.get(ours).map_or(ours, String::as_str)
    }

    /// A name that the model made up comes back as it is, for the caller to refuse.
    pub(crate) fn ours<'a>(&'a self, theirs: &'a str) -> &'a str {
        self.0.iter().find(|(_, name)| *name == theirs).map_or(theirs, |(ours, _)| ours)
    }
}

/// ASCII letters, digits, `_` and `-`. Gemini also wants a letter or `_` first.
fn legal(name: &str) -> String {
    let lead = name.chars().next().is_none_or(|c| c.is_ascii_digit() || c == '-').then_some('_');
    let rest = name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    lead.into_iter().chain(rest).take(NAME_CHARS_MAX).collect()
}
