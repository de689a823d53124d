//! Agent cards. The open one is the same for every cluster; rooms are listed only to a key that may enter them.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CACHE_CONTROL;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::{Value, json};

use crate::gateway::extract::{NoParams, Segment};
use crate::gateway::{Door, Node};
use crate::service::{Caller, Listing, Problem, Service};

/// A card has no pages, and ends up in its readers' prompts.
const SKILLS_MAX: usize = 200;
const ABOUT: &str = "An organisation's agents, each in a room that serves a place or a topic. A message becomes a task in \
    the right room. Name a room, a community or a network as the `tenant`, or give `location` ({lon, lat}) in the metadata.";

/// The address that the client used. It goes back to that client alone, so a false header misleads only its sender.
pub(super) fn base_url(door: &Door, headers: &HeaderMap) -> String {
    let first =
        |name: &str| Some(headers.get(name)?.to_str().ok()?.split(',').next()?.trim()).filter(|it| !it.is_empty());
    let scheme = if door.is_tls || first("x-forwarded-proto") == Some("https") { "https" } else { "http" };
    let host = first("x-forwarded-host").or(first("host")).unwrap_or("localhost");
    format!("{scheme}://{host}{}", first("x-forwarded-prefix").unwrap_or_default().trim_end_matches('/'))
}

fn write(base: &str, tenant: Option<&str>, name: &str, description: &str, mut skills: Vec<Value>) -> Value {
    let mut interface =
        json!({ "url": format!("{base}/a2a"), "protocolBinding": "JSONRPC", "protocolVersion": a2a::VERSION });
    tenant.into_iter().for_each(|path| interface["tenant"] = path.into());
    if skills.is_empty() {
        let about = "Answers a question, or carries out a task, in the room that it routes to.";
        skills.push(json!({ "id": "task", "name": "Ask a room", "description": about, "tags": ["places", "tasks"] }));
    }
    json!({
        "name": name,
        "description": description,
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [interface],
        "capabilities": { "streaming": true, "pushNotifications": false, "extendedAgentCard": true },
        "securitySchemes": { "key": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } },
        "securityRequirements": [{ "schemes": { "key": { "list": [] } } }],
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain", "application/json"],
        "skills": skills,
    })
}

/// The card of a place, or of all that the key reaches. Each room is a skill, whose id is its path.
pub(super) async fn of_place(
    service: &Service,
    caller: &Caller,
    base: &str,
    path: Option<&str>,
) -> Result<Value, Problem> {
    let rooms = service.listings(caller, path, SKILLS_MAX).await?;
    let (name, description) = match (path, &rooms[..]) {
        (Some(path), [only]) if only.path == path => (only.title.clone(), format!("The agent of the room {path}.")),
        _ => (path.unwrap_or("Wardroom").to_owned(), ABOUT.to_owned()),
    };
    let skill = |Listing { path, title, topics, .. }: Listing| {
        let (about, tags) = match topics.is_empty() {
            true => (format!("Questions and tasks for {title}."), vec!["general".to_owned()]),
            false => (format!("Questions and tasks about {}.", topics.join(", ")), topics),
        };
        json!({ "id": path, "name": title, "description": about, "tags": tags })
    };
    Ok(write(base, path, &name, &description, rooms.into_iter().map(skill).collect()))
}

/// It depends on the request's headers, so no shared cache may keep it.
fn reply(card: Value) -> Response {
    ([(CACHE_CONTROL, "private, max-age=60")], Json(card)).into_response()
}

pub(in crate::gateway) async fn open_card(Extension(door): Extension<Door>, headers: HeaderMap) -> Response {
    reply(write(&base_url(&door, &headers), None, "Wardroom", ABOUT, Vec::new()))
}

pub(in crate::gateway) async fn card(
    State(service): Node,
    caller: Caller,
    Segment(segments): Segment<Vec<String>>,
    _: NoParams,
    Extension(door): Extension<Door>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    of_place(&service, &caller, &base_url(&door, &headers), Some(&segments.join("/"))).await.map(reply)
}
