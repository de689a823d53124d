//! Takes connections, and speaks HTTP/1.1 on each, inside TLS if there is a certificate.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::StatusCode;
use futures::TryFutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Tls;
use super::extract::drain;
use super::pace::{Impatient, REPLY_STALL_MAX};
use super::unread::Watched;
use crate::service::{Problem, Service};

const HANDSHAKE_WITHIN: Duration = Duration::from_secs(10);
/// How long a connection may go without a request's headers. It is above the idle limits of the usual load balancers
/// and clients, so that they are the ones to close, and never send into a connection that is closing.
const IDLE_MAX: Duration = Duration::from_secs(11 * 60);
/// How often the certificate's files are read. Mounted secrets change in ways that a watch on a file does not see.
const RENEW_WITHIN: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(500);
/// A request's line and headers.
const HEAD_BYTES_MAX: usize = 64 << 10;
/// How many connections a node keeps beyond those that its open requests can need.
const SPARE_CONNECTIONS: usize = 4096;
/// The first byte that a TLS client sends.
const HANDSHAKE: u8 = 22;

/// Serves until the node stops, and then until each connection has sent the reply that it is on.
pub(super) async fn serve(
    listener: TcpListener,
    mut tls: Option<Tls>,
    router: Router,
    requests_max: usize,
    service: &Service,
) {
    let (connections, stopping, mut clock) =
        (TaskTracker::new(), &service.stopping, tokio::time::interval(RENEW_WITHIN));
    // When there are too many, all so far are told to close: an idle one at once, and any other after its reply.
    let mut closing = stopping.child_token();
    let make_room = |closing: &mut CancellationToken| std::mem::replace(closing, stopping.child_token()).cancel();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = clock.tick(), if tls.is_some() => {
                tls.iter_mut().for_each(|tls| tls.refresh(&service.site));
                continue;
            }
            () = stopping.cancelled() => break,
        };
        match accepted {
            Ok((socket, peer)) => {
                if connections.len() >= requests_max + SPARE_CONNECTIONS {
                    make_room(&mut closing);
                }
                let connection = Connection { peer, router: router.clone(), closing: closing.clone() };
                connections.spawn(connection.open(socket, tls.as_ref().map(Tls::acceptor)));
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset) => {
            }
            Err(error) => {
                tracing::error!(%error, "cannot take a connection; if files are short, raise the limit on open ones");
                make_room(&mut closing);
                tokio::time::sleep(PAUSE_AFTER_FAULT).await;
            }
        }
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

struct Connection {
    peer: SocketAddr,
    router: Router,
    closing: CancellationToken,
}

impl Connection {
    async fn open(self, socket: TcpStream, tls: Option<TlsAcceptor>) -> Option<()> {
        // Without this, each small piece of a streamed reply would wait for the last one's acknowledgement.
        drop(socket.set_nodelay(true));
        let impatient = |socket| Impatient::new(socket, REPLY_STALL_MAX);
        let Some(tls) = tls else { return self.talk(impatient(socket)).await };
        let mut first = [0];
        self.promptly(socket.peek(&mut first)).await?;
        if first != [HANDSHAKE] {
            return Self { router: Router::new().fallback(not_tls), ..self }.talk(impatient(socket)).await;
        }
        let stream = self.promptly(tls.accept(impatient(socket))).await?;
        self.talk(stream).await
    }

    async fn promptly<T>(&self, step: impl Future<Output = io::Result<T>>) -> Option<T> {
        let done = self.closing.run_until_cancelled(tokio::time::timeout(HANDSHAKE_WITHIN, step)).await?.ok()?;
        done.inspect_err(|error| tracing::debug!(peer = %self.peer, %error, "a TLS handshake failed")).ok()
    }

    async fn talk(self, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Option<()> {
        let (router, peer) = (TowerToHyperService::new(self.router), ConnectInfo(self.peer));
        let answer = service_fn(move |request: hyper::Request<_>| {
            let (mut head, body) = request.into_parts();
            let (body, finish) = Watched::new(body);
            head.extensions.insert(peer);
            router.call(hyper::Request::from_parts(head, body)).map_ok(finish)
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(IDLE_MAX).max_header_size(HEAD_BYTES_MAX);
        let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(stream), answer).with_upgrades());
        if let Some(ended) = self.closing.run_until_cancelled(connection.as_mut()).await {
            return ended.ok();
        }
        connection.as_mut().graceful_shutdown();
        connection.await.ok()
    }
}

async fn not_tls(body: axum::body::Body) -> Problem {
    drain(body).await;
    Problem::new(StatusCode::BAD_REQUEST, "tls_required", "this port speaks only HTTPS; start the URL with https://")
}
