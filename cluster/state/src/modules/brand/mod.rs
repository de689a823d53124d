//! `brand`: visitors' sessions.
//!
//! A session is a guest's key. All of a network's have one maker, whose secret nobody has. So its budget is theirs
//! together, and revoking it ends them all.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wardroom_space::Budget;

use super::{Module, Number};
use crate::machine::{Fault, Tx};
use crate::{Key, KeyId, RecordId, Refusal, Role, key};

/// A session's record outlives it by this much, for the tasks that it left to finish.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Stores a new session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    /// Its key, with an origin and an end, and no maker yet.
    pub session: Key,
    /// The id to give the maker, if there is none that works.
    pub maker: KeyId,
    /// What all visitors may spend from now on.
    pub total_budget: Budget,
}

impl Module for Change {
    fn subject(&self) -> RecordId {
        RecordId(self.session.id.0)
    }

    fn apply(self, tx: &mut Tx<'_>) -> Result<(), Fault> {
        let Self { session, maker: fresh, total_budget } = self;
        let ends = session.expires.filter(|_| session.origin.is_some() && session.grant.role == Role::Guest);
        let ends = ends.ok_or(Refusal::Invalid("a session is a guest's, and has an origin and an end"))?;
        if tx.key(session.id)?.is_some() || tx.key(fresh)?.is_some() {
            return Err(Refusal::Taken("key").into());
        }
        let pointer = Number::Brand.table(session.id.network(), 0);
        let known = tx.get(pointer.clone())?.map(|id| tx.key(id)).transpose()?.flatten();
        let maker = known.filter(|maker| maker.revoked.is_none()).unwrap_or_else(|| Key {
            id: fresh,
            hash: [0; 32],
            name: Some("visitors".into()),
            rate: None,
            expires: None,
            origin: None,
            ..session.clone()
        });
        tx.put(pointer, &maker.id);
        tx.expire(ends.after(KEPT_FOR), key::slot(session.id));
        tx.put(key::slot(session.id), &Key { makers: vec![maker.id], ..session });
        tx.put(key::slot(maker.id), &Key { budget: Some(total_budget), ..maker });
        Ok(())
    }
}
