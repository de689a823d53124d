use proptest::prelude::*;
use serde_json::{Value, json};

use crate::testing::*;
use crate::*;

#[test]
fn an_export_reads_like_a_file_that_a_person_wrote() {
    let file = "\
network: acme
name: Acme, Inc.
context: |
  We fix bikes.

  Call {{ us }}.
communities:
  - id: \"007\"
    area:
      circle: {lon: 10.5, lat: 50.0, radius_m: 150.0}
    rooms:
      - id: repairs
        topics: [flat tyre, \"no\"]
        agents:
          fitter: {}
";
    assert_eq!(accepted(file).network.to_yaml(), file);
}

#[test]
fn a_diff_names_what_differs_and_nothing_else() {
    let old = json!({"network": "n", "context": "Open.\nNo dogs.", "communities": [
        {"id": "west", "area": rectangle(0., 0., 0.01, 0.01), "rooms": [{"id": "a", "topics": ["x", "y"]}, {"id": "b"}]}]});
    let new = json!({"network": "n", "context": "Open.\nDogs welcome.", "agents": {"bot": {"public": true}}, "communities": [
        {"id": "west", "area": rectangle(0., 0., 0.02, 0.01), "rooms": [{"id": "a", "topics": ["x", "z"]}, {"id": "c"}]}]});
    let [old, new] = [old, new].map(|file| accepted(&file.to_string()).network);
    assert_eq!(
        new.changes_from(Some(&old)).iter().map(Change::to_string).collect::<Vec<_>>(),
        [
            "~ n\n    context: - No dogs.\n    context: + Dogs welcome.\n    agents.bot.public: (not set) → true",
            "~ n/west\n    area: 1.24 km² → 2.47 km²",
            "~ n/west/a\n    topics: - y\n    topics: + z",
            "- n/west/b",
            "+ n/west/c",
        ]
    );
    assert_eq!(new.changes_from(Some(&new)), []);
    assert_eq!(new.changes_from(None).iter().map(|change| change.action).collect::<Vec<_>>(), [Action::Add; 5]);
}

#[test]
fn only_where_a_model_runs_is_kept_for_the_operator() {
    let with = |keys: &str| accepted(&format!("network: n\nmodels: {{default: {{{keys}}}}}")).network;
    let old = with("base_url: 'http://a', model: m");
    assert_eq!(old.operator_changes_from(None), ["models.default"]);
    for (keys, count) in [
        ("base_url: 'http://b', model: m", 1),
        ("base_url: 'http://a', model: m, api_key: {secret: K}", 1),
        ("base_url: 'http://a', model: m, max_tokens: 5", 0),
        ("provider: embedded", 0),
    ] {
        assert_eq!(with(keys).operator_changes_from(Some(&old)).len(), count, "{keys}");
    }
}

#[test]
fn what_a_tool_or_webhook_reaches_is_kept_for_the_operator() {
    let file = "network: n
tools:
  a: {http: {url: 'http://a/x', method: PUT, query: {q: one}, headers: {Cookie: {secret: S, prefix: p}}}, effect: read,
      description: Old, parameters: {required: [k]}, capability: c, approval: true, timeout: 9s, retries: 1}
  b: {mcp: {command: [prog], env: {MODE: fast}}}
  c: {mcp: {url: 'http://c'}}
  d: {web: {allow: [example.org]}}
  e: {files: {folder: /srv, write: false}}
webhooks:
  w: {url: 'http://w', secret: {secret: HOOK}, events: [task.done]}";
    let old = accepted(file).network;
    assert_eq!(old.operator_changes_from(None), ["tools.a", "tools.b", "tools.c", "tools.d", "tools.e", "webhooks.w"]);
    assert_eq!(accepted("network: n").network.operator_changes_from(Some(&old)), [""; 0]);
    for (from, to, reserved, detail) in [
        ("a/x", "a/y", "tools.a", "tools.a.http.url: http://a/x → http://a/y"),
        ("PUT", "GET", "tools.a", "tools.a.http.method: PUT → GET"),
        ("q: one", "q: two", "tools.a", "tools.a.http.query.q: one → two"),
        ("secret: S", "secret: T", "tools.a", "tools.a.http.headers.Cookie.secret: S → T"),
        ("prefix: p", "prefix: q", "tools.a", "tools.a.http.headers.Cookie.prefix: p → q"),
        ("[prog]", "[prog, -v]", "tools.b", "tools.b.mcp.command: + -v"),
        ("fast", "{secret: S}", "tools.b", r#"tools.b.mcp.env.MODE: "fast" → {"secret":"S"}"#),
        ("//c", "//z", "tools.c", "tools.c.mcp.url: http://c → http://z"),
        ("example.org", "example.org, b.org", "tools.d", "tools.d.web.allow: + b.org"),
        ("/srv", "/etc", "tools.e", "tools.e.files.folder: /srv → /etc"),
        ("write: false", "write: true", "tools.e", "tools.e.files.write: (not set) → true"),
        ("//w", "//z", "webhooks.w", "webhooks.w.url: http://w → http://z"),
        ("HOOK", "KEY", "webhooks.w", "webhooks.w.secret.secret: HOOK → KEY"),
        ("Old", "New", "", "tools.a.description: Old → New"),
        ("[k]", "[k, l]", "", "tools.a.parameters.required: + l"),
        ("capability: c", "capability: d", "", "tools.a.capability: c → d"),
        ("read", "once", "", "tools.a.effect: read → once"),
        ("approval: true", "approval: {expires: 48h}", "", r#"tools.a.approval: true → {"expires":"2d"}"#),
        ("9s", "120s", "", "tools.a.timeout: 9s → 2m"),
        ("retries: 1", "retries: 0", "", "tools.a.retries: 1 → 0"),
        ("[task.done]", "[]", "", "webhooks.w.events: - task.done"),
        ("network: n", "network: n\nmax_tasks: 3", "", "max_tasks: (not set) → 3"),
        ("network: n", "network: n\nagents: {a: {output_schema: {}}}", "", "agents.a.output_schema: added"),
    ] {
        let new = accepted(&file.replace(from, to)).network;
        assert_eq!(new.operator_changes_from(Some(&old)).concat(), reserved, "{to}");
        assert_eq!(new.changes_from(Some(&old))[0].details, [detail]);
    }
}

#[test]
fn a_network_stored_without_the_newer_fields_still_reads() {
    let network = accepted("network: n\nagents: {a: {public: true}}").network;
    let mut stored = json!(network);
    for (path, keys) in [
        ("", &["tools", "webhooks"][..]),
        ("/settings", &["budget", "max_tasks"]),
        ("/settings/agents/a", &["description", "reviewer", "output_schema", "max_steps"]),
        ("/models/default", &["price"]),
    ] {
        let fields = stored.pointer_mut(path).unwrap().as_object_mut().unwrap();
        assert!(keys.iter().all(|key| fields.remove(*key).is_some()));
    }
    assert_eq!(serde_json::from_value::<Network>(stored).unwrap(), network);
}

/// Text made of all that YAML treats specially.
fn awkward_text() -> impl Strategy<Value = String> {
    let special = prop::sample::select(vec![
        "a", "no", "null", "~", "007", "1e3", "true", "12", " ", "\n", "\r", "\t", ":", "#", "- ", "---", "...", "'",
        "\"", "\\", ",", "[", "}", "{{ x }}", "&", "*", "!", "|", "%", "?", "<<", "\u{85}", "\u{a0}", "\u{2028}",
        "\u{feff}", "\0", "語",
    ]);
    let piece = prop_oneof![8 => special.prop_map(String::from), 3 => Just("a".into()), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        awkward_text().prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 24, 4, |inner| {
        let key = prop_oneof![4 => awkward_text(), 1 => Just("<<".to_string())];
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// Leaves out the keys that have no value, except within schemas, where null is data.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(entries) => {
            let stated = entries.into_iter().filter(|entry| !entry.1.is_null());
            let is_schema = |key: &str| matches!(key, "parameters" | "output_schema");
            stated.map(|(key, it)| if is_schema(&key) { (key, it) } else { (key, without_nulls(it)) }).collect()
        }
        scalar => scalar,
    }
}

proptest! {
    #[test]
    fn any_tools_limits_and_schemas_survive_export_and_storage(
        [description, text] in prop::array::uniform2(awkward_text()),
        (data, flag) in (any_json(), any::<bool>()),
        name in "[a-zA-Z0-9][a-z0-9-]{0,3}|no|null|1e3",
        method in prop::option::of(prop::sample::select(vec!["get", "POST", "PUT", "PATCH", "DELETE"])),
        effect in prop::option::of(prop::sample::select(vec!["read", "idempotent", "once"])),
        (count, unit) in (1..24, prop::sample::select(vec!["ms", "s", "m", "h"])),
        (retries, max) in (prop::option::of(0..=30), prop::option::of(1..=10_000)),
        (tokens, per) in (0..=10u64.pow(15), prop::sample::select(vec!["hour", "day", "month", "total"])),
        (input, output) in (0.0..1e4, 0..100),
    ) {
        let (argument, line) = (text.replace('\0', ""), text.replace(|c: char| c.is_control() || c == '{', ""));
        // A stray brace can spoil a template, and then the file is rightly refused.
        let query = if template_parts(&text).is_ok() { &text } else { &line };
        let schema = json!({"type": "object", "properties": {"x": {"const": data}}, "examples": [data, {}]});
        let headers = json!({"X-Shop": line, "Authorization": {"secret": "007", "prefix": line}});
        let budget = json!({"tokens": tokens, "per": per});
        let file = json!({
            "network": "n", "budget": budget, "max_tasks": max,
            "models": {"default": {"price": {"input": input, "output": output}}},
            "tools": {
                &name: {"description": description, "parameters": schema, "effect": effect, "approval": flag,
                    "http": {"url": "http://h/{{ x }}?y=1", "method": method, "query": {&name: query}, "headers": headers},
                    "timeout": format!("{count}{unit}"), "retries": retries},
                "local": {"mcp": {"command": [name, argument, argument], "env": {"A": argument, "B": {"secret": "B"}}},
                    "capability": name, "approval": {"by": [name], "expires": flag.then(|| format!("{count}d"))}},
                "remote": {"mcp": {"url": "https://h/mcp", "headers": headers}, "approval": {"expires": format!("{count}{unit}")}},
                "pages": {"web": {"allow": ["*.example.org", "[::1]:80", "Bücher.example"]}},
                "folder": {"files": {"folder": format!("/{argument}"), "write": flag}}},
            "webhooks": {&name: {"url": "http://h", "secret": {"secret": "no"}, "events": flag.then_some(["task.*"])}},
            "communities": [{"id": "c", "budget": budget, "max_tasks": max, "rooms": [{"id": "lobby", "budget": budget,
                "max_tasks": max, "agents": {&name: {"description": description, "reviewer": "assistant",
                    "max_steps": max, "output_schema": if flag { schema.clone() } else { json!({}) }}}}]}],
        });
        let network = accepted(&without_nulls(file).to_string()).network;
        prop_assert_eq!(network.tools[&name].parameters.as_ref(), Some(&schema));
        prop_assert_eq!(network.settings.budget.map(|it| it.tokens), Some(tokens));
        prop_assert_eq!(rmp_serde::from_slice::<Network>(&rmp_serde::to_vec_named(&network).unwrap()).unwrap(), network);
    }

    #[test]
    fn any_network_survives_export_and_storage(
        [name, context, topic, instructions] in prop::array::uniform4(awkward_text()),
        id in "[a-zA-Z0-9é][a-z0-9_.-]{0,3}|no|null|0x1f",
        (lon, lat, radius_m) in (-180.0..180.0, -90.0..90.0, 0.01..1e7),
        max_tokens in prop::option::of(prop::sample::select(vec![1, 256, 500, 1024, 1999])),
        context_tokens in prop::option::of(prop::sample::select(vec![2000, 4096, 8192, 100_000])),
        (temperature, timeout_ms) in (prop::option::of(0.0..2.0), 1..200_000),
    ) {
        let topics: Vec<_> = [&topic, &name].into_iter().filter(|it| !it.trim().is_empty()).collect();
        let file = json!({
            "network": id, "name": name, "context": context, "outside": "nearest", "embeddings": "none",
            "timezone": "europe/paris", "default_room": format!("{id}/{id}"),
            "models": {"default": {"base_url": "http://h", "model": id, "max_tokens": max_tokens,
                "context_tokens": context_tokens, "temperature": temperature, "timeout": format!("{timeout_ms}ms")}},
            "communities": [{"id": id, "area": circle(lon, lat, radius_m), "site": {"lon": lat, "lat": lon / 2.},
                "rooms": [{"id": id, "name": topic, "topics": topics, "audience": [id], "context": context,
                    "area": circle(lon / 2., lat, radius_m), "agents": {&id: {"instructions": instructions}}}]}],
        });
        let network = accepted(&without_nulls(file).to_string()).network;
        prop_assert_eq!(&network.settings.context, &Some(context).filter(|it| !it.trim().is_empty()));
        prop_assert_eq!(rmp_serde::from_slice::<Network>(&rmp_serde::to_vec_named(&network).unwrap()).unwrap(), network);
    }
}
