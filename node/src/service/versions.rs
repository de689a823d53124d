//! A network's history, and going back in it.
//!
//! A rollback rewrites nothing: it makes a new version, by the same way as an applied file.

use std::sync::Arc;

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_raft::View;
use wardroom_space::{Action, Change, Listed};
use wardroom_state::{NetworkId, NetworkRecord, Once, Refusal, Resource, Version, VersionNote};
use wardroom_tree::Layout;

use super::apply::{Applied, ApplyOptions, Wanted};
use super::networks::file_of;
use super::{Caller, Page, Paging, Problem, Service, blocking, listed, timestamp};

/// How many changes a summary names.
const NAMED_MAX: usize = 2;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RollbackRequest {
    version: Option<u64>,
    dry_run: Option<bool>,
    cancel: Option<bool>,
    message: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Version")]
pub(crate) struct VersionInfo {
    version: u64,
    applied_at: String,
    applied_by: String,
    key_name: Option<String>,
    summary: String,
    message: Option<String>,
    restores: Option<u64>,
}

/// What a version keeps beside its layout. It is stored by field name.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Details {
    pub(super) documents: Vec<listed::Entry>,
    pub(super) changes: Vec<Change>,
    pub(super) warnings: Vec<String>,
}

/// Such as "1 renamed, 2 changed: acme/north, acme/north/desk, …".
pub(super) fn summary(changes: &[Change]) -> String {
    let words =
        [(Action::Add, "added"), (Action::Rename, "renamed"), (Action::Change, "changed"), (Action::Remove, "removed")];
    let counts = words.map(|(action, word)| (changes.iter().filter(|it| it.action == action).count(), word));
    let counts: Vec<_> = counts.iter().filter(|(count, _)| *count > 0).map(|(n, word)| format!("{n} {word}")).collect();
    let named = changes.iter().take(NAMED_MAX).map(|it| it.document.as_deref().unwrap_or(&it.path));
    let named: Vec<_> = named.chain((changes.len() > NAMED_MAX).then_some("…")).collect();
    format!("{}: {}", counts.join(", "), named.join(", "))
}

fn find(view: &View, network: NetworkId, number: u64) -> Result<Version, Problem> {
    if let Some(version) = view.network_version(network, number)? {
        return Ok(version);
    }
    let (oldest, newest) = (view.oldest_version(network)?, view.network(network)?.map_or(0, |it| it.version));
    let detail = match number {
        _ if newest == 0 => "the network has no version yet; apply a file".into(),
        1.. if number < oldest => format!("the network's `retention` has deleted the versions before {oldest}"),
        _ => format!("there is no version {number}; the oldest is {oldest}, and the newest {newest}"),
    };
    Err(Problem::new(StatusCode::NOT_FOUND, "not_found", detail))
}

fn details(view: &View, version: &Version) -> Result<Details, Problem> {
    let bytes = version.note.details.map(|blob| view.blob(blob)).transpose()?;
    Ok(bytes.map(|bytes| wardroom_state::decode(&bytes)).transpose()?.unwrap_or_default())
}

/// A version's layout and documents. This takes time in proportion to them.
fn open(view: &View, network: NetworkId, number: u64) -> Result<(Layout, Vec<Listed>), Problem> {
    let version = find(view, network, number)?;
    let layout = Layout::decode(network, number, &view.blob(version.layout)?)?;
    Ok((layout, listed::read(view, network, details(view, &version)?.documents)?))
}

impl Service {
    fn managed_record(&self, caller: &Caller, name: &str, action: &str) -> Result<NetworkRecord, Problem> {
        self.managed(caller, name, action)?.ok_or_else(|| Problem::not_found("network", name))
    }

    /// A network's versions, newest first.
    pub(crate) fn versions(&self, caller: &Caller, name: &str, paging: &Paging) -> Result<Page<VersionInfo>, Problem> {
        let record = self.managed_record(caller, name, "reading a network's history")?;
        let view = self.replica.view();
        paging.collect(view.network_versions(record.id, paging.after(|cursor| cursor.parse().ok())?).map(|version| {
            let Version { number: version, by, at, note, .. } = version?;
            let VersionNote { key_name, message, summary, restores, .. } = note;
            let (applied_at, applied_by) = (timestamp(at), by.to_string());
            Ok((version, Some(VersionInfo { version, applied_at, applied_by, key_name, summary, message, restores })))
        }))
    }

    /// The self-contained file of one version.
    pub(crate) async fn export_version(
        &self,
        caller: &Caller,
        name: &str,
        number: u64,
        yaml: bool,
    ) -> Result<String, Problem> {
        let record = self.managed_record(caller, name, "exporting a network")?;
        // An old map is decoded for this request alone, which takes as much memory as applying it.
        let _alone = self.applying.lock().await;
        let view = self.replica.view();
        blocking(move || {
            let (layout, documents) = open(&view, record.id, number)?;
            Ok(file_of(&layout, &documents, yaml))
        })
        .await?
    }

    pub(crate) async fn rollback(
        &self,
        caller: &Caller,
        name: &str,
        RollbackRequest { version, dry_run, cancel, message }: RollbackRequest,
        once: Option<Once>,
    ) -> Result<Applied, Problem> {
        let record = self.managed_record(caller, name, "rolling back")?;
        let _alone = self.applying.lock().await;
        if let Some(earlier) = self.earlier(once)? {
            return self.rolled_back(caller, record.id, name, earlier).await;
        }
        if version.is_none() && record.version < 2 {
            return Err(Problem::conflict("no_earlier_version", format!("`{name}` has no earlier version")));
        }
        // "The version before" would mean something else once another change has landed.
        let if_version = version.is_none().then_some(record.version);
        let (view, number) = (self.replica.view(), version.unwrap_or_else(|| record.version - 1));
        let (layout, documents) = blocking(move || open(&view, record.id, number)).await??;
        let network = Arc::clone(layout.atlas().network());
        let wanted = Wanted { network, documents: documents.into(), restores: Some(layout.into()), once };
        let (dry_run, cancel) = (dry_run.unwrap_or_default(), cancel.unwrap_or_default());
        let applied =
            self.change_network(caller, &wanted, &ApplyOptions { dry_run, cancel, if_version, message }).await;
        applied.map_err(|problem| match &*problem.code {
            "outdated" => Problem::conflict("outdated", "the network has just been changed by another request")
                .with_hint("look at its history, and name the version to go back to"),
            _ => problem,
        })
    }

    /// Answers the repeat of a rollback as the first was answered, and stores any documents that it left undone.
    pub(super) async fn rolled_back(
        &self,
        caller: &Caller,
        id: NetworkId,
        name: &str,
        earlier: Resource,
    ) -> Result<Applied, Problem> {
        let Resource::Version { number, is_new } = earlier else { return Err(Refusal::KeyReused.into()) };
        let (changes, warnings) = (Vec::new(), Vec::new());
        let applied =
            Applied { network: name.into(), version: number, dry_run: false, restores: None, changes, warnings };
        let view = self.replica.view();
        let Some(version) = view.network_version(id, number)?.filter(|_| is_new) else { return Ok(applied) };
        let restores = version.note.restores;
        let read = blocking(move || {
            let Details { documents, changes, warnings } = details(&view, &version)?;
            Ok::<_, Problem>((listed::read(&view, id, documents)?, changes, warnings))
        });
        let (documents, changes, warnings) = read.await??;
        self.match_documents(id, number, caller.key, &documents.into()).await?;
        Ok(Applied { restores, changes, warnings, ..applied })
    }
}
