//! `schedules`.

use clap::Args;
use serde_json::{Value, json};

use super::Output;
use super::client::Client;
use super::output::{local_time, plain, table, text};
use super::task::find::short;

#[derive(Args)]
pub(super) struct Schedules {
    /// The network [default: the only one]
    network: Option<String>,
}

impl Schedules {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        let network = client.network(self.network, None).await?;
        let schedules = client.items(&["networks", &network, "schedules"]).await?;
        let header = ["NAME", "ROOM", "CRON", "ZONE", "NEXT", "LAST", "TASK", "OVERLAPPED"].map(String::from);
        let row = |it: &Value| {
            let ([name, room, cron, zone, overlapped], task) = (
                ["name", "room", "cron", "timezone", "overlapped"].map(|field| plain(&it[field])),
                short(text(it, "last_task")),
            );
            [name, room, cron, zone, local_time(it, "next_at"), local_time(it, "last_at"), task.to_owned(), overlapped]
        };
        let rows: Vec<_> = [header].into_iter().chain(schedules.iter().map(row)).collect();
        out.show(&json!({ "items": schedules, "next": null }), || {
            if schedules.is_empty() { "There are no schedules.".into() } else { table(&rows) }
        });
        Ok(())
    }
}
