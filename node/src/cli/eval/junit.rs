//! The results as JUnit XML, with one `testcase` for each case.
//!
//! CI servers fail a build on any `failure`, so only a regression is one. A case that fails no worse than in the
//! baseline is `skipped`, as test runners report an expected failure.

use super::checks::Verdict;
use super::report::Report;
use super::score::{Score, Status};

/// The element that says why a case did not pass, and its `type`.
fn outcome(score: &Score) -> Option<(&'static str, &'static str)> {
    match score.status {
        _ if score.is_regression() => Some(("failure", "regression")),
        _ if score.error().is_some() => Some(("error", "not_run")),
        Status::Failed => Some(("skipped", "known_failure")),
        Status::NotJudged => Some(("skipped", "not_judged")),
        Status::Passed | Status::Error => None,
    }
}

fn message(score: &Score, kind: &str) -> String {
    let first = |verdict| {
        let finding = score.attempts.iter().find_map(|attempt| attempt.findings(verdict).next());
        finding.map(|(_, finding)| finding.expected.as_str()).unwrap_or_default()
    };
    match kind {
        "regression" => format!("expected {}", first(Verdict::Failed)),
        "known_failure" => format!("fails as in the baseline: expected {}", first(Verdict::Failed)),
        "not_judged" => format!("not {}", first(Verdict::NotJudged)),
        _ => score.error().unwrap_or_default().to_owned(),
    }
}

pub(super) fn render(file: &str, report: &Report) -> String {
    let count = |element| report.scores.iter().filter(|it| outcome(it).is_some_and(|it| it.0 == element)).count();
    let (file, tests, seconds) = (attribute(file), report.scores.len(), report.seconds);
    let [failures, errors, skipped] = ["failure", "error", "skipped"].map(count);
    let totals = format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" time="{seconds:.3}""#);
    let mut lines = vec![
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned(),
        format!("<testsuites {totals}>"),
        format!(r#"  <testsuite name="{file}" {totals} skipped="{skipped}">"#),
    ];
    for score in &report.scores {
        let (name, line, seconds) = (attribute(&score.case.name), score.case.line, score.seconds());
        let class = score.case.category.as_deref().map_or_else(|| file.clone(), attribute);
        let start =
            format!(r#"<testcase name="{name}" classname="{class}" file="{file}" line="{line}" time="{seconds:.3}""#);
        let Some((element, kind)) = outcome(score) else {
            lines.push(format!("    {start}/>"));
            continue;
        };
        let message = attribute(&message(score, kind));
        let details = escape(format!("{}\n{}", report.remarks(score), report.details(score)).trim_start());
        lines.push(format!("    {start}>"));
        lines.push(format!(r#"      <{element} type="{kind}" message="{message}">{details}</{element}>"#));
        lines.push("    </testcase>".into());
    }
    lines.join("\n") + "\n  </testsuite>\n</testsuites>\n"
}

/// XML has no way at all to write most control characters, so those are spelt out.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '\n' | '\t' => escaped.push(c),
            _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => escaped.extend(c.escape_unicode()),
            _ => escaped.push(c),
        }
    }
    escaped
}

fn attribute(text: &str) -> String {
    escape(text).replace('"', "&quot;").replace('\n', "&#10;")
}
