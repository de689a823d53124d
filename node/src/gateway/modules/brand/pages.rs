//! The public chat page, its logo, and the script that embeds it in other sites.

use axum::Extension;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};
use quick_xml::escape::escape;

use super::{Branded, header};
use crate::gateway::console::{self, Files, policy};
use crate::gateway::extract::Segment;
use crate::gateway::{Door, Node};
use crate::service::{Problem, Service};

/// `root` leads from the page's own address to the node's, so that it works under a proxy's prefix.
fn page(network: &Branded, root: &str) -> Result<Response, Problem> {
    let template =
        Files::get("modules/brand/page.html").ok_or_else(|| Problem::internal("the chat page is missing"))?;
    let framers = network.brand()?.origins.iter().fold("'self'".to_owned(), |all, origin| all + " " + origin);
    // The name goes in last, so that nothing in it is taken for a blank.
    let page = String::from_utf8_lossy(&template.data)
        .replace("%ROOT%", root)
        .replace("%NETWORK%", &escape(&network.0.network().id))
        .replace("%NAME%", &escape(network.name()?));
    let headers = [
        (CONTENT_TYPE, "text/html; charset=utf-8"),
        (CONTENT_SECURITY_POLICY, &policy("", &framers)),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "strict-origin"),
        (CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, page).into_response())
}

/// The chat page of the network that claims a request's host. It needs no quorum, as the console's page does not.
pub(in crate::gateway) async fn front_page(
    service: &Service,
    headers: &HeaderMap,
) -> Result<Option<Response>, Problem> {
    let host = header(headers, HOST).split(':').next().unwrap_or_default().trim_end_matches('.').to_lowercase();
    let Some(record) = service.replica.view().network_at(&host)? else { return Ok(None) };
    service.tree.catalog().layout(record.id).await?.map(|layout| page(&Branded(layout), "./")).transpose()
}

pub(super) async fn chat(State(service): Node, Segment(network): Segment) -> Result<Response, Problem> {
    page(&Branded::find(&service, &network).await?, "../")
}

pub(super) async fn embed(
    State(service): Node,
    door: Extension<Door>,
    headers: HeaderMap,
    Segment(network): Segment,
) -> Result<Response, Problem> {
    Branded::find(&service, &network).await?.brand()?;
    console::file(door, headers, Segment("modules/brand/embed.js".into())).await
}

pub(super) async fn logo(State(service): Node, Segment(name): Segment) -> Result<Response, Problem> {
    let network = Branded::find(&service, &name).await?;
    let logo = network.brand()?.logo.as_ref().ok_or_else(|| Problem::not_found("logo of", &name))?;
    let headers = [
        (CONTENT_TYPE, &*logo.media),
        // An SVG that is opened by itself is a page, on the origin where the console keeps its key.
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "max-age=300"),
    ];
    Ok((headers, logo.bytes.to_vec()).into_response())
}
