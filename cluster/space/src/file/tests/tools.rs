use serde_json::json;

use crate::testing::*;
use crate::*;

fn tool(keys: &str) -> ToolSettings {
    accepted(&format!("network: n\ntools: {{t: {{{keys}}}}}")).network.tools.remove("t").unwrap()
}

#[test]
fn an_http_tool_has_what_it_states() {
    let stated = tool(
        "description: Refund., capability: pay, effect: idempotent, approval: {by: manager, expires: 1d 12h},
         timeout: 2s, retries: 0, http: {url: 'https://h/o/{{ order }}', method: patch, query: {why: '{{args.why}}'},
         headers: {Authorization: {secret: SHOP, prefix: 'Bearer '}, X-Shop: 007}}",
    );
    let headers = [
        ("Authorization".into(), Setting::Secret { name: "SHOP".into(), prefix: "Bearer ".into() }),
        ("X-Shop".into(), Setting::Text("007".into())),
    ];
    let (url, query) = ("https://h/o/{{ order }}".into(), [("why".into(), "{{args.why}}".into())].into());
    assert_eq!(
        stated,
        ToolSettings {
            source: ToolSource::Http { method: "PATCH".into(), url, query, headers: headers.into() },
            description: Some("Refund.".into()),
            parameters: None,
            capability: "pay".into(),
            effect: Some(Effect::Idempotent),
            approval: Some(Approval { by: vec!["manager".into()], expires_ms: Some(36 * 3_600_000) }),
            timeout_ms: 2000,
            retries: 0,
        }
    );
}

#[test]
fn a_tool_that_states_only_its_source_has_the_defaults() {
    let plain = tool("http: {url: 'http://h?page_token={{ page }}'}, approval: false");
    assert!(matches!(plain.source, ToolSource::Http { method, .. } if method == "POST"));
    assert_eq!((&*plain.capability, plain.timeout_ms, plain.retries), ("t", 30_000, 4));
    assert_eq!((plain.effect, plain.approval), (None, None));
}

#[test]
fn a_command_keeps_every_word_and_hosts_are_spelt_as_in_urls() {
    let command = ["prog", "-v", "-v", "", " 1.0 "].map(String::from).into();
    let source = tool("mcp: {command: [prog, -v, -v, '', ' 1.0 ']}").source;
    assert_eq!(source, ToolSource::McpCommand { command, env: [].into() });
    let allow = ["*.example.org", "xn--bcher-kva.example:80", "[::1]", "127.0.0.1:8080"].map(String::from).into();
    let source = tool("web: {allow: ['*.Example.org', 'Bücher.example:80', '[0::1]', '127.0.0.1:8080']}").source;
    assert_eq!(source, ToolSource::Web { allow });
}

#[test]
fn unquoted_yaml_in_a_schema_has_its_json_type() {
    let parameters = "{additionalProperties: false, maxProperties: &n 3, minProperties: *n, properties: \
                      {1: {enum: [1, -2.5, 1e3, '1', !!str 2, True, 'true', no, 007, null, 'null', '', 1 2]}}}";
    assert_eq!(
        tool(&format!("http: {{url: 'http://h'}}, parameters: {parameters}")).parameters.unwrap(),
        json!({"type": "object", "additionalProperties": false, "maxProperties": 3, "minProperties": 3, "properties":
            {"1": {"enum": [1, -2.5, 1000.0, "1", "2", true, "true", "no", "007", null, "null", "", "1 2"]}}})
    );
}

#[test]
fn a_mistake_in_a_tool_is_refused_with_its_cause() {
    let http = |rest: &str| format!("http: {{url: 'http://h/'{rest}");
    let url = |url: &str| format!("http: {{url: '{url}'}}");
    for (keys, cause) in [
        ("description: x".into(), "exactly one of"),
        (http("}, files: {folder: /a}"), "exactly one of"),
        ("http: {}".into(), "`url` is missing"),
        (http(", method: HEAD}"), "`method` cannot be `HEAD`"),
        (http(", header: {}}"), "did you mean `headers`?"),
        (url("{{ a }}://h/"), "only in its path and query"),
        (url("http://{{ a }}/"), "only in its path and query"),
        (url("http://h{{ a }}"), "only in its path and query"),
        (url("http://h:{{ a }}/"), "only in its path and query"),
        (url("http:///{{ a }}"), "only in its path and query"),
        (url("http://\\/{{ a }}"), "http or https URL"),
        (url("http:h/x://y/{{ a }}"), "http or https URL"),
        (url("ftp://h/"), "http or https URL"),
        (url("http://h/a b"), "no spaces"),
        (url("http://h/#{{ a }}"), "`#` part"),
        (url("http://h/{{ a | upper }}"), "only an argument's name"),
        (http(", query: {a: '{{ b'}}"), "no `}}` closes"),
        (http(", query: {a: '{{ ordr }}'}}, parameters: {properties: {order: {}}}"), "did you mean `order`?"),
        (url("http://h/{{ a }}") + ", parameters: {properties: {}}", "not under `parameters.properties`"),
        (http(", query: {api_key: abc}}"), "in a header"),
        (http(", query: {key: {secret: KEY}}}"), "in a header"),
        (url("http://h/?token=abc"), "in a header"),
        (http(", headers: {a b: c}}"), "a name has letters"),
        (http(", headers: {HOST: c}}"), "the node sets"),
        (http(", headers: {Wardroom-User: c}}"), "the node sets"),
        (http(", headers: {a: b, A: c}}"), "given twice"),
        (http(", headers: {a: \"b\\nc\"}}"), "one line"),
        (http(", headers: {a: '{{ b }}'}}"), "are templates"),
        (http("}, parameters: {type: string}"), "`type: object`"),
        (http("}, parameters: [a]"), "must be a JSON Schema"),
        (http("}, parameters: {required: a}"), "not a usable JSON Schema: at /required"),
        (http("}, effect: twice"), "`effect` cannot be"),
        (http("}, retries: 31"), "from 0 to 30"),
        (http("}, timeout: 2d"), "at most 24h"),
        (http("}, approval: [manager]"), "{by: [manager]"),
        (http("}, approval: {by: ['']}"), "`by` is blank"),
        (http("}, approval: {expires: 1 month}"), "with its unit"),
        ("mcp: {}".into(), "needs either"),
        ("mcp: {url: 'http://h', env: {A: b}}".into(), "needs either"),
        ("mcp: {url: 'http://h/{{ a }}'}".into(), "are templates"),
        ("mcp: {command: prog --stdio}".into(), "no shell"),
        ("mcp: {command: []}".into(), "must list a program"),
        ("mcp: {command: [a, \"\\0\"]}".into(), "NUL"),
        ("mcp: {command: [a]}, parameters: {}".into(), "only to an `http` tool"),
        ("web: {allow: []}".into(), "at least one host"),
        ("web: {allow: ['*']}".into(), "cannot be `*`"),
        ("web: {allow: ['https://a.org']}".into(), "is not a host"),
        ("web: {allow: ['a.*.org']}".into(), "is not a host"),
        ("web: {allow: ['*.127.0.0.1']}".into(), "is not a host"),
        ("files: {folder: docs}".into(), "absolute path"),
    ] {
        assert_says(&refused(&format!("network: n\ntools:\n  t: {{{keys}}}")), cause);
    }
    for (name, cause) in [("delegate", "built-in"), ("a__b", "`__`"), ("a_", "`__`"), ("a.b", "ASCII"), ("é", "ASCII")]
    {
        assert_says(&refused(&format!("network: n\ntools: {{{name}: {{files: {{folder: /a}}}}}}")), cause);
    }
}

#[test]
fn a_schema_that_aliases_make_vast_is_refused() {
    let doubling: String = (1..20).map(|n| format!(", k{n}: &a{n} [*a{0}, *a{0}]", n - 1)).collect();
    assert_says(&refused(&format!("network: n\nagents: {{a: {{output_schema: {{k: &a0 x{doubling}}}}}}}")), "256 KiB");
}

#[test]
fn a_webhook_needs_an_address_a_secret_and_known_events() {
    let file = |keys: &str| format!("network: n\nwebhooks: {{w: {{{keys}}}}}");
    let webhook = Webhook { url: "http://h/".into(), secret: "S".into(), events: vec!["task.*".into()] };
    assert_eq!(
        accepted(&file("url: 'http://h/', secret: {secret: S}, events: [task.*]")).network.webhooks["w"],
        webhook
    );
    assert_says(&refused(&file("url: 'http://h/'")), "`secret` is missing");
    assert_says(&refused(&file("secret: {secret: S}")), "`url` is missing");
    assert_says(&refused(&file("events: [task.canceled]")), "did you mean `task.cancelled`?");
}

#[test]
fn a_secret_in_a_tool_or_webhook_is_refused_and_never_repeated() {
    let headers = [
        "Authorization: Bearer hush",
        "Authorization:Bearer hush",
        "Authorization: {hush}",
        "Authorization: {secret: sk-hush}",
        "Authorization: {secret: S, hush}",
        "cookie: a=hush",
        "X-API-Key: hush",
        "X-Auth-Token: hush",
        "hush",
    ];
    let sources = [
        "http: {url: 'http://me:hush@h/'}",
        "http: {url: 'http://h/?api_key=hush'}",
        "http: {url: 'http://h/', query: {token: hush}}",
        "mcp: {url: 'http://hush@h/'}",
        "mcp: {command: [a], env: {TOKEN=hush}}",
        "web: {allow: ['me:hush@h']}",
    ];
    let sources = headers
        .map(|it| format!("mcp: {{url: 'http://h', headers: {{{it}}}}}"))
        .into_iter()
        .chain(sources.map(String::from));
    let webhook = "webhooks: {w: {url: 'http://h', secret: hush}}".to_string();
    for rest in sources.map(|source| format!("tools: {{t: {{{source}}}}}")).chain([webhook]) {
        let errors = refused(&format!("network: n\n{rest}"));
        assert!(!errors.contains("hush"), "{errors}");
    }
    let warnings = accepted("network: n\ntools: {t: {mcp: {command: [a], env: {GIT_TOKEN: hush, MODE: x}}}}").warnings;
    assert!(matches!(&warnings[..], [one] if one.contains("`GIT_TOKEN`") && !one.contains("hush")), "{warnings:?}");
}
