//! The HTTP client that every outgoing call starts from.
//!
//! It trusts the system's certificate authorities, so a private one works with no setting. They are read once, at the
//! process's first TLS handshake: a node that speaks only plain HTTP never reads them, and needs none installed.

use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

/// Long enough for a slow link to lose a few packets, short enough to report a dead address promptly.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

static TLS: LazyLock<ClientConfig> = LazyLock::new(|| tls(Vec::new()));

fn tls(known: Vec<CertificateDer<'static>>) -> ClientConfig {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is small and needs only a C compiler")]
    let provider = Arc::new(crypto::ring::default_provider());
    let roots = SystemRoots { provider: provider.clone(), verifier: OnceLock::new(), known };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring supports the default TLS versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(roots))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    config
}

/// The TLS settings of [`http_client`], for a client of another kind.
pub fn tls_client() -> ClientConfig {
    TLS.clone()
}

/// The host and port of a URL.
pub fn host_and_port(url: &str) -> Option<(String, u16)> {
    let url = reqwest::Url::parse(url).ok()?;
    Some((url.host_str()?.trim_matches(['[', ']']).to_owned(), url.port_or_known_default()?))
}

/// Starts an HTTP client that trusts the system's certificate authorities and has a connect timeout.
///
/// Its TLS is already configured, so the builder's own TLS options have no effect.
pub fn http_client() -> reqwest::ClientBuilder {
    client(tls_client())
}

/// The same, but it also trusts a server that holds one of these very certificates, under any name.
pub fn http_client_trusting(certificates: Vec<CertificateDer<'static>>) -> reqwest::ClientBuilder {
    client(tls(certificates))
}

fn client(tls: ClientConfig) -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("wardroom/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
}

/// The platform's verifier, made when a certificate first needs it.
#[derive(Debug)]
struct SystemRoots {
    provider: Arc<CryptoProvider>,
    verifier: OnceLock<Verifier>,
    known: Vec<CertificateDer<'static>>,
}

impl SystemRoots {
    /// A failure is not remembered, so installing the certificates mends a running node.
    fn verifier(&self) -> Result<&Verifier, Error> {
        if let Some(verifier) = self.verifier.get() {
            return Ok(verifier);
        }
        let verifier = Verifier::new(self.provider.clone()).map_err(|error| match error {
            Error::General(cause) => Error::General(format!("{cause}; install them, or set SSL_CERT_FILE")),
            other => other,
        })?;
        Ok(self.verifier.get_or_init(|| verifier))
    }
}

impl ServerCertVerifier for SystemRoots {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.known.iter().any(|known| known == certificate) {
            return Ok(ServerCertVerified::assertion());
        }
        self.verifier()?.verify_server_cert(certificate, intermediates, name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
