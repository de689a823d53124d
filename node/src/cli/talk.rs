//! `route`, `ask` and `chat`.

use std::io::IsTerminal;

use anyhow::{bail, ensure};
use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use wardroom_space::Point;

use super::Output;
use super::client::{Client, code};
use super::output::{self, clip, each, indent, note, text, warn};
use super::task::{find, wait};

const ROOMS_SUGGESTED: usize = 8;
const GOAL_WIDTH: usize = 100;

#[derive(Args)]
pub(super) struct Place {
    /// Where the request comes from, in degrees, longitude first
    #[arg(long, value_name = "LON,LAT", allow_hyphen_values = true, value_parser = point)]
    pub(super) at: Option<Point>,
    /// A room's or a community's path, in place of --at
    #[arg(long, value_name = "PATH", conflicts_with = "at")]
    room: Option<String>,
    /// An entity whose last position is the place
    #[arg(long, value_name = "NAME", conflicts_with_all = ["at", "room"])]
    pub(super) entity: Option<String>,
    /// The network, where the key and the place leave several
    #[arg(long, value_name = "ID")]
    network: Option<String>,
}

impl Place {
    /// The path that it names, if any.
    pub(super) fn path(&self) -> Option<&str> {
        self.room.as_deref().or(self.network.as_deref())
    }

    /// Says in a request's body where it comes from.
    pub(super) fn add_to(&self, body: &mut Value) {
        body["location"] = self.at.map(|at| json!({ "lon": at.lon(), "lat": at.lat() })).into();
        (body["room"], body["network"]) = (json!(self.room), json!(self.network));
        self.entity.iter().for_each(|entity| body["entity"] = json!(entity));
    }

    /// Where a message from here would land.
    pub(super) async fn route(&self, client: &Client, message: &str) -> anyhow::Result<Value> {
        let request = client
            .request(Method::GET, &["route"])
            .query(&[("lon", self.at.map(|at| at.lon())), ("lat", self.at.map(|at| at.lat()))])
            .query(&[("entity", &self.entity)])
            .query(&[("room", self.room.as_deref()), ("network", self.network.as_deref()), ("text", Some(message))]);
        self.explain(client, client.json(request).await).await
    }

    /// Puts a refusal for want of a place in the command line's terms, with some places to choose from.
    pub(super) async fn explain(&self, client: &Client, reply: anyhow::Result<Value>) -> anyhow::Result<Value> {
        match reply.as_ref().err().and_then(code) {
            Some(code @ "network_needed") => {
                let networks = client.networks().await?.join(", ");
                bail!("several networks fit; name one with --network ID, or give --room PATH [{code}]\n  {networks}")
            }
            Some(code @ "place_needed") => {
                let query = [("network", self.path().and_then(|path| path.split('/').find(|it| !it.is_empty())))];
                let rooms = client.first(&["rooms"], &query, ROOMS_SUGGESTED).await?;
                let paths: String = rooms.items.iter().map(|room| format!("\n  {}", text(room, "path"))).collect();
                let more = if rooms.more { "\n  …" } else { "" };
                bail!(
                    "several rooms could take this; name one with --room PATH, or give --at LON,LAT [{code}]{paths}{more}"
                )
            }
            _ => reply,
        }
    }
}

pub(super) fn point(text: &str) -> Result<Point, String> {
    let numbers =
        text.split_once(',').and_then(|(lon, lat)| Some((lon.trim().parse().ok()?, lat.trim().parse().ok()?)));
    let (lon, lat) = numbers.ok_or("write two numbers with decimal points, such as -74.005,40.72")?;
    Point::new(lon, lat).map_err(|error| error.to_string())
}

#[derive(Args)]
pub(super) struct Route {
    #[command(flatten)]
    place: Place,
    /// A message, to match against the rooms' topics
    #[arg(value_name = "TEXT")]
    words: Vec<String>,
    /// The message, as an option
    #[arg(long, conflicts_with = "words")]
    text: Option<String>,
}

impl Route {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let message = self.text.unwrap_or_else(|| self.words.join(" "));
        let route = self.place.route(&Client::from_env()?, &message).await?;
        out.show(&route, || format!("{}\n{}", text(&route, "path"), text(&route, "reason")));
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Chat {
    #[command(flatten)]
    pub(super) place: Place,
    /// Go on with this conversation
    #[arg(long, value_name = "ID")]
    pub(super) conversation: Option<String>,
    /// The agent to talk to [default: the room's own]
    #[arg(long, value_name = "NAME")]
    pub(super) agent: Option<String>,
    /// The end user that this is for
    #[arg(long, value_name = "ID")]
    pub(super) user: Option<String>,
}

impl Chat {
    /// Sends one message and prints its reply. The room is announced if it is not `known`.
    pub(super) async fn turn(&self, client: &Client, out: Output, message: &str, known: &str) -> anyhow::Result<Value> {
        let mut body =
            json!({ "message": message, "conversation_id": self.conversation, "agent": self.agent, "user": self.user });
        self.place.add_to(&mut body);
        if out.json {
            let reply = client.json(client.request(Method::POST, &["chat"]).json(&body)).await;
            return self.place.explain(client, reply).await.inspect(|reply| out.only_json(reply));
        }
        let mut mid_line = false;
        let reply = client.chat(body, |event, data| match event {
            "routed" if text(data, "room") != known => note(format!("[{}]", text(data, "room"))),
            "delta" => {
                out.piece(text(data, "text"));
                mid_line = true;
            }
            "tool" => {
                if std::io::stdout().is_terminal() && std::mem::take(&mut mid_line) {
                    out.line("");
                }
                note(format!("[tool {}: {}]", clip(text(data, "name"), GOAL_WIDTH), text(data, "status")));
            }
            _ => {}
        });
        let reply = reply.await;
        if mid_line {
            out.line("");
        }
        let reply = self.place.explain(client, reply).await?;
        if reply["truncated"] == true {
            warn("the reply was cut short, by the model's `max_tokens` or its content filter");
        }
        if reply["mode"] == "human" {
            note(format!(
                "[the staff answer now; see `wardroom conversation show {}`]",
                text(&reply, "conversation_id")
            ));
        }
        output::sources(&reply).into_iter().for_each(note);
        for id in each(&reply, "tasks").filter_map(Value::as_str) {
            // The turn has succeeded, whether or not its cards can be read now.
            let task = find::task(client, id).await.unwrap_or_default();
            let (state, goal) = (task["state"].as_str().unwrap_or("made"), clip(text(&task, "goal"), GOAL_WIDTH));
            note(format!("[task {}: {state}] {goal}", find::short(id)));
            if state == "waiting" {
                note(indent("  ", &wait::all(&task)));
            }
        }
        Ok(reply)
    }

    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let farewell = |id: &str| format!("To go on later: wardroom chat --conversation {id}");
        self.converse(&Client::from_env()?, out, "", farewell).await
    }

    /// Takes a turn for each line of standard input. `farewell` is given the conversation's id.
    pub(super) async fn converse(
        mut self,
        client: &Client,
        out: Output,
        known_room: &str,
        farewell: impl FnOnce(&str) -> String,
    ) -> anyhow::Result<()> {
        let interactive = std::io::stdin().is_terminal();
        let (mut lines, mut room) = (BufReader::new(tokio::io::stdin()).lines(), known_room.to_owned());
        if interactive {
            eprintln!("Type a message and press Enter. Ctrl-D ends the chat.");
        }
        loop {
            if interactive {
                eprint!("> ");
            }
            let Some(line) = lines.next_line().await? else { break };
            if line.trim().is_empty() {
                continue;
            }
            match self.turn(client, out, &line, &room).await {
                Ok(reply) => {
                    self.conversation = Some(text(&reply, "conversation_id").to_owned());
                    text(&reply, "room").clone_into(&mut room);
                }
                // A person can try again, while a script's later lines would make no sense.
                Err(error) if interactive => note(format!("error: {error:#}")),
                Err(error) => return Err(error),
            }
        }
        if let Some(id) = self.conversation.filter(|_| interactive) {
            note(format!("\n{}", farewell(&id)));
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Ask {
    #[command(flatten)]
    chat: Chat,
    /// The question
    #[arg(value_name = "TEXT", required = true)]
    words: Vec<String>,
}

impl Ask {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let question = self.words.join(" ");
        ensure!(!question.trim().is_empty(), "the question is empty");
        self.chat.turn(&Client::from_env()?, out, &question, "").await.map(drop)
    }
}
