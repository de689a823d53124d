//! How this node stands by its own account, which needs no quorum.

use openraft::async_runtime::WatchReceiver;
use wardroom_state::{NodeId, Outcome, Refusal};

use super::{Replica, ReplicaError};
use crate::Role;

/// How a node stands in its group.
pub struct Vitals {
    /// What it does there.
    pub role: Role,
    /// Whether it leads.
    pub leads: bool,
    /// Whether it hears a leader that has a quorum.
    pub has_quorum: bool,
    /// Whether it has had all that was committed, at some time since it started. Until then it may have less than before.
    pub has_caught_up: bool,
    /// The latest term that it knows.
    pub term: u64,
    /// How many entries it has yet to apply, of those that the members that it hears have.
    pub lag: u64,
    /// How far its clock is ahead of the median of its own and theirs.
    pub clock_ahead_ms: i64,
}

impl Replica {
    /// How this node stands.
    pub fn vitals(&self) -> Vitals {
        let (core, book) = (&self.core, &self.core.link.book);
        let heard = self.members().into_iter().filter(|(node, _)| book.is_heard(*node));
        let heard: Vec<_> = heard.map(|(node, _)| book.page(node)).collect();
        let furthest = heard.iter().filter_map(|page| Some(page.beat.as_ref()?.0.applied)).max().unwrap_or(0);
        let mut offsets: Vec<_> = heard.iter().map(|page| page.clock_behind_ms).chain([0]).collect();
        offsets.sort_unstable();
        // Where half are against half, nobody can tell which are right, so all are off.
        let middle = [offsets[(offsets.len() - 1) / 2], offsets[offsets.len() / 2]];
        let has_quorum = core.is_in_touch();
        Vitals {
            role: core.link.me.role,
            leads: has_quorum && self.leader() == Some(self.id()),
            has_quorum,
            has_caught_up: core.barrier.was_passed(),
            term: core.raft.server_metrics().borrow_watched().vote.leader_id.term,
            lag: furthest.saturating_sub(self.applied()),
            clock_ahead_ms: middle.into_iter().max_by_key(|offset| offset.unsigned_abs()).unwrap_or(0),
        }
    }

    /// The members that this node knows of, with their names.
    pub fn members(&self) -> Vec<(NodeId, String)> {
        self.core.membership().nodes().map(|(&node, member)| (node, member.name.clone())).collect()
    }
}

/// What came of a write, in a word.
pub(super) fn verdict(written: &Result<Outcome, ReplicaError>) -> &'static str {
    match written {
        Ok(Outcome::Repeated(_)) => "repeated",
        Ok(_) => "applied",
        Err(ReplicaError::Refused(Refusal::Fenced)) => "fenced",
        Err(ReplicaError::Refused(_)) => "refused",
        Err(ReplicaError::Overloaded) => "overloaded",
        Err(ReplicaError::Unavailable(_) | ReplicaError::Store(_)) => "unknown",
    }
}
