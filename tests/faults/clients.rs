//! The people who use the cluster while it is being broken. Each request goes to a random node.
//!
//! Writers repeat a request under its idempotency key until they know its outcome, and sometimes once more. Readers
//! ask for what was written last, since that is what a stale node lacks. Jobs start on a timer, so those that hang on
//! a paused node do not quieten the rest.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{Api, FIRST_TRY, POLL, Request};
use crate::history::{Action, Outcome, has_ended, label_of, list, text};
use crate::world::{WORK_ROOMS, thrift_room, work_room};

/// How many of the latest things written a reader chooses from.
const RECENT: usize = 8;
/// A debug build gets less load, so that two cores have time left for heartbeats.
const SLOWDOWN: u64 = if cfg!(debug_assertions) { 2 } else { 1 };
const TURNS_MAX: usize = 8;
/// More tasks than a thrifty room can afford.
const SPREE: usize = 6;
/// A read outlasts most faults, so that a node that wakes or rejoins has old questions to answer.
const READ_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Clients {
    pub(crate) api: Api,
    labels: Arc<AtomicUsize>,
    /// The reads that would show what has been acknowledged, oldest first.
    written: Arc<Mutex<Vec<Action>>>,
    /// The secret of each key that was made, by its id.
    pub(crate) secrets: Arc<Mutex<Vec<(String, String)>>>,
    stopping: CancellationToken,
}

/// The clients' jobs. Dropping this abandons them.
pub(crate) struct Load {
    clients: Clients,
    jobs: JoinSet<()>,
    _person: AbortOnDropHandle<()>,
}

impl Load {
    /// Starts only the person who decides on unknown outcomes.
    pub(crate) fn idle(clients: &Clients) -> Self {
        let person = AbortOnDropHandle::new(tokio::spawn(clients.clone().decide()));
        Self { clients: clients.clone(), jobs: JoinSet::new(), _person: person }
    }

    /// Starts the writers and the readers.
    pub(crate) fn start(&mut self) {
        self.repeat(100, 24, Clients::see_a_task_through);
        self.repeat(300, 4, Clients::converse);
        self.repeat(400, 6, Clients::make_and_revoke_a_key);
        self.repeat(30, 96, Clients::read_something);
    }

    /// Starts a job every so many milliseconds, unless `most` are under way.
    fn repeat<F: Future<Output = ()> + Send + 'static>(&mut self, every_ms: u64, most: usize, job: fn(Clients) -> F) {
        let clients = self.clients.clone();
        self.jobs.spawn(async move {
            let mut running = JoinSet::new();
            while !clients.stopping.is_cancelled() {
                while let Some(ended) = running.try_join_next() {
                    ended.expect("a client does not panic");
                }
                if running.len() < most {
                    running.spawn(job(clients.clone()));
                }
                sleep(Duration::from_millis(every_ms * SLOWDOWN)).await;
            }
            running.join_all().await;
        });
    }

    /// Runs a thrifty room's budget out.
    pub(crate) fn spree(&mut self, room: usize) {
        for _ in 0..SPREE {
            let (clients, room) = (self.clients.clone(), thrift_room(room));
            self.jobs.spawn(async move {
                clients.submit(&room, &clients.label(&format!("spend {room}"))).await;
            });
        }
    }

    /// Starts no more jobs, and waits for those under way.
    pub(crate) async fn finish(&mut self) {
        self.clients.stopping.cancel();
        while let Some(ended) = self.jobs.join_next().await {
            ended.expect("a client does not panic");
        }
    }
}

pub(crate) fn submission(room: &str, goal: &str) -> (Action, Request) {
    let body = json!({ "room": room, "goal": goal });
    let label = label_of(&body["goal"]).to_owned();
    (Action::Submit { label: label.clone() }, Request::post("/v1/tasks", body, &label))
}

fn any_room() -> String {
    work_room(fastrand::usize(..WORK_ROOMS))
}

impl Clients {
    pub(crate) fn new(api: Api) -> Self {
        let (labels, written, secrets) = Default::default();
        Self { api, labels, written, secrets, stopping: CancellationToken::new() }
    }

    pub(crate) fn label(&self, script: &str) -> String {
        format!("{script} {}", self.labels.fetch_add(1, Ordering::Relaxed))
    }

    fn any_label(&self) -> String {
        self.label(["shaky", "pay", "pay", "pay", "say", "say", "say", "say"][fastrand::usize(..8)])
    }

    async fn write(&self, action: Action, request: &Request) -> Option<Value> {
        let reply = self.api.insist(Some(action.clone()), request).await.body()?.clone();
        if fastrand::u8(..5) == 0 {
            self.api.perform(&self.api.any(), action, request, FIRST_TRY).await;
        }
        Some(reply)
    }

    pub(crate) async fn submit(&self, room: &str, label: &str) -> Option<String> {
        let (action, request) = submission(room, label);
        let id = text(&self.write(action, &request).await?["id"]).to_owned();
        self.written.lock().push(Action::ReadTask { id: id.clone() });
        Some(id)
    }

    /// Returns once the task has ended, or is said not to exist.
    pub(crate) async fn await_end(&self, id: &str) {
        let (action, request) = (Action::ReadTask { id: id.into() }, Request::get(format!("/v1/tasks/{id}?wait=1s")));
        while self.api.insist(Some(action.clone()), &request).await.body().is_some_and(|task| !has_ended(task)) {
            sleep(4 * POLL).await;
        }
        self.written.lock().push(action);
    }

    async fn see_a_task_through(self) {
        if let Some(id) = self.submit(&any_room(), &self.any_label()).await {
            self.await_end(&id).await;
        }
    }

    async fn converse(self) {
        let (room, mut conversation) = (any_room(), Value::Null);
        for _ in (0..fastrand::usize(1..=TURNS_MAX)).take_while(|_| !self.stopping.is_cancelled()) {
            let (label, stream) = (self.any_label(), fastrand::bool());
            let body = json!({ "room": room, "message": label, "conversation_id": conversation, "stream": stream });
            let request = Request::post("/v1/chat", body, &label);
            let Some(reply) = self.write(Action::Chat { label }, &request).await else { return };
            conversation = reply["conversation_id"].clone();
            self.written.lock().push(Action::ReadConversation { id: text(&conversation).to_owned() });
        }
    }

    async fn make_and_revoke_a_key(self) {
        let label = self.label("key");
        let request = Request::post("/v1/keys", json!({ "role": "member", "scope": "acme", "name": label }), &label);
        let Some(key) = self.write(Action::MakeKey { label }, &request).await else { return };
        let id = text(&key["id"]).to_owned();
        self.secrets.lock().push((id.clone(), text(&key["key"]).to_owned()));
        self.written.lock().push(Action::ReadKey { id: id.clone() });
        if fastrand::u8(..4) > 0 {
            sleep(Duration::from_millis(fastrand::u64(..1000))).await;
            self.write(Action::Revoke { id: id.clone() }, &Request::delete(format!("/v1/keys/{id}"))).await;
            self.written.lock().push(Action::ReadKey { id });
        }
    }

    async fn read_something(self) {
        let recent = self.written.lock().iter().rev().nth(fastrand::usize(..RECENT)).cloned();
        let action = recent.filter(|_| fastrand::u8(..10) > 0).unwrap_or_else(|| Action::ReadRoom { path: any_room() });
        let path = match &action {
            Action::ReadTask { id } => format!("/v1/tasks/{id}"),
            Action::ReadConversation { id } => format!("/v1/conversations/{id}/messages"),
            Action::ReadKey { id } => format!("/v1/keys/{id}"),
            Action::ReadRoom { path } => format!("/v1/rooms/{path}"),
            write => unreachable!("{write:?} is not a read"),
        };
        self.api.perform(&self.api.any(), action, &Request::get(path), READ_LIMIT).await;
    }

    /// Plays the person who is asked about `once` calls, and who can look in the tool's books.
    async fn decide(self) {
        let (mut chosen, mut deciding) = (HashMap::<(String, String), &'static str>::new(), JoinSet::new());
        let waiting = Request::get("/v1/tasks?room=acme/work&state=waiting");
        loop {
            sleep(4 * POLL).await;
            let Outcome::Ok(page) = self.api.insist(None, &waiting).await else { continue };
            for task in list(&page["items"]) {
                let (label, wait) = (label_of(&task["goal"]).to_owned(), text(&task["waiting"][0]["id"]).to_owned());
                if task["waiting"][0]["kind"] != "unknown_outcome"
                    || chosen.contains_key(&(label.clone(), wait.clone()))
                {
                    continue;
                }
                let retries = chosen.iter().filter(|((of, _), action)| *of == label && **action == "retry").count();
                let action = self.choose(&label, retries);
                chosen.insert((label.clone(), wait.clone()), action);
                let body = json!({ "id": wait, "action": action, "text": (action == "answer").then_some("paid") });
                let path = format!("/v1/tasks/{}/decisions", text(&task["id"]));
                let (request, api) = (Request::post(path, body, &format!("{label} {wait}")), self.api.clone());
                deciding.spawn(async move { api.insist(Some(Action::Decide { label, wait, action }), &request).await });
            }
        }
    }

    /// A retry is safe only if every call so far allowed has arrived and been turned away. One that has not arrived
    /// may still come from a paused or cut-off node, however long ago it was started.
    fn choose(&self, label: &str, retries: usize) -> &'static str {
        let history = self.api.recorder.history.lock();
        let calls: Vec<_> = history.calls.iter().filter(|call| call.label == label).collect();
        match (calls.iter().any(|call| call.took_effect), calls.len() > retries) {
            (true, _) => "answer",
            (false, true) => "retry",
            (false, false) => "reject",
        }
    }
}
