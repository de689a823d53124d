use reqwest::StatusCode;
use tokio::net::TcpSocket;

use super::*;

/// The error from a server that always gives `answer`, and the number of requests that it took.
async fn failure(answer: Answer, change: impl FnOnce(&mut ServerSettings)) -> (ModelError, usize) {
    let server = Server::start([answer]).await;
    let mut settings = server.settings();
    change(&mut settings);
    let request = Request { max_tokens: 1, ..question(true) };
    let error = ask(&OpenAiModel::new(settings).unwrap(), &request).await.0.unwrap_err();
    assert!(error.to_string().contains(&server.address), "{error}");
    (error, server.bodies().len())
}

fn transient(error: &ModelError, text: &str) -> bool {
    matches!(error, ModelError::Transient { reason, .. } if reason.contains(text))
}

fn cut_off(error: &ModelError, text: &str) -> bool {
    matches!(error, ModelError::CutOff(reason) if reason.contains(text))
}

fn permanent(error: &ModelError, text: &str) -> bool {
    matches!(error, ModelError::Permanent(reason) if reason.contains(text))
}

fn busy(headers: &[(&'static str, &str)]) -> Failure {
    let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    Failure::from_response(StatusCode::TOO_MANY_REQUESTS, &headers, b"", "/v1/chat/completions")
}

#[tokio::test]
async fn a_fault_before_any_text_is_retried_and_leaves_no_trace() {
    let begun = delta(json!({"reasoning": "Hm.", "tool_calls": [{"id": "a", "function": {"name": "f"}}]}));
    let faults = [408, 409, 429, 500, 503].map(|status| Answer::error(status, &[], "not now")).into_iter().chain([
        Answer::error(403, &["x-should-retry: true"], "not now"),
        Answer::nothing(Then::Drop),
        Answer::ok(""),
        Answer::ok(&begun),
        Answer::ok(&begun).then(Then::Drop),
        Answer::ok(&event(json!({"error": {"message": "overloaded"}}))),
    ]);
    futures::future::join_all(faults.map(async |fault| {
        let server = Server::start([fault, Answer::say("Nine.")]).await;
        let reply = ask(&server.model(), &question(true)).await.0.unwrap();
        assert_eq!((reply.text.as_str(), reply.calls.len(), reply.extra.len()), ("Nine.", 0, 0));
        assert_eq!(server.bodies().len(), 2);
    }))
    .await;
}

#[tokio::test]
async fn retries_are_bounded() {
    let (error, requests) = failure(Answer::error(503, &[], "Loading model"), |_| ()).await;
    assert!(transient(&error, "503 Service Unavailable: Loading model (tried 4 times)"), "{error}");
    assert_eq!(requests, 4);
}

#[tokio::test]
async fn a_stream_that_dies_after_giving_text_fails_and_is_not_retried() {
    for then in [Then::End, Then::Drop] {
        let server = Server::start([Answer::ok(&words("We open")).then(then)]).await;
        let (result, pieces) = ask(&server.model(), &question(true)).await;
        assert!(matches!(result, Err(ModelError::CutOff(_))), "{result:?}");
        assert_eq!((pieces.concat().as_str(), server.bodies().len()), ("We open", 1));
    }
}

#[tokio::test]
async fn a_finished_reply_survives_what_the_connection_does_next() {
    for (end, then) in [(finish("stop"), Then::Drop), (finish("stop"), Then::Hang), (DONE.to_owned(), Then::Hang)] {
        let server = Server::start([Answer::ok(&(words("Nine.") + &end)).then(then)]).await;
        assert_eq!(ask(&server.model(), &question(true)).await.0.unwrap().text, "Nine.");
    }
}

#[tokio::test]
async fn what_waiting_cannot_mend_is_reported_at_once() {
    let quota = r#"{"error": {"message": "Pay up.", "type": "insufficient_quota"}}"#;
    for (answer, text) in [
        (Answer::error(400, &[], "max_tokens is too large"), "400 Bad Request: max_tokens is too large"),
        (Answer::error(401, &[], "Bad key."), "Bad key; check the model's `api_key`"),
        (Answer::new(404, &[], r#"{"error": "no such model"}"#), "no such model; check `model`"),
        (Answer::new(429, &["retry-after: 1"], quota), "quota is spent"),
        (Answer::error(500, &["x-should-retry: false"], "broken"), "broken"),
        (Answer::new(307, &["location: /elsewhere"], ""), "/elsewhere; redirects are not followed"),
    ] {
        let (error, requests) = failure(answer, |_| ()).await;
        assert!(permanent(&error, text) && requests == 1, "{error} after {requests} requests");
    }
}

#[tokio::test]
async fn a_long_wait_is_handed_to_the_caller_at_once() {
    let (error, requests) = failure(Answer::error(429, &["retry-after: 600"], "slow down"), |_| ()).await;
    assert!(matches!(error, ModelError::Transient { retry_after: Some(wait), .. } if wait.as_secs() == 600));
    assert_eq!(requests, 1);
}

#[test]
fn the_wait_is_read_in_each_of_its_forms() {
    let wait = |headers| busy(headers).retry_after.map(|wait| wait.as_millis());
    assert_eq!(wait(&[("retry-after", "2")]), Some(2000));
    assert_eq!(wait(&[("retry-after", "0.5")]), Some(500));
    assert_eq!(wait(&[("retry-after", "2"), ("retry-after-ms", "1250")]), Some(1250));
    let dates = [("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), ("date", "Sun, 06 Nov 1994 08:49:30 GMT")];
    assert_eq!([wait(&dates), wait(&dates[..1])], [Some(7000), Some(0)]);
    assert_eq!(wait(&[("retry-after", "1e999")]), Some(86_400_000));
    for nonsense in ["-1", "NaN", "soon", ""] {
        assert_eq!(busy(&[("retry-after", nonsense)]).retry_after, None);
    }
}

#[test]
fn pauses_double_and_are_never_shorter_than_the_server_asks() {
    for (attempts, range) in [(1, 125..=250), (2, 250..=500), (3, 500..=1000)] {
        assert!(range.contains(&pause_after(attempts, &busy(&[])).unwrap().as_millis()));
    }
    assert!((3000..=3125).contains(&pause_after(1, &busy(&[("retry-after", "3")])).unwrap().as_millis()));
}

#[tokio::test]
async fn a_404_hints_at_a_missing_v1() {
    let (error, _) = failure(Answer::new(404, &[], ""), |s| s.base_url = s.base_url.replace("/v1", "")).await;
    assert!(permanent(&error, "404 Not Found; `base_url` usually ends in /v1"), "{error}");
}

#[tokio::test]
async fn a_web_page_is_cut_short() {
    let text = "<p>Blocked\u{1b}\n 禁止</p>".repeat(9000);
    let (error, _) = failure(Answer::new(403, &[], &format!("<html><title>No entry</title>{text}")), |_| ()).await;
    assert!(permanent(&error, "403 Forbidden: No entry;"), "{error}");
    let (error, _) = failure(Answer::new(403, &[], &text), |_| ()).await;
    assert!(permanent(&error, ": Blocked 禁止 Blocked") && error.to_string().chars().count() < 600, "{error}");
}

#[tokio::test]
async fn an_echoed_key_is_hidden() {
    const KEY: &str = "sk-Zq81LmPw07/Zq55RtYu42";
    for answer in [
        Answer::error(401, &[], &format!("Incorrect key {KEY}")),
        Answer::error(401, &[], &format!("{} {KEY}", "x".repeat(390))),
        Answer::new(302, &[&format!("location: /login?token={}", KEY.replace('/', "%2F"))], ""),
        Answer::ok(&(words("a") + &event(json!({"error": KEY})))),
        Answer::ok(&format!("Bearer {KEY}")),
    ] {
        let error = failure(answer, |s| s.api_key = Some(KEY.to_owned())).await.0.to_string();
        assert!(error.contains("[hidden]") && !error.contains("Zq"), "{error}");
    }
    let (error, _) = failure(Answer::error(401, &[], "x has expired"), |s| s.api_key = Some("x".to_owned())).await;
    assert!(permanent(&error, "[hidden] has expired"), "{error}");
}

#[tokio::test]
async fn a_refused_connection_names_the_host_and_the_cause() {
    // A socket that is bound but not listening refuses connections, and keeps its port from other tests.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let model = OpenAiModel::new(settings(&format!("http://{address}/v1"))).unwrap();
    let error = ask(&model, &question(false)).await.0.unwrap_err();
    for text in [&format!("{address} cannot be reached"), "refused", "tried 4 times"] {
        assert!(transient(&error, text), "{error}");
    }
}

#[tokio::test]
async fn https_to_a_plain_server_says_so() {
    let (error, _) = failure(Answer::say("Nine."), |s| s.base_url = s.base_url.replace("http", "https")).await;
    assert!(permanent(&error, "does not speak TLS"), "{error}");
}

#[tokio::test]
async fn a_silent_server_is_given_up_on() {
    for answer in [Answer::nothing(Then::Hang), Answer::ok(&words("We")).then(Then::Hang)] {
        let (error, requests) = failure(answer, |s| s.timeout = Duration::from_millis(300)).await;
        assert!(cut_off(&error, "was silent for 300ms") && requests <= 1, "{error} after {requests} requests");
    }
}

#[tokio::test]
async fn a_server_that_trickles_for_ever_is_cut_off() {
    let (error, _) = failure(Answer::ok("").then(Then::Trickle), |s| s.timeout = Duration::from_secs(1)).await;
    assert!(cut_off(&error, "had not finished its reply after 4.5s"), "{error}");
}

#[tokio::test]
async fn a_prompt_that_does_not_fit_is_told_apart_and_not_sent_again() {
    let llama = json!({"error": {"code": 400, "message": "Too much.", "type": "exceed_context_size_error"}});
    let openai = json!({"error": {"message": "Too much.", "code": "context_length_exceeded"}});
    let vllm = json!({"object": "error", "message": "This model's maximum context length is 2048 tokens."});
    for answer in [
        Answer::new(400, &[], &llama.to_string()),
        Answer::new(400, &[], &openai.to_string()),
        Answer::new(400, &[], &vllm.to_string()),
        Answer::error(500, &[], "Context size has been exceeded."),
        Answer::ok(&event(llama)),
    ] {
        let (error, requests) = failure(answer, |_| ()).await;
        assert!(matches!(&error, ModelError::TooLong(why) if why.contains("`context_tokens`")), "{error:?}");
        assert_eq!(requests, 1);
    }
}

#[tokio::test]
async fn a_stream_that_nobody_asked_for_is_retried_when_it_dies() {
    let whole = Answer::ok(&(words("At ") + &words("nine.") + DONE));
    let server = Server::start([Answer::ok(&words("We open")).then(Then::Drop), whole]).await;
    let (result, pieces) = ask(&server.model(), &question(false)).await;
    assert_eq!((result.unwrap().text, pieces), ("At nine.".to_owned(), vec!["At nine.".to_owned()]));
}
