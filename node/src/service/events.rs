//! A network's feed, as far as the caller may see it.

use std::sync::Arc;

use futures::{Stream, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use wardroom_raft::View;
use wardroom_space::{Level, event_types, is_of_type};
use wardroom_state::{Event, FeedEvent, Happening, NetworkId, Owner, RunState, StoreError};
use wardroom_tree::Layout;

use super::card::outcome;
use super::handovers::{HandoverInfo, describe_handover};
use super::live::{self, LiveInfo};
use super::places::Extent;
use super::{Caller, MessageInfo, Page, Paging, Problem, Service, timestamp};

/// How many events a stream reads at a time.
const STREAM_BATCH: usize = 100;

pub(crate) struct EventFilter {
    pub(crate) network: String,
    pub(crate) room: Option<String>,
    /// Separated by commas; each whole, or as `task.*`.
    pub(crate) types: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Event")]
pub(crate) struct EventInfo {
    pub(crate) id: u64,
    pub(crate) r#type: &'static str,
    room: String,
    time: String,
    user: Option<String>,
    conversation_id: Option<String>,
    #[serde(flatten)]
    subject: Subject,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Subject {
    Ending { task_id: String, result: Value, error: Option<String> },
    Task { task_id: String, live_agent: Option<String> },
    Message { message: Option<MessageInfo> },
    Handover { handover: Option<HandoverInfo> },
    Live(LiveInfo),
    Module(serde_json::Map<String, Value>),
}

pub(super) fn type_of(event: &FeedEvent) -> &'static str {
    match event.what {
        Happening::TaskCreated(_) => "task.created",
        Happening::TaskWaiting(_) => "task.waiting",
        Happening::TaskDone(_) => "task.done",
        Happening::TaskFailed(_) => "task.failed",
        Happening::TaskCancelled(_) => "task.cancelled",
        Happening::MessageCreated { .. } => "message.created",
        Happening::Transferred { .. } => "conversation.transferred",
        Happening::StaffCalled { .. } => "conversation.staff_called",
        Happening::AnswererChanged { .. } => "conversation.mode_changed",
        Happening::Live { ref news, .. } => live::type_of(news),
        Happening::Module { ref kind, .. } => event_types().find(|known| known == kind).unwrap_or("unknown"),
    }
}

/// An event, with the words that it refers to where those still stand.
pub(super) fn describe_event(
    view: &View,
    layout: &Layout,
    event: &FeedEvent,
    for_staff: bool,
) -> Result<EventInfo, StoreError> {
    let standing = || Ok::<_, StoreError>(event.conversation.map(|id| view.conversation(id)).transpose()?.flatten());
    let ended = |task, state| {
        let run = view.run(task)?.filter(|run| run.state == state && (for_staff || !run.is_delegate()));
        let (result, error) = outcome(run.map(|run| view.ending(&run)).transpose()?.flatten(), for_staff);
        Ok::<_, StoreError>(Subject::Ending { task_id: task.to_string(), result, error })
    };
    let subject = match event.what {
        Happening::TaskCreated(task) | Happening::TaskWaiting(task) => {
            let live_agent = if let Owner::Live(name) = &event.owner { Some(name.clone()) } else { None };
            Subject::Task { task_id: task.to_string(), live_agent }
        }
        Happening::TaskDone(task) => ended(task, RunState::Done)?,
        Happening::TaskFailed(task) => ended(task, RunState::Failed)?,
        Happening::TaskCancelled(task) => ended(task, RunState::Cancelled)?,
        Happening::MessageCreated { position } => {
            let message = standing()?.map(|it| view.message(it.id, position)).transpose()?.flatten();
            Subject::Message { message: message.map(MessageInfo::from) }
        }
        Happening::Live { ref news, .. } => Subject::Live(LiveInfo::new(&event.owner, news)),
        Happening::Module { ref fields, .. } => Subject::Module(wardroom_tree::modules::expand(view, fields.clone())?),
        Happening::Transferred { number }
        | Happening::StaffCalled { number }
        | Happening::AnswererChanged { number } => {
            let handover = standing()?.map(|it| view.handover(it.id, number)).transpose()?.flatten();
            Subject::Handover { handover: handover.map(|handover| describe_handover(handover, for_staff)) }
        }
    };
    Ok(EventInfo {
        id: event.id,
        r#type: type_of(event),
        room: layout.path_of(event.room.number).unwrap_or_else(|| event.path.clone()),
        time: timestamp(event.at),
        user: event.owner.user().map(str::to_owned),
        conversation_id: event.conversation.map(|id| id.to_string()),
        subject,
    })
}

/// The next events, and the id that a reader has reached after them, which passes over any that were deleted.
pub(super) fn read_feed(
    view: &View,
    network: NetworkId,
    after: u64,
    most: usize,
) -> Result<(Vec<FeedEvent>, u64), StoreError> {
    let events = view.feed(network, after).take(most).collect::<Result<Vec<_>, _>>()?;
    let reached = events.get(most - 1).map_or(view.last_event(network)?.max(after), |last| last.id);
    Ok((events, reached))
}

impl EventFilter {
    fn patterns(&self) -> impl Iterator<Item = &str> {
        self.types.iter().flat_map(|types| types.split(',')).map(str::trim)
    }

    fn show(
        &self,
        view: &View,
        (layout, target): &(Arc<Layout>, Level),
        caller: &Caller,
        event: &FeedEvent,
    ) -> Result<Option<EventInfo>, Problem> {
        let wanted = self.types.is_none() || self.patterns().any(|pattern| is_of_type(type_of(event), pattern));
        let sees = || target.holds(layout, event.room) && caller.may_see(layout, event.room, &event.owner, event.key);
        if !wanted || !live::hears(view, layout, *target, caller, event)?.unwrap_or_else(sees) {
            return Ok(None);
        }
        let mut shown = describe_event(view, layout, event, caller.is_staff())?;
        if let (Subject::Live(info), Some(own)) = (&mut shown.subject, &caller.grant.entity) {
            info.for_entity(own);
        }
        Ok(Some(shown))
    }
}

impl Service {
    /// The network, and the id of the event that the caller has last seen.
    async fn feed_start(
        &self,
        caller: &Caller,
        filter: &EventFilter,
        paging: &Paging,
    ) -> Result<((Arc<Layout>, Level), u64), Problem> {
        let types: Vec<_> = event_types().collect();
        if let Some(unknown) = filter.patterns().find(|pattern| !types.iter().any(|kind| is_of_type(kind, pattern))) {
            return Err(Problem::invalid(format!("there is no event type `{unknown}`; they are {}", types.join(", "))));
        }
        let place = self.target_in(caller, &filter.network, filter.room.as_deref()).await?;
        let after = match paging.cursor.as_deref() {
            None => 0,
            Some("latest") => self.replica.view().last_event(place.0.id())?,
            Some(id) => id.parse().map_err(|_| Problem::invalid("`after` must be an event's id, or `latest`"))?,
        };
        Ok((place, after))
    }

    pub(crate) async fn events(
        &self,
        caller: &Caller,
        filter: &EventFilter,
        paging: &Paging,
    ) -> Result<Page<EventInfo>, Problem> {
        let (place, after) = self.feed_start(caller, filter, paging).await?;
        let view = self.replica.view();
        paging.collect(view.feed(place.0.id(), after).map(|event| {
            let event = event?;
            Ok((event.id, filter.show(&view, &place, caller, &event)?))
        }))
    }

    /// Events as they come. It reads at its reader's pace, and ends with the node or with the caller's right to read.
    pub(crate) async fn follow_events(
        self: Arc<Self>,
        caller: Caller,
        filter: EventFilter,
        paging: &Paging,
    ) -> Result<impl Stream<Item = Result<EventInfo, Problem>> + use<>, Problem> {
        let ((layout, _), after) = self.feed_start(&caller, &filter, paging).await?;
        let (network, reader) = (layout.id(), Arc::new((self, caller, filter)));
        let batches = stream::try_unfold(after, move |after| {
            let reader = Arc::clone(&reader);
            async move { reader.0.next_events(&reader.1, &reader.2, network, after).await }
        });
        Ok(batches.map_ok(|batch: Vec<EventInfo>| stream::iter(batch.into_iter().map(Ok))).try_flatten())
    }

    async fn next_events(
        &self,
        caller: &Caller,
        filter: &EventFilter,
        network: NetworkId,
        after: u64,
    ) -> Result<Option<(Vec<EventInfo>, u64)>, Problem> {
        tokio::select! {
            biased;
            () = self.stopping.cancelled() => return Ok(None),
            // The reader had better go to a node that still hears of events.
            error = self.replica.adrift() => return Err(error.into()),
            came = self.await_event(network, after) => came?,
        }
        if !self.still_valid(caller)? {
            return Err(wardroom_state::Refusal::KeyRevoked.into());
        }
        let place = self.target_in(caller, &filter.network, filter.room.as_deref()).await?;
        if place.0.id() != network {
            return Err(Problem::not_found("network", &filter.network));
        }
        let (view, mut batch) = (self.replica.view(), Vec::new());
        let (events, last) = read_feed(&view, network, after, STREAM_BATCH)?;
        for event in events {
            batch.extend(filter.show(&view, &place, caller, &event)?);
        }
        Ok(Some((batch, last)))
    }

    /// Waits until the network has an event after this one, or until any network is applied or removed.
    pub(super) async fn await_event(&self, network: NetworkId, after: u64) -> Result<(), StoreError> {
        let (mut feed, mut networks) = (self.replica.watch(Event::Feed(network)), self.replica.watch(Event::Networks));
        // Someone who is far behind must not keep a thread to themselves.
        tokio::task::yield_now().await;
        if self.replica.view().last_event(network)? <= after {
            tokio::select! {
                () = feed.changed() => {}
                () = networks.changed() => {}
            }
        }
        Ok(())
    }
}
