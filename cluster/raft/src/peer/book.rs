//! What this node knows of the others: where they are, and when it last heard from them.
//!
//! Time here is counted in this node's own heartbeats. So when this process is paused or starved, the others do not
//! seem to have fallen silent.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use wardroom_state::NodeId;

use super::{Hello, Rejection};
use crate::Member;
use crate::group::{Beat, Echo};

/// After this many silent heartbeats a node is taken for dead. It is about as long as an election.
pub(crate) const SILENT_BEATS_MAX: u64 = 12;
/// Within this many, a node has been heard just now.
const FRESH_BEATS: u64 = 3;
/// How long a member must be out of reach before that is logged, since most such spells are restarts.
const COMPLAIN_AFTER: u64 = 30;

pub(crate) struct Book {
    /// The addresses that the operator gave, by name.
    listed: BTreeMap<String, String>,
    beats: AtomicU64,
    pages: Mutex<HashMap<NodeId, Page>>,
    /// The address of a member of a cluster, not this one's, that called for a node of this name.
    missed_by: Mutex<Option<String>>,
}

#[derive(Clone, Default)]
pub(crate) struct Page {
    /// What the membership says.
    member: Option<Member>,
    /// Where it said that it is, and when.
    announced: Option<(String, u64)>,
    /// Where another node, or a seed's address, said that it is.
    hinted: Option<String>,
    boot: u64,
    /// Since when its first address has failed, and what was last logged of that.
    failing: Option<(u64, String)>,
    /// Since when its silence counts.
    watched: u64,
    /// Its last heartbeat, and when that came.
    pub(crate) beat: Option<(Beat, u64)>,
    /// How far its clock was behind this node's then, with the heartbeat's time on the way.
    pub(crate) clock_behind_ms: i64,
    /// Its answer to this node's last, and when that came.
    pub(crate) echo: Option<(Echo, u64)>,
    /// When it last had applied more than before.
    pub(crate) advanced: u64,
    /// Since when it has said that this node has a twin.
    twin: Option<u64>,
}

impl Page {
    /// When it was last heard both ways. A node that can only speak, or only listen, is of no use.
    fn heard(&self) -> Option<u64> {
        Some(self.beat.as_ref()?.1.min(self.echo.as_ref()?.1))
    }
}

impl Book {
    pub(super) fn new(listed: BTreeMap<String, String>) -> Self {
        Self { listed, beats: AtomicU64::new(0), pages: Mutex::default(), missed_by: Mutex::default() }
    }

    pub(crate) fn now(&self) -> u64 {
        self.beats.load(Ordering::Relaxed)
    }

    pub(crate) fn count_beat(&self) {
        self.beats.fetch_add(1, Ordering::Relaxed);
    }

    fn edit<T>(&self, node: NodeId, edit: impl FnOnce(&mut Page, u64) -> T) -> T {
        let now = self.now();
        edit(self.pages.lock().entry(node).or_insert_with(|| Page { watched: now, ..Page::default() }), now)
    }

    pub(crate) fn page(&self, node: NodeId) -> Page {
        self.pages.lock().get(&node).cloned().unwrap_or_else(|| Page { watched: self.now(), ..Page::default() })
    }

    pub(crate) fn enter(&self, node: NodeId, member: &Member) {
        self.edit(node, |page, _| page.member = Some(member.clone()));
    }

    pub(crate) fn hint(&self, node: NodeId, address: String) {
        self.edit(node, |page, _| page.hinted = Some(address));
    }

    pub(super) fn forget(&self, node: NodeId) {
        self.pages.lock().remove(&node);
    }

    pub(super) fn missed_by(&self, address: Option<String>) {
        *self.missed_by.lock() = address;
    }

    pub(crate) fn who_missed_us(&self) -> Option<String> {
        self.missed_by.lock().clone()
    }

    /// Where each node last said that it is.
    pub(crate) fn announcements(&self) -> Vec<(NodeId, String)> {
        self.pages.lock().iter().filter_map(|(&node, page)| Some((node, page.announced.clone()?.0))).collect()
    }

    /// Notes a caller from this cluster, unless another process is answering under the same identity.
    pub(super) fn greeted_by(&self, caller: &Hello) -> Result<(), Rejection> {
        self.edit(caller.id, |page, now| {
            if page.boot != caller.boot && page.beat.as_ref().is_some_and(|(_, at)| now <= at + FRESH_BEATS) {
                return Err(Rejection::Twin);
            }
            page.boot = caller.boot;
            page.announced = caller.member.address.clone().map(|address| (address, now));
            Ok(())
        })
    }

    /// A node's name, and the addresses to try for it, in order.
    pub(super) fn addresses(&self, node: NodeId) -> (String, Vec<String>) {
        let Page { member, announced, hinted, failing, .. } = self.page(node);
        let (name, stored) = member.map_or((format!("{node:016x}"), None), |member| (member.name, member.address));
        let mut addresses: Vec<_> = match self.listed.get(&name) {
            // A listed address gives way only to a node that has been calling from elsewhere well after it failed.
            Some(listed) => {
                let moved = announced.zip(failing).filter(|((_, at), (since, _))| *at >= since + SILENT_BEATS_MAX);
                [listed.clone()].into_iter().chain(moved.map(|((address, _), _)| address)).collect()
            }
            None => announced.map(|(address, _)| address).into_iter().chain(stored).chain(hinted).collect(),
        };
        let mut seen = std::collections::HashSet::new();
        addresses.retain(|address| seen.insert(address.clone()));
        (name, addresses)
    }

    /// Notes how dialling went; none if an address other than the first worked.
    pub(super) fn dialled(&self, node: NodeId, outcome: Option<Result<(), (&String, &io::Error)>>) {
        self.edit(node, |page, now| {
            let failure = outcome.and_then(Result::err);
            let is_twin = failure.is_some_and(|(_, error)| Rejection::of(error) == Some(&Rejection::Twin));
            page.twin = is_twin.then(|| page.twin.unwrap_or(now));
            if let Some(Ok(())) = outcome {
                page.failing = None;
            }
            let Some((address, error)) = failure else { return };
            let (since, logged) = page.failing.get_or_insert((now, String::new()));
            if now >= *since + COMPLAIN_AFTER && *logged != error.to_string() {
                *logged = error.to_string();
                let name = page.member.as_ref().map_or("a member", |member| &member.name);
                match Rejection::of(error) {
                    Some(rejection) => tracing::warn!("{name} at {address} {rejection}"),
                    None => tracing::warn!("cannot reach {name} at {address}: {error}"),
                }
            }
        });
    }

    /// Whether a member has said that this node has a twin, for longer than a restart could explain.
    pub(crate) fn has_twin(&self) -> bool {
        self.pages.lock().values().any(|page| page.twin.is_some_and(|since| self.now() > since + 2 * SILENT_BEATS_MAX))
    }

    /// Starts a node's silence from now.
    pub(crate) fn watch(&self, node: NodeId) {
        self.edit(node, |page, now| page.watched = now);
    }

    pub(crate) fn heard_beat(&self, node: NodeId, beat: Beat) {
        self.edit(node, |page, now| {
            if page.beat.as_ref().is_none_or(|(last, _)| last.applied != beat.applied) {
                page.advanced = now;
            }
            page.announced = beat.member.address.clone().map(|address| (address, now));
            page.clock_behind_ms = crate::now().0.wrapping_sub(beat.clock.0).cast_signed();
            page.beat = Some((beat, now));
        });
    }

    pub(crate) fn heard_echo(&self, node: NodeId, echo: Echo) {
        self.edit(node, |page, now| page.echo = Some((echo, now)));
    }

    /// Whether a node has been silent for long enough to be taken for dead.
    pub(crate) fn is_silent(&self, node: NodeId) -> bool {
        let page = self.page(node);
        self.now() >= page.heard().unwrap_or(0).max(page.watched) + SILENT_BEATS_MAX
    }

    /// Whether a node has really been heard, and not too long ago.
    pub(crate) fn is_heard(&self, node: NodeId) -> bool {
        self.page(node).heard().is_some_and(|at| self.now() < at + SILENT_BEATS_MAX)
    }

    pub(crate) fn is_fresh(&self, node: NodeId) -> bool {
        self.page(node).heard().is_some_and(|at| self.now() <= at + FRESH_BEATS)
    }
}
