//! The events of entities and live agents: what they show, and who hears them.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use wardroom_raft::View;
use wardroom_space::Level;
use wardroom_state::{FeedEvent, Happening, Leaving, LiveNews, Owner, Scope, StoreError, Time};
use wardroom_tree::Layout;

use crate::service::{Caller, timestamp};

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "LiveEvent")]
pub(in crate::service) enum LiveInfo {
    Presence {
        entity: String,
        /// The time by the entity's fixes.
        at: String,
        dwell_s: u64,
        /// Why it exited.
        reason: Option<Leaving>,
    },
    Said {
        agent: String,
        intent: String,
        entity: Option<String>,
        text: String,
    },
    Emitted {
        agent: String,
        intent: String,
        entity: Option<String>,
        name: String,
        data: Value,
    },
}

pub(in crate::service) fn type_of(news: &LiveNews) -> &'static str {
    match news {
        LiveNews::Entered { .. } => "entity.entered",
        LiveNews::Dwelled { .. } => "entity.dwelled",
        LiveNews::Exited { .. } => "entity.exited",
        LiveNews::Said { .. } => "agent.said",
        LiveNews::Emitted { .. } => "agent.emitted",
    }
}

impl LiveInfo {
    pub(in crate::service) fn new(owner: &Owner, news: &LiveNews) -> Self {
        let who = if let Owner::Entity(name) | Owner::Live(name) = owner { name.clone() } else { String::new() };
        let presence = |entity, at: Time, since: Time, reason| Self::Presence {
            entity,
            at: timestamp(at),
            dwell_s: at.0.saturating_sub(since.0) / 1000,
            reason,
        };
        match news.clone() {
            LiveNews::Entered { at } => presence(who, at, at, None),
            LiveNews::Dwelled { at, since } => presence(who, at, since, None),
            LiveNews::Exited { at, since, why } => presence(who, at, since, Some(why)),
            LiveNews::Said { intent, entity, text } => Self::Said { agent: who, intent, entity, text },
            LiveNews::Emitted { intent, entity, name, data } => {
                Self::Emitted { agent: who, intent, entity, name, data }
            }
        }
    }

    /// Takes out the name of any entity but this one.
    pub(in crate::service) fn for_entity(&mut self, own: &str) {
        if let Self::Said { entity, .. } | Self::Emitted { entity, .. } = self {
            entity.take_if(|entity| entity != own);
        }
    }
}

/// Whether a live event lies under `target`, and is for this caller. None if it is another kind.
///
/// One whose room has gone is judged by that room as it was, so whoever saw an entry sees its exit.
pub(in crate::service) fn hears(
    view: &View,
    layout: &Layout,
    target: Level,
    caller: &Caller,
    event: &FeedEvent,
) -> Result<Option<bool>, StoreError> {
    let Happening::Live { news, community, audience } = &event.what else {
        return Ok(caller.grant.entity.as_ref().map(|_| false));
    };
    let (scope, audience) = match layout.find_room(event.room.number) {
        Some(room) => (layout.room_scope(room), &layout.atlas().room(room).audience),
        None => (Scope::Room(layout.id(), *community, event.room.number), audience),
    };
    if !layout.level_scope(target).covers(scope) || !caller.grant.may_enter(scope, audience) {
        return Ok(Some(false));
    }
    let Some(own) = &caller.grant.entity else { return Ok(Some(caller.confined_to().is_none())) };
    Ok(Some(match (&**news, &event.owner) {
        (LiveNews::Said { entity, .. } | LiveNews::Emitted { entity, .. }, _) => {
            let is_near = |visit: wardroom_state::Presence| visit.room == event.room.number && visit.entered < event.id;
            entity.as_ref() == Some(own) || view.presence(layout.id(), own)?.is_some_and(is_near)
        }
        (_, owner) => matches!(owner, Owner::Entity(entity) if entity == own),
    }))
}
