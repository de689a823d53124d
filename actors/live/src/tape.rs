//! The format of a recording: JSON Lines, one [`Entry`] to a line.
//!
//! Users keep recordings, so a field may be added with a default, and never renamed or given another meaning.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wardroom_space::LiveAgent;

use crate::{Act, Choice, Memory, Mind, Refused, Scene, Step};

/// The version of this format.
pub const FORMAT: u32 = 1;

/// One line.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The first line, with the [`FORMAT`].
    Recording(u32),
    /// All that is needed to follow an agent from here on.
    Start(Start),
    /// A tick, and the quiet ones before it.
    Tick(Tick),
    /// Something is missing here, so every agent is followed again from its next start.
    Gap,
}

/// An agent, before a tick.
#[derive(Debug, Serialize, Deserialize)]
pub struct Start {
    /// Its room's path.
    pub room: Arc<str>,
    /// Its name.
    pub agent: Arc<str>,
    /// Who could enter the room, and so may read what follows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audience: Vec<String>,
    /// Whether the room is a pop-up, and so in no file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pop_up: bool,
    /// What the file says of it.
    pub policy: Arc<LiveAgent>,
    /// What it has done lately.
    pub memory: Memory,
}

/// One tick of one agent.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tick {
    /// Its room's path.
    pub room: Arc<str>,
    /// Its name.
    pub agent: Arc<str>,
    /// The time, in milliseconds since 1970.
    pub at: u64,
    /// How many ticks came straight before this one, in which the scene stayed the same and nothing happened.
    #[serde(default)]
    pub quiet: u64,
    /// What it sensed, unless that is as before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scene: Option<Arc<Scene>>,
    /// What its brain chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thought: Option<Choice>,
    /// What it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub act: Option<Act>,
    /// What it tried, and did not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<Refused>,
}

impl Tick {
    pub(crate) fn is_quiet(&self) -> bool {
        self.scene.is_none() && self.thought.is_none() && self.act.is_none() && self.refused.is_empty()
    }
}

impl Entry {
    /// Adds it to a recording.
    pub fn write(&self, to: &mut Vec<u8>) {
        let before = to.len();
        match serde_json::to_writer(&mut *to, self) {
            Ok(()) => to.push(b'\n'),
            Err(_) => to.truncate(before),
        }
    }

    /// Whose a line is, without reading the rest. A gap is nobody's.
    pub fn subject(line: &[u8]) -> Result<Option<Subject>, serde_json::Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "snake_case")]
        enum Line {
            Start(Subject),
            Tick(Subject),
            Gap,
        }
        Ok(match serde_json::from_slice(line)? {
            Line::Start(it) => Some(Subject { audience: it.audience.or(Some(Vec::new())), ..it }),
            Line::Tick(it) => Some(it),
            Line::Gap => None,
        })
    }
}

/// Whose a line is.
#[derive(Deserialize)]
pub struct Subject {
    /// The room's path.
    pub room: String,
    /// The agent's name.
    pub agent: String,
    /// Who could enter the room, if the line is a start.
    pub audience: Option<Vec<String>>,
}

/// Writes down one agent's ticks. A run of quiet ones takes no line of its own until it ends.
pub struct Reel {
    room: Arc<str>,
    agent: Arc<str>,
    period_ms: u64,
    /// The last scene that was written.
    scene: Option<Arc<Scene>>,
    /// The quiet ticks that have yet to be written: how many, and the time of the last.
    quiet: (u64, u64),
}

impl Reel {
    /// Starts following an agent.
    pub fn start(
        room: Arc<str>,
        agent: Arc<str>,
        audience: &[String],
        pop_up: bool,
        mind: &Mind,
        to: &mut Vec<u8>,
    ) -> Self {
        let (policy, memory) = (Arc::clone(mind.agent()), mind.memory().clone());
        let reel = Self { room, agent, period_ms: policy.period_ms(), scene: None, quiet: (0, 0) };
        Entry::Start(Start {
            room: Arc::clone(&reel.room),
            agent: Arc::clone(&reel.agent),
            audience: audience.to_vec(),
            pop_up,
            policy,
            memory,
        })
        .write(to);
        reel
    }

    /// Adds a tick. A scene that has not changed must be the very same one.
    pub fn tick(&mut self, at: u64, scene: &Arc<Scene>, thought: Option<&Choice>, step: &Step, to: &mut Vec<u8>) {
        if self.quiet.1 + self.period_ms != at {
            self.flush(to);
        }
        let is_same = self.scene.as_ref().is_some_and(|last| Arc::ptr_eq(last, scene));
        if is_same && thought.is_none() && step.act.is_none() && step.refused.is_empty() {
            self.quiet = (self.quiet.0 + 1, at);
            return;
        }
        let (scene, quiet) = ((!is_same).then(|| Arc::clone(scene)), std::mem::take(&mut self.quiet.0));
        self.scene = scene.clone().or(self.scene.take());
        let (thought, act, refused) = (thought.cloned(), step.act.clone(), step.refused.clone());
        Entry::Tick(Tick { scene, thought, act, refused, ..self.line(at, quiet) }).write(to);
    }

    /// Writes the quiet ticks so far.
    pub fn flush(&mut self, to: &mut Vec<u8>) {
        if let Some(before) = std::mem::take(&mut self.quiet.0).checked_sub(1) {
            Entry::Tick(self.line(self.quiet.1, before)).write(to);
        }
    }

    fn line(&self, at: u64, quiet: u64) -> Tick {
        let (room, agent) = (Arc::clone(&self.room), Arc::clone(&self.agent));
        Tick { room, agent, at, quiet, scene: None, thought: None, act: None, refused: Vec::new() }
    }
}
