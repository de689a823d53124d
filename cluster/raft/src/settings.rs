//! How a node is started, and what the others are told of it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a node does in its cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "NodeRole")]
pub enum Role {
    /// It votes, may lead, and hosts rooms.
    Voter,
    /// It hosts rooms.
    Worker,
    /// It only answers requests.
    Gateway,
}

/// What a node says of itself. It is kept in Raft's membership entries.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// The label that people know it by.
    pub name: String,
    /// What it is meant to do. A voter votes only once it has caught up.
    pub role: Role,
    /// Where its peers reach it; none if it takes no peers.
    pub address: Option<String>,
    /// The release that it runs.
    pub release: String,
    /// The latest rules that this release knows.
    pub(crate) version: u32,
    #[serde(with = "serde_bytes")]
    pub(crate) root_key_hash: [u8; 32],
}

/// Shows only the name, because openraft logs memberships.
impl fmt::Debug for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// How a node is started.
pub struct Settings {
    /// Its name; else the one that it last had, or `main`.
    pub name: Option<String>,
    /// Its role; else the one that it last had, or a voter's.
    pub role: Option<Role>,
    /// The hash of its operator's key, which every member then accepts.
    pub root_key_hash: [u8; 32],
    /// The unit of every timeout between nodes.
    pub heartbeat: Duration,
    /// None for a node that takes no peers.
    pub peering: Option<Peering>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { name: None, role: None, root_key_hash: [0; 32], heartbeat: Duration::from_millis(100), peering: None }
    }
}

impl Settings {
    pub(crate) fn member(&self, earlier: Option<&Member>) -> Member {
        Member {
            name: self.name.clone().or(earlier.map(|it| it.name.clone())).unwrap_or_else(|| "main".into()),
            role: self.role.or(earlier.map(|it| it.role)).unwrap_or(Role::Voter),
            address: self.peering.as_ref().map(|peering| peering.advertise.clone()),
            release: env!("CARGO_PKG_VERSION").into(),
            version: wardroom_state::VERSION,
            root_key_hash: self.root_key_hash,
        }
    }
}

/// How a node meets its peers.
pub struct Peering {
    /// Where it takes their connections.
    pub listener: std::net::TcpListener,
    /// The address that they should dial.
    pub advertise: String,
    /// What it proves itself with.
    pub secret: String,
    /// Another secret that it accepts from them, while one replaces the other.
    pub other_secret: Option<String>,
    /// Whom it asks for its cluster.
    pub seeds: Seeds,
}

/// Whom a node asks for its cluster.
#[derive(Clone, Debug, Default)]
pub enum Seeds {
    /// Nobody: with no data, it founds a cluster of one.
    #[default]
    None,
    /// The voters' addresses by name, its own among them. They found a cluster if none has any data.
    Peers(BTreeMap<String, String>),
    /// Addresses of members.
    Join(Vec<String>),
}
