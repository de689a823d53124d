//! How a node finds its cluster, by knocking at the addresses that it was given.
//!
//! An empty node founds a cluster only if nobody can have one already: it was given no addresses, or every listed peer
//! says that it is empty too, and then only the first of them by name does. Otherwise it asks to join under its new
//! identity. So a node whose disk was wiped never votes as its old self. Only one that is given no other address can
//! start a second cluster, and it gives way if the first calls for it before it holds a network.
//!
//! A node that has a cluster knocks while it is out of touch, which is how it learns of addresses that have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use wardroom_state::NodeId;

use super::enrolment::Verdict;
use super::pulse::REMOVED;
use crate::core::Core;
use crate::peer::{Channel, Hello, Rejection, SILENT_BEATS_MAX};
use crate::types::ClusterId;
use crate::{Member, Role, Seeds};

pub(crate) const KNOCK: &str = "knock";
/// In heartbeats: how long a node with no addresses waits for a cluster that misses it, before it founds its own.
const LISTEN_FOR: u32 = 8;
/// How long another node may go on answering to this one's name. It may be this node's own last process.
const NAMESAKE_FOR: u64 = 4 * SILENT_BEATS_MAX;

/// How long a member of a larger cluster listens for its own, before strangers at its addresses make it exit. A lone
/// node serves at once, and after twice as long only warns of them.
const OWN_CLUSTER_WITHIN: u64 = 30;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Knock {
    Ask,
    Join(Member),
}

#[derive(Serialize, Deserialize)]
struct Answer {
    /// The names in its own list of peers.
    listed: BTreeSet<String>,
    members: BTreeSet<NodeId>,
    addresses: Vec<(NodeId, String)>,
    verdict: Option<Verdict>,
}

/// What came of knocking at one address.
struct Door {
    /// The name that the list of peers gives it.
    name: Option<String>,
    address: String,
    reply: io::Result<(Hello, Answer)>,
}

/// What knocking has shown so far.
#[derive(Default)]
pub(crate) struct Search {
    /// Whether this node has met its own cluster, after which no stranger makes it exit.
    confirmed: bool,
    namesake_since: Option<u64>,
    was_claimed: bool,
    logged: String,
}

impl Door {
    fn describe(&self, what: impl std::fmt::Display) -> String {
        format!("{} at {} {what}", self.name.as_deref().unwrap_or("the node"), self.address)
    }

    fn failure(&self) -> Option<String> {
        self.reply.as_ref().err().map(|error| match Rejection::of(error) {
            Some(rejection) => self.describe(rejection),
            None if error.kind() == io::ErrorKind::InvalidData => {
                self.describe("is no peer; use the address of its --peer-listen")
            }
            None => self.describe(format_args!("does not answer ({error})")),
        })
    }

    fn cluster(&self) -> Option<ClusterId> {
        self.reply.as_ref().ok()?.0.cluster
    }
}

impl Core {
    pub(crate) fn adopt_cluster(&self, cluster: ClusterId) -> io::Result<()> {
        self.folder.join(cluster)?;
        self.link.cluster.get_or_init(|| cluster);
        Ok(())
    }

    fn listed(&self) -> BTreeSet<String> {
        if let Seeds::Peers(peers) = &self.seeds { peers.keys().cloned().collect() } else { BTreeSet::new() }
    }

    fn knows_nobody(&self) -> bool {
        matches!(self.seeds, Seeds::None) || self.listed().len() == 1
    }

    /// What must be settled before the node serves. A refusal says why it may not.
    pub(crate) async fn first_search(&self) -> Result<Search, String> {
        let (mut search, takes_peers) = (Search::default(), self.link.me.address.is_some());
        if self.link.cluster.get().is_some() {
            let others_vote = self.membership().nodes().any(|(&id, other)| id != self.id && other.role == Role::Voter);
            if self.link.me.role != Role::Voter && self.membership().voter_ids().eq([self.id]) && !others_vote {
                return Err("this node is its cluster's only voter, so it cannot take another --role".into());
            }
            if !takes_peers && self.membership().nodes().count() > 1 {
                return Err("this data folder belongs to a cluster of several nodes, so give --peer-listen".into());
            }
            if self.view().former_node(self.id).is_ok_and(|name| name.is_some()) {
                return Err(REMOVED.into());
            }
        } else if self.knows_nobody() {
            if takes_peers {
                self.pause(LISTEN_FOR).await;
            }
            if self.link.book.who_missed_us().is_none() {
                self.found(BTreeMap::new()).await?;
            }
        }
        // Addresses that do not answer soon are left to the later rounds.
        let round = tokio::time::timeout(self.link.heartbeat * LISTEN_FOR, self.search(&mut search)).await;
        round.unwrap_or(Ok(())).map(|()| search)
    }

    pub(crate) async fn keep_searching(&self, mut search: Search) {
        loop {
            self.pause(if self.membership().get_node(&self.id).is_some() { 10 } else { 1 }).await;
            if let Err(reason) = self.give_way(&mut search) {
                return self.expel(reason);
            }
            search.confirmed |= self.membership().nodes().any(|(&node, _)| self.link.book.is_heard(node));
            if !(search.confirmed && self.is_in_touch())
                && let Err(reason) = self.search(&mut search).await
            {
                return self.expel(reason);
            }
        }
    }

    /// Acts on a call for this node's name from another cluster, which it may have belonged to before it was wiped.
    fn give_way(&self, search: &mut Search) -> Result<(), String> {
        let (caller, members) = (self.link.book.who_missed_us(), self.membership().nodes().count());
        let Some(caller) = caller.filter(|_| self.link.cluster.get() == Some(&self.id) && members == 1) else {
            return Ok(());
        };
        let what =
            format!("another cluster, with a member at {caller}, takes this node for its own {}", self.link.me.name);
        if self.view().networks().is_ok_and(|networks| networks.is_empty()) {
            return Err(format!(
                "{what}. This node holds no network, so empty its data folder and start it with --join {caller}"
            ));
        }
        if !std::mem::replace(&mut search.was_claimed, true) {
            tracing::warn!("{what}. If that is the cluster that this one was restored from, stop its nodes");
        }
        Ok(())
    }

    async fn search(&self, search: &mut Search) -> Result<(), String> {
        let seeds: Vec<_> = match &self.seeds {
            _ if self.knows_nobody() && self.link.cluster.get().is_none() => {
                self.link.book.who_missed_us().into_iter().map(|address| (None, address)).collect()
            }
            Seeds::None => Vec::new(),
            Seeds::Peers(peers) => peers.iter().map(|(name, address)| (Some(name.clone()), address.clone())).collect(),
            Seeds::Join(addresses) => addresses.iter().map(|address| (None, address.clone())).collect(),
        };
        let others = seeds.into_iter().filter(|(name, _)| name.as_ref() != Some(&self.link.me.name));
        let knock =
            async |(name, address): (_, String)| Door { name, reply: self.knock(&address, Knock::Ask).await, address };
        let mut doors = join_all(others.map(knock)).await;
        // One list of addresses may be given to all nodes, those in it included.
        doors.retain(|door| door.name.is_some() || !door.reply.as_ref().is_ok_and(|(hello, _)| hello.id == self.id));

        let own = self.link.cluster.get().copied();
        search.confirmed |= own.is_some() && doors.iter().any(|door| door.cluster() == own);
        if !search.confirmed {
            self.refuse_strangers(&doors, own, search)?;
        }
        let waiting_for = match own {
            Some(own) => self.return_to(own, &doors, search).await?,
            None => self.enter(&doors, search).await?,
        };
        // The first second is spared, since nodes are seldom started at the same instant.
        if let Some(reason) = waiting_for.filter(|reason| *reason != search.logged && self.link.book.now() >= 10) {
            tracing::warn!("waiting to join the cluster: {reason}");
            search.logged = reason;
        }
        Ok(())
    }

    /// Fails if it is this node that is the odd one out: its folder, its secret or its release.
    fn refuse_strangers(&self, doors: &[Door], own: Option<ClusterId>, search: &mut Search) -> Result<(), String> {
        let objection = |door: &Door| match &door.reply {
            Ok((hello, _)) if own.is_some() && hello.cluster.is_some() => Some(format!(
                "the data folder {} belongs to another cluster than {}. Find out which of the two has the data that \
                 you want, and let the other join with an empty folder; a backup is restored on one node only",
                self.folder.path.display(),
                door.describe("does"),
            )),
            Err(error) if matches!(Rejection::of(error), Some(Rejection::Secret | Rejection::Protocol(_))) => {
                door.failure()
            }
            _ => None,
        };
        let objections: Vec<_> = doors.iter().filter_map(objection).collect();
        let (members, now) = (self.membership(), self.link.book.now());
        // One of this node's own fellows, wiped and started alone, is no reason to leave the others.
        let is_stray = |(hello, answer): &(Hello, Answer)| {
            answer.members.len() == 1 && members.nodes().any(|(&id, it)| id != self.id && it.name == hello.member.name)
        };
        let is_outvoted = match self.seeds {
            Seeds::Peers(_) => 2 * objections.len() > doors.len(),
            _ => !doors
                .iter()
                .any(|it| (it.cluster().is_some() && objection(it).is_none()) || it.reply.as_ref().is_ok_and(is_stray)),
        };
        let is_time = match members.nodes().count() {
            0 => true,
            1 => now < 2 * OWN_CLUSTER_WITHIN,
            _ => now >= OWN_CLUSTER_WITHIN,
        };
        match objections.into_iter().next() {
            Some(objection) if is_outvoted && is_time => return Err(objection),
            Some(objection) if own.is_some() && objection != search.logged => {
                tracing::warn!("{objection}");
                search.logged = objection;
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes note of the addresses that this node's cluster now has, and tells it this one's.
    async fn return_to(&self, own: ClusterId, doors: &[Door], search: &mut Search) -> Result<Option<String>, String> {
        let ours = doors.iter().filter_map(|door| Some((door, door.reply.as_ref().ok()?)));
        let mut first = None;
        for (door, (hello, answer)) in ours.filter(|(door, _)| door.cluster() == Some(own)) {
            answer.addresses.iter().for_each(|(node, address)| self.link.book.hint(*node, address.clone()));
            self.link.book.hint(hello.id, door.address.clone());
            first.get_or_insert(door);
        }
        match first.filter(|_| self.link.book.now() >= SILENT_BEATS_MAX) {
            Some(door) => self.ask_to_join(door, search).await,
            None => Ok(None),
        }
    }

    /// Joins or founds a cluster, or says what it waits for.
    async fn enter(&self, doors: &[Door], search: &mut Search) -> Result<Option<String>, String> {
        let settled: Vec<_> = doors.iter().filter(|door| door.cluster().is_some()).collect();
        let backers = |door: &Door| settled.iter().filter(|other| other.cluster() == door.cluster()).count();
        if let Some(&door) = settled.iter().max_by_key(|door| backers(door)) {
            if let Some(other) =
                settled.iter().find(|it| it.cluster() != door.cluster() && backers(it) == backers(door))
            {
                return Ok(Some(door.describe(format!("and {}", other.describe("belong to different clusters")))));
            }
            let mut reason = None;
            for door in settled.iter().filter(|other| other.cluster() == door.cluster()) {
                reason = self.ask_to_join(door, search).await?;
                if reason.is_none() {
                    break;
                }
            }
            return Ok(reason);
        }
        let (listed, mut members) = (self.listed(), BTreeMap::new());
        for door in doors {
            let Ok((hello, answer)) = &door.reply else { return Ok(door.failure()) };
            let objection = match &door.name {
                None => "has not joined a cluster yet".into(),
                Some(name) if *name != hello.member.name => format!("calls itself {}", hello.member.name),
                Some(_) if !answer.listed.is_empty() && answer.listed != listed => {
                    "lists other names in --peers".into()
                }
                Some(_) => {
                    members.insert(hello.id, hello.member.clone());
                    continue;
                }
            };
            return Ok(Some(door.describe(objection)));
        }
        match listed.first() {
            Some(first) if *first == self.link.me.name => self.found(members).await.map(|()| None),
            Some(first) => Ok(Some(format!("{first} is to found it, once it reaches all of its peers"))),
            None => Ok(Some("--join names only this node itself".into())),
        }
    }

    async fn found(&self, mut members: BTreeMap<NodeId, Member>) -> Result<(), String> {
        if self.link.me.role != Role::Voter {
            return Err("the first node of a cluster must be a voter; give this one --join, or another --role".into());
        }
        members.insert(self.id, self.link.me.clone());
        if self.link.me.address.is_some() {
            tracing::info!("founding a new cluster of {}, as no node had any data", members.len());
        }
        self.raft.initialize(members).await.map_err(|error| format!("cannot found the cluster: {error}"))?;
        self.adopt_cluster(self.id).map_err(|error| format!("cannot write in the data folder: {error}"))
    }

    async fn ask_to_join(&self, door: &Door, search: &mut Search) -> Result<Option<String>, String> {
        let is_empty = self.link.cluster.get().is_none();
        // A founding member cannot wait for a leader's word, since there is none without its vote.
        let is_founder = is_empty && door.reply.as_ref().is_ok_and(|(_, answer)| answer.members.contains(&self.id));
        let verdict = match is_founder {
            true => Some(Verdict::Welcome),
            false => {
                self.knock(&door.address, Knock::Join(self.link.me.clone())).await.ok().and_then(|it| it.1.verdict)
            }
        };
        let now = self.link.book.now();
        search.namesake_since = (verdict == Some(Verdict::NameInUse)).then(|| search.namesake_since.unwrap_or(now));
        let name_in_use = || format!("a running member is named {}; give this node another --node", self.link.me.name);
        match verdict {
            Some(Verdict::Welcome) => {
                let adopted = door.cluster().filter(|_| is_empty).map_or(Ok(()), |cluster| self.adopt_cluster(cluster));
                adopted.map(|()| None).map_err(|error| format!("cannot write in the data folder: {error}"))
            }
            Some(Verdict::NameInUse) if search.namesake_since.is_some_and(|since| now > since + NAMESAKE_FOR) => {
                Err(name_in_use())
            }
            Some(Verdict::NameInUse) => Ok(Some(name_in_use())),
            Some(Verdict::Refused(reason)) => Err(reason),
            Some(Verdict::Later) | None => Ok(is_empty.then(|| door.describe("has no quorum to admit this node"))),
        }
    }

    async fn knock(&self, address: &str, knock: Knock) -> io::Result<(Hello, Answer)> {
        let (connection, hello) = self.link.dial(address, None).await?;
        let answer = tokio::time::timeout(self.link.heartbeat * 30, connection.call(KNOCK, &knock)).await??;
        Ok((hello, answer))
    }

    pub(crate) async fn take_knock(&self, from: NodeId, mut channel: Channel) -> io::Result<()> {
        let verdict = match channel.expect().await? {
            Knock::Ask => None,
            Knock::Join(member) => Some(self.ask_leader_to_enrol(from, member).await),
        };
        let members = self.membership().nodes().map(|(&node, _)| node).collect();
        channel
            .send(&Answer { listed: self.listed(), members, addresses: self.link.book.announcements(), verdict })
            .await
    }
}
