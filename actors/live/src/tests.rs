use std::sync::Arc;

use serde_json::{Value, json};
use wardroom_space::{Atlas, NoFiles, Point, RoomIx, load};

use crate::*;

const GREETER: &str = "
    hz: 10
    capabilities: [tasks.create]
    intents:
      greet:
        when: entity.dwell_s >= 90
        cooldown: 2m
        do: [{say: 'Hello, {{ entity.id }}.'}, {task: {goal: 'Help {{ entity.id }}.'}}]
      warn:
        when: count > 2 and signals.weather == 'rain'
        rate: {times: 2, per: 1m}
        do: [{emit: {name: crowd, data: {count: '{{ count }}'}}}]";

fn atlas(agent: &str) -> Atlas {
    let file = format!("network: acme\nlive:\n  it:{agent}");
    Atlas::new(load(file.as_bytes(), &NoFiles).unwrap_or_else(|errors| panic!("{errors}")).network.into())
}

fn mind(agent: &str) -> Mind {
    Mind::new(Arc::clone(atlas(agent).live_agents(RoomIx { community: 0, room: 0 })["it"]), Memory::default())
}

fn scene(people: &[(&str, u64, Value)], signals: Value) -> Arc<Scene> {
    let at = Point::new(10.0, 50.0).unwrap();
    let sensed = |(id, dwell_s, attributes): &(&str, u64, Value)| Sensed {
        id: (*id).into(),
        kind: Kind::Tracked,
        at,
        dwell_s: *dwell_s,
        attributes: attributes.is_object().then(|| attributes.clone().into()),
    };
    Arc::new(Scene {
        room: Place { path: "acme/home/lobby".into(), name: "lobby".into(), open: true }.into(),
        time: Clock { date: "2030-01-01".into(), weekday: "tue".into(), hour: 9, minute: 30 }.into(),
        count: people.len() as u64,
        entities: people.iter().map(sensed).collect(),
        signals: signals.into(),
        position: Some(at.moved(0.0, 30.0)),
        is_held: false,
    })
}

fn step(mind: &mut Mind, scene: &Arc<Scene>, at: u64, thought: Option<(&str, &str)>) -> Step {
    let thought = thought.map(|(intent, entity)| Choice { intent: intent.into(), entity: Some(entity.into()) });
    mind.step(scene, at, thought.as_ref(), &|_, _| None)
}

fn done(step: Step) -> Value {
    json!(step.act.map(|act| act.actions))
}

#[test]
fn rules_take_the_first_intent_that_is_allowed_and_rest_for_each_entity() {
    let mut mind = mind(GREETER);
    let three =
        scene(&[("a", 95, json!(null)), ("b", 90, json!(null)), ("c", 89, json!(null))], json!({"weather": "rain"}));
    let greeting = |who: &str| json!([{"say": format!("Hello, {who}.")}, {"task": {"goal": format!("Help {who}."), "agent": null, "priority": 0}}]);
    let crowd = json!([{"emit": {"name": "crowd", "data": {"count": 3}}}]);
    for (at, expected) in [
        (1000, greeting("a")),
        (1100, greeting("b")),
        (1200, crowd.clone()),
        // An intent with effects rests for a second, and this one then meets its rate.
        (2100, json!(null)),
        (2200, crowd.clone()),
        (61_100, json!(null)),
        (61_200, crowd),
        (121_000, greeting("a")),
    ] {
        assert_eq!(done(step(&mut mind, &three, at, None)), expected, "{at}");
    }
}

#[test]
fn a_brain_cannot_overrule_the_policy() {
    let mut mind = mind(
        "
    brain: default
    intents:
      greet: {description: d, when: entity.dwell_s >= 90, cooldown: 1m, do: [{say: hi}]}
      hire: {description: d, cooldown: 1m, do: [{say: hi}, {task: {goal: g}}]}
      echo: {description: d, do: [{say: first}, {say: '{{ entity.attributes.says }}'}]}",
    );
    let two = scene(&[("early", 1, json!(null)), ("late", 100, json!(null))], json!({}));
    assert!(step(&mut mind, &two, 0, None).act.is_none());
    assert_eq!(done(step(&mut mind, &two, 100, Some(("greet", "late")))), json!([{"say": "hi"}]));
    let before = mind.memory().clone();
    for (thought, reason) in [
        (("explode", "late"), "not one of"),
        (("greet", "early"), "does not hold"),
        (("greet", "gone"), "not in sight"),
        (("greet", "late"), "cooldown"),
        (("hire", "late"), "capability"),
        (("echo", "late"), "not there"),
    ] {
        let step = step(&mut mind, &two, 200, Some(thought));
        assert!(step.act.is_none() && step.refused[0].reason.contains(reason), "{thought:?}: {step:?}");
    }
    assert_eq!(*mind.memory(), before);
}

#[test]
fn one_entity_that_cannot_be_served_does_not_hold_up_the_next() {
    let mut mind = mind(
        "
    position: centre
    intents:
      serve:
        when: entity.attributes.vip and entity.distance_m == 30
        do: [{say: '{{ entity.attributes.name }}'}, {move: '{{ entity }}'}]",
    );
    let people =
        [("plain", 0, json!(null)), ("nameless", 0, json!({"vip": true})), ("c", 0, json!({"vip": true, "name": 7}))];
    let step = step(&mut mind, &scene(&people, json!({})), 0, None);
    assert_eq!(Vec::from_iter(step.refused.iter().map(|it| it.choice.entity.as_deref())), [Some("nameless")]);
    assert_eq!(done(step), json!([{"say": "7"}, {"move": {"lon": 10.0, "lat": 50.0}}]));
}

#[test]
fn a_brain_is_asked_only_where_something_could_be_done_and_in_words_that_seldom_change() {
    let mut mind = mind(
        "
    brain: embedding
    intents:
      greet: {description: d, when: entity.dwell_s >= 60, cooldown: 1m, do: [{say: hi}]}
      close: {description: d, when: time.hour >= 22, do: [{say: bye}]}",
    );
    let waiting =
        |dwell_s| scene(&[("new", 0, json!(null)), ("a", dwell_s, json!({"says": "Hello?"}))], json!({"queue": 2}));
    let asked =
        |mind: &Mind, dwell_s| Vec::from_iter(mind.offers(&waiting(dwell_s), 0).0.into_iter().map(|it| it.text));
    assert_eq!(
        asked(&mind, 130),
        ["says: Hello? Has been here for over 2 minutes. queue: 2. A few are here in the morning."]
    );
    assert_eq!(asked(&mind, 130), asked(&mind, 290));
    step(&mut mind, &waiting(130), 0, Some(("greet", "a")));
    let (offers, step) = mind.offers(&waiting(130), 100);
    assert_eq!((offers.len(), step.wakes), (0, Some(60_000)));
}

/// Ten minutes at 10 Hz, with people who come and go, ticks that are missed, and a room that refuses some choices.
fn recording() -> (Vec<u8>, Vec<(u64, Act)>) {
    recording_in("acme/home/lobby", false)
}

fn recording_in(room: &str, is_pop_up: bool) -> (Vec<u8>, Vec<(u64, Act)>) {
    let (mut mind, mut tape, mut acts) = (mind(GREETER), Vec::new(), Vec::new());
    let mut reel = Reel::start(room.into(), "it".into(), &[], is_pop_up, &mind, &mut tape);
    let mut now = scene(&[], json!({}));
    for tick in (0..6000_u64).filter(|tick| !(1000..1007).contains(tick) && tick % 611 != 610) {
        if tick % 50 == 0 {
            let here = |&n: &u64| (n * 500..n * 500 + 3000).contains(&tick);
            let names: Vec<_> = (0..9).filter(here).map(|n| (format!("p{n}"), (tick - n * 500) / 10)).collect();
            let people: Vec<_> = names.iter().map(|(id, dwell_s)| (&**id, *dwell_s, json!(null))).collect();
            now = scene(&people, json!({"weather": if tick % 2000 < 900 { "rain" } else { "sun" }}));
        }
        if tick == 3000 {
            reel.flush(&mut tape);
            reel = Reel::start(room.into(), "it".into(), &[], is_pop_up, &mind, &mut tape);
        }
        let veto = |choice: &Choice, _: &[Action]| (choice.entity.as_deref() == Some("p2")).then(|| "no".into());
        let step = mind.step(&now, tick * 100, None, &veto);
        reel.tick(tick * 100, &now, None, &step, &mut tape);
        acts.extend(step.act.map(|act| (tick * 100, act)));
    }
    reel.flush(&mut tape);
    (tape, acts)
}

fn replay(tape: &[u8], policy: Option<&str>) -> (Totals, Vec<Difference>) {
    let (mut replay, mut differences) = (Replay::new(policy.map(atlas)), Vec::new());
    for line in tape.split_inclusive(|&byte| byte == b'\n') {
        replay.feed(serde_json::from_slice(line).unwrap(), &mut |it| differences.push(it)).unwrap();
    }
    (replay.totals(), differences)
}

#[test]
fn ten_minutes_replay_to_the_same_actions() {
    let (tape, acts) = recording();
    assert!(acts.len() > 20, "{}", acts.len());
    for policy in [None, Some(GREETER)] {
        let (totals, differences) = replay(&tape, policy);
        assert_eq!(differences, []);
        assert_eq!((totals.ticks, totals.span), (6000 - 7 - 9, Some([0, 599_900])));
        assert_eq!([totals.recorded, totals.replayed], [acts.len() as u64; 2]);
    }
}

#[test]
fn a_changed_policy_shows_where_it_would_differ_even_in_ticks_that_were_quiet() {
    let (tape, acts) = recording();
    let (_, differences) = replay(&tape, Some(&GREETER.replace("cooldown: 2m", "cooldown: 31500ms")));
    let (first, Act { choice, .. }) = acts.iter().find(|(_, act)| act.choice.intent == "greet").unwrap();
    assert_eq!((differences[0].at, &differences[0].recorded), (first + 31_500, &None));
    assert_eq!(differences[0].replayed.as_ref().unwrap().choice, *choice);

    let (totals, _) = replay(&tape, Some(&GREETER.replace("[tasks.create]", "[]")));
    assert_eq!(totals.replayed, acts.iter().filter(|(_, act)| act.choice.intent == "warn").count() as u64);
}

#[test]
fn a_room_is_followed_through_a_rename_and_only_a_pop_up_goes_on_without_the_file() {
    let replayed = |is_pop_up, communities: &str| {
        let (tape, acts) = recording_in("acme/west/desk", is_pop_up);
        let agent = GREETER.replace('\n', "\n      ");
        let file = format!("network: acme\ncommunities:\n{}", communities.replace("AGENT", &agent));
        let mut replay = Replay::new(Some(Atlas::new(load(file.as_bytes(), &NoFiles).unwrap().network.into())));
        for line in tape.split_inclusive(|&byte| byte == b'\n') {
            replay.feed(serde_json::from_slice(line).unwrap(), &mut drop).unwrap();
        }
        assert_eq!(replay.totals().recorded, acts.len() as u64);
        (replay.totals().differences, replay.warnings().collect::<String>(), acts.len() as u64)
    };
    let renamed = "- id: new\n  was: west\n  rooms:\n  - id: counter\n    was: desk\n    live:\n      it:AGENT";
    assert_eq!(replayed(false, renamed).0, 0);
    assert_eq!(replayed(true, "- id: west").0, 0);
    assert_ne!(replayed(true, "- {id: west, rooms: [{id: desk}]}").0, 0);
    assert!(replayed(true, "- id: east").1.contains("no room"));
    for changed in ["- id: west", "- {id: west, rooms: [{id: counter, was: desk}]}"] {
        let (differences, warnings, acts) = replayed(false, changed);
        assert_eq!((differences, warnings.contains("no room acme/west/desk")), (acts, !changed.contains("was")));
    }
}

#[test]
fn a_later_format_is_refused() {
    let fault = Replay::new(None).feed(Entry::Recording(FORMAT + 1), &mut |_| {}).unwrap_err();
    assert!(fault.contains("this release reads up to 1"), "{fault}");
}
