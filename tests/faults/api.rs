//! The HTTP API through any node, with each answer sorted into known and unknown.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::history::{Action, Outcome, Recorder, list};

pub(crate) const ROOT_KEY: &str = "the-root-key-of-the-fault-test-0123456789";
/// How long anything may take that must happen in the end. It guards against hangs, and measures nothing.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);
/// A first try gives up within an election or two, which is what makes unknown outcomes. Later ones wait longer, so
/// that a slow machine still gets through.
pub(crate) const FIRST_TRY: Duration = Duration::from_secs(2);
const LONGEST_TRY: Duration = Duration::from_secs(30);
pub(crate) const POLL: Duration = Duration::from_millis(50);

/// Waits for what must happen in the end.
pub(crate) async fn eventually<T>(what: &str, future: impl Future<Output = T>) -> anyhow::Result<T> {
    timeout(PATIENCE, future).await.map_err(|_| anyhow!("not within {PATIENCE:?}: {what}"))
}

/// A node's HTTP port.
#[derive(Clone)]
pub(crate) struct Door {
    pub(crate) name: String,
    pub(crate) address: String,
}

#[derive(Clone)]
pub(crate) struct Request {
    method: Method,
    path: String,
    body: Option<Value>,
    once: Option<String>,
    key: String,
}

impl Request {
    pub(crate) fn new(method: Method, path: impl Into<String>, body: Option<Value>) -> Self {
        Self { method, path: path.into(), body, once: None, key: ROOT_KEY.into() }
    }

    pub(crate) fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path, None)
    }

    pub(crate) fn delete(path: impl Into<String>) -> Self {
        Self::new(Method::DELETE, path, None)
    }

    /// A POST under the idempotency key `once`.
    pub(crate) fn post(path: impl Into<String>, body: Value, once: &str) -> Self {
        Self { once: Some(once.replace(' ', "_")), ..Self::new(Method::POST, path, Some(body)) }
    }

    pub(crate) fn with_key(self, key: &str) -> Self {
        Self { key: key.to_owned(), ..self }
    }
}

#[derive(Clone)]
pub(crate) struct Api {
    http: reqwest::Client,
    /// Every node that clients know of, whether or not it is running.
    pub(crate) doors: Arc<Mutex<Vec<Door>>>,
    pub(crate) recorder: Arc<Recorder>,
}

impl Api {
    pub(crate) fn new(recorder: Arc<Recorder>) -> anyhow::Result<Self> {
        Ok(Self { http: wardroom_models::http_client().no_proxy().build()?, doors: Arc::default(), recorder })
    }

    pub(crate) fn any(&self) -> Door {
        let doors = self.doors.lock();
        doors[fastrand::usize(..doors.len())].clone()
    }

    /// Sends a request once, and leaves it out of the history.
    pub(crate) async fn send(&self, door: &Door, request: &Request, limit: Duration) -> Outcome {
        let url = format!("http://{}{}", door.address, request.path);
        let mut builder = self.http.request(request.method.clone(), url).bearer_auth(&request.key).timeout(limit);
        if let Some(body) = &request.body {
            builder = builder.json(body);
        }
        if let Some(once) = &request.once {
            builder = builder.header("idempotency-key", once);
        }
        let answered = async {
            let response = builder.send().await?;
            Ok::<_, reqwest::Error>((response.status().as_u16(), response.text().await?))
        };
        match answered.await {
            Ok((status, body)) => interpret(status, &body),
            Err(error) if error.is_connect() => Outcome::NotSent,
            Err(error) if error.is_timeout() => Outcome::Unknown("timeout".into()),
            Err(_) => Outcome::Unknown("connection lost".into()),
        }
    }

    /// Sends a request once, and records it.
    pub(crate) async fn perform(&self, door: &Door, action: Action, request: &Request, limit: Duration) -> Outcome {
        let index = self.recorder.begin(&door.name, action);
        let outcome = self.send(door, request, limit).await;
        self.recorder.end(index, outcome.clone());
        outcome
    }

    /// Repeats a request through random nodes until its outcome is known. With an action, each try is recorded.
    pub(crate) async fn insist(&self, action: Option<Action>, request: &Request) -> Outcome {
        let mut limit = FIRST_TRY;
        loop {
            let outcome = match action.clone() {
                Some(action) => self.perform(&self.any(), action, request, limit).await,
                None => self.send(&self.any(), request, limit).await,
            };
            match outcome {
                Outcome::NotSent | Outcome::Refused { status: 429, .. } => {}
                Outcome::Unknown(_) => limit = LONGEST_TRY.min(limit.mul_f32(1.5)),
                known => return known,
            }
            sleep(POLL).await;
        }
    }

    /// The reply to a request that must succeed in the end.
    pub(crate) async fn ok(&self, request: &Request) -> anyhow::Result<Value> {
        let what = format!("{} {} succeeds", request.method, request.path);
        match eventually(&what, self.insist(None, request)).await? {
            Outcome::Ok(body) => Ok(body),
            other => bail!("expected that {what}, but got {other:?}"),
        }
    }

    /// This API through one node only.
    pub(crate) fn through(&self, door: &Door) -> Self {
        Self { doors: Arc::new(Mutex::new(vec![door.clone()])), ..self.clone() }
    }

    /// Every item of a list. `path` already has a query.
    pub(crate) async fn items(&self, path: &str) -> anyhow::Result<Vec<Value>> {
        let (mut items, mut url) = (Vec::new(), reqwest::Url::parse(&format!("http://node{path}"))?);
        let query = url.query().context("a list's path needs a query")?.to_owned();
        loop {
            let page = self.ok(&Request::get(format!("{}?{}", url.path(), url.query().unwrap_or_default()))).await?;
            items.extend_from_slice(list(&page["items"]));
            let Some(next) = page["next"].as_str() else { return Ok(items) };
            url.set_query(Some(&query));
            url.query_pairs_mut().append_pair("cursor", next);
        }
    }
}

fn interpret(status: u16, body: &str) -> Outcome {
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
    let problem = |status, problem: Value| match (status, problem["code"].as_str().unwrap_or("no code")) {
        (400..500, code) => Outcome::Refused { status, code: code.to_owned() },
        (_, code) => Outcome::Unknown(format!("{status} {code}: {}", problem["detail"])),
    };
    if status >= 300 {
        return problem(status, json(body));
    }
    if !body.starts_with("event:") {
        return Outcome::Ok(json(body));
    }
    // A streamed chat is acknowledged by its last event, and not by its status.
    let data_of = |name: &str| {
        let event = body.split("\n\n").find(|event| event.lines().any(|line| line == format!("event: {name}")))?;
        event.lines().find_map(|line| line.strip_prefix("data: ")).map(json)
    };
    match (data_of("done"), data_of("error")) {
        (Some(reply), _) => Outcome::Ok(reply),
        (None, Some(error)) => problem(error["status"].as_u64().unwrap_or(500) as u16, error),
        (None, None) => Outcome::Unknown("stream ended early".into()),
    }
}
