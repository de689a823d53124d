//! Comparing the replicas while they serve: each hashes its state as it stood at one checkpoint in the log.

use std::io;

use futures::future::join_all;
use serde_bytes::ByteArray;

use super::pieces::pack;
use crate::core::Core;
use crate::machine::APPLIED;
use crate::peer::{Channel, Lane};
use crate::proposal::Fate;
use crate::replica::PATIENCE;
use crate::types::{Encoded, LogId};

pub(crate) const DIGEST: &str = "digest";

/// What the members held at one entry of the log.
pub struct Digests {
    /// That entry.
    pub index: u64,
    /// Each member's name, with its digest or why it gave none.
    pub nodes: Vec<(String, Result<String, String>)>,
}

async fn digest(fate: Option<Fate>) -> io::Result<(u64, String)> {
    let Some(Fate::Checkpoint(state)) = fate else { return Err(io::Error::other("it has not caught up")) };
    let hash = move || {
        let index = state.meta::<LogId>(APPLIED)?.map_or(0, |applied| applied.index);
        let checksum = pack(state.pairs(), &[]).try_fold([0; 16], |_, piece| piece.map(|piece| piece.checksum))?;
        Ok((index, format!("{:032x}", u128::from_be_bytes(checksum))))
    };
    tokio::task::spawn_blocking(hash).await?
}

impl Core {
    pub(crate) async fn digests(&self) -> io::Result<Digests> {
        let (checkpoint, members) = (Encoded::new(Vec::new()), self.membership());
        let id = checkpoint.id;
        let others: Vec<_> = members.nodes().filter(|(node, _)| **node != self.id).collect();
        let alert = async |node| {
            let mut channel = self.link.open(node, Lane::Calls, DIGEST).await?;
            channel.send(&ByteArray::new(id)).await?;
            channel.expect::<()>().await.map(|()| channel)
        };
        let alerted = join_all(others.iter().map(|(node, _)| alert(**node))).await;
        let own = tokio::time::timeout(PATIENCE, self.propose(checkpoint, None)).await?;
        let collect = async |channel: io::Result<Channel>| {
            let answer = async { channel?.expect::<Result<String, String>>().await };
            answer.await.unwrap_or_else(|error| Err(format!("it cannot be reached ({error})")))
        };
        let (own, theirs) = tokio::join!(digest(own), join_all(alerted.into_iter().map(collect)));
        let (index, own) = own?;
        let mut nodes: Vec<_> = others.iter().map(|(_, member)| member.name.clone()).zip(theirs).collect();
        nodes.push((self.link.me.name.clone(), Ok(own)));
        nodes.sort();
        Ok(Digests { index, nodes })
    }

    pub(crate) async fn tell_digest(&self, mut channel: Channel) -> io::Result<()> {
        let waiting = self.machine.awaited.expect(channel.expect::<ByteArray<16>>().await?.into_array(), None);
        channel.send(&()).await?;
        let fate = tokio::time::timeout(3 * PATIENCE, waiting.fate()).await.unwrap_or(None);
        channel.send(&digest(fate).await.map(|(_, digest)| digest).map_err(|error| error.to_string())).await
    }
}
