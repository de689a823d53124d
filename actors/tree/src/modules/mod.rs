//! What modules do: who may change and see their records, the tools that they give agents, and the leader's part.
//!
//! A route and a tool call the same functions, for a [`Party`]. So an agent can do no more than the key that it works for.

pub mod calendar;
pub mod campaigns;
pub mod social;

use futures::future::{BoxFuture, join_all};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use wardroom_models::ToolSpec;
use wardroom_raft::View;
use wardroom_space::{Level, RoomIx};
use wardroom_state::modules::{ModuleChange, Stamp};
use wardroom_state::{Happening, Owner, Role, StoreError, Time};

use crate::parameters::not_valid;
use crate::tree::Context;
use crate::{Layout, Viewer};

const MODULES: &[Module] = &[calendar::MODULE, campaigns::MODULE, social::MODULE];

/// The fields of an event.
type Fields = Map<String, Value>;

/// What the rest of this crate needs of a module.
struct Module {
    name: &'static str,
    tools: &'static [Tool],
    /// Adds to one of its events what the record that it names now says.
    expand: fn(&View, &mut Fields) -> Result<(), StoreError>,
    /// Whether one of its events, of this type, is no longer to be sent to webhooks.
    is_withdrawn: fn(&View, &str, &Fields) -> Result<bool, StoreError>,
    /// Says what going from one version of a network to the next would leave stranded.
    losses: fn(&View, &Layout, &Layout) -> Result<Vec<String>, StoreError>,
    /// Runs on the leader, for as long as that leads.
    lead: for<'a> fn(&'a Context) -> BoxFuture<'a, ()>,
}

impl Module {
    const fn new(name: &'static str, tools: &'static [Tool]) -> Self {
        Self {
            name,
            tools,
            expand: |_, _| Ok(()),
            is_withdrawn: |_, _, _| Ok(false),
            losses: |_, _, _| Ok(Vec::new()),
            lead: |_| Box::pin(async {}),
        }
    }
}

/// A tool's change, which is committed together with its words for the model.
type Called = Result<(Option<ModuleChange>, String), ModuleError>;

/// A tool that a module gives agents.
pub(crate) struct Tool {
    /// The module's name, `__`, and its own.
    pub(crate) name: &'static str,
    /// An agent needs one of these.
    pub(crate) capabilities: &'static [&'static str],
    description: &'static str,
    parameters: fn(&Layout, RoomIx) -> Value,
    pub(crate) call: fn(&Party<'_>, RoomIx, Value) -> Called,
}

impl Tool {
    pub(crate) fn spec(&self, layout: &Layout, room: RoomIx) -> ToolSpec {
        ToolSpec {
            name: self.name.into(),
            description: self.description.into(),
            parameters: (self.parameters)(layout, room),
        }
    }
}

/// The tools of the modules that are on in a room.
pub(crate) fn tools(layout: &Layout, room: RoomIx) -> impl Iterator<Item = &'static Tool> {
    let on = layout.atlas().modules(Level::Room(room));
    on.filter_map(|name| MODULES.iter().find(|module| module.name == name)).flat_map(|module| module.tools)
}

/// Whether any module has a tool of this name.
pub fn is_tool(name: &str) -> bool {
    MODULES.iter().flat_map(|module| module.tools).any(|tool| tool.name == name)
}

/// The fields of a module's event, with the words that it refers to where those still stand.
pub fn expand(view: &View, mut fields: Fields) -> Result<Fields, StoreError> {
    MODULES.iter().try_for_each(|module| (module.expand)(view, &mut fields)).map(|()| fields)
}

/// Whether a module has taken back an event that a webhook has not been sent yet.
pub fn is_withdrawn(view: &View, event: &Happening) -> Result<bool, StoreError> {
    let Happening::Module { kind, fields } = event else { return Ok(false) };
    MODULES.iter().try_fold(false, |found, module| Ok(found || (module.is_withdrawn)(view, kind, fields)?))
}

/// The modules' warnings of going from one version of a network to the next.
pub fn losses(view: &View, old: &Layout, new: &Layout) -> Result<Vec<String>, StoreError> {
    Ok(MODULES.iter().map(|module| (module.losses)(view, old, new)).collect::<Result<Vec<_>, _>>()?.concat())
}

pub(crate) async fn lead(context: &Context) {
    join_all(MODULES.iter().map(|module| (module.lead)(context))).await;
}

/// Why a module does not do what is asked.
#[derive(Debug, thiserror::Error)]
pub enum ModuleError {
    /// The module of this name is off at this path.
    #[error("the module `{0}` is off in {1}")]
    Off(&'static str, String),
    /// There is no such thing in sight.
    #[error("there is no {0} `{1}`")]
    Missing(&'static str, String),
    /// The request is at fault.
    #[error("{0}")]
    Invalid(String),
    /// The key may not.
    #[error("{0}")]
    Forbidden(String),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<String> for ModuleError {
    fn from(fault: String) -> Self {
        Self::Invalid(fault)
    }
}

/// Whoever asks something of a module, at one moment.
pub struct Party<'a> {
    /// The records.
    pub view: View,
    /// The network.
    pub layout: &'a Layout,
    /// Their key.
    pub viewer: &'a Viewer,
    /// Who owns what they make.
    pub owner: Owner,
    /// The agent that asks for them.
    pub agent: Option<&'a str>,
    /// The moment.
    pub now: Time,
}

impl<'a> Party<'a> {
    /// Someone who asks for themselves, now.
    pub fn new(view: View, layout: &'a Layout, viewer: &'a Viewer) -> Self {
        Self { view, layout, viewer, owner: viewer.owner(), agent: None, now: wardroom_raft::now() }
    }

    /// A module's settings at a level, unless it is off there.
    pub fn module<M: wardroom_space::modules::Module>(&self, level: Level) -> Result<&'a M, ModuleError> {
        let off = || ModuleError::Off(M::NAME, self.layout.network().path_of(level));
        self.layout.atlas().module(level).ok_or_else(off)
    }

    /// Whether they are of the staff, and act for no end user.
    pub fn is_staff(&self) -> bool {
        self.viewer.confined_to().is_none()
    }

    /// Refuses all but those.
    pub fn require_staff(&self, action: &str) -> Result<(), ModuleError> {
        let refusal = || ModuleError::Forbidden(format!("{action} needs a member's key or higher, with no `user`"));
        self.is_staff().then_some(()).ok_or_else(refusal)
    }

    fn is_guest(&self) -> bool {
        self.viewer.grant.role == Role::Guest
    }

    /// Marks what they make in a room.
    pub fn stamp(&self, room: RoomIx) -> Stamp {
        let (path, room) = (self.layout.atlas().path(room), self.layout.room_id(room));
        Stamp { room, path, owner: self.owner.clone(), key: self.viewer.key }
    }

    /// The path that a record's room has now, or had last.
    pub fn path_of(&self, stamp: &Stamp) -> String {
        self.layout.path_of(stamp.room.number).unwrap_or_else(|| stamp.path.clone())
    }

    /// Whether a record of the module `M` is in their sight. One whose room has gone is judged as other work is.
    pub fn sees<M: wardroom_space::modules::Module>(&self, stamp: &Stamp) -> bool {
        let room = self.layout.find_room(stamp.room.number);
        self.viewer.may_see(self.layout, stamp.room, &stamp.owner, stamp.key)
            && room.is_none_or(|room| self.layout.atlas().module::<M>(Level::Room(room)).is_some())
    }
}

fn arguments<T: DeserializeOwned>(arguments: Value) -> Result<T, ModuleError> {
    serde_json::from_value(arguments).map_err(|error| ModuleError::Invalid(not_valid(error)))
}

/// Someone's words without the space round them; none if that is all there is.
fn words(field: &str, text: Option<String>, bytes_max: usize) -> Result<Option<String>, ModuleError> {
    let text = text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    match text {
        Some(text) if text.len() > bytes_max => Err(format!("`{field}` may have at most {bytes_max} bytes").into()),
        text => Ok(text),
    }
}

fn required(field: &str, text: String, bytes_max: usize) -> Result<String, ModuleError> {
    words(field, Some(text), bytes_max)?.ok_or_else(|| format!("`{field}` is empty").into())
}
