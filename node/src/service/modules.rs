//! What every module's routes need of the service: finding a place or a record's network, and committing a change once.

use std::sync::Arc;

use axum::http::StatusCode;
use wardroom_space::modules::brand::Brand;
use wardroom_space::{Level, Point, RoomIx};
use wardroom_state::modules::ModuleChange;
use wardroom_state::{Command, NetworkId, Once, Outcome, RecordId, Refusal, Resource};
use wardroom_tree::modules::{ModuleError, Party};
use wardroom_tree::{Layout, Viewer};

use super::{Caller, Problem, Service, Where};

impl From<ModuleError> for Problem {
    fn from(error: ModuleError) -> Self {
        match error {
            ModuleError::Off(..) => Self::new(StatusCode::NOT_FOUND, "module_off", error)
                .with_hint("the network file switches it on, under `modules`"),
            ModuleError::Missing(what, name) => Self::not_found(what, name),
            ModuleError::Invalid(fault) => Self::invalid(fault),
            ModuleError::Forbidden(why) => Self::forbidden(why),
            ModuleError::Store(error) => error.into(),
        }
    }
}

impl Service {
    /// Someone in a network, with the records as they now are.
    pub(crate) fn party<'a>(&self, layout: &'a Layout, viewer: &'a Viewer) -> Party<'a> {
        Party::new(self.replica.view(), layout, viewer)
    }

    /// The place at a path or, with none, the only network that the key reaches.
    pub(crate) async fn place(&self, caller: &Caller, path: Option<&str>) -> Result<(Arc<Layout>, Level), Problem> {
        match path {
            Some(path) => self.locate(caller, path).await,
            None => match self.layout_named(caller, None).await {
                Err(it) if it.code == "network_needed" => {
                    Err(Problem { detail: it.detail.replace("`network`", "`room`"), ..it })
                }
                layout => Ok((layout?, Level::Network)),
            },
        }
    }

    /// The room at a path.
    pub(crate) async fn one_room(&self, caller: &Caller, path: Option<&str>) -> Result<(Arc<Layout>, RoomIx), Problem> {
        let wrong = || Problem::invalid("`room` must be a room's path: network/community/room");
        let (layout, level) = self.place(caller, Some(path.ok_or_else(wrong)?)).await?;
        if let Level::Room(room) = level { Ok((layout, room)) } else { Err(wrong()) }
    }

    /// The room that routing picks, and the point that was given.
    pub(crate) async fn routed_room(
        &self,
        caller: &Caller,
        place: Where<'_>,
    ) -> Result<(Arc<Layout>, RoomIx, Option<Point>), Problem> {
        let landing = self.land(caller, place, "").await?;
        Ok((landing.layout, landing.room, place.point()?))
    }

    /// The layout of the network that a record's id names. `network` is none if the id cannot be read.
    pub(crate) async fn home_of(
        &self,
        caller: &Caller,
        network: Option<NetworkId>,
        [what, id]: [&str; 2],
    ) -> Result<Arc<Layout>, Problem> {
        let missing = || Problem::not_found(what, id);
        let network = network.filter(|&network| caller.reaches(network)).ok_or_else(missing)?;
        self.tree.catalog().layout(network).await?.ok_or_else(missing)
    }

    /// Commits the change that `plan` gives, and returns its record. A repeat is not planned again, since the first may
    /// itself have put it out of order.
    pub(crate) async fn change_module<C: Into<ModuleChange>>(
        &self,
        once: Option<Once>,
        plan: impl FnOnce() -> Result<C, ModuleError>,
    ) -> Result<RecordId, Problem> {
        let made = match self.earlier(once)? {
            Some(earlier) => earlier,
            None => {
                let change: ModuleChange = plan()?.into();
                let subject = Resource::Record(change.subject());
                match self.replica.write(Command::Module { change, once }).await? {
                    Outcome::Repeated(earlier) => earlier,
                    _ => subject,
                }
            }
        };
        if let Resource::Record(id) = made { Ok(id) } else { Err(Refusal::KeyReused.into()) }
    }

    pub(super) async fn takes_visitors(&self, network: NetworkId) -> Result<bool, Problem> {
        let layout = self.tree.catalog().layout(network).await?;
        Ok(layout.is_some_and(|layout| layout.atlas().module::<Brand>(Level::Network).is_some()))
    }
}
