//! A circuit breaker, which spares a failing server and the runs that would wait for it.
//!
//! It opens after several calls in a row that got no definite answer. After a cool-down one call goes through as a
//! probe: an answer closes the breaker, and anything else doubles the cool-down. It is told the time.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::ToolError;

const FAULTS_TO_OPEN: u32 = 5;
const COOL_DOWN_MIN: Duration = Duration::from_secs(2);
const COOL_DOWN_MAX: Duration = Duration::from_secs(60);

pub(crate) struct Breaker {
    tool: String,
    state: Mutex<State>,
}

enum State {
    Closed { faults: u32 },
    Open { until: Instant, cool_down: Duration, probing: bool, cause: String },
}

/// Leave to send one call. Dropped without a record, it counts neither way.
pub(crate) struct Pass<'a> {
    breaker: &'a Breaker,
    probe: bool,
}

impl Breaker {
    pub(crate) fn new(tool: &str) -> Self {
        Self { tool: tool.to_owned(), state: Mutex::new(State::Closed { faults: 0 }) }
    }

    pub(crate) fn admit(&self, now: Instant) -> Result<Pass<'_>, ToolError> {
        match &mut *self.state.lock() {
            State::Closed { .. } => Ok(Pass { breaker: self, probe: false }),
            State::Open { until, probing, cause, .. } if *probing || now < *until => Err(ToolError::NotSent {
                reason: format!("calls to `{}` are paused, because it keeps failing: {cause}", self.tool),
                retry_after: Some(if *probing { COOL_DOWN_MIN } else { *until - now }),
            }),
            State::Open { probing, .. } => {
                *probing = true;
                Ok(Pass { breaker: self, probe: true })
            }
        }
    }
}

impl Pass<'_> {
    pub(crate) fn record(mut self, error: Option<&ToolError>, now: Instant) {
        let cause = match error {
            None | Some(ToolError::Failed(_)) => None,
            Some(ToolError::NotSent { reason, .. }) => Some(reason.as_str()),
            // Other people's runs are told the cause, and this reason may quote a server's answer to one person.
            Some(ToolError::Unknown { .. }) => Some("its server fails or does not answer"),
        };
        let open = |cool_down, cause: &str| State::Open {
            until: now + cool_down,
            cool_down,
            probing: false,
            cause: cause.into(),
        };
        let probe = std::mem::take(&mut self.probe);
        let mut state = self.breaker.state.lock();
        *state = match (&*state, cause) {
            // A call that began before the breaker opened says nothing about the server now.
            (State::Open { .. }, _) if !probe => return,
            (_, None) => State::Closed { faults: 0 },
            (State::Open { cool_down, .. }, Some(cause)) => open(COOL_DOWN_MAX.min(*cool_down * 2), cause),
            (State::Closed { faults }, Some(_)) if faults + 1 < FAULTS_TO_OPEN => State::Closed { faults: faults + 1 },
            (State::Closed { .. }, Some(cause)) => {
                tracing::warn!(tool = self.breaker.tool, "pausing calls to a tool that keeps failing: {cause}");
                open(COOL_DOWN_MIN, cause)
            }
        };
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        if self.probe
            && let State::Open { probing, .. } = &mut *self.breaker.state.lock()
        {
            *probing = false;
        }
    }
}
