//! A `wardroom up` process with its own home folder, and the ways to talk to it.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::model::Model;

/// How long a test waits for what should happen at once. It guards against hangs, and measures nothing.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const DESK: &str = "acme/west/desk";

/// The binary, in a home of its own and with nothing from the developer's environment.
pub(crate) fn wardroom(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wardroom"));
    command.env_clear().env("HOME", home).env("HF_HUB_OFFLINE", "1").current_dir(home);
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

pub(crate) async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let wait = async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect(what)
}

/// What a command did.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

pub(crate) async fn run(command: &mut Command) -> Ran {
    let output = tokio::time::timeout(PATIENCE, command.output()).await.unwrap().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

pub(crate) fn square(west: f64, south: f64) -> Value {
    let (east, north) = (west + 1.0, south + 1.0);
    json!({ "type": "Polygon", "coordinates": [[[west, south], [east, south], [east, north], [west, north], [west, south]]] })
}

pub(crate) struct Node {
    pub(crate) home: TempDir,
    pub(crate) model: Model,
    pub(crate) process: Child,
    pub(crate) root: Api,
    launch: Launch,
}

/// What `up` is given beyond the usual, and what it has logged.
struct Launch {
    flags: Vec<String>,
    env: Vec<(String, String)>,
    log: Arc<Mutex<String>>,
}

impl Node {
    /// A node with no network.
    pub(crate) async fn bare() -> Self {
        Self::launch(&[], &[]).await
    }

    /// The same, with more flags and variables.
    pub(crate) async fn launch(flags: &[&str], env: &[(&str, &str)]) -> Self {
        let env = env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let launch = Launch { flags: flags.iter().map(|&flag| flag.into()).collect(), env, log: Arc::default() };
        let home = TempDir::new().unwrap();
        let (process, root) = spawn(home.path(), &launch).await;
        Self { home, model: Model::start().await, process, root, launch }
    }

    pub(crate) fn log(&self) -> String {
        self.launch.log.lock().clone()
    }

    /// The log, once it holds `words`.
    pub(crate) async fn logs(&self, words: &str) -> String {
        until(words, async || Some(self.log()).filter(|log| log.contains(words))).await
    }

    /// A node with [`Node::file`] applied.
    pub(crate) async fn start() -> Self {
        let node = Self::bare().await;
        node.root.apply(&node.file(), "").await.ok();
        node
    }

    /// A node whose file has these keys too, and these tools of the scripted world.
    ///
    /// Unless `keys` declares agents, the assistant may use those tools and every built-in one.
    pub(crate) async fn with(keys: Value, tools: Value) -> Self {
        let node = Self::bare().await;
        node.equip(keys, tools).await;
        node
    }

    /// Applies the file that [`Node::with`] describes.
    pub(crate) async fn equip(&self, keys: Value, tools: Value) {
        let (mut file, tools) = (self.file(), tools.as_object().unwrap());
        let built_in = [
            "tasks.create",
            "tasks.read",
            "tasks.manage",
            "person.ask",
            "artifacts.read",
            "artifacts.write",
            "agent.assistant",
        ];
        file["agents"] = json!({ "assistant": { "capabilities": tools.keys().map(String::as_str).chain(built_in).collect::<Value>() } });
        file["tools"] =
            tools.iter().map(|(name, settings)| (name.clone(), self.model.tool(name, settings.clone()))).collect();
        file.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        self.root.apply(&file, "").await.ok();
    }

    /// Changes the applied file.
    pub(crate) async fn edit(&self, change: impl FnOnce(&mut Value)) {
        let mut file = self.root.get("/v1/networks/acme").await.ok();
        change(&mut file);
        self.root.apply(&file, "").await.ok();
    }

    pub(crate) fn file(&self) -> Value {
        json!({
            "network": "acme",
            "embeddings": "none",
            "models": { "default": { "provider": "openai", "base_url": self.model.url, "model": "scripted" } },
            "communities": [
                { "id": "west", "area": square(10.0, 50.0), "rooms": [
                    { "id": "desk", "context": "DESK-FACT" },
                    { "id": "vault", "audience": ["staff"], "topics": ["gold"] },
                ] },
                { "id": "western", "area": square(11.0, 50.0), "rooms": [{ "id": "desk" }] },
            ],
        })
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.home.path().join("data")
    }

    /// Kills the process with SIGKILL, and starts another on its data.
    pub(crate) async fn crash(&mut self) {
        self.process.kill().await.unwrap();
        self.restart().await;
    }

    /// Sends SIGTERM, and returns once the node has stopped listening.
    #[cfg(unix)]
    pub(crate) async fn terminate(&self) {
        let signal = format!("kill -TERM {}", self.process.id().unwrap());
        assert!(Command::new("sh").args(["-c", &signal]).status().await.unwrap().success());
        while self.root.request(Method::GET, "/healthz").send().await.is_ok() {
            tokio::task::yield_now().await;
        }
    }

    pub(crate) async fn restart(&mut self) {
        (self.process, self.root) = spawn(self.home.path(), &self.launch).await;
    }

    /// Runs a command that has to find the node by itself.
    pub(crate) async fn cli(&self, args: &[&str]) -> Ran {
        run(wardroom(self.home.path()).args(args)).await
    }
}

async fn spawn(home: &Path, launch: &Launch) -> (Child, Api) {
    let mut command = wardroom(home);
    command.args(["up", "--data", "data", "--listen", "127.0.0.1:0"]).env("WARDROOM_SECRET_LLM", "sk-very-secret");
    command.args(&launch.flags).envs(launch.env.iter().cloned());
    let kept = Arc::clone(&launch.log);
    let keep = move |line: &str| {
        eprintln!("{line}");
        kept.lock().extend([line, "\n"]);
    };
    let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
    let url = loop {
        let line = tokio::time::timeout(PATIENCE, log.next_line()).await.unwrap().unwrap().expect("the node exited");
        keep(&line);
        if let Some((_, rest)) = line.split_once("ready at ") {
            break rest.split([' ', '"']).next().unwrap().to_owned();
        }
    };
    tokio::spawn(async move {
        while let Ok(Some(line)) = log.next_line().await {
            keep(&line);
        }
    });
    let key = std::fs::read_to_string(home.join("data/root.key")).unwrap().trim().to_owned();
    (process, Api::new(url, &key))
}

/// The HTTP API, under one key.
#[derive(Clone)]
pub(crate) struct Api {
    http: reqwest::Client,
    pub(crate) url: String,
    pub(crate) key: String,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) body: Value,
}

impl Reply {
    #[track_caller]
    pub(crate) fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{self:?}");
        self.body
    }

    /// Checks a refusal, and returns its detail.
    #[track_caller]
    pub(crate) fn refused(self, status: u16, code: &str) -> String {
        assert_eq!((self.status, self.body["code"].as_str()), (status, Some(code)), "{self:?}");
        self.body["detail"].as_str().unwrap().to_owned()
    }
}

pub(crate) async fn send(request: RequestBuilder) -> Reply {
    let response = request.send().await.unwrap();
    let status = response.status();
    assert_eq!(
        response.headers().get("content-type").is_some_and(|kind| kind == "application/problem+json"),
        !status.is_success()
    );
    Reply { status: status.as_u16(), body: response.json().await.unwrap_or_default() }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

impl Api {
    pub(crate) fn new(url: String, key: &str) -> Self {
        Self {
            http: wardroom_models::http_client().no_proxy().timeout(PATIENCE).build().unwrap(),
            url,
            key: key.into(),
        }
    }

    pub(crate) fn with_key(&self, key: &str) -> Self {
        Self { key: key.to_owned(), ..self.clone() }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.key)
    }

    pub(crate) async fn get(&self, path: &str) -> Reply {
        send(self.request(Method::GET, path)).await
    }

    pub(crate) async fn delete(&self, path: &str) -> Reply {
        send(self.request(Method::DELETE, path)).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Reply {
        send(self.request(Method::POST, path).json(&body)).await
    }

    pub(crate) async fn apply(&self, file: &Value, query: &str) -> Reply {
        send(self.request(Method::PUT, &format!("/v1/networks/{}{query}", text(&file["network"]))).json(file)).await
    }

    pub(crate) async fn chat(&self, body: Value) -> Reply {
        self.post("/v1/chat", body).await
    }

    /// Starts a conversation, and returns its id.
    pub(crate) async fn greet(&self, room: &str) -> String {
        text(&self.chat(json!({ "room": room, "message": "hi" })).await.ok()["conversation_id"]).to_owned()
    }

    /// Makes a task with this goal at the desk, with `fields` added, and returns its id.
    pub(crate) async fn submit(&self, goal: &str, fields: Value) -> String {
        let mut task = json!({ "room": DESK, "goal": goal });
        task.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        text(&self.post("/v1/tasks", task).await.ok()["id"]).to_owned()
    }

    /// The task, once it waits for a person or has ended; it must then be in `state`.
    pub(crate) async fn reaches(&self, id: &str, state: &str) -> Value {
        let task = self.get(&format!("/v1/tasks/{id}?wait=50s")).await.ok();
        assert_eq!(task["state"], state, "{task}");
        task
    }

    /// Decides on the first thing that a task waits for.
    pub(crate) async fn decide(&self, task: &Value, action: &str, words: Option<&str>) -> Reply {
        let decision = json!({ "id": task["waiting"][0]["id"], "action": action, "text": words });
        self.post(&format!("/v1/tasks/{}/decisions", text(&task["id"])), decision).await
    }

    pub(crate) async fn make_key(&self, request: Value) -> Self {
        self.with_key(text(&self.post("/v1/keys", request).await.ok()["key"]))
    }

    /// One field of every item of a list, read two at a time.
    pub(crate) async fn column(&self, path: &str, field: &str) -> Vec<String> {
        let (mut values, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = send(self.request(Method::GET, path).query(&[("limit", "2"), ("cursor", &cursor)])).await.ok();
            values.extend(page["items"].as_array().unwrap().iter().map(|item| text(&item[field]).to_owned()));
            let Some(next) = page["next"].as_str() else { return values };
            cursor = next.to_owned();
        }
    }

    pub(crate) async fn said(&self, conversation: &str) -> Vec<String> {
        self.column(&format!("/v1/conversations/{conversation}/messages"), "content").await
    }
}
