//! Threads: tasks that follow on from each other, under a name that their client chose or was given.

use std::cmp::Reverse;

use wardroom_space::{LOBBY, lies_under};
use wardroom_state::{DEPENDENCIES_MAX, Order, RoomId, Run, RunId, RunState, Time};

use super::card::describe;
use super::places::Extent;
use super::{Caller, Problem, Service, TaskInfo};

const NAME_BYTES_MAX: usize = 256;
/// How many of a thread's latest results a new task is given.
const RESULTS_GIVEN: usize = 8;
/// How many of a thread's latest tasks are looked through for those.
const SEARCHED_MAX: usize = 1000;
/// Tasks are stored by age, so only this many of the newest are put in the order of their last change.
const SORTED_MAX: usize = 10_000;

/// The thread that a new task joins. By default that is a new one, named after the task.
#[derive(Default)]
pub(crate) struct Thread {
    name: Option<String>,
    /// The caller's latest tasks in it that are done, newest first, each with its room if that has an audience.
    done: Vec<(RunId, Option<RoomId>)>,
    /// The room of their latest task, and whether that is a lobby.
    room: Option<(String, bool)>,
}

impl Thread {
    /// The path to route to, given the one that was `asked` for and whether a location was. Like a conversation, a
    /// thread stays in its room, unless that is a lobby. One that names another place goes there.
    pub(crate) fn place(&self, asked: Option<String>, is_located: bool) -> Option<String> {
        let Some((room, is_lobby)) = &self.room else { return asked };
        let holds_it = |path: &String| lies_under(room, path.trim_matches('/'));
        match room.rsplit_once('/') {
            Some((community, _)) if *is_lobby => {
                if is_located {
                    asked
                } else {
                    asked.filter(|path| !holds_it(path)).or_else(|| Some(community.to_owned()))
                }
            }
            _ => asked.filter(|path| !holds_it(path)).or_else(|| Some(room.clone())),
        }
    }

    /// Gives a task the thread's results, but for those of another `room` with an audience, and returns the thread's name.
    pub(super) fn join(self, task: RunId, room: RoomId, depends_on: &mut Vec<RunId>) -> String {
        let is_new = |id: &RunId| id.network() == task.network() && !depends_on.contains(id);
        let earlier: Vec<_> = self
            .done
            .into_iter()
            .filter(|(_, only_in)| only_in.is_none_or(|it| it == room))
            .map(|(id, _)| id)
            .filter(is_new)
            .take(DEPENDENCIES_MAX - depends_on.len())
            .collect();
        depends_on.splice(..0, earlier.into_iter().rev());
        self.name.unwrap_or_else(|| task.to_string())
    }
}

/// Which tasks to list by their last change.
pub(crate) struct Changed<'a> {
    pub(crate) path: Option<&'a str>,
    pub(crate) thread: Option<&'a str>,
    /// Any, if this is empty.
    pub(crate) states: &'a [RunState],
    /// Whether an agent must have begun on it, or must not have.
    pub(crate) has_begun: Option<bool>,
    pub(crate) since: Time,
}

/// A page of those.
pub(crate) struct Changes {
    pub(crate) tasks: Vec<TaskInfo>,
    pub(crate) next: Option<String>,
    pub(crate) total: usize,
}

/// The task that a thread is named after, if it was made outside any thread.
fn founder(view: &wardroom_raft::View, name: &str) -> Result<Option<Run>, wardroom_state::StoreError> {
    let task = RunId::parse(name).map(|id| view.task(id)).transpose()?.flatten();
    Ok(task.filter(|run| run.card.as_ref().is_some_and(|card| card.thread.is_none())))
}

impl Service {
    /// The caller's part of a thread. Anyone may use any name, and learns nothing of others' tasks by it.
    pub(crate) async fn thread(&self, caller: &Caller, name: String) -> Result<Thread, Problem> {
        if name.len() > NAME_BYTES_MAX {
            return Err(Problem::invalid(format!("a context's id may be at most {NAME_BYTES_MAX} bytes")));
        }
        let (targets, view, mut own) = (self.targets(caller, None, None).await?, self.replica.view(), Vec::new());
        for (layout, _) in &targets {
            for run in view.thread(layout.id(), &name).take(SEARCHED_MAX).chain(founder(&view, &name).transpose()) {
                let run = run?;
                if run.owner == caller.owner() && caller.may_see(layout, run.room, &run.owner, run.key) {
                    own.push((run, layout));
                }
            }
        }
        own.sort_by_key(|(run, _)| Reverse(run.created));
        let room = own.first().and_then(|(run, layout)| {
            let room = layout.find_room(run.room.number)?;
            Some((layout.atlas().path(room), layout.atlas().room(room).id == LOBBY))
        });
        let done = own.iter().filter(|(run, _)| run.state == RunState::Done && caller.may_read_words_of(run)).map(
            |(run, layout)| {
                let is_open =
                    layout.find_room(run.room.number).is_some_and(|room| layout.atlas().room(room).audience.is_empty());
                (run.id, (!is_open).then_some(run.room))
            },
        );
        Ok(Thread { done: done.take(RESULTS_GIVEN).collect(), name: Some(name), room })
    }

    /// Tasks, the last to have changed first.
    pub(crate) async fn changed_tasks(
        &self,
        caller: &Caller,
        wanted: Changed<'_>,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Changes, Problem> {
        let position = |cursor: &str| {
            let read =
                cursor.split_once('-').and_then(|(time, id)| Some((Time(time.parse().ok()?), RunId::parse(id)?)));
            read.ok_or_else(|| Problem::invalid("the page's token must be one that came with an earlier page"))
        };
        let (after, targets) = (cursor.map(position).transpose()?, self.targets(caller, wanted.path, None).await?);
        let (view, owner, mut found) = (self.replica.view(), caller.confined_to(), Vec::new());
        for (layout, target) in &targets {
            let among = target.among(layout, owner.as_ref());
            let of_state = |state| view.tasks(among, state, None, Order::Descending);
            let runs: Box<dyn Iterator<Item = _>> = match (wanted.thread, wanted.states) {
                (Some(name), _) => Box::new(view.thread(layout.id(), name).chain(founder(&view, name).transpose())),
                (None, []) => Box::new(of_state(None)),
                (None, states) => Box::new(states.iter().flat_map(|&state| of_state(Some(state)))),
            };
            for run in runs.take(SORTED_MAX / targets.len()) {
                let run = run?;
                let is_wanted = (wanted.states.is_empty() || wanted.states.contains(&run.state))
                    && wanted.has_begun.is_none_or(|begun| begun == run.node.is_some())
                    && run.updated >= wanted.since
                    && run.rehearsal.is_none()
                    && target.holds(layout, run.room)
                    && caller.may_see(layout, run.room, &run.owner, run.key);
                found.extend(is_wanted.then_some(((run.updated, run.id), layout)));
            }
        }
        found.sort_by_key(|&(position, _)| Reverse(position));
        let rest = &found[found.partition_point(|&(position, _)| after.is_some_and(|after| position >= after))..];
        let (page, mut tasks) = (&rest[..rest.len().min(limit)], Vec::new());
        for ((_, id), layout) in page {
            tasks.extend(view.run(*id)?.map(|run| describe(&view, layout, caller, run)).transpose()?);
        }
        let next = page.last().filter(|_| rest.len() > limit).map(|((time, id), _)| format!("{}-{id}", time.0));
        Ok(Changes { tasks, next, total: found.len() })
    }
}
