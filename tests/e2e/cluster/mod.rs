//! Several nodes. Faults in bulk are the job of `tests/faults`; these try each feature once, as an operator would.

mod backups;
mod campaigns;
mod failover;
mod handovers;
mod knowledge;
mod live;
mod membership;
mod observing;
mod overload;
mod schedules;

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::atomic::{AtomicU16, Ordering};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::model::{Model, script};
use crate::node::{Api, DESK, PATIENCE, Ran, run, send, text, until, wardroom};

const KEY: &str = "a-root-key-for-tests-only";
const SECRET: &str = "a-cluster-secret-for-tests-only";

/// A free address from below the range that the system hands out, so that it stays free while its node is down.
pub(crate) fn address() -> String {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 20) as u16 * 1000;
    let mut addresses =
        std::iter::repeat_with(|| format!("127.0.0.1:{}", first + NEXT.fetch_add(1, Ordering::Relaxed)));
    addresses.find(|address| std::net::TcpListener::bind(address).is_ok()).unwrap()
}

struct Peer {
    process: Child,
    api: Api,
    /// Its peer address.
    address: String,
    flags: Vec<String>,
}

struct Cluster {
    nodes: BTreeMap<String, Peer>,
    model: Model,
    home: TempDir,
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for name in self.nodes.keys().filter(|_| std::thread::panicking()) {
            eprintln!("--- {name}\n{}", self.log(name));
        }
    }
}

impl Cluster {
    async fn empty() -> Self {
        Self { nodes: BTreeMap::new(), model: Model::start().await, home: TempDir::new().unwrap() }
    }

    /// The voters `a`, `b` and `c`, with [`Cluster::file`] applied.
    async fn three() -> Self {
        let mut cluster = Self::empty().await;
        cluster.form(&["c", "b", "a"]).await;
        cluster.api("a").apply(&cluster.file(), "").await.ok();
        cluster
    }

    /// Starts these nodes on new addresses, listing each other.
    async fn form(&mut self, names: &[&str]) {
        let addresses: Vec<_> = names.iter().map(|_| address()).collect();
        let listed =
            names.iter().zip(&addresses).map(|(name, at)| format!("{name}={}", at.replace("127.0.0.1", "localhost")));
        let peers = listed.collect::<Vec<_>>().join(",");
        names.iter().zip(addresses).for_each(|(name, at)| self.start_at(name, at, &["--peers", &peers]));
        for name in names {
            self.ready(name).await;
        }
    }

    fn file(&self) -> Value {
        let rooms: Vec<_> = ["desk", "r1", "r2", "r3", "r4", "r5"].map(|id| json!({ "id": id })).into();
        json!({
            "network": "acme",
            "embeddings": "none",
            "models": { "default": { "provider": "openai", "base_url": self.model.url, "model": "scripted" } },
            "tools": { "pay": self.model.tool("pay", json!({})), "hold": self.model.tool("hold", json!({ "timeout": "5m" })) },
            "agents": { "assistant": { "capabilities": ["pay", "hold"] } },
            "communities": [{ "id": "west", "rooms": rooms }],
        })
    }

    fn command(&self) -> Command {
        let mut command = wardroom(self.home.path());
        command
            .env("WARDROOM_ROOT_KEY", KEY)
            .env("WARDROOM_CLUSTER_SECRET", SECRET)
            .env("WARDROOM_SECRET_HOOK", "hush");
        command
    }

    fn start_at(&mut self, name: &str, at: String, flags: &[&str]) {
        let (http, log) = (address(), self.home.path().join(format!("{name}.log")));
        let mut command = self.command();
        command.args(["up", "--data", name, "--node", name, "--listen", &http, "--peer-listen", &at]).args(flags);
        let log = std::fs::File::options().create(true).append(true).open(log).unwrap();
        let (process, flags) =
            (command.stderr(Stdio::from(log)).spawn().unwrap(), flags.iter().map(|&it| it.into()).collect());
        self.nodes
            .insert(name.into(), Peer { process, api: Api::new(format!("http://{http}"), KEY), address: at, flags });
    }

    async fn join(&mut self, name: &str, role: &str, through: &str) {
        let seed = self.nodes[through].address.clone();
        self.start_at(name, address(), &["--join", &seed, "--role", role]);
        self.ready(name).await;
    }

    /// Starts a node that has exited, with the flags that it had.
    fn restart(&mut self, name: &str) {
        let Peer { address, flags, .. } = self.nodes.remove(name).unwrap();
        self.start_at(name, address, &flags.iter().map(String::as_str).collect::<Vec<_>>());
    }

    async fn ready(&self, name: &str) {
        let probe = async || self.api(name).request(Method::GET, "/readyz").send().await.ok()?.error_for_status().ok();
        until(&format!("{name} is ready"), probe).await;
    }

    fn api(&self, name: &str) -> Api {
        self.nodes[name].api.clone()
    }

    /// One of `a`, `b` and `c` that is not this one.
    fn other(&self, name: &str) -> Api {
        self.api(if name == "a" { "b" } else { "a" })
    }

    fn log(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path().join(format!("{name}.log"))).unwrap()
    }

    async fn kill(&mut self, name: &str) {
        self.nodes.get_mut(name).unwrap().process.kill().await.unwrap();
    }

    async fn signal(&self, name: &str, signal: &str) {
        let kill = format!("kill -{signal} {}", self.nodes[name].process.id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    }

    async fn exit_status(&mut self, name: &str) -> Option<i32> {
        tokio::time::timeout(PATIENCE, self.nodes.get_mut(name).unwrap().process.wait()).await.unwrap().unwrap().code()
    }

    async fn cli(&self, through: &str, args: &[&str]) -> Ran {
        run(self.command().env("WARDROOM_URL", &self.nodes[through].api.url).env("WARDROOM_KEY", KEY).args(args)).await
    }

    /// Runs `up` with flags that it should refuse, and returns what it said.
    async fn refused(&self, flags: &[&str]) -> String {
        let ran = run(self.command().args(["up", "--listen", "127.0.0.1:0"]).args(flags)).await;
        assert_ne!(ran.status, 0, "{ran:?}");
        ran.err
    }
}

impl Api {
    /// One field of every node, by name.
    async fn nodes(&self, field: &str) -> Value {
        let cluster = self.get("/v1/cluster").await.ok();
        cluster["nodes"].as_array().unwrap().iter().map(|node| (text(&node["name"]), node[field].clone())).collect()
    }

    async fn leader(&self) -> String {
        text(&self.get("/v1/cluster").await.ok()["leader"]).to_owned()
    }

    async fn desk_host(&self) -> String {
        text(&self.get(&format!("/v1/rooms/{DESK}")).await.ok()["node"]).to_owned()
    }

    /// Has a task done in each room.
    async fn use_rooms(&self) {
        for room in ["desk", "r1", "r2", "r3", "r4", "r5"] {
            self.reaches(&self.submit("work", json!({ "room": format!("acme/west/{room}") })).await, "done").await;
        }
    }
}
