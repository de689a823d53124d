//! Says what a change would delete or put out of reach, beyond what its file lists.

use std::collections::{BTreeMap, HashMap};

use wardroom_raft::View;
use wardroom_space::RoomIx;
use wardroom_state::{Among, Answerer, Keeper, PlaceNumber, RoomId, Shelf, StoreError};
use wardroom_tree::{Draft, Layout};

use super::Problem;

/// One slip beside `each` is repeated in every branch.
const WARNINGS_OF_A_KIND_MAX: usize = 20;

/// The warnings of going from `old` to `draft`.
pub(super) fn warnings(view: &View, old: &Layout, draft: &Draft) -> Result<Vec<String>, Problem> {
    let mut added = HashMap::<Shelf, usize>::new();
    for document in view.documents(old.id(), None) {
        let document = document?;
        *added.entry(document.shelf).or_default() += usize::from(!document.listed);
    }
    let on = |shelf: &Shelf| added.get(shelf).copied().unwrap_or(0);

    let (mut deleted, mut unanswered) = (Vec::new(), Vec::new());
    for &number in &draft.removed {
        let documents = on(&Shelf::Room(number)) + on(&Shelf::Community(number));
        let memories = view.memories(old.id(), &Keeper::Room(number), None).try_fold(0, |n, it| it.map(|_| n + 1))?;
        let lost = [count(documents, "document", "documents"), count(memories, "memory", "memories")];
        let lost: Vec<_> = lost.into_iter().flatten().collect();
        if let Some(path) = old.path_of(number).filter(|_| !lost.is_empty()) {
            deleted.push(format!("removing {path} deletes {}, which no rollback brings back", lost.join(" and ")));
        }
        let with_staff = view
            .conversations(Among::Room(RoomId { network: old.id(), number }), None)
            .try_fold(0, |n, it| it.map(|it| n + usize::from(it.answerer == Answerer::Human)))?;
        if let Some((path, ended)) = old.path_of(number).zip(count(with_staff, "conversation", "conversations")) {
            unanswered.push(format!("removing {path} ends {ended} in its staff's hands; a transfer keeps one going"));
        }
    }

    let mut left = BTreeMap::new();
    for (community, it) in draft.layout.network().communities.iter().enumerate() {
        for ix in (0..it.rooms.len()).map(|room| RoomIx { community, room }) {
            let Some(shelf) = draft.lineage.room(ix).map(|before| old.shared_shelf(before)) else { continue };
            if let Some(documents) = count(on(&shelf), "document", "documents")
                && shelf != draft.layout.shared_shelf(ix)
            {
                let (path, scope) = (draft.layout.atlas().path(ix), old.scope_of(&shelf).unwrap_or_default());
                left.insert(path.clone(), format!("under its new id, {path} no longer knows {documents} of {scope}"));
            }
        }
    }
    let stranded = wardroom_tree::modules::losses(view, old, &draft.layout)?;
    Ok([deleted, unanswered, stranded, draft.lineage.warnings.clone(), left.into_values().collect()]
        .into_iter()
        .flat_map(few)
        .collect())
}

fn count(n: usize, one: &str, many: &str) -> Option<String> {
    (n > 0).then(|| format!("{n} {}", if n == 1 { one } else { many }))
}

fn few(mut warnings: Vec<String>) -> Vec<String> {
    if warnings.len() > WARNINGS_OF_A_KIND_MAX {
        let more = warnings.split_off(WARNINGS_OF_A_KIND_MAX).len();
        warnings.push(format!("and {more} more of this kind"));
    }
    warnings
}

/// The pop-up rooms that a new version removes, and its warnings about those and about any that it breaks.
pub(super) fn of_pop_ups(
    view: &View,
    old: &Layout,
    new: &Layout,
) -> Result<(Vec<PlaceNumber>, Vec<String>), StoreError> {
    let (mut gone, mut warnings) = (Vec::new(), Vec::new());
    for pop_up in view.pop_ups(new.id()) {
        let pop_up = pop_up?;
        let path = old.path_of(pop_up.number).unwrap_or_else(|| pop_up.id.clone());
        match new.home_for(&pop_up) {
            Some(home) => {
                let faults = new.network().faults_of_room(home, &wardroom_state::decode(&pop_up.room)?);
                warnings.extend(faults.iter().map(|fault| format!("the pop-up room {path} stops working: {fault}")));
            }
            None => {
                warnings.push(format!("the pop-up room {path} goes, as its community does or the file takes its path"));
                gone.push(pop_up.number);
            }
        }
    }
    Ok((gone, few(warnings)))
}
