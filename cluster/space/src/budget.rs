//! Limits on tokens, and what tokens cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most tokens that may be spent in a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// Prompts and replies together.
    pub tokens: u64,
    /// When it starts afresh.
    #[serde(default)]
    pub per: Per,
}

/// A budget's period. Hours, days and months are those of the calendar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    /// On the hour.
    Hour,
    /// At midnight.
    Day,
    /// On the first of the month.
    Month,
    /// Never.
    #[default]
    Total,
}

/// What a million tokens cost, in whatever currency the network counts in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    /// In prompts.
    pub input: f64,
    /// In replies.
    pub output: f64,
}
