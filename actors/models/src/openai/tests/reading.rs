use super::*;
use crate::remote::body::REPLY_BYTES_MAX;
use crate::tokens::estimate_tokens;

#[test]
fn a_stream_parses_the_same_at_every_split() {
    let stream = [
        "\u{feff}: thinking\n\n".to_owned(),
        delta(json!({"role": "assistant", "content": null, "reasoning_content": "Café"})),
        words("九点开门 "),
        words("🚲"),
        delta(json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "book", "arguments": "{\"who\":"}}]})),
        delta(json!({"tool_calls": [{"index": 0, "function": {"arguments": "\"梅\"}"}}]})),
        finish("tool_calls"),
        event(json!({"choices": [], "usage": {"prompt_tokens": 21, "completion_tokens": 8}})),
        DONE.to_owned(),
    ];
    for ending in ["\n", "\r\n", "\r"] {
        let reply = read_at_every_split(stream.concat().replace('\n', ending).as_bytes());
        assert_eq!(reply.text, "九点开门 🚲");
        let arguments = Ok(json!({"who": "梅"}));
        assert_eq!(reply.calls, [ToolCall { id: "a".into(), name: "book".into(), arguments, extra: <_>::default() }]);
        assert_eq!(Value::from(reply.extra), json!({"reasoning_content": "Café"}));
        assert_eq!((reply.finish, reply.usage), (Finish::Stop, Usage { input_tokens: 21, output_tokens: 8 }));
    }
}

#[test]
fn a_document_after_keep_alive_lines_parses_the_same_at_every_split() {
    let body = format!("\n\n  \n{}", document(json!({"content": "九点"})));
    assert_eq!(read_at_every_split(body.as_bytes()).text, "九点");
}

#[test]
fn no_stream_cut_before_its_finish_reason_passes_for_a_reply() {
    let stream = words("We open") + &words(" at nine.") + finish("stop").trim_end();
    for at in 0..stream.len() {
        assert!(read(&stream[..at]).is_err(), "cut at {at}");
    }
    assert_eq!(read(&stream).unwrap().text, "We open at nine.");
    assert_eq!(read(&words("We open")).unwrap_err().remedy, Remedy::Retry);
    assert_eq!(read(&document(json!({"content": "We open"}))[..40]).unwrap_err().remedy, Remedy::Retry);
}

#[test]
fn done_ends_a_stream_that_has_no_finish_reason() {
    for end in [DONE, "data:[DONE]", &format!("{DONE}data: noise\n\n")] {
        let reply = read(&(words("Nine.") + end)).unwrap();
        assert_eq!((reply.text.as_str(), reply.finish), ("Nine.", Finish::Stop));
    }
    assert_eq!(read(DONE).unwrap_err().what, "sent an empty reply");
}

#[test]
fn finish_reasons_are_told_apart() {
    let reason = |reason| read(&(words("a") + &finish(reason))).ok().map(|reply| reply.finish);
    let expected = [Some(Finish::Stop), Some(Finish::Length), Some(Finish::Filtered), None, None, None];
    assert_eq!(["eos", "length", "content_filter", "", "error", "abort"].map(reason), expected);
    assert_eq!(read(&(finish("length") + &finish("stop"))).unwrap().finish, Finish::Length);
}

#[test]
fn an_error_inside_a_successful_response_is_an_error() {
    for (error, remedy) in [
        (event(json!({"error": {"message": "no room", "code": 503}})), Remedy::Retry),
        (event(json!({"error": {"message": "no room", "code": "400"}})), Remedy::Reword),
        (event(json!({"error": {"message": "no room", "code": "insufficient_quota"}})), Remedy::None),
        (event(json!({"error": "no room"})), Remedy::Retry),
        (event(json!({"object": "error", "message": "no room", "code": 404})), Remedy::None),
        (event(json!({"choices": [{"error": {"message": "no room"}}]})), Remedy::Retry),
        ("event: error\ndata: no room\n\n".to_owned(), Remedy::Retry),
        ("data: no room\n\n".to_owned(), Remedy::Retry),
    ] {
        let failure = read(&(words("We") + &error + DONE)).unwrap_err();
        assert_eq!((failure.said.as_str(), failure.remedy), ("no room", remedy), "{error}");
    }
    assert_eq!(read(r#"[{"error": {"message": "no room"}}]"#).unwrap_err().said, "no room");
}

#[test]
fn a_body_that_is_no_completion_is_quoted() {
    for (body, said) in [("<html><title>Sign in</title></html>", "Sign in"), ("OK", "OK"), ("{\"up\":1}", "{\"up\":1}")]
    {
        let failure = read(body).unwrap_err();
        assert_eq!((failure.said.as_str(), failure.remedy), (said, Remedy::None));
    }
}

#[test]
fn nulls_and_pings_are_passed_over() {
    let nulls = json!({"content": null, "refusal": null, "tool_calls": null, "reasoning": null, "extra_content": null});
    let stream = [
        event(json!({"choices": null, "usage": null, "error": null})),
        event(json!({"choices": [{"delta": null}]})),
        "event: ping\ndata: alive\n\ndata:\n\n".to_owned(),
        delta(nulls),
        delta(json!({"content": "Nine.", "tool_calls": [null, {}]})),
        finish("stop"),
    ];
    let reply = read(&stream.concat()).unwrap();
    assert_eq!((reply.text.as_str(), reply.calls.len(), reply.extra.len()), ("Nine.", 0, 0));
}

#[test]
fn content_in_parts_gives_only_its_text() {
    let parts = json!([{"type": "thinking", "text": "Hm."}, {"type": "text", "text": "At "}, "nine."]);
    assert_eq!(read(&document(json!({"content": parts}))).unwrap().text, "At nine.");
    assert_eq!(read(&(delta(json!({"content": parts})) + DONE)).unwrap().text, "At nine.");
}

#[test]
fn a_choice_with_both_a_delta_and_a_message_is_read_once() {
    let both = |delta| json!({"choices": [{"delta": {"content": delta}, "message": {"content": "At nine."}}]});
    assert_eq!(read(&both("").to_string()).unwrap().text, "At nine.");
    assert_eq!(read(&(words("At ") + &event(both("nine.")) + DONE)).unwrap().text, "At nine.");
}

#[test]
fn a_refusal_is_the_text_of_a_filtered_reply() {
    for message in [json!({"refusal": "No."}), json!({"content": [{"type": "refusal", "refusal": "No."}]})] {
        let reply = read(&document(message)).unwrap();
        assert_eq!((reply.text.as_str(), reply.finish), ("No.", Finish::Filtered));
    }
}

#[test]
fn usage_that_is_missing_or_zero_is_estimated() {
    let usage = |usage| read(&(words("At nine.") + &event(json!({"usage": usage})) + DONE)).unwrap().usage;
    let estimate = usage(Value::Null);
    assert!(estimate.input_tokens > estimate_tokens("Be brief.When do you open?"));
    assert_eq!(estimate.output_tokens, estimate_tokens("At nine."));
    assert_eq!(usage(json!({"prompt_tokens": 0, "completion_tokens": 0})), estimate);
    assert_eq!(usage(json!({"prompt_tokens": 900})), Usage { input_tokens: 900, ..estimate });
}

#[test]
fn reasoning_that_is_only_in_the_total_counts_as_output() {
    let usage = event(json!({"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}}));
    assert_eq!(read(&(words("a") + &usage + DONE)).unwrap().usage, Usage { input_tokens: 10, output_tokens: 105 });
}

#[test]
fn a_reply_too_large_is_refused_wherever_its_bulk_is() {
    let third = "x".repeat(REPLY_BYTES_MAX / 3 + 1);
    let stream = [
        words(&third),
        delta(json!({"reasoning": third})),
        delta(json!({"tool_calls": [{"function": {"arguments": third}}]})),
        DONE.to_owned(),
    ];
    for body in [stream.concat(), document(json!({"content": third.repeat(3)}))] {
        assert_eq!(read(&body).unwrap_err().what, "sent a reply too large to keep");
    }
}

#[test]
fn a_leading_think_block_is_no_part_of_the_reply_however_it_is_split() {
    for (content, text) in [
        ("\n<think>九 < 10</th</think>\n\nNine. ", "Nine. "),
        ("<think></think>Say </think>.", "Say </think>."),
        ("<think>Cut off", ""),
        (" Use <think>a</think>.", " Use <think>a</think>."),
        (" <thing>", " <thing>"),
        ("<thi", "<thi"),
    ] {
        assert_eq!(read(&document(json!({"content": content}))).unwrap().text, text);
        let singly: String = content.chars().map(|c| words(&c.to_string())).collect();
        assert_eq!(read(&(singly + DONE)).unwrap().text, text);
        for (at, _) in content.char_indices() {
            let stream = words(&content[..at]) + &words(&content[at..]) + &finish("stop");
            assert_eq!(read(&stream).unwrap().text, text, "split at {at}");
        }
    }
    let reply = read(&document(json!({"content": "<think>Let me see.</think>Nine."}))).unwrap();
    assert_eq!(reply.usage.output_tokens, estimate_tokens("Let me see.") + estimate_tokens("Nine."));
}

#[test]
fn a_byte_that_is_not_utf8_is_tolerated_streamed_or_not() {
    for body in [document(json!({"content": "Caf#."})), words("Caf#.") + DONE] {
        let bytes: Vec<u8> = body.bytes().map(|byte| if byte == b'#' { 0xe9 } else { byte }).collect();
        assert_eq!(read_at_every_split(&bytes).text, "Caf\u{fffd}.");
    }
}
