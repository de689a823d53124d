//! The progress file: what a batch has asked for and what came of it, kept beside the output.
//!
//! It is JSON Lines, only ever added to, and the last entry about a row counts. A row is known by its request, and by
//! how many rows above it ask the same, so rows can be moved and identical ones stay apart.
//!
//! Only the intent to make a task has to be on disk in time, since all that follows can be read back from the node.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use data_encoding::HEXLOWER;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

const FORMAT: u32 = 1;
const FIRST_ENTRY: &[u8] = br#"{"batch":"#;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Done,
    Failed,
    Cancelled,
    /// It cannot be read, or the node refused it. No task was made.
    Bad,
    Waiting,
    /// Its task was made, or may have been, and was not seen to end.
    Running,
    /// The batch stopped before it.
    #[default]
    Pending,
    /// It lies beyond `--limit`.
    Skipped,
}

impl State {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Bad => "bad",
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Pending => "pending",
            Self::Skipped => "skipped",
        }
    }

    pub(super) fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Cancelled | Self::Bad)
    }
}

/// What is known of a row.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub(super) line: usize,
    pub(super) state: State,
    /// How many of its tasks were given up for a new one.
    pub(super) attempt: u32,
    /// When its task was first asked for, until the task's id is known.
    pub(super) asked: Option<Timestamp>,
    pub(super) task: Option<String>,
    pub(super) room: Option<String>,
    pub(super) result: Value,
    pub(super) error: Option<String>,
    pub(super) time_ms: Option<u64>,
    pub(super) tokens: Option<u64>,
    /// Whether the user has agreed that it is gone from the input.
    pub(super) is_dropped: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Batch {
        format: u32,
        id: String,
    },
    Row(String, Box<Record>),
    /// The digest of an output that this batch wrote, and so may replace.
    Output(String),
}

/// 128 bits, in hex, which is also the form of a trace's id.
pub(super) fn digest(bytes: impl AsRef<[u8]>) -> String {
    HEXLOWER.encode(&Sha256::digest(bytes)[..16])
}

pub(super) struct Progress {
    path: PathBuf,
    /// Locked for as long as this process lives.
    file: Arc<File>,
    /// Random, so that two batches of the same rows share no task.
    id: String,
    records: RefCell<HashMap<String, Record>>,
    outputs: HashSet<String>,
    written: Cell<u64>,
    /// How many of the entries written are on disk.
    synced: tokio::sync::Mutex<u64>,
    /// Whether a write has failed, and so may have left half a line that nothing must follow.
    is_torn: Cell<bool>,
}

impl Progress {
    pub(super) fn open(path: &Path) -> anyhow::Result<Self> {
        let shown = path.display();
        let file = File::options().read(true).append(true).create(true).open(path);
        let mut file = file.with_context(|| format!("cannot write {shown}"))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another batch is writing this output; it has locked {shown}"),
            other => other.with_context(|| format!("cannot lock {shown}"))?,
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).with_context(|| format!("cannot read {shown}"))?;
        let is_ours = bytes.starts_with(FIRST_ENTRY) || FIRST_ENTRY.starts_with(&bytes);
        ensure!(is_ours, "{shown} is not a batch's progress file; move it, or choose another --out");

        // A crash can cut the last line short, and nothing was done on the strength of such a line.
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let (mut id, mut records, mut outputs) = (None, HashMap::new(), HashSet::new());
        for (at, line) in bytes[..whole].split_inclusive(|&byte| byte == b'\n').enumerate() {
            match serde_json::from_slice(line) {
                Ok(Entry::Batch { format: FORMAT, id: found }) => id = Some(found),
                Ok(Entry::Batch { format, .. }) => bail!("{shown} has format {format}, which needs a newer wardroom"),
                Ok(Entry::Row(row, record)) => drop(records.insert(row, *record)),
                Ok(Entry::Output(digest)) => drop(outputs.insert(digest)),
                Err(_) => bail!("line {} of {shown} is damaged; delete it to go on, and its row may run again", at + 1),
            }
        }
        if whole < bytes.len() {
            // On Windows, a file that is open for appending cannot be shortened.
            let cut = File::options().write(true).open(path).and_then(|file| file.set_len(whole as u64));
            cut.with_context(|| format!("cannot write {shown}"))?;
        }
        let is_new = id.is_none();
        let progress = Self {
            path: path.into(),
            file: Arc::new(file),
            id: id.unwrap_or_else(|| HEXLOWER.encode(&wardroom_raft::random::<16>())),
            records: RefCell::new(records),
            outputs,
            // A run that was killed may have left entries that are not on disk yet.
            written: Cell::new(1),
            synced: 0.into(),
            is_torn: Cell::new(false),
        };
        if is_new {
            progress.append(&Entry::Batch { format: FORMAT, id: progress.id.clone() })?;
            sync_folder_of(path).with_context(|| format!("cannot write {shown}"))?;
        }
        Ok(progress)
    }

    pub(super) fn get(&self, row: &str) -> Option<Record> {
        self.records.borrow().get(row).cloned()
    }

    pub(super) fn put(&self, row: &str, record: &Record) -> anyhow::Result<()> {
        if self.records.borrow().get(row) != Some(record) {
            self.append(&Entry::Row(row.into(), record.clone().into()))?;
            self.records.borrow_mut().insert(row.into(), record.clone());
        }
        Ok(())
    }

    /// The rows that are done or under way, but are not among `present`, by their last lines.
    pub(super) fn missing(&self, present: &HashSet<&str>) -> Vec<(String, Record)> {
        let records = self.records.borrow();
        let live = records.iter().filter(|(_, record)| !record.is_dropped && !record.state.is_failure());
        let missing = live.filter(|(row, _)| !present.contains(row.as_str()));
        let mut missing: Vec<_> = missing.map(|(row, record)| (row.clone(), record.clone())).collect();
        missing.sort_by_key(|(_, record)| record.line);
        missing
    }

    /// The idempotency key of a row's task. It is also the task's trace id, which the node keeps as long as the task.
    pub(super) fn mark(&self, row: &str, record: &Record) -> String {
        digest(format!("{} {row} {}", self.id, record.attempt))
    }

    pub(super) fn wrote(&self, output: &[u8]) -> bool {
        self.outputs.contains(&digest(output))
    }

    pub(super) async fn will_write(&self, output: &[u8]) -> anyhow::Result<()> {
        if !self.wrote(output) {
            self.append(&Entry::Output(digest(output)))?;
        }
        self.sync().await
    }

    /// Returns once every entry so far is on disk. Rows that ask together share one flush.
    pub(super) async fn sync(&self) -> anyhow::Result<()> {
        let wanted = self.written.get();
        let mut synced = self.synced.lock().await;
        if *synced < wanted {
            let (file, covered) = (Arc::clone(&self.file), self.written.get());
            let flushed = tokio::task::spawn_blocking(move || file.sync_data()).await?;
            flushed.with_context(|| format!("cannot write {}", self.path.display()))?;
            *synced = covered;
        }
        Ok(())
    }

    fn append(&self, entry: &Entry) -> anyhow::Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        ensure!(!self.is_torn.replace(true), "cannot write {}", self.path.display());
        (&*self.file).write_all(&line).with_context(|| format!("cannot write {}", self.path.display()))?;
        self.is_torn.set(false);
        self.written.update(|written| written + 1);
        Ok(())
    }
}

/// Makes a file's name as durable as its content.
pub(super) fn sync_folder_of(path: &Path) -> std::io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
