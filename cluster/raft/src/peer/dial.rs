//! Connecting to other nodes. A connection is made on first use and again after it breaks, and its host name is
//! resolved afresh each time.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use h2::client::SendRequest;
use rustls::pki_types::ServerName;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use wardroom_state::NodeId;

use super::{CONNECT_WITHIN, CONNECTION_WINDOW, Channel, FRAME_BYTES, Hello, Lane, Link, Rejection, STREAM_WINDOW};
use super::{hello, tls, unanswered};

pub(super) type Slot = tokio::sync::Mutex<Line>;

#[derive(Default)]
pub(super) enum Line {
    #[default]
    Idle,
    Open(Connection),
    /// Callers get this error at once until then, so that they do not each wait for a failure of their own.
    Failed(Instant, String),
}

pub(crate) struct Connection {
    requests: SendRequest<Bytes>,
    driver: JoinHandle<()>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

async fn begin(requests: SendRequest<Bytes>, service: &str) -> io::Result<Channel> {
    let request = http::Request::post(format!("https://peer/{service}")).body(()).map_err(io::Error::other)?;
    let stream = requests.ready().await.and_then(|mut requests| requests.send_request(request, false));
    stream.map(Channel::calling).map_err(io::Error::other)
}

async fn ask<A: DeserializeOwned>(mut channel: Channel, question: &impl Serialize) -> io::Result<A> {
    channel.send(question).await?;
    channel.expect().await
}

impl Connection {
    pub(crate) async fn call<A: DeserializeOwned>(&self, service: &str, question: &impl Serialize) -> io::Result<A> {
        ask(begin(self.requests.clone(), service).await?, question).await
    }
}

impl Link {
    /// Begins a conversation with a member's `service`.
    pub(crate) async fn open(self: &Arc<Self>, to: NodeId, lane: Lane, service: &str) -> io::Result<Channel> {
        let slot = Arc::clone(self.lanes.lock().entry((to, lane)).or_default());
        let mut line = slot.lock_owned().await;
        let requests = match &*line {
            Line::Open(connection) if !connection.driver.is_finished() => connection.requests.clone(),
            Line::Failed(until, error) if Instant::now() < *until => return Err(io::Error::other(error.clone())),
            _ => {
                // In a task of its own, because a heartbeat gives up sooner than a distant node can be dialled.
                let link = Arc::clone(self);
                let dial = async move {
                    match link.dial_member(to).await {
                        Ok(connection) => {
                            let requests = connection.requests.clone();
                            *line = Line::Open(connection);
                            Ok(requests)
                        }
                        Err(error) => {
                            *line = Line::Failed(Instant::now() + link.heartbeat, error.to_string());
                            Err(error)
                        }
                    }
                };
                return begin(crate::core::threads().spawn(dial).await??, service).await;
            }
        };
        drop(line);
        begin(requests, service).await
    }

    /// Asks a member's `service` one question.
    pub(crate) async fn call<A: DeserializeOwned>(
        self: &Arc<Self>,
        to: NodeId,
        lane: Lane,
        service: &str,
        question: &impl Serialize,
    ) -> io::Result<A> {
        ask(self.open(to, lane, service).await?, question).await
    }

    async fn dial_member(&self, to: NodeId) -> io::Result<Connection> {
        let (name, addresses) = self.book.addresses(to);
        let mut failure = None;
        for (place, address) in addresses.iter().enumerate() {
            match self.dial(address, Some((to, name.clone()))).await {
                Ok((connection, _)) => {
                    self.book.dialled(to, (place == 0).then_some(Ok(())));
                    return Ok(connection);
                }
                Err(error) => drop(failure.get_or_insert((address, error))),
            }
        }
        let (address, error) = failure.ok_or_else(|| io::Error::other(format!("{name} has no known address")))?;
        self.book.dialled(to, Some(Err((address, &error))));
        Err(error)
    }

    /// Connects to the member that is wanted at `address`, or else to whichever node is there.
    pub(crate) async fn dial(&self, address: &str, wants: Option<(NodeId, String)>) -> io::Result<(Connection, Hello)> {
        self.dial_as(address, self.hello(wants)).await
    }

    pub(crate) async fn dial_as(&self, address: &str, own: Hello) -> io::Result<(Connection, Hello)> {
        let connect = async {
            let socket = TcpStream::connect(address).await?;
            socket.set_nodelay(true)?;
            let name = ServerName::IpAddress(socket.peer_addr()?.ip().into());
            let mut stream = self.tls()?.connector.connect(name, socket).await?;
            hello::write(&mut stream, &own).await?;
            let other = hello::read::<Result<Hello, Rejection>>(&mut stream).await?.map_err(io::Error::other)?;
            let mut builder = h2::client::Builder::new();
            builder.initial_window_size(STREAM_WINDOW).initial_connection_window_size(CONNECTION_WINDOW);
            builder.max_frame_size(FRAME_BYTES).max_local_error_reset_streams(None);
            let (requests, mut connection) = builder.handshake(stream).await.map_err(io::Error::other)?;
            let silence = unanswered(connection.ping_pong(), self.heartbeat);
            let driver = tokio::spawn(async move {
                tokio::select! {
                    _ = connection => {}
                    () = silence => {}
                }
            });
            Ok((Connection { requests, driver }, other))
        };
        match tokio::time::timeout(self.heartbeat * CONNECT_WITHIN, connect).await {
            Ok(Err(error)) if tls::is_wrong_secret(&error) => Err(io::Error::other(Rejection::Secret)),
            Ok(connected) => connected,
            Err(_) => Err(io::Error::new(io::ErrorKind::TimedOut, "no answer")),
        }
    }
}
