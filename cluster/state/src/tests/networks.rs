use super::*;

#[test]
fn of_two_changes_from_one_version_only_the_first_applies() {
    let mut world = World::new();
    let (first, second) = (world.draft(&[], false), world.draft(&[], false));
    world.run(Command::ApplyNetwork(first.clone())).unwrap();
    assert_eq!(world.run(Command::ApplyNetwork(second)), Err(Refusal::Outdated { current: 2 }));
    assert_eq!(world.run(Command::ApplyNetwork(first.clone())), Ok(Outcome::Done));
    let network = world.state().network_named("acme").unwrap().unwrap();
    assert_eq!((network.version, network.layout), (2, Some(first.layout)));
    assert_eq!(world.state().blob(first.layout).unwrap(), b"layout");
}

#[test]
fn a_layout_with_a_chunk_missing_never_becomes_current() {
    let mut world = World::new();
    let mut change = world.draft(&[], false);
    change.layout.chunks += 1;
    assert!(matches!(world.run(Command::ApplyNetwork(change)), Err(Refusal::Invalid(_))));
}

#[test]
fn a_busy_room_is_removed_only_when_its_work_may_be_cancelled() {
    let mut world = World::new();
    let turn = world.turn(DESK, None);
    let fence = world.begun(&turn, None);
    assert_eq!(world.change(&[DESK, YARD], false), Err(Refusal::UnfinishedWork { rooms: vec![DESK.number] }));
    world.change(&[DESK], true).unwrap();
    assert_eq!(world.state().run(turn.run).unwrap().unwrap().state, RunState::Cancelled);
    assert_eq!(world.finish(fence, "late"), Err(Refusal::Fenced));
    assert_eq!(world.run(Command::ClaimRoom { room: DESK, node: 1 }), Err(Refusal::RoomRemoved));
    assert_eq!(world.run(Command::ClaimRoom { room: YARD, node: 1 }), Ok(Outcome::Claimed(2)));
}

#[test]
fn a_removed_network_frees_its_name_but_never_its_id() {
    let mut world = World::new();
    let turn = world.turn(DESK, None);
    world.begun(&turn, None);
    let remove = |cancel| Command::RemoveNetwork { id: NET, cancel };
    assert!(matches!(world.run(remove(false)), Err(Refusal::UnfinishedWork { .. })));
    world.run(remove(true)).unwrap();
    world.wait(Duration::ZERO);
    assert!(world.memory.0.keys().all(|key| !key.starts_with(&NET.0.to_be_bytes())));
    let reserve = |id| Command::ReserveNetwork { id, name: "acme".into() };
    assert_eq!(world.run(reserve(NET)), Err(Refusal::Taken("network")));
    assert_eq!(world.run(reserve(NetworkId(8))), Ok(Outcome::Done));
}
