//! The results, for people and as JSON, and the exit status that they come to.

use anyhow::ensure;
use serde_json::{Value, json};

use super::checks::Verdict;
use super::play::Attempt;
use super::score::{Score, Status};
use crate::cli::output::{clip, count, indent, printable, table};

/// How much of a reply or an expectation is shown. The JSON has all of it.
const SHOWN_CHARS_MAX: usize = 1000;
const ASKED_WIDTH: usize = 200;

pub(super) struct Report<'a> {
    pub(super) scores: Vec<Score<'a>>,
    /// The baseline's cases that the file no longer has.
    pub(super) removed: Vec<String>,
    pub(super) has_baseline: bool,
    /// Whether the conversations are still there to look at.
    pub(super) is_kept: bool,
    pub(super) seconds: f64,
}

impl Report<'_> {
    fn names(&self, which: impl Fn(&Score) -> bool) -> Vec<&str> {
        self.scores.iter().filter(|score| which(score)).map(|score| score.case.name.as_str()).collect()
    }

    fn count(&self, status: Status) -> usize {
        self.names(|score| score.status == status).len()
    }

    fn tokens(&self) -> u64 {
        self.scores.iter().flat_map(|score| &score.attempts).map(|attempt| attempt.tokens).sum()
    }

    /// An error, unless the runs show that nothing has got worse.
    pub(super) fn verdict(&self, allow_unjudged: bool) -> anyhow::Result<()> {
        let cases = |which: fn(&Score) -> bool| Some(self.names(which).len()).filter(|&n| n > 0);
        let faults = [
            cases(|it| it.is_regression()).map(|n| count(n, "regression", "regressions")),
            cases(|it| it.error().is_some()).map(|n| {
                let first = self.scores.iter().find_map(Score::error).unwrap_or_default();
                format!("{} could not be run: {first}", count(n, "case", "cases"))
            }),
            cases(|it| it.has_unjudged()).filter(|_| !allow_unjudged).map(|n| {
                let remedy = "name a model server with --judge-model, or pass --allow-unjudged";
                format!("{} not judged; {remedy}", count(n, "case was", "cases were"))
            }),
        ];
        let faults: Vec<_> = faults.into_iter().flatten().collect();
        ensure!(faults.is_empty(), "{}", faults.join("\nerror: "));
        Ok(())
    }

    pub(super) fn json(&self, ok: bool) -> Value {
        let case = |score: &Score| {
            json!({
                "name": score.case.name, "category": score.case.category, "line": score.case.line,
                "status": score.status, "passed": score.count(Status::Passed), "baseline": score.before,
                "runs": score.attempts,
            })
        };
        json!({
            "ok": ok,
            "passed": self.count(Status::Passed), "failed": self.count(Status::Failed),
            "not_judged": self.count(Status::NotJudged), "errors": self.count(Status::Error),
            "regressions": self.names(|it| it.is_regression()), "mended": self.names(|it| it.is_mended()),
            "new": self.names(|it| it.is_new), "removed": self.removed,
            "tokens": self.tokens(), "seconds": self.seconds,
            "cases": self.scores.iter().map(case).collect::<Value>(),
        })
    }

    pub(super) fn text(&self) -> String {
        let row = |score: &Score| [score.status.word().to_owned(), score.case.name.clone(), self.remarks(score)];
        let removed = self.removed.iter().map(|name| ["removed".to_owned(), name.clone(), String::new()]);
        let mut parts = vec![table(&self.scores.iter().map(row).chain(removed).collect::<Vec<_>>())];
        let mut last_error = None;
        for score in self.scores.iter().filter(|score| score.status != Status::Passed) {
            // A node that is down gives every case the same error.
            if score.status != Status::Error || std::mem::replace(&mut last_error, score.error()) != score.error() {
                let heading = format!("{}: {} (line {})", score.status.word(), score.case.name, score.case.line);
                parts.push(format!("{}\n{}", printable(&heading), indent("  ", &self.details(score))));
            }
        }
        parts.push(self.summary());
        parts.join("\n\n")
    }

    /// How the repeats went, and how that compares with the baseline.
    pub(super) fn remarks(&self, score: &Score) -> String {
        let (passed, runs) = (score.count(Status::Passed), score.attempts.len());
        let was = score.before.as_ref().map(|it| format!("{} of {} passed in the baseline", it.passed, it.runs));
        let remarks = [
            (runs > 1).then(|| format!("{passed} of {runs} passed")),
            score.is_new.then(|| "new".to_owned()),
            score.is_mended().then(|| "mended".to_owned()),
            (self.has_baseline && score.is_regression()).then(|| "REGRESSION".to_owned()),
            was.filter(|_| score.status == Status::Failed),
        ];
        remarks.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    /// What went wrong with a case. Runs that went wrong in the same way are told of once.
    pub(super) fn details(&self, score: &Score) -> String {
        let (mut told, mut parts) = (Vec::new(), Vec::new());
        for (at, attempt) in score.attempts.iter().enumerate().filter(|(_, it)| Status::of(it) != Status::Passed) {
            let failed: Vec<_> = attempt.findings(Verdict::Failed).map(|(turn, it)| (turn, &it.expected)).collect();
            let way = (failed, &attempt.error);
            if !told.contains(&way) {
                told.push(way);
                parts.extend((score.attempts.len() > 1).then(|| field("run", &(at + 1).to_string())));
                parts.extend(self.trouble(attempt, score.case.turns.len() > 1));
            }
        }
        parts.join("\n")
    }

    fn trouble(&self, attempt: &Attempt, has_turns: bool) -> Vec<String> {
        let mut lines = Vec::new();
        for (at, turn) in attempt.turns.iter().enumerate() {
            let findings: Vec<_> = turn.checks.iter().filter(|finding| finding.verdict != Verdict::Passed).collect();
            if !findings.is_empty() {
                let label = if has_turns { format!("turn {}", at + 1) } else { "asked".into() };
                lines.push(field(&label, &clip(&turn.asked, ASKED_WIDTH)));
            }
            for finding in findings {
                lines.push(field("expected", &finding.expected));
                lines
                    .push(field(if finding.verdict == Verdict::Failed { "came" } else { "not judged" }, &finding.came));
            }
        }
        lines.extend(attempt.error.as_ref().map(|error| field("error", error)));
        let kept = attempt.conversation_id.as_ref().or(attempt.task_id.as_ref()).filter(|_| self.is_kept);
        lines.extend(kept.map(|id| field("kept as", id)));
        lines
    }

    fn summary(&self) -> String {
        let some = |n: usize, one, many| (n > 0).then(|| count(n, one, many));
        let join = |parts: &[Option<String>]| parts.iter().flatten().cloned().collect::<Vec<_>>().join(", ");
        let results = join(&[
            Some(format!("{} of {} passed", self.count(Status::Passed), count(self.scores.len(), "case", "cases"))),
            some(self.count(Status::Failed), "failed", "failed"),
            some(self.count(Status::NotJudged), "not judged", "not judged"),
            some(self.count(Status::Error), "could not be run", "could not be run"),
        ]);
        let changes = join(&[
            Some(count(self.names(|it| it.is_regression()).len(), "regression", "regressions")),
            some(self.names(|it| it.is_mended()).len(), "mended", "mended"),
            some(self.names(|it| it.is_new).len(), "new", "new"),
            some(self.removed.len(), "removed", "removed"),
        ]);
        let compared = if self.has_baseline { format!("\nAgainst the baseline: {changes}.") } else { String::new() };
        format!("{results}; {} tokens in {:.1} s.{compared}", self.tokens(), self.seconds)
    }
}

fn field(label: &str, text: &str) -> String {
    let cut = text.char_indices().nth(SHOWN_CHARS_MAX).map(|(end, _)| format!("{}…", &text[..end]));
    indent(&format!("{label:10}  "), cut.as_deref().unwrap_or(text))
}
