//! The rules that take a place to its candidate rooms, and to the room that it gets by default.
//!
//! What a key may not enter is treated as if it were not there, so it neither hides what lies under
//! it nor shows up in an answer.

use std::cmp::Ordering;
use std::collections::HashMap;

use rstar::{AABB, Envelope};

use super::atlas::Piece;
use super::reason::{Closed, Rule};
use super::{Atlas, Few, Nearest, NoRoute, Place, RoomIx, Route, Shortlist};
use crate::area::{distance_m, nearest};
use crate::{LOBBY, Outside, Point};

type MayEnter<'a> = &'a dyn Fn(RoomIx) -> bool;

/// A point's outcome, where that takes no weighing.
enum Plainly {
    /// One community covers it, and one room, which has no topics and is open to the key.
    In(RoomIx),
    Outside,
    Unsettled,
}

impl Atlas {
    /// Finds the rooms that a request at a place could go to. `may_enter` holds the key's scope and audience.
    pub fn shortlist(&self, place: Place, may_enter: &dyn Fn(RoomIx) -> bool) -> Result<Shortlist<'_>, NoRoute> {
        self.shortlist_when(place, may_enter, None)
    }

    /// As [`Atlas::shortlist`], at a time in milliseconds since 1970, which counts if the network has `prefer_open`.
    #[inline]
    pub fn shortlist_at(
        &self,
        place: Place,
        may_enter: &dyn Fn(RoomIx) -> bool,
        now_ms: u64,
    ) -> Result<Shortlist<'_>, NoRoute> {
        self.shortlist_when(place, may_enter, self.network().prefer_open.then_some(now_ms))
    }

    fn shortlist_when(&self, place: Place, may_enter: MayEnter, now_ms: Option<u64>) -> Result<Shortlist<'_>, NoRoute> {
        match place {
            Place::Point(point) if !self.pieces.is_empty() => {
                match self.plainly(point, may_enter, now_ms) {
                    Plainly::In(room) => Ok(self
                        .settled(Rule::Smallest { covering: 1, without_topics: 1, sites: 0 }.leads_to(room), Some(1))),
                    Plainly::Outside => self
                        .outside(point, may_enter)
                        .map(|route| Shortlist { is_covered: false, ..self.settled(route, Some(0)) }),
                    Plainly::Unsettled => self.at_point(point, may_enter, now_ms),
                }
            }
            Place::Point(point) if !self.within_network(point) => Err(NoRoute::Outside),
            // With no map, a location says nothing.
            Place::Point(_) | Place::Anywhere => self.anywhere(may_enter),
            Place::Community(community) => self.in_community(community, may_enter),
        }
    }

    /// What [`Atlas::at_point`] would come to where there is nothing to choose between, in a fraction of its time.
    fn plainly(&self, point: Point, may_enter: MayEnter, now_ms: Option<u64>) -> Plainly {
        const NONE: u32 = u32::MAX;
        let (mut community, mut room, mut is_ground, mut is_plain) = (NONE, NONE, false, now_ms.is_none());
        // Which pieces come is as good as random, so this is written to need no branch.
        self.each_covering(point, |piece| {
            let its_room = piece.room.unwrap_or(NONE);
            is_plain &= piece.is_plain & ((community == NONE) | (community == piece.community));
            is_plain &= (room == NONE) | (its_room == NONE) | (room == its_room);
            (community, room, is_ground) = (piece.community, room.min(its_room), is_ground | piece.is_ground);
        });
        let found = RoomIx { community: community as usize, room: room as usize };
        match community {
            NONE => Plainly::Outside,
            _ if is_plain && is_ground && room != NONE && may_enter(found) => Plainly::In(found),
            _ => Plainly::Unsettled,
        }
    }

    /// A shortlist that no text can change. It covers the place if that is a point.
    fn settled(&self, route: Route, covering: Option<usize>) -> Shortlist<'_> {
        let (topical, is_covered) = (Few::new(), covering.is_some());
        Shortlist { atlas: self, topical, covering, is_covered, closed: Closed::None, otherwise: Ok(route) }
    }

    #[inline(never)]
    pub(super) fn at_point(
        &self,
        point: Point,
        may_enter: MayEnter,
        now_ms: Option<u64>,
    ) -> Result<Shortlist<'_>, NoRoute> {
        let (mut communities, mut rooms) = self.covering(point);
        let is_covered = !communities.is_empty();
        rooms.retain(|room| may_enter(*room));
        communities.retain(|&mut community| {
            rooms.iter().any(|room| room.community == community) || self.open_lobby(community, may_enter).is_some()
        });
        let closed = now_ms.map_or(Closed::None, |now_ms| self.pass_over_closed(&mut communities, &mut rooms, now_ms));

        let site_of = |community: usize| Some((self.plans[community].site?, community));
        let sites: Few<(Point, usize)> = communities.iter().filter_map(|&community| site_of(community)).collect();
        let away = |site: &(Point, usize)| distance_m(site.0.coord(), point.coord());
        let nearest = sites.iter().min_by(|a, b| away(a).total_cmp(&away(b))).map(|site| site.1);
        let is_farther = |community: usize| Some(community) != nearest && sites.iter().any(|site| site.1 == community);
        rooms.retain(|room| !is_farther(room.community));
        communities.retain(|community| !is_farther(*community));

        rooms.sort_unstable_by(|a, b| self.smaller_first(*a, *b));
        let (covering, topical) = (rooms.len(), self.with_topics(&rooms));
        let lobby = || {
            let topical = topical.len();
            if let Some(lobby) = nearest.and_then(|community| self.open_lobby(community, may_enter)) {
                return Some(Rule::NearestLobby { sites: sites.len(), topical }.leads_to(lobby));
            }
            let lobbies = communities.iter().filter_map(|&community| self.open_lobby(community, may_enter));
            let size = |lobby: &RoomIx| self.community_size_m2(lobby.community);
            let smallest = lobbies.min_by(|a, b| size(a).total_cmp(&size(b)))?;
            Some(Rule::SmallestLobby { communities: communities.len(), topical }.leads_to(smallest))
        };
        let otherwise = if let Some(&room) = rooms.iter().find(|room| self.room(**room).topics.is_empty()) {
            let sites = if Some(room.community) == nearest && sites.len() > 1 { sites.len() } else { 0 };
            Ok(Rule::Smallest { covering, without_topics: covering - topical.len(), sites }.leads_to(room))
        } else if is_covered {
            lobby().or_else(|| Some(Rule::LobbyClosed.leads_to(*rooms.first()?))).ok_or(NoRoute::Forbidden)
        } else {
            self.outside(point, may_enter)
        };
        match otherwise {
            Err(no_route) if topical.is_empty() => Err(no_route),
            otherwise => {
                Ok(Shortlist { atlas: self, topical, covering: Some(covering), is_covered, closed, otherwise })
            }
        }
    }

    /// Drops the closed communities with their rooms, unless all are closed. One that states no hours counts as open.
    fn pass_over_closed(&self, communities: &mut Few<usize>, rooms: &mut Few<RoomIx>, now_ms: u64) -> Closed {
        let is_closed = |&community: &usize| self.community_diary(community).is_some_and(|it| !it.is_open(now_ms));
        let closed: Few<usize> = communities.iter().copied().filter(is_closed).collect();
        match closed.len() {
            0 => Closed::None,
            count if count == communities.len() => Closed::All,
            count => {
                communities.retain(|community| !closed.contains(community));
                rooms.retain(|room| !closed.contains(&room.community));
                Closed::PassedOver(count)
            }
        }
    }

    /// Calls `each` with every piece that covers a point.
    #[inline]
    pub(super) fn each_covering<'a>(&'a self, point: Point, mut each: impl FnMut(&'a Piece)) {
        let mut try_piece = |at: usize, is_sure: bool| {
            let piece = &self.pieces[at];
            let may_cover = || point.has_other_names() || piece.bounds.contains_point(&[point.lon(), point.lat()]);
            if is_sure || (may_cover() && piece.area.piece_covers(piece.piece as usize, point)) {
                each(piece);
            }
        };
        let listed = self.grid.near(point);
        listed.into_iter().flatten().for_each(|it| try_piece(it.piece(), it.covers_all()));
        for boxes in [listed.is_none().then_some(&*self.tree), self.added.as_ref()].into_iter().flatten() {
            let [west, east] = if point.has_other_names() { [-180.0, 180.0] } else { [point.lon(); 2] };
            let window = AABB::from_corners([west, point.lat()], [east, point.lat()]);
            boxes.locate_in_envelope_intersecting(window).for_each(|found| try_piece(found.data, false));
        }
    }

    /// The communities, in order, and the rooms other than lobbies that cover a point.
    pub(super) fn covering(&self, point: Point) -> (Few<usize>, Few<RoomIx>) {
        let (mut communities, mut rooms) = (Few::new(), Few::new());
        self.each_covering(point, |piece| {
            let community = piece.community as usize;
            communities.extend(piece.is_ground.then_some(community));
            rooms.extend(piece.room.map(|room| RoomIx { community, room: room as usize }));
        });
        communities.sort_unstable();
        communities.dedup();
        rooms.sort_unstable();
        rooms.dedup();
        for &community in &communities {
            rooms.extend(self.plans[community].everywhere.iter().map(|&room| RoomIx { community, room }));
        }
        (communities, rooms)
    }

    #[inline]
    fn outside(&self, point: Point, may_enter: MayEnter) -> Result<Route, NoRoute> {
        let takes_it = self.network().outside == Outside::Nearest && self.within_network(point);
        let (distance_m, door) =
            takes_it.then(|| self.nearest_door(point, may_enter)).flatten().ok_or(NoRoute::Outside)?;
        Ok(Rule::Outside { distance_m }.leads_to(door))
    }

    /// For a point that is outside, the nearest community in which the key may enter a room.
    pub fn nearest(&self, point: Point, may_enter: &dyn Fn(RoomIx) -> bool) -> Option<Nearest> {
        let (distance_m, door) = self.nearest_door(point, may_enter)?;
        let community = self.community(door.community);
        Some(Nearest { id: community.id.clone(), name: community.name.clone(), distance_m })
    }

    fn nearest_door(&self, point: Point, may_enter: MayEnter) -> Option<(f64, RoomIx)> {
        // A community may have many pieces, and finding that it is closed takes a walk of its rooms.
        let mut doors: HashMap<usize, Option<RoomIx>> = HashMap::new();
        nearest(&self.tree, point.coord(), |found| {
            let piece = Some(&self.pieces[found.data]).filter(|piece| piece.is_ground)?;
            let community = piece.community as usize;
            let door = self
                .open_lobby(community, may_enter)
                .or_else(|| *doors.entry(community).or_insert_with(|| self.open_rooms(community, may_enter).next()))?;
            Some((piece.area.piece_distance_m(piece.piece as usize, point), door))
        })
    }

    fn in_community(&self, community: usize, may_enter: MayEnter) -> Result<Shortlist<'_>, NoRoute> {
        let mut rooms: Few<RoomIx> = self.open_rooms(community, may_enter).collect();
        let route = match self.open_lobby(community, may_enter) {
            Some(lobby) => Rule::CommunityLobby.leads_to(lobby),
            None => {
                let has_topics = |room: RoomIx| !self.room(room).topics.is_empty();
                let order =
                    |a: &RoomIx, b: &RoomIx| has_topics(*a).cmp(&has_topics(*b)).then(self.smaller_first(*a, *b));
                Rule::LobbyClosed.leads_to(rooms.iter().copied().min_by(order).ok_or(NoRoute::Forbidden)?)
            }
        };
        rooms = self.with_topics(&rooms);
        rooms.sort_unstable_by(|a, b| self.smaller_first(*a, *b));
        Ok(Shortlist { topical: rooms, ..self.settled(route, None) })
    }

    fn anywhere(&self, may_enter: MayEnter) -> Result<Shortlist<'_>, NoRoute> {
        let settled = |route| Ok(self.settled(route, None));
        let default = self.network().default_room.as_ref().and_then(|path| path.split_once('/'));
        if let Some(room) =
            default.and_then(|(community, room)| self.find_room(community, room)).filter(|it| may_enter(*it))
        {
            return settled(Rule::DefaultRoom.leads_to(room));
        }
        let mut open =
            (0..self.plans.len()).filter(|&community| self.open_rooms(community, may_enter).next().is_some());
        let community = open.next().ok_or(NoRoute::Forbidden)?;
        if open.next().is_some() {
            return Err(NoRoute::PlaceNeeded);
        }
        match *self.open_rooms(community, may_enter).take(3).collect::<Few<_>>() {
            [room] => settled(Rule::OnlyRoomOfKey.leads_to(room)),
            [lobby, room] | [room, lobby] if self.room(lobby).id == LOBBY => settled(Rule::OnlyRoom.leads_to(room)),
            _ => self.in_community(community, may_enter),
        }
    }

    fn within_network(&self, point: Point) -> bool {
        self.network().area.as_ref().is_none_or(|area| area.covers(point))
    }

    fn open_lobby(&self, community: usize, may_enter: MayEnter) -> Option<RoomIx> {
        Some(RoomIx { community, room: self.plans[community].lobby? }).filter(|lobby| may_enter(*lobby))
    }

    pub(super) fn open_rooms(&self, community: usize, may_enter: MayEnter) -> impl Iterator<Item = RoomIx> {
        let rooms = (0..self.community(community).rooms.len()).map(move |room| RoomIx { community, room });
        rooms.filter(move |room| may_enter(*room))
    }

    fn with_topics(&self, rooms: &[RoomIx]) -> Few<RoomIx> {
        rooms.iter().copied().filter(|room| !self.room(*room).topics.is_empty()).collect()
    }

    fn smaller_first(&self, a: RoomIx, b: RoomIx) -> Ordering {
        self.room_size_m2(a).total_cmp(&self.room_size_m2(b)).then(a.cmp(&b))
    }
}
