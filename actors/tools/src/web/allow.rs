//! Which addresses the web tool may reach.
//!
//! A host that the operator spelled out is trusted wherever it is. A wildcard covers names that the operator never saw,
//! whose owners can point them anywhere, so those must resolve to public addresses. That check is the client's own
//! resolver, so no second look-up can give a different answer.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// The IPv4 blocks that are not the public internet, with the lengths of their prefixes.
const SPECIAL_V4: [([u8; 4], u32); 14] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

pub(crate) struct AllowList {
    rules: Vec<Rule>,
    /// As the operator wrote it, for the model to read.
    pub(super) written: String,
}

struct Rule {
    host: Host,
    wildcard: bool,
    port: Option<u16>,
}

/// How a host came to be allowed. The greater gives more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Allowed {
    ByWildcard,
    ByName,
}

impl AllowList {
    pub(crate) fn new(allow: &[String]) -> Result<Self, String> {
        let rule = |text: &String| Rule::new(text).ok_or(format!("`{text}` is not `name`, `name:port` or `*.name`"));
        Ok(Self { rules: allow.iter().map(rule).collect::<Result<_, _>>()?, written: allow.join(", ") })
    }

    pub(crate) fn admit(&self, url: &Url) -> Result<Allowed, String> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err("the address must start with http:// or https://".into());
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err("the address may not hold a user name or a password".into());
        }
        self.rules.iter().filter_map(|rule| rule.admit(url)).max().ok_or_else(|| {
            format!("`{}` is not among the hosts that this tool may reach: {}", url.authority(), self.written)
        })
    }
}

impl Rule {
    fn new(text: &str) -> Option<Self> {
        let (text, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (text, None),
        };
        let beneath = text.strip_prefix("*.");
        Some(Self { host: Host::parse(beneath.unwrap_or(text)).ok()?, wildcard: beneath.is_some(), port })
    }

    fn admit(&self, url: &Url) -> Option<Allowed> {
        let port = if self.port.is_some() { url.port_or_known_default() } else { url.port() };
        match (url.host().filter(|_| port == self.port)?, &self.host) {
            (Host::Domain(name), Host::Domain(parent)) if self.wildcard => {
                let label = name.strip_suffix(parent.as_str())?.strip_suffix('.')?;
                (!label.is_empty()).then_some(Allowed::ByWildcard)
            }
            (host, named) => (!self.wildcard && host == *named).then_some(Allowed::ByName),
        }
    }
}

/// A resolver that refuses a name if any of its addresses is not public.
pub(super) struct PublicOnly;

#[derive(Debug, thiserror::Error)]
#[error("`{0}` has an address that is not public, so a wildcard does not allow it")]
pub(super) struct NotPublic(String);

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if !addresses.iter().all(|address| is_public(address.ip())) {
                return Err(NotPublic(name.as_str().to_owned()).into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

pub(crate) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address.to_bits()),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(bits: u32) -> bool {
    !SPECIAL_V4.iter().any(|&(block, prefix)| (bits ^ Ipv4Addr::from(block).to_bits()) >> (32 - prefix) == 0)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let v4 = |high: u16, low: u16| is_public_v4(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address that they carry.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => v4(high, low),
        // Teredo and other protocol blocks, and those for documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}
