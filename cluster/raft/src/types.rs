//! The types that openraft is instantiated with.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use openraft::EntryPayload;
use wardroom_state::NodeId;

use crate::Member;

openraft::declare_raft_types!(
    pub(crate) Types:
        D = Bundle,
        R = (),
        NodeId = NodeId,
        Node = Member,
);

pub(crate) type Raft = openraft::Raft<Types, crate::machine::Machine>;
pub(crate) type LogId = openraft::type_config::alias::LogIdOf<Types>;
pub(crate) type Entry = openraft::type_config::alias::EntryOf<Types>;
pub(crate) type Vote = openraft::type_config::alias::VoteOf<Types>;
/// One node's one spell as leader.
pub(crate) type LeaderId = openraft::impls::leader_id_adv::LeaderId<u64, NodeId>;
pub(crate) type Membership = openraft::Membership<NodeId, Member>;
pub(crate) type AppliedMembership = openraft::type_config::alias::StoredMembershipOf<Types>;

/// A cluster's identity, which is that of the node that founded it.
pub(crate) type ClusterId = u64;
/// Counted from a random start, so that the node that made a proposal knows it again in the log.
pub(crate) type ProposalId = [u8; 16];

/// A proposal as bytes. Only the state machine opens it, so the log can carry commands that this build cannot read.
#[derive(Clone)]
pub(crate) struct Encoded {
    pub(crate) id: ProposalId,
    /// Empty for a checkpoint, which changes nothing.
    pub(crate) bytes: Bytes,
}

impl Encoded {
    pub(crate) fn new(bytes: Vec<u8>) -> Self {
        static FIRST: LazyLock<u128> = LazyLock::new(|| u128::from_be_bytes(crate::random()));
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self { id: FIRST.wrapping_add(MADE.fetch_add(1, Ordering::Relaxed).into()).to_be_bytes(), bytes: bytes.into() }
    }

    pub(crate) fn is_checkpoint(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Roughly how many bytes it takes.
    pub(crate) fn weight(&self) -> usize {
        32 + self.bytes.len()
    }
}

/// The proposals that share one entry of the log. Each is applied, or refused, on its own.
#[derive(Clone)]
pub(crate) struct Bundle(pub(crate) Arc<[Encoded]>);

/// Roughly how many bytes an entry takes.
pub(crate) fn weight(entry: &Entry) -> usize {
    64 + if let EntryPayload::Normal(bundle) = &entry.payload { bundle.0.iter().map(Encoded::weight).sum() } else { 0 }
}

/// Shows only the count, because proposals hold what people said.
impl fmt::Display for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} proposals", self.0.len())
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
