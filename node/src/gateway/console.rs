//! The console's files, which are part of the binary and need no key. A debug build reads them from its checkout.

use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use serde_json::json;

use super::Door;
use super::extract::Segment;
use crate::service::Problem;

#[derive(rust_embed::Embed)]
#[folder = "console"]
struct Files;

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

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", get(|door, headers| file(door, headers, Segment("index.html".into()))))
        .route("/console/settings.json", get(settings))
        .route("/console/{*file}", get(file))
}

async fn settings(Extension(door): Extension<Door>) -> Response {
    let settings = json!({
        "release": env!("CARGO_PKG_VERSION"),
        "map_tiles": door.tiles.as_ref().map(|tiles| &tiles.url),
        "map_attribution": door.tiles.as_ref().and_then(|tiles| tiles.attribution.as_ref()),
    });
    ([(CACHE_CONTROL, "no-cache")], Json(settings)).into_response()
}

async fn file(
    Extension(door): Extension<Door>,
    headers: HeaderMap,
    Segment(path): Segment,
) -> Result<Response, Problem> {
    let kind = TYPES.iter().find(|(ending, _)| path.ends_with(ending) && !path.contains(".."));
    let (file, kind) = kind
        .and_then(|(_, kind)| Some((Files::get(&path)?, *kind)))
        .ok_or_else(|| Problem::not_found("file", &path))?;
    let tag = format!("\"{}\"", data_encoding::HEXLOWER.encode(&file.metadata.sha256_hash()[..16]));
    // With no trusted type to be had, no string can reach a place where the browser would read it as markup or code.
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:{}; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
         trusted-types 'none'",
        door.tiles.as_ref().map(|tiles| format!(" {}", tiles.origin)).unwrap_or_default()
    );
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
