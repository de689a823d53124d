//! The HTTP API: each handler reads a request, makes one service call and writes the reply.
//!
//! A handler that takes a [`Caller`] cannot run without a valid key, and only those of `monitoring` take none.

mod admission;
mod chat;
mod cluster;
mod communities;
mod cors;
mod events;
mod extract;
mod knowledge;
mod monitoring;
mod networks;
mod observe;
mod reply;
mod server;
mod sources;
mod tasks;
mod tls;
mod versions;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::routing::{delete, get, post};
use axum::{Json, Router, middleware};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use self::extract::{Body, NoParams, Params, Segment};
pub(crate) use self::sources::Sources;
pub(crate) use self::tls::{Tls, certificate_in, crypto};
use crate::service::{Caller, KeyInfo, KeyRequest, Page, Problem, Service};

/// The most requests that a node has open, unless it is told otherwise.
pub(crate) const REQUESTS_MAX: usize = 20_000;

type Node = State<Arc<Service>>;
type Reply<T> = Result<Json<T>, Problem>;

/// Who may reach the gateway, and how.
pub(crate) struct Settings {
    pub(crate) tls: Option<Tls>,
    pub(crate) sources: Sources,
    pub(crate) cors_origins: Vec<HeaderValue>,
    pub(crate) requests_max: usize,
}

impl Settings {
    pub(crate) fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self { tls: None, sources: Sources::default(), cors_origins: Vec::new(), requests_max: REQUESTS_MAX }
    }
}

/// Serves until the node stops, and its open requests have been answered.
pub(crate) async fn serve(service: Arc<Service>, listener: TcpListener, settings: Settings) {
    let Settings { tls, sources, cors_origins, requests_max } = settings;
    let mut router = routes(requests_max);
    if !cors_origins.is_empty() {
        router = router.layer(cors::layer(cors_origins));
    }
    let router = router.layer(middleware::from_fn_with_state(Arc::new(sources), observe::observe));
    server::serve(listener, tls, router.with_state(Arc::clone(&service)), &service).await;
}

fn routes(requests_max: usize) -> Router<Arc<Service>> {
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
        .route("/healthz", get(monitoring::live))
        .route("/readyz", get(monitoring::ready))
        .route("/metrics", get(monitoring::metrics))
        .route("/v1/traces/{id}", get(monitoring::trace))
        .route("/v1/cluster", get(cluster::status))
        .route("/v1/cluster/checkup", get(monitoring::checkup))
        .method_not_allowed_fallback(no_method)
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
