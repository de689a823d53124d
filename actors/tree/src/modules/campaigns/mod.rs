//! `campaigns`: subscribing, writing a campaign, and sending it.

mod audience;
mod delivery;
mod draft;
mod plan;
mod sender;
mod timing;
mod tools;

use wardroom_raft::View;
use wardroom_space::modules::Module as _;
use wardroom_space::modules::campaigns::Campaigns;
use wardroom_space::{Level, Point, RoomIx};
use wardroom_state::StoreError;
use wardroom_state::modules::campaigns::{CampaignId, Change, Joining, Parting};

pub use self::audience::{Reach, reach};
pub use self::delivery::{is_delivering, lacks_webhook};
pub use self::draft::{Draft, approve, draft, find, sees};
pub use self::timing::next_time;
use super::{Fields, Module, ModuleError, Party};

pub(super) const MODULE: Module = Module {
    expand,
    is_withdrawn: delivery::is_withdrawn,
    lead: |context| Box::pin(sender::keep(context)),
    ..Module::new(Campaigns::NAME, tools::ALL)
};

fn expand(view: &View, fields: &mut Fields) -> Result<(), StoreError> {
    let id = fields.get("campaign_id").and_then(|id| CampaignId::parse(id.as_str()?));
    let campaign = id.filter(|_| fields.contains_key("message_id")).map(|id| view.campaign(id)).transpose()?.flatten();
    let added = campaign.into_iter().flat_map(|it| [("title", it.title), ("text", it.text)]);
    fields.extend(added.map(|(name, text)| (name.into(), text.into())));
    Ok(())
}

/// The change that subscribes the party to a room.
pub fn subscribe(
    party: &Party<'_>,
    room: RoomIx,
    location: Option<Point>,
    entity: Option<String>,
    rejoins: bool,
) -> Result<Change, ModuleError> {
    party.module::<Campaigns>(Level::Room(room))?;
    if let Some(entity) = &entity {
        // Its messages would tell them where someone else is.
        if party.is_guest() {
            return Err(ModuleError::Forbidden("only a member's key may say which `entity` a person is".into()));
        }
        wardroom_live::check_entity(entity)?;
    }
    let audience =
        party.layout.atlas().room(room).audience.iter().filter(|it| party.viewer.grant.is_in(it)).cloned().collect();
    let (stamp, community) = (party.stamp(room), party.layout.community_number(room));
    Ok(Change::Subscribe(Joining { stamp, community, audience, location, entity, rejoins }))
}

/// The change that takes the party out of the rooms under a level, now or to come. It works with the module off.
pub fn opt_out(party: &Party<'_>, level: Level) -> Result<Change, ModuleError> {
    let layout = party.layout;
    let own = party.view.subscriber(layout.id(), &party.owner)?.into_iter().flat_map(|it| it.rooms);
    let own = own.filter_map(|it| layout.find_room(it.room));
    let own: Vec<_> = own.filter(|&room| layout.level_scope(level).covers(layout.room_scope(room))).collect();
    let room = own.iter().copied().chain(layout.rooms_under(level)).find(|&room| party.viewer.may_enter(layout, room));
    let room = room.ok_or_else(|| ModuleError::Missing("room in", layout.network().path_of(level)))?;
    let place = match level {
        Level::Network => None,
        Level::Community(community) => Some(layout.number_of_community(community)),
        Level::Room(room) => Some(layout.room_id(room).number),
    };
    let from =
        place.map(|place| Parting { place, rooms: own.iter().map(|&room| layout.room_id(room).number).collect() });
    Ok(Change::OptOut { stamp: party.stamp(room), from })
}
