//! The keyword index: one tantivy document for each chunk, and the revision in each commit's payload.
//!
//! Tantivy keeps the postings and the text. It does not score, because its statistics cover deleted chunks and other
//! people's shelves, and so would differ from node to node. A writer lives for one update, so an idle index has no
//! threads and no buffers.

use std::fs;
use std::path::Path;

use tantivy::indexer::{IndexWriterOptions, LogMergePolicy, MergePolicy, NoMergePolicy};
use tantivy::schema::{FAST, Field, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions, Value};
use tantivy::{IndexWriter, ReloadPolicy, Searcher, SegmentReader, TantivyDocument, Term};
use xxhash_rust::xxh3::xxh3_128;

use crate::chunk::{Chunk, chunks};
use crate::terms::Analyzer;
use crate::{Change, Error};

/// Raise this when the schema, the terms or the ends of chunks change. An index of another format is built again.
const FORMAT: &str = "1";
const WRITER_BYTES: usize = 32 << 20;
/// Every chunk repeats its document's title.
const TITLE_CHARS_MAX: usize = 1000;
/// The title and heading must leave the embedding model room for the text.
const EMBEDDED_CONTEXT_CHARS_MAX: usize = 100;

// The fields, in the order in which `schema` adds them.
pub(crate) const DOCUMENT: Field = Field::from_field_id(0);
pub(crate) const SHELF: Field = Field::from_field_id(1);
pub(crate) const AUDIENCE: Field = Field::from_field_id(2);
pub(crate) const BODY_TERMS: Field = Field::from_field_id(3);
pub(crate) const CONTEXT_TERMS: Field = Field::from_field_id(4);
const TITLE: Field = Field::from_field_id(5);
const HEADINGS: Field = Field::from_field_id(6);
const JOINT: Field = Field::from_field_id(7);
const HEADER: Field = Field::from_field_id(8);
const TEXT: Field = Field::from_field_id(9);
const NUMBERS: [&str; 5] = ["key_high", "key_low", "document_high", "document_low", "position"];

/// The audience of a document that has none. No [`label`] equals it.
pub(crate) const EVERYONE: &str = "*";

/// The term for a shelf or an audience.
pub(crate) fn label(name: &str) -> String {
    format!("={name}")
}

/// A document, and a chunk's position in it. It is the same on every node.
pub(crate) type Place = (u128, u128);

/// The term that finds one chunk.
pub(crate) fn place_name((document, position): Place) -> String {
    format!("{document:x}:{position}")
}

fn schema() -> Schema {
    let indexed = |tokenizer, record, lengths| {
        let indexing = TextFieldIndexing::default().set_tokenizer(tokenizer).set_index_option(record);
        TextOptions::default().set_indexing_options(indexing.set_fieldnorms(lengths))
    };
    let mut schema = Schema::builder();
    for name in ["document", "shelf", "audience"] {
        schema.add_text_field(name, indexed("raw", IndexRecordOption::Basic, false));
    }
    for name in ["body_terms", "context_terms"] {
        schema.add_text_field(name, indexed("whitespace", IndexRecordOption::WithFreqs, true));
    }
    for name in ["title", "headings", "joint", "header", "text"] {
        schema.add_text_field(name, STORED);
    }
    for name in NUMBERS {
        schema.add_u64_field(name, FAST);
    }
    schema.build()
}

/// A chunk as it is stored.
pub(crate) struct Stored {
    pub title: String,
    pub chunk: Chunk,
}

impl Stored {
    pub(crate) fn read(searcher: &Searcher, segment: u32, doc: u32) -> Result<Stored, Error> {
        let stored: TantivyDocument = searcher.doc(tantivy::DocAddress::new(segment, doc))?;
        let all = |field| stored.get_all(field).filter_map(|value| value.as_str().map(str::to_owned));
        let (headings, joint) = (all(HEADINGS).collect(), all(JOINT).next());
        let chunk = Chunk { headings, joint, header: all(HEADER).collect(), text: all(TEXT).collect() };
        Ok(Stored { title: all(TITLE).collect(), chunk })
    }

    /// The text to embed.
    pub(crate) fn embedded(&self) -> String {
        let Chunk { headings, header, text, .. } = &self.chunk;
        // The outer headings would push out more than they add.
        let context: Vec<&str> =
            [Some(&self.title), headings.last()].into_iter().flatten().map(|it| it.trim()).collect();
        let lines = context.into_iter().filter(|it| !it.is_empty()).map(|it| clip(it, EMBEDDED_CONTEXT_CHARS_MAX));
        lines.flat_map(|line| [line, "\n"]).chain([header.as_str(), text.as_str()]).collect()
    }
}

fn clip(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// The numbers that a segment holds for each chunk.
pub(crate) struct Numbers(Vec<tantivy::columnar::Column<u64>>);

impl Numbers {
    pub(crate) fn of(segment: &SegmentReader) -> Result<Numbers, Error> {
        Ok(Numbers(NUMBERS.iter().map(|name| segment.fast_fields().u64(name)).collect::<Result<_, _>>()?))
    }

    /// The hash of the text to embed.
    pub(crate) fn key(&self, doc: u32) -> u128 {
        self.get(0, doc) << 64 | self.get(1, doc)
    }

    pub(crate) fn place(&self, doc: u32) -> Place {
        (self.get(2, doc) << 64 | self.get(3, doc), self.get(4, doc))
    }

    fn get(&self, column: usize, doc: u32) -> u128 {
        self.0[column].first(doc).unwrap_or(0).into()
    }
}

pub(crate) struct Keywords(tantivy::Index);

impl Keywords {
    pub(crate) fn open(folder: &Path) -> Result<Keywords, Error> {
        if folder.exists() {
            // Tantivy trusts its files, and can panic on one that is cut short.
            match std::panic::catch_unwind(|| Self::check(folder)).unwrap_or(Err(Error::new("it cannot be read"))) {
                Ok(keywords) => return Ok(keywords),
                Err(error) => tracing::warn!(folder = %folder.display(), %error, "rebuilding the keyword index"),
            }
            crate::remove(folder)?;
        }
        fs::create_dir_all(folder)?;
        Ok(Keywords(tantivy::Index::create_in_dir(folder, schema())?))
    }

    fn check(folder: &Path) -> Result<Keywords, Error> {
        let index = tantivy::Index::open_in_dir(folder)?;
        if index.schema() != schema() || !index.validate_checksum()?.is_empty() {
            return Err(Error::new("it is damaged, or of another format"));
        }
        let keywords = Keywords(index);
        for segment in keywords.read()?.0.segment_readers() {
            Numbers::of(segment)?;
        }
        Ok(keywords)
    }

    /// What is committed, and its revision.
    pub(crate) fn read(&self) -> Result<(Searcher, u64), Error> {
        let revision = match self.0.load_metas()?.payload {
            None => Some(0),
            Some(payload) => payload.split_once(' ').filter(|it| it.0 == FORMAT).and_then(|it| it.1.parse().ok()),
        };
        let revision = revision.ok_or_else(|| Error::new("it is of another format"))?;
        let reader = self.0.reader_builder().reload_policy(ReloadPolicy::Manual).doc_store_cache_num_blocks(2);
        Ok((reader.try_into()?.searcher(), revision))
    }

    /// Commits all of the changes, or none.
    pub(crate) fn write(&self, changes: Vec<Change>, revision: u64) -> Result<(), Error> {
        let mut writer = self.writer()?;
        let mut analyzer = Analyzer::new();
        for change in changes {
            let (Change::Put { id, .. } | Change::Remove { id }) = change;
            let name = format!("{id:x}");
            writer.delete_term(Term::from_field_text(DOCUMENT, &name));
            let Change::Put { shelf, audience, title, text, .. } = change else { continue };
            for (position, chunk) in chunks(&text).into_iter().enumerate() {
                let stored = Stored { title: clip(&title, TITLE_CHARS_MAX).to_owned(), chunk };
                let mut doc = TantivyDocument::new();
                doc.add_text(DOCUMENT, &name);
                doc.add_text(DOCUMENT, place_name((id, position as u128)));
                doc.add_text(SHELF, label(&shelf));
                audience.iter().for_each(|name| doc.add_text(AUDIENCE, label(name)));
                if audience.is_empty() {
                    doc.add_text(AUDIENCE, EVERYONE);
                }
                doc.add_text(BODY_TERMS, analyzer.spaced(&stored.chunk.text));
                doc.add_text(CONTEXT_TERMS, analyzer.spaced(&stored.title));
                doc.add_text(TITLE, &stored.title);
                for heading in &stored.chunk.headings {
                    doc.add_text(CONTEXT_TERMS, analyzer.spaced(heading));
                    doc.add_text(HEADINGS, heading);
                }
                if let Some(joint) = &stored.chunk.joint {
                    doc.add_text(JOINT, joint);
                }
                doc.add_text(CONTEXT_TERMS, analyzer.spaced(&stored.chunk.header));
                doc.add_text(HEADER, &stored.chunk.header);
                doc.add_text(TEXT, &stored.chunk.text);
                let key = xxh3_128(stored.embedded().as_bytes());
                for (field, number) in (TEXT.field_id() + 1..).zip([key >> 64, key, id >> 64, id, position as u128]) {
                    doc.add_u64(Field::from_field_id(field), number as u64);
                }
                writer.add_document(doc)?;
            }
        }
        let mut commit = writer.prepare_commit()?;
        commit.set_payload(&format!("{FORMAT} {revision}"));
        commit.commit()?;
        Ok(writer.wait_merging_threads()?)
    }

    /// Merges segments of a like size, and those with many removed chunks. Says whether there were any.
    pub(crate) fn merge(&self) -> Result<bool, Error> {
        let mut policy = LogMergePolicy::default();
        // By default 10,000 chunks would be written again for every few memories.
        policy.set_min_layer_size(50);
        policy.set_level_log_size(2.0);
        policy.set_min_num_segments(6);
        policy.set_del_docs_ratio_before_merge(0.25);
        let merges = policy.compute_merge_candidates(&self.0.searchable_segment_metas()?);
        if merges.is_empty() {
            return Ok(false);
        }
        let mut writer = self.writer()?;
        for merge in merges {
            writer.merge(&merge.0).wait()?;
        }
        writer.garbage_collect_files().wait()?;
        writer.wait_merging_threads()?;
        Ok(true)
    }

    fn writer(&self) -> Result<IndexWriter, Error> {
        let options = IndexWriterOptions::builder().memory_budget_per_thread(WRITER_BYTES).num_merge_threads(1);
        let writer = self.0.writer_with_options(options.build())?;
        writer.set_merge_policy(Box::new(NoMergePolicy));
        // A commit that was cut short leaves files with the names that the next one needs.
        writer.garbage_collect_files().wait()?;
        Ok(writer)
    }
}
