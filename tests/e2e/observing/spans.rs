//! The shape of a trace, with no collector.

use reqwest::Method;
use serde_json::{Value, json};

use super::{PARENT, TRACE};
use crate::model::script;
use crate::node::{DESK, Node, send, text, until};

const AGENT: &str = "gateway network community room invoke_agent";

#[tokio::test]
async fn a_streamed_turn_is_one_tree_and_its_context_reaches_the_model_and_the_tool() {
    let node = Node::with(json!({}), json!({ "look": { "effect": "read" } })).await;
    let body = json!({ "room": DESK, "message": script(json!([[["look", {}]], "found"])), "stream": true });
    let request = node.root.request(Method::POST, "/v1/chat").json(&body).header("tracestate", "shop=7");
    let reply = request.header("traceparent", format!("00-{TRACE}-{PARENT}-01")).send().await.unwrap();
    assert_eq!(reply.headers()["wardroom-trace-id"], TRACE);
    assert!(reply.text().await.unwrap().contains("event: done"));

    let spans = node.root.spans(&json!(TRACE)).await;
    let (gateway, chat, tool) = (&spans.0[0], spans.named("chat scripted")[1], spans.named("execute_tool look")[0]);
    assert_eq!((text(&gateway["name"]), text(&gateway["parent"])), ("gateway POST /v1/chat", PARENT));
    assert_eq!(spans.line(spans.named("route")[0]), "gateway route");
    assert_eq!(spans.line(spans.named("raft commit").last().unwrap()), format!("{AGENT} raft"));
    assert_eq!((spans.line(chat), spans.line(tool)), (format!("{AGENT} chat"), format!("{AGENT} execute_tool")));
    for (span, key, value) in [
        (chat, "gen_ai.operation.name", json!("chat")),
        (chat, "gen_ai.provider.name", json!("openai")),
        (chat, "gen_ai.request.model", json!("scripted")),
        (chat, "gen_ai.usage.output_tokens", json!(5)),
        (chat, "gen_ai.response.finish_reasons", json!(["stop"])),
        (tool, "gen_ai.tool.name", json!("look")),
        (spans.named("invoke_agent")[0], "gen_ai.agent.name", json!("assistant")),
    ] {
        assert_eq!(span["attributes"][key], value, "{key}");
    }
    let (seen, header) = (node.model.seen(), |span: &Value| format!("00-{TRACE}-{}-01", text(&span["id"])));
    assert_eq!(seen.traceparent, Some(header(chat)));
    assert_eq!(
        [seen.effects[0].header("traceparent"), seen.effects[0].header("tracestate")],
        [&header(tool), "shop=7"]
    );
}

#[tokio::test]
async fn a_task_stays_in_its_trace_through_a_wait_and_a_restart() {
    let mut node = Node::with(json!({}), json!({ "pay": { "approval": true } })).await;
    let id = node.root.submit(&script(json!([[["pay", {}]]])), json!({})).await;
    let waiting = node.root.reaches(&id, "waiting").await;
    let first = node.root.spans(&waiting["trace_id"]).await;
    assert_eq!(first.line(first.named("chat")[0]), format!("{AGENT} chat"));
    assert_eq!(first.named("invoke_agent")[0]["attributes"]["wardroom.state"], "waiting");

    node.crash().await;
    node.root.get(&format!("/v1/traces/{}", text(&waiting["trace_id"]))).await.refused(404, "not_found");
    let decision = json!({ "id": waiting["waiting"][0]["id"], "action": "approve" });
    let request = node.root.request(Method::POST, &format!("/v1/tasks/{id}/decisions")).json(&decision);
    send(request.header("traceparent", format!("00-{TRACE}-{PARENT}-01"))).await.ok();
    assert_eq!(node.root.spans(&json!(TRACE)).await.0[0]["links"][0], waiting["trace_id"]);
    let second = node.root.spans(&node.root.reaches(&id, "done").await["trace_id"]).await;
    assert_eq!(second.named("network")[0]["parent"], first.0[0]["id"]);
    assert_eq!(second.named("invoke_agent")[0]["attributes"]["wardroom.attempt"], 2);
    assert_eq!(second.named("execute_tool pay").len(), 1);
    let shown = node.cli(&["trace", &id[id.len() - 8..]]).await.out;
    assert!(shown.contains("\n… network acme") && shown.contains("├─ execute_tool pay"), "{shown}");
}

#[tokio::test]
async fn work_that_a_run_makes_is_traced_under_the_step_that_made_it() {
    let steps = json!([{ "id": "one", "tool": "look" }, { "id": "two", "agent": "assistant", "prompt": "hi", "after": ["one"] }]);
    let keys = json!({
        "workflows": { "chores": { "capabilities": ["look"], "steps": steps } },
        "agents": { "assistant": { "capabilities": ["workflow.chores"] } },
    });
    let node = Node::with(keys, json!({ "look": { "effect": "read" } })).await;
    let id = node.root.submit(&script(json!([[["chores", {}]]])), json!({})).await;
    let spans = node.root.spans(&node.root.reaches(&id, "done").await["trace_id"]).await;
    let workflow = format!("{AGENT} execute_tool network community room invoke_workflow");
    assert_eq!(spans.line(spans.named("execute_tool look")[0]), format!("{workflow} execute_tool"));
    assert_eq!(spans.line(spans.named("chat")[1]), format!("{workflow} network community room invoke_agent chat"));
}

#[tokio::test]
async fn a_trace_shows_what_is_stuck_and_what_failed() {
    let node = Node::with(json!({}), json!({ "hold": {} })).await;
    let id = node.root.submit(&script(json!([[["hold", {}]]])), json!({})).await;
    node.model.until(|seen| seen.effects.len() == 1).await;
    let shown = node.cli(&["trace", &id]).await.out;
    assert!(shown.lines().any(|line| line.contains("execute_tool hold") && line.ends_with("still running")), "{shown}");

    let request = node.root.request(Method::POST, "/v1/chat").json(&json!({ "room": DESK, "message": "fail" }));
    let traceparent = format!("00-{TRACE}-{PARENT}-01");
    send(request.header("traceparent", &traceparent)).await.refused(502, "model_failed");
    let spans = node.root.spans(&json!(TRACE)).await;
    let failed: Vec<_> =
        spans.0.iter().filter(|span| span["status"] == "error").map(|span| &span["attributes"]["error.type"]).collect();
    assert_eq!(failed, ["502", "model_failed", "refused"]);
    assert!(node.cli(&["trace", &traceparent]).await.out.contains("502, model_failed"));
}

#[tokio::test]
async fn only_an_operator_reads_traces_and_only_the_latest_are_kept() {
    let node = Node::launch(&["--recent-spans", "30"], &[]).await;
    node.root.apply(&node.file(), "").await.ok();
    let admin = node.root.make_key(json!({ "role": "admin", "scope": "acme" })).await;
    let path =
        format!("/v1/traces/{}", text(&admin.chat(json!({ "room": DESK, "message": "hi" })).await.ok()["trace_id"]));
    admin.get(&path).await.refused(403, "forbidden");
    for _ in 0..40 {
        node.root.with_key("a-strangers-guess").get("/v1/networks").await.refused(401, "unauthorized");
    }
    node.root.get(&path).await.ok();
    until("the trace is forgotten", async || (node.root.get(&path).await.status == 404).then_some(())).await;
    node.root.get("/v1/traces/4bf9").await.refused(422, "invalid_request");
}

#[tokio::test]
async fn the_log_is_json_with_trace_ids() {
    let node = Node::launch(&["--log-format", "json"], &[("WARDROOM_LOG", "info,wardroom::requests=debug")]).await;
    node.equip(json!({}), json!({})).await;
    let turn = node.root.chat(json!({ "room": DESK, "message": script(json!([[["steal", {}]]])) })).await.ok();
    let log = node.logs("/v1/chat").await;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let of_turn: Vec<_> = lines.iter().filter(|line| line["trace_id"] == turn["trace_id"]).collect();
    assert_eq!((&of_turn[0]["level"], &of_turn[0]["room"]), (&json!("warn"), &json!(DESK)));
    assert_eq!((&of_turn[1]["route"], &of_turn[1]["status"]), (&json!("/v1/chat"), &json!(200)));

    let second = node.cli(&["up", "--data", "data", "--listen", "127.0.0.1:0", "--log-format", "json"]).await;
    assert!(text(&serde_json::from_str::<Value>(&second.err).unwrap()["message"]).contains("in use"), "{second:?}");
}
