//! What a case's runs add up to, and how that compares with its baseline.

use std::collections::BTreeSet;

use serde::Serialize;
use wardroom_space::cases::Case;

use super::baseline::{Baseline, Record};
use super::checks::Verdict;
use super::play::Attempt;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Passed,
    Failed,
    NotJudged,
    Error,
}

impl Status {
    /// A failed check is a fact about the agent, whatever went wrong after it.
    pub(super) fn of(attempt: &Attempt) -> Self {
        match attempt {
            _ if attempt.has(Verdict::Failed) => Self::Failed,
            Attempt { error: Some(_), .. } => Self::Error,
            _ if attempt.has(Verdict::NotJudged) => Self::NotJudged,
            _ => Self::Passed,
        }
    }

    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::NotJudged => "not judged",
            Self::Error => "error",
        }
    }
}

pub(super) struct Score<'a> {
    pub(super) case: &'a Case,
    /// There is at least one.
    pub(super) attempts: Vec<Attempt>,
    pub(super) status: Status,
    /// Its entry in the baseline.
    pub(super) before: Option<Record>,
    /// Whether there is a baseline, and the case is not in it.
    pub(super) is_new: bool,
}

impl<'a> Score<'a> {
    pub(super) fn new(case: &'a Case, attempts: Vec<Attempt>, baseline: Option<&Baseline>) -> Self {
        let occurs = |status: &Status| attempts.iter().any(|attempt| Status::of(attempt) == *status);
        let status = [Status::Failed, Status::Error, Status::NotJudged].into_iter().find(occurs);
        let before = baseline.and_then(|baseline| baseline.cases.get(&case.name)).cloned();
        let is_new = baseline.is_some() && before.is_none();
        Self { case, status: status.unwrap_or(Status::Passed), attempts, before, is_new }
    }

    /// How many runs came to `status`.
    pub(super) fn count(&self, status: Status) -> usize {
        self.attempts.iter().filter(|attempt| Status::of(attempt) == status).count()
    }

    pub(super) fn error(&self) -> Option<&str> {
        self.attempts.iter().find_map(|attempt| attempt.error.as_deref())
    }

    pub(super) fn has_unjudged(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.has(Verdict::NotJudged))
    }

    fn failed_checks(&self) -> BTreeSet<String> {
        let failed = self.attempts.iter().flat_map(|attempt| attempt.findings(Verdict::Failed));
        failed.map(|(turn, finding)| format!("turn {}: {}", turn + 1, finding.expected)).collect()
    }

    /// What a baseline would keep, if every run came to a pass or a failure.
    pub(super) fn record(&self) -> Option<Record> {
        let is_whole = self.error().is_none() && self.count(Status::NotJudged) == 0;
        let (passed, runs) = (self.count(Status::Passed), self.attempts.len());
        is_whole.then(|| Record { passed, runs, failed_checks: self.failed_checks() })
    }

    /// Whether it fails more often than before, or in a new way. Runs with no verdict get the benefit of the doubt.
    pub(super) fn is_regression(&self) -> bool {
        let (failed, runs) = (self.count(Status::Failed), self.attempts.len());
        let Some(before) = &self.before else { return failed > 0 };
        !before.is_at_most(runs - failed, runs) || !self.failed_checks().is_subset(&before.failed_checks)
    }

    pub(super) fn is_mended(&self) -> bool {
        self.status == Status::Passed && self.before.as_ref().is_some_and(|before| before.passed < before.runs)
    }

    pub(super) fn seconds(&self) -> f64 {
        self.attempts.iter().map(|attempt| attempt.seconds).sum()
    }
}
