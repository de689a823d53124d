//! `key create`, `key list` and `key revoke`.

use clap::Subcommand;
use reqwest::Method;
use serde_json::{Value, json};
use wardroom_space::Budget;

use super::Output;
use super::client::Client;
use super::output::{self, note, table, text};

#[derive(Subcommand)]
pub(super) enum Key {
    /// Make a key, and print its secret once
    #[command(alias = "add")]
    Create {
        /// What it may do
        #[arg(long, value_parser = ["guest", "member", "admin", "operator"])]
        role: String,
        /// Where: the path of a network, a community or a room [default: this key's own scope]
        #[arg(long, value_name = "PATH")]
        scope: Option<String>,
        /// A label for people
        #[arg(long)]
        name: Option<String>,
        /// The audiences that it is in
        #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
        audience: Vec<String>,
        /// The most that agents may do for it [default: this key's own ceiling]
        #[arg(long, value_name = "NAME,…", value_delimiter = ',', num_args = 0..=1)]
        capabilities: Option<Vec<String>>,
        /// The most tokens that it and the keys it makes may spend: 100000, or 100000/day (or hour, month)
        #[arg(long, value_name = "TOKENS[/PER]", value_parser = budget)]
        budget: Option<Budget>,
        /// The most requests that it and the keys it makes may send to one node: 10/second (or minute, hour)
        #[arg(long, value_name = "N/PER", value_parser = super::edge::rate)]
        rate: Option<wardroom_state::RequestRate>,
        /// When it stops working: a duration such as 30d, or a time in RFC 3339
        #[arg(long, value_name = "WHEN")]
        expires: Option<String>,
        /// Tie it to one entity, whose positions it may send and whose surroundings it may hear, and no more
        #[arg(long, value_name = "NAME")]
        entity: Option<String>,
    },
    /// List the keys that this key manages
    List,
    /// Revoke a key, and every key that it made
    Revoke {
        /// The key's id, which starts with key_
        id: String,
    },
}

impl Key {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        match self {
            Self::Create { role, scope, name, audience, capabilities, budget, rate, expires, entity } => {
                let body = json!({
                    "role": role, "scope": scope, "name": name,
                    "audience": audience, "capabilities": capabilities, "budget": budget, "rate": rate,
                    "expires": expires, "entity": entity,
                });
                let key = client.json(client.request(Method::POST, &["keys"]).json(&body)).await?;
                eprintln!("Made {}. Its secret is not stored, and is shown only now.", text(&key, "id"));
                out.show(&key, || text(&key, "key").to_owned());
                // The key is made, so failing to add this must not fail the command.
                let networks = if role == "admin" { client.items(&["networks"]).await.ok() } else { None };
                if networks.iter().flatten().any(|network| network["id"] == key["scope"] && network["version"] == 0) {
                    note(format!(
                        "The network `{}` has no file yet. Its name is now reserved, and this key can apply one.",
                        text(&key, "scope")
                    ));
                }
            }
            Self::List => {
                let keys = client.items(&["keys"]).await?;
                let header = ["ID", "ROLE", "SCOPE", "AUDIENCE", "BUDGET", "RATE", "STATUS", "EXPIRES", "NAME"]
                    .map(String::from);
                let rows: Vec<_> = [header].into_iter().chain(keys.iter().map(row)).collect();
                out.show(&json!({ "items": keys, "next": null }), || table(&rows));
            }
            Self::Revoke { id } => {
                let key = client.json(client.request(Method::DELETE, &["keys", &id])).await?;
                out.show(&key, || format!("Revoked {id}, and every key that it made."));
            }
        }
        Ok(())
    }
}

fn budget(text: &str) -> Result<Budget, &'static str> {
    let (tokens, per) = text.split_once('/').unwrap_or((text, "total"));
    let parts = tokens.trim().parse().ok().zip(serde_json::from_value(per.trim().into()).ok());
    parts
        .map(|(tokens, per)| Budget { tokens, per })
        .ok_or("write tokens, then /hour, /day or /month unless it is a total")
}

fn row(key: &Value) -> [String; 9] {
    let audience: Vec<_> = key["audience"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let (field, scope) = (|name| text(key, name).to_owned(), key["scope"].as_str().unwrap_or("(removed)").to_owned());
    let budget = output::budget(&key["budget"]);
    let rate = key["rate"]["per"].as_str().map_or(String::new(), |per| format!("{}/{per}", key["rate"]["requests"]));
    [
        field("id"),
        field("role"),
        scope,
        audience.join(","),
        budget,
        rate,
        field("status"),
        field("expires"),
        field("name"),
    ]
}
