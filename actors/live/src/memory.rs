//! When an agent last acted on each intent, for its cooldowns and rates.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use wardroom_space::{Intent, LiveAgent};

/// What one agent in one room has done lately, by intent. Times are in milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory(BTreeMap<String, Acted>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Acted {
    /// Each time, with whom it was about, oldest first. An intent that is about nobody has the empty name.
    times: VecDeque<(u64, String)>,
    /// The latest of those for each name.
    last: BTreeMap<String, u64>,
}

impl Memory {
    /// Notes that an intent was acted on. They must come in the order of their times.
    pub fn note(&mut self, intent: &str, entity: Option<&str>, at: u64) {
        let (acted, entity) = (self.0.entry(intent.to_owned()).or_default(), entity.unwrap_or_default());
        acted.times.push_back((at, entity.to_owned()));
        acted.last.insert(entity.to_owned(), at);
    }

    /// Drops what no longer matters to this agent, and returns whether anything is left.
    pub fn prune(&mut self, agent: &LiveAgent, now: u64) -> bool {
        self.0.retain(|name, acted| {
            let kept_ms = agent.intents.iter().find(|intent| intent.name == *name).map_or(0, Intent::memory_ms);
            while let Some((at, entity)) = acted.times.pop_front_if(|(at, _)| at.saturating_add(kept_ms) <= now) {
                if acted.last.get(&entity) == Some(&at) {
                    acted.last.remove(&entity);
                }
            }
            !acted.times.is_empty()
        });
        !self.0.is_empty()
    }

    /// From when an intent's rate allows it.
    pub(crate) fn rate_allows_at(&self, intent: &Intent) -> u64 {
        let Some((rate, acted)) = intent.rate.and_then(|rate| Some((rate, self.0.get(&intent.name)?))) else {
            return 0;
        };
        let oldest_counted = acted.times.iter().nth_back(rate.times.saturating_sub(1) as usize);
        oldest_counted.map_or(0, |(at, _)| at.saturating_add(rate.per_ms))
    }

    /// When an intent's cooldown ends, for an entity or for none.
    pub(crate) fn rested_at(&self, intent: &Intent, entity: Option<&str>) -> u64 {
        let last = self.0.get(&intent.name).and_then(|acted| acted.last.get(entity.unwrap_or_default()));
        last.map_or(0, |at| at.saturating_add(intent.rest_ms()))
    }
}
