//! Making, listing and revoking API keys.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_raft::{now, random};
use wardroom_space::Budget;
use wardroom_state::{Command, Grant, Key, KeyId, KeyStatus, NetworkId, Once, Outcome, Refusal};
use wardroom_state::{RequestRate, Resource, Role, Scope, Time};
use wardroom_tree::{Layout, parse_future};

use super::caller::make_secret;
use super::networks::new_network_id;
use super::{Caller, Page, Paging, Problem, Service, timestamp};

/// A key's record is read on every request, so it is kept small.
const LABELS_MAX: usize = 256;
const LABEL_BYTES_MAX: usize = 128;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeyRequest {
    role: Role,
    scope: Option<String>,
    name: Option<String>,
    audience: Option<Vec<String>>,
    capabilities: Option<Vec<String>>,
    budget: Option<Budget>,
    rate: Option<RequestRate>,
    expires: Option<String>,
    /// Ties it to one entity, whose positions it may send and whose surroundings it may hear, and no more.
    entity: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Key")]
pub(crate) struct KeyInfo {
    id: String,
    /// The secret, in the one reply that makes the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    name: Option<String>,
    role: Role,
    /// Empty for the operator, and none if its place has been removed.
    scope: Option<String>,
    audience: Vec<String>,
    capabilities: Option<Vec<String>>,
    budget: Option<Budget>,
    rate: Option<RequestRate>,
    entity: Option<String>,
    status: KeyStatus,
    made_by: Option<String>,
    created_at: String,
    expires: Option<String>,
}

/// An admin manages the keys in its scope; a member, itself and those that it made.
fn manages(caller: &Caller, key: &Key) -> bool {
    let by_role = caller.grant.role >= Role::Admin && caller.grant.scope.covers(key.grant.scope);
    by_role || key.id == caller.key || key.makers.contains(&caller.key)
}

impl Service {
    pub(crate) async fn create_key(
        &self,
        caller: &Caller,
        request: KeyRequest,
        once: Option<Once>,
    ) -> Result<KeyInfo, Problem> {
        caller.require(request.role.max(Role::Member), "making a key of this role")?;
        self.refuse_repeat(once)?;
        let audience = request.audience.unwrap_or_default();
        if let Some(entity) = &request.entity {
            wardroom_live::check_entity(entity).map_err(Problem::invalid)?;
            if request.role > Role::Member {
                return Err(Problem::invalid("a key with an `entity` does nothing else, so give it the role `guest`"));
            }
        }
        check_labels("name", request.name.as_slice())?;
        check_labels("audience", &audience)?;
        check_labels("capabilities", request.capabilities.as_deref().unwrap_or_default())?;
        let asked =
            request.expires.map(|text| parse_future("expires", &text, now())).transpose().map_err(Problem::invalid)?;
        let scope = self.scope_for(caller, request.role, request.scope.as_deref().unwrap_or_default()).await?;
        let capabilities = request.capabilities.or_else(|| caller.grant.capabilities.clone());
        let (secret, key) = self.draft_key(
            caller,
            Grant { role: request.role, scope, audience, capabilities, entity: request.entity },
            asked,
        )?;
        let key = Key { name: request.name, budget: request.budget, rate: request.rate, ..key };
        self.commit_key(caller, &key, once).await?;
        let layout = self.tree.catalog().layout(key.id.network()).await?;
        Ok(KeyInfo { key: Some(secret), ..self.describe_key(key, layout.as_deref())? })
    }

    pub(super) fn refuse_repeat(&self, once: Option<Once>) -> Result<(), Problem> {
        self.earlier(once)?.map_or(Ok(()), |earlier| Err(already_made(earlier)))
    }

    /// A key that the caller makes, and its secret. It ends with its maker at the latest.
    pub(super) fn draft_key(
        &self,
        caller: &Caller,
        grant: Grant,
        expires: Option<Time>,
    ) -> Result<(String, Key), Problem> {
        let id = KeyId::new(grant.scope.network(), now(), random());
        let (secret, hash) = make_secret(id);
        let makers_end = self.replica.view().key(caller.key)?.and_then(|maker| maker.expires);
        let key = Key {
            id,
            hash,
            name: None,
            grant,
            makers: caller.makers.iter().copied().chain([caller.key]).filter(|&key| key != KeyId::ROOT).collect(),
            budget: None,
            rate: None,
            created: now(),
            expires: expires.into_iter().chain(makers_end).min(),
            revoked: None,
            unclaimed_until: None,
            origin: None,
        };
        Ok((secret, key))
    }

    pub(super) async fn commit_key(&self, caller: &Caller, key: &Key, once: Option<Once>) -> Result<(), Problem> {
        if let Outcome::Repeated(earlier) = self.replica.write(Command::CreateKey { key: key.clone(), once }).await? {
            return Err(already_made(earlier));
        }
        tracing::info!(key = %key.id, role = ?key.grant.role, by = %caller.key, "made a key");
        Ok(())
    }

    async fn scope_for(&self, caller: &Caller, role: Role, path: &str) -> Result<Scope, Problem> {
        let path = path.trim_matches('/');
        match (role, path.is_empty(), caller.grant.scope) {
            (Role::Operator, true, _) => return Ok(Scope::Cluster),
            (Role::Operator, false, _) => return Err(Problem::invalid("an operator's key has no `scope`")),
            (_, true, Scope::Cluster) => {
                return Err(Problem::invalid("give a `scope`: the path of a network, a community or a room"));
            }
            (_, true, own) => return Ok(own),
            _ => {}
        }
        if let Some(network) = self.record_named(caller, path)? {
            return Ok(Scope::Network(network.id));
        }
        // The operator can hand a network to its admin before it has a file.
        if role == Role::Admin && caller.grant.role == Role::Operator && is_network_id(path) {
            let id = new_network_id();
            self.replica.write(Command::ReserveNetwork { id, name: path.to_owned() }).await?;
            return Ok(Scope::Network(id));
        }
        let (layout, target) = self.locate(caller, path).await?;
        Ok(layout.level_scope(target))
    }

    /// The keys that the caller manages: each network's in turn, oldest first.
    pub(crate) async fn keys(&self, caller: &Caller, paging: &Paging) -> Result<Page<KeyInfo>, Problem> {
        caller.require(Role::Member, "listing keys")?;
        let after = paging.after(KeyId::parse)?;
        let mut networks: Vec<(NetworkId, Option<Arc<Layout>>)> = Vec::new();
        networks.extend((caller.grant.scope == Scope::Cluster).then_some((NetworkId::CLUSTER, None)));
        for record in self.records_in_reach(caller)? {
            networks.push((record.id, self.tree.catalog().layout(record.id).await?));
        }
        networks.retain(|(id, _)| after.is_none_or(|after| *id >= after.network()));
        networks.sort_by_key(|(id, _)| *id);
        let view = self.replica.view();
        paging.collect(networks.iter().flat_map(|(id, layout)| {
            view.keys(*id, after.filter(|after| after.network() == *id)).map(|key| {
                let key = key?;
                // Visitors are many, and the one key that makes them stands for them all.
                let is_listed = manages(caller, &key) && key.origin.is_none();
                Ok((key.id, is_listed.then(|| self.describe_key(key, layout.as_deref())).transpose()?))
            })
        }))
    }

    pub(crate) async fn key(&self, caller: &Caller, id: &str) -> Result<KeyInfo, Problem> {
        let key = self.managed_key(caller, id)?;
        let layout = self.tree.catalog().layout(key.id.network()).await?;
        self.describe_key(key, layout.as_deref())
    }

    pub(crate) async fn revoke_key(&self, caller: &Caller, id: &str) -> Result<(), Problem> {
        let id = self.managed_key(caller, id)?.id;
        self.replica.write(Command::RevokeKey { id }).await?;
        tracing::info!(key = %id, by = %caller.key, "revoked a key");
        Ok(())
    }

    fn managed_key(&self, caller: &Caller, id: &str) -> Result<Key, Problem> {
        caller.require(Role::Member, "managing keys")?;
        // The text is not quoted back, since it may be a secret given by mistake.
        let malformed = || Problem::from(Refusal::Missing("key")).with_hint("a key's id starts with `key_`");
        let id = KeyId::parse(id).ok_or_else(malformed)?;
        self.replica.view().key(id)?.filter(|key| manages(caller, key)).ok_or_else(|| Problem::not_found("key", id))
    }

    pub(super) fn scope_path(&self, scope: Scope, layout: Option<&Layout>) -> Result<Option<String>, Problem> {
        Ok(match scope {
            Scope::Cluster => Some(String::new()),
            Scope::Network(id) => self.replica.view().network(id)?.map(|network| network.name),
            Scope::Community(_, place) | Scope::Room(_, _, place) => layout.and_then(|layout| layout.path_of(place)),
        })
    }

    fn describe_key(&self, key: Key, layout: Option<&Layout>) -> Result<KeyInfo, Problem> {
        let view = self.replica.view();
        let scope = self.scope_path(key.grant.scope, layout)?;
        Ok(KeyInfo {
            id: key.id.to_string(),
            key: None,
            status: view.key_status(&key, now())?,
            name: key.name,
            role: key.grant.role,
            scope,
            audience: key.grant.audience,
            capabilities: key.grant.capabilities,
            entity: key.grant.entity,
            budget: key.budget,
            rate: key.rate,
            made_by: key.makers.last().map(KeyId::to_string),
            created_at: timestamp(key.created),
            expires: key.expires.map(timestamp),
        })
    }
}

fn already_made(earlier: Resource) -> Problem {
    let Resource::Key(id) = earlier else { return Refusal::KeyReused.into() };
    Problem::conflict("key_already_made", format!("this request already made {id}, whose secret is not stored"))
        .with_hint("if it was lost, revoke that key and make another")
}

/// Whether a network file could have exactly this id.
fn is_network_id(name: &str) -> bool {
    let file = serde_json::json!({ "network": name }).to_string();
    wardroom_space::load(file.as_bytes(), &wardroom_space::NoFiles).is_ok_and(|loaded| loaded.network.id == name)
}

fn check_labels(field: &str, labels: &[String]) -> Result<(), Problem> {
    if labels.len() > LABELS_MAX {
        return Err(Problem::invalid(format!("`{field}` may have at most {LABELS_MAX} entries")));
    }
    if labels.iter().any(|label| label.trim().is_empty() || label.len() > LABEL_BYTES_MAX) {
        return Err(Problem::invalid(format!("a name in `{field}` must be 1 to {LABEL_BYTES_MAX} bytes")));
    }
    Ok(())
}
