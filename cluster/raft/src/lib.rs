//! Consensus, the durable store, and the link between nodes.
//!
//! A [`Replica`] is one node's member of the Raft group. A write is acknowledged only once a quorum has synced it and
//! this replica has applied it. A group of one runs the same code as a larger one.
//!
//! The log and the state share one fjall database, and so one journal: syncing anything also syncs everything written
//! before it. The state is therefore written without a sync, and is rebuilt from the log after a crash.
//!
//! Consensus and the link run on threads of their own, so a node that is busy with requests is not taken for dead.

mod barrier;
mod compaction;
mod core;
mod disk;
mod folder;
mod group;
mod log;
mod machine;
mod peer;
mod pipeline;
mod proposal;
mod replica;
mod replication;
mod settings;
mod stored;
#[cfg(test)]
mod tests;
mod transfer;
mod types;
mod watch;

pub use disk::{Snapshot, View};
pub use folder::{Folder, OpenError};
pub use group::{NodeReport, Report};
pub use peer::Channel;
pub use replica::{Replica, ReplicaError, Vitals, now, random};
pub use settings::{Member, Peering, Role, Seeds, Settings};
pub use transfer::{BackupInfo, Digests, back_up_folder, backup_info, check_backup, restore};
pub use watch::{Inbox, Watch};
