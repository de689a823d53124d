//! Which of a network's places are those of its last version, under the same id or a new one.
//!
//! A file says so with `was`. That may stay in the file: once the place stands under its new id with that same `was`,
//! it is spent, even if another place has since taken the old id. Whatever could be read in two ways is refused.

use std::collections::{HashMap, HashSet};

use crate::{Area, Community, Level, Network, RoomIx};

/// Removals are compared with additions only up to this many pairs.
const PAIRS_MAX: usize = 250_000;

/// For each place of a network, the place of the version before that it continues.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// The old community, and the old rooms within it.
    communities: Vec<(Option<usize>, Vec<Option<usize>>)>,
    /// What may not be as its author meant.
    pub warnings: Vec<String>,
}

/// A community among its network's, or a room among its community's.
struct Sibling<'a> {
    level: Level,
    id: &'a str,
    was: Option<&'a str>,
    name: &'a str,
    area: Option<&'a Area>,
}

/// For each new sibling, an old one.
type Pairs = Vec<Option<usize>>;

impl Lineage {
    /// Pairs places as the file of `new` says: by `was`, and else by id.
    pub fn stated(old: Option<&Network>, new: &Network) -> Result<Self, String> {
        let (mut warnings, mut faults) = (Vec::new(), Vec::new());
        let Some(old) = old else { return Ok(Self::default()) };
        let lineage = Self::walk(old, new, |parent, old, new| {
            let mut pairs = renames(parent, old, new, &mut faults);
            complete(&mut pairs, old, new, |it| it.id, |it| it.id);
            review(parent, old, new, &pairs, &mut warnings, &mut faults);
            pairs
        });
        match &faults[..] {
            [] => Ok(Self { warnings, ..lineage }),
            [only] => Err(only.clone()),
            [first, rest @ ..] => Err(format!("{first} (and {} more of this kind)", rest.len())),
        }
    }

    /// Pairs places that share their first mark, else their second, else their id. It takes no notice of `was`.
    pub fn marked(
        (old, old_marks): (&Network, impl Fn(Level) -> [u32; 2]),
        (new, new_marks): (&Network, impl Fn(Level) -> [u32; 2]),
    ) -> Self {
        Self::walk(old, new, |_, old, new| {
            let mut pairs = vec![None; new.len()];
            for mark in 0..2 {
                complete(&mut pairs, old, new, |it| old_marks(it.level)[mark], |it| new_marks(it.level)[mark]);
            }
            complete(&mut pairs, old, new, |it| it.id, |it| it.id);
            pairs
        })
    }

    /// The old community that this one continues.
    pub fn community(&self, community: usize) -> Option<usize> {
        self.communities.get(community)?.0
    }

    /// The old room that this one continues.
    pub fn room(&self, ix: RoomIx) -> Option<RoomIx> {
        let (community, rooms) = self.communities.get(ix.community)?;
        Some(RoomIx { community: (*community)?, room: (*rooms.get(ix.room)?)? })
    }

    fn walk<'a>(
        old: &'a Network,
        new: &'a Network,
        mut pair: impl FnMut(&str, &[Sibling<'a>], &[Sibling<'a>]) -> Pairs,
    ) -> Self {
        let mut paired = Vec::new();
        for (at, before) in pair(&new.id, &communities(old), &communities(new)).into_iter().enumerate() {
            let path = format!("{}/{}", new.id, new.communities[at].id);
            paired.push((before, before.map_or_else(Vec::new, |it| pair(&path, &rooms(old, it), &rooms(new, at)))));
        }
        Self { communities: paired, warnings: Vec::new() }
    }
}

fn communities(network: &Network) -> Vec<Sibling<'_>> {
    let all = network.communities.iter().enumerate();
    all.map(|(at, Community { id, was, name, area, .. })| Sibling {
        level: Level::Community(at),
        id,
        was: was.as_deref().filter(|was| was != id),
        name,
        area: area.as_ref(),
    })
    .collect()
}

fn rooms(network: &Network, community: usize) -> Vec<Sibling<'_>> {
    let all = network.communities[community].rooms.iter().enumerate();
    all.map(|(room, it)| Sibling {
        level: Level::Room(RoomIx { community, room }),
        id: &it.id,
        was: it.was.as_deref().filter(|was| *was != it.id),
        name: &it.name,
        area: it.area.as_ref(),
    })
    .collect()
}

/// Pairs those that are still single and have the same key.
fn complete<'a, K: Eq + std::hash::Hash>(
    pairs: &mut Pairs,
    old: &[Sibling<'a>],
    new: &[Sibling<'a>],
    old_key: impl Fn(&Sibling<'a>) -> K,
    new_key: impl Fn(&Sibling<'a>) -> K,
) {
    let mut single: HashMap<_, _> = left_over(pairs, old.len()).map(|at| (old_key(&old[at]), at)).collect();
    for (pair, new) in pairs.iter_mut().zip(new).filter(|(pair, _)| pair.is_none()) {
        *pair = single.remove(&new_key(new));
    }
}

/// The old siblings that nothing continues.
fn left_over(pairs: &Pairs, count: usize) -> impl Iterator<Item = usize> + use<> {
    let taken: HashSet<_> = pairs.iter().flatten().copied().collect();
    (0..count).filter(move |at| !taken.contains(at))
}

/// The pairs that a `was` makes, unless it is spent.
fn renames(parent: &str, old: &[Sibling], new: &[Sibling], faults: &mut Vec<String>) -> Pairs {
    let by_id: HashMap<_, _> = old.iter().enumerate().map(|(at, it)| (it.id, at)).collect();
    let staying: HashSet<_> = new.iter().map(|it| it.id).collect();
    // An id that is changed a second time often keeps its first `was`.
    let leaving = old.iter().enumerate().filter(|(_, it)| !staying.contains(it.id));
    let by_was: HashMap<_, _> = leaving.filter_map(|(at, it)| Some((it.was?, at))).collect();
    let mut heirs = HashMap::new();
    let mut pair = |&Sibling { id, was, .. }: &Sibling| {
        let (was, present) = (was?, by_id.get(id).map(|&at| &old[at]));
        if present.is_some_and(|it| it.was == Some(was)) {
            return None;
        }
        let (named, earlier) = (by_id.get(was), by_was.get(was));
        let &at = named.or(earlier)?;
        let fault = match (heirs.insert(at, id.to_owned()), named.and(earlier)) {
            _ if present.is_some() => format!(
                "{parent}/{id} has `was: {was}`, but `{id}` and `{}` both exist already, so one would lose its records; \
                 leave `was` out to keep each as it is, or first apply a file that renames or removes `{id}`",
                old[at].id
            ),
            (Some(other), _) => {
                format!("{parent}/{other} and {parent}/{id} both continue `{}`; leave `was` out of one", old[at].id)
            }
            (None, Some(&earlier)) if earlier != at => format!(
                "{parent}/{id} has `was: {was}`, which could mean the present `{was}`, or `{0}`, which had that id \
                 before; write `was: {0}`, or first apply a file that removes `{0}`",
                old[earlier].id
            ),
            (None, _) => return Some(at),
        };
        faults.push(fault);
        None
    };
    new.iter().map(&mut pair).collect()
}

/// Looks for a `was` that did nothing, and for one that is missing.
fn review(
    parent: &str,
    old: &[Sibling],
    new: &[Sibling],
    pairs: &Pairs,
    warnings: &mut Vec<String>,
    faults: &mut Vec<String>,
) {
    let removed: Vec<_> = left_over(pairs, old.len()).map(|at| &old[at]).collect();
    let added = pairs.iter().filter(|pair| pair.is_none()).count();
    for (it, before) in new.iter().zip(pairs.iter().map(|pair| pair.map(|at| &old[at]))) {
        let is_like = |old: &&&Sibling| {
            old.name == it.name || old.was == Some(it.id) || (old.area.is_some() && old.area == it.area)
        };
        let like = || match removed[..] {
            [only] if added == 1 => Some(only),
            _ if removed.len() * added <= PAIRS_MAX => removed.iter().find(is_like).copied(),
            _ => None,
        };
        let id = it.id;
        match (it.was, before) {
            (None, Some(_)) => {}
            (None, None) => warnings.extend(like().map(|Sibling { id: gone, .. }| {
                format!(
                    "{parent}/{gone} is removed and {parent}/{id} is added, which inherits nothing; \
                     to rename a place with its records and keys, give it `was: {gone}`"
                )
            })),
            (Some(was), Some(before)) if before.id != id || before.was == Some(was) => {}
            (Some(was), None) if !removed.is_empty() && faults.is_empty() => faults.push(format!(
                "{parent}/{id} has `was: {was}`, but there is no {parent}/{was}, and {parent}/{} would be removed; \
                 correct `was`, or leave it out if the place is new",
                like().unwrap_or(removed[0]).id
            )),
            (Some(was), _) => warnings
                .push(format!("{parent}/{id} has `was: {was}`, but there is no {parent}/{was}, so nothing is renamed")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::accepted;

    /// The changes and the warnings, or the refusal, when one list of rooms follows another.
    fn follow(old: &str, new: &str) -> Result<(Vec<String>, Vec<String>), String> {
        let file = |rooms| format!("network: n\ncommunities: [{{id: c, rooms: [{rooms}]}}]");
        let [old, new] = [old, new].map(|rooms| accepted(&file(rooms)).network);
        let lineage = Lineage::stated(Some(&old), &new)?;
        Ok((new.changes_along(Some(&old), &lineage).iter().map(ToString::to_string).collect(), lineage.warnings))
    }

    #[test]
    fn was_renames_once_whatever_then_stands_on_the_old_path() {
        let both = "{id: b, was: a}, {id: a}";
        for (old, new, changes) in [
            ("{id: a}", "{id: b, was: a}", &["> n/c/a → n/c/b"][..]),
            ("{id: a}", both, &["+ n/c/a", "> n/c/a → n/c/b"]),
            (both, both, &[]),
            ("{id: b, was: a}", both, &["+ n/c/a"]),
            ("{id: b, was: a}", "{id: d, was: a}", &["> n/c/b → n/c/d"]),
            ("{id: b, was: a}", "{id: a, was: b}", &["> n/c/b → n/c/a"]),
            ("{id: a}", "{id: b, was: a, topics: [x]}", &["> n/c/a → n/c/b\n    topics: + x"]),
        ] {
            assert_eq!(follow(old, new).unwrap(), (changes.iter().map(|&it| it.into()).collect(), vec![]), "{new}");
        }
    }

    #[test]
    fn what_could_lose_records_is_refused() {
        for (old, new, cause) in [
            ("{id: a}, {id: b}", "{id: a, was: b}, {id: b, was: a}", "both exist"),
            ("{id: a}, {id: b}", "{id: b, was: a}", "both exist"),
            ("{id: b, was: a}", "{id: d, was: a}, {id: e, was: b}", "both continue `b`"),
            ("{id: b, was: a}, {id: a}", "{id: d, was: a}, {id: a}", "could mean"),
            ("{id: desk}", "{id: b, was: dsek}", "n/c/desk would be removed"),
        ] {
            let refusal = follow(old, new).unwrap_err();
            assert!(refusal.contains(cause), "{new}: {refusal}");
        }
    }

    #[test]
    fn an_idle_was_and_a_missing_one_are_warned_of() {
        for (old, new, cause) in [
            ("{id: a}", "{id: a}, {id: b, was: x}", "nothing is renamed"),
            ("{id: a}", "{id: a, was: x}", "nothing is renamed"),
            ("{id: a}", "{id: b}", "`was: a`"),
            ("{id: a}, {id: b, name: Yard}", "{id: d}, {id: e, name: Yard}", "`was: b`"),
        ] {
            let (_, warnings) = follow(old, new).unwrap();
            assert!(warnings.len() == 1 && warnings[0].contains(cause), "{new}: {warnings:?}");
        }
    }
}
