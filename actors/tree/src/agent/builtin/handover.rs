//! The tools that pass a conversation to another room, or to the staff.

use serde::Deserialize;
use wardroom_space::{LOBBY, RoomIx};
use wardroom_state::{Change, Handover, Passing};

use super::{Act, Fault};
use crate::agent::scene::Scene;
use crate::agent::window::cut;
use crate::agent::worker::Worker;
use crate::owner_may_enter;

const REASON_BYTES_MAX: usize = 2000;
/// A community can have thousands of rooms, and a prompt has no space for them all.
const ROOMS_LISTED: usize = 30;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Transfer {
    room: String,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    #[serde(default)]
    reason: String,
}

/// The community's other rooms that the key may enter, each with some of its topics.
pub(super) fn neighbours(scene: &Scene) -> String {
    let (atlas, community) = (scene.layout.atlas(), scene.room.community);
    let rooms = (0..atlas.community(community).rooms.len()).map(|room| RoomIx { community, room });
    let is_open = |&ix: &RoomIx| ix != scene.room && scene.may_enter(ix);
    let describe = |ix| match atlas.room(ix) {
        room if room.topics.is_empty() => room.id.clone(),
        room => format!("{} ({})", room.id, cut(&room.topics.join(", "), 80)),
    };
    rooms.filter(is_open).take(ROOMS_LISTED).map(describe).collect::<Vec<_>>().join("; ")
}

/// The room that a path names, or an id in the scene's community; and whether it only stands for its community.
fn find(scene: &Scene, name: &str) -> Option<(RoomIx, bool)> {
    let atlas = scene.layout.atlas();
    let (network, here) = (&atlas.network().id, &atlas.community(scene.room.community).id);
    let room = |community, room| atlas.find_room(community, room).map(|ix| (ix, false));
    let lobby = |community| atlas.find_room(community, LOBBY).map(|ix| (ix, true));
    match name.trim().trim_matches('/').split('/').collect::<Vec<_>>()[..] {
        [first, community, id] if first == network => room(community, id),
        [first, community] if first == network => lobby(community).or_else(|| room(first, community)),
        [community, id] => room(community, id),
        [id] => room(here, id).or_else(|| lobby(id)),
        _ => None,
    }
}

impl Worker<'_> {
    fn passing(&self, scene: &Scene, passing: Passing, reason: &str) -> Change {
        let reason = Some(cut(reason.trim(), REASON_BYTES_MAX)).filter(|reason| !reason.is_empty());
        Change::HandOver(Handover {
            agent: Some(scene.agent_name.clone()),
            ..Handover::new(passing, reason, self.origin.key)
        })
    }

    pub(super) fn transfer(&self, scene: &Scene, Transfer { room, reason }: Transfer) -> Result<Act, Fault> {
        let view = self.context.replica.view();
        let conversation = self.origin.conversation.map(|id| view.conversation(id)).transpose()?.flatten();
        let conversation = conversation.ok_or_else(|| Fault::Invalid("the conversation has been deleted".into()))?;
        let found = find(scene, &room).filter(|&(ix, _)| scene.may_enter(ix));
        let (ix, roams) = match found {
            Some((ix, _)) if ix == scene.room => return Err(Fault::Invalid("the conversation is in that room".into())),
            Some((ix, roams)) if owner_may_enter(&view, &scene.layout, &conversation, ix)? => (ix, roams),
            _ => {
                let (room, known) = (cut(&room, 100), neighbours(scene));
                return Err(Fault::Denied(format!("this person can enter no room `{room}`; those here are: {known}")));
            }
        };
        let path = scene.layout.atlas().path(ix);
        let done =
            format!("The conversation is now in {path}, which will answer the next message. Tell the person so.");
        Ok(Act::Commit(
            vec![self.passing(scene, Passing::Transfer { room: scene.layout.room_id(ix), path, roams }, &reason)],
            done,
        ))
    }

    pub(super) fn call_staff(&self, scene: &Scene, Call { reason }: Call) -> Act {
        let done = "The staff have been called, and will answer here from now on. Tell the person so.";
        Act::Commit(vec![self.passing(scene, Passing::CallStaff, &reason)], done.into())
    }
}
