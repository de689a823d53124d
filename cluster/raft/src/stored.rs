//! The form that Raft's own records take on disk, and between nodes.
//!
//! They are spelled out here, and not derived from openraft's types, so that upgrading it cannot change the format.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use openraft::EntryPayload;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteArray, ByteBuf};
use wardroom_state::NodeId;

use crate::Member;
use crate::types::{AppliedMembership, Bundle, Encoded, Entry, LeaderId, LogId, Membership, Vote};

/// A value with a stable encoding.
pub(crate) trait Stored: Sized {
    type Form: Serialize + DeserializeOwned;

    fn to_form(&self) -> Self::Form;
    fn from_form(form: Self::Form) -> io::Result<Self>;

    fn encode(&self) -> Vec<u8> {
        wardroom_state::encode(&self.to_form())
    }

    fn decode(bytes: &[u8]) -> io::Result<Self> {
        Self::from_form(wardroom_state::decode(bytes).map_err(io::Error::other)?)
    }
}

impl<T: Stored> Stored for Option<T> {
    type Form = Option<T::Form>;

    fn to_form(&self) -> Self::Form {
        self.as_ref().map(T::to_form)
    }

    fn from_form(form: Self::Form) -> io::Result<Self> {
        form.map(T::from_form).transpose()
    }
}

impl Stored for LogId {
    /// Term, leader and index.
    type Form = (u64, NodeId, u64);

    fn to_form(&self) -> Self::Form {
        (self.leader_id.term, self.leader_id.node_id, self.index)
    }

    fn from_form((term, node_id, index): Self::Form) -> io::Result<Self> {
        Ok(Self::new(LeaderId { term, node_id }, index))
    }
}

impl Stored for Vote {
    /// Term, candidate, and whether a quorum granted it.
    type Form = (u64, NodeId, bool);

    fn to_form(&self) -> Self::Form {
        (self.leader_id.term, self.leader_id.node_id, self.committed)
    }

    fn from_form((term, node_id, committed): Self::Form) -> io::Result<Self> {
        Ok(Self { leader_id: LeaderId { term, node_id }, committed })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MembershipForm {
    voters: Vec<BTreeSet<NodeId>>,
    members: BTreeMap<NodeId, Member>,
}

impl Stored for Membership {
    type Form = MembershipForm;

    fn to_form(&self) -> Self::Form {
        let members = self.nodes().map(|(id, member)| (*id, member.clone())).collect();
        MembershipForm { voters: self.get_joint_config().clone(), members }
    }

    fn from_form(form: Self::Form) -> io::Result<Self> {
        if form.voters.is_empty() {
            return Ok(Self::default());
        }
        Self::new(form.voters, form.members).map_err(io::Error::other)
    }
}

impl Stored for AppliedMembership {
    type Form = (<Option<LogId> as Stored>::Form, MembershipForm);

    fn to_form(&self) -> Self::Form {
        (self.log_id().to_form(), self.membership().to_form())
    }

    fn from_form((log_id, membership): Self::Form) -> io::Result<Self> {
        Ok(Self::new(Stored::from_form(log_id)?, Stored::from_form(membership)?))
    }
}

impl Stored for Bundle {
    /// Each proposal's id and bytes.
    type Form = Vec<(ByteArray<16>, ByteBuf)>;

    fn to_form(&self) -> Self::Form {
        self.0.iter().map(|it| (ByteArray::new(it.id), ByteBuf::from(&*it.bytes))).collect()
    }

    fn from_form(form: Self::Form) -> io::Result<Self> {
        Ok(Self(
            form.into_iter().map(|(id, it)| Encoded { id: id.into_array(), bytes: it.into_vec().into() }).collect(),
        ))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PayloadForm {
    Blank,
    Proposals(<Bundle as Stored>::Form),
    Membership(MembershipForm),
}

impl Stored for Entry {
    type Form = (<LogId as Stored>::Form, PayloadForm);

    fn to_form(&self) -> Self::Form {
        let payload = match &self.payload {
            EntryPayload::Blank => PayloadForm::Blank,
            EntryPayload::Normal(bundle) => PayloadForm::Proposals(bundle.to_form()),
            EntryPayload::Membership(membership) => PayloadForm::Membership(membership.to_form()),
        };
        (self.log_id.to_form(), payload)
    }

    fn from_form((log_id, payload): Self::Form) -> io::Result<Self> {
        let payload = match payload {
            PayloadForm::Blank => EntryPayload::Blank,
            PayloadForm::Proposals(bundle) => EntryPayload::Normal(Stored::from_form(bundle)?),
            PayloadForm::Membership(membership) => EntryPayload::Membership(Stored::from_form(membership)?),
        };
        Ok(Self { log_id: Stored::from_form(log_id)?, payload })
    }
}
