use RunState::*;

use super::*;

/// Starts a task, and has it reserve 60 of an hourly 100 tokens.
fn ask(world: &mut World, id: RunId) -> Fence {
    let fence = world.started(id);
    world.then(fence, reserve(60, vec![hourly(100, world.now)])).unwrap();
    fence
}

#[test]
fn tasks_in_line_are_woken_only_as_far_as_there_is_room() {
    let mut world = World::new();
    let ids = [(); 4].map(|()| world.task(&[]));
    let fences = ids.map(|id| ask(&mut world, id));
    assert_eq!(world.states(ids), [Running, Waiting, Waiting, Waiting]);
    world.finish(fences[0], "ten tokens").unwrap();
    assert_eq!(world.states(ids), [Done, Queued, Waiting, Waiting]);
    world.cancel(ids[1]).unwrap();
    assert_eq!(world.states(ids), [Done, Cancelled, Queued, Waiting]);

    ask(&mut world, ids[2]);
    world.cancel(ids[2]).unwrap();
    assert_eq!(world.state().spending(&hourly(100, world.now)), Ok(Spending { spent: 70, reserved: 0 }));
    assert_eq!(world.states([ids[3]]), [Waiting]);
    world.wait(HOUR);
    assert_eq!(world.states([ids[3]]), [Queued]);
}

#[test]
fn a_call_is_charged_to_the_period_that_reserved_it() {
    let mut world = World::new();
    let id = world.task(&[]);
    ask(&mut world, id);
    world.wait(HOUR);
    world.run(Command::ClaimRoom { room: DESK, node: 1 }).unwrap();
    let spent = [Time(0), world.now].map(|at| world.state().spending(&hourly(100, at)).unwrap().spent);
    assert_eq!((spent, world.record(id).usage.total()), ([60, 0], 60));
    let (_, row) = world.state().usage(NET, &[]).next().unwrap().unwrap();
    assert_eq!((row.calls, row.cost), (1, Some(120)));
}

#[test]
fn a_call_reserves_in_every_budget_or_in_none() {
    let mut world = World::new();
    let id = world.task(&[]);
    let (fence, tight) = (world.started(id), Meter { holder: Holder::Place(DESK), ..hourly(10, Time(0)) });
    world.then(fence, reserve(60, vec![hourly(100, Time(0)), tight])).unwrap();
    assert_eq!(world.state().spending(&hourly(100, Time(0))), Ok(Spending::default()));
}

#[test]
fn a_turn_over_budget_is_refused_at_its_start_and_becomes_a_task_later() {
    let mut world = World::new();
    let (turn, Then::Reserve(too_much)) = (world.turn(DESK, None), reserve(101, vec![hourly(100, Time(0))])) else {
        unreachable!()
    };
    let begin = Command::BeginTurn { turn: turn.clone(), epoch: 1, reservation: Some(too_much.clone()), once: None };
    assert!(matches!(world.run(begin), Err(Refusal::OverBudget(_))));
    let fence = world.begun(&turn, None);
    assert_eq!(world.then(fence, Then::Reserve(too_much)), Ok(Outcome::Advanced(Waiting)));
    assert_eq!((world.record(turn.run).turn.unwrap().tasks, world.said(chat(&turn)).len()), (vec![turn.run], 2));
}

#[test]
fn tasks_that_can_never_fit_hold_up_nobody() {
    let mut world = World::new();
    let holder = world.task(&[]);
    let fence = ask(&mut world, holder);
    for _ in 0..70 {
        let huge = world.task(&[]);
        let fence = world.started(huge);
        world.then(fence, reserve(500, vec![hourly(100, Time(0))])).unwrap();
    }
    let behind = world.task(&[]);
    ask(&mut world, behind);
    world.finish(fence, "ten tokens").unwrap();
    assert_eq!(world.states([behind]), [Queued]);
}

#[test]
fn a_model_that_refused_costs_nothing_and_one_that_was_cut_off_costs_its_reservation() {
    for (cut_off, spent) in [(false, 0), (true, 60)] {
        let mut world = World::new();
        let id = world.task(&[]);
        let fence = ask(&mut world, id);
        world
            .advance(fence, vec![Step::ModelFault { reason: String::new(), cut_off }], Vec::new(), Then::Leave)
            .unwrap();
        assert_eq!(world.state().spending(&hourly(100, Time(0))), Ok(Spending { spent, reserved: 0 }));
    }
}
