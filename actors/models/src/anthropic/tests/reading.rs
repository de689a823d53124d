use super::*;
use crate::anthropic::reply::ReplyReader;
use crate::remote::Reader;
use crate::remote::failure::{Failure, Remedy};

fn read_pieces<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Completion, Failure> {
    let (mut reader, mut given, request) = (ReplyReader::default(), String::new(), question(true));
    for piece in pieces {
        reader.push(piece, &mut |text| given += text)?;
    }
    reader.end(&mut |text| given += text)?;
    let reply = reader.into_completion(&Prompt::new("small", String::new(), &request, Dialect::default()));
    assert_eq!(given, reply.text);
    Ok(reply)
}

fn read(body: &str) -> Result<Completion, Failure> {
    read_pieces([body.as_bytes()])
}

#[test]
fn a_stream_reads_as_its_message_does_however_it_is_split() {
    let unknown = json!({"type": "invented_later", "size": 3});
    let message =
        message(json!([thought("Hm"), unknown, text("九点 🚲"), tool_use("a", "f", json!({"n": 1}))]), "tool_use");
    let (whole, stream) = (read(&message.to_string()).unwrap(), streamed(&message));
    assert_eq!((whole.text.as_str(), whole.calls[0].arguments.clone()), ("九点 🚲", Ok(json!({"n": 1}))));
    assert_eq!(whole.usage, Usage { input_tokens: 543, output_tokens: 7 });
    for size in [1, 2, 7, 100, stream.len()] {
        assert_eq!(read_pieces(stream.as_bytes().chunks(size)).unwrap(), whole);
    }
    assert_eq!(read(&format!("event: new\ndata: ?\n\n{}", stream.replace('\n', "\r\n"))).unwrap(), whole);
}

#[test]
fn a_stream_that_stops_before_its_stop_reason_is_never_a_reply() {
    let stream = streamed(&message(json!([text("At nine.")]), "end_turn"));
    let end = stream.find("\n\nevent: message_stop").unwrap();
    assert!((0..end).all(|at| read(&stream[..at]).is_err()));
    assert_eq!(read(&stream[..end]).unwrap().text, "At nine.");
}

#[test]
fn each_stop_reason_decides_which_calls_may_run() {
    let calls = json!([tool_use("a", "f", json!({})), tool_use("b", "f", json!({}))]);
    for (reason, finish, runs) in [
        ("end_turn", Finish::Stop, [true, true]),
        ("stop_sequence", Finish::Stop, [true, true]),
        ("tool_use", Finish::Stop, [true, true]),
        ("max_tokens", Finish::Length, [true, false]),
        ("model_context_window_exceeded", Finish::Length, [true, false]),
        ("pause_turn", Finish::Length, [true, false]),
        ("refusal", Finish::Filtered, [false, false]),
    ] {
        let reply = read(&streamed(&message(calls.clone(), reason))).unwrap();
        assert_eq!((reply.finish, [0, 1].map(|at| reply.calls[at].arguments.is_ok())), (finish, runs), "{reason}");
    }
    let remedy = |content, reason| read(&message(content, reason).to_string()).unwrap_err().remedy;
    assert_eq!(remedy(calls, "schema_enforcement_failed"), Remedy::Retry);
    assert_eq!(remedy(json!([thought("Hm")]), "model_context_window_exceeded"), Remedy::Shorten);
}

#[test]
fn input_that_is_no_object_does_not_run_and_ids_are_made_unique() {
    let calls =
        json!([tool_use("a", "f", json!("{\"n\": ")), tool_use("a", "f", json!([1])), tool_use("", "f", json!({}))]);
    let calls = read(&streamed(&message(calls, "tool_use"))).unwrap().calls;
    let arguments: Vec<_> = calls.iter().map(|call| call.arguments.clone()).collect();
    assert_eq!(arguments, [Err("{\"n\": ".to_owned()), Err("[1]".to_owned()), Ok(json!({}))]);
    assert_eq!(calls.iter().map(|call| call.id.len()).collect::<Vec<_>>(), [1, 9, 9]);
}

#[test]
fn usage_that_is_not_given_is_estimated() {
    let message = json!({"content": [text("We open at nine in the morning.")], "stop_reason": "end_turn"});
    for body in [message.to_string(), streamed(&message)] {
        let usage = read(&body).unwrap().usage;
        assert!(usage.input_tokens > 10 && usage.output_tokens >= 7, "{usage:?}");
    }
}

#[test]
fn another_protocol_or_too_much_is_refused_by_name() {
    let completion = json!({"choices": [{"delta": {"content": "Hi"}}]});
    for body in [completion.to_string(), format!("data: {completion}\n\n"), "<title>Sign in</title>".to_owned()] {
        let failure = read(&body).unwrap_err();
        assert!(failure.remedy == Remedy::None && failure.hint.is_some_and(|it| it.contains("`provider`")), "{body}");
    }
    let many: Value = (0..129).map(|n| tool_use(&n.to_string(), "f", json!({}))).collect();
    assert!(read(&streamed(&message(many, "tool_use"))).unwrap_err().what.contains("128 tool calls"));
    let delta = json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": "x".repeat(1 << 20)}});
    assert!(read(&format!("data: {delta}\n\n").repeat(5)).unwrap_err().what.contains("too large"));
}
