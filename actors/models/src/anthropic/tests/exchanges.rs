use serde_json::Map;

use super::*;
use crate::ServerSettings;

fn with_tools(stream: bool) -> Request {
    Request { tools: vec![tool("files.read")], ..question(stream) }
}

#[tokio::test]
async fn a_turn_is_one_request_at_any_spelling_of_the_address() {
    let server = Strict::start(json!(["Nine."])).await;
    for path in ["", "/", "/v1", "/v1/", "/v1/messages"] {
        let settings =
            ServerSettings { api_key: Some("sk-ant\n".into()), ..settings(&format!("{}{path}", server.url)) };
        let (reply, pieces) = ask(&AnthropicModel::new(settings).unwrap(), &question(false)).await;
        assert_eq!((reply.unwrap().extra, pieces), (Map::new(), vec!["Nine.".to_owned()]));
    }
    let seen = server.after(5).await;
    let system = json!([{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]);
    let messages = json!([{"role": "user", "content": [text("When do you open?")]}]);
    let body = json!({"model": "small", "max_tokens": 64, "stream": false, "system": system, "messages": messages});
    assert_eq!((seen.bodies, seen.key.as_deref()), (vec![body; 5], Some("sk-ant")));
}

#[tokio::test]
async fn thinking_goes_back_unchanged_and_in_its_place() {
    let redacted = json!({"type": "redacted_thinking", "data": "b3BhcXVl"});
    let calls = [tool_use("toolu_1", "files_read", json!({"path": "é"})), tool_use("toolu_2", "files_read", json!({}))];
    let blocks = json!([thought("Look it up.\n"), text("One "), calls[0], redacted, text("momént."), calls[1]]);
    for stream in [false, true] {
        let server = Strict::start(json!([blocks, "Nine."])).await;
        let (model, mut request) = (model(&server.url), with_tools(stream));
        let (reply, pieces) = ask(&model, &request).await;
        let reply = reply.unwrap();
        assert_eq!((pieces.concat().as_str(), pieces.len() > 1), ("One momént.", stream));
        let called: Vec<_> = reply.calls.iter().map(|call| (call.name.as_str(), call.arguments.clone())).collect();
        assert_eq!(called, [("files.read", Ok(json!({"path": "é"}))), ("files.read", Ok(json!({})))]);
        replay(&mut request, reply);
        assert_eq!(ask(&model, &request).await.0.unwrap().text, "Nine.");
        let mut sent = server.after(2).await.bodies[1]["messages"][1]["content"].clone();
        sent[0]["signature"] = "c2ln".into();
        assert_eq!(sent, blocks);
    }
}

#[tokio::test]
async fn thinking_is_left_out_once_anything_before_it_changes() {
    let changes: [fn(&mut Request, &mut ServerSettings); 5] = [
        |request, _| request.system += " Be kind.",
        |request, _| request.tools.clear(),
        |request, _| request.messages[0] = Message::User("Without its notes.".into()),
        |_, settings| settings.model = "other".into(),
        |request, _| {
            let Message::Assistant { text, .. } = &mut request.messages[1] else { panic!("no reply") };
            text.insert_str(0, "Joined to another. ");
        },
    ];
    for change in changes {
        let step = |id| json!([thought("Hm."), tool_use(id, "files_read", json!({}))]);
        let server = Strict::start(json!([step("a"), step("b"), "Nine."])).await;
        let (mut settings, mut request) = (settings(&server.url), with_tools(true));
        for turn in 0..3 {
            let reply = ask(&AnthropicModel::new(settings.clone()).unwrap(), &request).await.0.unwrap();
            replay(&mut request, reply);
            if turn == 0 {
                change(&mut request, &mut settings);
            }
        }
        let sent = &server.after(3).await.bodies[2]["messages"];
        assert!(!sent[1].to_string().contains("thinking") && sent[3]["content"][0]["thinking"] == "Hm.", "{sent}");
    }
}

#[tokio::test]
async fn every_short_history_makes_a_valid_request() {
    let foreign = json!({"reasoning_content": "Hm.", "extra_content": {"google": {}}}).as_object().unwrap().clone();
    let call = |id: &str, name: &str, arguments| ToolCall {
        id: id.into(),
        name: name.into(),
        arguments,
        extra: foreign.clone(),
    };
    let reply = |text: &str, calls| Message::Assistant { text: text.into(), calls, extra: foreign.clone() };
    let result = |id: &str, content: &str| Message::Tool { call_id: id.into(), content: content.into() };
    let kinds = [
        Message::User("Hi".into()),
        Message::User(" \n".into()),
        reply("Hello", vec![]),
        reply("\n", vec![]),
        reply(" ", vec![call("a", "退款", Ok(json!({"n": 1}))), call("functions.f:0", "", Err("{".into()))]),
        result("a", ""),
        result("functions.f:0", "Done."),
    ];
    let server = Strict::start(json!(["Nine."])).await;
    let model = model(&server.url);
    let either = ToolSpec { parameters: json!({"anyOf": [{"required": ["a"]}]}), ..tool("2.fa") };
    for length in 0..=3 {
        for number in 0..kinds.len().pow(length) {
            let messages = (0..length).map(|at| kinds[number / kinds.len().pow(at) % kinds.len()].clone()).collect();
            let tools = if number % 2 == 0 { vec![] } else { vec![either.clone()] };
            let request = Request { messages, tools, system: " ".into(), temperature: Some(1.7), ..Request::default() };
            let outcome = ask(&model, &request).await.0;
            assert!(outcome.is_ok(), "{outcome:?} for {:?}", request.messages);
        }
    }
    let bodies = server.after(400).await.bodies;
    let forbids = |body: &Value| body["tool_choice"] == json!({"type": "none"});
    let is_gone = |body: &Value| body["tools"][0]["description"] == "Not available.";
    assert!(bodies.len() == 400 && bodies.iter().any(forbids) && bodies.iter().all(|it| forbids(it) == is_gone(it)));
}

#[tokio::test]
async fn each_step_and_each_turn_reads_all_that_has_not_changed_from_the_cache() {
    let calls: Value = (0..15).map(|n| tool_use(&format!("c{n}"), "files_read", json!({}))).collect();
    let server = Strict::start(json!(["One.", calls, "Two.", "Three."])).await;
    let (model, mut request) = (model(&server.url), Request { messages: Vec::new(), ..with_tools(false) });
    let mut charged = Vec::new();
    for turn in 0..4 {
        let at = request.messages.len();
        request.messages.push(Message::User(format!("Notes for turn {turn}. Question {turn}?")));
        while !matches!(request.messages.last(), Some(Message::Assistant { .. })) {
            let reply = ask(&model, &request).await.0.unwrap();
            charged.push(reply.usage.input_tokens);
            replay(&mut request, reply);
        }
        request.messages[at] = Message::User(format!("Question {turn}?"));
    }
    // The tool and the system prompt are two blocks, and the second turn adds thirty for its calls.
    assert_eq!(charged, [3, 5, 35, 37, 39]);
    assert_eq!(server.after(5).await.cached, [0, 2, 5, 4, 36]);
}

#[tokio::test]
#[ignore = "needs WARDROOM_TEST_MODEL_URL, the base URL of a running llama-server"]
async fn a_real_server_answers_streamed_and_not() {
    let url = std::env::var("WARDROOM_TEST_MODEL_URL").expect("set WARDROOM_TEST_MODEL_URL to the server's base URL");
    for stream in [false, true] {
        let messages = vec![Message::User("What is the capital of France?".to_owned())];
        let mut request = Request { messages, temperature: Some(0.0), ..question(stream) };
        let (reply, pieces) = ask(&model(&url), &request).await;
        let reply = reply.unwrap();
        println!("stream: {stream}, pieces: {}, {reply:?}", pieces.len());
        assert!(reply.text.contains("Paris") && reply.finish == Finish::Stop && (pieces.len() > 1) == stream);

        let cut = ask(&model(&url), &Request { max_tokens: 1, ..request.clone() }).await.0.unwrap();
        assert_eq!((cut.finish, cut.usage), (Finish::Length, Usage { output_tokens: 1, ..reply.usage }));

        let call = ToolCall { id: "f:0".into(), name: "look".into(), arguments: Ok(json!({})), extra: Map::new() };
        replay(&mut request, Completion { calls: vec![call], ..reply });
        ask(&model(&url), &request).await.0.unwrap();
    }
}
