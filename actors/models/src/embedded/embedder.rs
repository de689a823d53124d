//! The embedding model behind the [`Embedder`] trait.

use async_trait::async_trait;

use super::bert::Bert;
use super::engine::Engine;
use crate::vectors::clip;
use crate::vectors::{TEXT_BYTES_MAX, TEXTS_PER_TURN};
use crate::{Embedder, ModelError};
use crate::{ModelStore, Weights};

/// A job takes milliseconds, so even the last in this queue waits only seconds.
const QUEUE_MAX: usize = 256;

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
