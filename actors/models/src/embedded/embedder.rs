//! The embedding model behind the [`Embedder`] trait, and a cache for texts that are embedded again and again.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::bert::Bert;
use super::engine::Engine;
use super::text::clip;
use super::{ModelStore, Weights};
use crate::{Embedder, ModelError};

/// A job takes milliseconds, so even the last in this queue waits only seconds.
const QUEUE_MAX: usize = 256;
/// A long list gives up its turn after this many texts, so that routing does not wait behind it.
const TEXTS_PER_TURN: usize = 8;
/// More than the 128 tokens that the model reads. It bounds the tokenizer's work.
const TEXT_BYTES_MAX: usize = 2048;
/// Vectors in each of a cache's two generations: about 7 MB.
const CACHED_MAX: usize = 4096;

/// The embedded multilingual embedding model. It reads the first 128 tokens of a text.
pub struct EmbeddedEmbedder {
    engine: Engine<Bert>,
}

impl EmbeddedEmbedder {
    /// Nothing is read, downloaded or started until the first text is embedded.
    pub fn new(store: ModelStore) -> EmbeddedEmbedder {
        EmbeddedEmbedder { engine: Engine::new(store, Weights::Embedding, QUEUE_MAX, Bert::load) }
    }
}

#[async_trait]
impl Embedder for EmbeddedEmbedder {
    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        let mut vectors = Vec::with_capacity(texts.len());
        for texts in texts.chunks(TEXTS_PER_TURN) {
            let texts: Vec<String> = texts.iter().map(|text| clip(text, TEXT_BYTES_MAX).to_owned()).collect();
            let turn = self
                .engine
                .run(move |bert, stop| texts.iter().map(|text| bert.embed(text, stop)).collect::<Result<Vec<_>, _>>());
            vectors.extend(turn.await?);
        }
        Ok(vectors)
    }
}

pub(super) type Vector = Arc<[f32]>;

/// The cosine of two vectors of unit length.
pub(super) fn similarity(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Remembers the vectors of recently used texts.
pub(super) struct Vectors {
    embedder: Arc<dyn Embedder>,
    /// The newer generation and the older. A text that is not used for a whole generation is forgotten.
    cache: Mutex<[HashMap<String, Vector>; 2]>,
}

impl Vectors {
    pub(super) fn new(embedder: Arc<dyn Embedder>) -> Vectors {
        Vectors { embedder, cache: Mutex::default() }
    }

    /// The vector of a text that will not come again.
    pub(super) async fn once(&self, text: &str) -> Result<Vector, ModelError> {
        let vector = self.embedder.embed(&[clip(text, TEXT_BYTES_MAX).to_owned()]).await?.pop();
        vector.map(Vector::from).ok_or_else(no_vector)
    }

    /// Vectors are kept as they are made, so a caller that gives up has not wasted the work. They are made a full turn
    /// at a time, since each turn may first wait for one of a document's chunks.
    pub(super) async fn cached(&self, texts: &[impl AsRef<str> + Sync]) -> Result<Vec<Vector>, ModelError> {
        let texts: Vec<&str> = texts.iter().map(|text| clip(text.as_ref(), TEXT_BYTES_MAX)).collect();
        let mut vectors: Vec<Option<Vector>> = texts.iter().map(|text| self.known(text)).collect();
        let missing: Vec<usize> = (0..texts.len()).filter(|&at| vectors[at].is_none()).collect();
        for turn in missing.chunks(TEXTS_PER_TURN) {
            let wanted: Vec<String> = turn.iter().map(|&at| texts[at].to_owned()).collect();
            for (&at, vector) in turn.iter().zip(self.embedder.embed(&wanted).await?) {
                vectors[at] = Some(self.keep(texts[at], vector.into()));
            }
        }
        vectors.into_iter().collect::<Option<_>>().ok_or_else(no_vector)
    }

    fn known(&self, text: &str) -> Option<Vector> {
        let vector = self.cache.lock().iter().find_map(|generation| generation.get(text).cloned())?;
        Some(self.keep(text, vector))
    }

    fn keep(&self, text: &str, vector: Vector) -> Vector {
        let [newer, older] = &mut *self.cache.lock();
        if !newer.contains_key(text) {
            if newer.len() == CACHED_MAX {
                *older = std::mem::take(newer);
            }
            newer.insert(text.to_owned(), vector.clone());
        }
        vector
    }
}

fn no_vector() -> ModelError {
    ModelError::Permanent("the embedding model gave no vector".into())
}
