//! Seeing rows through, each by exactly one task.
//!
//! A row's intent is on disk before its task is asked for, under a key that a repeat shares. That key lapses after a
//! day, so a later run first looks among the node's tasks for any whose making it never heard of.

use std::cell::{Cell, RefCell};
use std::collections::{HashSet, VecDeque};
use std::future::ready;
use std::time::Duration;

use anyhow::ensure;
use futures::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::node::{HOLD_MAX, Node};
use super::progress::{Progress, Record, State};
use super::report::Reporter;
use super::steps;
use crate::cli::client::{code, passing, status};
use crate::cli::output::{each, local_time, text, time, warn};
use crate::cli::task::find::short;
use crate::cli::task::wait;

/// By default a batch stops when this many of its latest rows have failed, which chance alone does not explain.
const FAILURES_MAX: usize = 20;
const LATEST_ROWS: usize = 50;
const HOLD_FIRST: Duration = Duration::from_secs(1);
/// A task that sleeps for longer is left to a later run. The pauses after a fault are all shorter.
const SLEEP_MAX: SignedDuration = SignedDuration::from_mins(10);
const WAKING_TIMES: [&str; 3] = ["wakes_at", "not_before", "retry_at"];

/// A row that can be sent.
pub(super) struct Job {
    pub(super) line: usize,
    /// Its name in the progress file.
    pub(super) key: String,
    pub(super) body: Value,
}

/// Stops a batch that keeps failing.
pub(super) struct Brake {
    failures_max: usize,
    /// How many of the latest rows are counted.
    window: usize,
    latest: VecDeque<bool>,
    failures: usize,
}

impl Brake {
    /// One that stops at a total, if that is given.
    pub(super) fn new(total: Option<usize>) -> Self {
        let (failures_max, window) = total.map_or((FAILURES_MAX, LATEST_ROWS), |total| (total, usize::MAX));
        Self { failures_max, window, latest: VecDeque::new(), failures: 0 }
    }

    fn is_on(&self) -> bool {
        self.failures >= self.failures_max
    }

    fn count(&mut self, has_failed: bool) {
        if self.is_on() {
            return;
        }
        if self.latest.len() == self.window {
            self.failures -= usize::from(self.latest.pop_front() == Some(true));
        }
        self.latest.push_back(has_failed);
        self.failures += usize::from(has_failed);
    }
}

pub(super) struct Run<'a> {
    pub(super) node: Node<'a>,
    pub(super) progress: &'a Progress,
    pub(super) reporter: &'a Reporter,
    pub(super) bar: &'a ProgressBar,
    pub(super) retries_failed: bool,
    pub(super) brake: RefCell<Brake>,
    pub(super) has_told_of_fault: Cell<bool>,
}

impl Run<'_> {
    /// Takes each job as far as it goes without a person. An error leaves the tasks under way to the next run.
    pub(super) async fn all(&self, jobs: &[&Job], concurrency: usize) -> anyhow::Result<()> {
        self.find_unheard_of(jobs).await?;
        let started = Cell::new(0);
        let admitted = stream::iter(jobs).take_while(|_| ready(!self.brake.borrow().is_on()));
        let first = admitted
            .inspect(|_| started.update(|rows| rows + 1))
            .map(|job| async { self.row(job, self.retries_failed).await.map(|()| self.bar.inc(1)) });
        first.buffer_unordered(concurrency).try_collect::<()>().await?;
        let failures = self.brake.borrow().failures;
        ensure!(
            started.get() == jobs.len(),
            "stopped after {failures} failures; mend their cause, or raise --max-failures"
        );
        // In a long batch, people have often decided by now.
        let waited = jobs.iter().filter(|job| self.record(job).state == State::Waiting);
        stream::iter(waited).map(|job| self.row(job, false)).buffer_unordered(concurrency).try_collect().await
    }

    fn record(&self, job: &Job) -> Record {
        Record { line: job.line, is_dropped: false, ..self.progress.get(&job.key).unwrap_or_default() }
    }

    async fn find_unheard_of(&self, jobs: &[&Job]) -> anyhow::Result<()> {
        let records = jobs.iter().map(|job| (&job.key, self.record(job)));
        let in_doubt: Vec<_> = records.filter(|(_, record)| record.asked.is_some()).collect();
        let Some(since) = in_doubt.iter().filter_map(|(_, record)| record.asked).min() else { return Ok(()) };
        let marks: HashSet<_> = in_doubt.iter().map(|(key, record)| self.progress.mark(key, record)).collect();
        let mut found = self.node.search(since, |trace| marks.contains(trace)).await?;
        for (key, record) in in_doubt {
            if let Some(id) = found.remove(&self.progress.mark(key, &record)) {
                self.progress.put(key, &Record { task: Some(id), asked: None, ..record })?;
            }
        }
        Ok(())
    }

    async fn row(&self, job: &Job, retries: bool) -> anyhow::Result<()> {
        let before = self.record(job);
        let (record, is_out_of_budget) = match self.begin(job, before.clone(), retries).await? {
            Ok((record, task)) => self.follow(job, record, task).await?,
            Err(record) => (record, false),
        };
        self.progress.put(&job.key, &record)?;
        // Old failures do not count, or a batch that they once stopped could never get past them.
        if record.state != before.state || (retries && record.state.is_failure() && record.task.is_some()) {
            // A spent budget would make every later row wait as well.
            self.brake.borrow_mut().count(record.state.is_failure() || is_out_of_budget);
        }
        if record.state != before.state {
            self.bar.suspend(|| self.reporter.row(&record));
        }
        Ok(())
    }

    /// The row's task, which is made or reopened if need be; or else the record of why it has none.
    async fn begin(&self, job: &Job, old: Record, retries: bool) -> anyhow::Result<Result<(Record, Value), Record>> {
        let Some(id) = &old.task else { return self.create(job, old).await };
        let afresh = Record { line: job.line, attempt: old.attempt + 1, ..Record::default() };
        let task = match self.node.task(id, Duration::ZERO).await {
            Err(error) if code(&error) != Some("not_found") => return Err(error),
            Err(_) if retries && old.state.is_failure() => return self.create(job, afresh).await,
            Err(_) if old.state.is_failure() => return Ok(Err(old)),
            Err(_) => return Ok(Err(vanished(old))),
            Ok(task) => task,
        };
        if !retries || !old.state.is_failure() || !matches!(text(&task, "state"), "failed" | "cancelled") {
            return Ok(Ok((old, task)));
        }
        // Reopening goes on from the journal, so what the task has already done is not done again.
        match self.node.reopen(&task).await {
            Ok(task) => Ok(Ok((old, task))),
            Err(error) if is_about_row(&error) => {
                let task = self.node.task(id, Duration::ZERO).await?;
                // Somebody else may just have retried it.
                if !matches!(text(&task, "state"), "failed" | "cancelled") {
                    return Ok(Ok((old, task)));
                }
                // A workflow that has undone its steps has nothing to go on from.
                let why = match code(&error) {
                    Some("wrong_state") => match steps::left_standing(&self.node.journal(id).await?) {
                        None => return self.create(job, afresh).await,
                        Some(step) => format!("its step `{step}` may not be undone, and would then happen twice"),
                    },
                    _ => format!("{error:#}"),
                };
                self.bar.suspend(|| warn(&format!("line {}: its task cannot be retried: {why}", job.line)));
                Ok(Ok((old, task)))
            }
            Err(error) => Err(error),
        }
    }

    async fn create(&self, job: &Job, old: Record) -> anyhow::Result<Result<(Record, Value), Record>> {
        let asked = old.asked.or_else(|| Some(Timestamp::now()));
        let intent = Record { state: State::Running, asked, error: None, ..old };
        self.progress.put(&job.key, &intent)?;
        self.progress.sync().await?;
        match self.node.create(&job.body, &self.progress.mark(&job.key, &intent)).await {
            Ok(task) => Ok(Ok((intent, task))),
            Err(error) if is_about_row(&error) => {
                let error = match code(&error) {
                    Some("place_needed") => {
                        "it has no place; give `room`, or `lon` and `lat`, or --room or --at".into()
                    }
                    Some("network_needed") => "several networks fit it; give `network`, or --network".into(),
                    _ => format!("{error:#}"),
                };
                Ok(Err(Record { state: State::Bad, asked: None, error: Some(error), ..intent }))
            }
            Err(error) => Err(error),
        }
    }

    /// Stays with a task until it ends or waits. Also returns whether it waits for a budget.
    async fn follow(&self, job: &Job, old: Record, mut task: Value) -> anyhow::Result<(Record, bool)> {
        let (id, mut hold) = (text(&task, "id").to_owned(), HOLD_FIRST);
        let room = Some(text(&task, "room").to_owned());
        let (line, attempt) = (job.line, old.attempt);
        let running =
            Record { line, attempt, state: State::Running, task: Some(id.clone()), room, ..Record::default() };
        loop {
            let ended =
                [State::Done, State::Failed, State::Cancelled].into_iter().find(|it| task["state"] == it.name());
            if let Some(state) = ended {
                let tokens = Some(steps::tokens(&self.node, &task).await?);
                let taken = time(&task, "updated_at").zip(time(&task, "created_at"));
                let time_ms = taken.and_then(|(end, start)| end.duration_since(start).as_millis().try_into().ok());
                let error = task["error"].as_str().map(str::to_owned);
                return Ok((Record { state, result: task["result"].take(), error, time_ms, tokens, ..running }, false));
            }
            if let Some((why, is_budget)) = self.hindrance(&task).await? {
                let tokens = Some(steps::tokens(&self.node, &task).await?);
                return Ok((Record { state: State::Waiting, error: Some(why), tokens, ..running }, is_budget));
            }
            self.progress.put(&job.key, &running)?;
            if let Some(fault) = task["fault"].as_str().filter(|_| !self.has_told_of_fault.replace(true)) {
                self.bar.suspend(|| warn(&format!("line {line}: its task pauses, and will try again: {fault}")));
            }
            // A node that is stopping answers at once, however long it is asked to hold.
            let pace = tokio::time::sleep(HOLD_FIRST);
            task = match self.node.task(&id, hold).await {
                Err(error) if code(&error) == Some("not_found") => return Ok((vanished(running), false)),
                other => other?,
            };
            if matches!(text(&task, "state"), "queued" | "blocked" | "running") {
                pace.await;
            }
            hold = (hold * 2).min(HOLD_MAX);
        }
    }

    /// What keeps a task from going on, if only a person or a long time can end that, and whether it is a budget.
    async fn hindrance(&self, task: &Value) -> anyhow::Result<Option<(String, bool)>> {
        let mut tasks = vec![task.clone()];
        while let Some(task) = tasks.pop() {
            let id = short(text(&task, "id"));
            if let Some(first) = each(&task, "waiting").next().filter(|_| task["state"] == "waiting") {
                let why = format!("it waits for {}; see `wardroom task show {id}`", wait::describe(first));
                return Ok(Some((why, first["kind"] == "budget")));
            }
            let is_far = |field: &&str| time(&task, field).is_some_and(|at| at > Timestamp::now() + SLEEP_MAX);
            if let Some(field) = WAKING_TIMES.into_iter().find(is_far).filter(|_| task["state"] != "running") {
                return Ok(Some((format!("it sleeps until {}", local_time(&task, field)), false)));
            }
            // A task whose delegate waits for a person shows only as blocked.
            for delegate in each(&task, "delegates").filter_map(Value::as_str) {
                match self.node.task(delegate, Duration::ZERO).await {
                    Err(error) if code(&error) == Some("not_found") => {}
                    other => tasks.push(other?),
                }
            }
        }
        Ok(None)
    }
}

/// Whether the node refused this one request, and may well take the next row's.
fn is_about_row(error: &anyhow::Error) -> bool {
    passing(error).is_none() && matches!(status(error), Some(400 | 403 | 404 | 409 | 413 | 422))
}

fn vanished(record: Record) -> Record {
    let error = "its task was deleted, or is out of this key's reach, so whether it was done is unknown";
    Record { state: State::Failed, error: Some(error.into()), ..record }
}
