//! `brand`: a network's public face, and sessions for its visitors. None of it needs a key.

mod pages;

use std::num::NonZeroU32;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;
use wardroom_raft::{now, random};
use wardroom_space::Level;
use wardroom_space::modules::brand::Brand;
use wardroom_state::modules::brand::Change;
use wardroom_state::{Grant, Key, KeyId, Period, RequestRate, Role, Scope, Time};
use wardroom_tree::Layout;

pub(in crate::gateway) use self::pages::front_page;
use crate::gateway::extract::Segment;
use crate::gateway::openapi::{Operation, Route};
use crate::gateway::sources::Client;
use crate::gateway::{Node, Reply};
use crate::service::{Problem, Service, make_secret, timestamp};

pub(super) fn routes() -> Vec<Route> {
    let public = |it: &mut Operation<'_>| _ = it.fails(&[404, 503]);
    vec![
        Route::new("GET /v1/networks/{network}/brand", show, "getBrand", "See how a network looks to the public")
            .and(|it| _ = it.gives::<BrandInfo>(200)),
        Route::new("POST /v1/networks/{network}/visits", visit, "beginVisit", "Get a visitor's session")
            .and(|it| _ = it.param("header", ("Origin", "string", "The page that asks.")).fails(&[429])),
        Route::new("GET /chat/{network}", pages::chat, "getChatPage", "Get the public chat page")
            .and(|it| _ = it.gives_text("text/html", "The page.")),
        Route::new("GET /chat/{network}/embed.js", pages::embed, "getEmbedScript", "Get the script that embeds that")
            .and(|it| _ = it.gives_text("text/javascript", "The script.")),
        Route::new("GET /chat/{network}/logo", pages::logo, "getLogo", "Get a network's logo")
            .and(|it| _ = it.gives_text("image/*", "The picture.")),
    ]
    .into_iter()
    .map(|route| route.and(public))
    .collect()
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Brand")]
struct BrandInfo {
    name: String,
    greeting: Option<String>,
    /// Whether there is one at /chat/{network}/logo.
    logo: bool,
    /// As #rrggbb.
    primary: Option<String>,
    background: Option<String>,
    host: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Visit")]
struct VisitInfo {
    id: String,
    /// A guest's key, for pages of the origin that asked.
    key: String,
    expires: String,
}

/// A network that has the module on.
struct Branded(Arc<Layout>);

impl Branded {
    /// A stranger is not told whether a network that has it off exists.
    async fn find(service: &Service, name: &str) -> Result<Self, Problem> {
        let record = service.replica.read().await?.network_named(&name.nfc().collect::<String>())?;
        match record {
            Some(record) => service.tree.catalog().layout(record.id).await?.map(Self).ok_or_else(off),
            None => Err(off()),
        }
    }

    fn brand(&self) -> Result<&Brand, Problem> {
        self.0.atlas().module(Level::Network).ok_or_else(off)
    }

    fn name(&self) -> Result<&str, Problem> {
        Ok(self.brand()?.name.as_deref().unwrap_or(&self.0.network().name))
    }
}

fn off() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "module_off", "no network of that name has the module `brand` on")
}

fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

async fn show(State(service): Node, Segment(network): Segment) -> Result<Response, Problem> {
    let network = Branded::find(&service, &network).await?;
    let brand = network.brand()?;
    let info = BrandInfo {
        name: network.name()?.to_owned(),
        greeting: brand.greeting.clone(),
        logo: brand.logo.is_some(),
        primary: brand.primary.clone(),
        background: brand.background.clone(),
        host: brand.host.clone(),
    };
    // The embedding script reads it from the embedding site.
    Ok(([(ACCESS_CONTROL_ALLOW_ORIGIN, "*")], Json(info)).into_response())
}

async fn visit(
    State(service): Node,
    Extension(Client(address)): Extension<Client>,
    Segment(network): Segment,
    headers: HeaderMap,
) -> Reply<VisitInfo> {
    let network = Branded::find(&service, &network).await?;
    let (brand, id, origin) = (network.brand()?, network.0.id(), header(&headers, ORIGIN));
    let site = origin.strip_prefix("https://").or(origin.strip_prefix("http://")).filter(|site| site.len() <= 300);
    let is_own = |site: &str| site.eq_ignore_ascii_case(header(&headers, HOST)) || Some(site) == brand.host.as_deref();
    if !site.is_some_and(is_own) && !brand.origins.iter().any(|listed| listed == origin) {
        return Err(Problem::forbidden("a session is only for the chat page, or a page of the brand's `origins`")
            .with_hint("a proxy must pass on the Host header"));
    }
    let limits = &brand.visitors;
    service.rates.admit_stranger(id, address, [limits.per_address, limits.per_hour])?;

    let ([own, maker], ends) = ([(); 2].map(|()| KeyId::new(id, now(), random())), Time(now().0 + limits.lasts_ms));
    let ((key, hash), capabilities) = (make_secret(own), limits.capabilities.clone());
    let session = Key {
        id: own,
        hash,
        name: Some("visitor".into()),
        grant: Grant { role: Role::Guest, scope: Scope::Network(id), audience: Vec::new(), capabilities, entity: None },
        budget: Some(limits.budget),
        rate: NonZeroU32::new(limits.requests_per_minute).map(|requests| RequestRate { requests, per: Period::Minute }),
        makers: Vec::new(),
        created: now(),
        expires: Some(ends),
        revoked: None,
        unclaimed_until: None,
        origin: Some(origin.to_owned()),
    };
    service.change_module(None, || Ok(Change { session, maker, total_budget: limits.total_budget })).await?;
    Ok(Json(VisitInfo { id: own.to_string(), key, expires: timestamp(ends) }))
}
