//! Tools that reach outside the node, behind one trait.

mod a2a;
mod breaker;
mod files;
mod guard;
mod http;
mod mcp;
mod net;
mod secret;
#[cfg(test)]
mod tests;
mod text;
mod tool;
mod toolbox;
mod web;

pub use tool::{Call, Secrets, Tool, ToolError, Tools};
pub use toolbox::Toolbox;
