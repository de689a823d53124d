//! Reads `presence` and `live`, and checks live agents against the finished network.

use serde_json::{Map, Value, json};

use super::Reader;
use super::fields::{Field, Keys};
use super::maps::read_site;
use super::problems::{quote, suggest};
use super::values::{read_expiry_ms, read_timeout_ms, read_value};
use crate::live::senses;
use crate::workflow::{as_expression, names_in};
use crate::{
    Brain, Embeddings, Intent, IntentRate, Level, LiveAgent, LiveStep, Network, PresenceRules, Stand, Verb, WAIT, ids,
};

const HZ_MAX: f64 = 30.0;
/// A tick in each thousand seconds.
const HZ_MIN: f64 = 0.001;
/// A tick weighs each intent for each entity, and must stay short.
const INTENTS_MAX: usize = 32;
const STEPS_MAX: usize = 16;
const TIMES_MAX: u32 = 10_000;

pub(super) fn read_presence(field: &Field) -> Option<PresenceRules> {
    let (mut keys, usual) = (field.keys()?, PresenceRules::default());
    let rules = PresenceRules {
        margin_m: keys.read("margin_m", |it| it.number_in(0.0..=1000.0)).unwrap_or(usual.margin_m),
        dwell_ms: keys.read("dwell", read_expiry_ms).unwrap_or(usual.dwell_ms),
        timeout_ms: keys.read("timeout", read_timeout_ms).unwrap_or(usual.timeout_ms),
    };
    keys.finish();
    Some(rules)
}

pub(super) fn read_live_agent(field: &Field) -> Option<LiveAgent> {
    let (mut keys, usual) = (field.keys()?, LiveAgent::default());
    let (brain, position) = (keys.read("brain", read_brain).unwrap_or(usual.brain), keys.read("position", read_stand));
    let (is_model, has_body) = (matches!(brain, Brain::Model(_)), field.node.get("position").is_some());
    let mut only = |key, applies: bool, to: &str| {
        keys.take(key).and_then(|it| if applies { Some(it) } else { it.refuse(format_args!("applies only to {to}")) })
    };
    let (thinker, stander) = ("a `brain` other than `rules`", "an agent that has a `position`");
    let instructions = only("instructions", is_model, "a `brain` that is a language model").and_then(|it| it.text());
    let scene = only("scene", brain != Brain::Rules, thinker).and_then(|it| Templates::new(has_body).text(&it));
    let fresh_ms = only("fresh", brain != Brain::Rules, thinker).and_then(|it| read_timeout_ms(&it));
    let threshold = only("threshold", brain == Brain::Embedding, "`brain: embedding`");
    let (speed, sense) = (only("speed_mps", has_body, stander), only("sense_m", has_body, stander));
    let intents = keys.require("intents", "they are what it may choose to do");
    let agent = LiveAgent {
        hz: keys.read("hz", |it| it.number_in(HZ_MIN..=HZ_MAX)).unwrap_or(usual.hz),
        instructions,
        scene,
        fresh_ms: fresh_ms.unwrap_or(usual.fresh_ms),
        threshold: threshold.and_then(|it| it.number_in(-1.0..=1.0)).unwrap_or(usual.threshold),
        capabilities: keys.words("capabilities"),
        position,
        speed_mps: speed.and_then(|it| it.number_in(0.01..=1000.0)).unwrap_or(usual.speed_mps),
        sense_m: sense.and_then(|it| it.number_in(0.01..=1e7)),
        record: keys.read("record", Field::flag).unwrap_or(usual.record),
        intents: intents.and_then(|it| read_intents(&it, &brain, has_body)).unwrap_or_default(),
        brain,
    };
    keys.finish();
    Some(agent)
}

fn read_brain(field: &Field) -> Option<Brain> {
    let (name, models) = (field.name()?, field.reader.model_names.borrow());
    match &*name {
        "rules" => Some(Brain::Rules),
        "embedding" => Some(Brain::Embedding),
        _ if models.contains(&name) => Some(Brain::Model(name)),
        _ => {
            let hint = suggest(&name, ["rules", "embedding"].into_iter().chain(models.iter().map(String::as_str)));
            field
                .refuse(format_args!("must be rules, embedding or a name under `models`, not {}; {hint}", quote(&name)))
        }
    }
}

fn read_stand(field: &Field) -> Option<Stand> {
    match field.node.text() {
        Some(text) if ["centre", "center"].iter().any(|word| text.eq_ignore_ascii_case(word)) => Some(Stand::Centre),
        Some(_) => field.refuse("must be `centre` or `{lon: …, lat: …}`"),
        None => read_site(field).map(Stand::At),
    }
}

fn read_intents(field: &Field, brain: &Brain, has_body: bool) -> Option<Vec<Intent>> {
    let entries = field.entries()?;
    if !(1..=INTENTS_MAX).contains(&entries.len()) {
        return field.refuse(format_args!("must name 1 to {INTENTS_MAX} intents"));
    }
    Some(entries.iter().filter_map(|entry| read_intent(entry, brain, has_body)).collect())
}

fn read_intent(field: &Field, brain: &Brain, has_body: bool) -> Option<Intent> {
    let name = match ids::checked(field.key) {
        Ok(name) if name == WAIT && *brain != Brain::Rules => {
            field.refuse("is what a brain says to do nothing; give the intent another name")
        }
        name => name.map_or_else(|fault| field.refuse(fault), Some),
    };
    let (mut keys, mut templates) = (field.keys()?, Templates::new(has_body));
    let description = match brain {
        Brain::Rules => keys.take("description"),
        _ => keys.require("description", "it is all that the brain knows of the intent"),
    };
    let when = keys.read("when", |when| templates.condition(when));
    let cooldown_ms = keys.read("cooldown", super::read_pause_ms);
    let rate = keys.read("rate", read_rate);
    let steps = keys.require("do", "it lists what is done, as in `do: [{say: Hello.}]`").and_then(|list| {
        let items = list.items();
        if list.node.list().is_some() && !(1..=STEPS_MAX).contains(&items.len()) {
            return list.refuse(format_args!("must list 1 to {STEPS_MAX} actions"));
        }
        Some(items.iter().filter_map(|item| templates.step(item)).collect())
    });
    keys.finish();
    let (description, is_about_entity) = (description.and_then(|it| it.text()), templates.names_entity);
    Some(Intent { name: name?, description, when, cooldown_ms, rate, is_about_entity, steps: steps? })
}

fn read_rate(field: &Field) -> Option<IntentRate> {
    let mut keys = field.keys()?;
    let purpose = "write it as `rate: {times: 5, per: 1m}`";
    let times = keys.require("times", purpose).and_then(|it| it.whole_number_in(1..=TIMES_MAX));
    let per_ms = keys.require("per", purpose).and_then(|it| read_expiry_ms(&it));
    keys.finish();
    Some(IntentRate { times: times?, per_ms: per_ms? })
}

/// Checks one intent's templates. They are filled at each tick, and so never from the row of an `each`.
struct Templates {
    has_body: bool,
    names_entity: bool,
}

fn unfilled<'a>(field: &Field<'a>) -> Field<'a> {
    Field { scope: None, ..field.clone() }
}

impl Templates {
    fn new(has_body: bool) -> Self {
        Self { has_body, names_entity: false }
    }

    fn check(&mut self, field: &Field, template: &Value) -> Option<()> {
        let names = names_in(template);
        let names = names.map_or_else(|fault| field.refuse(format_args!("is not a valid template: {fault}")), Some)?;
        for (root, member) in &names {
            self.names_entity |= root == "entity";
            let fields = match &**root {
                "entity" => senses::ENTITY,
                "time" => senses::TIME,
                "room" => senses::ROOM,
                "position" if self.has_body => senses::POSITION,
                "position" => return field.refuse("uses `position`, and the agent has none"),
                name if senses::NAMES.contains(&name) => continue,
                name => {
                    let hint = suggest(name, senses::NAMES.iter().copied());
                    return field.refuse(format_args!("uses {}, which is not known here; {hint}", quote(name)));
                }
            };
            match member.as_deref() {
                Some("distance_m") if root == "entity" && !self.has_body => {
                    return field.refuse("uses `entity.distance_m`, and the agent has no `position` to measure from");
                }
                Some(member) if !fields.contains(&member) => {
                    let sent = format!("; what was sent with a fix is under `entity.attributes.{member}`");
                    let (hint, sent) =
                        (suggest(member, fields.iter().copied()), if root == "entity" { &*sent } else { "" });
                    return field.refuse(format_args!("uses `{root}.{member}`, which is not there; {hint}{sent}"));
                }
                _ => {}
            }
        }
        Some(())
    }

    fn text(&mut self, field: &Field) -> Option<String> {
        let text = unfilled(field).filled()?;
        self.check(field, &text.as_str().into()).map(|()| text)
    }

    fn condition(&mut self, field: &Field) -> Option<String> {
        let template = as_expression(&unfilled(field).word()?);
        let template = template.map_or_else(|fault| field.refuse(format_args!("cannot be used: {fault}")), Some)?;
        self.check(field, &template.as_str().into()).map(|()| template)
    }

    fn value(&mut self, field: &Field) -> Option<Value> {
        read_value(&unfilled(field)).filter(|value| self.check(field, value).is_some())
    }

    /// Keys and values, or one expression that gives them.
    fn object(&mut self, field: &Field) -> Option<Value> {
        match field.node.text() {
            _ if field.node.entries().is_some() => self.value(field),
            Some(text) if text.contains("{{") => self.condition(field).map(Value::String),
            _ => field.refuse(format_args!("must hold keys and values, not {}", field.node.kind())),
        }
    }

    fn degrees(&mut self, field: &Field, max: f64) -> Option<Value> {
        match field.node.text() {
            Some(text) if text.contains("{{") => self.condition(field).map(Value::String),
            _ => field.number_in(-max..=max).map(Value::from),
        }
    }

    fn step(&mut self, item: &Field) -> Option<LiveStep> {
        let mut keys = item.keys()?;
        let given: Vec<_> = Verb::ALL.into_iter().filter_map(|(key, verb)| Some((verb, keys.take(key)?))).collect();
        let errors_before = item.reader.errors_seen();
        keys.finish();
        let [(verb, field)] = &given[..] else {
            let verbs = Verb::ALL.map(|(key, _)| key).join(", ");
            let is_told = item.reader.errors_seen() > errors_before;
            return (!is_told).then(|| item.refuse(format_args!("must have, in each item, one of: {verbs}")))?;
        };
        let with = match verb {
            Verb::Say | Verb::Remove => self.text(field)?.into(),
            Verb::Move if !self.has_body => return field.refuse("needs the agent to have a `position`"),
            Verb::Signal => self.object(field)?,
            Verb::Move if field.node.text().is_some() => self.object(field)?,
            Verb::Move | Verb::Spawn | Verb::Emit | Verb::Task => {
                let mut keys = field.keys()?;
                let with = self.details(*verb, field, &mut keys);
                keys.finish();
                Value::Object(
                    with?.into_iter().filter_map(|(key, it)| Some((key.to_owned(), it?))).collect::<Map<_, _>>(),
                )
            }
        };
        Some(LiveStep { verb: *verb, with })
    }

    fn details(&mut self, verb: Verb, field: &Field, keys: &mut Keys) -> Option<Vec<(&'static str, Option<Value>)>> {
        let name = |field: &Field| Some(json!(ids::nfc(&field.word()?)));
        let mut point = |this: &mut Self, is_needed: bool| {
            let is_needed = is_needed || keys.has("lon") || keys.has("lat");
            [("lon", 180.0), ("lat", 90.0)].map(|(key, max)| {
                let given = if is_needed { keys.require(key, "it says where") } else { keys.take(key) };
                (key, given.and_then(|it| this.degrees(&it, max)))
            })
        };
        Some(match verb {
            Verb::Move => point(self, true).into(),
            Verb::Spawn => {
                let [lon, lat] = point(self, !self.has_body);
                let id = keys.read("id", |it| self.text(it)).map(Value::String);
                let ttl = keys.read("ttl", |it| read_timeout_ms(it).and(it.word())).map(Value::String);
                vec![("id", id), lon, lat, ("ttl", ttl), ("attributes", keys.read("attributes", |it| self.object(it)))]
            }
            Verb::Emit => {
                let named = keys.require("name", "it is what the event is called").and_then(|it| name(&it));
                vec![("name", named), ("data", keys.read("data", |it| self.value(it)))]
            }
            _ => {
                let mut task = match (keys.take("goal"), keys.take("workflow")) {
                    (Some(goal), None) => {
                        vec![("goal", self.text(&goal).map(Value::String)), ("agent", keys.read("agent", name))]
                    }
                    (None, Some(workflow)) => {
                        vec![("workflow", name(&workflow)), ("input", keys.read("input", |it| self.object(it)))]
                    }
                    _ => return field.refuse("must have either a `goal` or a `workflow`"),
                };
                task.push(("priority", keys.read("priority", super::schedules::read_priority).map(Value::from)));
                task
            }
        })
    }
}

pub(super) fn review_live(network: &Network, reader: &Reader) {
    let (mut agents, mut warned) = (None, std::collections::HashSet::new());
    for (level, name, agent) in network.live_agents().take_while(|_| !reader.should_stop()) {
        let label = |level: Level| format!("the live agent `{name}` of {}", network.path_of(level));
        let refuse = |fault: String| reader.error(None, format!("{} {fault}", label(level)));
        // An agent beside `each` is declared once for every feature, and one warning is enough.
        let mut warn = |fault: String| {
            if warned.insert((name, fault.clone())) {
                reader.warn(None, format!("{} {fault}", label(level)));
            }
        };
        if matches!(level, Level::Room(it) if !network.communities[it.community].rooms[it.room].topics.is_empty()) {
            warn("never ticks, since entities are routed by place alone, and so not into a room with `topics`".into());
        }
        if agent.brain == Brain::Embedding && network.embeddings == Embeddings::None {
            refuse("has `brain: embedding`, and the network has `embeddings: none`".into());
        }
        for intent in &agent.intents {
            if let Some(capability) = agent.lacks(intent) {
                warn(format!("can never `{}`, which needs the capability `{capability}`", intent.name));
            }
            for task in intent.steps.iter().filter(|step| step.verb == Verb::Task).map(|step| &step.with) {
                if intent.cooldown_ms.is_none() && intent.rate.is_none() {
                    warn(format!("may start a task every second; give `{}` a `cooldown` or a `rate`", intent.name));
                }
                if let Some(workflow) = task["workflow"].as_str().filter(|it| !network.workflows.contains_key(*it)) {
                    let hint = suggest(workflow, network.workflows.keys().map(String::as_str));
                    refuse(format!("has the `workflow` {}, which is not under `workflows`; {hint}", quote(workflow)));
                }
                let known = agents.get_or_insert_with(|| super::crew::agent_names(network));
                if let Some(worker) = task["agent"].as_str().filter(|it| !known.contains(it)) {
                    let hint = suggest(worker, known.iter().copied());
                    refuse(format!("gives a task to the `agent` {}, which no room has; {hint}", quote(worker)));
                }
            }
        }
    }
}
