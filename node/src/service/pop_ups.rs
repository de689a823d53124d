//! Making a room for a time, and removing it early.

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wardroom_raft::{ReplicaError, now};
use wardroom_space::{Level, parse_ms};
use wardroom_state::{Command, Once, Outcome, PlaceNumber, PopUp, Refusal, Resource, Role, RoomId, Time, encode};

use super::networks::explain;
use super::{Caller, Problem, RoomInfo, Service, blocking};

const TTL_MAX_MS: u64 = 365 * 24 * 60 * 60 * 1000;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct PopUpRequest {
    /// network/community/room, of which the room is new.
    path: String,
    /// How long it lasts, such as 30m or 2d.
    ttl: String,
    /// GeoJSON, or a circle.
    area: Map<String, Value>,
    /// Any other key that a room has in a network file, but for `knowledge` and `schedules`.
    #[serde(flatten)]
    keys: Map<String, Value>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PopUp")]
pub(crate) struct PopUpInfo {
    #[serde(flatten)]
    room: RoomInfo,
    warnings: Vec<String>,
}

impl Service {
    pub(crate) async fn open_pop_up(
        &self,
        caller: &Caller,
        PopUpRequest { path, ttl, area, mut keys }: PopUpRequest,
        once: Option<Once>,
    ) -> Result<PopUpInfo, Problem> {
        caller.require(Role::Admin, "making a room")?;
        if let Some(Resource::Place(room)) = self.earlier(once)? {
            return self.describe_pop_up(room, &path, Vec::new()).await;
        }
        let ttl = parse_ms(&ttl, TTL_MAX_MS).filter(|&ms| ms >= 1000);
        let ttl = ttl.ok_or_else(|| Problem::invalid("`ttl` must be a time with its unit, from 1s to 365d"))?;
        let form = || Problem::invalid("`path` must be network/community/room");
        let (home, id) = path.trim_matches('/').rsplit_once('/').ok_or_else(form)?;
        let (layout, Level::Community(community)) = self.locate(caller, home).await? else { return Err(form()) };
        if !caller.grant.scope.covers(layout.community_scope(community)) {
            return Err(Problem::forbidden(format!("making a room needs a key whose scope is all of `{home}`")));
        }
        // Agents can be given any of the network's tools, and live ones work under no key at all.
        if keys.contains_key("agents") || keys.contains_key("live") {
            self.managed(caller, &layout.network().id, "giving a room `agents` or `live`")?;
        }
        if keys.contains_key("live") {
            self.require_unbounded(caller, "giving a room `live`")?;
        }
        keys.insert("area".into(), area.into());
        let (filed, name) = (layout.filed(), id.to_owned());
        let read = blocking(move || filed.network().read_room(community, &name, keys)).await?;
        let invalid =
            |faults: Vec<String>| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_network", faults.join("\n"));
        let (room, warnings) = read.map_err(invalid)?;

        let (community, until) = (layout.number_of_community(community), Time(now().0 + ttl));
        let pop_up =
            PopUp { number: PlaceNumber::default(), community, room: encode(&room).into(), id: room.id, until };
        let taken = || Problem::conflict("room_exists", format!("there is a room `{path}` already; choose another id"));
        layout.filed().home_for(&pop_up).ok_or_else(taken)?;
        let command = Command::OpenPopUp { network: layout.id(), version: layout.version(), pop_up, once };
        match self.replica.write(command).await {
            Ok(Outcome::Opened(room) | Outcome::Repeated(Resource::Place(room))) => {
                self.describe_pop_up(room, &path, warnings).await
            }
            Ok(_) => Err(Refusal::KeyReused.into()),
            Err(ReplicaError::Refused(Refusal::Taken(_))) => Err(taken()),
            Err(ReplicaError::Refused(Refusal::Outdated { .. })) => {
                Err(Problem::conflict("conflict", "the network's file has just changed; try again"))
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn describe_pop_up(&self, room: RoomId, path: &str, warnings: Vec<String>) -> Result<PopUpInfo, Problem> {
        let layout = self.tree.catalog().layout(room.network).await?;
        let found = layout.and_then(|layout| Some((layout.find_room(room.number)?, layout)));
        let (room, layout) = found.ok_or_else(|| Problem::not_found("room", path))?;
        Ok(PopUpInfo { room: self.describe_room(&layout, room)?, warnings })
    }

    pub(crate) async fn close_pop_up(&self, caller: &Caller, path: &str, cancel: bool) -> Result<(), Problem> {
        caller.require(Role::Admin, "removing a room")?;
        let (layout, Level::Room(room)) = self.locate(caller, path).await? else {
            return Err(Problem::not_found("room", path));
        };
        let room = Some(layout.room_id(room)).filter(|room| room.number.is_pop_up()).ok_or_else(|| {
            Problem::conflict(
                "listed_in_file",
                "this room belongs to the network file; take it out of that, and apply it",
            )
        })?;
        let closed = self.replica.write(Command::ClosePopUp { room, cancel }).await;
        closed.map(drop).map_err(|error| explain(error, Some(&layout)))
    }
}
