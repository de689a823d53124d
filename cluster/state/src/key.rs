//! API keys: what each may do, and the rule that none is stronger than its maker.
//!
//! Only a hash of the secret is stored. A key lists the keys above it and is valid only while they all are, so one
//! write revokes a whole family.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_space::Budget;

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{KeyId, NetworkId, Once, Order, Outcome, PlaceNumber, Read, Refusal, Resource, State, StoreError, Time};

/// Each request reads its key's whole line of makers, so the line is kept short.
const MAKERS_MAX: usize = 8;

/// What kind of thing a key may do. Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Routes and chats, and sees only its own conversations.
    Guest,
    /// Sees the work in its rooms, and makes keys.
    Member,
    /// Manages one network's file and keys.
    Admin,
    /// Manages the cluster.
    Operator,
}

/// Where a key may act. It names places by id, so it follows a rename and does not pass to a namesake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Every network.
    Cluster,
    /// One network.
    Network(NetworkId),
    /// One community.
    Community(NetworkId, PlaceNumber),
    /// One room, after its community.
    Room(NetworkId, PlaceNumber, PlaceNumber),
}

impl Scope {
    /// The network that the scope lies in; [`NetworkId::CLUSTER`] for the cluster.
    pub fn network(self) -> NetworkId {
        match self {
            Self::Cluster => NetworkId::CLUSTER,
            Self::Network(network) | Self::Community(network, _) | Self::Room(network, ..) => network,
        }
    }

    /// Whether all of `other` lies within this scope.
    pub fn covers(self, other: Self) -> bool {
        match (self, other) {
            (Self::Cluster, _) => true,
            (Self::Network(network), _) => other.network() == network,
            (Self::Community(..), Self::Room(network, community, _)) => self == Self::Community(network, community),
            _ => self == other,
        }
    }
}

/// What a key may do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// What kind of thing.
    pub role: Role,
    /// Where.
    pub scope: Scope,
    /// The audiences that it is in.
    pub audience: Vec<String>,
    /// A ceiling on the capabilities of agents that work for it, if any.
    pub capabilities: Option<Vec<String>>,
    /// The entity that it is tied to. Such a key sends that one's positions and hears what is near it, and no more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entity: Option<String>,
}

impl Grant {
    /// The root key's grant.
    pub const ROOT: Self =
        Self { role: Role::Operator, scope: Scope::Cluster, audience: Vec::new(), capabilities: None, entity: None };

    /// Whether the key may enter a room that is at `room` and admits `audience`.
    pub fn may_enter(&self, room: Scope, audience: &[String]) -> bool {
        self.scope.covers(room) && (audience.is_empty() || audience.iter().any(|name| self.is_in(name)))
    }

    /// Whether the key's ceiling admits any of these capabilities.
    pub fn allows(&self, any_of: &[String]) -> bool {
        self.capabilities.as_ref().is_none_or(|ceiling| any_of.iter().any(|name| ceiling.contains(name)))
    }

    /// Whether the key's ceiling admits all that `other`'s does.
    pub fn allows_all_of(&self, other: &Self) -> bool {
        let within = |ceiling: &Vec<String>| {
            other.capabilities.as_ref().is_some_and(|its| its.iter().all(|name| ceiling.contains(name)))
        };
        self.capabilities.as_ref().is_none_or(within)
    }

    /// Whether the key is in this audience.
    pub fn is_in(&self, audience: &String) -> bool {
        self.role == Role::Operator || self.audience.contains(audience)
    }

    /// The first way in which `other` allows more than this grant does.
    fn exceeded_by(&self, other: &Self) -> Option<String> {
        if self.role < Role::Member || self.entity.is_some() {
            return Some("a guest or an entity makes no keys".into());
        }
        if other.role > self.role {
            return Some("its role is higher".into());
        }
        if !self.scope.covers(other.scope) {
            return Some("its scope is wider".into());
        }
        if let Some(name) = other.audience.iter().find(|name| !self.is_in(name)) {
            return Some(format!("the maker is not in the audience `{name}`"));
        }
        let ceiling = self.capabilities.as_ref()?;
        let Some(asked) = &other.capabilities else { return Some("its capabilities have no ceiling".into()) };
        asked.iter().find(|name| !ceiling.contains(name)).map(|name| format!("the maker lacks the capability `{name}`"))
    }
}

/// An API key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    /// Its id, in the network of its scope.
    pub id: KeyId,
    /// The SHA-256 of its secret.
    #[serde(with = "serde_bytes")]
    pub hash: [u8; 32],
    /// A label for people.
    pub name: Option<String>,
    /// What it may do.
    pub grant: Grant,
    /// What it, and every key below it, may spend.
    pub budget: Option<Budget>,
    /// How often it, and every key below it, may ask.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<RequestRate>,
    /// The keys above it, its own maker last. The root key is left out.
    pub makers: Vec<KeyId>,
    /// When it was made.
    pub created: Time,
    /// When it stops working.
    pub expires: Option<Time>,
    /// When it was revoked.
    pub revoked: Option<Time>,
    /// Set while its secret is a sign-in link, which opens nothing and can be traded for the real one until then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unclaimed_until: Option<Time>,
    /// Set if it is a visitor's session: the one origin whose pages may use it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
}

/// The most requests in a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestRate {
    /// How many.
    pub requests: std::num::NonZeroU32,
    /// In what time.
    pub per: Period,
}

/// A rate's period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say all")]
pub enum Period {
    Second,
    Minute,
    Hour,
}

/// Whether a key works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeyStatus {
    /// It does.
    Active,
    /// Its time, or a maker's, has passed.
    Expired,
    /// It or a maker was revoked, or its network removed.
    Revoked,
}

pub(crate) fn slot(id: KeyId) -> Slot {
    Slot::of(id.network(), Table::Keys).and(id.0)
}

impl<S: Read> State<S> {
    /// A key by its id.
    pub fn key(&self, id: KeyId) -> Result<Option<Key>, StoreError> {
        self.get(slot(id))
    }

    /// A network's keys, oldest first.
    pub fn keys(
        &self,
        network: NetworkId,
        after: Option<KeyId>,
    ) -> impl Iterator<Item = Result<Key, StoreError>> + use<'_, S> {
        self.records(&Slot::of(network, Table::Keys), after.as_ref().map(|id| &id.0[..]), Order::Ascending)
    }

    /// Whether a key works at `now`.
    pub fn key_status(&self, key: &Key, now: Time) -> Result<KeyStatus, StoreError> {
        let own = |key: &Key| match (key.revoked, key.expires.into_iter().chain(key.unclaimed_until).min()) {
            (Some(_), _) => KeyStatus::Revoked,
            (None, Some(expires)) if expires <= now => KeyStatus::Expired,
            _ => KeyStatus::Active,
        };
        if key.grant.scope != Scope::Cluster && self.network(key.id.network())?.is_none() {
            return Ok(KeyStatus::Revoked);
        }
        let mut status = own(key);
        for &maker in &key.makers {
            status = status.max(self.key(maker)?.map_or(KeyStatus::Revoked, |maker| own(&maker)));
        }
        Ok(status)
    }

    /// What work that this key started may still do; none once it is revoked. Its expiry does not stop that work.
    pub fn standing(&self, id: KeyId) -> Result<Option<Grant>, StoreError> {
        if id == KeyId::ROOT {
            return Ok(Some(Grant::ROOT));
        }
        let Some(key) = self.key(id)? else { return Ok(None) };
        Ok((self.key_status(&key, Time::default())? != KeyStatus::Revoked).then_some(key.grant))
    }
}

impl Tx<'_> {
    pub(crate) fn create_key(&mut self, key: Key, once: Option<Once>) -> Result<Outcome, Fault> {
        if let Some(earlier) = self.first_time(once, Resource::Key(key.id))? {
            return Ok(Outcome::Repeated(earlier));
        }
        if key.id == KeyId::ROOT || self.key(key.id)?.is_some() {
            return Err(Refusal::Taken("key").into());
        }
        let scope = key.grant.scope;
        if (key.grant.role == Role::Operator) != (scope == Scope::Cluster) || key.id.network() != scope.network() {
            return Err(Refusal::Invalid("an operator's key has no scope, and every other key needs one").into());
        }
        if scope != Scope::Cluster && self.network(scope.network())?.is_none() {
            return Err(Refusal::Missing("network").into());
        }
        if key.makers.len() > MAKERS_MAX {
            return Err(Refusal::Invalid("this key's line of makers is too long; make it with a key higher up").into());
        }
        if let Some((&id, above)) = key.makers.split_last() {
            let maker = self.key(id)?.filter(|maker| maker.makers == above).ok_or(Refusal::Missing("maker"))?;
            if self.key_status(&maker, self.now)? != KeyStatus::Active {
                return Err(Refusal::Stronger("the maker is revoked or has expired".into()).into());
            }
            if let Some(excess) = maker.grant.exceeded_by(&key.grant) {
                return Err(Refusal::Stronger(excess).into());
            }
        }
        self.put(slot(key.id), &key);
        Ok(Outcome::Done)
    }

    /// The proposer has checked the link's secret. Of several who did, the first gets the key.
    pub(crate) fn claim_key(&mut self, id: KeyId, hash: [u8; 32]) -> Result<Outcome, Fault> {
        let key = self.key(id)?.filter(|key| key.unclaimed_until.is_some()).ok_or(Refusal::Missing("link"))?;
        if self.key_status(&key, self.now)? != KeyStatus::Active {
            return Err(Refusal::Missing("link").into());
        }
        self.put(slot(id), &Key { hash, unclaimed_until: None, ..key });
        Ok(Outcome::Done)
    }

    pub(crate) fn revoke_key(&mut self, id: KeyId) -> Result<Outcome, Fault> {
        let mut key = self.key(id)?.ok_or(Refusal::Missing("key"))?;
        key.revoked.get_or_insert(self.now);
        self.put(slot(id), &key);
        Ok(Outcome::Done)
    }
}
