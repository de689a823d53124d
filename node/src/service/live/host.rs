//! Carries a request to the node that does a network's live work, and follows that through a move or a failover.
//!
//! Sending one twice is harmless if its fixes have times: one that has been taken is no longer after its entity's last.

use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use wardroom_raft::{Channel, ReplicaError};
use wardroom_state::{Event, Grant, NetworkId, NodeId, Refusal};
use wardroom_tree::{LiveReply, LiveRequest};

use crate::service::relay::{HOST_WITHIN, PAUSE, goes_down, is_down};
use crate::service::{Caller, Problem, Service};

pub(in crate::service) const SERVICE: &str = "live";

#[derive(Serialize, Deserialize)]
struct Forwarded {
    /// How far the gateway had applied the log. The host must see all that the gateway did.
    applied: u64,
    network: NetworkId,
    grant: Grant,
    request: LiveRequest,
}

/// None from a node that is not the host.
type Answer = Result<Option<LiveReply>, Problem>;

impl Service {
    pub(super) async fn ask_stage(
        &self,
        caller: &Caller,
        network: NetworkId,
        request: LiveRequest,
    ) -> Result<LiveReply, Problem> {
        let deadline = Instant::now() + HOST_WITHIN;
        loop {
            let (mut nodes, host) = (self.replica.watch(Event::Nodes), self.host(network.stage()).await?);
            let (applied, grant) = (self.replica.applied(), caller.grant.clone());
            let asked = Forwarded { applied, network, grant, request: request.clone() };
            let is_here = host == self.replica.id();
            let asking = async {
                if is_here {
                    self.answer_here(asked).await
                } else {
                    self.forward_live(host, &asked).await.unwrap_or(Ok(None))
                }
            };
            let answer = tokio::select! {
                biased;
                answer = asking => answer?,
                () = goes_down(&self.replica, &mut nodes, host), if !is_here => None,
                error = self.replica.adrift() => return Err(error.into()),
            };
            match answer {
                Some(reply) => return Ok(reply),
                None if Instant::now() < deadline => tokio::time::sleep(PAUSE).await,
                None => {
                    let lost = Problem::unavailable(
                        "host_lost",
                        "the node that tracks this network's entities does not answer",
                    );
                    return Err(lost.with_hint("try again shortly"));
                }
            }
            self.replica.read().await?;
        }
    }

    async fn answer_here(&self, Forwarded { network, grant, request, .. }: Forwarded) -> Answer {
        let layout = self.tree.catalog().layout(network).await?.ok_or(Refusal::Missing("network"))?;
        match self.tree.live(layout, grant, request).await {
            Err(ReplicaError::Refused(Refusal::Moved)) => Ok(None),
            reply => Ok(Some(reply?)),
        }
    }

    async fn forward_live(&self, host: NodeId, asked: &Forwarded) -> io::Result<Answer> {
        if is_down(&self.replica, host) {
            return Ok(Ok(None));
        }
        let mut channel = self.replica.call(host, SERVICE).await?;
        channel.send(asked).await?;
        channel.expect().await
    }

    pub(in crate::service) async fn host_live(self: Arc<Self>, mut channel: Channel) -> io::Result<()> {
        let asked: Forwarded = channel.expect().await?;
        let answering = async {
            self.replica.reach(asked.applied).await?;
            self.answer_here(asked).await
        };
        let answer: Answer = tokio::select! {
            answer = answering => answer,
            left = channel.expect() => return left,
        };
        channel.send(&answer).await
    }
}
