//! Runs a recording again, under its own policies or those of another file, with no model.
//!
//! The scenes are those that were recorded, so the room does not answer to what a changed policy would have done. A
//! brain's choices are the recorded ones too, and pass through the policy afresh.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;
use wardroom_space::{Atlas, Brain, LiveAgent, RoomIx};

use crate::{Act, Action, Choice, Entry, FORMAT, Mind, Refused, Scene, Start, Tick};

/// A tick that went another way.
#[derive(Debug, PartialEq, Serialize)]
pub struct Difference {
    /// The room's path.
    pub room: Arc<str>,
    /// The agent's name.
    pub agent: Arc<str>,
    /// The tick's time, in milliseconds since 1970.
    pub at: u64,
    /// What was done then.
    pub recorded: Option<Act>,
    /// What is done now.
    pub replayed: Option<Act>,
}

/// How much has been replayed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    /// Ticks, quiet ones included.
    pub ticks: u64,
    /// Those that acted in the recording.
    pub recorded: u64,
    /// Those that act now.
    pub replayed: u64,
    /// Those that differ.
    pub differences: u64,
    /// The times of the first and the last.
    #[serde(skip)]
    pub span: Option<[u64; 2]>,
}

/// A replay under way.
pub struct Replay {
    policies: Option<Atlas>,
    players: HashMap<(Arc<str>, Arc<str>), Player>,
    totals: Totals,
    /// What the other file changes that a recording cannot answer for.
    warnings: BTreeSet<String>,
    /// Its agents in the recorded rooms, each with whether it was recorded.
    met: HashMap<String, bool>,
}

struct Player {
    /// None if the other file has no such agent.
    mind: Option<Mind>,
    period_ms: u64,
    scene: Option<Arc<Scene>>,
    /// What the room would not take, when the agent last tried anything.
    vetoes: Vec<Refused>,
    /// No tick before this can act, unless the scene changes or the brain speaks.
    wakes: u64,
}

impl Player {
    fn step(&mut self, at: u64, thought: Option<&Choice>) -> Option<Act> {
        let (mind, scene) = self.mind.as_mut().zip(self.scene.as_ref())?;
        let veto = |choice: &Choice, _: &[Action]| {
            self.vetoes.iter().find(|it| it.is_veto && it.choice == *choice).map(|it| it.reason.clone())
        };
        let step = mind.step(scene, at, thought, &veto);
        self.wakes = if step.act.is_some() { 0 } else { step.wakes.unwrap_or(u64::MAX) };
        step.act
    }
}

impl Replay {
    /// With no `policies`, each agent has the one that was recorded.
    pub fn new(policies: Option<Atlas>) -> Self {
        Self {
            policies,
            players: HashMap::new(),
            totals: Totals::default(),
            warnings: BTreeSet::new(),
            met: HashMap::new(),
        }
    }

    /// How much has been replayed so far.
    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// What the other file changes that the replay cannot show.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let new: BTreeSet<_> =
            self.met.iter().filter(|(_, is_recorded)| !**is_recorded).map(|(name, _)| name).collect();
        let new = new.into_iter().map(|name| format!("`{name}` is not in the recording, so it is left out"));
        self.warnings.iter().cloned().chain(new)
    }

    fn compare(&mut self, start: &Start) {
        let Some(atlas) = &self.policies else { return };
        let (name, found) = (&*start.agent, room_in(atlas, &start.room));
        if found.is_none() && !(start.pop_up && community_in(atlas, &start.room).is_some()) {
            self.warnings.insert(format!("the file has no room {}, so nothing is done there", start.room));
        }
        for other in found.into_iter().flat_map(|room| atlas.live_agents(room).into_keys()) {
            self.met.entry(other.to_owned()).or_default();
        }
        self.met.insert(name.to_owned(), true);
        let (old, Some(new)) = (&start.policy, policy_in(atlas, start)) else { return };
        let told =
            |it: &LiveAgent| (it.brain.clone(), it.instructions.clone(), it.scene.clone(), it.threshold, it.fresh_ms);
        let offered =
            |it: &LiveAgent| Vec::from_iter(it.intents.iter().map(|it| (it.name.clone(), it.description.clone())));
        let changes = [
            (old.hz != new.hz, "how often it ticks"),
            (
                (old.position, old.sense_m, old.speed_mps) != (new.position, new.sense_m, new.speed_mps),
                "where it stands or senses",
            ),
            (
                new.brain != Brain::Rules && (told(old), offered(old)) != (told(&new), offered(&new)),
                "its brain, or what that is told",
            ),
        ];
        for (_, what) in changes.into_iter().filter(|change| change.0) {
            self.warnings
                .insert(format!("the file changes, for `{name}`, {what}; a replay keeps that as it was recorded"));
        }
    }

    /// Takes the next line, and gives `differ` each tick that goes another way.
    pub fn feed(&mut self, entry: Entry, differ: &mut dyn FnMut(Difference)) -> Result<(), String> {
        match entry {
            Entry::Recording(format) if format > FORMAT => {
                return Err(format!("the recording has the format {format}, and this release reads up to {FORMAT}"));
            }
            Entry::Recording(_) | Entry::Gap => self.players.clear(),
            Entry::Start(start) => self.start(start),
            Entry::Tick(tick) => self.tick(tick, differ),
        }
        Ok(())
    }

    fn start(&mut self, start: Start) {
        self.compare(&start);
        let (period_ms, key) = (start.policy.period_ms(), (Arc::clone(&start.room), Arc::clone(&start.agent)));
        let mind = match (&self.policies, self.players.remove(&key)) {
            (None, _) => Some(Mind::new(start.policy, start.memory)),
            // What it remembers now follows from the other policy, and not from the recording.
            (Some(_), Some(earlier)) => earlier.mind,
            (Some(atlas), None) => policy_in(atlas, &start).map(|policy| Mind::new(policy, start.memory)),
        };
        self.players.insert(key, Player { mind, period_ms, scene: None, vetoes: Vec::new(), wakes: 0 });
    }

    fn tick(&mut self, tick: Tick, differ: &mut dyn FnMut(Difference)) {
        let Some(player) = self.players.get_mut(&(Arc::clone(&tick.room), Arc::clone(&tick.agent))) else { return };
        let (is_quiet, totals, period_ms) = (tick.is_quiet(), &mut self.totals, player.period_ms);
        let Tick { room, agent, at, quiet, scene, thought, act, refused } = tick;
        let first = at.saturating_sub(quiet.saturating_mul(period_ms));
        totals.ticks = totals.ticks.saturating_add(quiet).saturating_add(1);
        totals.span = Some(totals.span.map_or([first, at], |[from, to]| [from.min(first), to.max(at)]));
        let mut compare = |at, recorded: Option<Act>, replayed: Option<Act>| {
            totals.recorded += u64::from(recorded.is_some());
            totals.replayed += u64::from(replayed.is_some());
            if recorded != replayed {
                totals.differences += 1;
                differ(Difference { room: Arc::clone(&room), agent: Arc::clone(&agent), at, recorded, replayed });
            }
        };
        let mut next = first;
        while player.mind.is_some() && player.scene.is_some() {
            next = next.saturating_add(player.wakes.saturating_sub(next).div_ceil(period_ms).saturating_mul(period_ms));
            if next >= at {
                break;
            }
            compare(next, None, player.step(next, None));
            next += period_ms;
        }
        if !is_quiet {
            (player.scene, player.vetoes) = (scene.or(player.scene.take()), refused);
        }
        compare(at, act, player.step(at, thought.as_ref()));
    }
}

/// The file's community for a recorded path, under that id or a new one.
fn community_in(atlas: &Atlas, path: &str) -> Option<usize> {
    let id = path.split('/').nth(1)?;
    atlas.find_community(id).or_else(|| atlas.network().communities.iter().position(|it| it.was.as_deref() == Some(id)))
}

/// The same for its room.
fn room_in(atlas: &Atlas, path: &str) -> Option<RoomIx> {
    let (community, id) = (atlas.community(community_in(atlas, path)?), path.split('/').nth(2)?);
    let renamed =
        || atlas.find_room(&community.id, &community.rooms.iter().find(|it| it.was.as_deref() == Some(id))?.id);
    atlas.find_room(&community.id, id).or_else(renamed)
}

/// A file's agent for a recorded room. A pop-up that the file lacks has its community's, or else its own as recorded.
fn policy_in(atlas: &Atlas, Start { room, agent, pop_up, policy, .. }: &Start) -> Option<Arc<LiveAgent>> {
    if let Some(room) = room_in(atlas, room) {
        return atlas.live_agents(room).get(&**agent).copied().cloned();
    }
    let above = [&atlas.community(community_in(atlas, room).filter(|_| *pop_up)?).settings, &atlas.network().settings];
    Some(Arc::clone(above.iter().find_map(|level| level.live.get(&**agent)).unwrap_or(policy)))
}
