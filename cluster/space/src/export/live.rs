//! Lists the keys of `presence` and of live agents.

use serde_json::{Value, json};

use super::{Keys, duration};
use crate::{Intent, LiveAgent, PresenceRules, Stand};

pub(super) fn presence_keys(rules: PresenceRules) -> Keys {
    let usual = PresenceRules::default();
    Keys::default()
        .unless("margin_m", rules.margin_m, usual.margin_m)
        .unless("dwell", duration(rules.dwell_ms), duration(usual.dwell_ms))
        .unless("timeout", duration(rules.timeout_ms), duration(usual.timeout_ms))
}

pub(super) fn live_keys(agent: &LiveAgent) -> Keys {
    let usual = LiveAgent::default();
    let position = agent.position.map(|stand| match stand {
        Stand::Centre => json!("centre"),
        Stand::At(point) => json!(point),
    });
    Keys::default()
        .unless("hz", agent.hz, usual.hz)
        .unless("brain", agent.brain.name(), usual.brain.name())
        .with("instructions", agent.instructions.as_deref())
        .with("scene", agent.scene.as_deref())
        .unless("fresh", duration(agent.fresh_ms), duration(usual.fresh_ms))
        .unless("threshold", agent.threshold, usual.threshold)
        .with("capabilities", agent.capabilities.clone())
        .with("position", position)
        .unless("speed_mps", agent.speed_mps, usual.speed_mps)
        .with("sense_m", agent.sense_m)
        .even_if_empty("record", (!agent.record).then_some(false.into()))
        .with("intents", Keys(agent.intents.iter().map(|it| (it.name.clone(), intent_keys(it).into())).collect()))
}

fn intent_keys(intent: &Intent) -> Keys {
    let steps: Vec<Value> = intent.steps.iter().map(|step| json!({ step.verb.name(): step.with })).collect();
    Keys::default()
        .with("description", intent.description.as_deref())
        .with("when", intent.when.as_deref())
        .with("cooldown", intent.cooldown_ms.map(|ms| if ms == 0 { "0s".into() } else { duration(ms) }))
        .with("rate", intent.rate.map(|rate| json!({ "times": rate.times, "per": duration(rate.per_ms) })))
        .with("do", steps)
}
