use futures::future::join_all;

use super::*;

#[tokio::test]
async fn a_turn_is_one_request_with_nothing_needless_in_it() {
    let server = Server::start([Answer::say("Nine.")]).await;
    assert_eq!(ask(&server.model(), &question(false)).await.0.unwrap().text, "Nine.");
    let messages =
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "When do you open?"}]);
    assert_eq!(server.bodies(), [json!({"model": "small", "stream": false, "messages": messages, "max_tokens": 64})]);
    let head = &server.seen.borrow().heads[0];
    assert!(head.contains("user-agent: wardroom/") && !head.contains("authorization"), "{head}");
}

#[tokio::test]
async fn a_server_may_answer_the_other_way_than_asked() {
    let server = Server::start([Answer::say("At nine."), Answer::ok(&(words("At ") + &words("nine.") + DONE))]).await;
    let model = server.model();
    assert_eq!(ask(&model, &question(true)).await.1, ["At nine."]);
    assert_eq!(ask(&model, &question(false)).await.1, ["At nine."]);
    let asked = server.bodies().into_iter().map(|body| json!([body["stream"], body["stream_options"]]));
    assert_eq!(asked.collect::<Value>(), json!([[true, {"include_usage": true}], [false, null]]));
}

#[tokio::test]
async fn a_tool_is_offered_under_a_legal_name_and_called_under_its_own() {
    let call = json!({"id": "a", "function": {"name": "files_read", "arguments": "{}"}});
    let server = Server::start([Answer::ok(&document(json!({"tool_calls": [call]})))]).await;
    let tools = vec![ToolSpec { parameters: Value::Null, ..tool("files.read") }];
    let reply = ask(&server.model(), &Request { tools, ..question(false) }).await.0.unwrap();
    assert_eq!(reply.calls[0].name, "files.read");
    let parameters = json!({"type": "object", "properties": {}});
    let function = json!({"name": "files_read", "description": "A tool.", "parameters": parameters});
    assert_eq!(server.bodies()[0]["tools"], json!([{"type": "function", "function": function}]));
}

#[tokio::test]
async fn every_spelling_of_the_address_reaches_the_same_place() {
    let server = Server::start([Answer::say("Nine.")]).await;
    for (path, query) in [("/v1", ""), ("/v1/", ""), ("/v1/chat/completions/", ""), ("/v1/", "?api-version=2")] {
        let mut settings = settings(&format!("http://{}{path}{query}", server.address));
        settings.api_key = Some("sk-from-a-file\n".to_owned());
        ask(&OpenAiModel::new(settings).unwrap(), &question(false)).await.0.unwrap();
        let head = server.seen.borrow().heads.last().unwrap().clone();
        assert!(head.starts_with(&format!("POST /v1/chat/completions{query} ")), "{head}");
        assert!(head.contains("authorization: Bearer sk-from-a-file\r\n"), "{head}");
    }
}

#[test]
fn bad_settings_are_refused_by_name_and_show_no_secret() {
    let good = || ServerSettings { api_key: Some("hunter2".to_owned()), ..settings("http://127.0.0.1:1/v1") };
    for (settings, name) in [
        (settings("localhost:8080/v1"), "`base_url`"),
        (settings(""), "`base_url`"),
        (settings("http://me:hunter2@127.0.0.1/v1"), "`base_url`"),
        (ServerSettings { api_key: Some("hunter2\nmore".to_owned()), ..good() }, "`api_key`"),
        (ServerSettings { concurrency: 0, ..good() }, "`concurrency`"),
        (ServerSettings { timeout: Duration::ZERO, ..good() }, "`timeout`"),
    ] {
        let error = OpenAiModel::new(settings).unwrap_err().to_string();
        assert!(error.contains(name) && !error.contains("hunter2"), "{error}");
    }
    assert!(!format!("{:?}", OpenAiModel::new(good()).unwrap()).contains("hunter2"));
}

#[tokio::test]
async fn the_largest_settings_work() {
    let server = Server::start([Answer::say("Nine.")]).await;
    let settings = ServerSettings { timeout: Duration::MAX, concurrency: usize::MAX, ..server.settings() };
    let request = Request { max_tokens: u32::MAX, ..question(false) };
    assert_eq!(ask(&OpenAiModel::new(settings).unwrap(), &request).await.0.unwrap().text, "Nine.");
}

#[tokio::test]
async fn refused_parameters_are_given_up_once_and_remembered() {
    let extra = json!({"detail": [{"loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}]});
    let server = Server::start([
        Answer::error(400, &[], "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        Answer::new(422, &[], &extra.to_string()),
        Answer::new(400, &[], r#"{"error": {"message": "Unsupported value.", "param": "temperature"}}"#),
        Answer::say("Nine."),
    ])
    .await;
    let (model, request) = (server.model(), Request { temperature: Some(0.2), ..question(true) });
    for _ in 0..2 {
        ask(&model, &request).await.0.unwrap();
    }
    let bodies = server.bodies();
    assert_eq!((bodies.len(), &bodies[0]["temperature"]), (5, &json!(0.2)));
    let messages = &bodies[0]["messages"];
    assert_eq!(bodies[4], json!({"model": "small", "stream": true, "messages": messages, "max_completion_tokens": 64}));
}

#[tokio::test]
async fn a_change_that_did_not_help_is_forgotten() {
    let server = Server::start([Answer::error(400, &[], "unknown trouble near max_tokens")]).await;
    let model = server.model();
    for _ in 0..2 {
        assert!(matches!(ask(&model, &question(false)).await.0, Err(ModelError::Permanent(_))));
    }
    let has_limit: Vec<bool> = server.bodies().iter().map(|body| body["max_tokens"] == 64).collect();
    assert_eq!(has_limit, [true, false, true, false]);
}

#[tokio::test]
async fn dropping_a_call_closes_its_connection_and_frees_its_place() {
    for answer in [Answer::nothing(Then::Hang), Answer::ok(&words("We")).then(Then::Hang)] {
        let server = Server::start([answer, Answer::say("Nine.")]).await;
        let model = OpenAiModel::new(ServerSettings { concurrency: 1, ..server.settings() }).unwrap();
        let request = question(true);
        tokio::select! {
            (result, _) = ask(&model, &request) => panic!("the server never finished, yet: {result:?}"),
            () = async { server.until(|seen| seen.bodies.len() == 1).await; sleep(BODY_END_WAIT).await } => {}
        }
        server.until(|seen| seen.abandoned == 1).await;
        assert_eq!(ask(&model, &request).await.1, ["Nine."]);
    }
}

#[tokio::test]
async fn calls_over_the_limit_wait_their_turn_in_order() {
    // Without the limit, the others would overtake the first while it pauses.
    let server = Server::start([Answer::error(503, &[], "warming up"), Answer::say("Nine.")]).await;
    let model = OpenAiModel::new(ServerSettings { concurrency: 1, ..server.settings() }).unwrap();
    let requests = [1, 2, 3, 4].map(|max_tokens| Request { max_tokens, ..question(false) });
    let replies = join_all(requests.iter().map(|request| ask(&model, request))).await;
    assert!(replies.iter().all(|(reply, _)| reply.is_ok()));
    let order: Value = server.bodies().iter().map(|body| body["max_tokens"].clone()).collect();
    assert_eq!(order, json!([1, 1, 2, 3, 4]));
}

#[tokio::test]
async fn the_wait_for_a_turn_is_bounded() {
    let server = Server::start([Answer::say("Nine.")]).await;
    let settings = ServerSettings { concurrency: 1, timeout: Duration::from_millis(20), ..server.settings() };
    let model = OpenAiModel::new(settings).unwrap();
    let _other_call = model.remote.turns.acquire().await.unwrap();
    let error = ask(&model, &question(false)).await.0.unwrap_err();
    assert!(matches!(&error, ModelError::Transient { reason, .. } if reason.contains("`concurrency`")), "{error}");
    assert!(server.bodies().is_empty());
}
