//! Case files, as they are written and as they are miswritten.

use serde_json::{Value, json};

use super::load;

fn cases(file: &str) -> Value {
    json!(load(file.as_bytes()).unwrap().cases)
}

fn checks(fields: Value) -> Value {
    let mut case = json!({ "input": "Capital of France?" });
    case.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    cases(&json!({ "test_cases": [case] }).to_string())[0]["turns"][0]["checks"].clone()
}

#[test]
fn a_case_keeps_its_place_stubs_turns_and_the_types_of_its_values() {
    let file = "
room: acme/west
stubs: {pay: {error: Declined}}
cases:
  - name: refund
    location: {lon: 10.5, lat: 50.5}
    stubs: {look: {result: {id: 007, total: 12, paid: true, code: '12', note: null}}}
    turns:
      - Hello
      - {message: Refund it, expect: {calls_in_order: [look, {tool: pay, arguments: {total: 12}}], no_other_calls: yes}}
    expect: {contains: '$12, paid'}
  - {workflow: close, input: {day: 3}, expect: {calls: []}}
";
    let suite = load(file.as_bytes()).unwrap();
    assert_eq!(
        json!([suite.defaults.room, suite.defaults.stubs]),
        json!(["acme/west", { "pay": { "error": "Declined" } }])
    );
    let read = json!(suite.cases);
    let result = json!({ "id": "007", "total": 12, "paid": true, "code": "12", "note": null });
    assert_eq!([&read[0]["stubs"]["look"]["result"], &read[0]["location"]["lat"]], [&result, &json!(50.5)]);
    let calls =
        json!({ "calls": [{ "tool": "look" }, { "tool": "pay", "arguments": { "total": 12 } }], "in_order": true });
    assert_eq!(read[0]["turns"][0]["checks"], json!([]));
    assert_eq!(
        read[0]["turns"][1]["checks"],
        json!([{ "calls": calls }, { "calls_at_most": 2 }, { "contains": "$12, paid" }])
    );
    assert_eq!(read[1]["turns"][0]["request"], json!({ "workflow": "close", "input": { "day": 3 } }));
    assert_eq!(json!([read[1]["name"], read[1]["turns"][0]["checks"]]), json!(["close", [{ "calls_at_most": 0 }]]));
}

#[test]
fn each_field_of_the_plain_form_has_a_meaning_without_the_other() {
    let judged = json!([{ "judge": { "condition": "Names it", "expected": "Paris" } }]);
    assert_eq!(checks(json!({ "expected": "Paris", "pass_condition": "Names it" })), judged);
    assert_eq!(
        checks(json!({ "expected": "", "pass_condition": "Polite" })),
        json!([{ "judge": { "condition": "Polite" } }])
    );
    assert_eq!(
        checks(json!({ "expected": ["Paris", 75], "pass_condition": null })),
        json!([{ "contains": "Paris" }, { "contains": "75" }])
    );
    assert_eq!(checks(json!({ "expected": { "city": "Paris" } })), json!([{ "equals": { "city": "Paris" } }]));
    assert_eq!(checks(json!({ "expected": "Paris", "pass_condition": "Exact match" })), json!([{ "equals": "Paris" }]));
    assert_eq!(
        checks(json!({ "expected": "^P", "pass_condition": "regex" })),
        json!([{ "matches": { "pattern": "^P" } }])
    );
}

#[test]
fn a_bare_list_json_lines_and_utf_16_read_alike() {
    let case = r#"{"input": [{"role": "user", "content": "Hi \ud83d\udeb2"}, "Again"], "expected": "a", "tags": []}"#;
    let utf_16: Vec<u8> = format!("\u{feff}[{case},\r\n{case}]").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let read = cases(&format!("{case}\n{case}\n"));
    assert_eq!(read, json!(load(&utf_16).unwrap().cases));
    assert_eq!([&read[0]["name"], &read[1]["name"]], ["Hi 🚲", "Hi 🚲 (2)"]);
    assert_eq!(read[1]["turns"][1]["request"]["message"], "Again");
    assert_eq!(cases(case), json!([read[0]]));
}

#[test]
fn a_fence_and_json_comments_are_dropped_and_the_same_lines_in_a_message_are_not() {
    let pasted = cases("```json\r\n[\r\n  // First\r\n  {\"input\": \"hi\", \"expected\": \"a\"}\r\n]\r\n```\r\n");
    assert_eq!(json!([pasted[0]["name"], pasted[0]["line"]]), json!(["hi", 4]));
    let code = cases("- expected: a\n  message: |\n    ```\n    // Why?\n    ```\n");
    assert_eq!(code[0]["turns"][0]["request"]["message"], "```\n// Why?\n```\n");
}

#[test]
fn a_message_cut_by_a_comment_is_warned_of() {
    let warnings = load(b"- message: Cancel order #12\n  expected: done").unwrap().warnings;
    assert!(warnings[0].starts_with("line 1: `message` stops at a `#`"), "{warnings:?}");
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (file, error) in [
        ("", "line 1: a case file has a list under `cases`, but this one holds nothing"),
        ("network: acme\ncommunities: []", "holds a network"),
        ("cases: []", "`cases` is empty"),
        ("room: a\ntestcases: [a]", "line 2: unknown key `testcases`; did you mean `test_cases`?"),
        ("cases:\n- message: hi", "line 2: this case checks nothing"),
        ("- {message: hi, expect: {no_other_calls: false}}", "checks nothing"),
        ("- {input: hi, expected: ' '}", "checks nothing"),
        ("- {expected: a}", "asks nothing"),
        ("- input: hi\n  pass_conditon: a", "line 2: unknown key `pass_conditon`; did you mean `pass_condition`?"),
        ("- message: hi\n  expect:\n    contain: a", "line 3: unknown key `contain`; did you mean `contains`?"),
        ("- {message: hi, expect: {contains: ''}}", "`contains` is blank"),
        ("- {message: hi, expect: {not_contains: []}}", "`not_contains` is empty"),
        ("- {message: hi, expect: {never_calls: 'a, b'}}", "must name one tool"),
        ("- {message: hi, expect: {schema: {type: text}}}", "not a usable JSON Schema"),
        ("- {message: hi, expect: {refused: too_large, contains: a}}", "must be its only check"),
        ("- {message: hi, goal: go, expected: a}", "`goal` cannot stand beside `message`"),
        ("- {message: hi, acceptance: a, expected: a}", "belongs to a case with a `goal`"),
        ("- {input: hi, pass_condition: contains}", "`expected`, which is missing"),
        ("- {input: {order: 7}, expected: a}", "beside `workflow`"),
        ("- {input: [{role: assistant, content: hi}], expected: a}", "must be `user`"),
        ("- {input: hi, expected: a, stubs: {pay: ok}}", "`pay` must be `{result: ANYTHING}` or `{error: TEXT}`"),
        ("- {input: hi, expected: a, location: {lon: 40, lat: 100}}", "latitude 100"),
        ("- {input: hi, expected: a, room: r, location: {lon: 1, lat: 1}}", "put `room` under `expect`"),
        ("- {id: 1, input: a, expected: a}\n- {id: 1, input: b, expected: a}", "line 2: the case on line 1 is also"),
    ] {
        let said = load(file.as_bytes()).unwrap_err().to_string();
        assert!(said.contains(error), "{file}: {said}");
    }
}
