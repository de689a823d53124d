//! Makes the vectors that an index lacks, a few at a time, and gives way to people who are waiting.

use std::sync::Arc;

use tokio::time::Instant;
use wardroom_models::{Embedder, ModelError};
use wardroom_space::Embeddings;

use super::{IndexError, Stack};
use crate::Layout;
use crate::tree::Context;

/// Few enough for every server's limit on one request.
const REMOTE_BATCH: usize = 16;
/// While a turn is under way, the embedded model rests this many times as long as it worked.
const REST_PER_WORK: u32 = 3;
/// A text that any model in working order takes.
const PLAIN: &str = "Good morning.";

/// Embeds one batch, and returns whether none was left.
pub(super) async fn embed_some(
    context: &Context,
    layout: &Layout,
    stack: &Arc<Stack>,
) -> Result<Result<bool, ModelError>, IndexError> {
    let settings = &layout.network().embeddings;
    let (Some(model), is_local) = (settings.identity(), *settings == Embeddings::Embedded) else { return Ok(Ok(true)) };
    let pending = stack.with(move |_, index| Ok(index.pending(if is_local { 1 } else { REMOTE_BATCH })?)).await?;
    if pending.is_empty() {
        return Ok(Ok(true));
    }
    let (keys, texts): (Vec<_>, Vec<_>) = pending.into_iter().map(|chunk| (chunk.key, chunk.text)).unzip();
    let turn = if is_local { context.library.embedded.acquire().await.ok() } else { None };
    let began = Instant::now();
    let vectors = match context.models.embedder(layout.id(), settings) {
        Ok(Some(embedder)) => embed(&*embedder, &texts).await,
        Ok(None) => return Ok(Ok(true)),
        Err(error) => Err(error),
    };
    *stack.fault.lock() = vectors.as_ref().err().map(ModelError::to_string);
    let vectors = match vectors {
        Ok(vectors) => keys.into_iter().zip(vectors).collect(),
        Err(error) => return Ok(Err(error)),
    };
    stack.with(move |_, index| Ok(index.put_vectors(&model, vectors)?)).await?;
    if turn.is_some() && context.has_turns() {
        // The first call also loads the model, which is no measure of the work.
        tokio::time::sleep(began.elapsed().min(std::time::Duration::from_millis(500)) * REST_PER_WORK).await;
    }
    Ok(Ok(false))
}

/// A text that the model will not take gets an empty vector, so that it does not hold up the rest for ever.
///
/// It is not asked for again, so it must fail both before and after a plain text has shown that the model is well.
async fn embed(embedder: &dyn Embedder, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
    match embedder.embed(texts).await {
        Err(error) if may_be_the_texts(&error) => {}
        other => return other,
    }
    let mut vectors = Vec::new();
    for text in texts.chunks(1) {
        let mut vector = embedder.embed(text).await;
        if vector.as_ref().is_err_and(may_be_the_texts) {
            embedder.embed(&[PLAIN.to_owned()]).await?;
            vector = embedder.embed(text).await;
        }
        vectors.push(match vector {
            Err(error) if may_be_the_texts(&error) => {
                tracing::warn!(%error, "a passage cannot be embedded, so only keywords will find it");
                Vec::new()
            }
            other => other?.pop().unwrap_or_default(),
        });
    }
    Ok(vectors)
}

/// Whether the fault may lie with what was sent. Some servers answer 500 for a text that they cannot handle.
pub(super) fn may_be_the_texts(error: &ModelError) -> bool {
    match error {
        ModelError::TooLong(_) | ModelError::Permanent(_) => true,
        ModelError::Transient { reason, .. } => reason.contains(" answered 500 "),
        ModelError::CutOff(_) => false,
    }
}
