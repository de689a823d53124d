use serde_json::json;
use tokio::time::Instant;
use url::Url;
use wardroom_space::{Effect, ToolSource};

use super::mock::{Mock, reply};
use super::{PATIENCE, Rig, assert_starts, told};
use crate::web::Web;
use crate::web::allow::{AllowList, Allowed, is_public};

fn allowing(mock: &Mock) -> Rig {
    Rig::new(ToolSource::Web { allow: vec![mock.address.to_string()] })
}

async fn read(content_type: &'static str, page: impl Into<Vec<u8>>) -> Result<String, crate::ToolError> {
    let page = page.into();
    let mock = Mock::start(move |_| reply(200, &[("content-type", content_type)], &page)).await;
    allowing(&mock).call("shop", json!({"url": mock.url("/")})).await
}

#[test]
fn only_listed_hosts_and_ports_are_allowed() {
    let rules = ["a.test", "b.test:8080", "*.c.test", "in.c.test", "d.test:443", "[::1]", "bücher.test"];
    let list = AllowList::new(&rules.map(String::from)).unwrap();
    let admit = |url: &str| list.admit(&Url::parse(url).unwrap()).ok();
    let named = "http://a.test https://A.test:443/x http://b.test:8080 http://in.c.test https://d.test http://[::1] \
        http://bücher.test";
    for url in named.split(' ') {
        assert_eq!(admit(url), Some(Allowed::ByName), "{url}");
    }
    assert_eq!(admit("https://x.y.c.test"), Some(Allowed::ByWildcard));
    let refused = "http://a.test:81 http://a.test:443 http://x.a.test http://b.test http://c.test http://xc.test \
        http://x.c.test:81 http://d.test http://a.test.e.test http://a.test@e.test http://u@a.test http://:p@a.test \
        http://e.test\\@a.test http://e.test#@a.test ftp://a.test file:///a.test";
    for url in refused.split(' ') {
        assert_eq!(admit(url), None, "{url}");
    }
}

#[test]
fn only_addresses_on_the_internet_are_public() {
    let public = "11.0.0.1 100.128.0.1 172.32.0.1 223.1.1.1 2a00::1 2001:200::1 ::ffff:11.0.0.1 64:ff9b::b00:1";
    let special = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.255.255 192.168.0.1 198.19.0.1 224.0.0.1 \
        255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:7f00:1:: 2001::1";
    for (addresses, expected) in [(public, true), (special, false)] {
        for address in addresses.split(' ') {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[tokio::test]
async fn a_name_that_only_a_wildcard_allows_does_not_reach_loopback() {
    let mock = Mock::start(|_| reply(200, &[], "")).await;
    let web = Web::new(&allowing(&mock).settings, &[]).unwrap();
    let url = Url::parse(&format!("http://localhost:{}/", mock.address.port())).unwrap();
    let refusal = told(web.get(&url, Allowed::ByWildcard, Instant::now() + PATIENCE).await);
    assert_starts(&refusal, "failed: `localhost` has an address that is not public");
    assert_eq!(mock.connections(), 0);
    assert!(web.get(&url, Allowed::ByName, Instant::now() + PATIENCE).await.is_ok());
}

#[tokio::test]
async fn every_hop_of_a_redirect_must_be_allowed() {
    let forbidden = Mock::start(|_| reply(200, &[], "private")).await;
    let out = forbidden.url("/");
    let mock = Mock::start(move |seen| match &*seen.target {
        "/old" => reply(301, &[("location", "new")], ""),
        "/new" => reply(200, &[], "here"),
        "/first" => reply(302, &[("location", "/second")], ""),
        "/second" => reply(302, &[("location", &out)], ""),
        _ => reply(302, &[("location", "/loop")], ""),
    })
    .await;
    let rig = allowing(&mock);
    let get = async |path| rig.call("shop", json!({"url": mock.url(path)})).await;
    assert_eq!(get("/old").await.unwrap(), format!("[Redirected to {}]\nhere", mock.url("/new")));
    assert_starts(
        &told(get("/first").await),
        &format!("failed: the page redirects, but `{}` is not", forbidden.address),
    );
    assert_eq!(told(get("/loop").await), "failed: the page redirects more than 10 times");
    let tool = rig.tool("shop").await;
    assert!(tool.check(&json!({"url": forbidden.url("/")})).unwrap_err().contains("is not among the hosts"));
    assert_eq!((forbidden.connections(), tool.effect()), (0, Effect::Read));
    assert!(mock.seen().iter().all(|seen| !seen.headers.keys().any(|name| name.starts_with("wardroom"))));
}

#[tokio::test]
async fn a_page_becomes_text_in_its_own_charset() {
    let page = b"<meta charset='windows-1251'><style>p{}</style><script>run()</script><h1>\xc4\xe0</h1>\
        <p>Open &amp; <a href='/hours'>hours</a></p>";
    assert_eq!(read("text/html", page).await.unwrap(), "# Да\n\nOpen & [hours][1]\n\n[1]: /hours");
    assert_eq!(read("text/html; charset=\"Shift_JIS\"", b"<p>\x93\xfa\x96\x7b").await.unwrap(), "日本");
    assert_eq!(read("application/json", "{\"a\": \"<b>\"}").await.unwrap(), "{\"a\": \"<b>\"}");
    assert_eq!(told(read("application/pdf", "%PDF").await), "failed: what is at that address is not text");
}

#[tokio::test]
async fn a_vast_or_deep_page_is_bounded() {
    let vast = read("text/plain", "x".repeat(3 << 20)).await.unwrap();
    assert!(vast == format!("[Only the first 2 MiB of the page were read.]\n{}", "x".repeat(2 << 20)));
    assert!(told(read("text/html", "<span>".repeat(20_000)).await).ends_with("nest over 512 deep"));
    for nest in ["<blockquote>".repeat(500), "<table><tr><td>".repeat(125), "<ul><li>".repeat(250)] {
        assert!(read("text/html", nest + "deep").await.unwrap().contains("deep"));
    }
}
