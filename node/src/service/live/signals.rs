//! Setting and reading the signals of a network, a community or a room.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_state::{Command, Once, PlaceNumber, Role, RoomId, Scope, Signals, check_signals};

use crate::service::{Caller, Problem, Service};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SignalsRequest {
    /// The path of a room, a community or a network.
    room: String,
    /// Values by name. A null removes one, and those that are not named stay.
    signals: Signals,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Signals")]
pub(crate) struct SignalsInfo {
    /// All that reach the place: its own, over those of the levels above it.
    signals: Signals,
}

/// A place and those above it, the highest first.
fn levels(scope: Scope) -> Vec<RoomId> {
    let below = match scope {
        Scope::Cluster | Scope::Network(_) => vec![],
        Scope::Community(_, community) => vec![community],
        Scope::Room(_, community, room) => vec![community, room],
    };
    [PlaceNumber::WHOLE].into_iter().chain(below).map(|number| RoomId { network: scope.network(), number }).collect()
}

impl Service {
    pub(crate) async fn signals(&self, caller: &Caller, path: &str) -> Result<SignalsInfo, Problem> {
        caller.require(Role::Member, "reading signals")?;
        let ((layout, target), mut signals) = (self.locate(caller, path).await?, Signals::new());
        for place in levels(layout.level_scope(target)) {
            signals.extend(self.replica.view().signals(place)?);
        }
        Ok(SignalsInfo { signals })
    }

    pub(crate) async fn set_signals(
        &self,
        caller: &Caller,
        SignalsRequest { room, signals: changes }: SignalsRequest,
        once: Option<Once>,
    ) -> Result<SignalsInfo, Problem> {
        caller.require(Role::Member, "setting signals")?;
        check_signals(&changes).map_err(Problem::invalid)?;
        let (layout, target) = self.locate(caller, &room).await?;
        let place =
            levels(layout.level_scope(target)).pop().filter(|_| caller.grant.scope.covers(layout.level_scope(target)));
        let place =
            place.ok_or_else(|| Problem::forbidden(format!("this key's scope is less than all of `{room}`")))?;
        self.replica.write(Command::SetSignals { place, changes, once }).await?;
        self.signals(caller, &room).await
    }
}
