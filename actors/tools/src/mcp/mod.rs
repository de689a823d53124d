//! The tools of an MCP server.
//!
//! Their list is asked for before every model call, so it comes from memory. Only the first request for it, and the
//! first after the server announces a change, waits for the server. A list that is merely old is renewed in the
//! background, and one that cannot be renewed stays in use: a server that is down fails its calls, not every run.

mod child;
mod connection;
mod endpoint;
mod link;
mod outcome;
mod remote;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use wardroom_models::ToolSpec;
use wardroom_space::{Effect, Schema, ToolSettings};

#[cfg(test)]
pub(crate) use self::child::relay_lines;
pub(crate) use self::endpoint::Endpoint;
use self::link::Link;
use crate::guard::{Action, Guarded, describe, not_sent, timeout};
use crate::{Call, Secrets, Tool, ToolError};

/// Not every server announces changes.
const LIST_AGE_MAX: Duration = Duration::from_secs(300);

pub(crate) struct Server {
    entry: String,
    settings: ToolSettings,
    link: Arc<Link>,
    offer: Mutex<Offer>,
}

struct Offer {
    /// The list that `tools` was made from.
    listed: Arc<[ToolSpec]>,
    tools: Vec<Arc<dyn Tool>>,
    renew_at: Instant,
}

struct ServerTool {
    link: Arc<Link>,
    /// The server's own name for it.
    name: String,
    effect: Effect,
}

impl Server {
    pub(crate) fn new(entry: &str, settings: &ToolSettings, endpoint: Endpoint, secrets: Arc<dyn Secrets>) -> Self {
        let offer = Offer { listed: Arc::new([]), tools: Vec::new(), renew_at: Instant::now() + LIST_AGE_MAX };
        let link = Arc::new(Link::new(entry, endpoint, secrets, timeout(settings)));
        Self { entry: entry.to_owned(), settings: settings.clone(), link, offer: Mutex::new(offer) }
    }

    pub(crate) async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        self.tools_at(Instant::now()).await
    }

    pub(crate) async fn tools_at(&self, now: Instant) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        let (listing, timeout) = (&self.link.listing, timeout(&self.settings));
        if listing.tools().is_none() {
            self.link.connection(Instant::now() + timeout).await?;
        } else if listing.take_changed() {
            renew(self.link.clone(), timeout).await;
        }
        let mut offer = self.offer.lock();
        if now >= offer.renew_at {
            offer.renew_at = now + LIST_AGE_MAX;
            tokio::spawn(renew(self.link.clone(), timeout));
        }
        if let Some(listed) = listing.tools().filter(|listed| !Arc::ptr_eq(listed, &offer.listed)) {
            let known: HashMap<_, _> = offer.tools.iter().map(|tool| (tool.spec().name.as_str(), tool)).collect();
            offer.tools = listed.iter().map(|theirs| self.tool(theirs, &known)).collect();
            offer.listed = listed;
        }
        Ok(offer.tools.clone())
    }

    /// A tool that has not changed is kept, and with it its circuit breaker.
    fn tool(&self, theirs: &ToolSpec, known: &HashMap<&str, &Arc<dyn Tool>>) -> Arc<dyn Tool> {
        let spec = ToolSpec {
            name: format!("{}__{}", self.entry, theirs.name),
            description: describe(&self.settings, &theirs.description),
            parameters: theirs.parameters.clone(),
        };
        if let Some(&tool) = known.get(spec.name.as_str()).filter(|tool| *tool.spec() == spec) {
            return tool.clone();
        }
        let schema = Schema::new(&spec.parameters).inspect_err(|cause| {
            tracing::warn!(
                tool = spec.name,
                "only the MCP server will check arguments, as its schema is invalid: {cause}"
            );
        });
        // A server's claim that a tool only reads is never a reason to send a call twice.
        let effect = self.settings.effect.unwrap_or(Effect::Once);
        let action = ServerTool { link: self.link.clone(), name: theirs.name.clone(), effect };
        Guarded::with_schema(spec, schema.ok(), &self.settings, effect, action)
    }
}

async fn renew(link: Arc<Link>, timeout: Duration) {
    let deadline = Instant::now() + timeout;
    let renewal = async {
        let connection = link.connection(deadline).await?;
        timeout_at(deadline, connection.list(&link.listing)).await.map_err(|_| not_sent("it did not answer"))?
    };
    if let Err(error) = renewal.await {
        tracing::warn!(tool = link.entry, "keeping the last list of an MCP server's tools: {error}");
    }
}

#[async_trait]
impl Action for ServerTool {
    async fn run(&self, call: Call<'_>, deadline: Instant) -> Result<String, ToolError> {
        self.link.connection(deadline).await?.call(&self.name, call, self.effect, deadline).await
    }
}
