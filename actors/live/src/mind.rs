//! The policy: which intents are allowed in a scene, and what comes of the one that is chosen.
//!
//! A brain only proposes. Its choice is checked here against the scene as it is now, and is carried out whole or not at all.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wardroom_space::{Brain, Intent, LiveAgent};

use crate::scene::scope;
use crate::{Action, Memory, Scene, words};

/// The most refusals that one tick reports.
const REFUSED_MAX: usize = 128;

/// An intent, and whom it is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    /// Its name, which from a brain may be any text.
    pub intent: String,
    /// An entity's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entity: Option<Arc<str>>,
}

/// A choice that was carried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Act {
    /// What was chosen.
    #[serde(flatten)]
    pub choice: Choice,
    /// What that came to.
    pub actions: Vec<Action>,
}

/// A choice that changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refused {
    /// What was chosen.
    #[serde(flatten)]
    pub choice: Choice,
    /// Why not.
    pub reason: String,
    /// Whether the policy allowed it, and the room could not take it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_veto: bool,
}

/// What came of a tick.
#[derive(Debug, Default)]
pub struct Step {
    /// What was done.
    pub act: Option<Act>,
    /// What was tried, and was not.
    pub refused: Vec<Refused>,
    /// If nothing was done: the first time at which the same scene could lead to something.
    pub wakes: Option<u64>,
}

/// A question for a brain.
#[derive(Debug)]
pub struct Offer {
    /// Whom it is about.
    pub entity: Option<Arc<str>>,
    /// The scene, in words.
    pub text: String,
    /// The indexes of the intents whose conditions hold, each with whether it could be acted on now.
    pub intents: Vec<(usize, bool)>,
}

/// One live agent in one room.
pub struct Mind {
    agent: Arc<LiveAgent>,
    /// For each intent, a capability that it needs and the agent lacks.
    lacks: Vec<Option<String>>,
    memory: Memory,
}

/// A tick under way.
struct Moment<'a> {
    scene: &'a Arc<Scene>,
    at: u64,
    step: Step,
}

/// Says why the room cannot take a choice's actions.
type Veto<'a> = &'a dyn Fn(&Choice, &[Action]) -> Option<String>;

impl Moment<'_> {
    fn entity(&self, subject: Option<usize>) -> Option<&Arc<str>> {
        subject.map(|at| &self.scene.entities[at].id)
    }

    fn choice(&self, intent: &Intent, subject: Option<usize>) -> Choice {
        Choice { intent: intent.name.clone(), entity: self.entity(subject).cloned() }
    }

    fn refuse(&mut self, choice: Choice, reason: String, is_veto: bool) {
        // A replay needs every veto, or it would do what the room did not take.
        if is_veto || self.step.refused.len() < REFUSED_MAX {
            self.step.refused.push(Refused { choice, reason, is_veto });
        }
    }

    fn holds(&mut self, intent: &Intent, subject: Option<usize>) -> bool {
        let Some(when) = &intent.when else { return true };
        scope(self.scene, subject).holds_if_known(when).unwrap_or_else(|fault| {
            self.refuse(self.choice(intent, subject), fault, false);
            false
        })
    }
}

impl Mind {
    /// An agent that remembers this much.
    pub fn new(agent: Arc<LiveAgent>, memory: Memory) -> Self {
        Self { lacks: agent.intents.iter().map(|intent| agent.lacks(intent)).collect(), agent, memory }
    }

    /// Its policy.
    pub fn agent(&self) -> &Arc<LiveAgent> {
        &self.agent
    }

    /// What it has done lately.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// The same, for whichever agent takes its place.
    pub fn into_memory(self) -> Memory {
        self.memory
    }

    /// One tick. `thought` is the brain's choice, if it has made one; rules need none.
    pub fn step(&mut self, scene: &Arc<Scene>, at: u64, thought: Option<&Choice>, veto: Veto<'_>) -> Step {
        let mut now = Moment { scene, at, step: Step::default() };
        let act = match (&self.agent.brain, thought) {
            (Brain::Rules, _) => self.first_allowed(&mut now, veto),
            (_, Some(thought)) => self.weigh(&mut now, thought, veto),
            (_, None) => None,
        };
        if let Some(Act { choice, .. }) = &act {
            self.memory.note(&choice.intent, choice.entity.as_deref(), at);
            self.memory.prune(&self.agent, at);
        }
        Step { act, ..now.step }
    }

    /// What there is to ask a brain: one question for each entity that something could be done about, or else one for
    /// the room. The step holds the faults that were met, and when there could be more to ask.
    pub fn offers(&self, scene: &Arc<Scene>, at: u64) -> (Vec<Offer>, Step) {
        let mut now = Moment { scene, at, step: Step::default() };
        let fitting = |now: &mut Moment<'_>, subject: Option<usize>| {
            let mut intents = Vec::new();
            for (index, intent) in self.agent.intents.iter().enumerate() {
                if intent.is_about_entity == subject.is_some()
                    && self.lacks[index].is_none()
                    && now.holds(intent, subject)
                {
                    intents.push((index, self.hindrance(now, index, subject).is_none()));
                }
            }
            intents
        };
        let (general, is_open) = (fitting(&mut now, None), |intents: &[(usize, bool)]| intents.iter().any(|it| it.1));
        let mut subjects = Vec::new();
        for subject in 0..scene.entities.len() {
            let mut intents = fitting(&mut now, Some(subject));
            if is_open(&intents) {
                intents.extend(&general);
                intents.sort_unstable();
                subjects.push((Some(subject), intents));
            }
        }
        subjects.extend((subjects.is_empty() && is_open(&general)).then_some((None, general)));
        let offer = |(subject, intents): (Option<usize>, Vec<(usize, bool)>)| {
            let text = match &self.agent.scene {
                Some(template) => scope(scene, subject).text(template),
                None => Ok(words::describe(scene, subject)),
            };
            let first = now.choice(&self.agent.intents[intents[0].0], subject);
            let text = text.map_err(|fault| now.refuse(first, fault, false)).ok()?;
            Some(Offer { entity: now.entity(subject).cloned(), text, intents })
        };
        (subjects.into_iter().filter_map(offer).collect(), now.step)
    }

    fn first_allowed(&self, now: &mut Moment<'_>, veto: Veto<'_>) -> Option<Act> {
        for (index, intent) in self.agent.intents.iter().enumerate() {
            let count = if intent.is_about_entity { now.scene.entities.len() } else { 1 };
            for subject in (0..count).map(|at| intent.is_about_entity.then_some(at)) {
                if self.hindrance(now, index, subject).is_none()
                    && now.holds(intent, subject)
                    && let Some(act) = attempt(now, intent, subject, veto)
                {
                    return Some(act);
                }
            }
        }
        None
    }

    fn weigh(&self, now: &mut Moment<'_>, thought: &Choice, veto: Veto<'_>) -> Option<Act> {
        let found = self.agent.intents.iter().enumerate().find(|(_, intent)| intent.name == thought.intent);
        let sensed = now.scene.entities.iter().position(|it| Some(&it.id) == thought.entity.as_ref());
        let reason = match found.map(|(index, intent)| (index, intent, sensed.filter(|_| intent.is_about_entity))) {
            None => "it is not one of the agent's intents",
            Some((_, intent, None)) if intent.is_about_entity => "its entity is not in sight",
            Some((index, intent, subject)) => match self.hindrance(now, index, subject) {
                Some(reason) => reason,
                None if now.holds(intent, subject) => return attempt(now, intent, subject, veto),
                None => "its `when` does not hold",
            },
        };
        now.refuse(thought.clone(), reason.into(), false);
        None
    }

    /// What stands in an intent's way, apart from its condition.
    fn hindrance(&self, now: &mut Moment<'_>, index: usize, subject: Option<usize>) -> Option<&'static str> {
        let intent = &self.agent.intents[index];
        if self.lacks[index].is_some() {
            return Some("the agent lacks a capability that it needs");
        }
        if now.scene.is_held && intent.has_effects() {
            return Some("too many effects are waiting to be committed");
        }
        let rested = self.memory.rested_at(intent, now.entity(subject).map(|id| &**id));
        let free = rested.max(self.memory.rate_allows_at(intent));
        if free <= now.at {
            return None;
        }
        now.step.wakes = Some(now.step.wakes.map_or(free, |wakes| wakes.min(free)));
        Some(if rested > now.at { "it is in its cooldown" } else { "it is over its rate" })
    }
}

fn attempt(now: &mut Moment<'_>, intent: &Intent, subject: Option<usize>, veto: Veto<'_>) -> Option<Act> {
    let (choice, scope) = (now.choice(intent, subject), scope(now.scene, subject));
    let actions: Result<Vec<_>, _> = intent.steps.iter().map(|it| Action::of(it, &scope, now.scene.position)).collect();
    let (reason, is_veto) = match actions.map(|actions| (veto(&choice, &actions), actions)) {
        Ok((None, actions)) => return Some(Act { choice, actions }),
        Ok((Some(reason), _)) => (reason, true),
        Err(fault) => (fault, false),
    };
    now.refuse(choice, reason, is_veto);
    None
}
