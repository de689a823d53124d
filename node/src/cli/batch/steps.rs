//! What only the journal tells of a row's workflow: what its agents spent, and whether it can safely start over.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use super::node::Node;
use crate::cli::client::code;
use crate::cli::output::text;

/// How the journal says that a call may have had its effect, though it did not succeed.
const DOUBTS: [&str; 2] = ["It may or may not have taken effect.", "nobody knows whether its call took effect"];

/// A task's own tokens and, for a workflow, which has none, those of its agent steps.
pub(super) async fn tokens(node: &Node<'_>, task: &Value) -> anyhow::Result<u64> {
    let own = |task: &Value| -> u64 {
        ["input_tokens", "output_tokens"].iter().filter_map(|it| task["usage"][it].as_u64()).sum()
    };
    let mut tokens = own(task);
    if task["workflow"].is_string() {
        let journal = node.journal(text(task, "id")).await?;
        let delegated = journal.iter().filter(|entry| entry["type"] == "delegated");
        for id in delegated.map(|entry| text(entry, "task")).collect::<BTreeSet<_>>() {
            match node.task(id, Duration::ZERO).await {
                Err(error) if code(&error) == Some("not_found") => {}
                other => tokens += own(&other?),
            }
        }
    }
    Ok(tokens)
}

/// A step whose effect may still stand, because its undo did not succeed or its outcome is unknown. A new task has new
/// idempotency keys, and would do it a second time.
pub(super) fn left_standing(journal: &[Value]) -> Option<&str> {
    let mut standing = BTreeMap::new();
    for entry in journal {
        let is_doubt = ["reason", "result"].iter().any(|field| DOUBTS.iter().any(|it| text(entry, field).contains(it)));
        if entry["outcome"] == "ok" {
            standing.remove(text(entry, "call"));
        } else if entry["does"] == "undo" || (is_doubt && entry["call"].is_string()) {
            standing.insert(text(entry, "call"), text(entry, "step"));
        }
    }
    standing.into_values().next()
}
