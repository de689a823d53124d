//! The gateway's certificate. Its files are watched, so a renewal needs no restart.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::host::local;
use crate::service::{Served, Site, Verdict};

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
    pair: Pair,
}

/// A certificate and its key, ready to serve.
struct Pair {
    acceptor: TlsAcceptor,
    certificate: CertificateDer<'static>,
    served: Served,
}

fn read(files: &[PathBuf; 2]) -> anyhow::Result<[Vec<u8>; 2]> {
    let read = |file: &PathBuf| std::fs::read(file).with_context(|| format!("cannot read {}", file.display()));
    Ok([read(&files[0])?, read(&files[1])?])
}

impl Pair {
    fn new(files: &[PathBuf; 2], [chain, key]: &[Vec<u8>; 2]) -> anyhow::Result<Self> {
        let [chain_file, key_file] = files.each_ref().map(|file| file.display());
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>().unwrap_or_default();
        let no_certificate = || format!("{chain_file} holds no certificate in PEM (BEGIN CERTIFICATE)");
        let certificate = chain.first().cloned().with_context(no_certificate)?;
        let (_, parsed) = x509_parser::parse_x509_certificate(&certificate).ok().with_context(no_certificate)?;
        let times = [parsed.validity.not_before, parsed.validity.not_after];
        let [valid_from, expires] = times.map(|it| Timestamp::from_second(it.timestamp()).unwrap_or(Timestamp::MAX));

        let key = PrivateKeyDer::from_pem_slice(key).ok();
        let key =
            key.with_context(|| format!("{key_file} holds no private key in PEM, or has it under a passphrase"))?;
        let config = ServerConfig::builder_with_provider(Arc::new(crypto())).with_safe_default_protocol_versions()?;
        let mut config = config.with_no_client_auth().with_single_cert(chain, key).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                anyhow!("{key_file} is not the key of the first certificate in {chain_file}")
            }
            rustls::Error::General(_) => {
                anyhow!("{key_file} is not a key of RSA (2048 bits or more), P-256, P-384 or Ed25519")
            }
            other => anyhow!("cannot use {chain_file} with {key_file}: {other}"),
        })?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self { acceptor: Arc::new(config).into(), certificate, served: Served { valid_from, expires, stuck: None } })
    }
}

impl Tls {
    pub(crate) fn load(certificate: PathBuf, key: PathBuf) -> anyhow::Result<Self> {
        let files = [certificate, key];
        let seen = read(&files)?;
        Ok(Self { pair: Pair::new(&files, &seen)?, files, seen: Some(seen) })
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.pair.acceptor.clone()
    }

    /// Tells the node's own checks, and commands on its machine, what is served.
    pub(crate) fn publish(&self, site: &Site) {
        let finding = self.pair.served.finding(Timestamp::now());
        if finding.status != Verdict::Ok {
            tracing::warn!("{}", finding.detail);
        }
        *site.certificate.lock() = Some(self.pair.served.clone());
        if let Err(error) = local::record_certificate(&site.data, &self.pair.certificate) {
            tracing::warn!(%error, "cannot save the certificate, so local commands may not trust this node");
        }
    }

    /// Takes up the files if they have changed and make a pair. A renewal writes one and then the other.
    pub(super) fn refresh(&mut self, site: &Site) {
        let now = read(&self.files);
        if now.as_ref().ok() == self.seen.as_ref() {
            return;
        }
        self.seen = now.as_ref().ok().cloned();
        match now.and_then(|now| Pair::new(&self.files, &now)) {
            Ok(renewed) => {
                self.pair = renewed;
                tracing::info!("serving a new certificate");
            }
            Err(error) => self.pair.served.stuck = Some(format!("{error:#}")),
        }
        self.publish(site);
    }
}
