//! The gateway's certificate. Its files are read again as connections come, so a renewal needs no restart.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

const READ_EVERY: Duration = Duration::from_secs(1);

pub(crate) fn crypto() -> CryptoProvider {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is small and needs only a C compiler")]
    rustls::crypto::ring::default_provider()
}

/// The first certificate in a PEM file.
pub(crate) fn certificate_in(file: &Path) -> anyhow::Result<CertificateDer<'static>> {
    CertificateDer::from_pem_file(file)
        .map_err(|error| anyhow!("cannot read a certificate in {}: {error}", file.display()))
}

pub(crate) struct Tls {
    /// The certificate's and the key's.
    files: [PathBuf; 2],
    /// What they last held, whether or not that could be used.
    seen: Option<[Vec<u8>; 2]>,
    read_at: Instant,
    acceptor: TlsAcceptor,
}

fn read(files: &[PathBuf; 2]) -> anyhow::Result<[Vec<u8>; 2]> {
    let read = |file: &PathBuf| std::fs::read(file).with_context(|| format!("cannot read {}", file.display()));
    Ok([read(&files[0])?, read(&files[1])?])
}

fn acceptor(files: &[PathBuf; 2], [chain, key]: &[Vec<u8>; 2]) -> anyhow::Result<TlsAcceptor> {
    let [chain_file, key_file] = files.each_ref().map(|file| file.display());
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>().ok().filter(|it| !it.is_empty());
    let chain = chain.with_context(|| format!("{chain_file} holds no certificate in PEM (BEGIN CERTIFICATE)"))?;
    let key = PrivateKeyDer::from_pem_slice(key).ok();
    let key = key.with_context(|| format!("{key_file} holds no private key in PEM, or has it under a passphrase"))?;
    let config = ServerConfig::builder_with_provider(Arc::new(crypto())).with_safe_default_protocol_versions()?;
    let mut config = config.with_no_client_auth().with_single_cert(chain, key).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => {
            anyhow!("{key_file} is not the key of the first certificate in {chain_file}")
        }
        other => anyhow!("cannot use {chain_file} with {key_file}: {other}"),
    })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

impl Tls {
    pub(crate) fn load(certificate: PathBuf, key: PathBuf) -> anyhow::Result<Self> {
        let files = [certificate, key];
        let seen = read(&files)?;
        Ok(Self { acceptor: acceptor(&files, &seen)?, files, seen: Some(seen), read_at: Instant::now() })
    }

    pub(crate) fn certificate_file(&self) -> &Path {
        &self.files[0]
    }

    /// With the latest pair of files that could be used. A renewal writes one and then the other.
    pub(super) fn acceptor(&mut self) -> TlsAcceptor {
        if self.read_at.elapsed() >= READ_EVERY {
            self.read_at = Instant::now();
            let now = read(&self.files);
            if now.as_ref().ok() != self.seen.as_ref() {
                self.seen = now.as_ref().ok().cloned();
                match now.and_then(|now| acceptor(&self.files, &now)) {
                    Ok(renewed) => {
                        self.acceptor = renewed;
                        tracing::info!("serving a new certificate");
                    }
                    Err(error) => tracing::warn!("still serving the earlier certificate: {error:#}"),
                }
            }
        }
        self.acceptor.clone()
    }
}
