//! A recent trace, gathered from what every node still holds of it.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use opentelemetry::TraceId;
use schemars::JsonSchema;
use serde::Serialize;
use wardroom_raft::Channel;

use super::{Problem, Service};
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
