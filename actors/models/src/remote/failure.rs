//! What went wrong with one request, and whether another could go better.

use std::error::Error;
use std::time::{Duration, SystemTime};
use std::{io, iter};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

/// These may come with a 429 like any rate limit, but waiting does not mend them.
const SPENT_QUOTA_CODES: [&str; 5] = [
    "insufficient_quota",
    "billing_hard_limit_reached",
    "exceeded_current_quota_error",
    "billing_error",
    "enforced_spend_limit_reached",
];
/// Anthropic gives these no code of their own.
const SPENT_QUOTA_WORDS: [&str; 2] = ["credit balance is too low", "api usage limits"];
const OVERFLOW_CODES: [&str; 3] = ["exceed_context_size_error", "context_length_exceeded", "request_too_large"];
/// The kinds of error in a stream that a second request would meet too.
const LASTING_CODES: [&str; 3] = ["authentication_error", "permission_error", "not_found_error"];
/// How servers with no code for it say that a prompt does not fit.
const OVERFLOW_WORDS: [&str; 13] = [
    "maximum context length",
    "maximum model length",
    "maximum prompt length",
    "context size",
    "context window",
    "the context length",
    "prompt is too long",
    "input is too long",
    "input token count",
    "exceed context limit",
    "maximum input length",
    "too large to process",
    "tokens per request",
];
/// Callers add the wait to the clock, so an absurd one is cut to a day.
const WAIT_SECONDS_MAX: f64 = 86_400.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remedy {
    /// Send the same request again soon.
    Retry,
    /// The same request may work some other time, but should not be sent again now.
    Later,
    /// The server objects to something in the request, which may be a parameter that can be left out.
    Reword,
    /// The prompt does not fit the model's window, and a shorter one may.
    Shorten,
    /// A person must change something.
    None,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) remedy: Remedy,
    /// Completes the sentence "The model server…".
    pub(crate) what: String,
    /// Words from outside: of any length, and they may hold the key.
    pub(crate) said: String,
    pub(crate) hint: Option<String>,
    pub(crate) retry_after: Option<Duration>,
}

impl Failure {
    pub(crate) fn new(remedy: Remedy, what: impl Into<String>) -> Self {
        Self { remedy, what: what.into(), said: String::new(), hint: None, retry_after: None }
    }

    pub(crate) fn said(self, said: impl Into<String>) -> Self {
        Self { said: said.into(), ..self }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn from_transport(error: reqwest::Error) -> Self {
        let failure = match tls_error(&error) {
            Some(rustls::Error::InvalidMessage(_)) if error.is_connect() => {
                Self::new(Remedy::None, "does not speak TLS").hint("start `base_url` with http:// if that is intended")
            }
            Some(rustls::Error::InvalidCertificate(_)) => Self::new(Remedy::None, "is not trusted")
                .hint("if its certificate comes from a private authority, name that in SSL_CERT_FILE"),
            Some(rustls::Error::General(_)) => Self::new(Remedy::None, "cannot be verified"),
            _ if error.is_connect() => {
                Self::new(Remedy::Retry, "cannot be reached").hint("check that it is running, and `base_url`")
            }
            _ => Self::new(Remedy::Retry, "dropped the connection"),
        };
        failure.said(causes(&error.without_url()))
    }

    /// A response whose status is not a success. `path` is what was asked for.
    pub(crate) fn from_response(status: StatusCode, headers: &HeaderMap, body: &[u8], path: &str) -> Self {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let error = error_in(&json);
        let said = if json.is_null() { page_text(body) } else { message(error) };
        let what = format!("answered {} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
        let remedy = match (remedy_for(status.as_u16().into()), header("x-should-retry")) {
            (Remedy::Retry, Some("false")) => Remedy::None,
            (Remedy::None, Some("true")) => Remedy::Retry,
            (remedy, _) => remedy,
        };
        let retry_after = asked_wait(header("retry-after-ms"), header("retry-after"), header("date"));
        let failure = Self { retry_after, ..Self::new(remedy, what.trim_end()).said(said) };
        match status.as_u16() {
            300..=399 => failure
                .said(header("location").unwrap_or_default())
                .hint("redirects are not followed, so give the final address as `base_url`"),
            401 | 403 => failure.hint("check the model's `api_key`"),
            404 | 405 if !path.contains("/v1") => failure.hint("`base_url` usually ends in /v1; check `model` too"),
            404 | 405 => failure.hint("check `model` and `base_url`"),
            429 => failure.unless_quota_is_spent(error),
            _ => failure.unless_prompt_is_too_long(error).unless_quota_is_spent(error),
        }
    }

    /// An error that came after a successful status, in the body or in an event.
    pub(crate) fn from_reply(reply: &Value) -> Self {
        let error = error_in(reply);
        let status = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let remedy = match status.filter(|status| (400..600).contains(status)) {
            Some(status) => remedy_for(status),
            None if error["type"] == "invalid_request_error" => Remedy::Reword,
            None if has_code(error, &LASTING_CODES) => Remedy::None,
            None => Remedy::Retry,
        };
        let failure = Self::new(remedy, "reported an error").said(message(error));
        failure.unless_prompt_is_too_long(error).unless_quota_is_spent(error)
    }

    fn unless_prompt_is_too_long(self, error: &Value) -> Self {
        let said = self.said.to_lowercase();
        if has_code(error, &OVERFLOW_CODES) || OVERFLOW_WORDS.iter().any(|words| said.contains(words)) {
            return Self { remedy: Remedy::Shorten, ..self };
        }
        self
    }

    fn unless_quota_is_spent(self, error: &Value) -> Self {
        let said = self.said.to_lowercase();
        if has_code(error, &SPENT_QUOTA_CODES) || SPENT_QUOTA_WORDS.iter().any(|words| said.contains(words)) {
            return Self { remedy: Remedy::None, ..self }.hint("the account's quota is spent");
        }
        self
    }
}

fn has_code(error: &Value, codes: &[&str]) -> bool {
    codes
        .iter()
        .any(|code| [&error["code"], &error["type"], &error["details"]["error_code"]].iter().any(|it| *it == code))
}

fn remedy_for(status: u64) -> Remedy {
    match status {
        501 => Remedy::None,
        408 | 409 | 429 | 500..=599 => Remedy::Retry,
        400 | 422 => Remedy::Reword,
        413 => Remedy::Shorten,
        _ => Remedy::None,
    }
}

fn asked_wait(milliseconds: Option<&str>, retry_after: Option<&str>, date: Option<&str>) -> Option<Duration> {
    let number = |text: Option<&str>| text?.parse::<f64>().ok().filter(|number| *number >= 0.0);
    let time = |text: Option<&str>| httpdate::parse_http_date(text?).ok();
    let seconds = number(milliseconds).map(|ms| ms / 1000.0).or_else(|| number(retry_after)).or_else(|| {
        // The server's own date is the better start, because its clock may differ from ours.
        let now = time(date).unwrap_or_else(SystemTime::now);
        Some(time(retry_after)?.duration_since(now).unwrap_or_default().as_secs_f64())
    })?;
    Duration::try_from_secs_f64(seconds.min(WAIT_SECONDS_MAX)).ok()
}

/// Most servers nest the error under `error`, some put that in a list, and some send it bare.
fn error_in(json: &Value) -> &Value {
    let json = json.get(0).unwrap_or(json);
    json.get("error").filter(|error| error.is_object() || error.is_string()).unwrap_or(json)
}

fn message(error: &Value) -> String {
    let message = [&error["message"], &error["detail"]].into_iter().find(|field| !field.is_null()).unwrap_or(error);
    let text = message.as_str().map_or_else(|| message.to_string(), str::to_owned);
    match error["param"].as_str() {
        Some(parameter) if !text.contains(parameter) => format!("{text} ({parameter})"),
        _ => text,
    }
}

/// The words of a body that is not JSON. Of a web page, that is its title, or else its text without the tags.
pub(crate) fn page_text(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    if !text.trim_start().starts_with('<') {
        return text.into_owned();
    }
    let elements = text.split('<').filter_map(|element| element.split_once('>'));
    match elements.clone().find(|(tag, _)| tag.eq_ignore_ascii_case("title")) {
        Some((_, title)) => title.to_owned(),
        None => elements.flat_map(|(_, words)| [words, " "]).collect(),
    }
}

/// An error with everything beneath it, since the outermost says only that a request failed.
pub(crate) fn causes(error: &(dyn Error + 'static)) -> String {
    let mut causes: Vec<String> =
        iter::successors(Some(error), |&error| error.source()).map(|e| e.to_string()).collect();
    causes.dedup();
    causes.join(": ")
}

fn tls_error(error: &reqwest::Error) -> Option<&rustls::Error> {
    // An I/O error's `source` skips the error that it wraps.
    iter::successors(error.source(), |&error| match error.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    })
    .find_map(|error| error.downcast_ref())
}
