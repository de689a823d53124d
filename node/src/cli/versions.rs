//! `history` and `rollback`.

use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};

use super::Output;
use super::client::Client;
use super::network::describe;
use super::output::{clip, local_time, note, plain, table, text, warn};
use crate::service::Applied;

const SUMMARY_WIDTH: usize = 80;

#[derive(Args)]
pub(super) struct History {
    /// The network [default: the only one]
    network: Option<String>,
    /// The most versions to show
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

impl History {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        let network = client.network(self.network, None).await?;
        let page = client.first(&["networks", &network, "versions"], &[], self.limit as usize).await?;
        let header = ["VERSION", "APPLIED", "KEY", "NAME", "CHANGE", "MESSAGE"].map(String::from);
        let row = |it: &Value| {
            let [version, key, name, message] =
                ["version", "applied_by", "key_name", "message"].map(|field| plain(&it[field]));
            let restores = it["restores"].as_u64().map(|to| format!("back to {to}; ")).unwrap_or_default();
            let change = clip(&format!("{restores}{}", text(it, "summary")), SUMMARY_WIDTH);
            [version, local_time(it, "applied_at"), key, name, change, message]
        };
        let rows: Vec<_> = [header].into_iter().chain(page.items.iter().map(row)).collect();
        out.show(&page.json(), || table(&rows));
        if page.more && !out.json {
            note("There are older versions; raise --limit to see them.");
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Rollback {
    /// The network [default: the only one]
    network: Option<String>,
    /// The version to go back to [default: the one before the current]
    #[arg(long, value_name = "VERSION")]
    to: Option<u64>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Cancel unfinished work in rooms that this removes
    #[arg(long)]
    cancel: bool,
    /// Why, for the history
    #[arg(long, short)]
    message: Option<String>,
}

impl Rollback {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        let network = client.network(self.network, None).await?;
        let body =
            json!({ "version": self.to, "dry_run": self.dry_run, "cancel": self.cancel, "message": self.message });
        let reply = client.json(client.request(Method::POST, &["networks", &network, "rollback"]).json(&body)).await?;
        let applied: Applied = serde_json::from_value(reply.clone())?;
        applied.warnings.iter().for_each(|warning| warn(warning));
        out.show(&reply, || describe(&applied, &client));
        Ok(())
    }
}
