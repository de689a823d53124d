//! `events`: a network's feed, one event a line.

use std::time::Duration;

use clap::Args;
use reqwest::Method;
use reqwest::header::ACCEPT;
use serde_json::Value;
use wardroom_models::SseDecoder;

use super::Output;
use super::client::{Client, Lost, Query, Reconnect, refusal};
use super::output::{clip, local_time, printable, text, warn};
use super::task::find::short;
use super::task::outcome;

/// The node sends a comment every 15 s, so a longer silence than this means that the connection is dead.
const SILENCE_MAX: Duration = Duration::from_secs(60);
const WORDS_WIDTH: usize = 100;
const LATEST: &str = "latest";

#[derive(Args)]
pub(super) struct Events {
    /// The network's id [default: the only one]
    network: Option<String>,
    /// Keep showing events as they come
    #[arg(short, long)]
    follow: bool,
    /// Start after this event, or after the `latest` [default: from the first]
    #[arg(long, value_name = "ID")]
    after: Option<String>,
    /// Only these types, each whole or as task.*
    #[arg(long = "type", value_name = "TYPE,…")]
    types: Vec<String>,
    /// Only under this room or community
    #[arg(long, value_name = "PATH")]
    room: Option<String>,
}

impl Events {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let (client, types) = (Client::from_env()?, self.types.join(","));
        let network = client.network(self.network, self.room.as_deref()).await?;
        let filter = [("type", Some(types.as_str())), ("room", self.room.as_deref())];
        let feed = Feed { client: &client, route: ["networks", &network, "events"], filter: &filter, out };
        if self.follow { feed.follow(self.after).await } else { feed.list(self.after).await }
    }
}

struct Feed<'a> {
    client: &'a Client,
    route: [&'a str; 3],
    filter: &'a Query<'a>,
    out: Output,
}

impl Feed<'_> {
    async fn list(&self, mut after: Option<String>) -> anyhow::Result<()> {
        loop {
            let page = self.client.page(&self.route, self.filter, after.as_deref(), usize::MAX).await?;
            page.items.iter().for_each(|event| self.out.show(event, || line(event)));
            let Some(next) = page.next else { return Ok(()) };
            after = Some(next);
        }
    }

    async fn follow(&self, mut after: Option<String>) -> anyhow::Result<()> {
        let mut reconnect = Reconnect::default();
        loop {
            let Err(error) = self.stream(&mut after, &mut reconnect).await;
            reconnect.pause(error).await?;
        }
    }

    /// Shows events until the stream fails, and keeps `after` at the last one shown.
    async fn stream(
        &self,
        after: &mut Option<String>,
        reconnect: &mut Reconnect,
    ) -> anyhow::Result<std::convert::Infallible> {
        let request = self.client.request(Method::GET, &self.route).query(self.filter).query(&[("after", &after)]);
        let mut response = self.client.send(request.header(ACCEPT, "text/event-stream")).await?;
        if reconnect.reached() && after.as_deref() == Some(LATEST) {
            warn("no event had come to resume from, so any from while the node was out of reach are not shown");
        }
        let mut decoder = SseDecoder::new();
        while let Ok(Ok(Some(bytes))) = tokio::time::timeout(SILENCE_MAX, response.chunk()).await {
            for sent in decoder.push(&bytes)? {
                let event: Value = serde_json::from_str(&sent.data)?;
                if let Some(error) = refusal(&event).filter(|_| sent.event == "error") {
                    return Err(error);
                }
                self.out.show(&event, || line(&event));
                *after = Some(event["id"].to_string());
            }
        }
        Err(Lost("the stream of events was cut off".into()).into())
    }
}

fn line(event: &Value) -> String {
    let is_record = |name: &str| name.ends_with("_id") && !matches!(name, "task_id" | "conversation_id");
    let record = event.as_object().into_iter().flatten().find(|(name, _)| is_record(name));
    let about = match &event["message"] {
        _ if let Some((name, _)) = record => format!("{} {}", text(event, name), text(event, "user")),
        _ if event["text"].is_string() => format!("{}: {}", text(event, "agent"), text(event, "text")),
        _ if event["name"].is_string() => {
            format!("{}: {} {}", text(event, "agent"), text(event, "name"), event["data"])
        }
        _ if event["entity"].is_string() => format!("{} {}", text(event, "entity"), text(event, "reason")),
        Value::Null if event["task_id"].is_null() => {
            format!("{} {}", text(event, "conversation_id"), text(&event["handover"], "reason"))
        }
        Value::Null => format!("{} {}", short(text(event, "task_id")), outcome(event)),
        message => format!("{}: {}", text(message, "role"), text(message, "content")),
    };
    let (id, when) = (event["id"].to_string(), local_time(event, "time"));
    let (kind, room, about) = (text(event, "type"), text(event, "room"), clip(&about, WORDS_WIDTH));
    printable(format!("{id:4}  {when}  {kind:15}  {room}  {about}").trim_end())
}
