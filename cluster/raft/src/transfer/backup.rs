//! Backups, and making a new cluster from one.
//!
//! A backup is a line that names the format, then frames with their lengths before them: a header, and the state's
//! pieces. It holds no membership, so it can be restored anywhere.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::path::Path;

use futures::{Stream, StreamExt, stream};
use openraft::EntryPayload;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wardroom_state::{Command, NodeId, Overlay, Proposal, StoreError, Time};

use super::pieces;
use crate::disk::{Disk, fault};
use crate::log::{PURGED, VOTE};
use crate::machine::{APPLIED, MEMBERSHIP, check_version, enrolment};
use crate::stored::Stored;
use crate::types::{AppliedMembership, Entry, LeaderId, LogId, Membership, Vote};
use crate::{Folder, OpenError, Settings, View};

const SIGNATURE: &[u8] = b"wardroom backup ";
/// The layout of the file.
const FORMAT: &[u8] = b"1\n";
/// Above a piece that ends with the largest record.
const FRAME_BYTES_MAX: u32 = 64 << 20;

/// What a backup says of itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct BackupInfo {
    /// When it was taken.
    pub taken: Time,
    /// The cluster that it was taken from.
    pub cluster: u64,
    /// The version of the rules that were in force there.
    version: u32,
}

fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes()[..], body].concat()
}

/// The header, and all that the file holds before its pieces.
fn start(cluster: u64, version: Result<u32, StoreError>) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let header = wardroom_state::encode(&BackupInfo {
        taken: crate::now(),
        cluster,
        version: version.map_err(io::Error::other)?,
    });
    Ok((header.clone(), [SIGNATURE, FORMAT, &frame(&header)].concat()))
}

pub(crate) fn write_backup(view: View, cluster: u64) -> io::Result<impl Stream<Item = io::Result<Vec<u8>>>> {
    let (header, start) = start(cluster, view.version())?;
    let mut pieces = pieces::stream(view.into_store(), header);
    let pieces = stream::poll_fn(move |context| pieces.poll_recv(context));
    Ok(stream::iter([Ok(start)]).chain(pieces.map(|piece| Ok(frame(&wardroom_state::encode(&piece?))))))
}

/// Backs up a stopped node, whose cluster may have no quorum. Its folder is left fit to rejoin that cluster.
///
/// The end of its log is applied too, in memory, since those writes may have been acknowledged elsewhere.
pub fn back_up_folder(path: &Path, file: &mut impl Write) -> Result<(), OpenError> {
    if !Folder::exists(path) {
        return Err(OpenError::Refused(format!("{} is not a node's data folder", path.display())));
    }
    let folder = Folder::open(path)?;
    let disk = Disk::open(&folder.store()).map_err(|cause| OpenError::Failed { path: path.to_owned(), cause })?;
    let mut write = || {
        check_version(&disk)?;
        let before = disk.snapshot();
        let first = before.meta::<LogId>(APPLIED)?.map_or(0, |applied| applied.index + 1);
        let mut state = Overlay::new(&before);
        for entry in disk.log.range(first.to_be_bytes()..) {
            let proposals = match Entry::decode(&entry.value().map_err(fault)?)?.payload {
                EntryPayload::Membership(it) => vec![Ok(Proposal { at: Time::default(), command: enrolment(&it) })],
                EntryPayload::Normal(bundle) => bundle
                    .0
                    .iter()
                    .filter(|it| !it.is_checkpoint())
                    .map(|it| wardroom_state::decode(&it.bytes))
                    .collect(),
                EntryPayload::Blank => continue,
            };
            for proposal in proposals {
                let applied = proposal.and_then(|it| wardroom_state::apply(&mut state, it, &mut Vec::new()));
                // A refusal changes nothing, here as it did there.
                drop(applied.map_err(io::Error::other)?);
            }
        }
        let state = wardroom_state::State::new(state);
        let ((header, start), state) =
            (start(folder.cluster.unwrap_or(folder.node), state.version())?, state.into_store());
        file.write_all(&start)?;
        let pairs = crate::snapshot::all_pairs(&state);
        pieces::pack(pairs, &header).try_for_each(|piece| file.write_all(&frame(&wardroom_state::encode(&piece?))))
    };
    write().map_err(|error| OpenError::Refused(format!("cannot back up {}: {error}", path.display())))
}

fn invalid(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.into())
}

fn read_frame(file: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut read = |bytes: &mut [u8]| match file.read_exact(bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(invalid("it is cut short")),
        other => other,
    };
    let mut length = [0; 4];
    read(&mut length)?;
    let length = Some(u32::from_be_bytes(length)).filter(|&length| length <= FRAME_BYTES_MAX);
    let mut body = vec![0; length.ok_or_else(|| invalid("it is damaged: a piece is too long"))? as usize];
    read(&mut body).map(|()| body)
}

fn parse<T: DeserializeOwned>(frame: &[u8]) -> io::Result<T> {
    wardroom_state::decode(frame).map_err(|_| invalid("it is damaged: a piece cannot be read"))
}

fn open(mut file: impl Read) -> io::Result<(BackupInfo, impl Iterator<Item = io::Result<fjall::KvPair>>)> {
    let mut start = Vec::new();
    file.by_ref().take((SIGNATURE.len() + FORMAT.len()) as u64).read_to_end(&mut start)?;
    let format = start.strip_prefix(SIGNATURE).ok_or_else(|| {
        let hint = if start.starts_with(&[0x1f, 0x8b]) { "; it is compressed, so unpack it first" } else { "" };
        invalid(format!("it is not a file that `wardroom backup` wrote{hint}"))
    })?;
    let newer = || invalid("a later release wrote it; restore it with that release");
    match format {
        FORMAT => {}
        [b'2'..=b'9', _] | [b'1', b'0'..=b'9'] => return Err(newer()),
        _ => return Err(invalid("it is damaged, as by being copied as text")),
    }
    let header = read_frame(&mut file)?;
    let info: BackupInfo = parse(&header)?;
    if info.version > wardroom_state::VERSION {
        return Err(newer());
    }
    Ok((info, pieces::unpack(header, move || parse(&read_frame(&mut file)?))))
}

/// Reads only the start of a backup.
pub fn backup_info(file: impl Read) -> io::Result<BackupInfo> {
    Ok(open(file)?.0)
}

/// Reads a backup through, and checks that it is whole.
pub fn check_backup(file: impl Read) -> io::Result<BackupInfo> {
    let (info, mut records) = open(file)?;
    records.try_for_each(|record| record.map(drop)).map(|()| info)
}

/// Makes `folder` a new cluster of one that holds the backup's state. After a failure no node will start there.
pub fn restore(file: impl Read, folder: &Path) -> Result<BackupInfo, OpenError> {
    let refused = |error: io::Error| OpenError::Refused(format!("cannot restore the backup: {error}"));
    let (info, records) = open(file).map_err(refused)?;
    match Folder::restore(folder, |store, node| found(&Disk::open(store)?, node, records)) {
        Err(OpenError::Failed { cause, .. }) => Err(refused(cause)),
        other => other.map(|()| info),
    }
}

/// Writes the store of a sole voter whose log has been purged, so that nodes which join it are sent the whole state.
fn found(disk: &Disk, node: NodeId, records: impl Iterator<Item = io::Result<fjall::KvPair>>) -> io::Result<()> {
    let leader_id = LeaderId { term: 1, node_id: node };
    let (start, member) = (LogId::new(leader_id, 1), Settings::default().member(None));
    let members = Membership::new(vec![BTreeSet::from([node])], BTreeMap::from([(node, member)]));
    let members = members.map_err(io::Error::other)?;
    let commands = [enrolment(&members), Command::Restored];
    let values = [(APPLIED, Some(start).encode()), (MEMBERSHIP, AppliedMembership::new(Some(start), members).encode())];
    disk.switch(disk.stage(records)?, values)?;

    let before = disk.snapshot();
    let mut overlay = Overlay::new(&before);
    for command in commands {
        let applied = wardroom_state::apply(&mut overlay, Proposal { at: crate::now(), command }, &mut Vec::new());
        applied.map_err(io::Error::other)?.map_err(io::Error::other)?;
    }
    disk.commit(overlay.into_writes(), []);
    let mut batch = disk.log_batch();
    batch.insert(&disk.meta, PURGED, start.encode());
    batch.insert(&disk.meta, VOTE, Vote { leader_id, committed: false }.encode());
    batch.commit().map_err(fault)?;
    disk.sync_state().and_then(|()| disk.sync_log())
}
