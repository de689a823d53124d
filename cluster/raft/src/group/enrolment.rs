//! Changes to the membership, all of which the leader makes, one at a time.
//!
//! A newcomer is first a learner. One that is meant to vote does so once it has caught up, and takes its namesake's
//! place in the same change. A member goes when the operator has said so and it has drained, or when it has been replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use openraft::ChangeMembers;
use serde::{Deserialize, Serialize};
use wardroom_state::{Health, Intent, Node, NodeId, StoreError};

use super::pulse::REMOVED;
use crate::core::Core;
use crate::peer::{Channel, Lane};
use crate::types::Membership;
use crate::{Member, Role};

pub(crate) const ENROL: &str = "enrol";
/// The leader sends every entry to every member.
const MEMBERS_MAX: usize = 128;

type Change = ChangeMembers<NodeId, Member>;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Welcome,
    Later,
    NameInUse,
    Refused(String),
}

/// Whether those of `voters` that are up could still commit.
pub(crate) fn has_quorum(voters: &BTreeSet<NodeId>, nodes: &[Node]) -> bool {
    let is_up = |node: &&Node| node.health == Health::Up && voters.contains(&node.member.id);
    2 * nodes.iter().filter(is_up).count() > voters.len()
}

impl Core {
    pub(super) async fn ask_leader_to_enrol(&self, id: NodeId, member: Member) -> Verdict {
        match self.leader() {
            Some(leader) if leader == self.id => self.enrol(id, member).await,
            Some(leader) => self.link.call(leader, Lane::Control, ENROL, &(id, member)).await.unwrap_or(Verdict::Later),
            None => Verdict::Later,
        }
    }

    pub(crate) async fn take_enrolment(&self, mut channel: Channel) -> io::Result<()> {
        let (id, member) = channel.expect().await?;
        channel.send(&self.enrol(id, member).await).await
    }

    async fn enrol(&self, id: NodeId, member: Member) -> Verdict {
        let (view, members, book) = (self.view(), self.membership(), &self.link.book);
        let Ok((version, former)) = view.version().and_then(|it| Ok((it, view.former_node(id)?))) else {
            return Verdict::Later;
        };
        drop(view);
        if former.is_some() {
            return Verdict::Refused(REMOVED.into());
        }
        if member.version < version {
            return Verdict::Refused(format!("the cluster is at version {version}, which this release predates"));
        }
        if members.get_node(&id).is_some() {
            // Once the leader can reach it, its heartbeats bring the rest up to date.
            member.address.into_iter().for_each(|address| book.hint(id, address));
            return Verdict::Welcome;
        }
        let mut namesakes = members.nodes().filter(|(_, other)| other.name == member.name);
        if namesakes.any(|(&other, _)| other == self.id || !book.is_silent(other)) {
            return Verdict::NameInUse;
        }
        if members.nodes().count() >= MEMBERS_MAX {
            return Verdict::Refused(format!("the cluster has its limit of {MEMBERS_MAX} members; remove one"));
        }
        let (name, role) = (member.name.clone(), member.role);
        let replaces = members.nodes().find(|(_, other)| other.name == name).map(|(id, _)| format!("{id:016x}"));
        if !self.change_members(Change::AddNodes(BTreeMap::from([(id, member)]))).await {
            return Verdict::Later;
        }
        tracing::info!(id = format!("{id:016x}"), ?role, replaces, "{name} has joined the cluster");
        Verdict::Welcome
    }

    /// A voter that this takes out stays as a learner.
    pub(super) async fn change_members(&self, change: Change) -> bool {
        let changed = self.raft.change_membership(change, true).await;
        changed.inspect_err(|error| tracing::debug!(%error, "cannot change the membership now")).is_ok()
    }

    /// The next change that the membership needs, and what to log once it is made.
    pub(super) fn next_change(&self, members: &Membership) -> Result<Option<(Change, String)>, StoreError> {
        let [voters] = &members.get_joint_config()[..] else {
            return Ok(Some((Change::AddVoterIds(BTreeSet::new()), "finished an earlier leader's change".into())));
        };
        let view = self.view();
        let nodes = view.nodes()?;
        for (place, node) in nodes.iter().enumerate() {
            let (id, name) = (node.member.id, &node.member.name);
            let Some(member) = members.get_node(&id) else { continue };
            let is_namesake = |other: &&Node| other.member.name == *name && other.member.id != id;
            // The state lists nodes in the order that they joined.
            let heir = nodes[place..].iter().rfind(is_namesake).and_then(|heir| members.get_node(&heir.member.id));
            let has_left = node.intent == Intent::Leave && (node.health == Health::Down || view.is_drained(node)?);

            if voters.contains(&id) {
                let rest: BTreeSet<_> = voters.iter().copied().filter(|&voter| voter != id).collect();
                let is_spare = has_left || heir.unwrap_or(member).role != Role::Voter;
                if is_spare && id != self.id && has_quorum(&rest, &nodes) {
                    return Ok(Some((Change::ReplaceAllVoters(rest), format!("{name} no longer votes"))));
                }
            } else if has_left || heir.is_some() {
                return Ok(Some((
                    Change::RemoveNodes(BTreeSet::from([id])),
                    format!("{name} ({id:016x}) has left the cluster"),
                )));
            } else if member.role == Role::Voter && node.health == Health::Up && node.intent != Intent::Leave {
                let replaced: Vec<_> = nodes.iter().filter(is_namesake).map(|old| old.member.id).collect();
                let voters = voters.iter().copied().filter(|voter| !replaced.contains(voter)).chain([id]).collect();
                return Ok(Some((Change::ReplaceAllVoters(voters), format!("{name} now votes"))));
            }
            if let Some(said) = self.self_description(id, members).filter(|said| said != member) {
                let (role, at) =
                    (format!("{:?}", said.role).to_lowercase(), said.address.as_deref().unwrap_or("no address"));
                let note = format!("{name} is now {}: a {role} at {at}, on release {}", said.name, said.release);
                return Ok(Some((Change::SetNodes(BTreeMap::from([(id, said)])), note)));
            }
        }
        Ok(None)
    }

    /// What a member says of itself, less a name that is another's, and a role that would leave no voter.
    fn self_description(&self, id: NodeId, members: &Membership) -> Option<Member> {
        let (book, stored) = (&self.link.book, members.get_node(&id)?);
        let mut said = match id == self.id {
            true => self.link.me.clone(),
            false => book.page(id).beat.filter(|_| book.is_fresh(id))?.0.member,
        };
        let others = || members.nodes().filter(|(other, _)| **other != id);
        if others().any(|(_, other)| other.name == said.name) {
            said.name.clone_from(&stored.name);
        }
        if !others().any(|(_, other)| other.role == Role::Voter) {
            said.role = stored.role;
        }
        Some(said)
    }
}
