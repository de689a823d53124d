//! The spans on their way to the collector. Those that are lost are counted, which the SDK would keep to itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SpanData, SpanExporter, SpanProcessor};
use parking_lot::Mutex;
use wardroom_telemetry::metrics::METRICS;

/// For this long after the queue was full, that is reported, and not logged again.
const OVERFLOW_LASTS: Duration = Duration::from_secs(60);
const OVERFLOW: &str = "the collector takes them too slowly; sample fewer, or raise OTEL_BSP_MAX_QUEUE_SIZE";

/// How exports are going.
#[derive(Debug, Default)]
pub(crate) struct Delivery {
    queued: AtomicUsize,
    /// Why the last export failed, if it did.
    failure: Mutex<Option<String>>,
    /// What the HTTP client last met. The exporter says no more than that there was a network error.
    pub(super) network_error: Mutex<Option<String>>,
    overflowed_at: Mutex<Option<Instant>>,
}

impl Delivery {
    /// Why spans are being lost, if they are.
    pub(crate) fn fault(&self) -> Option<String> {
        let overflows = self.overflowed_at.lock().is_some_and(|at| at.elapsed() < OVERFLOW_LASTS);
        self.failure.lock().clone().or(overflows.then(|| OVERFLOW.into()))
    }
}

#[derive(Debug)]
pub(super) struct Queue {
    pub(super) batches: BatchSpanProcessor,
    size: usize,
    delivery: Arc<Delivery>,
}

impl Queue {
    pub(super) fn new(otlp: opentelemetry_otlp::SpanExporter, size: usize, delivery: Arc<Delivery>) -> Self {
        let config = BatchConfigBuilder::default().with_max_queue_size(size).build();
        let exporter = Exporter { otlp, delivery: Arc::clone(&delivery) };
        Self { batches: BatchSpanProcessor::builder(exporter).with_batch_config(config).build(), size, delivery }
    }

    pub(super) fn push(&self, span: &SpanData) {
        let Delivery { queued, failure, overflowed_at, .. } = &*self.delivery;
        if queued.fetch_add(1, Ordering::Relaxed) < self.size {
            return self.batches.on_end(span.clone());
        }
        queued.fetch_sub(1, Ordering::Relaxed);
        METRICS.spans_dropped.inc();
        let mut at = overflowed_at.lock();
        if at.is_none_or(|at| at.elapsed() >= OVERFLOW_LASTS) && failure.lock().is_none() {
            *at = Some(Instant::now());
            tracing::warn!("spans are being dropped: {OVERFLOW}");
        }
    }
}

#[derive(Debug)]
struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    delivery: Arc<Delivery>,
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let (spans, Delivery { queued, failure, network_error, .. }) = (batch.len(), &*self.delivery);
        queued.fetch_sub(spans, Ordering::Relaxed);
        let exported = self.otlp.export(batch).await;
        let cause =
            exported.as_ref().err().map(|error| network_error.lock().take().unwrap_or_else(|| error.to_string()));
        METRICS.spans_dropped.inc_by(if cause.is_some() { spans as u64 } else { 0 });
        let last = std::mem::replace(&mut *failure.lock(), cause.clone());
        match (last, cause) {
            (None, Some(cause)) => tracing::warn!("spans are being dropped until the collector takes them: {cause}"),
            (Some(_), None) => tracing::info!("the collector takes spans again"),
            _ => {}
        }
        exported
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.otlp.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
