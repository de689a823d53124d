//! Reads the keys that may stand at any level: context, time zone, hours, limits and agents.

use std::collections::BTreeMap;

use jiff::tz::TimeZoneDatabase;

use super::fields::{Field, Keys};
use super::hours::{read_holidays, read_hours};
use super::problems::{quote, suggest};
use super::values::read_schema;
use crate::{Agent, Budget, DEFAULT_MODEL, Per, Recall, Settings, ids};

/// Every whole number up to this is exact as a float, which is how numbers are read.
const BUDGET_MAX_TOKENS: f64 = 1e15;
const TASKS_MAX: u32 = 10_000;
const STEPS_MAX: u32 = 10_000;
/// The most passages, or memories, in one prompt.
const RECALLED_MAX: u32 = 50;
const PERIODS: [(&str, Per); 4] =
    [("hour", Per::Hour), ("day", Per::Day), ("month", Per::Month), ("total", Per::Total)];

pub(super) fn read_settings(keys: &mut Keys) -> Settings {
    Settings {
        context: keys.read("context", Field::text),
        timezone: keys.read("timezone", read_timezone),
        hours: keys.read("hours", read_hours),
        holidays: keys.read("holidays", read_holidays).unwrap_or_default(),
        agents: keys.read("agents", |agents| read_named(agents, read_agent)).unwrap_or_default(),
        live: keys
            .read("live", |it| read_named(it, |it| super::live::read_live_agent(it).map(Into::into)))
            .unwrap_or_default(),
        schedules: keys.read("schedules", |it| read_named(it, super::schedules::read_schedule)).unwrap_or_default(),
        modules: keys.read("modules", crate::modules::read).unwrap_or_default(),
        recall: keys.read("recall", read_recall),
        budget: keys.read("budget", read_budget),
        max_tasks: keys.read("max_tasks", |it| it.whole_number_in(1..=TASKS_MAX)),
    }
}

/// Reads a map whose keys are names, which follow the rules for ids.
pub(crate) fn read_named<T>(field: &Field, read: impl Fn(&Field) -> Option<T>) -> Option<BTreeMap<String, T>> {
    let mut named = BTreeMap::new();
    for entry in field.entries()? {
        match ids::checked(entry.key) {
            Ok(name) if named.contains_key(&name) => _ = entry.refuse::<()>("is given twice"),
            Ok(name) => named.extend(read(&entry).map(|value| (name, value))),
            Err(fault) => _ = entry.refuse::<()>(fault),
        }
    }
    Some(named)
}

fn read_timezone(field: &Field) -> Option<String> {
    let name = field.label()?;
    // The bundled database gives the same answer on the client and on every node.
    let zones = TimeZoneDatabase::bundled();
    if let Some(known) = zones.get(&name).ok().as_ref().and_then(|zone| zone.iana_name()) {
        return Some(known.to_string());
    }
    let known: Vec<String> = zones.available().map(|zone| zone.as_str().to_string()).collect();
    let hint = suggest(&name.replace(' ', "_"), known.iter().map(String::as_str));
    field.refuse(format_args!("must be an IANA time zone, and {} is not one; {hint}", quote(&name)))
}

pub(crate) fn read_budget(field: &Field) -> Option<Budget> {
    let mut keys = field.keys()?;
    let tokens = keys.require("tokens", "it is the most that may be spent, as in `budget: {tokens: 50000, per: day}`");
    let tokens = tokens.and_then(|field| match field.number_in(0.0..=BUDGET_MAX_TOKENS)? {
        tokens if tokens.fract() == 0.0 => Some(tokens as u64),
        _ => field.refuse("must be a whole number"),
    });
    let per = keys.require("per", "it is when the budget starts afresh: hour, day, month, or total for never");
    let per = per.and_then(|per| per.choice(&PERIODS));
    keys.finish();
    Some(Budget { tokens: tokens?, per: per? })
}

fn read_recall(field: &Field) -> Option<Recall> {
    let (mut keys, usual) = (field.keys()?, Recall::default());
    let recall = Recall {
        passages: keys.read("passages", |it| it.whole_number_in(0..=RECALLED_MAX)).unwrap_or(usual.passages),
        threshold: keys.read("threshold", |it| it.number_in(0.0..=1.0)).unwrap_or(usual.threshold),
        memories: keys.read("memories", |it| it.whole_number_in(0..=RECALLED_MAX)).unwrap_or(usual.memories),
    };
    keys.finish();
    Some(recall)
}

fn read_agent(field: &Field) -> Option<Agent> {
    let mut keys = field.keys()?;
    let agent = Agent {
        instructions: keys.read("instructions", Field::text),
        model: keys.read("model", read_model_name),
        capabilities: keys.words("capabilities"),
        public: keys.read("public", Field::flag).unwrap_or_default(),
        description: keys.read("description", Field::text),
        reviewer: keys.read("reviewer", Field::name),
        output_schema: keys.read("output_schema", read_schema),
        max_steps: keys.read("max_steps", |it| it.whole_number_in(1..=STEPS_MAX)),
    };
    if field.node.get("model").is_none() && !field.reader.model_names.borrow().iter().any(|it| it == DEFAULT_MODEL) {
        field.refuse::<()>(format_args!("needs a `model`, since `models` has none named `{DEFAULT_MODEL}`"));
    }
    keys.finish();
    Some(agent)
}

fn read_model_name(field: &Field) -> Option<String> {
    let name = field.name()?;
    let known = field.reader.model_names.borrow();
    if known.contains(&name) {
        return Some(name);
    }
    let hint = suggest(&name, known.iter().map(String::as_str));
    field.refuse(format_args!("is {}, which is not under `models`; {hint}", quote(&name)))
}

pub(super) fn read_retention(field: &Field) -> Option<crate::Retention> {
    let mut keys = field.keys()?;
    let [tasks_ms, conversations_ms, events_ms, versions_ms] =
        ["tasks", "conversations", "events", "versions"].map(|key| keys.read(key, super::values::read_retention_ms));
    keys.finish();
    Some(crate::Retention { tasks_ms, conversations_ms, events_ms, versions_ms })
}
