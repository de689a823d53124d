//! `trace`: a recent request's spans, as a tree with timings.

use std::collections::{HashMap, HashSet};

use clap::Args;
use reqwest::Method;
use serde_json::Value;

use super::client::{self, Client};
use super::output::{each, plain, table_with_numbers, text, time, warn};
use super::{Output, task};

/// Deeper than any real tree. The spans' ids come from outside, so they could even form a ring.
const DEPTH_MAX: usize = 200;

#[derive(Args)]
pub(super) struct Trace {
    /// A reply's trace_id, a traceparent header, or a task's id
    id: String,
}

impl Trace {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let (client, given) = (Client::from_env()?, self.id.trim().to_lowercase());
        let is_trace = |id: &&str| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let id = match given.split('-').find(is_trace) {
            Some(id) => id.to_owned(),
            None => {
                let task = task::find::task(&client, &given).await.map_err(|error| match client::passing(&error) {
                    Some(_) => error.context("cannot look up the task; its trace_id needs no quorum"),
                    None => error.context("this is not a trace's 32 hexadecimal digits, nor a task"),
                })?;
                text(&task, "trace_id").to_owned()
            }
        };
        let trace = client.json(client.request(Method::GET, &["traces", &id])).await?;
        out.show(&trace, || tree(&trace));
        each(&trace, "silent_nodes")
            .for_each(|node| warn(&format!("{} did not answer, so its spans are missing", plain(node))));
        if trace["truncated"] == true {
            warn("the trace is too long, so its earliest spans are left out");
        }
        Ok(())
    }
}

fn duration(ms: f64) -> String {
    match ms {
        ..1000.0 => format!("{ms:.1} ms"),
        ..600_000.0 => format!("{:.2} s", ms / 1000.0),
        _ => format!("{:.0} min", ms / 60_000.0),
    }
}

/// The few attributes that a person looks for.
fn remarks(span: &Value) -> String {
    let attributes = &span["attributes"];
    let shown = [
        ("", "http.response.status_code", ""),
        ("", "wardroom.problem", ""),
        ("", "wardroom.command", ""),
        ("to ", "wardroom.routed_to", ""),
        ("", "wardroom.task.id", ""),
        ("attempt ", "wardroom.attempt", ""),
        ("", "wardroom.state", ""),
        ("", "gen_ai.usage.input_tokens", " tokens in"),
        ("", "gen_ai.usage.output_tokens", " out"),
        ("ERROR ", "error.type", ""),
    ];
    let shown =
        shown.iter().filter_map(|(before, key, after)| Some(format!("{before}{}{after}", plain(attributes.get(key)?))));
    let links = each(span, "links").map(|trace| format!("see {}", plain(trace)));
    let running = (span["status"] == "running").then(|| "still running".to_owned());
    shown.chain(links).chain(running).collect::<Vec<_>>().join(", ")
}

fn tree(trace: &Value) -> String {
    let spans: Vec<_> = each(trace, "spans").collect();
    let (ids, began): (HashSet<_>, _) =
        (spans.iter().map(|it| text(it, "id")).collect(), spans.first().and_then(|it| time(it, "start")));
    let mut children: HashMap<Option<&str>, Vec<&Value>> = HashMap::new();
    for span in &spans {
        children.entry(span["parent"].as_str().filter(|parent| ids.contains(parent))).or_default().push(span);
    }
    let mut rows = vec![["SPAN", "NODE", "AT", "TOOK", ""].map(String::from)];
    let roots = children.remove(&None).unwrap_or_default();
    let mut todo: Vec<_> = roots.into_iter().rev().map(|span| (span, String::new(), String::new())).collect();
    while let Some((span, branch, margin)) = todo.pop() {
        let at = time(span, "start")
            .zip(began)
            .map_or(0.0, |(start, began)| start.duration_since(began).as_secs_f64() * 1000.0);
        // A request's parent is its client's span. Any other that is missing was on a node that has forgotten it.
        let is_orphan = branch.is_empty() && !span["parent"].is_null() && !text(span, "name").starts_with("gateway");
        let name = format!("{}{}", if is_orphan { "… " } else { &branch }, text(span, "name"));
        let took = duration(span["duration_ms"].as_f64().unwrap_or(0.0));
        rows.push([name, text(span, "node").to_owned(), duration(at), took, remarks(span)]);
        let below = children.remove(&Some(text(span, "id"))).filter(|_| margin.chars().count() < 3 * DEPTH_MAX);
        for (from_last, child) in below.into_iter().flatten().rev().enumerate() {
            let (branch, stem) = if from_last == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            todo.push((child, format!("{margin}{branch}"), format!("{margin}{stem}")));
        }
    }
    table_with_numbers(&rows, 2..4)
}
