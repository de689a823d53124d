//! Answers a question with one or two of the room's own sentences, or says that it does not know.
//!
//! Everything here is plain arithmetic on the models' scores. A reply holds fixed words and whole sentences of the
//! facts, and nothing else, except for the person's own earlier words, which are marked as theirs.

use std::collections::{HashMap, HashSet};

use super::dialogue::Turn;
use super::evidence::Evidence;
use super::markdown::statements;
use super::text::{is_chinese, is_foreign, sentences, terms};
use crate::vectors::{Vector, similarity};

/// Sentences that are embedded for one question. Of more, those that share its words and the most specific are kept.
const EMBEDDED_MAX: usize = 400;
/// What the language model reads. A room that fits is read once; of a larger one, each question gets its own part.
const NOTICE_SENTENCES_MAX: usize = 48;
const NOTICE_BYTES_MAX: usize = 3600;

/// How the node begins the two sentences that it adds to every room's facts.
const PLACE: &str = "You have reached ";
const CLOCK: &str = "The local time is ";

const MEANING_WEIGHT: f32 = 3.7;
/// The sentence that names the place resembles every question about the business.
const PLACE_BIAS: f32 = -1.4;
/// What the person said resembles what they ask next, whether or not it answers it. The sign is reversed when they
/// ask what they said.
const SAID_BIAS: f32 = -1.5;
/// The cost of being one passage more general, which settles near ties.
const GENERAL_BIAS: f32 = -0.1;

/// Without the language model, a sentence needs this much similarity, with shared words counted, to match "none".
const NEARNESS_MIN: f32 = 0.42;
const NEARNESS_WEIGHT: f32 = 20.0;
const ADDED_NEARNESS_BIAS: f32 = -3.0;
const OVERLAP_SHARE: f32 = 0.4;

/// The chances of there being no answer above which a reply is hedged, and above which it quotes nothing.
const HEDGE_ABOVE: f32 = 0.5;
const REFUSE_ABOVE: f32 = 0.85;
/// A second sentence is quoted if it is at least this likely beside the first.
const SECOND_ODDS_MIN: f32 = 0.12;
/// Two sentences this similar, and about as near to the question, are taken for a rule and its local exception.
const SAME_SUBJECT: f32 = 0.7;
const SAME_MEANING: f32 = 0.08;

pub(super) const UNKNOWN: &str = "Sorry, I don't know that.";
pub(super) const HEDGE: &str = "I'm not sure. The closest I have is this: ";
pub(super) const NOTED: &str = "Noted. What would you like to know?";
pub(super) const UNKNOWN_ZH: &str = "抱歉，我不知道。";
pub(super) const HEDGE_ZH: &str = "我不太确定。最接近的信息是：";
pub(super) const NOTED_ZH: &str = "好的。请问想了解什么？";

/// Where a passage comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    /// The place's contexts, from the most general to the most specific.
    Context,
    /// A search, so it is neither more nor less specific than any other.
    Search,
    /// The person.
    Person,
}

/// A sentence that might be quoted.
#[derive(Debug)]
pub(super) struct Candidate {
    pub(super) text: String,
    origin: Origin,
    /// Of a context's sentence, how many contexts are more specific than its own.
    generality: Option<usize>,
    /// The share of the question's terms that it holds, with common terms counting less.
    overlap: f32,
    meaning: f32,
    vector: Vector,
}

/// The sentences that could answer a turn, in the order in which the language model reads them.
pub(super) struct Candidates(Vec<Candidate>);

impl Candidates {
    pub(super) fn new(facts: &[(Origin, &str)], turn: &Turn) -> Candidates {
        let mut contexts_left = facts.iter().filter(|(origin, _)| *origin == Origin::Context).count();
        let mut all: Vec<(String, Origin, Option<usize>)> = Vec::new();
        for &(origin, passage) in facts {
            contexts_left -= usize::from(origin == Origin::Context);
            let (texts, generality) = match origin {
                Origin::Context => (sentences(passage), Some(contexts_left)),
                Origin::Search => (statements(passage), None),
                Origin::Person => (sentences(passage), None),
            };
            all.extend(texts.into_iter().map(|text| (text, origin, generality)));
        }
        all.extend(turn.said.iter().map(|text| (text.clone(), Origin::Person, None)));
        // What changes from one request to the next goes last, so that all before it stays remembered.
        all.sort_by_key(|(text, origin, _)| (*origin, text.starts_with(CLOCK)));
        // A sentence that a more specific context repeats, with the same figures or others, is overridden.
        let wording = |text: &str| text.replace(|c: char| c.is_ascii_digit() || c == '.' || c == ',', "");
        let overriding: HashMap<String, usize> =
            all.iter().filter_map(|(text, _, generality)| Some((wording(text), (*generality)?))).collect();
        all.retain(|(text, _, generality)| generality.is_none_or(|own| overriding[&wording(text)] == own));
        let mut seen = HashSet::new();
        all.retain(|(text, ..)| seen.insert(text.clone()));

        let asked = terms(&turn.whole());
        let shared: Vec<HashSet<String>> = all.iter().map(|(text, ..)| &terms(text) & &asked).collect();
        let mut overlaps = vec![0.0; all.len()];
        for term in &asked {
            let holders: Vec<usize> = (0..all.len()).filter(|&index| shared[index].contains(term)).collect();
            holders.iter().for_each(|&index| overlaps[index] += 1.0 / (holders.len() * asked.len()) as f32);
        }
        let candidates = all.into_iter().zip(overlaps).map(|((text, origin, generality), overlap)| Candidate {
            text,
            origin,
            generality,
            overlap,
            meaning: 0.0,
            vector: Vector::default(),
        });
        let mut candidates = Candidates(candidates.collect());
        candidates.keep_best(EMBEDDED_MAX, usize::MAX, |c| c.overlap - 1e-4 * c.generality.unwrap_or(0) as f32);
        candidates
    }

    pub(super) fn texts(&self) -> Vec<String> {
        self.0.iter().map(|candidate| candidate.text.clone()).collect()
    }

    /// Takes the candidates' vectors, in order, and keeps as many of the nearest as the language model reads.
    pub(super) fn narrow(&mut self, vectors: Vec<Vector>, questions: &[Vector]) {
        for (candidate, vector) in self.0.iter_mut().zip(vectors) {
            let total: f32 = questions.iter().map(|question| similarity(question, &vector)).sum();
            (candidate.meaning, candidate.vector) = (total / questions.len() as f32, vector);
        }
        self.keep_best(NOTICE_SENTENCES_MAX, NOTICE_BYTES_MAX, Candidate::nearness);
    }

    fn keep_best(&mut self, count: usize, mut bytes: usize, merit: impl Fn(&Candidate) -> f32) {
        let mut ranked: Vec<(usize, Candidate)> = self.0.drain(..).enumerate().collect();
        ranked.sort_by(|a, b| merit(&b.1).total_cmp(&merit(&a.1)));
        ranked.truncate(count);
        ranked.retain(|(_, candidate)| bytes.checked_sub(candidate.text.len()).map(|left| bytes = left).is_some());
        ranked.sort_by_key(|(index, _)| *index);
        self.0.extend(ranked.into_iter().map(|(_, candidate)| candidate));
    }

    /// Whether the language model can read the question and the sentence that is nearest to it.
    pub(super) fn are_readable(&self, turn: &Turn) -> bool {
        let stated = self.0.iter().filter(|candidate| !candidate.is_added());
        let nearest = stated.max_by(|a, b| a.nearness().total_cmp(&b.nearness()));
        !is_foreign(&turn.question) && nearest.or(self.0.first()).is_some_and(|c| !is_foreign(&c.text))
    }

    /// The reply, from the language model's evidence if there is any, and otherwise from nearness alone.
    pub(super) fn reply(&self, turn: &Turn, evidence: Option<&Evidence>) -> String {
        let score = |(index, candidate): (usize, &Candidate)| match evidence {
            Some(evidence) => evidence.sentences[index] + MEANING_WEIGHT * candidate.meaning + candidate.bias(turn),
            None if candidate.is_added() => NEARNESS_WEIGHT * candidate.nearness() + ADDED_NEARNESS_BIAS,
            None => NEARNESS_WEIGHT * candidate.nearness() + candidate.bias(turn),
        };
        let none = evidence.map_or(NEARNESS_WEIGHT * NEARNESS_MIN, |evidence| evidence.none);
        let mut ranked: Vec<(usize, f32)> = self.0.iter().enumerate().map(score).enumerate().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let doubt = 1.0 / (1.0 + ranked.iter().map(|(_, score)| (score - none).exp()).sum::<f32>());

        let chinese = turn.question.contains(is_chinese);
        let say = |english: &str, in_chinese: &str| if chinese { in_chinese } else { english }.to_owned();
        let mut reply = match doubt {
            _ if doubt > HEDGE_ABOVE && turn.is_remark() => return say(NOTED, NOTED_ZH),
            _ if doubt > REFUSE_ABOVE => return say(UNKNOWN, UNKNOWN_ZH),
            _ if doubt > HEDGE_ABOVE => say(HEDGE, HEDGE_ZH),
            _ => String::new(),
        };
        let first = &self.0[ranked[0].0];
        let second = ranked.get(1).filter(|(_, score)| (score - ranked[0].1).exp() >= SECOND_ODDS_MIN);
        let second = second.map(|&(index, _)| &self.0[index]);
        let chosen = match self.0.iter().rfind(|other| other.refines(first)) {
            Some(local) => [Some(local), Some(first)],
            None => [Some(first), second.filter(|second| second.origin != Origin::Person)],
        };
        let quotes = chosen.iter().flatten().map(|candidate| match candidate.origin {
            Origin::Person => format!("{}“{}”", say("You said: ", "你说过："), candidate.text),
            _ if candidate.text.ends_with(char::is_alphanumeric) => format!("{}.", candidate.text),
            _ => candidate.text.clone(),
        });
        reply.push_str(&quotes.collect::<Vec<_>>().join(" "));
        reply
    }
}

impl Candidate {
    fn nearness(&self) -> f32 {
        self.meaning + OVERLAP_SHARE * self.overlap
    }

    /// Whether this says, more locally, what `general` says. The model favours whichever of the two it read first.
    fn refines(&self, general: &Candidate) -> bool {
        matches!((self.generality, general.generality), (Some(own), Some(other)) if own < other)
            && !general.is_added()
            && similarity(&self.vector, &general.vector) > SAME_SUBJECT
            && self.meaning > general.meaning - SAME_MEANING
    }

    fn is_added(&self) -> bool {
        self.text.starts_with(PLACE) || self.text.starts_with(CLOCK)
    }

    fn bias(&self, turn: &Turn) -> f32 {
        match self.generality {
            None if self.origin == Origin::Search => 0.0,
            None if turn.asks_what_was_said() => -SAID_BIAS,
            None => SAID_BIAS,
            Some(_) if self.text.starts_with(PLACE) => PLACE_BIAS,
            // This is centred on the middle one of the usual three passages, which keeps the balance with "none".
            Some(generality) => GENERAL_BIAS * (generality.min(3) as f32 - 1.0),
        }
    }
}
