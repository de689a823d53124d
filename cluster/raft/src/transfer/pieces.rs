//! The state's records in pieces. Each carries a checksum of all so far, so damage, loss and reordering all show.

use std::io;

use fjall::KvPair;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tokio::sync::mpsc;
use xxhash_rust::xxh3::Xxh3;

use crate::Snapshot;

const PIECE_BYTES: usize = 256 << 10;
/// How many pieces wait between the disk and the network.
pub(super) const PIECES_AHEAD: usize = 4;

#[derive(Serialize, Deserialize)]
pub(super) struct Piece {
    /// For each record, the lengths of its key and value, and then those.
    records: ByteBuf,
    #[serde(with = "serde_bytes")]
    pub(super) checksum: [u8; 16],
}

impl Piece {
    /// The last piece is empty.
    pub(super) fn is_last(&self) -> bool {
        self.records.is_empty()
    }
}

fn add(sum: &mut Xxh3, records: &[u8]) -> [u8; 16] {
    sum.update(&(records.len() as u64).to_be_bytes());
    sum.update(records);
    sum.digest128().to_be_bytes()
}

/// The pieces of a state. `context` is covered by their checksums too.
pub(super) fn pack(
    pairs: impl Iterator<Item = io::Result<KvPair>>,
    context: &[u8],
) -> impl Iterator<Item = io::Result<Piece>> {
    let (mut pairs, mut sum) = (Some(pairs.fuse()), Xxh3::new());
    add(&mut sum, context);
    std::iter::from_fn(move || {
        let mut records = Vec::with_capacity(PIECE_BYTES);
        for pair in pairs.as_mut()? {
            let (key, value) = match pair {
                Ok(pair) => pair,
                Err(error) => return Some(Err(error)),
            };
            [&key, &value].iter().for_each(|part| records.extend_from_slice(&(part.len() as u32).to_be_bytes()));
            [&key, &value].iter().for_each(|part| records.extend_from_slice(part));
            if records.len() >= PIECE_BYTES {
                break;
            }
        }
        pairs.take_if(|_| records.is_empty());
        Some(Ok(Piece { checksum: add(&mut sum, &records), records: records.into() }))
    })
}

/// The pieces of a state, read on a thread of their own as they are taken.
pub(super) fn stream(snapshot: Snapshot, context: Vec<u8>) -> mpsc::Receiver<io::Result<Piece>> {
    let (sender, pieces) = mpsc::channel(PIECES_AHEAD);
    tokio::task::spawn_blocking(move || {
        pack(snapshot.pairs(), &context).all(|piece| sender.blocking_send(piece).is_ok())
    });
    pieces
}

fn damaged(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

fn split(mut records: &[u8], last_key: &mut Vec<u8>) -> Option<Vec<KvPair>> {
    let mut pairs = Vec::new();
    while !records.is_empty() {
        let mut length = || Some(u32::from_be_bytes(records.split_off(..4)?.try_into().ok()?) as usize);
        let (key, value) = (length()?, length()?);
        let (key, value) = (records.split_off(..key)?, records.split_off(..value)?);
        // The store would panic on either.
        if key <= &last_key[..] || key.len() > usize::from(u16::MAX) {
            return None;
        }
        key.clone_into(last_key);
        pairs.push((key.into(), value.into()));
    }
    Some(pairs)
}

/// The records in the pieces that `next` gives. It ends without an error only if all were whole.
pub(super) fn unpack(
    context: Vec<u8>,
    mut next: impl FnMut() -> io::Result<Piece>,
) -> impl Iterator<Item = io::Result<KvPair>> {
    let (mut sum, mut last_key, mut is_over) = (Xxh3::new(), Vec::new(), false);
    add(&mut sum, &context);
    let pieces = std::iter::from_fn(move || {
        let pairs = (!is_over).then(&mut next)?.and_then(|piece| {
            if add(&mut sum, &piece.records) != piece.checksum {
                return Err(damaged("it is damaged: a checksum does not match"));
            }
            split(&piece.records, &mut last_key).ok_or_else(|| damaged("it is damaged: its records are out of order"))
        });
        is_over = !pairs.as_ref().is_ok_and(|pairs| !pairs.is_empty());
        Some(pairs)
    });
    pieces.flat_map(|pairs| {
        let (pairs, error) = pairs.map_or_else(|error| (Vec::new(), Some(Err(error))), |pairs| (pairs, None));
        pairs.into_iter().map(Ok).chain(error)
    })
}
