//! The spans that are under way on this node, and the latest that have ended.
//!
//! Those that have ended lie encoded, one after another, in one ring of bytes. Kept as they came, in many small
//! allocations that are freed long after, they cost a busy node a seventh of its time in cache misses.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use opentelemetry::trace::{SpanId, Status, TraceId};
use opentelemetry::{Array, KeyValue, Value};
use opentelemetry_sdk::trace::SpanData;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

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
    open: HashMap<SpanId, (Place, Cow<'static, str>, SystemTime)>,
    /// Oldest first, each with the length of its [`Body`] in `bodies`.
    ended: VecDeque<(Place, u32)>,
    bodies: VecDeque<u8>,
}

#[derive(Clone, Copy, Debug)]
struct Place {
    trace: TraceId,
    id: SpanId,
    parent: SpanId,
}

/// A span's name, its start and length in nanoseconds, whether it failed, its attributes, and the traces that it links to.
type Body = (String, u64, u64, bool, serde_json::Map<String, serde_json::Value>, Vec<String>);

/// One span, as the API shows it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Span")]
pub(crate) struct SpanInfo {
    pub(crate) id: String,
    pub(crate) parent: Option<String>,
    name: String,
    pub(crate) node: String,
    #[schemars(with = "String")]
    pub(crate) start: jiff::Timestamp,
    duration_ms: f64,
    status: Cow<'static, str>,
    attributes: serde_json::Map<String, serde_json::Value>,
    links: Vec<String>,
}

impl SpanInfo {
    /// The task or the turn that this is an attempt at.
    pub(crate) fn run(&self) -> Option<&str> {
        self.attributes.get("wardroom.task.id").or_else(|| self.attributes.get("wardroom.turn.id"))?.as_str()
    }
}

/// What one node has of a trace.
#[derive(Serialize, Deserialize)]
pub(crate) struct Found {
    pub(crate) spans: Vec<SpanInfo>,
    pub(crate) truncated: bool,
}

struct Attributes<'a>(&'a [KeyValue]);
struct Shown<'a>(&'a Value);

impl Serialize for Attributes<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|it| (it.key.as_str(), Shown(&it.value))))
    }
}

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Bool(value) => value.serialize(to),
            Value::I64(value) => value.serialize(to),
            Value::F64(value) => value.serialize(to),
            Value::Array(Array::String(values)) => to.collect_seq(values.iter().map(|value| value.as_str())),
            other => match &*other.as_str() {
                text if text.len() <= VALUE_BYTES_MAX => text.serialize(to),
                text => format!("{}…", &text[..text.floor_char_boundary(VALUE_BYTES_MAX)]).serialize(to),
            },
        }
    }
}

fn nanos(from: SystemTime, to: SystemTime) -> u64 {
    to.duration_since(from).map_or(0, |between| between.as_nanos() as u64)
}

fn encode(span: &SpanData) -> Vec<u8> {
    let (start, lasted) = (nanos(UNIX_EPOCH, span.start_time), nanos(span.start_time, span.end_time));
    let links: Vec<_> = span.links.iter().map(|link| link.span_context.trace_id().to_string()).collect();
    let failed = matches!(span.status, Status::Error { .. });
    wardroom_state::encode(&(&span.name, start, lasted, failed, Attributes(&span.attributes), links))
}

/// Whether it is a request that anyone can send without end, and so use to push all other spans out.
fn was_turned_away(span: &SpanData) -> bool {
    let problem = span.attributes.iter().find(|attribute| attribute.key.as_str() == "wardroom.problem");
    problem.is_some_and(|it| matches!(&*it.value.as_str(), "address_not_allowed" | "unauthorized" | "rate_limited"))
}

impl Place {
    fn of(span: &SpanData) -> Self {
        Self { trace: span.span_context.trace_id(), id: span.span_context.span_id(), parent: span.parent_span_id }
    }

    fn describe(self, (name, start, lasted, failed, attributes, links): Body) -> SpanInfo {
        SpanInfo {
            id: self.id.to_string(),
            parent: (self.parent != SpanId::INVALID).then(|| self.parent.to_string()),
            name,
            node: String::new(),
            start: (UNIX_EPOCH + Duration::from_nanos(start)).try_into().unwrap_or_default(),
            duration_ms: (lasted / 1000) as f64 / 1000.0,
            status: if failed { "error" } else { "ok" }.into(),
            attributes,
            links,
        }
    }
}

impl Spans {
    /// Those that have ended, from the newest, each with where its body is.
    fn newest_first(&self) -> impl Iterator<Item = (Place, std::ops::Range<usize>)> {
        self.ended.iter().rev().scan(self.bodies.len(), |start, &(place, length)| {
            let end = std::mem::replace(start, *start - length as usize);
            Some((place, *start..end))
        })
    }
}

impl Recent {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, spans: Mutex::default() }
    }

    pub(super) fn begin(&self, id: SpanId, span: impl FnOnce() -> Option<SpanData>) {
        if let Some(span) = (self.capacity > 0).then(span).flatten() {
            self.spans.lock().open.insert(id, (Place::of(&span), span.name, span.start_time));
        }
    }

    pub(super) fn end(&self, span: &SpanData) {
        if self.capacity == 0 {
            return;
        }
        let (place, body) = (Place::of(span), encode(span));
        let spans = &mut *self.spans.lock();
        spans.open.remove(&place.id);
        if was_turned_away(span) {
            // Its one part is the read that checked its key, which has only just ended.
            let part = (1..=PART_WITHIN).zip(spans.newest_first()).find(|(_, (other, _))| other.parent == place.id);
            if let Some((from_end, (_, body))) = part {
                spans.ended.remove(spans.ended.len() - from_end);
                spans.bodies.drain(body);
            }
            return;
        }
        if spans.ended.len() >= self.capacity
            && let Some((_, length)) = spans.ended.pop_front()
        {
            spans.bodies.drain(..length as usize);
        }
        spans.ended.push_back((place, body.len() as u32));
        spans.bodies.extend(&body);
    }

    pub(super) fn find(&self, trace: TraceId) -> Found {
        let (open, ended): (Vec<_>, Vec<(_, Vec<_>)>) = {
            let spans = self.spans.lock();
            // From the newest, because a span ends after its parts.
            let ended = spans.newest_first().filter(|(place, _)| place.trace == trace).take(FOUND_MAX + 1);
            (
                spans.open.values().filter(|(place, ..)| place.trace == trace).take(FOUND_MAX + 1).cloned().collect(),
                ended.map(|(place, body)| (place, spans.bodies.range(body).copied().collect())).collect(),
            )
        };
        let truncated = open.len() + ended.len() > FOUND_MAX;
        let open = open.into_iter().map(|(place, name, start)| {
            let (start, lasted) = (nanos(UNIX_EPOCH, start), nanos(start, SystemTime::now()));
            let body = (name.into(), start, lasted, false, serde_json::Map::new(), Vec::new());
            SpanInfo { status: "running".into(), ..place.describe(body) }
        });
        let ended = ended.iter().filter_map(|(place, body)| Some(place.describe(wardroom_state::decode(body).ok()?)));
        Found { spans: open.chain(ended).take(FOUND_MAX).collect(), truncated }
    }
}
