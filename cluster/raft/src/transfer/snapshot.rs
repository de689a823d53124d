//! Sending the state to a node that the log can no longer bring up to date.
//!
//! The receiver writes it beside its own state, which stays in use until all has arrived and been checked.

use std::io;
use std::sync::Arc;

use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use wardroom_state::NodeId;

use super::pieces::{self, PIECES_AHEAD, Piece};
use crate::core::Core;
use crate::machine::Image;
use crate::peer::{Channel, Lane, Link};
use crate::stored::Stored;
use crate::types::{AppliedMembership, LogId, Types, Vote};

pub(crate) const SNAPSHOT: &str = "snapshot";

#[derive(Serialize, Deserialize)]
struct Header {
    vote: <Vote as Stored>::Form,
    applied: Option<<LogId as Stored>::Form>,
    members: <AppliedMembership as Stored>::Form,
}

/// Returns the receiver's vote, once it has installed the snapshot or turned it down.
pub(crate) async fn send_snapshot(
    link: &Arc<Link>,
    to: NodeId,
    vote: Vote,
    SnapshotOf::<Types, Image> { meta, snapshot }: SnapshotOf<Types, Image>,
) -> io::Result<Vote> {
    let Image::Live(snapshot) = snapshot else { return Err(io::Error::other("only the state in use can be sent")) };
    let mut channel = link.open(to, Lane::Bulk, SNAPSHOT).await?;
    let (applied, members) = (meta.last_log_id.to_form(), meta.last_membership.to_form());
    channel.send(&Header { vote: vote.to_form(), applied, members }).await?;
    let mut pieces = pieces::stream(snapshot, Vec::new());
    while let Some(piece) = pieces.recv().await {
        channel.send(&piece?).await?;
    }
    Vote::from_form(channel.expect().await?)
}

impl Core {
    pub(crate) async fn take_snapshot(&self, mut channel: Channel) -> io::Result<()> {
        let header = channel.expect().await?;
        let _alone = self.receiving.lock().await;
        tracing::info!("this node is far behind, and is being sent the whole state");
        let installed = self.install(header, &mut channel).await;
        let cleared = self.machine.blocking(|machine| machine.disk.drop_other_states()).await;
        match cleared.and(installed) {
            Ok(vote) => {
                tracing::info!("the state has arrived");
                channel.send(&vote.to_form()).await
            }
            Err(error) => {
                tracing::warn!(%error, "could not take the state; the leader will send it again");
                // A full disk, say, will not be mended at once.
                self.pause(10).await;
                Err(error)
            }
        }
    }

    async fn install(&self, header: Header, channel: &mut Channel) -> io::Result<Vote> {
        let (sender, mut arrived) = mpsc::channel(PIECES_AHEAD);
        let receive = async move {
            loop {
                let piece = channel.expect::<Piece>().await;
                let is_last = piece.as_ref().map_or(true, Piece::is_last);
                if sender.send(piece).await.is_err() || is_last {
                    return;
                }
            }
        };
        let next = move || arrived.blocking_recv().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()));
        let stage = self.machine.blocking(|machine| machine.disk.stage(pieces::unpack(Vec::new(), next)));
        let (staged, ()) = tokio::join!(stage, receive);
        let (last_log_id, last_membership) = (Stored::from_form(header.applied)?, Stored::from_form(header.members)?);
        let meta = SnapshotMetaOf::<Types> { last_log_id, last_membership };
        let snapshot = SnapshotOf::<Types, _> { meta, snapshot: Image::Staged(staged?) };
        let installed = self.raft.install_full_snapshot(Stored::from_form(header.vote)?, snapshot).await;
        Ok(installed.map_err(io::Error::other)?.vote)
    }
}
