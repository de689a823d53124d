//! Who is asking.

use axum::http::StatusCode;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use wardroom_raft::{now, random};
use wardroom_space::{DEFAULT_AGENT, RoomIx};
use wardroom_state::{Grant, KeyId, KeyStatus, NetworkId, Role, Run, Scope};
use wardroom_telemetry::Span;
use wardroom_tree::{Layout, Viewer};

use super::{Problem, Service};

const USER_BYTES_MAX: usize = 256;

/// A valid key, and the end user that it acts for, if it named one.
#[derive(Clone)]
pub(crate) struct Caller {
    viewer: Viewer,
    /// The keys above this one.
    pub(crate) makers: Vec<KeyId>,
    /// Set for a visitor: the one origin whose pages may use the key.
    pub(crate) origin: Option<String>,
}

impl std::ops::Deref for Caller {
    type Target = Viewer;

    fn deref(&self) -> &Viewer {
        &self.viewer
    }
}

/// A new secret and its hash. It starts with the key's id, so that checking it is one look-up.
pub(crate) fn make_secret(id: KeyId) -> (String, [u8; 32]) {
    secret_for(format_args!("wr_{id}"))
}

/// A new secret that is this name, `_` and random letters, and its hash.
pub(crate) fn secret_for(name: impl std::fmt::Display) -> (String, [u8; 32]) {
    let secret = format!("{name}_{}", data_encoding::BASE32_DNSSEC.encode(&random::<30>()));
    let hash = Sha256::digest(&secret).into();
    (secret, hash)
}

pub(super) fn id_in(secret: &str) -> Option<KeyId> {
    KeyId::parse(secret.strip_prefix("wr_")?.rsplit_once('_')?.0)
}

pub(crate) fn is_of(secret: Option<&str>, hash: &[u8; 32]) -> bool {
    secret.is_some_and(|secret| hash.ct_eq(&Sha256::digest(secret)).into())
}

impl Service {
    /// Checks a key against the latest state. One that is tied to an entity is refused.
    pub(crate) async fn authenticate(&self, secret: Option<&str>) -> Result<Caller, Problem> {
        let caller = self.authenticate_any(secret).await?;
        match &caller.grant.entity {
            Some(_) => {
                Err(Problem::forbidden("a key that is tied to an entity only sends its positions and hears events"))
            }
            None => Ok(caller),
        }
    }

    /// The same, for the few routes that such a key may use.
    pub(crate) async fn authenticate_any(&self, secret: Option<&str>) -> Result<Caller, Problem> {
        let refuse = |detail| Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail);
        let secret = secret.ok_or_else(|| refuse("send a key, as `Authorization: Bearer KEY`"))?;
        let hash = Sha256::digest(secret);
        let matches = |stored: &[u8; 32]| bool::from(stored.ct_eq(&hash));
        let view = self.replica.read().await?;
        let id = id_in(secret);
        if matches(&self.site.root_key_hash) || (id.is_none() && self.replica.root_key_hashes().iter().any(matches)) {
            return Ok(Caller {
                viewer: Viewer { key: KeyId::ROOT, grant: Grant::ROOT, user: None },
                makers: Vec::new(),
                origin: None,
            });
        }
        let unknown = || refuse("this key is not known here; check that it is whole, and meant for this cluster");
        let id = id.ok_or_else(unknown)?;
        let key =
            view.key(id)?.filter(|key| matches(&key.hash) && key.unclaimed_until.is_none()).ok_or_else(unknown)?;
        match view.key_status(&key, now())? {
            KeyStatus::Active => {
                Span::note("wardroom.key", id.to_string());
                self.rates.admit(&view, &key)?;
                if key.origin.is_some() && !self.takes_visitors(id.network()).await? {
                    return Err(refuse("this network takes no visitors now"));
                }
                let viewer = Viewer { key: id, grant: key.grant, user: None };
                Ok(Caller { viewer, makers: key.makers, origin: key.origin })
            }
            KeyStatus::Expired => Err(refuse("this key, or the key that made it, has expired; ask for a new one")),
            KeyStatus::Revoked => Err(refuse("this key, or the key that made it, was revoked; ask for a new one")),
        }
    }

    /// Lets in an operator. This node's own root key needs no quorum, so that one can find out why there is none.
    pub(super) async fn admit_operator(&self, secret: Option<&str>, action: &str) -> Result<(), Problem> {
        match is_of(secret, &self.site.root_key_hash) {
            true => Ok(()),
            false => self.authenticate(secret).await?.require(Role::Operator, action),
        }
    }

    pub(super) fn is_metrics_key(&self, secret: Option<&str>) -> bool {
        self.site.metrics_key_hash.is_some_and(|hash| is_of(secret, &hash))
    }

    /// Whether a key that was valid still is.
    pub(super) fn still_valid(&self, caller: &Caller) -> Result<bool, Problem> {
        let view = self.replica.view();
        let status = view.key(caller.key)?.map(|key| view.key_status(&key, now())).transpose()?;
        Ok(caller.key == KeyId::ROOT || status == Some(KeyStatus::Active))
    }
}

impl Caller {
    /// Narrows the request to what one end user owns.
    pub(crate) fn acting_for(self, user: Option<String>) -> Result<Self, Problem> {
        match &user {
            Some(_) if self.grant.role == Role::Guest => {
                Err(Problem::forbidden("a guest's key is its own user, so leave `user` out"))
            }
            Some(user) if user.trim().is_empty() || user.len() > USER_BYTES_MAX => {
                Err(Problem::invalid(format!("`user` must be 1 to {USER_BYTES_MAX} bytes; leave it out for none")))
            }
            _ => Ok(Self { viewer: Viewer { user, ..self.viewer }, ..self }),
        }
    }

    pub(crate) fn require(&self, role: Role, action: &str) -> Result<(), Problem> {
        let needed = match role {
            _ if self.grant.role >= role => return Ok(()),
            Role::Guest | Role::Member => "a member's key or higher",
            Role::Admin => "an admin's or the operator's key",
            Role::Operator => "the operator's key",
        };
        Err(Problem::forbidden(format!("{action} needs {needed}")))
    }

    /// Whether any part of the network lies in the key's scope.
    pub(crate) fn reaches(&self, network: NetworkId) -> bool {
        self.grant.scope == Scope::Cluster || self.grant.scope.network() == network
    }

    /// Whether the key's scope holds this one, or lies in it.
    pub(super) fn overlaps(&self, scope: Scope) -> bool {
        self.grant.scope.covers(scope) || scope.covers(self.grant.scope)
    }

    /// Whether the key belongs to the organisation, and so may read what its servers said when they failed.
    pub(crate) fn is_staff(&self) -> bool {
        self.grant.role > Role::Guest
    }

    pub(super) fn may_ask(&self, layout: &Layout, room: RoomIx, agent: &str) -> bool {
        layout.atlas().is_open_to_guests(room, agent)
            || (self.is_staff() && layout.atlas().agent(room, agent).is_some())
    }

    /// Whether the key could itself have given a run to its agent.
    pub(super) fn may_ask_in(&self, layout: &Layout, run: &Run) -> bool {
        self.is_staff() || layout.find_room(run.room.number).is_some_and(|room| self.may_ask(layout, room, &run.agent))
    }

    /// What passes between a delegate and its maker is the organisation's business, even in a guest's name.
    pub(super) fn may_read_words_of(&self, run: &Run) -> bool {
        self.is_staff() || !run.is_delegate()
    }

    /// The agent that a request names, or the room's default.
    pub(super) fn agent(&self, layout: &Layout, room: RoomIx, name: Option<&str>) -> Result<String, Problem> {
        let name = name.unwrap_or(DEFAULT_AGENT);
        if self.may_ask(layout, room, name) {
            return Ok(name.to_owned());
        }
        let mut open = layout.atlas().agent_names(room);
        open.retain(|name| self.may_ask(layout, room, name));
        Err(Problem::not_found("agent", name).with_hint(format!("this room has: {}", open.join(", "))))
    }
}
