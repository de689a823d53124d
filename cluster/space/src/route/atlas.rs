//! An atlas is one network with what it takes to look things up in it.
//!
//! Communities and rooms are sorted by id, so they are found by binary search, and the order of
//! indexes is the order of paths. Every piece of every area is in one grid, which finds what covers a
//! point, and in one R-tree, which finds what is nearest and stands in where the grid is crowded.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, OnceLock};

use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::directory::Listing;
use super::grid::Grid;
use super::keywords::Keywords;
use crate::area::{Bounds, union_size_m2};
use crate::ids::nfc;
use crate::{
    Agent, Area, CAPTAIN, Community, DEFAULT_AGENT, DEFAULT_MODEL, Diary, LOBBY, Level, LiveAgent, Network, Point,
    Room, Settings, captain,
};

/// The most tasks that a room runs at once, unless the file says otherwise.
const DEFAULT_MAX_TASKS: u32 = 16;

static PLAIN_AGENT: LazyLock<Agent> = LazyLock::new(Agent::default);

/// Of indexes into an atlas's pieces.
type Boxes = RTree<GeomWithData<Rectangle<[f64; 2]>, usize>>;

/// A room's position in one [`Atlas`]. It means nothing in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RoomIx {
    /// An index into [`Network::communities`].
    pub community: usize,
    /// An index into that community's [`Community::rooms`].
    pub room: usize,
}

/// An immutable index of one network, swapped whole when the network changes.
pub struct Atlas {
    network: Arc<Network>,
    pub(super) pieces: Vec<Piece>,
    pub(super) grid: Arc<Grid>,
    pub(super) tree: Arc<Boxes>,
    /// The pieces of rooms that were added to an atlas, which are in neither of those.
    pub(super) added: Option<Boxes>,
    pub(super) plans: Vec<Plan>,
    keywords: HashMap<String, Keywords>,
    /// One for each community, made by the first search for a name.
    pub(super) listings: OnceLock<Vec<Listing>>,
    /// Each Captain that is declared with no instructions. It is given the ready ones on first use.
    captains: HashMap<Level, OnceLock<Agent>>,
}

/// One piece of a community's or a room's area.
pub(super) struct Piece {
    pub(super) area: Area,
    pub(super) piece: u32,
    pub(super) community: u32,
    pub(super) bounds: Bounds,
    /// The room that it makes a candidate, if any.
    pub(super) room: Option<u32>,
    /// Whether it is part of the community's own ground, as a room is where the community states none.
    pub(super) is_ground: bool,
    /// Whether its room has no topics, and its community no room that lies everywhere.
    pub(super) is_plain: bool,
}

/// What routing needs to know of a community without walking its rooms.
pub(super) struct Plan {
    pub(super) lobby: Option<usize>,
    pub(super) site: Option<Point>,
    /// The rooms, lobby apart, that have no area and so cover the community.
    pub(super) everywhere: Vec<usize>,
    size_m2: OnceLock<f32>,
}

impl Atlas {
    /// Indexes a network.
    pub fn new(network: Arc<Network>) -> Atlas {
        Atlas::build(network, None)
    }

    /// An atlas with more rooms, each in the community at an index and under a new id. The map is not indexed again.
    ///
    /// This atlas must have come from [`Atlas::new`].
    pub fn with_rooms(&self, rooms: impl IntoIterator<Item = (usize, Room)>) -> Atlas {
        let mut communities = self.network.communities.clone();
        rooms.into_iter().for_each(|(community, room)| communities[community].rooms.push(room));
        communities.iter_mut().for_each(|community| community.rooms.sort_by(|a, b| a.id.cmp(&b.id)));
        Atlas::build(Arc::new(self.network.around(communities)), Some(self))
    }

    fn build(network: Arc<Network>, base: Option<&Atlas>) -> Atlas {
        let (mut pieces, mut plans, mut keywords) = (Vec::<Piece>::new(), Vec::new(), HashMap::new());
        // They go last, so that the others keep the indexes that the base's grid knows them by.
        let mut added = Vec::new();
        for (index, community) in network.communities.iter().enumerate() {
            let is_all_mapped = community.rooms.iter().all(|room| room.area.is_some() || room.id == LOBBY);
            let mut add = |area: &Area, room: Option<u32>, is_ground: bool, is_added: bool| {
                let (pieces, is_ground) = if is_added { (&mut added, false) } else { (&mut pieces, is_ground) };
                let is_plain =
                    is_all_mapped && room.is_none_or(|room| community.rooms[room as usize].topics.is_empty());
                pieces.extend(area.pieces().into_iter().zip(0..).map(|(bounds, piece)| Piece {
                    area: area.clone(),
                    piece,
                    community: index as u32,
                    bounds,
                    room,
                    is_ground,
                    is_plain,
                }));
            };
            community.area.iter().for_each(|area| add(area, None, true, false));
            let site = community.effective_site();
            let mut plan = Plan { lobby: None, site, everywhere: Vec::new(), size_m2: OnceLock::new() };
            for (index, room) in community.rooms.iter().enumerate() {
                let is_lobby = room.id == LOBBY;
                let is_added = base.is_some_and(|base| base.find_room(&community.id, &room.id).is_none());
                match &room.area {
                    Some(area) => add(area, (!is_lobby).then_some(index as u32), community.area.is_none(), is_added),
                    None if is_lobby => {}
                    None => plan.everywhere.push(index),
                }
                plan.lobby = plan.lobby.or(is_lobby.then_some(index));
                for topic in &room.topics {
                    if !keywords.contains_key(topic) {
                        keywords.insert(topic.clone(), Keywords::new(topic));
                    }
                }
            }
            plans.push(plan);
        }
        let is_uninstructed = |it: &Settings| it.agents.get(CAPTAIN).is_some_and(|it| it.instructions.is_none());
        let captains = network.levels().filter(|it| is_uninstructed(it.1)).map(|it| (it.0, OnceLock::new())).collect();
        let boxes = |pieces: &[Piece], first: usize| {
            let boxed = |(piece, at): (&Piece, _)| GeomWithData::new(Rectangle::from_aabb(piece.bounds), at);
            RTree::bulk_load(pieces.iter().zip(first..).map(boxed).collect())
        };
        let (grid, tree) = match base {
            Some(base) => (Arc::clone(&base.grid), Arc::clone(&base.tree)),
            None => (Arc::new(Grid::new(&pieces)), Arc::new(boxes(&pieces, 0))),
        };
        let boxes = (!added.is_empty()).then(|| boxes(&added, pieces.len()));
        pieces.append(&mut added);
        Atlas { network, pieces, grid, tree, added: boxes, plans, keywords, listings: OnceLock::new(), captains }
    }

    /// The network that it indexes.
    pub fn network(&self) -> &Arc<Network> {
        &self.network
    }

    /// Finds a community by id, however its accents are composed.
    pub fn find_community(&self, id: &str) -> Option<usize> {
        let id = nfc(id);
        self.network.communities.binary_search_by(|community| community.id.as_str().cmp(&id)).ok()
    }

    /// Finds a room by its community's id and its own.
    pub fn find_room(&self, community: &str, room: &str) -> Option<RoomIx> {
        let (community, id) = (self.find_community(community)?, nfc(room));
        let room = self.community(community).rooms.binary_search_by(|room| room.id.as_str().cmp(&id)).ok()?;
        Some(RoomIx { community, room })
    }

    /// The community at an index, which must come from this atlas.
    pub fn community(&self, ix: usize) -> &Community {
        &self.network.communities[ix]
    }

    /// The room at an index, which must come from this atlas.
    pub fn room(&self, ix: RoomIx) -> &Room {
        &self.community(ix.community).rooms[ix.room]
    }

    /// A room's `network/community/room`.
    pub fn path(&self, ix: RoomIx) -> String {
        [&*self.network.id, &self.community(ix.community).id, &self.room(ix).id].join("/")
    }

    /// The IANA time zone of the nearest level that states one, or `UTC`.
    pub fn timezone(&self, ix: RoomIx) -> &str {
        self.timezone_at(crate::Level::Room(ix))
    }

    /// The same, for any level.
    pub fn timezone_at(&self, level: crate::Level) -> &str {
        self.network.levels_from(level).find_map(|level| level.timezone.as_deref()).unwrap_or("UTC")
    }

    /// The room's opening hours, if any level states some.
    pub fn diary(&self, ix: RoomIx) -> Option<Diary<'_>> {
        Diary::of(self.levels(ix).map(Some))
    }

    /// The community's opening hours, if it or the network states some.
    pub fn community_diary(&self, ix: usize) -> Option<Diary<'_>> {
        Diary::of([None, Some(&self.community(ix).settings), Some(&self.network.settings)])
    }

    /// The most tasks that the room runs at once: what the nearest level states, or 16.
    pub fn max_tasks(&self, ix: RoomIx) -> u32 {
        self.levels(ix).into_iter().find_map(|level| level.max_tasks).unwrap_or(DEFAULT_MAX_TASKS)
    }

    /// The agent from the nearest level that declares this name.
    ///
    /// [`DEFAULT_AGENT`] always exists, and so does [`CAPTAIN`] if there is a [`DEFAULT_MODEL`]. A
    /// Captain that is declared with no instructions has the ready ones.
    pub fn agent(&self, ix: RoomIx, name: &str) -> Option<&Agent> {
        let name = nfc(name);
        let levels = [Level::Room(ix), Level::Community(ix.community), Level::Network];
        let declared = self.levels(ix).into_iter().zip(levels).find_map(|(it, at)| Some((it.agents.get(&*name)?, at)));
        match (declared, &*name) {
            (Some((agent, level)), CAPTAIN) => {
                Some(self.captains.get(&level).map_or(agent, |cell| cell.get_or_init(|| captain::instructed(agent))))
            }
            (Some((agent, _)), _) => Some(agent),
            (None, DEFAULT_AGENT) => Some(&PLAIN_AGENT),
            (None, CAPTAIN) if self.network.models.contains_key(DEFAULT_MODEL) => Some(&captain::READY),
            (None, _) => None,
        }
    }

    /// The names of a room's agents, sorted.
    pub fn agent_names(&self, ix: RoomIx) -> Vec<&str> {
        let declared = self.levels(ix).into_iter().flat_map(|level| level.agents.keys()).map(String::as_str);
        let ready = [DEFAULT_AGENT, CAPTAIN].into_iter().filter(|name| self.agent(ix, name).is_some());
        declared.chain(ready).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Whether a guest may reach one of a room's agents.
    pub fn is_open_to_guests(&self, ix: RoomIx, agent: &str) -> bool {
        self.agent(ix, agent).is_some_and(|found| agent == DEFAULT_AGENT || found.public)
    }

    /// A room's live agents, by name, each from the nearest level that declares it.
    pub fn live_agents(&self, ix: RoomIx) -> BTreeMap<&str, &Arc<LiveAgent>> {
        let mut agents = BTreeMap::new();
        self.levels(ix).into_iter().rev().for_each(|it| agents.extend(it.live.iter().map(|(name, it)| (&**name, it))));
        agents
    }

    pub(crate) fn levels(&self, ix: RoomIx) -> [&Settings; 3] {
        [&self.room(ix).settings, &self.community(ix.community).settings, &self.network.settings]
    }

    pub(super) fn keywords(&self, topic: &str) -> Option<&Keywords> {
        self.keywords.get(topic)
    }

    pub(super) fn community_size_m2(&self, ix: usize) -> f32 {
        let community = self.community(ix);
        let of_rooms = || union_size_m2(community.rooms.iter().filter_map(|room| room.area.as_ref()));
        community.area.as_ref().map_or_else(|| *self.plans[ix].size_m2.get_or_init(of_rooms), Area::size_m2)
    }

    pub(super) fn room_size_m2(&self, ix: RoomIx) -> f32 {
        self.room(ix).area.as_ref().map_or_else(|| self.community_size_m2(ix.community), Area::size_m2)
    }
}
