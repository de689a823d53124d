//! One HTTP exchange, and what each way of ending says about whether it had its effect.

use std::error::Error;
use std::iter;
use std::time::{Duration, SystemTime};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{ClientBuilder, RequestBuilder, Response, StatusCode, redirect, retry};
use tokio::time::{Instant, timeout_at};
use wardroom_space::{Effect, ToolSettings};

use crate::guard::{not_sent, timed_out, timeout, unknown};
use crate::secret::Revealed;
use crate::text::{decode, excerpt};
use crate::{Call, ToolError};

/// Everything that can mean something in an address.
pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_ROOM: &AsciiSet = &RESERVED.remove(b'/');
const CONNECT_TIMEOUT_MAX: Duration = Duration::from_secs(10);
const FAILURE_BYTES_MAX: usize = 16 << 10;
/// Callers add the wait to the clock, so an absurd one is cut to a day.
const WAIT_MAX: Duration = Duration::from_secs(86_400);

/// A client that sends each request once, and only where it was told to.
///
/// Beneath it, hyper moves a request to another connection only if no byte of it was written.
pub(crate) fn client(settings: &ToolSettings, effect: Effect) -> ClientBuilder {
    let client = wardroom_models::http_client()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        // Giving up on connecting before the deadline is what proves that nothing was sent.
        .connect_timeout(CONNECT_TIMEOUT_MAX.min(timeout(settings) / 4 * 3));
    match effect {
        // A server that closes an idle connection just as it is reused looks like one that died during the call.
        Effect::Once => client.pool_max_idle_per_host(0),
        Effect::Read | Effect::Idempotent => client,
    }
}

/// The tool's own headers, and those that say which call this is and for whom.
pub(crate) fn headers(sent: &Revealed, call: &Call<'_>) -> Result<HeaderMap, ToolError> {
    let mut headers = sent.headers()?;
    for (name, value) in [
        ("idempotency-key", Some(call.idempotency_key.to_owned())),
        ("traceparent", Some(call.traceparent.to_owned())),
        ("tracestate", call.tracestate.map(str::to_owned)),
        ("wardroom-room", Some(utf8_percent_encode(call.room, RESERVED_IN_ROOM).to_string())),
        ("wardroom-user", call.user.map(|user| utf8_percent_encode(user, RESERVED).to_string())),
    ] {
        match value.map(HeaderValue::try_from) {
            Some(Ok(value)) => headers.insert(name, value),
            Some(Err(_)) => return Err(ToolError::Failed(format!("the call's {name} cannot go in a header"))),
            None => headers.remove(name),
        };
    }
    Ok(headers)
}

pub(crate) async fn send(request: RequestBuilder, deadline: Instant) -> Result<Response, ToolError> {
    timeout_at(deadline, request.send()).await.map_err(|_| timed_out())?.map_err(|error| transport_error(&error))
}

pub(crate) fn transport_error(error: &reqwest::Error) -> ToolError {
    // The outer errors repeat the address, and add nothing.
    let cause = causes(error).last().map(ToString::to_string).unwrap_or_default();
    if error.is_builder() {
        ToolError::Failed(format!("the request cannot be made: {cause}"))
    } else if error.is_connect() {
        not_sent(format!("the server cannot be reached: {cause}"))
    } else {
        unknown(format!("the connection was lost before the server answered: {cause}"))
    }
}

pub(crate) fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(error.source(), |&error| error.source())
}

pub(crate) fn header(response: &Response, name: HeaderName) -> Option<&str> {
    std::str::from_utf8(response.headers().get(name)?.as_bytes()).ok()
}

/// As much of a response's body as arrived in time and fits.
pub(crate) struct Body {
    pub(crate) bytes: Vec<u8>,
    /// In lower case, and empty if the server gave none.
    pub(crate) content_type: String,
    pub(crate) end: End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Whole,
    TooLarge,
    CutOff,
}

impl Body {
    pub(crate) async fn read(mut response: Response, bytes_max: usize, deadline: Instant) -> Self {
        let content_type = header(&response, CONTENT_TYPE).unwrap_or_default().to_ascii_lowercase();
        let mut bytes = Vec::new();
        let end = loop {
            match timeout_at(deadline, response.chunk()).await {
                Ok(Ok(Some(chunk))) if bytes.len() + chunk.len() > bytes_max => {
                    bytes.extend_from_slice(&chunk[..bytes_max - bytes.len()]);
                    break End::TooLarge;
                }
                Ok(Ok(Some(chunk))) => bytes.extend_from_slice(&chunk),
                Ok(Ok(None)) => break End::Whole,
                Ok(Err(_)) | Err(_) => break End::CutOff,
            }
        };
        Self { bytes, content_type, end }
    }

    /// The text without the secrets, or none if it is binary.
    pub(crate) fn text(&self, sent: &Revealed) -> Option<String> {
        let text = decode(&self.bytes, &self.content_type, self.end == End::Whole)?;
        Some(if self.end == End::Whole { sent.strike(&text) } else { sent.strike_cut(&text) })
    }
}

/// The error for a response that is not a success.
pub(crate) async fn failure(response: Response, effect: Effect, sent: &Revealed, deadline: Instant) -> ToolError {
    let (status, wait) = (response.status(), header(&response, RETRY_AFTER).and_then(asked_wait));
    let said = Body::read(response, FAILURE_BYTES_MAX, deadline).await.text(sent).unwrap_or_default();
    status_error(status, &said, wait, effect)
}

/// `said` must already be free of secrets.
pub(crate) fn status_error(status: StatusCode, said: &str, retry_after: Option<Duration>, effect: Effect) -> ToolError {
    let named = format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
    let mut reason = format!("the server answered {}", named.trim_end());
    if status.is_redirection() {
        reason += ", and redirects are not followed: the tool's `url` must be the final address";
    } else if !said.trim().is_empty() {
        reason += &format!(": {}", excerpt(said));
    }
    match (status.as_u16(), effect) {
        // A server may redirect after it has acted, as 303 does.
        (300..=399, Effect::Once) | (408 | 429, Effect::Read | Effect::Idempotent) => {
            ToolError::Unknown { reason, retry_after }
        }
        (300..=499, _) => ToolError::Failed(reason),
        _ => ToolError::Unknown { reason, retry_after },
    }
}

/// Reads `Retry-After`, which is seconds or a date.
pub(crate) fn asked_wait(header: &str) -> Option<Duration> {
    let wait = match header.trim().parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(header).ok()?.duration_since(SystemTime::now()).unwrap_or_default(),
    };
    Some(wait.min(WAIT_MAX))
}
