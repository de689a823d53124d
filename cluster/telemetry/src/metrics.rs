//! What a node counts and times as it works. Figures that are read from the state are added when it is scraped.
//!
//! No label takes a value from a request. Those that take names from network files go through [`Names`].

use std::collections::HashSet;
use std::sync::LazyLock;

use parking_lot::RwLock;
pub use prometheus::IntCounter as Counter;
use prometheus::core::Collector;
use prometheus::{Gauge, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts};

/// In seconds: for what waits only for disks and peers, and for what may wait for models, tools and queues.
const QUICK: &[f64] = &[0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 8.0];
const SLOW: &[f64] = &[0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];
const NAMES_MAX: usize = 100;

/// The values that one label has had. Beyond a hundred, each new one is counted as `_other`.
#[derive(Default)]
pub struct Names(RwLock<HashSet<String>>);

impl Names {
    /// The label for `name`.
    pub fn label<'a>(&self, name: &'a str) -> &'a str {
        if self.0.read().contains(name) {
            return name;
        }
        let mut known = self.0.write();
        if known.len() >= NAMES_MAX {
            return "_other";
        }
        known.insert(name.to_owned());
        name
    }
}

/// The node's metrics.
#[expect(missing_docs, reason = "each has its help text below")]
pub struct Metrics {
    pub networks: Names,
    pub models: Names,
    pub tools: Names,
    pub requests: IntCounterVec,
    pub request_time: HistogramVec,
    pub requests_open: IntGauge,
    pub repeats: IntCounter,
    pub denials: IntCounterVec,
    pub route_time: Histogram,
    pub turn_time: Histogram,
    pub queue_time: Histogram,
    pub search_time: Histogram,
    pub model_calls: IntCounterVec,
    pub model_time: HistogramVec,
    pub first_token_time: HistogramVec,
    pub tokens: IntCounterVec,
    pub tool_calls: IntCounterVec,
    pub tool_time: HistogramVec,
    pub undos: IntCounterVec,
    pub webhooks: IntCounterVec,
    pub campaign_messages: IntCounterVec,
    pub retries: IntCounterVec,
    pub restarts: IntCounterVec,
    pub fixes: IntCounterVec,
    pub entities: IntGauge,
    pub live_agents: IntGauge,
    pub ticks: IntCounterVec,
    pub intents: IntCounterVec,
    pub decisions: IntCounterVec,
    pub failovers: IntCounter,
    pub leader_changes: IntCounter,
    pub peer_refusals: IntCounter,
    pub writes: IntCounterVec,
    pub commit_time: Histogram,
    pub read_time: Histogram,
    pub sync_time: Histogram,
    pub replicas_differ: IntGauge,
    pub backed_up_at: Gauge,
    pub spans_dropped: IntCounter,
}

fn registered<M: Collector + Clone + 'static>(metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("a metric's name is valid");
    prometheus::register(Box::new(metric.clone())).expect("each metric is made once");
    metric
}

fn opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("wardroom")
}

fn counter(name: &str, help: &str) -> IntCounter {
    registered(IntCounter::with_opts(opts(name, help)))
}

fn counters(name: &str, labels: &[&str], help: &str) -> IntCounterVec {
    registered(IntCounterVec::new(opts(name, help), labels))
}

/// A counter that shows each of its values from the start, since a rate cannot see a series' first step.
fn tallies(name: &str, label: &str, values: &[&str], help: &str) -> IntCounterVec {
    let counters = counters(name, &[label], help);
    values.iter().for_each(|value| drop(counters.with_label_values(&[value])));
    counters
}

fn timer(name: &str, buckets: &[f64], help: &str) -> Histogram {
    registered(Histogram::with_opts(HistogramOpts::from(opts(name, help)).buckets(buckets.into())))
}

fn timers(name: &str, labels: &[&str], help: &str) -> HistogramVec {
    registered(HistogramVec::new(HistogramOpts::from(opts(name, help)).buckets(SLOW.into()), labels))
}

/// The process's one set.
pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    networks: Names::default(),
    models: Names::default(),
    tools: Names::default(),
    requests: counters("http_requests_total", &["method", "route", "status"], "Requests answered, or left (499)."),
    request_time: timers("http_request_seconds", &["method", "route"], "From a request to the start of its reply."),
    requests_open: registered(IntGauge::with_opts(opts("http_requests_open", "Requests, waits and streams open."))),
    repeats: counter("repeated_requests_total", "Requests recognised by their idempotency key."),
    denials: tallies(
        "denials_total",
        "reason",
        &["address", "key", "role", "rate", "overload", "capability", "budget", "model_rate"],
        "Requests, tool calls and model calls that were refused or held back.",
    ),
    route_time: timer("route_seconds", QUICK, "Finding a request's room."),
    turn_time: timer("turn_seconds", SLOW, "A turn of chat, on its room's host."),
    queue_time: timer("task_queue_seconds", SLOW, "From a task's being ready to an agent's taking it."),
    search_time: timer("search_seconds", QUICK, "A search of a room's knowledge."),
    model_calls: counters("model_calls_total", &["network", "model", "outcome"], "Calls to language models."),
    model_time: timers("model_call_seconds", &["model"], "A call to a language model."),
    first_token_time: timers("model_first_token_seconds", &["model"], "From a streamed call to its first text."),
    tokens: counters("tokens_total", &["network", "model", "type"], "Tokens of the model calls that were answered."),
    tool_calls: counters("tool_calls_total", &["network", "tool", "outcome"], "Calls to tools, each try apart."),
    tool_time: timers("tool_call_seconds", &["tool"], "A call to a tool."),
    undos: tallies("undos_total", "outcome", &["ok", "failed"], "Steps that workflows took back, or could not."),
    webhooks: tallies("webhook_deliveries_total", "outcome", &["ok", "failed"], "Events sent to webhooks."),
    campaign_messages: tallies(
        "campaign_messages_total",
        "outcome",
        &["sent", "quiet", "capped", "opted_out", "unreachable"],
        "Campaigns' messages that this node, as leader, sent or passed over.",
    ),
    retries: tallies("retries_total", "of", &["model", "tool", "turn", "write"], "Things tried again after a fault."),
    restarts: tallies(
        "actor_restarts_total",
        "actor",
        &["network", "community", "room", "agent", "live"],
        "Actors that failed, and whose work was taken up again.",
    ),
    fixes: tallies("positions_total", "outcome", &["accepted", "dropped"], "Fixes that reached their network's host."),
    entities: registered(IntGauge::with_opts(opts("entities", "Entities that this node tracks."))),
    live_agents: registered(IntGauge::with_opts(opts(
        "live_agents",
        "Live agents that tick here, once for each room.",
    ))),
    ticks: tallies(
        "live_ticks_total",
        "outcome",
        &["on_time", "late", "missed"],
        "Ticks that ended within half their period, or later, or were passed over.",
    ),
    intents: tallies("live_intents_total", "outcome", &["acted", "refused", "stale"], "What came of chosen intents."),
    decisions: tallies(
        "live_decisions_total",
        "by",
        &["embedding", "model", "cache"],
        "Scenes that a brain has chosen for, and choices that were taken from an earlier answer.",
    ),
    failovers: counter("failovers_total", "Nodes that this one, as leader, found down without warning."),
    leader_changes: counter("leader_changes_total", "New leaders that this node has seen after its first."),
    peer_refusals: counter("peer_refusals_total", "Connections to the peer port that were not let in."),
    writes: counters("raft_writes_total", &["command", "outcome"], "Commands that this node proposed."),
    commit_time: timer("raft_commit_seconds", QUICK, "From proposing a command to its being applied here."),
    read_time: timer("raft_read_seconds", QUICK, "A read's wait for a quorum to confirm the leader."),
    sync_time: timer("raft_sync_seconds", QUICK, "One sync of the log to disk."),
    replicas_differ: registered(IntGauge::with_opts(opts(
        "replicas_differ",
        "1 if the last comparison of replicas through this node found a difference.",
    ))),
    backed_up_at: registered(Gauge::with_opts(opts(
        "backup_timestamp_seconds",
        "When this node last sent a whole backup; 0 if it has not since it started.",
    ))),
    spans_dropped: counter("spans_dropped_total", "Spans that the collector did not take, or had no time for."),
});

/// Counts one refusal.
pub fn denied(reason: &'static str) {
    METRICS.denials.with_label_values(&[reason]).inc();
}

/// Counts one more try.
pub fn retried(of: &'static str) {
    METRICS.retries.with_label_values(&[of]).inc();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_takes_only_so_many_names() {
        let (label, names) = (Names::default(), (0..1000).map(|n| n.to_string()).collect::<Vec<_>>());
        let labels: HashSet<_> = names.iter().map(|name| label.label(name)).collect();
        assert_eq!(labels.len(), NAMES_MAX + 1);
        assert_eq!([label.label("7"), label.label("700")], ["7", "_other"]);
    }
}
