//! `doctor` and `health`: what is wrong with a node, as seen from outside it and by each member, and how to mend that.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use reqwest::Method;
use serde_json::json;

use super::Output;
use super::client::{self, Client};
use super::output::{count, indent};
use crate::host::{local, secret};
use crate::service::{CLOCK_SKEW_MAX_MS, Checkup, Disk, Finding, KEEP_TIME, Verdict};

/// Longer than a node waits for a quorum.
const CHECKUP_WITHIN: Duration = Duration::from_secs(30);

#[derive(Args)]
pub(super) struct Health {
    /// Ask whether it can serve writes, and not only whether it lives
    #[arg(long)]
    ready: bool,
}

impl Health {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let reply = Client::keyless(None)?.probe(if self.ready { "readyz" } else { "healthz" }).await?;
        out.show(&reply, || super::output::plain(&reply["status"]));
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Doctor {
    /// The data folder of a node on this machine [default: the local node's]
    #[arg(long, env = "WARDROOM_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The address that it is to listen on, if it is not running [default: its last, or 127.0.0.1:7700]
    #[arg(long, env = "WARDROOM_LISTEN", value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The address that it is to take peers on
    #[arg(long, env = "WARDROOM_PEER_LISTEN", value_name = "HOST:PORT")]
    peer_listen: Option<String>,
}

impl Doctor {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let data = self.data.clone().or_else(local::find);
        let is_named = std::env::var_os("WARDROOM_URL").is_some_and(|url| !url.is_empty());
        // With a key of their own and no folder, commands go to whatever listens at the local address.
        let has_key = self.data.is_none() && self.listen.is_none() && secret::from_env("WARDROOM_KEY")?.is_some();
        let findings = match is_named || data.as_deref().is_some_and(local::is_running) {
            true => examine(data).await?,
            false if has_key && Client::keyless(data.clone())?.is_wardroom().await => examine(data).await?,
            false => self.before_start(data.as_deref()).await,
        };
        out.show(&json!({ "findings": findings }), || describe(&findings));
        let faults = findings.iter().filter(|finding| finding.status == Verdict::Fault);
        let faults = faults.map(|fault| (&fault.detail, &fault.remedy)).collect::<HashSet<_>>().len();
        ensure!(faults == 0, "found {}", count(faults, "fault", "faults"));
        Ok(())
    }

    /// What would keep a node from starting.
    async fn before_start(&self, data: Option<&Path>) -> Vec<Finding> {
        let last = data.map(local::url_of).and_then(|url| Some(url.split_once("://")?.1.to_owned()));
        let listen = self.listen.clone().or(last).unwrap_or(local::DEFAULT_ADDRESS.into());
        let absent =
            data.map_or("found no local node".into(), |data| format!("no node is running on {}", data.display()));
        let remedy =
            "start one with `wardroom up`, or name another with --data DIR, or with WARDROOM_URL and WARDROOM_KEY";
        let mut findings = vec![Finding::fault("node", absent, remedy)];
        findings.push(port(&listen, "--listen").await);
        if let Some(address) = &self.peer_listen {
            findings.push(port(address, "--peer-listen").await);
        }
        findings.extend(data.into_iter().flat_map(folder));
        if let Err(error) = secret::RootKey::from_env() {
            findings.push(Finding::fault("key", format!("{error:#}"), "`openssl rand -hex 32` makes a good one"));
        }
        findings
    }
}

async fn port(address: &str, flag: &str) -> Finding {
    let error = match TcpListener::bind(address) {
        Ok(_) => return Finding::ok("port", format!("{address} is free")),
        Err(error) => error,
    };
    if error.kind() != ErrorKind::AddrInUse {
        let remedy = format!("give {flag} an address of this machine, with a port above 1023");
        return Finding::fault("port", format!("cannot listen on {address}: {error}"), remedy);
    }
    let number = address.rsplit(':').next().unwrap_or_default();
    let holder = match Client::new(&address.replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]"), String::new()) {
        Ok(client) if client.is_wardroom().await => "a Wardroom node (to examine that one, name it in WARDROOM_URL)",
        _ => "another program",
    };
    let remedy = format!("stop that (`ss -ltnp 'sport = :{number}'` names it), or choose another address with {flag}");
    Finding::fault("port", format!("{address} is taken by {holder}"), remedy)
}

/// A data folder, which need not exist yet.
fn folder(data: &Path) -> Vec<Finding> {
    let nearest = data.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
    let writable = match tempfile::tempfile_in(nearest) {
        Ok(_) => Finding::ok("folder", format!("{} can be written", nearest.display())),
        Err(error) => Finding::fault(
            "folder",
            format!("cannot write in {}: {}", nearest.display(), error.kind()),
            "give it to the user that runs the node, or choose another with --data",
        ),
    };
    vec![writable, Disk::examine(nearest)]
}

/// A node that should be running.
async fn examine(data: Option<PathBuf>) -> anyhow::Result<Vec<Finding>> {
    let keyless = Client::keyless(data.clone())?;
    let url = &keyless.url;
    let unreached = match keyless.probe("healthz").await {
        Ok(reply) if reply["service"] == "wardroom" => None,
        Ok(_) => Some(format!("what answers at {url} is not a Wardroom node")),
        Err(error) => Some(format!("{error:#}")),
    };
    if let Some(detail) = unreached {
        let remedy = "check that WARDROOM_URL has the node's scheme, host and --listen port, that no other program \
                      has taken that port, and that any certificate is in date and names that host";
        return Ok(vec![Finding::fault("node", detail, remedy)]);
    }
    let mut findings = vec![Finding::ok("node", format!("{url} answers"))];
    let asked = async {
        let client = Client::of(data)?;
        let reply = client.json(client.request(Method::GET, &["cluster", "checkup"]).timeout(CHECKUP_WITHIN)).await?;
        anyhow::Ok(serde_json::from_value::<Checkup>(reply)?)
    };
    let error = match asked.await {
        Ok(checkup) => {
            findings.push(Finding::ok("key", "it is an operator's"));
            findings.extend(own_clock(&checkup.time).into_iter().chain(checkup.findings));
            return Ok(findings);
        }
        Err(error) => error,
    };
    const ROOT: &str = "set WARDROOM_KEY to the node's WARDROOM_ROOT_KEY, or to what is in its data folder's root.key";
    findings.push(match client::code(&error) {
        Some("forbidden") => {
            Finding::fault("key", "it is valid, but only an operator's can have the nodes examined", ROOT)
        }
        Some("no_quorum") => {
            Finding::warning("key", "with no quorum, only the node's own root key can be checked", ROOT)
        }
        Some("address_not_allowed") => {
            Finding::fault("address", error, "add this address to --allow, or its proxy's to --trusted-proxies")
        }
        None if client::passing(&error).is_some() => Finding::fault("node", error, "read the node's log"),
        _ => Finding::fault("key", format!("{error:#}"), ROOT),
    });
    findings.push(match keyless.probe("readyz").await {
        Ok(_) => Finding::ok("quorum", "there is a leader with a quorum"),
        Err(error) => Finding::no_quorum(error),
    });
    Ok(findings)
}

/// A node alone has no other clock to be compared with.
fn own_clock(nodes_time: &str) -> Option<Finding> {
    let apart = jiff::Timestamp::now().duration_since(nodes_time.parse().ok()?).abs();
    let detail = format!("this machine's clock and the node's are {} s apart", apart.as_secs());
    (apart.as_millis() > CLOCK_SKEW_MAX_MS.into()).then(|| Finding::warning("clock", detail, KEEP_TIME))
}

/// What several nodes found alike is said once, and the worst comes last.
fn describe(findings: &[Finding]) -> String {
    let mut merged: Vec<(&Finding, Vec<&str>)> = Vec::new();
    for finding in findings {
        let is_alike = |other: &Finding| (&other.detail, &other.remedy) == (&finding.detail, &finding.remedy);
        match merged.iter_mut().find(|(other, _)| is_alike(other)) {
            Some((_, nodes)) => nodes.extend(finding.node.as_deref().filter(|node| !nodes.contains(node))),
            None => merged.push((finding, finding.node.as_deref().into_iter().collect())),
        }
    }
    merged.sort_by_key(|(finding, _)| finding.status);
    let line = |(finding, mut nodes): (&Finding, Vec<&str>)| {
        nodes.sort_unstable();
        let status = match finding.status {
            Verdict::Ok => "ok",
            Verdict::Warning => "warning",
            Verdict::Fault => "FAULT",
        };
        let nodes = if nodes.is_empty() { String::new() } else { format!("{}: ", nodes.join(", ")) };
        let remedy = finding.remedy.as_ref().map_or(String::new(), |remedy| format!("\nTo mend it: {remedy}."));
        indent(&format!("{status:8} {:10}", finding.check), &format!("{nodes}{}{remedy}", finding.detail))
    };
    merged.into_iter().map(line).collect::<Vec<_>>().join("\n")
}
