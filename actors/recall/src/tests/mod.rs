//! The index is tested through its public calls, with a stand-in for the embedding model.

mod chunks;
mod recovery;
mod speed;
mod vectors;
mod words;

use tempfile::TempDir;

use crate::{Change, Hit, Index, Query};

/// The default in a network file.
const THRESHOLD: f32 = 0.2;
const MODEL: &str = "topics";

fn put(id: u128, text: &str) -> Change {
    Change::Put { id, shelf: "shop".into(), audience: Vec::new(), title: String::new(), text: text.into() }
}

/// The documents' ids are their positions.
fn index_of(texts: &[&str]) -> (Index, TempDir) {
    let folder = TempDir::new().unwrap();
    let index = Index::open(folder.path()).unwrap();
    index.update((0..).zip(texts).map(|(id, text)| put(id, text)).collect(), 1).unwrap();
    (index, folder)
}

fn query(text: &str) -> Query<'_> {
    static SHOP: std::sync::LazyLock<[String; 1]> = std::sync::LazyLock::new(|| ["shop".into()]);
    Query { text, vector: None, keywords: true, shelves: &*SHOP, audiences: None, limit: 5, threshold: THRESHOLD }
}

fn ids(hits: Vec<Hit>) -> Vec<u128> {
    hits.iter().map(|hit| hit.document).collect()
}

fn found(index: &Index, text: &str) -> Vec<u128> {
    ids(index.search(&query(text)).unwrap())
}

fn found_by_both(index: &Index, text: &str) -> Vec<u128> {
    ids(index.search(&Query { vector: Some(&topics(text)), ..query(text) }).unwrap())
}

/// Texts that share one of these topics are alike, and any other text is like nothing else.
fn topics(text: &str) -> Vec<f32> {
    let topics = [["refund", "money back"], ["opens", "hours"], ["bicycle", "bike"]];
    let mut vector = vec![0.0; 512];
    for (value, words) in vector.iter_mut().zip(topics) {
        *value = if words.iter().any(|word| text.to_lowercase().contains(word)) { 1.0 } else { 0.0 };
    }
    vector[4 + xxhash_rust::xxh3::xxh3_64(text.as_bytes()) as usize % 508] = 0.5;
    vector
}

/// Embeds all that is pending, and returns the texts that were chunks'.
fn embed(index: &Index, model: impl Fn(&str) -> Vec<f32>) -> Vec<String> {
    index.use_model(Some(MODEL));
    let mut texts = Vec::new();
    while index.lag() > 0 {
        let pending = index.pending(256).unwrap();
        assert!(!pending.is_empty(), "there is a lag, but nothing to embed");
        index.put_vectors(MODEL, pending.iter().map(|it| (it.key, model(&it.text))).collect()).unwrap();
        texts.extend(pending.into_iter().map(|it| it.text).filter(|it| !crate::baseline::PROBES.contains(&&**it)));
    }
    texts
}

/// The same numbers on every run.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 += 1;
        xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes()) as usize % bound
    }
}
