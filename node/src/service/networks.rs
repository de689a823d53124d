//! Listing, exporting and removing networks.

use schemars::JsonSchema;
use serde::Serialize;
use wardroom_raft::{ReplicaError, random};
use wardroom_space::Listed;
use wardroom_state::{Command, NetworkId, NetworkRecord, Refusal, Role};
use wardroom_tree::Layout;

use super::{Caller, Page, Paging, Problem, Service, blocking, listed, timestamp};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Network")]
pub(crate) struct NetworkInfo {
    id: String,
    version: u64,
    applied_at: String,
}

pub(super) fn new_network_id() -> NetworkId {
    NetworkId(u32::from_be_bytes(random()).max(1))
}

/// A layout's self-contained file, in YAML or else in JSON.
pub(super) fn file_of(layout: &Layout, documents: &[Listed], yaml: bool) -> String {
    let network = layout.network();
    if yaml { network.to_yaml_with(documents) } else { network.to_json_with(documents).to_string() }
}

impl Service {
    pub(crate) fn networks(&self, caller: &Caller, paging: &Paging) -> Result<Page<NetworkInfo>, Problem> {
        let later = |record: &NetworkRecord| paging.is_ahead(&record.name);
        paging.collect(self.records_in_reach(caller)?.into_iter().filter(later).map(|record| {
            let (version, applied_at) = (record.version, timestamp(record.applied_at));
            Ok((record.name.clone(), Some(NetworkInfo { id: record.name, version, applied_at })))
        }))
    }

    /// A network's version and its self-contained file.
    pub(crate) async fn export(&self, caller: &Caller, name: &str, yaml: bool) -> Result<(u64, String), Problem> {
        self.managed(caller, name, "exporting a network")?;
        let layout = self.layout_named(caller, Some(name)).await?.filed();
        let view = self.replica.view();
        blocking(move || {
            let documents = listed::export(&view, &layout)?;
            Ok((layout.version(), file_of(&layout, &documents, yaml)))
        })
        .await?
    }

    pub(crate) async fn remove_network(&self, caller: &Caller, name: &str, cancel: bool) -> Result<(), Problem> {
        caller.require(Role::Operator, "removing a network")?;
        let record = self.record_named(caller, name)?.ok_or_else(|| Problem::not_found("network", name))?;
        let layout = self.tree.catalog().layout(record.id).await?;
        let removed = self.replica.write(Command::RemoveNetwork { id: record.id, cancel }).await;
        removed.map(drop).map_err(|error| explain(error, layout.as_deref()))
    }

    /// The record of a network that the caller manages; none if it is new, which only the operator may see.
    pub(crate) fn managed(&self, caller: &Caller, name: &str, action: &str) -> Result<Option<NetworkRecord>, Problem> {
        caller.require(Role::Admin, action)?;
        match self.record_named(caller, name)? {
            Some(record) if caller.administers(record.id) => Ok(Some(record)),
            None if caller.grant.role == Role::Operator => Ok(None),
            _ => Err(Problem::forbidden(format!("{action} needs a key whose scope is the whole of `{name}`"))),
        }
    }
}

/// Puts paths to the room numbers in a refusal.
pub(super) fn explain(error: ReplicaError, layout: Option<&Layout>) -> Problem {
    let (ReplicaError::Refused(Refusal::UnfinishedWork { rooms }), Some(layout)) = (&error, layout) else {
        return error.into();
    };
    let paths: Vec<_> = rooms.iter().filter_map(|&room| layout.path_of(room)).collect();
    Problem::conflict("unfinished_work", format!("this would remove rooms with unfinished work: {}", paths.join(", ")))
        .with_hint("wait for it, or cancel it with `--cancel` (`?cancel=true`)")
}
