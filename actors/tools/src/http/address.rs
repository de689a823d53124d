//! An HTTP tool's address, into which arguments go as data.
//!
//! The operator fixes the host, the number of path segments and the named query parameters, and no value changes them.
//! Encoding is not enough for a path: many servers decode `%2F` before they route, and clients resolve `%2E%2E`. Values
//! of that kind are refused.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::utf8_percent_encode;
use serde_json::Value;
use url::{Position, Url, form_urlencoded};
use wardroom_space::{TemplatePart, template_parts};

use crate::net::RESERVED;

/// Common servers refuse a longer request line.
const URL_BYTES_MAX: usize = 8 << 10;

pub(crate) struct Address {
    /// Up to the query.
    path: Template,
    /// Each is a whole `name=value`.
    query: Vec<Template>,
    /// The names of the operator's query parameters, in lower case.
    taken: BTreeSet<String>,
}

/// Its text is already encoded.
struct Template(Vec<Piece>);

enum Piece {
    Text(String),
    Argument(String),
}

impl Address {
    pub(crate) fn new(url: &str, query: &BTreeMap<String, String>) -> Result<Self, String> {
        let url = url.split('#').next().unwrap_or(url);
        let (path, written) = url.split_once('?').unwrap_or((url, ""));
        let path = Template::new(path, str::to_owned)?;
        let sample = |value: &str| parse(&path.fill(|_| Ok(value.to_owned()))?);
        if sample("1")?[..Position::BeforePath] != sample("2")?[..Position::BeforePath] {
            return Err("an argument may stand only in the path or the query of `url`".into());
        }
        let mut address = Self { path, query: Vec::new(), taken: BTreeSet::new() };
        for pair in written.split('&').filter(|pair| !pair.is_empty()) {
            if pair.split('=').next().is_some_and(|name| name.contains("{{")) {
                return Err("an argument may be a query parameter's value, but not its name".into());
            }
            address.taken.extend(form_urlencoded::parse(pair.as_bytes()).map(|(name, _)| name.to_lowercase()));
            address.query.push(Template::new(pair, str::to_owned)?);
        }
        for (name, value) in query {
            let mut pair = Template::new(value, encode)?;
            pair.0.insert(0, Piece::Text(format!("{}=", encode(name))));
            address.taken.insert(name.to_lowercase());
            address.query.push(pair);
        }
        Ok(address)
    }

    /// With `with_rest`, the arguments that no template uses become query parameters.
    pub(crate) fn fill(&self, arguments: &Value, with_rest: bool) -> Result<Url, String> {
        let mut url = self.path.fill(|name| segment(name, &arguments[name]))?;
        let mut pairs = Vec::new();
        // Leaving a parameter out is how an optional argument works.
        for pair in self.query.iter().filter(|pair| pair.arguments().all(|name| !arguments[name].is_null())) {
            pairs.push(pair.fill(|name| Ok(plain(&arguments[name])))?);
        }
        for (name, value) in arguments.as_object().into_iter().flatten() {
            if !with_rest || value.is_null() || self.arguments().any(|used| used == name) {
                continue;
            }
            // PHP and Rails read `a[]` as `a`, and ASP.NET ignores case.
            let stem = name.split('[').next().unwrap_or(name);
            if [name, stem].iter().any(|name| self.taken.contains(&name.trim().to_lowercase())) {
                return Err(format!("`{name}` is set by the tool itself; leave it out"));
            }
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            pairs.extend(values.iter().map(|value| format!("{}={}", encode(name), encode(&plain(value)))));
        }
        if !pairs.is_empty() {
            url = format!("{url}?{}", pairs.join("&"));
        }
        if url.len() > URL_BYTES_MAX {
            return Err(format!("the arguments make an address of over {URL_BYTES_MAX} bytes; shorten them"));
        }
        parse(&url)
    }

    /// Whether it names no argument.
    pub(crate) fn is_plain(&self) -> bool {
        self.arguments().next().is_none()
    }

    fn arguments(&self) -> impl Iterator<Item = &str> {
        self.query.iter().chain([&self.path]).flat_map(Template::arguments)
    }
}

impl Template {
    fn new(template: &str, text: fn(&str) -> String) -> Result<Self, String> {
        let piece = |part| match part {
            TemplatePart::Text(written) => Piece::Text(text(written)),
            TemplatePart::Argument(name) => Piece::Argument(name.to_owned()),
        };
        Ok(Self(
            template_parts(template).map_err(|fault| format!("its address {fault}"))?.into_iter().map(piece).collect(),
        ))
    }

    fn arguments(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Text(_) => None,
            Piece::Argument(name) => Some(name.as_str()),
        })
    }

    fn fill(&self, value: impl Fn(&str) -> Result<String, String>) -> Result<String, String> {
        let fill = |piece: &Piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Argument(name) => Ok(encode(&value(name)?)),
        };
        self.0.iter().map(fill).collect()
    }
}

fn segment(name: &str, value: &Value) -> Result<String, String> {
    let text = match value {
        Value::Null => return Err(format!("`{name}` is required")),
        Value::Array(_) | Value::Object(_) => return Err(format!("`{name}` must be text, a number, true or false")),
        _ => plain(value),
    };
    if matches!(text.as_str(), "" | "." | "..") || text.contains(['/', '\\']) {
        return Err(format!("`{name}` goes into a path, so it cannot be empty, `.` or `..`, or hold `/` or `\\`"));
    }
    Ok(text)
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn parse(url: &str) -> Result<Url, String> {
    let url = Url::parse(url).map_err(|cause| format!("`url` is not an address: {cause}"))?;
    matches!(url.scheme(), "http" | "https").then_some(url).ok_or_else(|| "`url` must be http or https".into())
}
