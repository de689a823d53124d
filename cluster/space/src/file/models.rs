//! Reads `models` and `embeddings`, and holds their defaults.
//!
//! No message here repeats a URL or a key, since either may hold a secret and messages get logged.

use std::collections::BTreeMap;

use url::Url;

use super::fields::{Field, Keys};
use super::problems::{quote, suggest};
use super::settings::read_named;
use super::values::{read_secret_name, read_timeout_ms};
use crate::{DEFAULT_MODEL, Embeddings, ModelSettings, Price, Provider, Rate, ids};

/// The embedded model's window, and a safe guess at a server's.
const WINDOW_TOKENS: u32 = 8192;
const TOKENS_MAX: u32 = 100_000_000;
const CONCURRENCY_MAX: u32 = 100_000;
const PRICE_MAX: f64 = 1e12;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Embedded,
    Openai,
    Anthropic,
}

impl Provider {
    /// Where `provider: anthropic` goes unless it is given a `base_url`.
    pub(crate) const ANTHROPIC_URL: &str = "https://api.anthropic.com";
}

impl Embeddings {
    /// The default `timeout`. A local server may first have to load its model.
    pub(crate) const TIMEOUT_MS: u64 = 60_000;
}

impl ModelSettings {
    /// The defaults. Either token limit that is not given leaves room for the other.
    pub(crate) fn with_defaults(provider: Provider, max_tokens: Option<u32>, context_tokens: Option<u32>) -> Self {
        let embedded = provider == Provider::Embedded;
        let reply_tokens = if embedded { 256 } else { 1024 };
        let context_tokens = context_tokens.unwrap_or(match max_tokens {
            Some(max_tokens) if !embedded => WINDOW_TOKENS.max(max_tokens.saturating_mul(2)).min(TOKENS_MAX),
            _ => WINDOW_TOKENS,
        });
        ModelSettings {
            provider,
            max_tokens: max_tokens.unwrap_or(reply_tokens.min(context_tokens.div_ceil(4))),
            context_tokens,
            temperature: None,
            timeout_ms: 120_000,
            // One generation already uses every core.
            concurrency: if embedded { 1 } else { 64 },
            price: None,
            fallback: None,
            per_minute: Rate::default(),
        }
    }
}

/// The models of a file that declares none.
pub(crate) fn default_models() -> BTreeMap<String, ModelSettings> {
    BTreeMap::from([(DEFAULT_MODEL.to_string(), ModelSettings::with_defaults(Provider::Embedded, None, None))])
}

pub(super) fn read_models(keys: &mut Keys) -> BTreeMap<String, ModelSettings> {
    let field = keys.take("models");
    // A model with a mistake in it is still declared, so agents that name it are not blamed too.
    let entries = field.iter().filter_map(|field| field.node.entries()).flatten();
    let mut names: Vec<String> = entries.map(|entry| ids::nfc(&entry.key).into_owned()).collect();
    if names.is_empty() {
        names.push(DEFAULT_MODEL.into());
    }
    keys.reader.model_names.replace(names);
    let Some(field) = field else { return default_models() };
    let models = read_named(&field, read_model).filter(|it| !it.is_empty()).unwrap_or_else(default_models);
    refuse_circles(&field, &models);
    models
}

pub(super) fn read_embeddings(field: &Field) -> Option<Embeddings> {
    if field.node.text().is_some_and(|word| word.eq_ignore_ascii_case("openai")) {
        return field.refuse("needs the server too, as in `{provider: openai, base_url: URL, model: NAME}`");
    }
    if field.node.entries().is_none() {
        return field.choice(&[("embedded", Embeddings::Embedded), ("none", Embeddings::None)]);
    }
    let mut keys = field.keys()?;
    let is_remote = match keys.take("provider") {
        Some(field) => field.choice(&[("embedded", false), ("openai", true)])?,
        None => true,
    };
    let embeddings = if is_remote {
        let base_url = require_base_url(&mut keys, "/embeddings");
        let (model, api_key_secret) = read_model_and_key(&mut keys);
        let timeout_ms = keys.read("timeout", read_timeout_ms).unwrap_or(Embeddings::TIMEOUT_MS);
        base_url.zip(model).map(|(base_url, model)| Embeddings::Openai { base_url, model, api_key_secret, timeout_ms })
    } else {
        refuse_remote(["base_url", "model", "api_key", "timeout"].map(|key| keys.take_unchecked(key)));
        Some(Embeddings::Embedded)
    };
    keys.finish();
    embeddings
}

fn read_model(field: &Field) -> Option<ModelSettings> {
    let mut keys = field.keys()?;
    let provider = read_provider(&mut keys);
    let window_max = if provider == Some(Provider::Embedded) { WINDOW_TOKENS } else { TOKENS_MAX };
    let temperature_max = if matches!(provider, Some(Provider::Anthropic { .. })) { 1.0 } else { 2.0 };
    let max_tokens = keys.read("max_tokens", |it| it.whole_number_in(1..=window_max));
    let context_tokens = keys.read("context_tokens", |it| it.whole_number_in(2..=window_max));
    let temperature = keys.read("temperature", |it| it.number_in(0.0..=temperature_max));
    let timeout_ms = keys.read("timeout", read_timeout_ms);
    let concurrency = keys.read("concurrency", |it| it.whole_number_in(1..=CONCURRENCY_MAX));
    let price = keys.read("price", read_price);
    let fallback = keys.read("fallback", |it| read_fallback(it, field.key));
    let defaults = provider.map(|provider| ModelSettings::with_defaults(provider, max_tokens, context_tokens));
    let per_minute = keys.read("per_minute", |it| read_rate(it, defaults.as_ref().map_or(0, |it| it.max_tokens)));
    keys.finish();

    let defaults = defaults?;
    if defaults.max_tokens >= defaults.context_tokens {
        return field.refuse(format_args!(
            "leaves no room for a prompt: `max_tokens` ({}) must be less than `context_tokens` ({})",
            defaults.max_tokens, defaults.context_tokens
        ));
    }
    Some(ModelSettings {
        temperature,
        price,
        fallback,
        per_minute: per_minute.unwrap_or_default(),
        timeout_ms: timeout_ms.unwrap_or(defaults.timeout_ms),
        concurrency: concurrency.unwrap_or(defaults.concurrency),
        ..defaults
    })
}

fn read_provider(keys: &mut Keys) -> Option<Provider> {
    let kinds = [("embedded", Kind::Embedded), ("openai", Kind::Openai), ("anthropic", Kind::Anthropic)];
    let kind = match keys.take("provider") {
        Some(field) => field.choice(&kinds),
        None if keys.has("base_url") => Some(Kind::Openai),
        None => Some(Kind::Embedded),
    };
    match kind {
        Some(Kind::Openai) => {
            let base_url = require_base_url(keys, "/chat/completions");
            let (model, api_key_secret) = read_model_and_key(keys);
            Some(Provider::Openai { base_url: base_url?, model: model?, api_key_secret })
        }
        Some(Kind::Anthropic) => {
            let base_url = match keys.take("base_url") {
                // Anthropic's own clients leave `/v1` out, and OpenAI's put it in.
                Some(field) => read_base_url(&field, "/messages").map(|url| match url.strip_suffix("/v1") {
                    Some(root) if !root.ends_with('/') => root.to_owned(),
                    _ => url,
                }),
                None => Some(Provider::ANTHROPIC_URL.to_owned()),
            };
            let (model, api_key_secret) = read_model_and_key(keys);
            Some(Provider::Anthropic { base_url: base_url?, model: model?, api_key_secret })
        }
        Some(Kind::Embedded) | None => {
            let remote = ["base_url", "model", "api_key", "timeout", "concurrency"].map(|key| keys.take_unchecked(key));
            kind?;
            refuse_remote(remote);
            Some(Provider::Embedded)
        }
    }
}

fn refuse_remote<const N: usize>(fields: [Option<Field>; N]) {
    for field in fields.iter().flatten() {
        field.refuse::<()>("does not apply to the embedded model; remove it, or set `provider: openai` for a server");
    }
}

fn read_model_and_key(keys: &mut Keys) -> (Option<String>, Option<String>) {
    let model = keys.require("model", "it is the server's name for the model").and_then(|field| field.word());
    (model, keys.read("api_key", read_secret_name))
}

fn require_base_url(keys: &mut Keys, route: &str) -> Option<String> {
    read_base_url(&keys.require("base_url", "it is the server's address, such as http://127.0.0.1:11434/v1")?, route)
}

fn read_base_url(field: &Field, route: &str) -> Option<String> {
    let text = field.word()?;
    let text = text.trim_end_matches('/');
    let is_web = |url: &Url| matches!(url.scheme(), "http" | "https") && !text.contains(char::is_whitespace);
    match Url::parse(text).ok().filter(is_web) {
        None => field.refuse("must be an http or https URL, such as http://127.0.0.1:11434/v1"),
        Some(url) if !url.username().is_empty() || url.password().is_some() => {
            field.refuse("must not hold credentials, because the file is stored; use `api_key: {secret: NAME}`")
        }
        Some(url) if url.query().is_some() || url.fragment().is_some() => {
            field.refuse("must not have a `?` or `#` part; for a key, use `api_key: {secret: NAME}`")
        }
        Some(url) if url.path().ends_with(route) => {
            field.refuse(format_args!("must stop before `{route}`, which is added to it"))
        }
        Some(_) => Some(text.to_string()),
    }
}

fn read_fallback(field: &Field, own_name: &str) -> Option<String> {
    if field.node.list().is_some() {
        return field.refuse("must name one model; for a chain, give that model a `fallback` of its own");
    }
    let (name, own_name) = (field.name()?, ids::nfc(own_name));
    let known = field.reader.model_names.borrow();
    let others = known.iter().map(String::as_str).filter(|other| *other != own_name);
    if name == own_name {
        field.refuse("must name another model; a failed call is already tried again on this one")
    } else if known.contains(&name) {
        Some(name)
    } else if known.len() == 1 {
        field.refuse(format_args!("is {}, which is not under `models`; add it there", quote(&name)))
    } else {
        field.refuse(format_args!("is {}, which is not under `models`; {}", quote(&name), suggest(&name, others)))
    }
}

/// Reports each circle of fallbacks once, at the first of its names.
fn refuse_circles(field: &Field, models: &BTreeMap<String, ModelSettings>) {
    for entry in field.node.entries().unwrap_or_default() {
        let start = ids::nfc(&entry.key);
        let next = |name: &&str| models.get(*name)?.fallback.as_deref();
        let chain: Vec<&str> = std::iter::successors(Some(&*start), next).take(models.len() + 1).collect();
        let Some(length) = chain.iter().skip(1).position(|name| *name == start) else { continue };
        let circle = &chain[..length + 2];
        if circle.iter().all(|name| *name >= &*start) {
            let line = entry.node.get("fallback").map_or(entry.line, |node| node.line);
            field.reader.error(line, format!("`fallback` goes in a circle: {}; remove one", circle.join(" → ")));
        }
    }
}

fn read_rate(field: &Field, max_tokens: u32) -> Option<Rate> {
    const EXAMPLE: &str = "as in `per_minute: {requests: 50, tokens: 40000}`";
    if field.node.entries().is_none_or(<[_]>::is_empty) {
        return field.refuse(format_args!("must give `requests`, `tokens` or both, {EXAMPLE}"));
    }
    let mut keys = field.keys()?;
    let requests = keys.read("requests", |it| it.whole_number_in(1..=u32::MAX));
    let tokens = keys.read("tokens", |it| match it.whole_number_in(1..=u32::MAX)? {
        tokens if tokens > max_tokens => Some(tokens),
        _ => it.refuse(format_args!(
            "leaves no room for one call: it must be more than the model's `max_tokens` ({max_tokens})"
        )),
    });
    keys.finish();
    Some(Rate { requests, tokens })
}

fn read_price(field: &Field) -> Option<Price> {
    let mut keys = field.keys()?;
    let [input, output] = ["input", "output"].map(|key| {
        let cost = keys.require(key, "it is the cost of a million tokens, as in `price: {input: 3, output: 15}`");
        cost?.number_in(0.0..=PRICE_MAX)
    });
    keys.finish();
    Some(Price { input: input?, output: output? })
}
