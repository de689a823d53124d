//! Who may reach the gateway, and how: TLS, addresses, origins and rates.

use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use crate::certificates::Authority;
use crate::node::{DESK, Node, run, send, until, wardroom};

#[tokio::test]
async fn tls_is_served_and_renewed_without_a_restart() {
    let folder = TempDir::new().unwrap();
    let [old, new] = ["old", "new"].map(|name| Authority::new(folder.path(), name));
    let [certificate, key] = old.issue("node", "localhost");
    let node = Node::launch(&["--tls-cert", &certificate, "--tls-key", &key], &[]).await;
    // A client that says nothing must not keep others from their handshakes.
    let _silent = std::net::TcpStream::connect(node.root.url.trim_start_matches("https://")).unwrap();
    let url = node.root.url.replace("127.0.0.1", "localhost");
    let is_trusted_by = async |authority: &Authority| {
        let mut list = wardroom(folder.path());
        list.args(["key", "list"]).env("WARDROOM_URL", &url).env("WARDROOM_KEY", &node.root.key);
        run(list.env("SSL_CERT_FILE", &authority.file)).await.status == 0
    };
    assert_eq!((is_trusted_by(&old).await, is_trusted_by(&new).await), (true, false));
    assert_eq!(node.cli(&["key", "list"]).await.status, 0, "a local command knows the node by its certificate");
    let plain = crate::node::Api::new(node.root.url.replace("https", "http"), "");
    plain.get("/healthz").await.refused(400, "tls_required");

    std::fs::copy(&new.issue("next", "localhost")[0], &certificate).unwrap();
    node.logs("is not the key of").await;
    assert!(is_trusted_by(&old).await && node.cli(&["doctor"]).await.out.contains("serves its earlier certificate"));
    new.issue("node", "localhost");
    until("the new certificate is served", async || is_trusted_by(&new).await.then_some(())).await;

    for (pinned, status) in [(certificate, 0), (old.issue("other", "localhost")[0].clone(), 1)] {
        let mut health = wardroom(folder.path());
        health.arg("health").env("WARDROOM_URL", &node.root.url).env("WARDROOM_TLS_CERT", pinned);
        assert_eq!(run(&mut health).await.status, status);
    }
}

#[tokio::test]
async fn a_certificate_that_has_expired_is_reported() {
    let folder = TempDir::new().unwrap();
    let [certificate, key] = Authority::new(folder.path(), "authority").issue_until("node", "localhost", 2001);
    let node = Node::launch(&["--tls-cert", &certificate, "--tls-key", &key], &[]).await;
    let ran = node.cli(&["doctor"]).await;
    assert!(ran.status == 1 && ran.out.contains("expired at 2001-01-01"), "{ran:?}");
    assert!(node.log().contains("expired at 2001-01-01"));
}

#[tokio::test]
async fn a_mistake_in_the_flags_stops_the_node_by_name() {
    let folder = TempDir::new().unwrap();
    let authority = Authority::new(folder.path(), "authority");
    let ([certificate, key], [_, other_key]) = (authority.issue("a", "localhost"), authority.issue("b", "localhost"));
    for (flags, words) in [
        (&["--tls-cert", &certificate][..], "--tls-key"),
        (&["--tls-cert", &certificate, "--tls-key", &other_key], "is not the key of"),
        (&["--tls-cert", &key, "--tls-key", &certificate], "holds no certificate"),
        (&["--tls-cert", "absent.crt", "--tls-key", &key], "cannot read absent.crt"),
        (&["--allow", "192.0.2.0/24,office"], "`office` is not an address"),
        (&["--trusted-proxies", "192.0.2.7/8"], "nor the range 192.0.0.0/8"),
        (&["--allow", "::ffff:127.0.0.0/104"], "as a range of IPv4"),
        (&["--cors-origins", "https://shop.example/chat"], "is not an origin"),
        (&["--cors-origins", "https://*.shop.example"], "no wildcard"),
        (&["--key-rate", "0/second"], "a number above 0"),
    ] {
        let ran = run(wardroom(folder.path()).args(["up", "--listen", "127.0.0.1:0"]).args(flags)).await;
        assert!(ran.status != 0 && ran.err.contains(words), "{ran:?}");
    }
}

#[tokio::test]
async fn only_listed_addresses_are_served_and_only_a_trusted_proxy_may_name_one() {
    for (proxies, status) in [("", 403), ("127.0.0.1", 200)] {
        let node =
            Node::launch(&["--allow", "192.0.2.0/24, 2001:db8::1"], &[("WARDROOM_TRUSTED_PROXIES", proxies)]).await;
        let from =
            async |hops| send(node.root.request(Method::GET, "/v1/networks").header("x-forwarded-for", hops)).await;
        assert_eq!(from("192.0.2.7").await.status, status);
        from("192.0.2.7, 198.51.100.1").await.refused(403, "address_not_allowed");
        for path in ["/v1/networks", "/metrics", "/absent"] {
            assert!(node.root.get(path).await.refused(403, "address_not_allowed").contains("127.0.0.1"));
        }
        node.root.get("/readyz").await.ok();
        node.root.post("/readyz", json!({})).await.refused(403, "address_not_allowed");
        assert!(node.cli(&["doctor"]).await.out.contains("add this address to --allow"));
    }
}

#[tokio::test]
async fn only_listed_origins_may_read_replies() {
    for (listed, origin, answer) in [
        ("https://Shop.example:443/, http://localhost:3000", "https://shop.example", Some("https://shop.example")),
        ("https://shop.example", "https://shop.example.other.example", None),
        ("*", "https://any.example", Some("*")),
        ("", "https://shop.example", None),
    ] {
        let node = Node::launch(&[], &[("WARDROOM_CORS_ORIGINS", listed)]).await;
        let stranger = node.root.with_key("none");
        let asked = stranger.request(Method::OPTIONS, "/v1/chat").header("access-control-request-method", "POST");
        let asked = asked.header("access-control-request-headers", "authorization,idempotency-key");
        for (request, header, value) in [
            (asked, "access-control-allow-headers", "authorization,idempotency-key"),
            (stranger.request(Method::POST, "/v1/chat"), "access-control-expose-headers", "retry-after"),
        ] {
            let reply = request.header("origin", origin).send().await.unwrap();
            let said = |name| reply.headers().get(name).map(|value| value.to_str().unwrap());
            assert_eq!(said("access-control-allow-origin"), answer, "{listed}");
            assert!(answer.is_none() || said(header).unwrap().contains(value));
        }
    }
}

#[tokio::test]
async fn a_keys_rate_binds_it_and_the_keys_that_it_makes() {
    let node = Node::start().await;
    let made = node.cli(&["key", "create", "--role", "member", "--scope", "acme", "--rate", "5/hour"]).await;
    assert!(node.cli(&["key", "list"]).await.out.contains("5/hour"));
    let maker = node.root.with_key(made.out.trim());
    let noisy = maker.make_key(json!({ "role": "guest", "rate": { "requests": 1, "per": "hour" } })).await;
    let greedy = maker.make_key(json!({ "role": "guest", "rate": { "requests": 1000, "per": "second" } })).await;
    noisy.greet(DESK).await;
    for _ in 0..5 {
        let reply = noisy.request(Method::GET, "/v1/networks").send().await.unwrap();
        assert_eq!(reply.status(), 429);
        assert!((3000..=3601).contains(&reply.headers()["retry-after"].to_str().unwrap().parse::<u32>().unwrap()));
    }
    greedy.greet(DESK).await;
    greedy.greet(DESK).await;
    assert!(greedy.get("/v1/networks").await.refused(429, "rate_limited").contains("the key that made this one"));
    maker.get("/v1/networks").await.refused(429, "rate_limited");
    assert_eq!(node.root.metric(r#"denials_total{reason="rate"}"#).await, Some(7.0));
    let none = json!({ "role": "guest", "scope": "acme", "rate": { "requests": 0, "per": "hour" } });
    assert!(node.root.post("/v1/keys", none).await.refused(422, "invalid_request").contains("rate.requests"));
}

#[tokio::test]
async fn the_nodes_rate_binds_each_key_but_an_operators() {
    let node = Node::launch(&["--key-rate", "2/hour"], &[]).await;
    node.root.apply(&node.file(), "").await.ok();
    for (role, scope, last) in [("guest", "acme", 429), ("admin", "acme", 429), ("operator", "", 200)] {
        let key =
            node.root.make_key(json!({ "role": role, "scope": scope, "rate": { "requests": 9, "per": "hour" } })).await;
        for status in [200, 200, last] {
            assert_eq!(key.get("/v1/networks").await.status, status, "{role}");
        }
    }
}
