//! Makes a network's next version, from a file or from an earlier version. Both pass the same checks.
//!
//! A change is worked out against the current version, uploaded in chunks, and made current by one command. If another
//! change lands first, it is worked out again, unless the caller asked for exactly the version that it had read.
//!
//! The file's documents follow, one command each. A change to them alone makes a new version too, so that a caller who
//! read the last one cannot undo it unawares.

use std::sync::Arc;

use axum::http::StatusCode;
use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_raft::View;
use wardroom_space::{Change, Listed, Loaded, Network, NoFiles};
use wardroom_state::{Command, NetworkChange, NetworkId, Once, Outcome, PlaceNumber, Refusal, Role, VersionNote};
use wardroom_tree::{Draft, Layout};

use super::networks::{explain, new_network_id};
use super::versions::{Details, summary};
use super::{Caller, Problem, Service, blocking, listed, losses};

/// How often a change is worked out afresh after losing a race.
const ATTEMPTS: usize = 3;
const MESSAGE_CHARS_MAX: usize = 500;

pub(crate) struct ApplyOptions {
    pub(crate) dry_run: bool,
    /// Whether unfinished work in removed rooms may be cancelled.
    pub(crate) cancel: bool,
    /// The version that the network must be at.
    pub(crate) if_version: Option<u64>,
    /// What the history is to say of it.
    pub(crate) message: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Applied {
    pub(crate) network: String,
    /// The version now current.
    pub(crate) version: u64,
    pub(crate) dry_run: bool,
    /// The version that a rollback goes back to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) restores: Option<u64>,
    pub(crate) changes: Vec<Change>,
    pub(crate) warnings: Vec<String>,
}

/// What a network is to become.
#[derive(Clone)]
pub(super) struct Wanted {
    pub(super) network: Arc<Network>,
    pub(super) documents: Arc<[Listed]>,
    /// The version that these come from, if not from a file.
    pub(super) restores: Option<Arc<Layout>>,
    pub(super) once: Option<Once>,
}

/// A change that has been worked out.
struct Plan {
    draft: Draft,
    changes: Vec<Change>,
    warnings: Vec<String>,
}

impl Wanted {
    /// What it takes to get here from `old`; none if the network is so already.
    fn plan(
        self,
        view: &View,
        id: NetworkId,
        old: Option<&Layout>,
        next: PlaceNumber,
    ) -> Result<Option<Plan>, Problem> {
        let draft = match self.restores.zip(old) {
            Some((target, old)) => Draft::restoring(&target, old, next),
            None => Draft::new(id, Arc::clone(&self.network), old, next)
                .map_err(|fault| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "unclear_rename", fault))?,
        };
        let mut changes = self.network.changes_along(old.map(Layout::network), &draft.lineage);
        changes.extend(listed::changes(view, old.unwrap_or(&draft.layout), &draft.layout, &self.documents)?);
        if changes.is_empty() && old.is_some_and(|old| *old.network() == *self.network) {
            return Ok(None);
        }
        let warnings = old.map(|old| losses::warnings(view, old, &draft)).transpose()?.unwrap_or_default();
        Ok(Some(Plan { draft, changes, warnings }))
    }
}

impl Service {
    pub(crate) async fn apply(
        &self,
        caller: &Caller,
        name: &str,
        file: Bytes,
        options: ApplyOptions,
    ) -> Result<Applied, Problem> {
        let _alone = self.applying.lock().await;
        let loaded = blocking(move || wardroom_space::load(&file, &NoFiles)).await?;
        let Loaded { network, documents, warnings } =
            loaded.map_err(|errors| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_network", errors))?;
        if network.id != name {
            return Err(Problem::invalid(format!("the file describes `{}`, and the URL names `{name}`", network.id)));
        }
        let wanted = Wanted { network: network.into(), documents: documents.into(), restores: None, once: None };
        let mut applied = self.change_network(caller, &wanted, &options).await?;
        applied.warnings.splice(..0, warnings);
        Ok(applied)
    }

    /// The caller holds `applying`.
    pub(super) async fn change_network(
        &self,
        caller: &Caller,
        wanted: &Wanted,
        options: &ApplyOptions,
    ) -> Result<Applied, Problem> {
        let is_bad = |text: &String| text.chars().count() > MESSAGE_CHARS_MAX || text.contains(char::is_control);
        if options.message.as_ref().is_some_and(is_bad) {
            return Err(Problem::invalid(format!(
                "`message` must be one line of at most {MESSAGE_CHARS_MAX} characters"
            )));
        }
        let mut attempts = 1;
        loop {
            match self.try_change(caller, wanted, options).await {
                Err(lost) if matches!(&*lost.code, "outdated" | "conflict") && attempts < ATTEMPTS => attempts += 1,
                result => return result,
            }
        }
    }

    /// For setting going what runs under no key's ceiling or budget.
    pub(super) fn require_unbounded(&self, caller: &Caller, action: &str) -> Result<(), Problem> {
        let (view, mut is_bound) = (self.replica.view(), caller.grant.capabilities.is_some());
        for &key in caller.makers.iter().chain([&caller.key]) {
            is_bound |= view.key(key)?.is_some_and(|key| key.budget.is_some());
        }
        match is_bound {
            true => Err(Problem::forbidden(format!(
                "{action} needs a key with no `capabilities` and no `budget` of its own"
            ))),
            false => Ok(()),
        }
    }

    fn may_change(&self, caller: &Caller, old: Option<&Network>, new: &Network) -> Result<(), Problem> {
        let reserved = new.operator_changes_from(old);
        if !reserved.is_empty() {
            let action = format!("adding or changing a URL, a command, a folder or a secret ({})", reserved.join(", "));
            caller.require(Role::Operator, &action)?;
        }
        // Nearly all of the file bears on what a schedule's or a live agent's tasks do.
        let acts_alone =
            |network: &Network| network.schedules().next().is_some() || network.live_agents().next().is_some();
        if old.into_iter().chain([new]).any(acts_alone) {
            self.require_unbounded(caller, "changing a network that has `schedules` or `live`")?;
        }
        Ok(())
    }

    async fn try_change(&self, caller: &Caller, wanted: &Wanted, options: &ApplyOptions) -> Result<Applied, Problem> {
        let Wanted { network, documents, once, .. } = wanted;
        let record = self.managed(caller, &network.id, "applying a file")?;
        let (id, version, next_place) = match &record {
            Some(record) => (record.id, record.version, record.next_place),
            None => (new_network_id(), 0, PlaceNumber::default()),
        };
        if wanted.restores.as_ref().is_some_and(|target| target.id() != id) {
            return Err(Problem::not_found("network", &network.id));
        }
        if let Some(earlier) = self.earlier(*once)? {
            return self.rolled_back(caller, id, &network.id, earlier).await;
        }
        let whole = self.tree.catalog().layout(id).await?;
        let old = whole.as_ref().map(Layout::filed);
        let current = old.as_ref().map_or(0, |old| old.version());
        if current != version || options.if_version.is_some_and(|wanted| wanted != version) {
            return Err(Refusal::Outdated { current }.into());
        }
        let (view, goal, before) = (self.replica.view(), wanted.clone(), old.clone());
        let plan = blocking(move || goal.plan(&view, id, before.as_deref(), next_place)).await??;

        let (restores, dry_run) = (wanted.restores.as_ref().map(|target| target.version()), options.dry_run);
        let applied = |version, changes, warnings| Applied {
            network: network.id.clone(),
            version,
            dry_run,
            restores,
            changes,
            warnings,
        };
        let Some(Plan { mut draft, changes, mut warnings }) = plan else {
            if let Some(once) = once.filter(|_| !dry_run)
                && let Outcome::Repeated(earlier) = self.replica.write(Command::LeaveNetwork { version, once }).await?
            {
                return self.rolled_back(caller, id, &network.id, earlier).await;
            }
            return Ok(applied(version, Vec::new(), Vec::new()));
        };
        self.may_change(caller, old.as_deref().map(Layout::network), network)?;
        if let Some(whole) = whole.clone() {
            let (view, new) = (self.replica.view(), Arc::clone(&draft.layout));
            let (gone, told) = blocking(move || losses::of_pop_ups(&view, &whole, &new)).await??;
            draft.removed.extend(gone);
            warnings.extend(told);
        }
        // The state checks this too. Here it serves a dry run, and spares a real one its uploads.
        let busy = self.replica.view().busy_rooms(id)?.into_iter().map(|room| room.number);
        let rooms: Vec<_> = busy.filter(|room| !options.cancel && draft.removed.contains(room)).collect();
        if !rooms.is_empty() {
            return Err(explain(Refusal::UnfinishedWork { rooms }.into(), whole.as_deref()));
        }
        if dry_run {
            return Ok(applied(version, changes, warnings));
        }

        for (name, workflow) in &network.workflows {
            let version = draft.layout.workflow_version(name).ok_or(Refusal::Missing("workflow"))?;
            if self.replica.view().workflow(id, version)?.is_none() {
                self.replica
                    .write(Command::KeepWorkflow { network: id, version, workflow: workflow.clone().into() })
                    .await?;
            }
        }
        let details = Details { documents: self.keep_texts(id, documents).await?, changes, warnings };
        let key = self.replica.view().key(caller.key)?;
        let note = VersionNote {
            key_name: key.map_or_else(|| Some("root".into()), |key| key.name),
            message: options.message.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned),
            summary: summary(&details.changes),
            restores,
            details: Some(self.replica.upload(id, &wardroom_state::encode(&details)).await?),
        };
        let layout = self.replica.upload(id, &draft.bytes).await?;
        self.tree.catalog().offer(layout.id, draft.layout);
        let change = NetworkChange {
            id,
            name: network.id.clone(),
            base_version: version,
            layout,
            next_place: draft.next_place,
            removed: draft.removed,
            cancel: options.cancel,
            webhooks: network.webhooks.keys().cloned().collect(),
            budgets_changed: draft.budgets_changed,
            retention: network.retention,
            has_schedules: network.schedules().next().is_some(),
            host: network.host().map(str::to_owned),
            by: caller.key,
            note,
            once: *once,
        };
        let outcome = self.replica.write(Command::ApplyNetwork(change)).await;
        self.tree.catalog().prune();
        if let Outcome::Repeated(earlier) = outcome.map_err(|error| explain(error, whole.as_deref()))? {
            return self.rolled_back(caller, id, &network.id, earlier).await;
        }
        tracing::info!(network = network.id, version = version + 1, by = %caller.key, restores, "applied a network file");
        self.match_documents(id, version + 1, caller.key, documents).await.map_err(|problem| {
            problem.with_hint(match restores {
                None => "the file is applied, but not all of its documents are; apply it again".into(),
                Some(to) => format!("it is rolled back, but not all of its documents are; roll back to {to} again"),
            })
        })?;
        Ok(applied(version + 1, details.changes, details.warnings))
    }
}
