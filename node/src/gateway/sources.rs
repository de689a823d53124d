//! Who a request really comes from, and whether that address may ask at all.
//!
//! `X-Forwarded-For` is believed only from a trusted proxy, and only as far back as trusted proxies wrote it. Whatever
//! stands further left, its client may have made up.

use std::net::{IpAddr, SocketAddr};

use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use ipnet::IpNet;
use wardroom_telemetry::Span;

use super::extract::drain;
use crate::service::Problem;

/// An orchestrator's probes come from addresses that nobody thinks to list, and they learn next to nothing.
const OPEN_TO_ALL: [&str; 2] = ["/healthz", "/readyz"];

#[derive(Default)]
pub(crate) struct Sources {
    /// Empty admits all.
    pub(crate) allowed: Vec<IpNet>,
    pub(crate) proxies: Vec<IpNet>,
}

/// The address that a request comes from, for handlers.
#[derive(Clone, Copy)]
pub(super) struct Client(pub(super) IpAddr);

fn is_in(ranges: &[IpNet], address: IpAddr) -> bool {
    ranges.iter().any(|range| range.contains(&address))
}

impl Sources {
    /// None if a trusted proxy names something that is not an address.
    fn client(&self, peer: IpAddr, headers: &HeaderMap) -> Option<IpAddr> {
        let lines = headers.get_all("x-forwarded-for").iter();
        let mut hops = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b',')).rev();
        let mut client = peer.to_canonical();
        while is_in(&self.proxies, client)
            && let Some(hop) = hops.next()
        {
            let hop = str::from_utf8(hop).ok()?.trim();
            let bare = hop.trim_matches(['[', ']']).parse::<IpAddr>();
            client = bare.or_else(|_| hop.parse().map(|at: SocketAddr| at.ip())).ok()?.to_canonical();
        }
        Some(client)
    }
}

pub(super) async fn screen(sources: &Sources, peer: SocketAddr, mut request: Request, next: Next) -> Response {
    let client = sources.client(peer.ip(), request.headers());
    client.into_iter().for_each(|client| Span::note("client.address", client.to_string()));
    let is_allowed = sources.allowed.is_empty() || client.is_some_and(|client| is_in(&sources.allowed, client));
    let is_probe =
        matches!(*request.method(), Method::GET | Method::HEAD) && OPEN_TO_ALL.contains(&request.uri().path());
    if is_allowed || is_probe {
        request.extensions_mut().insert(Client(client.unwrap_or(peer.ip().to_canonical())));
        return next.run(request).await;
    }
    drain(request.into_body()).await;
    let detail = match client {
        Some(client) => {
            format!("this node takes no requests from {client}; its operator lists those that it does in --allow")
        }
        None => "the proxy's X-Forwarded-For does not end in an address, so this node cannot tell who is asking".into(),
    };
    Problem::new(StatusCode::FORBIDDEN, "address_not_allowed", detail).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(peer: &str, lines: &[&str]) -> Option<String> {
        let sources = Sources { allowed: Vec::new(), proxies: vec!["192.0.2.0/24".parse().unwrap()] };
        let headers = lines.iter().map(|line| ("x-forwarded-for".parse().unwrap(), line.parse().unwrap())).collect();
        sources.client(peer.parse().unwrap(), &headers).map(|client| client.to_string())
    }

    #[test]
    fn the_client_is_the_last_address_that_is_not_a_trusted_proxy() {
        for (peer, lines, expected) in [
            ("198.51.100.7", &["203.0.113.1"][..], Some("198.51.100.7")),
            ("192.0.2.1", &[], Some("192.0.2.1")),
            ("192.0.2.1", &["made up, 203.0.113.1, 198.51.100.7, 192.0.2.9"], Some("198.51.100.7")),
            ("192.0.2.1", &["203.0.113.1", "198.51.100.7:4711"], Some("198.51.100.7")),
            ("::ffff:192.0.2.1", &["[2001:db8::1]:80"], Some("2001:db8::1")),
            ("192.0.2.1", &["::ffff:198.51.100.7"], Some("198.51.100.7")),
            ("192.0.2.1", &["203.0.113.1, unknown"], None),
        ] {
            assert_eq!(client(peer, lines).as_deref(), expected, "{peer} {lines:?}");
        }
    }
}
