//! Long-term memories, each kept for one person or one room, and the erasing of a person.

use serde::{Deserialize, Serialize};

use crate::chore::BATCH;
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table, tail};
use crate::{Among, MemoryId, NetworkId, Order, Outcome, Owner, PlaceNumber, Read, Refusal, Revised, Scope, State};
use crate::{StoreError, Time};

/// The most bytes in one memory, which is a sentence or two.
const MEMORY_BYTES_MAX: usize = 1000;
/// A talkative guest cannot fill the disk. At the limit, remembering is refused and nothing is pushed out.
const KEPT_MAX: usize = 10_000;

/// Whose a memory is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keeper {
    /// A person's, in every room of the network.
    Person(Owner),
    /// A room's, with every person.
    Room(PlaceNumber),
}

impl Keeper {
    fn slot(&self, network: NetworkId, part: Part) -> Slot {
        let table = Slot::of(network, Table::MemoriesByKeeper);
        match self {
            Self::Person(owner) => owner.slot(table.and([0])),
            Self::Room(number) => table.and([1]).and(number.0.to_be_bytes()),
        }
        .and([part as u8])
    }
}

/// What is stored under a keeper.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Part {
    Count = 0,
    ById = 1,
    ByText = 2,
}

/// Something that an agent chose to remember.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    /// Its id.
    pub id: MemoryId,
    /// Whose it is.
    pub keeper: Keeper,
    /// The words.
    pub text: String,
    /// The room that it was made in. Several keys can act for one user, and those that could not enter do not see it.
    pub made_in: Scope,
    /// That room's audience then.
    pub audience: Vec<String>,
    /// When. The state sets this.
    pub created: Time,
    /// The revision that stored it. The state sets this.
    pub revision: u64,
}

fn slot(id: MemoryId) -> Slot {
    Slot::of(id.network(), Table::Memories).and(id.0)
}

/// The same words from another room are another memory, since other keys may see it.
fn text_slot(memory: &Memory) -> Slot {
    memory.keeper.slot(memory.id.network(), Part::ByText).and_hash(crate::encode(&(&memory.text, memory.made_in)))
}

impl<S: Read> State<S> {
    /// A memory by its id.
    pub fn memory(&self, id: MemoryId) -> Result<Option<Memory>, StoreError> {
        self.get(slot(id))
    }

    /// A keeper's memories, newest first.
    pub fn memories(
        &self,
        network: NetworkId,
        keeper: &Keeper,
        after: Option<MemoryId>,
    ) -> impl Iterator<Item = Result<Memory, StoreError>> + use<'_, S> {
        self.scan(&keeper.slot(network, Part::ById), after.as_ref().map(|id| &id.0[..]), Order::Descending)
            .filter_map(|pair| pair.and_then(|(key, _)| self.memory(MemoryId(tail(&key)?))).transpose())
    }

    /// Whether a person has any memory or conversation, or any record in a module.
    pub fn knows(&self, network: NetworkId, person: &Owner) -> Result<bool, StoreError> {
        Ok(self.memories(network, &Keeper::Person(person.clone()), None).next().transpose()?.is_some()
            || self.conversations(Among::Owner(network, person), None).next().transpose()?.is_some()
            || self.modules_know(network, person)?)
    }
}

impl Tx<'_> {
    /// Keeps a memory, in place of any with the same words.
    pub(crate) fn remember(&mut self, mut memory: Memory) -> Result<(), Fault> {
        if memory.text.len() > MEMORY_BYTES_MAX {
            return Err(Refusal::TooMany { what: "bytes in a memory", limit: MEMORY_BYTES_MAX }.into());
        }
        if self.memory(memory.id)?.is_some() {
            return Err(Refusal::Taken("memory").into());
        }
        if let Some(same) = self.get(text_slot(&memory))? {
            self.forget(same)?;
        }
        let part = |part| memory.keeper.slot(memory.id.network(), part);
        let count = self.get::<usize>(part(Part::Count))?.unwrap_or(0) + 1;
        if count > KEPT_MAX {
            return Err(Refusal::TooMany { what: "memories for one person or room", limit: KEPT_MAX }.into());
        }
        self.put(part(Part::Count), &count);
        self.mark(part(Part::ById).and(memory.id.0));
        self.put(text_slot(&memory), &memory.id);
        (memory.created, memory.revision) = (self.now, self.revise(Revised::Memory(memory.id), None)?);
        self.put(slot(memory.id), &memory);
        Ok(())
    }

    pub(crate) fn forget(&mut self, id: MemoryId) -> Result<(), Fault> {
        let memory = self.memory(id)?.ok_or(Refusal::Missing("memory"))?;
        let part = |part| memory.keeper.slot(id.network(), part);
        match self.get::<usize>(part(Part::Count))? {
            Some(count @ 2..) => self.put(part(Part::Count), &(count - 1)),
            _ => self.delete(part(Part::Count)),
        }
        [part(Part::ById).and(id.0), text_slot(&memory), slot(id)].into_iter().for_each(|slot| self.delete(slot));
        self.revise(Revised::Memory(id), Some(memory.revision)).map(drop)
    }

    /// Deletes a batch of a keeper's memories, and returns how many.
    pub(crate) fn forget_some(&mut self, network: NetworkId, keeper: &Keeper) -> Result<usize, Fault> {
        let memories = self.memories(network, keeper, None).take(BATCH).collect::<Result<Vec<_>, _>>()?;
        memories.iter().try_for_each(|memory| self.forget(memory.id))?;
        Ok(memories.len())
    }

    /// Conversations go first, so that no turn is left to remember anything more.
    pub(crate) fn erase_person(&mut self, network: NetworkId, person: Owner) -> Result<Outcome, Fault> {
        let conversations = self.conversations(Among::Owner(network, &person), None).take(BATCH);
        let conversations = conversations.collect::<Result<Vec<_>, _>>()?;
        conversations.iter().try_for_each(|conversation| self.delete_conversation(conversation.id).map(drop))?;
        self.erase_in_modules(network, &person)?;
        self.forget_some(network, &Keeper::Person(person))?;
        Ok(Outcome::Done)
    }
}
