//! The output: the input's rows and columns, with what came of each row.
//!
//! It is made afresh from the input and the progress file, and takes its name only once it is whole. It replaces no
//! file but one that this batch wrote and nobody has changed since.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use csv::{Terminator, WriterBuilder};
use serde_json::{Map, Value, json};
use wardroom_space::sheet::{Dialect, Encoding};

use super::input::{Input, has_extension, is_json};
use super::progress::{Progress, Record, sync_folder_of};
use crate::cli::output::note;

const ADDED: [&str; 7] = ["state", "room", "result", "error", "time_ms", "tokens", "task"];
/// For a CSV whose input was not one.
const PLAIN_CSV: Dialect =
    Dialect { encoding: Encoding::Utf8Marked, separator: None, names_separator: false, crlf: true };

pub(super) struct Results<'a> {
    input: &'a Input,
    path: PathBuf,
    /// None for JSON Lines.
    dialect: Option<Dialect>,
    /// The names of the columns that are added.
    added: Vec<String>,
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Gives each of `wanted` a name that is not taken in any case, by adding a number.
fn unique<'a>(wanted: impl Iterator<Item = &'a str>, taken: &mut HashSet<String>) -> Vec<String> {
    let free = |name: &str| {
        let mut names = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}_{number}")));
        names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
    };
    wanted.map(free).collect()
}

impl<'a> Results<'a> {
    /// Checks that the output may be written, and takes its progress file.
    pub(super) fn open(input: &'a Input, source: &Path, out: &Path) -> anyhow::Result<(Self, Progress)> {
        let shown = out.display();
        let is_workbook = has_extension(out, &["xlsx", "xlsm", "xls", "ods", "numbers"]);
        ensure!(!is_workbook, "the output is CSV or JSON Lines, not a workbook; end its name in .csv or .jsonl");
        ensure!(out != "-" && fs::metadata(out).map_or(true, |it| it.is_file()), "--out {shown} is not a file");
        // A link is followed, so that two names for one output share one lock.
        let path = fs::canonicalize(out).unwrap_or_else(|_| out.into());
        let [progress, draft] = [".progress", ".progress.tmp"].map(|suffix| with_suffix(&path, suffix));
        let source = fs::canonicalize(source).ok();
        let is_input = |path: &PathBuf| source.is_some() && fs::canonicalize(path).ok() == source;
        ensure!(![&path, &progress, &draft].into_iter().any(is_input), "--out {shown} would overwrite the input");

        let read_as = input.sheet.as_ref().map(|sheet| sheet.dialect);
        let dialect = match read_as {
            _ if is_json(out) => None,
            _ if has_extension(out, &["tsv"]) => {
                Some(Dialect { separator: Some(b'\t'), ..read_as.unwrap_or(PLAIN_CSV) })
            }
            None if has_extension(out, &["csv"]) => Some(PLAIN_CSV),
            same => same,
        };
        let added = unique(ADDED.into_iter(), &mut input.columns.iter().map(|name| name.to_lowercase()).collect());
        let results = Self { input, path, dialect, added };
        if !progress.exists() {
            // A refusal leaves no progress file behind.
            results.check_replaceable(None)?;
        }
        let progress = Progress::open(&progress)?;
        results.check_replaceable(Some(&progress))?;
        let renamed = results.added.iter().zip(ADDED).filter(|(name, usual)| name != usual);
        let renamed: Vec<_> = renamed.map(|(name, usual)| format!("`{usual}` as `{name}`")).collect();
        if !renamed.is_empty() {
            note(format!("The input's columns keep their names, so the output adds {}.", renamed.join(", ")));
        }
        Ok((results, progress))
    }

    fn check_replaceable(&self, progress: Option<&Progress>) -> anyhow::Result<()> {
        let shown = self.path.display();
        let present = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            other => other.with_context(|| format!("cannot read {shown}"))?,
        };
        match progress {
            _ if present.is_empty() => {}
            Some(progress) => ensure!(
                progress.wrote(&present),
                "{shown} is not as this batch wrote it; move or delete it, and run again, which repeats no row"
            ),
            None => anyhow::bail!("{shown} exists, with no {shown}.progress; move it, or choose another --out"),
        }
        Ok(())
    }

    /// Writes the output, given a record for each row.
    pub(super) async fn write(&self, records: &[Record], progress: &Progress) -> anyhow::Result<()> {
        let bytes = match self.dialect {
            Some(dialect) => self.sheet(records, dialect)?,
            None => self.json_lines(records).into_bytes(),
        };
        progress.will_write(&bytes).await?;
        self.check_replaceable(Some(progress))?;
        // The lock on the progress file makes this name ours, and a fixed one leaves no litter after a kill.
        let draft = with_suffix(&self.path, ".progress.tmp");
        let replace = || {
            let mut file = File::create(&draft)?;
            if let Ok(old) = fs::metadata(&self.path) {
                file.set_permissions(old.permissions())?;
            }
            file.write_all(&bytes).and_then(|()| file.sync_all())?;
            drop(file);
            fs::rename(&draft, &self.path).and_then(|()| sync_folder_of(&self.path))
        };
        replace().inspect_err(|_| drop(fs::remove_file(&draft))).with_context(|| {
            format!("cannot write {}; the results are kept, and the next run writes them", self.path.display())
        })
    }

    fn json_lines(&self, records: &[Record]) -> String {
        let names = self.input.columns.iter().map(|name| if name.is_empty() { "unnamed" } else { name });
        let keys = match self.input.sheet {
            Some(_) => unique(names, &mut self.added.iter().cloned().collect()),
            None => self.input.columns.clone(),
        };
        let lines = self.input.rows.iter().zip(records).map(|(row, record)| {
            let own = row.cells.iter().map(|(at, value)| (keys[*at].clone(), value.clone()));
            let object: Map<_, _> = own.chain(self.added.iter().cloned().zip(added(record))).collect();
            format!("{}\n", Value::from(object))
        });
        lines.collect()
    }

    fn sheet(&self, records: &[Record], dialect: Dialect) -> anyhow::Result<Vec<u8>> {
        let separator = dialect.separator.unwrap_or(b',');
        let (terminator, line_end) =
            if dialect.crlf { (Terminator::CRLF, "\r\n") } else { (Terminator::Any(b'\n'), "\n") };
        let first =
            if dialect.names_separator { format!("sep={}{line_end}", char::from(separator)) } else { "".into() };
        let mut writer =
            WriterBuilder::new().delimiter(separator).terminator(terminator).from_writer(first.into_bytes());
        writer.write_record(self.input.columns.iter().chain(&self.added).map(|name| inert(name).into_owned()))?;
        for (row, record) in self.input.rows.iter().zip(records) {
            let (mut own, added) = (vec![&Value::Null; self.input.columns.len()], added(record));
            row.cells.iter().for_each(|(at, value)| own[*at] = value);
            writer.write_record(own.into_iter().chain(&added).map(|value| match value {
                Value::Null => String::new(),
                Value::String(text) => inert(text).into_owned(),
                other => other.to_string(),
            }))?;
        }
        let text = String::from_utf8(writer.into_inner()?)?;
        // Without a mark, Excel reads a file in the system's code page, which cannot hold every result.
        let marked = || std::iter::once('\u{feff}').chain(text.chars()).collect::<String>();
        Ok(match dialect.encoding {
            Encoding::Utf16 => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf8Marked | Encoding::CodePage => marked().into_bytes(),
            Encoding::Ascii if dialect.crlf && !text.is_ascii() => marked().into_bytes(),
            Encoding::Ascii | Encoding::Utf8 => text.into_bytes(),
        })
    }
}

fn added(record: &Record) -> [Value; ADDED.len()] {
    let Record { state, room, result, error, time_ms, tokens, task, .. } = record;
    [json!(state), json!(room), result.clone(), json!(error), json!(time_ms), json!(tokens), json!(task)]
}

/// A cell that no spreadsheet will run as a formula. Some trim a cell before they look at its first character.
fn inert(cell: &str) -> Cow<'_, str> {
    let start = cell.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    let is_number = |rest: &str| {
        let is_part = |c: char| c.is_ascii_digit() || matches!(c, '.' | ',' | ' ' | '\u{a0}' | '\u{202f}');
        rest.chars().all(is_part) || (rest.starts_with(|c: char| c.is_ascii_digit()) && rest.parse::<f64>().is_ok())
    };
    let is_formula = match start.strip_prefix('-') {
        Some(rest) => !is_number(rest),
        None => start.starts_with(['=', '+', '@', '＝', '＋', '－', '＠']),
    };
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn only_what_would_run_gets_an_apostrophe() {
        for cell in
            ["=1+1", "+1 555 0100", "@SUM(A1)", "-1+2", "-A1", "- first", "-inf", " =1", "\t=1", "\r\n=1", "＝1"]
        {
            assert_eq!(inert(cell), format!("'{cell}"));
        }
        for cell in ["", "-74,01", "-74.01", "-1.234,5", "-1.5E-3", "-", "a=b", "'=1"] {
            assert_eq!(inert(cell), cell);
        }
    }
}
