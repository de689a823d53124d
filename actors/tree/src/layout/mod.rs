//! One version of a network, with the numbers that records know its communities and rooms by.
//!
//! A place keeps its number for as long as it stays in the file, under any id. A path that comes back gets a new one.

mod draft;
mod pop_ups;
mod shelves;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_space::{Atlas, Budget, Level, Network, Recall, RoomIx, Schedule, Timetable};
use wardroom_state::{
    Brief, Door, Flow, FlowVersion, KeyId, NetworkId, Origin, Owner, PlaceNumber, RoomId, Scope, StoreError, Time,
};
use wardroom_telemetry::Trace;

pub use self::draft::Draft;

/// What a network's blob holds.
#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    network: Arc<Network>,
    /// In the order of the network's communities and rooms.
    numbers: Vec<Numbers>,
    /// The version of each workflow, by its name.
    workflows: BTreeMap<String, FlowVersion>,
    /// When each schedule got its present times, by its key.
    schedules: BTreeMap<String, Time>,
    /// For each place that a rollback brought back, the number that it first had, so that a later one knows it.
    stand_ins: BTreeMap<PlaceNumber, PlaceNumber>,
    /// The name of the shelf that the rooms with an id share, where a rename has made it other than that id.
    shelf_names: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Numbers {
    community: PlaceNumber,
    rooms: Vec<PlaceNumber>,
}

#[derive(Clone, Copy)]
enum Place {
    Community(usize),
    Room(RoomIx),
}

fn places(numbers: &[Numbers]) -> HashMap<PlaceNumber, Place> {
    let mut places = HashMap::new();
    for (community, numbers) in numbers.iter().enumerate() {
        places.insert(numbers.community, Place::Community(community));
        let rooms = numbers.rooms.iter().enumerate();
        places.extend(rooms.map(|(room, &number)| (number, Place::Room(RoomIx { community, room }))));
    }
    places
}

/// An immutable version of a network, indexed for routing.
pub struct Layout {
    id: NetworkId,
    version: u64,
    atlas: Atlas,
    /// If it has had pop-up rooms: their revision, and the layout that is only the file's.
    filed: Option<(u64, Arc<Layout>)>,
    numbers: Vec<Numbers>,
    places: HashMap<PlaceNumber, Place>,
    workflows: BTreeMap<String, FlowVersion>,
    schedules: BTreeMap<String, Time>,
    stand_ins: BTreeMap<PlaceNumber, PlaceNumber>,
    shelf_names: BTreeMap<String, String>,
}

/// One of a network's schedules.
pub struct Scheduled<'a> {
    /// What the state knows it by: the number of its level, and its name.
    pub key: String,
    /// Its name.
    pub name: &'a str,
    /// What the file says.
    pub schedule: &'a Schedule,
    /// Where its tasks are made.
    pub room: RoomIx,
    /// That room's time zone.
    pub zone: &'a str,
    /// It does not fire for any time up to this.
    pub(crate) since: Time,
}

impl Scheduled<'_> {
    /// The times at which it fires.
    pub fn timetable(&self) -> Option<Timetable> {
        Timetable::new(&self.schedule.cron, self.zone).ok()
    }
}

impl Layout {
    fn new(id: NetworkId, version: u64, stored: Stored) -> Self {
        let Stored { network, numbers, workflows, schedules, stand_ins, shelf_names } = stored;
        let places = places(&numbers);
        Self {
            id,
            version,
            atlas: Atlas::new(network),
            filed: None,
            numbers,
            places,
            workflows,
            schedules,
            stand_ins,
            shelf_names,
        }
    }

    /// Reads a version's blob. This takes time in proportion to the map.
    pub fn decode(id: NetworkId, version: u64, bytes: &[u8]) -> Result<Self, StoreError> {
        Ok(Self::new(id, version, wardroom_state::decode(bytes)?))
    }

    /// The network's identity.
    pub fn id(&self) -> NetworkId {
        self.id
    }

    /// Which version this is.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The routing index.
    pub fn atlas(&self) -> &Atlas {
        &self.atlas
    }

    /// The network's settings and places.
    pub fn network(&self) -> &Network {
        self.atlas.network()
    }

    /// A room's identity.
    pub fn room_id(&self, ix: RoomIx) -> RoomId {
        RoomId { network: self.id, number: self.numbers[ix.community].rooms[ix.room] }
    }

    /// The scope of just this community.
    pub fn community_scope(&self, community: usize) -> Scope {
        Scope::Community(self.id, self.numbers[community].community)
    }

    /// The scope of just this room.
    pub fn room_scope(&self, ix: RoomIx) -> Scope {
        Scope::Room(self.id, self.community_number(ix), self.room_id(ix).number)
    }

    /// The scope of just this level.
    pub fn level_scope(&self, level: Level) -> Scope {
        match level {
            Level::Network => Scope::Network(self.id),
            Level::Community(community) => self.community_scope(community),
            Level::Room(room) => self.room_scope(room),
        }
    }

    /// The level that a scope in this network names, unless it has been removed.
    pub fn find_level(&self, scope: Scope) -> Option<Level> {
        match scope {
            Scope::Cluster | Scope::Network(_) => Some(Level::Network),
            Scope::Community(_, community) => self.find_community(community).map(Level::Community),
            Scope::Room(_, _, room) => self.find_room(room).map(Level::Room),
        }
    }

    /// The rooms at or below a level, in order.
    pub fn rooms_under(&self, level: Level) -> impl Iterator<Item = RoomIx> {
        let (communities, only) = match level {
            Level::Network => (0..self.numbers.len(), None),
            Level::Community(community) => (community..community + 1, None),
            Level::Room(RoomIx { community, room }) => (community..community + 1, Some(room..room + 1)),
        };
        communities.flat_map(move |community| {
            only.clone().unwrap_or(0..self.numbers[community].rooms.len()).map(move |room| RoomIx { community, room })
        })
    }

    pub(crate) fn door(&self, ix: RoomIx) -> Door {
        Door {
            path: self.atlas.path(ix),
            community: self.community_number(ix),
            audience: self.atlas.room(ix).audience.clone(),
        }
    }

    /// For work that runs for the network itself, and not for the key that applied the file, which may well expire.
    pub(crate) fn own_origin(&self, room: RoomIx, agent: &str, owner: Owner, trace: &Trace) -> Origin {
        Origin {
            room: self.room_id(room),
            path: self.atlas.path(room),
            agent: agent.to_owned(),
            key: KeyId::ROOT,
            owner,
            conversation: None,
            traceparent: trace.traceparent(),
            tracestate: trace.tracestate(),
            rehearsal: None,
        }
    }

    /// The version of a workflow.
    pub fn workflow_version(&self, name: &str) -> Option<FlowVersion> {
        self.workflows.get(name).copied()
    }

    /// The brief of a task that runs this version of a workflow. The caller has checked the input.
    pub fn brief(&self, workflow: &str, input: Value) -> Option<Brief> {
        let flow = Flow { name: workflow.to_owned(), version: self.workflow_version(workflow)?, input };
        Some(Brief { goal: format!("Run the workflow {workflow}."), flow: Some(flow), ..Brief::default() })
    }

    /// Every schedule.
    pub fn schedules(&self) -> impl Iterator<Item = Scheduled<'_>> {
        self.network().schedules().filter_map(|(level, name, schedule)| {
            let key = match level {
                Level::Network => format!("/{name}"),
                Level::Community(community) => format!("{}/{name}", self.numbers[community].community.0),
                Level::Room(room) => format!("{}/{name}", self.room_id(room).number.0),
            };
            let (room, since) = (self.network().room_of(level, schedule).ok()?, self.schedules.get(&key).copied());
            Some(Scheduled {
                key,
                name,
                schedule,
                room,
                zone: self.atlas.timezone(room),
                since: since.unwrap_or_default(),
            })
        })
    }

    /// Every budget, with its community's or room's number.
    fn budgets(&self) -> impl Iterator<Item = (Option<PlaceNumber>, Budget)> {
        let places = self.network().communities.iter().zip(&self.numbers).flat_map(|(community, numbers)| {
            let rooms = community.rooms.iter().map(|room| &room.settings).zip(&numbers.rooms);
            rooms.chain([(&community.settings, &numbers.community)]).map(|(settings, &number)| (Some(number), settings))
        });
        places.chain([(None, &self.network().settings)]).filter_map(|(place, settings)| Some((place, settings.budget?)))
    }

    /// The number of the community at this index.
    pub fn number_of_community(&self, community: usize) -> PlaceNumber {
        self.numbers[community].community
    }

    pub(crate) fn community_number(&self, ix: RoomIx) -> PlaceNumber {
        self.number_of_community(ix.community)
    }

    /// The room with this number, unless it has been removed.
    pub fn find_room(&self, number: PlaceNumber) -> Option<RoomIx> {
        match self.places.get(&number)? {
            Place::Room(ix) => Some(*ix),
            Place::Community(_) => None,
        }
    }

    /// The community with this number, unless it has been removed.
    pub fn find_community(&self, number: PlaceNumber) -> Option<usize> {
        match self.places.get(&number)? {
            Place::Community(ix) => Some(*ix),
            Place::Room(_) => None,
        }
    }

    /// The path of the community or room with this number, unless it has been removed.
    pub fn path_of(&self, number: PlaceNumber) -> Option<String> {
        Some(match *self.places.get(&number)? {
            Place::Community(ix) => format!("{}/{}", self.network().id, self.atlas.community(ix).id),
            Place::Room(ix) => self.atlas.path(ix),
        })
    }

    /// How much of what it knows a room puts into a prompt.
    pub fn recall(&self, ix: RoomIx) -> Recall {
        let levels =
            [&self.atlas.room(ix).settings, &self.atlas.community(ix.community).settings, &self.network().settings];
        levels.into_iter().find_map(|settings| settings.recall).unwrap_or_default()
    }
}
