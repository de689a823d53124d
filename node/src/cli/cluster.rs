//! `cluster status`, `drain`, `remove` and `verify`.

use std::time::Duration;

use anyhow::{bail, ensure};
use clap::Subcommand;
use reqwest::Method;
use serde_json::Value;

use super::Output;
use super::client::Client;
use super::output::{each, note, plain, table, text};

const PAUSE: Duration = Duration::from_millis(250);

#[derive(Subcommand)]
pub(super) enum Cluster {
    /// Show the nodes, the leader, and how many rooms each hosts
    Status,
    /// Move a node's rooms to the others, and wait until it has finished its steps
    Drain {
        /// The node's name
        name: String,
        /// Let it host rooms again, or call off its removal
        #[arg(long)]
        undo: bool,
    },
    /// Drain a node and take it out of the cluster for good; it then exits
    Remove {
        /// The node's name
        name: String,
    },
    /// Check that every node holds the same state; each reads all of its own
    Verify,
}

impl Cluster {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        let ask =
            async |method, path: &[&str]| client.json(client.request(method, &[&["cluster"], path].concat())).await;
        let (mut cluster, name, waits_while) = match &self {
            Self::Status => (ask(Method::GET, &[]).await?, "", ""),
            Self::Drain { name, undo: true } => (ask(Method::DELETE, &["nodes", name, "drain"]).await?, "", ""),
            Self::Drain { name, .. } => (ask(Method::POST, &["nodes", name, "drain"]).await?, &**name, "draining"),
            Self::Remove { name } => (ask(Method::DELETE, &["nodes", name]).await?, &**name, "leaving"),
            Self::Verify => return show_digests(&ask(Method::POST, &["verify"]).await?, out),
        };
        let mut looks = 0;
        while each(&cluster, "nodes").any(|node| node["name"] == name && node["status"] == waits_while) {
            looks += 1;
            if looks == 4 {
                note(format!("{name} is finishing its steps. It goes on {waits_while} if you stop waiting."));
            }
            tokio::time::sleep(PAUSE).await;
            cluster = ask(Method::GET, &[]).await?;
        }
        out.show(&cluster, || describe(&cluster));
        Ok(())
    }
}

fn describe(cluster: &Value) -> String {
    let header = ["NAME", "ROLE", "STATUS", "ROOMS", "LAG", "ADDRESS", "RELEASE"].map(String::from);
    let rows = each(cluster, "nodes").map(|node| {
        let mut row = ["name", "role", "status", "rooms", "lag", "address", "release"].map(|field| plain(&node[field]));
        if node["name"] == cluster["leader"] {
            row[1] += ", leader";
        }
        if node["drain"] == true && matches!(&*row[2], "down" | "joining" | "stopping") {
            row[2] += ", drained";
        }
        row
    });
    let voters = || each(cluster, "nodes").filter(|node| node["votes"] == true);
    let (all, up) = (voters().count(), voters().filter(|node| node["up"] == true).count());
    let margin = match up.saturating_sub(all / 2 + 1) {
        0 => "it stops if one of those is lost".to_owned(),
        spare => format!("it can lose {spare} of those"),
    };
    let rows: Vec<_> = [header].into_iter().chain(rows).collect();
    format!("{}\n\nCluster {} has {up} of {all} voters up, and {margin}.", table(&rows), text(cluster, "id"))
}

fn show_digests(digests: &Value, out: Output) -> anyhow::Result<()> {
    let said = |node: &Value| node["digest"].as_str().unwrap_or(text(node, "error")).to_owned();
    let rows = each(digests, "nodes").map(|node| [text(node, "name").to_owned(), said(node)]);
    let rows: Vec<_> =
        [["NAME".into(), format!("DIGEST AT ENTRY {}", digests["index"])]].into_iter().chain(rows).collect();
    out.show(digests, || table(&rows));
    if digests["equal"] != true {
        bail!("the replicas differ; take a backup, then empty the odd one's data folder and let it join again");
    }
    ensure!(each(digests, "nodes").all(|node| node["error"].is_null()), "those that answered agree, but not all did");
    Ok(())
}
