//! Modules' routes. They are always served, and answer `module_off` for a place where their module is not on.

mod brand;
mod calendar;
mod campaigns;
mod social;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_state::Owner;

pub(super) use self::brand::front_page;
use super::openapi::Route;

pub(super) fn routes() -> Vec<Route> {
    [brand::routes, calendar::routes, campaigns::routes, social::routes].iter().flat_map(|routes| routes()).collect()
}

/// The body of a request that says no more than whom it is for.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ForUser {
    /// The end user that a member's key acts for.
    user: Option<String>,
}

/// Whose a record is.
#[derive(Default, Serialize, JsonSchema)]
struct Whose {
    /// The end user, if it is one's.
    user: Option<String>,
    /// Or else the key, if it is a key's.
    owner: Option<String>,
}

impl From<&Owner> for Whose {
    fn from(owner: &Owner) -> Self {
        let key = if let Owner::Key(key) = owner { Some(key.to_string()) } else { None };
        Self { user: owner.user().map(str::to_owned), owner: key }
    }
}
