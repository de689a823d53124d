//! The spans that are under way on this node, and the latest that have ended.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, SystemTime};

use opentelemetry::trace::{SpanId, Status, TraceId};
use opentelemetry::{Array, KeyValue, Value};
use opentelemetry_sdk::trace::SpanData;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Recorded words are cut to this here, so that the number of spans bounds the memory.
const VALUE_BYTES_MAX: usize = 256;
/// The most spans of one trace that a node reports, which keeps them within one message between nodes.
const FOUND_MAX: usize = 5000;
const PART_WITHIN: usize = 256;

#[derive(Debug)]
pub(super) struct Recent {
    capacity: usize,
    spans: Mutex<Spans>,
}

#[derive(Debug, Default)]
struct Spans {
    open: HashMap<SpanId, Kept>,
    ended: VecDeque<Kept>,
}

#[derive(Clone, Debug)]
struct Kept {
    trace: TraceId,
    id: SpanId,
    parent: SpanId,
    name: Cow<'static, str>,
    start: SystemTime,
    /// None while it is under way.
    lasted: Option<Duration>,
    failed: bool,
    attributes: Box<[KeyValue]>,
    links: Box<[TraceId]>,
}

/// One span, as the API shows it.
#[derive(Serialize, Deserialize)]
pub(crate) struct SpanInfo {
    id: String,
    parent: Option<String>,
    name: String,
    pub(crate) node: String,
    pub(crate) start: jiff::Timestamp,
    duration_ms: f64,
    status: Cow<'static, str>,
    attributes: serde_json::Map<String, serde_json::Value>,
    links: Vec<String>,
}

/// What one node has of a trace.
#[derive(Serialize, Deserialize)]
pub(crate) struct Found {
    pub(crate) spans: Vec<SpanInfo>,
    pub(crate) truncated: bool,
}

impl Kept {
    fn of(mut span: SpanData, has_ended: bool) -> Self {
        for attribute in &mut span.attributes {
            if let Value::String(text) = &attribute.value
                && let text = text.as_str()
                && text.len() > VALUE_BYTES_MAX
            {
                attribute.value = format!("{}…", &text[..text.floor_char_boundary(VALUE_BYTES_MAX)]).into();
            }
        }
        Self {
            trace: span.span_context.trace_id(),
            id: span.span_context.span_id(),
            parent: span.parent_span_id,
            name: span.name,
            start: span.start_time,
            lasted: has_ended.then(|| span.end_time.duration_since(span.start_time).unwrap_or_default()),
            failed: matches!(span.status, Status::Error { .. }),
            attributes: span.attributes.into(),
            links: span.links.iter().map(|link| link.span_context.trace_id()).collect(),
        }
    }

    /// Whether it is a request that anyone can send without end, and so use to push all other spans out.
    fn was_turned_away(&self) -> bool {
        let problem = self.attributes.iter().find(|attribute| attribute.key.as_str() == "wardroom.problem");
        problem.is_some_and(|it| matches!(&*it.value.as_str(), "address_not_allowed" | "unauthorized" | "rate_limited"))
    }

    fn describe(self) -> SpanInfo {
        let value = |value: &Value| match value {
            Value::Bool(value) => json!(value),
            Value::I64(value) => json!(value),
            Value::F64(value) => json!(value),
            Value::Array(Array::String(values)) => values.iter().map(|value| value.as_str()).collect(),
            other => json!(other.as_str()),
        };
        let lasted = self.lasted.unwrap_or_else(|| self.start.elapsed().unwrap_or_default());
        let status = match (self.lasted, self.failed) {
            (None, _) => "running",
            (_, true) => "error",
            (_, false) => "ok",
        };
        SpanInfo {
            id: self.id.to_string(),
            parent: (self.parent != SpanId::INVALID).then(|| self.parent.to_string()),
            name: self.name.into(),
            node: String::new(),
            start: self.start.try_into().unwrap_or_default(),
            duration_ms: lasted.as_micros() as f64 / 1000.0,
            status: status.into(),
            attributes: self.attributes.iter().map(|it| (it.key.to_string(), value(&it.value))).collect(),
            links: self.links.iter().map(TraceId::to_string).collect(),
        }
    }
}

impl Recent {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, spans: Mutex::default() }
    }

    pub(super) fn begin(&self, id: SpanId, span: impl FnOnce() -> Option<SpanData>) {
        if let Some(span) = (self.capacity > 0).then(span).flatten().map(|span| Kept::of(span, false)) {
            self.spans.lock().open.insert(id, span);
        }
    }

    pub(super) fn end(&self, span: SpanData) {
        if self.capacity == 0 {
            return;
        }
        let span = Kept::of(span, true);
        let Spans { open, ended } = &mut *self.spans.lock();
        open.remove(&span.id);
        if span.was_turned_away() {
            // Its one part is the read that checked its key, which has only just ended.
            let part = ended.iter().rev().take(PART_WITHIN).position(|other| other.parent == span.id);
            part.map(|from_end| ended.remove(ended.len() - 1 - from_end));
            return;
        }
        if ended.len() >= self.capacity {
            ended.pop_front();
        }
        ended.push_back(span);
    }

    pub(super) fn find(&self, trace: TraceId) -> Found {
        let mut found: Vec<_> = {
            let Spans { open, ended } = &*self.spans.lock();
            // From the newest, because a span ends after its parts.
            let spans = open.values().chain(ended.iter().rev()).filter(|span| span.trace == trace);
            spans.take(FOUND_MAX + 1).cloned().collect()
        };
        let truncated = found.len() > FOUND_MAX;
        found.truncate(FOUND_MAX);
        Found { spans: found.into_iter().map(Kept::describe).collect(), truncated }
    }
}
