//! Gives each request its span, its metrics and its line in the log, and turns a panic into a reply.
//!
//! They name the route's pattern, and never its path or query, which may hold a person's name or words.

use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use wardroom_telemetry::metrics::{METRICS, denied};
use wardroom_telemetry::{Span, Trace};

use super::reply::keep_while_sent;
use super::sources::{Sources, screen};
use crate::service::Problem;

pub(super) const TRACE_ID: HeaderName = HeaderName::from_static("wardroom-trace-id");
/// Asked for every few seconds by machines and open consoles, so their traces would push out all others.
const UNTRACED: [&str; 9] = [
    "/healthz",
    "/readyz",
    "/metrics",
    "/",
    "/console/{*file}",
    "/console/settings.json",
    "/v1/networks/{network}/activity",
    "/v1/networks/{network}/entities",
    "/v1/networks/{network}/positions",
];
const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
/// As nginx has it: the client left before there was a reply.
const LEFT: u16 = 499;

/// A request, from its arrival to the last byte of its reply or its client's leaving.
struct Open {
    method: &'static str,
    route: Option<MatchedPath>,
    began: Instant,
    status: u16,
    span: Option<Span>,
}

impl Open {
    fn new(method: &Method, route: Option<MatchedPath>, headers: &HeaderMap) -> Self {
        let method = METHODS.into_iter().find(|known| known == method).unwrap_or("_OTHER");
        METRICS.requests_open.inc();
        let mut open = Self { method, route, began: Instant::now(), status: LEFT, span: None };
        if !UNTRACED.contains(&open.route()) {
            let span = Span::serve(&sent_trace(headers), format!("gateway {method} {}", open.route()));
            span.set("http.request.method", method);
            open.route.iter().for_each(|route| span.set("http.route", route.as_str().to_owned()));
            open.span = Some(span);
        }
        open
    }

    fn route(&self) -> &str {
        self.route.as_ref().map_or("_unknown", MatchedPath::as_str)
    }

    fn answer(&mut self, response: &mut Response) {
        self.status = response.status().as_u16();
        let seconds = self.began.elapsed().as_secs_f64();
        METRICS.request_time.with_label_values(&[self.method, self.route()]).observe(seconds);
        let code = response.extensions_mut().remove::<Problem>().map(|problem| problem.code);
        match code.as_deref() {
            Some("address_not_allowed") => denied("address"),
            Some("unauthorized") => denied("key"),
            Some("forbidden") => denied("role"),
            Some("rate_limited") => denied("rate"),
            Some("overloaded") => denied("overload"),
            _ => {}
        }
        let Some(span) = &self.span else { return };
        response.headers_mut().extend(HeaderValue::try_from(span.trace().id()).ok().map(|id| (TRACE_ID, id)));
        code.into_iter().for_each(|code| span.set("wardroom.problem", code));
        if response.status().is_server_error() {
            span.fail(self.status.to_string(), response.status());
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let (method, route, status) = (self.method, self.route(), self.status);
        METRICS.requests_open.dec();
        METRICS.requests.with_label_values(&[method, route, &status.to_string()]).inc();
        if let Some(span) = &self.span {
            span.set("http.response.status_code", i64::from(status));
            let ms = self.began.elapsed().as_micros() as f64 / 1000.0;
            span.enter(|| tracing::debug!(target: "wardroom::requests", method, route, status, ms, "answered"));
        }
    }
}

fn sent_trace(headers: &HeaderMap) -> Trace {
    let all = |name| headers.get_all(name).iter().filter_map(|value| value.to_str().ok()).collect::<Vec<_>>();
    match all("traceparent")[..] {
        [parent] => Trace::parse(parent, &all("tracestate").join(",")),
        _ => Trace::none(),
    }
}

pub(super) async fn observe(
    State(sources): State<Arc<Sources>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let mut open = Open::new(request.method(), request.extensions().get().cloned(), request.headers());
    let is_openais = super::openai::serves(request.uri().path());
    let work = AssertUnwindSafe(screen(&sources, peer, request, next)).catch_unwind();
    let work =
        work.map(|response| response.unwrap_or_else(|_| Problem::internal("a handler panicked").into_response()));
    let mut response = match &open.span {
        Some(span) => span.run(work).await,
        None => work.await,
    };
    if is_openais {
        super::openai::reword_problem(&mut response);
    }
    open.answer(&mut response);
    keep_while_sent(response, open)
}
