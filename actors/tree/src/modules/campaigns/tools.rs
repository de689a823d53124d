//! Subscribing and opting out, in chat.

use serde_json::json;
use wardroom_space::Level;

use crate::modules::{ModuleError, Party, Tool};
use crate::parameters::object;

const SUBSCRIBE: &[&str] = &["campaigns.subscribe"];

pub(super) const ALL: &[Tool] = &[
    Tool {
        name: "campaigns__subscribe",
        capabilities: SUBSCRIBE,
        description: "Have this person sent this room's news, if they have asked for that.",
        parameters: |_, _| {
            let about = "True only if they had opted out, and have now asked to come back.";
            object(&[], json!({ "rejoin": { "type": "boolean", "description": about } }))
        },
        call: |party, room, given| {
            let change = super::subscribe(person(party)?, room, None, None, given["rejoin"] == true)?;
            Ok((Some(change.into()), "Subscribed.".into()))
        },
    },
    Tool {
        name: "campaigns__opt_out",
        capabilities: SUBSCRIBE,
        description: "Stop all news to this person, from every room.",
        parameters: |_, _| object(&[], json!({})),
        call: |party, _, _| {
            Ok((Some(super::opt_out(person(party)?, Level::Network)?.into()), "They will be sent no more.".into()))
        },
    },
];

fn person<'a, 'b>(party: &'a Party<'b>) -> Result<&'a Party<'b>, ModuleError> {
    if party.owner.is_automatic() { Err("this task has no person to do that for".to_owned().into()) } else { Ok(party) }
}
