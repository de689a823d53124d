//! Whom a campaign reaches. Its preview and its sending ask the same question.

use std::collections::HashMap;

use wardroom_raft::{View, random};
use wardroom_space::modules::campaigns::{Campaigns, read_area};
use wardroom_space::{Area, Level, RoomIx};
use wardroom_state::modules::Stamp;
use wardroom_state::modules::campaigns::{Campaign, LetterId, Membership, Recipient, Subscriber};
use wardroom_state::{KeyId, KeyStatus, Owner, StoreError, Time};

use crate::Layout;

pub(super) struct Audience<'a> {
    pub(super) view: &'a View,
    pub(super) layout: &'a Layout,
    pub(super) campaign: &'a Campaign,
    pub(super) now: Time,
    /// None if there is one that cannot be read, which then holds nobody.
    area: Option<Option<Area>>,
    quiet: HashMap<RoomIx, Option<Time>>,
}

impl<'a> Audience<'a> {
    pub(super) fn new(view: &'a View, layout: &'a Layout, campaign: &'a Campaign, now: Time) -> Self {
        let area = campaign.area.as_ref().map(read_area).transpose().ok();
        Self { view, layout, campaign, now, area, quiet: HashMap::new() }
    }

    /// A room's settings, if the campaign is for that room.
    pub(super) fn settings(&self, room: RoomIx) -> Option<&'a Campaigns> {
        let (atlas, scope) = (self.layout.atlas(), self.layout.room_scope(room));
        let is_in =
            self.campaign.under.covers(scope) && self.campaign.grant.may_enter(scope, &atlas.room(room).audience);
        atlas.module(Level::Room(room)).filter(|_| is_in)
    }

    /// An end user stays when their backend's key is replaced, and a guest goes with its own.
    fn is_still_there(&self, owner: &Owner, it: &Membership, room: RoomIx) -> Result<bool, StoreError> {
        let audience = &self.layout.atlas().room(room).audience;
        let own = if let Owner::Key(own) = owner { self.view.key(*own)? } else { None };
        Ok(match own {
            Some(own) => {
                self.view.key_status(&own, self.now)? == KeyStatus::Active
                    && own.grant.may_enter(self.layout.room_scope(room), audience)
            }
            None if owner.user().is_some() => {
                audience.is_empty() || audience.iter().any(|name| it.audience.contains(name))
            }
            None => it.key == KeyId::ROOT,
        })
    }

    /// The subscriber as a recipient, by the oldest of their subscriptions that the campaign is for. Those that they have
    /// left come last, and are only to be counted. With an `entity`, it is one that names that.
    pub(super) fn recipient(
        &mut self,
        subscriber: &Subscriber,
        entity: Option<&str>,
    ) -> Result<Option<(RoomIx, Recipient)>, StoreError> {
        let with = |has_left: bool| subscriber.rooms.iter().filter(move |it| it.left.is_some() == has_left);
        for it in with(false).chain(with(true)) {
            let is_inside = |area: &Area| it.location.is_some_and(|point| area.covers(point));
            let is_tracked = it.entity.as_deref().is_some_and(|own| entity.is_none_or(|entity| entity == own));
            let fits = self.area.as_ref().is_some_and(|area| area.as_ref().is_none_or(is_inside))
                && (is_tracked || !self.campaign.on_entering);
            let Some(room) = self.layout.find_room(it.room).filter(|_| fits) else { continue };
            let Some(settings) = self.settings(room) else { continue };
            if self.is_still_there(&subscriber.owner, it, room)? {
                let (atlas, now) = (self.layout.atlas(), self.now);
                let quiet = || settings.quiet_until(atlas.timezone(room), now.0).map(Time);
                let owner = subscriber.owner.clone();
                let recipient = Recipient {
                    letter: LetterId::new(self.layout.id(), now, random()),
                    stamp: Stamp { room: self.layout.room_id(room), path: atlas.path(room), owner, key: it.key },
                    cap: settings.cap,
                    quiet_until: *self.quiet.entry(room).or_insert_with(quiet),
                };
                return Ok(Some((room, recipient)));
            }
        }
        Ok(None)
    }
}

/// What would come of sending a campaign now.
#[derive(Default)]
pub struct Reach {
    /// How many would be sent it.
    pub recipients: u64,
    /// How many of those are in their quiet hours.
    pub quiet: u64,
    /// How many more are at their cap.
    pub capped: u64,
    /// How many more have opted out.
    pub opted_out: u64,
}

/// It reads all of the network's subscribers, so call it off the async threads.
pub fn reach(view: &View, layout: &Layout, campaign: &Campaign, now: Time) -> Result<Reach, StoreError> {
    let (mut audience, mut reach) = (Audience::new(view, layout, campaign, now), Reach::default());
    for subscriber in view.subscribers(layout.id(), None) {
        let (_, subscriber) = subscriber?;
        match audience.recipient(&subscriber, None)? {
            None => {}
            Some((_, it)) if !subscriber.wants(it.stamp.room.number) => reach.opted_out += 1,
            Some((_, it)) if subscriber.is_capped(it.cap, it.quiet_until.unwrap_or(now)) => reach.capped += 1,
            Some((_, it)) => {
                reach.recipients += 1;
                reach.quiet += u64::from(it.quiet_until.is_some());
            }
        }
    }
    Ok(reach)
}
