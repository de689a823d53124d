//! A recent trace, gathered from what every node still holds of it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use opentelemetry::TraceId;
use schemars::JsonSchema;
use serde::Serialize;
use wardroom_raft::Channel;
use wardroom_state::Role;

use super::{Caller, Problem, Service};
use crate::telemetry::SpanInfo;

pub(super) const SERVICE: &str = "trace";
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Trace")]
pub(crate) struct TraceInfo {
    trace_id: String,
    spans: Vec<SpanInfo>,
    truncated: bool,
    silent_nodes: Vec<String>,
}

impl Service {
    pub(crate) async fn trace(&self, secret: Option<&str>, id: &str) -> Result<TraceInfo, Problem> {
        self.admit_operator(secret, "reading a trace").await?;
        self.gather_trace(id, |_| {}).await
    }

    /// A task's own part of its trace. A client chooses the trace that it joins, so the rest may be anyone's.
    pub(crate) async fn task_trace(&self, caller: &Caller, id: &str) -> Result<TraceInfo, Problem> {
        caller.require(Role::Member, "reading a task's trace")?;
        let (task, _) = self.visible_task(caller, id).await?;
        let id = task.id.to_string();
        let own = |spans: &mut Vec<SpanInfo>| {
            let mut kept: HashSet<_> =
                spans.iter().filter(|it| it.run() == Some(&id)).map(|it| it.id.clone()).collect();
            let is_next = |it: &&SpanInfo, kept: &HashSet<_>| {
                it.run().is_none() && !kept.contains(&it.id) && it.parent.as_ref().is_some_and(|it| kept.contains(it))
            };
            loop {
                let next: Vec<_> = spans.iter().filter(|it| is_next(it, &kept)).map(|it| it.id.clone()).collect();
                if next.is_empty() {
                    break spans.retain(|span| kept.contains(&span.id));
                }
                kept.extend(next);
            }
        };
        self.gather_trace(task.trace_id(), own).await
    }

    async fn gather_trace(&self, id: &str, narrow: impl FnOnce(&mut Vec<SpanInfo>)) -> Result<TraceInfo, Problem> {
        let trace = TraceId::from_hex(id).ok().filter(|_| id.len() == 32);
        let trace = trace.ok_or_else(|| Problem::invalid("a trace's id is 32 hexadecimal digits"))?;
        let own = async { self.site.telemetry.find(trace) };
        let mut info =
            TraceInfo { trace_id: trace.to_string(), spans: Vec::new(), truncated: false, silent_nodes: Vec::new() };
        for (node, found) in self.ask_everyone(SERVICE, &trace.to_bytes(), PATIENCE, own).await {
            let Some(mut found) = found else {
                info.silent_nodes.push(node);
                continue;
            };
            found.spans.iter_mut().for_each(|span| span.node.clone_from(&node));
            info.spans.append(&mut found.spans);
            info.truncated |= found.truncated;
        }
        narrow(&mut info.spans);
        if info.spans.is_empty() {
            let silent = info.silent_nodes.iter().map(|node| format!("; {node} did not answer")).collect::<String>();
            let detail = format!(
                "no node holds a span of {trace}: each keeps only its latest (--recent-spans), and none across a restart{silent}"
            );
            return Err(Problem::new(StatusCode::NOT_FOUND, "not_found", detail));
        }
        info.spans.sort_by_key(|span| span.start);
        Ok(info)
    }

    pub(super) async fn tell_trace(self: Arc<Self>, mut channel: Channel) -> std::io::Result<()> {
        let found = self.site.telemetry.find(TraceId::from_bytes(channel.expect().await?));
        channel.send(&found).await
    }
}
