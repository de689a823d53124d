//! The operator's view of the cluster, and what they may do to its nodes.

use std::time::Duration;

use futures::Stream;
use schemars::JsonSchema;
use serde::Serialize;
use wardroom_raft::{NodeReport, Report};
use wardroom_state::{Command, Health, Intent, Role};
use wardroom_telemetry::metrics::METRICS;

use super::{Caller, Problem, Service};

/// A probe would rather be told no than be kept waiting. This is longer than an election.
const READY_WITHIN: Duration = Duration::from_secs(2);
/// How long a removal is waited for, and how often it is looked at meanwhile.
const REMOVAL_WITHIN: Duration = Duration::from_secs(20);
const REMOVAL_PAUSE: Duration = Duration::from_millis(100);

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Cluster")]
pub(crate) struct ClusterInfo {
    id: String,
    version: u32,
    leader: Option<String>,
    nodes: Vec<NodeInfo>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Node")]
struct NodeInfo {
    name: String,
    id: String,
    role: wardroom_raft::Role,
    votes: bool,
    up: bool,
    drain: bool,
    status: &'static str,
    address: Option<String>,
    rooms: u64,
    lag: Option<u64>,
    release: String,
}

fn status(NodeReport { member, node, votes, is_drained, lag, .. }: &NodeReport) -> &'static str {
    match (node.intent, node.health) {
        (Intent::Leave, _) => "leaving",
        (_, Health::Down) if lag.is_none() => "down",
        (_, Health::Down) => "joining",
        (_, Health::Stopping) => "stopping",
        (Intent::Drain, _) if *is_drained => "drained",
        (Intent::Drain, _) => "draining",
        _ if member.role == wardroom_raft::Role::Voter && !votes => "joining",
        _ => "up",
    }
}

impl From<Report> for ClusterInfo {
    fn from(report: Report) -> Self {
        let leader = report.nodes.iter().find(|it| it.node.member.id == report.leader).map(|it| it.member.name.clone());
        let nodes = report.nodes.into_iter().map(|it| NodeInfo {
            status: status(&it),
            name: it.member.name,
            id: format!("{:016x}", it.node.member.id),
            role: it.member.role,
            votes: it.votes,
            drain: it.node.intent != Intent::Stay,
            up: it.node.health != Health::Down,
            address: it.member.address,
            rooms: it.node.rooms,
            lag: it.lag,
            release: it.member.release,
        });
        Self { id: format!("{:016x}", report.cluster), version: report.version, leader, nodes: nodes.collect() }
    }
}

impl ClusterInfo {
    pub(crate) fn has(&self, name: &str) -> bool {
        self.nodes.iter().any(|node| node.name == name)
    }
}

/// The nodes of a name, of which there are two while one replaces the other.
fn named<'a>(report: &'a Report, name: &str) -> Result<Vec<&'a NodeReport>, Problem> {
    let found: Vec<_> = report.nodes.iter().filter(|it| it.member.name == name).collect();
    if found.is_empty() {
        let names: Vec<_> = report.nodes.iter().map(|it| it.member.name.as_str()).collect();
        return Err(Problem::not_found("node", name).with_hint(format!("the cluster has: {}", names.join(", "))));
    }
    Ok(found)
}

/// Each node's state, as of one entry of the log.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Comparison")]
pub(crate) struct ComparisonInfo {
    index: u64,
    /// Whether all that answered have the same.
    equal: bool,
    nodes: Vec<DigestInfo>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Digest")]
struct DigestInfo {
    name: String,
    digest: Option<String>,
    error: Option<String>,
}

impl Service {
    pub(crate) async fn check_ready(&self) -> Result<(), Problem> {
        let ready = tokio::time::timeout(READY_WITHIN, self.replica.ready()).await;
        ready.map_err(|_| Problem::unavailable("not_ready", self.replica.unready_because()))
    }

    pub(crate) async fn cluster(&self, caller: &Caller) -> Result<ClusterInfo, Problem> {
        caller.require(Role::Operator, "seeing the cluster")?;
        Ok(self.replica.report().await?.into())
    }

    /// Has a node give up its rooms, or with `drain` false take its share again.
    pub(crate) async fn drain(&self, caller: &Caller, name: &str, drain: bool) -> Result<ClusterInfo, Problem> {
        caller.require(Role::Operator, "draining a node")?;
        let report = self.replica.report().await?;
        let nodes = named(&report, name)?;
        let could_take_rooms = |it: &NodeReport| {
            it.member.name != name
                && it.node.member.hosts
                && (it.node.health, it.node.intent) == (Health::Up, Intent::Stay)
        };
        if drain && !report.nodes.iter().any(could_take_rooms) {
            return Err(Problem::conflict("last_host", format!("no other node could take the rooms of `{name}`"))
                .with_hint("start a voter or a worker first"));
        }
        self.intend(&nodes, if drain { Intent::Drain } else { Intent::Stay }).await?;
        self.cluster(caller).await
    }

    /// Drains a node and takes it out. If that takes long, it returns with the node still listed as leaving.
    pub(crate) async fn remove_node(&self, caller: &Caller, name: &str) -> Result<ClusterInfo, Problem> {
        caller.require(Role::Operator, "removing a node")?;
        let report = self.replica.report().await?;
        let nodes = named(&report, name)?;
        if nodes.iter().any(|node| !node.is_spare) {
            return Err(Problem::conflict("quorum_at_risk", format!("without `{name}`, too few voters would be up"))
                .with_hint("add a voter, or remove those that are down first"));
        }
        self.intend(&nodes, Intent::Leave).await?;
        let deadline = tokio::time::Instant::now() + REMOVAL_WITHIN;
        loop {
            let cluster = self.cluster(caller).await?;
            if !cluster.has(name) || tokio::time::Instant::now() >= deadline || self.stopping.is_cancelled() {
                return Ok(cluster);
            }
            tokio::time::sleep(REMOVAL_PAUSE).await;
        }
    }

    async fn intend(&self, nodes: &[&NodeReport], intent: Intent) -> Result<(), Problem> {
        for node in nodes {
            self.replica.write(Command::SetIntent { node: node.node.member.id, intent }).await?;
            tracing::info!(node = node.member.name, ?intent, "an operator has said what is to become of a node");
        }
        Ok(())
    }

    pub(crate) async fn verify(&self, caller: &Caller) -> Result<ComparisonInfo, Problem> {
        caller.require(Role::Operator, "comparing the replicas")?;
        let digests = self.replica.digests().await?;
        let given: Vec<_> = digests.nodes.iter().filter_map(|(_, digest)| digest.as_ref().ok()).collect();
        let nodes = digests.nodes.iter().map(|(name, it)| DigestInfo {
            name: name.clone(),
            digest: it.clone().ok(),
            error: it.clone().err(),
        });
        let equal = given.windows(2).all(|pair| pair[0] == pair[1]);
        METRICS.replicas_differ.set((!equal).into());
        Ok(ComparisonInfo { index: digests.index, equal, nodes: nodes.collect() })
    }

    /// A backup of every write that was acknowledged before the caller was authenticated.
    pub(crate) fn backup(
        &self,
        caller: &Caller,
    ) -> Result<impl Stream<Item = std::io::Result<Vec<u8>>> + use<>, Problem> {
        caller.require(Role::Operator, "taking a backup")?;
        tracing::info!(by = %caller.key, "a backup is being taken");
        let (mut pieces, mut is_whole) = (Box::pin(self.replica.backup().map_err(Problem::internal)?), true);
        Ok(futures::stream::poll_fn(move |context| {
            let piece = std::task::ready!(pieces.as_mut().poll_next(context));
            is_whole &= !matches!(piece, Some(Err(_)));
            if piece.is_none() && is_whole {
                METRICS.backed_up_at.set(wardroom_raft::now().0 as f64 / 1000.0);
            }
            piece.into()
        }))
    }
}
