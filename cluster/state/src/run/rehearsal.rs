//! A rehearsal is a run that changes nothing outside: its tools' effects are withheld, and the feed does not tell of it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How a run and all that comes of it treat their tools.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rehearsal {
    /// What stands in for some tools, by their names.
    pub stubs: BTreeMap<String, Stub>,
    /// Whether other tools with effects are really called.
    pub live: bool,
}

/// What a tool is taken to have done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stub {
    /// It returned this.
    Result(Value),
    /// It failed, and would again.
    Error(String),
}
