use super::*;

impl World {
    fn store(&mut self, shelf: Shelf, title: &str) -> Result<Document, Refusal> {
        let document = Document {
            id: DocumentId::new(NET, self.now, self.unique()),
            shelf: shelf.clone(),
            title: title.into(),
            audience: Vec::new(),
            text: self.upload(&[b"text"]),
            bytes: 4,
            digest: [0; 32],
            listed: false,
            added_by: KeyId::ROOT,
            added_at: self.now,
            revision: 0,
        };
        self.run(Command::PutDocument { document, once: None })?;
        Ok(self.state().document_titled(NET, &shelf, title).unwrap().unwrap())
    }

    fn remember(&mut self, fence: Fence, keeper: &Keeper, text: &str) -> Result<Outcome, Refusal> {
        let memory = crate::Memory {
            id: MemoryId::new(NET, self.now, self.unique()),
            keeper: keeper.clone(),
            text: text.into(),
            made_in: Scope::Network(NET),
            audience: Vec::new(),
            created: self.now,
            revision: 0,
        };
        self.advance(fence, Vec::new(), vec![Change::Remember(memory)], Then::Continue)
    }

    fn kept(&self, keeper: &Keeper) -> usize {
        self.state().memories(NET, keeper, None).count()
    }
}

#[test]
fn a_replaced_document_keeps_its_id_and_one_revision_and_loses_its_old_text() {
    let mut world = World::new();
    let [first, other, second] = ["a", "b", "a"].map(|title| world.store(Shelf::Network, title).unwrap());
    world.run(Command::RemoveDocument { id: other.id }).unwrap();
    world.wait(2 * HOUR);
    let revisions: Vec<_> = world.state().revisions(NET, 0).map(Result::unwrap).collect();
    assert_eq!(revisions, [(3, Revised::Document(first.id)), (4, Revised::Document(other.id))]);
    assert_eq!([first, other, second].map(|it| world.state().blob(it.text).is_ok()), [false, false, true]);
}

#[test]
fn what_a_removed_room_knew_goes_with_it_and_nothing_else_does() {
    let mut world = World::new();
    let (task, room) = (world.task(&[]), Keeper::Room(DESK.number));
    let fence = world.started(task);
    for number in 0..150 {
        world.store(Shelf::Room(DESK.number), &number.to_string()).unwrap();
        world.remember(fence, &room, &number.to_string()).unwrap();
    }
    let kept = world.store(Shelf::Room(YARD.number), "0").unwrap();
    world.change(&[DESK], true).unwrap();
    world.wait(Duration::ZERO);
    assert_eq!(world.state().documents(NET, None).map(Result::unwrap).collect::<Vec<_>>(), [kept]);
    assert_eq!((world.kept(&room), world.store(Shelf::Room(DESK.number), "late")), (0, Err(Refusal::RoomRemoved)));
}

#[test]
fn a_run_remembers_only_for_its_own_person_and_room_and_the_same_words_once() {
    let mut world = World::new();
    let (task, own) = (world.task(&[]), Keeper::Person(origin(DESK).owner));
    let fence = world.started(task);
    for other in [Keeper::Person(Owner::User("bo".into())), Keeper::Room(YARD.number)] {
        assert_eq!(world.remember(fence, &other, "x"), Err(Refusal::Missing("memory")));
    }
    assert!(matches!(world.remember(fence, &own, &"x".repeat(1001)), Err(Refusal::TooMany { .. })));
    for text in ["x", "y", "x"] {
        world.remember(fence, &own, text).unwrap();
    }
    assert_eq!(world.state().memories(NET, &own, None).map(|it| it.unwrap().text).collect::<Vec<_>>(), ["x", "y"]);
}

#[test]
fn erasing_a_person_takes_as_many_commands_as_it_needs_and_stops_their_turn() {
    let (mut world, person) = (World::new(), origin(DESK).owner);
    let mut last = None;
    for number in 0..100 {
        let turn = world.turn(DESK, None);
        let fence = *last.insert(world.begun(&turn, None));
        world.remember(fence, &Keeper::Person(person.clone()), &number.to_string()).unwrap();
    }
    for is_left in [true, false] {
        world.run(Command::ErasePerson { network: NET, person: person.clone() }).unwrap();
        assert_eq!(world.state().knows(NET, &person), Ok(is_left));
    }
    assert_eq!(world.remember(last.unwrap(), &Keeper::Person(person), "late"), Err(Refusal::Fenced));
}
