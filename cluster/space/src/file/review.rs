//! Checks a network as a whole, for what no single key shows.
//!
//! It looks only at the finished network, so an export draws the same warnings as its source did.

use std::collections::HashMap;

use super::Reader;
use super::fields::Field;
use super::problems::{quote, suggest};
use crate::{Community, DEFAULT_AGENT, DEFAULT_MODEL, LOBBY, Network, Room, Settings};

/// Reads `community/room`, or a whole path, or the id of a room that only one community has.
pub(super) fn read_default_room(field: &Field, network: &Network) -> Option<String> {
    let stated = field.name()?;
    let rooms = || network.communities.iter().flat_map(|it| it.rooms.iter().map(move |room| (&*it.id, &*room.id)));
    let segments: Vec<&str> = stated.split('/').collect();
    let mut found = rooms().filter(|&(community, room)| {
        segments == [room] || segments == [community, room] || segments == [&network.id, community, room]
    });
    if let (Some((community, room)), None) = (found.next(), found.next()) {
        return Some(format!("{community}/{room}"));
    }
    let paths: Vec<String> = rooms().map(|(community, room)| format!("{community}/{room}")).collect();
    let hint = suggest(&stated, paths.iter().map(String::as_str));
    field.refuse(format_args!("must name one room as `community/room`, and {} does not; {hint}", quote(&stated)))
}

pub(super) fn review(network: &Network, reader: &Reader) {
    let declares = |settings: &Settings| settings.agents.contains_key(DEFAULT_AGENT);
    let all_declare = declares(&network.settings)
        || network
            .communities
            .iter()
            .all(|it| declares(&it.settings) || it.rooms.iter().all(|it| declares(&it.settings)));
    if !all_declare && !network.models.contains_key(DEFAULT_MODEL) {
        let remedy = format!("name one so, or give the agent `{DEFAULT_AGENT}` a `model`");
        reader.error(None, format!("`models` has none named `{DEFAULT_MODEL}`; {remedy}"));
    }
    // A map is optional, but a site shows that its author expects one.
    let has_map = network.communities.iter().any(Community::is_on_the_map);
    for community in network.communities.iter().filter(|it| has_map || it.site.is_some()) {
        review_reach(network, community, reader);
    }
}

/// Warns of rooms that a place will not lead to as their author expects.
fn review_reach(network: &Network, community: &Community, reader: &Reader) {
    let path = format!("{}/{}", network.id, community.id);
    if !community.is_on_the_map() {
        let message = match community.site {
            Some(site) => format!(
                "{path} has a `site` but no area, and a site alone covers no ground; \
                 add one, such as `area: {{circle: {{lon: {}, lat: {}, radius_m: 3000}}}}`",
                site.lon(),
                site.lat()
            ),
            None => format!("{path} has no area, nor has any room in it, so only its path leads there"),
        };
        return reader.warn(None, message);
    }
    if community.area.as_ref().zip(network.area.as_ref()).is_some_and(|(ours, theirs)| !ours.overlaps(theirs)) {
        reader.warn(None, format!("{path} lies wholly outside the network's area; check that the order is lon,lat"));
    }
    // Rooms without topics, by their size and where they start, which equal areas have in common.
    let mut earlier: HashMap<_, &Room> = HashMap::new();
    for room in &community.rooms {
        let warn = |what: &str| reader.warn(None, format!("{path}/{} {what}", room.id));
        match room.area.as_ref().zip(community.area.as_ref()) {
            Some(_) if room.id == LOBBY => warn("has an area that is not used, since a lobby covers its community"),
            Some((ours, theirs)) if !ours.overlaps(theirs) => {
                warn("lies wholly outside its community; check that the order is lon,lat");
            }
            _ => {}
        }
        if room.id == LOBBY || !room.topics.is_empty() {
            continue;
        }
        let area = room.area.as_ref().or(community.area.as_ref());
        let likeness = room.area.as_ref().filter(|_| area != community.area.as_ref()).map(|area| {
            let first = area.pieces()[0];
            (area.vertices(), first.lower().map(f64::to_bits), first.upper().map(f64::to_bits))
        });
        let first = *earlier.entry(likeness).or_insert(room);
        let admits_as_many = first.audience.is_empty()
            || (!room.audience.is_empty() && room.audience.iter().all(|name| first.audience.contains(name)));
        if first.id != room.id && admits_as_many && first.area.as_ref().or(community.area.as_ref()) == area {
            warn(&format!("is never chosen by place, as `{}` covers the same; give one topics or an area", first.id));
        }
    }
}
