//! Which tools an agent has. The same test decides what its model is offered and what a call may run, so a model that
//! names a tool which it was never shown gains nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use wardroom_models::ToolSpec;
use wardroom_space::{BUILT_IN_TOOLS, ToolSettings, ToolSource, Workflow};
use wardroom_state::NetworkId;
use wardroom_tools::{Tool, ToolError};

use super::builtin::{BuiltIn, Setting};
use super::outside::{self, Outside, capabilities};
use super::scene::Scene;
use crate::modules;
use crate::tree::Context;

/// How long after a server was first needed turns still wait for it, and how long each waits from then on.
const START_PATIENCE: Duration = Duration::from_secs(10);
const LIST_PATIENCE: Duration = Duration::from_millis(500);

/// A tool that the agent may call.
pub(super) enum Found<'a> {
    BuiltIn(BuiltIn),
    Module(&'static modules::Tool),
    Workflow(&'a str),
    Outside(Outside),
}

/// The workflows that the agent may call, each with its name as a tool. That is its own, unless a tool has it.
fn workflows(scene: &Scene) -> impl Iterator<Item = (String, &str, &Workflow)> {
    let network = scene.layout.network();
    network.workflows.iter().filter(|(name, _)| scene.can(&format!("workflow.{name}"))).map(|(name, workflow)| {
        let is_taken = network.tool(name).is_some() || BUILT_IN_TOOLS.contains(&name.as_str());
        (if is_taken { format!("workflow.{name}") } else { name.clone() }, name.as_str(), workflow)
    })
}

/// The tools that the agent may call, of the modules that are on in its room.
fn module_tools(scene: &Scene) -> impl Iterator<Item = &'static modules::Tool> {
    modules::tools(&scene.layout, scene.room).filter(|tool| tool.capabilities.iter().any(|name| scene.can(name)))
}

/// When each server that has not yet listed its tools was first asked to.
#[derive(Default)]
pub(crate) struct Starting(Mutex<HashMap<(NetworkId, String), Instant>>);

/// An entry's tools. A person waits only so long for a server to start, and it goes on starting without them.
async fn list(
    context: &Arc<Context>,
    scene: &Scene,
    attended: bool,
    entry: &str,
    settings: &ToolSettings,
) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
    let network = scene.layout.id();
    let is_asked =
        matches!(settings.source, ToolSource::McpCommand { .. } | ToolSource::McpUrl { .. } | ToolSource::A2a { .. });
    if !attended || !is_asked {
        return context.tools.tools(network.0, entry, settings).await;
    }
    let (context, slot, settings) = (Arc::clone(context), (network, entry.to_owned()), settings.clone());
    let asked = *context.starting.0.lock().entry(slot.clone()).or_insert_with(Instant::now);
    let listing = tokio::spawn(async move {
        let tools = context.tools.tools(network.0, &slot.1, &settings).await?;
        context.starting.0.lock().remove(&slot);
        Ok(tools)
    });
    let listed = tokio::time::timeout_at((asked + START_PATIENCE).max(Instant::now() + LIST_PATIENCE), listing).await;
    let slow = || ToolError::NotSent { reason: "its server has not started yet".into(), retry_after: None };
    listed.ok().and_then(Result::ok).ok_or_else(slow)?
}

/// What the model is shown, and the entries that it should have had but that could not be listed.
pub(super) async fn offer(
    context: &Arc<Context>,
    scene: &Scene,
    setting: Setting,
) -> (Vec<ToolSpec>, Vec<(String, ToolError)>) {
    let offered = BuiltIn::ALL.into_iter().filter(|tool| tool.is_allowed(scene, setting) && tool.is_useful(setting));
    let (mut specs, mut unreachable): (Vec<_>, _) = (offered.map(|tool| tool.spec(scene)).collect(), Vec::new());
    specs.extend(module_tools(scene).map(|tool| tool.spec(&scene.layout, scene.room)));
    specs.extend(workflows(scene).map(|(tool, name, workflow)| ToolSpec {
        name: tool,
        description: workflow.description.clone().unwrap_or_else(|| format!("Runs the workflow {name}.")),
        parameters: workflow.input.clone().unwrap_or_else(|| serde_json::json!({ "type": "object" })),
    }));
    let ceiling = scene.viewer.iter().flat_map(|viewer| viewer.grant.capabilities.iter().flatten());
    let named: Vec<_> = scene.agent.capabilities.iter().chain(ceiling).collect();
    let mut listings = Vec::new();
    for (entry, settings) in &scene.layout.network().tools {
        // A server is started only for an agent that may use some tool of it.
        let singles = named.iter().copied().filter(|name| name.starts_with(&format!("{entry}__")));
        if singles.chain([entry]).any(|name| scene.may(&capabilities(entry, settings, name))) {
            listings
                .push(async move { (entry, settings, list(context, scene, setting.attended, entry, settings).await) });
        }
    }
    for (entry, settings, listed) in futures::future::join_all(listings).await {
        let allowed = |spec: &&ToolSpec| scene.may(&capabilities(entry, settings, &spec.name));
        match listed {
            Ok(tools) => specs.extend(tools.iter().map(|tool| tool.spec()).filter(allowed).cloned()),
            Err(error) => {
                tracing::warn!(tool = entry, %error, "cannot list a server's tools");
                unreachable.push((entry.clone(), error));
            }
        }
    }
    (specs, unreachable)
}

/// The tool with this name, if there is one that the agent may call.
pub(super) async fn find<'a>(
    context: &Context,
    scene: &'a Scene,
    setting: Setting,
    name: &str,
) -> Result<Option<Found<'a>>, ToolError> {
    if let Some(tool) = BuiltIn::ALL.into_iter().find(|tool| tool.name() == name) {
        return Ok(tool.is_allowed(scene, setting).then_some(Found::BuiltIn(tool)));
    }
    if let Some(tool) = module_tools(scene).find(|tool| tool.name == name) {
        return Ok(Some(Found::Module(tool)));
    }
    if let Some((_, workflow, _)) = workflows(scene).find(|(tool, ..)| tool == name) {
        return Ok(Some(Found::Workflow(workflow)));
    }
    Ok(outside::find(context, scene, name).await?.map(Found::Outside))
}
