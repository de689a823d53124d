//! Listing and deleting memories, and erasing a person.

use schemars::JsonSchema;
use serde::Serialize;
use wardroom_space::Level;
use wardroom_state::{Command, Keeper, KeyId, Memory, MemoryId, Owner, Role, Scope};
use wardroom_tree::Layout;

use super::{Caller, Page, Paging, Problem, Service, timestamp};

/// Whose memories to list. With neither, they are the caller's own, or those of the user that it acts for.
pub(crate) struct Whose {
    pub(crate) network: Option<String>,
    pub(crate) room: Option<String>,
    pub(crate) key: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Memory")]
pub(crate) struct MemoryInfo {
    id: String,
    text: String,
    /// `person` or `room`.
    about: &'static str,
    /// Where it was made, unless that room has been removed.
    room: Option<String>,
    user: Option<String>,
    created_at: String,
}

impl MemoryInfo {
    fn new(Memory { id, keeper, text, made_in, created, .. }: Memory, layout: &Layout) -> Self {
        let room = if let Scope::Room(_, _, number) = made_in { layout.path_of(number) } else { None };
        let (about, user) = match &keeper {
            Keeper::Person(person) => ("person", person.user().map(str::to_owned)),
            Keeper::Room(_) => ("room", None),
        };
        Self { id: id.to_string(), text, about, room, user, created_at: timestamp(created) }
    }
}

/// A person's memories are for that person, for the backends that act for them, and for the network's admins.
fn may_see(caller: &Caller, layout: &Layout, memory: &Memory) -> bool {
    let is_free = caller.confined_to().is_none();
    (is_free && caller.administers(layout.id()))
        || match &memory.keeper {
            Keeper::Room(number) => {
                is_free && layout.find_room(*number).is_some_and(|room| caller.may_enter(layout, room))
            }
            Keeper::Person(person) => {
                (*person == caller.owner() || (is_free && person.user().is_some()))
                    && caller.grant.may_enter(memory.made_in, &memory.audience)
            }
        }
}

fn key_named(id: &str) -> Result<Owner, Problem> {
    KeyId::parse(id).map(Owner::Key).ok_or_else(|| Problem::invalid(format!("`{id}` is not a key's id")))
}

impl Service {
    /// Newest first.
    pub(crate) async fn memories(
        &self,
        caller: &Caller,
        whose: Whose,
        paging: &Paging,
    ) -> Result<Page<MemoryInfo>, Problem> {
        let after = paging.after(MemoryId::parse)?;
        if [whose.room.is_some(), whose.key.is_some(), caller.user.is_some()].into_iter().filter(|it| *it).count() > 1 {
            return Err(Problem::invalid("give only one of `room`, `key` and `user`"));
        }
        let person = whose.key.as_deref().map_or(Ok(caller.owner()), key_named)?;
        if person != caller.owner() {
            caller.require(Role::Admin, "listing another key's memories")?;
        }
        let mut lists = Vec::new();
        let path = whose.room.as_deref().or(whose.network.as_deref());
        for (layout, target) in self.targets(caller, path, after.map(MemoryId::network)).await? {
            let keeper = match (&whose.room, target) {
                (None, _) => Keeper::Person(person.clone()),
                (Some(_), Level::Room(room)) => {
                    caller.require(Role::Member, "listing a room's memories")?;
                    Keeper::Room(layout.room_id(room).number)
                }
                (Some(path), _) => {
                    return Err(Problem::invalid(format!("`room` must be a room's path, and `{path}` is not")));
                }
            };
            lists.push((layout, keeper));
        }
        let view = self.replica.view();
        paging.collect(lists.iter().flat_map(|(layout, keeper)| {
            view.memories(layout.id(), keeper, after.filter(|after| after.network() == layout.id())).map(|memory| {
                let it = memory?;
                Ok((it.id, may_see(caller, layout, &it).then(|| MemoryInfo::new(it, layout))))
            })
        }))
    }

    pub(crate) async fn forget(&self, caller: &Caller, id: &str) -> Result<(), Problem> {
        let unknown = || Problem::not_found("memory", id);
        let id = MemoryId::parse(id).ok_or_else(unknown)?;
        let layout = self.tree.catalog().layout(id.network()).await?.ok_or_else(unknown)?;
        self.replica.view().memory(id)?.filter(|memory| may_see(caller, &layout, memory)).ok_or_else(unknown)?;
        Ok(self.replica.write(Command::Forget { id }).await.map(drop)?)
    }

    /// Deletes the memories and conversations of `me`, of `user:NAME`, or of a key.
    pub(crate) async fn erase_person(&self, caller: &Caller, network: &str, person: &str) -> Result<(), Problem> {
        let network = self.layout_named(caller, Some(network)).await?.id();
        let person = match person.strip_prefix("user:") {
            Some(name) => caller.clone().acting_for(Some(name.to_owned()))?.owner(),
            None if person == "me" => caller.owner(),
            None => {
                key_named(person).map_err(|problem| problem.with_hint("a person is `me`, `user:NAME` or a key's id"))?
            }
        };
        // A user may have been to any room, and erasing only some of them would be no erasure.
        let (may, needed) = match &person {
            Owner::User(_) => (caller.grant.scope.covers(Scope::Network(network)), "a key"),
            _ => (person == caller.owner() || caller.administers(network), "that key, or an admin's"),
        };
        if !may {
            return Err(Problem::forbidden(format!(
                "deleting this person needs {needed} whose scope is the whole network"
            )));
        }
        while self.replica.view().knows(network, &person)? {
            self.replica.write(Command::ErasePerson { network, person: person.clone() }).await?;
        }
        Ok(())
    }
}
