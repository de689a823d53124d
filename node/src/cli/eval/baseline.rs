//! The saved results that later runs are compared with.
//!
//! The file is sorted and holds no times or replies, so that under version control it changes only when a result does.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::NamedTempFile;
use wardroom_space::cases::Case;

use super::folder_of;
use super::report::Report;
use crate::cli::network;
use crate::cli::output::{count, note};

const FORMAT: u64 = 1;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Baseline {
    /// The format's version.
    baseline: u64,
    pub(super) cases: BTreeMap<String, Record>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Record {
    pub(super) passed: usize,
    pub(super) runs: usize,
    /// The checks that failed in any run.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) failed_checks: BTreeSet<String>,
}

impl Record {
    /// Whether its share of passes is at most `passed` in `runs`.
    pub(super) fn is_at_most(&self, passed: usize, runs: usize) -> bool {
        self.passed as u128 * runs as u128 <= passed as u128 * self.runs as u128
    }
}

impl Baseline {
    pub(super) fn read(path: &Path) -> anyhow::Result<Self> {
        let name = path.display();
        ensure!(path.exists(), "there is no baseline {name}; run without --baseline, and with --save-baseline {name}");
        let bytes = network::read(path)?;
        let foreign = |cause| anyhow!("{name} is not a baseline that `wardroom eval` saved: {cause}");
        let json: Value =
            serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes)).map_err(foreign)?;
        if let Some(format) = json["baseline"].as_u64() {
            ensure!(format == FORMAT, "{name} has format {format}, and this version of Wardroom reads {FORMAT}");
        }
        let baseline: Self = serde_json::from_value(json).map_err(foreign)?;
        for (case, Record { passed, runs, .. }) in &baseline.cases {
            ensure!(passed <= runs && *runs > 0, "{name} says that `{case}` passed {passed} of {runs} runs");
        }
        Ok(baseline)
    }

    /// The names that it has and `cases` no longer do.
    pub(super) fn removed(&self, cases: &[Case]) -> Vec<String> {
        let names: BTreeSet<_> = cases.iter().map(|case| &case.name).collect();
        self.cases.keys().filter(|name| !names.contains(name)).cloned().collect()
    }
}

/// A baseline that is about to be replaced, whole or not at all.
pub(super) struct Saver<'a> {
    path: &'a Path,
    baseline: Baseline,
}

impl<'a> Saver<'a> {
    /// Refuses a file that holds anything but a baseline, since that could be someone's cases.
    pub(super) fn open(path: &'a Path) -> anyhow::Result<Self> {
        let baseline = match path.metadata().is_ok_and(|file| file.len() > 0) {
            true => Baseline::read(path).context("--save-baseline overwrites only a baseline")?,
            false => Baseline { baseline: FORMAT, cases: BTreeMap::new() },
        };
        draft_beside(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path, baseline })
    }

    /// A case that was not run, came to no verdict, or regressed from a baseline keeps the entry that it had.
    pub(super) fn save(mut self, cases: &[Case], report: &Report) -> anyhow::Result<()> {
        let (name, mut saved) = (self.path.display(), 0);
        for removed in self.baseline.removed(cases) {
            self.baseline.cases.remove(&removed);
        }
        for score in &report.scores {
            let record = score.record().filter(|_| !(report.has_baseline && score.is_regression()));
            saved += usize::from(record.is_some());
            let name = &score.case.name;
            let entry = record.or_else(|| score.before.clone()).map(|record| (name.clone(), record));
            self.baseline.cases.extend(entry);
        }
        if saved == 0 {
            note(format!("No case has a result to save, so {name} is left as it was."));
            return Ok(());
        }
        let write = || {
            let mut draft = draft_beside(self.path)?;
            draft.write_all((serde_json::to_string_pretty(&self.baseline)? + "\n").as_bytes())?;
            draft.as_file().sync_all()?;
            anyhow::Ok(draft.persist(self.path)?)
        };
        write().with_context(|| format!("cannot write {name}"))?;
        note(format!("Saved the results of {saved} of {} in {name}.", count(report.scores.len(), "case", "cases")));
        Ok(())
    }
}

fn draft_beside(path: &Path) -> std::io::Result<NamedTempFile> {
    std::fs::create_dir_all(folder_of(path))?;
    // Made as any other file is, and not for its owner alone.
    tempfile::Builder::new().make_in(folder_of(path), |draft| std::fs::File::create_new(draft))
}
