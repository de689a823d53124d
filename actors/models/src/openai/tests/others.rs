//! Histories that another server wrote.

use super::*;

/// A question, and this server's reply to it twice over, with reasoning, a signature and an odd id.
async fn history() -> (Server, Request) {
    let function = json!({"name": "f", "arguments": "{}"});
    let call = json!({"id": "functions.f:0", "function": function, "extra_content": {"google": {"a": "c2ln"}}});
    let server =
        Server::start([Answer::ok(&document(json!({"reasoning_content": "Hm.", "tool_calls": [call]})))]).await;
    let mut request = question(false);
    for content in ["First.", "Second."] {
        let reply = ask(&server.model(), &request).await.0.unwrap();
        let result = Message::Tool { call_id: reply.calls[0].id.clone(), content: content.into() };
        request
            .messages
            .extend([Message::Assistant { text: reply.text, calls: reply.calls, extra: reply.extra }, result]);
    }
    (server, request)
}

/// The ids of the two calls, each of which must be followed by its own result.
fn ids(body: &Value) -> [&str; 2] {
    [(2, "First."), (4, "Second.")].map(|(at, content)| {
        let id = &body["messages"][at]["tool_calls"][0]["id"];
        assert_eq!(body["messages"][at + 1], json!({"role": "tool", "tool_call_id": id, "content": content}));
        id.as_str().unwrap()
    })
}

#[tokio::test]
async fn only_the_server_and_model_that_wrote_them_get_their_fields_and_ids() {
    let ((own, request), other) = (history().await, Server::start([Answer::say("Nine.")]).await);
    let renamed = OpenAiModel::new(ServerSettings { model: "other".into(), ..own.settings() }).unwrap();
    for model in [own.model(), renamed, other.model(), other.model()] {
        ask(&model, &request).await.0.unwrap();
    }
    let (own, other) = (own.bodies(), other.bodies());
    assert!(own[2]["messages"][4]["reasoning_content"] == "Hm." && own[2].to_string().contains("c2ln"));
    assert!(matches!(ids(&own[2]), ["functions.f:0", second] if second.len() == 9));
    for body in [&own[3], &other[0]] {
        assert!(["Hm.", "c2ln", "source"].iter().all(|it| !body.to_string().contains(it)), "{body}");
        let [first, second] = ids(body);
        assert!(first != second && [first, second].iter().all(|id| id.bytes().all(|b| b.is_ascii_alphanumeric())));
    }
    assert_eq!(other[0], other[1], "the same history is always sent alike, or no cache would hit");
}

#[tokio::test]
async fn a_server_that_misses_its_own_fields_is_given_stand_ins() {
    let server = Server::start([
        Answer::error(400, &[], "thinking is enabled but reasoning_content is missing in message 2"),
        Answer::error(400, &[], "Function call is missing a thought_signature."),
        Answer::say("Nine."),
    ])
    .await;
    ask(&server.model(), &history().await.1).await.0.unwrap();
    let reply = &server.bodies()[2]["messages"][2];
    assert_eq!(reply["reasoning_content"], " ");
    assert!(reply["tool_calls"][0]["extra_content"]["google"]["thought_signature"].is_string());
}

#[tokio::test]
async fn fields_and_ids_of_unknown_source_are_given_up_when_refused() {
    let extra = json!({"reasoning": "Hm.", "anthropic": {"blocks": []}}).as_object().unwrap().clone();
    let call = ToolCall { id: "toolu_01".into(), name: "f".into(), arguments: Ok(json!({})), extra: <_>::default() };
    let mut request = question(false);
    request.messages.push(Message::Assistant { text: String::new(), calls: vec![call], extra });
    let server = Server::start([
        Answer::error(400, &[], "property 'reasoning' is unsupported"),
        Answer::error(400, &[], "Tool call id was toolu_01 but must have a length of 9."),
        Answer::say("Nine."),
    ])
    .await;
    ask(&server.model(), &request).await.0.unwrap();
    let has = |word| server.bodies().iter().map(|body| body.to_string().contains(word)).collect::<Vec<_>>();
    assert_eq!(
        [has("Hm."), has("toolu_01"), has("anthropic")],
        [[true, false, false], [true, true, false], [false; 3]]
    );
}
