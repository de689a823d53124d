//! What presence asks of a map: which room a point is in, and whether it is clear of the room that it was in.
//!
//! A crossing must go a margin past the border, so a fix that wanders by less changes nothing. A room too narrow to have
//! such a depth asks less of those who enter it, and as much more of those who leave, so that going back always takes
//! twice the margin.

use geo::InteriorPoint;

use super::{Atlas, Place, RoomIx};
use crate::{Area, Point};

/// The bearings at which the surroundings of a point are tried. A straight border is then found to within 2%.
const PROBES: u32 = 16;

impl Atlas {
    /// The room that routing picks by place alone.
    pub fn room_at(&self, point: Point, may_enter: &dyn Fn(RoomIx) -> bool) -> Option<RoomIx> {
        Some(self.shortlist(Place::Point(point), may_enter).ok()?.otherwise.ok()?.room)
    }

    /// Whether a point that is in `to` is far enough from `from` to have left it. None stands for outside.
    pub fn is_clear(&self, point: Point, [from, to]: [Option<RoomIx>; 2], may_enter: &dyn Fn(RoomIx) -> bool) -> bool {
        let margin = self.network().presence.margin_m;
        let depth = |room: Option<RoomIx>| {
            let area = room.and_then(|room| self.ground(room).next());
            area.map_or(margin, |area| margin.min(f64::from(area.girth_m()) / 2.0))
        };
        let reach = margin + depth(to) - depth(from);
        // A small or narrow room could lie between the probes.
        let own = from.and_then(|room| self.ground(room).next()).filter(|_| depth(from) < margin);
        if own.is_some_and(|area| !area.covers(point) && area.distance_m(point) < reach) {
            return false;
        }
        let probe = |step: u32| point.moved(360.0 * f64::from(step) / f64::from(PROBES), reach);
        reach <= 0.0 || !(0..PROBES).any(|step| self.room_at(probe(step), may_enter) == from)
    }

    /// The areas that a room lies on: its own, or its community's, or those of that community's rooms.
    fn ground(&self, ix: RoomIx) -> impl Iterator<Item = &Area> {
        let community = self.community(ix.community);
        let stated = self.room(ix).area.as_ref().or(community.area.as_ref());
        let rooms = community.rooms.iter().take_while(move |_| stated.is_none());
        stated.into_iter().chain(rooms.filter_map(|room| room.area.as_ref()))
    }

    /// Whether a point is within a room's area, whichever room it routes to.
    pub fn room_covers(&self, ix: RoomIx, point: Point) -> bool {
        self.ground(ix).any(|area| area.covers(point))
    }

    /// A point well inside a room, if that is on the map.
    pub fn inner_point(&self, ix: RoomIx) -> Option<Point> {
        let area = self.ground(ix).next()?;
        area.centre().or_else(|| {
            let polygons = area.coordinates().into_iter().map(|rings| {
                let mut rings = rings.into_iter().map(geo::LineString::from);
                geo::Polygon::new(rings.next().unwrap_or_else(geo::LineString::empty), rings.collect())
            });
            let inner = geo::MultiPolygon::from_iter(polygons).interior_point()?;
            Point::new(inner.x(), inner.y()).ok()
        })
    }
}
