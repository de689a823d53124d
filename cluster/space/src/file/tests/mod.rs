mod blanks;
mod crew;
mod each;
mod formats;
mod knowledge;
mod live;
mod models;
mod tables;
mod tools;
mod workflows;

use serde_json::json;

use crate::testing::*;
use crate::*;

#[test]
fn an_id_alone_is_a_network_with_one_lobby_and_the_embedded_model() {
    let network = accepted("network: me").network;
    assert_eq!(network.communities, [Community::home()]);
    assert_eq!(network.models[DEFAULT_MODEL].provider, Provider::Embedded);
    assert_eq!(network.to_yaml(), "network: me\n");
}

#[test]
fn the_demo_loads_without_warnings() {
    assert_eq!(accepted(include_str!("../../../../../examples/harbour/network.yaml")).warnings, [""; 0]);
}

#[test]
fn unknown_keys_are_all_reported_with_line_and_suggestion() {
    let yaml = "network: a\ncontxt: x\nrooms:\n  - id: r\n    topic: [x]\n";
    let json = "{\"network\": 1,\n\t\"contxt\": 2\n,\"rooms\": [\n{\"id\": \"\\ud840\\udc00\",\n\"topic\": []}]}";
    for file in [yaml, json] {
        assert_eq!(
            refused(file),
            "line 2: unknown key `contxt`; did you mean `context`?\nline 5: unknown key `topic`; did you mean `topics`?"
        );
    }
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    for (rest, cause) in [
        ("name: a\nname: b", "line 3: `name` is given twice"),
        ("rooms: [{id: a}, {name: A}]", "`a` is used twice"),
        ("rooms: [{id: a/b}]", "try `a-b`"),
        ("rooms: [{id: '..'}]", "no letter or digit"),
        ("rooms: [{context: x}]", "needs an `id`"),
        ("rooms: [desk]", "must list entries"),
        ("rooms: {id: a}", "must be a list"),
        ("rooms: [{id: a, audience: ['']}]", "`audience` is blank"),
        ("rooms: [{id: a, topics: 'x, y'}]", "brackets"),
        ("rooms: [{id: lobby, topics: [x]}]", "cannot be given to a lobby"),
        ("timezone: New York", "`America/New_York`"),
        ("outside: neerest", "`nearest`"),
        ("default_room: home/loby", "`home/lobby`"),
        ("agents: {a: {model: defalt}}", "`default`"),
        ("agents: {a: {public: maybe}}", "true or false"),
        ("models: {big: {}}", "none named `default`"),
        ("models: {default: {max_tokens: 600, context_tokens: 500}}", "no room for a prompt"),
        ("models: {default: {base_url: 'http://h', model: m, timeout: 30}}", "with its unit"),
        ("models: {default: {timeout: 30s}}", "`timeout` does not apply to the embedded model"),
        ("models: {default: {provider: embedded, concurrency: 2}}", "`concurrency` does not apply to the embedded"),
        ("models: {default: {provider: openai, model: m}}", "`base_url` is missing"),
        ("models: {default: {provider: anthropic}}", "`model` is missing"),
        ("rooms: [{id: a, modules: {calender: true}}]", "did you mean `calendar`"),
        ("area: {file: a.geojson}", "a node never opens files"),
        ("area: {circle: {lon: 25, lat: 121, radius_m: 5}}", "swapped"),
        ("area: {circle: {lon: 0, lat: 0, radius_m: -5}}", "`radius_m` must be from"),
        ("context: {{ phone }}", "put quotes"),
        ("context: !include x", "tag"),
        ("context: &a [*a]", "its own anchor"),
        ("context: a: b", "line 2: this is not valid YAML"),
        ("---\nnetwork: b", "second document"),
        ("name: a\0b", "not UTF-8"),
    ] {
        assert_says(&refused(&format!("network: n\n{rest}")), cause);
    }
    assert_says(&refused(""), "starts with `network: ID`");
    assert_says(&refused("{\"network\": \"n\",\n\"name\": [}"), "line 2: this is not valid JSON");
}

#[test]
fn a_secret_in_the_file_is_refused_and_never_repeated() {
    for keys in [
        "base_url: 'http://h/v1', api_key: sk-hush",
        "base_url: 'http://h/v1', api_key:sk-hush",
        "base_url: 'http://h/v1', api_key: {sk-hush}",
        "base_url: 'http://h/v1', api_key: {secret: sk-hush}",
        "base_url: 'http://me:hush@h/v1'",
        "base_url: 'http://h/v1?key=hush'",
    ] {
        let errors = refused(&format!("network: n\nmodels: {{default: {{model: m, {keys}}}}}"));
        assert!(!errors.contains("hush"), "{errors}");
    }
}

#[test]
fn a_model_has_what_it_states() {
    let file = "network: n\nagents: {assistant: {model: big}}\nmodels:\n  big: {base_url: 'http://h/v1/', model: 3.10, \
                api_key: {secret: KEY}, max_tokens: 9000, temperature: 0, timeout: 1m 30s, concurrency: 2, \
                price: {input: 0, output: 1.5}}";
    let provider =
        Provider::Openai { base_url: "http://h/v1".into(), model: "3.10".into(), api_key_secret: Some("KEY".into()) };
    assert_eq!(
        accepted(file).network.models["big"],
        ModelSettings {
            provider,
            max_tokens: 9000,
            context_tokens: 18000,
            temperature: Some(0.),
            timeout_ms: 90_000,
            concurrency: 2,
            price: Some(Price { input: 0., output: 1.5 }),
            fallback: None,
            per_minute: Rate::default(),
        }
    );
}

#[test]
fn ids_keep_their_spelling_and_names_make_ids_in_any_script() {
    let file = "network: n\ncommunities: [{id: 007}, {id: no}, {id: 1e3}, {name: \" Cafe\u{301} (Süd)! \"}, {name: हिन्दी नगर}, {name: 台北/信義}]";
    let ids: Vec<String> = accepted(file).network.communities.into_iter().map(|it| it.id).collect();
    assert_eq!(ids, ["007", "1e3", "café-süd", "no", "हिन्दी-नगर", "台北-信義"]);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let file = "# Notes\nnetwork: café\ncontext: |\n  One.\n  Two.\n";
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    for bytes in [
        windows.clone().into(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        utf16(file, u16::to_le_bytes),
    ] {
        assert_eq!(load(&bytes, &NoFiles).unwrap().network, accepted(file).network);
    }
    assert_says(&load(b"network: n\nname: caf\xe9", &NoFiles).unwrap_err().to_string(), "line 2: this is not UTF-8");
}

#[test]
fn aliases_and_merges_are_followed() {
    let file = "network: n\nrooms:\n- &a {id: a, name: Desk, topics: &t [x]}\n- {<<: *a, id: b}\n- {id: c, topics: *t}";
    let rooms = accepted(file).network.communities.remove(0).rooms;
    assert_eq!((&*rooms[1].name, &rooms[1].topics, &rooms[2].topics), ("Desk", &rooms[0].topics, &rooms[0].topics));
}

#[test]
fn aliases_nesting_and_errors_are_bounded() {
    let doubling: String = (1..40).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert_says(&refused(&format!("k0: &a0 x\n{doubling}")), "aliases written out");
    let chain: String = (1..99).map(|n| format!("k{n}: &a{n} [*a{}]\n", n - 1)).collect();
    assert_says(&refused(&format!("k0: &a0 x\n{chain}")), "nested over");
    assert_says(&refused(&format!("{{\"a\": {}{}}}", "[".repeat(100), "]".repeat(100))), "nested over");
    assert_says(&refused(&format!("network: {}", "x".repeat(129))), "longer than 128 bytes");
    let unknown: String = (0..500).map(|n| format!("k{n}: x\n")).collect();
    assert_eq!(refused(&format!("network: n\n{unknown}")).lines().count(), 21);
}

#[test]
fn rooms_that_a_place_will_not_reach_are_warned_of() {
    let file = json!({"network": "n", "communities": [
        {"id": "web"},
        {"id": "west", "area": rectangle(0., 0., 1., 1.), "rooms": [
            {"id": "a"}, {"id": "b"},
            {"id": "far", "area": rectangle(5., 5., 6., 6.)},
            {"id": "pier", "area": rectangle(0.9, -1., 0.95, 2.)}]}]});
    let warnings = accepted(&file.to_string()).warnings;
    assert_eq!(warnings.len(), 3, "{warnings:?}");
    assert_says(&warnings[0], "n/web has no area");
    assert_says(&warnings[1], "n/west/b is never chosen by place");
    assert_says(&warnings[2], "n/west/far lies wholly outside");
}

#[test]
fn a_site_without_an_area_is_warned_of_with_or_without_a_map() {
    for other in [json!({"id": "b"}), json!({"id": "b", "area": circle(0., 0., 5.)})] {
        let file = json!({"network": "n", "communities": [{"id": "a", "site": {"lon": 10.5, "lat": 50}}, other]});
        let warnings = accepted(&file.to_string()).warnings;
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert_says(&warnings[0], "n/a has a `site` but no area");
        assert_says(&warnings[0], "area: {circle: {lon: 10.5, lat: 50, radius_m: 3000}}");
    }
}
