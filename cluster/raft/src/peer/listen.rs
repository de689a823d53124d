//! Taking other nodes' connections.

use std::io;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;
use wardroom_state::NodeId;
use wardroom_telemetry::metrics::METRICS;

use super::{CONNECT_WITHIN, CONNECTION_WINDOW, Channel, FRAME_BYTES, Hello, Link, Rejection, STREAM_WINDOW};
use super::{hello, unanswered};

/// How many connections may be open that have not yet proved the secret.
const STRANGERS_MAX: usize = 256;
/// Above all the turns and writes that one node admits.
const STREAMS_MAX: u32 = 1 << 16;

/// Who began a conversation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    /// A node of this cluster, which asked for this one by its identity.
    Fellow(NodeId),
    /// A node that has the secret, and asked for whoever is here.
    Visitor(NodeId),
}

impl Link {
    /// Gives each conversation to `answer`, with the service that it asks for. Dropping this closes every connection.
    pub(crate) async fn listen(
        self: Arc<Self>,
        listener: TcpListener,
        answer: impl Fn(Caller, &str, Channel) + Clone + Send + Sync + 'static,
    ) {
        let (strangers, mut connections) = (Arc::new(Semaphore::new(STRANGERS_MAX)), FuturesUnordered::new());
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                Some(_) = connections.next() => continue,
            };
            match (accepted, Arc::clone(&strangers).try_acquire_owned()) {
                (Ok((socket, from)), Ok(place)) => {
                    let (link, answer) = (Arc::clone(&self), answer.clone());
                    connections.push(AbortOnDropHandle::new(tokio::spawn(async move {
                        if let Err(error) = link.attend(socket, place, answer).await {
                            tracing::debug!(%from, %error, "a peer's connection ended");
                        }
                    })));
                }
                (Ok(_), Err(_)) => {}
                (Err(error), _) => {
                    tracing::warn!(%error, "cannot take a peer's connection");
                    tokio::time::sleep(self.heartbeat * 10).await;
                }
            }
        }
    }

    async fn attend(
        &self,
        socket: TcpStream,
        place: OwnedSemaphorePermit,
        answer: impl Fn(Caller, &str, Channel),
    ) -> io::Result<()> {
        let greet = async {
            socket.set_nodelay(true)?;
            let mut stream = self.tls()?.acceptor.accept(socket).await?;
            let other: Hello = hello::read(&mut stream).await?;
            let verdict = self.admit(&other);
            if matches!(verdict, Err(Rejection::Empty | Rejection::OtherCluster))
                && other.wants.as_ref().is_some_and(|(_, name)| *name == self.me.name)
            {
                self.book.missed_by(other.member.address.clone());
            }
            hello::write(&mut stream, &verdict.clone().map(|()| self.hello(None))).await?;
            verdict.map_err(io::Error::other)?;
            let mut builder = h2::server::Builder::new();
            builder.initial_window_size(STREAM_WINDOW).initial_connection_window_size(CONNECTION_WINDOW);
            builder.max_frame_size(FRAME_BYTES).max_concurrent_streams(STREAMS_MAX);
            // After a pause, many of the streams that wait have been given up. That is no attack.
            builder.max_pending_accept_reset_streams(STREAMS_MAX as usize).max_local_error_reset_streams(None);
            let caller = if other.wants.is_some() { Caller::Fellow(other.id) } else { Caller::Visitor(other.id) };
            io::Result::Ok((builder.handshake(stream).await.map_err(io::Error::other)?, caller))
        };
        let greeted = tokio::time::timeout(self.heartbeat * CONNECT_WITHIN, greet).await?;
        let (mut connection, caller) = greeted.inspect_err(|_| METRICS.peer_refusals.inc())?;
        drop(place);
        let silence = unanswered(connection.ping_pong(), self.heartbeat);
        let conversations = async {
            while let Some((request, mut response)) = connection.accept().await.transpose()? {
                let (head, body) = request.into_parts();
                if let Ok(stream) = response.send_response(http::Response::new(()), false) {
                    answer(caller, head.uri.path().trim_start_matches('/'), Channel::called(body, stream));
                }
            }
            Ok::<_, h2::Error>(())
        };
        tokio::select! {
            ended = conversations => ended.map_err(io::Error::other),
            () = silence => Err(io::ErrorKind::TimedOut.into()),
        }
    }
}
