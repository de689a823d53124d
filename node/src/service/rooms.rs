//! Rooms as the API shows them.

use schemars::JsonSchema;
use serde::Serialize;
use wardroom_space::{DEFAULT_MODEL, Level, RoomIx};
use wardroom_tree::Layout;

use super::communities::OpeningInfo;
use super::places::rooms;
use super::{Caller, Page, Paging, Problem, Service};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Room")]
pub(crate) struct RoomInfo {
    path: String,
    name: String,
    /// Its host; none until its first use.
    node: Option<String>,
    epoch: u64,
    modules: Vec<&'static str>,
    topics: Vec<String>,
    audience: Vec<String>,
    timezone: String,
    /// When a pop-up room goes.
    expires: Option<String>,
    #[serde(flatten)]
    opening: OpeningInfo,
}

/// One room, with what only members see.
#[derive(Serialize, JsonSchema)]
pub(crate) struct RoomDetail {
    #[serde(flatten)]
    room: RoomInfo,
    /// What its agents are told, from the network down.
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<Vec<ContextInfo>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agents: Option<Vec<AgentInfo>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    live: Option<Vec<LiveAgentInfo>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "LiveAgent")]
struct LiveAgentInfo {
    name: String,
    hz: f64,
    brain: String,
    capabilities: Vec<String>,
    intents: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Context")]
struct ContextInfo {
    /// The path of the level that states it.
    of: String,
    text: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Agent")]
struct AgentInfo {
    name: String,
    instructions: Option<String>,
    model: String,
    capabilities: Vec<String>,
    public: bool,
    reviewer: Option<String>,
}

fn contexts(layout: &Layout, ix: RoomIx) -> Vec<ContextInfo> {
    let (atlas, network) = (layout.atlas(), layout.network());
    let community = atlas.community(ix.community);
    let levels = [
        (network.id.clone(), &network.settings),
        (format!("{}/{}", network.id, community.id), &community.settings),
        (atlas.path(ix), &atlas.room(ix).settings),
    ];
    levels.into_iter().filter_map(|(of, settings)| Some(ContextInfo { of, text: settings.context.clone()? })).collect()
}

fn agents(layout: &Layout, ix: RoomIx) -> Vec<AgentInfo> {
    let describe = |name: &str| {
        let agent = layout.atlas().agent(ix, name)?.clone();
        Some(AgentInfo {
            name: name.to_owned(),
            instructions: agent.instructions,
            model: agent.model.unwrap_or_else(|| DEFAULT_MODEL.into()),
            capabilities: agent.capabilities,
            public: agent.public,
            reviewer: agent.reviewer,
        })
    };
    layout.atlas().agent_names(ix).into_iter().filter_map(describe).collect()
}

fn live_agents(layout: &Layout, ix: RoomIx) -> Vec<LiveAgentInfo> {
    let agents = layout.atlas().live_agents(ix).into_iter().map(|(name, agent)| LiveAgentInfo {
        name: name.to_owned(),
        hz: agent.hz,
        brain: agent.brain.name().to_owned(),
        capabilities: agent.capabilities.clone(),
        intents: agent.intents.iter().map(|intent| intent.name.clone()).collect(),
    });
    agents.collect()
}

impl Service {
    pub(crate) async fn room(&self, caller: &Caller, path: &str) -> Result<RoomDetail, Problem> {
        let (layout, Level::Room(room)) = self.locate(caller, path).await? else {
            return Err(Problem::not_found("room", path).with_hint("a room's path is network/community/room"));
        };
        Ok(RoomDetail {
            room: self.describe_room(&layout, room)?,
            context: caller.is_staff().then(|| contexts(&layout, room)),
            agents: caller.is_staff().then(|| agents(&layout, room)),
            live: caller.is_staff().then(|| live_agents(&layout, room)),
        })
    }

    pub(crate) async fn rooms(
        &self,
        caller: &Caller,
        network: Option<&str>,
        paging: &Paging,
    ) -> Result<Page<RoomInfo>, Problem> {
        let layout = self.layout_named(caller, network).await?;
        let atlas = layout.atlas();
        let ids = |room: RoomIx| (atlas.community(room.community).id.as_str(), atlas.room(room).id.as_str());
        let after = paging.after(|cursor| cursor.split_once('/').map(|(a, b)| (a.to_owned(), b.to_owned())))?;
        let later = |&room: &RoomIx| after.as_ref().is_none_or(|(a, b)| ids(room) > (a.as_str(), b.as_str()));
        paging.collect(rooms(&layout).filter(later).filter(|&room| caller.may_enter(&layout, room)).map(|room| {
            let (community, id) = ids(room);
            Ok((format!("{community}/{id}"), Some(self.describe_room(&layout, room)?)))
        }))
    }

    pub(super) fn describe_room(&self, layout: &Layout, ix: RoomIx) -> Result<RoomInfo, Problem> {
        let (view, room) = (self.replica.view(), layout.atlas().room(ix));
        let placement = view.placement(layout.room_id(ix))?;
        Ok(RoomInfo {
            path: layout.atlas().path(ix),
            name: room.name.clone(),
            node: placement.map(|placement| view.node_name(placement.node)).transpose()?.flatten(),
            epoch: placement.map_or(0, |placement| placement.epoch),
            modules: layout.atlas().modules(Level::Room(ix)).collect(),
            topics: room.topics.clone(),
            audience: room.audience.clone(),
            timezone: layout.atlas().timezone(ix).to_owned(),
            expires: view.pop_up(layout.room_id(ix))?.map(|pop_up| super::timestamp(pop_up.until)),
            opening: OpeningInfo::of(layout.atlas().diary(ix), wardroom_raft::now()),
        })
    }
}
