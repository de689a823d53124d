//! Large values, which pass through the log in chunks and become visible in one final command.
//!
//! An upload that no command adopts is deleted, so a client that dies halfway leaves nothing behind.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{BlobId, Order, Outcome, Read, Refusal, State, StoreError, Time};

/// The most bytes in one chunk: small enough that a large upload does not hold up other writes.
pub const CHUNK_BYTES: usize = 256 * 1024;
const UPLOAD_LIFETIME: Duration = Duration::from_secs(60 * 60);

/// A whole large value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    /// Its id.
    pub id: BlobId,
    /// How many chunks it has.
    pub chunks: u32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Upload {
    chunks: u32,
    expires: Time,
}

fn slot(blob: BlobId) -> Slot {
    Slot::of(blob.network(), Table::Blobs).and(blob.0)
}

fn upload_slot(blob: BlobId) -> Slot {
    slot(blob).and([0])
}

fn chunks_slot(blob: BlobId) -> Slot {
    slot(blob).and([1])
}

impl<S: Read> State<S> {
    /// The bytes of a blob that a record refers to.
    pub fn blob(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
        let (mut bytes, mut found) = (Vec::new(), 0);
        for chunk in self.records::<ByteBuf>(&chunks_slot(blob.id), None, Order::Ascending) {
            bytes.extend_from_slice(&chunk?);
            found += 1;
        }
        if found != blob.chunks {
            let reason = format!("it has {found} of its {} chunks", blob.chunks);
            return Err(StoreError::Unreadable { what: "blob", reason });
        }
        Ok(bytes)
    }
}

impl Tx<'_> {
    pub(crate) fn put_chunk(&mut self, blob: BlobId, index: u32, bytes: &[u8]) -> Result<Outcome, Fault> {
        if bytes.len() > CHUNK_BYTES {
            return Err(Refusal::Invalid("the chunk is too large").into());
        }
        let mut upload = match self.get::<Upload>(upload_slot(blob))? {
            Some(upload) => upload,
            None if self.has_any(&slot(blob))? => {
                return Err(Refusal::Taken("blob").into());
            }
            None => {
                let expires = self.now.after(UPLOAD_LIFETIME);
                self.expire(expires, slot(blob));
                Upload { chunks: 0, expires }
            }
        };
        if index > upload.chunks {
            return Err(Refusal::Invalid("an earlier chunk is missing").into());
        }
        upload.chunks = upload.chunks.max(index.saturating_add(1));
        self.put(upload_slot(blob), &upload);
        self.put(chunks_slot(blob).and(index.to_be_bytes()), Bytes::new(bytes));
        Ok(Outcome::Done)
    }

    /// Keeps a finished upload for good.
    pub(crate) fn adopt_blob(&mut self, blob: Blob) -> Result<(), Fault> {
        match self.get::<Upload>(upload_slot(blob.id))? {
            Some(upload) if upload.chunks == blob.chunks && upload.expires > self.now => {
                self.spare(upload.expires, slot(blob.id));
                self.delete(upload_slot(blob.id));
                Ok(())
            }
            _ => Err(Refusal::Invalid("the upload is incomplete or has expired").into()),
        }
    }

    pub(crate) fn discard_blob(&mut self, blob: Blob) {
        self.discard(slot(blob.id));
    }
}
