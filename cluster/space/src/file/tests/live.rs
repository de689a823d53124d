use serde_json::json;

use crate::{Atlas, NoFiles, Point, RoomIx, load};

const WHOLE: &str = "
network: acme
presence: {margin_m: 5, dwell: 90s, timeout: 2m}
workflows: {tidy: {steps: [{id: a, sleep: 1s}]}}
live:
  guide:
    hz: 0.5
    brain: default
    instructions: Be kind.
    scene: '{{ entity.attributes.says }}'
    fresh: 2s
    position: {lon: 10, lat: 50}
    speed_mps: 3
    sense_m: 40
    record: false
    capabilities: [tasks.create, workflow.tidy]
    intents:
      zebra:
        description: First, though it sorts last.
        when: entity.distance_m < 5
        cooldown: 0
        rate: {times: 2, per: 1m}
        do:
          - say: '007'
          - move: '{{ entity }}'
          - move: {lon: '{{ entity.lon }}', lat: 50}
          - signal: {busy: true, gone: null}
          - spawn: {id: 'coin-{{ count }}', ttl: 30s, attributes: {worth: 5}}
          - remove: '{{ entity.id }}'
          - emit: {name: seen, data: [1, '{{ time.hour }}']}
          - task: {goal: Help., priority: 3}
          - task: {workflow: tidy, input: {n: 1}}
      ant: {description: Second., do: [{say: '{{ room.name }}'}]}
communities:
  - id: west
    area: {circle: {lon: 10, lat: 50, radius_m: 2000}}
    rooms:
      - {id: desk, live: {guide: {brain: embedding, threshold: 0.4, position: centre, intents: {a: {description: d, do: [{say: hi}]}}}}}
";

fn faults(agent: &str) -> String {
    load(format!("network: acme\nlive: {{it: {agent}}}").as_bytes(), &NoFiles).unwrap_err().to_string()
}

#[test]
fn every_key_survives_an_export_and_intents_keep_their_order() {
    let loaded = load(WHOLE.as_bytes(), &NoFiles).unwrap();
    assert_eq!(loaded.warnings, [""; 0]);
    for exported in [loaded.network.to_yaml(), loaded.network.to_json().to_string()] {
        assert_eq!(load(exported.as_bytes(), &NoFiles).unwrap().network, loaded.network, "{exported}");
    }
    let atlas = Atlas::new(loaded.network.into());
    let intents = |room| {
        Vec::from_iter(
            atlas.live_agents(atlas.find_room("west", room).unwrap())["guide"]
                .intents
                .iter()
                .map(|it| (&*it.name, it.is_about_entity)),
        )
    };
    assert_eq!([intents("lobby"), intents("desk")], [vec![("zebra", true), ("ant", false)], vec![("a", false)]]);
}

#[test]
fn a_slip_is_refused_with_the_file() {
    for (agent, cause) in [
        ("{}", "`intents` is missing"),
        ("{hz: 31, intents: {a: {do: [{say: hi}]}}}", "to 30"),
        ("{brain: rule, intents: {a: {do: [{say: hi}]}}}", "did you mean `rules`"),
        ("{brain: default, intents: {a: {do: [{say: hi}]}}}", "`description` is missing"),
        ("{brain: default, intents: {wait: {description: d, do: [{say: hi}]}}}", "to do nothing"),
        ("{scene: x, intents: {a: {do: [{say: hi}]}}}", "other than `rules`"),
        ("{intents: {a: {when: entity.dwel_s > 1, do: [{say: hi}]}}}", "did you mean `dwell_s`"),
        ("{intents: {a: {when: entity.vip, do: [{say: hi}]}}}", "entity.attributes.vip"),
        ("{intents: {a: {when: entity.distance_m < 3, do: [{say: hi}]}}}", "no `position`"),
        ("{intents: {a: {when: signal.rain, do: [{say: hi}]}}}", "did you mean `signals`"),
        ("{intents: {a: {do: [{sey: hi}]}}}", "did you mean `say`"),
        ("{intents: {a: {do: [{say: hi, emit: {name: x}}]}}}", "one of: say"),
        ("{intents: {a: {do: []}}}", "1 to 16 actions"),
        ("{intents: {a: {do: {say: hi}}}}", "must be a list"),
        ("{intents: {a: {do: [{move: {lon: 1, lat: 1}}]}}}", "have a `position`"),
        ("{intents: {a: {do: [{spawn: {ttl: 1s}}]}}}", "`lon` is missing"),
        ("{intents: {a: {cooldown: 10, do: [{say: hi}]}}}", "with its unit"),
        ("{intents: {a: {do: [{task: {workflow: nope}}]}}}", "not under `workflows`"),
        ("{intents: {a: {do: [{task: {goal: g, agent: nobody}}]}}}", "which no room has"),
    ] {
        assert!(faults(agent).contains(cause), "{agent}: {}", faults(agent));
    }
    let loose =
        load(b"network: acme\nlive: {it: {intents: {a: {do: [{task: {goal: g}}]}}}}", &NoFiles).unwrap().warnings;
    assert!(loose[0].contains("needs the capability `tasks.create`") && loose[1].contains("every second"), "{loose:?}");
}

#[test]
fn beside_each_a_row_fills_the_position_and_leaves_the_ticks_templates_alone() {
    let file = "
network: acme
communities:
  - each: {file: shops.csv, id: code, lon: lon, lat: lat, radius_m: 100}
    live: {it: {position: {lon: '{{ lon }}', lat: '{{ lat }}'}, intents: {a: {do: [{say: '{{ entity.id }}'}]}}}}";
    let network = crate::testing::accepted_with(file, &[("shops.csv", "code,lon,lat\na,10,50")]).network;
    let agent = &network.communities[0].settings.live["it"];
    assert_eq!(agent.position, Some(crate::Stand::At(Point::new(10.0, 50.0).unwrap())));
    assert_eq!(agent.intents[0].steps[0].with, "{{ entity.id }}");
}

#[test]
fn an_atlas_with_added_rooms_routes_as_one_that_was_made_with_them() {
    let base = Atlas::new(load(WHOLE.as_bytes(), &NoFiles).unwrap().network.into());
    let read = |id, lon: f64, topics: &[&str]| {
        let keys = json!({ "area": { "circle": { "lon": lon, "lat": 50, "radius_m": 700 } }, "topics": topics });
        (0, base.network().read_room(0, id, keys.as_object().unwrap().clone()).unwrap().0)
    };
    let added = base.with_rooms([read("zoo", 10.005, &[]), read("arch", 10.025, &[]), read("fair", 10.0, &["rides"])]);
    let (whole, mut found) = (Atlas::new(added.network().clone()), std::collections::BTreeSet::new());
    for step in 0..400 {
        let point = Point::new(9.96 + f64::from(step) * 0.0002, 50.001).unwrap();
        let routed = |atlas: &Atlas| {
            let shortlist = atlas.shortlist(crate::Place::Point(point), &|_| true).ok()?;
            [None, shortlist.match_keywords("rides")].map(|it| shortlist.choose(it).ok().map(|it| it.room)).into()
        };
        let rooms: Option<[Option<RoomIx>; 2]> = routed(&added);
        assert_eq!(rooms, routed(&whole), "{point:?}");
        found.extend(rooms.into_iter().flatten().flatten().map(|room| added.room(room).id.clone()));
    }
    assert_eq!(Vec::from_iter(found), ["arch", "desk", "fair", "zoo"]);
}

#[test]
fn a_pop_up_opens_though_what_it_inherits_names_an_agent_of_another_room() {
    let file = "
network: acme
live: {guide: {capabilities: [tasks.create], intents: {call: {cooldown: 0h, do: [{task: {goal: Help., agent: mechanic}}]}}}}
communities:
  - {id: west, area: {circle: {lon: 10, lat: 50, radius_m: 2000}}, rooms: [{id: shop, agents: {mechanic: {}}}]}
";
    let keys = serde_json::from_value(json!({"area": crate::testing::circle(10.0, 50.0, 50.0)})).unwrap();
    assert_eq!(crate::testing::accepted(file).network.read_room(0, "fair", keys).unwrap().0.id, "fair");
}

#[test]
fn an_agent_in_a_room_that_no_entity_can_enter_draws_a_warning() {
    let file = "network: a\nrooms: [{id: r, topics: [brakes], live: {it: {intents: {hail: {do: [{say: Hi}]}}}}}]";
    crate::testing::assert_says(&crate::testing::accepted(file).warnings.join("\n"), "never ticks");
}
