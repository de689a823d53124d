//! What is wrong with a file, gathered so that one run reports many problems, and never too many.

use std::fmt;

/// Past this many errors, the rest are usually the same mistake again.
const ERRORS_MAX: usize = 20;
const WARNINGS_MAX: usize = 500;
/// How much of the user's own text a message repeats.
const QUOTE_MAX_CHARS: usize = 80;

/// A line of a file, counted from 1.
pub(super) type Line = u32;

/// Why a network file was refused. It displays as one problem a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileErrors(Vec<String>);

impl FileErrors {
    /// Each problem, starting with its line number where it has one.
    pub fn messages(&self) -> Vec<String> {
        self.0.clone()
    }
}

impl fmt::Display for FileErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}

impl std::error::Error for FileErrors {}

#[derive(Debug, PartialEq)]
pub(super) struct Problem {
    pub(super) line: Option<Line>,
    pub(super) message: String,
}

impl Problem {
    pub(super) fn new(line: impl Into<Option<Line>>, message: impl Into<String>) -> Problem {
        Problem { line: line.into(), message: message.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl From<Problem> for FileErrors {
    fn from(problem: Problem) -> FileErrors {
        FileErrors(vec![problem.to_string()])
    }
}

#[derive(Default)]
pub(super) struct Problems {
    errors: Vec<Problem>,
    warnings: Vec<String>,
    warnings_left_out: usize,
}

impl Problems {
    pub(super) fn error(&mut self, problem: Problem) {
        // Keys beside `each` are read once for every feature, and would repeat their errors.
        if !self.is_full() && !self.errors.contains(&problem) {
            self.errors.push(problem);
        }
    }

    pub(super) fn warn(&mut self, problem: Problem) {
        let warning = problem.to_string();
        if self.warnings.len() == WARNINGS_MAX {
            self.warnings_left_out += 1;
        } else if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub(super) fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.errors.len() > ERRORS_MAX
    }

    /// The warnings, if there were no errors.
    pub(super) fn finish(mut self) -> Result<Vec<String>, FileErrors> {
        if self.has_errors() {
            let more = self.is_full().then(|| "there are more problems; mend these first".to_string());
            self.errors.truncate(ERRORS_MAX);
            self.errors.sort_by_key(|problem| problem.line.unwrap_or(Line::MAX));
            return Err(FileErrors(self.errors.iter().map(Problem::to_string).chain(more).collect()));
        }
        if self.warnings_left_out > 0 {
            self.warnings.push(format!("and {} more warnings", self.warnings_left_out));
        }
        Ok(self.warnings)
    }
}

/// Quotes the user's text on one line, with nothing in it that a terminal would act on or hide.
pub(crate) fn quote(text: &str) -> String {
    let mut quoted = String::from("`");
    for c in text.chars().take(QUOTE_MAX_CHARS) {
        if c.is_control() || matches!(c, '\u{a0}' | '\u{200b}' | '\u{2028}'..='\u{202e}' | '\u{feff}') {
            quoted.extend(c.escape_default());
        } else {
            quoted.push(c);
        }
    }
    quoted + if text.chars().nth(QUOTE_MAX_CHARS).is_some() { "…`" } else { "`" }
}

/// The end of a message about an unknown word: the nearest known one, and all of them if none is close.
pub(crate) fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED_MAX: usize = 16;
    let word: String = word.chars().take(QUOTE_MAX_CHARS).flat_map(char::to_lowercase).collect();
    let likeness = |known: &str| {
        let known: String = known.chars().take(QUOTE_MAX_CHARS).flat_map(char::to_lowercase).collect();
        let within = word.len().min(known.len()) >= 3 && (known.contains(&word) || word.contains(&known));
        strsim::normalized_damerau_levenshtein(&word, &known) + if within { 0.3 } else { 0.0 }
    };
    let known: Vec<(f64, &str)> = known.into_iter().map(|known| (likeness(known), known)).collect();
    let Some(&(likeness, nearest)) = known.iter().rev().max_by(|a, b| a.0.total_cmp(&b.0)) else {
        return "there are none".into();
    };
    let all = || known.iter().map(|known| quote(known.1)).collect::<Vec<_>>().join(", ");
    match known.len() {
        _ if likeness >= 0.6 => format!("did you mean {}?", quote(nearest)),
        1 => format!("the only one is {}", quote(nearest)),
        2..=LISTED_MAX => format!("the nearest is {}, of {}", quote(nearest), all()),
        _ => format!("the nearest is {}", quote(nearest)),
    }
}
