//! Where a node's spans and log go.
//!
//! Every span is kept in memory for a while, so that `wardroom trace` works with no collector. Those that the sampler
//! picks are also exported, from a bounded queue and a thread of their own, so a collector can only lose spans.

mod export;
pub(crate) mod log;
mod queue;
mod recent;
mod sampler;

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::trace::{Span as _, TraceId};
use opentelemetry::{Context, Key, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::{SdkTracerProvider, Span, SpanData, SpanProcessor};

pub(crate) use self::queue::Delivery;
use self::queue::Queue;
use self::recent::Recent;
pub(crate) use self::recent::{Found, SpanInfo};
use self::sampler::KeepAll;

/// How many finished spans a node keeps, unless it is told otherwise.
pub(crate) const RECENT_SPANS: usize = 20_000;
/// How long a node that is exiting waits for its collector.
const FLUSH_WITHIN: Duration = Duration::from_secs(1);

/// A variable's value. One that is empty counts as unset.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Unsets the `OTEL_*` variables that are empty, some of which the SDK would take for values.
///
/// # Safety
///
/// The process must have no other thread yet.
#[allow(unsafe_code, reason = "the SDK reads the environment itself")]
pub(crate) unsafe fn forget_empty_variables() {
    for (name, _) in
        std::env::vars_os().filter(|(name, value)| value.is_empty() && name.to_string_lossy().starts_with("OTEL_"))
    {
        // SAFETY: the caller promises that nothing else can be reading the environment.
        unsafe { std::env::remove_var(name) };
    }
}

/// A node's tracing.
pub(crate) struct Telemetry {
    provider: SdkTracerProvider,
    recent: Arc<Recent>,
    /// How its exports are going, if it makes any.
    pub(crate) delivery: Option<Arc<Delivery>>,
}

/// The standard variables, read. It is apart from [`Telemetry`] so that a mistake is found before the node starts.
pub(crate) struct Plan {
    queue: Option<Queue>,
    delivery: Arc<Delivery>,
    sampler: KeepAll,
    records_content: bool,
    recent_spans: usize,
}

impl Plan {
    pub(crate) fn from_env(recent_spans: usize) -> anyhow::Result<Self> {
        const CONTENT: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
        let records_content = match variable(CONTENT).map(|value| value.to_lowercase()).as_deref() {
            None | Some("false" | "no_content" | "event_only") => false,
            Some("true" | "span_only" | "span_and_event") => true,
            Some(other) => anyhow::bail!("{CONTENT} is `{other}`; give true or false"),
        };
        let (sampler, delivery) = (KeepAll::from_env(recent_spans > 0)?, Arc::default());
        Ok(Self { queue: export::from_env(&delivery)?, delivery, sampler, records_content, recent_spans })
    }

    /// Begins to trace as the node of this name.
    pub(crate) fn start(self, node: &str) -> Telemetry {
        let Self { queue, delivery, sampler, records_content, recent_spans } = self;
        let (recent, delivery) = (Arc::new(Recent::new(recent_spans)), queue.is_some().then_some(delivery));
        let provider = SdkTracerProvider::builder().with_resource(resource(node)).with_sampler(sampler);
        let provider = provider.with_span_processor(Sink { recent: Arc::clone(&recent), queue }).build();
        wardroom_telemetry::install(&provider, records_content);
        Telemetry { provider, recent, delivery }
    }
}

fn resource(node: &str) -> Resource {
    let given = EnvResourceDetector::new().detect();
    let name = variable("OTEL_SERVICE_NAME").or_else(|| Some(given.get(&Key::new("service.name"))?.to_string()));
    Resource::builder()
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attribute(KeyValue::new("service.instance.id", node.to_owned()))
        .with_attributes(given.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())))
        .with_service_name(name.unwrap_or("wardroom".into()))
        .build()
}

impl Telemetry {
    /// What this node still has of a trace.
    pub(crate) fn find(&self, trace: TraceId) -> Found {
        self.recent.find(trace)
    }

    /// Sends the spans that are still queued, if the collector takes them promptly.
    pub(crate) async fn flush(&self) {
        let provider = self.provider.clone();
        drop(tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(FLUSH_WITHIN)).await);
    }
}

#[derive(Debug)]
struct Sink {
    recent: Arc<Recent>,
    queue: Option<Queue>,
}

impl SpanProcessor for Sink {
    fn on_start(&self, span: &mut Span, _: &Context) {
        self.recent.begin(span.span_context().span_id(), || span.exported_data());
    }

    fn on_end(&self, span: SpanData) {
        self.queue.iter().filter(|_| span.span_context.is_sampled()).for_each(|queue| queue.push(&span));
        self.recent.end(&span);
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.queue.iter().try_for_each(|queue| queue.batches.force_flush())
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.queue.iter().try_for_each(|queue| queue.batches.shutdown_with_timeout(timeout))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.queue.iter_mut().for_each(|queue| queue.batches.set_resource(resource));
    }
}
