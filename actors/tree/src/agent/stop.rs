//! How an attempt stops short, an agent's or a workflow's.

use wardroom_state::{Ending, RunId};

use crate::TurnError;

/// Why an attempt stops before its run has an answer.
pub(super) enum Stop {
    /// The person has gone, the node is stopping, or the room has moved.
    Left,
    /// The same request already has this run.
    Repeated(RunId),
    Failed(TurnError),
}

impl<E: Into<TurnError>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// How a task ends that met an error. Anyone may read the reason, so what a server said is kept apart.
pub(super) fn failure(error: &TurnError) -> Ending {
    match error {
        TurnError::Model { name, error: cause } => {
            Ending::Failed { reason: format!("the model `{name}` failed"), cause: Some(cause.to_string()) }
        }
        TurnError::GaveUp(reason) => Ending::failed(reason),
        other => Ending::failed(other.to_string()),
    }
}
