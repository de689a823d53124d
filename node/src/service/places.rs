//! Finding networks, communities and rooms by their paths, within a key's reach.

use std::sync::Arc;

use wardroom_space::{Level, RoomIx};
use wardroom_state::{Among, NetworkId, NetworkRecord, Owner, RoomId, Scope};
use wardroom_tree::Layout;

use super::{Caller, Problem, Service};

/// How alike two paths must be for one to be offered in place of the other.
const LIKENESS_MIN: f64 = 0.7;
/// Comparing takes time in proportion to both lengths, and no real path is longer.
const SUGGEST_BYTES_MAX: usize = 400;

/// What lies under the level that a path names.
pub(super) trait Extent {
    /// Whether a room lies under this. One that has been removed lies only under its network.
    fn holds(self, layout: &Layout, room: RoomId) -> bool;

    /// The narrowest list that holds all that the caller may see under this.
    fn among<'a>(self, layout: &Layout, confined_to: Option<&'a Owner>) -> Among<'a>;
}

impl Extent for Level {
    fn holds(self, layout: &Layout, room: RoomId) -> bool {
        match layout.find_room(room.number) {
            Some(room) => layout.level_scope(self).covers(layout.room_scope(room)),
            None => self == Self::Network,
        }
    }

    fn among<'a>(self, layout: &Layout, confined_to: Option<&'a Owner>) -> Among<'a> {
        match (confined_to, self) {
            (Some(owner), _) => Among::Owner(layout.id(), owner),
            (None, Self::Room(room)) => Among::Room(layout.room_id(room)),
            (None, _) => Among::Network(layout.id()),
        }
    }
}

/// Every room of a network, in the order of their paths' segments.
pub(super) fn rooms(layout: &Layout) -> impl Iterator<Item = RoomIx> {
    layout.rooms_under(Level::Network)
}

impl Service {
    /// The networks that the key reaches, by name.
    pub(super) fn records_in_reach(&self, caller: &Caller) -> Result<Vec<NetworkRecord>, Problem> {
        let view = self.replica.view();
        Ok(match caller.grant.scope {
            Scope::Cluster => view.networks()?,
            scope => view.network(scope.network())?.into_iter().collect(),
        })
    }

    /// The layouts of the networks that the key reaches; at least one.
    pub(super) async fn layouts_in_reach(&self, caller: &Caller) -> Result<Vec<Arc<Layout>>, Problem> {
        let mut layouts = Vec::new();
        for record in self.records_in_reach(caller)? {
            layouts.extend(self.tree.catalog().layout(record.id).await?);
        }
        if layouts.is_empty() {
            let detail = "there is no network yet; write one with `wardroom init`, then `wardroom apply` it";
            return Err(Problem::new(axum::http::StatusCode::NOT_FOUND, "not_found", detail));
        }
        Ok(layouts)
    }

    pub(super) fn record_named(&self, caller: &Caller, name: &str) -> Result<Option<NetworkRecord>, Problem> {
        let name: String = unicode_normalization::UnicodeNormalization::nfc(name).collect();
        Ok(self.replica.view().network_named(&name)?.filter(|record| caller.reaches(record.id)))
    }

    /// The named network, or with no name the only one that the key reaches.
    pub(super) async fn layout_named(&self, caller: &Caller, name: Option<&str>) -> Result<Arc<Layout>, Problem> {
        let Some(name) = name else { return only(self.layouts_in_reach(caller).await?) };
        let layout = match self.record_named(caller, name)? {
            Some(record) => self.tree.catalog().layout(record.id).await?,
            None => None,
        };
        match layout {
            Some(layout) => Ok(layout),
            None => {
                let known = self.records_in_reach(caller)?.into_iter().filter(|record| record.layout.is_some());
                Err(suggest(Problem::not_found("network", name), name, known.map(|record| record.name)))
            }
        }
    }

    /// What `path` names. The key reaches some of it, and may enter it if it is a room.
    pub(super) async fn locate(&self, caller: &Caller, path: &str) -> Result<(Arc<Layout>, Level), Problem> {
        let segments: Vec<_> = path.trim_matches('/').splitn(4, '/').collect();
        let layout = self.layout_named(caller, segments.first().copied()).await?;
        let target = match segments[..] {
            [_] => Some(Level::Network),
            [_, community] => layout.atlas().find_community(community).map(Level::Community),
            [_, community, room] => layout.atlas().find_room(community, room).map(Level::Room),
            _ => None,
        };
        let in_reach = |target: &Level| match *target {
            Level::Room(room) => caller.may_enter(&layout, room),
            _ => caller.overlaps(layout.level_scope(*target)),
        };
        match target.filter(in_reach) {
            Some(target) => Ok((layout, target)),
            None => {
                let open = rooms(&layout).filter(|&room| caller.may_enter(&layout, room));
                let what = if segments.len() == 2 { "community" } else { "room" };
                let known = open.take(10_000).map(|room| layout.atlas().path(room));
                let known = known.map(|path| path.split('/').take(segments.len()).collect::<Vec<_>>().join("/"));
                Err(suggest(Problem::not_found(what, path), path, known))
            }
        }
    }

    /// What a list covers: the place at `path`, or with none every network in reach, from the network `from` on.
    pub(super) async fn targets(
        &self,
        caller: &Caller,
        path: Option<&str>,
        from: Option<NetworkId>,
    ) -> Result<Vec<(Arc<Layout>, Level)>, Problem> {
        if let Some(path) = path {
            return Ok(vec![self.locate(caller, path).await?]);
        }
        let mut targets = Vec::new();
        for record in self.records_in_reach(caller)?.into_iter().filter(|record| Some(record.id) >= from) {
            targets.extend(self.tree.catalog().layout(record.id).await?.map(|layout| (layout, Level::Network)));
        }
        targets.sort_by_key(|(layout, _)| layout.id());
        Ok(targets)
    }

    /// What `path` names within one network; all of that with no path.
    pub(super) async fn target_in(
        &self,
        caller: &Caller,
        network: &str,
        path: Option<&str>,
    ) -> Result<(Arc<Layout>, Level), Problem> {
        let whole = self.layout_named(caller, Some(network)).await?;
        match path {
            None => Ok((whole, Level::Network)),
            Some(path) => Some(self.locate(caller, path).await?)
                .filter(|(layout, _)| layout.id() == whole.id())
                .ok_or_else(|| Problem::invalid(format!("`{path}` is not in the network `{network}`"))),
        }
    }
}

/// The one network in the list.
pub(super) fn only(mut layouts: Vec<Arc<Layout>>) -> Result<Arc<Layout>, Problem> {
    if layouts.len() == 1 {
        return Ok(layouts.remove(0));
    }
    let names: Vec<_> = layouts.iter().take(10).map(|layout| layout.network().id.as_str()).collect();
    let detail = format!("several networks fit ({}); name one with `network`", names.join(", "));
    Err(Problem::new(axum::http::StatusCode::UNPROCESSABLE_ENTITY, "network_needed", detail))
}

fn suggest(problem: Problem, asked: &str, known: impl Iterator<Item = String>) -> Problem {
    if asked.len() > SUGGEST_BYTES_MAX {
        return problem;
    }
    let asked = asked.to_lowercase();
    let scored = known.map(|name| (strsim::normalized_damerau_levenshtein(&asked, &name), name));
    match scored.filter(|(likeness, _)| *likeness >= LIKENESS_MIN).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, name)) => problem.with_hint(format!("did you mean `{name}`?")),
        None => problem,
    }
}
