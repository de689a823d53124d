//! What reaches a collector.

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::collector::Collector;
use super::{PARENT, TRACE};
use crate::certificates::Authority;
use crate::model::script;
use crate::node::{DESK, Node, run, send, until, wardroom};

async fn node(endpoint: &str, more: &[(&str, &str)]) -> Node {
    let env = [("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint), ("OTEL_BSP_SCHEDULE_DELAY", "20")];
    let node = Node::launch(&[], &[&env, more].concat()).await;
    node.equip(json!({}), json!({ "look": { "effect": "read" }, "fail": { "effect": "read" } })).await;
    node
}

/// A turn whose every part holds the word PRIVATE, with the secret `LLM` on its way to the model.
async fn private_turn(node: &Node) {
    node.edit(|file| file["models"]["default"]["api_key"] = json!({ "secret": "LLM" })).await;
    let calls = json!([["look", { "for": "PRIVATE-argument" }], ["fail", {}], ["PRIVATE-name", {}]]);
    let message = format!("PRIVATE-message {}", script(json!([calls, "PRIVATE-reply"])));
    node.root.chat(json!({ "room": DESK, "message": message, "user": "PRIVATE-user" })).await.ok();
    node.root.get("/v1/route?lon=10.5&lat=50.5&text=PRIVATE+gold").await.ok();
    node.root.delete("/v1/networks/acme/people/PRIVATE-user").await;
}

#[tokio::test]
async fn spans_go_over_every_protocol_with_and_without_mutual_tls() {
    let folder = TempDir::new().unwrap();
    let authority = Authority::new(folder.path(), "authority");
    let ([certificate, key], trusted) = (authority.issue("node", "node.example"), authority.file.to_str().unwrap());
    for (protocol, path, kind) in [
        ("", "/v1/traces", "application/x-protobuf"),
        ("http/json", "/v1/traces", "application/json"),
        ("grpc", "/opentelemetry.proto.collector.trace.v1.TraceService/Export", "application/grpc"),
    ] {
        for is_secure in [false, true] {
            let collector = Collector::start(protocol == "grpc", is_secure.then_some(&authority)).await;
            let env = [
                ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
                ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue"),
                ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", ""),
                ("OTEL_SERVICE_NAME", "front-desk"),
                ("OTEL_EXPORTER_OTLP_CERTIFICATE", trusted),
                ("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", &certificate),
                ("OTEL_EXPORTER_OTLP_CLIENT_KEY", &key),
            ];
            let node = node(&collector.url, &env[..if is_secure { 7 } else { 4 }]).await;
            node.root.greet(DESK).await;
            let export = &collector.hears("invoke_agent assistant").await[0];
            assert_eq!((&*export.path, export.headers["content-type"].to_str().unwrap()), (path, kind));
            assert_eq!(export.headers["x-team"], "blue");
            assert!(collector.text().contains("front-desk"));
            assert_eq!(node.root.metric("spans_dropped_total").await, Some(0.0));
        }
    }
}

#[tokio::test]
async fn words_are_exported_only_on_request_and_secrets_never() {
    for records in ["", "true"] {
        let collector = Collector::start(false, None).await;
        let env = [
            ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", records),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ];
        let node = node(&collector.url, &env).await;
        private_turn(&node).await;
        let exports = collector.hears("gateway DELETE").await;
        let all = collector.text();
        assert!(!all.contains("sk-very-secret") && !all.contains(&node.root.key) && !all.contains("PRIVATE-user"));
        if records.is_empty() {
            assert!(!all.contains("PRIVATE") && !all.contains("gold") && !all.contains("DESK-FACT"), "{all}");
            continue;
        }
        let exports: Vec<Value> = exports.iter().map(|export| serde_json::from_slice(&export.body).unwrap()).collect();
        let spans = exports.iter().flat_map(|it| it["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap());
        let attributes: Vec<_> = spans.flat_map(|span| span["attributes"].as_array().unwrap()).collect();
        let last = |key: &str| -> Value {
            let attribute = attributes.iter().rfind(|attribute| attribute["key"] == key).unwrap();
            serde_json::from_str(attribute["value"]["stringValue"].as_str().unwrap()).unwrap()
        };
        let input = last("gen_ai.input.messages");
        assert_eq!(input[1]["parts"][0]["arguments"], json!({ "for": "PRIVATE-argument" }));
        assert_eq!((&input[2]["role"], &input[2]["parts"][0]["response"]), (&json!("tool"), &json!("look ran")));
        let reply = json!([{ "role": "assistant", "parts": [{ "type": "text", "content": "PRIVATE-reply" }], "finish_reason": "stop" }]);
        assert_eq!(last("gen_ai.output.messages"), reply);
        assert!(last("gen_ai.system_instructions").to_string().contains("DESK-FACT"));
    }
}

#[tokio::test]
async fn a_trace_that_is_not_sampled_is_kept_but_not_exported() {
    let collector = Collector::start(false, None).await;
    let node = node(&collector.url, &[("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")]).await;
    let task = json!({ "room": DESK, "goal": script(json!([[["look", {}]]])) });
    let request = node.root.request(Method::POST, "/v1/tasks?wait=50s").json(&task);
    let task = send(request.header("traceparent", format!("00-{TRACE}-{PARENT}-00"))).await.ok();
    assert_eq!(node.root.spans(&task["trace_id"]).await.named("execute_tool look").len(), 1);
    assert!(node.model.seen().effects[0].header("traceparent").ends_with("-00"));
    node.root.get("/v1/keys").await.ok();
    collector.hears("gateway GET /v1/keys").await;
    assert!(!collector.text().contains(TRACE));
}

#[tokio::test]
async fn a_collector_that_never_answers_holds_up_no_request_and_no_exit() {
    let deaf = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    // An export that anything waited for would outlast the test's patience, and the queue is full after one turn.
    let env = [("OTEL_EXPORTER_OTLP_TIMEOUT", "600000"), ("OTEL_BSP_MAX_QUEUE_SIZE", "8")];
    let mut node = node(&format!("http://{}", deaf.local_addr().unwrap()), &env).await;
    for _ in 0..10 {
        node.root.greet(DESK).await;
    }
    assert!(node.root.metric("spans_dropped_total").await > Some(50.0));
    assert!(node.cli(&["doctor"]).await.out.contains("too slowly"));
    node.terminate().await;
    let exit = until("the node exits", async || node.process.try_wait().unwrap()).await;
    assert!(exit.success());
}

#[tokio::test]
async fn a_collector_that_is_gone_is_reported() {
    let node = node(&format!("http://{}", crate::cluster::address()), &[]).await;
    until("a failure is counted", async || node.root.metric("spans_dropped").await.filter(|&it| it > 0.0)).await;
    node.logs("Connection refused").await;
    assert!(node.cli(&["doctor"]).await.out.contains("spans are being dropped"));
}

#[tokio::test]
async fn a_mistake_in_the_variables_stops_the_node_by_name() {
    let home = TempDir::new().unwrap();
    for (name, value) in [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "collector:4318"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://me:hunter2@127.0.0.1:1"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "thrift"),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "missing.pem"),
        ("OTEL_TRACES_EXPORTER", "zipkin"),
        ("OTEL_TRACES_SAMPLER", "half"),
        ("OTEL_TRACES_SAMPLER_ARG", "10%"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "0"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "10s"),
        ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "sure"),
    ] {
        let mut up = wardroom(home.path());
        up.args(["up", "--listen", "127.0.0.1:0"]).env("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1");
        let ran = run(up.env("OTEL_TRACES_SAMPLER", "TraceIdRatio").env(name, value)).await;
        assert!(ran.status == 1 && ran.err.contains(name) && !ran.err.contains("hunter2"), "{ran:?}");
    }
}
