//! One replica and its store.

mod group;
mod layers;
mod link;

use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;
use openraft::StorageError;
use openraft::storage::{RaftLogStorageExt, RaftStateMachine};
use openraft::testing::log::{StoreBuilder, Suite};
use tempfile::TempDir;
use wardroom_state::{Advance, Command, Ending, Event, Fence, NetworkId, Refusal, RunId, Then};

use crate::core::Core;
use crate::disk::Disk;
use crate::log::LogStore;
use crate::machine::Machine;
use crate::stored::Stored;
use crate::types::{Bundle, Encoded, Entry, LogId, Types};
use crate::{Folder, OpenError, Replica, ReplicaError, Settings};

fn stores(path: &Path) -> (LogStore, Machine) {
    let disk = Arc::new(Disk::open(path).unwrap());
    (LogStore::open(Arc::clone(&disk)).unwrap(), Machine::new(disk).unwrap())
}

/// openraft's suite makes up members.
impl Default for crate::Member {
    fn default() -> Self {
        Settings::default().member(None)
    }
}

struct OnDisk;

impl StoreBuilder<Types, LogStore, Machine, TempDir> for OnDisk {
    async fn build(&self) -> Result<(TempDir, LogStore, Machine), StorageError<Types>> {
        let folder = TempDir::new().unwrap();
        let (log, machine) = stores(folder.path());
        Ok((folder, log, machine))
    }
}

/// A command that can be applied only once.
fn reserve(number: u32) -> Command {
    Command::ReserveNetwork { id: NetworkId(number), name: format!("{number:0400}") }
}

fn has(view: &crate::View, number: u32) -> bool {
    view.network(NetworkId(number)).unwrap().is_some()
}

async fn until(what: &str, probe: impl Fn() -> bool) {
    let wait = async {
        while !probe() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), wait).await.expect(what);
}

fn purged(replica: &Replica) -> u64 {
    replica.core.machine.disk.meta::<LogId>("purged").unwrap().map_or(0, |purged| purged.index)
}

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => drop(std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

#[tokio::test]
async fn the_store_passes_openrafts_suite() {
    Suite::test_all(OnDisk).await.unwrap();
}

/// The copy holds only what the process has handed to the system, which is what a kill leaves.
#[tokio::test]
async fn acknowledged_writes_outlive_the_process_across_a_purge() {
    let (folder, image) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let replica = Replica::open(folder.path()).await.unwrap();
    replica.upload(NetworkId(1), &vec![7; 3 << 20]).await.unwrap();
    for first in (1..3001).step_by(500) {
        futures::future::try_join_all((first..first + 500).map(|number| replica.write(reserve(number)))).await.unwrap();
    }
    until("the log is purged", || purged(&replica) > 0).await;
    copy(folder.path(), image.path());

    let again = Replica::open(image.path()).await.unwrap();
    let view = again.read().await.unwrap();
    assert_eq!(again.id(), replica.id());
    assert!((1..3001).all(|number| has(&view, number)));
}

/// On this test's one thread, Raft's own task runs only if the start waits for it.
#[tokio::test]
async fn a_node_knows_its_members_as_soon_as_it_has_started() {
    let (folder, image) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let replica = Replica::open(folder.path()).await.unwrap();
    copy(folder.path(), image.path());
    let core = Core::start(Folder::open(image.path()).unwrap(), Settings::default()).await.unwrap();
    assert_eq!(core.membership().voter_ids().collect::<Vec<_>>(), [replica.id()]);
}

#[tokio::test]
async fn writes_beyond_the_limit_are_turned_away_untried() {
    let folder = TempDir::new().unwrap();
    let replica = Replica::open(folder.path()).await.unwrap();
    let mut writes: Vec<_> =
        (1..=9000).map(|number| Box::pin(tokio::task::unconstrained(replica.write(reserve(number))))).collect();
    let last = writes.iter_mut().map(|write| write.now_or_never()).last().unwrap();
    assert_eq!(last, Some(Err(ReplicaError::Overloaded)));
    drop(writes);
    replica.write(reserve(9001)).await.unwrap();
    assert!(!has(&replica.view(), 9000));
}

#[tokio::test]
async fn writes_that_share_an_entry_each_get_their_own_outcome() {
    let folder = TempDir::new().unwrap();
    let replica = Replica::open(folder.path()).await.unwrap();
    let (before, is_refused) = (replica.applied(), |number| number % 3 == 0);
    let remove = |number| Command::RemoveNetwork { id: NetworkId(number), cancel: false };
    let write = |number| replica.write(if is_refused(number) { remove(number) } else { reserve(number) });
    for (number, outcome) in (1..).zip(futures::future::join_all((1..=600).map(write)).await) {
        assert_eq!((outcome.is_err(), has(&replica.view(), number)), (is_refused(number), !is_refused(number)));
    }
    assert!(replica.applied() - before < 600);
}

#[tokio::test]
async fn an_installed_snapshot_replaces_the_whole_state_and_survives_reopening() {
    let [source, target] = [(); 2].map(|()| TempDir::new().unwrap());
    let apply = async |machine: &mut Machine, index, command| {
        let proposal = wardroom_state::encode(&wardroom_state::Proposal { at: crate::now(), command });
        machine.apply(futures::stream::iter([Ok((entry(index, &proposal), None))])).await.unwrap();
    };
    let (_log, mut leader) = stores(source.path());
    apply(&mut leader, 9, reserve(1)).await;
    {
        let (_log, mut follower) = stores(target.path());
        apply(&mut follower, 1, reserve(2)).await;
        let snapshot = leader.get_current_snapshot().await.unwrap().unwrap();
        follower.install_snapshot(&snapshot.meta, snapshot.snapshot).await.unwrap();
    }
    let (_log, mut follower) = stores(target.path());
    let view = wardroom_state::State::new(follower.disk.snapshot());
    assert_eq!((has(&view, 1), has(&view, 2)), (true, false));
    assert_eq!(follower.applied_state().await.unwrap().0.map(|applied| applied.index), Some(9));
}

fn entry(index: u64, proposal: &[u8]) -> Entry {
    let payload =
        openraft::EntryPayload::Normal(Bundle([Encoded { id: [0; 16], bytes: proposal.to_vec().into() }].into()));
    Entry { log_id: LogId::from_form((1, 1, index)).unwrap(), payload }
}

#[tokio::test]
async fn every_snapshot_that_raft_could_purge_behind_has_left_memory() {
    let [folder, image] = [(); 2].map(|()| TempDir::new().unwrap());
    let (_log, mut machine) = stores(folder.path());
    let proposal = wardroom_state::encode(&wardroom_state::Proposal { at: crate::now(), command: reserve(1) });
    machine.apply(futures::stream::iter([Ok((entry(7, &proposal), None))])).await.unwrap();
    machine.get_current_snapshot().await.unwrap().unwrap();
    copy(folder.path(), image.path());
    assert_eq!(stores(image.path()).1.applied_index(), 7);
}

#[tokio::test]
async fn an_entry_that_cannot_be_read_stops_the_node_and_is_not_skipped() {
    let folder = TempDir::new().unwrap();
    let (mut log, mut machine) = stores(folder.path());
    log.blocking_append([entry(0, &[99, 0])]).await.unwrap();
    let error = machine.apply(futures::stream::iter([Ok((entry(0, &[99, 0]), None))])).await.unwrap_err();
    assert!(error.to_string().contains("version 99"), "{error}");
    assert_eq!(machine.applied_state().await.unwrap().0, None);
}

#[test]
fn a_command_that_would_not_read_back_never_enters_the_log() {
    // Encoding it recurses deeply, and more so in a debug build.
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(64 << 20).build().unwrap();
    let test = async {
        let folder = TempDir::new().unwrap();
        let replica = Replica::open(folder.path()).await.unwrap();
        let result = (0..1100).fold(serde_json::Value::Null, |inner, _| serde_json::Value::Array(vec![inner]));
        let fence = Fence { run: RunId::new(NetworkId(1), crate::now(), [0; 10]), epoch: 1, attempt: 1 };
        let then = Then::End { ending: Ending::Done { result }, reported: None };
        let advance = Command::Advance(Advance { fence, number: 0, steps: Vec::new(), changes: Vec::new(), then });
        assert!(matches!(replica.write(advance).await, Err(ReplicaError::Refused(Refusal::Invalid(_)))));
        replica.write(reserve(1)).await.unwrap();
    };
    runtime.block_on(runtime.spawn(test)).unwrap();
}

#[tokio::test]
async fn a_watch_hears_of_its_own_event_only_and_a_refusal_reaches_the_writer() {
    let folder = TempDir::new().unwrap();
    let replica = Replica::open(folder.path()).await.unwrap();
    let (id, mut watch) = (NetworkId(1), replica.watch(Event::Networks));
    let remove = || replica.write(Command::RemoveNetwork { id, cancel: false });
    assert_eq!(remove().await, Err(ReplicaError::Refused(Refusal::Missing("network"))));
    replica.write(Command::ReserveNetwork { id, name: "acme".into() }).await.unwrap();
    assert_eq!(watch.changed().now_or_never(), None);
    remove().await.unwrap();
    assert_eq!(watch.changed().now_or_never(), Some(()));
}

#[tokio::test]
async fn a_folder_that_is_in_use_newer_or_half_gone_is_refused() {
    let folder = TempDir::new().unwrap();
    let _holder = Replica::open(folder.path()).await.unwrap();
    assert!(matches!(Replica::open(folder.path()).await, Err(OpenError::InUse(_))));

    let newer = TempDir::new().unwrap();
    std::fs::write(newer.path().join("node.json"), r#"{"format": 2}"#).unwrap();
    assert!(matches!(Replica::open(newer.path()).await, Err(OpenError::Newer { found: 2, .. })));
    assert!(!newer.path().join("store").exists());

    let wiped = TempDir::new().unwrap();
    std::fs::copy(folder.path().join("node.json"), wiped.path().join("node.json")).unwrap();
    let error = Replica::open(wiped.path()).await.err().unwrap().to_string();
    assert!(error.contains("`store` folder is missing"), "{error}");
    copy(&folder.path().join("store/log"), &wiped.path().join("store/log"));
    let error = Replica::open(wiped.path()).await.err().unwrap().to_string();
    assert!(error.contains("lacks `log` or `state`"), "{error}");
}

#[tokio::test]
async fn a_backup_that_is_cut_or_changed_anywhere_is_refused_and_leaves_no_node() {
    let (folder, target) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let replica = Replica::open(folder.path()).await.unwrap();
    replica.write(reserve(1)).await.unwrap();
    let whole: Vec<u8> = futures::TryStreamExt::try_concat(replica.backup().unwrap()).await.unwrap();
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 0x40;
        assert!(crate::check_backup(&whole[..at]).is_err() && crate::check_backup(&changed[..]).is_err(), "{at}");
    }
    let error = crate::restore(&whole[..whole.len() - 1], target.path()).unwrap_err().to_string();
    assert!(error.contains("cut short"), "{error}");
    assert!(Replica::open(target.path()).await.err().unwrap().to_string().contains("did not finish"));
    crate::restore(&whole[..], target.path()).unwrap();
    assert!(crate::restore(&whole[..], target.path()).unwrap_err().to_string().contains("already holds"));

    let restored = Replica::open(target.path()).await.unwrap();
    assert!(has(&restored.read().await.unwrap(), 1));
    assert_ne!(restored.report().await.unwrap().cluster, replica.report().await.unwrap().cluster);
}

#[tokio::test]
async fn a_stopped_nodes_backup_holds_the_end_of_its_log_too() {
    let [folder, target] = [(); 2].map(|()| TempDir::new().unwrap());
    let store = crate::Folder::open(folder.path()).unwrap().store();
    let proposal =
        |number| wardroom_state::encode(&wardroom_state::Proposal { at: crate::now(), command: reserve(number) });
    {
        let (mut log, mut machine) = stores(&store);
        log.blocking_append([entry(0, &proposal(1)), entry(1, &proposal(u32::MAX))]).await.unwrap();
        machine.apply(futures::stream::iter([Ok((entry(0, &proposal(1)), None))])).await.unwrap();
    }
    let mut backup = Vec::new();
    crate::back_up_folder(folder.path(), &mut backup).unwrap();
    crate::restore(&backup[..], target.path()).unwrap();
    let restored = Replica::open(target.path()).await.unwrap().view();
    assert!(has(&restored, 1) && has(&restored, u32::MAX));
    assert!(!has(&wardroom_state::State::new(stores(&store).1.disk.snapshot()), u32::MAX));
}
