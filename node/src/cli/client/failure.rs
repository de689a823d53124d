//! How a request to a node fails, and whether it is worth another try.

use std::fmt;
use std::time::Duration;

use anyhow::anyhow;
use reqwest::header::RETRY_AFTER;
use reqwest::{Response, StatusCode, Url};
use serde_json::Value;

use crate::cli::output::warn;

const PAUSE_FIRST: Duration = Duration::from_millis(200);
const PAUSE_MAX: Duration = Duration::from_secs(5);

/// The error that a reply from `url` stands for, given that it is no success.
pub(super) async fn error_in(response: Response, url: &Url) -> anyhow::Error {
    let status = response.status();
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let retry_after = Duration::from_secs(seconds.unwrap_or(0));
    let problem = response.json::<Value>().await.unwrap_or_default();
    match Refusal::of(&problem) {
        Some(refusal) => Refusal { retry_after, ..refusal }.into(),
        // A proxy answers so while the node behind it restarts, or to slow its clients down.
        None if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
            Lost(format!("{url} answered {status}")).into()
        }
        None => anyhow!("{url} answered {status}; is it a Wardroom node?"),
    }
}

/// The node's answer that it will not do something.
#[derive(Debug)]
struct Refusal {
    status: Option<u64>,
    code: String,
    detail: String,
    retry_after: Duration,
}

impl Refusal {
    fn of(problem: &Value) -> Option<Self> {
        let (code, detail) = (problem["code"].as_str()?.to_owned(), problem["detail"].as_str()?.to_owned());
        Some(Self { status: problem["status"].as_u64(), code, detail, retry_after: Duration::ZERO })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} [{}]", self.detail, self.code)
    }
}

impl std::error::Error for Refusal {}

pub(in crate::cli) fn refusal(problem: &Value) -> Option<anyhow::Error> {
    Refusal::of(problem).map(Into::into)
}

/// The code of an error that is the node's refusal.
pub(in crate::cli) fn code(error: &anyhow::Error) -> Option<&str> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.code.as_str())
}

/// The HTTP status of an error that is the node's refusal.
pub(in crate::cli) fn status(error: &anyhow::Error) -> Option<u64> {
    error.downcast_ref::<Refusal>()?.status
}

/// How long the node asks to be left alone, if the same request may well succeed later.
pub(in crate::cli) fn passing(error: &anyhow::Error) -> Option<Duration> {
    match error.downcast_ref::<Refusal>() {
        Some(refusal) => matches!(refusal.status, Some(408 | 429 | 500..)).then_some(refusal.retry_after),
        None => error.is::<Lost>().then_some(Duration::ZERO),
    }
}

/// The node could not be reached, or its reply did not arrive whole.
#[derive(Debug)]
pub(in crate::cli) struct Lost(pub(in crate::cli) String);

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Lost {}

/// Lets a command that follows something outlast a restart of the node. It tries until the person stops it.
#[derive(Default)]
pub(in crate::cli) struct Reconnect {
    /// A node that was never reached is more likely the wrong one than a restarting one.
    was_reached: bool,
    /// The last pause, while the node is out of reach.
    pause: Option<Duration>,
}

impl Reconnect {
    /// Records that the node answered, and returns whether it had been out of reach.
    pub(in crate::cli) fn reached(&mut self) -> bool {
        self.was_reached = true;
        self.pause.take().is_some()
    }

    /// Waits before the next try, or gives the error back if trying again cannot mend it.
    pub(in crate::cli) async fn pause(&mut self, error: anyhow::Error) -> anyhow::Result<()> {
        let passing = error.is::<Lost>() || error.downcast_ref::<Refusal>().is_some_and(|it| it.status == Some(503));
        if !passing || !self.was_reached {
            return Err(error);
        }
        if self.pause.is_none() {
            warn(&format!("{error:#}. Trying again until the node answers."));
        }
        let pause = self.pause.map_or(PAUSE_FIRST, |last| (last * 2).min(PAUSE_MAX));
        tokio::time::sleep(*self.pause.insert(pause)).await;
        Ok(())
    }
}
