use super::*;
use crate::remote::scripted::{Answer, Server, Then};

fn error(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}})
}

fn refusal(message: &str) -> Answer {
    Answer::new(400, &[], &error("invalid_request_error", message).to_string())
}

fn say(content: Value) -> Answer {
    Answer::ok(&streamed(&message(content, "end_turn")))
}

/// A stream that gives these blocks and then an error.
fn broken(content: Value, kind: &str) -> Answer {
    let stream = streamed(&message(content, "end_turn"));
    let start = stream.split("event: message_delta").next().unwrap();
    Answer::ok(&format!("{start}event: error\ndata: {}\n\n", error(kind, "Trouble")))
}

fn client(server: &Server) -> AnthropicModel {
    AnthropicModel::new(ServerSettings { api_key: Some("sk-ant-Zq81LmPw07".into()), ..server.settings() }).unwrap()
}

#[tokio::test]
async fn a_fault_before_any_text_is_retried_and_leaves_no_trace() {
    let begun = json!([thought("Hm."), tool_use("a", "f", json!({}))]);
    let faults = [
        Answer::new(529, &[], &error("overloaded_error", "Overloaded").to_string()),
        Answer::new(429, &["retry-after: 0"], &error("rate_limit_error", "Slow down").to_string()),
        broken(begun.clone(), "overloaded_error"),
        broken(begun, "api_error"),
        Answer::nothing(Then::Drop),
    ];
    futures::future::join_all(faults.map(async |fault| {
        let server = Server::start([fault, say(json!([text("Nine.")]))]).await;
        let reply = ask(&client(&server), &question(true)).await.0.unwrap();
        assert_eq!((&*reply.text, reply.calls.len(), reply.extra.len(), server.bodies().len()), ("Nine.", 0, 0, 2));
    }))
    .await;
}

#[tokio::test]
async fn an_error_after_text_is_final() {
    let server = Server::start([broken(json!([text("We open")]), "overloaded_error")]).await;
    let (result, pieces) = ask(&client(&server), &question(true)).await;
    assert!(matches!(&result, Err(ModelError::CutOff(why)) if why.contains("Trouble")), "{result:?}");
    assert_eq!((pieces.concat().as_str(), server.bodies().len()), ("We open", 1));
}

#[tokio::test]
async fn what_a_second_request_cannot_mend_is_sorted_and_reported_at_once() {
    let mut capped = error("rate_limit_error", "No more this month.");
    capped["error"]["details"] = json!({"error_code": "enforced_spend_limit_reached"});
    let status = |status, kind, message| Answer::new(status, &[], &error(kind, message).to_string());
    for (answer, kind, words) in [
        (refusal("prompt is too long: 210000 tokens > 200000 maximum"), "TooLong", "`context_tokens`"),
        (refusal("input length and `max_tokens` exceed context limit: 9 + 9 > 10"), "TooLong", "`context_tokens`"),
        (status(413, "request_too_large", "Too big"), "TooLong", "`context_tokens`"),
        (refusal("Your credit balance is too low."), "Permanent", "quota is spent"),
        (status(402, "billing_error", "Pay"), "Permanent", "quota is spent"),
        (Answer::new(429, &[], &capped.to_string()), "Permanent", "quota is spent"),
        (status(401, "authentication_error", "bad sk-ant-Zq81LmPw07"), "Permanent", "bad [hidden]; check"),
        (status(404, "not_found_error", "model: small"), "Permanent", "check `model`"),
        (broken(json!([]), "permission_error"), "Permanent", "Trouble"),
        (Answer::error(429, &["retry-after: 45"], "Slow down"), "Transient", "retry_after: Some(45s)"),
    ] {
        let server = Server::start([answer]).await;
        let error = format!("{:?}", ask(&client(&server), &question(true)).await.0.unwrap_err());
        assert!(error.starts_with(kind) && error.contains(words) && server.bodies().len() == 1, "{error}");
    }
}

#[tokio::test]
async fn refused_parameters_are_given_up_once_and_remembered() {
    let server = Server::start([
        refusal("`temperature` is deprecated for this model."),
        refusal("system.0.cache_control: Extra inputs are not permitted"),
        say(json!([text("Nine.")])),
    ])
    .await;
    let (model, request) = (client(&server), Request { temperature: Some(0.2), ..question(true) });
    for _ in 0..2 {
        ask(&model, &request).await.0.unwrap();
    }
    let has = |word| server.bodies().iter().map(|body| body.to_string().contains(word)).collect::<Vec<_>>();
    assert_eq!([has("temperature"), has("cache_control")], [[true, false, false, false], [true, true, false, false]]);
}

#[tokio::test]
async fn refused_thinking_is_left_out_and_then_turned_off_but_only_for_that_call() {
    let server = Server::start([
        say(json!([thought("Hm."), tool_use("a", "f", json!({}))])),
        refusal("messages.1.content.0: Invalid `signature` in `thinking` block"),
        refusal("Expected `thinking`, but found `tool_use`"),
    ])
    .await;
    let (model, mut request) = (client(&server), Request { tools: vec![tool("f")], ..question(true) });
    let reply = ask(&model, &request).await.0.unwrap();
    replay(&mut request, reply);
    for _ in 0..2 {
        assert!(matches!(ask(&model, &request).await.0, Err(ModelError::Permanent(_))));
    }
    let shape = |body: &Value| json!([body["messages"][1]["content"][0]["type"], body["thinking"]["type"]]);
    let tries = [json!(["thinking", null]), json!(["tool_use", null]), json!(["tool_use", "disabled"])];
    assert_eq!(server.bodies()[1..].iter().map(shape).collect::<Vec<_>>(), [tries.clone(), tries].concat());
}
