//! The tools that remember, forget and search.

use serde::Deserialize;
use wardroom_raft::{now, random};
use wardroom_state::{Change, Keeper, Memory, MemoryId};

use super::{Act, Fault, unless_rehearsing};
use crate::agent::call::shown_bytes;
use crate::agent::recalled::Recalled;
use crate::agent::scene::Scene;
use crate::agent::worker::Worker;
use crate::library::{self, Search};

pub(super) const OF_PERSON: &str = "memory.write";
pub(super) const OF_ROOM: &str = "memory.room";
/// What a search returns where the room puts no passages into prompts by itself.
const PASSAGES_MIN: usize = 5;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum About {
    Person,
    Room,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Remember {
    text: String,
    about: Option<About>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Forget {
    id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Seek {
    query: String,
}

impl Worker<'_> {
    pub(super) fn remember(&self, scene: &Scene, Remember { text, about }: Remember) -> Result<Act, Fault> {
        let text = text.trim().to_owned();
        if text.is_empty() {
            return Err(Fault::Invalid("`text` is empty".into()));
        }
        // By the agent's own capabilities, so that a key's ceiling never turns a person's secret into the room's.
        let is_personal = scene.agent.capabilities.iter().any(|name| name == OF_PERSON);
        let keeper = match about.unwrap_or(if is_personal { About::Person } else { About::Room }) {
            About::Room if scene.can(OF_ROOM) => Keeper::Room(self.origin.room.number),
            About::Person if self.origin.owner.is_automatic() => {
                return Err(Fault::Invalid("this task has no person to remember this for".into()));
            }
            About::Person if scene.can(OF_PERSON) => Keeper::Person(self.origin.owner.clone()),
            about => {
                let needed = if about == About::Room { OF_ROOM } else { OF_PERSON };
                return Err(Fault::Denied(format!("that needs the capability `{needed}`")));
            }
        };
        // A room's memory is for whoever may enter it, however its audience changes.
        let audience =
            if matches!(keeper, Keeper::Room(_)) { &[] } else { &scene.layout.atlas().room(scene.room).audience[..] };
        let (id, made_in) = (MemoryId::new(self.id.network(), now(), random()), scene.layout.room_scope(scene.room));
        let memory = Memory { id, keeper, text, made_in, audience: audience.to_vec(), created: now(), revision: 0 };
        Ok(unless_rehearsing(scene, Change::Remember(memory), "Remembered."))
    }

    pub(super) fn forget(&self, scene: &Scene, Forget { id }: Forget) -> Result<Act, Fault> {
        let memory = MemoryId::parse(id.trim()).map(|id| self.context.replica.view().memory(id)).transpose()?.flatten();
        let may = |memory: &Memory| match &memory.keeper {
            Keeper::Room(number) => scene.can(OF_ROOM) && *number == self.origin.room.number,
            Keeper::Person(person) => {
                let in_sight =
                    scene.viewer.as_ref().is_some_and(|it| it.grant.may_enter(memory.made_in, &memory.audience));
                scene.can(OF_PERSON) && *person == self.origin.owner && in_sight
            }
        };
        let memory = memory.filter(may).ok_or_else(|| Fault::Invalid("you have no memory with that id".into()))?;
        Ok(unless_rehearsing(scene, Change::Forget { id: memory.id }, "Forgotten."))
    }

    pub(super) async fn search_knowledge(&self, scene: &Scene, Seek { query }: Seek) -> Result<Act, Fault> {
        if query.trim().is_empty() {
            return Err(Fault::Invalid("`query` is empty".into()));
        }
        let search = self.search(scene, &query)?;
        let found = library::passages(self.context, Search { limit: search.limit.max(PASSAGES_MIN), ..search }).await;
        let found = found.map_err(|error| {
            tracing::error!(%error, "an agent's search failed");
            Fault::Invalid("documents cannot be searched just now".into())
        })?;
        let shown = Recalled::of(found).show(shown_bytes(scene) as u64 / 4, false);
        Ok(match shown.section.is_empty() {
            true => Act::Commit(Vec::new(), "Nothing was found. Other words may find more.".into()),
            false => Act::Commit(vec![Change::Cite(shown.sources)], shown.section.trim().to_owned()),
        })
    }
}
