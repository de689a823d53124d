//! The forms of reply other than plain JSON: problems, and streams of events.

use axum::body::{Body, HttpBody};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures::{Stream, StreamExt};
use schemars::JsonSchema;
use serde::Serialize;

use crate::service::Problem;

/// An error, after RFC 9457.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub(super) struct ProblemInfo<'a> {
    title: Option<&'static str>,
    status: u16,
    /// It never changes.
    code: &'a str,
    /// What is wrong, and how to mend it.
    detail: &'a str,
}

/// Keeps `held` for as long as a reply that is a stream lasts.
pub(super) fn keep_while_sent(response: Response, held: impl Send + 'static) -> Response {
    if response.body().size_hint().exact().is_some() {
        return response;
    }
    response.map(|body| Body::from_stream(body.into_data_stream().inspect(move |_| _ = &held)))
}

pub(super) fn event_stream(events: impl Stream<Item = Result<Event, axum::Error>> + Send + 'static) -> Response {
    // The header stops nginx from holding the pieces back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new())).into_response()
}

pub(super) fn problem_json(problem: &Problem) -> ProblemInfo<'_> {
    let Problem { status, code, detail, .. } = problem;
    ProblemInfo { title: status.canonical_reason(), status: status.as_u16(), code, detail }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = axum::Json(problem_json(&self));
        let mut response = (self.status, [(CONTENT_TYPE, "application/problem+json")], body).into_response();
        if let Some(wait) = self.retry_after {
            response.headers_mut().insert(RETRY_AFTER, wait.as_secs().max(1).into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // For the layers that the reply passes on its way out.
        response.extensions_mut().insert(self);
        response
    }
}
