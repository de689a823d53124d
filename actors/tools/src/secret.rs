//! Headers and variables with their secrets filled in, and the means to strike those secrets out of what comes back.
//!
//! Striking guards against a server that echoes what it was sent. It cannot stop one that disguises a secret.

use std::collections::BTreeMap;
use std::ops::Range;

use percent_encoding::utf8_percent_encode;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use wardroom_space::Setting;

use crate::guard::not_sent;
use crate::net::RESERVED;
use crate::{Secrets, ToolError};

const STRUCK: &str = "[secret]";
/// A shorter piece of a secret gives little away, and would match ordinary text.
const PIECE_BYTES_MIN: usize = 4;

/// Settings as they stand at one moment. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Revealed {
    pub(crate) values: Vec<(String, String)>,
    /// Each secret in each spelling that a server might give it.
    spellings: Vec<String>,
}

impl Revealed {
    pub(crate) fn new(settings: &BTreeMap<String, Setting>, secrets: &dyn Secrets) -> Result<Self, ToolError> {
        let mut revealed = Self::default();
        for (key, setting) in settings {
            let value = match setting {
                Setting::Text(text) => text.clone(),
                Setting::Secret { name, prefix } => {
                    let secret = secrets.get(name).map_err(not_sent)?;
                    revealed.spellings.extend(spellings(&secret));
                    format!("{prefix}{secret}")
                }
            };
            revealed.values.push((key.clone(), value));
        }
        Ok(revealed)
    }

    pub(crate) fn headers(&self) -> Result<HeaderMap, ToolError> {
        let mut headers = HeaderMap::new();
        for (key, value) in &self.values {
            let (Ok(name), Ok(mut value)) = (HeaderName::try_from(key), HeaderValue::try_from(value)) else {
                return Err(not_sent(format!("the header `{key}` holds a character that HTTP does not allow there")));
            };
            value.set_sensitive(true);
            headers.try_insert(name, value).map_err(|_| not_sent("the tool has too many headers"))?;
        }
        Ok(headers)
    }

    pub(crate) fn strike(&self, text: &str) -> String {
        self.strike_with(text, Vec::new())
    }

    /// Strikes text that was cut short, and so may end in the first part of a secret.
    pub(crate) fn strike_cut(&self, text: &str) -> String {
        let tail = |secret: &String| {
            let begun = |&length: &usize| secret.get(..length).is_some_and(|start| text.ends_with(start));
            (PIECE_BYTES_MIN..secret.len()).rev().find(begun).map(|length| text.len() - length..text.len())
        };
        self.strike_with(text, self.spellings.iter().filter_map(tail).collect())
    }

    pub(crate) fn strike_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.strike(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.strike_json(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.strike_json(field));
                *fields = std::mem::take(fields).into_iter().map(|(name, field)| (self.strike(&name), field)).collect();
            }
            _ => {}
        }
    }

    /// Finds every secret before it replaces any, since one may overlap another.
    fn strike_with(&self, text: &str, mut found: Vec<Range<usize>>) -> String {
        for secret in &self.spellings {
            found.extend(text.match_indices(secret).map(|(at, _)| at..at + secret.len()));
        }
        found.sort_by_key(|range| range.start);
        let (mut struck, mut done) = (String::with_capacity(text.len()), 0);
        for range in found {
            if range.start >= done {
                struck.push_str(&text[done..range.start]);
                struck.push_str(STRUCK);
            }
            done = done.max(range.end);
        }
        struck + &text[done..]
    }
}

fn spellings(secret: &str) -> Vec<String> {
    let quoted = Value::from(secret).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let in_url = utf8_percent_encode(secret, RESERVED).to_string();
    let mut spellings = vec![secret.to_owned(), json.to_owned(), json.replace('/', "\\/"), in_url];
    // A log is struck line by line, so a key of several lines is never seen whole.
    spellings.extend(secret.lines().map(str::trim).filter(|line| line.len() >= PIECE_BYTES_MIN).map(str::to_owned));
    spellings.retain(|spelling| !spelling.is_empty());
    spellings.sort();
    spellings.dedup();
    spellings
}
