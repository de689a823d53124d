//! The cluster as its leader sees it, which is what every node tells whoever asks.

use std::io;

use serde::{Deserialize, Serialize};
use wardroom_state::{Node, NodeId, StoreError};

use crate::Member;
use crate::core::Core;
use crate::peer::{Channel, Lane};

pub(crate) const REPORT: &str = "report";

/// The cluster as its leader sees it.
#[derive(Serialize, Deserialize)]
pub struct Report {
    /// The cluster's identity.
    pub cluster: u64,
    /// The version of the rules in force.
    pub version: u32,
    /// The leader.
    pub leader: NodeId,
    /// The members, by name. A node that is being replaced comes before its heir.
    pub nodes: Vec<NodeReport>,
}

/// One member.
#[derive(Serialize, Deserialize)]
pub struct NodeReport {
    /// What it says of itself.
    pub member: Member,
    /// Its record in the state.
    pub node: Node,
    /// Whether it votes now.
    pub votes: bool,
    /// Whether it has no room and no run left.
    pub is_drained: bool,
    /// How many entries it has yet to apply; none if it is silent.
    pub lag: Option<u64>,
    /// Whether the voters that are up would still be a quorum without it.
    pub is_spare: bool,
}

impl Core {
    /// None if the leader cannot be asked just now.
    pub(crate) async fn report(&self) -> Option<Report> {
        match self.leader()? {
            leader if leader == self.id => self.own_report().ok(),
            leader => self.link.call(leader, Lane::Calls, REPORT, &self.machine.applied_index()).await.ok()?,
        }
    }

    pub(crate) async fn tell_report(&self, mut channel: Channel) -> io::Result<()> {
        tokio::time::timeout(crate::replica::PATIENCE, self.reach(channel.expect().await?)).await?;
        channel.send(&self.own_report().ok().filter(|_| self.leader() == Some(self.id))).await
    }

    fn own_report(&self) -> Result<Report, StoreError> {
        let (view, members, book) = (self.view(), self.membership(), &self.link.book);
        let (all, applied, mut nodes) = (view.nodes()?, self.machine.applied_index(), Vec::new());
        for node in all.iter().cloned() {
            let id = node.member.id;
            let Some(member) = members.get_node(&id).cloned() else { continue };
            let heard = book.page(id).beat.filter(|_| book.is_heard(id));
            let lag = if id == self.id { Some(0) } else { heard.map(|(beat, _)| applied.saturating_sub(beat.applied)) };
            let votes = members.voter_ids().any(|voter| voter == id);
            let rest = members.voter_ids().filter(|&voter| voter != id).collect();
            let is_spare = super::enrolment::has_quorum(&rest, &all) || !votes;
            nodes.push(NodeReport { member, votes, is_drained: view.is_drained(&node)?, lag, is_spare, node });
        }
        nodes.sort_by(|a, b| a.member.name.cmp(&b.member.name));
        let cluster = self.link.cluster.get().copied().unwrap_or_default();
        Ok(Report { cluster, version: view.version()?, leader: self.id, nodes })
    }
}
