//! Searching what a room knows, as its agents do, and the sources that their replies list.

use schemars::JsonSchema;
use serde::Serialize;
use wardroom_space::Embeddings;
use wardroom_state::{Role, Source, Sources};
use wardroom_tree::{Findings, Mode, Passage, Search};

use super::routing::Landing;
use super::{Caller, Problem, Service, Where};

const LIMIT_MAX: usize = 100;

pub(crate) struct SearchRequest {
    pub(crate) text: Option<String>,
    pub(crate) limit: Option<usize>,
    pub(crate) threshold: Option<f32>,
    pub(crate) mode: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct SearchReply {
    items: Vec<PassageInfo>,
    /// The best few are all that there is.
    next: Option<String>,
    room: String,
    vectors_pending: usize,
    note: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Passage")]
struct PassageInfo {
    document: String,
    scope: Option<String>,
    title: String,
    heading: String,
    text: String,
    score: f64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Source")]
pub(super) struct SourceInfo {
    document: String,
    title: String,
    heading: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Sources")]
pub(crate) struct SourcesInfo {
    sources: Vec<SourceInfo>,
    sources_note: Option<String>,
}

impl From<Source> for SourceInfo {
    fn from(Source { document, title, heading }: Source) -> Self {
        Self { document: document.to_string(), title, heading }
    }
}

impl From<Sources> for SourcesInfo {
    fn from(Sources { items, note }: Sources) -> Self {
        Self { sources: items.into_iter().map(Into::into).collect(), sources_note: note }
    }
}

impl Service {
    pub(crate) async fn search(
        &self,
        caller: &Caller,
        place: Where<'_>,
        SearchRequest { text, limit, threshold, mode }: SearchRequest,
    ) -> Result<SearchReply, Problem> {
        caller.require(Role::Member, "searching documents")?;
        let text = text.filter(|text| !text.trim().is_empty());
        let text = text.ok_or_else(|| Problem::invalid("`q` is missing; it is what to search for"))?;
        if limit.is_some_and(|limit| !(1..=LIMIT_MAX).contains(&limit)) {
            return Err(Problem::invalid(format!("`limit` must be from 1 to {LIMIT_MAX}")));
        }
        if threshold.is_some_and(|threshold| !(0.0..=1.0).contains(&threshold)) {
            return Err(Problem::invalid("`threshold` must be from 0 to 1"));
        }
        let Landing { layout, room, .. } = self.land(caller, place, &text).await?;
        let mode = match mode.as_deref() {
            None | Some("both") => Mode::Both,
            Some("keywords") => Mode::Keywords,
            Some("vectors") if layout.network().embeddings != Embeddings::None => Mode::Vectors,
            Some("vectors") => return Err(Problem::invalid("this network has `embeddings: none`, and so no vectors")),
            Some(_) => return Err(Problem::invalid("`mode` must be both, keywords or vectors")),
        };
        let own = layout.recall(room);
        let passages = if own.passages == 0 { wardroom_space::Recall::default().passages } else { own.passages };
        let (limit, threshold) = (limit.unwrap_or(passages as usize), threshold.unwrap_or(own.threshold as f32));
        let search = Search {
            layout: &layout,
            room,
            grant: Some(&caller.grant),
            text: &text,
            limit,
            threshold,
            mode,
            is_urgent: false,
        };
        let Findings { items, vectors_pending, note, cause } = self.tree.search(search).await?;
        let describe = |Passage { document, heading, text, score }| PassageInfo {
            document: document.id.to_string(),
            scope: layout.scope_of(&document.shelf),
            title: document.title,
            heading,
            text,
            score: (f64::from(score) * 1e4).round() / 1e4,
        };
        let cause = cause.map(|cause| format!(" The embedding model failed: {cause}")).unwrap_or_default();
        let (items, note) = (items.into_iter().map(describe).collect(), note.map(|note| note + &cause));
        Ok(SearchReply { items, next: None, room: layout.atlas().path(room), vectors_pending, note })
    }
}
