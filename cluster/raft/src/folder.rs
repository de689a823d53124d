//! The data folder: its lock, its format and the identity of the node that it belongs to.
//!
//! The identity is made with the folder, so a node whose disk was wiped comes back as someone new.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wardroom_state::NodeId;

use crate::disk::Disk;
use crate::types::ClusterId;

/// The layout of the folder and of everything in it.
const FORMAT: u32 = 1;
const IDENTITY: &str = "node.json";
const STORE: &str = "store";
/// Stands in a folder from the start of a restore to its end, so that a failed one is not taken for an empty folder.
const RESTORING: &str = "restoring";

/// Why a data folder could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// Another process has it open.
    #[error("the data folder {} is in use by another node; stop that one, or give this one its own", .0.display())]
    InUse(PathBuf),
    /// A later release wrote it.
    #[error("the data folder {} has format {found}, and this release reads up to {FORMAT}; upgrade", .path.display())]
    Newer {
        /// The folder.
        path: PathBuf,
        /// Its format.
        found: u32,
    },
    /// The node may not start like this.
    #[error("{0}")]
    Refused(String),
    /// It is damaged or cannot be reached.
    #[error("cannot open the data folder {}: {cause}", .path.display())]
    Failed {
        /// The folder.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
}

#[derive(Serialize, Deserialize)]
struct Identity {
    format: u32,
    /// Hexadecimal, because many JSON tools round large numbers.
    #[serde(default)]
    node: String,
    /// None until it has founded or joined one.
    cluster: Option<String>,
}

/// A data folder that this process holds.
pub struct Folder {
    pub(crate) path: PathBuf,
    pub(crate) node: NodeId,
    /// Its cluster when it was opened.
    pub(crate) cluster: Option<ClusterId>,
    _lock: File,
}

impl Folder {
    /// Locks a data folder, having made it if need be.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        Self::open_with(path, |store, _| match path.join(RESTORING).exists() {
            true => Err(io::Error::other("a restore there did not finish; run it again, or delete the folder")),
            false => Disk::open(store).and_then(|disk| disk.sync_state().and_then(|()| disk.sync_log())),
        })
    }

    /// Makes a data folder whose store `fill` writes.
    pub(crate) fn restore(path: &Path, fill: impl FnOnce(&Path, NodeId) -> io::Result<()>) -> Result<(), OpenError> {
        let (mark, mut is_new) = (path.join(RESTORING), false);
        if !Self::exists(path) {
            Self::open_with(path, |store, node| {
                is_new = true;
                fs::write(&mark, "").and_then(|()| sync(path)).and_then(|()| fill(store, node))
            })?;
        }
        if !is_new {
            return Err(OpenError::Refused(format!(
                "{} already holds a node's data; name an empty folder",
                path.display()
            )));
        }
        fs::remove_file(mark).map_err(|cause| OpenError::Failed { path: path.to_owned(), cause })
    }

    pub(crate) fn store(&self) -> PathBuf {
        self.path.join(STORE)
    }

    /// Whether a node's identity or store is already at `path`.
    pub(crate) fn exists(path: &Path) -> bool {
        path.join(IDENTITY).exists() || path.join(STORE).exists()
    }

    /// Records for good which cluster the node belongs to.
    pub(crate) fn join(&self, cluster: ClusterId) -> io::Result<()> {
        write_identity(&self.path, self.node, Some(cluster)).map(drop)
    }

    /// Opens the folder, or makes it. `make_store` must leave a complete store at the path it is given.
    fn open_with(path: &Path, make_store: impl FnOnce(&Path, NodeId) -> io::Result<()>) -> Result<Self, OpenError> {
        let failed = |cause| OpenError::Failed { path: path.to_owned(), cause };
        if path.is_file() {
            return Err(OpenError::Refused(format!("{} is a file, and a node's data needs a folder", path.display())));
        }
        check_format(path)?;
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path).map_err(failed)?;
        let lock = File::options().create(true).append(true).open(path.join("lock")).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(OpenError::InUse(path.to_owned())),
            Err(TryLockError::Error(error)) => return Err(failed(error)),
        }
        // A later release may have held it until just now.
        check_format(path)?;

        let store = path.join(STORE);
        let identity = match fs::read(path.join(IDENTITY)) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| damaged(&error)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            Err(_) if store.exists() => Err(io::Error::other(format!(
                "it has a `{STORE}` folder but no {IDENTITY}, so it is damaged or not a node's; name another"
            ))),
            Err(_) => create(path, make_store),
        };
        let identity = identity.map_err(failed)?;
        let number = |hex: &str| u64::from_str_radix(hex, 16).map_err(|error| failed(damaged(&error)));
        let (node, cluster) = (number(&identity.node)?, identity.cluster.as_deref().map(number).transpose()?);
        if !store.exists() {
            // This ends the folder's making. With no new store either, the data is gone and the identity must not be
            // used again.
            let lost = |_| {
                io::Error::other(format!("its `{STORE}` folder is missing; empty the folder to start as a new node"))
            };
            fs::rename(store.with_extension("new"), &store).map_err(lost).and_then(|()| sync(path)).map_err(failed)?;
        }
        Ok(Self { path: path.to_owned(), node, cluster, _lock: lock })
    }
}

/// Refuses a later release's folder. Of its identity, only the format is known to keep its form.
fn check_format(path: &Path) -> Result<(), OpenError> {
    #[derive(Deserialize)]
    struct Stated {
        format: u32,
    }
    match fs::read(path.join(IDENTITY)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
        Some(Stated { format }) if format > FORMAT => Err(OpenError::Newer { path: path.to_owned(), found: format }),
        _ => Ok(()),
    }
}

/// Makes the store under a temporary name, then the identity, so that a crash at any point leaves a folder that opens.
fn create(path: &Path, make_store: impl FnOnce(&Path, NodeId) -> io::Result<()>) -> io::Result<Identity> {
    let store = path.join(STORE).with_extension("new");
    if store.exists() {
        fs::remove_dir_all(&store)?;
    }
    let node = NodeId::from_be_bytes(crate::random());
    // Why it could not be made matters more than whether its remains could be cleared.
    make_store(&store, node).inspect_err(|_| drop(fs::remove_dir_all(&store)))?;
    write_identity(path, node, None)
}

fn write_identity(path: &Path, node: NodeId, cluster: Option<ClusterId>) -> io::Result<Identity> {
    let hex = |number| format!("{number:016x}");
    let identity = Identity { format: FORMAT, node: hex(node), cluster: cluster.map(hex) };
    let draft = path.join(IDENTITY).with_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(&serde_json::to_vec(&identity)?)?;
    file.sync_all()?;
    fs::rename(draft, path.join(IDENTITY))?;
    sync(path)?;
    Ok(identity)
}

fn damaged(cause: &dyn std::fmt::Display) -> io::Error {
    io::Error::other(format!("{IDENTITY} is damaged ({cause})"))
}

fn sync(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
