//! `wardroom batch`.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::model::script;
use crate::node::{DESK, Node, Ran, run, text, wardroom};
use crate::task_commands::Running;

fn path(node: &Node, name: &str) -> PathBuf {
    node.home.path().join(name)
}

fn write(node: &Node, name: &str, content: impl AsRef<[u8]>) {
    std::fs::write(path(node, name), content).unwrap();
}

fn read(node: &Node, name: &str) -> String {
    std::fs::read_to_string(path(node, name)).unwrap()
}

/// Writes the file `in`, as JSON Lines with these goals.
fn goals(node: &Node, goals: &[&str]) {
    write(node, "in", goals.iter().map(|goal| format!("{}\n", json!({ "goal": goal }))).collect::<String>());
}

fn command(node: &Node, flags: &[&str]) -> Command {
    let mut command = wardroom(node.home.path());
    command.args(["batch", "in", "--out", "out.jsonl", "--room", DESK]).args(flags);
    command
}

async fn batch(node: &Node, flags: &[&str]) -> Ran {
    run(&mut command(node, flags)).await
}

fn column(node: &Node, name: &str) -> Value {
    read(node, "out.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[name].take()).collect()
}

/// The goals of all the node's tasks, sorted.
async fn made(node: &Node) -> Vec<String> {
    let mut goals = node.root.column("/v1/tasks", "goal").await;
    goals.sort();
    goals
}

/// What can stand between a client and its node.
#[derive(Default)]
struct Proxy {
    node: String,
    /// Statuses for the next POSTs, each of which reaches the node all the same.
    faults: VecDeque<u16>,
    /// Whether the replies to POSTs never arrive.
    swallows: bool,
    /// Whether idempotency keys are dropped, as if they had lapsed.
    forgets: bool,
}

type Shared = Arc<Mutex<Proxy>>;

async fn relay(State(proxy): State<Shared>, method: Method, uri: Uri, mut headers: HeaderMap, body: Bytes) -> Response {
    let (url, is_post) = (format!("{}{uri}", proxy.lock().node), method == Method::POST);
    if proxy.lock().forgets {
        headers.remove("idempotency-key");
    }
    let http = wardroom_models::http_client().no_proxy().build().unwrap();
    let Ok(reply) = http.request(method, url).headers(headers).body(body).send().await else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    if is_post && proxy.lock().swallows {
        std::future::pending::<()>().await;
    }
    let fault = proxy.lock().faults.pop_front_if(|_| is_post);
    match fault {
        Some(status) => StatusCode::from_u16(status).unwrap().into_response(),
        None => (reply.status(), reply.bytes().await.unwrap_or_default()).into_response(),
    }
}

/// A proxy in front of the node, and a batch that goes through it.
async fn proxied(node: &Node, proxy: Proxy) -> (Shared, Command) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (proxy, mut command) =
        (Arc::new(Mutex::new(Proxy { node: node.root.url.clone(), ..proxy })), command(node, &[]));
    command.env("WARDROOM_URL", listener.local_addr().unwrap().to_string()).env("WARDROOM_KEY", &node.root.key);
    let router = axum::Router::new().fallback(relay).with_state(Arc::clone(&proxy));
    tokio::spawn(axum::serve(listener, router).into_future());
    (proxy, command)
}

#[tokio::test]
async fn a_spreadsheet_comes_back_as_it_was_saved_with_bad_rows_marked_and_no_formula() {
    let node = Node::start().await;
    let formula = script(json!(["=1+1"])).replace('"', "\"\"");
    let rows =
        format!("Orders;;;\r\n QUERY ;Lon;Lat;State\r\ncafé;10,5;50,5;@NY\r\n;;;\r\n\"{formula}\";11,5;50,5;\r\n");
    let rows = format!("\u{feff}{rows}far;-74,01;40,7;\r\nodd;east;50;\r\n;10,5;50,5;\r\n");
    write(&node, "in.csv", rows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let ran = node.cli(&["batch", "in.csv", "--out", "out.csv", "--json"]).await;
    let ran =
        ran.says(1, &["line 6: bad: no community covers", "line 7: bad: lon: `east`", "line 8: bad: it has no goal"]);
    assert_eq!(serde_json::from_str::<Value>(&ran.out).unwrap()["states"], json!({ "done": 2, "bad": 3 }));

    let bytes = std::fs::read(path(&node, "out.csv")).unwrap();
    let units: Vec<_> = bytes.chunks(2).map(|pair| u16::from_le_bytes([pair[0], pair[1]])).collect();
    let written = String::from_utf16(&units).unwrap();
    let starts = [
        "\u{feff}QUERY;Lon;Lat;State;state_2;room;result;error;time_ms;tokens;task",
        "café;10,5;50,5;'@NY;done;acme/west/desk;re: café;;",
        &format!("\"{formula}\";11,5;50,5;;done;acme/western/desk;'=1+1;;"),
        "far;-74,01;40,7;;bad;;;",
        "odd;east;50;;bad;",
        ";10,5;50,5;;bad;",
    ];
    let lines: Vec<_> = written.split_terminator("\r\n").collect();
    assert!(
        lines.len() == starts.len() && lines.iter().zip(starts).all(|(it, start)| it.starts_with(start)),
        "{written}"
    );
    assert_eq!(lines[1].rsplit(';').nth(1), Some("15"));

    // An output is a fit input, and the apostrophes do not pile up.
    node.cli(&["batch", "out.csv", "--out", "out.jsonl"]).await.says(1, &["`result` as `result_2`"]);
    assert_eq!((&column(&node, "result")[1], &column(&node, "result_2")[1]), (&json!("'=1+1"), &json!("=1+1")));
}

#[tokio::test]
async fn rows_override_the_flags_and_a_dry_run_shows_it() {
    let node = Node::start().await;
    write(&node, "in", "goal,Room,Longitude,Latitude,user\na,,,,\nb,acme/western,,,c-7\nc,,10.5,50.5,\nd,,10.5,,\n");
    let ran = batch(&node, &["--dry-run", "--user", "c-1"]).await.says(1, &["line 5: bad: a place needs both"]);
    let requests: Value = ran.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    let wanted = json!([
        { "goal": "a", "room": DESK, "user": "c-1" },
        { "goal": "b", "room": "acme/western", "user": "c-7" },
        { "goal": "c", "location": { "lon": 10.5, "lat": 50.5 }, "user": "c-1" },
    ]);
    assert_eq!(requests, wanted);
    let ran = batch(&node, &["--dry-run", "--limit", "2", "--plain", "room", "--plain", "USER"]).await;
    ran.says(0, &[&json!({ "goal": "b", "room": DESK }).to_string()]);
    assert!(made(&node).await.is_empty() && !path(&node, "out.jsonl.progress").exists());

    for (content, cause) in [
        ("task,room\na,b\n", "no column is named `goal`"),
        ("goal,Query\na,b\n", "could both be the `goal`"),
        ("goal,lat\na,1\n", "both a `lon` and a `lat`"),
        ("goal\n", "no rows"),
        ("[{\"goal\": \"a\"}]", "one object a line"),
        ("PK\x03\x04", ".xlsx"),
        ("{\"goal\": \"a\"}\n\n{\"goal\": \n", "line 3: bad: it is not a JSON object"),
    ] {
        write(&node, "in", content);
        batch(&node, &["--dry-run"]).await.says(1, &[cause]);
    }
}

#[tokio::test]
async fn a_full_run_goes_on_from_a_trial_and_only_edited_rows_run_again() {
    let node = Node::start().await;
    goals(&node, &["a", "twin", "twin", "b"]);
    batch(&node, &["--limit", "2"]).await.says(0, &["2 done, 2 skipped"]);
    batch(&node, &[]).await.says(0, &["4 done"]);
    assert_eq!(made(&node).await, ["a", "b", "twin", "twin"]);

    goals(&node, &["b", "twin", "new", "a", "twin"]);
    batch(&node, &[]).await.says(0, &["5 done"]);
    assert_eq!(column(&node, "result"), json!(["re: b", "re: twin", "re: new", "re: a", "re: twin"]));
    batch(&node, &["--user", "c-7"]).await.says(1, &["5 rows that were already run", "--allow-changes"]);
    goals(&node, &["b", "twin", "new", "A", "twin"]);
    batch(&node, &[]).await.says(1, &["1 row that was already run"]);
    batch(&node, &["--allow-changes"]).await.says(0, &["5 done"]);
    batch(&node, &[]).await.says(0, &["5 done"]);
    assert_eq!(made(&node).await, ["A", "a", "b", "new", "twin", "twin"]);
}

#[tokio::test]
async fn no_file_is_overwritten_but_the_batchs_own_untouched_output() {
    let node = Node::start().await;
    goals(&node, &["a"]);
    node.cli(&["batch", "in", "--out", "./in"]).await.says(1, &["would overwrite the input"]);
    node.cli(&["batch", "in", "--out", "data"]).await.says(1, &["is not a file"]);
    node.cli(&["batch", "in", "--out", "out.xlsx"]).await.says(1, &["not a workbook"]);
    write(&node, "out.jsonl", "precious");
    batch(&node, &[]).await.says(1, &["exists"]);
    assert_eq!((read(&node, "out.jsonl").as_str(), made(&node).await.len()), ("precious", 0));

    std::fs::remove_file(path(&node, "out.jsonl")).unwrap();
    batch(&node, &[]).await.says(0, &[]);
    let written = read(&node, "out.jsonl");
    write(&node, "out.jsonl", format!("{written}my notes"));
    batch(&node, &[]).await.says(1, &["not as this batch wrote it"]);
    std::fs::remove_file(path(&node, "out.jsonl")).unwrap();
    // A kill can cut the last entry short.
    write(&node, "out.jsonl.progress", read(&node, "out.jsonl.progress") + r#"{"row":["3f"#);
    for _ in 0..2 {
        batch(&node, &[]).await.says(0, &[]);
    }
    assert_eq!((read(&node, "out.jsonl"), made(&node).await.len()), (written, 1));
}

#[tokio::test]
async fn failures_stop_a_batch_and_are_retried_only_when_asked() {
    let node = Node::start().await;
    goals(&node, &["fail 1", "fail 2", "a"]);
    let flags = ["--concurrency", "1", "--max-failures", "2"];
    batch(&node, &flags).await.says(1, &["stopped after 2 failures", "line 2: failed", "unwell"]);
    assert_eq!(column(&node, "state"), json!(["failed", "failed", "pending"]));
    node.model.release();
    batch(&node, &flags).await.says(1, &["2 rows are not done", "--retry-failed"]);
    assert_eq!(column(&node, "state"), json!(["failed", "failed", "done"]));
    batch(&node, &["--retry-failed"]).await.says(0, &["3 done"]);
    assert_eq!((made(&node).await.len(), column(&node, "error")), (3, json!([null, null, null])));
}

#[tokio::test]
async fn rows_that_wait_for_a_person_are_left_for_the_next_run() {
    let node = Node::with(json!({}), json!({})).await;
    let asking = script(json!([[["ask_person", { "question": "Which colour?" }]]]));
    let delegating = script(json!([[["delegate", { "agent": "assistant", "goal": asking }]]]));
    goals(&node, &[&asking, &delegating, "a"]);
    batch(&node, &["--concurrency", "1"]).await.says(1, &["line 2: waiting", "Which colour?"]);
    assert_eq!(column(&node, "state"), json!(["waiting", "waiting", "done"]));
    for id in node.root.column("/v1/tasks?state=waiting", "id").await {
        node.cli(&["task", "answer", &id, "green"]).await.says(0, &[]);
    }
    batch(&node, &[]).await.says(0, &["3 done"]);
    assert!(text(&column(&node, "result")[1]).ends_with("green"));
    assert_eq!(made(&node).await.len(), 4);
}

#[cfg(unix)]
#[tokio::test]
async fn ctrl_c_writes_what_is_done_and_a_second_batch_is_kept_out() {
    let node = Node::start().await;
    goals(&node, &["a", "hold on", "b"]);
    let mut first = Running::start(&mut command(&node, &["--concurrency", "1"]));
    node.model.until(|seen| seen.requests.len() == 2).await;
    batch(&node, &[]).await.says(1, &["another batch"]);
    let signal = format!("kill -INT {}", first.process.id().unwrap());
    assert!(Command::new("sh").args(["-c", &signal]).status().await.unwrap().success());
    assert_eq!(first.status().await, Some(1));
    assert_eq!(column(&node, "state"), json!(["done", "running", "pending"]));
    node.model.release();
    batch(&node, &[]).await.says(0, &["3 done"]);
    assert_eq!(made(&node).await, ["a", "b", "hold on"]);
}

#[tokio::test]
async fn a_task_whose_making_was_never_heard_of_is_found_after_its_key_has_lapsed() {
    let node = Node::start().await;
    goals(&node, &["a", "a", "b"]);
    let (proxy, mut command) = proxied(&node, Proxy { swallows: true, forgets: true, ..Proxy::default() }).await;
    let mut first = Running::start(&mut command);
    node.model.until(|seen| seen.requests.len() == 3).await;
    first.process.kill().await.unwrap();
    proxy.lock().swallows = false;
    run(&mut command).await.says(0, &["3 done"]);
    assert_eq!(made(&node).await, ["a", "a", "b"]);
}

#[tokio::test]
async fn overload_and_a_restart_of_the_node_are_ridden_out() {
    let mut node = Node::start().await;
    goals(&node, &["hold 1", "hold 2"]);
    let (proxy, mut command) = proxied(&node, Proxy { faults: [503, 429, 502].into(), ..Proxy::default() }).await;
    let mut running = Running::start(&mut command);
    running.err.until("Trying again").await;
    node.model.until(|seen| seen.open == 2).await;
    node.crash().await;
    proxy.lock().node.clone_from(&node.root.url);
    node.model.release();
    assert_eq!(running.status().await, Some(0));

    goals(&node, &["hold 1", "hold 2", "c"]);
    proxy.lock().faults = [503; 100].into();
    run(command.args(["--patience", "1s"])).await.says(1, &["gave up after 1s"]);
    batch(&node, &[]).await.says(0, &["3 done"]);
    assert_eq!(made(&node).await, ["c", "hold 1", "hold 2"]);
}

#[tokio::test]
async fn a_workflow_is_given_each_row_with_the_types_that_its_schema_asks_for() {
    let properties = json!({
        "order": { "type": "string" }, "sum": { "type": "number" }, "cups": { "type": "integer" },
        "paid": { "type": "boolean" },
    });
    let flow = json!({
        "capabilities": ["record"],
        "input": { "type": "object", "properties": properties, "required": ["order"] },
        "steps": [{ "id": "a", "tool": "record", "args": { "row": "{{ input }}" } }],
    });
    let node = Node::with(json!({ "workflows": { "flow": flow } }), json!({ "record": {} })).await;
    let given = |at: usize| serde_json::from_str::<Value>(&node.model.seen().effects[at].body).unwrap()["row"].take();
    let rows = "Order;SUM;cups;Paid; My note \n007;1.234,5;2,0;WAHR;1,5\n8;;;;\n9;lots;;;\n10;1.234;;;\n11;;2,5;;\n12;;;maybe;\n";
    write(&node, "in", rows);
    batch(&node, &["--workflow", "flwo"]).await.says(1, &["no workflow `flwo`", "it has: flow"]);
    let faults = ["line 4: bad: SUM: `lots`", "could be 1234", "line 6: bad: cups", "line 7: bad: Paid"];
    batch(&node, &["--workflow", "flow", "--concurrency", "1"]).await.says(1, &faults);
    assert_eq!(given(0), json!({ "order": "007", "sum": 1234.5, "cups": 2, "paid": true, "My note": "1,5" }));
    assert_eq!(given(1), json!({ "order": "8", "My note": "" }));
    assert_eq!(column(&node, "result")[0], json!({ "a": "record ran" }));

    write(&node, "in", "{\"order\": \"1\", \"tags\": [1, null]}\n{\"order\": 2}\n");
    batch(&node, &["--workflow", "flow", "--allow-changes"]).await.says(1, &["line 2: bad"]);
    assert_eq!((given(2), node.model.ran().len()), (json!({ "order": "1", "tags": [1, null] }), 3));
}

#[tokio::test]
async fn a_sleeping_workflow_is_left_and_an_undone_one_starts_over_when_retried() {
    let undone = json!({ "capabilities": ["book", "free", "fail"], "steps": [
        { "id": "a", "tool": "book", "args": {}, "undo": { "tool": "free", "args": {} } },
        { "id": "b", "tool": "fail", "args": {}, "after": ["a"] },
    ] });
    let workflows = json!({ "undone": undone, "nap": { "steps": [{ "id": "a", "sleep": "48h" }] } });
    let node = Node::with(json!({ "workflows": workflows }), json!({ "book": {}, "free": {}, "fail": {} })).await;
    write(&node, "in", "order\n7\n");
    batch(&node, &["--workflow", "undone"]).await.says(1, &["line 2: failed"]);
    node.model.release();
    batch(&node, &["--workflow", "undone", "--retry-failed"]).await.says(0, &["1 done"]);
    assert_eq!(node.model.ran(), ["book", "fail", "free", "book", "fail"]);
    batch(&node, &["--workflow", "nap", "--allow-changes"]).await.says(1, &["line 2: waiting: it sleeps until"]);
}

#[tokio::test]
async fn a_workflow_whose_effect_may_still_stand_does_not_start_over() {
    let flow = |undo, last| {
        json!({ "capabilities": ["book", "free", "fail", "flaky"], "steps": [
            { "id": "a", "tool": "book", "undo": { "tool": undo } },
            { "id": "say", "agent": "assistant", "prompt": "Hello", "after": ["a"] },
            { "id": "b", "tool": last, "retries": 0, "after": ["say"] },
        ] })
    };
    let tools = json!({ "book": {}, "free": {}, "fail": {}, "flaky": { "effect": "idempotent" } });
    for (flow, step) in [(flow("fail", "fail"), "step `a` may not"), (flow("free", "flaky"), "step `b` may not")] {
        let node = Node::with(json!({ "workflows": { "flow": flow } }), tools.clone()).await;
        write(&node, "in", "order\n7\n");
        batch(&node, &["--workflow", "flow"]).await.says(1, &["line 2: failed"]);
        node.model.release();
        batch(&node, &["--workflow", "flow", "--retry-failed"]).await.says(1, &[step]);
        assert_eq!((node.model.ran().len(), column(&node, "tokens")), (3, json!([15])));
    }
}

#[tokio::test]
async fn a_cell_that_a_spreadsheet_has_spoilt_makes_its_row_bad() {
    let node = Node::start().await;
    write(&node, "in", "goal,user\nHello,4.47911E+11\n#REF!,ann\n#### A heading,12E3\n");
    batch(&node, &[]).await;
    assert_eq!(made(&node).await, ["#### A heading"]);
    let written = read(&node, "out.jsonl");
    assert!(written.contains("a spreadsheet has rounded") && written.contains("sign of an error"), "{written}");
}
