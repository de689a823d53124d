//! Problems in OpenAI's shape, with the statuses and codes that its clients act on.

use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::Response;
use schemars::JsonSchema;
use serde::Serialize;

use crate::service::Problem;

pub(in crate::gateway) const SHOULD_RETRY: HeaderName = HeaderName::from_static("x-should-retry");
pub(in crate::gateway) const OWN_CODES: &str = "\nWhere OpenAI has a code, that is given in place of ours: \
    `invalid_api_key`, `model_not_found`, `context_length_exceeded`, `insufficient_quota` or `rate_limit_exceeded`.";

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OpenAiError")]
pub(in crate::gateway) struct ErrorReply {
    error: Fault,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Fault {
    message: String,
    r#type: &'static str,
    param: Option<Box<str>>,
    code: String,
}

/// `fault` follows the field's name in a sentence.
pub(super) fn invalid(field: &str, fault: impl std::fmt::Display) -> Problem {
    Problem::invalid(format!("`{field}` {fault}")).in_field(field)
}

/// OpenAI's status for one of ours.
pub(in crate::gateway) fn status_for(status: u16) -> u16 {
    if matches!(status, 413 | 422) { 400 } else { status }
}

impl From<&Problem> for ErrorReply {
    fn from(Problem { status, code, detail, field, .. }: &Problem) -> Self {
        let code = match (&**code, field.as_deref()) {
            ("unauthorized", _) => "invalid_api_key",
            ("not_found", Some("model")) => "model_not_found",
            ("too_large", _) => "context_length_exceeded",
            ("over_budget", _) => "insufficient_quota",
            ("rate_limited" | "model_rate_limited", _) => "rate_limit_exceeded",
            (own, _) => own,
        };
        let r#type = match status.as_u16() {
            429 if code == "insufficient_quota" => "insufficient_quota",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        Self { error: Fault { message: detail.clone(), r#type, param: field.clone(), code: code.to_owned() } }
    }
}

/// Whether the same request may well succeed in a moment. A model has been tried again already, and its fallbacks too.
fn is_passing(problem: &Problem) -> bool {
    match &*problem.code {
        "rate_limited" | "model_rate_limited" | "conversation_busy" | "conflict" | "request_timeout" => true,
        "model_failed" => problem.retry_after.is_some(),
        _ => problem.status == StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// Rewrites a reply if it is a problem, whichever layer made it.
pub(in crate::gateway) fn reword_problem(response: &mut Response) {
    let Some(problem) = response.extensions().get::<Problem>() else { return };
    let (body, is_passing) = (serde_json::json!(ErrorReply::from(problem)).to_string(), is_passing(problem));
    *response.status_mut() = StatusCode::from_u16(status_for(problem.status.as_u16())).unwrap_or(problem.status);
    let headers = response.headers_mut();
    headers.entry(SHOULD_RETRY).or_insert(HeaderValue::from_static(if is_passing { "true" } else { "false" }));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(CONTENT_LENGTH, body.len().into());
    *response.body_mut() = body.into();
}
