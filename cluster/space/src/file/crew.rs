//! Checks agents against the rest of the network: that their reviewers exist, and their capabilities are of use.
//!
//! Like `review`, it looks only at the finished network.

use std::collections::{BTreeSet, HashSet};

use super::Reader;
use super::addresses::is_credential;
use super::problems::{quote, suggest};
use crate::{
    Agent, CAPTAIN, Community, DEFAULT_AGENT, DEFAULT_MODEL, Network, Room, Setting, Settings, ToolSource, captain,
};

/// The capabilities of the built-in tools, apart from the Captain's and `agent.NAME`.
const BUILT_IN: [&str; 8] = [
    "person.ask",
    "artifacts.read",
    "artifacts.write",
    "knowledge.search",
    "memory.write",
    "memory.room",
    "conversation.transfer",
    "conversation.staff",
];
/// Each warning searches every known name for the nearest, so their number is bounded.
const UNUSED_MAX: usize = 50;

/// An agent, and the level that declares it.
struct Declared<'a> {
    name: &'a str,
    agent: &'a Agent,
    community: Option<&'a Community>,
    room: Option<&'a Room>,
}

impl Declared<'_> {
    fn label(&self, network: &Network) -> String {
        let ids = [Some(&*network.id), self.community.map(|it| &*it.id), self.room.map(|it| &*it.id)];
        format!("the agent `{}` of {}", self.name, ids.into_iter().flatten().collect::<Vec<_>>().join("/"))
    }
}

fn declared(network: &Network) -> impl Iterator<Item = Declared<'_>> {
    let below = network.communities.iter().flat_map(|community| {
        let rooms = community.rooms.iter().map(move |room| (&room.settings, Some(community), Some(room)));
        [(&community.settings, Some(community), None)].into_iter().chain(rooms)
    });
    [(&network.settings, None, None)].into_iter().chain(below).flat_map(|(settings, community, room)| {
        settings.agents.iter().map(move |(name, agent)| Declared { name, agent, community, room })
    })
}

/// The agents that exist without being declared.
fn ready(network: &Network) -> &'static [&'static str] {
    if network.models.contains_key(DEFAULT_MODEL) { &[DEFAULT_AGENT, CAPTAIN] } else { &[DEFAULT_AGENT] }
}

/// The agents that some room has.
pub(crate) fn agent_names(network: &Network) -> BTreeSet<&str> {
    declared(network).map(|it| it.name).chain(ready(network).iter().copied()).collect()
}

pub(super) fn review_crew(network: &Network, reader: &Reader) {
    for worker in declared(network).take_while(|_| !reader.should_stop()) {
        review_reviewer(network, &worker, reader);
    }
    let creates = captain::CAPABILITIES[0];
    let is_idle = |it: &Agent| it.instructions.is_none() && !it.capabilities.iter().any(|it| it == creates);
    if let Some(idle) = declared(network).find(|it| it.name == CAPTAIN && is_idle(it.agent)) {
        let remedy = format!("give it `capabilities: [{}]`", captain::CAPABILITIES.join(", "));
        reader.warn(None, format!("{} replaces the ready one, and cannot make tasks; {remedy}", idle.label(network)));
    }
    review_capabilities(network, reader);
    review_variables(network, reader);
}

fn review_reviewer(network: &Network, worker: &Declared, reader: &Reader) {
    let Some(reviewer) = worker.agent.reviewer.as_deref() else { return };
    if reviewer == worker.name {
        return reader.error(None, format!("{} cannot be its own `reviewer`; name another", worker.label(network)));
    }
    if ready(network).contains(&reviewer) || network.settings.agents.contains_key(reviewer) {
        return;
    }
    // A level below the worker's that declares its name again has another worker, which is checked by itself.
    let lacks = |settings: &Settings, is_below: bool| {
        !(settings.agents.contains_key(reviewer) || is_below && settings.agents.contains_key(worker.name))
    };
    let communities = worker.community.map_or(&network.communities[..], std::slice::from_ref);
    for community in communities.iter().filter(|it| lacks(&it.settings, worker.community.is_none())) {
        let rooms = worker.room.map_or(&community.rooms[..], std::slice::from_ref);
        if let Some(room) = rooms.iter().find(|it| lacks(&it.settings, worker.room.is_none())) {
            let levels = [&network.settings, &community.settings, &room.settings];
            let present = levels.iter().flat_map(|it| it.agents.keys()).map(String::as_str);
            let others: BTreeSet<&str> = present.chain(ready(network).iter().copied()).collect();
            let hint = suggest(reviewer, others.into_iter().filter(|name| *name != worker.name));
            let (worker, reviewer) = (worker.label(network), quote(reviewer));
            let path = format!("{}/{}/{}", network.id, community.id, room.id);
            return reader.error(None, format!("{worker} has the `reviewer` {reviewer}, which {path} lacks; {hint}"));
        }
    }
}

fn review_capabilities(network: &Network, reader: &Reader) {
    let mut known: BTreeSet<String> = agent_names(network).iter().map(|name| format!("agent.{name}")).collect();
    known.extend(network.workflows.keys().map(|name| format!("workflow.{name}")));
    known.extend(captain::CAPABILITIES.into_iter().chain(BUILT_IN).map(String::from));
    known.extend(crate::modules::capabilities().map(String::from));
    known.extend(network.tools.values().map(|tool| tool.capability.clone()));
    let names_one_of_several = |capability: &str| {
        let entry = capability.split_once("__").filter(|(_, name)| !name.is_empty());
        let source = entry.and_then(|(entry, _)| network.tools.get(entry)).map(|tool| &tool.source);
        matches!(source, Some(ToolSource::McpCommand { .. } | ToolSource::McpUrl { .. } | ToolSource::Files { .. }))
    };
    // An agent beside `each` is declared once for every feature, and one warning is enough.
    let mut unused = HashSet::new();
    for holder in declared(network) {
        for capability in holder.agent.capabilities.iter().filter(|it| !known.contains(*it)) {
            if unused.len() == UNUSED_MAX || names_one_of_several(capability) || !unused.insert(capability) {
                continue;
            }
            let hint = match network.tools.get(capability) {
                Some(tool) => format!("the tool of that name needs {}", quote(&tool.capability)),
                None => suggest(capability, known.iter().map(String::as_str)),
            };
            let (holder, capability) = (holder.label(network), quote(capability));
            reader.warn(None, format!("{holder} has the capability {capability}, which nothing uses; {hint}"));
        }
    }
}

/// Variables have no fixed meanings, as headers do, so one that looks like a secret is only warned of.
fn review_variables(network: &Network, reader: &Reader) {
    for (tool, settings) in &network.tools {
        let ToolSource::McpCommand { env, .. } = &settings.source else { continue };
        for (name, _) in env.iter().filter(|(name, value)| matches!(value, Setting::Text(_)) && is_credential(name)) {
            let remedy = "if it is a secret, use `{secret: NAME}`";
            reader.warn(None, format!("the tool `{tool}` has `{name}` written in the file, which is stored; {remedy}"));
        }
    }
}
