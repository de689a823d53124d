//! `campaigns`: the rules that protect subscribers, and who lets a campaign go out.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Settings;
use crate::export::{self, duration, hours_keys};
use crate::file::{Field, Keys, read_expiry_ms, read_hours};
use crate::{Area, Diary, Hours, NoFiles, load};

/// The most messages that a cap may allow. So many of each subscriber's latest are remembered.
pub const CAP_MAX: u32 = 100;
const HOUR_MS: u64 = 60 * 60 * 1000;

/// The settings of `campaigns`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Campaigns {
    /// When nothing is sent, by the clock of a subscriber's room.
    pub quiet_hours: Option<Hours>,
    /// The most that one person is sent.
    pub cap: Option<Cap>,
    /// None if a campaign needs no approval. Otherwise the audiences that may give it, or any member if that is empty.
    pub approvers: Option<Vec<String>>,
}

impl Default for Campaigns {
    fn default() -> Self {
        Self { quiet_hours: None, cap: None, approvers: Some(Vec::new()) }
    }
}

/// The most messages in any period of a length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cap {
    /// How many.
    pub messages: u32,
    /// In what time.
    pub per_ms: u64,
}

impl Settings for Campaigns {
    const CAPABILITIES: &[&str] = &["campaigns.subscribe"];
    const EVENTS: &[&str] =
        &["campaign.changed", "campaign.message", "inbox.message", "subscription.created", "subscription.ended"];

    fn has_hours(&self) -> bool {
        self.quiet_hours.is_some()
    }

    fn read(keys: &mut Keys) -> Option<Self> {
        Some(Self {
            quiet_hours: keys.read("quiet_hours", read_quiet_hours),
            cap: keys.read("cap", read_cap),
            approvers: keys.read("approval", read_approvers).unwrap_or(Self::default().approvers),
        })
    }

    fn export(&self) -> export::Keys {
        let approval = match self.approvers.as_deref() {
            None => Some(false.into()),
            Some([]) => None,
            Some(by) => Some(json!({ "by": by })),
        };
        export::Keys::default()
            .with("quiet_hours", self.quiet_hours.as_ref().map(hours_keys))
            .with("cap", self.cap.map(|cap| json!({ "messages": cap.messages, "per": duration(cap.per_ms) })))
            .even_if_empty("approval", approval)
    }
}

fn read_quiet_hours(field: &Field) -> Option<Hours> {
    let hours = read_hours(field)?;
    match Diary::weekly(&hours, "UTC").opening(0) {
        opening if opening.is_open && opening.until_ms.is_none() => field.refuse("leaves no time at which to send"),
        _ => Some(hours),
    }
}

fn read_cap(field: &Field) -> Option<Cap> {
    let (mut keys, purpose) = (field.keys()?, "write it as `cap: {messages: 3, per: 7d}`");
    let messages = keys.require("messages", purpose).and_then(|it| it.whole_number_in(1..=CAP_MAX));
    let per_ms = keys.require("per", purpose).and_then(|it| match it.node.text().as_deref() {
        Some("hour") => Some(HOUR_MS),
        Some("day") => Some(24 * HOUR_MS),
        Some("week") => Some(7 * 24 * HOUR_MS),
        _ => read_expiry_ms(&it),
    });
    keys.finish();
    Some(Cap { messages: messages?, per_ms: per_ms? })
}

fn read_approvers(field: &Field) -> Option<Option<Vec<String>>> {
    if field.node.list().is_some() {
        return field.refuse("must be true, false, or `{by: [manager]}`");
    }
    if field.node.entries().is_none() {
        return Some(field.flag()?.then(Vec::new));
    }
    let mut keys = field.keys()?;
    let by = keys.words("by");
    keys.finish();
    Some(Some(by))
}

impl Campaigns {
    /// When the quiet hours end, if it is within them in this time zone.
    pub fn quiet_until(&self, zone: &str, now_ms: u64) -> Option<u64> {
        let diary = Diary::weekly(self.quiet_hours.as_ref()?, zone);
        diary.is_open(now_ms).then(|| diary.opening(now_ms).until_ms)?
    }
}

/// Reads the area of a campaign's audience, by the rules of a network file.
pub fn read_area(area: &Value) -> Result<Area, String> {
    let loaded = load(json!({ "network": "a", "area": area }).to_string().as_bytes(), &NoFiles);
    let plain = |errors: crate::FileErrors| errors.messages().join("; ").replace("line 1: ", "");
    loaded.map_err(plain)?.network.area.ok_or_else(|| "`area` covers nothing".into())
}
