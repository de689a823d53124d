//! One room's live agents, and each one's tick: sense, think, policy, act.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use serde_json::Value;
use wardroom_live::{Action, Choice, Clock, Kind, Memory, Mind, Place, Reel, Scene, Sensed, Step};
use wardroom_raft::Replica;
use wardroom_space::{Brain, Point, RoomIx, Stand};
use wardroom_state::{PlaceNumber, RoomId, Signals, StoreError, Time};
use wardroom_telemetry::metrics::{Counter, METRICS};

use super::brain::{Brains, Thinker};
use super::deed::Doer;
use super::outbox::Outbox;
use super::recorder::Recorder;
use super::tracker::Tracker;
use crate::{Layout, calendar};

/// The most entities in one scene. In a larger crowd, each tick takes the next so many.
const SENSED_MAX: usize = 64;
/// How often one agent's refusals are logged.
const COMPLAINT_MS: u64 = 60_000;
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

static TICKS: LazyLock<[Counter; 3]> =
    LazyLock::new(|| ["on_time", "late", "missed"].map(|outcome| METRICS.ticks.with_label_values(&[outcome])));

/// A room, its time and its signals.
type Surroundings = (Arc<Place>, Arc<Clock>, Arc<Value>);

/// What every room's agents share.
pub(super) struct World {
    pub(super) replica: Replica,
    pub(super) layout: Arc<Layout>,
    pub(super) tracker: Tracker,
    pub(super) outbox: Outbox,
    pub(super) brains: Brains,
    pub(super) recorder: Recorder,
}

impl World {
    /// A place's own signals, with what its agents have set but is not yet committed.
    pub(super) fn signals(&self, number: PlaceNumber) -> Result<Signals, StoreError> {
        let mut signals = self.replica.view().signals(RoomId { network: self.layout.id(), number })?;
        signals.extend(self.outbox.signals(number).flatten().map(|(name, value)| (name.clone(), value.clone())));
        signals.retain(|_, value| !value.is_null());
        Ok(signals)
    }
}

pub(super) struct Cast {
    pub(super) number: PlaceNumber,
    room: RoomIx,
    path: Arc<str>,
    audience: Vec<String>,
    players: Vec<Player>,
    /// The room and its time, as they are in a minute since 1970.
    minute: Option<(u64, Arc<Place>, Arc<Clock>)>,
    signals: Option<Arc<Value>>,
    /// It changes with any of those, and with each step of an agent.
    version: u64,
}

struct Player {
    name: Arc<str>,
    mind: Mind,
    thinker: Option<Thinker>,
    /// The time of its next tick.
    due: u64,
    position: Option<Point>,
    goal: Option<Point>,
    /// Its last scene, and the versions of the crowd and the cast that this was made from.
    scene: Option<(Arc<Scene>, [u64; 2])>,
    /// Where in a large crowd its next scene begins.
    turn: Option<u64>,
    /// Until then, the same scene can lead to nothing.
    wakes: u64,
    /// With the part of the recording that it was started in.
    reel: Option<(Reel, u64)>,
    complained_at: u64,
}

impl Cast {
    /// None if the room has gone, or has no live agents. Those of an `earlier` cast that have not changed go on as they
    /// were, and the others leave what they remember in `memories`.
    pub(super) fn new(
        world: &mut World,
        number: PlaceNumber,
        earlier: Option<Cast>,
        memories: &mut HashMap<Arc<str>, Memory>,
        now: u64,
    ) -> Option<Self> {
        let (atlas, room) = (world.layout.atlas(), world.layout.find_room(number));
        let agents = room.map(|room| atlas.live_agents(room)).unwrap_or_default();
        let path: Arc<str> =
            room.filter(|_| !agents.is_empty()).map(|room| atlas.path(room)).unwrap_or_default().into();
        let (mut kept, audience) = (Vec::new(), room.map(|room| atlas.room(room).audience.clone()).unwrap_or_default());
        if let Some(mut earlier) = earlier {
            let is_same = |it: &mut Player| {
                let is_inside = it.position.is_none_or(|at| room.is_some_and(|room| atlas.room_covers(room, at)));
                (&earlier.path, &earlier.audience) == (&path, &audience)
                    && is_inside
                    && agents.get(&*it.name) == Some(&it.mind.agent())
            };
            kept.extend(earlier.players.extract_if(.., is_same));
            earlier.retire(&mut world.recorder, memories);
        }
        let room = room.filter(|_| !agents.is_empty())?;
        let players = agents.into_iter().map(|(name, agent)| {
            if let Some(at) = kept.iter().position(|it| *it.name == *name) {
                return Player { scene: None, ..kept.swap_remove(at) };
            }
            let position = agent.position.and_then(|stand| match stand {
                Stand::At(point) if atlas.room_covers(room, point) => Some(point),
                _ => atlas.inner_point(room),
            });
            Player {
                name: name.into(),
                mind: Mind::new(Arc::clone(agent), memories.remove(name).unwrap_or_default()),
                thinker: (agent.brain != Brain::Rules).then(|| world.brains.thinker(name, agent)),
                due: (now + 1).next_multiple_of(agent.period_ms()),
                position,
                goal: None,
                scene: None,
                turn: None,
                wakes: 0,
                reel: None,
                complained_at: 0,
            }
        });
        Some(Self { number, room, players: players.collect(), path, audience, minute: None, signals: None, version: 0 })
    }

    pub(super) fn retire(mut self, recorder: &mut Recorder, memories: &mut HashMap<Arc<str>, Memory>) {
        self.flush(recorder);
        memories.extend(self.players.into_iter().map(|player| (player.name, player.mind.into_memory())));
    }

    pub(super) fn flush(&mut self, recorder: &mut Recorder) {
        self.players.iter_mut().flat_map(|it| &mut it.reel).for_each(|(reel, _)| reel.flush(&mut recorder.tape));
    }

    pub(super) fn size(&self) -> usize {
        self.players.len()
    }

    pub(super) fn due(&self) -> u64 {
        self.players.iter().map(|player| player.due).min().unwrap_or(u64::MAX)
    }

    /// The agents that stand somewhere.
    pub(super) fn bodies(&self) -> impl Iterator<Item = (&Arc<str>, Point)> {
        self.players.iter().filter_map(|player| Some((&player.name, player.position?)))
    }

    pub(super) fn forget_signals(&mut self) {
        self.signals = None;
    }

    /// Ticks the agents that are due. One that has fallen behind passes over the ticks that it has missed.
    pub(super) fn tick(&mut self, world: &mut World, clock: &dyn Fn() -> u64) -> Result<(), StoreError> {
        let ([on_time, late, missed], now) = (&*TICKS, clock());
        for index in 0..self.players.len() {
            let (due, period) = (self.players[index].due, self.players[index].mind.agent().period_ms());
            if due > now {
                continue;
            }
            let at = now / period * period;
            self.walk(world, index, at + period - due);
            let scene = self.sense(world, index, at)?;
            self.play(world, index, &scene, at);
            self.players[index].due = at + period;
            missed.inc_by((at - due) / period);
            if 2 * (clock() - at) <= period { on_time.inc() } else { late.inc() }
        }
        Ok(())
    }

    /// Takes an agent on towards its goal, as far as its room's border.
    fn walk(&mut self, world: &World, index: usize, for_ms: u64) {
        let player = &mut self.players[index];
        let Some((from, goal)) = player.position.zip(player.goal.take()) else { return };
        let to = from.towards(goal, player.mind.agent().speed_mps * for_ms as f64 / 1000.0);
        if to != from && world.layout.atlas().room_covers(self.room, to) {
            (player.position, player.goal) = (Some(to), Some(goal));
            self.version += 1;
        }
    }

    /// What is the same for all of the room's agents.
    fn surroundings(&mut self, world: &World, at: u64) -> Result<Surroundings, StoreError> {
        let (layout, atlas) = (&world.layout, world.layout.atlas());
        let (_, place, clock) = match self.minute.take().filter(|(minute, ..)| *minute == at / 60_000) {
            Some(minute) => self.minute.insert(minute),
            None => {
                let local = calendar::local(Time(at), atlas.timezone(self.room));
                let weekday = WEEKDAYS[local.weekday().to_monday_zero_offset() as usize].into();
                let clock = Clock {
                    date: local.date().to_string(),
                    weekday,
                    hour: local.hour() as u8,
                    minute: local.minute() as u8,
                };
                let open = atlas.diary(self.room).is_none_or(|diary| diary.is_open(at));
                let place = Place { path: self.path.to_string(), name: atlas.room(self.room).name.clone(), open };
                self.version += 1;
                self.minute.insert((at / 60_000, place.into(), clock.into()))
            }
        };
        if self.signals.is_none() {
            let mut signals = serde_json::Map::new();
            for number in [PlaceNumber::WHOLE, layout.community_number(self.room), self.number] {
                signals.extend(world.signals(number)?);
            }
            (self.signals, self.version) = (Some(Arc::new(signals.into())), self.version + 1);
        }
        Ok((Arc::clone(place), Arc::clone(clock), self.signals.clone().unwrap_or_default()))
    }

    /// An agent's scene. If nothing that it senses has changed, this is the very one that it had.
    fn sense(&mut self, world: &World, index: usize, at: u64) -> Result<Arc<Scene>, StoreError> {
        let (room, time, signals) = self.surroundings(world, at)?;
        let (crowd, is_held) = (world.tracker.crowd(self.number), world.outbox.is_held());
        let (versions, player) = ([crowd.map_or(0, |crowd| crowd.version), self.version], &self.players[index]);
        if let Some((scene, seen)) = &player.scene
            && (*seen, scene.is_held, player.turn) == (versions, is_held, None)
        {
            return Ok(Arc::clone(scene));
        }
        let reach = player.position.zip(player.mind.agent().sense_m);
        let is_near = |point: Point| reach.is_none_or(|(own, metres)| own.distance_m(point) <= metres);
        let members = |from: u64| {
            let members = crowd.into_iter().flat_map(move |crowd| crowd.members.range(from..));
            let members = members.filter_map(|(&rank, id)| Some((rank, id, world.tracker.entities.get(id)?)));
            members.filter_map(|(rank, id, it)| Some((rank, id, it, it.point.filter(|&point| is_near(point))?)))
        };
        let count = match reach {
            Some(_) => members(0).filter(|(_, _, entity, _)| !entity.is_spawned()).count(),
            None => crowd.map_or(0, |crowd| crowd.tracked()),
        };
        let mut window = members(player.turn.unwrap_or(0));
        let sensed = window.by_ref().take(SENSED_MAX).map(|(_, id, entity, at)| Sensed {
            id: Arc::clone(id),
            kind: entity.kind(),
            at,
            dwell_s: entity.dwell_ms() / 1000,
            attributes: entity.attributes.clone(),
        });
        let mut entities: Vec<_> = sensed.collect();
        // After the end of a large crowd comes its start.
        let turn = window.next().map(|(rank, ..)| rank).or(player.turn.filter(|&turn| turn > 0).map(|_| 0));
        let others = self.bodies().filter(|&(name, at)| *name != player.name && is_near(at));
        entities.extend(others.map(|(id, at)| Sensed {
            id: Arc::clone(id),
            kind: Kind::Agent,
            at,
            dwell_s: 0,
            attributes: None,
        }));
        let scene = Scene { room, time, count: count as u64, entities, signals, position: player.position, is_held };

        let player = &mut self.players[index];
        let scene = player.scene.take().map(|(last, _)| last).filter(|last| **last == scene).unwrap_or_else(|| {
            player.wakes = 0;
            scene.into()
        });
        (player.scene, player.turn) = (Some((Arc::clone(&scene), versions)), turn);
        Ok(scene)
    }

    fn play(&mut self, world: &mut World, index: usize, scene: &Arc<Scene>, at: u64) {
        let player = &mut self.players[index];
        let part = world.recorder.part();
        if let Some(part) =
            part.filter(|&part| player.mind.agent().record && player.reel.as_ref().is_none_or(|it| it.1 != part))
        {
            let tape = &mut world.recorder.tape;
            player.reel.iter_mut().for_each(|(reel, _)| reel.flush(tape));
            let (room, agent) = (Arc::clone(&self.path), Arc::clone(&player.name));
            let is_pop_up = world.layout.filed().find_room(self.number).is_none();
            player.reel = Some((Reel::start(room, agent, &self.audience, is_pop_up, &player.mind, tape), part));
            // A part is read by itself, so it must hold what the room refuses, though the agent has given that up.
            player.wakes = 0;
        }
        let (mut thought, mut step) = (None, Step::default());
        if at >= player.wakes || player.thinker.as_ref().is_some_and(|thinker| thinker.has_news(at)) {
            let mut weighed = Step::default();
            if let Some(thinker) = &player.thinker {
                (thought, weighed) = thinker.think(world, self.room, &player.mind, scene, at);
            }
            let doer = Doer { room: self.room, agent: &player.name, at };
            let veto = |_: &Choice, actions: &[Action]| doer.check(world, actions).err();
            step = player.mind.step(scene, at, thought.as_ref(), &veto);
            step.refused.append(&mut weighed.refused);
            player.wakes = if step.act.is_some() {
                0
            } else {
                step.wakes.into_iter().chain(weighed.wakes).min().unwrap_or(u64::MAX)
            };
            if let Some(act) = &step.act {
                METRICS.intents.with_label_values(&["acted"]).inc();
                player.goal = doer.carry_out(world, player.mind.agent(), act).or(player.goal);
                if act.actions.iter().any(|action| matches!(action, Action::Signal(_))) {
                    self.signals = None;
                }
            }
        }
        if let Some(refused) = step.refused.first() {
            METRICS.intents.with_label_values(&["refused"]).inc_by(step.refused.len() as u64);
            if at >= player.complained_at + COMPLAINT_MS {
                player.complained_at = at;
                let (room, agent, intent) = (&*self.path, &*player.name, &refused.choice.intent);
                tracing::warn!(room, agent, intent, "a live agent's intent was refused: {}", refused.reason);
            }
        }
        player
            .reel
            .iter_mut()
            .for_each(|(reel, _)| reel.tick(at, scene, thought.as_ref(), &step, &mut world.recorder.tape));
    }
}
