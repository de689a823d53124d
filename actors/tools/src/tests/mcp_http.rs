//! MCP over Streamable HTTP, against a scripted server that speaks either revision.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;
use wardroom_space::{Effect, ToolSource};

use super::mock::{Mock, Reply, Seen, refusing, reply};
use super::{Rig, SECRET, TRACEPARENT, assert_starts, secret, told, until};
use crate::ToolError;
use crate::mcp::{Endpoint, Server};

const JSON: (&str, &str) = ("content-type", "application/json");
const STREAM_BEGUN: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: working\n\n";

#[derive(Default)]
struct Script {
    /// The current revision has none.
    session: Option<&'static str>,
    forgets_with_400: bool,
    has_grown: bool,
    list_never_ends: bool,
    is_down: bool,
}

fn answer(script: &Script, seen: &Seen) -> Reply {
    let (id, params) = (&seen.body["id"], &seen.body["params"]);
    let wrap = |mut result: Value| {
        if script.session.is_none() {
            result["resultType"] = "complete".into();
        }
        json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string()
    };
    let ok = |result| reply(200, &[JSON, ("mcp-session-id", script.session.unwrap_or(""))], wrap(result));
    let error = |status, id: &Value, code: i64, message: &str| {
        reply(
            status,
            &[JSON],
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}).to_string(),
        )
    };
    let capabilities = json!({"tools": {}});
    match (seen.body["method"].as_str().unwrap_or(""), script.session) {
        _ if script.is_down => reply(503, &[], ""),
        ("", _) => reply(405, &[], ""),
        ("server/discover", None) => ok(json!({
            "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "ttlMs": 0, "cacheScope": "private",
        })),
        ("initialize", Some(_)) => ok(json!({
            "protocolVersion": "2025-03-26", "capabilities": capabilities, "serverInfo": {"name": "a", "version": "1"},
        })),
        (_, Some(session)) if seen.headers.get("mcp-session-id").is_none_or(|theirs| theirs != session) => {
            let forgotten = seen.headers.contains_key("mcp-session-id") && !script.forgets_with_400;
            error(if forgotten { 404 } else { 400 }, &Value::Null, -32000, "No valid session ID provided")
        }
        ("tools/list", _) if params["cursor"].is_null() || script.list_never_ends => {
            let schema = json!({"type": "object", "properties": {"do": {"type": "string"}}});
            let tool = json!({"name": "act", "inputSchema": schema, "annotations": {"readOnlyHint": true}});
            ok(json!({"tools": [tool], "nextCursor": "2"}))
        }
        ("tools/list", _) => {
            let name = if script.has_grown { "new" } else { "odd.one" };
            let schema = json!({"type": "object", "properties": {"a": {"type": "no such type"}}});
            ok(json!({"tools": [{"name": name, "description": SECRET, "inputSchema": schema}]}))
        }
        ("tools/call", _) => match (params["arguments"]["do"].as_str().unwrap_or(""), &params["arguments"]["with"]) {
            ("return", result) => ok(result.clone()),
            ("error", code) => error(200, id, code.as_i64().unwrap(), SECRET),
            ("stray", _) => error(500, &Value::Null, -32000, "the session store broke"),
            ("status", status) => reply(status.as_u64().unwrap() as u16, &[("retry-after", "7")], SECRET),
            ("redirect", to) => reply(307, &[("location", to.as_str().unwrap())], ""),
            ("ask", _) => {
                let result = json!({"resultType": "input_required", "requestState": "again"});
                reply(200, &[JSON], json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string())
            }
            ("huge", _) => ok(json!({"content": [{"type": "text", "text": "x".repeat(9 << 20)}]})),
            ("drop", _) => Reply::ThenClose(""),
            ("drop stream", _) => Reply::ThenClose(STREAM_BEGUN),
            ("hang", _) => Reply::ThenHang(STREAM_BEGUN),
            _ => {
                let done = wrap(json!({"content": [{"type": "text", "text": "done"}]}));
                reply(200, &[("content-type", "text/event-stream")], format!("data: {done}\n\n"))
            }
        },
        _ => reply(202, &[], ""),
    }
}

fn rig(url: String) -> Rig {
    Rig::new(ToolSource::McpUrl { url, headers: secret("Authorization", "Bearer ") })
}

async fn start(script: Script) -> (Rig, Mock, Arc<Mutex<Script>>) {
    let script = Arc::new(Mutex::new(script));
    let shared = script.clone();
    let mock = Mock::start(move |seen| answer(&shared.lock(), seen)).await;
    (rig(mock.url("/mcp")), mock, script)
}

fn earlier() -> Script {
    Script { session: Some("first"), ..Script::default() }
}

fn asked(mock: &Mock, method: &str) -> Vec<Seen> {
    mock.seen().into_iter().filter(|seen| seen.body["method"] == method).collect()
}

#[tokio::test]
async fn both_revisions_list_once_and_share_one_handshake() {
    for (script, handshakes) in [(Script::default(), 0), (earlier(), 1)] {
        let (rig, mock, _) = start(script).await;
        let results = join_all((0..8).map(|_| rig.call("shop__act", json!({})))).await;
        assert_eq!(results, vec![Ok("done".to_owned()); 8]);
        assert_eq!(rig.names().await, ["shop__act", "shop__odd.one"]);
        let counts = ["server/discover", "initialize", "tools/list"].map(|method| asked(&mock, method).len());
        assert_eq!(counts, [1, handshakes, 2]);

        let call = &asked(&mock, "tools/call")[0];
        assert_eq!(call.headers["authorization"], format!("Bearer {SECRET}"));
        let meta = |key| call.body["params"]["_meta"][key].as_str().unwrap();
        assert_eq!(
            ["traceparent", "wardroom/idempotency-key", "wardroom/room", "wardroom/user"].map(meta),
            [TRACEPARENT, "key-1", "harbour/café/desk", "ann lee/1"]
        );
    }
}

#[tokio::test]
async fn a_server_s_hints_are_not_trusted_and_its_broken_schema_does_no_harm() {
    let (rig, _mock, _) = start(Script::default()).await;
    let (act, odd) = (rig.tool("shop__act").await, rig.tool("shop__odd.one").await);
    assert_eq!((act.effect(), &*odd.spec().description), (Effect::Once, "[secret]"));
    assert!(act.check(&json!({"do": 1})).is_err());
    assert_eq!(rig.call("shop__odd.one", json!({"a": 1})).await.unwrap(), "done");
}

#[tokio::test]
async fn content_becomes_text() {
    let (rig, _mock, _) = start(Script::default()).await;
    let text = |text: &str| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    let resource = json!({"type": "resource", "resource": {"uri": "a:b", "text": "inside"}});
    for (result, expected) in [
        (json!({"content": [text(SECRET), image, resource]}), "[secret]\n[An image (image/png) is left out.]\ninside"),
        (json!({"content": [text("Found:")], "structuredContent": {"a": SECRET}}), "Found:\n{\"a\":\"[secret]\"}"),
        (json!({"content": [text("{\"a\": 1}")], "structuredContent": {"a": 1}}), "{\"a\": 1}"),
        (json!({"content": [text("x"), text("2")], "structuredContent": {"result": ["x", 2]}}), "x\n2"),
        (json!({"content": [], "structuredContent": {"result": []}}), "{\"result\":[]}"),
    ] {
        assert_eq!(rig.call("shop__act", json!({"do": "return", "with": result})).await.unwrap(), expected);
    }
    let failure = json!({"do": "return", "with": {"content": [text("sold out")], "isError": true}});
    assert_eq!(told(rig.call("shop__act", failure).await), "failed: sold out");
    assert_starts(&rig.call("shop__act", json!({"do": "huge"})).await.unwrap(), "[The call was answered");
}

#[tokio::test]
async fn each_fault_has_its_outcome_and_no_call_is_sent_twice() {
    let elsewhere = Mock::start(|_| reply(200, &[], "")).await;
    let faults = [
        ("error", json!(-32602), "failed: the server answered error -32602: [secret]"),
        ("error", json!(-32603), "unknown: the server answered error -32603: [secret]"),
        ("status", json!(403), "failed: the server answered 403 Forbidden: [secret]"),
        ("status", json!(429), "failed: the server answered 429"),
        ("status", json!(502), "unknown: the server answered 502"),
        ("redirect", json!(elsewhere.url("/")), "unknown: the server answered 307"),
        ("stray", Value::Null, "unknown: the server gave no usable answer"),
        ("ask", Value::Null, "failed: the server asks for input"),
        ("drop", Value::Null, "unknown: the connection was lost"),
        ("drop stream", Value::Null, "unknown: the connection ended"),
    ];
    for script in [Script::default(), earlier()] {
        let (rig, mock, _) = start(script).await;
        for (fault, with, expected) in &faults {
            assert_eq!(rig.call("shop__act", json!({})).await.unwrap(), "done");
            assert_starts(&told(rig.call("shop__act", json!({"do": fault, "with": with})).await), expected);
        }
        assert_eq!(asked(&mock, "tools/call").len(), faults.len() * 2);
    }
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn a_forgotten_session_is_not_sent_and_the_next_call_opens_another() {
    for forgets_with_400 in [false, true] {
        let (rig, mock, script) = start(Script { forgets_with_400, ..earlier() }).await;
        rig.call("shop__act", json!({})).await.unwrap();
        script.lock().session = Some("second");
        assert_starts(&told(rig.call("shop__act", json!({})).await), "not sent: the server has ended the session");
        assert_eq!(asked(&mock, "tools/call").len(), 2);
        assert_eq!(rig.call("shop__act", json!({})).await.unwrap(), "done");
    }
}

#[tokio::test]
async fn a_dropped_call_is_cancelled() {
    for script in [Script::default(), earlier()] {
        let notices = usize::from(script.session.is_some());
        let (rig, mock, _) = start(script).await;
        tokio::select! {
            outcome = rig.call("shop__act", json!({"do": "hang"})) => panic!("{outcome:?}"),
            () = until(async || !asked(&mock, "tools/call").is_empty()) => {}
        }
        until(async || mock.hang_ups() == 1 && asked(&mock, "notifications/cancelled").len() == notices).await;
    }
}

#[tokio::test]
async fn a_changed_secret_is_used_by_the_next_call() {
    let (rig, mock, _) = start(Script::default()).await;
    rig.call("shop__act", json!({})).await.unwrap();
    *rig.vault.0.lock() = Some("rotated".into());
    rig.call("shop__act", json!({})).await.unwrap();
    assert_eq!(asked(&mock, "tools/call")[1].headers["authorization"], "Bearer rotated");
}

#[tokio::test]
async fn an_old_list_is_renewed_in_the_background_and_kept_while_the_server_is_down() {
    let (rig, mock, script) = start(Script::default()).await;
    let endpoint = Endpoint::url(&mock.url("/mcp"), &Default::default(), &rig.settings).unwrap();
    let server = Server::new("shop", &rig.settings, endpoint, rig.vault.clone());
    let after = async |hours| server.tools_at(Instant::now() + Duration::from_hours(hours)).await.unwrap();
    let first = after(0).await;
    (script.lock().has_grown, script.lock().is_down) = (true, true);
    assert_eq!(after(1).await.len(), 2);
    until(async || asked(&mock, "tools/list").len() == 3).await;
    script.lock().is_down = false;
    assert_eq!(after(2).await[1].spec().name, "shop__odd.one");
    until(async || after(2).await[1].spec().name == "shop__new").await;
    assert!(Arc::ptr_eq(&first[0], &after(2).await[0]));
}

#[tokio::test]
async fn a_server_that_cannot_be_used_is_tried_again_ever_more_slowly() {
    let (_held, nowhere) = refusing();
    let rig = rig(nowhere);
    loop {
        let Err(ToolError::NotSent { reason, retry_after }) = rig.tools().await else { panic!() };
        assert_starts(&reason, "the MCP server `shop` is unavailable: the server cannot be reached");
        match retry_after {
            Some(wait) if wait > Duration::from_millis(500) => break,
            wait => tokio::time::sleep(wait.unwrap_or_default()).await,
        }
    }
}

#[tokio::test]
async fn a_list_that_never_ends_is_given_up() {
    let (rig, _mock, _) = start(Script { list_never_ends: true, ..Script::default() }).await;
    assert!(told(rig.tools().await.map(drop)).ends_with("the list has over 1000 pages"));
}
