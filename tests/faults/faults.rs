//! The kinds of fault, the schedule that a seed makes of them, and how each is brought about.
//!
//! A round is one fault, sometimes a sudden second one on top, a wait, and then healing. The next round may begin
//! before the cluster has recovered, unless its fault needs a healthy one. That is what keeps a majority's data safe:
//! only one disk is wiped at a time, and only while every other member is up.

use std::time::Duration;

use fastrand::Rng;
use reqwest::Method;
use rustix::process::Signal;

use crate::api::{FIRST_TRY, Request};
use crate::cluster::{Node, VOTER};
use crate::history::text;
use crate::net::Link;
use crate::trial::Trial;
use crate::world::{WORK_ROOMS, work_room};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Fault {
    KillLeader,
    KillHost,
    KillAll,
    Pause,
    Partition,
    OneWayPartition,
    SlowLinks,
    Terminate,
    FullDisk,
    Wipe,
    NewAddress,
    AllNewAddresses,
    Drain,
    /// Three voters grow to five, or five shrink to three.
    Resize,
    /// One joins, or the one that there is leaves.
    Worker,
    Gateway,
    PauseInModelCall,
    KillWithWriteInFlight,
    LagPastPurge,
}

use Fault::*;

/// These can strike in any state, and so in the middle of another fault.
const SUDDEN: [Fault; 7] = [KillLeader, KillHost, KillAll, Pause, Partition, OneWayPartition, SlowLinks];
/// These stage a scene and see it to its end.
const AIMED: [Fault; 3] = [PauseInModelCall, KillWithWriteInFlight, LagPastPurge];
const WEIGHTS: [(Fault, usize); 19] = [
    (KillLeader, 8),
    (KillHost, 6),
    (KillAll, 3),
    (Pause, 6),
    (Partition, 6),
    (OneWayPartition, 6),
    (SlowLinks, 2),
    (Terminate, 4),
    (FullDisk, 3),
    (Wipe, 3),
    (NewAddress, 2),
    (AllNewAddresses, 2),
    (Drain, 2),
    (Resize, 5),
    (Worker, 3),
    (Gateway, 2),
    (PauseInModelCall, 2),
    (KillWithWriteInFlight, 2),
    (LagPastPurge, 1),
];

pub(crate) struct Round {
    pub(crate) faults: Vec<Fault>,
    /// How long the faults last.
    pub(crate) hold: Duration,
    /// Whether the cluster must recover before the next round.
    pub(crate) settles: bool,
    /// Each round draws from its own seed, so that what one finds does not change the next.
    pub(crate) seed: u64,
}

impl Fault {
    pub(crate) fn needs_health(self) -> bool {
        !SUDDEN.contains(&self)
    }
}

/// `count` faults drawn by weight. Some are over before an election, and most outlast one.
pub(crate) fn random_schedule(seed: u64, count: usize) -> Vec<Round> {
    let (mut rng, mut rounds, mut left) = (Rng::with_seed(seed), Vec::new(), count);
    let any: Vec<_> = WEIGHTS.iter().flat_map(|&(fault, weight)| std::iter::repeat_n(fault, weight)).collect();
    let sudden: Vec<_> = any.iter().copied().filter(|fault| SUDDEN.contains(fault)).collect();
    while left > 0 {
        let mut faults = vec![any[rng.usize(..any.len())]];
        if left > 1 && !AIMED.contains(&faults[0]) && rng.u8(..3) == 0 {
            faults.push(sudden[rng.usize(..sudden.len())]);
        }
        left -= faults.len();
        let hold = if AIMED.contains(&faults[0]) { 0 } else { rng.u64(200..3000) };
        rounds.push(Round { faults, hold: Duration::from_millis(hold), settles: rng.u8(..3) > 0, seed: rng.u64(..) });
    }
    rounds
}

/// These faults one at a time. Those that take a node away last long enough for the others to notice.
pub(crate) fn fixed_schedule(seed: u64, faults: &[Fault]) -> Vec<Round> {
    let mut rng = Rng::with_seed(seed);
    let round = |&fault| {
        let noticed = [KillLeader, KillHost, Pause, Partition, OneWayPartition, SlowLinks].contains(&fault);
        let hold = Duration::from_millis(if noticed { 1700 } else { 200 });
        Round { faults: vec![fault], hold, settles: true, seed: rng.u64(..) }
    };
    faults.iter().map(round).collect()
}

/// Each kind but the lag past a purge, whose 70 MB take a debug build too long.
///
/// Joins come first, while there is little log to replay, and the cluster is soon back to a size that two cores can run.
pub(crate) const SHORT_RUN: [Fault; 21] = [
    Resize,
    NewAddress,
    Resize,
    Wipe,
    Worker,
    Gateway,
    Drain,
    AllNewAddresses,
    Worker,
    Gateway,
    KillLeader,
    KillHost,
    Pause,
    Partition,
    OneWayPartition,
    SlowLinks,
    Terminate,
    FullDisk,
    PauseInModelCall,
    KillWithWriteInFlight,
    KillAll,
];

/// The nodes that matter most when a round begins. Where the cluster cannot say, any node stands in.
pub(crate) struct Targets {
    pub(crate) leader: String,
    host: String,
}

impl Trial {
    pub(crate) async fn targets(&self, rng: &mut Rng) -> Targets {
        let (api, room) = (&self.cluster.api, work_room(rng.usize(..WORK_ROOMS)));
        let ask = async |path: String, field: &str, otherwise: String| {
            let reply = tokio::time::timeout(FIRST_TRY / 2, api.insist(None, &Request::get(path))).await.ok();
            let name = reply.and_then(|reply| Some(text(&reply.body()?[field]).to_owned()));
            name.filter(|name| self.cluster.nodes.contains_key(name)).unwrap_or(otherwise)
        };
        let (leader, host) = tokio::join!(
            ask("/v1/cluster".into(), "leader", self.pick(rng, |node| node.role == VOTER)),
            ask(format!("/v1/rooms/{room}"), "node", self.pick(rng, |_| true)),
        );
        Targets { leader, host }
    }

    pub(crate) fn pick(&self, rng: &mut Rng, wanted: impl Fn(&Node) -> bool) -> String {
        rng.choice(self.cluster.names(wanted)).expect("a cluster keeps three voters")
    }

    pub(crate) async fn inject(&mut self, fault: Fault, targets: &Targets, rng: &mut Rng) -> anyhow::Result<()> {
        let anyone = self.pick(rng, |_| true);
        let victim = [&targets.leader, &targets.leader, &targets.host, &anyone][rng.usize(..4)];
        let (cluster, everyone) = (&mut self.cluster, |_: &Node| true);
        match fault {
            KillLeader => cluster.kill(&targets.leader)?,
            KillHost => cluster.kill(&targets.host)?,
            KillAll => self.kill_all()?,
            Pause => cluster.signal(victim, Signal::STOP)?,
            Partition | OneWayPartition | SlowLinks => self.break_links(fault, victim, rng),
            Terminate => {
                cluster.node(victim).exits_with = Some(0);
                cluster.signal(victim, Signal::TERM)?;
            }
            FullDisk => self.fill_disk(victim, rng).await?,
            Wipe => {
                cluster.wipe(victim)?;
                cluster.start(victim)?;
            }
            NewAddress => {
                // `--peers` overrides what a node advertises, so whoever lists this one has to start again too.
                let is_pinned = |name: &String| cluster.nodes.values().any(|node| node.pins.contains(name));
                let free = cluster.names(|node| !is_pinned(&node.door.name));
                let mover = rng.choice(&free).unwrap_or(victim);
                for name in cluster.names(|node| node.door.name == *mover || node.pins.contains(mover)) {
                    cluster.kill(&name)?;
                }
                cluster.readdress(mover).await?;
            }
            AllNewAddresses => {
                self.kill_all()?;
                self.cluster.by_peers = true;
                for name in self.cluster.names(everyone) {
                    self.cluster.readdress(&name).await?;
                }
            }
            Drain => {
                let path = format!("/v1/cluster/nodes/{}/drain", targets.host);
                cluster.note(format_args!("drain {}", targets.host));
                cluster.api.ok(&Request::new(Method::POST, path, None)).await?;
                cluster.node(&targets.host).drained = true;
            }
            Resize => self.join_or_leave(VOTER, 3, 2, rng).await?,
            Worker => self.join_or_leave("worker", 0, 1, rng).await?,
            Gateway => self.join_or_leave("gateway", 0, 1, rng).await?,
            PauseInModelCall => self.pause_in_model_call(rng).await?,
            KillWithWriteInFlight => self.kill_with_write_in_flight(&targets.leader).await?,
            LagPastPurge => self.lag_past_purge(&targets.leader, rng).await?,
        }
        Ok(())
    }

    /// They are all frozen first, so that none outlives another by the time that it takes to reap one.
    fn kill_all(&mut self) -> anyhow::Result<()> {
        let names = self.cluster.names(|_| true);
        names.iter().try_for_each(|name| self.cluster.signal(name, Signal::STOP))?;
        names.iter().try_for_each(|name| self.cluster.kill(name))
    }

    /// Parts the victim, perhaps with a companion, from all the others or from only one of them.
    fn break_links(&self, fault: Fault, victim: &str, rng: &mut Rng) {
        let (mut near, mut far) = (vec![victim.to_owned()], self.cluster.names(|node| node.door.name != victim));
        rng.shuffle(&mut far);
        match rng.u8(..4) {
            0 => far.truncate(1),
            1 if far.len() > 2 => near.extend(far.pop()),
            _ => {}
        }
        if rng.bool() {
            std::mem::swap(&mut near, &mut far);
        }
        let (link, both_ways) = match (fault, rng.u8(..3)) {
            (Partition, 0) => (Link::Reset, true),
            (Partition, _) => (Link::Stalled, true),
            (OneWayPartition, 0) => (Link::Firewalled, false),
            (OneWayPartition, _) => (Link::Stalled, false),
            _ => (Link::Slow, true),
        };
        self.cluster.note(format_args!("{link:?}: {near:?} {} {far:?}", if both_ways { "<->" } else { "->" }));
        for (from, to) in near.iter().flat_map(|from| far.iter().map(move |to| (from, to))) {
            self.cluster.net.set(from, to, link);
            if both_ways {
                self.cluster.net.set(to, from, link);
            }
        }
    }

    /// The node must stop. On a tmpfs it is then started with the disk still full, as a supervisor would start it.
    async fn fill_disk(&mut self, name: &str, rng: &mut Rng) -> anyhow::Result<()> {
        self.cluster.note(format_args!("fill the disk of {name}"));
        let (node, spare) = (self.cluster.node(name), rng.u64(4096..32_768));
        (node.full, node.exits_with) = (true, Some(1));
        match (&node.disk, &node.process) {
            (Some(disk), _) => disk.fill(spare)?,
            (None, process) => process.iter().try_for_each(|process| process.forbid_writes())?,
        }
        self.cluster.await_exit(name, "its disk filling").await?;
        if self.cluster.node(name).disk.is_some() {
            self.cluster.start(name)?;
            self.cluster.node(name).exits_with = Some(1);
        }
        Ok(())
    }

    /// Adds `count` nodes in a role that has only its `fewest`, or else removes as many. Some are dead by then.
    async fn join_or_leave(
        &mut self,
        role: &'static str,
        fewest: usize,
        count: usize,
        rng: &mut Rng,
    ) -> anyhow::Result<()> {
        let joining = self.cluster.names(|node| node.role == role).len() == fewest;
        let mut added = Vec::new();
        for _ in 0..count {
            if joining {
                added.push(self.cluster.add(role).await?);
                continue;
            }
            let name = self.pick(rng, |node| node.role == role && !node.leaving);
            let node = self.cluster.node(&name);
            (node.leaving, node.exits_with) = (true, Some(1));
            if rng.u8(..4) == 0 {
                self.cluster.kill(&name)?;
            }
            self.cluster.ask_to_remove(&name).await;
        }
        added.iter().try_for_each(|name| self.cluster.start(name))
    }
}
