//! The committed chunks as one search sees them, with the row of each one's vector.
//!
//! A view never changes. An update makes the next one, and shares what it knows of segments that are still there.

use std::sync::Arc;

use tantivy::index::SegmentId;
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{Searcher, SegmentReader, Term};

use crate::Error;
use crate::keywords::{AUDIENCE, EVERYONE, Numbers, SHELF, label};
use crate::ledger::Ledger;

pub(crate) struct View {
    pub searcher: Searcher,
    pub revision: u64,
    /// In the order of the searcher's.
    pub segments: Vec<Segment>,
}

pub(crate) struct Segment {
    pub reader: SegmentReader,
    pub numbers: Numbers,
    /// By tantivy's document number. Those of removed chunks mean nothing.
    pub rows: Arc<[u32]>,
}

/// The rows, with their keys, that came into use and went out of use between two views.
#[derive(Default)]
pub(crate) struct Turnover {
    pub added: Vec<(u32, u128)>,
    pub freed: Vec<(u32, u128)>,
}

impl View {
    /// Makes the view that follows `before`, and counts the difference in the ledger.
    pub(crate) fn next(
        (searcher, revision): (Searcher, u64),
        before: &[Segment],
        ledger: &mut Ledger,
    ) -> Result<(View, Turnover), Error> {
        // Nothing may fail once the ledger has begun to change.
        let numbers = searcher.segment_readers().iter().map(Numbers::of).collect::<Result<Vec<_>, _>>()?;
        let mut turnover = Turnover::default();
        let mut segments = Vec::new();
        for (reader, numbers) in searcher.segment_readers().iter().zip(numbers) {
            let rows = find(before, reader.segment_id()).map(|known| known.rows.clone()).unwrap_or_else(|| {
                let mut rows = vec![0; reader.max_doc() as usize];
                for doc in reader.doc_ids_alive() {
                    let key = numbers.key(doc);
                    let (row, is_first) = ledger.hold(key);
                    rows[doc as usize] = row;
                    turnover.added.extend(is_first.then_some((row, key)));
                }
                rows.into()
            });
            segments.push(Segment { reader: reader.clone(), numbers, rows });
        }
        // Releasing comes second, so that a text that only moved keeps its vector.
        for old in before {
            let now = find(&segments, old.reader.segment_id()).map(|now| &now.reader);
            if now.is_none_or(|now| now.num_docs() != old.reader.num_docs()) {
                for doc in old.reader.doc_ids_alive().filter(|&doc| now.is_none_or(|now| now.is_deleted(doc))) {
                    let row = old.rows[doc as usize];
                    turnover.freed.extend(ledger.release(row).map(|key| (row, key)));
                }
            }
        }
        Ok((View { searcher, revision, segments }, turnover))
    }
}

fn find(segments: &[Segment], id: SegmentId) -> Option<&Segment> {
    segments.iter().find(|segment| segment.reader.segment_id() == id)
}

impl Segment {
    /// Calls `each` with every chunk that has the term, removed or not, and how often it has it, until it says to stop.
    pub(crate) fn postings(
        &self,
        field: Field,
        term: &str,
        mut each: impl FnMut(u32, u32) -> bool,
    ) -> Result<(), Error> {
        let index = self.reader.inverted_index(field)?;
        let found = index.read_block_postings(&Term::from_field_text(field, term), IndexRecordOption::WithFreqs)?;
        let Some(mut postings) = found else { return Ok(()) };
        while !postings.docs().is_empty() {
            if !postings.docs().iter().enumerate().all(|(at, &doc)| each(doc, postings.freq(at))) {
                break;
            }
            postings.advance();
        }
        Ok(())
    }

    /// The first chunk that has the term and is not removed.
    pub(crate) fn first(&self, field: Field, term: &str) -> Result<Option<u32>, Error> {
        let mut first = None;
        self.postings(field, term, |doc, _| {
            first = Some(doc).filter(|&doc| !self.reader.is_deleted(doc));
            first.is_none()
        })?;
        Ok(first)
    }

    /// The chunks on these shelves that these audiences may see, in order.
    pub(crate) fn visible(&self, shelves: &[String], audiences: Option<&[String]>) -> Result<Vec<u32>, Error> {
        let mut docs = Vec::new();
        for shelf in shelves {
            self.postings(SHELF, &label(shelf), |doc, _| {
                if !self.reader.is_deleted(doc) {
                    docs.push(doc);
                }
                true
            })?;
        }
        if let Some(audiences) = audiences.filter(|_| !docs.is_empty()) {
            let mut allowed = vec![false; self.rows.len()];
            for audience in audiences.iter().map(|name| label(name)).chain([EVERYONE.to_owned()]) {
                self.postings(AUDIENCE, &audience, |doc, _| {
                    allowed[doc as usize] = true;
                    true
                })?;
            }
            docs.retain(|&doc| allowed[doc as usize]);
        }
        // This sort is quick on runs that are in order already.
        docs.sort();
        docs.dedup();
        Ok(docs)
    }
}
