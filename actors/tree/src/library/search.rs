//! Finds passages and memories.
//!
//! The index filters by shelf and audience before it ranks. Each hit is then checked against the state, so even an
//! index that is behind never shows what has been removed, replaced or hidden.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};
use wardroom_recall::{Hit, Query};
use wardroom_space::RoomIx;
use wardroom_state::{Document, DocumentId, Grant, Keeper, Memory, MemoryId, Role, StoreError};
use wardroom_telemetry::Span;
use wardroom_telemetry::metrics::METRICS;

use super::stack::{keeper_name, shelf_name};
use super::vectors::may_be_the_texts;
use super::{IndexError, Stack};
use crate::Layout;
use crate::tree::Context;

/// How long a search waits for its text's vector, if a person is waiting for it and if none is.
const VECTOR_PATIENCE: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(30)];
/// How long a person waits for the keyword index, which is longer behind only while it is rebuilt or takes in a book.
const INDEX_PATIENCE: Duration = Duration::from_secs(5);
/// So that not every turn waits for an embedding server that is down.
const SHUNNED_FOR: Duration = Duration::from_secs(10);
/// Small models refuse more, and the start of a long message says what it is about.
const EMBEDDED_BYTES_MAX: usize = 1000;

/// What a search goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Words and meaning together.
    Both,
    /// Words.
    Keywords,
    /// Meaning.
    Vectors,
}

/// A search of what a room knows.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    /// The room's network.
    pub layout: &'a Layout,
    /// The room.
    pub room: RoomIx,
    /// Whose audiences count. With none, only what is for everyone is found.
    pub grant: Option<&'a Grant>,
    /// What is sought.
    pub text: &'a str,
    /// The most results.
    pub limit: usize,
    /// The least score.
    pub threshold: f32,
    /// What to go by.
    pub mode: Mode,
    /// Whether a person would rather have a poorer result than a long wait.
    pub is_urgent: bool,
}

/// A part of a document that was found.
pub struct Passage {
    /// Its document.
    pub document: Document,
    /// The headings above it.
    pub heading: String,
    /// The words.
    pub text: String,
    /// How well it matches, from 0 to 1.
    pub score: f32,
}

/// What a search found, and what it may have missed.
pub struct Findings<T = Passage> {
    /// Best first.
    pub items: Vec<T>,
    /// How many of the network's passages have no vector yet on this node.
    pub vectors_pending: usize,
    /// Why something may be missing, in words that anyone may read.
    pub note: Option<String>,
    /// What the embedding model said when it failed, which is for staff.
    pub cause: Option<String>,
}

impl<T> Default for Findings<T> {
    fn default() -> Self {
        Self { items: Vec::new(), vectors_pending: 0, note: None, cause: None }
    }
}

pub(crate) async fn passages(context: &Context, search: Search<'_>) -> Result<Findings, IndexError> {
    let (network, mut shelves) = (search.layout.id(), Vec::new());
    let view = context.replica.view();
    if search.limit > 0 && view.revision(network)? > 0 {
        for shelf in search.layout.shelves(search.room) {
            shelves.extend(view.has_documents(network, &shelf)?.then(|| shelf_name(&shelf)));
        }
    }
    drop(view);
    let _observed = (!shelves.is_empty()).then(|| {
        let span = Span::start(format!("retrieval {}", search.layout.network().id));
        span.set("gen_ai.operation.name", "retrieval");
        span.set("gen_ai.data_source.id", search.layout.network().id.clone());
        (span, METRICS.search_time.start_timer())
    });
    find(context, search, shelves, |hit, indexed| {
        let document = context.replica.view().document(DocumentId::from_serial(network, hit.document))?;
        let Hit { heading, text, score, .. } = hit;
        Ok(document.filter(|it| it.revision <= indexed).map(|document| Passage { document, heading, text, score }))
    })
    .await
}

/// The memories of `keepers` that bear most on the text, topped up with their latest. A few are all given.
pub(crate) async fn memories(
    context: &Context,
    search: Search<'_>,
    keepers: &[Keeper],
) -> Result<Vec<Memory>, IndexError> {
    let network = search.layout.id();
    let in_sight = |memory: &Memory| match memory.keeper {
        Keeper::Room(_) => true,
        Keeper::Person(_) => search.grant.is_some_and(|grant| grant.may_enter(memory.made_in, &memory.audience)),
    };
    let (mut latest, view) = (Vec::new(), context.replica.view());
    if search.limit == 0 || view.revision(network)? == 0 {
        return Ok(latest);
    }
    for keeper in keepers {
        for memory in view.memories(network, keeper, None).take(search.limit + 1) {
            latest.push(memory?);
        }
    }
    drop(view);
    let are_all = latest.len() <= search.limit;
    latest.retain(in_sight);
    latest.sort_by_key(|memory| std::cmp::Reverse(memory.revision));
    if are_all {
        return Ok(latest);
    }
    // The index knows audiences but not scopes, so a key with a narrow one may not see some of its hits.
    let wider = Search { limit: search.limit * 4, ..search };
    let found = find(context, wider, keepers.iter().map(keeper_name).collect(), |hit, _| {
        Ok(context.replica.view().memory(MemoryId::from_serial(network, hit.document))?.filter(in_sight))
    });
    let mut chosen: Vec<Memory> = Vec::new();
    for memory in found.await?.items.into_iter().chain(latest) {
        if chosen.len() < search.limit && chosen.iter().all(|other| other.id != memory.id) {
            chosen.push(memory);
        }
    }
    Ok(chosen)
}

/// `resolve` is given each hit, and the revision that the index had reached before it searched.
async fn find<T>(
    context: &Context,
    search: Search<'_>,
    shelves: Vec<String>,
    resolve: impl Fn(Hit, u64) -> Result<Option<T>, StoreError>,
) -> Result<Findings<T>, IndexError> {
    if shelves.is_empty() {
        return Ok(Findings::default());
    }
    let stack = context.library.stack(search.layout.id());
    let has_model = stack.follow(search.layout).await? && search.layout.network().embeddings.identity().is_some();
    let wants_vectors = has_model && search.mode != Mode::Keywords;
    let is_behind = stack.lacks(&context.replica.view(), &shelves)?;
    let caught_up = async {
        match (is_behind, search.is_urgent) {
            (false, _) => Ok(true),
            (true, false) => stack.catch_up(&context.replica).await.map(|()| true),
            (true, true) => {
                timeout(INDEX_PATIENCE, stack.catch_up(&context.replica)).await.ok().transpose().map(|it| it.is_some())
            }
        }
    };
    let vector = async { if wants_vectors { vector_of(context, &stack, search).await.map(Some) } else { Ok(None) } };
    let (caught_up, vector) = tokio::join!(caught_up, vector);
    let (caught_up, cause) = (caught_up?, vector.as_ref().err().cloned());

    let Search { limit, threshold, mode, grant, .. } = search;
    let audiences = match grant {
        Some(grant) if grant.role == Role::Operator => None,
        _ => Some(grant.map(|grant| grant.audience.clone()).unwrap_or_default()),
    };
    let (text, vector, keywords) = (search.text.to_owned(), vector.ok().flatten(), mode != Mode::Vectors);
    let searched = stack.with(move |stack, index| {
        let (indexed, vector, audiences) = (stack.revision(), vector.as_deref(), audiences.as_deref());
        // The last vectors may arrive just after the search has missed them, so the lag before it counts too.
        let lag = index.lag();
        let hits =
            index.search(&Query { text: &text, vector, keywords, shelves: &shelves, audiences, limit, threshold })?;
        Ok((hits, indexed, lag.max(index.lag())))
    });
    let (hits, indexed, vectors_pending) = searched.await?;
    if vectors_pending > 0 {
        stack.lagging.notify_one();
    }
    let items = hits.into_iter().filter_map(|hit| resolve(hit, indexed).transpose()).collect::<Result<_, _>>()?;
    let note = match vectors_pending {
        _ if !caught_up => Some("The search index is still being built, so some documents were not searched.".into()),
        _ if cause.is_some() => Some("The embedding model did not answer, so only keywords were used.".into()),
        1.. if wants_vectors => {
            Some(format!("Vectors lag by {vectors_pending}: only keywords can find those passages yet."))
        }
        _ => None,
    };
    let cause = cause.or_else(|| stack.fault.lock().clone()).filter(|_| note.is_some());
    Ok(Findings { items, vectors_pending, note, cause })
}

async fn vector_of(context: &Context, stack: &Arc<Stack>, search: Search<'_>) -> Result<Vec<f32>, String> {
    if search.is_urgent && stack.shunned_until.lock().is_some_and(|until| until > Instant::now()) {
        return Err("it failed a moment ago".into());
    }
    let embedded = async {
        let embedder = context.models.embedder(search.layout.id(), &search.layout.network().embeddings)?;
        let text = search.text[..search.text.floor_char_boundary(EMBEDDED_BYTES_MAX)].to_owned();
        let Some(embedder) = embedder else { return Ok(None) };
        embedder.embed(&[text]).await.map(|mut vectors| vectors.pop())
    };
    let (fault, is_unwell) = match timeout(VECTOR_PATIENCE[usize::from(!search.is_urgent)], embedded).await {
        Ok(Ok(Some(vector))) => return Ok(vector),
        Ok(Ok(None)) => ("it gave no vector".into(), true),
        // One person's odd message must not cost everyone else their vectors.
        Ok(Err(error)) => (error.to_string(), !may_be_the_texts(&error)),
        Err(_) => ("it is still loading, or too slow".into(), true),
    };
    if is_unwell {
        *stack.shunned_until.lock() = Some(Instant::now() + SHUNNED_FOR);
    }
    Err(fault)
}
