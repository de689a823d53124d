//! The first words on a connection: who each side is, and whether they can talk.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use wardroom_state::NodeId;

use super::Link;
use crate::Member;
use crate::types::ClusterId;

/// The oldest and the newest protocol that this release speaks. Messages carry their field names, so adding a field or
/// a service needs no new number. A release that does need one must keep speaking the last, for rolling upgrades.
const PROTOCOLS: (u32, u32) = (1, 1);
const HELLO_BYTES_MAX: u16 = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(crate) protocols: (u32, u32),
    pub(crate) id: NodeId,
    pub(crate) boot: u64,
    pub(crate) cluster: Option<ClusterId>,
    pub(crate) member: Member,
    /// The identity and name of the member that the caller wants; none if it is only asking who is there.
    pub(crate) wants: Option<(NodeId, String)>,
}

/// Why two nodes will not talk. Each reads on from the name or address of the other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rejection {
    #[error("has another cluster secret; give every node the same WARDROOM_CLUSTER_SECRET")]
    Secret,
    #[error("runs release {0}, which shares no protocol with this one; upgrade one release at a time")]
    Protocol(String),
    #[error("belongs to another cluster")]
    OtherCluster,
    #[error("has not joined the cluster yet")]
    Empty,
    #[error("is now another node, named {0}")]
    OtherNode(String),
    #[error("is in touch with another process that runs a copy of this node's data folder")]
    Twin,
}

impl Rejection {
    pub(crate) fn of(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }
}

impl Link {
    pub(crate) fn hello(&self, wants: Option<(NodeId, String)>) -> Hello {
        let (id, boot, cluster) = (self.id, self.boot, self.cluster.get().copied());
        Hello { protocols: PROTOCOLS, id, boot, cluster, member: self.me.clone(), wants }
    }

    /// Judges a caller.
    pub(super) fn admit(&self, caller: &Hello) -> Result<(), Rejection> {
        if caller.protocols.0 > PROTOCOLS.1 || caller.protocols.1 < PROTOCOLS.0 {
            return Err(Rejection::Protocol(self.me.release.clone()));
        }
        let is_ours = caller.cluster.is_some() && caller.cluster.as_ref() == self.cluster.get();
        match &caller.wants {
            Some(_) if self.cluster.get().is_none() => Err(Rejection::Empty),
            Some(_) if !is_ours => Err(Rejection::OtherCluster),
            Some((wanted, _)) if *wanted != self.id => Err(Rejection::OtherNode(self.me.name.clone())),
            _ if is_ours && caller.id == self.id && caller.boot != self.boot => Err(Rejection::Twin),
            _ if is_ours => self.book.greeted_by(caller),
            _ => Ok(()),
        }
    }
}

pub(super) async fn write(stream: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    let bytes = wardroom_state::encode(message);
    let length = u16::try_from(bytes.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes()[..], &bytes].concat()).await?;
    stream.flush().await
}

pub(super) async fn read<T: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
    let length = stream.read_u16().await?;
    if length > HELLO_BYTES_MAX {
        return Err(io::Error::other("its greeting is too long"));
    }
    let mut bytes = vec![0; length.into()];
    stream.read_exact(&mut bytes).await?;
    wardroom_state::decode(&bytes).map_err(io::Error::other)
}
