//! The cluster's nodes, as far as placing rooms needs to know them, and the version of the rules in force.
//!
//! Who is a member follows from Raft's own membership entries. Whether one is up is the leader's judgement, which takes
//! effect only through the log, so every replica moves the same rooms at the same entry.

use serde::{Deserialize, Serialize};

use crate::chore::Chore;
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{Event, NodeId, Outcome, Read, Refusal, State, StoreError};

/// The latest rules that this build knows. A command, field or rule that an earlier build would apply differently needs
/// a higher number, and may be used only once [`State::version`] has reached it.
pub const VERSION: u32 = 1;

/// A member, as Raft's membership gives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enrolled {
    /// Its identity.
    pub id: NodeId,
    /// The label that people know it by.
    pub name: String,
    /// Whether it hosts rooms.
    pub hosts: bool,
    /// The [`VERSION`] of its build.
    pub version: u32,
}

/// What the leader last made of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// It answers, and keeps up with the log.
    Up,
    /// It is finishing its steps, and will then exit.
    Stopping,
    /// It is silent, or has not caught up.
    Down,
}

/// What the operator wants of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    /// That it works.
    Stay,
    /// That it hosts no rooms.
    Drain,
    /// That it is removed, once it has drained.
    Leave,
}

/// A node's record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// Who it is.
    pub member: Enrolled,
    /// How it is.
    pub health: Health,
    /// What is to become of it.
    pub intent: Intent,
    /// How many rooms it hosts.
    pub rooms: u64,
    /// It is no longer a member, and its record stays only until its rooms have gone.
    pub(crate) removed: bool,
}

impl Node {
    /// How suitable it is as a host, the best first; none if it may not be one.
    pub fn rank(&self) -> Option<u8> {
        (self.member.hosts && !self.removed).then_some(match (self.health, self.intent) {
            (Health::Up, Intent::Stay) => 0,
            (Health::Up, Intent::Drain) => 1,
            (Health::Up, Intent::Leave) => 2,
            (Health::Stopping, _) => 3,
            (Health::Down, _) => 4,
        })
    }
}

/// Fails if this build must not touch a state whose rules are of this version.
pub fn check_version(version: u32) -> Result<(), StoreError> {
    let reason = || format!("the cluster is at version {version}, and this release knows up to {VERSION}");
    if version > VERSION { Err(StoreError::Unreadable { what: "state", reason: reason() }) } else { Ok(()) }
}

fn former_slot(node: NodeId) -> Slot {
    Slot::cluster(Table::FormerNodes).and(node.to_be_bytes())
}

impl<S: Read> State<S> {
    pub(crate) fn roster(&self) -> Result<Vec<Node>, StoreError> {
        Ok(self.get(Slot::cluster(Table::Nodes))?.unwrap_or_default())
    }

    /// The cluster's members.
    pub fn nodes(&self) -> Result<Vec<Node>, StoreError> {
        Ok(self.roster()?.into_iter().filter(|node| !node.removed).collect())
    }

    /// A member by its identity.
    pub fn node(&self, id: NodeId) -> Result<Option<Node>, StoreError> {
        Ok(self.nodes()?.into_iter().find(|node| node.member.id == id))
    }

    /// The name that a node had, if it has been removed.
    pub fn former_node(&self, id: NodeId) -> Result<Option<String>, StoreError> {
        self.get(former_slot(id))
    }

    /// The name of a present or former member.
    pub fn node_name(&self, id: NodeId) -> Result<Option<String>, StoreError> {
        self.node(id)?.map_or_else(|| self.former_node(id), |node| Ok(Some(node.member.name)))
    }

    /// The version of the rules in force: the highest that all members have known at once.
    pub fn version(&self) -> Result<u32, StoreError> {
        Ok(self.get(Slot::cluster(Table::Version))?.unwrap_or(1))
    }
}

impl Tx<'_> {
    pub(crate) fn set_members(&mut self, members: Vec<Enrolled>) -> Result<Outcome, Fault> {
        let version = self.version()?.max(members.iter().map(|member| member.version).min().unwrap_or(1));
        check_version(version)?;
        self.put(Slot::cluster(Table::Version), &version);

        let mut roster = self.roster()?;
        for node in roster.iter_mut().filter(|node| !members.iter().any(|member| member.id == node.member.id)) {
            (node.removed, node.health) = (true, Health::Down);
            self.put(former_slot(node.member.id), &node.member.name);
        }
        for member in members {
            match roster.iter_mut().find(|node| node.member.id == member.id) {
                Some(node) => node.member = member,
                None => {
                    roster.push(Node { member, health: Health::Down, intent: Intent::Stay, rooms: 0, removed: false });
                }
            }
        }
        self.reconsider(roster)
    }

    pub(crate) fn change_node(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) -> Result<Outcome, Fault> {
        let mut roster = self.roster()?;
        let node = roster.iter_mut().find(|node| node.member.id == id && !node.removed);
        change(node.ok_or(Refusal::Missing("node"))?);
        self.reconsider(roster)
    }

    /// Stores a roster in which some node has changed, and moves the work that now has a better home.
    fn reconsider(&mut self, roster: Vec<Node>) -> Result<Outcome, Fault> {
        for node in &roster {
            self.chores.push_back(Chore::Vacate { node: node.member.id, after: None });
            self.chores.extend((node.health == Health::Down).then_some(Chore::Reclaim(node.member.id)));
        }
        self.save_roster(roster);
        self.events.push(Event::Nodes);
        Ok(Outcome::Done)
    }

    pub(crate) fn save_roster(&mut self, mut roster: Vec<Node>) {
        roster.retain(|node| !node.removed || node.rooms > 0);
        self.put(Slot::cluster(Table::Nodes), &roster);
    }
}
