//! Keeps the keyword index, the vectors in memory and the vectors on disk in step.
//!
//! Writers take turns, and do their slow work before they lock what searches read. The keyword index is the truth:
//! on opening, a chunk without a vector is pending again, and a vector without a chunk is removed.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use crate::baseline::{Nearness, PROBE_ROWS, PROBES};
use crate::keywords::{Keywords, Stored};
use crate::ledger::Ledger;
use crate::matrix::{DIMENSIONS_MAX, Matrix, quantize};
use crate::search::{self, Visible};
use crate::store::Store;
use crate::view::View;
use crate::{Change, Error, Hit, Pending, Query, bm25};

/// An index that is being dropped on another thread gets two seconds to let go of its folder.
const LOCK_TRIES: usize = 100;
const ROWS_AT_ONCE: usize = 2048;

/// One network's index, in one folder.
pub struct Index {
    writer: Mutex<Writer>,
    current: RwLock<Current>,
    /// A query's vector had another length than those here, so the server may have changed its model.
    in_doubt: AtomicBool,
    _folder_lock: File,
}

struct Writer {
    keywords: Keywords,
    ledger: Ledger,
    store: Store,
    /// Whether the store has vectors left from a keyword index that was lost.
    has_spares: bool,
}

/// What searches read. Only the holder of the [`Writer`] changes it.
struct Current {
    view: Arc<View>,
    model: Option<String>,
    matrix: Matrix,
    lag: usize,
}

impl Current {
    fn count_lag(&mut self, ledger: &Ledger) {
        let lacking = ledger.counts().skip(PROBES.len()).filter(|(row, _)| self.matrix.lacks(*row));
        self.lag = if self.model.is_some() { lacking.map(|(_, chunks)| chunks).sum() } else { 0 };
    }
}

impl Index {
    /// Makes the folder. Whatever is damaged, missing or of another format is dropped, and starts empty.
    ///
    /// Vectors outlive a lost keyword index until the next opening, so adding the documents again embeds nothing.
    pub fn open(folder: &Path) -> Result<Index, Error> {
        let folder_lock = lock(folder).map_err(|error| Error::new(format!("{}: {}", folder.display(), error.0)))?;
        let keywords = Keywords::open(&folder.join("keywords"))?;
        let mut ledger = Ledger::default();
        for row in PROBE_ROWS {
            ledger.hold(row.into());
        }
        let (view, _) = View::next(keywords.read()?, &[], &mut ledger)?;
        let (mut store, model) = Store::open(folder.join("vectors"));
        let mut matrix = Matrix::default();
        let has_spares = view.revision == 0 && model.is_some();
        store.retain(|key, vector| ledger.row(key).map_or(has_spares, |row| matrix.set(row, vector)));
        store.rest();
        let mut current = Current { view: Arc::new(view), model, matrix, lag: 0 };
        current.count_lag(&ledger);
        Ok(Index {
            writer: Mutex::new(Writer { keywords, ledger, store, has_spares }),
            current: RwLock::new(current),
            in_doubt: AtomicBool::new(false),
            _folder_lock: folder_lock,
        })
    }

    /// That of the last update, or 0.
    pub fn revision(&self) -> u64 {
        self.view().revision
    }

    /// Makes the changes in order and stores the revision, all or nothing. They are searchable by keyword on return.
    pub fn update(&self, changes: Vec<Change>, revision: u64) -> Result<(), Error> {
        let writer = &mut *self.writer.lock();
        writer.keywords.write(changes, revision)?;
        self.publish(writer)?;
        // The update stands, whatever becomes of the tidying.
        let mut tidy = || {
            while writer.keywords.merge()? {
                self.publish(writer)?;
            }
            Ok::<_, Error>(())
        };
        tidy().unwrap_or_else(|error| tracing::warn!(%error, "cannot merge the keyword index's segments"));
        Ok(())
    }

    fn publish(&self, writer: &mut Writer) -> Result<(), Error> {
        let before = self.view();
        let (view, turnover) = View::next(writer.keywords.read()?, &before.segments, &mut writer.ledger)?;
        // No search reads these rows yet, so they can be filled a few at a time.
        for added in turnover.added.chunks(ROWS_AT_ONCE).filter(|_| writer.has_spares) {
            let kept: Vec<_> = added.iter().filter_map(|&(row, key)| Some((row, writer.store.get(key)?))).collect();
            let mut current = self.current.write();
            for (row, vector) in kept {
                current.matrix.set(row, &vector);
            }
        }
        let mut current = self.current.write();
        current.view = Arc::new(view);
        turnover.freed.iter().for_each(|(row, _)| current.matrix.unset(*row));
        current.count_lag(&writer.ledger);
        drop(current);
        writer.store.remove(&turnover.freed.iter().map(|(_, key)| *key).collect::<Vec<_>>());
        self.rest_if_idle(writer);
        Ok(())
    }

    fn rest_if_idle(&self, writer: &mut Writer) {
        if self.lag() == 0 {
            writer.store.rest();
        }
    }

    fn view(&self) -> Arc<View> {
        self.current.read().view.clone()
    }

    /// Whether there is any text on one of these shelves, for any audience.
    #[cfg(test)]
    pub(crate) fn has_any(&self, shelves: &[String]) -> bool {
        use crate::keywords::{SHELF, label};

        let holds = |shelf: String, view: &View| view.segments.iter().any(|it| it.first(SHELF, &shelf) != Ok(None));
        let view = self.view();
        shelves.iter().any(|shelf| holds(label(shelf), &view))
    }

    /// Best first. Equal scores are in the order of their documents' ids, and then of the text.
    pub fn search(&self, query: &Query) -> Result<Vec<Hit>, Error> {
        // Rows belong to a view, so the lock is held until the vectors have been read.
        let current = self.current.read();
        let view = current.view.clone();
        let visible = Visible::to(query, &view)?;
        if visible.count == 0 {
            return Ok(Vec::new());
        }
        let mut scores = if query.keywords { bm25::strengths(query.text, &visible)? } else { vec![0.0; visible.count] };
        let dimensions = current.matrix.dimensions();
        if query.vector.is_some_and(|vector| dimensions != 0 && ![0, dimensions].contains(&vector.len())) {
            self.in_doubt.store(true, Relaxed);
        }
        let nearness = query.vector.and_then(|vector| Nearness::to(vector, &current.matrix));
        search::fuse(&mut scores, &visible, nearness.as_ref());
        drop(current);
        search::hits(query, &view, &visible, &scores)
    }

    /// Names the model whose vectors are wanted. Another than before, or none, drops every vector.
    pub fn use_model(&self, model: Option<&str>) {
        let is_in_use = || self.current.read().model.as_deref() == model;
        if !is_in_use() {
            let writer = &mut *self.writer.lock();
            if !is_in_use() {
                self.start_again(writer, model);
            }
        }
    }

    fn start_again(&self, writer: &mut Writer, model: Option<&str>) {
        writer.store.clear();
        writer.has_spares = false;
        let mut current = self.current.write();
        (current.model, current.matrix) = (model.map(str::to_owned), Matrix::default());
        current.count_lag(&writer.ledger);
        self.in_doubt.store(false, Relaxed);
    }

    /// The chunks that still lack a vector, and 0 with no model.
    ///
    /// After a query whose vector had the wrong length it is at least 1, until a new vector shows which is right.
    pub fn lag(&self) -> usize {
        self.current.read().lag.max(self.in_doubt.load(Relaxed).into())
    }

    /// Texts to embed, and none if [`Index::lag`] is 0. For each model, the first twelve are fixed sentences that show
    /// the range of its similarities.
    pub fn pending(&self, limit: usize) -> Result<Vec<Pending>, Error> {
        if self.lag() == 0 {
            return Ok(Vec::new());
        }
        let current = self.current.read();
        let view = current.view.clone();
        let probes = PROBE_ROWS.filter(|&row| current.matrix.lacks(row) || row == 0 && self.in_doubt.load(Relaxed));
        let probe = |row: u32| Pending { key: row.into(), text: PROBES[row as usize].to_owned() };
        let mut pending: Vec<_> = probes.take(limit).map(probe).collect();
        // Small segments come first, so that a new memory does not wait behind a library.
        let mut segments: Vec<_> = (0..).zip(&view.segments).collect();
        segments.sort_by_key(|(_, segment)| segment.rows.len());
        let mut seen = HashSet::new();
        let chunks: Vec<_> = segments
            .into_iter()
            .flat_map(|(ordinal, it)| {
                it.reader.doc_ids_alive().map(move |doc| (ordinal, it, doc, it.rows[doc as usize]))
            })
            .filter(|&(.., row)| current.matrix.lacks(row) && seen.insert(row))
            .take(limit - pending.len())
            .collect();
        drop(current);
        for (ordinal, segment, doc, _) in chunks {
            let text = Stored::read(&view.searcher, ordinal, doc)?.embedded();
            pending.push(Pending { key: segment.numbers.key(doc), text });
        }
        Ok(pending)
    }

    /// Keeps vectors for keys from [`Index::pending`], unless the model has changed or the chunks have gone since.
    ///
    /// An empty vector, or one of zeros or with a value that is not finite, means that the text cannot be embedded,
    /// and it is not asked for again. A new length means that the server's model has changed, and drops the others.
    pub fn put_vectors(&self, model: &str, vectors: Vec<(u128, Vec<f32>)>) -> Result<(), Error> {
        let writer = &mut *self.writer.lock();
        if self.current.read().model.as_deref() != Some(model) {
            return Ok(());
        }
        let mut vectors: Vec<_> = vectors.into_iter().map(|(key, vector)| (key, quantize(&vector))).collect();
        let lengths = || vectors.iter().map(|(_, vector)| vector.len()).filter(|&length| length > 0);
        if let Some(length) = lengths().next() {
            if let Some(other) = lengths().find(|&other| other != length) {
                return Err(Error::new(format!("`{model}` gave vectors of both {length} and {other} dimensions")));
            }
            if length > DIMENSIONS_MAX {
                return Err(Error::new(format!(
                    "`{model}` gave {length} dimensions, and the most is {DIMENSIONS_MAX}"
                )));
            }
            let dimensions = self.current.read().matrix.dimensions();
            if ![0, length].contains(&dimensions) {
                self.start_again(writer, Some(model));
            }
        }
        self.in_doubt.store(false, Relaxed);
        let mut current = self.current.write();
        vectors.retain(|(key, vector)| writer.ledger.row(*key).is_some_and(|row| current.matrix.set(row, vector)));
        current.count_lag(&writer.ledger);
        drop(current);
        writer.store.put(model, &vectors);
        self.rest_if_idle(writer);
        Ok(())
    }
}

/// A second index on the folder would take the first one's files for damaged, and remove them.
fn lock(folder: &Path) -> Result<File, Error> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join("lock"))?;
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
    Err(Error::new("it is open already"))
}
