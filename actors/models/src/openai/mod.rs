//! Any server that speaks OpenAI's chat completions or embeddings protocol.
//!
//! Servers agree on little beyond the outline. What is sent keeps to the strictest of them (`request`), and what
//! comes back is read as leniently as is safe (`reply`): a reply that may be incomplete is never passed off as whole.

mod calls;
mod embeddings;
mod reply;
mod request;
#[cfg(test)]
mod tests;
mod thinking;

use async_trait::async_trait;
use parking_lot::Mutex;

pub use self::embeddings::OpenAiEmbedder;
use self::reply::ReplyReader;
use self::request::Dialect;
use crate::model::{Completion, Model, ModelError, Request};
use crate::remote::names::ToolNames;
use crate::remote::{Api, Call, Remote, ServerSettings};

/// A model on an OpenAI-compatible server. Share one, because the concurrency limit is its own.
#[derive(Debug)]
pub struct OpenAiModel {
    remote: Remote,
    dialect: Mutex<Dialect>,
}

impl OpenAiModel {
    /// Checks the settings. The server is not contacted until the first call.
    pub fn new(settings: ServerSettings) -> Result<Self, ModelError> {
        Ok(Self { remote: Remote::new(settings, Api::ChatCompletions)?, dialect: Mutex::default() })
    }
}

#[async_trait]
impl Model for OpenAiModel {
    async fn complete(
        &self,
        request: &Request,
        on_text: &mut (dyn for<'a> FnMut(&'a str) + Send),
    ) -> Result<Completion, ModelError> {
        let (names, dialect) = (ToolNames::new(request), *self.dialect.lock());
        let mut chat = Chat { model: self.remote.model(), source: self.remote.source(), request, names, dialect };
        let reader = self.remote.call(&mut chat, on_text).await?;
        // A change is remembered only once it has worked, so a misread error does no lasting harm.
        self.dialect.lock().learn(chat.dialect);
        let mut completion = reader.into_completion(request, &chat.names);
        request::mark(&mut completion, &chat.source);
        Ok(self.remote.strike(completion))
    }
}

struct Chat<'r> {
    model: &'r str,
    source: String,
    request: &'r Request,
    names: ToolNames<'r>,
    dialect: Dialect,
}

impl Call for Chat<'_> {
    type Reader = ReplyReader;

    fn is_streamed(&self) -> bool {
        self.request.stream
    }

    fn max_tokens(&self) -> u32 {
        self.request.max_tokens
    }

    fn body(&mut self) -> String {
        request::body(self.model, &self.source, self.request, &self.names, self.dialect).to_string()
    }

    fn reword(&mut self, complaint: &str) -> bool {
        self.dialect.adapt(self.request, complaint)
    }
}
