//! Raft's own messages, over the link between nodes.
//!
//! Heartbeats and votes have a connection to themselves, so neither large entries nor a snapshot hold them up. Entries
//! are pipelined on one stream for each follower.

use std::io;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt, stream};
use openraft::base::BoxFuture;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{Backoff, RPCOption, RaftNetworkFactory};
use openraft::network::{NetBackoff, NetSnapshot, NetStreamAppend, NetTransferLeader, NetVote};
use openraft::raft::{AppendEntriesRequest, SnapshotResponse, StreamAppendError, StreamAppendResult};
use openraft::raft::{TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse};
use openraft::type_config::alias::SnapshotOf;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use wardroom_state::NodeId;

use crate::Member;
use crate::core::Core;
use crate::machine::Image;
use crate::peer::{Channel, Lane, Link};
use crate::pipeline::Unanswered;
use crate::stored::Stored;
use crate::types::{Entry, LogId, Types, Vote};

pub(crate) const APPEND: &str = "append";
pub(crate) const ELECT: &str = "elect";

/// How many requests may be on their way to a follower's disk. It bounds the memory that they take there.
const PIPELINE: usize = 16;

type Form<T> = <T as Stored>::Form;

#[derive(Serialize, Deserialize)]
struct Append {
    vote: Form<Vote>,
    after: Option<Form<LogId>>,
    entries: Vec<Form<Entry>>,
    committed: Option<Form<LogId>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Appended {
    Through(Option<Form<LogId>>),
    Conflict(Form<LogId>),
    HigherVote(Form<Vote>),
}

#[derive(Serialize, Deserialize)]
struct Canvass {
    purpose: Purpose,
    vote: Form<Vote>,
    last: Option<Form<LogId>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Purpose {
    PreVote,
    Vote { handed_over: bool },
    HandOver { to: NodeId },
}

#[derive(Serialize, Deserialize)]
struct Ballot {
    vote: Form<Vote>,
    granted: bool,
    last: Option<Form<LogId>>,
}

pub(crate) struct Network(pub(crate) Arc<Link>);

pub(crate) struct Client {
    link: Arc<Link>,
    to: NodeId,
    /// The lane of its appends.
    lane: Lane,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Client;

    async fn new_client(&mut self, to: NodeId, member: &Member) -> Client {
        self.0.book.enter(to, member);
        Client { link: Arc::clone(&self.0), to, lane: Lane::Log }
    }

    async fn new_heartbeat_client(&mut self, to: NodeId, member: &Member) -> Client {
        Client { lane: Lane::Control, ..self.new_client(to, member).await }
    }
}

fn unreachable<E: From<Unreachable<Types>>>(error: io::Error) -> E {
    Unreachable::new(&error).into()
}

impl NetBackoff<Types> for Client {
    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::new(std::iter::repeat(self.link.heartbeat)))
    }
}

impl NetStreamAppend<Types> for Client {
    fn stream_append<'s, S>(
        &'s mut self,
        requests: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Result<BoxStream<'s, Result<StreamAppendResult<Types>, RPCError<Types>>>, RPCError<Types>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        Box::pin(async move {
            let owed = Unanswered::default();
            let mut requests = requests.inspect({
                let owed = owed.clone();
                move |request| owed.add(request.entries.is_empty())
            });
            // Raft's back-off lies in taking the first request, so that comes before any dialling.
            let Some(first) = requests.next().await else { return Ok(stream::empty().boxed()) };
            let channel = self.link.open(self.to, self.lane, APPEND).await.map_err(unreachable::<RPCError<Types>>)?;
            let ((mut sender, receiver), (sent, unanswered)) = (channel.split(), mpsc::channel(PIPELINE));
            let send = async move {
                let mut requests = stream::iter([first]).chain(requests);
                while let Some(AppendEntriesRequest { vote, prev_log_id, entries, leader_commit }) =
                    requests.next().await
                {
                    let (after, committed) = (prev_log_id.to_form(), leader_commit.to_form());
                    let entries = entries.into_iter().map(|entry| entry.to_form()).collect();
                    sent.send(()).await.ok()?;
                    // A failure here shows as the lack of an answer.
                    sender.send(&Append { vote: vote.to_form(), after, entries, committed }).await.ok()?;
                }
                None
            };
            let answers = stream::unfold((receiver, unanswered), async |(mut receiver, mut unanswered)| {
                unanswered.recv().await?;
                let answer = receiver.expect().await.and_then(Appended::into_result).map_err(unreachable);
                Some((answer, (receiver, unanswered)))
            });
            let answers = owed.sift(answers, |answer| matches!(answer, Ok(Ok(_))));
            Ok(stream::select(send.into_stream().filter_map(std::future::ready), answers).boxed())
        })
    }
}

impl Appended {
    fn into_result(self) -> io::Result<StreamAppendResult<Types>> {
        Ok(match self {
            Self::Through(last) => Ok(Stored::from_form(last)?),
            Self::Conflict(at) => Err(StreamAppendError::Conflict(Stored::from_form(at)?)),
            Self::HigherVote(vote) => Err(StreamAppendError::HigherVote(Stored::from_form(vote)?)),
        })
    }
}

impl Append {
    fn into_request(self) -> io::Result<AppendEntriesRequest<Types>> {
        Ok(AppendEntriesRequest {
            vote: Stored::from_form(self.vote)?,
            prev_log_id: Stored::from_form(self.after)?,
            entries: self.entries.into_iter().map(Stored::from_form).collect::<io::Result<_>>()?,
            leader_commit: Stored::from_form(self.committed)?,
        })
    }
}

impl Client {
    async fn canvass(&self, purpose: Purpose, ask: VoteRequest<Types>) -> io::Result<VoteResponse<Types>> {
        let canvass = Canvass { purpose, vote: ask.vote.to_form(), last: ask.last_log_id.to_form() };
        let Ballot { vote, granted, last } = self.link.call(self.to, Lane::Control, ELECT, &canvass).await?;
        Ok(VoteResponse::new(Vote::from_form(vote)?, Stored::from_form(last)?, granted))
    }
}

impl NetVote<Types> for Client {
    async fn vote(&mut self, ask: VoteRequest<Types>, _: RPCOption) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(Purpose::Vote { handed_over: ask.leadership_transfer }, ask).await.map_err(unreachable)
    }

    async fn pre_vote(
        &mut self,
        ask: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(Purpose::PreVote, ask).await.map_err(unreachable)
    }
}

impl NetTransferLeader<Types> for Client {
    async fn transfer_leader(
        &mut self,
        ask: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let (vote, last) = (ask.from_leader().to_form(), ask.last_log_id().map(Stored::to_form));
        let canvass = Canvass { purpose: Purpose::HandOver { to: *ask.to_node_id() }, vote, last };
        let refusal = self.link.call::<Option<String>>(self.to, Lane::Control, ELECT, &canvass).await;
        refusal.and_then(|it| it.map_or(Ok(Ok(())), |why| Err(io::Error::other(why)))).map_err(unreachable)
    }
}

impl NetSnapshot<Types> for Client {
    type SnapshotData = Image;

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: SnapshotOf<Types, Image>,
        cancelled: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            sent = crate::transfer::send_snapshot(&self.link, self.to, vote, snapshot) => {
                sent.map(SnapshotResponse::new).map_err(unreachable)
            }
            closed = cancelled => Err(closed.into()),
        }
    }
}

impl Core {
    pub(crate) async fn take_appends(&self, channel: Channel) -> io::Result<()> {
        let (mut sender, receiver) = channel.split();
        let requests = stream::unfold(receiver, async |mut receiver| {
            Some((receiver.receive::<Append>().await.ok()??.into_request().ok()?, receiver))
        });
        let mut results = std::pin::pin!(self.raft.stream_append(requests));
        while let Some(result) = results.next().await {
            let answer = match result.map_err(io::Error::other)? {
                Ok(last) => Appended::Through(last.to_form()),
                Err(StreamAppendError::Conflict(at)) => Appended::Conflict(at.to_form()),
                Err(StreamAppendError::HigherVote(vote)) => Appended::HigherVote(vote.to_form()),
            };
            sender.send(&answer).await?;
        }
        Ok(())
    }

    pub(crate) async fn take_canvass(&self, mut channel: Channel) -> io::Result<()> {
        let Canvass { purpose, vote, last } = channel.expect().await?;
        let ask = VoteRequest::new(Stored::from_form(vote)?, Stored::from_form(last)?);
        let answer = match purpose {
            Purpose::PreVote => self.raft.pre_vote(ask).await,
            Purpose::Vote { handed_over } => {
                self.raft.vote(VoteRequest { leadership_transfer: handed_over, ..ask }).await
            }
            Purpose::HandOver { to } => {
                let taken = self.raft.handle_transfer_leader(TransferLeaderRequest::new(ask.vote, to, ask.last_log_id));
                let refusal = taken.await.map_err(io::Error::other)?.err();
                return channel.send(&refusal.map(|refusal| refusal.to_string())).await;
            }
        };
        let VoteResponse { vote, vote_granted: granted, last_log_id } = answer.map_err(io::Error::other)?;
        channel.send(&Ballot { vote: vote.to_form(), granted, last: last_log_id.to_form() }).await
    }
}
