//! The three levels at which a network declares things.

use crate::{DEFAULT_AGENT, LiveAgent, Network, RoomIx, Settings};

/// Where in a network something is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// At the top.
    Network,
    /// In the community at this place in the list.
    Community(usize),
    /// In a room.
    Room(RoomIx),
}

impl Network {
    /// Every live agent that is declared, with its level and name.
    pub fn live_agents(&self) -> impl Iterator<Item = (Level, &String, &LiveAgent)> {
        self.levels().flat_map(|(level, settings)| settings.live.iter().map(move |(name, it)| (level, name, &**it)))
    }

    pub(crate) fn levels(&self) -> impl Iterator<Item = (Level, &Settings)> {
        let below = self.communities.iter().enumerate().flat_map(|(community, found)| {
            let rooms = found.rooms.iter().enumerate();
            let rooms = rooms.map(move |(room, found)| (Level::Room(RoomIx { community, room }), &found.settings));
            [(Level::Community(community), &found.settings)].into_iter().chain(rooms)
        });
        [(Level::Network, &self.settings)].into_iter().chain(below)
    }

    /// Whether a level, or one above it, has an agent of this name.
    pub(crate) fn declares(&self, level: Level, agent: &str) -> bool {
        agent == DEFAULT_AGENT || self.levels_from(level).any(|settings| settings.agents.contains_key(agent))
    }

    /// A level's settings, and then those of the levels above it.
    pub(crate) fn levels_from(&self, level: Level) -> impl Iterator<Item = &Settings> {
        let (community, room) = match level {
            Level::Network => (None, None),
            Level::Community(community) => (Some(&self.communities[community]), None),
            Level::Room(RoomIx { community, room }) => (Some(&self.communities[community]), Some(room)),
        };
        let room = community.zip(room).map(|(community, room)| &community.rooms[room].settings);
        room.into_iter().chain(community.map(|it| &it.settings)).chain([&self.settings])
    }

    /// A level's path.
    pub fn path_of(&self, level: Level) -> String {
        match level {
            Level::Network => self.id.clone(),
            Level::Community(community) => format!("{}/{}", self.id, self.communities[community].id),
            Level::Room(RoomIx { community, room }) => {
                format!("{}/{}", self.path_of(Level::Community(community)), self.communities[community].rooms[room].id)
            }
        }
    }
}
