//! Modules' records, and the rules about them.
//!
//! The state does not know whether a module is on. Whoever proposes a change has checked that, so switching one off
//! deletes nothing.

pub mod brand;
pub mod calendar;
pub mod campaigns;
pub mod social;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{Happening, KeyId, NetworkId, Once, Outcome, Owner, Read, RecordId, Resource, RoomId, State, StoreError};

/// What the rest of the state needs of a module. It is implemented by the module's changes.
trait Module: Sized {
    /// The record that this change makes or changes, for a repeat of its request to find.
    fn subject(&self) -> RecordId;

    fn apply(self, tx: &mut Tx<'_>) -> Result<(), Fault>;

    /// Whether it keeps anything of a person.
    fn knows<S: Read>(_: &State<S>, _: NetworkId, _: &Owner) -> Result<bool, StoreError> {
        Ok(false)
    }

    /// Deletes a batch of that.
    fn erase(_: &mut Tx<'_>, _: NetworkId, _: &Owner) -> Result<(), Fault> {
        Ok(())
    }
}

macro_rules! modules {
    ($($name:ident as $kind:ident = $number:literal,)*) => {
        /// A change to one module's records.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[expect(missing_docs, reason = "each is named for its module")]
        pub enum ModuleChange {
            $($kind(Box<$name::Change>),)*
        }

        $(impl From<$name::Change> for ModuleChange {
            fn from(change: $name::Change) -> Self {
                Self::$kind(change.into())
            }
        })*

        /// These numbers are on users' disks.
        #[repr(u8)]
        enum Number {
            $($kind = $number,)*
        }

        impl ModuleChange {
            /// The record that it makes or changes.
            pub fn subject(&self) -> RecordId {
                match self {
                    $(Self::$kind(change) => change.subject(),)*
                }
            }
        }

        impl<S: Read> State<S> {
            pub(crate) fn modules_know(&self, network: NetworkId, person: &Owner) -> Result<bool, StoreError> {
                Ok($($name::Change::knows(self, network, person)?)||*)
            }
        }

        impl Tx<'_> {
            fn apply_to_module(&mut self, change: ModuleChange) -> Result<(), Fault> {
                match change {
                    $(ModuleChange::$kind(change) => change.apply(self),)*
                }
            }

            pub(crate) fn erase_in_modules(&mut self, network: NetworkId, person: &Owner) -> Result<(), Fault> {
                $($name::Change::erase(self, network, person)?;)*
                Ok(())
            }
        }
    };
}

modules! {
    brand as Brand = 1,
    calendar as Calendar = 2,
    campaigns as Campaigns = 3,
    social as Social = 4,
}

impl Number {
    /// One of a module's own tables, in a network.
    fn table(self, network: NetworkId, part: u8) -> Slot {
        Slot::of(network, Table::Modules).and([self as u8, part])
    }
}

/// Where something in a module happened, and whose it is. The feed shows it to whoever may see their work there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// The room.
    pub room: RoomId,
    /// Its path then.
    pub path: String,
    /// Whose it is.
    pub owner: Owner,
    /// The key that made it.
    pub key: KeyId,
}

impl Tx<'_> {
    pub(crate) fn change_module(&mut self, change: ModuleChange, once: Option<Once>) -> Result<Outcome, Fault> {
        let subject = change.subject();
        if let Some(earlier) = self.first_time(once, Resource::Record(subject))? {
            return Ok(Outcome::Repeated(earlier));
        }
        self.network(subject.network())?.ok_or(crate::Refusal::Missing("network"))?;
        self.apply_to_module(change).map(|()| Outcome::Done)
    }

    /// Adds an event to the feed, and returns its id. `fields` is an object, and holds no words of a person's.
    fn report_event(&mut self, stamp: &Stamp, kind: &str, fields: Value) -> Result<u64, Fault> {
        let fields = if let Value::Object(fields) = fields { fields } else { serde_json::Map::new() };
        let what = Happening::Module { kind: kind.to_owned(), fields };
        self.publish(stamp.room, &stamp.path, &stamp.owner, stamp.key, None, what)
    }
}
