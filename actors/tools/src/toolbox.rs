//! The tools of every network on this node, made on first use and kept until their settings change.
//!
//! An entry that is replaced or forgotten lives on in the tools that runs still hold, so calls under way finish.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use wardroom_space::{ToolSettings, ToolSource};

use crate::mcp::{Endpoint, Server};
use crate::{Secrets, Tool, ToolError, Tools, a2a, files, http, web};

/// HTTP, MCP, A2A and stock tools.
pub struct Toolbox {
    secrets: Arc<dyn Secrets>,
    entries: Mutex<HashMap<(u32, String), (ToolSettings, Entry)>>,
}

#[derive(Clone)]
enum Entry {
    Fixed(Vec<Arc<dyn Tool>>),
    Mcp(Arc<Server>),
    A2a(Arc<a2a::Entry>),
}

impl Toolbox {
    /// An empty toolbox. Nothing is started, read or reached until a tool is asked for.
    pub fn new(secrets: Arc<dyn Secrets>) -> Self {
        Self { secrets, entries: Mutex::default() }
    }

    fn entry(&self, network: u32, name: &str, settings: &ToolSettings) -> Result<Entry, String> {
        let key = (network, name.to_owned());
        let mut entries = self.entries.lock();
        if let Some((known, entry)) = entries.get(&key)
            && known == settings
        {
            return Ok(entry.clone());
        }
        entries.remove(&key);
        let entry = self.build(name, settings)?;
        entries.insert(key, (settings.clone(), entry.clone()));
        Ok(entry)
    }

    fn build(&self, name: &str, settings: &ToolSettings) -> Result<Entry, String> {
        let secrets = || self.secrets.clone();
        let mcp = |endpoint| Entry::Mcp(Arc::new(Server::new(name, settings, endpoint, secrets())));
        Ok(match &settings.source {
            ToolSource::Http { method, url, query, headers } => {
                let address = http::Address::new(url, query)?;
                Entry::Fixed(vec![http::tool(name, settings, method, address, headers, secrets())?])
            }
            ToolSource::McpCommand { command, env } => mcp(Endpoint::command(command, env)?),
            ToolSource::McpUrl { url, headers } => mcp(Endpoint::url(url, headers, settings)?),
            ToolSource::A2a { url, endpoint, headers } => {
                let agent = a2a::Agent::new(url, endpoint.as_deref(), headers, settings, secrets())?;
                Entry::A2a(Arc::new(a2a::Entry::new(name, settings, agent)))
            }
            ToolSource::Web { allow } => Entry::Fixed(vec![web::tool(name, settings, allow)?]),
            ToolSource::Files { folder, write } => Entry::Fixed(files::tools(name, settings, folder, *write)?),
        })
    }
}

#[async_trait]
impl Tools for Toolbox {
    async fn tools(&self, network: u32, name: &str, settings: &ToolSettings) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        match self.entry(network, name, settings) {
            Ok(Entry::Fixed(tools)) => Ok(tools),
            Ok(Entry::Mcp(server)) => server.tools().await,
            Ok(Entry::A2a(entry)) => Ok(vec![entry.tool().await?]),
            Err(cause) => Err(ToolError::Failed(format!("the settings of the tool `{name}` cannot be used: {cause}"))),
        }
    }

    fn retain(&self, keep: &dyn Fn(u32, &str, &ToolSettings) -> bool) {
        self.entries.lock().retain(|(network, name), (settings, _)| keep(*network, name, settings));
    }
}
