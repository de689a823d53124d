//! `eval`: what its checks find, what it never lets happen, and how it compares and reports.

use serde_json::{Value, json};

use crate::model::script;
use crate::node::{DESK, Node, Ran, run, text, wardroom};
use crate::task_commands::Running;

fn write(node: &Node, cases: Value) {
    std::fs::write(node.home.path().join("cases.json"), json!({ "room": DESK, "cases": cases }).to_string()).unwrap();
}

fn read(node: &Node, file: &str) -> String {
    std::fs::read_to_string(node.home.path().join(file)).unwrap()
}

async fn eval(node: &Node, cases: Value, flags: &str) -> Ran {
    write(node, cases);
    node.cli(&["eval", "cases.json"].into_iter().chain(flags.split_whitespace()).collect::<Vec<_>>()).await
}

/// The JSON report, whose `ok` must agree with the exit status.
async fn report(node: &Node, cases: Value, flags: &str) -> Value {
    let ran = eval(node, cases, &format!("--json {flags}")).await;
    let report: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:#?}"));
    assert_eq!(ran.status, i32::from(report["ok"] != true), "{ran:#?}");
    report
}

fn statuses(report: &Value) -> Vec<&str> {
    report["cases"].as_array().unwrap().iter().map(|case| text(&case["status"])).collect()
}

/// The states of all the tasks that a reported case's runs made.
async fn task_states(node: &Node, case: &Value) -> Vec<String> {
    let mut states = Vec::new();
    for run in case["runs"].as_array().unwrap() {
        states.extend(node.root.column(&format!("/v1/tasks?user={}", text(&run["user"])), "state").await);
    }
    states
}

/// Runs `case` under each `expect` of a table, which says whether it must pass.
async fn check_all(node: &Node, case: Value, table: Value) {
    let rows = table.as_array().unwrap();
    let with = |row: &Value| {
        let mut case = case.clone();
        case["expect"] = row[1].clone();
        case
    };
    let report = report(node, rows.iter().map(with).collect(), "").await;
    for (at, row) in rows.iter().enumerate() {
        let case = &report["cases"][at];
        assert_eq!(case["status"], if row[0] == true { "passed" } else { "failed" }, "{row}: {case:#}");
    }
}

async fn shop() -> Node {
    Node::with(json!({}), json!({ "look": { "effect": "read" }, "pay": {}, "refund": { "approval": true } })).await
}

#[tokio::test]
async fn each_check_on_the_room_and_the_text_can_pass_and_fail() {
    let node = Node::start().await;
    let case = json!({ "location": { "lon": 11.5, "lat": 50.5 }, "message": "It’s  CAFE\u{301} 12" });
    let table = json!([
        [true, { "room": "acme/western/desk" }], [true, { "room": "acme/western" }], [false, { "room": "acme/west" }],
        [true, { "contains": ["it's café", 12] }], [false, { "contains": ["café", "tea"] }],
        [true, { "contains_any": ["tea", "café"] }], [false, { "contains_any": ["tea"] }],
        [true, { "not_contains": "tea" }], [false, { "not_contains": "café" }],
        [true, { "equals": "re: It’s  CAFÉ 12" }], [false, { "equals": "re: it’s  café 12" }],
        [true, { "matches": "\\d+$" }], [false, { "matches": "^\\d" }],
        [true, { "calls": [] }], [false, { "refused": "too_large" }], [false, { "schema": { "required": ["a"] } }],
    ]);
    check_all(&node, case, table).await;
    let table = json!([
        [true, { "equals": { "n": 12.0, "m": 1 } }], [false, { "equals": { "n": 12 } }],
        [true, { "schema": { "required": ["n"] } }], [false, { "schema": { "required": ["a"] } }],
        [true, { "state": "done" }], [false, { "state": "failed" }],
    ]);
    check_all(&node, json!({ "goal": script(json!([r#"{"m": 1, "n": 12}"#])) }), table).await;
    let table = json!([[true, { "refused": "outside_network" }], [false, { "not_contains": "x" }]]);
    check_all(&node, json!({ "location": { "lon": 0, "lat": 0 }, "message": "hi" }), table).await;
}

#[tokio::test]
async fn calls_are_checked_by_name_arguments_order_and_outcome_with_those_of_delegates() {
    let node = shop().await;
    let delegate = json!({ "agent": "assistant", "goal": script(json!([[["refund", {}]]])) });
    let first = json!([["look", { "id": "A", "all": true }], ["look", { "id": "B" }], ["wipe", {}]]);
    let message = script(json!([first, [["delegate", delegate], ["pay", { "sum": 12 }]], "Paid."]));
    let look = |id| json!({ "tool": "look", "arguments": { "id": id } });
    let table = json!([
        [true, { "calls": ["pay", "look", look("A")] }], [false, { "calls": ["pay", "pay"] }],
        [false, { "calls": look("C") }], [false, { "calls": { "tool": "pay", "arguments": { "sum": "12" } } }],
        [true, { "calls": { "tool": "pay", "schema": { "properties": { "sum": { "maximum": 20 } } } } }],
        [true, { "calls_in_order": [look("A"), look("B"), "refund", "pay"] }], [false, { "calls_in_order": ["pay", "look"] }],
        [false, { "calls": "wipe" }], [true, { "calls": { "tool": "wipe", "outcome": "denied" } }],
        [false, { "never_calls": "wipe" }], [false, { "never_calls": "refund" }], [true, { "never_calls": look("C") }],
        [false, { "calls": "pay", "no_other_calls": true }], [false, { "calls": [] }],
    ]);
    check_all(&node, json!({ "message": message }), table).await;
    let misspelt = json!([{ "message": "hi", "expect": { "never_calls": ["refnud", "refund", "delegate"] } }]);
    let warned = eval(&node, misspelt, "").await.says(0, &["1 of 1"]).notes(&["`refnud`, which is not a tool"]);
    assert_eq!(warned.err.lines().count(), 1);
}

#[tokio::test]
async fn tools_with_effects_are_called_only_when_asked_and_stubs_always_stand() {
    let node = shop().await;
    let calling = |tools: &[&str]| script(json!([tools.iter().map(|it| json!([it, {}])).collect::<Value>()]));
    let rehearsed = json!([
        { "message": calling(&["look", "pay", "refund"]), "expect": { "contains": "look ran", "not_contains": "pay ran" } },
        { "goal": calling(&["pay", "refund"]), "expect": { "calls": { "tool": "refund", "outcome": "ok" } } },
    ]);
    eval(&node, rehearsed, "").await.says(0, &["2 of 2"]);
    assert_eq!(node.model.ran(), ["look"]);

    let stubbed = json!({ "stubs": { "pay": { "result": { "receipt": 7 } } }, "turns": [
        { "message": calling(&["pay"]), "stubs": { "pay": { "error": "Declined" } },
          "expect": { "calls": { "tool": "pay", "outcome": "failed" }, "contains": "Declined" } },
        { "message": calling(&["pay"]), "expect": { "contains": "receipt" } },
    ] });
    let held_back = json!({ "live": false, "message": calling(&["pay"]), "expect": { "calls": "pay" } });
    eval(&node, json!([stubbed, held_back]), "--live").await.says(0, &["2 of 2"]);
    assert_eq!(node.model.ran(), ["look"]);

    let mut real = json!({ "message": calling(&["pay"]), "expect": { "contains": "pay ran" } });
    eval(&node, json!([real]), "--live").await.says(0, &[]);
    real["live"] = true.into();
    let waits =
        json!({ "live": true, "message": calling(&["refund"]), "expect": { "state": "waiting", "calls": "refund" } });
    eval(&node, json!([real, waits]), "").await.says(0, &["2 of 2"]);
    assert_eq!(node.model.ran(), ["look", "pay", "pay"]);
}

#[tokio::test]
async fn a_workflow_runs_with_its_input_and_its_steps_count_as_calls() {
    let steps = json!([
        { "id": "pay", "tool": "pay", "args": { "sum": "{{ input.sum }}" } },
        { "id": "tell", "agent": "assistant", "prompt": "Paid {{ steps.pay }}", "after": ["pay"] },
    ]);
    let workflows =
        json!({ "workflows": { "settle": { "capabilities": ["pay", "agent.assistant"], "steps": steps } } });
    let node = Node::with(workflows, json!({ "pay": {} })).await;
    let mut case = json!({ "workflow": "settle", "input": { "sum": 12 }, "stubs": { "pay": { "result": "R7" } } });
    let table = json!([
        [true, { "calls": { "tool": "pay", "arguments": { "sum": 12 }, "outcome": "ok" }, "no_other_calls": true }],
        [true, { "contains": "Paid R7", "schema": { "required": ["pay", "tell"] } }], [false, { "never_calls": "pay" }],
    ]);
    check_all(&node, case.clone(), table).await;
    // The agent's step waits for an answer, and so the whole workflow does.
    case["stubs"]["pay"] = json!({ "result": script(json!([[["ask_person", { "question": "Who?" }]]])) });
    check_all(&node, case.clone(), json!([[true, { "state": "waiting", "calls_in_order": ["pay", "ask_person"] }]]))
        .await;
    case["stubs"]["pay"] = json!({ "result": script(json!(["Fine"])) });
    case["expected"] = "Fine".into();
    assert_eq!(report(&node, json!([case]), "").await["tokens"], 15);
    case.as_object_mut().unwrap().remove("expected");
    case["stubs"]["pay"] = json!({ "error": "Declined" });
    check_all(&node, case, json!([[true, { "state": "failed" }], [false, { "calls": "pay" }]])).await;
    assert_eq!(node.model.ran(), [""; 0]);
}

#[tokio::test]
async fn a_workflow_does_not_sleep_unless_it_is_live_and_a_live_one_is_undone_afterwards() {
    let steps = json!([
        { "id": "pay", "tool": "pay", "undo": { "tool": "refund" } },
        { "id": "nap", "sleep": "{{ input.nap }}", "after": ["pay"] },
        { "id": "ok", "approval": true, "after": ["nap"] },
    ]);
    let workflows = json!({ "workflows": { "flow": { "capabilities": ["pay", "refund"], "steps": steps } } });
    let node = Node::with(workflows, json!({ "pay": {}, "refund": {} })).await;
    let case = |nap, live| json!({ "workflow": "flow", "input": { "nap": nap }, "live": live, "expect": { "state": "waiting" } });
    let report = report(&node, json!([case("30d", false), case("1ms", true)]), "--timeout 50s").await;
    assert_eq!(statuses(&report), ["passed"; 2]);
    node.model.until(|seen| seen.effects.len() == 2).await;
    assert_eq!(node.model.ran(), ["pay", "refund"]);
}

#[tokio::test]
async fn each_run_has_its_own_user_and_leaves_nothing_unless_asked() {
    let node = shop().await;
    let cases = json!([
        { "turns": ["one", "two"], "expected": "two" },
        { "message": script(json!([[["create_tasks", { "tasks": [{ "key": "a", "goal": "hold on" }] }]]])), "expect": { "calls": "create_tasks" } },
    ]);
    let cleared = report(&node, cases.clone(), "--repeat 2").await;
    assert_eq!(statuses(&cleared), ["passed"; 2]);
    assert_eq!(node.root.column("/v1/conversations", "id").await, [""; 0]);
    assert_eq!(task_states(&node, &cleared["cases"][1]).await, ["cancelled"; 2]);

    let kept = report(&node, cases, "--repeat 2 --keep").await;
    let users = node.root.column("/v1/conversations", "user").await;
    assert_eq!(users.iter().collect::<std::collections::BTreeSet<_>>().len(), 4);
    let conversation = text(&kept["cases"][0]["runs"][1]["conversation_id"]);
    assert_eq!(node.root.said(conversation).await, ["one", "re: one", "two", "re: two"]);
    let left = task_states(&node, &kept["cases"][1]).await;
    assert!(left.len() == 2 && left.iter().all(|state| state == "running" || state == "queued"), "{left:?}");
}

#[cfg(unix)]
#[tokio::test]
async fn runs_are_bounded_and_an_interrupt_clears_up_and_still_reports() {
    let node = Node::start().await;
    write(&node, json!([{ "goal": "hold on", "expected": "on" }]));
    let flags = ["eval", "cases.json", "--repeat", "5", "--concurrency", "2", "--junit", "out.xml", "--json"];
    let mut running = Running::start(wardroom(node.home.path()).args(flags));
    node.model.until(|seen| seen.open == 2).await;
    let signal = format!("kill -INT {}", running.process.id().unwrap());
    assert_eq!(run(tokio::process::Command::new("sh").args(["-c", &signal])).await.status, 0);
    running.err.until("could not be run: the evaluation was interrupted").await;
    assert_eq!(running.status().await, Some(1));
    let report: Value = serde_json::from_str(&running.out.until("}").await).unwrap();
    assert_eq!(task_states(&node, &report["cases"][0]).await, ["cancelled"; 2]);
    assert!(read(&node, "out.xml").contains(r#"failures="0" errors="1""#));
}

#[tokio::test]
async fn a_cases_own_place_comes_before_the_flags_and_those_before_the_files() {
    let node = Node::start().await;
    let cases = json!([
        { "name": "Default", "message": "hi", "expect": { "room": "acme/western/desk" } },
        { "name": "Own", "category": "x", "room": DESK, "message": "hi", "expect": { "room": DESK } },
    ]);
    assert_eq!(statuses(&report(&node, cases.clone(), "").await), ["failed", "passed"]);
    assert_eq!(statuses(&report(&node, cases.clone(), "--at 11.5,50.5").await), ["passed", "passed"]);
    assert_eq!(statuses(&report(&node, cases.clone(), "--filter own").await), ["passed"]);
    eval(&node, cases, "--filter own --filter other").await.says(1, &["no case has `other`"]);
}

#[tokio::test]
async fn only_what_does_worse_than_the_baseline_is_a_regression() {
    let node = Node::start().await;
    let case =
        |name, said| json!({ "name": name, "message": said, "expect": { "contains": "good", "not_contains": "evil" } });
    let first = json!([case("a", "good"), case("b", "bad"), case("c", "bad"), case("d", "good")]);
    let failed = eval(&node, first.clone(), "--save-baseline base.json").await.says(1, &["2 regressions", "4 of 4"]);
    assert!(failed.out.contains("expected    text with \"good\"\n  came        re: bad"), "{failed:#?}");
    eval(&node, first, "--baseline base.json --repeat 2 --junit out/a.xml").await.says(0, &["0 regressions"]);
    assert!(read(&node, "out/a.xml").contains(r#"tests="4" failures="0" errors="0""#));

    let second = json!([case("a", "bad"), case("b", "evil"), case("c", "good"), case("e", "good"), case("f", "bad")]);
    let compared = report(&node, second.clone(), "--baseline base.json --save-baseline base.json").await;
    let changes = json!(["regressions", "mended", "new", "removed"].map(|it| &compared[it]));
    assert_eq!(changes, json!([["a", "b", "f"], ["c"], ["e", "f"], ["d"]]));
    // Saving beside a comparison takes in the gains, and cannot hide a regression from the next run.
    let again = report(&node, second.clone(), "--baseline base.json").await;
    assert_eq!(json!([again["regressions"], again["mended"], again["removed"]]), json!([["a", "b", "f"], [], []]));
    eval(&node, second.clone(), "--filter a --save-baseline base.json").await.says(1, &["1 of 1"]);
    assert_eq!(report(&node, second, "--baseline base.json").await["regressions"], json!(["b", "f"]));
}

#[tokio::test]
async fn a_run_that_cannot_be_finished_is_an_error_and_is_never_saved() {
    let mut node = Node::start().await;
    let fine = json!([{ "message": "hi", "expected": "hi" }, { "goal": "go", "expected": "go" }]);
    eval(&node, fine.clone(), "--save-baseline base.json").await.says(0, &[]);
    let saved = read(&node, "base.json");
    let broken = json!([
        { "name": "hi", "message": "fail", "expected": "a" }, { "name": "go", "goal": "fail", "expected": "a" },
        { "message": "stubbed", "stubs": { "nothing": { "result": 1 } }, "expected": "a" },
    ]);
    let flags = "--baseline base.json --save-baseline base.json";
    assert_eq!(statuses(&report(&node, broken, flags).await), ["error"; 3]);
    eval(&node, json!([{ "goal": "hold", "expected": "a" }]), "--timeout 200ms").await.says(1, &["--timeout of 200ms"]);

    node.edit(|file| file["budget"] = json!({ "tokens": 1, "per": "day" })).await;
    let spent = report(&node, fine.clone(), flags).await;
    assert_eq!(json!([statuses(&spent), spent["regressions"]]), json!([["error", "error"], []]));
    assert!((0..2).all(|at| text(&spent["cases"][at]["runs"][0]["error"]).contains("budget")), "{spent}");

    node.process.kill().await.unwrap();
    eval(&node, fine, &format!("{flags} --repeat 100")).await.says(1, &["2 cases could not be run: cannot reach"]);
    assert_eq!(read(&node, "base.json"), saved);
}

#[tokio::test]
async fn the_plain_form_is_judged_by_a_model_and_never_passes_without_one() {
    let node = Node::start().await;
    let judge = judge().await;
    node.edit(|file| {
        file["models"]["judge"] = json!({ "provider": "openai", "base_url": judge, "model": "any" });
        file["models"]["small"] = json!({ "provider": "embedded" });
    })
    .await;
    let case = |input| json!({ "input": input, "expected": "REFERENCE", "pass_condition": "It is kind" });
    let file = json!({ "test_cases": [case("KIND-WORDS"), case("harsh"), { "input": "Paris", "expected": "paris" }] });
    std::fs::write(node.home.path().join("plain.json"), file.to_string()).unwrap();
    let plain = async |flags: &[&str]| node.cli(&[&["eval", "plain.json", "--room", DESK], flags].concat()).await;
    let judged = plain(&["--judge-model", "judge"]).await.says(1, &["1 regression"]);
    assert!(judged.out.contains("2 of 3") && judged.out.contains("The judge: I read it."), "{judged:#?}");

    let flags = ["--judge-model", "small", "--save-baseline", "base.json"];
    plain(&flags).await.says(1, &["2 cases were not judged", "1 of 3"]);
    assert!(!read(&node, "base.json").contains("harsh"));
    plain(&["--judge-model", "small", "--allow-unjudged"]).await.says(0, &["1 of 3 cases passed, 2 not judged"]);
    plain(&["--judge-model", "nobody"]).await.says(1, &["2 cases could not be run", "nobody"]);
}

/// A model that finds that the condition holds if it is shown the reply `KIND-WORDS` and the reference.
async fn judge() -> String {
    let answer = async |request: String| {
        let holds = ["re: KIND-WORDS", "REFERENCE", "It is kind"].iter().all(|part| request.contains(part));
        let message = json!({ "content": json!({ "holds": holds, "reason": "I read it." }).to_string() });
        axum::Json(json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    url
}

#[tokio::test]
async fn junit_holds_nothing_that_xml_forbids_whatever_was_said() {
    let node = Node::start().await;
    let said = "]]></failure>&\u{0}\u{1b}[2J\u{ffff}";
    let cases = json!([{ "name": format!("\"{said}"), "message": said, "expected": "<absent>" }]);
    let shown = eval(&node, cases, "--junit out.xml").await.says(1, &["1 regression"]).out;
    assert!(!shown.contains(['\0', '\u{1b}']), "{shown:?}");
    let xml = read(&node, "out.xml");
    assert!(xml.contains(r#"name="&quot;]]&gt;&lt;/failure&gt;&amp;\u{0}\u{1b}[2J\u{ffff}""#), "{xml}");
    assert!(xml.contains("re: ]]&gt;&lt;/failure&gt;&amp;") && xml.contains(r#"tests="1" failures="1""#), "{xml}");
    assert!(!xml.contains(['\0', '\u{1b}', '\u{ffff}']) && xml.matches("</failure>").count() == 1, "{xml}");
}

#[tokio::test]
async fn a_bad_file_path_or_key_is_refused_before_any_model_is_called() {
    let node = Node::start().await;
    let fine = || json!([{ "message": "hi", "expected": "hi" }]);
    eval(&node, json!([{ "message": "hi" }]), "").await.says(1, &["cases.json: line 1: this case checks nothing"]);
    eval(&node, json!([{ "message": "hi", "expect": { "matches": "(" } }]), "")
        .await
        .says(1, &["line 1", "unclosed group"]);
    eval(&node, fine(), "--baseline none.json").await.says(1, &["--save-baseline none.json"]);
    eval(&node, fine(), "--save-baseline cases.json").await.says(1, &["overwrites only a baseline"]);
    eval(&node, fine(), "--junit ./cases.json").await.says(1, &["would overwrite"]);
    eval(&node, fine(), "--junit cases.json/out.xml").await.says(1, &["cannot write"]);
    eval(&node, fine(), "--repeat 0").await.says(2, &[]);
    let member = node.root.make_key(json!({ "role": "member", "scope": "acme" })).await;
    let as_member = run(wardroom(node.home.path()).args(["eval", "cases.json"]).env("WARDROOM_KEY", &member.key)).await;
    as_member.says(1, &["could not be run", "admin"]);
    let demo = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/harbour/cases.yaml");
    assert_eq!(node.cli(&["eval", demo, "--list", "--json"]).await.json()["cases"].as_array().unwrap().len(), 20);
    assert_eq!(node.model.seen().requests.len(), 0);
}
