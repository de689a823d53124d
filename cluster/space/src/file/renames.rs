//! Reads `was`, the id that a community or a room had before.
//!
//! An old id may be in use again, since a new place can open on an old path. Only one place can inherit from it.

use std::collections::HashMap;

use super::Reader;
use super::drafts::read_id;
use super::fields::Field;
use super::problems::quote;
use crate::sheet::damage;
use crate::{Community, LOBBY, ids};

/// The old id of the place `id`. A row may leave it empty or repeat the present id, and then there is none.
pub(super) fn read_was(field: &Field, id: &str) -> Option<String> {
    let is_filled = field.scope.is_some() && field.node.text().is_some_and(|text| text.contains('{'));
    let was = if is_filled {
        // It becomes an id in the way that it did when it stood in the column of ids.
        let cell = field.label().filter(|cell| cell != "-")?;
        let refuse = |fault| field.refuse(format_args!("is {}{}, which {fault}", quote(&cell), field.whose()));
        damage(&cell).map_or_else(|| ids::from_code(&cell), |damage| Err(damage.into())).map_or_else(refuse, Some)?
    } else {
        read_id(field)?
    };
    Some(was).filter(|was| was != id)
}

pub(super) fn read_room_was(field: &Field, id: &str) -> Option<String> {
    match read_was(field, id)? {
        was if was == LOBBY || id == LOBBY => field.refuse("cannot rename a lobby, which every community keeps"),
        was => Some(was),
    }
}

/// Refuses two places of one parent that claim the same old id.
pub(super) fn check_claims(communities: &[Community], reader: &Reader) {
    check_siblings("", communities.iter().map(|it| (&it.id, &it.was)), reader);
    for community in communities.iter().filter(|it| it.rooms.iter().any(|room| room.was.is_some())) {
        check_siblings(&format!("{}/", community.id), community.rooms.iter().map(|it| (&it.id, &it.was)), reader);
    }
}

fn check_siblings<'a>(parent: &str, places: impl Iterator<Item = (&'a String, &'a Option<String>)>, reader: &Reader) {
    let mut claims = HashMap::new();
    for (id, was) in places.filter_map(|(id, was)| Some((id, was.as_ref()?))) {
        if let Some(first) = claims.insert(was, id) {
            let both = format!("`{parent}{first}` and `{parent}{id}` both have `was: {was}`");
            reader.error(None, format!("{both}; only one can take over its records"));
        }
    }
}
