//! `conversation …`: what staff do with customers' conversations.

use clap::Subcommand;
use reqwest::Method;
use serde_json::{Value, json};

use super::Output;
use super::client::Client;
use super::output::{age, clip, indent, local_time, note, table, text};

const REASON_WIDTH: usize = 50;

#[derive(Subcommand)]
pub(super) enum Conversation {
    /// List conversations, newest first
    List {
        /// Only those under this room, community or network
        #[arg(long, value_name = "PATH")]
        room: Option<String>,
        /// Only those that the staff answer, or that an agent does
        #[arg(long, value_parser = ["agent", "human"])]
        mode: Option<String>,
        /// Only this end user's
        #[arg(long, value_name = "ID")]
        user: Option<String>,
        /// The most to list
        #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..))]
        limit: u16,
    },
    /// Show what has been said
    Show {
        /// The conversation's id, which starts with conv_
        id: String,
    },
    /// Say who answers: `human` takes over from the agent, and `agent` hands back
    Mode {
        /// The conversation's id
        id: String,
        /// Who answers from now on
        #[arg(value_parser = ["agent", "human"])]
        mode: String,
    },
    /// Write a reply of your own
    Reply {
        /// The conversation's id
        id: String,
        /// The reply
        #[arg(value_name = "TEXT", required = true)]
        words: Vec<String>,
    },
    /// Move it to another room, with its history
    Transfer {
        /// The conversation's id
        id: String,
        /// The path of a room, or of a community for its lobby
        #[arg(value_name = "PATH")]
        room: String,
        /// Why, for the staff and the agent there
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

impl Conversation {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        let post = async |id: &str, action: &str, body: Value| {
            client.json(client.request(Method::POST, &["conversations", id, action]).json(&body)).await
        };
        match self {
            Self::List { room, mode, user, limit } => {
                let query = [("room", room.as_deref()), ("mode", mode.as_deref()), ("user", user.as_deref())];
                let page = client.first(&["conversations"], &query, limit.into()).await?;
                let header = ["ID", "ROOM", "USER", "MODE", "QUIET", "WHY"].map(String::from);
                out.show(&page.json(), || {
                    table(&[header].into_iter().chain(page.items.iter().map(row)).collect::<Vec<_>>())
                });
                if page.more {
                    note(format!("These are the newest {}; --limit lists more.", page.items.len()));
                }
            }
            Self::Show { id } => {
                let conversation = client.json(client.request(Method::GET, &["conversations", &id])).await?;
                let page = client.first(&["conversations", &id, "messages"], &[], usize::MAX).await?;
                let lines = || [standing(&conversation)].into_iter().chain(page.items.iter().map(line));
                out.show(&page.json(), || lines().collect::<Vec<_>>().join("\n"));
            }
            Self::Mode { id, mode } => {
                let conversation = post(&id, "mode", json!({ "mode": mode })).await?;
                out.show(&conversation, || standing(&conversation));
            }
            Self::Reply { id, words } => {
                let message = post(&id, "messages", json!({ "content": words.join(" ") })).await?;
                out.show(&message, || line(&message));
            }
            Self::Transfer { id, room, reason } => {
                let conversation = post(&id, "transfer", json!({ "room": room, "reason": reason })).await?;
                out.show(&conversation, || standing(&conversation));
            }
        }
        Ok(())
    }
}

fn standing(conversation: &Value) -> String {
    let who = if conversation["mode"] == "human" { "its staff answer" } else { "its agent answers" };
    format!("It is in {}, and {who}.", text(conversation, "room"))
}

fn row(conversation: &Value) -> [String; 6] {
    let [id, room, user, mode] = ["id", "room", "user", "mode"].map(|name| text(conversation, name).to_owned());
    [
        id,
        room,
        user,
        mode,
        age(conversation, "updated_at"),
        clip(text(&conversation["handover"], "reason"), REASON_WIDTH),
    ]
}

fn line(message: &Value) -> String {
    let who = match (text(message, "role"), message["author"].is_null()) {
        ("user", _) => "person",
        (_, true) => "agent",
        (_, false) => "staff",
    };
    indent(&format!("{}  {who:8}", local_time(message, "created_at")), text(message, "content"))
}
