//! Checks a live agent's actions against its room, and turns them into a deed to commit.

use serde_json::Value;
use wardroom_live::{Act, Action};
use wardroom_raft::{now, random};
use wardroom_space::{DEFAULT_AGENT, LiveAgent, Point, RoomIx};
use wardroom_state::{
    Brief, Deed, Effect, Leaving, LiveChange, Mark, NewTask, Owner, RunId, Signals, Spawned, Time, check_signals,
};
use wardroom_telemetry::{Span, Trace};

use super::cast::World;
use super::tracker::ENTITIES_MAX;

/// The most entities that live agents may have made in one room.
const SPAWNED_MAX: usize = 1000;

/// An agent in its tick.
pub(super) struct Doer<'a> {
    pub(super) room: RoomIx,
    pub(super) agent: &'a str,
    pub(super) at: u64,
}

impl Doer<'_> {
    /// Says why the room cannot take one of these actions.
    pub(super) fn check(&self, world: &World, actions: &[Action]) -> Result<(), String> {
        let (World { layout, tracker, .. }, mut named, mut signals) = (world, Vec::new(), None);
        let (atlas, number) = (layout.atlas(), layout.room_id(self.room).number);
        let is_full = |more: usize| {
            tracker.crowd(number).map_or(0, |crowd| crowd.spawned) + more > SPAWNED_MAX
                || tracker.entities.len() + more > ENTITIES_MAX
        };
        for action in actions {
            let fault = match action {
                Action::Say(_) | Action::Move(_) | Action::Emit { .. } => None,
                Action::Signal(changes) => {
                    let kept = || world.signals(number).unwrap_or_default();
                    let all: &mut Signals = signals.get_or_insert_with(kept);
                    all.extend(changes.clone());
                    all.retain(|_, value| !value.is_null());
                    check_signals(changes).and_then(|()| check_signals(all)).err()
                }
                Action::Spawn { at, .. } if !atlas.room_covers(self.room, *at) => {
                    Some("an entity can be spawned only within the room's area".into())
                }
                Action::Spawn { id: Some(id), .. }
                    if tracker.entities.contains_key(&**id) || named.contains(&Some(id)) =>
                {
                    Some("there is an entity of that name already".into())
                }
                Action::Spawn { id, .. } => {
                    named.push(id.as_ref());
                    is_full(named.len()).then(|| format!("a room holds at most {SPAWNED_MAX} spawned entities"))
                }
                Action::Remove(id) => {
                    let found = tracker.entities.get(&**id).filter(|it| it.is_spawned()).and_then(|it| it.visit);
                    let is_here = found.is_some_and(|visit| visit.room == number);
                    (!is_here).then(|| "only an entity that was spawned in this room can be removed".into())
                }
                Action::Task { agent, .. } => {
                    let lacking = agent.as_ref().filter(|name| atlas.agent(self.room, name).is_none());
                    lacking.map(|name| format!("this room has no agent `{name}`"))
                }
                Action::Workflow { name, input, .. } => match layout.network().workflows.get(name) {
                    Some(workflow) => {
                        workflow.check_input(input).err().map(|it| format!("`{name}` does not take that input: {it}"))
                    }
                    None => Some(format!("there is no workflow `{name}`")),
                },
            };
            fault.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// Carries out actions that have been checked, and returns where the agent is to go, if they say.
    pub(super) fn carry_out(&self, world: &mut World, agent: &LiveAgent, act: &Act) -> Option<Point> {
        let (mut goal, mut effects, at) = (None, Vec::new(), Time(self.at));
        for action in act.actions.iter().cloned() {
            effects.extend(match action {
                Action::Move(to) => {
                    goal = Some(to);
                    None
                }
                Action::Say(text) => Some(Effect::Say(text)),
                Action::Signal(changes) => Some(Effect::Signal(changes)),
                Action::Emit { name, data } => Some(Effect::Emit { name, data }),
                Action::Spawn { id, at: point, ttl_ms, attributes } => {
                    let id = id.unwrap_or_else(|| format!("spawn-{:016x}", u64::from_be_bytes(random())));
                    let attributes = if let Value::Object(fields) = attributes { fields } else { Default::default() };
                    let spawned = Spawned { point, attributes, until: Time(self.at + ttl_ms) };
                    Some(Effect::Sighting(world.tracker.spawn(id, self.room, spawned, at)))
                }
                Action::Remove(id) => world.tracker.remove(&id, Leaving::Removed).map(Effect::Sighting),
                Action::Task { goal, agent, priority } => {
                    Some(self.task(world, agent.as_deref(), Brief { goal, ..Brief::default() }, priority))
                }
                Action::Workflow { name, input, priority } => {
                    world.layout.brief(&name, input).map(|brief| self.task(world, None, brief, priority))
                }
            });
        }
        if !effects.is_empty() {
            let (room, door) = (world.layout.room_id(self.room).number, world.layout.door(self.room));
            let (intent, entity) = (act.choice.intent.clone(), act.choice.entity.as_deref().map(str::to_owned));
            let kept_ms = agent.intents.iter().find(|it| it.name == intent).map_or(0, |it| it.memory_ms());
            let mark = Mark { room, agent: self.agent.to_owned(), intent, entity, at };
            world
                .outbox
                .push(LiveChange::Deed(Deed { mark, matters_until: Time(self.at + kept_ms), door, effects }.into()));
        }
        goal
    }

    fn task(&self, world: &World, worker: Option<&str>, brief: Brief, priority: i32) -> Effect {
        let (span, owner) =
            (Span::under(&Trace::none(), format!("live {}", self.agent)), Owner::Live(self.agent.into()));
        let origin = world.layout.own_origin(self.room, worker.unwrap_or(DEFAULT_AGENT), owner, &span.trace());
        let id = RunId::new(world.layout.id(), now(), random());
        Effect::Task(NewTask { priority, ..NewTask::new(id, origin, brief) }.into())
    }
}
