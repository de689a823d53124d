//! How a command finds "the local node" when it is told of none.
//!
//! A node writes its URL into its data folder, beside its root key. One that made its own key also leaves the folder's
//! path in the user's state folder, so the local node is the one that this user started last. A demo leaves its path
//! apart, and stands in only while no real local node runs, since whatever is sent to it is thrown away.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::Context;

pub(crate) const DEFAULT_ADDRESS: &str = "127.0.0.1:7700";
const URL_FILE: &str = "node.url";
/// A certificate seldom names loopback, so commands know the local node by the certificate itself.
const CERTIFICATE_FILE: &str = "node.der";
/// A running node holds this file of its data folder locked.
const LOCK_FILE: &str = "lock";
/// An empty file that marks a data folder as a demo's.
const DEMO_MARK: &str = "demo";
const NODE_POINTER: &str = "local-node";
const DEMO_POINTER: &str = "demo-node";

/// Whether a URL names this machine, for which a proxy would take its own.
pub(crate) fn is_this_machine(url: &reqwest::Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

fn user_folder(variable: &str, under_home: &str) -> Option<PathBuf> {
    let set = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(set.or_else(|| Some(std::env::home_dir()?.join(under_home)))?.join("wardroom"))
}

/// The data folder of a node that is given none.
pub(crate) fn default_data() -> Option<PathBuf> {
    user_folder("XDG_DATA_HOME", ".local/share")
}

fn pointer(name: &str) -> Option<PathBuf> {
    Some(user_folder("XDG_STATE_HOME", ".local/state")?.join(name))
}

/// Where this cannot be recorded, commands need `WARDROOM_DATA`.
fn point(name: &str, data: &Path) {
    let record = |pointer: PathBuf| {
        pointer.parent().map(std::fs::create_dir_all).transpose()?;
        std::fs::write(pointer, std::path::absolute(data)?.to_string_lossy().as_bytes())
    };
    if let Some(Err(error)) = pointer(name).map(record) {
        tracing::debug!(%error, "cannot record this node as the local one");
    }
}

fn pointed_at(name: &str) -> Option<PathBuf> {
    std::fs::read_to_string(pointer(name)?).ok().map(PathBuf::from).filter(|data| data.is_dir())
}

pub(crate) fn is_running(data: &Path) -> bool {
    File::open(data.join(LOCK_FILE)).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub(crate) fn record_url(data: &Path, url: &str) -> anyhow::Result<()> {
    std::fs::write(data.join(URL_FILE), url).with_context(|| format!("cannot write in {}", data.display()))
}

pub(crate) fn record_certificate(data: &Path, certificate: &[u8]) -> std::io::Result<()> {
    std::fs::write(data.join(CERTIFICATE_FILE), certificate)
}

/// The certificate that the node in `data` last served, in DER.
pub(crate) fn certificate_of(data: &Path) -> Option<Vec<u8>> {
    std::fs::read(data.join(CERTIFICATE_FILE)).ok()
}

/// The URL of the node in `data`.
pub(crate) fn url_of(data: &Path) -> String {
    std::fs::read_to_string(data.join(URL_FILE)).unwrap_or_else(|_| format!("http://{DEFAULT_ADDRESS}"))
}

/// Makes the node in `data` the local one.
pub(crate) fn become_local(data: &Path) {
    point(NODE_POINTER, data);
}

/// Marks the node in `data` as a demo, and makes it the local demo unless an earlier one still runs.
pub(crate) fn become_demo(data: &Path) -> anyhow::Result<()> {
    std::fs::write(data.join(DEMO_MARK), "").with_context(|| format!("cannot write in {}", data.display()))?;
    if running_demo().is_none() {
        point(DEMO_POINTER, data);
    }
    Ok(())
}

pub(crate) fn is_demo(data: &Path) -> bool {
    data.join(DEMO_MARK).is_file()
}

/// The data folder of the local demo, while it runs.
pub(crate) fn running_demo() -> Option<PathBuf> {
    pointed_at(DEMO_POINTER).filter(|data| is_running(data))
}

/// The local node's data folder, if there is one.
pub(crate) fn find() -> Option<PathBuf> {
    let named = std::env::var_os("WARDROOM_DATA").filter(|data| !data.is_empty()).map(PathBuf::from);
    named.or_else(|| {
        let mut real = pointed_at(NODE_POINTER).into_iter().chain(default_data());
        // Testing a lock holds it for an instant, which could turn away a node that is starting. So a real node's is
        // tested only when there is a choice to make.
        match running_demo() {
            Some(demo) => real.find(|data| is_running(data)).or(Some(demo)),
            None => real.next(),
        }
    })
}
