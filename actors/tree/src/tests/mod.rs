//! The tree on a real replica, with a scripted world.

mod durability;
mod fairness;
mod layouts;
mod presence;
mod script;
mod supervision;
mod workflows;

use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio::sync::mpsc::UnboundedReceiver;
use wardroom_raft::{Replica, now, random};
use wardroom_space::{NoFiles, RoomIx};
use wardroom_state::*;

pub(crate) use self::script::Fuse;
use self::script::Script;
use crate::mail::{Address, Work};
use crate::supervisor::Level;
use crate::*;

/// The tools are scripted, so nothing is ever sent to these addresses.
pub(crate) const FILE: &str = "
network: acme
context: NETWORK-FACT
timezone: Asia/Tokyo
embeddings: none
budget: {tokens: 100000000, per: total}
models: {default: {provider: openai, base_url: 'http://127.0.0.1:9/v1', model: m, context_tokens: 100000}}
tools:
  look: {http: {url: 'http://127.0.0.1:9/'}, effect: read}
  ship: {http: {url: 'http://127.0.0.1:9/'}, effect: idempotent}
  pay: {http: {url: 'http://127.0.0.1:9/'}}
  refund: {http: {url: 'http://127.0.0.1:9/'}, approval: true}
agents:
  assistant: {capabilities: [look, ship, pay, refund, tasks.create, agent.helper, artifacts.write], max_steps: 200}
  helper: {}
communities:
  - {id: east, rooms: [{id: desk}]}
  - id: west
    name: West End
    context: WEST-FACT
    rooms:
      - {id: desk}
      - {id: yard}
      - id: office
        agents:
          assistant: {capabilities: [look, ship, pay, refund, tasks.create, agent.helper, artifacts.write], reviewer: helper}
";

pub(crate) fn draft(file: &str, old: Option<&Draft>) -> Draft {
    let network = wardroom_space::load(file.as_bytes(), &NoFiles).unwrap().network;
    Draft::new(
        NetworkId(1),
        network.into(),
        old.map(|old| &*old.layout),
        old.map(|old| old.next_place).unwrap_or_default(),
    )
    .unwrap()
}

pub(crate) fn room(layout: &Layout, path: &str) -> RoomIx {
    let (community, room) = path.split_once('/').unwrap();
    layout.atlas().find_room(community, room).unwrap()
}

struct Node {
    tree: Tree,
    replica: Replica,
    layout: Arc<Layout>,
    script: Script,
    folder: TempDir,
}

/// A turn that has been sent.
struct Sent {
    turn: Turn,
    events: UnboundedReceiver<TurnEvent>,
}

impl Sent {
    async fn begun(mut self) -> Self {
        assert!(matches!(self.events.recv().await, Some(TurnEvent::Begun)));
        self
    }

    /// The reply or the error; none if an actor failed.
    async fn end(mut self) -> Option<Result<String, TurnError>> {
        loop {
            match self.events.recv().await? {
                TurnEvent::Done(answer) => return Some(Ok(answer.text)),
                TurnEvent::Failed(error) => return Some(Err(error)),
                _ => {}
            }
        }
    }
}

async fn apply(replica: &Replica, draft: Draft) -> Arc<Layout> {
    let Draft { layout, bytes, next_place, removed, budgets_changed, .. } = draft;
    let change = NetworkChange {
        id: layout.id(),
        name: "acme".into(),
        base_version: layout.version() - 1,
        layout: replica.upload(layout.id(), &bytes).await.unwrap(),
        next_place,
        removed,
        cancel: false,
        webhooks: Vec::new(),
        budgets_changed,
        has_schedules: layout.schedules().next().is_some(),
        host: None,
        retention: layout.network().retention,
        by: KeyId::ROOT,
        note: Default::default(),
        once: None,
    };
    for (name, workflow) in &layout.network().workflows {
        let (version, workflow) = (layout.workflow_version(name).unwrap(), workflow.clone().into());
        replica.write(Command::KeepWorkflow { network: layout.id(), version, workflow }).await.unwrap();
    }
    replica.write(Command::ApplyNetwork(change)).await.unwrap();
    layout
}

async fn plant(replica: &Replica, folder: &TempDir, script: &Script, limits: Limits) -> Tree {
    Tree::start(replica.clone(), folder.path(), Arc::new(script.clone()), Arc::new(script.clone()), limits)
        .await
        .unwrap()
}

impl Node {
    async fn start(limits: Limits) -> Self {
        Self::with_file(FILE, limits).await
    }

    async fn with_file(file: &str, limits: Limits) -> Self {
        let folder = TempDir::new().unwrap();
        let replica = Replica::open(folder.path()).await.unwrap();
        let layout = apply(&replica, draft(file, None)).await;
        let script = Script::default();
        Self { tree: plant(&replica, &folder, &script, limits).await, replica, layout, script, folder }
    }

    /// Kills every actor where it stands, and starts a new tree on the same state.
    async fn crash(&mut self) {
        self.tree.root.kill_and_wait(None).await.unwrap();
        // Stages are not actors. One that outlived its tree would claim its network back from the next.
        self.tree.janitor.abort();
        while !self.tree.janitor.is_finished() {
            tokio::task::yield_now().await;
        }
        self.tree.context.stages.kill();
        self.tree.context.stages.finish().await;
        self.tree = plant(&self.replica, &self.folder, &self.script, self.tree.context.limits.clone()).await;
    }

    fn origin(&self, path: &str, conversation: Option<ConversationId>) -> Origin {
        let (room, owner) = (self.layout.room_id(room(&self.layout, path)), Owner::Key(KeyId::ROOT));
        Origin {
            room,
            path: path.into(),
            agent: "assistant".into(),
            key: KeyId::ROOT,
            owner,
            conversation,
            traceparent: String::new(),
            tracestate: String::new(),
            rehearsal: None,
        }
    }

    fn submit(&self, turn: Turn) -> Result<Sent, TurnError> {
        let (ix, request) =
            (room(&self.layout, &turn.origin.path), TurnRequest { turn: turn.clone(), once: None, stream: false });
        Ok(Sent { turn, events: self.tree.submit(&self.layout, ix, request, wardroom_telemetry::Trace::none())? })
    }

    fn try_send(&self, path: &str, after: Option<&Turn>, message: &str) -> Result<Sent, TurnError> {
        let id = self.layout.id();
        let origin = self.origin(
            path,
            after.map_or(Some(ConversationId::new(id, now(), random())), |turn| turn.origin.conversation),
        );
        self.submit(Turn {
            framing: None,
            run: RunId::new(id, now(), random()),
            origin,
            starts: after.is_none(),
            arrival: None,
            message: message.into(),
        })
    }

    fn send(&self, path: &str, after: Option<&Turn>, message: &str) -> Sent {
        self.try_send(path, after, message).unwrap()
    }

    async fn add(&self, path: &str, goal: &str) -> RunId {
        let (id, brief) =
            (RunId::new(self.layout.id(), now(), random()), Brief { goal: goal.into(), ..Brief::default() });
        let task = NewTask::new(id, self.origin(path, None), brief);
        self.replica.write(Command::CreateTask { task, once: None }).await.unwrap();
        id
    }

    /// Waits until a run needs a person, or is over.
    async fn settled(&self, id: RunId) -> RunState {
        until("the run settles", || self.state(id) == RunState::Waiting || !self.state(id).is_open()).await;
        self.state(id)
    }

    fn panic(&self, level: Level, path: &str) {
        self.tree.deliver(Address::of(&self.layout, room(&self.layout, path)), Work::Panic(level));
    }

    fn epoch(&self, path: &str) -> u64 {
        self.replica.view().placement(self.layout.room_id(room(&self.layout, path))).unwrap().unwrap().epoch
    }

    fn state(&self, id: RunId) -> RunState {
        self.replica.view().run(id).unwrap().unwrap().state
    }
}

async fn until(what: &str, probe: impl Fn() -> bool) {
    let wait = async {
        while !probe() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect(what);
}
