//! Which web pages may call the API. Keys travel in a header and never in a cookie, so no credentials are allowed.

use std::time::Duration;

use axum::http::header::{ETAG, RETRY_AFTER};
use axum::http::{HeaderValue, Method};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::observe::TRACE_ID;

const REMEMBERED_FOR: Duration = Duration::from_secs(60 * 60);

/// `origins` are as browsers send them, or `*`.
pub(super) fn layer(origins: Vec<HeaderValue>) -> CorsLayer {
    let origins =
        if origins.iter().any(|origin| origin == "*") { AllowOrigin::any() } else { AllowOrigin::list(origins) };
    CorsLayer::new()
        .allow_origin(origins)
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([ETAG, RETRY_AFTER, TRACE_ID, super::openai::SHOULD_RETRY])
        .max_age(REMEMBERED_FOR)
}
