//! Makes a network's listed documents match its file, and keeps the list for each version.
//!
//! The layout keeps nothing of them. What is to be done is always worked out from the documents that are there, so an
//! apply that was cut off between two documents is mended by the next. Documents added in other ways are never touched.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wardroom_raft::{ReplicaError, View};
use wardroom_space::{Change, Listed};
use wardroom_state::{Blob, Command, Document, KeyId, NetworkId, Refusal, Shelf, TextHash};
use wardroom_tree::Layout;

use super::knowledge::DocumentDraft;
use super::{Problem, Service, blocking};

/// An apply on another node may still be writing when this one begins, so the result is looked at again.
const ROUNDS: usize = 3;

/// A listed document, as a version keeps it.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    scope: String,
    title: String,
    audience: Vec<String>,
    text: TextHash,
}

/// One document to store or remove.
enum Step {
    Store(Shelf, Listed),
    Remove(Document),
}

/// The documents that a network's file lists, by scope and then by title.
pub(super) fn export(view: &View, layout: &Layout) -> Result<Vec<Listed>, Problem> {
    let mut listed = Vec::new();
    for document in view.documents(layout.id(), None) {
        let document = document?;
        if let Some(scope) = layout.scope_of(&document.shelf).filter(|_| document.listed) {
            let text = text_of(view, document.text)?.into();
            listed.push(Listed { scope, title: document.title, text, audience: document.audience });
        }
    }
    listed.sort_by(|a, b| (&a.scope, &a.title).cmp(&(&b.scope, &b.title)));
    Ok(listed)
}

/// The documents that a version listed, in the order of [`export`].
pub(super) fn read(view: &View, network: NetworkId, entries: Vec<Entry>) -> Result<Vec<Listed>, Problem> {
    let (mut listed, mut texts) = (Vec::new(), HashMap::<TextHash, Arc<str>>::new());
    for Entry { scope, title, audience, text: hash } in entries {
        let text = match texts.get(&hash) {
            Some(text) => Arc::clone(text),
            None => {
                let gone =
                    || Problem::conflict("version_incomplete", format!("the text of `{title}` has been deleted"));
                text_of(view, view.kept_text(network, hash)?.ok_or_else(gone)?.text)?.into()
            }
        };
        texts.insert(hash, Arc::clone(&text));
        listed.push(Listed { scope, title, text, audience });
    }
    listed.sort_by(|a, b| (&a.scope, &a.title).cmp(&(&b.scope, &b.title)));
    Ok(listed)
}

/// What going from the layout `old` to `new`, with `wanted`, would do to documents.
pub(super) fn changes(view: &View, old: &Layout, new: &Layout, wanted: &[Listed]) -> Result<Vec<Change>, Problem> {
    let mut changes: Vec<_> = plan(view, old, new, wanted)?.into_iter().map(|(_, change)| change).collect();
    changes.sort_by(|a, b| (&a.path, &a.document).cmp(&(&b.path, &b.document)));
    Ok(changes)
}

fn text_of(view: &View, text: Blob) -> Result<String, Problem> {
    String::from_utf8(view.blob(text)?).map_err(Problem::internal)
}

fn hash(document: &Listed) -> TextHash {
    TextHash(Sha256::digest(&*document.text).into())
}

/// Documents are matched by shelf and not by path, so a rename leaves them be.
///
/// Removals come first, so that what is withdrawn is not left in view while a long list is stored.
fn plan(view: &View, before: &Layout, layout: &Layout, wanted: &[Listed]) -> Result<Vec<(Step, Change)>, Problem> {
    let mut present = HashMap::new();
    for document in view.documents(layout.id(), None) {
        let document = document?;
        present.insert((document.shelf.clone(), document.title.clone()), document);
    }
    let mut stores = Vec::new();
    for new in wanted {
        let shelf = layout.shelf(&new.scope).ok_or_else(|| Problem::not_found("scope", &new.scope))?;
        let change = match present.remove(&(shelf.clone(), new.title.clone())) {
            None => new.change_from(None),
            Some(old) if !old.listed => {
                let detail = format!("{} already has a document `{}` that the file did not add", new.scope, new.title);
                let hint = format!("remove it with `wardroom knowledge remove {}`, or list another `title`", old.id);
                return Err(Problem::conflict("title_taken", detail).with_hint(hint));
            }
            Some(old) if old.audience == new.audience && old.digest == hash(new).0 => continue,
            Some(old) => new.change_from(Some((&text_of(view, old.text)?, &old.audience))),
        };
        stores.push((Step::Store(shelf, new.clone()), change));
    }
    // One with no scope is already being removed with its room.
    let removal = |old: Document| {
        let change = Change::of_removed_document(before.scope_of(&old.shelf)?, old.title.clone());
        Some((Step::Remove(old), change))
    };
    Ok(present.into_values().filter(|old| old.listed).filter_map(removal).chain(stores).collect())
}

impl Service {
    /// Makes sure that the state has every text for the network's next version, and returns that version's list.
    pub(super) async fn keep_texts(&self, network: NetworkId, wanted: &Arc<[Listed]>) -> Result<Vec<Entry>, Problem> {
        let all = Arc::clone(wanted);
        let hashes = blocking(move || all.iter().map(hash).collect::<Vec<_>>()).await?;
        let (mut entries, mut seen) = (Vec::new(), HashSet::new());
        for (Listed { scope, title, text, audience }, hash) in wanted.iter().cloned().zip(hashes) {
            entries.push(Entry { scope, title, audience, text: hash });
            let kept = self.replica.view().kept_text(network, hash)?;
            if seen.insert(hash) && kept.as_ref().is_none_or(|kept| kept.documents == 0) {
                let text =
                    if kept.is_some() { None } else { Some(self.replica.upload(network, text.as_bytes()).await?) };
                self.replica.write(Command::KeepText { network, hash, text }).await?;
            }
        }
        Ok(entries)
    }

    /// Stores and removes documents until they are as the file of `version` lists them.
    pub(super) async fn match_documents(
        &self,
        network: NetworkId,
        version: u64,
        by: KeyId,
        wanted: &Arc<[Listed]>,
    ) -> Result<(), Problem> {
        for _ in 0..ROUNDS {
            let layout = self.tree.catalog().layout(network).await?.ok_or(Refusal::Missing("network"))?;
            if layout.version() != version {
                break;
            }
            let (view, wanted) = (self.replica.view(), Arc::clone(wanted));
            let steps = blocking(move || plan(&view, &layout, &layout, &wanted)).await??;
            if steps.is_empty() {
                break;
            }
            for (step, _) in steps {
                // A later file has the last word, and its own apply sees to its documents.
                if self.replica.view().network(network)?.is_none_or(|record| record.version != version) {
                    return Ok(());
                }
                self.take_step(network, by, step).await?;
            }
        }
        Ok(())
    }

    async fn take_step(&self, network: NetworkId, by: KeyId, step: Step) -> Result<(), Problem> {
        match step {
            Step::Store(shelf, Listed { title, text, audience, .. }) => {
                let draft = DocumentDraft { shelf, title, text: text.to_string(), audience, listed: true };
                self.store_document(network, by, draft).await.map(drop)
            }
            Step::Remove(old) => match self.replica.write(Command::RemoveDocument { id: old.id }).await {
                Ok(_) | Err(ReplicaError::Refused(Refusal::Missing(_))) => Ok(()),
                Err(error) => Err(error.into()),
            },
        }
    }
}
