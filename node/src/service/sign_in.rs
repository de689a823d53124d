//! Signing in to the console: who a key is, and links that can be traded for a key once.
//!
//! A link is a key whose secret opens nothing. So a link that is left in a terminal or a browser's history is worthless
//! once it has been used, and soon after in any case.

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_raft::{ReplicaError, now};
use wardroom_state::{Command, Key, Once, Refusal, Role, Time};

use super::caller::{id_in, is_of, make_secret};
use super::{Caller, Problem, Service, timestamp};

const LINK_MS: u64 = 15 * 60 * 1000;
const SESSION_MS: u64 = 12 * 60 * 60 * 1000;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Me")]
pub(crate) struct MeInfo {
    id: String,
    name: Option<String>,
    role: Role,
    /// Empty for the operator, and none if its place has been removed.
    scope: Option<String>,
    audience: Vec<String>,
    capabilities: Option<Vec<String>>,
    entity: Option<String>,
    expires: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LinkRequest {}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SignInLink")]
pub(crate) struct LinkInfo {
    token: String,
    /// What follows a node's address, for a browser.
    path: String,
    expires: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SignInRequest {
    /// A link's token.
    token: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SignIn")]
pub(crate) struct SignInInfo {
    id: String,
    key: String,
    expires: Option<String>,
}

impl Service {
    pub(crate) async fn me(&self, caller: &Caller) -> Result<MeInfo, Problem> {
        let (key, grant) = (self.replica.view().key(caller.key)?, caller.grant.clone());
        let layout = self.tree.catalog().layout(grant.scope.network()).await?;
        Ok(MeInfo {
            id: caller.key.to_string(),
            expires: key.as_ref().and_then(|key| key.expires).map(timestamp),
            name: key.and_then(|key| key.name),
            role: grant.role,
            scope: self.scope_path(grant.scope, layout.as_deref())?,
            audience: grant.audience,
            capabilities: grant.capabilities,
            entity: grant.entity,
        })
    }

    pub(crate) async fn create_link(&self, caller: &Caller, once: Option<Once>) -> Result<LinkInfo, Problem> {
        caller.require(Role::Member, "making a sign-in link")?;
        self.refuse_repeat(once)?;
        let (token, key) = self.draft_key(caller, caller.grant.clone(), Some(Time(now().0 + SESSION_MS)))?;
        let until = Time(now().0 + LINK_MS).min(key.expires.unwrap_or(Time(u64::MAX)));
        let name = self.replica.view().key(caller.key)?.and_then(|maker| maker.name).or(Some("console".into()));
        self.commit_key(caller, &Key { name, unclaimed_until: Some(until), ..key }, once).await?;
        Ok(LinkInfo { path: format!("/#/sign-in/{token}"), token, expires: timestamp(until) })
    }

    pub(crate) async fn sign_in(&self, SignInRequest { token }: SignInRequest) -> Result<SignInInfo, Problem> {
        let spent = || {
            Problem::new(StatusCode::UNAUTHORIZED, "link_spent", "this link has been used, has expired or is not whole")
                .with_hint("`wardroom console` prints a new one")
        };
        let link = self.replica.read().await?.key(id_in(&token).ok_or_else(spent)?)?;
        let link = link.filter(|key| is_of(Some(&token), &key.hash) && key.unclaimed_until.is_some());
        let Key { id, expires, .. } = link.ok_or_else(spent)?;
        let (key, hash) = make_secret(id);
        match self.replica.write(Command::ClaimKey { id, hash: hash.into() }).await {
            Err(ReplicaError::Refused(Refusal::Missing(_))) => Err(spent()),
            claimed => Ok(claimed.map(|_| SignInInfo { id: id.to_string(), key, expires: expires.map(timestamp) })?),
        }
    }
}
