use super::*;

#[test]
fn an_abandoned_layout_is_deleted_and_those_of_versions_are_kept() {
    let mut world = World::new();
    let layout = |world: &World| world.state().network(NET).unwrap().unwrap().layout.unwrap();
    let (replaced, abandoned) = (layout(&world), world.upload(&[b"half"]));
    world.change(&[], false).unwrap();
    world.wait(2 * HOUR);
    assert!(world.state().blob(replaced).is_ok() && world.state().blob(abandoned).is_err());
    assert_eq!(world.state().blob(layout(&world)).unwrap(), b"layout");
}

#[test]
fn a_receipt_lasts_a_day_and_the_conversation_for_good() {
    let mut world = World::new();
    let (turn, once) = (world.turn(DESK, None), once("k", "hi"));
    let fence = world.begun(&turn, once);
    world.finish(fence, "hi").unwrap();
    world.wait(23 * HOUR);
    assert_eq!(world.state().receipt(&once.unwrap()), Ok(Ok(Some(Resource::Run(turn.run)))));
    world.wait(HOUR);
    assert_eq!((world.state().receipt(&once.unwrap()), world.state().run(turn.run)), (Ok(Ok(None)), Ok(None)));
    assert_eq!(world.said(chat(&turn)), ["hi", "hi"]);
}

#[test]
fn a_long_conversation_is_deleted_over_several_sweeps() {
    let mut world = World::new();
    let mut conversation = None;
    for _ in 0..510 {
        let turn = world.turn(DESK, conversation);
        let fence = world.begun(&turn, None);
        world.finish(fence, "hi").unwrap();
        conversation = Some(chat(&turn));
    }
    let id = conversation.unwrap();
    world.run(Command::DeleteConversation { id }).unwrap();
    assert_eq!((world.wait(Duration::ZERO), world.said(id).len()), (2, 0));
}
