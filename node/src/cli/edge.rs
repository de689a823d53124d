//! The flags of `up` that say who may reach the gateway, and how.

use std::net::IpAddr;
use std::path::PathBuf;

use axum::http::HeaderValue;
use clap::Args;
use ipnet::IpNet;
use reqwest::Url;
use wardroom_state::{Period, RequestRate};

use crate::gateway::{self, Sources, Tiles, Tls};

#[derive(Args)]
#[command(next_help_heading = "Gateway")]
pub(super) struct Edge {
    /// Speak only HTTPS, with this PEM certificate and its chain; it is read again when it changes
    #[arg(long, env = "WARDROOM_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's private key, in PEM
    #[arg(long, env = "WARDROOM_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Take requests only from these addresses and ranges; list loopback too, for local commands [default: all]
    #[arg(long, env = "WARDROOM_ALLOW", value_name = "CIDR,…", value_delimiter = ',', value_parser = range)]
    allow: Vec<IpNet>,
    /// Believe X-Forwarded-For from these addresses and ranges
    #[arg(long, env = "WARDROOM_TRUSTED_PROXIES", value_name = "CIDR,…", value_delimiter = ',', value_parser = range)]
    trusted_proxies: Vec<IpNet>,
    /// Let web pages of these origins call the API, or with * those of any
    #[arg(long, env = "WARDROOM_CORS_ORIGINS", value_name = "ORIGIN,…", value_delimiter = ',', value_parser = origin)]
    cors_origins: Vec<HeaderValue>,
    /// The most requests that this node takes from each key but an operator's: 100/second, 600/minute
    #[arg(long, env = "WARDROOM_KEY_RATE", value_name = "N/PER", value_parser = rate)]
    pub(super) key_rate: Option<RequestRate>,
    /// Have the console draw its map over these tiles: https://tiles.example/{z}/{x}/{y}.png
    #[arg(long, env = "WARDROOM_MAP_TILES", value_name = "URL", value_parser = tiles)]
    map_tiles: Option<Tiles>,
    /// The credit that those tiles' licence asks for
    #[arg(long, env = "WARDROOM_MAP_ATTRIBUTION", value_name = "TEXT", requires = "map_tiles")]
    map_attribution: Option<String>,
}

impl Edge {
    pub(super) fn settings(self, requests_max: usize) -> anyhow::Result<gateway::Settings> {
        let tls = self.tls_cert.zip(self.tls_key).map(|(certificate, key)| Tls::load(certificate, key)).transpose()?;
        let sources = Sources { allowed: self.allow, proxies: self.trusted_proxies };
        let tiles = self.map_tiles.map(|tiles| Tiles { attribution: self.map_attribution, ..tiles });
        Ok(gateway::Settings { tls, sources, cors_origins: self.cors_origins, requests_max, tiles })
    }
}

fn range(text: &str) -> Result<IpNet, String> {
    let text = text.trim();
    let range = text.parse().or_else(|_| text.parse().map(|address: IpAddr| IpNet::from(address.to_canonical())));
    let range =
        range.map_err(|_| format!("`{text}` is not an address or a range, such as 192.0.2.7, 10.0.0.0/8 or ::1"))?;
    if range.addr() != range.addr().to_canonical() {
        return Err(format!("write `{text}` as a range of IPv4, which is how such clients are seen"));
    }
    // Either of two things may have been meant, and one lets in far more than the other.
    let whole = range.trunc();
    (range == whole)
        .then_some(range)
        .ok_or_else(|| format!("`{text}` is neither {} alone nor the range {whole}", range.addr()))
}

fn tiles(text: &str) -> Result<Tiles, String> {
    let text = text.trim();
    let is_plain = |host: &str| host.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty());
    let url = url.filter(|url| url.host_str().is_some_and(is_plain));
    let url = url.ok_or("write an http or https URL with one plain host; in place of {s}, name one of its servers")?;
    match ["{z}", "{x}", "{y}"].into_iter().find(|part| !text.contains(part)) {
        Some(part) => Err(format!("the URL has no {part}")),
        None => Ok(Tiles { url: text.to_owned(), origin: url.origin().ascii_serialization(), attribution: None }),
    }
}

fn origin(text: &str) -> Result<HeaderValue, String> {
    let text = text.trim();
    let is_origin = |url: &Url| {
        url.host_str().is_some_and(|host| !host.contains('*'))
            && (matches!(url.path(), "" | "/")
                && url.query().is_none()
                && url.fragment().is_none()
                && url.username().is_empty())
    };
    let origin = match Url::parse(text).ok().filter(is_origin) {
        Some(url) => format!("{}://{}", url.scheme(), url.authority()),
        None if text == "*" => text.to_owned(),
        None => {
            return Err(format!(
                "`{text}` is not an origin such as https://shop.example, with no path and no wildcard"
            ));
        }
    };
    origin.try_into().map_err(|_| format!("`{text}` cannot go in a header"))
}

pub(super) fn rate(text: &str) -> Result<RequestRate, &'static str> {
    const FORM: &str = "write a number above 0, then /second, /minute or /hour";
    let (requests, per) = text.split_once('/').ok_or(FORM)?;
    let per = match &*per.trim().to_lowercase() {
        "s" | "sec" | "second" => Period::Second,
        "m" | "min" | "minute" => Period::Minute,
        "h" | "hour" => Period::Hour,
        _ => return Err(FORM),
    };
    Ok(RequestRate { requests: requests.trim().parse().map_err(|_| FORM)?, per })
}
