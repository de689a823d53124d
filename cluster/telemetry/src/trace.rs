//! A place in a trace, in the form that passes between processes and is stored with a run.

use opentelemetry::Context;
use opentelemetry::propagation::{Extractor, TextMapPropagator};
use opentelemetry::trace::{SpanContext, TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;

/// W3C asks that this much be passed on. It is stored with every run, so no more is.
const TRACESTATE_BYTES_MAX: usize = 512;

/// A span that others can be started under, here or on another node, now or days later.
#[derive(Clone, Debug)]
pub struct Trace(pub(crate) SpanContext);

struct Headers<'a> {
    traceparent: &'a str,
    tracestate: &'a str,
}

impl Extractor for Headers<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        Some(if key == "traceparent" { self.traceparent } else { self.tracestate })
    }

    fn keys(&self) -> Vec<&str> {
        vec!["traceparent", "tracestate"]
    }
}

impl Trace {
    /// No place: a span that is started under it begins a new trace.
    pub fn none() -> Self {
        Self(SpanContext::empty_context())
    }

    /// The span that the present code runs in.
    pub fn current() -> Self {
        Context::map_current(|context| Self(context.span().span_context().clone()))
    }

    /// Reads the two W3C headers. One that is malformed counts as absent.
    pub fn parse(traceparent: &str, tracestate: &str) -> Self {
        // The SDK would pad an id that is too short, and so join a trace that its sender never meant.
        if !traceparent.trim().split('-').map(str::len).take(4).eq([2, 32, 16, 2]) {
            return Self::none();
        }
        let is_fit =
            tracestate.len() <= TRACESTATE_BYTES_MAX && tracestate.bytes().all(|it| (b' '..=b'~').contains(&it));
        let headers = Headers { traceparent, tracestate: if is_fit { tracestate } else { "" } };
        let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
        Self(context.span().span_context().clone())
    }

    /// Whether it is a place at all.
    pub fn is_some(&self) -> bool {
        self.0.is_valid()
    }

    /// An empty span in a context would pass for a parent that was not sampled.
    pub(crate) fn context(&self) -> Context {
        if self.is_some() { Context::new().with_remote_span_context(self.0.clone()) } else { Context::new() }
    }

    /// The trace's id, in hexadecimal.
    pub fn id(&self) -> String {
        self.0.trace_id().to_string()
    }

    /// The span's id, in hexadecimal.
    pub fn span_id(&self) -> String {
        self.0.span_id().to_string()
    }

    /// The value of the `traceparent` header.
    pub fn traceparent(&self) -> String {
        format!("00-{}-{}-{:02x}", self.0.trace_id(), self.0.span_id(), u8::from(self.0.is_sampled()))
    }

    /// The value of the `tracestate` header, which is usually empty.
    pub fn tracestate(&self) -> String {
        self.0.trace_state().header()
    }

    /// The headers that carry it to another service.
    pub fn headers(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let headers = self.is_some().then(|| [("traceparent", self.traceparent()), ("tracestate", self.tracestate())]);
        headers.into_iter().flatten().filter(|(_, value)| !value.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-00";

    #[test]
    fn headers_come_back_as_they_were_sent() {
        let headers: Vec<_> = Trace::parse(PARENT, "a=1,b=2").headers().collect();
        assert_eq!(headers, [("traceparent", PARENT.to_owned()), ("tracestate", "a=1,b=2".to_owned())]);
        assert_eq!(Trace::parse(PARENT, "a=1, b=2").tracestate(), "a=1,b=2");
    }

    #[test]
    fn a_malformed_header_counts_as_absent() {
        let zeros = format!("00-{}-00f067aa0ba902b7-01", "0".repeat(32));
        for parent in ["", "00-4bf9-00f0-01", &PARENT.to_uppercase(), &zeros, &format!("{PARENT}-more")] {
            assert_eq!(Trace::parse(parent, "a=1").headers().count(), 0, "{parent}");
        }
        for state in ["no equals sign", "a=\n", &vec!["key=value"; 60].join(",")] {
            assert_eq!(Trace::parse(PARENT, state).headers().count(), 1, "{state}");
        }
    }
}
