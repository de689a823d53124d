//! Where rooms go as nodes come and go, and what becomes of their runs.

use super::*;

fn rooms(count: u32) -> impl Iterator<Item = RoomId> {
    (1..=count).map(|number| RoomId { network: NET, number: PlaceNumber(number) })
}

/// These nodes, with this many rooms in use.
fn cluster(nodes: &[NodeId], count: u32) -> World {
    let mut world = World::default();
    world.enrol(nodes);
    let change = NetworkChange { next_place: PlaceNumber(count + 1), ..world.draft(&[], false) };
    world.run(Command::ApplyNetwork(change)).unwrap();
    let place = |room| encode(&Proposal { at: world.now, command: Command::PlaceRoom { room } });
    world.memory.apply_batch(&rooms(count).map(place).collect::<Vec<_>>());
    world
}

fn loads(world: &World) -> Vec<u64> {
    world.state().nodes().unwrap().iter().map(|node| node.rooms).collect()
}

fn host(world: &World, room: RoomId) -> NodeId {
    world.state().placement(room).unwrap().unwrap().node
}

fn intend(world: &mut World, node: NodeId, intent: Intent) {
    world.run(Command::SetIntent { node, intent }).unwrap();
}

#[test]
fn rooms_are_spread_evenly_and_a_dead_hosts_share_moves_in_bounded_steps() {
    let mut world = cluster(&[1, 2, 3], 6000);
    assert_eq!(loads(&world), [2000; 3]);
    world.health(2, Health::Down);
    assert!(loads(&world)[1] > 0, "one command moved them all");
    world.wait(Duration::ZERO);
    assert_eq!(loads(&world), [3000, 0, 3000]);
    assert!(rooms(6000).all(|room| host(&world, room) != 2));
}

#[test]
fn a_new_node_gets_its_share_a_little_at_a_time_and_no_room_moves_twice() {
    let mut world = cluster(&[1, 2], 90);
    world.enrol(&[1, 2, 3]);
    assert_eq!(loads(&world), [45, 45, 0]);
    while world.state().is_uneven().unwrap() {
        let before = loads(&world)[2];
        world.run(Command::Rebalance).unwrap();
        assert!((1..=5).contains(&(loads(&world)[2] - before)));
    }
    assert_eq!((loads(&world), rooms(90).map(|room| world.epoch(room)).sum::<u64>()), (vec![30; 3], 30));
}

#[test]
fn a_rebalance_takes_from_every_full_host_at_once() {
    let mut world = cluster(&[1, 2, 3], 300);
    world.enrol(&[1, 2, 3, 4]);
    world.run(Command::Rebalance).unwrap();
    assert_eq!(loads(&world), [97, 97, 96, 10]);
}

#[test]
fn a_node_that_is_leaving_gives_its_rooms_even_to_a_drained_one() {
    let mut world = cluster(&[1, 2], 4);
    intend(&mut world, 1, Intent::Drain);
    intend(&mut world, 2, Intent::Leave);
    assert_eq!(loads(&world), [4, 0]);
}

#[test]
fn a_gateway_hosts_nothing_and_a_draining_node_only_as_a_last_resort() {
    let mut world = cluster(&[1, 2, 3], 6);
    let member = |id| Enrolled { id, name: format!("node-{id}"), hosts: id != 3, version: VERSION };
    world.run(Command::SetMembers([1, 2, 3].map(member).into())).unwrap();
    intend(&mut world, 2, Intent::Drain);
    assert_eq!(loads(&world), [6, 0, 0]);
    world.health(1, Health::Down);
    assert_eq!(loads(&world), [0, 6, 0]);
    world.health(1, Health::Up);
    assert_eq!(loads(&world), [6, 0, 0]);
}

#[test]
fn a_drain_lets_runs_finish_their_step_while_new_ones_begin_elsewhere() {
    let mut world = World::new();
    let (task, next, turn) = (world.task(&[]), world.task(&[]), world.turn(DESK, None));
    let (working, talking) = (world.started(task), world.begun(&turn, None));
    world.advance(working, vec![Step::Started { call: CallId(0, 0) }], Vec::new(), Then::Continue).unwrap();
    world.enrol(&[1, 2]);
    intend(&mut world, 1, Intent::Drain);
    world.run(Command::ClaimRoom { room: DESK, node: 2 }).unwrap();
    let is_drained = |world: &World| world.state().is_drained(&world.state().node(1).unwrap().unwrap()).unwrap();
    assert_eq!((host(&world, DESK), world.state().lingering_tasks(DESK), is_drained(&world)), (2, Ok(1), false));
    assert_eq!(world.run(Command::StartTask { id: next, epoch: working.epoch }), Err(Refusal::Moved));
    world.started(next);

    let result = Step::Result { call: CallId(0, 0), outcome: CallOutcome::Ok, content: "paid".into() };
    assert_eq!(world.advance(working, vec![result], Vec::new(), Then::Leave), Ok(Outcome::Advanced(RunState::Queued)));
    world.finish(talking, "hello").unwrap();
    assert_eq!((world.record(task).in_doubt, world.said(chat(&turn)).len()), (vec![], 2));
    assert_eq!((world.state().lingering_tasks(DESK), is_drained(&world)), (Ok(0), true));
}

#[test]
fn a_run_that_lingers_is_fenced_when_its_node_dies_restarts_or_is_removed() {
    let ends: [fn(&mut World); 3] = [
        |world| world.health(1, Health::Down),
        |world| assert_eq!(world.run(Command::ClaimRoom { room: DESK, node: 1 }), Ok(Outcome::Done)),
        |world| world.enrol(&[2]),
    ];
    for end in ends {
        let mut world = World::new();
        let (task, other) = (world.task(&[]), world.task(&[]));
        let fence = world.started(task);
        world.enrol(&[1, 2]);
        world.health(1, Health::Stopping);
        world.started(other);
        end(&mut world);
        assert_eq!(world.states([task, other]), [RunState::Queued, RunState::Running]);
        assert_eq!((world.finish(fence, "late"), world.state().lingering_tasks(DESK)), (Err(Refusal::Fenced), Ok(0)));
        assert_eq!(world.state().node_name(1), Ok(Some("node-1".into())));
    }
}

#[test]
fn removed_rooms_and_networks_stop_counting() {
    let mut world = cluster(&[1, 2], 300);
    let change = NetworkChange { next_place: PlaceNumber(301), ..world.draft(&[DESK], false) };
    world.run(Command::ApplyNetwork(change)).unwrap();
    assert_eq!(loads(&world), [149, 150]);
    world.run(Command::RemoveNetwork { id: NET, cancel: false }).unwrap();
    world.wait(Duration::ZERO);
    assert_eq!(loads(&world), [0, 0]);
}

#[test]
fn the_version_rises_only_with_the_last_member_and_an_older_build_then_stops() {
    let members = |versions: [u32; 2]| {
        let members =
            (1..).zip(versions).map(|(id, version)| Enrolled { id, name: id.to_string(), hosts: true, version });
        Proposal { at: Time(0), command: Command::SetMembers(members.collect()) }
    };
    let memory = &Memory::default();
    let mut store = Overlay::new(&memory);
    apply(&mut store, members([VERSION + 1, VERSION]), &mut Vec::new()).unwrap().unwrap();
    let error = apply(&mut store, members([VERSION + 1; 2]), &mut Vec::new()).unwrap_err();
    assert!(error.to_string().contains("this release knows up to"), "{error}");
    assert_eq!(State::new(store).version(), Ok(VERSION));
}

#[test]
fn after_a_restore_old_runs_and_their_children_are_doubted_and_a_retry_frees_one_call() {
    let mut world = World::new();
    let (old, last_event) = (world.task(&[]), world.state().last_event(NET).unwrap());
    world.now = Time(5_000_000);
    world.run(Command::Restored).unwrap();
    let (new, child, fence) = (world.task(&[]), world.card(DESK, &[]), world.started(old));
    assert!(world.state().feed(NET, last_event).next().unwrap().unwrap().id > 1_000_000_000);
    let call =
        StoredCall { id: CallId(0, 0), tool: "pay".into(), arguments: ().into(), capabilities: vec![], by: vec![] };
    let unknown = Ask::UnknownOutcome { call, reason: String::new() };
    let changes = vec![Change::CreateTasks(vec![child.clone()])];
    world.advance(fence, Vec::new(), changes, park(vec![unknown.clone(), unknown], vec![], 0)).unwrap();
    let doubted =
        |world: &World| [old, child.id, new].map(|id| world.state().may_have_gone_on(&world.record(id)).unwrap());
    world.decide(old, 0, Action::Answer).unwrap();
    assert_eq!(doubted(&world), [true, true, false]);
    world.decide(old, 1, Action::Retry).unwrap();
    assert_eq!((doubted(&world), world.record(old).released), ([true, true, false], vec![CallId(0, 0)]));
}
