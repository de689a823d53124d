//! Which traces are exported. The SDK would take a mistake in these variables for a wish to export all.

use anyhow::{Context as _, bail};
use opentelemetry::trace::{Link, SpanKind, TraceId};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::{Sampler, SamplingDecision, SamplingResult, ShouldSample};

use super::variable;

/// Lets the standard sampler say what is exported and, if the node `keeps` spans, records the rest too.
#[derive(Clone, Debug)]
pub(super) struct KeepAll {
    sampler: Sampler,
    keeps: bool,
}

impl KeepAll {
    pub(super) fn from_env(keeps: bool) -> anyhow::Result<Self> {
        let name = variable("OTEL_TRACES_SAMPLER").map_or("parentbased_always_on".into(), |name| name.to_lowercase());
        let at_root = name.strip_prefix("parentbased_");
        let sampler = match at_root.unwrap_or(&name) {
            "always_on" => Sampler::AlwaysOn,
            "always_off" => Sampler::AlwaysOff,
            "traceidratio" => {
                let share = variable("OTEL_TRACES_SAMPLER_ARG").map_or(Some(1.0), |share| share.parse().ok());
                let share = share.filter(|share| (0.0..=1.0).contains(share));
                Sampler::TraceIdRatioBased(share.context("OTEL_TRACES_SAMPLER_ARG must be from 0 to 1, such as 0.1")?)
            }
            _ => bail!(
                "OTEL_TRACES_SAMPLER is `{name}`; give always_on, always_off or traceidratio, or one after parentbased_"
            ),
        };
        Ok(Self { sampler: if at_root.is_some() { Sampler::ParentBased(Box::new(sampler)) } else { sampler }, keeps })
    }
}

impl ShouldSample for KeepAll {
    fn should_sample(
        &self,
        parent: Option<&Context>,
        trace: TraceId,
        name: &str,
        kind: &SpanKind,
        attributes: &[KeyValue],
        links: &[Link],
    ) -> SamplingResult {
        let mut result = self.sampler.should_sample(parent, trace, name, kind, attributes, links);
        if self.keeps && result.decision == SamplingDecision::Drop {
            result.decision = SamplingDecision::RecordOnly;
        }
        result
    }
}
