//! The cluster's promises, each as a pure function of a history.
//!
//! Everything that the clients write only ever moves forward: a task is made and ends, a conversation grows, a key is
//! made and revoked. So no search for a linear order is needed. A read is stale exactly when it shows less than
//! something that had returned before it began. An unknown outcome obliges nothing, and permits one effect.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::audit::is_at_rest;
use crate::history::{Action, Audit, History, Op, Outcome, has_ended, label_of, list, text};
use crate::world::{MAX_TOKENS, pays};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rule {
    LostWrite,
    Doubled,
    StaleRead,
    OneResult,
    OnceEffect,
    Budget,
    Replicas,
    Progress,
    /// A valid request got a 4xx.
    Refusal,
    Crash,
}

#[derive(Debug)]
pub(crate) struct Violation {
    pub(crate) rule: Rule,
    pub(crate) detail: String,
}

impl Violation {
    pub(crate) fn new(rule: Rule, detail: String) -> Self {
        Self { rule, detail }
    }
}

pub(crate) fn check(history: &History) -> Vec<Violation> {
    let mut found = vec![
        (Rule::StaleRead, stale_reads(history)),
        (Rule::OnceEffect, repeated_effects(history)),
        (Rule::Refusal, refusals(history)),
    ];
    if let Some(audit) = &history.audit {
        found.extend([
            (Rule::LostWrite, lost_writes(history, audit)),
            (Rule::Doubled, doubles(history, audit)),
            (Rule::OneResult, rival_results(history, audit)),
            (Rule::Budget, broken_budgets(history, audit)),
            (Rule::Replicas, diverged_replicas(audit)),
            (Rule::Progress, unfinished_tasks(audit)),
        ]);
    }
    found.into_iter().flat_map(|(rule, details)| details.into_iter().map(move |it| Violation::new(rule, it))).collect()
}

fn grouped<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

fn acknowledged(history: &History) -> impl Iterator<Item = (&Op, &Value)> {
    history.ops.iter().filter_map(|op| Some((op, op.outcome.body()?)))
}

fn describe(op: &Op) -> String {
    format!("{:?} through {} from {:.3} to {:.3}", op.action, op.node, op.start, op.end.unwrap_or(f64::NAN))
}

/// The messages of a chat's conversation at the end, and how many of them there are up to and with its reply.
fn turn_in<'a>(audit: &'a Audit, label: &str, reply: &Value) -> Option<(&'a [Value], usize)> {
    let messages = audit.conversations.get(text(&reply["conversation_id"]))?;
    let asked = messages.iter().position(|message| message["role"] == "user" && message["content"] == label)?;
    Some((messages.as_slice(), asked + 2)).filter(|(messages, count)| *count <= messages.len())
}

fn lost_writes(history: &History, audit: &Audit) -> Vec<String> {
    let tasks: BTreeMap<_, _> = audit.tasks.iter().map(|task| (text(&task["id"]), label_of(&task["goal"]))).collect();
    let key = |id: &str| audit.keys.iter().find(|key| key["id"] == id).map(|key| text(&key["status"]));
    let works = |id: &str| audit.working_keys.iter().any(|working| working == id);
    let is_kept = |op: &Op, reply: &Value| match &op.action {
        Action::Submit { label } => tasks.get(text(&reply["id"])) == Some(&label.as_str()),
        Action::ReadTask { id } => tasks.contains_key(id.as_str()),
        Action::Chat { label } => turn_in(audit, label, reply)
            .is_some_and(|(messages, count)| messages[count - 1]["content"] == reply["reply"]),
        Action::ReadConversation { id } => {
            audit.conversations.get(id).is_some_and(|messages| messages.starts_with(list(&reply["items"])))
        }
        Action::MakeKey { .. } => {
            key(text(&reply["id"])).is_some_and(|it| it == "revoked" || works(text(&reply["id"])))
        }
        Action::Revoke { id } => key(id) == Some("revoked") && !works(id),
        Action::Decide { wait, action, .. } => audit.journals.get(text(&reply["id"])).is_some_and(|journal| {
            journal.iter().any(|entry| entry["wait_id"] == **wait && entry["action"] == *action)
        }),
        Action::ReadKey { .. } | Action::ReadRoom { .. } => true,
    };
    let lost = acknowledged(history).filter(|(op, reply)| !is_kept(op, reply));
    lost.map(|(op, _)| format!("what {} was told is not so at the end", describe(op))).collect()
}

fn doubles(history: &History, audit: &Audit) -> Vec<String> {
    let turns = audit.conversations.values().flatten().filter(|message| message["role"] == "user");
    let stored = (audit.tasks.iter().map(|task| (("task", label_of(&task["goal"])), ())))
        .chain(turns.map(|message| (("turn", text(&message["content"])), ())))
        .chain(audit.keys.iter().map(|key| (("key", text(&key["name"])), ())));
    let twice = grouped(stored).into_iter().filter(|(_, copies)| copies.len() > 1);
    let mut found: Vec<_> =
        twice.map(|((kind, label), all)| format!("{} of the {kind} `{label}`", all.len())).collect();

    let told = acknowledged(history).filter_map(|(op, reply)| match &op.action {
        Action::Submit { label } | Action::MakeKey { label } => Some((label, reply["id"].to_string())),
        Action::Chat { label } => Some((label, format!("{} {}", reply["turn_id"], reply["reply"]))),
        _ => None,
    });
    let differing = grouped(told).into_iter().filter(|(_, replies)| replies.iter().any(|it| *it != replies[0]));
    found.extend(differing.map(|(label, replies)| format!("repeats of `{label}` were told {replies:?}")));
    found
}

/// The thing that an operation shows, and how far along it is. Nought is that it does not exist.
fn sighting<'a>(op: &'a Op, audit: Option<&Audit>) -> Option<(&'a str, u64)> {
    let Some(reply) = op.outcome.body() else {
        return match &op.action {
            Action::ReadTask { id } | Action::ReadConversation { id } | Action::ReadKey { id } => {
                op.outcome.is_absent().then_some((id, 0))
            }
            _ => None,
        };
    };
    Some(match &op.action {
        Action::Submit { .. } | Action::ReadTask { .. } | Action::Decide { .. } => {
            let spent = reply["usage"]["output_tokens"].as_u64()?;
            (text(&reply["id"]), if has_ended(reply) { u64::MAX } else { 1 + spent })
        }
        Action::Chat { label } => (text(&reply["conversation_id"]), 1 + turn_in(audit?, label, reply)?.1 as u64),
        // A page that is cut short says nothing of the rest.
        Action::ReadConversation { .. } if !reply["next"].is_null() => return None,
        Action::ReadConversation { id } => (id, 1 + list(&reply["items"]).len() as u64),
        Action::MakeKey { .. } => (text(&reply["id"]), 1),
        Action::ReadKey { id } => (id, if reply["status"] == "revoked" { 2 } else { 1 }),
        Action::Revoke { id } => (id, 2),
        Action::ReadRoom { path } => (path, reply["epoch"].as_u64().unwrap_or(0)),
    })
}

fn stale_reads(history: &History) -> Vec<String> {
    let sightings = history.ops.iter().filter_map(|op| {
        let (thing, version) = sighting(op, history.audit.as_ref())?;
        Some((thing, (op, version)))
    });
    let mut found = Vec::new();
    for seen in grouped(sightings).values() {
        // A repeated chat gives its own turn's reply, however the conversation has grown since.
        for (read, version) in seen.iter().filter(|(op, _)| !matches!(op.action, Action::Chat { .. })) {
            let ahead = |(op, further): &&(&Op, u64)| further > version && op.end.is_some_and(|end| end < read.start);
            if let Some((earlier, further)) = seen.iter().find(ahead) {
                found.push(format!(
                    "{} saw version {version}, after {} saw {further}",
                    describe(read),
                    describe(earlier)
                ));
            }
        }
    }
    found
}

fn rival_results(history: &History, audit: &Audit) -> Vec<String> {
    let ended = acknowledged(history).map(|(_, reply)| reply).filter(|reply| has_ended(reply));
    let read = grouped(ended.map(|task| (text(&task["id"]), &task["result"])));
    let events = grouped(audit.done_events.iter().map(|event| (text(&event["task_id"]), &event["result"])));
    let served: BTreeSet<_> = history.served.iter().map(|it| (it.label.as_str(), it.text.as_str())).collect();
    let mut found = Vec::new();
    for task in audit.tasks.iter().filter(|task| task["state"] == "done") {
        let (id, label, result) = (text(&task["id"]), label_of(&task["goal"]), &task["result"]);
        let journal = audit.journals.get(id).map_or(&[][..], Vec::as_slice);
        let of_type = |kind: &'static str| journal.iter().filter(move |entry| entry["type"] == kind);
        let replies: Vec<_> = of_type("reply").map(|entry| &entry["text"]).collect();
        let faults = [
            (read.get(id).is_some_and(|all| all.iter().any(|it| *it != result)), "a reader saw another result"),
            (!served.contains(&(label, text(result))), "the model never said that for it"),
            (events.get(id) != Some(&vec![result]), "the feed does not have exactly one `task.done`, with that"),
            (!of_type("ended").map(|entry| &entry["result"]).eq([result]), "its journal does not end once, with that"),
            (journal.last().is_some_and(|entry| entry["type"] != "ended"), "its journal goes on after its end"),
            (replies.len() != 1 + usize::from(pays(label)), "its journal does not have one reply for each step"),
            (replies.last() != Some(&result), "the last reply in its journal is another"),
        ];
        let broken = faults.into_iter().filter(|(is_so, _)| *is_so);
        found.extend(broken.map(|(_, fault)| format!("{id} (`{label}`) has the result {result}, but {fault}")));
    }
    found
}

fn repeated_effects(history: &History) -> Vec<String> {
    let retries: BTreeSet<_> = (history.ops.iter())
        .filter_map(|op| match &op.action {
            Action::Decide { label, wait, action: "retry" } => Some((label, wait)),
            _ => None,
        })
        .collect();
    let wrong = |label: &String, calls: &[&crate::history::ToolCall]| {
        calls.iter().filter(|call| call.took_effect).count() > 1
            || calls.len() > 1 + retries.iter().filter(|(of, _)| *of == label).count()
            || calls.iter().any(|call| call.key != calls[0].key)
    };
    let calls = grouped(history.calls.iter().map(|call| (&call.label, call)));
    let repeated = calls.into_iter().filter(|(label, calls)| wrong(label, calls));
    repeated.map(|(label, calls)| format!("the tool was called for `{label}` as {calls:?}")).collect()
}

fn broken_budgets(history: &History, audit: &Audit) -> Vec<String> {
    let mut found = Vec::new();
    for budget in &audit.budgets {
        let (name, number) = (text(&budget["budget"]), |field: &str| budget[field].as_u64().unwrap_or(u64::MAX));
        // A thrifty room's tasks have its path in their labels.
        let counts = |label: &str| name == "acme" || label.split(' ').nth(1) == Some(name);
        let served: u64 = history.served.iter().filter(|it| counts(&it.label)).map(|it| it.tokens).sum();
        let starved = audit.tasks.iter().any(|task| task["room"] == name && task["state"] == "waiting");
        let faults = [
            (served > number("tokens"), "the model served more than it allows"),
            (served > number("spent"), "the model served more than was charged"),
            (number("spent") > number("tokens"), "more was charged than it allows"),
            (number("reserved") > 0, "tokens are still reserved"),
            (
                starved && number("tokens").saturating_sub(number("spent")) > 2 * MAX_TOKENS,
                "a task waits with room left",
            ),
        ];
        let broken = faults.into_iter().filter(|(is_so, _)| *is_so);
        found.extend(broken.map(|(_, fault)| format!("{fault}: {served} served under {budget}")));
    }
    found
}

fn diverged_replicas(audit: &Audit) -> Vec<String> {
    let nodes = list(&audit.digests["nodes"]);
    let agrees = |name: &String| {
        nodes.iter().any(|it| it["name"] == **name && it["digest"].is_string() && it["digest"] == nodes[0]["digest"])
    };
    let mut found = Vec::new();
    if audit.digests["equal"] != true || !audit.tasks_by_node.keys().all(agrees) {
        found.push(format!("the digests are {}", audit.digests));
    }
    // A task that is still open may change between two nodes' answers.
    let ended = |tasks: &[Value]| tasks.iter().filter(|task| has_ended(task)).cloned().collect::<Vec<_>>();
    let at_rest = audit.tasks.iter().all(is_at_rest);
    let differing = audit.tasks_by_node.iter().filter(|(_, tasks)| at_rest && ended(tasks) != ended(&audit.tasks));
    found.extend(differing.map(|(name, _)| format!("{name} lists other tasks")));
    found
}

fn unfinished_tasks(audit: &Audit) -> Vec<String> {
    let stuck = audit.tasks.iter().filter(|task| !is_at_rest(task) || (has_ended(task) && task["state"] != "done"));
    let describe = |task: &Value| {
        let (id, label, state) = (text(&task["id"]), label_of(&task["goal"]), text(&task["state"]));
        format!("{id} (`{label}`) is {state} on {}: {} {}", task["node"], task["error"], task["waiting"])
    };
    stuck.map(describe).collect()
}

fn refusals(history: &History) -> Vec<String> {
    let unexpected = |op: &&Op| match (&op.action, &op.outcome) {
        (Action::MakeKey { .. }, Outcome::Refused { code, .. }) if code == "key_already_made" => false,
        // Whether these should have been found is a matter of staleness.
        (Action::ReadTask { .. } | Action::ReadConversation { .. } | Action::ReadKey { .. }, it) if it.is_absent() => {
            false
        }
        (_, outcome) => matches!(outcome, Outcome::Refused { status, .. } if *status != 429),
    };
    history.ops.iter().filter(unexpected).map(|op| format!("{} was {}", describe(op), op.outcome.name())).collect()
}
