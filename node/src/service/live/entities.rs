//! Asking who is where, and forgetting an entity.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use wardroom_space::Point;
use wardroom_state::{Role, Scope};
use wardroom_tree::{Census, Cursor, Layout, LiveRequest, Seen};

use crate::service::{Caller, Location, Page, Paging, Problem, Service, timestamp};

const RADIUS_M: f64 = 100.0;

pub(crate) struct EntityFilter {
    pub(crate) room: Option<String>,
    pub(crate) near: Option<Location>,
    pub(crate) radius_m: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Entity")]
pub(crate) struct EntityInfo {
    entity: String,
    /// `tracked`, `spawned` or `agent`.
    kind: &'static str,
    /// None outside the network.
    room: Option<String>,
    /// None after a failover, until its next fix.
    lon: Option<f64>,
    lat: Option<f64>,
    /// Of its last fix.
    time: String,
    /// The time of its first fix in that room.
    since: Option<String>,
    dwell_s: u64,
    /// From the point that was asked about.
    distance_m: Option<f64>,
    attributes: Value,
}

impl EntityInfo {
    fn new(seen: Seen, is_near: bool) -> Self {
        let Seen { cursor: (distance, id, _), kind, room, point, time, since, attributes } = seen;
        Self {
            entity: id.to_string(),
            kind: kind.name(),
            room,
            lon: point.map(Point::lon),
            lat: point.map(Point::lat),
            time: timestamp(time),
            since: since.map(timestamp),
            dwell_s: since.map_or(0, |since| time.0.saturating_sub(since.0) / 1000),
            distance_m: is_near.then(|| (f64::from_bits(distance) * 100.0).round() / 100.0),
            attributes: attributes.map_or_else(|| serde_json::json!({}), |it| (*it).clone()),
        }
    }
}

fn cursor_in(text: &str) -> Option<Cursor> {
    let (distance, rest) = text.split_once('-')?;
    let (room, id) = rest.split_once('-')?;
    Some((distance.parse().ok()?, id.into(), room.parse().ok()?))
}

impl Service {
    async fn census(&self, caller: &Caller, layout: &Layout, census: Census) -> Result<Vec<Seen>, Problem> {
        caller.require(Role::Member, "asking where entities are")?;
        // A network that has never been sent a position has no host for them, and needs none.
        if self.replica.view().placement(layout.id().stage())?.is_none() {
            return Ok(Vec::new());
        }
        Ok(self.ask_stage(caller, layout.id(), LiveRequest::Census(census)).await?.seen)
    }

    /// By name or, around a point, nearest first.
    pub(crate) async fn entities(
        &self,
        caller: &Caller,
        network: &str,
        filter: EntityFilter,
        paging: &Paging,
    ) -> Result<Page<EntityInfo>, Problem> {
        let (layout, target) = self.target_in(caller, network, filter.room.as_deref()).await?;
        let near = match (filter.near, filter.radius_m.unwrap_or(RADIUS_M)) {
            (None, _) if filter.radius_m.is_some() => return Err(Problem::invalid("`radius_m` needs `lon` and `lat`")),
            (Some(at), radius_m) if radius_m >= 0.0 => Some((at.point()?, radius_m)),
            (Some(_), _) => return Err(Problem::invalid("`radius_m` must be 0 or more")),
            (None, _) => None,
        };
        let (under, after, limit) = (layout.level_scope(target), paging.after(cursor_in)?, paging.size()? + 1);
        let seen = self.census(caller, &layout, Census { under, entity: None, near, after, limit }).await?;
        paging.collect(seen.into_iter().map(|seen| {
            let (distance, id, room) = &seen.cursor;
            Ok((format!("{distance}-{room}-{id}"), Some(EntityInfo::new(seen, near.is_some()))))
        }))
    }

    pub(in crate::service) async fn find_entity(
        &self,
        caller: &Caller,
        layout: &Layout,
        id: &str,
    ) -> Result<Seen, Problem> {
        let (under, entity) = (Scope::Network(layout.id()), Some(id.to_owned()));
        let found =
            self.census(caller, layout, Census { under, entity, near: None, after: None, limit: 1 }).await?.pop();
        found.ok_or_else(|| Problem::not_found("entity", id).with_hint("one that falls silent is forgotten"))
    }

    pub(crate) async fn entity(&self, caller: &Caller, network: &str, id: &str) -> Result<EntityInfo, Problem> {
        let layout = self.layout_named(caller, Some(network)).await?;
        Ok(EntityInfo::new(self.find_entity(caller, &layout, id).await?, false))
    }

    pub(crate) async fn forget_entity(&self, caller: &Caller, network: &str, id: &str) -> Result<(), Problem> {
        let network = self.tracked_network(caller, network).await?;
        let may = caller.grant.entity.as_ref().is_none_or(|own| own == id);
        match may && self.ask_stage(caller, network, LiveRequest::Forget(id.to_owned())).await?.accepted > 0 {
            true => Ok(()),
            false => Err(Problem::not_found("entity", id)),
        }
    }
}
