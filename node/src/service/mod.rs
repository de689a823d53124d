//! What can be asked of a node, and who may ask it. Every protocol is an adapter over these calls.
//!
//! A request starts with [`Service::authenticate`], which passes the read barrier. All that it reads afterwards is
//! therefore at least as new as every write acknowledged before it came.

mod apply;
mod caller;
mod card;
mod chat;
mod checkup;
mod cluster;
mod codes;
mod communities;
mod conversations;
mod decisions;
mod events;
mod everyone;
mod following;
mod handovers;
mod journal;
mod keys;
mod knowledge;
mod listed;
mod listings;
mod live;
mod losses;
mod memories;
mod metrics;
mod modules;
mod networks;
mod overview;
mod page;
mod places;
mod pop_ups;
mod problem;
mod rates;
mod rehearsals;
mod relay;
mod rooms;
mod routing;
mod search;
mod sign_in;
mod tasks;
mod threads;
mod traces;
mod usage;
mod versions;
mod webhooks;
mod workflows;

use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wardroom_models::{ModelStore, TopicMatcher};
use wardroom_raft::Replica;
use wardroom_state::{Once, RequestRate, Resource};
use wardroom_telemetry::metrics::METRICS;
use wardroom_tools::Secrets;
use wardroom_tree::Tree;
pub(crate) use wardroom_tree::rfc3339 as timestamp;

pub(crate) use self::apply::{Applied, ApplyOptions};
pub(crate) use self::caller::{Caller, is_of, make_secret, secret_for};
pub(crate) use self::card::TaskInfo;
pub(crate) use self::chat::{Chat, ChatEvent, ChatReply, ChatRequest};
pub(crate) use self::checkup::{CLOCK_SKEW_MAX_MS, Checkup, Disk, Finding, KEEP_TIME, Served, Verdict};
pub(crate) use self::cluster::{ClusterInfo, ComparisonInfo};
pub(crate) use self::codes::CODES;
pub(crate) use self::communities::{CommunityFilter, CommunityInfo};
pub(crate) use self::conversations::{ConversationInfo, MessageInfo};
pub(crate) use self::decisions::{DecisionRequest, WaitInfo};
pub(crate) use self::events::{EventFilter, EventInfo};
pub(crate) use self::handovers::{ModeRequest, ReplyRequest, TransferRequest};
pub(crate) use self::journal::JournalEntry;
pub(crate) use self::keys::{KeyInfo, KeyRequest};
pub(crate) use self::knowledge::{DocumentInfo, DocumentRequest};
pub(crate) use self::listings::Listing;
pub(crate) use self::live::{AcceptedInfo, EntityFilter, EntityInfo, FixRequest, SignalsInfo, SignalsRequest};
pub(crate) use self::memories::{MemoryInfo, Whose};
pub(crate) use self::networks::NetworkInfo;
pub(crate) use self::overview::{ActivityInfo, MapInfo};
pub(crate) use self::page::{Page, Paging};
pub(crate) use self::pop_ups::{PopUpInfo, PopUpRequest};
pub(crate) use self::problem::Problem;
pub(crate) use self::rehearsals::{JudgementInfo, JudgementRequest};
pub(crate) use self::rooms::{RoomDetail, RoomInfo};
pub(crate) use self::routing::{Location, RouteInfo, Where};
pub(crate) use self::search::{SearchReply, SearchRequest};
pub(crate) use self::sign_in::{LinkInfo, LinkRequest, MeInfo, SignInInfo, SignInRequest};
pub(crate) use self::tasks::{TaskChange, TaskFilter, TaskRequest};
pub(crate) use self::threads::{Changed, Thread};
pub(crate) use self::traces::TraceInfo;
pub(crate) use self::usage::{MeterInfo, SpendingInfo, UsageFilter};
pub(crate) use self::versions::{RollbackRequest, VersionInfo};
pub(crate) use self::webhooks::WebhookInfo;
pub(crate) use self::workflows::{ScheduleInfo, WorkflowInfo};
use crate::telemetry::Telemetry;

/// What the process around a service gives it.
pub(crate) struct Site {
    pub(crate) data: PathBuf,
    pub(crate) store: ModelStore,
    pub(crate) secrets: Arc<dyn Secrets>,
    pub(crate) telemetry: Telemetry,
    /// The gateway keeps this up to date, if it speaks TLS.
    pub(crate) certificate: parking_lot::Mutex<Option<Served>>,
    pub(crate) root_key_hash: [u8; 32],
    /// Of the key that opens the metrics, and nothing else.
    pub(crate) metrics_key_hash: Option<[u8; 32]>,
    pub(crate) key_rate: Option<RequestRate>,
}

pub(crate) struct Service {
    pub(crate) site: Site,
    pub(crate) replica: Replica,
    pub(crate) tree: Tree,
    /// Set when the node begins to stop, so that long polls and streams of events end.
    pub(crate) stopping: CancellationToken,
    /// The turns that run here for other nodes, until those have their last event.
    pub(crate) hosted_turns: TaskTracker,
    topics: TopicMatcher,
    pub(crate) rates: rates::Rates,
    /// Held while a file is read and applied, which can take a large map's worth of memory.
    applying: tokio::sync::Mutex<()>,
    /// The same, while a map is written out.
    drawing: tokio::sync::Mutex<()>,
    webhook_faults: webhooks::Faults,
}

impl Service {
    pub(crate) fn new(replica: Replica, tree: Tree, topics: TopicMatcher, site: Site) -> Self {
        Self {
            replica,
            tree,
            stopping: CancellationToken::new(),
            hosted_turns: TaskTracker::new(),
            topics,
            rates: rates::Rates::new(site.key_rate),
            site,
            applying: tokio::sync::Mutex::default(),
            drawing: tokio::sync::Mutex::default(),
            webhook_faults: webhooks::Faults::default(),
        }
    }

    /// Begins to take what other nodes forward.
    pub(crate) fn answer_peers(self: &Arc<Self>) {
        let (service, runtime) = (Arc::downgrade(self), tokio::runtime::Handle::current());
        self.replica.answer(move |name, channel| match (service.upgrade(), name) {
            (Some(service), relay::SERVICE) => {
                drop(service.hosted_turns.clone().spawn_on(service.host_turn(channel), &runtime))
            }
            (Some(service), webhooks::SERVICE) => drop(runtime.spawn(service.tell_webhook_faults(channel))),
            (Some(service), live::SERVICE) => drop(runtime.spawn(service.host_live(channel))),
            (Some(service), live::RECORDING_SERVICE) => drop(runtime.spawn(service.tell_recording(channel))),
            (Some(service), traces::SERVICE) => drop(runtime.spawn(service.tell_trace(channel))),
            (Some(service), checkup::SERVICE) => drop(runtime.spawn(service.tell_checkup(channel))),
            _ => {}
        });
    }

    /// What an earlier request under this idempotency key made.
    fn earlier(&self, once: Option<Once>) -> Result<Option<Resource>, Problem> {
        let earlier = once.map(|once| self.replica.view().receipt(&once)).transpose()?.transpose()?.flatten();
        Ok(earlier.inspect(|_| METRICS.repeats.inc()))
    }
}

/// Runs work that grows with a map off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::internal)
}
