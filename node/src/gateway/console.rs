//! The console's files, which are part of the binary and need no key. A debug build reads them from its checkout.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use serde_json::json;

use super::extract::Segment;
use super::{Door, Node};
use crate::service::{Problem, Service};

#[derive(rust_embed::Embed)]
#[folder = "console"]
pub(super) struct Files;

const TYPES: [(&str, &str); 5] = [
    (".html", "text/html; charset=utf-8"),
    (".js", "text/javascript; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".svg", "image/svg+xml"),
    (".png", "image/png"),
];

/// Where a browser gets the pictures that it draws under the map.
#[derive(Clone)]
pub(crate) struct Tiles {
    /// With `{z}`, `{x}` and `{y}`.
    pub(crate) url: String,
    /// The scheme, host and port of that.
    pub(crate) origin: String,
    pub(crate) attribution: Option<String>,
}

pub(super) fn router() -> Router<Arc<Service>> {
    Router::new()
        .route("/", get(front_page))
        .route("/console/settings.json", get(settings))
        .route("/console/{*file}", get(file))
}

async fn front_page(State(service): Node, door: Extension<Door>, headers: HeaderMap) -> Result<Response, Problem> {
    match super::modules::front_page(&service, &headers).await? {
        Some(page) => Ok(page),
        None => file(door, headers, Segment("index.html".into())).await,
    }
}

/// A page's Content-Security-Policy, given where else its pictures may come from, and who may frame it.
///
/// With no trusted type to be had, no string can reach a place where the browser would read it as markup or code.
pub(super) fn policy(pictures: &str, framers: &str) -> String {
    format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:{pictures}; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors {framers}; require-trusted-types-for 'script'; \
         trusted-types 'none'"
    )
}

async fn settings(Extension(door): Extension<Door>) -> Response {
    let settings = json!({
        "release": env!("CARGO_PKG_VERSION"),
        "map_tiles": door.tiles.as_ref().map(|tiles| &tiles.url),
        "map_attribution": door.tiles.as_ref().and_then(|tiles| tiles.attribution.as_ref()),
    });
    ([(CACHE_CONTROL, "no-cache")], Json(settings)).into_response()
}

pub(super) async fn file(
    Extension(door): Extension<Door>,
    headers: HeaderMap,
    Segment(path): Segment,
) -> Result<Response, Problem> {
    let kind = TYPES.iter().find(|(ending, _)| path.ends_with(ending) && !path.contains(".."));
    let (file, kind) = kind
        .and_then(|(_, kind)| Some((Files::get(&path)?, *kind)))
        .ok_or_else(|| Problem::not_found("file", &path))?;
    let tag = format!("\"{}\"", data_encoding::HEXLOWER.encode(&file.metadata.sha256_hash()[..16]));
    let policy = policy(&door.tiles.as_ref().map(|tiles| format!(" {}", tiles.origin)).unwrap_or_default(), "'none'");
    let is_known = headers.get(IF_NONE_MATCH).is_some_and(|known| known.as_bytes().ends_with(tag.as_bytes()));
    let headers = [
        (CONTENT_TYPE, kind),
        (CONTENT_SECURITY_POLICY, &policy),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // Public tile servers want to know which site asks.
        (REFERRER_POLICY, "strict-origin"),
        // Asked about each time, so that no browser mixes the files of two releases.
        (CACHE_CONTROL, "no-cache"),
        (ETAG, &tag),
    ];
    Ok(if is_known {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, file.data).into_response()
    })
}
