//! Vectors from a server's `/embeddings`.
//!
//! A vector that is stored against the wrong text spoils searches for as long as it is kept. So a reply is used only if
//! it holds exactly one sound vector for each text.

use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{Embedder, ModelError};
use crate::remote::body::{cut_short, empty, other_than};
use crate::remote::failure::{Failure, Remedy};
use crate::remote::{Api, Call, OnText, Reader, Remote, ServerSettings};

/// Few enough for most servers' limits, and for a question not to wait long behind one batch.
const BATCH_TEXTS_MAX: usize = 32;
/// A full batch of the longest vectors in use, written out with room to spare.
const REPLY_BYTES_MAX: usize = 16 << 20;
/// Servers refuse an empty text, and with it the whole batch.
const BLANK: &str = "-";

/// An embedding model on an OpenAI-compatible server. Share one, because the concurrency limit is its own.
#[derive(Debug)]
pub struct OpenAiEmbedder {
    remote: Remote,
    /// Less than the most, once the server has said that it takes fewer.
    batch_texts: AtomicUsize,
}

impl OpenAiEmbedder {
    /// Checks the settings. The server is not contacted until the first call.
    pub fn new(settings: ServerSettings) -> Result<Self, ModelError> {
        Ok(Self { remote: Remote::new(settings, Api::Embeddings)?, batch_texts: BATCH_TEXTS_MAX.into() })
    }

    async fn embed_batch(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        let reply = self.remote.call(&mut Batch { model: self.remote.model(), texts }, &mut |_| {}).await?;
        in_order(reply.rows, texts.len()).map_err(|what| self.unusable(what))
    }

    fn unusable(&self, what: String) -> ModelError {
        self.remote.report(Failure::new(Remedy::None, what).hint("check that `model` is an embedding model"))
    }
}

#[async_trait]
impl Embedder for OpenAiEmbedder {
    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        let (mut vectors, mut size) = (Vec::with_capacity(texts.len()), self.batch_texts.load(Ordering::Relaxed));
        let mut were_too_many = false;
        while vectors.len() < texts.len() {
            let batch = &texts[vectors.len()..texts.len().min(vectors.len() + size)];
            match self.embed_batch(batch).await {
                Ok(more) => {
                    vectors.extend(more);
                    if std::mem::take(&mut were_too_many) {
                        self.batch_texts.fetch_min(size, Ordering::Relaxed);
                    }
                }
                // The limit may be on the whole request, so only a text that fails alone is too long.
                Err(ModelError::TooLong(why)) if batch.len() > 1 => {
                    (size, were_too_many) = (batch.len() / 2, is_about_count(&why));
                }
                Err(ModelError::Permanent(why)) if batch.len() > 1 && is_about_count(&why) => {
                    (size, were_too_many) = (batch.len() / 2, true);
                }
                Err(ModelError::CutOff(reason)) => return Err(ModelError::Transient { reason, retry_after: None }),
                Err(error) => return Err(error),
            }
        }
        match vectors.windows(2).find(|pair| pair[0].len() != pair[1].len()) {
            Some(pair) => {
                Err(self.unusable(format!("sent vectors of {} and {} numbers", pair[0].len(), pair[1].len())))
            }
            None => Ok(vectors),
        }
    }
}

/// llama.cpp's "physical batch size" counts the tokens of one text.
fn is_about_count(error: &str) -> bool {
    let error = error.to_lowercase();
    error.contains("batch size") && !error.contains("physical")
}

/// The vectors by their `index`, at unit length, or else what the server did wrong.
fn in_order(mut rows: Vec<Row>, count: usize) -> Result<Vec<Vec<f32>>, String> {
    if rows.len() != count {
        return Err(format!("sent {} vectors for {count} texts", rows.len()));
    }
    // Some servers leave the index out, or only where it is zero, and keep to the order.
    if rows.iter().any(|row| row.index.is_some_and(|index| index > 0)) {
        rows.sort_by_key(|row| row.index);
        if rows.iter().enumerate().any(|(at, row)| row.index.unwrap_or(0) != at) {
            return Err("did not number its vectors one for each text".to_owned());
        }
    }
    let unit = |row: Row| {
        let length = row.embedding.iter().map(|number| number * number).sum::<f64>().sqrt();
        let vector = row.embedding.iter().map(|number| (number / length) as f32).collect();
        if length.is_normal() { Ok(vector) } else { Err("sent a vector with no direction".to_owned()) }
    };
    rows.into_iter().map(unit).collect()
}

struct Batch<'t> {
    model: &'t str,
    texts: &'t [String],
}

impl Call for Batch<'_> {
    type Reader = Vectors;

    fn is_streamed(&self) -> bool {
        false
    }

    fn max_tokens(&self) -> u32 {
        0
    }

    fn body(&mut self) -> String {
        let input: Vec<&str> =
            self.texts.iter().map(|text| if text.trim().is_empty() { BLANK } else { text }).collect();
        json!({"model": self.model, "input": input}).to_string()
    }

    fn reword(&mut self, _: &str) -> bool {
        false
    }
}

#[derive(Default)]
struct Vectors {
    body: Vec<u8>,
    rows: Vec<Row>,
}

#[derive(Deserialize)]
struct List {
    data: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    index: Option<usize>,
    embedding: Vec<f64>,
}

impl Reader for Vectors {
    fn push(&mut self, bytes: &[u8], _: &mut OnText<'_>) -> Result<(), Failure> {
        if self.body.len() + bytes.len() > REPLY_BYTES_MAX {
            return Err(Failure::new(Remedy::None, "sent a reply too large to keep"));
        }
        self.body.extend_from_slice(bytes);
        Ok(())
    }

    fn end(&mut self, _: &mut OnText<'_>) -> Result<(), Failure> {
        match serde_json::from_slice::<List>(&self.body) {
            Ok(list) => self.rows = list.data,
            Err(_) if self.body.trim_ascii().is_empty() => return Err(empty()),
            Err(error) if error.is_eof() => return Err(cut_short()),
            Err(_) => {
                return Err(match serde_json::from_slice::<Value>(&self.body) {
                    Ok(json) if !json["error"].is_null() => Failure::from_reply(&json),
                    _ => other_than("a list of vectors", &self.body),
                });
            }
        }
        Ok(())
    }

    fn text(&self) -> &str {
        ""
    }

    fn is_finished(&self) -> bool {
        false
    }

    fn is_closed(&self) -> bool {
        false
    }
}
