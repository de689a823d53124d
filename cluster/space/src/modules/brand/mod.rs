//! `brand`: how a network looks to the public, and what its visitors may use.

mod logo;

use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

pub use self::logo::Logo;
use super::{Module, Settings};
use crate::export::{self, duration};
use crate::file::{Field, Keys, read_budget, read_expiry_ms};
use crate::{Budget, Level, Network, Per};

/// The settings of `brand`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Brand {
    /// What visitors see, if not the network's name.
    pub name: Option<String>,
    /// The page's first words.
    pub greeting: Option<String>,
    /// Its picture.
    pub logo: Option<Logo>,
    /// The colour of its buttons and heading, as `#rrggbb`.
    pub primary: Option<String>,
    /// The colour of its page.
    pub background: Option<String>,
    /// The host name under which a node's first page is this network's chat.
    pub host: Option<String>,
    /// The sites that may embed that, each as a browser spells its origin.
    pub origins: Vec<String>,
    /// The limits on visitors.
    pub visitors: Visitors,
}

/// What people with no key may use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Visitors {
    /// Each one's tokens.
    pub budget: Budget,
    /// The tokens of them all.
    pub total_budget: Budget,
    /// Each one's requests in a minute.
    pub requests_per_minute: u32,
    /// How many may arrive in an hour.
    pub per_hour: u32,
    /// How many of those may come from one address.
    pub per_address: u32,
    /// How long a session works.
    pub lasts_ms: u64,
    /// A ceiling on what agents may do for them.
    pub capabilities: Option<Vec<String>>,
}

impl Default for Visitors {
    fn default() -> Self {
        Self {
            budget: Budget { tokens: 100_000, per: Per::Day },
            total_budget: Budget { tokens: 2_000_000, per: Per::Day },
            requests_per_minute: 60,
            per_hour: 3000,
            per_address: 60,
            lasts_ms: 180 * 24 * 60 * 60 * 1000,
            capabilities: None,
        }
    }
}

impl Settings for Brand {
    fn read(keys: &mut Keys) -> Option<Self> {
        let spelling = if keys.has("colors") && !keys.has("colours") { "colors" } else { "colours" };
        let [primary, background] = keys.read(spelling, read_colours).unwrap_or_default();
        Some(Self {
            name: keys.read("name", Field::label),
            greeting: keys.read("greeting", Field::label),
            logo: keys.read("logo", Logo::read),
            primary,
            background,
            host: keys.read("host", read_host),
            origins: keys.read("origins", |list| Some(list.list_of(read_origin))).unwrap_or_default(),
            visitors: keys.read("visitors", read_visitors).unwrap_or_default(),
        })
    }

    fn export(&self) -> export::Keys {
        let (keys, own, usual) = (export::Keys::default, &self.visitors, Visitors::default());
        let visitors = keys()
            .unless("budget", json!(own.budget), json!(usual.budget))
            .unless("total_budget", json!(own.total_budget), json!(usual.total_budget))
            .unless("requests_per_minute", own.requests_per_minute, usual.requests_per_minute)
            .unless("per_hour", own.per_hour, usual.per_hour)
            .unless("per_address", own.per_address, usual.per_address)
            .unless("lasts", duration(own.lasts_ms), duration(usual.lasts_ms))
            .even_if_empty("capabilities", own.capabilities.clone().map(Into::into));
        keys()
            .with("name", self.name.as_deref())
            .with("greeting", self.greeting.as_deref())
            .with(
                "colours",
                keys().with("primary", self.primary.as_deref()).with("background", self.background.as_deref()),
            )
            .with("host", self.host.as_deref())
            .with("origins", self.origins.clone())
            .with("visitors", visitors)
            .with("logo", self.logo.as_ref().map(Logo::data_url))
    }

    fn review(&self, _: &Network, level: Level) -> Option<String> {
        misplaced(level)
    }
}

pub(super) fn misplaced(level: Level) -> Option<String> {
    (level != Level::Network)
        .then(|| "is for a whole network, so it goes in the `modules` at the top of the file".into())
}

impl Network {
    /// The host name that it claims.
    pub fn host(&self) -> Option<&str> {
        Brand::within(self.settings.modules.get(Brand::NAME)?.as_deref()?)?.host.as_deref()
    }
}

fn read_colours(field: &Field) -> Option<[Option<String>; 2]> {
    let read = |field: &Field| {
        let digits = field.word()?.trim_start_matches('#').to_lowercase();
        match digits.len() {
            _ if !digits.bytes().all(|it| it.is_ascii_hexdigit()) => None,
            3 => Some(format!("#{}", digits.chars().flat_map(|it| [it; 2]).collect::<String>())),
            6 => Some(format!("#{digits}")),
            _ => None,
        }
        .or_else(|| field.refuse("must be a colour in hexadecimal, such as \"#0b6e4f\""))
    };
    let mut keys = field.keys()?;
    let colours = ["primary", "background"].map(|key| keys.read(key, read));
    keys.finish();
    Some(colours)
}

/// A URL that has nothing after its host and port, and nothing there that could end a header's clause.
fn bare(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let is_plain = url.host_str()?.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._[]:".contains(&it));
    (is_plain && url.as_str() == format!("{}/", url.origin().ascii_serialization())).then_some(url)
}

fn read_host(field: &Field) -> Option<String> {
    let word = field.word()?;
    let url = bare(&format!("http://{word}")).filter(|_| !word.contains([':', '/']));
    let domain = url.and_then(|url| Some(url.domain()?.trim_end_matches('.').to_owned()));
    domain.or_else(|| field.refuse("must be a host name alone, such as chat.shop.example, with no scheme or port"))
}

fn read_origin(field: &Field) -> Option<String> {
    let origin = bare(&field.word()?).map(|url| url.origin().ascii_serialization());
    origin.or_else(|| field.refuse("must list origins such as https://shop.example, with no path or wildcard"))
}

fn read_visitors(field: &Field) -> Option<Visitors> {
    let (mut keys, usual) = (field.keys()?, Visitors::default());
    let count = |field: &Field| field.whole_number_in(1..=10_000_000);
    let visitors = Visitors {
        budget: keys.read("budget", read_budget).unwrap_or(usual.budget),
        total_budget: keys.read("total_budget", read_budget).unwrap_or(usual.total_budget),
        requests_per_minute: keys.read("requests_per_minute", count).unwrap_or(usual.requests_per_minute),
        per_hour: keys.read("per_hour", count).unwrap_or(usual.per_hour),
        per_address: keys.read("per_address", count).unwrap_or(usual.per_address),
        lasts_ms: keys.read("lasts", read_expiry_ms).unwrap_or(usual.lasts_ms),
        // An empty ceiling allows nothing, so a blank one must not be read as absent.
        capabilities: keys.take_unchecked("capabilities").map(|list| match list.node.is_null() {
            true => Vec::new(),
            false => list.list_of(Field::word),
        }),
    };
    keys.finish();
    Some(visitors)
}
