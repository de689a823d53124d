//! What every call to a model server shares, whatever its protocol.
//!
//! A call waits its turn, then makes one HTTP request unless that fails. It is sent again only while none of its text
//! has been given, so nobody reads the same words twice. Nothing is spawned: dropping the call closes its connection
//! and frees its place. A protocol supplies the words: a [`Call`] writes the request, and a [`Reader`] reads the reply.

pub(crate) mod body;
mod endpoint;
pub(crate) mod failure;
pub(crate) mod history;
pub(crate) mod names;
mod probe;
#[cfg(test)]
pub(crate) mod scripted;

use std::fmt;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

pub(crate) use self::endpoint::Api;
use self::endpoint::Endpoint;
use self::failure::{Failure, Remedy};
pub use self::probe::Listing;
use crate::model::{Completion, ModelError};

/// Enough to ride out a blip, and few enough that a person hears of an outage within seconds.
const ATTEMPTS_MAX: u32 = 4;
/// The longest first pause between attempts. It doubles each time.
const BACKOFF_FIRST: Duration = Duration::from_millis(250);
/// A server that asks for a longer pause is reported at once, so that the caller decides whether to wait.
const RETRY_AFTER_MAX: Duration = Duration::from_secs(10);
/// A request may last this many of its longest silences, and [`TIME_PER_TOKEN`] more for each token it allows.
/// Without such a limit, a server that sends only keep-alives would hold its place for ever.
const SILENCES_PER_REQUEST: u32 = 4;
const TIME_PER_TOKEN: Duration = Duration::from_millis(500);
/// How long a finished reply waits for its usage.
const USAGE_WAIT: Duration = Duration::from_secs(2);
/// How long a closed stream waits for the end of its body, without which the connection cannot be used again.
pub(crate) const BODY_END_WAIT: Duration = Duration::from_millis(20);
/// The most of an error's body that is read.
const ERROR_BYTES_MAX: usize = 64 << 10;

pub(crate) type OnText<'f> = dyn for<'a> FnMut(&'a str) + Send + 'f;

/// How to reach a model on a server.
#[derive(Clone, PartialEq, Eq)]
pub struct ServerSettings {
    /// The address before the protocol's own path, such as `http://127.0.0.1:8080/v1`.
    pub base_url: String,
    /// The server's name for the model.
    pub model: String,
    /// The key, if the server wants one.
    pub api_key: Option<String>,
    /// The longest silence from the server, and the longest wait for a turn to call it.
    pub timeout: Duration,
    /// The most calls under way at once. Others wait in order of arrival.
    pub concurrency: usize,
}

impl fmt::Debug for ServerSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerSettings")
            .field("base_url", &self.base_url)
            .field("model", &self.model)
            .field("api_key", &self.api_key.as_ref().map(|_| endpoint::HIDDEN))
            .field("timeout", &self.timeout)
            .field("concurrency", &self.concurrency)
            .finish()
    }
}

/// One call, in a protocol's words.
pub(crate) trait Call: Send {
    type Reader: Reader;

    /// Whether someone is reading the reply as it is made.
    fn is_streamed(&self) -> bool;
    /// The most tokens in the reply.
    fn max_tokens(&self) -> u32;
    fn body(&mut self) -> String;
    /// Changes the body to meet a complaint, and says whether it did. No change may be made twice.
    fn reword(&mut self, complaint: &str) -> bool;
}

/// Reads the bytes of a successful response.
pub(crate) trait Reader: Default + Send {
    fn push(&mut self, bytes: &[u8], on_text: &mut OnText<'_>) -> Result<(), Failure>;
    /// Takes the end of the body, and fails unless the reply is whole.
    fn end(&mut self, on_text: &mut OnText<'_>) -> Result<(), Failure>;
    /// All that has been given to `on_text`.
    fn text(&self) -> &str;
    /// Whether the model has stopped. Its usage may still follow.
    fn is_finished(&self) -> bool;
    /// Whether the server has said that nothing follows.
    fn is_closed(&self) -> bool;
}

/// One model on one server, and the queue for it.
pub(crate) struct Remote {
    settings: ServerSettings,
    endpoint: Endpoint,
    pub(crate) turns: Semaphore,
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(f)
    }
}

impl Remote {
    pub(crate) fn new(settings: ServerSettings, api: Api) -> Result<Self, ModelError> {
        if settings.concurrency == 0 {
            return Err(ModelError::Permanent("a model's `concurrency` must be at least 1".to_owned()));
        }
        if settings.timeout.is_zero() {
            return Err(ModelError::Permanent("a model's `timeout` must be longer than zero".to_owned()));
        }
        let endpoint = Endpoint::new(api, &settings.base_url, settings.api_key.as_deref());
        Ok(Self {
            endpoint: endpoint.map_err(ModelError::Permanent)?,
            turns: Semaphore::new(settings.concurrency.min(Semaphore::MAX_PERMITS)),
            settings,
        })
    }

    pub(crate) fn model(&self) -> &str {
        &self.settings.model
    }

    /// Tells this model on this server from any other. It is stored, so it gives neither away.
    pub(crate) fn source(&self) -> String {
        history::Digest::default().with(self.endpoint.url()).with(self.model()).text()
    }

    /// The error for a reply that was read whole, but cannot be used.
    pub(crate) fn report(&self, failure: Failure) -> ModelError {
        self.endpoint.report(failure, 1)
    }

    /// Strikes the key out of a reply, so that it is not stored if a server quotes it.
    pub(crate) fn strike(&self, mut completion: Completion) -> Completion {
        completion.text = self.without_key(&completion.text);
        for call in &mut completion.calls {
            let written = call.arguments.as_ref().map_or_else(String::clone, ToString::to_string);
            let struck = self.without_key(&written);
            if struck != written {
                call.arguments = serde_json::from_str(&struck).ok().filter(|_| call.arguments.is_ok()).ok_or(struck);
            }
        }
        completion
    }

    fn without_key(&self, text: &str) -> String {
        /// A shorter key may be a local server's stand-in for one, made of ordinary words.
        const REAL_BYTES_MIN: usize = 20;
        let key = self.settings.api_key.as_deref().map(str::trim).filter(|key| key.len() >= REAL_BYTES_MIN);
        key.map_or_else(|| text.to_owned(), |key| endpoint::hide(text, key, REAL_BYTES_MIN))
    }

    /// Makes the call, and returns the reader that holds its whole reply.
    pub(crate) async fn call<C: Call>(&self, call: &mut C, on_text: &mut OnText<'_>) -> Result<C::Reader, ModelError> {
        // The turn is kept through the pauses between attempts, which spares a server that is already struggling.
        let Ok(Ok(_turn)) = timeout(self.settings.timeout, self.turns.acquire()).await else {
            let what = format!("was busy with other calls for {:?}", self.settings.timeout);
            let failure = Failure::new(Remedy::Later, what).hint("raise the model's `concurrency` if it can take more");
            return Err(self.endpoint.report(failure, 1));
        };
        let silences = self.settings.timeout.saturating_mul(SILENCES_PER_REQUEST);
        let (limit, streamed) = (silences.saturating_add(TIME_PER_TOKEN * call.max_tokens()), call.is_streamed());
        let (mut attempts, mut taken_on) = (1, false);
        loop {
            let (body, mut reader) = (call.body(), C::Reader::default());
            // A server may stream though it was not asked to. Holding its text back leaves a retry possible.
            let mut pass_on = |text: &str| {
                if streamed {
                    on_text(text);
                }
            };
            // Each wrapper would otherwise hold a copy of it, for every call that is waiting.
            let exchange = Box::pin(self.exchange(body, &mut reader, &mut pass_on, &mut taken_on));
            let failure = match timeout(limit, exchange).await {
                Ok(Ok(())) => {
                    if !streamed && !reader.text().is_empty() {
                        on_text(&self.without_key(reader.text()));
                    }
                    return Ok(reader);
                }
                Ok(Err(failure)) => failure,
                Err(_) => Failure::new(Remedy::Later, format!("had not finished its reply after {limit:?}")),
            };
            let give_up = |failure| match self.endpoint.report(failure, attempts) {
                ModelError::Transient { reason, .. } if taken_on => ModelError::CutOff(reason),
                other => other,
            };
            if streamed && !reader.text().is_empty() {
                return Err(give_up(failure));
            }
            if failure.remedy == Remedy::Reword && call.reword(&failure.said.to_lowercase()) {
                tracing::debug!(model = self.settings.model, "rewording a request that the model server refused");
                continue;
            }
            let Some(pause) = pause_after(attempts, &failure) else {
                return Err(give_up(failure));
            };
            let error = self.endpoint.report(failure, attempts);
            tracing::debug!(%error, ?pause, "trying the model again");
            sleep(pause).await;
            attempts += 1;
            wardroom_telemetry::metrics::retried("model");
        }
    }

    /// Makes one request, and reads its reply into `reader`. It sets `taken_on` if the server set to work on it.
    async fn exchange(
        &self,
        body: String,
        reader: &mut impl Reader,
        on_text: &mut OnText<'_>,
        taken_on: &mut bool,
    ) -> Result<(), Failure> {
        let response = unless_silent(self.settings.timeout, Box::pin(self.endpoint.post(body))).await;
        // A server that stays silent is probably at work.
        *taken_on |=
            response.as_ref().map_or_else(|failure| failure.remedy == Remedy::Later, |it| it.status().is_success());
        let mut response = response?;
        if !response.status().is_success() {
            return Err(Box::pin(self.read_error(response)).await);
        }
        while !reader.is_closed() {
            let patience = self.settings.timeout.min(if reader.is_finished() { USAGE_WAIT } else { Duration::MAX });
            match unless_silent(patience, response.chunk()).await {
                Ok(Some(bytes)) => reader.push(&bytes, on_text)?,
                Ok(None) => return reader.end(on_text),
                // Only the usage is still to come, and that can be estimated.
                Err(_) if reader.is_finished() => return Ok(()),
                Err(failure) => return Err(failure),
            }
        }
        let _ = timeout(BODY_END_WAIT, response.chunk()).await;
        Ok(())
    }

    async fn read_error(&self, mut response: reqwest::Response) -> Failure {
        let mut body = Vec::new();
        while body.len() < ERROR_BYTES_MAX
            && let Ok(Some(bytes)) = unless_silent(self.settings.timeout, response.chunk()).await
        {
            body.extend_from_slice(&bytes);
        }
        Failure::from_response(response.status(), response.headers(), &body, self.endpoint.path())
    }
}

/// A silence is not retried: the server is probably still working, and a second request would only slow it.
async fn unless_silent<T>(limit: Duration, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
    match timeout(limit, step).await {
        Ok(result) => result.map_err(Failure::from_transport),
        Err(_) => Err(Failure::new(Remedy::Later, format!("was silent for {limit:?}"))
            .hint("raise the model's `timeout` if it is only slow")),
    }
}

/// How long to wait before the next attempt, if there is to be one.
pub(crate) fn pause_after(attempts: u32, failure: &Failure) -> Option<Duration> {
    let asked = failure.retry_after.unwrap_or_default();
    if failure.remedy != Remedy::Retry || attempts >= ATTEMPTS_MAX || asked > RETRY_AFTER_MAX {
        return None;
    }
    // Jitter keeps calls that failed together from coming back together.
    let chance = f64::from(getrandom::u32().unwrap_or(u32::MAX)) / f64::from(u32::MAX);
    let half = BACKOFF_FIRST * 2_u32.pow(attempts - 1) / 2;
    Some(asked.max(half) + half.mul_f64(chance))
}

/// Whether a complaint, in lower case, is that a parameter is not taken, as opposed to its value being out of range.
pub(crate) fn is_refusal(complaint: &str) -> bool {
    const REFUSALS: [&str; 10] = [
        "unsupported",
        "not support",
        "unknown",
        "unrecogni",
        "unexpected",
        "not permitted",
        "not allowed",
        "forbidden",
        "deprecated",
        "only 1 is allowed",
    ];
    REFUSALS.iter().any(|refusal| complaint.contains(refusal))
}
