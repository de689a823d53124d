use RunState::*;

use super::*;

fn queue(world: &World) -> Vec<RunId> {
    world.state().queue(DESK).unwrap().map(Result::unwrap).collect()
}

#[test]
fn a_task_that_has_waited_overtakes_newer_ones_of_higher_priority() {
    let mut world = World::new();
    let old = world.task(&[]);
    let urgent = |world: &mut World| {
        let card = world.card(DESK, &[]);
        world.add(NewTask { priority: 10, ..card })
    };
    world.wait(Duration::from_secs(9 * 60));
    let sooner = urgent(&mut world);
    world.wait(Duration::from_secs(2 * 60));
    let later = urgent(&mut world);
    assert_eq!(queue(&world), [sooner, old, later]);
}

#[test]
fn a_hosts_death_requeues_running_tasks_and_fences_their_agents() {
    let mut world = World::new();
    let id = world.task(&[]);
    let old = world.started(id);
    assert!(matches!(world.start(id), Err(Refusal::WrongState(_))));
    world.enrol(&[1, 2]);
    world.health(1, Health::Down);
    assert_eq!((queue(&world), world.finish(old, "old")), (vec![id], Err(Refusal::Fenced)));
    let new = world.started(id);
    assert_eq!(world.finish(old, "old"), Err(Refusal::Fenced));
    world.finish(new, "new").unwrap();
    assert_eq!(
        (world.state().ending(&world.record(id)).unwrap().unwrap().text(), world.record(id).node),
        ("new".into(), Some(2))
    );
}

#[test]
fn one_ending_reaches_thousands_over_several_commands() {
    let mut world = World::new();
    let first = world.task(&[]);
    let cards: Vec<_> = (0..1500).map(|_| world.card(DESK, &[first])).collect();
    let create = |task| encode(&Proposal { at: Time(0), command: Command::CreateTask { task, once: None } });
    world.memory.apply_batch(&cards.into_iter().map(create).collect::<Vec<_>>());
    let fence = world.started(first);
    world.finish(fence, "done").unwrap();
    assert!((1..1500).contains(&queue(&world).len()));
    world.wait(Duration::ZERO);
    assert_eq!(queue(&world).len(), 1500);
}

#[test]
fn a_decision_that_comes_while_the_agent_works_is_not_slept_through() {
    let mut world = World::new();
    let id = world.task(&[]);
    let fence = world.started(id);
    world.then(fence, park(vec![approval(None), approval(None)], vec![], 0)).unwrap();
    world.decide(id, 0, Action::Approve).unwrap();
    let fence = world.started(id);
    world.decide(id, 1, Action::Reject).unwrap();
    assert_eq!(world.then(fence, park(vec![], vec![], 3)), Ok(Outcome::Advanced(Queued)));
}

#[test]
fn a_delegate_that_ends_before_its_parent_parks_is_not_slept_through() {
    let mut world = World::new();
    let (parent, child) = (world.task(&[]), NewTask { delegated: true, ..world.card(DESK, &[]) });
    let (fence, id) = (world.started(parent), child.id);
    world.advance(fence, Vec::new(), vec![Change::CreateTasks(vec![child])], Then::Continue).unwrap();
    let update = TaskUpdate { depends_on: Some(vec![parent]), ..TaskUpdate::default() };
    assert_eq!(world.run(Command::UpdateTask { id, update }), Err(Refusal::Cycle(id)));
    world.cancel(id).unwrap();
    assert_eq!(world.then(fence, park(vec![], vec![id], 0)), Ok(Outcome::Advanced(Queued)));
}

#[test]
fn an_expired_approval_cannot_be_given_even_before_the_sweep() {
    let mut world = World::new();
    let id = world.task(&[]);
    let fence = world.started(id);
    world.then(fence, park(vec![approval(Some(Time(50)))], vec![], 0)).unwrap();
    world.now = Time(50);
    assert_eq!(world.decide(id, 0, Action::Approve), Err(Refusal::Decided));
    world.wait(Duration::ZERO);
    assert_eq!(world.states([id]), [Queued]);
}

#[test]
fn a_deadline_fails_a_task_in_any_state_and_surfaces_its_dependents() {
    let mut world = World::new();
    let gate = world.task(&[]);
    let card = NewTask { deadline: Some(Time(100)), ..world.card(DESK, &[gate]) };
    let late = world.add(card);
    let dependent = world.task(&[late]);
    world.wait(Duration::from_millis(99));
    assert_eq!(world.states([late, dependent]), [Blocked, Blocked]);
    world.wait(Duration::from_millis(1));
    assert_eq!(world.states([late, dependent]), [Failed, Waiting]);
    world.run(Command::ReopenTask { id: late, by: KeyId::ROOT, once: None }).unwrap();
    world.wait(HOUR);
    assert_eq!(world.states([late, dependent]), [Blocked, Blocked]);
}

#[test]
fn a_task_whose_agents_keep_failing_is_paused_and_then_given_up() {
    let mut world = World::new();
    let id = world.task(&[]);
    for _ in 0..5 {
        world.started(id);
        world.run(Command::Abandon { run: id, epoch: 1 }).unwrap();
        assert_eq!(queue(&world), []);
        world.wait(HOUR);
    }
    assert_eq!(world.states([id]), [Failed]);
}

#[test]
fn one_request_cannot_breed_tasks_without_end() {
    let mut world = World::new();
    let parent = world.task(&[]);
    let fence = world.started(parent);
    let mut breed = |count| {
        let cards = (0..count).map(|_| world.card(DESK, &[])).collect();
        world.advance(fence, Vec::new(), vec![Change::CreateTasks(cards)], Then::Continue)
    };
    breed(999).unwrap();
    assert!(matches!(breed(2), Err(Refusal::TooMany { limit: 1000, .. })));
}

#[test]
fn cancelling_reaches_past_a_child_that_is_done_and_names_a_call_under_way() {
    let mut world = World::new();
    let mut line = vec![world.task(&[])];
    let mut fences = Vec::new();
    for _ in 0..2 {
        let (fence, child) = (world.started(line[line.len() - 1]), world.card(DESK, &[]));
        line.push(child.id);
        world.advance(fence, Vec::new(), vec![Change::CreateTasks(vec![child])], Then::Continue).unwrap();
        fences.push(fence);
    }
    world.finish(fences[1], "done").unwrap();
    world.advance(fences[0], vec![Step::Started { call: CallId(0, 0) }], Vec::new(), Then::Continue).unwrap();
    world.cancel(line[0]).unwrap();
    assert_eq!(world.states([line[0], line[1], line[2]]), [Cancelled, Done, Cancelled]);
    assert!(world.state().ending(&world.record(line[0])).unwrap().unwrap().text().contains(&CallId(0, 0).key(line[0])));
}

#[test]
fn a_retry_ends_a_pause_early() {
    let mut world = World::new();
    let id = world.task(&[]);
    let fence = world.started(id);
    world.then(fence, Then::Pause { until: Time(1000) }).unwrap();
    assert_eq!(queue(&world), []);
    world.run(Command::ReopenTask { id, by: KeyId::ROOT, once: None }).unwrap();
    assert_eq!(queue(&world), [id]);
}

#[test]
fn a_start_with_its_first_advance_applies_whole_and_only_as_it_was_foreseen() {
    let mut world = World::new();
    let id = world.task(&[]);
    let start = |epoch, attempt, then| {
        let fence = Fence { run: id, epoch, attempt };
        Command::StartAndAdvance(Advance { fence, number: 0, steps: Vec::new(), changes: Vec::new(), then })
    };
    assert_eq!(world.run(start(0, 1, Then::Continue)), Err(Refusal::Fenced));
    assert_eq!(world.run(start(1, 2, Then::Continue)), Err(Refusal::Fenced));
    let for_nothing = Then::Park { asks: Vec::new(), awaits: Vec::new(), until: None, seen: 0, note: String::new() };
    assert!(matches!(world.run(start(1, 1, for_nothing)), Err(Refusal::Invalid(_))));
    assert_eq!(world.record(id).state, RunState::Queued);
    assert_eq!(world.run(start(1, 1, Then::Continue)), Ok(Outcome::Advanced(RunState::Running)));
    assert_eq!(world.run(start(1, 1, Then::Continue)), Err(Refusal::Fenced));
}

#[test]
fn a_task_whose_agents_all_fail_before_their_first_command_is_given_up() {
    let mut world = World::new();
    let id = world.task(&[]);
    for _ in 0..5 {
        world.run(Command::Abandon { run: id, epoch: 0 }).unwrap();
        assert_eq!(world.state().queue(DESK).unwrap().count(), 1);
        world.run(Command::Abandon { run: id, epoch: 1 }).unwrap();
        assert_eq!(world.state().queue(DESK).unwrap().count(), 0);
        world.now = world.now.after(HOUR);
        world.run(Command::Sweep).unwrap();
    }
    assert_eq!(world.record(id).state, RunState::Failed);
}
