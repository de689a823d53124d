//! Reads communities and rooms, and finds a community for each room that is listed outside one.

use std::collections::{BTreeMap, HashMap, HashSet};

use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::drafts::{Draft, merge, read_drafts, refuse_repeat};
use super::fields::{Field, Keys};
use super::knowledge::read_knowledge;
use super::maps::read_site;
use super::problems::quote;
use super::renames::{check_claims, read_room_was, read_was};
use super::settings::read_settings;
use crate::{Area, Community, LOBBY, Room};

/// Overlaps this close to each other are equal, but for the polygon that stands in for a circle.
const TIE: f64 = 1e-3;

/// Reads the network's `communities` and `rooms`.
pub(super) fn read_communities(keys: &mut Keys) -> Vec<Community> {
    let drafts = merge(read_drafts(keys.take("communities")));
    let (mut communities, mut rooms): (Vec<Community>, Vec<Vec<Draft>>) =
        drafts.into_iter().map(read_community).unzip();
    let loose = apply_overrides(read_drafts(keys.take("rooms")));
    if communities.is_empty() {
        communities.push(Community::home());
        rooms.push(Vec::new());
    }
    if !loose.is_empty() {
        join(loose, &communities, &mut rooms);
    }
    for (community, drafts) in communities.iter_mut().zip(rooms) {
        community.rooms = merge(drafts).into_iter().map(|draft| read_room(draft, Some(&community.id))).collect();
        if let Err(at) = community.rooms.binary_search_by(|room| room.id.as_str().cmp(LOBBY)) {
            keys.reader.count_entry(keys.line);
            community.rooms.insert(at, Room::lobby());
        }
    }
    check_claims(&communities, keys.reader);
    communities
}

/// A community that has no rooms yet, and the drafts of those listed under it.
fn read_community(draft: Draft<'_>) -> (Community, Vec<Draft<'_>>) {
    let Draft { id, name, area, mut keys, .. } = draft;
    keys.reader.count_area(area.as_ref(), keys.line);
    let mut rooms = read_drafts(keys.take("rooms"));
    if let Some(area) = &area {
        let written: HashSet<String> = rooms.iter().filter(|it| it.is_written()).map(|it| it.id.clone()).collect();
        rooms.retain(|room| {
            let stays = written.contains(&room.id) || room.area.as_ref().is_none_or(|it| it.overlap_m2(area) > 0.0);
            if !stays {
                keys.reader.warn(room.keys.line, format!("skipped {}: it lies outside {}", room.label(), quote(&id)));
            }
            stays
        });
    }
    let community = Community {
        name: name.unwrap_or_else(|| id.clone()),
        was: keys.read("was", |was| read_was(was, &id)),
        id,
        area,
        site: keys.read("site", read_site),
        settings: read_settings(&mut keys),
        rooms: Vec::new(),
    };
    read_knowledge(&mut keys, &[&community.id]);
    keys.finish();
    (community, rooms)
}

/// A room that has no `community` is read only for its mistakes.
fn read_room(draft: Draft, community: Option<&str>) -> Room {
    let Draft { id, name, area, mut keys, .. } = draft;
    keys.reader.count_area(area.as_ref(), keys.line);
    let room = Room {
        name: name.unwrap_or_else(|| id.clone()),
        area,
        topics: keys
            .read("topics", |topics| match topics.list_of(read_topic) {
                listed if id == LOBBY && !listed.is_empty() => {
                    topics.refuse("cannot be given to a lobby, which takes what matches no topic")
                }
                listed => Some(listed),
            })
            .unwrap_or_default(),
        // A blank audience must not be dropped, since that could open the room to everyone.
        audience: keys.words("audience"),
        settings: read_settings(&mut keys),
        was: keys.read("was", |was| read_room_was(was, &id)),
        id,
    };
    match community {
        Some(community) => read_knowledge(&mut keys, &[community, &room.id]),
        None => _ = keys.take("knowledge"),
    }
    keys.finish();
    room
}

/// A room that loses its topics takes any request, so only a gap in a feature's properties may leave one blank.
fn read_topic(field: &Field) -> Option<String> {
    field.warn_if_cut();
    if field.scope.is_some() { field.label() } else { field.word() }
}

/// Applies written entries to the features of the same id, whichever communities those will join.
fn apply_overrides(drafts: Vec<Draft<'_>>) -> Vec<Draft<'_>> {
    let (written, mut rooms): (Vec<Draft>, Vec<Draft>) = drafts.into_iter().partition(Draft::is_written);
    let made: HashSet<&str> = rooms.iter().map(|room| room.id.as_str()).collect();
    let (overriding, plain): (Vec<Draft>, Vec<Draft>) =
        written.into_iter().partition(|it| made.contains(it.id.as_str()));
    let mut overrides = HashMap::new();
    for draft in &overriding {
        if let Some(first) = overrides.insert(&draft.id, draft) {
            refuse_repeat(first, draft);
        }
    }
    for room in &mut rooms {
        if let Some(written) = overrides.get(&room.id) {
            room.override_with(written);
        }
    }
    rooms.extend(plain);
    rooms
}

/// Adds each loose room to the drafts of the community that it overlaps most.
fn join<'a>(loose: Vec<Draft<'a>>, communities: &[Community], rooms: &mut [Vec<Draft<'a>>]) {
    let mut ground: Vec<(usize, Area)> = Vec::new();
    for (index, community) in communities.iter().enumerate() {
        match &community.area {
            Some(area) => ground.push((index, area.clone())),
            None => ground.extend(rooms[index].iter().filter_map(|room| Some((index, room.area.clone()?)))),
        }
    }
    let pieces = ground.iter().enumerate().flat_map(|(index, (_, area))| {
        area.pieces().into_iter().map(move |piece| GeomWithData::new(Rectangle::from_aabb(piece), index))
    });
    let pieces = RTree::bulk_load(pieces.collect());

    let best_for = |area: &Area| {
        let near = area.pieces().into_iter().flat_map(|piece| pieces.locate_in_envelope_intersecting(piece));
        let mut near: Vec<usize> = near.map(|piece| piece.data).collect();
        near.sort_unstable();
        near.dedup();
        let mut overlaps: BTreeMap<usize, f64> = BTreeMap::new();
        for (community, theirs) in near.into_iter().map(|index| &ground[index]) {
            *overlaps.entry(*community).or_default() += area.overlap_m2(theirs);
        }
        let most = overlaps.values().copied().fold(0.0, f64::max);
        let tied = overlaps.into_iter().filter(|&(_, overlap)| overlap > most * (1.0 - TIE)).map(|(index, _)| index);
        // As in routing, the nearest site decides, and then the smaller community.
        let rank = |index: usize| {
            let community = &communities[index];
            let distance_m = community.effective_site().map_or(f64::MAX, |site| area.distance_from_middle_m(site));
            (distance_m, community.area.as_ref().map_or(f32::MAX, Area::size_m2))
        };
        tied.reduce(|best, other| if rank(other) < rank(best) { other } else { best })
    };

    for room in loose {
        let community = match &room.area {
            _ if communities.len() == 1 && communities[0].area.is_none() => Ok(0),
            Some(area) => best_for(area).ok_or("it overlaps no community"),
            None if communities.len() == 1 => Ok(0),
            None => Err("it has no area to place it by; give it one, or list it under a community"),
        };
        match community {
            Ok(community) => rooms[community].push(room),
            Err(cause) => {
                let what = if room.is_written() { "the room " } else { "" };
                room.keys.reader.warn(room.keys.line, format!("skipped {what}{}: {cause}", room.label()));
                if room.is_written() {
                    // A mistyped `area` is the likely cause, and reading the keys reports it.
                    read_room(room, None);
                }
            }
        }
    }
}
