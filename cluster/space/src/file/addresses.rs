//! Reads where a tool or a webhook connects, and what it sends along: URLs, hosts, headers and variables.
//!
//! No message here repeats a value, or a name that is not well formed, since either may hold a secret.

use std::collections::{BTreeMap, HashSet};

use url::{Host, Url};

use super::fields::Field;
use super::problems::quote;
use super::values::{KEY_MAX_BYTES, read_secret_name_beside};
use crate::{Setting, TemplatePart, template_parts};

/// The headers that a node sets, besides `Wardroom-*`.
const OWN_HEADERS: [&str; 7] =
    ["connection", "content-length", "host", "idempotency-key", "traceparent", "tracestate", "transfer-encoding"];

const USE_A_HEADER: &str = "because the file is stored; send them in a header, as `{secret: NAME}`";

/// Whether a header, variable or query parameter of this name usually holds a secret.
pub(super) fn is_credential(name: &str) -> bool {
    const ENDINGS: [&str; 13] = [
        "accesskey",
        "apikey",
        "authkey",
        "authorization",
        "cookie",
        "credential",
        "credentials",
        "password",
        "privatekey",
        "secret",
        "secretkey",
        "subscriptionkey",
        "token",
    ];
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    ENDINGS.iter().any(|ending| name.ends_with(ending)) || matches!(&*name, "auth" | "xauth")
}

/// Reads a URL that is used as it stands.
pub(super) fn read_url(field: &Field) -> Option<String> {
    if field.node.text().is_some_and(|text| text.contains("{{")) {
        return field.refuse("cannot hold `{{`; only an `http` tool's `url` and `query` are templates");
    }
    read_url_template(field)
}

/// Reads a URL whose path and query may hold arguments.
pub(super) fn read_url_template(field: &Field) -> Option<String> {
    let text = field.word()?;
    match check_url(&text) {
        Ok(()) => Some(text),
        Err(fault) => field.refuse(fault),
    }
}

fn check_url(text: &str) -> Result<(), String> {
    const NOT_A_URL: &str = "must be an http or https URL with no spaces, such as https://example.org/orders";
    let parts = template_parts(text)?;
    let fixed = text.split("{{").next().unwrap_or_default();
    let after_scheme = fixed.split_once("://").map_or("", |(_, rest)| rest);
    let authority = after_scheme.split(['/', '?', '#']).next().unwrap_or_default();
    if fixed != text && (authority.is_empty() || authority == after_scheme) {
        return Err("may hold `{{ NAME }}` only in its path and query, so that no model chooses the host".into());
    }
    // A stand-in that no real value has marks the query's templates.
    let filled = parts.iter().map(|part| if let TemplatePart::Text(text) = part { *text } else { "{{}}" });
    let filled: String = filled.collect();
    // URL parsers drop some of these and read `\` as `/`, which would move the end of the host.
    let is_plain = !filled.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\\');
    let is_web = |url: &Url| {
        let scheme = fixed.split("://").next().unwrap_or_default();
        matches!(url.scheme(), "http" | "https") && scheme.eq_ignore_ascii_case(url.scheme())
    };
    let url = Url::parse(&filled).ok().filter(|url| is_plain && is_web(url) && !authority.is_empty());
    let url = url.ok_or(NOT_A_URL)?;
    if authority.contains('@') || url.query_pairs().any(|(name, value)| is_literal_credential(&name, &value)) {
        return Err(format!("must not hold credentials, {USE_A_HEADER}"));
    }
    if url.fragment().is_some() {
        return Err("must not have a `#` part, which is never sent".into());
    }
    Ok(())
}

fn is_literal_credential(name: &str, value: &str) -> bool {
    is_credential(name) && !value.is_empty() && !value.contains("{{")
}

pub(super) fn read_query(field: &Field) -> Option<BTreeMap<String, String>> {
    let is_name = |name: &str| !name.contains(|c: char| c.is_control() || matches!(c, '=' | '&' | '{'));
    read_map(field, is_name, "`NAME: VALUE`, with any template in the value", |entry| {
        if entry.node.get("secret").is_some() {
            return entry
                .refuse("cannot be a secret in a query; send it in a header, as `headers: {NAME: {secret: NAME}}`");
        }
        let value = entry.verbatim()?;
        match template_parts(&value) {
            Err(fault) => entry.refuse(fault),
            Ok(_) if is_literal_credential(entry.key, &value) => {
                entry.refuse(format_args!("must not hold credentials, {USE_A_HEADER}"))
            }
            Ok(_) => Some(value),
        }
    })
}

pub(super) fn read_headers(field: &Field) -> Option<BTreeMap<String, Setting>> {
    let is_name = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&b));
    let mut seen = HashSet::new();
    read_map(field, is_name, "`NAME: VALUE`, where a name has letters, digits and `-`", |entry| {
        let name = entry.key.to_ascii_lowercase();
        if OWN_HEADERS.contains(&&*name) || name.starts_with("wardroom-") {
            return entry.refuse("is a header that the node sets; remove it");
        }
        if !seen.insert(name) {
            return entry.refuse("is given twice; case does not matter in a header's name");
        }
        let setting = if is_credential(entry.key) { read_secret(entry) } else { read_setting(entry) }?;
        let (Setting::Text(text) | Setting::Secret { prefix: text, .. }) = &setting;
        if text.contains(char::is_control) {
            return entry.refuse("must be one line, with no control characters");
        }
        if text.contains("{{") {
            return entry.refuse("cannot hold `{{`; only an `http` tool's `url` and `query` are templates");
        }
        Some(setting)
    })
}

pub(super) fn read_env(field: &Field) -> Option<BTreeMap<String, Setting>> {
    let is_name = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    read_map(field, is_name, "`NAME: VALUE`, where a name has letters, digits and `_`", read_setting)
}

fn read_map<T>(
    field: &Field,
    is_name: impl Fn(&str) -> bool,
    form: &str,
    mut read: impl FnMut(&Field) -> Option<T>,
) -> Option<BTreeMap<String, T>> {
    let mut map = BTreeMap::new();
    for entry in field.entries()? {
        // In `{Cookie:abc}` the value is part of the key.
        if (1..=KEY_MAX_BYTES).contains(&entry.key.len()) && is_name(entry.key) && !entry.node.is_null() {
            map.extend(read(&entry).map(|value| (entry.key.to_string(), value)));
        } else {
            Field { line: entry.line, ..field.clone() }.refuse::<()>(format_args!("must list {form}"));
        }
    }
    Some(map)
}

fn read_setting(field: &Field) -> Option<Setting> {
    if field.node.entries().is_some() { read_secret(field) } else { read_argument(field).map(Setting::Text) }
}

fn read_secret(field: &Field) -> Option<Setting> {
    let name = read_secret_name_beside(field, &["prefix"])?;
    let prefix = field.keys()?.read("prefix", read_argument).unwrap_or_default();
    Some(Setting::Secret { name, prefix })
}

/// Reads text that is handed to the operating system exactly as it is written.
pub(super) fn read_argument(field: &Field) -> Option<String> {
    Some(field.verbatim()?).filter(|text| !text.contains('\0')).or_else(|| field.refuse("must not hold a NUL"))
}

/// Reads `name`, `name:port` or `*.name`, and spells the name as a parsed URL would.
pub(super) fn read_allowed_host(field: &Field) -> Option<String> {
    let text = field.word()?;
    if text == "*" {
        return field.refuse("cannot be `*`, which would let a model reach any host; name each one");
    }
    parse_allowed_host(&text).or_else(|| {
        let shown = if text.contains(['@', '?']) { "one".into() } else { quote(&text) };
        field.refuse(format_args!(
            "must list hosts, such as example.org, \"*.example.org\" or \"127.0.0.1:8080\", and {shown} is not a host"
        ))
    })
}

fn parse_allowed_host(text: &str) -> Option<String> {
    let (wildcard, rest) = text.strip_prefix("*.").map_or(("", text), |rest| ("*.", rest));
    let (name, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
        Some((name, port)) => (name, format!(":{}", port.parse::<std::num::NonZeroU16>().ok()?)),
        None => (rest, String::new()),
    };
    let host = Host::parse(name).ok()?;
    let is_label = |it: &str| !it.is_empty() && it.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
    let is_sound = match &host {
        Host::Domain(domain) => domain.len() <= 253 && domain.split('.').all(is_label),
        Host::Ipv4(_) | Host::Ipv6(_) => wildcard.is_empty(),
    };
    is_sound.then(|| format!("{wildcard}{host}{port}"))
}
