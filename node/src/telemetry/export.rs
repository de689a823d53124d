//! The OTLP exporter that the standard variables describe. With no endpoint, there is none.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use opentelemetry_otlp::tonic_types::transport::{Certificate, ClientTlsConfig, Identity};
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use parking_lot::Mutex;
use reqwest::Url;
use wardroom_telemetry::metrics::METRICS;

use super::variable;

const TIMEOUT_DEFAULT_MS: u64 = 10_000;

/// Why the last export failed, if it did.
#[derive(Debug, Default)]
pub(crate) struct Delivery(Mutex<Option<String>>);

impl Delivery {
    pub(crate) fn fault(&self) -> Option<String> {
        self.0.lock().clone()
    }
}

/// Says when exports begin to fail and when they work again, which the SDK keeps to itself.
#[derive(Debug)]
pub(super) struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    delivery: Arc<Delivery>,
}

impl Exporter {
    pub(super) fn delivery(&self) -> Arc<Delivery> {
        Arc::clone(&self.delivery)
    }
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let exported = self.otlp.export(batch).await;
        let fault = exported.as_ref().err().map(ToString::to_string);
        METRICS.export_failures.inc_by(fault.is_some().into());
        let last = std::mem::replace(&mut *self.delivery.0.lock(), fault.clone());
        match (last, fault) {
            (None, Some(cause)) => {
                tracing::warn!(cause, "the collector does not take spans; they are dropped until it does")
            }
            (Some(_), None) => tracing::info!("the collector takes spans again"),
            _ => {}
        }
        exported
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.otlp.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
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
            let read =
                |(name, path)| std::fs::read(&path).with_context(|| format!("cannot read {path}, which {name} names"));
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

    fn for_http(self, is_local: bool) -> reqwest::Result<reqwest::blocking::Client> {
        let timeout = setting("TIMEOUT").and_then(|(_, ms)| ms.parse().ok()).unwrap_or(TIMEOUT_DEFAULT_MS);
        let mut client = reqwest::blocking::Client::builder().timeout(Duration::from_millis(timeout));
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

pub(super) fn from_env() -> anyhow::Result<Option<Exporter>> {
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
            let is_local = url.is_none_or(|url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")));
            // A blocking client cannot be made on an async thread.
            let client = std::thread::spawn(move || credentials.for_http(is_local)).join();
            let client = client.map_err(|_| anyhow!("cannot start the collector's client"))?;
            let client = client.context("cannot use the certificates that OTEL_EXPORTER_OTLP_* name")?;
            otlp.with_http().with_protocol(protocol).with_http_client(client).build()
        }
    };
    Ok(Some(Exporter { otlp: otlp.context("cannot use the OTEL_EXPORTER_OTLP_* settings")?, delivery: Arc::default() }))
}
