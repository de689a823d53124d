//! A network's recorded ticks, gathered from every node that has been its host.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use serde_bytes::ByteBuf;
use wardroom_live::{Entry, FORMAT, Subject};
use wardroom_raft::Channel;
use wardroom_space::lies_under;
use wardroom_state::{NetworkId, NodeId, Scope};
use wardroom_tree::Layout;

use crate::service::relay::is_down;
use crate::service::{Caller, Problem, Service};

pub(in crate::service) const SERVICE: &str = "recording";
/// How long a node may be silent before the download is cut off.
const PATIENCE: Duration = Duration::from_secs(15);

/// Which lines a download has.
struct Sieve {
    caller: Caller,
    layout: Arc<Layout>,
    /// A path, with no `/` at either end.
    under: String,
    agent: Option<String>,
    /// Whether the caller may have each room's, by its path: if it admitted them then, and does now or has gone.
    rooms: HashMap<String, bool>,
}

impl Sieve {
    fn sift(&mut self, piece: &[u8]) -> Vec<u8> {
        let Self { caller, layout, under, agent: wanted, rooms } = self;
        let mut is_kept = |line: &[u8]| match Entry::subject(line) {
            Ok(Some(Subject { room, agent, audience })) if wanted.as_ref().is_none_or(|wanted| *wanted == agent) => {
                let Some(audience) = audience else { return rooms.get(&room) == Some(&true) };
                let ids = room.split_once('/').and_then(|(_, rest)| rest.split_once('/'));
                let present = ids.and_then(|(community, room)| layout.atlas().find_room(community, room));
                let may = lies_under(&room, under.as_str())
                    && caller.grant.may_enter(Scope::Network(layout.id()), &audience)
                    && present.is_none_or(|room| caller.may_enter(layout, room));
                rooms.insert(room, may);
                may
            }
            subject => subject.is_ok_and(|subject| subject.is_none()),
        };
        piece.split_inclusive(|&byte| byte == b'\n').filter(|line| is_kept(line)).collect::<Vec<_>>().concat()
    }
}

fn line(entry: &Entry) -> BoxStream<'static, io::Result<Vec<u8>>> {
    let mut line = Vec::new();
    entry.write(&mut line);
    stream::iter([Ok(line)]).boxed()
}

impl Service {
    /// JSON Lines, after the number of nodes that are down, whose parts are left out.
    pub(crate) async fn recording(
        self: Arc<Self>,
        caller: Caller,
        network: &str,
        room: Option<String>,
        agent: Option<String>,
    ) -> Result<(usize, impl Stream<Item = io::Result<Vec<u8>>> + use<>), Problem> {
        self.managed(&caller, network, "reading a recording")?;
        let layout = self.layout_named(&caller, Some(network)).await?;
        // The room need not be there still, as a pop-up's recording outlives it.
        let under = room.as_deref().unwrap_or(network).trim_matches('/').to_owned();
        if !lies_under(&under, network) {
            return Err(Problem::invalid(format!("`room` must be a path in the network `{network}`")));
        }
        let mut nodes: Vec<_> = self.replica.members().into_iter().map(|(node, _)| node).collect();
        let down = nodes.extract_if(.., |&mut node| node != self.replica.id() && is_down(&self.replica, node)).count();
        let mut sieve = Sieve { caller, layout: Arc::clone(&layout), under, agent, rooms: HashMap::new() };
        let pieces = stream::iter(nodes).then(move |node| Arc::clone(&self).recorded_on(node, Arc::clone(&layout)));
        let pieces = pieces.map_ok(|pieces| line(&Entry::Gap).chain(pieces)).try_flatten();
        Ok((down, line(&Entry::Recording(FORMAT)).chain(pieces.map_ok(move |piece| sieve.sift(&piece)))))
    }

    async fn recorded_on(
        self: Arc<Self>,
        node: NodeId,
        layout: Arc<Layout>,
    ) -> io::Result<BoxStream<'static, io::Result<Vec<u8>>>> {
        if node == self.replica.id() {
            return Ok(self.tree.recording(layout).await.boxed());
        }
        let mut channel = tokio::time::timeout(PATIENCE, self.replica.call(node, SERVICE)).await??;
        channel.send(&layout.id()).await?;
        let pieces = stream::try_unfold(channel, |mut channel| async move {
            let piece: Option<ByteBuf> = tokio::time::timeout(PATIENCE, channel.expect()).await??;
            Ok(piece.map(|piece| (piece.into_vec(), channel)))
        });
        Ok(pieces.boxed())
    }

    pub(in crate::service) async fn tell_recording(self: Arc<Self>, mut channel: Channel) -> io::Result<()> {
        let network: NetworkId = channel.expect().await?;
        if let Some(layout) = self.tree.catalog().layout(network).await.map_err(io::Error::other)? {
            let mut pieces = std::pin::pin!(self.tree.recording(layout).await);
            while let Some(piece) = pieces.try_next().await? {
                channel.send(&Some(ByteBuf::from(piece))).await?;
            }
        }
        channel.send(&None::<ByteBuf>).await
    }
}
