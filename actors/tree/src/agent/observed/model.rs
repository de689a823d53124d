//! One call to a model, observed.

use std::time::Instant;

use wardroom_models::{Completion, Finish, Model, ModelError, Request};
use wardroom_space::{ModelSettings, Provider};
use wardroom_state::ConversationId;
use wardroom_telemetry::Span;
use wardroom_telemetry::metrics::METRICS;

use super::{OPERATION, messages};

/// The names of whoever calls a model, and of that model in the network's file.
pub(crate) struct Asker<'a> {
    pub(crate) network: &'a str,
    pub(crate) agent: &'a str,
    pub(crate) model: &'a str,
}

/// Counts a call when it is dropped, however far it came.
struct Count<'a> {
    network: &'a str,
    model: &'a str,
    began: Instant,
    outcome: &'static str,
}

impl Drop for Count<'_> {
    fn drop(&mut self) {
        METRICS.model_calls.with_label_values(&[self.network, self.model, self.outcome]).inc();
        METRICS.model_time.with_label_values(&[self.model]).observe(self.began.elapsed().as_secs_f64());
    }
}

pub(in crate::agent) fn provider(settings: &ModelSettings) -> &'static str {
    match settings.provider {
        Provider::Embedded => "wardroom",
        Provider::Openai { .. } => "openai",
        Provider::Anthropic { .. } => "anthropic",
    }
}

fn start(asker: &Asker<'_>, settings: &ModelSettings, request: &Request) -> Span {
    let (name, server) = match &settings.provider {
        Provider::Embedded => (wardroom_models::EMBEDDED_CHAT_MODEL, None),
        Provider::Openai { base_url, model, .. } | Provider::Anthropic { base_url, model, .. } => {
            (model.as_str(), wardroom_models::host_and_port(base_url))
        }
    };
    let span = Span::call(format!("chat {name}"));
    span.set(OPERATION, "chat");
    span.set("gen_ai.provider.name", provider(settings));
    span.set("gen_ai.request.model", name.to_owned());
    span.set("gen_ai.request.max_tokens", i64::from(request.max_tokens));
    let temperature = request.sampling.get("temperature").and_then(|it| it.as_f64()).or(request.temperature);
    temperature.into_iter().for_each(|temperature| span.set("gen_ai.request.temperature", temperature));
    request.stream.then(|| span.set("gen_ai.request.stream", true));
    request.output_schema.iter().for_each(|_| span.set("gen_ai.output.type", "json"));
    span.set("gen_ai.agent.name", asker.agent.to_owned());
    span.set("wardroom.model", asker.model.to_owned());
    if let Some((host, port)) = server {
        span.set("server.address", host);
        span.set("server.port", i64::from(port));
    }
    span.set_content("gen_ai.system_instructions", || messages::instructions(&request.system));
    span.set_content("gen_ai.input.messages", || messages::input(&request.messages));
    span
}

/// Asks a model.
pub(crate) async fn complete(
    asker: &Asker<'_>,
    settings: &ModelSettings,
    conversation: Option<ConversationId>,
    model: &dyn Model,
    request: &Request,
    on_text: &mut (dyn for<'a> FnMut(&'a str) + Send),
) -> Result<Completion, ModelError> {
    let span = start(asker, settings, request);
    conversation.into_iter().for_each(|id| span.set("gen_ai.conversation.id", id.to_string()));
    let (label, began, mut is_first) = (METRICS.models.label(asker.model), Instant::now(), request.stream);
    let network = METRICS.networks.label(asker.network);
    let mut count = Count { network, model: label, began, outcome: "stopped" };
    let mut timed = |text: &str| {
        if std::mem::take(&mut is_first) {
            let seconds = began.elapsed().as_secs_f64();
            span.set("gen_ai.response.time_to_first_chunk", seconds);
            METRICS.first_token_time.with_label_values(&[label]).observe(seconds);
        }
        on_text(text);
    };
    let answer = span.run(model.complete(request, &mut timed)).await;
    count.outcome = match &answer {
        Ok(_) => "ok",
        Err(ModelError::Transient { .. }) => "unavailable",
        Err(ModelError::CutOff(_)) => "cut_off",
        Err(ModelError::TooLong(_)) => "too_long",
        Err(ModelError::Permanent(_)) => "refused",
    };
    let completion = answer.inspect_err(|error| span.fail(count.outcome, error))?;

    for (kind, key, tokens) in [
        ("input", "gen_ai.usage.input_tokens", completion.usage.input_tokens),
        ("output", "gen_ai.usage.output_tokens", completion.usage.output_tokens),
    ] {
        span.set(key, i64::try_from(tokens).unwrap_or(i64::MAX));
        METRICS.tokens.with_label_values(&[network, label, kind]).inc_by(tokens);
    }
    let finish = match completion.finish {
        Finish::Stop if completion.calls.is_empty() => "stop",
        Finish::Stop => "tool_call",
        Finish::Length => "length",
        Finish::Filtered => "content_filter",
    };
    span.set_list("gen_ai.response.finish_reasons", [finish]);
    span.set_content("gen_ai.output.messages", || messages::output(&completion, finish));
    Ok(completion)
}
