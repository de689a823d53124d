//! Adding, reading and removing documents.
//!
//! What is added reaches every prompt in its scope, so only an admin adds. A member reads what its rooms know.

use std::sync::Arc;

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;
use wardroom_raft::{now, random};
use wardroom_space::{DOCUMENT_MAX_BYTES, Level, TITLE_MAX_BYTES};
use wardroom_state::{Command, Document, DocumentId, KeyId, NetworkId, Once, Outcome, Refusal, Resource, Role, Shelf};
use wardroom_tree::Layout;

use super::{Caller, Page, Paging, Problem, Service, blocking, timestamp};

const AUDIENCES_MAX: usize = 64;
const AUDIENCE_BYTES_MAX: usize = 128;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DocumentRequest {
    scope: String,
    title: String,
    text: String,
    audience: Option<Vec<String>>,
}

/// A document before it is stored.
pub(super) struct DocumentDraft {
    pub(super) shelf: Shelf,
    pub(super) title: String,
    pub(super) text: String,
    pub(super) audience: Vec<String>,
    pub(super) listed: bool,
}

/// What storing a document did.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stored {
    Added,
    Replaced,
    Unchanged,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Document")]
pub(crate) struct DocumentInfo {
    id: String,
    scope: Option<String>,
    title: String,
    audience: Vec<String>,
    bytes: u64,
    listed: bool,
    added_by: String,
    added_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<Stored>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

impl DocumentInfo {
    fn new(
        Document { id, shelf, title, audience, bytes, listed, added_by, added_at, .. }: Document,
        layout: &Layout,
    ) -> Self {
        let (id, scope, added_by) = (id.to_string(), layout.scope_of(&shelf), added_by.to_string());
        Self {
            id,
            scope,
            title,
            audience,
            bytes,
            listed,
            added_by,
            added_at: timestamp(added_at),
            change: None,
            text: None,
        }
    }
}

impl DocumentDraft {
    fn check(&self) -> Result<(), Problem> {
        let Self { title, text, audience, .. } = self;
        if title.trim().is_empty() || title.len() > TITLE_MAX_BYTES || title.contains(char::is_control) {
            return Err(Problem::invalid(format!("`title` must be one line of 1 to {TITLE_MAX_BYTES} bytes")));
        }
        if text.len() > DOCUMENT_MAX_BYTES {
            let detail = format!("`{title}` has over {} MiB of text; split it", DOCUMENT_MAX_BYTES >> 20);
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail));
        }
        if !text.contains(char::is_alphanumeric) {
            return Err(Problem::invalid(format!("`{title}` has no text")));
        }
        let is_name = |name: &String| !name.trim().is_empty() && name.len() <= AUDIENCE_BYTES_MAX;
        if audience.len() > AUDIENCES_MAX || !audience.iter().all(is_name) {
            let rule = format!("at most {AUDIENCES_MAX} names of 1 to {AUDIENCE_BYTES_MAX} bytes");
            return Err(Problem::invalid(format!("`audience` must be {rule}")));
        }
        Ok(())
    }
}

/// The narrowest place that holds every room of a shelf.
fn holder(layout: &Layout, shelf: &Shelf) -> Option<Level> {
    match shelf {
        Shelf::Network | Shelf::EveryRoom(_) => Some(Level::Network),
        Shelf::Community(number) => layout.find_community(*number).map(Level::Community),
        Shelf::Room(number) => layout.find_room(*number).map(Level::Room),
    }
}

fn manages(caller: &Caller, layout: &Layout, shelf: &Shelf) -> bool {
    caller.grant.role >= Role::Admin
        && holder(layout, shelf).is_some_and(|it| caller.grant.scope.covers(layout.level_scope(it)))
}

/// Whether the caller manages a document, or would be shown it in some room.
fn may_read(caller: &Caller, layout: &Layout, document: &Document) -> bool {
    let Document { shelf, audience, .. } = document;
    let reaches = || match (shelf, holder(layout, shelf)) {
        (Shelf::EveryRoom(id), _) => layout.rooms_with_shelf(id).any(|room| caller.may_enter(layout, room)),
        (_, Some(Level::Room(room))) => caller.may_enter(layout, room),
        (_, Some(level)) => caller.overlaps(layout.level_scope(level)),
        (_, None) => false,
    };
    manages(caller, layout, shelf)
        || ((audience.is_empty() || audience.iter().any(|it| caller.grant.is_in(it))) && reaches())
}

impl Service {
    /// Checked before the body is read, since that may be large.
    pub(crate) fn may_add_documents(caller: &Caller) -> Result<(), Problem> {
        caller.require(Role::Admin, "adding a document")
    }

    async fn shelf(&self, caller: &Caller, scope: &str) -> Result<(Arc<Layout>, Shelf), Problem> {
        let Some(network) = scope.split('/').find(|segment| !segment.is_empty()) else {
            return Err(Problem::invalid("`scope` is empty; give a path such as acme, acme/east or acme/*/repairs"));
        };
        let layout = self.layout_named(caller, Some(network)).await?;
        let reaches = |shelf: &Shelf| holder(&layout, shelf).is_some_and(|it| caller.overlaps(layout.level_scope(it)));
        match layout.shelf(scope).filter(reaches) {
            Some(shelf) => Ok((layout, shelf)),
            None if scope.contains('*') => Err(Problem::not_found("scope", scope)
                .with_hint("`*` stands for every community, as in acme/*/repairs, and one must have that room")),
            None => Err(self.locate(caller, scope).await.err().unwrap_or_else(|| Problem::not_found("scope", scope))),
        }
    }

    pub(crate) async fn add_document(
        &self,
        caller: &Caller,
        DocumentRequest { scope, title, text, audience }: DocumentRequest,
        once: Option<Once>,
    ) -> Result<DocumentInfo, Problem> {
        let (layout, shelf) = self.shelf(caller, &scope).await?;
        if !manages(caller, &layout, &shelf) {
            return Err(Problem::forbidden(format!(
                "adding a document there needs an admin's key for all of `{scope}`"
            )));
        }
        let title: String = title.trim().nfc().collect();
        // To replace a document must not widen its audience unasked.
        let old = self.replica.view().document_titled(layout.id(), &shelf, &title)?;
        let audience = audience.or(old.map(|old| old.audience)).unwrap_or_default();
        let draft = DocumentDraft { shelf, title, text, audience, listed: false };
        let (document, change) = match self.earlier(once)? {
            Some(earlier) => self.stored_earlier(earlier)?,
            None => self.store_once(layout.id(), caller.key, draft, once).await?,
        };
        // The wait also keeps an uploader from running far ahead of the index. The document is safe either way.
        if let Err(error) = self.tree.index(layout.id()).await {
            tracing::error!(%error, "a document is stored, and not yet in this node's index");
        }
        Ok(DocumentInfo { change: Some(change), ..DocumentInfo::new(document, &layout) })
    }

    /// Stores a document, with no regard to rights.
    pub(super) async fn store_document(
        &self,
        network: NetworkId,
        by: KeyId,
        draft: DocumentDraft,
    ) -> Result<(Document, Stored), Problem> {
        self.store_once(network, by, draft, None).await
    }

    async fn store_once(
        &self,
        network: NetworkId,
        added_by: KeyId,
        draft: DocumentDraft,
        once: Option<Once>,
    ) -> Result<(Document, Stored), Problem> {
        draft.check()?;
        let DocumentDraft { shelf, title, text, audience, listed } = draft;
        let (digest, text): ([u8; 32], _) = blocking(move || (Sha256::digest(&text).into(), text)).await?;
        let old = self.replica.view().document_titled(network, &shelf, &title)?;
        let stored = match old {
            Some(old) if old.listed && !listed => return Err(listed_in_file(&old)),
            Some(old) if (old.digest, &old.audience, old.listed) != (digest, &audience, listed) => Stored::Replaced,
            // With an idempotency key it is written all the same, since a late repeat must not undo a later change.
            Some(_) if once.is_some() => Stored::Unchanged,
            Some(old) => return Ok((old, Stored::Unchanged)),
            None => Stored::Added,
        };
        let (id, bytes) = (DocumentId::new(network, now(), random()), text.len() as u64);
        let text = self.replica.upload(network, text.as_bytes()).await?;
        let document = Document {
            id,
            shelf,
            title,
            audience,
            text,
            bytes,
            digest,
            listed,
            added_by,
            added_at: now(),
            revision: 0,
        };
        if let Outcome::Repeated(earlier) =
            self.replica.write(Command::PutDocument { document: document.clone(), once }).await?
        {
            return self.stored_earlier(earlier);
        }
        Ok((
            self.replica.view().document_titled(network, &document.shelf, &document.title)?.unwrap_or(document),
            stored,
        ))
    }

    fn stored_earlier(&self, earlier: Resource) -> Result<(Document, Stored), Problem> {
        let Resource::Document(id) = earlier else { return Err(Refusal::KeyReused.into()) };
        Ok((self.replica.view().document(id)?.ok_or_else(|| Problem::not_found("document", id))?, Stored::Unchanged))
    }

    /// The documents at or below a scope, oldest first.
    pub(crate) async fn documents(
        &self,
        caller: &Caller,
        scope: Option<&str>,
        paging: &Paging,
    ) -> Result<Page<DocumentInfo>, Problem> {
        caller.require(Role::Member, "listing documents")?;
        let after = paging.after(DocumentId::parse)?;
        let targets = match scope {
            Some(scope) => vec![self.shelf(caller, scope).await?],
            None => {
                let all = self.targets(caller, None, after.map(DocumentId::network)).await?;
                all.into_iter().map(|(layout, _)| (layout, Shelf::Network)).collect()
            }
        };
        let view = self.replica.view();
        paging.collect(targets.iter().flat_map(|(layout, wanted)| {
            let scope = |shelf: &Shelf| holder(layout, shelf).map(|level| layout.level_scope(level));
            let is_under = move |shelf: &Shelf| match wanted {
                Shelf::EveryRoom(_) => shelf == wanted,
                _ => scope(wanted).zip(scope(shelf)).is_some_and(|(wanted, its)| wanted.covers(its)),
            };
            view.documents(layout.id(), after.filter(|after| after.network() == layout.id())).map(move |document| {
                let it = document?;
                Ok((
                    it.id,
                    (is_under(&it.shelf) && may_read(caller, layout, &it)).then(|| DocumentInfo::new(it, layout)),
                ))
            })
        }))
    }

    async fn visible_document(&self, caller: &Caller, id: &str) -> Result<(Document, Arc<Layout>), Problem> {
        let unknown = || Problem::not_found("document", id);
        let id = DocumentId::parse(id).filter(|id| caller.reaches(id.network())).ok_or_else(unknown)?;
        let layout = self.tree.catalog().layout(id.network()).await?.ok_or_else(unknown)?;
        let document = self.replica.view().document(id)?.filter(|it| may_read(caller, &layout, it));
        Ok((document.ok_or_else(unknown)?, layout))
    }

    pub(crate) async fn document(&self, caller: &Caller, id: &str) -> Result<DocumentInfo, Problem> {
        caller.require(Role::Member, "reading a document")?;
        let ((seen, layout), view) = (self.visible_document(caller, id).await?, self.replica.view());
        // Read again with its text, in one view, since it may just have been replaced.
        let document = view.document(seen.id)?.filter(|it| may_read(caller, &layout, it));
        let document = document.ok_or_else(|| Problem::not_found("document", id))?;
        let blob = document.text;
        let text =
            blocking(move || view.blob(blob).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())).await??;
        Ok(DocumentInfo { text: Some(text), ..DocumentInfo::new(document, &layout) })
    }

    pub(crate) async fn remove_document(&self, caller: &Caller, id: &str) -> Result<(), Problem> {
        caller.require(Role::Admin, "removing a document")?;
        let (document, layout) = self.visible_document(caller, id).await?;
        if !manages(caller, &layout, &document.shelf) {
            return Err(Problem::forbidden("removing a document needs an admin's key for all of its scope"));
        }
        if document.listed {
            return Err(listed_in_file(&document));
        }
        Ok(self.replica.write(Command::RemoveDocument { id: document.id }).await.map(drop)?)
    }
}

fn listed_in_file(document: &Document) -> Problem {
    Problem::conflict("listed_in_file", format!("the network's file lists `{}` under `knowledge`", document.title))
        .with_hint("change it there, and apply the file")
}
