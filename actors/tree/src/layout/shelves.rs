//! The shelves that documents lie on: which a scope names, and which a room knows.

use wardroom_space::RoomIx;
use wardroom_state::Shelf;

use super::Layout;

impl Layout {
    /// The shelf that a scope such as `acme/east` or `acme/*/repairs` names, if any room would know it.
    pub fn shelf(&self, scope: &str) -> Option<Shelf> {
        let segments: Vec<_> = scope.trim_matches('/').split('/').skip(1).collect();
        Some(match segments[..] {
            [] | ["*"] | ["*", "*"] => Shelf::Network,
            ["*", room] => self.shared_shelf(self.rooms_with_id(room).next()?),
            [community] | [community, "*"] => {
                Shelf::Community(self.numbers[self.atlas.find_community(community)?].community)
            }
            [community, room] => Shelf::Room(self.room_id(self.atlas.find_room(community, room)?).number),
            _ => return None,
        })
    }

    /// A shelf's scope, unless its place has been removed.
    pub fn scope_of(&self, shelf: &Shelf) -> Option<String> {
        match shelf {
            Shelf::Network => Some(self.network().id.clone()),
            Shelf::Community(number) | Shelf::Room(number) => self.path_of(*number),
            Shelf::EveryRoom(name) => {
                // A shelf that another has displaced is still listed, under the id that it began with.
                let id = self.id_on(name).or_else(|| name.split('/').next())?;
                Some(format!("{}/*/{id}", self.network().id))
            }
        }
    }

    /// The shelf that a room shares with the rooms of the same id in other communities.
    pub fn shared_shelf(&self, ix: RoomIx) -> Shelf {
        Shelf::EveryRoom(self.shelf_name(&self.atlas.room(ix).id).to_owned())
    }

    /// The rooms that know the [`Shelf::EveryRoom`] of this name.
    pub fn rooms_with_shelf<'a>(&'a self, name: &'a str) -> impl Iterator<Item = RoomIx> {
        self.id_on(name).into_iter().flat_map(|id| self.rooms_with_id(id))
    }

    pub(super) fn shelf_name<'a>(&'a self, id: &'a str) -> &'a str {
        self.shelf_names.get(id).map_or(id, String::as_str)
    }

    /// The id of the rooms whose shared shelf has this name.
    fn id_on<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let renamed = self.shelf_names.iter().find(|(_, its)| *its == name).map(|(id, _)| id.as_str());
        renamed.or_else(|| (self.shelf_name(name) == name && !name.contains('/')).then_some(name))
    }

    fn rooms_with_id(&self, id: &str) -> impl Iterator<Item = RoomIx> {
        self.network().communities.iter().filter_map(move |community| self.atlas.find_room(&community.id, id))
    }

    /// The shelves whose documents a room knows.
    pub(crate) fn shelves(&self, ix: RoomIx) -> [Shelf; 4] {
        let own = Shelf::Room(self.room_id(ix).number);
        [Shelf::Network, Shelf::Community(self.community_number(ix)), self.shared_shelf(ix), own]
    }
}
