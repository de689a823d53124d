//! `communities`.

use clap::Args;
use serde_json::Value;
use wardroom_space::Point;

use super::Output;
use super::client::Client;
use super::output::{local_time, note, plain, table};
use super::talk::point;

#[derive(Args)]
pub(super) struct Communities {
    /// Some of a name or an id [default: all]
    #[arg(value_name = "TEXT")]
    words: Vec<String>,
    /// Put the nearest to this place first; degrees, longitude first
    #[arg(long, value_name = "LON,LAT", allow_hyphen_values = true, value_parser = point)]
    near: Option<Point>,
    /// Leave out those that are closed now
    #[arg(long)]
    open: bool,
    /// The most to show
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// The network [default: the only one]
    #[arg(long, value_name = "ID")]
    network: Option<String>,
}

impl Communities {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        let network = client.network(self.network, None).await?;
        let (text, [lon, lat]) =
            (self.words.join(" "), [Point::lon, Point::lat].map(|angle| self.near.map(|at| angle(at).to_string())));
        let open = self.open.then_some("true");
        let query = [("q", Some(&*text)), ("lon", lon.as_deref()), ("lat", lat.as_deref()), ("open", open)];
        let page = client.first(&["networks", &network, "communities"], &query, self.limit as usize).await?;
        let header = ["PATH", "NAME", "HOURS", "DISTANCE"].map(String::from);
        let row = |it: &Value| [plain(&it["path"]), plain(&it["name"]), hours(it), distance(it)];
        let columns = if self.near.is_some() { 4 } else { 3 };
        let rows: Vec<_> =
            [header].into_iter().chain(page.items.iter().map(row)).map(|row| row[..columns].to_vec()).collect();
        out.show(&page.json(), || if page.items.is_empty() { "No community matches.".into() } else { table(&rows) });
        if page.more && !out.json {
            note("There are more; raise --limit to see them.");
        }
        Ok(())
    }
}

fn hours(community: &Value) -> String {
    let (state, field) = match community["open"].as_bool() {
        Some(true) => ("open", "closes_at"),
        Some(false) => ("closed", "opens_at"),
        None => return String::new(),
    };
    match local_time(community, field).rsplit_once(':') {
        Some((minute, _)) => format!("{state} until {minute}"),
        None => state.into(),
    }
}

fn distance(community: &Value) -> String {
    let covers = if community["covers"] == true { ", covers it" } else { "" };
    match community["distance_m"].as_u64() {
        Some(metres @ ..1000) => format!("{metres} m{covers}"),
        Some(metres) => format!("{:.1} km{covers}", metres as f64 / 1000.0),
        None => String::new(),
    }
}
