//! Providers, fallbacks, rates and embedding servers. Every file that is accepted is also exported and read again.

use crate::testing::*;
use crate::*;

fn file(rest: &str) -> String {
    format!("network: n\n{rest}")
}

#[test]
fn anthropic_has_a_default_address_and_takes_another_with_or_without_v1() {
    for (key, url) in [
        ("", "https://api.anthropic.com"),
        ("base_url: 'http://h/a'", "http://h/a"),
        ("base_url: 'http://h/a/v1/'", "http://h/a"),
        ("base_url: 'http://v1'", "http://v1"),
    ] {
        let network =
            accepted(&file(&format!("models: {{default: {{provider: anthropic, model: m, {key}}}}}"))).network;
        let provider = Provider::Anthropic { base_url: url.into(), model: "m".into(), api_key_secret: None };
        assert_eq!(network.models["default"].provider, provider);
        assert_eq!(network.operator_changes_from(None), ["models.default"]);
        assert_eq!(network.to_yaml().contains("base_url"), !key.is_empty());
    }
}

#[test]
fn fallbacks_may_chain_and_meet() {
    let models = "models: {default: {fallback: b, per_minute: {requests: 5, tokens: 257}}, a: {fallback: b}, \
                  b: {fallback: c, per_minute: {requests: 1}}, c: {}}";
    let models = accepted(&file(models)).network.models;
    assert_eq!(models["default"].fallback.as_deref(), Some("b"));
    assert_eq!(models["default"].per_minute, Rate { requests: Some(5), tokens: Some(257) });
    assert_eq!(models["b"].per_minute, Rate { requests: Some(1), tokens: None });
}

#[test]
fn a_circle_is_reported_once_with_its_line() {
    let errors = refused(&file("models:\n  default: {fallback: b}\n  b: {fallback: a}\n  a:\n    fallback: b"));
    assert_says(&errors, "line 6: `fallback` goes in a circle: a → b → a");
    assert_eq!(errors.matches("circle").count(), 1, "{errors}");
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    for (keys, cause) in [
        ("provider: anthropic, model: m, temperature: 1.5", "`temperature` must be from 0 to 1"),
        ("provider: anthropic, model: m, base_url: 'http://h/v1/messages'", "must stop before `/messages`"),
        ("provider: antropic", "`anthropic`"),
        ("fallback: spair", "`spare`"),
        ("fallback: default", "must name another model"),
        ("fallback: [spare]", "must name one model"),
        ("per_minute: 60", "must give `requests`, `tokens` or both"),
        ("per_minute: {}", "must give `requests`, `tokens` or both"),
        ("per_minute: {requests: 0}", "`requests` must be from 1"),
        ("per_minute: {requests: 1.5}", "whole number"),
        ("per_minute: {request: 1}", "`requests`"),
        ("per_minute: {tokens: 256}", "more than the model's `max_tokens` (256)"),
    ] {
        assert_says(&refused(&file(&format!("models: {{default: {{{keys}}}, spare: {{}}}}"))), cause);
    }
    for (value, cause) in [
        ("openai", "needs the server too"),
        ("{provider: anthropic}", "`provider` cannot be `anthropic`"),
        ("{provider: openai, model: m}", "`base_url` is missing"),
        ("{base_url: 'http://h/v1'}", "`model` is missing"),
        ("{base_url: 'http://h/v1/embeddings', model: m}", "must stop before `/embeddings`"),
        ("{base_url: 'http://h/v1', model: m, api_key: hush}", "never the secret itself"),
        ("{provider: embedded, model: m}", "does not apply"),
    ] {
        assert_says(&refused(&file(&format!("embeddings: {value}"))), cause);
    }
}

#[test]
fn an_embedding_server_is_the_operators_and_only_another_model_voids_its_vectors() {
    let with = |value: &str| accepted(&file(&format!("embeddings: {value}"))).network;
    let old = with("{provider: openai, base_url: 'http://a/v1', model: m}");
    assert_eq!(old.operator_changes_from(None), ["embeddings"]);
    for (value, is_reserved, voids) in [
        ("{base_url: 'http://a/v1/', model: m, timeout: 5s}", false, false),
        ("{base_url: 'http://a/v1', model: m, api_key: {secret: K}}", true, false),
        ("{base_url: 'http://b/v1', model: m}", true, true),
        ("{base_url: 'http://a/v1', model: other}", true, true),
        ("{provider: embedded}", false, true),
    ] {
        let new = with(value);
        assert_eq!(!new.operator_changes_from(Some(&old)).is_empty(), is_reserved, "{value}");
        assert_eq!(new.embeddings.identity() != old.embeddings.identity(), voids, "{value}");
    }
    assert_eq!(with("none").embeddings.identity(), None);
}
