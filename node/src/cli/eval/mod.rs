//! `eval`: runs a file of regression cases against a node, as rehearsals.
//!
//! `play` runs a case and `checks` says what held; `score` compares that with a `baseline`, and `report` and `junit`
//! tell of it. Three things are kept apart throughout: a check that failed, one that nobody could judge, and a run that
//! could not be finished. Only the first says anything about the agent, and none of them counts as a pass.

mod baseline;
mod calls;
mod checks;
mod junit;
mod play;
mod report;
mod score;
mod session;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use clap::{Args, value_parser};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use wardroom_space::cases::{self, Case, Suite};

use self::baseline::{Baseline, Saver};
use self::play::{Attempt, Player};
use self::report::Report;
use self::score::Score;
use self::session::Session;
use super::client::Client;
use super::output::{count, note, table, warn};
use super::talk::Place;
use super::{Output, network};
use crate::host::Signals;

#[derive(Args)]
#[command(after_help = "A place or an agent given here replaces the file's default, and not a case's own.\n\
                        It needs an admin's or the operator's key.")]
pub(super) struct Eval {
    /// The cases, in YAML, JSON or JSON Lines
    file: PathBuf,
    #[command(flatten)]
    place: Place,
    /// The agent that answers [default: the room's own]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Run only the cases with this in their name or category; may be repeated
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Only validate the file and list its cases, with no node
    #[arg(long, conflicts_with_all = ["baseline", "save_baseline", "junit"])]
    list: bool,
    /// How often to run each case
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=100))]
    repeat: u32,
    /// The most runs under way at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..=256))]
    concurrency: u32,
    /// How long one turn or task may take
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    timeout: Duration,
    /// Count as regressions only the cases that do worse than in this file, or are not in it
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Save the results in this file; with --baseline, regressions are not saved
    #[arg(long, value_name = "FILE")]
    save_baseline: Option<PathBuf>,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The network's model that judges conditions [default: default]
    #[arg(long, value_name = "NAME")]
    judge_model: Option<String>,
    /// Do not exit with 1 merely because no model could judge a condition
    #[arg(long)]
    allow_unjudged: bool,
    /// Really call tools with effects, unless they are stubbed or a case says `live: false`
    #[arg(long)]
    live: bool,
    /// Keep the conversations, and leave unfinished tasks as they are
    #[arg(long)]
    keep: bool,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<jiff::SignedDuration>().ok().and_then(|it| Duration::try_from(it).ok());
    duration.filter(|it| !it.is_zero()).ok_or("write a time with its unit, such as 30s or 5m")
}

impl Eval {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let suite = self.load()?;
        let patterns = checks::compile(&suite).map_err(|errors| self.refuse(&errors))?;
        let chosen = self.choose(&suite)?;
        if self.list {
            out.show(&json!({ "defaults": suite.defaults, "cases": chosen }), || list(&chosen));
            return Ok(());
        }
        // A path that is wrong is found out before any tokens are spent.
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let saver = self.save_baseline.as_deref().map(Saver::open).transpose()?;
        let junit = self.junit.as_deref().map(|path| self.open_report(path)).transpose()?;

        let (session, started) = (Session::new(Client::from_env()?), Instant::now());
        let player = Player { session: &session, flags: &self, defaults: &suite.defaults, patterns: &patterns };
        let mut attempts = self.play_all(&player, &chosen).await?.into_iter();
        let score = |&case| Score::new(case, attempts.by_ref().take(self.repeat as usize).collect(), baseline.as_ref());
        let report = Report {
            scores: chosen.iter().map(score).collect(),
            removed: baseline.as_ref().map(|baseline| baseline.removed(&suite.cases)).unwrap_or_default(),
            has_baseline: baseline.is_some(),
            is_kept: self.keep,
            seconds: started.elapsed().as_secs_f64(),
        };
        calls::warn_of_unknown_tools(&session, &report.scores).await;

        // The files come first, since a reader of the output that leaves early ends the process.
        let xml = || junit::render(&self.file.to_string_lossy(), &report);
        let written = junit.map(|mut file| file.write_all(xml().as_bytes()).context("cannot write the JUnit report"));
        let saved = saver.map(|saver| saver.save(&suite.cases, &report));
        let verdict = report.verdict(self.allow_unjudged);
        out.show(&report.json(verdict.is_ok()), || report.text());
        written.into_iter().chain(saved).collect::<anyhow::Result<()>>().and(verdict)
    }

    fn load(&self) -> anyhow::Result<Suite> {
        let suite = cases::load(&network::read(&self.file)?).map_err(|errors| self.refuse(&errors.messages()))?;
        suite.warnings.iter().for_each(|warning| warn(warning));
        Ok(suite)
    }

    fn refuse(&self, errors: &[String]) -> anyhow::Error {
        let lines: Vec<_> = errors.iter().map(|error| format!("{}: {error}", self.file.display())).collect();
        anyhow!("{}", lines.join("\nerror: "))
    }

    fn choose<'a>(&self, suite: &'a Suite) -> anyhow::Result<Vec<&'a Case>> {
        let fits = |case: &Case, filter: &str| {
            case.category.iter().chain([&case.name]).any(|label| checks::contains(label, filter))
        };
        if let Some(idle) = self.filter.iter().find(|filter| !suite.cases.iter().any(|case| fits(case, filter))) {
            bail!("no case has `{idle}` in its name or category; --list shows them");
        }
        let is_chosen = |case: &&Case| self.filter.is_empty() || self.filter.iter().any(|filter| fits(case, filter));
        Ok(suite.cases.iter().filter(is_chosen).collect())
    }

    /// Empties the report's file at once, so that an old report cannot pass for that of a run that was killed.
    fn open_report(&self, path: &Path) -> anyhow::Result<std::fs::File> {
        let is_same = |other: &PathBuf| {
            other == path || path.canonicalize().is_ok_and(|it| other.canonicalize().is_ok_and(|other| other == it))
        };
        let mut others = [&self.file].into_iter().chain(&self.baseline).chain(&self.save_baseline);
        ensure!(!others.any(is_same), "--junit would overwrite {}; give the report a file of its own", path.display());
        let file = std::fs::create_dir_all(folder_of(path)).and_then(|()| std::fs::File::create(path));
        file.with_context(|| format!("cannot write {}", path.display()))
    }

    /// Every attempt at every case, in order. A signal ends those under way, which still clear up after themselves.
    async fn play_all(&self, player: &Player<'_>, chosen: &[&Case]) -> anyhow::Result<Vec<Attempt>> {
        let mut signals = Signals::catch()?;
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} runs, {elapsed}")?;
        let bar = ProgressBar::new(chosen.len() as u64 * u64::from(self.repeat)).with_style(style);
        let runs = chosen.iter().flat_map(|&case| std::iter::repeat_n(case, self.repeat as usize)).enumerate();
        let all = stream::iter(runs)
            .map(async |(at, case)| (at, player.play(case).await))
            .buffer_unordered(self.concurrency as usize)
            .inspect(|_| bar.inc(1))
            .collect::<Vec<_>>();
        let stopped_twice = async {
            signals.next().await;
            player.session.halt("the evaluation was interrupted".into());
            bar.suspend(|| note("Stopping. Interrupt again to leave without clearing up."));
            signals.next().await;
        };
        let mut attempts = tokio::select! {
            attempts = all => attempts,
            () = stopped_twice => bail!("the evaluation was interrupted"),
        };
        bar.finish_and_clear();
        attempts.sort_by_key(|&(at, _)| at);
        let left: Vec<_> = attempts.iter().filter_map(|(_, it)| Some((&it.user, it.left_behind.as_ref()?))).collect();
        if let Some((user, cause)) = left.first() {
            let runs = count(left.len(), "run", "runs");
            warn(&format!("could not clear up after {runs}, the first as the user {user}: {cause}"));
        }
        Ok(attempts.into_iter().map(|(_, attempt)| attempt).collect())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn list(cases: &[&Case]) -> String {
    let row = |case: &&Case| {
        let checks = case.turns.iter().map(|turn| turn.checks.len()).sum();
        let category = case.category.clone().unwrap_or_default();
        [case.name.clone(), count(case.turns.len(), "turn", "turns"), count(checks, "check", "checks"), category]
    };
    table(&cases.iter().map(row).collect::<Vec<_>>())
}
