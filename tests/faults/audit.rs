//! Reads all that a healed cluster holds, for the checks to compare with the history.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde_json::Value;
use tokio::time::sleep;

use crate::api::{Api, POLL, Request, eventually};
use crate::clients::Clients;
use crate::history::{Audit, has_ended, list, text};

const TASKS: &str = "/v1/tasks?network=acme&limit=500";
const AT_ONCE: usize = 8;

/// Whether a task has got as far as it ever can.
pub(crate) fn is_at_rest(task: &Value) -> bool {
    has_ended(task) || (text(&task["room"]).starts_with("acme/thrift/") && task["waiting"][0]["kind"] == "budget")
}

/// Returns once no task can go further and no tokens are reserved.
pub(crate) async fn await_rest(api: &Api) -> anyhow::Result<()> {
    loop {
        let unreserved = budgets(api).await?.iter().all(|budget| budget["reserved"] == 0);
        if unreserved && api.items(TASKS).await?.iter().all(is_at_rest) {
            return Ok(());
        }
        sleep(4 * POLL).await;
    }
}

async fn budgets(api: &Api) -> anyhow::Result<Vec<Value>> {
    api.items("/v1/networks/acme/budgets?limit=1000").await
}

/// The list at `path` for each of these things, by its id.
async fn lists_of(
    api: &Api,
    things: &[Value],
    path: fn(&str) -> String,
) -> anyhow::Result<BTreeMap<String, Vec<Value>>> {
    let read = async |id: &str| anyhow::Ok((id.to_owned(), api.items(&path(id)).await?));
    stream::iter(things).map(|thing| read(text(&thing["id"]))).buffer_unordered(AT_ONCE).try_collect().await
}

pub(crate) async fn audit(clients: &Clients) -> anyhow::Result<Audit> {
    let (api, mut audit) = (&clients.api, Audit::default());
    let (doors, secrets) = (api.doors.lock().clone(), clients.secrets.lock().clone());
    audit.tasks = api.items(TASKS).await?;
    for door in doors {
        audit.tasks_by_node.insert(door.name.clone(), api.through(&door).items(TASKS).await?);
    }
    audit.journals = lists_of(api, &audit.tasks, |id| format!("/v1/tasks/{id}/journal?limit=1000")).await?;
    audit.done_events = api.items("/v1/networks/acme/events?type=task.done&limit=1000").await?;
    let conversations = api.items("/v1/conversations?network=acme&limit=1000").await?;
    audit.conversations =
        lists_of(api, &conversations, |id| format!("/v1/conversations/{id}/messages?limit=1000")).await?;
    audit.keys = api.items("/v1/keys?limit=1000").await?;
    for (id, secret) in secrets {
        let request = Request::get("/v1/tasks?limit=1").with_key(&secret);
        if eventually("a key is accepted or refused", api.insist(None, &request)).await?.body().is_some() {
            audit.working_keys.push(id);
        }
    }
    audit.budgets = budgets(api).await?;
    // A replica that is slow to hash has not disagreed, so it is asked again.
    for _ in 0..3 {
        audit.digests = api.ok(&Request::new(Method::POST, "/v1/cluster/verify", None)).await?;
        let digests: Vec<_> = list(&audit.digests["nodes"]).iter().filter_map(|node| node["digest"].as_str()).collect();
        if digests.len() == audit.tasks_by_node.len() || digests.iter().any(|digest| *digest != digests[0]) {
            break;
        }
    }
    Ok(audit)
}
