//! Keeps one connection to an MCP server, which all calls share.
//!
//! It is opened when a call needs it, never in between, so a server that is down costs nothing. Opening is a task of
//! its own: a slow start is not undone by the first caller's timeout. A connection is replaced when it has ended or a
//! secret has changed, and the old one lives until its calls have finished.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::connection::{Connection, Listing};
use super::endpoint::Endpoint;
use crate::secret::Revealed;
use crate::{Secrets, ToolError};

/// A launcher such as `npx` may download the server first.
const START_TIMEOUT_MIN: Duration = Duration::from_secs(60);
const BACK_OFF_MIN: Duration = Duration::from_millis(250);
const BACK_OFF_MAX: Duration = Duration::from_secs(30);

/// Empty while the connection is being opened.
type Opening = watch::Receiver<Option<Result<Arc<Connection>, String>>>;

pub(super) struct Link {
    pub(super) entry: String,
    pub(super) listing: Arc<Listing>,
    endpoint: Arc<Endpoint>,
    secrets: Arc<dyn Secrets>,
    start_timeout: Duration,
    attempt: Mutex<Option<Attempt>>,
}

struct Attempt {
    opening: Opening,
    given: Revealed,
    began: Instant,
    /// How long after `began` the next may begin, unless this one answers a call.
    back_off: Duration,
}

impl Link {
    pub(super) fn new(entry: &str, endpoint: Endpoint, secrets: Arc<dyn Secrets>, timeout: Duration) -> Self {
        Self {
            entry: entry.to_owned(),
            listing: Arc::default(),
            endpoint: Arc::new(endpoint),
            secrets,
            start_timeout: timeout.max(START_TIMEOUT_MIN),
            attempt: Mutex::default(),
        }
    }

    /// Every error is [`ToolError::NotSent`].
    pub(super) async fn connection(&self, deadline: Instant) -> Result<Arc<Connection>, ToolError> {
        let mut opening = self.opening(Revealed::new(self.endpoint.settings(), &*self.secrets)?)?;
        let opened = timeout_at(deadline, opening.wait_for(Option::is_some)).await;
        match opened.ok().and_then(|opened| opened.ok()?.clone()) {
            Some(Ok(connection)) => Ok(connection),
            Some(Err(cause)) => Err(self.unavailable(&cause, None)),
            None => Err(self.unavailable("it was not ready within the tool's `timeout`", None)),
        }
    }

    fn opening(&self, given: Revealed) -> Result<Opening, ToolError> {
        let now = Instant::now();
        let mut attempt = self.attempt.lock();
        let mut back_off = BACK_OFF_MIN;
        if let Some(last) = attempt.as_ref().filter(|last| last.given == given) {
            // The order matters: a task that has gone without leaving a result will never leave one.
            let under_way = last.opening.has_changed().is_ok();
            let fault = match last.opening.borrow().clone() {
                None if under_way => return Ok(last.opening.clone()),
                Some(Ok(connection)) if connection.is_open() => return Ok(last.opening.clone()),
                Some(Ok(connection)) if connection.has_answered() => None,
                Some(Err(cause)) => Some(cause),
                Some(Ok(_)) | None => Some("its connection ended".to_owned()),
            };
            if let Some(cause) = fault {
                if now < last.began + last.back_off {
                    return Err(self.unavailable(&cause, Some(last.began + last.back_off - now)));
                }
                back_off = BACK_OFF_MAX.min(last.back_off * 2);
            }
        }
        let opening = self.open(given.clone());
        *attempt = Some(Attempt { opening: opening.clone(), given, began: now, back_off });
        Ok(opening)
    }

    fn open(&self, given: Revealed) -> Opening {
        let (opened, opening) = watch::channel(None);
        let (entry, endpoint, listing) = (self.entry.clone(), self.endpoint.clone(), self.listing.clone());
        let limit = self.start_timeout;
        tokio::spawn(async move {
            let result = tokio::select! {
                result = timeout(limit, Connection::open(&entry, &endpoint, given, listing)) => result,
                () = opened.closed() => return,
            };
            let result = result.unwrap_or_else(|_| Err(format!("it was not ready within {} s", limit.as_secs())));
            if let Err(cause) = &result {
                tracing::warn!(tool = entry, "an MCP server is unavailable: {cause}");
            }
            opened.send_replace(Some(result.map(Arc::new)));
        });
        opening
    }

    fn unavailable(&self, cause: &str, retry_after: Option<Duration>) -> ToolError {
        let reason = format!("the MCP server `{}` is unavailable: {cause}", self.entry);
        ToolError::NotSent { reason, retry_after }
    }
}
