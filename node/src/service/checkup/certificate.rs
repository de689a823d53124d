//! The certificate that a node serves.

use jiff::{SignedDuration, Timestamp};

use super::Finding;

/// One that lives for days is renewed with much less left than this, so a fifth of its life is warning enough.
const WARN_WITHIN: SignedDuration = SignedDuration::from_hours(14 * 24);

#[derive(Clone)]
pub(crate) struct Served {
    pub(crate) valid_from: Timestamp,
    pub(crate) expires: Timestamp,
    /// Why what is now in its files cannot take its place.
    pub(crate) stuck: Option<String>,
}

impl Served {
    pub(crate) fn finding(&self, now: Timestamp) -> Finding {
        const RENEW: &str = "put a new pair in the files of --tls-cert and --tls-key; no restart is needed";
        let Self { valid_from, expires, stuck } = self;
        let warn_within = WARN_WITHIN.min(expires.duration_since(*valid_from) / 5);
        match stuck {
            _ if now > *expires => Finding::fault("tls", format!("its certificate expired at {expires}"), RENEW),
            _ if now < *valid_from => {
                Finding::fault("tls", format!("its certificate is not valid until {valid_from}"), "check the clock")
            }
            Some(why) => Finding::warning("tls", format!("it serves its earlier certificate: {why}"), RENEW),
            None if expires.duration_since(now) < warn_within => {
                Finding::warning("tls", format!("its certificate expires at {expires}"), RENEW)
            }
            None => Finding::ok("tls", format!("its certificate is valid until {expires}")),
        }
    }
}
