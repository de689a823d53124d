//! The keys of `models` and `embeddings`.

use serde_json::{Value, json};

use super::{Keys, duration};
use crate::{Embeddings, ModelSettings, Provider};

pub(super) fn embeddings_value(embeddings: &Embeddings) -> Option<Value> {
    match embeddings {
        Embeddings::Embedded => None,
        Embeddings::None => Some("none".into()),
        Embeddings::Openai { base_url, model, api_key_secret, timeout_ms } => {
            let server = server_keys("openai", Some(base_url), model, api_key_secret.as_deref());
            Some(server.unless("timeout", duration(*timeout_ms), duration(Embeddings::TIMEOUT_MS)).into())
        }
    }
}

fn server_keys(provider: &str, base_url: Option<&str>, model: &str, secret: Option<&str>) -> Keys {
    Keys::default()
        .with("provider", provider)
        .with("base_url", base_url)
        .with("model", model)
        .with("api_key", Keys::default().with("secret", secret))
}

pub(super) fn model_keys(model: &ModelSettings) -> Keys {
    let provider = match &model.provider {
        Provider::Embedded => Keys::default().with("provider", "embedded"),
        Provider::Openai { base_url, model, api_key_secret } => {
            server_keys("openai", Some(base_url), model, api_key_secret.as_deref())
        }
        Provider::Anthropic { base_url, model, api_key_secret } => {
            let base_url = Some(base_url.as_str()).filter(|url| *url != Provider::ANTHROPIC_URL);
            server_keys("anthropic", base_url, model, api_key_secret.as_deref())
        }
    };
    // Each token limit's default depends on the other, so the second is judged given the first.
    let defaults =
        |max_tokens, context_tokens| ModelSettings::with_defaults(model.provider.clone(), max_tokens, context_tokens);
    let plain = defaults(None, None);
    let states_max = model.max_tokens != plain.max_tokens
        || defaults(None, Some(model.context_tokens)).max_tokens != model.max_tokens;
    let max_tokens = states_max.then_some(model.max_tokens);
    provider
        .with("max_tokens", max_tokens)
        .unless("context_tokens", model.context_tokens, defaults(max_tokens, None).context_tokens)
        .with("temperature", model.temperature)
        .unless("timeout", duration(model.timeout_ms), duration(plain.timeout_ms))
        .unless("concurrency", model.concurrency, plain.concurrency)
        .with("price", json!(model.price))
        .with("fallback", model.fallback.as_deref())
        .with(
            "per_minute",
            Keys::default().with("requests", model.per_minute.requests).with("tokens", model.per_minute.tokens),
        )
}
