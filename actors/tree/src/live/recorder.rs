//! Keeps the latest of a network's ticks in files on its host. They are not replicated, and may be lost.
//!
//! The recording is cut into parts, each of which can be replayed without those before it, so the oldest can be deleted.
//! A disk that is slow or full costs a gap in the recording, and never a tick.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use futures::{Stream, stream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_blocking;
use wardroom_live::Entry;
use wardroom_state::NetworkId;

const PARTS: u64 = 8;
const PIECE_BYTES: usize = 256 << 10;
const PIECES_WAITING_MAX: usize = 64;

struct Piece {
    part: u64,
    lines: Vec<u8>,
    written: oneshot::Sender<()>,
}

pub(super) struct Recorder {
    /// Lines that have yet to be sent to the disk.
    pub(super) tape: Vec<u8>,
    part: u64,
    part_bytes: u64,
    bytes_max: u64,
    pieces: mpsc::Sender<Piece>,
}

impl Recorder {
    pub(super) fn new(folder: PathBuf, bytes_max: u64) -> Self {
        let (pieces, waiting) = mpsc::channel(PIECES_WAITING_MAX);
        tokio::spawn(write(folder, bytes_max, waiting));
        Self { tape: Vec::new(), part: 0, part_bytes: 0, bytes_max, pieces }
    }

    /// The part that is being written, unless nothing is recorded. An agent starts afresh in each.
    pub(super) fn part(&mut self) -> Option<u64> {
        if self.tape.len() >= PIECE_BYTES || self.part_bytes + self.tape.len() as u64 >= self.bytes_max / PARTS {
            drop(self.flush());
        }
        (self.bytes_max > 0).then_some(self.part)
    }

    /// Sends the tape to the disk. The receiver hears when it is there.
    pub(super) fn flush(&mut self) -> oneshot::Receiver<()> {
        let ((written, receiver), lines) = (oneshot::channel(), std::mem::take(&mut self.tape));
        let (bytes, is_empty) = (lines.len() as u64, lines.is_empty());
        if self.bytes_max == 0 {
            return receiver;
        }
        let is_lost = self.pieces.try_send(Piece { part: self.part, lines, written }).is_err() && !is_empty;
        self.part_bytes += bytes;
        if is_lost || self.part_bytes >= self.bytes_max / PARTS {
            (self.part, self.part_bytes) = (self.part + 1, 0);
        }
        if is_lost {
            Entry::Gap.write(&mut self.tape);
        }
        receiver
    }
}

/// A folder's parts, oldest first.
fn parts(folder: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    let numbered =
        |entry: fs::DirEntry| Some((entry.file_name().to_str()?.strip_suffix(".jsonl")?.parse().ok()?, entry.path()));
    let mut parts: Vec<_> = entries.into_iter().filter_map(numbered).collect();
    parts.sort_unstable();
    Ok(parts)
}

/// Makes room for a new part, and opens it. After a gap it says so first.
fn begin(folder: &Path, bytes_max: u64, follows_gap: bool) -> io::Result<File> {
    // Scenes hold where people were.
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let (parts, mut bytes) = (parts(folder)?, bytes_max / PARTS);
    for (_, path) in parts.iter().rev() {
        bytes += path.metadata()?.len();
        if bytes > bytes_max {
            fs::remove_file(path)?;
        }
    }
    let number = parts.last().map_or(0, |(last, _)| last + 1);
    let (mut file, mut gap) =
        (OpenOptions::new().create_new(true).append(true).open(folder.join(format!("{number}.jsonl")))?, Vec::new());
    follows_gap.then(|| Entry::Gap.write(&mut gap));
    file.write_all(&gap).map(|()| file)
}

async fn write(folder: PathBuf, bytes_max: u64, mut pieces: mpsc::Receiver<Piece>) {
    // The part that is open, or that failed, in which case the rest of it is dropped.
    let mut open: Option<(u64, Option<File>)> = None;
    while let Some(Piece { part, lines, written }) = pieces.recv().await {
        let (last, folder) = (open.take(), folder.clone());
        let writing = move || {
            let file = match last {
                last if lines.is_empty() => return last,
                Some((same, None)) if same == part => return Some((part, None)),
                Some((same, Some(file))) if same == part => Ok(file),
                last => begin(&folder, bytes_max, last.is_none_or(|(_, file)| file.is_none())),
            };
            let file = file.and_then(|mut file| file.write_all(&lines).map(|()| file));
            Some((part, file.inspect_err(|error| tracing::warn!(%error, "cannot write the recording of ticks")).ok()))
        };
        open = spawn_blocking(writing).await.ok().flatten();
        _ = written.send(());
    }
}

/// A folder's whole lines, oldest first. All its parts are opened at once, so none is deleted from under the reader.
pub(super) fn read(folder: PathBuf) -> impl Stream<Item = io::Result<Vec<u8>>> + use<> {
    type Parts = Vec<BufReader<io::Take<File>>>;
    stream::try_unfold(None, move |open: Option<Parts>| {
        let folder = folder.clone();
        let next = move || {
            let opened = |(_, path): (_, PathBuf)| {
                let file = File::open(path).ok()?;
                let length = file.metadata().ok()?.len();
                Some(BufReader::new(io::Read::take(file, length)))
            };
            let mut open = open
                .map_or_else(|| io::Result::Ok(parts(&folder)?.into_iter().rev().filter_map(opened).collect()), Ok)?;
            let mut piece = Vec::new();
            while let Some(part) = open.last_mut().filter(|_| piece.len() < PIECE_BYTES) {
                let before = piece.len();
                if part.read_until(b'\n', &mut piece)? == 0 || piece.last() != Some(&b'\n') {
                    piece.truncate(before);
                    open.pop();
                }
            }
            Ok((!piece.is_empty()).then_some((piece, Some(open))))
        };
        async { spawn_blocking(next).await? }
    })
}

/// Deletes the recordings of networks that are gone.
pub(super) async fn clear_out(recordings: PathBuf, is_gone: impl Fn(NetworkId) -> bool + Send + 'static) {
    let clear = move || {
        for entry in fs::read_dir(recordings).into_iter().flatten().flatten() {
            if entry.file_name().to_str().and_then(|name| name.parse().ok()).is_some_and(|id| is_gone(NetworkId(id))) {
                drop(fs::remove_dir_all(entry.path()));
            }
        }
    };
    drop(spawn_blocking(clear).await);
}
