//! Turns requests away at once when the node is full, so that its memory does not grow with its load.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::extract::read_body;
use super::reply::keep_while_sent;
use crate::service::Problem;

pub(super) const FILE_BYTES_MAX: usize = 256 << 20;

/// The bytes that all requests of one kind may hold between them.
pub(super) struct Pool(Semaphore);

pub(super) static JSON_BODIES: Pool = Pool(Semaphore::const_new(32 << 20));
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

pub(super) async fn admit(State(places): State<Arc<Semaphore>>, request: Request, next: Next) -> Response {
    let Ok(place) = places.try_acquire_owned() else {
        // A connection that is closed with its body unread is reset, and its client would never see the refusal.
        drop(read_body(request.into_body(), 0, &JSON_BODIES).await);
        return Problem::overloaded("this node has too many requests open").into_response();
    };
    keep_while_sent(next.run(request).await, place)
}
