//! The HTTP API: each handler reads a request, makes one service call and writes the reply.
//!
//! A handler that takes a [`Caller`] cannot run without a valid key, and only those of `monitoring`, the open
//! A2A card, the OpenAPI document, the console's files, signing in and modules' public pages take none.

mod a2a;
mod admission;
mod chat;
mod cluster;
mod communities;
mod console;
mod cors;
mod events;
mod extract;
mod keys;
mod knowledge;
mod live;
mod mcp;
mod modules;
mod monitoring;
mod networks;
mod observe;
mod openai;
mod openapi;
mod pace;
mod reply;
mod routes;
mod server;
mod socket;
mod sources;
mod tasks;
mod tls;
mod unread;
mod versions;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::{Extension, Json, Router, middleware};
use tokio::net::TcpListener;

pub(crate) use self::console::Tiles;
use self::openapi::Route;
pub(crate) use self::sources::Sources;
pub(crate) use self::tls::{Tls, certificate_in, crypto};
use crate::service::{Caller, Problem, Service};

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
    pub(crate) tiles: Option<Tiles>,
}

/// What handlers need to know of those.
#[derive(Clone)]
struct Door {
    is_tls: bool,
    origins: Arc<[HeaderValue]>,
    tiles: Option<Arc<Tiles>>,
}

impl Settings {
    pub(crate) fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tls: None,
            sources: Sources::default(),
            cors_origins: Vec::new(),
            requests_max: REQUESTS_MAX,
            tiles: None,
        }
    }
}

/// Serves until the node stops, and its open requests have been answered.
pub(crate) async fn serve(service: Arc<Service>, listener: TcpListener, settings: Settings) {
    let Settings { tls, sources, cors_origins, requests_max, tiles } = settings;
    let door = Door { is_tls: tls.is_some(), origins: cors_origins.clone().into(), tiles: tiles.map(Arc::new) };
    let mut router = router(requests_max).layer(Extension(door));
    if !cors_origins.is_empty() {
        router = router.layer(cors::layer(cors_origins));
    }
    let router = router.layer(middleware::from_fn_with_state(Arc::new(sources), observe::observe));
    server::serve(listener, tls, router.with_state(Arc::clone(&service)), requests_max, &service).await;
}

fn router(requests_max: usize) -> Router<Arc<Service>> {
    let add = |router: Router<_>, route: Route| router.route(route.path, route.handler);
    let (exempt, admitted): (Vec<_>, Vec<_>) = routes::all().into_iter().partition(|route| route.is_exempt);
    let admit = middleware::from_fn_with_state(admission::Places::new(requests_max), admission::admit);
    let admitted = admitted.into_iter().fold(Router::new(), add).fallback(no_route).layer(admit);
    exempt.into_iter().fold(admitted, add).merge(console::router()).method_not_allowed_fallback(no_method)
}

async fn no_route(_: Caller, uri: Uri) -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "not_found", format!("there is no route {}", uri.path()))
}

async fn no_method(_: Caller, method: Method, uri: Uri) -> Problem {
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", format!("{} does not take {method}", uri.path()))
}
