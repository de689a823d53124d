//! Rooms as other protocols list them: all at once, and with only what helps to choose one.

use wardroom_state::Time;

use super::places::rooms;
use super::{Caller, Problem, Service};

/// A room that the caller may enter.
pub(crate) struct Listing {
    pub(crate) path: String,
    pub(crate) network: String,
    /// Its name, with its community's and its network's.
    pub(crate) title: String,
    pub(crate) topics: Vec<String>,
    /// When its network was last applied.
    pub(crate) applied: Time,
}

impl Service {
    /// The first `limit` rooms under a path, or in all networks in reach.
    pub(crate) async fn listings(
        &self,
        caller: &Caller,
        path: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Listing>, Problem> {
        let mut listings = Vec::new();
        for (layout, target) in self.targets(caller, path, None).await? {
            let (atlas, network) = (layout.atlas(), layout.network());
            let applied = self.replica.view().network(layout.id())?.map(|it| it.applied_at).unwrap_or_default();
            let scope = layout.level_scope(target);
            let open =
                rooms(&layout).filter(|&ix| scope.covers(layout.room_scope(ix)) && caller.may_enter(&layout, ix));
            listings.extend(open.take(limit - listings.len()).map(|ix| Listing {
                path: atlas.path(ix),
                network: network.id.clone(),
                title: format!("{}, {}, {}", atlas.room(ix).name, atlas.community(ix.community).name, network.name),
                topics: atlas.room(ix).topics.clone(),
                applied,
            }));
        }
        Ok(listings)
    }
}
