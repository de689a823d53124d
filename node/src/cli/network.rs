//! `init`, `check`, `apply` and `export`.
//!
//! Maps and documents are read here, and only their geometry and text are sent. A node never opens a client's path.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use wardroom_documents::Folder;
use wardroom_space::{Action, DocumentFile, Documents, Files, Loaded, Network};

use super::Output;
use super::client::Client;
use super::output::{clip, count, warn};
use crate::service::Applied;

const STARTER: &str = include_str!("starter.yaml");
const FILE_BYTES_MAX: u64 = 256 << 20;
/// A real apply lists this many changes. A dry run lists all, since that is its purpose.
const CHANGES_SHOWN: usize = 40;
const NAME_WIDTH: usize = 80;

/// The files beside a network file.
struct Beside<'a> {
    folder: &'a Path,
    /// Says which document is being read, since a folder of them can take minutes.
    progress: ProgressBar,
}

impl Beside<'_> {
    /// The same network file must work on every system, whichever it was written on.
    fn find(&self, path: &str) -> PathBuf {
        self.folder.join(path.replace('\\', "/"))
    }
}

impl Files for Beside<'_> {
    fn read_if_there(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        self.find(path).exists().then(|| self.read(path)).transpose()
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, String> {
        let found = self.find(path);
        let place = if found == Path::new(path) { String::new() } else { format!(", at {}", found.display()) };
        read(&found).map_err(|error| format!("{}{place}", error.root_cause()))
    }

    fn documents(&self, path: &str) -> Result<Documents, String> {
        let (path, mut found) = (self.find(path), Documents::default());
        let files = if path.is_dir() {
            let folder = Folder::list(&path)?;
            found.warnings.extend(folder.warning().map(|warning| format!("{}: {warning}", path.display())));
            folder.documents.into_iter().map(|it| (it.path, Some(it.name), it.fault)).collect()
        } else {
            vec![(path, None, None)]
        };
        for (path, within, fault) in files {
            self.progress.set_message(clip(&path.display().to_string(), NAME_WIDTH));
            let text = fault.map_or_else(|| wardroom_documents::read(&path), Err).map(|read| {
                found.warnings.extend(read.warnings.iter().map(|warning| format!("{}: {warning}", path.display())));
                read.text.into()
            });
            found.files.push(DocumentFile { within, text });
        }
        Ok(found)
    }
}

pub(super) fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // A pipe has no size to go by.
    let all = std::fs::File::open(path).and_then(|file| match file.metadata()?.len() {
        size if size > FILE_BYTES_MAX => Ok(size),
        _ => file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes).map(|size| size as u64),
    });
    let size = all.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(size <= FILE_BYTES_MAX, "{} is larger than {} MiB", path.display(), FILE_BYTES_MAX >> 20);
    Ok(bytes)
}

/// Reads a network file with its maps and documents, and prints its warnings.
pub(super) fn load(file: &Path) -> anyhow::Result<Loaded> {
    let progress = ProgressBar::new_spinner().with_style(ProgressStyle::with_template("Reading {wide_msg}")?);
    let (folder, progress) = (file.parent().unwrap_or(Path::new("")), progress.with_finish(ProgressFinish::AndClear));
    let loaded = wardroom_space::load(&read(file)?, &Beside { folder, progress }).map_err(|errors| {
        let lines: Vec<_> = errors.messages().iter().map(|message| format!("{}: {message}", file.display())).collect();
        anyhow!("{}", lines.join("\nerror: "))
    })?;
    loaded.warnings.iter().for_each(|warning| warn(warning));
    Ok(loaded)
}

pub(super) async fn put(client: &Client, network: &Network, flags: &[(&str, bool)]) -> anyhow::Result<Value> {
    client.json(put_file(client, &network.id, network.to_json()).query(flags)).await
}

fn put_file(client: &Client, id: &str, file: Value) -> RequestBuilder {
    client.request(Method::PUT, &["networks", id]).header(CONTENT_TYPE, "application/json").body(file.to_string())
}

pub(super) fn size(network: &Network) -> (usize, usize) {
    (network.communities.len(), network.communities.iter().map(|community| community.rooms.len()).sum())
}

#[derive(Args)]
pub(super) struct Init {
    /// Where to write it
    #[arg(default_value = "network.yaml")]
    file: PathBuf,
}

impl Init {
    pub(super) fn run(self, out: Output) -> anyhow::Result<()> {
        let name = self.file.display();
        ensure!(!self.file.exists(), "{name} already exists; give another name");
        let written = std::fs::File::create_new(&self.file).and_then(|mut file| file.write_all(STARTER.as_bytes()));
        written.with_context(|| format!("cannot write {name}"))?;
        out.show(&json!({ "file": name.to_string() }), || {
            format!("Wrote {name}. Edit it, start a node with `wardroom up`, and run `wardroom apply {name}`.")
        });
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Check {
    /// The network file
    file: PathBuf,
}

impl Check {
    pub(super) fn run(self, out: Output) -> anyhow::Result<()> {
        let Loaded { network, documents, warnings } = load(&self.file)?;
        let (communities, rooms) = size(&network);
        let summary = json!({
            "network": network.id, "communities": communities, "rooms": rooms,
            "documents": documents.len(), "warnings": warnings,
        });
        out.show(&summary, || {
            let (communities, rooms) = (count(communities, "community", "communities"), count(rooms, "room", "rooms"));
            let listed = match documents.len() {
                0 => String::new(),
                listed => format!(" It lists {}.", count(listed, "document", "documents")),
            };
            format!("{} is valid: {communities} and {rooms}, lobbies included.{listed}", network.id)
        });
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Apply {
    /// The network file
    file: PathBuf,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Cancel unfinished work in rooms that the file removes
    #[arg(long)]
    cancel: bool,
    /// Why, for the history
    #[arg(long, short)]
    message: Option<String>,
}

impl Apply {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let Loaded { network, documents, warnings } = load(&self.file)?;
        let client = Client::from_env()?;
        if client.is_demo {
            warn("this node is the demo, whose data is deleted when it stops; `wardroom up` runs one that keeps it");
        }
        let flags = [("dry_run", self.dry_run), ("cancel", self.cancel)];
        let request = put_file(&client, &network.id, network.to_json_with(&documents));
        let mut reply = client.json(request.query(&flags).query(&[("message", self.message)])).await?;
        let applied: Applied = serde_json::from_value(reply.clone())?;
        let remote: Vec<_> = applied.warnings.iter().filter(|warning| !warnings.contains(warning)).cloned().collect();
        remote.iter().for_each(|warning| warn(warning));
        reply["warnings"] = [warnings, remote].concat().into();
        out.show(&reply, || describe(&applied, &client));
        Ok(())
    }
}

pub(super) fn describe(
    Applied { network, version, dry_run, restores, changes, .. }: &Applied,
    client: &Client,
) -> String {
    let url = client.url.as_str().trim_end_matches('/');
    if changes.is_empty() {
        let wanted = restores.map_or("the file".into(), |to| format!("version {to}"));
        return format!("{network} at {url} already matches {wanted}, at version {version}.");
    }
    let shown = if *dry_run { changes.len() } else { CHANGES_SHOWN };
    let mut lines: Vec<_> = changes.iter().take(shown).map(ToString::to_string).collect();
    lines.extend((changes.len() > shown).then(|| format!("… and {} more", changes.len() - shown)));
    let [added, renamed, changed, removed] = [Action::Add, Action::Rename, Action::Change, Action::Remove]
        .map(|action| changes.iter().filter(|change| change.action == action).count());
    let if_renamed = |words: String| if renamed > 0 { words } else { String::new() };
    let (rename, renamed) = (if_renamed(format!(" rename {renamed},")), if_renamed(format!(" {renamed} renamed,")));
    let back = restores.map(|to| format!(", back to version {to}")).unwrap_or_default();
    lines.push(match dry_run {
        true => {
            format!("\nWould add {added},{rename} change {changed} and remove {removed} at {url}{back}. Nothing was changed.")
        }
        false => format!(
            "\n{network} at {url} is now version {version}{back}: {added} added,{renamed} {changed} changed, {removed} removed."
        ),
    });
    lines.join("\n")
}

#[derive(Args)]
pub(super) struct Export {
    /// The network's id
    network: String,
    /// An earlier version, as `wardroom history` numbers them
    #[arg(long)]
    version: Option<u64>,
}

impl Export {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        let request = match self.version {
            None => client.request(Method::GET, &["networks", &self.network]),
            Some(version) => {
                client.request(Method::GET, &["networks", &self.network, "versions", &version.to_string()])
            }
        };
        if out.json {
            out.only_json(&client.json(request).await?);
        } else {
            out.piece(client.send(request.header(ACCEPT, "application/yaml")).await?.text().await?);
        }
        Ok(())
    }
}
