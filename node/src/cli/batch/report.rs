//! What a batch tells its user, as it goes and at the end.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use anyhow::bail;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use super::progress::{Record, State};
use crate::cli::Output;
use crate::cli::output::{clip, count, note};

/// More would scroll the first away, and the output has them all.
const ROWS_SHOWN_MAX: usize = 50;
const ERROR_WIDTH: usize = 300;
const BAR: &str = "{wide_bar} {pos}/{len} rows, {elapsed} so far, {eta} left";
const TICK: Duration = Duration::from_secs(1);
/// How often a log, which has no bar, is told how far the batch is.
const LOG_EVERY: Duration = Duration::from_secs(30);

/// A bar on standard error, which is drawn only on a terminal.
pub(super) fn bar(rows: usize, done: usize) -> anyhow::Result<ProgressBar> {
    let bar = ProgressBar::new(rows as u64).with_style(ProgressStyle::with_template(BAR)?);
    let bar = bar.with_position(done as u64).with_finish(ProgressFinish::AndClear);
    // Rows of earlier runs took no time in this one, and would spoil the estimate.
    bar.reset_eta();
    Ok(bar)
}

/// Keeps the bar's clock going, or else writes a line now and then. It never returns.
pub(super) async fn keep_posted(bar: &ProgressBar) -> std::convert::Infallible {
    loop {
        tokio::time::sleep(if bar.is_hidden() { LOG_EVERY } else { TICK }).await;
        match bar.is_hidden() {
            true => note(format!("{} of {} rows", bar.position(), bar.length().unwrap_or_default())),
            false => bar.tick(),
        }
    }
}

#[derive(Default)]
pub(super) struct Reporter {
    /// The lines that have been told of, and in which state.
    told: RefCell<HashSet<(usize, &'static str)>>,
}

impl Reporter {
    /// Says what is amiss with a row, if anything is.
    pub(super) fn row(&self, record: &Record) {
        let (Some(error), mut told) = (&record.error, self.told.borrow_mut()) else { return };
        if told.insert((record.line, record.state.name())) {
            match told.len() - 1 {
                ..ROWS_SHOWN_MAX => {
                    note(format!("line {}: {}: {}", record.line, record.state.name(), clip(error, ERROR_WIDTH)));
                }
                ROWS_SHOWN_MAX => note("More rows have trouble; the output and --json list them all."),
                _ => {}
            }
        }
    }

    /// Sums up, and fails if a row is not done. `stop` is why the batch ended early, if it did.
    pub(super) fn end(&self, out: Output, path: &Path, records: &[Record], stop: Option<String>) -> anyhow::Result<()> {
        records.iter().for_each(|record| self.row(record));
        let mut states = BTreeMap::<State, usize>::new();
        records.iter().for_each(|record| *states.entry(record.state).or_default() += 1);
        let tokens: u64 = records.iter().filter_map(|record| record.tokens).sum();
        let problems = records.iter().filter(|record| record.error.is_some());
        let problem = |it: &Record| json!({ "line": it.line, "state": it.state, "error": it.error, "task": it.task });
        let summary = json!({
            "out": path.to_string_lossy(), "rows": records.len(), "states": states, "tokens": tokens,
            "stopped": stop, "problems": problems.map(problem).collect::<Value>(),
        });
        out.show(&summary, || {
            let states: Vec<_> = states.iter().map(|(state, rows)| format!("{rows} {}", state.name())).collect();
            let rows = count(records.len(), "row", "rows");
            format!("Wrote {rows} to {}: {}; {tokens} tokens.", path.display(), states.join(", "))
        });

        let has = |wanted: &[State]| wanted.iter().any(|state| states.contains_key(state));
        let advice = [
            (has(&[State::Bad]), "Mend the bad rows, and run it again."),
            (has(&[State::Failed, State::Cancelled]), "--retry-failed tries failed and cancelled rows again."),
            (has(&[State::Waiting]), "`wardroom board` shows what waits; the next run picks those rows up."),
            (has(&[State::Running]), "Tasks under way go on; the next run picks them up."),
            (has(&[State::Pending]), "Run it again to go on."),
            (has(&[State::Skipped]), "Run it without --limit to do the rest."),
        ];
        advice.iter().filter(|(applies, _)| *applies).for_each(|(_, advice)| note(advice));
        let undone = records.iter().filter(|record| !matches!(record.state, State::Done | State::Skipped)).count();
        match stop {
            Some(stop) => bail!(stop),
            None if undone > 0 => bail!("{} not done", count(undone, "row is", "rows are")),
            None => Ok(()),
        }
    }
}
