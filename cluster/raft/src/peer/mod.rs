//! The one link between nodes, for Raft, forwarded requests and streams.
//!
//! A connection is TLS 1.3 in which each side proves that it holds the cluster's secret. The two then say who they are
//! and which versions of the protocol they speak, and go on in HTTP/2, which gives each conversation a stream with its
//! own flow control. So every frame comes from a known node of this cluster, and is meant for this one.

mod book;
mod channel;
mod dial;
mod hello;
mod listen;
mod tls;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use wardroom_state::NodeId;

pub(crate) use self::book::{Book, SILENT_BEATS_MAX};
pub use self::channel::Channel;
pub(crate) use self::hello::{Hello, Rejection};
pub(crate) use self::listen::Caller;
use crate::types::ClusterId;
use crate::{Member, Seeds, Settings};

/// In heartbeats: how long connecting may take, and how long a connection may leave a ping unanswered.
const CONNECT_WITHIN: u32 = 20;
const PONG_WITHIN: u32 = 30;
/// How much may be on its way in one stream. The connection's own window is never the limit, so that a stream that
/// nobody reads holds up no other.
const STREAM_WINDOW: u32 = 1 << 20;
const CONNECTION_WINDOW: u32 = 1 << 30;
const FRAME_BYTES: u32 = 64 << 10;

/// Each lane to a node is a connection of its own, so that much traffic in one does not delay another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    /// Heartbeats, votes and read barriers.
    Control,
    /// Entries, on their way to a follower.
    Log,
    /// Proposals, and what the rest of the node forwards.
    Calls,
    /// Snapshots.
    Bulk,
}

pub(crate) struct Link {
    pub(crate) id: NodeId,
    pub(crate) me: Member,
    /// Empty until this node has founded or joined one.
    pub(crate) cluster: OnceLock<ClusterId>,
    pub(crate) heartbeat: Duration,
    pub(crate) book: Book,
    /// Random for each process, so that two which run copies of one data folder can be told apart.
    boot: u64,
    tls: Option<tls::Tls>,
    lanes: Mutex<HashMap<(NodeId, Lane), Arc<dial::Slot>>>,
}

impl Link {
    pub(crate) fn new(id: NodeId, me: Member, settings: &Settings) -> std::io::Result<Self> {
        let peering = settings.peering.as_ref();
        let listed = match peering.map(|peering| &peering.seeds) {
            Some(Seeds::Peers(peers)) => peers.clone(),
            _ => Default::default(),
        };
        Ok(Self {
            id,
            me,
            cluster: OnceLock::new(),
            heartbeat: settings.heartbeat,
            book: Book::new(listed),
            boot: u64::from_be_bytes(crate::random()),
            tls: peering.map(|it| tls::Tls::new(&it.secret, it.other_secret.as_deref())).transpose()?,
            lanes: Mutex::default(),
        })
    }

    /// Closes the connections to a node that is no longer a member.
    pub(crate) fn forget(&self, node: NodeId) {
        self.lanes.lock().retain(|(to, _), _| *to != node);
        self.book.forget(node);
    }

    fn tls(&self) -> std::io::Result<&tls::Tls> {
        self.tls.as_ref().ok_or_else(|| std::io::Error::other("this node takes no peers"))
    }
}

/// Returns once the other side has stopped answering pings. A connection that was cut gives no other sign.
async fn unanswered(pings: Option<h2::PingPong>, heartbeat: Duration) {
    let Some(mut pings) = pings else { return std::future::pending().await };
    loop {
        tokio::time::sleep(heartbeat * 5).await;
        let mut pong = std::pin::pin!(pings.ping(h2::Ping::opaque()));
        // Heartbeats are counted, and not time, so that a pause of this process is not blamed on the other.
        let mut beats = 0..PONG_WITHIN;
        loop {
            match tokio::time::timeout(heartbeat, &mut pong).await {
                Ok(Ok(_)) => break,
                Err(_) if beats.next().is_some() => {}
                _ => return,
            }
        }
    }
}
