//! The spans and metrics that every layer reports. The node decides where they go.
//!
//! Neither may hold what people and models said unless [`install`] allows it, and neither ever holds a secret.

pub mod metrics;
mod span;
mod trace;

pub use span::{Span, install};
pub use trace::Trace;
