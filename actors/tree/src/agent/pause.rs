//! How long to wait before a model or a tool is tried again.

use std::time::Duration;

/// The pause before the next try after `faults` failures: `first`, doubled each time, or longer if the server asks.
pub(super) fn back_off(first: Duration, faults: u32, asked: Option<Duration>) -> Duration {
    const OWN_MAX: Duration = Duration::from_secs(5 * 60);
    const ASKED_MAX: Duration = Duration::from_secs(60 * 60);
    let own = first.saturating_mul(2u32.saturating_pow(faults.saturating_sub(1))).min(OWN_MAX);
    // Up to a quarter more, so that tasks which failed together do not all come back together.
    own.max(asked.unwrap_or_default().min(ASKED_MAX)) + own * u32::from(wardroom_raft::random::<1>()[0]) / 1024
}
