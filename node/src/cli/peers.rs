//! The flags of `up` that make a node part of a cluster.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use wardroom_raft::{Peering, Role, Seeds, Settings};

use crate::host::secret;

const SECRET: &str = "WARDROOM_CLUSTER_SECRET";
const OTHER_SECRET: &str = "WARDROOM_OTHER_CLUSTER_SECRET";
const SECRET_CHARS_MIN: usize = 16;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct Peers {
    /// The node's name, which no other member has [default: its last name, or main]
    #[arg(long, env = "WARDROOM_NODE", value_name = "NAME", value_parser = node_name)]
    node: Option<String>,
    /// Take other nodes' connections here; needs WARDROOM_CLUSTER_SECRET [default: its address in --peers]
    #[arg(long, env = "WARDROOM_PEER_LISTEN", value_name = "HOST:PORT", value_parser = address)]
    peer_listen: Option<String>,
    /// Form a cluster of these voters, this node among them; the addresses override stored ones
    #[arg(long, env = "WARDROOM_PEERS", value_name = "NAME=HOST:PORT,…", value_parser = peers, requires = "node", conflicts_with = "join")]
    peers: Option<BTreeMap<String, String>>,
    /// Join a cluster through the peer address of any of these members
    #[arg(long, env = "WARDROOM_JOIN", value_name = "HOST:PORT,…", value_delimiter = ',', value_parser = address, requires_all = ["node", "peer_listen"])]
    join: Vec<String>,
    /// What the node does there [default: its last role, or voter]
    #[arg(long, env = "WARDROOM_ROLE")]
    role: Option<RoleName>,
    /// The address that other nodes reach it at [default: its address in --peers, else --peer-listen]
    #[arg(long, env = "WARDROOM_ADVERTISE", value_name = "HOST:PORT", value_parser = address)]
    advertise: Option<String>,
    /// How often nodes call each other; one that misses 12 is taken for dead. Give all nodes the same
    #[arg(long, env = "WARDROOM_HEARTBEAT", value_name = "TIME", default_value = "100ms", value_parser = heartbeat)]
    heartbeat: Duration,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum RoleName {
    /// Votes, may lead, and hosts rooms
    Voter,
    /// Hosts rooms
    Worker,
    /// Only answers requests
    Gateway,
}

fn node_name(name: &str) -> Result<String, &'static str> {
    let plain = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'));
    let valid = plain && name.len() <= 253 && name.chars().any(char::is_alphanumeric);
    valid.then(|| name.to_owned()).ok_or("a node's name is 1 to 253 letters, digits, dashes, underscores and dots")
}

fn address(text: &str) -> Result<String, String> {
    let text = text.trim();
    let is_host = |host: &str| {
        let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'));
        (1..=253).contains(&host.len()) && (is_name || text.parse::<std::net::SocketAddr>().is_ok())
    };
    match text.rsplit_once(':') {
        Some((host, port)) if is_host(host) && port.parse::<u16>().is_ok() => Ok(text.to_owned()),
        _ if text.contains("://") => {
            Err(format!("`{text}` is a URL; a peer address is HOST:PORT, as in --peer-listen"))
        }
        _ => Err(format!("`{text}` is not HOST:PORT, such as 10.0.0.5:7701, db-1.internal:7701 or [::1]:7701")),
    }
}

fn peers(list: &str) -> Result<BTreeMap<String, String>, String> {
    let mut peers = BTreeMap::new();
    for peer in list.split(',').map(str::trim).filter(|peer| !peer.is_empty()) {
        let (name, at) = peer.split_once('=').ok_or_else(|| format!("`{peer}` is not NAME=HOST:PORT"))?;
        let (name, at) = (node_name(name.trim())?, address(at)?);
        if let Some((other, _)) = peers.iter().find(|(other, address)| **other == name || **address == at) {
            return Err(format!("`{peer}` repeats the name or the address of `{other}`"));
        }
        peers.insert(name, at);
    }
    Ok(peers)
}

fn heartbeat(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse::<jiff::SignedDuration>().ok().and_then(|time| Duration::try_from(time).ok());
    time.filter(|time| (20..=500).contains(&time.as_millis())).ok_or("give a time from 20ms to 500ms")
}

fn cluster_secret(variable: &str) -> anyhow::Result<Option<String>> {
    let secret = secret::from_env(variable)?;
    ensure!(
        secret.as_ref().is_none_or(|secret| secret.chars().count() >= SECRET_CHARS_MIN),
        "{variable} must be at least {SECRET_CHARS_MIN} characters; `openssl rand -hex 32` makes a good one"
    );
    Ok(secret)
}

impl Peers {
    pub(super) fn settings(self) -> anyhow::Result<Settings> {
        let Self { node: name, peer_listen, peers, join, role, advertise, heartbeat } = self;
        let listed = peers.as_ref().zip(name.as_ref()).map(|(peers, name)| {
            ensure!(role.is_none_or(|role| role == RoleName::Voter), "--peers lists voters; other roles use --join");
            peers.get(name).cloned().with_context(|| format!("--peers must list this node too, as {name}=HOST:PORT"))
        });
        let listed = listed.transpose()?;
        let role = role.or(listed.as_ref().map(|_| RoleName::Voter)).map(|role| match role {
            RoleName::Voter => Role::Voter,
            RoleName::Worker => Role::Worker,
            RoleName::Gateway => Role::Gateway,
        });
        let settings = Settings { name, role, heartbeat, ..Settings::default() };
        let Some(listen) = peer_listen.or(listed.clone()) else {
            ensure!(advertise.is_none(), "--advertise needs --peer-listen");
            return Ok(settings);
        };
        let missing = || format!("a node with peers needs {SECRET} or {SECRET}_FILE, the same on every node");
        let (secret, other_secret) = (cluster_secret(SECRET)?.with_context(missing)?, cluster_secret(OTHER_SECRET)?);
        let listener = TcpListener::bind(&listen)
            .with_context(|| format!("cannot listen for peers on {listen} (choose another with --peer-listen)"))?;
        let bound = listener.local_addr()?;
        let advertise =
            advertise.or(listed).unwrap_or_else(|| if listen.ends_with(":0") { bound.to_string() } else { listen });
        ensure!(
            !advertise.parse::<std::net::SocketAddr>().is_ok_and(|it| it.ip().is_unspecified()),
            "other nodes cannot dial {advertise}; say where they reach this one, with --advertise HOST:PORT"
        );
        let seeds = peers.map_or(if join.is_empty() { Seeds::None } else { Seeds::Join(join) }, Seeds::Peers);
        Ok(Settings { peering: Some(Peering { listener, advertise, secret, other_secret, seeds }), ..settings })
    }
}
