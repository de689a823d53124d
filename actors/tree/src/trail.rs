//! The spans of the actors that a run is under.

use wardroom_state::Origin;
use wardroom_telemetry::{Span, Trace};

use crate::supervisor::Level;

/// A span for each actor on the way down to a run, which lasts until the run's agent is done.
pub(crate) struct Trail {
    from: Trace,
    /// The innermost first, so that it ends first.
    spans: Vec<Span>,
}

impl Trail {
    pub(crate) fn new(from: Trace) -> Self {
        Self { from, spans: Vec::new() }
    }

    /// A task is taken from its room's queue, and so does not pass through mailboxes as a turn does.
    pub(crate) fn of_task(origin: &Origin) -> Self {
        let mut trail = Self::new(first_trace(origin));
        [Level::Network, Level::Community, Level::Room].into_iter().for_each(|level| trail.enter(level, &origin.path));
        trail
    }

    /// Begins the span of this level's actor on the way to the room `path`.
    pub(crate) fn enter(&mut self, level: Level, path: &str) {
        let (depth, key) = match level {
            Level::Node => return,
            Level::Network => (0, "wardroom.network"),
            Level::Community => (1, "wardroom.community"),
            Level::Room => (2, "wardroom.room"),
        };
        let id = path.split('/').nth(depth).unwrap_or_default();
        let span = self.start(format!("{} {id}", level.name()));
        span.set(key, if level == Level::Room { path } else { id }.to_owned());
        self.spans.insert(0, span);
    }

    /// Begins a span under the innermost actor's.
    pub(crate) fn start(&self, name: String) -> Span {
        Span::under(&self.spans.first().map_or_else(|| self.from.clone(), Span::trace), name)
    }

    /// Does `work` in the innermost actor's span.
    pub(crate) async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        match self.spans.first() {
            Some(span) => span.run(work).await,
            None => work.await,
        }
    }
}

/// The span that asked for a run.
pub(crate) fn first_trace(origin: &Origin) -> Trace {
    Trace::parse(&origin.traceparent, &origin.tracestate)
}

/// The origin of a task that the current span makes.
pub(crate) fn made_here(origin: Origin) -> Origin {
    let trace = Trace::current();
    Origin { traceparent: trace.traceparent(), tracestate: trace.tracestate(), ..origin }
}
