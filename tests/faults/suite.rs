//! The command line, the runs that it chooses among, and their counts.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{bail, ensure};
use clap::{CommandFactory, Parser};
use tokio::signal::unix::{SignalKind, signal};

use crate::check::Rule;
use crate::faults::{Fault, Round, SHORT_RUN, fixed_schedule, random_schedule};
use crate::history::{Action, History};
use crate::trial::{self, Setting, Verdict};
use crate::{disk, doctor, power_cut};

/// Each planted bug, the fault that is aimed at it, and the rules of which one must then be broken.
const PLANTS: [(&str, Fault, &[Rule]); 2] = [
    ("no-fence", Fault::PauseInModelCall, &[Rule::OnceEffect, Rule::OneResult]),
    ("early-ack", Fault::KillWithWriteInFlight, &[Rule::LostWrite]),
];
/// A busy machine can spoil an aimed fault's moment, as by an election just before it.
const PLANT_TRIES: u64 = 5;
/// The rest are in the folder that is kept.
const VIOLATIONS_SHOWN: usize = 10;
/// Arguments of Rust's usual test harness that choose no tests.
const HARMLESS: [&str; 7] =
    ["--nocapture", "--no-capture", "--show-output", "--quiet", "-q", "--color=", "--test-threads="];

/// Breaks a real cluster, and checks that it keeps its promises.
///
/// WARDROOM_BIN names another binary to test, and WARDROOM_LOG is passed on to the nodes.
#[derive(Parser)]
#[command(name = "faults")]
struct Options {
    /// Make a long run of random schedules, with this many seeds
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    seeds: Option<u64>,
    /// The faults of a long run, over all its seeds [default: 20 for each]
    #[arg(long, value_name = "N")]
    faults: Option<u64>,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Make one trial of just these faults, in order
    #[arg(long, value_name = "FAULTS", value_delimiter = ',', conflicts_with_all = ["seeds", "faults"])]
    only: Vec<Fault>,
    /// Only show that the planted bugs are caught; needs a debug build
    #[arg(long, conflicts_with_all = ["seeds", "faults", "only"])]
    planted: bool,
    /// Cut one node's power, on a loop-mounted image; needs root
    #[arg(long, conflicts_with_all = ["seeds", "faults", "only", "planted", "no_mounts"])]
    power_cut: bool,
    /// Keep the nodes' data on the real disk, and fill it by a limit on file size, as without root
    #[arg(long)]
    no_mounts: bool,
    /// Print each thing that is done to a node
    #[arg(long)]
    verbose: bool,
}

/// None if the arguments were meant for other tests, such as a filter or `--list`.
fn options() -> Option<Options> {
    let is_harmless = |arg: &String| HARMLESS.iter().any(|it| arg == it || (it.ends_with('=') && arg.starts_with(it)));
    let args: Vec<_> = std::env::args().filter(|arg| !is_harmless(arg)).collect();
    let command = Options::command();
    let is_ours = |arg: &String| {
        let name = arg.strip_prefix("--").and_then(|flag| flag.split('=').next());
        name == Some("help") || command.get_arguments().any(|known| name.is_some() && known.get_long() == name)
    };
    (args.len() == 1 || args.iter().any(is_ours)).then(|| Options::parse_from(&args))
}

pub(crate) fn main() -> anyhow::Result<()> {
    let Some(options) = options() else { return Ok(()) };
    let mounts = !options.no_mounts && disk::enter_namespace()?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        // Dropping the run ends its nodes, paused ones too, and unmounts their disks.
        tokio::select! {
            result = run(&options, mounts) => result,
            _ = interrupt.recv() => bail!("interrupted"),
            _ = terminate.recv() => bail!("terminated"),
        }
    })
}

async fn run(options: &Options, mounts: bool) -> anyhow::Result<()> {
    let (seed, mut counts) = (options.seed, Counts::default());
    let setting = Setting { seed, mounts, verbose: options.verbose, plant: None };
    if options.power_cut {
        ensure!(mounts, "--power-cut mounts images, so it needs root and util-linux's `unshare`");
        return power_cut::test(seed).await;
    }
    if options.planted {
        ensure!(cfg!(debug_assertions), "only a debug build has the planted bugs, so leave out --release");
        return planted_bugs_are_caught(setting).await;
    }
    println!("A full disk is {}.", if mounts { "a tmpfs with no room left" } else { "a limit on file size" });
    if options.seeds.is_some() || options.faults.is_some() {
        let seeds = options.seeds.unwrap_or(1);
        let faults = options.faults.unwrap_or(20 * seeds);
        for (index, seed) in (0..seeds).map(|index| (index, seed.wrapping_add(index))) {
            let share = faults / seeds + u64::from(index < faults % seeds);
            counts.trial(Setting { seed, ..setting }, &random_schedule(seed, share as usize)).await?;
        }
        return counts.report();
    }
    if !options.only.is_empty() {
        counts.trial(setting, &fixed_schedule(seed, &options.only)).await?;
        return counts.report();
    }

    let history = counts.trial(setting, &fixed_schedule(seed, &SHORT_RUN)).await?;
    counts.report()?;
    println!("The checks noticed all {} forgeries of that history.", doctor::forgeries_are_noticed(&history)?);
    if cfg!(debug_assertions) { planted_bugs_are_caught(setting).await } else { Ok(()) }
}

async fn planted_bugs_are_caught(setting: Setting) -> anyhow::Result<()> {
    'plants: for (plant, fault, rules) in PLANTS {
        for seed in (0..PLANT_TRIES).map(|index| setting.seed.wrapping_add(index)) {
            let verdict =
                trial::run(Setting { seed, plant: Some(plant), ..setting }, &fixed_schedule(seed, &[fault])).await?;
            if let Some(caught) = verdict.violations.iter().find(|violation| rules.contains(&violation.rule)) {
                println!("The planted bug {plant} is caught. {:?}: {}", caught.rule, caught.detail);
                verdict.kept.map(std::fs::remove_dir_all).transpose()?;
                continue 'plants;
            }
            println!("With seed {seed}, the planted bug {plant} broke none of {rules:?}.");
            show_violations(&verdict);
        }
        bail!("the planted bug {plant} was not caught in {PLANT_TRIES} trials");
    }
    Ok(())
}

fn show_violations(verdict: &Verdict) {
    for violation in verdict.violations.iter().take(VIOLATIONS_SHOWN) {
        println!("  {:?}: {}", violation.rule, violation.detail);
    }
    if let Some(kept) = &verdict.kept {
        println!("  The history, the logs and the data are in {}", kept.display());
    }
}

/// Totals by heading and by name.
#[derive(Default)]
struct Counts(BTreeMap<&'static str, BTreeMap<String, usize>>);

impl Counts {
    fn add(&mut self, heading: &'static str, name: impl Into<String>) {
        *self.0.entry(heading).or_default().entry(name.into()).or_default() += 1;
    }

    async fn trial(&mut self, setting: Setting, schedule: &[Round]) -> anyhow::Result<History> {
        let began = Instant::now();
        let verdict = trial::run(setting, schedule).await?;
        let Verdict { history, faults, violations, .. } = &verdict;
        let (seed, seconds, operations) = (setting.seed, began.elapsed().as_secs(), history.ops.len());
        println!(
            "Seed {seed}: {} faults, {operations} operations, {} violations, {seconds} s",
            faults.len(),
            violations.len()
        );
        show_violations(&verdict);

        faults.iter().for_each(|fault| self.add("Faults", format!("{fault:?}")));
        violations.iter().for_each(|violation| self.add("Violations", format!("{:?}", violation.rule)));
        for op in &history.ops {
            self.add("Operations", op.outcome.name());
            if let (Action::Decide { action, .. }, Some(_)) = (&op.action, op.outcome.body()) {
                self.add("Decisions on unknown outcomes", *action);
            }
        }
        history.served.iter().for_each(|_| self.add("Calls", "to the model"));
        history.calls.iter().for_each(|_| self.add("Calls", "to the `once` tool"));
        for audit in history.audit.iter() {
            for task in &audit.tasks {
                self.add(
                    "Records at the end",
                    if task["state"] == "waiting" { "tasks out of budget" } else { "tasks" },
                );
            }
            let turns = audit.conversations.values().flatten().filter(|message| message["role"] == "user");
            turns.for_each(|_| self.add("Records at the end", "turns"));
            audit.keys.iter().for_each(|_| self.add("Records at the end", "keys"));
        }
        Ok(verdict.history)
    }

    fn report(&mut self) -> anyhow::Result<()> {
        let sound = self.0.entry("Violations").or_default().is_empty();
        for (heading, counts) in &self.0 {
            println!("{heading}: {}", counts.values().sum::<usize>());
            counts.iter().for_each(|(name, count)| println!("{count:>9}  {name}"));
        }
        ensure!(sound, "the cluster broke a promise");
        Ok(())
    }
}
