//! Loads a model on first use and runs its jobs, one at a time, on threads of its own.
//!
//! A load outlives the caller that began it, so an impatient client cannot keep a model from ever being ready. A job
//! that panics takes the loaded model with it, and the next job loads a fresh one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore, oneshot};

use super::Fault;
use crate::ModelError;
use crate::{ModelStore, Weights};

/// How long a failed load is reported without being tried again.
const RETRY_AFTER: Duration = Duration::from_secs(15);
/// These models are too small to gain from more threads.
const THREADS_MAX: usize = 8;

/// Builds a model from files that are already on disk. It runs on the model's threads.
pub(super) type Build<T> = Box<dyn FnOnce() -> Result<T, Fault> + Send>;
type Prepare<T> = dyn Fn() -> BoxFuture<'static, Result<Build<T>, ModelError>> + Send + Sync;

pub(super) struct Engine<T> {
    weights: Weights,
    prepare: Arc<Prepare<T>>,
    state: Arc<Mutex<State<T>>>,
    queue: Semaphore,
    pub(super) retry_after: Duration,
}

enum State<T> {
    Unloaded,
    Failed { error: ModelError, at: Instant },
    Ready { model: T, threads: Arc<ThreadPool> },
}

/// Tells a job that nobody waits for it any more.
pub(super) struct Stop<'a>(pub(super) &'a dyn Fn() -> bool);

impl Stop<'_> {
    pub(super) fn check(&self) -> Result<(), Fault> {
        if (self.0)() { Err("the caller left".into()) } else { Ok(()) }
    }
}

impl<T: Send + 'static> Engine<T> {
    /// `queue_max` callers may wait or run at once, and further ones are turned away.
    pub(super) fn new(
        store: ModelStore,
        weights: Weights,
        queue_max: usize,
        load: fn(&std::path::Path) -> Result<T, Fault>,
    ) -> Engine<T> {
        Engine::preparing(weights, queue_max, move || {
            let store = store.clone();
            Box::pin(async move {
                let folder = store.open(weights).await?;
                Ok(Box::new(move || load(&folder)) as Build<T>)
            })
        })
    }

    pub(super) fn preparing(
        weights: Weights,
        queue_max: usize,
        prepare: impl Fn() -> BoxFuture<'static, Result<Build<T>, ModelError>> + Send + Sync + 'static,
    ) -> Engine<T> {
        let state = Arc::new(Mutex::new(State::Unloaded));
        Engine {
            weights,
            prepare: Arc::new(prepare),
            state,
            queue: Semaphore::new(queue_max),
            retry_after: RETRY_AFTER,
        }
    }

    /// Runs `job` in its turn. Dropping the future gives up that turn, or makes the job's [`Stop`] fire.
    pub(super) async fn run<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut T, &Stop) -> Result<R, Fault> + Send + 'static,
    ) -> Result<R, ModelError> {
        let weights = self.weights;
        let _place = self.queue.try_acquire().map_err(|_| ModelError::Transient {
            reason: format!("too many requests are waiting for {weights}: try again, or use a model server"),
            retry_after: Some(Duration::from_secs(5)),
        })?;
        let mut state = self.loaded().await?;
        let threads = match &*state {
            State::Ready { threads, .. } => threads.clone(),
            State::Failed { error, .. } => return Err(error.clone()),
            State::Unloaded => return Err(crashed(weights)),
        };
        let (reply, result) = oneshot::channel();
        threads.spawn(move || {
            let State::Ready { model, .. } = &mut *state else { return };
            match catch_unwind(AssertUnwindSafe(|| job(model, &Stop(&|| reply.is_closed())))) {
                Ok(outcome) => drop(reply.send(outcome)),
                Err(_) => *state = State::Unloaded,
            }
        });
        let outcome = result.await.map_err(|_| crashed(weights))?;
        outcome.map_err(|fault| ModelError::Permanent(format!("{weights} failed: {fault}")))
    }

    /// Waits for this caller's turn, and loads the model if that is due.
    async fn loaded(&self) -> Result<OwnedMutexGuard<State<T>>, ModelError> {
        let mut state = self.state.clone().lock_owned().await;
        match &*state {
            State::Ready { .. } => return Ok(state),
            State::Failed { at, .. } if at.elapsed() < self.retry_after => return Ok(state),
            State::Failed { .. } | State::Unloaded => {}
        }
        let (weights, prepare) = (self.weights, self.prepare.clone());
        let loading = tokio::spawn(async move {
            *state = load(weights, &*prepare).await.unwrap_or_else(|error| {
                tracing::warn!("{error}");
                State::Failed { error, at: Instant::now() }
            });
            state
        });
        loading.await.map_err(|_| crashed(weights))
    }
}

async fn load<T: Send + 'static>(weights: Weights, prepare: &Prepare<T>) -> Result<State<T>, ModelError> {
    let failed = |fault: Fault| ModelError::Permanent(format!("cannot load {weights}: {fault}"));
    let build = prepare().await?;
    let started = Instant::now();
    let count = std::thread::available_parallelism().map_or(1, usize::from).min(THREADS_MAX);
    let threads = ThreadPoolBuilder::new().num_threads(count).thread_name(|n| format!("inference-{n}")).build();
    let threads = Arc::new(threads.map_err(|error| failed(error.into()))?);
    let (reply, result) = oneshot::channel();
    threads.spawn(move || drop(reply.send(catch_unwind(AssertUnwindSafe(build)))));
    let Ok(Ok(model)) = result.await else { return Err(crashed(weights)) };
    let model = model.map_err(failed)?;
    tracing::info!("loaded {weights} in {:.1?}", started.elapsed());
    Ok(State::Ready { model, threads })
}

fn crashed(weights: Weights) -> ModelError {
    ModelError::Transient { reason: format!("{weights} crashed, and will be loaded again"), retry_after: None }
}
