//! Finding tasks: the newest ones, and the one that a short id means.
//!
//! Ids share their start and are random at the end, so the end is what people are shown and may type.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use reqwest::Method;
use serde_json::Value;
use wardroom_state::RunId;

use crate::cli::client::{Client, Page};
use crate::cli::output::{text, time};

const SHORT_CHARS: usize = 8;
/// A shorter end would too easily name a task that was not meant.
const SUFFIX_CHARS_MIN: usize = 4;
/// Where a short id is looked for, as a state and how many of its newest tasks. The first round with a match decides.
const ROUNDS: [&[(Option<&str>, usize)]; 3] = [
    &[(None, 1000), (Some("waiting"), 1000)],
    &[(Some("running"), 1000), (Some("queued"), 1000), (Some("blocked"), 1000), (Some("failed"), 1000)],
    &[(None, 10_000), (Some("done"), 1000), (Some("cancelled"), 1000)],
];
const CANDIDATES_SHOWN: usize = 10;

/// The end of an id.
pub(in crate::cli) fn short(id: &str) -> &str {
    id.char_indices().nth_back(SHORT_CHARS - 1).map_or(id, |(at, _)| &id[at..])
}

/// The newest tasks under any of `paths`, newest first.
pub(in crate::cli) async fn newest(
    client: &Client,
    paths: &[String],
    filter: &[(&str, Option<&str>)],
    limit: usize,
) -> anyhow::Result<Page> {
    let mut all = Page::default();
    // The node lists one network after another, so a busy one would hide the rest.
    for path in paths {
        let query = [filter, &[("room", Some(path)), ("order", Some("newest"))]].concat();
        let page = client.first(&["tasks"], &query, limit).await?;
        all.items.extend(page.items);
        all.items.sort_by_cached_key(|task| Reverse(time(task, "created_at")));
        all.more |= page.more || all.items.len() > limit;
        all.items.truncate(limit);
        all.next = page.next.filter(|_| paths.len() == 1);
    }
    Ok(all)
}

/// The whole id that `given` is, or is the end of.
pub(super) async fn id(client: &Client, given: &str) -> anyhow::Result<String> {
    let given = given.trim().to_lowercase();
    if RunId::parse(&given).is_some() {
        return Ok(given);
    }
    ensure!(given.len() >= SUFFIX_CHARS_MIN, "give at least the last {SUFFIX_CHARS_MIN} characters of the task's id");
    let (networks, mut found) = (client.networks().await?, BTreeSet::new());
    for round in ROUNDS {
        let mut saw_all = false;
        for &(state, limit) in round {
            let page = newest(client, &networks, &[("state", state)], limit).await?;
            let ids = page.items.iter().map(|task| text(task, "id"));
            found.extend(ids.filter(|id| id.ends_with(&given)).map(str::to_owned));
            saw_all = state.is_none() && !page.more;
            if saw_all {
                break;
            }
        }
        if saw_all || !found.is_empty() {
            break;
        }
    }
    match &found.into_iter().take(CANDIDATES_SHOWN).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] => bail!("no recent task's id ends in `{given}`; see `wardroom task list`, or give an older one's whole id"),
        several => {
            bail!("several tasks' ids end in `{given}`; give more of the one meant:\n  {}", several.join("\n  "))
        }
    }
}

/// The task that `given` names.
pub(in crate::cli) async fn task(client: &Client, given: &str) -> anyhow::Result<Value> {
    client.json(client.request(Method::GET, &["tasks", &id(client, given).await?])).await
}
