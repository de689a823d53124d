//! Shows that no check is blind, by spoiling a real history that passed in one way for each.

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::check::{Rule, check};
use crate::history::{Action, Audit, History, Op, Outcome};

/// It returns None if the history has nothing of the kind to spoil.
type Forgery = fn(&mut History, &mut Audit) -> Option<()>;

const FORGERIES: [(&str, Rule, Forgery); 14] = [
    ("a task is missing", Rule::LostWrite, |history, audit| {
        let id = &first_ok(history, |action| matches!(action, Action::Submit { .. }))?.outcome.body()?["id"];
        audit.tasks.retain(|task| task["id"] != *id);
        Some(())
    }),
    ("a turn is missing", Rule::LostWrite, |_, audit| conversation(audit).map(Vec::clear)),
    ("a revoked key works", Rule::LostWrite, |_, audit| {
        let revoked = audit.keys.iter().find(|key| key["status"] == "revoked")?;
        audit.working_keys.push(revoked["id"].as_str()?.to_owned());
        Some(())
    }),
    ("a task is there twice", Rule::Doubled, |_, audit| audit.tasks.first().cloned().map(|it| audit.tasks.push(it))),
    ("a turn is there twice", Rule::Doubled, |_, audit| conversation(audit).map(|it| it.extend_from_within(..2))),
    ("a revoked key is read as active", Rule::StaleRead, |history, _| {
        let mut read = first_ok(history, |action| matches!(action, Action::Revoke { .. }))?.clone();
        let Action::Revoke { id } = read.action else { return None };
        (read.action, read.start) = (Action::ReadKey { id }, read.end? + 0.001);
        history.ops.push(Op { outcome: Outcome::Ok(json!({ "status": "active" })), ..read });
        Some(())
    }),
    ("a reader saw another result", Rule::OneResult, |history, _| {
        history.ops.iter_mut().find_map(|op| match &mut op.outcome {
            Outcome::Ok(task) if task["state"] == "done" => set(task, "result", json!("another")),
            _ => None,
        })
    }),
    ("a task is done twice in the feed", Rule::OneResult, |_, audit| {
        audit.done_events.first().cloned().map(|event| audit.done_events.push(event))
    }),
    ("a payment is made twice", Rule::OnceEffect, |history, _| {
        history.calls.iter().find(|call| call.took_effect).cloned().map(|call| history.calls.push(call))
    }),
    ("the model served beyond a budget", Rule::Budget, |history, _| {
        let call = history.served.iter().find(|call| call.label.starts_with("spend"))?.clone();
        history.served.extend(std::iter::repeat_n(call, 4));
        Some(())
    }),
    ("a reservation is left", Rule::Budget, |_, audit| set(audit.budgets.first_mut()?, "reserved", json!(1))),
    ("a digest differs", Rule::Replicas, |_, audit| set(audit.digests["nodes"].get_mut(1)?, "digest", json!("0"))),
    ("a task never ends", Rule::Progress, |_, audit| set(audit.tasks.first_mut()?, "state", json!("running"))),
    ("a valid request is refused", Rule::Refusal, |history, _| {
        history.ops.first_mut().map(|op| op.outcome = Outcome::Refused { status: 409, code: "conflict".into() })
    }),
];

fn first_ok(history: &History, wanted: fn(&Action) -> bool) -> Option<&Op> {
    history.ops.iter().find(|op| wanted(&op.action) && op.outcome.body().is_some())
}

fn conversation(audit: &mut Audit) -> Option<&mut Vec<Value>> {
    audit.conversations.values_mut().find(|messages| messages.len() >= 2)
}

fn set(object: &mut Value, field: &str, value: Value) -> Option<()> {
    object.get_mut(field).map(|old| *old = value)
}

/// Returns how many forgeries were noticed, which is all of them.
pub(crate) fn forgeries_are_noticed(sound: &History) -> anyhow::Result<usize> {
    for (what, rule, forge) in FORGERIES {
        let mut history = sound.clone();
        let mut audit = history.audit.take().context("the history has no audit")?;
        forge(&mut history, &mut audit).with_context(|| format!("the trial did too little to pretend that {what}"))?;
        history.audit = Some(audit);
        ensure!(check(&history).iter().any(|found| found.rule == rule), "{rule:?} does not notice that {what}");
    }
    Ok(FORGERIES.len())
}
