//! Works out a network's next version: which places keep their numbers, and what follows them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use wardroom_space::{Level, Lineage, Network, RoomIx};
use wardroom_state::{FlowVersion, NetworkId, PlaceNumber};

use super::{Layout, Numbers, Scheduled, Stored};

/// A network's next version, before it is committed. Making one takes time in proportion to the map.
pub struct Draft {
    /// The version as it will be.
    pub layout: Arc<Layout>,
    /// What to upload.
    pub bytes: Vec<u8>,
    /// The first number that it leaves unused.
    pub next_place: PlaceNumber,
    /// The communities and rooms that it no longer has.
    pub removed: Vec<PlaceNumber>,
    /// Whether any budget or model differs, so that a call which did not fit may now.
    pub budgets_changed: bool,
    /// Which of its places continue which of the last version's.
    pub lineage: Lineage,
}

impl Draft {
    /// The version that a file describes, unless its `was` keys are unclear.
    pub fn new(
        id: NetworkId,
        network: Arc<Network>,
        old: Option<&Layout>,
        next_place: PlaceNumber,
    ) -> Result<Self, String> {
        let lineage = Lineage::stated(old.map(Layout::network), &network)?;
        Ok(Self::number(id, network, old, None, lineage, next_place))
    }

    /// A version that equals the earlier one `target`. A place that has been renamed since takes its old id back.
    pub fn restoring(target: &Layout, old: &Layout, next_place: PlaceNumber) -> Self {
        let lineage = Lineage::marked((old.network(), |at| old.marks(at)), (target.network(), |at| target.marks(at)));
        Self::number(old.id, Arc::clone(target.atlas.network()), Some(old), Some(target), lineage, next_place)
    }

    fn number(
        id: NetworkId,
        network: Arc<Network>,
        old: Option<&Layout>,
        target: Option<&Layout>,
        lineage: Lineage,
        mut next_place: PlaceNumber,
    ) -> Self {
        let mut stand_ins = BTreeMap::new();
        let mut number = |level: Level, before: Option<Level>| {
            let kept = old.zip(before).map(|(old, before)| old.marks(before));
            let [number, first] = kept.unwrap_or_else(|| {
                next_place.0 += 1;
                [next_place.0 - 1; 2]
            });
            let first = target.map_or(first, |target| target.marks(level)[1]);
            stand_ins.extend((first != number).then_some((PlaceNumber(number), PlaceNumber(first))));
            PlaceNumber(number)
        };
        let mut numbers = Vec::with_capacity(network.communities.len());
        for (community, it) in network.communities.iter().enumerate() {
            let rooms = (0..it.rooms.len()).map(|room| RoomIx { community, room });
            numbers.push(Numbers {
                community: number(Level::Community(community), lineage.community(community).map(Level::Community)),
                rooms: rooms.map(|ix| number(Level::Room(ix), lineage.room(ix).map(Level::Room))).collect(),
            });
        }
        let workflows =
            network.workflows.iter().map(|(name, workflow)| (name.clone(), FlowVersion::of(workflow))).collect();
        let shelf_names = old.map(|old| shelf_names(old, &network, &lineage)).unwrap_or_default();
        let mut stored = Stored { network, numbers, workflows, schedules: BTreeMap::new(), stand_ins, shelf_names };
        let mut layout = Layout::new(id, old.map_or(0, Layout::version) + 1, stored.clone());
        // A schedule whose times have changed starts from now, and so makes up for nothing under the new ones.
        let earlier: HashMap<_, _> =
            old.into_iter().flat_map(Layout::schedules).map(|it| (it.key.clone(), it)).collect();
        let since = |it: Scheduled<'_>| {
            let same =
                earlier.get(&it.key).filter(|old| (&old.schedule.cron, old.zone) == (&it.schedule.cron, it.zone));
            (it.key, same.map_or_else(wardroom_raft::now, |old| old.since))
        };
        stored.schedules = layout.schedules().map(since).collect();
        let bytes = wardroom_state::encode(&stored);
        layout.schedules = stored.schedules;
        let old_places =
            old.into_iter().flat_map(|old| &old.numbers).flat_map(|it| it.rooms.iter().chain([&it.community]));
        let removed = old_places.copied().filter(|number| !layout.places.contains_key(number)).collect();
        let same = |old: &Layout| old.budgets().eq(layout.budgets()) && old.network().models == layout.network().models;
        let budgets_changed = !old.is_some_and(same);
        Self { layout: Arc::new(layout), bytes, next_place, removed, budgets_changed, lineage }
    }
}

impl Layout {
    /// A place's number, and that of the first place that it stands in for.
    fn marks(&self, level: Level) -> [u32; 2] {
        let number = match level {
            Level::Network => unreachable!("a lineage pairs only communities and rooms"),
            Level::Community(community) => self.numbers[community].community,
            Level::Room(room) => self.room_id(room).number,
        };
        [number.0, self.stand_ins.get(&number).unwrap_or(&number).0]
    }
}

/// Hands the shelf of `*/ID` on to a new id, where exactly the rooms that had the one now have the other.
fn shelf_names(old: &Layout, network: &Network, lineage: &Lineage) -> BTreeMap<String, String> {
    let mut ids = BTreeSet::new();
    for (community, it) in network.communities.iter().enumerate() {
        for (room, it) in it.rooms.iter().enumerate() {
            ids.extend(lineage.room(RoomIx { community, room }).map(|before| (&old.atlas.room(before).id, &it.id)));
        }
    }
    let is_only = |(from, to): &(&String, &String)| ids.iter().filter(|it| it.0 == *from || it.1 == *to).count() == 1;
    let moves: Vec<_> = ids.iter().copied().filter(|(from, to)| from != to).filter(is_only).collect();
    let mut names = old.shelf_names.clone();
    // No id has a `/`, so these names are new, and a room that takes an old id finds an empty shelf.
    names.extend(moves.iter().map(|&(from, _)| (from.clone(), format!("{from}/{}", old.version))));
    names.extend(moves.iter().map(|&(from, to)| (to.clone(), old.shelf_name(from).to_owned())));
    names
}
