//! What a key may see. The gateway and the built-in tools ask the same questions, so an agent sees no more than the
//! person that it works for.

use wardroom_raft::View;
use wardroom_space::RoomIx;
use wardroom_state::{Conversation, Grant, KeyId, NetworkId, Owner, Role, RoomId, Scope, StoreError};

use crate::Layout;

/// A key, and the end user that it acts for, if it named one.
#[derive(Clone, Debug)]
pub struct Viewer {
    /// The key.
    pub key: KeyId,
    /// What it may do.
    pub grant: Grant,
    /// The end user.
    pub user: Option<String>,
}

impl Viewer {
    /// Whether the key manages the whole network.
    pub fn administers(&self, network: NetworkId) -> bool {
        self.grant.role >= Role::Admin && self.grant.scope.covers(Scope::Network(network))
    }

    /// Whether the room lies in the key's scope and admits its audience.
    pub fn may_enter(&self, layout: &Layout, room: RoomIx) -> bool {
        self.grant.may_enter(layout.room_scope(room), &layout.atlas().room(room).audience)
    }

    /// Who owns what this viewer makes.
    pub fn owner(&self) -> Owner {
        self.user.clone().map_or(Owner::Key(self.key), Owner::User)
    }

    /// The one owner whose records this viewer is confined to, if it is.
    pub fn confined_to(&self) -> Option<Owner> {
        (self.user.is_some() || self.grant.role == Role::Guest).then(|| self.owner())
    }

    /// If a conversation is an end user's or a guest's, that person, with no more reach than either their key or this one.
    pub(crate) fn as_owner_of(&self, view: &View, conversation: &Conversation) -> Result<Option<Self>, StoreError> {
        let theirs = view.standing(conversation.key)?;
        let (key, role, user) = match &conversation.owner {
            Owner::User(user) => (self.key, Role::Member, Some(user.clone())),
            Owner::Key(key) if theirs.as_ref().is_none_or(|it| it.role == Role::Guest) => (*key, Role::Guest, None),
            _ => return Ok(None),
        };
        let (own, mut grant) = (&self.grant, Grant { role, audience: Vec::new(), ..self.grant.clone() });
        if let Some(theirs) = theirs {
            let named = own.audience.iter().chain(&theirs.audience);
            grant.audience.extend(named.filter(|it| own.is_in(it) && theirs.is_in(it)).cloned());
            grant.scope = if own.scope.covers(theirs.scope) { theirs.scope } else { own.scope };
        }
        Ok(Some(Self { key, grant, user }))
    }

    /// Whether a conversation, task or event of `owner` in `room`, which `key` began, is in sight.
    pub fn may_see(&self, layout: &Layout, room: RoomId, owner: &Owner, key: KeyId) -> bool {
        let place = match layout.find_room(room.number) {
            Some(room) => self.may_enter(layout, room),
            // A removed room's audience went with it, so what was done there is left to its key and the admins.
            None => key == self.key || self.administers(layout.id()),
        };
        place && room.network == layout.id() && self.confined_to().is_none_or(|own| own == *owner)
    }
}

/// Whether a conversation's owner could follow it to a room.
pub fn owner_may_enter(
    view: &View,
    layout: &Layout,
    conversation: &Conversation,
    room: RoomIx,
) -> Result<bool, StoreError> {
    person_may_enter(view, layout, &conversation.owner, conversation.key, room)
}

/// Whether someone who came by this key may be in a room.
pub(crate) fn person_may_enter(
    view: &View,
    layout: &Layout,
    owner: &Owner,
    key: KeyId,
    room: RoomIx,
) -> Result<bool, StoreError> {
    let audience = &layout.atlas().room(room).audience;
    Ok(match view.standing(key)? {
        Some(grant) => grant.may_enter(layout.room_scope(room), audience),
        // A backend's key may have been replaced while its customer goes on.
        None => owner.user().is_some() && audience.is_empty(),
    })
}
