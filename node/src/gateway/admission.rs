//! Turns requests away at once when the node is full, so that its memory does not grow with its load.

use std::sync::{Arc, OnceLock};

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::extract::drain;
use super::reply::keep_while_sent;
use crate::service::Problem;

pub(super) const FILE_BYTES_MAX: usize = 256 << 20;

/// The bytes that all requests of one kind may hold between them.
pub(super) struct Pool(Semaphore);

pub(super) static JSON_BODIES: Pool = Pool(Semaphore::const_new(32 << 20));
pub(super) static OPEN_BODIES: Pool = Pool(Semaphore::const_new(4 << 20));
pub(super) static FILES: Pool = Pool(Semaphore::const_new(FILE_BYTES_MAX));

/// One request's part of a pool.
#[derive(Default)]
pub(super) struct Share(Option<SemaphorePermit<'static>>);

impl Share {
    /// None, and all is given back, if the pool has too little left.
    pub(super) fn grow(self, pool: &'static Pool, bytes: usize) -> Option<Self> {
        let mut more = pool.0.try_acquire_many(bytes.try_into().ok()?).ok()?;
        self.0.into_iter().for_each(|held| more.merge(held));
        Some(Self(Some(more)))
    }
}

/// The requests that a node may have open. Guests cannot take them all, so that the staff can still act.
#[derive(Clone)]
pub(super) struct Places {
    all: Arc<Semaphore>,
    for_guests: Arc<Semaphore>,
}

impl Places {
    pub(super) fn new(requests_max: usize) -> Self {
        let places = |count| Arc::new(Semaphore::new(count));
        Self { all: places(requests_max), for_guests: places(requests_max - requests_max / 4) }
    }
}

/// One request's place, until its reply has been sent.
pub(super) struct Seat {
    _place: OwnedSemaphorePermit,
    for_guests: Arc<Semaphore>,
    as_guest: OnceLock<Option<OwnedSemaphorePermit>>,
}

impl Seat {
    pub(super) fn take_as_guest(&self) -> Result<(), Problem> {
        let taken = self.as_guest.get_or_init(|| Arc::clone(&self.for_guests).try_acquire_owned().ok());
        taken.as_ref().map(drop).ok_or_else(|| Problem::overloaded("this node has too many guests' requests open"))
    }
}

pub(super) async fn admit(State(places): State<Places>, mut request: Request, next: Next) -> Response {
    let Ok(place) = places.all.try_acquire_owned() else {
        drain(request.into_body()).await;
        return Problem::overloaded("this node has too many requests open").into_response();
    };
    let seat = Arc::new(Seat { _place: place, for_guests: places.for_guests, as_guest: OnceLock::new() });
    request.extensions_mut().insert(Arc::clone(&seat));
    keep_while_sent(next.run(request).await, seat)
}
