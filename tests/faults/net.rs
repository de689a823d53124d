//! The network between the nodes, which needs no privileges to break.
//!
//! Each node's peer port is reached only through a proxy. The proxy learns from `/proc` which node dialled it, so it
//! knows both ends of every connection and can treat the bytes from one node to another as their link says.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;
use std::{fs, io};

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

/// The most that a narrow link lets through at once: any heartbeat, and no padded task.
pub(crate) const NARROW_BYTES: usize = 8 << 10;
const SLOW_MS_MAX: u64 = 400;
/// The kernel's table of sockets can skip a row when it changes while it is read.
const LOOK_UPS: usize = 3;

/// An address that nothing else will take while its node is down.
///
/// The host is a loopback address made from this process's id, and the port is below those that clients are given.
pub(crate) fn fresh_address() -> SocketAddr {
    static NEXT_PORT: AtomicU16 = AtomicU16::new(10_000);
    let [_, high, middle, low] = std::process::id().to_be_bytes();
    let host = Ipv4Addr::new(127, high + 1, middle, low);
    let mut addresses = (0..1000).map(|_| SocketAddr::from((host, NEXT_PORT.fetch_add(1, Ordering::Relaxed))));
    addresses.find(|address| std::net::TcpListener::bind(address).is_ok()).expect("a loopback port is free")
}

/// What becomes of the bytes from one node to another. With no entry they pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Link {
    /// They wait, and arrive late when the link heals.
    Stalled,
    /// Every connection between the two is closed.
    Reset,
    /// Connections that the first dials are closed, and those that it accepts work.
    Firewalled,
    Slow,
    /// Small writes pass and large ones stall, as on a path that drops full packets.
    Narrow,
}

type Links = HashMap<(String, String), Link>;

#[derive(Default)]
pub(crate) struct Net {
    links: watch::Sender<Links>,
    pub(crate) pids: Mutex<HashMap<String, u32>>,
}

/// Dropping it closes its port and its connections.
pub(crate) struct Proxy {
    pub(crate) address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

impl Net {
    pub(crate) fn set(&self, from: &str, to: &str, link: Link) {
        self.links.send_modify(|links| {
            links.insert((from.to_owned(), to.to_owned()), link);
        });
    }

    pub(crate) fn heal(&self) {
        self.links.send_modify(Links::clear);
    }

    pub(crate) async fn proxy(self: &Arc<Self>, name: &str, target: SocketAddr) -> io::Result<Proxy> {
        let address = fresh_address();
        let (listener, net, name) = (TcpListener::bind(address).await?, self.clone(), name.to_owned());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                if let Ok((stream, _)) = listener.accept().await {
                    connections.spawn(net.clone().carry(stream, name.clone(), target));
                }
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Proxy { address, _task: AbortOnDropHandle::new(task) })
    }

    async fn carry(self: Arc<Self>, near: TcpStream, to: String, target: SocketAddr) -> io::Result<()> {
        let far = TcpStream::connect(target).await?;
        let (ports, pids) = ((near.peer_addr()?.port(), near.local_addr()?.port()), self.pids.lock().clone());
        let found = tokio::task::spawn_blocking(move || (0..LOOK_UPS).find_map(|_| dialler(ports, &pids))).await?;
        let Some(from) = found else { return Ok(()) };
        near.set_nodelay(true)?;
        far.set_nodelay(true)?;
        let ((near_in, near_out), (far_in, far_out)) = (near.into_split(), far.into_split());
        let (there, back, mut links) = ((from.clone(), to.clone()), (to, from), self.links.subscribe());
        let closed = links.wait_for(|links| {
            matches!(links.get(&there), Some(Link::Reset | Link::Firewalled)) || links.get(&back) == Some(&Link::Reset)
        });
        let both = async { tokio::try_join!(self.pump(near_in, far_out, &there), self.pump(far_in, near_out, &back)) };
        tokio::select! {
            biased;
            _ = closed => Ok(()),
            ended = both => ended.map(drop),
        }
    }

    async fn pump(&self, mut from: OwnedReadHalf, mut to: OwnedWriteHalf, way: &(String, String)) -> io::Result<()> {
        let (mut buffer, mut links) = (vec![0; 256 << 10], self.links.subscribe());
        loop {
            let count = from.read(&mut buffer).await?;
            if links.borrow().get(way) == Some(&Link::Slow) {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..SLOW_MS_MAX))).await;
            }
            let passes = |links: &Links| match links.get(way) {
                Some(Link::Stalled | Link::Reset) => false,
                Some(Link::Narrow) => count <= NARROW_BYTES,
                Some(Link::Firewalled | Link::Slow) | None => true,
            };
            links.wait_for(passes).await.map(drop).map_err(io::Error::other)?;
            if count == 0 {
                return to.shutdown().await;
            }
            to.write_all(&buffer[..count]).await?;
        }
    }
}

/// The node that holds the socket from the first port to the second.
fn dialler((from, to): (u16, u16), pids: &HashMap<String, u32>) -> Option<String> {
    let (table, from, to) = (fs::read_to_string("/proc/net/tcp").ok()?, format!(":{from:04X}"), format!(":{to:04X}"));
    let socket = table.lines().filter(|row| row.contains(&from)).find_map(|row| {
        let fields: Vec<_> = row.split_whitespace().collect();
        let (local, remote, inode) = (fields.get(1)?, fields.get(2)?, *fields.get(9)?);
        (local.ends_with(&from) && remote.ends_with(&to) && inode != "0").then(|| format!("socket:[{inode}]"))
    })?;
    let holds = |pid: u32| {
        let mut files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        files.any(|file| fs::read_link(file.path()).is_ok_and(|target| target.as_os_str() == socket.as_str()))
    };
    pids.iter().find(|(_, pid)| holds(**pid)).map(|(name, _)| name.clone())
}
