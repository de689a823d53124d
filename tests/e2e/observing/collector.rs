//! A collector that keeps what it is sent, over HTTP or gRPC, with or without mutual TLS.

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, Response};
use bytes::Bytes;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;

use crate::certificates::Authority;
use crate::node::until;

#[derive(Clone)]
pub(super) struct Export {
    pub(super) path: String,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Collector {
    pub(super) url: String,
    exports: Arc<Mutex<Vec<Export>>>,
}

fn acceptor(authority: &Authority, is_grpc: bool) -> TlsAcceptor {
    #[allow(deprecated, reason = "the node has no other")]
    let (crypto, mut roots) = (Arc::new(rustls::crypto::ring::default_provider()), rustls::RootCertStore::empty());
    roots.add(CertificateDer::from_pem_file(&authority.file).unwrap()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&crypto)).build().unwrap();
    let config = rustls::ServerConfig::builder_with_provider(crypto).with_safe_default_protocol_versions().unwrap();
    let [certificate, key] = authority.issue("collector", "127.0.0.1");
    let (chain, key) = (vec![CertificateDer::from_pem_file(certificate).unwrap()], PrivateKeyDer::from_pem_file(key));
    let mut config = config.with_client_cert_verifier(clients).with_single_cert(chain, key.unwrap()).unwrap();
    config.alpn_protocols = vec![if is_grpc { b"h2".to_vec() } else { b"http/1.1".to_vec() }];
    Arc::new(config).into()
}

impl Collector {
    pub(super) async fn start(is_grpc: bool, authority: Option<&Authority>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let tls = authority.map(|authority| acceptor(authority, is_grpc));
        let url = format!("http{}://{}", if tls.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
        let collector = Self { url, exports: Arc::default() };
        let serving = collector.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                match &tls {
                    Some(tls) => tokio::spawn(serving.clone().serve(tls.accept(socket).await.unwrap(), is_grpc)),
                    None => tokio::spawn(serving.clone().serve(socket, is_grpc)),
                };
            }
        });
        collector
    }

    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, is_grpc: bool) -> Option<()> {
        if !is_grpc {
            let keep = async move |uri: axum::http::Uri, headers, body: Bytes| {
                self.exports.lock().push(Export { path: uri.path().into(), headers, body: body.into() });
            };
            let service = TowerToHyperService::new(Router::new().fallback(keep));
            return hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service)
                .await
                .ok();
        }
        let mut connection = h2::server::handshake(stream).await.ok()?;
        loop {
            let ((request, mut reply), exports) = (connection.accept().await?.ok()?, Arc::clone(&self.exports));
            tokio::spawn(async move {
                let ((head, mut pieces), mut body) = (request.into_parts(), Vec::new());
                while let Some(piece) = pieces.data().await.transpose().ok()? {
                    pieces.flow_control().release_capacity(piece.len()).ok()?;
                    body.extend(piece);
                }
                exports.lock().push(Export { path: head.uri.path().into(), headers: head.headers, body });
                let head = Response::builder().header("content-type", "application/grpc").body(()).ok()?;
                let mut reply = reply.send_response(head, false).ok()?;
                reply.send_data(Bytes::from_static(&[0; 5]), false).ok()?;
                reply.send_trailers([("grpc-status".parse().ok()?, 0.into())].into_iter().collect()).ok()
            });
        }
    }

    /// All the bytes so far, as text.
    pub(super) fn text(&self) -> String {
        self.exports.lock().iter().map(|export| String::from_utf8_lossy(&export.body)).collect()
    }

    /// Every export, once one holds `words`.
    pub(super) async fn hears(&self, words: &str) -> Vec<Export> {
        until(words, async || self.text().contains(words).then(|| self.exports.lock().clone())).await
    }
}
