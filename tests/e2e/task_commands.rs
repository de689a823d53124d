//! `task` and `board`.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader, Lines};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};

use crate::model::script;
use crate::node::{DESK, Node, PATIENCE, Ran, text, wardroom};

impl Ran {
    /// Checks the status, and that the stream for it says each of `parts`: standard output if done, else the errors.
    #[track_caller]
    pub(crate) fn says(self, status: i32, parts: &[&str]) -> Self {
        let stream = if status == 0 { &self.out } else { &self.err };
        assert!(self.status == status && parts.iter().all(|part| stream.contains(part)), "{parts:?} in {self:#?}");
        self
    }

    /// Checks that standard error says each of `parts`.
    #[track_caller]
    pub(crate) fn notes(self, parts: &[&str]) -> Self {
        assert!(parts.iter().all(|part| self.err.contains(part)), "{parts:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.says(0, &[]).out).unwrap()
    }
}

/// A command that is still running.
pub(crate) struct Running {
    pub(crate) process: Child,
    pub(crate) out: Stream<ChildStdout>,
    pub(crate) err: Stream<ChildStderr>,
}

pub(crate) struct Stream<R>(Lines<BufReader<R>>);

impl<R: AsyncRead + Unpin> Stream<R> {
    /// The lines up to the first that contains `part`, and that one.
    pub(crate) async fn until(&mut self, part: &str) -> String {
        let mut read = String::new();
        while !read.contains(part) {
            let line = tokio::time::timeout(PATIENCE, self.0.next_line()).await.unwrap().unwrap();
            read += &(line.unwrap_or_else(|| panic!("it ended without `{part}`:\n{read}")) + "\n");
        }
        read
    }
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let out = Stream(BufReader::new(process.stdout.take().unwrap()).lines());
        let err = Stream(BufReader::new(process.stderr.take().unwrap()).lines());
        Self { process, out, err }
    }

    pub(crate) async fn status(&mut self) -> Option<i32> {
        tokio::time::timeout(PATIENCE, self.process.wait()).await.unwrap().unwrap().code()
    }
}

pub(crate) fn short(id: &str) -> &str {
    &id[id.len() - 8..]
}

async fn add(node: &Node, args: &[&str]) -> Ran {
    node.cli(&[&["task", "add", "--room", DESK], args].concat()).await
}

/// Makes a task whose model makes these calls, and returns its id once it waits.
async fn waiting(node: &Node, calls: Value) -> String {
    let id = node.root.submit(&script(json!([calls])), json!({})).await;
    node.root.reaches(&id, "waiting").await;
    id
}

#[tokio::test]
async fn a_card_carries_every_flag_and_can_be_edited_until_it_begins() {
    let node = Node::start().await;
    let first = node.root.submit("hold on", json!({ "user": "c-7" })).await;
    std::fs::write(node.home.path().join("schema.json"), r#"{"type": "integer"}"#).unwrap();
    let flags =
        "--accept A --accept B --priority -3 --deadline 2h --budget 90000 --schema schema.json --user c-7 --after";
    let args: Vec<_> = flags.split(' ').chain([short(&first), "count", "cups"]).collect();
    let made = add(&node, &args).await.says(0, &[]).out;
    let id = made.strip_suffix('\n').unwrap();
    let task = node.cli(&["task", "show", short(id), "--json"]).await.json();
    assert_eq!(
        json!(["id", "goal", "state", "acceptance", "priority", "depends_on", "user"].map(|field| &task[field])),
        json!([id, "count cups", "blocked", ["A", "B"], -3, [first], "c-7"])
    );
    node.cli(&["task", "show", id]).await.says(0, &["accept     A\n           B", "budget     90000", "deadline"]);

    node.cli(&["task", "edit", id]).await.says(2, &["--priority"]);
    node.cli(&["task", "edit", &first, "--after", id]).await.says(1, &[]);
    let goal = script(json!(["7"]));
    let edited = node.cli(&["task", "edit", id, "--goal", &goal, "--priority", "-1", "--no-after"]).await;
    edited.says(0, &["priority   -1", "accept     A"]);
    assert_eq!(node.root.reaches(id, "done").await["result"], 7);
    node.cli(&["task", "edit", id, "--priority", "1"]).await.says(1, &["has ended"]);
}

#[tokio::test]
async fn a_task_that_cannot_be_made_or_found_says_why() {
    let node = Node::start().await;
    std::fs::write(node.home.path().join("broken.json"), "{").unwrap();
    node.cli(&["task", "add", "work"]).await.says(1, &["--room PATH", DESK]);
    add(&node, &["--schema", "broken.json", "work"]).await.says(1, &["broken.json is not JSON"]);
    add(&node, &["--after", "zzzzzz", "work"]).await.says(1, &["--after", "no recent task"]);
    add(&node, &["--agent", "nobody", "work"]).await.says(1, &["assistant"]);
    for args in [&[][..], &["--wait"], &["--wait", "5s"], &["work", "--wait", "soon"], &["--budget", "x", "work"]] {
        add(&node, args).await.says(2, &[]);
    }
    node.cli(&["task", "show", "a"]).await.says(1, &["at least the last 4"]);
    assert_eq!(node.cli(&["task", "list", "--json"]).await.json(), json!({ "items": [], "next": null }));
}

#[tokio::test]
async fn waiting_for_a_task_succeeds_only_if_it_is_done() {
    let node = Node::start().await;
    let done = add(&node, &["--wait", "count the cups"]).await.says(0, &[]).notes(&["re: count the cups"]);
    node.root.reaches(done.out.trim_end(), "done").await;
    assert_eq!(add(&node, &["work", "--json", "--wait", "50s"]).await.json()["result"], "re: work");
    add(&node, &["hold on", "--wait", "0s"]).await.says(1, &["is still", "task logs -f"]);

    let failed = add(&node, &["fail now", "--wait"]).await.says(1, &["the task failed", "unwell"]).out;
    let id = failed.trim_end();
    node.cli(&["task", "cancel", id]).await.says(0, &["had already ended, as failed"]);
    node.model.release();
    node.cli(&["task", "retry", id]).await.says(0, &["again"]);
    node.root.reaches(id, "done").await;
    node.cli(&["task", "retry", id]).await.says(1, &["only a task that failed"]);
}

#[tokio::test]
async fn the_list_is_newest_first_across_networks_and_takes_filters() {
    let node = Node::start().await;
    let mut other = node.file();
    other["network"] = "other".into();
    node.root.apply(&other, "").await.ok();
    let mut ids = Vec::new();
    for (goal, fields) in
        [("one", json!({})), ("two", json!({ "room": "other/west/desk" })), ("three", json!({ "user": "c-7" }))]
    {
        ids.push(node.root.submit(goal, fields).await);
        node.root.reaches(ids.last().unwrap(), "done").await;
    }
    let held = node.root.submit("hold\n\u{1b}[2Jfour", json!({})).await;
    node.cli(&["task", "cancel", short(&held)]).await.says(0, &["Cancelled"]);
    for (args, goals) in [
        (&[][..], "[2Jfour three two one"),
        (&["--state", "done", "--limit", "2"], "three two"),
        (&["--room", "other"], "two"),
        (&["--user", "c-7"], "three"),
    ] {
        let list = node.cli(&[&["task", "list"], args].concat()).await.says(0, &[]);
        let listed: Vec<_> = list.out.lines().skip(1).map(|line| line.rsplit(' ').next().unwrap()).collect();
        assert_eq!((listed.join(" ").as_str(), list.err.contains("--limit")), (goals, args.len() == 4));
    }
    node.cli(&["task", "show", short(&ids[1])]).await.says(0, &["result     re: two"]);
    node.cli(&["task", "list", "--state", "busy"]).await.says(2, &["queued"]);
}

#[tokio::test]
async fn a_decision_names_its_wait_when_several_fit_and_shows_what_it_decided() {
    let node = Node::with(json!({}), json!({ "pay": { "approval": true } })).await;
    let id = &waiting(&node, json!([["pay", { "to": "a\u{202e}b" }], ["pay", { "to": "c" }]])).await;
    node.cli(&["task", "approve", id]).await.says(1, &["several waits", &format!("task approve {} w2", short(id))]);
    node.cli(&["task", "answer", id, "yes"]).await.says(1, &["no wait", "task reject"]);
    node.cli(&["task", "retry", id, "w1"]).await.says(1, &["w1 does not take `retry`"]);
    assert_eq!(node.model.ran(), [""; 0]);

    let approved = node.cli(&["task", "approve", id, "w1", "--json"]).await.notes(&[r#"pay {"to":"a\u202eb"}"#]);
    assert_eq!(approved.json()["id"], **id);
    node.cli(&["task", "approve", id, "w1"]).await.says(1, &["already decided"]);
    node.cli(&["task", "reject", id, "--reason", "too much"]).await.says(0, &["Rejected w2", r#"{"to":"c"}"#]);
    assert!(text(&node.root.reaches(id, "done").await["result"]).ends_with("They said: too much"));
    node.cli(&["task", "approve", id]).await.says(1, &["waits for nobody"]);
    node.cli(&["task", "logs", id]).await.says(0, &["assistant calls pay", "pay ok: pay ran", "reject w2 by key_"]);
}

#[tokio::test]
async fn retrying_an_unknown_outcome_warns_that_the_first_call_may_have_run() {
    let node = Node::with(json!({}), json!({ "flaky": {} })).await;
    let id = waiting(&node, json!([["flaky", {}]])).await;
    node.model.release();
    node.cli(&["task", "retry", &id]).await.says(0, &["unknown outcome of flaky"]).notes(&["may still take effect"]);
    assert_eq!(node.root.reaches(&id, "done").await["result"], "results: flaky ran");
}

#[tokio::test]
async fn following_a_log_says_when_a_person_is_needed_and_ends_with_the_task() {
    let node = Node::with(json!({}), json!({})).await;
    let id = &waiting(&node, json!([["ask_person", { "question": "Which\u{1b}[2J colour?" }]])).await;
    let mut logs = Running::start(wardroom(node.home.path()).args(["task", "logs", "-f", "--json", short(id)]));
    let told = logs.err.until("wardroom task answer").await;
    assert!(told.contains("waits for a person") && told.contains("Which[2J colour?"), "{told}");

    node.cli(&["task", "answer", id, "w1", "green"]).await.says(1, &["--wait-id w1"]);
    node.cli(&["task", "answer", id, "--wait-id", "w1", "-5", "green"]).await.says(0, &["Answered w1", "colour?"]);
    let entries = logs.out.until("results: -5 green\",\"error").await;
    assert_eq!(logs.status().await, Some(0));
    let entries: Value = entries.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_eq!(entries, node.root.get(&format!("/v1/tasks/{id}/journal")).await.ok()["items"]);
}

#[tokio::test]
async fn an_artifact_is_printed_as_it_was_saved() {
    let node = Node::with(json!({}), json!({})).await;
    let goal = script(json!([[["save_artifact", { "name": "notes.txt", "content": "茶\r\nend" }]]]));
    let id = add(&node, &[&goal, "--wait"]).await.says(0, &[]).out;
    let id = id.trim_end();
    node.cli(&["task", "show", id]).await.says(0, &["notes.txt (8 bytes)"]);
    assert_eq!(node.cli(&["task", "artifact", id, "notes.txt"]).await.out, "茶\r\nend");
    assert_eq!(node.cli(&["task", "artifact", id, "notes.txt", "--json"]).await.json()["content"], "茶\r\nend");
    node.cli(&["task", "artifact", id, "other"]).await.says(1, &["not_found"]);
}

#[tokio::test]
async fn the_board_puts_what_waits_first_with_a_command_that_works_and_bounds_each_column() {
    let node = Node::with(json!({}), json!({ "pay": { "approval": true } })).await;
    node.cli(&["board"]).await.says(0, &["no cards"]);
    let asking = waiting(&node, json!([["pay", { "sum": 5 }]])).await;
    node.root.reaches(&node.root.submit("fail now", json!({})).await, "failed").await;
    node.root.reaches(&node.root.submit("count", json!({})).await, "done").await;
    node.root.submit("hold on", json!({})).await;
    node.model.until(|seen| seen.open == 1).await;
    for _ in 0..101 {
        node.root.submit("later", json!({ "depends_on": [asking] })).await;
    }

    let board = node.cli(&["board"]).await.says(0, &[r#"call pay {"sum":5}"#, "→ re: count", "… and 92+ more"]).out;
    let headings = ["Waiting for you (1)", "Running (1)", "Blocked (100+)", "Done (1)", "Failed (1)", "Queued (0)"];
    assert!(headings.map(|heading| board.find(heading).unwrap()).is_sorted(), "{board}");
    assert_eq!(node.cli(&["board", "--json"]).await.json()["waiting"]["items"][0]["id"], asking);
    node.cli(&["board", "--room", "acme/western"]).await.says(0, &["no cards"]);
    node.cli(&["board", "--room", "acme/wset"]).await.says(1, &["did you mean"]);

    let command = board.lines().find(|line| line.contains("task approve")).unwrap();
    node.cli(&command.split_whitespace().skip(1).collect::<Vec<_>>()).await.says(0, &["Approved"]);
    node.root.reaches(&asking, "done").await;
}
