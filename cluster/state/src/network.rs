//! Networks and their versions.
//!
//! The layout (areas, contexts, agents) is a blob that the state never opens. The proposer works a change out against
//! one version, and the change applies only if that is still the current one, so it is whole or not at all.

use serde::{Deserialize, Serialize};
use wardroom_space::Retention;

use crate::chore::Chore;
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{
    Blob, Ending, Event, KeyId, NetworkId, Once, Order, Outcome, PlaceNumber, Read, Refusal, Resource, RoomId,
};
use crate::{State, StoreError, Time, Version, VersionNote};

/// How many busy rooms a refusal names.
const BUSY_ROOMS_NAMED: usize = 10;

/// A network, as the state knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetworkRecord {
    /// Its identity.
    pub id: NetworkId,
    /// The first segment of its paths.
    pub name: String,
    /// How many times it has been changed.
    pub version: u64,
    /// Its current layout; none until a file is applied.
    pub layout: Option<Blob>,
    /// The first number that no community or room has had.
    pub next_place: PlaceNumber,
    /// Who made this version.
    pub applied_by: KeyId,
    /// When.
    pub applied_at: Time,
    /// Whether it has any schedule, so that only then is its layout read for them.
    pub has_schedules: bool,
    /// The host name that it claims.
    #[serde(default)]
    pub host: Option<String>,
    /// Its pop-up rooms, counted.
    #[serde(default)]
    pub pop_ups: crate::PopUps,
    /// How long it keeps finished work.
    pub(crate) retention: Retention,
    /// The version that set that.
    pub(crate) retention_since: u64,
}

/// A network's next version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NetworkChange {
    /// The network; a new one if the name is not in use.
    pub id: NetworkId,
    /// Its name.
    pub name: String,
    /// The version that this change was worked out from; zero for a new network.
    pub base_version: u64,
    /// The new layout, already uploaded.
    pub layout: Blob,
    /// The first number that the new layout leaves unused.
    pub next_place: PlaceNumber,
    /// The communities and rooms that the new layout no longer has.
    pub removed: Vec<PlaceNumber>,
    /// Whether their unfinished work may be cancelled.
    pub cancel: bool,
    /// The names of its webhooks.
    pub webhooks: Vec<String>,
    /// Whether any budget differs, so that tasks waiting for one should try again.
    pub budgets_changed: bool,
    /// How long it keeps finished work.
    pub retention: Retention,
    /// Whether it has any schedule.
    pub has_schedules: bool,
    /// The host name that it claims, which no other network may.
    #[serde(default)]
    pub host: Option<String>,
    /// Who asks.
    pub by: KeyId,
    /// What the history is to say of it.
    pub note: VersionNote,
    /// The request, if it must apply at most once.
    pub once: Option<Once>,
}

fn slot(id: NetworkId) -> Slot {
    Slot::of(id, Table::Network)
}

fn name_slot(name: &str) -> Slot {
    Slot::cluster(Table::NetworkNames).and_hash(name)
}

/// Stays for good after a removal, so that the id is never given out again.
fn retired_slot(id: NetworkId) -> Slot {
    Slot::cluster(Table::RetiredNetworks).and(id.0.to_be_bytes())
}

impl<S: Read> State<S> {
    /// A network by its id.
    pub fn network(&self, id: NetworkId) -> Result<Option<NetworkRecord>, StoreError> {
        self.get(slot(id))
    }

    /// A network by its name.
    pub fn network_named(&self, name: &str) -> Result<Option<NetworkRecord>, StoreError> {
        self.get(name_slot(name))?.map_or(Ok(None), |id| self.network(id))
    }

    /// The network that claims a host name.
    pub fn network_at(&self, host: &str) -> Result<Option<NetworkRecord>, StoreError> {
        Ok(self.networks()?.into_iter().find(|network| network.host.as_deref() == Some(host)))
    }

    /// Every network, by name.
    pub fn networks(&self) -> Result<Vec<NetworkRecord>, StoreError> {
        let mut networks = Vec::new();
        for id in self.records(&Slot::cluster(Table::NetworkNames), None, Order::Ascending) {
            networks.extend(self.network(id?)?);
        }
        networks.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(networks)
    }
}

impl Tx<'_> {
    pub(crate) fn reserve_network(&mut self, id: NetworkId, name: &str) -> Result<NetworkRecord, Fault> {
        match self.network_named(name)? {
            Some(network) if network.id == id => return Ok(network),
            Some(other) => return Err(Refusal::Outdated { current: other.version }.into()),
            None => {}
        }
        if id == NetworkId::CLUSTER || self.network(id)?.is_some() || self.get::<Time>(retired_slot(id))?.is_some() {
            return Err(Refusal::Taken("network").into());
        }
        let network = NetworkRecord {
            id,
            name: name.to_owned(),
            version: 0,
            layout: None,
            next_place: PlaceNumber::default(),
            applied_by: KeyId::ROOT,
            retention: Retention::default(),
            retention_since: 0,
            has_schedules: false,
            host: None,
            pop_ups: crate::PopUps::default(),
            applied_at: self.now,
        };
        self.put(name_slot(name), &id);
        self.save_network(&network);
        Ok(network)
    }

    pub(crate) fn apply_network(&mut self, change: NetworkChange) -> Result<Outcome, Fault> {
        let old = self.reserve_network(change.id, &change.name)?;
        if old.layout == Some(change.layout) {
            return Ok(Outcome::Done);
        }
        let number = old.version + 1;
        if let Some(earlier) = self.first_time(change.once, Resource::Version { number, is_new: true })? {
            return Ok(Outcome::Repeated(earlier));
        }
        if old.version != change.base_version {
            return Err(Refusal::Outdated { current: old.version }.into());
        }
        if !(old.next_place..PlaceNumber::FIRST_POP_UP).contains(&change.next_place)
            || change.layout.id.network() != old.id
        {
            return Err(Refusal::Invalid("the layout belongs to another network or reuses room numbers").into());
        }
        if let Some(host) = change.host.as_ref().filter(|_| change.host != old.host)
            && self.network_at(host)?.is_some()
        {
            return Err(
                Refusal::Clash { code: "host_taken", detail: format!("another network has the host {host}") }.into()
            );
        }
        self.adopt_blob(change.layout)?;
        let removed = change.removed.iter().map(|&number| RoomId { network: old.id, number });
        if !change.cancel {
            self.require_idle(removed.clone())?;
        }
        for room in removed {
            self.remove_room(room)?;
        }
        self.set_webhooks(old.id, &change.webhooks)?;
        if change.budgets_changed {
            self.chores.push_back(Chore::AllBudgets(old.id));
        }
        let version = Version { number, layout: change.layout, by: change.by, at: self.now, note: change.note };
        self.keep_version(old.id, &version)?;
        let mut new = NetworkRecord {
            version: number,
            layout: Some(change.layout),
            next_place: change.next_place,
            applied_by: change.by,
            has_schedules: change.has_schedules,
            host: change.host,
            applied_at: self.now,
            // Removing a pop-up room has changed the record.
            ..self.network(old.id)?.unwrap_or(old)
        };
        if new.retention != change.retention {
            (new.retention, new.retention_since) = (change.retention, new.version);
            self.start_retention(&new);
        }
        self.save_network(&new);
        self.events.push(Event::Networks);
        Ok(Outcome::Done)
    }

    pub(crate) fn remove_network(&mut self, id: NetworkId, cancel: bool) -> Result<Outcome, Fault> {
        let network = self.network(id)?.ok_or(Refusal::Missing("network"))?;
        let busy = self.busy_rooms(id)?;
        if !cancel {
            self.require_idle(busy.iter().copied())?;
        }
        // Only what agents hold needs stopping. The rest goes with the network's records.
        for room in busy {
            for run in self.running(room)? {
                self.end(run, Ending::cancelled("its network was removed"))?;
            }
        }
        let hosts = self.roster()?.into_iter().map(|host| Chore::ForgetRooms { node: host.member.id, network: id });
        self.chores.extend(hosts);
        self.delete(name_slot(&network.name));
        self.delete(slot(id));
        let now = self.now;
        self.put(retired_slot(id), &now);
        self.discard(Slot::network(id));
        self.events.push(Event::Networks);
        Ok(Outcome::Done)
    }

    pub(crate) fn save_network(&mut self, network: &NetworkRecord) {
        self.put(slot(network.id), network);
    }

    pub(crate) fn require_idle(&self, rooms: impl Iterator<Item = RoomId>) -> Result<(), Fault> {
        let mut busy = Vec::new();
        for room in rooms {
            if busy.len() < BUSY_ROOMS_NAMED && self.room(room)?.unfinished > 0 {
                busy.push(room.number);
            }
        }
        if busy.is_empty() { Ok(()) } else { Err(Refusal::UnfinishedWork { rooms: busy }.into()) }
    }
}
