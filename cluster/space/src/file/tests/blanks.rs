use crate::testing::*;

#[test]
fn commenting_out_the_last_audience_does_not_open_the_room() {
    assert_eq!(
        refused("network: n\nrooms:\n  - id: vault\n    audience:\n      # - staff\n"),
        "line 4: `audience` has no value; list who may enter, or write `audience: []` to admit every key in scope"
    );
    assert_says(&refused(r#"{"network": "n", "rooms": [{"id": "a", "audience": null}]}"#), "`audience` has no value");
    assert_says(&refused("network: n\nrooms: [{id: a, topics: ['']}]"), "`topics` is blank");
    accepted("network: n\nrooms: [{id: vault, audience: []}]");
}

#[test]
fn a_key_that_sets_a_limit_must_have_a_value() {
    for (place, keys) in [
        ("KEY", &["area", "budget", "max_tasks", "timezone", "models", "embeddings"][..]),
        ("communities: [{id: a, KEY}]", &["area", "site", "budget"]),
        ("rooms: [{id: a, KEY}]", &["area", "topics", "budget"]),
        ("agents: {a: {KEY}}", &["reviewer", "output_schema", "max_steps", "model"]),
        ("tools: {t: {http: {url: 'http://h'}, KEY}}", &["approval", "parameters", "effect", "capability", "retries"]),
        ("tools: {t: {http: {url: 'http://h', KEY}}}", &["method"]),
        ("tools: {t: {http: {url: 'http://h'}, approval: {KEY}}}", &["by", "expires"]),
        ("webhooks: {w: {url: 'http://h', secret: {secret: S}, KEY}}", &["events"]),
    ] {
        for key in keys {
            let errors = refused(&format!("network: n\n{}", place.replace("KEY", &format!("{key}: "))));
            assert_says(&errors, &format!("line 2: `{key}` has no value; "));
            assert_eq!(errors.lines().count(), 1, "{errors}");
        }
    }
}

#[test]
fn a_key_that_only_adds_something_may_be_blank() {
    let loaded = accepted("network: n\nname:\ncontext:\ntools:\nagents:\ncommunities:\nrooms:\n");
    assert_eq!((loaded.network, loaded.warnings), (accepted("network: n").network, vec![]));
    let triangle = "{type: Polygon, coordinates: [[[0, 0], [1, 0], [1, 1]]]}";
    accepted(&format!("network: n\narea: {{type: Feature, id: null, properties: null, geometry: {triangle}}}"));
}

#[test]
fn prose_that_a_comment_cuts_short_is_warned_of() {
    let loaded = accepted("network: n\ncontext: Ask at desk #4 for keys. Open 9 to 5.");
    assert_eq!(loaded.network.settings.context.as_deref(), Some("Ask at desk"));
    assert_says(&loaded.warnings.concat(), "line 2: `context` stops at a `#`");
    for (rest, count) in [
        ("name: Café Süd #2\r\n", 1),
        ("name: #1 Bikes\ncontext: x", 1),
        ("agents:\n  a:\n    description: Desk #4\n    instructions: Go to\n      desk\t#4\n", 2),
        ("rooms:\n- id: a\n  topics:\n  - gate #4\n", 1),
        ("context: Ask at desk # a comment", 0),
        ("context: Ask at desk\n#name: x", 0),
        ("context:\n#name: x", 0),
        ("context: 'Ask at desk #4' #comment", 0),
        ("context: |\n  Ask at desk #4\n#comment", 0),
        ("context: We teach C#.", 0),
        ("max_tasks: 4 #comment", 0),
    ] {
        assert_eq!(accepted(&format!("network: n\n{rest}")).warnings.len(), count, "{rest}");
    }
}
