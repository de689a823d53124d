//! Fetches one pinned file over plain HTTP.
//!
//! Bytes gather in a `.part` file, which a later attempt resumes. The file takes its real name only once its checksum
//! is right, so a reader never sees half of one. A file lock makes processes take turns.

use std::fs::{File, TryLockError};
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::time::Duration;

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::header::{CONTENT_RANGE, RANGE};
use reqwest::{Client, Response, StatusCode};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

use crate::{ModelError, http_client};

/// Failures in a row that end a download. An attempt that gets further than any before starts the count again.
const FAILURES_MAX: u32 = 4;
/// Ends a download that only ever advances by a trickle.
const ATTEMPTS_MAX: u32 = 50;
/// The lock is tried rather than waited on, because a blocked thread could not be cancelled.
const LOCK_INTERVAL: Duration = Duration::from_millis(100);
/// Smaller files arrive too quickly to deserve a progress bar.
const BAR_BYTES_MIN: u64 = 16 << 20;

/// How long a download waits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Patience {
    /// For the server's next byte.
    pub(super) stall: Duration,
    /// After the first failure. It doubles with each further one.
    pub(super) pause: Duration,
}

impl Default for Patience {
    fn default() -> Patience {
        Patience { stall: Duration::from_secs(60), pause: Duration::from_millis(500) }
    }
}

/// What a file must be.
pub(super) struct Pin<'a> {
    pub(super) name: &'a str,
    pub(super) size: u64,
    pub(super) sha256: &'a str,
}

impl Pin<'_> {
    pub(super) fn fits(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|file| file.len() == self.size)
    }

    pub(super) async fn matches(&self, path: &Path) -> Result<bool, ModelError> {
        if !self.fits(path) {
            return Ok(false);
        }
        let owned = path.to_owned();
        let digest = tokio::task::spawn_blocking(move || sha256(&owned)).await.unwrap_or_else(|e| Err(e.into()));
        Ok(digest.map_err(|error| disk("read", path, &error))? == self.sha256)
    }
}

fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut hash, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 18]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(data_encoding::HEXLOWER.encode(&hash.finalize())),
            read => hash.update(&buffer[..read]),
        }
    }
}

/// Why an attempt failed.
enum Failure {
    /// Another attempt may work.
    Passing(String),
    /// The server will not give the file.
    Lasting(String),
    Disk(io::Error),
}

/// Makes `path` the pinned file. `model` names it to the person who waits.
pub(super) async fn fetch(
    url: &str,
    path: &Path,
    pin: &Pin<'_>,
    model: &str,
    patience: Patience,
) -> Result<(), ModelError> {
    let Some(url) = reqwest::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return Err(ModelError::Permanent(
            "HF_ENDPOINT must be an address that starts with https:// or http://".into(),
        ));
    };
    let _lock = lock(path).await.map_err(|error| disk("write", path, &error))?;
    // The process that held the lock has probably just fetched it.
    if pin.matches(path).await? {
        return Ok(());
    }
    // The origin leaves out any password in a mirror's address.
    let origin = url.origin().ascii_serialization();
    let failed = |why: &str| format!("cannot download {} of {model} from {origin}: {why}", pin.name);
    let client = http_client().read_timeout(patience.stall).build();
    let client = client.map_err(|error| ModelError::Permanent(failed(&cause(error))))?;
    let part = path.with_added_extension("part");
    let bar = progress(pin, model);
    let (mut attempts, mut failures, mut furthest) = (0, 0, length(&part));
    loop {
        let why = match attempt(&client, &url, &part, pin.size, &bar).await {
            Ok(_) if pin.matches(&part).await? => {
                bar.finish();
                return tokio::fs::rename(&part, path).await.map_err(|error| disk("write", path, &error));
            }
            Ok(resumed) => {
                tokio::fs::remove_file(&part).await.map_err(|error| disk("remove", &part, &error))?;
                if !resumed {
                    return Err(ModelError::Permanent(failed(WRONG_FILE)));
                }
                furthest = 0;
                "the checksum of the resumed file is wrong".to_owned()
            }
            Err(Failure::Passing(why)) => why,
            Err(Failure::Lasting(why)) => return Err(ModelError::Permanent(failed(&why))),
            Err(Failure::Disk(error)) => return Err(disk("write", &part, &error)),
        };
        attempts += 1;
        failures = if length(&part) > furthest { 1 } else { failures + 1 };
        furthest = furthest.max(length(&part));
        if failures == FAILURES_MAX || attempts == ATTEMPTS_MAX {
            return Err(ModelError::Transient { reason: failed(&why), retry_after: None });
        }
        tracing::debug!("{}; trying again", failed(&why));
        tokio::time::sleep(patience.pause * (1 << (failures - 1))).await;
    }
}

const WRONG_FILE: &str = "it sent other bytes than the pinned checksum allows; check HF_ENDPOINT and any proxy";

/// Brings `part` to its full size, and says whether it kept bytes from before.
async fn attempt(
    client: &Client,
    url: &reqwest::Url,
    part: &Path,
    size: u64,
    bar: &ProgressBar,
) -> Result<bool, Failure> {
    let mut have = length(part);
    if have >= size {
        return Ok(true);
    }
    let mut request = client.get(url.clone());
    if have > 0 {
        request = request.header(RANGE, format!("bytes={have}-"));
    }
    let mut response = request.send().await.map_err(|error| Failure::Passing(cause(error)))?;
    match response.status() {
        StatusCode::OK => have = 0,
        StatusCode::PARTIAL_CONTENT if range_start(&response) == Some(have) => {}
        StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE => {
            File::create(part).map_err(Failure::Disk)?;
            return Err(Failure::Passing("the server could not resume the file".into()));
        }
        status if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
            return Err(Failure::Passing(format!("the server answered {status}")));
        }
        status => return Err(Failure::Lasting(format!("the server answered {status}"))),
    }
    // A captive portal's page must not replace a download that is half done.
    if response.status() == StatusCode::OK && response.content_length().is_some_and(|length| length != size) {
        return Err(Failure::Lasting(WRONG_FILE.into()));
    }
    let resumed = have > 0;
    let mut file = tokio::fs::File::options().create(true).append(true).open(part).await.map_err(Failure::Disk)?;
    file.set_len(have).await.map_err(Failure::Disk)?;
    bar.set_position(have);
    bar.reset_eta();
    let outcome = loop {
        match response.chunk().await {
            Ok(Some(chunk)) if have + chunk.len() as u64 > size => break Err(Failure::Lasting(WRONG_FILE.into())),
            Ok(Some(chunk)) => {
                file.write_all(&chunk).await.map_err(Failure::Disk)?;
                have += chunk.len() as u64;
                bar.set_position(have);
            }
            Ok(None) if have == size => break Ok(resumed),
            Ok(None) => break Err(Failure::Passing("the connection closed early".into())),
            Err(error) => break Err(Failure::Passing(cause(error))),
        }
    };
    // Only a flush reports that the last write failed.
    file.flush().await.map_err(Failure::Disk)?;
    file.sync_data().await.map_err(Failure::Disk)?;
    outcome
}

fn range_start(response: &Response) -> Option<u64> {
    response.headers().get(CONTENT_RANGE)?.to_str().ok()?.strip_prefix("bytes ")?.split('-').next()?.parse().ok()
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

/// The lock file is never removed: a waiter would go on to lock a file that a newcomer cannot see.
async fn lock(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        tokio::fs::create_dir_all(folder).await?;
    }
    let file = File::options().create(true).append(true).open(path.with_file_name(".lock"))?;
    let mut told = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => {
                if !std::mem::replace(&mut told, true) {
                    tracing::info!("waiting for another download of {}", path.display());
                }
                tokio::time::sleep(LOCK_INTERVAL).await;
            }
        }
    }
}

fn progress(pin: &Pin, model: &str) -> ProgressBar {
    if pin.size >= BAR_BYTES_MIN && io::stderr().is_terminal() {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}")
            .expect("the template is valid");
        let bar = ProgressBar::new(pin.size).with_style(style).with_message(model.to_owned());
        return bar.with_finish(ProgressFinish::AndClear);
    }
    if !io::stderr().is_terminal() {
        tracing::info!("downloading {} of {model} ({})", pin.name, HumanBytes(pin.size));
    }
    ProgressBar::hidden()
}

/// The innermost error is the one that says what happened.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut inner: &dyn std::error::Error = &error;
    while let Some(source) = inner.source() {
        inner = source;
    }
    match (error.is_connect(), error.is_timeout()) {
        (true, _) => format!("the server is unreachable ({inner})"),
        (false, true) => "the server stopped sending".to_owned(),
        (false, false) => inner.to_string(),
    }
}

pub(super) fn disk(action: &str, path: &Path, error: &io::Error) -> ModelError {
    let why = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "the disk is full; free some space".to_owned(),
        _ => format!("{error}; mend that"),
    };
    ModelError::Permanent(format!(
        "cannot {action} {}: {why}, or choose another folder with HF_HOME or --model-dir",
        path.display()
    ))
}
