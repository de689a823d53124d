//! `usage`: what a network has spent, and what is left of its budgets.

use std::collections::BTreeMap;

use clap::Args;
use serde_json::{Value, json};

use super::Output;
use super::client::Client;
use super::output::{budget, local_time, table_with_numbers, text};

const COUNTS: [&str; 3] = ["calls", "input_tokens", "output_tokens"];

#[derive(Args)]
pub(super) struct Usage {
    /// The network's id [default: the only one]
    network: Option<String>,
    /// Only under this room or community
    #[arg(long, value_name = "PATH")]
    room: Option<String>,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The first day
    #[arg(long, value_name = "YYYY-MM-DD")]
    from: Option<jiff::civil::Date>,
    /// The last day
    #[arg(long, value_name = "YYYY-MM-DD")]
    to: Option<jiff::civil::Date>,
    /// What the table has a row for
    #[arg(long, value_name = "FIELD,…", value_delimiter = ',', default_value = "day,room,agent")]
    #[arg(value_parser = ["day", "room", "agent", "model"])]
    by: Vec<String>,
}

#[derive(Default)]
struct Sum {
    counts: [u64; COUNTS.len()],
    /// None until a model with a price is counted.
    cost: Option<f64>,
}

impl Sum {
    fn add(&mut self, row: &Value) {
        for (sum, field) in self.counts.iter_mut().zip(COUNTS) {
            *sum = sum.saturating_add(row[field].as_u64().unwrap_or(0));
        }
        self.cost = row["cost"].as_f64().map(|cost| cost + self.cost.unwrap_or(0.0)).or(self.cost);
    }

    fn cells(&self) -> impl Iterator<Item = String> {
        self.counts.iter().map(u64::to_string).chain(self.cost.map(|cost| format!("{cost:.6}")))
    }
}

impl Usage {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        let network = client.network(self.network, self.room.as_deref()).await?;
        let [from, to] = [self.from, self.to].map(|day| day.map(|day| day.to_string()));
        let query = [("room", &self.room), ("agent", &self.agent), ("from", &from), ("to", &to)];
        let query = query.map(|(name, value)| (name, value.as_deref()));
        let rows = client.first(&["networks", &network, "usage"], &query, usize::MAX).await?.items;
        let budgets = client.first(&["networks", &network, "budgets"], &query[..1], usize::MAX).await?.items;
        out.show(&json!({ "items": rows, "next": null, "budgets": budgets }), || {
            let spent = if rows.is_empty() { "No usage to show.".into() } else { spending(&rows, &self.by) };
            if budgets.is_empty() { spent } else { format!("{spent}\n\n{}", standing(&budgets)) }
        });
        Ok(())
    }
}

fn spending(rows: &[Value], by: &[String]) -> String {
    let (mut groups, mut total) = (BTreeMap::<Vec<String>, Sum>::new(), Sum::default());
    for row in rows {
        groups.entry(by.iter().map(|field| text(row, field).to_owned()).collect()).or_default().add(row);
        total.add(row);
    }
    let titles = ["CALLS", "INPUT", "OUTPUT"].into_iter().chain(total.cost.map(|_| "COST"));
    let mut lines = vec![by.iter().map(String::as_str).chain(titles).map(str::to_uppercase).collect::<Vec<_>>()];
    let label = (0..by.len()).map(|at| if at == 0 { "Total" } else { "" }.to_owned()).collect();
    let sums = groups.into_iter().chain([(label, total)]);
    lines.extend(sums.map(|(names, sum)| names.into_iter().chain(sum.cells()).collect()));
    table_with_numbers(&lines, by.len()..usize::MAX)
}

fn standing(budgets: &[Value]) -> String {
    let row = |it: &Value| {
        let [limit, spent, reserved] = ["tokens", "spent", "reserved"].map(|field| it[field].as_u64().unwrap_or(0));
        let left = limit.saturating_sub(spent).saturating_sub(reserved);
        let [spent, reserved, left] = [spent, reserved, left].map(|tokens| tokens.to_string());
        [text(it, "budget").to_owned(), budget(it), spent, reserved, left, local_time(it, "resets")]
    };
    let header = ["BUDGET", "LIMIT", "SPENT", "RESERVED", "LEFT", "RESETS"].map(String::from);
    table_with_numbers(&[header].into_iter().chain(budgets.iter().map(row)).collect::<Vec<_>>(), 1..5)
}
