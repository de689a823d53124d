//! The whole state as a stream: to a node that is far behind, to a backup, or into a digest. All are read from a
//! point-in-time view, a piece at a time, so their memory does not grow with the state.

mod backup;
mod digest;
mod pieces;
mod snapshot;

pub(crate) use self::backup::write_backup;
pub use self::backup::{BackupInfo, back_up_folder, backup_info, check_backup, restore};
pub(crate) use self::digest::DIGEST;
pub use self::digest::Digests;
pub(crate) use self::snapshot::{SNAPSHOT, send_snapshot};
