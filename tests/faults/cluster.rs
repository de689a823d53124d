//! The nodes as their operator sees them: starting, stopping, and bringing the cluster back to health.
//!
//! Faults only break things. [`Cluster::heal`] takes all of them away at once, and [`Cluster::settle`] then waits for
//! the cluster to show the members that it should have. A node may exit only when a fault has said that it will.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{bail, ensure};
use rustix::process::Signal;
use serde_json::Value;
use tokio::time::sleep;

use crate::api::{Api, Door, FIRST_TRY, PATIENCE, POLL, Request};
use crate::check::{Rule, Violation};
use crate::disk::{Mount, run};
use crate::history::{Outcome, list};
use crate::net::{Net, Proxy, fresh_address};
use crate::process::Process;

pub(crate) const VOTER: &str = "voter";

pub(crate) struct Node {
    pub(crate) door: Door,
    pub(crate) role: &'static str,
    /// It is declared before `disk`, so that it has ended before that is unmounted.
    pub(crate) process: Option<Process>,
    pub(crate) disk: Option<Mount>,
    peer_port: SocketAddr,
    proxy: Proxy,
    /// The status with which a fault has told it to exit.
    pub(crate) exits_with: Option<i32>,
    /// The nodes whose addresses its `--peers` has fixed.
    pub(crate) pins: Vec<String>,
    /// Whether it is new to a cluster that exists, and so must use `--join`.
    newcomer: bool,
    pub(crate) full: bool,
    pub(crate) drained: bool,
    pub(crate) leaving: bool,
}

pub(crate) struct Cluster {
    pub(crate) nodes: BTreeMap<String, Node>,
    pub(crate) net: Arc<Net>,
    pub(crate) api: Api,
    /// The exits that no fault explains.
    pub(crate) crashes: Vec<Violation>,
    /// Whether voters that start next are given `--peers`. Otherwise they are given `--join`.
    pub(crate) by_peers: bool,
    folder: PathBuf,
    mounts: bool,
    plant: Option<&'static str>,
    made: usize,
}

impl Cluster {
    /// Starts three voters.
    pub(crate) async fn form(
        api: Api,
        folder: &Path,
        mounts: bool,
        plant: Option<&'static str>,
    ) -> anyhow::Result<Self> {
        let (nodes, net, crashes, folder) = (BTreeMap::new(), Arc::default(), Vec::new(), folder.to_owned());
        let mut cluster = Self { nodes, net, api, crashes, by_peers: true, folder, mounts, plant, made: 0 };
        for _ in 0..3 {
            let name = cluster.add(VOTER).await?;
            cluster.node(&name).newcomer = false;
        }
        cluster.heal().await?;
        Ok(cluster)
    }

    pub(crate) fn node(&mut self, name: &str) -> &mut Node {
        self.nodes.get_mut(name).expect("faults name only nodes that exist")
    }

    pub(crate) fn names(&self, wanted: impl Fn(&Node) -> bool) -> Vec<String> {
        self.nodes.iter().filter(|(_, node)| wanted(node)).map(|(name, _)| name.clone()).collect()
    }

    pub(crate) fn note(&self, what: impl std::fmt::Display) {
        self.api.recorder.note(what);
    }

    fn data(&self, name: &str) -> PathBuf {
        self.folder.join(name).join("data")
    }

    fn tell_clients(&self) {
        *self.api.doors.lock() = self.nodes.values().map(|node| node.door.clone()).collect();
    }

    /// Makes a node under a new name, without starting it.
    pub(crate) async fn add(&mut self, role: &'static str) -> anyhow::Result<String> {
        self.made += 1;
        let (name, peer_port) = (format!("n{}", self.made), fresh_address());
        let node = Node {
            door: Door { name: name.clone(), address: fresh_address().to_string() },
            role,
            process: None,
            disk: self.mounts.then(|| Mount::tmpfs(&self.folder.join(&name))).transpose()?,
            peer_port,
            proxy: self.net.proxy(&name, peer_port).await?,
            exits_with: None,
            pins: Vec::new(),
            newcomer: true,
            full: false,
            drained: false,
            leaving: false,
        };
        self.nodes.insert(name.clone(), node);
        self.tell_clients();
        Ok(name)
    }

    pub(crate) fn start(&mut self, name: &str) -> anyhow::Result<()> {
        let (node, address) = (&self.nodes[name], |name: &String| self.nodes[name].proxy.address.to_string());
        let mut flags = format!("--peer-listen {} --advertise {}", node.peer_port, node.proxy.address);
        let mut pins = Vec::new();
        if self.by_peers && node.role == VOTER && !node.newcomer {
            pins = self.names(|node| node.role == VOTER && !node.leaving);
            let peers: Vec<_> = pins.iter().map(|name| format!("{name}={}", address(name))).collect();
            flags += &format!(" --peers {}", peers.join(","));
        } else {
            let others: Vec<_> = self.names(|other| other.door.name != name).iter().map(address).collect();
            flags += &format!(" --join {} --role {}", others.join(","), node.role);
        }
        let (flags, log): (Vec<_>, _) =
            (flags.split(' ').map(str::to_owned).collect(), self.folder.join(format!("{name}.log")));
        let process = Process::start(&node.door, &self.data(name), &flags, &log, self.plant)?;
        self.net.pids.lock().insert(name.to_owned(), process.pid());
        self.note(format_args!("start {name}"));
        let node = self.node(name);
        (node.process, node.pins, node.exits_with) = (Some(process), pins, None);
        Ok(())
    }

    pub(crate) fn kill(&mut self, name: &str) -> anyhow::Result<()> {
        self.reap()?;
        self.note(format_args!("kill -9 {name}"));
        self.node(name).process = None;
        Ok(())
    }

    pub(crate) fn signal(&self, name: &str, signal: Signal) -> anyhow::Result<()> {
        self.note(format_args!("send {signal:?} to {name}"));
        Ok(self.nodes[name].process.as_ref().map_or(Ok(()), |process| process.signal(signal))?)
    }

    pub(crate) fn wipe(&mut self, name: &str) -> anyhow::Result<()> {
        self.kill(name)?;
        self.note(format_args!("wipe {name}"));
        Ok(std::fs::remove_dir_all(self.data(name))?)
    }

    /// Gives a node that is down a new peer address. Nothing answers at the old one.
    pub(crate) async fn readdress(&mut self, name: &str) -> anyhow::Result<()> {
        let peer_port = fresh_address();
        let proxy = self.net.proxy(name, peer_port).await?;
        self.note(format_args!("move {name} to {}", proxy.address));
        let node = self.node(name);
        (node.peer_port, node.proxy) = (peer_port, proxy);
        Ok(())
    }

    /// Notices the processes that have exited.
    pub(crate) fn reap(&mut self) -> anyhow::Result<()> {
        for (name, node) in &mut self.nodes {
            let Some(status) = node.process.as_mut().map(Process::exit).transpose()?.flatten() else { continue };
            node.process = None;
            self.api.recorder.note(format_args!("{name} ended with {status}"));
            if node.exits_with.is_none() || node.exits_with != status.code() {
                self.crashes.push(Violation::new(Rule::Crash, format!("{name} ended with {status}")));
            }
        }
        Ok(())
    }

    pub(crate) async fn await_exit(&mut self, name: &str, why: &str) -> anyhow::Result<()> {
        let began = Instant::now();
        while self.nodes[name].process.is_some() {
            ensure!(began.elapsed() < PATIENCE, "{name} did not exit within {PATIENCE:?} of {why}");
            sleep(POLL).await;
            self.reap()?;
        }
        Ok(())
    }

    /// Mends the network and the disks, and wakes or starts every node that is to stay.
    pub(crate) async fn heal(&mut self) -> anyhow::Result<()> {
        self.note("heal");
        self.net.heal();
        self.reap()?;
        for process in self.nodes.values().filter_map(|node| node.process.as_ref()) {
            process.signal(Signal::CONT)?;
        }
        for name in self.names(|node| node.full) {
            self.kill(&name)?;
            let node = self.node(&name);
            node.disk.as_ref().map_or(Ok(()), Mount::make_room)?;
            node.full = false;
        }
        for name in self.names(|node| node.process.is_none() && !node.leaving) {
            self.start(&name)?;
        }
        for name in self.names(|node| node.exits_with == Some(0)) {
            self.await_exit(&name, "SIGTERM").await?;
            self.start(&name)?;
        }
        Ok(())
    }

    /// Sees drains and removals through, and waits until every node is a member in its role, up and ready.
    pub(crate) async fn settle(&mut self) -> anyhow::Result<()> {
        for name in self.names(|node| node.drained) {
            let emptied = |node: &Value| node["name"] == *name && node["status"] == "drained" && node["rooms"] == 0;
            self.until(&format!("{name} is drained"), async |_, nodes| nodes.iter().any(emptied)).await?;
            self.api.ok(&Request::delete(format!("/v1/cluster/nodes/{name}/drain"))).await?;
            self.node(&name).drained = false;
        }
        for name in self.names(|node| node.leaving) {
            self.until(&format!("{name} is removed"), async |cluster, nodes| {
                let listed = nodes.iter().any(|node| node["name"] == *name);
                if listed {
                    cluster.ask_to_remove(&name).await;
                }
                !listed
            })
            .await?;
            self.await_exit(&name, "its removal").await?;
            self.nodes.remove(&name);
            self.tell_clients();
        }
        self.until("every node is up and ready", Self::is_healthy).await?;
        self.nodes.values_mut().for_each(|node| node.newcomer = false);
        self.note("settled");
        Ok(())
    }

    pub(crate) async fn ask_to_remove(&self, name: &str) {
        let request = Request::delete(format!("/v1/cluster/nodes/{name}"));
        let outcome = self.api.send(&self.api.any(), &request, FIRST_TRY).await;
        self.note(format_args!("remove {name}: {}", outcome.name()));
    }

    async fn is_healthy(&self, listed: &[Value]) -> bool {
        for (name, node) in &self.nodes {
            let is_up = |it: &Value| it["name"] == **name && it["role"] == node.role && it["status"] == "up";
            let ready = async { self.api.send(&node.door, &Request::get("/readyz"), PATIENCE / 4).await };
            if !listed.iter().any(is_up) || ready.await.body().is_none() {
                return false;
            }
        }
        listed.len() == self.nodes.len()
    }

    /// Waits until the cluster's list of nodes is as `wanted`.
    async fn until(&mut self, what: &str, wanted: impl AsyncFn(&Self, &[Value]) -> bool) -> anyhow::Result<()> {
        let (began, mut last) = (Instant::now(), Value::Null);
        while began.elapsed() < PATIENCE {
            self.reap()?;
            if let Some(name) = self.names(|node| node.process.is_none() && !node.leaving).first() {
                bail!("{name} exited before {what}");
            }
            let seen = self.api.send(&self.api.any(), &Request::get("/v1/cluster"), PATIENCE / 4).await;
            if let Outcome::Ok(status) = seen {
                if wanted(self, list(&status["nodes"])).await {
                    return Ok(());
                }
                last = status;
            }
            sleep(POLL).await;
        }
        bail!("not within {PATIENCE:?}: {what}; the cluster was last {last}")
    }

    /// Kills every node, and returns the exits and panics that should not have been.
    pub(crate) fn stop(&mut self) -> anyhow::Result<Vec<Violation>> {
        self.reap()?;
        self.nodes.values_mut().for_each(|node| node.process = None);
        for name in (1..=self.made).map(|number| format!("n{number}")) {
            let log = std::fs::read(self.folder.join(format!("{name}.log"))).unwrap_or_default();
            if let Some(line) = String::from_utf8_lossy(&log).lines().find(|line| line.contains("panicked at")) {
                self.crashes.push(Violation::new(Rule::Crash, format!("{name}: {line}")));
            }
        }
        Ok(std::mem::take(&mut self.crashes))
    }

    /// Copies the data that is on a tmpfs to where it will outlast the test.
    pub(crate) fn save_data(&self) -> anyhow::Result<()> {
        for name in self.names(|node| node.disk.is_some()).iter().filter(|name| self.data(name).exists()) {
            run("cp", &[&"-a", &self.data(name), &self.folder.join(format!("{name}.data"))])?;
        }
        Ok(())
    }
}
