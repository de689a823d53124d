//! `who` and `signal`: who is where, and what rooms sense besides.

use anyhow::Context;
use clap::Args;
use reqwest::Method;
use serde_json::{Map, Value, json};
use wardroom_space::Point;

use super::Output;
use super::client::Client;
use super::output::{clip, exact, note, table, text};
use super::talk::point;

const ATTRIBUTES_WIDTH: usize = 60;

#[derive(Args)]
pub(super) struct Who {
    /// A room's, a community's or a network's path [default: the only network]
    #[arg(value_name = "PATH")]
    room: Option<String>,
    /// Only those near this point, nearest first
    #[arg(long, value_name = "LON,LAT", allow_hyphen_values = true, value_parser = point)]
    near: Option<Point>,
    /// How near, in metres [default: 100]
    #[arg(long, value_name = "METRES", requires = "near")]
    radius: Option<String>,
    /// The most to show
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

impl Who {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        let network = client.network(None, self.room.as_deref()).await?;
        let [lon, lat] = [Point::lon, Point::lat].map(|part| self.near.map(|near| part(near).to_string()));
        let query = [("room", &self.room), ("lon", &lon), ("lat", &lat), ("radius_m", &self.radius)];
        let query = query.map(|(name, value)| (name, value.as_deref()));
        let page = client.first(&["networks", &network, "entities"], &query, self.limit).await?;
        let row = |it: &Value| {
            let at = it["lon"].as_f64().zip(it["lat"].as_f64()).map(|(lon, lat)| format!("{lon:.5},{lat:.5}"));
            let away = it["distance_m"].as_f64().map(|metres| format!(" ({metres:.0} m)")).unwrap_or_default();
            let (room, attributes) = (it["room"].as_str().unwrap_or("(outside)"), exact(&it["attributes"]));
            let attributes = if attributes == "{}" { String::new() } else { clip(&attributes, ATTRIBUTES_WIDTH) };
            let at = at.unwrap_or_default() + &away;
            [
                text(it, "entity").into(),
                text(it, "kind").into(),
                room.into(),
                at,
                format!("{} s", it["dwell_s"]),
                attributes,
            ]
        };
        let heading = ["ENTITY", "KIND", "ROOM", "AT", "DWELL", "ATTRIBUTES"].map(String::from);
        out.show(&page.json(), || match page.items.is_empty() {
            true => "Nobody is there.".into(),
            false => table(&Vec::from_iter([heading].into_iter().chain(page.items.iter().map(row)))),
        });
        page.more.then(|| note("There are more; raise --limit."));
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Signal {
    /// A room's, a community's or a network's path
    #[arg(value_name = "PATH")]
    room: String,
    /// Signals to set, each as JSON or plain text; NAME= removes one. With none, it only shows them
    #[arg(value_name = "NAME=VALUE", value_parser = change)]
    changes: Vec<(String, Value)>,
}

fn change(text: &str) -> anyhow::Result<(String, Value)> {
    let (name, value) = text.split_once('=').context("write NAME=VALUE, such as weather=rain or queue=4")?;
    let value =
        if value.is_empty() { Value::Null } else { serde_json::from_str(value).unwrap_or_else(|_| value.into()) };
    Ok((name.to_owned(), value))
}

impl Signal {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        let request = match self.changes.is_empty() {
            true => client.request(Method::GET, &["signals"]).query(&[("room", &self.room)]),
            false => {
                let body = json!({ "room": self.room, "signals": Map::from_iter(self.changes) });
                client.request(Method::POST, &["signals"]).json(&body)
            }
        };
        let reply = client.json(request).await?;
        let signals = reply["signals"].as_object().into_iter().flatten();
        let rows: Vec<_> = signals.map(|(name, value)| [name.clone(), exact(value)]).collect();
        out.show(&reply, || if rows.is_empty() { "No signal reaches it.".into() } else { table(&rows) });
        Ok(())
    }
}
