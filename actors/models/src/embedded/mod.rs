//! Two small models that run in this process, with no key and no other program.
//!
//! The language model is too weak to be trusted with free text about a business. Where a request has facts, it only
//! helps to choose which of their sentences to quote (`answer`), so a reply can be beside the point but never made
//! up. Where there are none, it writes freely (`language`).
//!
//! Tools follow the same rule. Code decides each move (`agent`), and the model fills in a schema with words that were
//! given to it (`form`).
//!
//! Nothing is read, downloaded or started before a model's first use (`engine`).

mod agent;
mod answer;
mod bert;
mod chat;
mod dialogue;
mod embedder;
mod engine;
mod evidence;
mod form;
mod kernel;
mod language;
mod linear;
mod llama;
mod markdown;
mod pick;
mod tensors;
mod text;

#[cfg(test)]
mod evaluation;
#[cfg(test)]
mod tests;

pub use chat::EmbeddedModel;
pub use embedder::EmbeddedEmbedder;

/// What went wrong inside a model. The engine names the model and makes a `ModelError` of it.
type Fault = Box<dyn std::error::Error + Send + Sync>;
