//! `captain`: a chat with the agent that turns wishes into cards.
//!
//! It needs nothing but a node. It makes a network if there is none, and goes on with the key's last conversation.

use anyhow::Context;
use clap::Args;
use reqwest::Method;
use reqwest::header::IF_MATCH;
use serde_json::{Value, json};
use wardroom_space::CAPTAIN;

use super::Output;
use super::client::{Client, code};
use super::output::{clip, each, indent, local_time, note, text, time};
use super::talk::{Chat, Place};

const OWN_NETWORK: &str = "me";
/// How many pages of a network's newest conversations are searched for the last one.
const PAGES_SEARCHED: usize = 20;
/// The last exchange is the person's last message and what followed, which may include tasks' results.
const MESSAGES_READ: u64 = 6;
const RECALLED_WIDTH: usize = 400;

#[derive(Args)]
pub(super) struct Captain {
    #[command(flatten)]
    place: Place,
    /// Start a new conversation, instead of going on with the last
    #[arg(long)]
    new: bool,
    /// The end user that this is for
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Say only this, instead of holding a chat
    #[arg(value_name = "TEXT")]
    words: Vec<String>,
}

impl Captain {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let (client, message) = (Client::from_env()?, self.words.join(" "));
        let networks = self.networks(&client).await?;
        let last = if self.new { None } else { self.last_conversation(&client, networks).await? };
        match &last {
            Some(last) if !out.json => recall(&client, last).await?,
            Some(_) => {}
            // A place that is missing or wrong is better heard of before the wish has been typed.
            None => drop(self.place.route(&client, &message).await?),
        }
        let room = last.as_ref().map_or("", |last| text(last, "room"));
        let conversation = last.as_ref().map(|last| text(last, "id").to_owned());
        let chat = Chat { place: self.place, conversation, agent: Some(CAPTAIN.into()), user: self.user };
        if !self.words.is_empty() {
            return chat.turn(&client, out, &message, room).await.map(drop);
        }
        chat.converse(&client, out, room, |_| "The cards go on without you: see `wardroom board`.".into()).await
    }

    /// The networks in reach, after making one if there is none.
    async fn networks(&self, client: &Client) -> anyhow::Result<Vec<String>> {
        let networks = client.networks().await?;
        let named = self.place.path().and_then(|path| path.split('/').next());
        if !networks.is_empty() || self.place.at.is_some() || named.is_some_and(|name| name != OWN_NETWORK) {
            return Ok(networks);
        }
        // The condition keeps this from replacing a file that someone applied a moment ago.
        let request = client.request(Method::PUT, &["networks", OWN_NETWORK]).header(IF_MATCH, "\"0\"");
        let applied = client.json(request.json(&json!({ "network": OWN_NETWORK }))).await;
        applied.context("there is no network yet, and one could not be made")?;
        note(format!(
            "There was no network, so `network: {OWN_NETWORK}` was applied: one room, on the embedded model. To change \
             it, start from `wardroom export {OWN_NETWORK}`."
        ));
        Ok(vec![OWN_NETWORK.into()])
    }

    /// The caller's latest conversation with the Captain, at the place if one is given.
    async fn last_conversation(&self, client: &Client, networks: Vec<String>) -> anyhow::Result<Option<Value>> {
        let paths = match self.place.path() {
            // Which room a point leads to depends on what is said there, so all of its community counts.
            _ if self.place.at.is_some() || self.place.entity.is_some() => {
                let route = self.place.route(client, "").await?;
                text(&route, "path").rsplit_once('/').map(|(community, _)| community.to_owned()).into_iter().collect()
            }
            Some(path) => vec![path.to_owned()],
            None => networks,
        };
        let mut found = Vec::new();
        for path in &paths {
            let (query, mut cursor) = ([("room", Some(path.as_str())), ("user", self.user.as_deref())], None);
            for _ in 0..PAGES_SEARCHED {
                let page = client.page(&["conversations"], &query, cursor.as_deref(), usize::MAX).await?;
                let before = found.len();
                found.extend(page.items.into_iter().filter(|it| it["own"] == true && it["agent"] == CAPTAIN));
                cursor = page.next;
                if found.len() > before || cursor.is_none() {
                    break;
                }
            }
        }
        let Some(last) = found.into_iter().rev().max_by_key(|it| time(it, "updated_at")) else { return Ok(None) };
        // A conversation outlives its room, but cannot go on without it.
        let segments: Vec<_> = ["rooms"].into_iter().chain(text(&last, "room").split('/')).collect();
        match client.json(client.request(Method::GET, &segments)).await {
            Err(error) if code(&error) == Some("not_found") => Ok(None),
            room => room.map(|_| Some(last)),
        }
    }
}

/// Shows a conversation's last exchange.
async fn recall(client: &Client, conversation: &Value) -> anyhow::Result<()> {
    let skipped = conversation["messages"].as_u64().and_then(|count| count.checked_sub(MESSAGES_READ + 1));
    let request = client.request(Method::GET, &["conversations", text(conversation, "id"), "messages"]);
    let page = client.json(request.query(&[("cursor", skipped)])).await?;
    let messages: Vec<_> = each(&page, "items").collect();
    let (room, when) = (text(conversation, "room"), local_time(conversation, "updated_at"));
    note(format!("[{room}] Going on from {when}; --new starts afresh."));
    for message in &messages[messages.iter().rposition(|message| message["role"] == "user").unwrap_or(0)..] {
        let speaker = if message["role"] == "user" { "  you      " } else { "  captain  " };
        note(indent(speaker, &clip(text(message, "content"), RECALLED_WIDTH)));
    }
    note("");
    Ok(())
}
