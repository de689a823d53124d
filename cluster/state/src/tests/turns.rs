use super::*;

#[test]
fn a_message_and_its_reply_are_stored_together_or_not_at_all() {
    let mut world = World::new();
    let first = world.turn(DESK, None);
    let fence = world.begun(&first, None);
    assert_eq!(world.said(chat(&first)), [""; 0]);
    world.finish(fence, "one").unwrap();

    let second = world.turn(DESK, Some(chat(&first)));
    let fence = world.begun(&second, None);
    world.run(Command::Abandon { run: second.run, epoch: 1 }).unwrap();
    assert_eq!(world.finish(fence, "two"), Err(Refusal::Fenced));
    assert_eq!(world.said(chat(&first)), ["hi", "one"]);
}

#[test]
fn finishing_twice_stores_one_exchange() {
    let mut world = World::new();
    let turn = world.turn(DESK, None);
    let fence = world.begun(&turn, None);
    let then = Then::End { ending: Ending::Done { result: "hello".into() }, reported: None };
    let finish = Command::Advance(Advance { fence, number: 0, steps: vec![reply(10)], changes: Vec::new(), then });
    for _ in 0..2 {
        assert_eq!(world.run(finish.clone()), Ok(Outcome::Advanced(RunState::Done)));
    }
    assert_eq!(world.said(chat(&turn)).len(), 2);
}

#[test]
fn a_conversation_has_one_turn_at_a_time() {
    let mut world = World::new();
    let first = world.turn(DESK, None);
    world.begun(&first, None);
    let second = world.turn(DESK, Some(chat(&first)));
    assert_eq!(world.begin(&second, None), Err(Refusal::TurnUnderWay));
}

#[test]
fn a_new_claim_fences_the_old_actor() {
    let mut world = World::new();
    let turn = world.turn(DESK, None);
    let fence = world.begun(&turn, None);
    assert_eq!(world.run(Command::ClaimRoom { room: DESK, node: 1 }), Ok(Outcome::Claimed(2)));
    assert_eq!(world.finish(fence, "late"), Err(Refusal::Fenced));
    let turn = world.turn(DESK, None);
    assert_eq!(world.run(Command::BeginTurn { turn, epoch: 1, reservation: None, once: None }), Err(Refusal::Moved));
    assert_eq!(world.state().busy_rooms(NET).unwrap(), []);
}

#[test]
fn a_repeated_request_finds_the_first_run_and_another_body_is_refused() {
    let mut world = World::new();
    let (first, again) = (world.turn(DESK, None), world.turn(DESK, None));
    world.begun(&first, once("k", "hi"));
    assert_eq!(world.begin(&again, once("k", "hi")), Ok(Outcome::Repeated(Resource::Run(first.run))));
    assert_eq!(world.begin(&again, once("k", "bye")), Err(Refusal::KeyReused));
    assert_eq!(world.state().conversation(chat(&again)), Ok(None));
}

#[test]
fn an_interrupted_turn_is_taken_up_again_and_its_old_attempt_stays_fenced() {
    let mut world = World::new();
    let turn = world.turn(DESK, None);
    let old = world.begun(&turn, once("k", "hi"));
    world.run(Command::Abandon { run: turn.run, epoch: 1 }).unwrap();
    let new = world.begun(&turn, once("k", "hi"));
    assert_eq!(world.finish(old, "old"), Err(Refusal::Fenced));
    world.finish(new, "new").unwrap();
    assert_eq!(world.said(chat(&turn)), ["hi", "new"]);
}

#[test]
fn a_deleted_conversation_cancels_its_turn_and_stays_deleted() {
    let mut world = World::new();
    let first = world.turn(DESK, None);
    world.begun(&first, once("k", "hi"));
    world.run(Command::Abandon { run: first.run, epoch: 1 }).unwrap();
    let second = world.turn(DESK, Some(chat(&first)));
    let fence = world.begun(&second, None);
    world.run(Command::DeleteConversation { id: chat(&first) }).unwrap();
    assert_eq!(world.finish(fence, "late"), Err(Refusal::Fenced));
    assert_eq!(world.begin(&first, once("k", "hi")), Err(Refusal::Missing("conversation")));
    assert_eq!(world.state().conversations(Among::Room(DESK), None).count(), 0);
}

#[test]
fn conversations_are_listed_newest_first_by_room_and_by_owner() {
    let mut world = World::new();
    let (a, b, mut c) = (world.turn(DESK, None), world.turn(YARD, None), world.turn(DESK, None));
    let other = Owner::Key(KeyId::ROOT);
    c.origin.owner = other.clone();
    for turn in [&a, &b, &c] {
        world.begun(turn, None);
    }
    let list = |among, after| world.state().conversations(among, after).map(|c| c.unwrap().id).collect::<Vec<_>>();
    assert_eq!(list(Among::Room(DESK), None), [chat(&c), chat(&a)]);
    assert_eq!(list(Among::Owner(NET, &other), None), [chat(&c)]);
    assert_eq!(list(Among::Network(NET), Some(chat(&c))), [chat(&b), chat(&a)]);
    assert_eq!(world.state().busy_rooms(NET).unwrap(), [DESK, YARD]);
}

#[test]
fn time_does_not_go_back_with_a_proposers_clock() {
    let mut world = World::new();
    world.now = Time(9000);
    let turn = world.turn(DESK, None);
    let fence = world.begun(&turn, None);
    world.now = Time(10);
    world.finish(fence, "hi").unwrap();
    assert_eq!(world.state().message(chat(&turn), 1).unwrap().unwrap().at, Time(9000));
}

#[test]
fn a_deleted_conversation_takes_its_turns_journals_with_it() {
    let mut world = World::new();
    let turn = world.turn(DESK, None);
    let fence = world.begun(&turn, None);
    let result = Step::Result { call: CallId(0, 0), outcome: CallOutcome::Ok, content: "PRIVATE".into() };
    world.advance(fence, vec![result], Vec::new(), Then::Continue).unwrap();
    world.finish(fence, "PRIVATE").unwrap();
    let holds_it = |world: &World| world.memory.0.values().any(|value| value.windows(7).any(|part| part == b"PRIVATE"));
    world.wait(48 * HOUR);
    assert!(holds_it(&world) && world.state().journal(turn.run, 0).count() == 3);
    world.run(Command::DeleteConversation { id: chat(&turn) }).unwrap();
    world.wait(Duration::ZERO);
    assert!(!holds_it(&world));
}

#[test]
fn a_clients_transcript_is_dropped_with_its_turn_and_its_message_is_stored_once() {
    let (mut world, mut conversation) = (World::new(), None);
    let called = Said { speaker: Speaker::Assistant, text: String::new(), calls: Vec::new() };
    for after in [Vec::new(), vec![called]] {
        let framing = Some(Framing { after, ..Framing::default() }.into());
        let turn = Turn { framing, ..world.turn(DESK, conversation) };
        let fence = world.begun(&turn, None);
        assert_eq!(world.state().brief(turn.run).unwrap().framing, turn.framing);
        let handed_back = Step::Result { call: CallId(0, 0), outcome: CallOutcome::HandedBack, content: String::new() };
        let then = Then::End { ending: Ending::Done { result: "asked".into() }, reported: None };
        let steps = vec![reply(10), handed_back];
        world.run(Command::Advance(Advance { fence, number: 0, steps, changes: Vec::new(), then })).unwrap();
        assert!(world.record(turn.run).turn.unwrap().hands_back);
        assert_eq!(world.state().brief(turn.run).unwrap().framing, None);
        conversation = Some(chat(&turn));
    }
    assert_eq!(world.said(conversation.unwrap()), ["hi", "asked", "asked"]);
}
