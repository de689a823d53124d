use super::*;
use crate::remote::body::CALLS_MAX;

fn fragment(index: Option<u64>, id: &str, name: &str, arguments: impl Into<Value>) -> String {
    let function = json!({"name": name, "arguments": arguments.into()});
    delta(json!({"tool_calls": [{"index": index, "id": id, "function": function}]}))
}

/// Each call as `name arguments`, with `!` before arguments that must not run.
fn calls(fragments: &[String], reason: &str) -> Vec<String> {
    let calls = read(&(fragments.concat() + &finish(reason))).unwrap().calls;
    for (at, call) in calls.iter().enumerate() {
        assert!(!call.id.is_empty() && calls[..at].iter().all(|earlier| earlier.id != call.id), "{calls:?}");
    }
    let show = |call: ToolCall| match call.arguments {
        Ok(arguments) => format!("{} {arguments}", call.name),
        Err(raw) => format!("{} !{raw}", call.name),
    };
    calls.into_iter().map(show).collect()
}

fn body_of(request: &Request) -> Value {
    request::body("small", "here", request, &ToolNames::new(request), Dialect::default())
}

fn replay(reply: Completion) -> Message {
    Message::Assistant { text: reply.text, calls: reply.calls, extra: reply.extra }
}

#[test]
fn two_calls_stay_apart_whatever_their_indexes_ids_and_names() {
    for indexes in [[Some(0), Some(1)], [Some(0), Some(0)], [None, None]] {
        for ids in [["a", "b"], ["a", "a"], ["", ""]] {
            for names in [["f", "g"], ["f", "f"]] {
                for repeats in [false, true] {
                    let again = |text| if repeats { text } else { "" };
                    let fragments = [0, 1].map(|n| {
                        let more = |arguments: &str| fragment(indexes[n], again(ids[n]), again(names[n]), arguments);
                        let head = fragment(indexes[n], ids[n], names[n], "");
                        head + &more("{\"n\":") + &more(&format!("{{\"m\":{n}}}}}")) + &more("")
                    });
                    let expected = [0, 1].map(|n| format!("{} {{\"n\":{{\"m\":{n}}}}}", names[n]));
                    assert_eq!(calls(&fragments, "stop"), expected, "{fragments:#?}");
                }
            }
        }
    }
}

#[test]
fn interleaved_calls_are_sorted_by_index_or_else_by_id() {
    for [first, second] in [[(Some(0), ""), (Some(1), "")], [(None, "a"), (None, "b")]] {
        let fragments = [(first, "f", "{\"a\""), (second, "g", "{\"b\""), (first, "", ":1}"), (second, "", ":2}")]
            .map(|((index, id), name, arguments)| fragment(index, id, name, arguments));
        assert_eq!(calls(&fragments, "tool_calls"), ["f {\"a\":1}", "g {\"b\":2}"]);
    }
}

#[test]
fn one_call_stays_one_however_oddly_it_is_sent() {
    for fragments in [
        [("a", "f", "{\"a\""), ("b", "", ":1}")],
        [("a", "", "{\"a\""), ("", "f", ":1}")],
        [("a", "f", "{}"), ("", "", "{\"a\":1}")],
        [("a", "f", "{\"a\":1}"), ("a", "f", "{\"a\": 1}")],
    ] {
        let fragments = fragments.map(|(id, name, arguments)| fragment(Some(0), id, name, arguments));
        assert_eq!(calls(&fragments, "tool_calls"), ["f {\"a\":1}"], "{fragments:#?}");
    }
}

#[test]
fn arguments_may_be_an_object_or_absent() {
    let fragments = [fragment(None, "", "f", json!({"a": 1})), fragment(None, "", "g", Value::Null)];
    assert_eq!(calls(&fragments, "stop"), ["f {\"a\":1}", "g {}"]);
}

#[test]
fn equal_calls_in_a_document_are_all_kept() {
    let call = json!({"id": "a", "function": {"name": "f", "arguments": {"a": 1}}});
    let calls = read(&document(json!({"tool_calls": [call, call]}))).unwrap().calls;
    assert_eq!((calls.len(), calls[0].id.as_str(), calls[1].id.len()), (2, "a", 9));
}

#[test]
fn a_call_with_bad_json_or_no_name_must_not_run() {
    for raw in ["{'a': 1}", "{\"a\":", "[1]", "\"a\"", "{} {}"] {
        assert_eq!(calls(&[fragment(Some(0), "a", "f", raw)], "tool_calls"), [format!("f !{raw}")]);
    }
    assert_eq!(calls(&[fragment(Some(0), "a", "", "{}")], "tool_calls"), [" !{}"]);
}

#[test]
fn a_call_that_was_cut_off_must_not_run_even_if_it_parses() {
    for reason in ["length", "content_filter"] {
        for raw in ["", "{\"a\":", "{\"a\":1}"] {
            let fragments = [fragment(Some(0), "a", "f", "{}"), fragment(Some(1), "b", "g", raw)];
            assert_eq!(calls(&fragments, reason), ["f {}".to_owned(), format!("g !{raw}")]);
        }
    }
}

#[test]
fn too_many_calls_are_refused() {
    let stream: String = (0..=CALLS_MAX as u64).map(|index| fragment(Some(index), "", "f", "{}")).collect();
    assert!(read(&(stream + DONE)).unwrap_err().what.contains("more than 128 tool calls"));
}

#[test]
fn a_broken_call_is_replayed_as_a_valid_one() {
    let mut request = question(false);
    request.messages.push(replay(read(&(fragment(None, "a", "", "{\"a\":") + &finish("length"))).unwrap()));
    let call = json!({"id": "a", "type": "function", "function": {"name": "_", "arguments": "{}"}});
    assert_eq!(body_of(&request)["messages"][2], json!({"role": "assistant", "content": null, "tool_calls": [call]}));
}

#[test]
fn reasoning_and_signatures_go_back_unchanged() {
    let signature = json!({"google": {"thought_signature": "c2ln"}});
    let stream = [
        delta(json!({"reasoning": "Look ", "reasoning_content": "Look ", "extra_content": {"google": {"a": 1}}})),
        delta(json!({"reasoning": "it up.\n", "reasoning_content": "it up.\n", "extra_content": {"google": {"b": 2}}})),
        fragment(Some(0), "a", "f", "{}"),
        delta(json!({"tool_calls": [{"index": 0, "extra_content": signature}]})),
        finish("tool_calls"),
    ];
    let mut reply = read(&stream.concat()).unwrap();
    reply.extra.insert("from_another_provider".to_owned(), true.into());
    let request = Request { messages: vec![replay(reply)], ..Request::default() };
    let function = json!({"name": "f", "arguments": "{}"});
    let expected = json!({
        "role": "assistant", "content": null,
        "tool_calls": [{"id": "a", "type": "function", "function": function, "extra_content": signature}],
        "reasoning": "Look it up.\n", "reasoning_content": "Look it up.\n",
        "extra_content": {"google": {"a": 1, "b": 2}},
    });
    assert_eq!(body_of(&request)["messages"][0], expected);
}

#[test]
fn every_call_is_sent_with_one_result_and_no_result_alone() {
    let result = |id: &str| Message::Tool { call_id: id.to_owned(), content: "Done.".to_owned() };
    let reply = read(&(fragment(None, "a", "f", "{}") + &fragment(None, "b", "f", "{}") + DONE)).unwrap();
    let messages = vec![result("trimmed"), replay(reply), result("b"), result("b"), Message::User("And?".to_owned())];
    let body = body_of(&Request { messages, ..Request::default() });
    let expected = [
        json!({"role": "tool", "tool_call_id": "b", "content": "Done."}),
        json!({"role": "tool", "tool_call_id": "a", "content": "The outcome of this call is unknown."}),
        json!({"role": "user", "content": "And?"}),
    ];
    assert_eq!(body["messages"].as_array().unwrap()[1..], expected);
}

#[test]
fn tool_names_become_legal_and_unique_and_map_back() {
    let long = "x".repeat(70);
    let ours =
        ["files.read", "files/read", "files_read", "退款", "订单", "2fa", &format!("{long}a"), &format!("{long}b")];
    let request = Request { tools: ours.map(tool).into(), ..Request::default() };
    let names = ToolNames::new(&request);
    let theirs = ours.map(|name| names.theirs(name));
    let short = ["files_read_2", "files_read_3", "files_read", "__", "___2", "_2fa"];
    assert_eq!(theirs[..6], short);
    assert_eq!(theirs[6..], [&long[..64], &format!("{}_2", &long[..62])]);
    assert_eq!(theirs.map(|name| names.ours(name)), ours);
    assert_eq!(names.ours("made_up"), "made_up");
}
