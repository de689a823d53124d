//! Taking positions.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_live::{check_attributes, check_entity};
use wardroom_space::Point;
use wardroom_state::{NetworkId, Role};
use wardroom_tree::{Fix, LiveRequest};

use crate::service::{Caller, Problem, Service};

/// A batch is taken in one go, between ticks.
const FIXES_MAX: usize = 10_000;
/// Each fix can make two events, and a key's rate counts only requests.
const PHONE_FIXES_MAX: usize = 100;
/// A fix from further ahead would shut out its entity's real ones, and make its visit seem endless.
const AHEAD_MAX_US: u64 = 24 * 60 * 60 * 1_000_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FixRequest {
    /// Whose position it is. A key that is tied to an entity may leave it out.
    entity: Option<String>,
    #[schemars(range(min = -180, max = 180))]
    lon: f64,
    #[schemars(range(min = -90, max = 90))]
    lat: f64,
    /// In RFC 3339; by default, when it arrives.
    time: Option<String>,
    /// Replaces the entity's attributes. If it is absent, they stay.
    #[schemars(with = "Option<serde_json::Map<String, Value>>")]
    attributes: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Accepted")]
pub(crate) struct AcceptedInfo {
    accepted: usize,
    /// Those that were not after their entity's last, or that this key may not send for it.
    dropped: usize,
}

impl FixRequest {
    fn check(self, own: Option<&String>, now_us: u64) -> Result<Fix, Problem> {
        let entity = match (self.entity, own) {
            (Some(named), Some(own)) if named != *own => {
                return Err(Problem::forbidden(format!("this key sends only the positions of `{own}`")));
            }
            (named, own) => named.or_else(|| own.cloned()).ok_or_else(|| Problem::invalid("`entity` is missing"))?,
        };
        check_entity(&entity)
            .and(self.attributes.as_ref().map_or(Ok(()), check_attributes))
            .map_err(Problem::invalid)?;
        let read = |text: String| {
            let time = text.parse::<jiff::Timestamp>().ok().and_then(|time| u64::try_from(time.as_microsecond()).ok());
            match time.filter(|&time| time > 0) {
                None => Err("`time` must be in RFC 3339 with its offset, as in 2030-05-01T10:00:00Z, and after 1970"),
                Some(time) if time > now_us + AHEAD_MAX_US => {
                    Err("`time` is more than a day ahead; check the sender's clock")
                }
                Some(time) => Ok(time),
            }
        };
        let time_us = self.time.map(read).transpose().map_err(Problem::invalid)?;
        let point = Point::new(self.lon, self.lat).map_err(Problem::invalid)?;
        Ok(Fix { entity, point, time_us, attributes: self.attributes.map(Arc::new) })
    }
}

impl Service {
    /// The network, if the caller may speak for entities in it.
    pub(crate) async fn tracked_network(&self, caller: &Caller, name: &str) -> Result<NetworkId, Problem> {
        if caller.grant.entity.is_none() {
            let hint = "a phone can be given a key that is tied to its `entity`";
            caller.require(Role::Member, "sending positions").map_err(|problem| problem.with_hint(hint))?;
        }
        Ok(self.layout_named(caller, Some(name)).await?.id())
    }

    /// Takes all of a batch, or none if any fix is at fault. It returns once the batch's events are committed.
    pub(crate) async fn take_positions(
        &self,
        caller: &Caller,
        network: NetworkId,
        fixes: Vec<FixRequest>,
    ) -> Result<AcceptedInfo, Problem> {
        let (count, now_us) = (fixes.len(), wardroom_raft::now().0 * 1000);
        let most = if caller.grant.entity.is_some() { PHONE_FIXES_MAX } else { FIXES_MAX };
        if count > most {
            return Err(Problem::invalid(format!("a batch of this key's has at most {most} positions; split it")));
        }
        let check = |(at, fix): (usize, FixRequest)| {
            let blame =
                |it: Problem| Problem { detail: format!("[{at}]: {}; none of the batch was taken", it.detail), ..it };
            fix.check(caller.grant.entity.as_ref(), now_us).map_err(blame)
        };
        let fixes = fixes.into_iter().enumerate().map(check).collect::<Result<_, _>>()?;
        let accepted =
            if count == 0 { 0 } else { self.ask_stage(caller, network, LiveRequest::Fixes(fixes)).await?.accepted };
        Ok(AcceptedInfo { accepted, dropped: count - accepted })
    }
}
