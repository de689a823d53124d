//! Keeps vectors in sled, so that a restart does not embed everything again.
//!
//! Searches read vectors from memory, and any vector can be made again. So nothing here fails: a store that cannot be
//! read or written is dropped with a warning. Sled holds tens of megabytes whatever its cache is set to, so it is open
//! only while there is work for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Duration;

use crate::Error;

/// Holds the model's name. Every other key is a chunk's, of 16 bytes, and holds its vector at a byte a dimension.
const MODEL_KEY: &[u8] = b"model 1";
const CACHE_BYTES: u64 = 256 << 10;
/// Sled's threads can hold its lock for a moment after it is closed.
const LOCK_TRIES: usize = 2000;

pub(crate) struct Store {
    folder: PathBuf,
    /// Whether the folder holds a database of the current model.
    exists: bool,
    db: Option<sled::Db>,
}

impl Store {
    /// The store, and the model of the vectors in it.
    pub(crate) fn open(folder: PathBuf) -> (Store, Option<String>) {
        let mut store = Store { exists: folder.exists(), folder, db: None };
        let model = store.with(|db| {
            let name = db.get(MODEL_KEY)?.and_then(|name| String::from_utf8(name.to_vec()).ok());
            name.ok_or_else(|| Error::new("no model is named"))
        });
        (store, model)
    }

    /// Shows every vector to `keep`, and removes those that it refuses.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(u128, &[u8]) -> bool) {
        self.with(|db| {
            for entry in db.iter() {
                let (key, vector) = entry?;
                if <[u8; 16]>::try_from(&*key).is_ok_and(|key| !keep(u128::from_be_bytes(key), &vector)) {
                    db.remove(key)?;
                }
            }
            Ok(db.flush()?)
        });
    }

    pub(crate) fn get(&mut self, key: u128) -> Option<sled::IVec> {
        self.with(|db| Ok(db.get(key.to_be_bytes())?))?
    }

    pub(crate) fn put(&mut self, model: &str, vectors: &[(u128, Vec<u8>)]) {
        if !self.exists {
            // What could not be removed is another model's.
            self.exists = crate::remove(&self.folder).is_ok();
            self.with(|db| Ok(db.insert(MODEL_KEY, model)?));
        }
        self.with(|db| {
            for (key, vector) in vectors {
                db.insert(key.to_be_bytes(), &vector[..])?;
            }
            Ok(db.flush()?)
        });
    }

    pub(crate) fn remove(&mut self, keys: &[u128]) {
        if !keys.is_empty() {
            self.with(|db| {
                for key in keys {
                    db.remove(key.to_be_bytes())?;
                }
                Ok(db.flush()?)
            });
        }
    }

    /// Gives back sled's memory until it is next needed.
    pub(crate) fn rest(&mut self) {
        self.db = None;
    }

    pub(crate) fn clear(&mut self) {
        (self.db, self.exists) = (None, false);
        if let Err(error) = crate::remove(&self.folder) {
            tracing::warn!(folder = %self.folder.display(), %error, "cannot remove the stored vectors");
        }
    }

    fn connect(&self) -> Result<sled::Db, Error> {
        let config = sled::Config::new().path(&self.folder).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        for _ in 1..LOCK_TRIES {
            match config.open() {
                Err(sled::Error::Io(error)) if error.to_string().contains("could not acquire lock") => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                opened => return Ok(opened?),
            }
        }
        Ok(config.open()?)
    }

    /// None if there is no database, or if it has just been dropped.
    fn with<T>(&mut self, work: impl FnOnce(&sled::Db) -> Result<T, Error>) -> Option<T> {
        if !self.exists {
            return None;
        }
        let attempt = || match &self.db {
            Some(db) => work(db),
            None => work(self.db.insert(self.connect()?)),
        };
        // Sled meets some kinds of damage with a panic.
        let done = catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|_| Err(Error::new("sled panicked")));
        if let Err(error) = &done {
            tracing::warn!(folder = %self.folder.display(), %error, "dropping the stored vectors");
            self.clear();
        }
        done.ok()
    }
}
