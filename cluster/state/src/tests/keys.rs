use super::*;

const WEST: Scope = Scope::Community(NET, PlaceNumber(0));
const AT_DESK: Scope = Scope::Room(NET, PlaceNumber(0), DESK.number);

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

fn member() -> Grant {
    Grant {
        role: Role::Member,
        scope: WEST,
        audience: names(&["staff"]),
        capabilities: Some(names(&["pay"])),
        entity: None,
    }
}

fn make(world: &mut World, maker: Option<&Key>, grant: Grant, expires: Option<Time>) -> Result<Key, Refusal> {
    let id = KeyId::new(grant.scope.network(), world.now, world.unique());
    let makers = maker.map(|maker| [&maker.makers[..], &[maker.id]].concat()).unwrap_or_default();
    let key = Key {
        id,
        hash: [1; 32],
        name: None,
        grant,
        budget: None,
        rate: None,
        makers,
        created: world.now,
        expires,
        revoked: None,
        unclaimed_until: None,
        origin: None,
    };
    world.run(Command::CreateKey { key: key.clone(), once: None }).map(|_| key)
}

fn status(world: &World, key: &Key) -> KeyStatus {
    world.state().key_status(&world.state().key(key.id).unwrap().unwrap(), world.now).unwrap()
}

#[test]
fn no_key_is_stronger_than_its_maker() {
    let mut world = World::new();
    let maker = make(&mut world, None, member(), None).unwrap();
    for stronger in [
        Grant { role: Role::Admin, ..member() },
        Grant { scope: Scope::Network(NET), ..member() },
        Grant { scope: Scope::Room(NET, PlaceNumber(9), DESK.number), ..member() },
        Grant { audience: names(&["staff", "manager"]), ..member() },
        Grant { capabilities: Some(names(&["wipe"])), ..member() },
        Grant { capabilities: None, ..member() },
    ] {
        let made = make(&mut world, Some(&maker), stronger.clone(), None);
        assert!(matches!(made, Err(Refusal::Stronger(_))), "{stronger:?}");
    }
    let guest = make(&mut world, Some(&maker), Grant { role: Role::Guest, scope: AT_DESK, ..member() }, None).unwrap();
    assert!(matches!(make(&mut world, Some(&guest), guest.grant.clone(), None), Err(Refusal::Stronger(_))));
}

#[test]
fn a_key_ends_with_any_key_above_it_and_with_its_network() {
    let mut world = World::new();
    let top = make(&mut world, None, member(), Some(Time(100))).unwrap();
    let middle = make(&mut world, Some(&top), member(), None).unwrap();
    let bottom = make(&mut world, Some(&middle), member(), None).unwrap();
    let (sibling, other) =
        (make(&mut world, Some(&top), member(), None).unwrap(), make(&mut world, None, member(), None).unwrap());
    world.run(Command::RevokeKey { id: middle.id }).unwrap();
    assert_eq!([&bottom, &sibling].map(|key| status(&world, key)), [KeyStatus::Revoked, KeyStatus::Active]);
    assert!(make(&mut world, Some(&bottom), member(), None).is_err());
    world.now = Time(100);
    assert_eq!([&sibling, &other].map(|key| status(&world, key)), [KeyStatus::Expired, KeyStatus::Active]);
    world.run(Command::RemoveNetwork { id: NET, cancel: false }).unwrap();
    assert_eq!(status(&world, &other), KeyStatus::Revoked);
}

#[test]
fn a_room_admits_a_key_by_scope_and_audience() {
    let elsewhere = Scope::Room(NetworkId(8), PlaceNumber(0), DESK.number);
    assert!(member().may_enter(AT_DESK, &[]) && member().may_enter(AT_DESK, &names(&["manager", "staff"])));
    assert!(!member().may_enter(AT_DESK, &names(&["manager"])) && !member().may_enter(elsewhere, &[]));
    assert!(Grant::ROOT.may_enter(elsewhere, &names(&["manager"])));
}

#[test]
fn work_outlives_its_keys_expiry_but_begins_no_effect_after_its_revocation() {
    let mut world = World::new();
    let key = make(&mut world, None, member(), Some(Time(100))).unwrap();
    let mut task = world.card(DESK, &[]);
    task.origin.key = key.id;
    let id = world.add(task);
    let (fence, started) = (world.started(id), || vec![Step::Started { call: CallId(0, 0) }]);
    world.now = Time(200);
    world.advance(fence, started(), Vec::new(), Then::Continue).unwrap();
    world.run(Command::RevokeKey { id: key.id }).unwrap();
    assert_eq!(world.advance(fence, started(), Vec::new(), Then::Continue), Err(Refusal::KeyRevoked));
    let mut turn = world.turn(DESK, None);
    turn.origin.key = key.id;
    assert_eq!(world.begin(&turn, None), Err(Refusal::KeyRevoked));
}
