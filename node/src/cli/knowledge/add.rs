//! `knowledge add`. Files are read here, one at a time, and only their text is sent.
//!
//! A fault of one file is told and the rest go on. Any other, such as a lost node, stops the command; since adding
//! again replaces, it can simply be run again.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{bail, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::Method;
use serde_json::{Value, json};
use wardroom_documents::Extracted;

use super::titles::{self, Source};
use crate::cli::Output;
use crate::cli::client::{Client, passing, status};
use crate::cli::output::{clip, count, note, text, warn};

const BAR: &str = "{bar:30} {pos}/{len} files, {elapsed} so far  {wide_msg}";
const TICK: Duration = Duration::from_millis(500);
const NAME_WIDTH: usize = 80;
/// The pauses before a document is sent again, which outlast an election.
const PAUSES: [Duration; 3] = [Duration::from_millis(500), Duration::from_secs(2), Duration::from_secs(5)];

#[derive(Args)]
pub(in crate::cli) struct Add {
    /// Files, and folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Who knows them: a network, a community, a room, or NETWORK/*/ROOM [default: the only network]
    #[arg(long, value_name = "PATH")]
    scope: Option<String>,
    /// Show them only to keys in one of these audiences; with no name, to all [default: as before, else to all]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', num_args = 0..=1)]
    audience: Option<Vec<String>>,
    /// The title of one file [default: its name]
    #[arg(long)]
    title: Option<String>,
}

/// What has become of the files so far.
#[derive(Default)]
struct Report {
    items: Vec<Value>,
    failed: Vec<Value>,
}

impl Add {
    pub(super) async fn run(self, client: &Client, out: Output) -> anyhow::Result<()> {
        let is_one_file = matches!(&self.paths[..], [only] if !only.is_dir());
        ensure!(
            self.title.is_none() || is_one_file,
            "--title names one file; leave it out for a folder or for several"
        );
        ensure!(self.title.as_ref().is_none_or(|it| !it.trim().is_empty()), "--title is blank");
        // An unset variable in a script must not open the documents to everyone.
        ensure!(!self.audience.iter().flatten().any(|name| name.trim().is_empty()), "--audience has a blank name");
        let scope = match &self.scope {
            Some(scope) => scope.trim_matches('/').to_owned(),
            None => client.network(None, None).await.map_err(|error| error.context("--scope is needed"))?,
        };
        ensure!(!scope.is_empty(), "--scope is blank");
        let mut present = super::list(client, Some(scope.clone())).await?;
        present.retain(|document| document["scope"] == shortest(&scope));
        let present: HashSet<&str> = present.iter().map(|it| text(it, "title")).collect();
        let mut sources = titles::gather(&self.paths, &|title| present.contains(title), &mut |it| warn(&it));
        if let (Some(title), [only]) = (&self.title, &mut sources[..]) {
            title.trim().clone_into(&mut only.title);
        }

        // With none, the node keeps that of the document which is replaced.
        let audience = self.audience.as_ref().map(|names| names.iter().map(|name| name.trim()).collect::<Vec<_>>());
        let bar = ProgressBar::new(sources.len() as u64).with_style(ProgressStyle::with_template(BAR)?);
        let bar = bar.with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(TICK);
        let (mut report, mut stopped) = (Report::default(), Ok(()));
        for source in &sources {
            let file = source.path.display().to_string();
            bar.set_message(clip(&file, NAME_WIDTH));
            match add_one(client, source, json!({ "scope": scope, "title": source.title, "audience": audience })).await
            {
                Ok(Ok((mut document, warnings))) => {
                    bar.suspend(|| {
                        warnings.iter().for_each(|warning| warn(&format!("{file}: {warning}")));
                        out.line(describe(&document));
                    });
                    (document["file"], document["warnings"]) = (file.into(), warnings.into());
                    report.items.push(document);
                }
                Ok(Err(cause)) => {
                    bar.suspend(|| note(format!("error: {file}: {cause}")));
                    report.failed.push(json!({ "file": file, "error": cause }));
                }
                Err(error) => {
                    stopped = Err(error.context(format!("stopped at {file}")));
                    break;
                }
            }
            bar.inc(1);
        }
        drop(bar);
        report.show(out, &scope);
        stopped?;
        if !report.failed.is_empty() {
            bail!("{} of {} could not be added", report.failed.len(), count(sources.len(), "file", "files"));
        }
        Ok(())
    }
}

/// A scope as the node gives it back: `acme/east/*` is `acme/east`.
fn shortest(scope: &str) -> &str {
    scope.trim_end_matches("/*")
}

/// The stored document and its warnings, or else what is wrong with this file alone.
async fn add_one(
    client: &Client,
    source: &Source,
    mut body: Value,
) -> anyhow::Result<Result<(Value, Vec<String>), String>> {
    let (path, fault) = (source.path.clone(), source.fault.clone());
    let read = move || fault.map_or_else(|| wardroom_documents::read(&path), Err);
    let Extracted { text, warnings } = match tokio::task::spawn_blocking(read).await? {
        Ok(extracted) => extracted,
        Err(cause) => return Ok(Err(cause)),
    };
    body["text"] = text.into();
    let mut pauses = PAUSES.into_iter();
    loop {
        let error = match client.json(client.request(Method::POST, &["knowledge"]).json(&body)).await {
            Ok(document) => return Ok(Ok((document, warnings))),
            Err(error) => error,
        };
        match passing(&error).zip(pauses.next()) {
            Some((asked, pause)) => tokio::time::sleep(asked.max(pause)).await,
            None if matches!(status(&error), Some(400 | 409 | 413 | 422)) => return Ok(Err(format!("{error:#}"))),
            None => return Err(error),
        }
    }
}

fn describe(document: &Value) -> String {
    let line = format!("{:9}  {}", text(document, "change"), text(document, "title"));
    match super::audience(document) {
        names if names.is_empty() => line,
        names => format!("{line} (only for {names})"),
    }
}

impl Report {
    fn show(&self, out: Output, scope: &str) {
        out.only_json(&json!({ "items": self.items, "failed": self.failed }));
        let [added, replaced, unchanged] =
            ["added", "replaced", "unchanged"].map(|it| self.items.iter().filter(|item| item["change"] == it).count());
        if !self.items.is_empty() {
            out.line(format!("\n{scope}: {added} added, {replaced} replaced, {unchanged} unchanged."));
        }
    }
}
