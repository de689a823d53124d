use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use wardroom_space::{Effect, ToolSource};

use super::mock::{Mock, Reply, refusing, reply};
use super::{Rig, SECRET, TRACEPARENT, assert_starts, secret, told, until};
use crate::text::RESULT_BYTES_MAX;
use crate::{Call, ToolError, Tools};

fn rig(method: &str, url: String, query: &[(&str, &str)]) -> Rig {
    let query = query.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Rig::new(ToolSource::Http { method: method.into(), url, query, headers: secret("Authorization", "Bearer ") })
}

fn post(mock: &Mock) -> Rig {
    rig("POST", mock.url("/"), &[])
}

async fn agreeable() -> Mock {
    Mock::start(|_| reply(200, &[], "done")).await
}

#[tokio::test]
async fn a_post_carries_its_arguments_and_says_whose_call_it_is() {
    let mock = agreeable().await;
    let rig = rig("POST", mock.url("/orders/{{ order }}"), &[]);
    assert_eq!(rig.call("shop", json!({"order": 7, "why": "late"})).await.unwrap(), "done");
    *rig.vault.0.lock() = Some("rotated".into());
    let anonymous = Call {
        arguments: &json!({"order": 8}),
        idempotency_key: "k",
        traceparent: TRACEPARENT,
        tracestate: None,
        room: "r",
        user: None,
    };
    rig.tool("shop").await.call(anonymous).await.unwrap();

    let [first, second] = &mock.seen()[..] else { panic!() };
    assert_eq!((&*first.method, &*first.target), ("POST", "/orders/7"));
    assert_eq!(first.body, json!({"order": 7, "why": "late"}));
    assert_eq!(
        ["authorization", "idempotency-key", "traceparent", "wardroom-room", "wardroom-user"]
            .map(|h| &first.headers[h]),
        [&format!("Bearer {SECRET}"), "key-1", TRACEPARENT, "harbour/caf%C3%A9/desk", "ann%20lee%2F1"]
    );
    assert_eq!((&*second.headers["authorization"], second.headers.get("wardroom-user")), ("Bearer rotated", None));
}

#[tokio::test]
async fn values_in_an_address_stay_data() {
    let mock = agreeable().await;
    let rig =
        rig("GET", mock.url("/o/{{ id }}/x?a=1&q={{ q }}#top"), &[("s t", "by {{ by }}"), ("page", "{{ page }}")]);
    let arguments = json!({"id": "7?x=#%2e", "q": "a&b=c/", "by": true, "tag": ["é", 2], "&": {"k": 1}, "no": null});
    rig.call("shop", arguments).await.unwrap();
    assert_eq!(
        mock.seen()[0].target,
        "/o/7%3Fx%3D%23%252e/x?a=1&q=a%26b%3Dc%2F&s%20t=by%20true&tag=%C3%A9&tag=2&%26=%7B%22k%22%3A1%7D"
    );
    assert!(mock.seen()[0].body.is_null());

    let tool = rig.tool("shop").await;
    for id in [json!(""), json!("."), json!(".."), json!("a/b"), json!("a\\b"), json!(null), json!([1])] {
        assert_starts(&tool.check(&json!({"id": id})).unwrap_err(), "`id`");
    }
    for taken in ["a", "A", "a[]", "s t"] {
        assert!(tool.check(&json!({"id": 1, taken: 2})).unwrap_err().contains("set by the tool itself"));
    }
    assert!(tool.check(&json!({"id": "x".repeat(9000)})).unwrap_err().contains("shorten"));
}

#[tokio::test]
async fn an_argument_cannot_choose_the_host_or_a_parameter_s_name() {
    for url in
        ["http://{{ a }}.test/", "http://shop.test:{{ a }}/", "http://shop.test{{ a }}", "http://shop.test/?{{ a }}=1"]
    {
        let tools = rig("GET", url.into(), &[]).tools().await.map(|tools| tools.len());
        assert_starts(&told(tools), "failed: the settings of the tool `shop` cannot be used");
    }
}

#[tokio::test]
async fn arguments_must_fit_the_schema() {
    let schema = json!({"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]});
    let tool = post(&agreeable().await).with(|settings| settings.parameters = Some(schema)).tool("shop").await;
    assert_eq!((tool.check(&json!({"order": "7"})), tool.effect()), (Ok(()), Effect::Once));
    assert!(tool.check(&json!({"order": 7})).unwrap_err().contains("order"));
    assert_eq!(tool.check(&json!([])).unwrap_err(), "the arguments must be a JSON object");
}

#[tokio::test]
async fn the_status_and_the_effect_decide_the_outcome_and_no_redirect_is_followed() {
    let elsewhere = agreeable().await;
    let location = elsewhere.url("/");
    let mock = Mock::start(move |seen| {
        reply(seen.target[1..].parse().unwrap(), &[("location", &location), ("retry-after", "7")], "why ".repeat(9000))
    })
    .await;
    let table = [
        (303, "unknown", "failed"),
        (307, "unknown", "failed"),
        (404, "failed", "failed"),
        (408, "failed", "unknown"),
        (429, "failed", "unknown"),
        (503, "unknown", "unknown"),
    ];
    for (status, once, idempotent) in table {
        for (effect, expected) in [(Effect::Once, once), (Effect::Idempotent, idempotent)] {
            let rig = rig("POST", mock.url(&format!("/{status}")), &[]).with(|settings| settings.effect = Some(effect));
            let outcome = rig.call("shop", json!({})).await;
            if let Err(ToolError::Unknown { retry_after, .. }) = &outcome {
                assert_eq!(*retry_after, Some(Duration::from_secs(7)));
            }
            let outcome = told(outcome);
            assert_starts(&outcome, &format!("{expected}: the server answered {status}"));
            assert!(outcome.len() < 1100 && outcome.contains(if status < 400 { "not followed" } else { "why why" }));
        }
    }
    assert_eq!((mock.seen().len(), elsewhere.connections()), (table.len() * 2, 0));
}

#[tokio::test]
async fn only_a_call_that_never_left_is_not_sent() {
    let (_held, nowhere) = refusing();
    assert_starts(
        &told(rig("POST", nowhere, &[]).call("shop", json!({})).await),
        "not sent: the server cannot be reached",
    );

    let dropping = Mock::start(|_| Reply::ThenClose("")).await;
    let rig = post(&dropping);
    assert_starts(&told(rig.call("shop", json!({})).await), "unknown: the connection was lost");
    *rig.vault.0.lock() = None;
    assert_eq!(told(rig.call("shop", json!({})).await), "not sent: the secret SHOP is not set");
    assert_eq!(dropping.seen().len(), 1);

    let silent = Mock::start(|_| Reply::ThenHang("")).await;
    let rig = post(&silent).with(|settings| settings.timeout_ms = 1000);
    assert_starts(&told(rig.call("shop", json!({})).await), "unknown: no answer came");
    until(async || silent.hang_ups() == 1).await;
}

#[tokio::test]
async fn a_call_that_dies_on_a_reused_connection_is_not_sent_again() {
    let mock =
        Mock::start(|seen| if seen.target == "/?die=true" { Reply::ThenClose("") } else { reply(200, &[], "") }).await;
    let rig = rig("GET", mock.url("/"), &[]).with(|settings| settings.effect = Some(Effect::Read));
    rig.call("shop", json!({})).await.unwrap();
    assert_starts(&told(rig.call("shop", json!({"die": true})).await), "unknown");
    assert_eq!(mock.seen().iter().map(|seen| seen.connection).collect::<Vec<_>>(), [0, 0]);
}

#[tokio::test]
async fn each_once_call_has_a_connection_of_its_own() {
    let mock = agreeable().await;
    let rig = post(&mock);
    for _ in 0..3 {
        rig.call("shop", json!({})).await.unwrap();
    }
    assert_eq!(mock.connections(), 3);
}

#[tokio::test]
async fn a_success_stays_one_whatever_its_body() {
    const BEGUN: &str = "HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\npaid with hunter2/op";
    let mock = Mock::start(|seen| match seen.body["as"].as_str().unwrap() {
        "binary" => reply(200, &[], [0xff, 0, 0x80]),
        "latin" => reply(200, &[("content-type", "text/plain; charset=ISO-8859-1")], b"caf\xe9"),
        "huge" => reply(200, &[], "€".repeat(RESULT_BYTES_MAX / 3 + 9)),
        "stalled" => Reply::ThenHang(BEGUN),
        _ => Reply::ThenClose(BEGUN),
    })
    .await;
    let (rig, note) = (post(&mock), "[The call succeeded. As for the reply,");
    assert_eq!(rig.call("shop", json!({"as": "latin"})).await.unwrap(), "café");
    assert_eq!(rig.call("shop", json!({"as": "binary"})).await.unwrap(), format!("{note} it is not text.]"));
    let huge = rig.call("shop", json!({"as": "huge"})).await.unwrap();
    assert!(huge == format!("{note} only its first 8 MiB were read.]\n{}", "€".repeat(RESULT_BYTES_MAX / 3)));
    let cut = format!("{note} it was cut off.]\npaid with [secret]");
    assert_eq!(rig.call("shop", json!({"as": "cut"})).await.unwrap(), cut);
    let rig = rig.with(|settings| settings.timeout_ms = 2000);
    assert_eq!(rig.call("shop", json!({"as": "stalled"})).await.unwrap(), cut);
}

#[tokio::test]
async fn an_echoed_secret_is_struck() {
    let mock = Mock::start(|seen| {
        let sent = &seen.headers["authorization"];
        reply(
            seen.body["status"].as_u64().unwrap() as u16,
            &[],
            format!("{sent} {} hunter2%2Fopen%22sesame", json!(sent)),
        )
    })
    .await;
    let (rig, struck) = (post(&mock), r#"Bearer [secret] "Bearer [secret]" [secret]"#);
    assert_eq!(rig.call("shop", json!({"status": 200})).await.unwrap(), struck);
    let refusal = told(rig.call("shop", json!({"status": 401})).await);
    assert_eq!(refusal, format!("failed: the server answered 401 Unauthorized: {struck}"));
}

#[tokio::test]
async fn an_open_breaker_spares_the_server_and_holds_for_one_network() {
    let mock = Mock::start(|_| reply(500, &[], "")).await;
    let rig = post(&mock);
    for _ in 0..5 {
        assert_starts(&told(rig.call("shop", json!({})).await), "unknown");
    }
    assert_starts(&told(rig.call("shop", json!({})).await), "not sent: calls to `shop` are paused");
    assert_eq!(mock.seen().len(), 5);
    let theirs = rig.toolbox.tools(2, "shop", &rig.settings).await.unwrap();
    assert_starts(&told(super::call(&*theirs[0], json!({})).await), "unknown");
}

#[tokio::test]
async fn a_tool_is_kept_until_its_settings_change_or_it_is_forgotten() {
    let rig = post(&agreeable().await);
    let first = rig.tool("shop").await;
    rig.toolbox.retain(&|network, name, _| (network, name) == (1, "shop"));
    assert!(Arc::ptr_eq(&first, &rig.tool("shop").await));
    rig.toolbox.retain(&|_, _, _| false);
    assert!(!Arc::ptr_eq(&first, &rig.tool("shop").await));
    let rig = rig.with(|settings| settings.description = Some("New.".into()));
    assert_eq!(rig.tool("shop").await.spec().description, "New.");
}
