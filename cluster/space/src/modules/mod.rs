//! Modules' settings: how each is read from a network file, checked and written back. They are stored by field name.

pub mod brand;
pub mod calendar;
pub mod campaigns;
pub mod social;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::file::{Field, Keys, Reader};
use crate::{Atlas, Level, Network, export};

/// What the rest of this crate needs of a module's settings.
trait Settings: Module {
    /// The capabilities that its tools need.
    const CAPABILITIES: &[&str] = &[];
    /// The types of event that it adds to the feed.
    const EVENTS: &[&str] = &[];

    /// Reads its keys. `NAME: true` gives it none.
    fn read(keys: &mut Keys) -> Option<Self>;

    /// Lists those keys again, without the defaults.
    fn export(&self) -> export::Keys;

    /// Whether it states hours, which need a time zone.
    fn has_hours(&self) -> bool {
        false
    }

    /// Checks it against the finished network, and gives each fault in words that follow its name.
    fn review(&self, _network: &Network, _level: Level) -> Option<String> {
        None
    }
}

/// A module's settings, as one level of a network states them.
pub trait Module: Sized + 'static {
    /// Its key under `modules`.
    const NAME: &str;

    /// The settings, if they are this module's.
    fn within(settings: &AnyModule) -> Option<&Self>;
}

/// One level's modules by name. None switches one off.
pub type Switches = BTreeMap<String, Option<Arc<AnyModule>>>;

macro_rules! modules {
    ($($name:ident::$kind:ident,)*) => {
        /// The settings of any one module.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[expect(missing_docs, reason = "each is named for its settings")]
        pub enum AnyModule {
            $($kind(Box<$name::$kind>),)*
        }

        $(impl Module for $name::$kind {
            const NAME: &str = stringify!($name);

            fn within(settings: &AnyModule) -> Option<&Self> {
                if let AnyModule::$kind(own) = settings { Some(own) } else { None }
            }
        })*

        impl AnyModule {
            fn export(&self) -> Value {
                match self {
                    $(Self::$kind(own) => own.export().into(),)*
                }
            }

            pub(crate) fn has_hours(&self) -> bool {
                match self {
                    $(Self::$kind(own) => own.has_hours(),)*
                }
            }

            fn review(&self, network: &Network, level: Level) -> Option<String> {
                match self {
                    $(Self::$kind(own) => own.review(network, level),)*
                }
            }
        }

        pub(crate) fn read(field: &Field) -> Option<Switches> {
            let (mut keys, mut switches) = (field.keys()?, Switches::new());
            $(switch(&mut keys, &mut switches, AnyModule::$kind);)*
            keys.finish();
            Some(switches)
        }

        /// Every module's name.
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];

        pub(crate) fn capabilities() -> impl Iterator<Item = &'static str> {
            [$($name::$kind::CAPABILITIES),*].into_iter().flatten().copied()
        }

        pub(crate) fn events() -> impl Iterator<Item = &'static str> {
            [$($name::$kind::EVENTS),*].into_iter().flatten().copied()
        }
    };
}

modules! {
    brand::Brand,
    calendar::Calendar,
    campaigns::Campaigns,
    social::Social,
}

fn switch<M: Settings>(keys: &mut Keys, switches: &mut Switches, wrap: fn(Box<M>) -> AnyModule) {
    let Some(field) = keys.take(M::NAME) else { return };
    let own = match field.node.entries() {
        Some(_) => field.keys(),
        None if field.node.list().is_some() => field.refuse("must be true, false, or its settings as keys and values"),
        None => match field.flag() {
            Some(true) => Some(Keys::none(&field)),
            Some(false) => return drop(switches.insert(M::NAME.into(), None)),
            None => None,
        },
    };
    let Some(mut own) = own else { return };
    let settings = M::read(&mut own);
    own.finish();
    switches.extend(settings.map(|settings| (M::NAME.into(), Some(wrap(settings.into()).into()))));
}

pub(crate) fn export(switches: &Switches) -> Value {
    let value = |settings: &Option<Arc<AnyModule>>| match settings.as_deref().map(AnyModule::export) {
        Some(Value::Object(keys)) if !keys.is_empty() => keys.into(),
        settings => Value::Bool(settings.is_some()),
    };
    switches.iter().map(|(name, settings)| (name.clone(), value(settings))).collect()
}

pub(crate) fn review(network: &Network, reader: &Reader) {
    // Settings beside `each` are declared once for every feature, and one error is enough.
    let mut faults = std::collections::HashSet::new();
    for (level, settings) in network.levels() {
        for (name, module) in &settings.modules {
            let own = match module {
                None if name == brand::Brand::NAME => brand::misplaced(level),
                None => None,
                Some(_) if network.tools.contains_key(name) => {
                    Some(format!("names its tools {name}__…, so give the entry `{name}` under `tools` another name"))
                }
                Some(module) => module.review(network, level),
            };
            if let Some(fault) = own.filter(|fault| faults.insert(fault.clone())) {
                reader.error(None, format!("the module `{name}` of {} {fault}", network.path_of(level)));
            }
        }
    }
}

impl Atlas {
    /// A module's settings at a level, from the nearest that names it, unless it is off there.
    pub fn module<M: Module>(&self, level: Level) -> Option<&M> {
        M::within(self.network().levels_from(level).find_map(|settings| settings.modules.get(M::NAME))?.as_deref()?)
    }

    /// The names of the modules that are on at a level.
    pub fn modules(&self, level: Level) -> impl Iterator<Item = &'static str> {
        let nearest =
            move |name: &str| self.network().levels_from(level).find_map(|settings| settings.modules.get(name));
        NAMES.iter().copied().filter(move |name| nearest(name).is_some_and(Option::is_some))
    }
}
