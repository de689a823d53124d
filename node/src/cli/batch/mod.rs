//! `batch`: one task for each row of a file, and a file of what came of them.
//!
//! Rows become requests, and the progress file says which of those have been made. The output is only a view of the
//! two, so a batch can be stopped at any moment and run again. The node knows nothing of batches.

mod input;
mod node;
mod progress;
mod report;
mod request;
mod results;
mod run;
mod steps;
mod workflow;

use std::cell::Cell;
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{anyhow, bail, ensure};
use clap::Args;
use clap::builder::RangedU64ValueParser;
use jiff::SignedDuration;
use serde_json::{Value, json};

use self::input::Input;
use self::node::Node;
use self::progress::{Progress, Record, State, digest};
use self::report::Reporter;
use self::request::{HEADER_NAMES, Requests};
use self::results::Results;
use self::run::{Brake, Job, Run};
use self::workflow::Workflow;
use super::client::{Client, status};
use super::output::{count, exact, note};
use super::talk::Place;
use super::{Output, network};
use crate::host::Signals;

/// Each row under way holds a connection, and many systems allow a process 256 files.
const CONCURRENCY_MAX: u64 = 200;
/// A request must not be repeated after its idempotency key has lapsed, which takes a day.
const PATIENCE_MAX: SignedDuration = SignedDuration::from_hours(12);

const AFTER_HELP: &str = "Columns, in any case: goal or query; room, or lon and lat; network, agent and user.\n\
                          Flags give what a row leaves blank. Run it again to resume; OUT.progress keeps its place.";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Batch {
    /// A CSV or JSON Lines file, with one task a row
    file: PathBuf,
    /// Where the rows go, with their results: .csv, .tsv or .jsonl
    #[arg(long, short, value_name = "FILE", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// Run this workflow for each row, with the columns as its input
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    workflow: Option<String>,
    #[command(flatten)]
    place: Place,
    /// The agent that does the rows [default: the room's own]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The end user that the rows are for
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// A column that is only data, though it has a name such as room or user; may be repeated
    #[arg(long, value_name = "COLUMN")]
    plain: Vec<String>,
    /// Do only the first N rows, as a trial; a later run goes on from there
    #[arg(long, value_name = "N", value_parser = from_one(u32::MAX.into()))]
    limit: Option<usize>,
    /// How many rows are under way at once
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = from_one(CONCURRENCY_MAX))]
    concurrency: usize,
    /// Stop once this many rows have failed in this run [default: 20 of the latest 50]
    #[arg(long, value_name = "N", value_parser = from_one(u32::MAX.into()))]
    max_failures: Option<usize>,
    /// How long to keep trying while the node is away or overloaded
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = patience)]
    patience: SignedDuration,
    /// Try failed and cancelled rows again, from where they stopped
    #[arg(long)]
    retry_failed: bool,
    /// Go on although rows that were already run have been edited or removed; edited ones run again
    #[arg(long)]
    allow_changes: bool,
    /// Only print each row's request; nothing is run or written
    #[arg(long)]
    dry_run: bool,
}

fn from_one(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

fn patience(text: &str) -> Result<SignedDuration, &'static str> {
    let duration = text.parse().ok().filter(|it: &SignedDuration| it.is_positive() && *it <= PATIENCE_MAX);
    duration.ok_or("write a duration such as 90s or 10m, of at most 12h")
}

/// A row that can be sent, or the record of why it cannot.
type Planned = Result<Job, Box<Record>>;

impl Batch {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let bytes = network::read(&self.file)?;
        let workflow = match &self.workflow {
            Some(name) => Some(Workflow::find(&Client::from_env()?, name, self.place.path()).await?),
            None => None,
        };
        let in_file = |fault| anyhow!("{}: {fault}", self.file.display());
        let expected: Vec<_> = workflow.iter().flat_map(Workflow::properties).chain(HEADER_NAMES).collect();
        let input = Input::read(&self.file, &bytes, &expected).map_err(in_file)?;
        drop(bytes);
        let plan = self.plan(&input, workflow.as_ref()).map_err(in_file)?;
        let (reporter, limit) = (Reporter::default(), self.limit.unwrap_or(usize::MAX).min(plan.len()));
        let Some(path) = self.out.as_deref().filter(|_| !self.dry_run) else {
            return show_plan(out, &plan[..limit], &reporter);
        };

        let (results, progress) = Results::open(&input, &self.file, path)?;
        self.check_changes(&plan, &progress)?;
        plan.iter().filter_map(|row| row.as_ref().err()).for_each(|bad| reporter.row(bad));
        let jobs: Vec<_> = plan[..limit].iter().flatten().collect();
        let stop = self.work(&jobs, &progress, &reporter).await.err().map(|error| format!("{error:#}"));

        let record = |(at, row): (usize, &Planned)| match row {
            Ok(job) => {
                let unbegun =
                    Record { state: if at < limit { State::Pending } else { State::Skipped }, ..Record::default() };
                Record { line: job.line, ..progress.get(&job.key).unwrap_or(unbegun) }
            }
            Err(bad) => Record::clone(bad),
        };
        let records: Vec<_> = plan.iter().enumerate().map(record).collect();
        results.write(&records, &progress).await.inspect_err(|_| stop.iter().for_each(note))?;
        reporter.end(out, path, &records, stop)
    }

    fn plan(&self, input: &Input, workflow: Option<&Workflow>) -> Result<Vec<Planned>, String> {
        let mut defaults = json!({ "agent": self.agent, "user": self.user });
        self.place.add_to(&mut defaults);
        let requests = Requests::new(input, defaults, workflow, &self.plain)?;
        if input.rows.is_empty() {
            return Err("it has no rows".into());
        }
        let mut seen = HashMap::<String, usize>::new();
        let planned = input.rows.iter().map(|row| match requests.body(row) {
            Ok(mut body) => {
                // The order of the columns is no part of what a row asks.
                body.sort_all_objects();
                let asked = digest(body.to_string());
                let alike = seen.entry(asked.clone()).and_modify(|rows| *rows += 1).or_insert(1);
                Ok(Job { line: row.line, key: format!("{asked}-{alike}"), body })
            }
            Err(fault) => {
                Err(Box::new(Record { line: row.line, state: State::Bad, error: Some(fault), ..Record::default() }))
            }
        });
        Ok(planned.collect())
    }

    /// A forgotten flag, or a spreadsheet that respells a column, makes every row look new. So the user is asked.
    fn check_changes(&self, plan: &[Planned], progress: &Progress) -> anyhow::Result<()> {
        let missing = progress.missing(&plan.iter().flatten().map(|job| job.key.as_str()).collect());
        if let Some((_, first)) = missing.first().filter(|_| !self.allow_changes) {
            bail!(
                "{} been edited or removed since, or the flags differ (the first was on line {}). Put that back, or \
                 choose another --out, or pass --allow-changes to run edited rows again and leave removed ones out",
                count(missing.len(), "row that was already run has", "rows that were already run have"),
                first.line
            );
        }
        missing.into_iter().try_for_each(|(key, record)| progress.put(&key, &Record { is_dropped: true, ..record }))
    }

    /// Runs the jobs that are not done, until they are or the user asks to stop.
    async fn work(&self, jobs: &[&Job], progress: &Progress, reporter: &Reporter) -> anyhow::Result<()> {
        let is_open = |job: &&Job| progress.get(&job.key).is_none_or(|record| record.state != State::Done);
        let open: Vec<_> = jobs.iter().copied().filter(is_open).collect();
        let done = jobs.len() - open.len();
        if done > 0 {
            note(format!("{} done in an earlier run.", count(done, "row was", "rows were")));
        }
        if open.is_empty() {
            return Ok(());
        }
        let (client, mut signals, bar) = (Client::from_env()?, Signals::catch()?, report::bar(jobs.len(), done)?);
        let run = Run {
            node: Node::new(&client, &bar, self.patience),
            progress,
            reporter,
            bar: &bar,
            retries_failed: self.retry_failed,
            brake: Brake::new(self.max_failures).into(),
            has_told_of_fault: Cell::new(false),
        };
        let all = async {
            // A node that was never reached is more likely the wrong one than a restarting one.
            match client.networks().await {
                Err(error) if !matches!(status(&error), Some(429 | 503)) => Err(error),
                _ => run.all(&open, self.concurrency).await,
            }
        };
        tokio::select! {
            outcome = all => outcome,
            () = signals.next() => bail!("interrupted"),
            never = report::keep_posted(&bar) => match never {},
        }
    }
}

fn show_plan(out: Output, plan: &[Planned], reporter: &Reporter) -> anyhow::Result<()> {
    for row in plan {
        let shown: Value = match row {
            Ok(job) => json!({ "line": job.line, "request": job.body }),
            Err(bad) => json!({ "line": bad.line, "error": bad.error }),
        };
        out.only_json(&shown);
        match row {
            Ok(job) => out.line(exact(&job.body)),
            Err(bad) => reporter.row(bad),
        }
    }
    let bad = plan.iter().filter(|row| row.is_err()).count();
    ensure!(bad == 0, "{} bad", count(bad, "row is", "rows are"));
    Ok(())
}
