//! Any server that speaks Anthropic's Messages API.
//!
//! The API is strict about the shape of an exchange, and one that it refuses would be refused in every later turn. So
//! `request` makes a valid one from any history, whoever wrote it. `thinking` decides which signed blocks can go back,
//! and `reply` never passes off a reply that may be incomplete as whole.

mod reply;
mod request;
#[cfg(test)]
mod tests;
mod thinking;

use async_trait::async_trait;
use parking_lot::Mutex;

use self::request::{Dialect, Prompt};
use crate::model::{Completion, Model, ModelError, Request};
use crate::remote::{Api, Remote, ServerSettings};

/// A model on a server that speaks the Messages API. Share one, because the concurrency limit is its own.
#[derive(Debug)]
pub struct AnthropicModel {
    remote: Remote,
    dialect: Mutex<Dialect>,
}

impl AnthropicModel {
    /// Checks the settings; `base_url` may end in `/v1` or not. The server is not contacted until the first call.
    pub fn new(settings: ServerSettings) -> Result<Self, ModelError> {
        Ok(Self { remote: Remote::new(settings, Api::Messages)?, dialect: Mutex::default() })
    }
}

#[async_trait]
impl Model for AnthropicModel {
    async fn complete(
        &self,
        request: &Request,
        on_text: &mut (dyn for<'a> FnMut(&'a str) + Send),
    ) -> Result<Completion, ModelError> {
        let mut prompt = Prompt::new(self.remote.model(), self.remote.source(), request, *self.dialect.lock());
        let reader = self.remote.call(&mut prompt, on_text).await?;
        // A change is remembered only once it has worked, so a misread error does no lasting harm.
        self.dialect.lock().learn(prompt.dialect);
        Ok(self.remote.strike(reader.into_completion(&prompt)))
    }
}
