//! The OTLP exporter that the standard variables describe. With no endpoint, there is none.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;
use opentelemetry_http::{HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::tonic_types::transport::{Certificate, ClientTlsConfig, Identity};
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig, WithTonicConfig};
use reqwest::Url;

use super::queue::{Delivery, Queue};
use super::variable;

const TIMEOUT_DEFAULT_MS: usize = 10_000;
const QUEUE_DEFAULT: usize = 2048;
const NUMBER_MAX: usize = 10_000_000;

/// An HTTP client that notes why it failed.
#[derive(Debug)]
struct Noting(reqwest::blocking::Client, Arc<Delivery>);

#[async_trait::async_trait]
impl HttpClient for Noting {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let sent = self.0.send_bytes(request).await;
        // The outermost error would name the URL, whose query may hold a key.
        let cause = sent.as_ref().err().and_then(|error| anyhow::Chain::new(&**error).last()).map(ToString::to_string);
        *self.1.network_error.lock() = cause;
        sent
    }
}

/// A variable's name and value, as a number. The SDK would pass over one that is none, and send nothing on a zero.
fn number(given: Option<(String, String)>) -> anyhow::Result<Option<usize>> {
    let read = |(name, value): (String, String)| {
        let number = value.parse().ok().filter(|number| (1..=NUMBER_MAX).contains(number));
        number.with_context(|| format!("{name} is `{value}`; give a whole number from 1 to {NUMBER_MAX}, with no unit"))
    };
    given.map(read).transpose()
}

/// A setting for traces, or else the one for all signals, with its variable's name.
fn setting(name: &str) -> Option<(String, String)> {
    let names = [format!("OTEL_EXPORTER_OTLP_TRACES_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")];
    names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
}

/// The PEM files that the variables name: the authority to trust, and this node's certificate with its key.
struct Credentials {
    authority: Option<Vec<u8>>,
    identity: Option<(Vec<u8>, Vec<u8>)>,
}

impl Credentials {
    fn read() -> anyhow::Result<Self> {
        let file = |name| {
            let read = |(name, path)| {
                let pem = std::fs::read(&path).with_context(|| format!("cannot read {path}, which {name} names"))?;
                ensure!(
                    String::from_utf8_lossy(&pem).contains("-----BEGIN "),
                    "{path}, which {name} names, is not PEM"
                );
                Ok(pem)
            };
            setting(name).map(read).transpose()
        };
        let (certificate, key) = (file("CLIENT_CERTIFICATE")?, file("CLIENT_KEY")?);
        ensure!(
            certificate.is_some() == key.is_some(),
            "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY go together"
        );
        Ok(Self { authority: file("CERTIFICATE")?, identity: certificate.zip(key) })
    }

    fn for_grpc(self) -> ClientTlsConfig {
        let tls = match self.authority {
            Some(authority) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        self.identity
            .into_iter()
            .fold(tls, |tls, (certificate, key)| tls.identity(Identity::from_pem(certificate, key)))
    }

    fn for_http(self, is_local: bool, timeout: Duration) -> reqwest::Result<reqwest::blocking::Client> {
        let mut client = reqwest::blocking::Client::builder().timeout(timeout);
        if self.authority.is_none() && self.identity.is_none() {
            client = client.tls_backend_preconfigured(wardroom_models::tls_client());
        }
        if let Some(authority) = self.authority {
            client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(&authority)?);
        }
        if let Some((certificate, key)) = self.identity {
            client = client.identity(reqwest::Identity::from_pem(&[certificate, key].join(&b'\n'))?);
        }
        // The headers usually hold a key, which must go to the endpoint alone.
        client = client.redirect(reqwest::redirect::Policy::none());
        if is_local { client.no_proxy() } else { client }.build()
    }
}

pub(super) fn from_env(delivery: &Arc<Delivery>) -> anyhow::Result<Option<Queue>> {
    let endpoint = setting("ENDPOINT");
    let is_wanted = match variable("OTEL_TRACES_EXPORTER").map(|value| value.to_lowercase()).as_deref() {
        _ if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) => false,
        None => endpoint.is_some(),
        Some("none") => false,
        Some("otlp") => true,
        Some(other) => bail!("OTEL_TRACES_EXPORTER is `{other}`; give otlp or none"),
    };
    if !is_wanted {
        return Ok(None);
    }
    let timeout = Duration::from_millis(number(setting("TIMEOUT"))?.unwrap_or(TIMEOUT_DEFAULT_MS) as u64);
    let batching = |name: &str| number(variable(name).map(|value| (name.to_owned(), value)));
    let size = batching("OTEL_BSP_MAX_QUEUE_SIZE")?.unwrap_or(QUEUE_DEFAULT);
    batching("OTEL_BSP_MAX_EXPORT_BATCH_SIZE").and(batching("OTEL_BSP_SCHEDULE_DELAY"))?;
    let protocol = match setting("PROTOCOL").map(|(name, value)| (name, value.to_lowercase())) {
        None => Protocol::HttpBinary,
        Some((name, value)) => match &*value {
            "http/protobuf" => Protocol::HttpBinary,
            "http/json" => Protocol::HttpJson,
            "grpc" => Protocol::Grpc,
            _ => bail!("{name} is `{value}`; give http/protobuf, http/json or grpc"),
        },
    };
    let url = endpoint.map(|(name, value)| {
        let is_insecure = setting("INSECURE").is_some_and(|(_, value)| value.eq_ignore_ascii_case("true"));
        let scheme = match (protocol, is_insecure) {
            (Protocol::Grpc, true) if !value.contains("://") => "http://",
            (Protocol::Grpc, false) if !value.contains("://") => "https://",
            _ => "",
        };
        let url = Url::parse(&format!("{scheme}{value}")).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        // It is not quoted, since it may hold a password.
        let url = url.with_context(|| format!("{name} is not a URL such as http://collector:4318"))?;
        ensure!(url.password().is_none(), "{name} holds a password; give that in OTEL_EXPORTER_OTLP_HEADERS");
        Ok(url)
    });
    let (url, credentials, otlp) =
        (url.transpose()?, Credentials::read()?, opentelemetry_otlp::SpanExporter::builder());
    drop(crate::gateway::crypto().install_default());
    let otlp = match protocol {
        Protocol::Grpc if url.as_ref().is_some_and(|url| url.scheme() == "https") => {
            otlp.with_tonic().with_protocol(protocol).with_tls_config(credentials.for_grpc()).build()
        }
        Protocol::Grpc => otlp.with_tonic().with_protocol(protocol).build(),
        _ => {
            let is_local = url.as_ref().is_none_or(crate::host::local::is_this_machine);
            // A blocking client cannot be made on an async thread.
            let client = std::thread::spawn(move || credentials.for_http(is_local, timeout)).join();
            let client = client.map_err(|_| anyhow!("cannot start the collector's client"))?;
            let client = client.context("cannot use the certificates that OTEL_EXPORTER_OTLP_* name")?;
            otlp.with_http().with_protocol(protocol).with_http_client(Noting(client, Arc::clone(delivery))).build()
        }
    };
    Ok(Some(Queue::new(otlp.context("cannot use the OTEL_EXPORTER_OTLP_* settings")?, size, Arc::clone(delivery))))
}
