//! Tools, as a network file declares them. Like the network, they are stored by field name.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The names of the built-in tools, which a file may not give to its own.
pub const BUILT_IN_TOOLS: [&str; 16] = [
    "answer_question",
    "ask_person",
    "call_staff",
    "cancel_task",
    "create_tasks",
    "delegate",
    "forget",
    "list_tasks",
    "read_artifact",
    "read_task",
    "remember",
    "save_artifact",
    "search_knowledge",
    "transfer",
    "update_task",
    "verdict",
];

impl crate::Network {
    /// The entry under `tools` that a tool's name belongs to, with its name.
    pub fn tool(&self, name: &str) -> Option<(&String, &ToolSettings)> {
        let is_part_of = |entry: &str| name.strip_prefix(entry).is_some_and(|rest| rest.starts_with("__"));
        self.tools.get_key_value(name).or_else(|| self.tools.iter().find(|(entry, _)| is_part_of(entry)))
    }
}

/// One entry under `tools`. An MCP server or a folder gives several tools, each named `ENTRY__NAME`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSettings {
    /// What runs it.
    pub source: ToolSource,
    /// When to use it.
    pub description: Option<String>,
    /// The JSON Schema of an HTTP tool's arguments; any object if absent.
    pub parameters: Option<Value>,
    /// What an agent needs to use it. The entry's name, unless the file says otherwise.
    pub capability: String,
    /// What a call does to the world. If absent, a stock tool knows its own, and any other is [`Effect::Once`].
    pub effect: Option<Effect>,
    /// Whether a person must allow each call.
    pub approval: Option<Approval>,
    /// How long a call may take, in milliseconds.
    pub timeout_ms: u64,
    /// How often a call is sent again after a passing fault, where its effect allows that.
    pub retries: u32,
}

/// What runs a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolSource {
    /// One HTTP request.
    Http {
        /// The method, in upper case.
        method: String,
        /// The address. Its path and query may hold `{{ NAME }}`, where an argument's value goes.
        url: String,
        /// Query parameters to add. A value may hold `{{ NAME }}`.
        query: BTreeMap<String, String>,
        /// Headers to add.
        headers: BTreeMap<String, Setting>,
    },
    /// An MCP server that the node starts, and speaks to over standard input and output.
    McpCommand {
        /// The program and its arguments.
        command: Vec<String>,
        /// Its whole environment.
        env: BTreeMap<String, Setting>,
    },
    /// An MCP server that speaks Streamable HTTP.
    McpUrl {
        /// Its address.
        url: String,
        /// Headers to add.
        headers: BTreeMap<String, Setting>,
    },
    /// An outside agent that speaks A2A.
    A2a {
        /// The address of its card, or the one that its card is found under.
        url: String,
        /// Where its calls go, whatever its card says.
        endpoint: Option<String>,
        /// Headers to add.
        headers: BTreeMap<String, Setting>,
    },
    /// The stock tool that reads web pages.
    Web {
        /// The hosts that it may reach: `name`, `name:port` or `*.name`, in lower case.
        allow: Vec<String>,
    },
    /// The stock tools that list, read and write the files in one folder.
    Files {
        /// The folder's absolute path on the node.
        folder: String,
        /// Whether they may write.
        write: bool,
    },
}

/// A header's or a variable's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    /// Written in the file.
    Text(String),
    /// Read by each node, and never stored.
    Secret {
        /// The secret's name.
        name: String,
        /// What stands before it, such as `Bearer `.
        prefix: String,
    },
}

/// What a call does to the world, and so whether it may be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Nothing.
    Read,
    /// The same, however often it is sent under one idempotency key.
    Idempotent,
    /// Something that must not happen twice.
    Once,
}

/// Who must allow a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    /// If not empty, only a key in one of these audiences, and never the one that asked.
    pub by: Vec<String>,
    /// How long the request stands, in milliseconds.
    pub expires_ms: Option<u64>,
}
