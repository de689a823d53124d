//! Where a run stands now: its room, its agent and its key's rights.
//!
//! It is read afresh before every step, so a new file or a revoked key takes effect in the middle of a run.

use std::sync::Arc;

use wardroom_space::{Agent, DEFAULT_MODEL, ModelSettings, RoomIx};
use wardroom_state::{Brief, Origin, Refusal, Rehearsal, Run};

use crate::tree::Context;
use crate::{Layout, TurnError, Viewer};

#[derive(Clone)]
pub(super) struct Scene {
    pub(super) layout: Arc<Layout>,
    pub(super) room: RoomIx,
    pub(super) agent_name: String,
    pub(super) agent: Agent,
    /// None once the key is revoked.
    pub(super) viewer: Option<Viewer>,
    pub(super) rehearsal: Option<Arc<Rehearsal>>,
}

impl Scene {
    pub(super) async fn read(context: &Context, origin: &Origin, brief: &Brief) -> Result<Self, TurnError> {
        let layout = context.catalog.layout(origin.room.network).await?.ok_or(Refusal::RoomRemoved)?;
        let room = layout.find_room(origin.room.number).ok_or(Refusal::RoomRemoved)?;
        let user = origin.owner.user().map(str::to_owned);
        let mut grant = context.replica.view().standing(origin.key)?;
        // Every branch may have a schedule or a live agent of the same name, and each sees only its own room's work.
        if let Some(grant) = grant.as_mut().filter(|_| origin.owner.is_automatic()) {
            grant.scope = layout.room_scope(room);
        }
        let viewer = grant.map(|grant| Viewer { key: origin.key, grant, user });
        let (agent_name, rehearsal) = (origin.agent.clone(), origin.rehearsal.clone());
        let scene = Self {
            layout,
            room,
            agent_name,
            agent: Agent { model: brief.judge.clone(), ..Agent::default() },
            viewer,
            rehearsal,
        };
        // A workflow and a judge are none of the room's agents.
        if brief.flow.is_some() || brief.judge.is_some() { Ok(scene) } else { scene.with_agent(&origin.agent) }
    }

    /// The same place and key, for another of the room's agents.
    pub(super) fn with_agent(&self, name: &str) -> Result<Self, TurnError> {
        let agent = self.layout.atlas().agent(self.room, name).ok_or_else(|| TurnError::NoAgent(name.to_owned()))?;
        Ok(Self { agent_name: name.to_owned(), agent: agent.clone(), ..self.clone() })
    }

    /// Whether the agent has one of these capabilities, and the key allows one.
    pub(super) fn may(&self, any_of: &[String]) -> bool {
        any_of.iter().any(|name| self.agent.capabilities.contains(name))
            && self.viewer.as_ref().is_some_and(|viewer| viewer.grant.allows(any_of))
    }

    pub(super) fn can(&self, capability: &str) -> bool {
        self.may(&[capability.to_owned()])
    }

    /// Whether the key may enter a room.
    pub(super) fn may_enter(&self, room: RoomIx) -> bool {
        self.viewer.as_ref().is_some_and(|viewer| viewer.may_enter(&self.layout, room))
    }

    /// Whether a run is in the key's sight.
    pub(super) fn sees(&self, run: &Run) -> bool {
        self.viewer.as_ref().is_some_and(|viewer| viewer.may_see(&self.layout, run.room, &run.owner, run.key))
    }

    pub(super) fn asker(&self) -> super::Asker<'_> {
        super::Asker { network: &self.layout.network().id, agent: &self.agent_name, model: self.model_name() }
    }

    pub(super) fn model_name(&self) -> &str {
        self.agent.model.as_deref().unwrap_or(DEFAULT_MODEL)
    }

    /// The agent's model and then each fallback. The file has no cycle of them.
    pub(super) fn chain(&self) -> impl Iterator<Item = &str> {
        let models = &self.layout.network().models;
        std::iter::successors(Some(self.model_name()), |name| models.get(*name)?.fallback.as_deref())
            .take(models.len().max(1))
    }

    /// The same agent, on another model.
    pub(super) fn with_model(&self, name: &str) -> Self {
        let mut scene = self.clone();
        scene.agent.model = Some(name.to_owned());
        scene
    }

    pub(super) fn model(&self) -> Result<&ModelSettings, TurnError> {
        let undeclared = || wardroom_models::ModelError::Permanent("the network file does not declare it".into());
        let settings = self.layout.network().models.get(self.model_name());
        settings.ok_or_else(|| TurnError::Model { name: self.model_name().to_owned(), error: undeclared() })
    }

    pub(super) fn path(&self) -> String {
        self.layout.atlas().path(self.room)
    }
}
