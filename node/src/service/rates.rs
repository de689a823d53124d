//! How often a key may ask. Each node counts for itself, in memory, since a count in the log would make every read a write.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use wardroom_raft::View;
use wardroom_state::{Key, KeyId, NetworkId, Period, RequestRate, Role};

use super::Problem;

/// Buckets that are full again are dropped whenever there are twice as many as were left the last time, or this many.
const SWEEP_FROM: usize = 1024;

pub(crate) struct Rates {
    /// For each key but an operator's.
    each: Option<RequestRate>,
    buckets: Mutex<Buckets>,
}

#[derive(Default)]
struct Buckets {
    /// Each with the time by which it is full again.
    all: HashMap<(KeyId, Whose), (DefaultDirectRateLimiter, Instant)>,
    kept: usize,
}

/// Who set a rate.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Whose {
    Node,
    Key,
    /// A network's file, for so many arrivals in an hour: from one address, or from all.
    Network(NonZeroU32, Option<IpAddr>),
}

fn period(rate: RequestRate) -> (Duration, &'static str) {
    match rate.per {
        Period::Second => (Duration::from_secs(1), "a second"),
        Period::Minute => (Duration::from_secs(60), "a minute"),
        Period::Hour => (Duration::from_secs(60 * 60), "an hour"),
    }
}

impl Rates {
    pub(super) fn new(each: Option<RequestRate>) -> Self {
        Self { each, buckets: Mutex::default() }
    }

    /// Counts a request against the node's rate, the key's own, and those of the keys above it.
    ///
    /// The nearest comes first, so that a key which is over its own rate does not use up its makers'.
    pub(super) fn admit(&self, view: &View, key: &Key) -> Result<(), Problem> {
        self.take(key.id, Whose::Key, key.rate, "this key")?;
        let each = self.each.filter(|_| key.grant.role != Role::Operator);
        self.take(key.id, Whose::Node, each, "on this node, a key")?;
        for &maker in key.makers.iter().rev() {
            let rate = view.key(maker)?.and_then(|maker| maker.rate);
            self.take(maker, Whose::Key, rate, "the key that made this one, with all that it made,")?;
        }
        Ok(())
    }

    /// Counts the arrival of someone with no key against the most in an hour from their address, and from all.
    pub(crate) fn admit_stranger(&self, network: NetworkId, address: IpAddr, most: [u32; 2]) -> Result<(), Problem> {
        // One subscriber's line has a whole /64.
        let address = match address {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let limits = [(Some(address), "for a session here, one address"), (None, "for a session here, all visitors")];
        most.into_iter().filter_map(NonZeroU32::new).zip(limits).try_for_each(|(requests, (address, who))| {
            let rate = RequestRate { requests, per: Period::Hour };
            self.take(KeyId::from_serial(network, 0), Whose::Network(requests, address), Some(rate), who)
        })
    }

    fn take(&self, key: KeyId, whose: Whose, rate: Option<RequestRate>, who: &str) -> Result<(), Problem> {
        let Some(rate) = rate else { return Ok(()) };
        let ((period, words), now, Buckets { all, kept }) = (period(rate), Instant::now(), &mut *self.buckets.lock());
        if all.len() >= SWEEP_FROM.max(2 * *kept) {
            all.retain(|_, (_, full_at)| *full_at > now);
            *kept = all.len();
        }
        let (bucket, full_at) = all.entry((key, whose)).or_insert_with(|| {
            let quota = Quota::with_period(period / rate.requests.get()).unwrap_or(Quota::per_second(rate.requests));
            (RateLimiter::direct(quota.allow_burst(rate.requests)), now)
        });
        *full_at = now + period;
        bucket.check().map_err(|refusal| {
            let seconds = refusal.wait_time_from(bucket.clock().now()).as_secs() + 1;
            let detail = format!("{who} may make {} requests {words}; try again in {seconds} s", rate.requests);
            let retry_after = Some(Duration::from_secs(seconds));
            Problem { retry_after, ..Problem::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail) }
        })
    }
}
