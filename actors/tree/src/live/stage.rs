//! One network's loop: it takes requests, ticks what is due, times out the silent and commits what follows.
//!
//! Each of those is done a few milliseconds at a time, and none of them awaits anything, so none holds up the others.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;
use wardroom_live::Memory;
use wardroom_raft::{ReplicaError, now};
use wardroom_state::{Command, Event, LiveChange, Mark, NetworkId, Outcome, PlaceNumber, Refusal, StoreError, Time};
use wardroom_telemetry::metrics::METRICS;

use super::brain::Brains;
use super::cast::{Cast, World};
use super::outbox::Outbox;
use super::recorder::Recorder;
use super::tracker::Tracker;
use super::{Call, LiveReply, LiveRequest};
use crate::Layout;
use crate::tree::Context;

const SLICE: Duration = Duration::from_millis(4);
const TIME_OUTS_AT_ONCE: usize = 2000;
/// How often the recording is written out, and memories that no longer matter are dropped.
const CHORES_MS: u64 = 1000;
const PRUNE_MS: u64 = 60_000;

/// The time of day as it was at the start, and the steady clock since. So ticks do not jump when a clock is set.
#[derive(Clone, Copy)]
struct Clock(u64, Instant);

impl Clock {
    fn now(self) -> u64 {
        self.0 + self.1.elapsed().as_millis() as u64
    }

    fn instant(self, at: u64) -> Instant {
        self.1 + Duration::from_millis(at.saturating_sub(self.0))
    }
}

struct Stage<'a> {
    context: &'a Arc<Context>,
    epoch: u64,
    clock: Clock,
    world: World,
    /// The live agents of each room that has someone in it.
    casts: HashMap<PlaceNumber, Cast>,
    /// When each is next due. An entry that its cast does not agree with is passed over.
    due: BinaryHeap<Reverse<(u64, PlaceNumber)>>,
    /// What the agents of empty rooms remember.
    memories: HashMap<PlaceNumber, HashMap<Arc<str>, Memory>>,
    chores_at: u64,
    pruned_at: u64,
    busy_at: u64,
    /// This stage's part of the node's counts of entities and of agents.
    counted: [i64; 2],
}

/// Returns without an error once the stage is idle, or the node is stopping.
pub(super) async fn run(
    context: &Arc<Context>,
    network: NetworkId,
    calls: &mut mpsc::Receiver<Call>,
) -> Result<(), ReplicaError> {
    let wanted =
        |event: &Event| matches!(event, Event::Stage(_) | Event::Signals(_) | Event::Networks | Event::Replaced);
    let (events, mut stage) = (context.replica.subscribe(wanted), Stage::open(context, network).await?);
    // A large map takes a while to read, and the ticks go on under the old one meanwhile.
    let mut loading = None;
    loop {
        stage.settle();
        let wake = stage.clock.instant(stage.next_wake());
        tokio::select! {
            committed = stage.world.outbox.commit() => committed?.into_iter().for_each(|room| stage.forget_signals(room)),
            Some(call) = calls.recv(), if !stage.world.outbox.is_full() => stage.answer(call)?,
            () = tokio::time::sleep_until(wake) => stage.tick()?,
            events = events.take() => if stage.hear(&events)? {
                loading = Some(Box::pin(context.catalog.layout(network)));
            },
            Some(layout) = async { Some(loading.as_mut()?.await) } => {
                loading = None;
                stage.adopt(layout?.ok_or(Refusal::RoomRemoved)?);
            }
            () = context.draining.cancelled() => break,
        }
        if stage.clock.now() > stage.busy_at + context.limits.room_idle.as_millis() as u64 {
            break;
        }
        tokio::task::yield_now().await;
    }
    calls.close();
    stage.settle();
    while !stage.world.outbox.is_empty() {
        stage.world.outbox.commit().await?;
    }
    drop(stage.write_out().await);
    Ok(())
}

impl<'a> Stage<'a> {
    /// Claims the stage, which fences every earlier one, and then reads what those left.
    async fn open(context: &'a Arc<Context>, network: NetworkId) -> Result<Self, ReplicaError> {
        let (replica, room) = (&context.replica, network.stage());
        let Outcome::Claimed(epoch) = replica.write(Command::ClaimRoom { room, node: replica.id() }).await? else {
            return Err(Refusal::Moved.into());
        };
        let layout = context.catalog.layout(network).await?.ok_or(Refusal::RoomRemoved)?;
        let (view, clock, map) = (replica.view(), Clock(now().0, Instant::now()), Arc::clone(&layout));
        let read = tokio::task::spawn_blocking(move || {
            let visits = view.presences(network).collect::<Result<_, _>>()?;
            let marks = view.marks(network, Time(clock.0)).collect::<Result<Vec<_>, _>>()?;
            Ok::<_, StoreError>((Tracker::new(map, visits, clock.now()), marks))
        });
        let (tracker, mut marks) = read.await.map_err(|error| ReplicaError::Unavailable(error.to_string()))??;
        let mut memories = HashMap::<_, HashMap<_, Memory>>::new();
        marks.sort_by_key(|mark| mark.at);
        for Mark { room, agent, intent, entity, at } in marks {
            memories.entry(room).or_default().entry(agent.into()).or_default().note(&intent, entity.as_deref(), at.0);
        }
        let world = World {
            outbox: Outbox::new(replica.clone(), network, epoch),
            brains: Brains::new(Arc::clone(context), epoch),
            recorder: Recorder::new(context.stages.folder(network), context.limits.recording_bytes),
            replica: replica.clone(),
            layout,
            tracker,
        };
        let ((casts, due), now) = (Default::default(), clock.now());
        let (chores_at, pruned_at, busy_at) = (now, now, now);
        Ok(Self { context, epoch, clock, world, casts, due, memories, chores_at, pruned_at, busy_at, counted: [0; 2] })
    }

    /// Follows up on whatever the tracker has just done.
    fn settle(&mut self) {
        let World { tracker, outbox, .. } = &mut self.world;
        tracker.sightings().for_each(|sighting| outbox.push(LiveChange::Sighting(sighting)));
        tracker.woken().into_iter().for_each(|room| self.cast(room, None));
    }

    fn next_wake(&self) -> u64 {
        let tick = self.due.peek().map(|Reverse((at, _))| *at);
        tick.into_iter().chain(self.world.tracker.next_work()).fold(self.chores_at, u64::min)
    }

    /// Gives a room the agents that the layout has for it, in place of an `earlier` cast.
    fn cast(&mut self, number: PlaceNumber, earlier: Option<Cast>) {
        if self.casts.contains_key(&number) {
            return;
        }
        let memories = self.memories.entry(number).or_default();
        let cast = Cast::new(&mut self.world, number, earlier, memories, self.clock.now());
        if memories.is_empty() {
            self.memories.remove(&number);
        }
        if let Some(cast) = cast {
            self.due.push(Reverse((cast.due(), number)));
            self.casts.insert(number, cast);
        }
    }

    fn adopt(&mut self, layout: Arc<Layout>) {
        if layout.revision() <= self.world.layout.revision() {
            return;
        }
        if layout.version() != self.world.layout.version() {
            self.world.brains.forget();
        }
        self.world.tracker.redraw(Arc::clone(&layout));
        self.world.layout = layout;
        self.due.clear();
        std::mem::take(&mut self.casts).into_iter().for_each(|(number, cast)| self.cast(number, Some(cast)));
        Vec::from_iter(self.world.tracker.occupied()).into_iter().for_each(|room| self.cast(room, None));
    }

    /// Returns whether the layout may have changed.
    fn hear(&mut self, events: &HashSet<Event>) -> Result<bool, ReplicaError> {
        let network = self.world.layout.id();
        if self.context.epoch(network.stage())? != Some(self.epoch) {
            return Err(Refusal::Moved.into());
        }
        for event in events {
            match *event {
                Event::Signals(place) if place.network != network => {}
                Event::Signals(place) if self.world.layout.find_room(place.number).is_some() => {
                    self.forget_signals(place.number);
                }
                Event::Signals(_) | Event::Replaced => self.casts.values_mut().for_each(Cast::forget_signals),
                _ => {}
            }
        }
        Ok(events.contains(&Event::Networks) || events.contains(&Event::Replaced))
    }

    fn forget_signals(&mut self, room: PlaceNumber) {
        self.casts.get_mut(&room).into_iter().for_each(Cast::forget_signals);
    }

    fn answer(&mut self, Call { layout, grant, request, reply }: Call) -> Result<(), StoreError> {
        self.adopt(layout);
        let (now, tracker) = (self.clock.now(), &mut self.world.tracker);
        self.busy_at = now;
        let accepted = match request {
            Some(LiveRequest::Fixes(fixes)) => {
                if let Err(refusal) = tracker.admit(&fixes) {
                    drop(reply.send(Err(refusal)));
                    return Ok(());
                }
                let (view, mut accepted) = (self.world.replica.view(), 0);
                for fix in fixes.iter() {
                    // One that has been forgotten here must not live its last visits again.
                    let is_repeat = match fix.time_us.filter(|_| !tracker.entities.contains_key(&*fix.entity)) {
                        Some(us) => view.last_seen(self.world.layout.id(), &fix.entity)? >= Some(Time(us / 1000)),
                        None => false,
                    };
                    accepted += usize::from(!is_repeat && tracker.take(fix, &grant, now));
                }
                METRICS.fixes.with_label_values(&["accepted"]).inc_by(accepted as u64);
                METRICS.fixes.with_label_values(&["dropped"]).inc_by((fixes.len() - accepted) as u64);
                accepted
            }
            Some(LiveRequest::Forget(entity)) => {
                let left = self.world.replica.view().last_seen(self.world.layout.id(), &entity)?;
                tracker.forget(&entity, &grant, left.is_some()).into()
            }
            Some(LiveRequest::Census(census)) => {
                let seen = census.take(&self.world.layout, &grant, tracker, self.casts.values(), Time(now));
                drop(reply.send(Ok(LiveReply { accepted: 0, seen })));
                return Ok(());
            }
            None => {
                let written = self.write_out();
                tokio::spawn(async move { written.await.map(|()| reply.send(Ok(LiveReply::default())).is_ok()) });
                return Ok(());
            }
        };
        self.settle();
        self.world.outbox.answer((reply, LiveReply { accepted, seen: Vec::new() }));
        Ok(())
    }

    /// Has all that is recorded so far written to its file.
    fn write_out(&mut self) -> tokio::sync::oneshot::Receiver<()> {
        self.casts.values_mut().for_each(|cast| cast.flush(&mut self.world.recorder));
        self.world.recorder.flush()
    }

    fn tick(&mut self) -> Result<(), StoreError> {
        let (began, now) = (Instant::now(), self.clock.now());
        self.world.tracker.time_out(now, TIME_OUTS_AT_ONCE);
        self.world.tracker.reroute();
        self.settle();
        while let Some(&Reverse((at, number))) = self.due.peek().filter(|it| it.0.0 <= now && began.elapsed() < SLICE) {
            self.due.pop();
            let Some(cast) = self.casts.get_mut(&number).filter(|cast| cast.due() == at) else { continue };
            if self.world.tracker.crowd(number).is_some_and(|crowd| crowd.tracked() > 0) {
                cast.tick(&mut self.world, &|| self.clock.now())?;
                self.due.push(Reverse((cast.due(), number)));
            } else if let Some(cast) = self.casts.remove(&number) {
                cast.retire(&mut self.world.recorder, self.memories.entry(number).or_default());
            }
        }
        if now >= self.chores_at {
            self.do_chores(now);
        }
        Ok(())
    }

    fn do_chores(&mut self, now: u64) {
        self.chores_at = now + CHORES_MS;
        drop(self.world.recorder.flush());
        self.count([self.world.tracker.entities.len(), self.casts.values().map(Cast::size).sum()]);
        if self.counted[0] > 0 {
            self.busy_at = now;
        }
        if now >= self.pruned_at + PRUNE_MS {
            self.pruned_at = now;
            drop(self.write_out());
            let layout = &self.world.layout;
            self.memories.retain(|&number, memories| {
                let agents = layout.find_room(number).map(|room| layout.atlas().live_agents(room)).unwrap_or_default();
                memories.retain(|name, memory| agents.get(&**name).is_some_and(|agent| memory.prune(agent, now)));
                !memories.is_empty()
            });
        }
    }

    fn count(&mut self, counts: [usize; 2]) {
        for ((gauge, counted), count) in
            [&METRICS.entities, &METRICS.live_agents].iter().zip(&mut self.counted).zip(counts)
        {
            gauge.add(count as i64 - std::mem::replace(counted, count as i64));
        }
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        drop(self.write_out());
        self.count([0; 2]);
    }
}
