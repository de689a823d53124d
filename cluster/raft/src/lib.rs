//! Consensus, the durable store, and the link between nodes.
//!
//! A [`Replica`] is one node's member of the Raft group. A write is acknowledged only once a quorum has synced it and
//! this replica has applied it. A group of one runs the same code as a larger one.
//!
//! Only the log is synced before an answer. The state is written later and without a sync, and after a crash it is
//! brought up to date from the log, which is purged only behind state that has been synced.
//!
//! Consensus and the link run on threads of their own, so a node that is busy with requests is not taken for dead.

mod barrier;
mod bundle;
mod compaction;
mod core;
mod disk;
mod folder;
mod group;
mod layer;
mod log;
mod machine;
mod peer;
mod pipeline;
mod proposal;
mod replica;
mod replication;
mod settings;
mod snapshot;
mod stored;
#[cfg(test)]
mod tests;
mod transfer;
mod types;
mod watch;

pub use folder::{Folder, OpenError};
pub use group::{NodeReport, Report};
pub use peer::Channel;
pub use replica::{Replica, ReplicaError, Vitals, now, random};
pub use settings::{Member, Peering, Role, Seeds, Settings};
pub use snapshot::{Snapshot, View};
pub use transfer::{BackupInfo, Digests, back_up_folder, backup_info, check_backup, restore};
pub use watch::{Inbox, Watch};
