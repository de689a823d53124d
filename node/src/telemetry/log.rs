//! The log on standard error, as text or as one JSON object a line. A line that is written in a span names its trace.

use std::fmt;
use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::ValueEnum;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;
use wardroom_telemetry::Trace;

/// Libraries that say too much, or that would log headers and bodies when `debug` is asked for.
const QUIET: &str =
    "openraft=off,fjall=warn,lsm_tree=warn,rmcp=off,tantivy=error,sled=error,h2=warn,tonic=warn,ractor=warn";

static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(crate) enum Format {
    /// For people
    #[default]
    Text,
    /// One object a line
    Json,
}

/// Starts the log. `WARDROOM_LOG` overrides `level`.
pub(crate) fn start(level: &str, format: Format) {
    let level = super::variable("WARDROOM_LOG").unwrap_or_else(|| level.to_owned());
    let filter = EnvFilter::builder().parse_lossy(format!("{QUIET},{level}"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    if format == Format::Text {
        let text = tracing_subscriber::fmt::format().with_target(false).with_ansi(std::io::stderr().is_terminal());
        return log.with_ansi(std::io::stderr().is_terminal()).event_format(Text(text)).init();
    }
    log.with_ansi(false).event_format(Json).init();
    IS_JSON.store(true, Ordering::Relaxed);
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

/// Says why the process exits, in the log's form.
pub(crate) fn last_words(error: &anyhow::Error) {
    match IS_JSON.load(Ordering::Relaxed) {
        true => eprintln!("{}", Value::Object(Fields::new("error", format!("{error:#}")).0)),
        false => eprintln!("error: {error:#}"),
    }
}

struct Text(tracing_subscriber::fmt::format::Format);

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Text {
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let (trace, mut line) = (Trace::current(), String::new());
        if !trace.is_some() {
            return self.0.format_event(context, writer, event);
        }
        self.0.format_event(context, Writer::new(&mut line), event)?;
        writeln!(writer, "{} trace_id={}", line.trim_end(), trace.id())
    }
}

struct Json;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Json {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut fields = Fields::new(&event.metadata().level().as_str().to_lowercase(), String::new());
        event.record(&mut fields);
        let trace = Trace::current();
        if trace.is_some() {
            fields.0.extend([("trace_id".into(), trace.id().into()), ("span_id".into(), trace.span_id().into())]);
        }
        writeln!(writer, "{}", Value::Object(fields.0))
    }
}

struct Fields(Map<String, Value>);

impl Fields {
    fn new(level: &str, message: String) -> Self {
        let fields =
            [("time", format!("{:.6}", jiff::Timestamp::now())), ("level", level.into()), ("message", message)];
        Self(fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().into(), value.into());
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.add(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }
}
