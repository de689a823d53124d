//! The types that openraft is instantiated with.

use std::fmt;
use std::sync::Arc;

use openraft::EntryPayload;
use wardroom_state::NodeId;

use crate::Member;

openraft::declare_raft_types!(
    pub(crate) Types:
        D = Encoded,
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
/// Random, so that the node that made a proposal knows it again in the log.
pub(crate) type ProposalId = [u8; 16];

/// A proposal as bytes. Only the state machine opens it, so the log can carry commands that this build cannot read.
#[derive(Clone)]
pub(crate) struct Encoded {
    pub(crate) id: ProposalId,
    /// Empty for a checkpoint, which changes nothing.
    pub(crate) bytes: Arc<[u8]>,
}

/// Roughly how many bytes an entry takes.
pub(crate) fn weight(entry: &Entry) -> usize {
    64 + if let EntryPayload::Normal(proposal) = &entry.payload { proposal.bytes.len() } else { 0 }
}

/// Shows only the size, because proposals hold what people said.
impl fmt::Display for Encoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.bytes.len())
    }
}

impl fmt::Debug for Encoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
