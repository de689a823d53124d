//! The embedded models of a build without them. Every call fails, and says so.

use std::sync::Arc;

use async_trait::async_trait;

use crate::store::not_built;
use crate::{Completion, Embedder, Model, ModelError, ModelStore, Request};

/// The language model that this build lacks.
pub struct EmbeddedModel;

impl EmbeddedModel {
    /// It takes what the real one does.
    pub fn new(_: ModelStore, _: Arc<EmbeddedEmbedder>) -> Self {
        Self
    }
}

#[async_trait]
impl Model for EmbeddedModel {
    async fn complete(
        &self,
        _: &Request,
        _: &mut (dyn for<'a> FnMut(&'a str) + Send),
    ) -> Result<Completion, ModelError> {
        Err(not_built())
    }
}

/// The embedding model that this build lacks.
pub struct EmbeddedEmbedder;

impl EmbeddedEmbedder {
    /// It takes what the real one does.
    pub fn new(_: ModelStore) -> Self {
        Self
    }
}

#[async_trait]
impl Embedder for EmbeddedEmbedder {
    async fn embed(&self, _: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        Err(not_built())
    }
}
