//! `memory list`, `memory remove` and `memory erase`.

use clap::{ArgGroup, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};

use super::Output;
use super::client::Client;
use super::output::{local_time, table, text};

#[derive(Subcommand)]
pub(super) enum Memory {
    /// List memories, newest first [default: this key's own]
    #[command(group(ArgGroup::new("whose").args(["user", "key", "room"])))]
    List {
        /// An end user's
        #[arg(long, value_name = "ID")]
        user: Option<String>,
        /// Another key's
        #[arg(long, value_name = "KEY_ID")]
        key: Option<String>,
        /// A room's
        #[arg(long, value_name = "PATH")]
        room: Option<String>,
        /// Only this network's
        #[arg(long, value_name = "ID", conflicts_with = "room")]
        network: Option<String>,
    },
    /// Delete one memory
    #[command(alias = "delete")]
    Remove {
        /// The memory's id, which starts with mem_
        id: String,
    },
    /// Delete a person: all their memories and conversations in a network
    #[command(group(ArgGroup::new("person").args(["user", "key", "me"]).required(true)))]
    Erase {
        /// An end user
        #[arg(long, value_name = "ID")]
        user: Option<String>,
        /// Whoever uses this key
        #[arg(long, value_name = "KEY_ID")]
        key: Option<String>,
        /// Yourself
        #[arg(long)]
        me: bool,
        /// The network [default: the only one]
        #[arg(long, value_name = "ID")]
        network: Option<String>,
    },
}

impl Memory {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        match self {
            Self::List { user, key, room, network } => {
                let query = [("user", &user), ("key", &key), ("room", &room), ("network", &network)];
                let query = query.map(|(name, value)| (name, value.as_deref()));
                let memories = client.first(&["memories"], &query, usize::MAX).await?.items;
                let header = ["ID", "MADE", "IN", "TEXT"].map(String::from);
                let rows: Vec<_> = [header].into_iter().chain(memories.iter().map(row)).collect();
                let shown = || if memories.is_empty() { "No memories.".into() } else { table(&rows) };
                out.show(&json!({ "items": memories, "next": null }), shown);
            }
            Self::Remove { id } => {
                client.send(client.request(Method::DELETE, &["memories", &id])).await?;
                out.show(&json!({}), || format!("Deleted {id}."));
            }
            Self::Erase { user, key, network, .. } => {
                let network = client.network(network, None).await?;
                let person = user.map(|user| format!("user:{user}")).or(key).unwrap_or_else(|| "me".into());
                client.send(client.request(Method::DELETE, &["networks", &network, "people", &person])).await?;
                out.show(&json!({}), || format!("{network} now has no memory or conversation of `{person}`."));
            }
        }
        Ok(())
    }
}

fn row(memory: &Value) -> [String; 4] {
    let words = text(memory, "text").split_whitespace().collect::<Vec<_>>().join(" ");
    [text(memory, "id").into(), local_time(memory, "created_at"), text(memory, "room").into(), words]
}
