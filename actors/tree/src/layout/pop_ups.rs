//! A layout with its network's pop-up rooms in it. To all but the file's own history, they are rooms like any other.

use std::collections::HashMap;
use std::sync::Arc;

use wardroom_space::Room;
use wardroom_state::{PopUp, StoreError, decode};

use super::{Layout, Numbers, places};

impl Layout {
    /// This file's layout with these rooms. It takes time in proportion to the number of rooms, and not to their maps.
    pub(crate) fn with_pop_ups(self: &Arc<Self>, revision: u64, pop_ups: Vec<PopUp>) -> Result<Self, StoreError> {
        let (mut rooms, mut numbered) = (Vec::new(), HashMap::new());
        for pop_up in pop_ups {
            if let Some(community) = self.home_for(&pop_up) {
                rooms.push((community, decode::<Room>(&pop_up.room)?));
                numbered.insert((community, pop_up.id), pop_up.number);
            }
        }
        let atlas = self.atlas.with_rooms(rooms);
        let renumber = |(at, (community, filed)): (usize, (&wardroom_space::Community, &Numbers))| {
            let mut own = filed.rooms.iter().copied();
            let is_mixed = community.rooms.len() > filed.rooms.len();
            let added = |room: &Room| is_mixed.then(|| numbered.get(&(at, room.id.clone())).copied()).flatten();
            let rooms = community.rooms.iter().filter_map(|room| added(room).or_else(|| own.next())).collect();
            Numbers { community: filed.community, rooms }
        };
        let numbers: Vec<_> = atlas.network().communities.iter().zip(&self.numbers).enumerate().map(renumber).collect();
        Ok(Self {
            id: self.id,
            version: self.version,
            filed: Some((revision, Arc::clone(self))),
            places: places(&numbers),
            atlas,
            numbers,
            workflows: self.workflows.clone(),
            schedules: self.schedules.clone(),
            stand_ins: self.stand_ins.clone(),
            shelf_names: self.shelf_names.clone(),
        })
    }

    /// The community of this file that a pop-up lies in, unless that has gone, or has a room of its own by that id.
    pub fn home_for(&self, pop_up: &PopUp) -> Option<usize> {
        let community = self.find_community(pop_up.community)?;
        self.atlas.find_room(&self.atlas.community(community).id, &pop_up.id).is_none().then_some(community)
    }

    /// The layout that the network's file describes.
    pub fn filed(self: &Arc<Self>) -> Arc<Self> {
        Arc::clone(self.filed.as_ref().map_or(self, |(_, filed)| filed))
    }

    /// A number that rises with each new version, and each pop-up that opens or closes.
    pub fn revision(&self) -> u64 {
        self.version + self.filed.as_ref().map_or(0, |(revision, _)| *revision)
    }
}
