//! `knowledge add`, `list`, `search` and `remove`.

mod add;
mod titles;

use anyhow::{bail, ensure};
use clap::Subcommand;
use indicatif::HumanBytes;
use reqwest::Method;
use serde_json::{Value, json};

use super::Output;
use super::client::Client;
use super::output::{count, each, indent, local_time, note, table_with_numbers, text, warn};
use super::talk::Place;

const ID_PREFIX: &str = "doc_";

#[derive(Subcommand)]
pub(super) enum Knowledge {
    /// Add files and folders of Markdown, text, HTML, PDF, DOCX or CSV; adding again replaces
    Add(add::Add),
    /// List the documents at or below a scope
    List {
        /// A network, a community, a room, or NETWORK/*/ROOM [default: every network in reach]
        #[arg(long, value_name = "PATH")]
        scope: Option<String>,
    },
    /// Show the passages that a room would find
    Search {
        #[command(flatten)]
        place: Place,
        /// What to look for
        #[arg(value_name = "TEXT", required = true)]
        words: Vec<String>,
        /// The most passages to show
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
        /// The least score to show, from 0 to 1
        #[arg(long, value_name = "SCORE")]
        threshold: Option<f64>,
        /// How to match [default: both]
        #[arg(long, value_parser = ["both", "keywords", "vectors"])]
        mode: Option<String>,
    },
    /// Remove documents
    Remove {
        /// A document's id or title
        #[arg(value_name = "DOCUMENT", required = true)]
        documents: Vec<String>,
        /// Where to look for a title [default: every network in reach]
        #[arg(long, value_name = "PATH")]
        scope: Option<String>,
    },
}

impl Knowledge {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        match self {
            Self::Add(add) => add.run(&client, out).await?,
            Self::List { scope } => {
                let documents = list(&client, scope).await?;
                let header = ["ID", "SCOPE", "SIZE", "AUDIENCE", "FROM", "ADDED", "TITLE"].map(String::from);
                let rows: Vec<_> = [header].into_iter().chain(documents.iter().map(row)).collect();
                out.show(&json!({ "items": documents, "next": null }), || table_with_numbers(&rows, 2..3));
            }
            Self::Search { place, words, limit, threshold, mode } => {
                let question = words.join(" ");
                ensure!(!question.trim().is_empty(), "there is nothing to look for");
                let room = text(&place.route(&client, &question).await?, "path").to_owned();
                let request = client.request(Method::GET, &["knowledge", "search"]);
                let request = request.query(&[("room", Some(&room)), ("q", Some(&question)), ("mode", mode.as_ref())]);
                let found = client.json(request.query(&[("limit", limit)]).query(&[("threshold", threshold)])).await?;
                note(format!("[{room}]"));
                found["note"].as_str().into_iter().for_each(warn);
                let passages: Vec<_> = each(&found, "items").map(passage).collect();
                out.show(
                    &found,
                    || if passages.is_empty() { "Nothing was found.".into() } else { passages.join("\n\n") },
                );
            }
            Self::Remove { documents, scope } => remove(&client, out, &documents, scope).await?,
        }
        Ok(())
    }
}

/// The documents at or below a scope, by scope and then by title.
async fn list(client: &Client, scope: Option<String>) -> anyhow::Result<Vec<Value>> {
    let mut documents = Vec::new();
    for scope in client.paths(scope).await? {
        documents.extend(client.first(&["knowledge"], &[("scope", Some(&*scope))], usize::MAX).await?.items);
    }
    documents.sort_by(|a, b| (text(a, "scope"), text(a, "title")).cmp(&(text(b, "scope"), text(b, "title"))));
    Ok(documents)
}

fn audience(document: &Value) -> String {
    each(document, "audience").filter_map(Value::as_str).collect::<Vec<_>>().join(",")
}

fn row(document: &Value) -> [String; 7] {
    let (field, size) = (|name| text(document, name).to_owned(), HumanBytes(document["bytes"].as_u64().unwrap_or(0)));
    let (from, added) = (if document["listed"] == true { "file" } else { "" }, local_time(document, "added_at"));
    [field("id"), field("scope"), size.to_string(), audience(document), from.into(), added, field("title")]
}

fn passage(found: &Value) -> String {
    let mut names = vec![text(found, "title"), text(found, "heading")];
    names.retain(|name| !name.is_empty());
    let (score, scope) = (found["score"].as_f64().unwrap_or(0.0), text(found, "scope"));
    format!("{score:.2}  {} ({scope})\n{}", names.join(" > "), indent("      ", text(found, "text")))
}

/// Every name is looked up first, so that a mistyped one removes nothing.
async fn remove(client: &Client, out: Output, names: &[String], scope: Option<String>) -> anyhow::Result<()> {
    let (all, mut chosen) = (list(client, scope.clone()).await?, Vec::new());
    let scope = scope.as_deref().map(|scope| scope.trim_matches('/'));
    for name in names {
        let mut found: Vec<_> = all.iter().filter(|it| it["id"] == *name || it["title"] == *name).collect();
        if found.iter().any(|it| it["scope"].as_str() == scope) {
            found.retain(|it| it["scope"].as_str() == scope);
        }
        match found[..] {
            [] => {
                let kind = if name.starts_with(ID_PREFIX) { "id" } else { "title" };
                bail!("no document has the {kind} `{name}`; `wardroom knowledge list` shows them")
            }
            [only] if only["listed"] == true => {
                bail!("the network's file lists `{name}`; remove it there, and apply it")
            }
            [only] if chosen.contains(&only) => {}
            [only] => chosen.push(only),
            _ => {
                let lines: String =
                    found.iter().map(|it| format!("\n  {}  {}", text(it, "id"), text(it, "scope"))).collect();
                bail!(
                    "{} are titled `{name}`; give an id or --scope{lines}",
                    count(found.len(), "document", "documents")
                )
            }
        }
    }
    for document in &chosen {
        client.send(client.request(Method::DELETE, &["knowledge", text(document, "id")])).await?;
        out.line(format!("Removed `{}` from {}.", text(document, "title"), text(document, "scope")));
    }
    out.only_json(&json!({ "items": chosen, "next": null }));
    Ok(())
}
