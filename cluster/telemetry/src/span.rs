//! A timed piece of work.
//!
//! The current span follows a future that is [`run`](Span::run) in it, but not a spawned task or an actor's message.
//! Those carry a [`Trace`].

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::OnceLock;

use opentelemetry::context::FutureExt;
use opentelemetry::trace::{SpanBuilder, SpanKind, Status, TraceContextExt, TracerProvider};
use opentelemetry::{Array, Context, KeyValue, Value};
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};

use crate::Trace;

struct Setup {
    tracer: SdkTracer,
    records_content: bool,
}

static SETUP: OnceLock<Setup> = OnceLock::new();

/// Sends all spans to `provider`. Without this they have ids, and go nowhere.
pub fn install(provider: &SdkTracerProvider, records_content: bool) {
    SETUP.get_or_init(|| Setup { tracer: provider.tracer("wardroom"), records_content });
}

fn setup() -> &'static Setup {
    let unheard = || Setup { tracer: SdkTracerProvider::builder().build().tracer("wardroom"), records_content: false };
    SETUP.get_or_init(unheard)
}

/// Whether the operator has asked for messages, arguments and results in spans.
fn records_content() -> bool {
    setup().records_content
}

/// A piece of work, which ends when this is dropped.
pub struct Span(Context);

impl Span {
    fn new(parent: &Context, name: Cow<'static, str>, kind: SpanKind) -> Self {
        let span = SpanBuilder::from_name(name).with_kind(kind).start_with_context(&setup().tracer, parent);
        Self(Context::new().with_span(span))
    }

    /// Outside any trace it records nothing, so that upkeep does not fill a collector with traces of one span.
    fn within(name: Cow<'static, str>, kind: SpanKind) -> Self {
        let parent = Context::current();
        if parent.has_active_span() { Self::new(&parent, name, kind) } else { Self(parent) }
    }

    /// A part of the current span's work.
    pub fn start(name: impl Into<Cow<'static, str>>) -> Self {
        Self::within(name.into(), SpanKind::Internal)
    }

    /// A part of the current span's work that another process does.
    pub fn call(name: impl Into<Cow<'static, str>>) -> Self {
        Self::within(name.into(), SpanKind::Client)
    }

    /// Work that follows from `parent`, or the first of a new trace if that is none.
    pub fn under(parent: &Trace, name: impl Into<Cow<'static, str>>) -> Self {
        Self::new(&parent.context(), name.into(), SpanKind::Internal)
    }

    /// The same, for a client's request.
    pub fn serve(parent: &Trace, name: impl Into<Cow<'static, str>>) -> Self {
        Self::new(&parent.context(), name.into(), SpanKind::Server)
    }

    /// Adds an attribute to the current span.
    pub fn note(key: &'static str, value: impl Into<Value>) {
        Context::map_current(|context| context.span().set_attribute(KeyValue::new(key, value)));
    }

    /// Adds an attribute.
    pub fn set(&self, key: &'static str, value: impl Into<Value>) {
        self.0.span().set_attribute(KeyValue::new(key, value));
    }

    /// Adds an attribute that is a list.
    pub fn set_list(&self, key: &'static str, values: impl IntoIterator<Item = &'static str>) {
        self.set(key, Value::Array(Array::String(values.into_iter().map(Into::into).collect())));
    }

    /// Adds an attribute that holds someone's words, if those are recorded.
    pub fn set_content(&self, key: &'static str, words: impl FnOnce() -> String) {
        if records_content() {
            self.set(key, words());
        }
    }

    /// Marks it as failed. An error's `words` may quote a message, so they count as content.
    pub fn fail(&self, kind: impl Into<Value>, words: impl Display) {
        self.set("error.type", kind);
        self.0.span().set_status(Status::error(if records_content() { words.to_string() } else { String::new() }));
    }

    /// Points the current span to related work, if that is in another trace.
    pub fn link(other: &Trace) {
        let context = Context::current();
        let span = context.span();
        if other.is_some() && other.0.trace_id() != span.span_context().trace_id() {
            span.add_link(other.0.clone(), Vec::new());
        }
    }

    /// Its place, for starting others under.
    pub fn trace(&self) -> Trace {
        Trace(self.0.span().span_context().clone())
    }

    /// Makes this the current span whenever `work` is polled.
    pub fn run<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        work.with_context(self.0.clone())
    }

    /// Makes this the current span while `work` is called.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let _current = self.0.clone().attach();
        work()
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        self.0.span().end();
    }
}
