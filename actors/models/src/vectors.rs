//! Texts' vectors, from any embedding model, kept for when they are asked for again.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Embedder, ModelError};

/// A long list gives up its turn after this many texts, so that routing does not wait behind it.
pub(crate) const TEXTS_PER_TURN: usize = 8;
/// More than the 128 tokens that the model reads. It bounds the tokenizer's work.
pub(crate) const TEXT_BYTES_MAX: usize = 2048;
/// Vectors in each of a cache's two generations: about 7 MB.
const CACHED_MAX: usize = 4096;

pub(crate) type Vector = Arc<[f32]>;

/// The cosine of two vectors of unit length.
pub(crate) fn similarity(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Remembers the vectors of recently used texts.
pub(crate) struct Vectors {
    embedder: Arc<dyn Embedder>,
    /// The newer generation and the older. A text that is not used for a whole generation is forgotten.
    cache: Mutex<[HashMap<String, Vector>; 2]>,
}

impl Vectors {
    pub(crate) fn new(embedder: Arc<dyn Embedder>) -> Vectors {
        Vectors { embedder, cache: Mutex::default() }
    }

    /// The vector of a text that will not come again.
    pub(crate) async fn once(&self, text: &str) -> Result<Vector, ModelError> {
        let vector = self.embedder.embed(&[clip(text, TEXT_BYTES_MAX).to_owned()]).await?.pop();
        vector.map(Vector::from).ok_or_else(no_vector)
    }

    /// Vectors are kept as they are made, so a caller that gives up has not wasted the work. They are made a full turn
    /// at a time, since each turn may first wait for one of a document's chunks.
    pub(crate) async fn cached(&self, texts: &[impl AsRef<str> + Sync]) -> Result<Vec<Vector>, ModelError> {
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

/// The start of `text`, in at most `bytes`.
pub(crate) fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
