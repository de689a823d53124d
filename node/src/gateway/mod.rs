//! The HTTP API: each handler reads a request, makes one service call and writes the reply.
//!
//! A handler that takes a [`Caller`] cannot run without a valid key, and only the two probes take none.

mod admission;
mod chat;
mod cluster;
mod communities;
mod events;
mod extract;
mod knowledge;
mod networks;
mod reply;
mod tasks;
mod versions;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use futures::FutureExt;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tracing::Instrument;

use self::extract::{Body, NoParams, Params, Segment, TraceId};
use crate::service::{Caller, KeyInfo, KeyRequest, Page, Problem, Service};

type Node = State<Arc<Service>>;
type Reply<T> = Result<Json<T>, Problem>;

pub(crate) fn router(service: Arc<Service>, requests_max: usize) -> Router {
    Router::new()
        .route("/v1/networks", get(networks::list))
        .route("/v1/networks/{network}", get(networks::export).put(networks::apply).delete(networks::remove))
        .route("/v1/networks/{network}/versions", get(versions::list))
        .route("/v1/networks/{network}/versions/{version}", get(versions::export))
        .route("/v1/networks/{network}/rollback", post(versions::rollback))
        .route("/v1/networks/{network}/route", get(networks::route_within))
        .route("/v1/networks/{network}/communities", get(communities::search))
        .route("/v1/networks/{network}/events", get(events::events))
        .route("/v1/networks/{network}/webhooks", get(events::webhooks))
        .route("/v1/networks/{network}/usage", get(networks::usage))
        .route("/v1/networks/{network}/budgets", get(networks::budgets))
        .route("/v1/networks/{network}/workflows", get(networks::workflows))
        .route("/v1/networks/{network}/schedules", get(networks::schedules))
        .route("/v1/networks/{network}/judgements", post(networks::judge))
        .route("/v1/route", get(networks::route))
        .route("/v1/rooms", get(networks::rooms))
        .route("/v1/rooms/{*path}", get(networks::room))
        .route("/v1/chat", post(chat::chat))
        .route("/v1/conversations", get(chat::conversations))
        .route("/v1/conversations/{id}", get(chat::conversation).delete(chat::delete))
        .route("/v1/conversations/{id}/messages", get(chat::messages).post(chat::reply))
        .route("/v1/conversations/{id}/transfer", post(chat::transfer))
        .route("/v1/conversations/{id}/mode", post(chat::set_mode))
        .route("/v1/tasks", get(tasks::list).post(tasks::create))
        .route("/v1/tasks/{id}", get(tasks::show).patch(tasks::change))
        .route("/v1/tasks/{id}/journal", get(tasks::journal))
        .route("/v1/tasks/{id}/artifacts/{name}", get(tasks::artifact))
        .route("/v1/tasks/{id}/decisions", post(tasks::decide))
        .route("/v1/tasks/{id}/cancel", post(tasks::cancel))
        .route("/v1/tasks/{id}/retry", post(tasks::retry))
        .route("/v1/knowledge", get(knowledge::list).post(knowledge::add))
        .route("/v1/knowledge/search", get(knowledge::search))
        .route("/v1/knowledge/{id}", get(knowledge::show).delete(knowledge::remove))
        .route("/v1/memories", get(knowledge::memories))
        .route("/v1/memories/{id}", delete(knowledge::forget))
        .route("/v1/networks/{network}/people/{person}", delete(knowledge::erase))
        .route("/v1/keys", get(keys).post(create_key))
        .route("/v1/keys/{id}", get(key).delete(revoke_key))
        .route("/v1/cluster/nodes/{name}", delete(cluster::remove))
        .route("/v1/cluster/nodes/{name}/drain", post(cluster::drain).delete(cluster::undrain))
        .route("/v1/cluster/verify", post(cluster::verify))
        .route("/v1/cluster/backup", get(cluster::backup))
        .fallback(no_route)
        .layer(middleware::from_fn_with_state(Arc::new(Semaphore::new(requests_max)), admission::admit))
        // A node that is merely full must not be restarted for it, nor hide that from its operator.
        .route("/healthz", get(async || Json(json!({ "status": "ok" }))))
        .route("/readyz", get(ready))
        .route("/v1/cluster", get(cluster::status))
        .method_not_allowed_fallback(no_method)
        .layer(middleware::from_fn(around))
        .with_state(service)
}

/// Gives each request its trace id and its span, and turns a panic into a reply.
async fn around(mut request: Request, next: Next) -> Response {
    let trace = TraceId::of(request.headers());
    let span = tracing::info_span!("request", trace_id = trace.0);
    request.extensions_mut().insert(trace);
    let response = AssertUnwindSafe(next.run(request)).catch_unwind().instrument(span).await;
    response.unwrap_or_else(|_| Problem::internal("a handler panicked").into_response())
}

async fn ready(State(service): Node) -> Reply<Value> {
    service.check_ready().await?;
    Ok(Json(json!({ "status": "ready" })))
}

async fn no_route(_: Caller, uri: Uri) -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "not_found", format!("there is no route {}", uri.path()))
}

async fn no_method(_: Caller, method: Method, uri: Uri) -> Problem {
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", format!("{} does not take {method}", uri.path()))
}

async fn create_key(State(service): Node, caller: Caller, _: NoParams, body: Body<KeyRequest>) -> Reply<KeyInfo> {
    let once = body.once(&caller);
    service.create_key(&caller, body.value, once).await.map(Json)
}

async fn keys(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<KeyInfo>> {
    let paging = params.paging()?;
    params.finish()?;
    service.keys(&caller, &paging).await.map(Json)
}

async fn key(State(service): Node, caller: Caller, Segment(id): Segment, _: NoParams) -> Reply<KeyInfo> {
    service.key(&caller, &id).await.map(Json)
}

async fn revoke_key(State(service): Node, caller: Caller, Segment(id): Segment, _: NoParams) -> Reply<KeyInfo> {
    service.revoke_key(&caller, &id).await?;
    service.key(&caller, &id).await.map(Json)
}
