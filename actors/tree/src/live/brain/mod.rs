//! Asks brains on the side, so that no tick waits for one.
//!
//! A tick leaves its questions on the agent's desk, over those of the tick before, and takes the answers that lie there.
//! So a brain that gets to a desk late is asked about the scene as it is then. Answers are kept by the question's words,
//! for all rooms, and an unchanged scene is never asked about twice.

mod embedding;
mod language;

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use wardroom_live::{Choice, Mind, Offer, Scene, Step};
use wardroom_space::{Brain, LiveAgent, RoomIx, WAIT};
use wardroom_telemetry::metrics::METRICS;

use super::cast::World;
use crate::Layout;
use crate::gate::Turnstiles;
use crate::tree::Context;

/// Answers are kept in two generations of this many.
const KEPT_MAX: usize = 16_384;
/// The most questions that one agent has on its desk.
const QUESTIONS_MAX: usize = 8;
/// No brain is shown more of a scene.
const TEXT_BYTES_MAX: usize = 2000;
/// After a failure an agent asks again a second later, doubling to about a minute.
const PAUSE_FIRST_MS: u64 = 1000;
const DOUBLINGS_MAX: u32 = 6;
/// A scene whose answer was none of its options is asked about again, doubling to about an hour.
const SPOILT_PAUSE_MS: u64 = 2000;
const SPOILT_DOUBLINGS_MAX: u32 = 11;

struct Question {
    key: u64,
    entity: Option<Arc<str>>,
    text: String,
    /// The indexes of the intents to choose among.
    intents: Vec<usize>,
    /// How many answers to it have been none of those.
    spoilt: u32,
}

#[derive(Clone, Copy)]
enum Known {
    /// A brain is at it.
    Asked,
    /// The index of the intent that was chosen, if any.
    Chosen(Option<usize>),
    /// So many answers were none of the options, and it is not to be asked before then.
    Spoilt(u32, u64),
}

#[derive(Default)]
struct Cache([HashMap<u64, Known>; 2]);

impl Cache {
    fn get(&mut self, key: u64) -> Option<Known> {
        let [new, old] = &mut self.0;
        let known = new.get(&key).copied();
        known.or_else(|| old.remove(&key).inspect(|&known| _ = new.insert(key, known)))
    }

    fn set(&mut self, key: u64, known: Option<Known>) {
        if self.0[0].len() >= KEPT_MAX {
            self.0 = [HashMap::new(), std::mem::take(&mut self.0[0])];
        }
        self.0.iter_mut().for_each(|generation| _ = generation.remove(&key));
        self.0[0].extend(known.map(|known| (key, known)));
    }
}

#[derive(Default)]
struct Desk {
    questions: Vec<Question>,
    /// The last tick that found them still to be the questions.
    asked_at: u64,
    /// Each with the time of the tick that asked.
    answers: VecDeque<(Choice, u64)>,
    is_busy: bool,
    has_news: bool,
    faults: u32,
    /// Whether the last fault has yet to be given its pause.
    has_failed: bool,
    retry_at: u64,
}

/// One visit of a brain to a desk. However it ends, the desk is free again and its agent looks afresh.
struct Job {
    layout: Arc<Layout>,
    room: RoomIx,
    name: Arc<str>,
    agent: Arc<LiveAgent>,
    desk: Weak<Mutex<Desk>>,
    cache: Arc<Mutex<Cache>>,
    /// Those that it has taken, and not yet answered.
    questions: Vec<Question>,
    asked_at: u64,
}

impl Job {
    /// Takes up to `most` of the questions that now lie on the desk, and that nobody else has taken.
    fn take(&mut self, most: usize) -> &[Question] {
        let Some(desk) = self.desk.upgrade() else { return &[] };
        let (mut desk, mut cache) = (desk.lock(), self.cache.lock());
        self.asked_at = desk.asked_at;
        for question in std::mem::take(&mut desk.questions) {
            if self.questions.len() < most
                && cache
                    .get(question.key)
                    .is_none_or(|it| matches!(it, Known::Spoilt(times, _) if times == question.spoilt))
            {
                cache.set(question.key, Some(Known::Asked));
                self.questions.push(question);
            }
        }
        &self.questions
    }

    /// Gives the name that was chosen for each question.
    fn answer(mut self, names: impl IntoIterator<Item = String>) {
        let by = if self.agent.brain == Brain::Embedding { "embedding" } else { "model" };
        METRICS.decisions.with_label_values(&[by]).inc_by(self.questions.len() as u64);
        let mut answers = Vec::new();
        for (Question { key, entity, intents, spoilt, .. }, intent) in self.questions.drain(..).zip(names) {
            let chosen = intents.into_iter().find(|&index| self.agent.intents[index].name == intent);
            let again =
                Known::Spoilt(spoilt + 1, self.asked_at + (SPOILT_PAUSE_MS << spoilt.min(SPOILT_DOUBLINGS_MAX)));
            self.cache
                .lock()
                .set(key, Some(if chosen.is_some() || intent == WAIT { Known::Chosen(chosen) } else { again }));
            answers.extend((intent != WAIT).then_some((Choice { intent, entity }, self.asked_at)));
        }
        if let Some(desk) = self.desk.upgrade() {
            let mut desk = desk.lock();
            desk.answers.extend(answers);
            desk.faults = 0;
        }
    }

    /// Gives up on its questions. Only the first of a run of failures is logged.
    fn fail(self, cause: &dyn std::fmt::Display) {
        if self.desk.upgrade().is_some_and(|desk| desk.lock().faults == 0) {
            let (room, agent) = (self.layout.atlas().path(self.room), &*self.name);
            tracing::warn!(room, agent, "a live agent's brain cannot answer, so it does nothing for now: {cause}");
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.questions.iter().for_each(|question| self.cache.lock().set(question.key, None));
        let Some(desk) = self.desk.upgrade() else { return };
        let (mut desk, has_failed) = (desk.lock(), !self.questions.is_empty());
        (desk.is_busy, desk.has_news, desk.has_failed) = (false, true, has_failed);
        desk.faults = desk.faults.saturating_add(has_failed.into());
    }
}

/// A stage's brains. Dropping it stops them.
pub(super) struct Brains {
    context: Arc<Context>,
    epoch: u64,
    hasher: RandomState,
    cache: Arc<Mutex<Cache>>,
    /// All of a network's live agents hold one place in a model's queue, so they cannot crowd out its tasks.
    turnstiles: Arc<Turnstiles>,
    /// Each desk has at most one job in it.
    embeddings: mpsc::UnboundedSender<Job>,
    jobs: JoinSet<()>,
}

/// One agent's way to its brain.
pub(super) struct Thinker {
    name: Arc<str>,
    /// Of all that its brain is told, apart from the scene.
    fingerprint: u64,
    desk: Arc<Mutex<Desk>>,
}

impl Brains {
    pub(super) fn new(context: Arc<Context>, epoch: u64) -> Self {
        let ((embeddings, waiting), mut jobs) = (mpsc::unbounded_channel(), JoinSet::new());
        jobs.spawn(embedding::serve(Arc::clone(&context), waiting));
        let (hasher, cache, turnstiles) = Default::default();
        Self { context, epoch, hasher, cache, turnstiles, embeddings, jobs }
    }

    /// Drops every answer, since a new file may have other models.
    pub(super) fn forget(&mut self) {
        self.cache = Arc::default();
    }

    pub(super) fn thinker(&self, name: &str, agent: &LiveAgent) -> Thinker {
        let intents: Vec<_> = agent.intents.iter().map(|intent| (&intent.name, &intent.description)).collect();
        let told = (agent.brain.name(), &agent.instructions, agent.threshold.to_bits(), intents);
        Thinker { name: name.into(), fingerprint: self.hasher.hash_one(told), desk: Arc::default() }
    }

    fn start(&mut self, job: Job) {
        while self.jobs.try_join_next().is_some() {}
        match job.agent.brain {
            Brain::Embedding => drop(self.embeddings.send(job)),
            _ => drop(self.jobs.spawn(language::ask(
                Arc::clone(&self.context),
                Arc::clone(&self.turnstiles),
                self.epoch,
                job,
            ))),
        }
    }
}

impl Thinker {
    /// Whether a job has ended since the last tick. If not, the questions on the desk are still current at `at`.
    pub(super) fn has_news(&self, at: u64) -> bool {
        let mut desk = self.desk.lock();
        desk.asked_at = at;
        desk.has_news
    }

    /// The freshest choice that there is for this scene. What is not known yet is asked for.
    pub(super) fn think(
        &self,
        world: &mut World,
        room: RoomIx,
        mind: &Mind,
        scene: &Arc<Scene>,
        at: u64,
    ) -> (Option<Choice>, Step) {
        let (agent, brains, mut desk) = (mind.agent(), &mut world.brains, self.desk.lock());
        if std::mem::take(&mut desk.has_failed) {
            desk.retry_at = at + (PAUSE_FIRST_MS << (desk.faults - 1).min(DOUBLINGS_MAX));
        }
        let mut thought = None;
        while let Some((choice, asked_at)) = desk.answers.pop_front_if(|_| thought.is_none()) {
            match at.saturating_sub(asked_at) <= agent.fresh_ms {
                true => thought = Some(choice),
                false => METRICS.intents.with_label_values(&["stale"]).inc(),
            }
        }
        // It may be refused, and the next tick must then see what else there is.
        desk.has_news = thought.is_some();
        let ((offers, mut step), mut questions) = (mind.offers(scene, at), Vec::new());
        for Offer { entity, mut text, intents } in offers {
            text.truncate(text.floor_char_boundary(TEXT_BYTES_MAX));
            let indexes: Vec<_> = intents.iter().map(|(index, _)| *index).collect();
            let key = brains.hasher.hash_one((self.fingerprint, &text, &indexes));
            match brains.cache.lock().get(key) {
                Some(Known::Chosen(Some(index))) if thought.is_none() && intents.contains(&(index, true)) => {
                    METRICS.decisions.with_label_values(&["cache"]).inc();
                    thought = Some(Choice { intent: agent.intents[index].name.clone(), entity });
                }
                Some(Known::Chosen(_)) => {}
                // Another room may have asked, and its answer brings this one no news.
                Some(Known::Asked) => step.wakes = Some(at + 1),
                Some(Known::Spoilt(_, again)) if at < again => step.wakes = step.wakes.into_iter().chain([again]).min(),
                known if questions.len() < QUESTIONS_MAX => {
                    let spoilt = if let Some(Known::Spoilt(times, _)) = known { times } else { 0 };
                    questions.push(Question { key, entity, text, intents: indexes, spoilt })
                }
                _ => {}
            }
        }
        (desk.questions, desk.asked_at) = (questions, at);
        if desk.questions.is_empty() || desk.is_busy {
            return (thought, step);
        }
        if at < desk.retry_at {
            step.wakes = Some(step.wakes.map_or(desk.retry_at, |wakes| wakes.min(desk.retry_at)));
            return (thought, step);
        }
        desk.is_busy = true;
        drop(desk);
        let (layout, name, agent) = (Arc::clone(&world.layout), Arc::clone(&self.name), Arc::clone(agent));
        let (desk, cache) = (Arc::downgrade(&self.desk), Arc::clone(&brains.cache));
        brains.start(Job { layout, room, name, agent, desk, cache, questions: Vec::new(), asked_at: at });
        (thought, step)
    }
}
