//! The server's address and key.
//!
//! The key goes to that address alone, so redirects are not followed. Every error is worded here, which is what keeps
//! the key out of them when a server quotes it back.

use std::net::IpAddr;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, Response, Url};

use super::failure::{Failure, Remedy, causes};
use crate::http::http_client;
use crate::model::ModelError;

pub(super) const HIDDEN: &str = "[hidden]";
/// The most characters of a server's own words in an error.
const QUOTE_CHARS_MAX: usize = 400;
/// Text this long does not match part of a key by chance.
const DISTINCT_BYTES: usize = 8;
/// The version that Anthropic keeps unchanged for existing clients, and that other servers copy.
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// What is asked of a server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Api {
    ChatCompletions,
    Embeddings,
    Messages,
}

pub(super) struct Endpoint {
    api: Api,
    client: Client,
    url: Url,
    key: Option<String>,
}

impl Endpoint {
    pub(super) fn new(api: Api, base_url: &str, key: Option<&str>) -> Result<Self, String> {
        let url = url_of(api, base_url)?;
        // A key read from a file usually ends in a line feed.
        let key = key.map(str::trim).filter(|key| !key.is_empty());
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if api == Api::Messages {
            headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
        }
        if let Some(key) = key {
            let (name, value) = match api {
                Api::Messages => ("x-api-key", key.to_owned()),
                Api::ChatCompletions | Api::Embeddings => ("authorization", format!("Bearer {key}")),
            };
            let mut value = HeaderValue::try_from(value)
                .map_err(|_| "the model's `api_key` holds a line break or a control character; check the secret")?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let mut client = http_client().redirect(Policy::none()).default_headers(headers);
        if is_loopback(&url) {
            // A proxy would look for the server on its own machine.
            client = client.no_proxy();
        }
        let client = client.build().map_err(|error| format!("cannot make an HTTP client: {}", causes(&error)))?;
        Ok(Self { api, client, url, key: key.map(str::to_owned) })
    }

    pub(super) fn url(&self) -> &str {
        self.url.as_str()
    }

    pub(super) fn path(&self) -> &str {
        self.url.path()
    }

    pub(super) async fn post(&self, body: String) -> reqwest::Result<Response> {
        let (request, trace) = (self.client.post(self.url.clone()).body(body), wardroom_telemetry::Trace::current());
        trace.headers().fold(request, |request, (name, value)| request.header(name, value)).send().await
    }

    pub(super) async fn get_models(&self) -> reqwest::Result<Response> {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            (self.api == Api::ChatCompletions).then(|| path.pop());
            path.pop().push("models");
        }
        let whole_list = (self.api == Api::Messages).then_some(("limit", 1000));
        self.client.get(url).query(whole_list.as_slice()).send().await
    }

    pub(super) fn report(&self, failure: Failure, attempts: u32) -> ModelError {
        let kind = if self.api == Api::Embeddings { "embedding" } else { "model" };
        let mut reason = format!("the {kind} server at {} {}", self.url.authority(), failure.what);
        // The key is hidden before the quote is cut, or a cut could leave half of it.
        let said = shorten(&self.hide_key(&failure.said));
        if !said.is_empty() {
            reason += &format!(": {said}");
        }
        if attempts > 1 {
            reason += &format!(" (tried {attempts} times)");
        }
        if let Some(wait) = failure.retry_after.filter(|wait| wait.as_secs() > 0) {
            reason += &format!("; it asks for a wait of {}s", wait.as_secs());
        }
        if let Some(hint) = failure.hint {
            reason += &format!("; {hint}");
        }
        if failure.remedy == Remedy::Shorten && self.api != Api::Embeddings {
            reason += "; set the model's `context_tokens` to the server's context size";
        }
        match failure.remedy {
            Remedy::Retry | Remedy::Later => ModelError::Transient { reason, retry_after: failure.retry_after },
            Remedy::Shorten => ModelError::TooLong(reason),
            Remedy::Reword | Remedy::None => ModelError::Permanent(reason),
        }
    }

    fn hide_key(&self, text: &str) -> String {
        let Some(key) = self.key.as_deref() else { return text.to_owned() };
        if key.len() < DISTINCT_BYTES {
            // Local servers are given keys such as `x`, which must not be struck out of every word.
            let pieces: Vec<&str> = text.split(key).collect();
            let mut shown = pieces[0].to_owned();
            for pair in pieces.windows(2) {
                let in_word = pair[0].ends_with(char::is_alphanumeric) || pair[1].starts_with(char::is_alphanumeric);
                shown.extend([if in_word { key } else { HIDDEN }, pair[1]]);
            }
            return shown;
        }
        hide(text, key, DISTINCT_BYTES)
    }
}

/// An echo may escape a key's punctuation, but leaves the runs between as they are. Those of `run_bytes` or more go too.
pub(super) fn hide(text: &str, key: &str, run_bytes: usize) -> String {
    key.split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|run| run.len() >= run_bytes)
        .fold(text.replace(key, HIDDEN), |text, run| text.replace(run, HIDDEN))
}

fn url_of(api: Api, base_url: &str) -> Result<Url, String> {
    let Some(mut url) = Url::parse(base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return Err("the model's `base_url` is not an http or https address like http://127.0.0.1:8080/v1".to_owned());
    };
    if !url.username().is_empty() || url.password().is_some() {
        return Err("the model's `base_url` holds a user name or password; give the key as `api_key`".to_owned());
    }
    let base = url.path().trim_end_matches('/');
    let before = |route: &str| base.strip_suffix(route).unwrap_or(base);
    let path = match api {
        Api::ChatCompletions => format!("{}/chat/completions", before("/chat/completions")),
        Api::Embeddings => format!("{}/embeddings", before("/embeddings")),
        Api::Messages => format!("{}/v1/messages", base.strip_suffix("/v1/messages").unwrap_or(before("/v1"))),
    };
    url.set_path(&path);
    Ok(url)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// One short line, safe to print on a terminal.
fn shorten(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(QUOTE_CHARS_MAX) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.trim_end_matches('.').to_owned(),
    }
}
