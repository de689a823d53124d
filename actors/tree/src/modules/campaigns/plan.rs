//! Works out a campaign's next step from the state alone.

use wardroom_raft::View;
use wardroom_space::modules::campaigns::Campaigns;
use wardroom_state::modules::campaigns::{Batch, Campaign, Change, Phase, Recipient, Round};
use wardroom_state::{FeedEvent, Happening, LiveNews, Owner, StoreError, Time};

use super::audience::Audience;
use super::lacks_webhook;
use super::timing::{next_round, start};
use crate::Layout;

/// How many people one command deals with, and how many records are read to find them.
const RECIPIENTS_MAX: usize = 200;
const EXAMINED_MAX: usize = 5000;
/// Events that bring nobody are passed over in memory, until there are this many.
const UNRECORDED_MAX: u64 = 50_000;
/// Someone who entered longer ago than this, as before an outage, is no longer welcomed.
const ENTRY_FRESH_MS: u64 = 5 * 60 * 1000;

pub(super) enum Step {
    Commit(Box<Change>),
    /// Nothing is to be done before this time, unless the network changes or its feed passes this event.
    Wait(Option<Time>, Option<u64>),
    /// The campaign has ended.
    Over,
}

/// `seen` is the last event that this leader has looked at for the campaign.
pub(super) fn plan(
    view: &View,
    layout: &Layout,
    campaign: &Campaign,
    seen: u64,
    now: Time,
) -> Result<Step, StoreError> {
    let (id, progress) = (campaign.id, view.campaign_progress(campaign.id)?);
    let send = |batch| Ok(Step::Commit(Change::Send(batch).into()));
    let stands = |key| view.standing(key).map(|grant| grant.is_some());
    let is_backed = stands(campaign.stamp.key)? || progress.approved_by.map(stands).transpose()? == Some(true);
    let level = match layout.find_level(campaign.under).filter(|_| is_backed) {
        _ if progress.phase != Phase::Active => return Ok(Step::Over),
        Some(level) => level,
        None => return Ok(Step::Commit(Change::Cancel { id }.into())),
    };
    let (mut cursor, mut audience) = (progress.cursor.clone(), Audience::new(view, layout, campaign, now));
    let (new, released, again) = Default::default();
    let mut batch = Batch { id, step: progress.step, occasion: 0, new, released, again, cursor: None };
    if campaign.until.is_some_and(|until| until <= now) {
        return send(batch);
    }
    if layout.atlas().module::<Campaigns>(level).is_none() || lacks_webhook(layout, campaign.channel) {
        return Ok(Step::Wait(campaign.until, None));
    }
    if campaign.on_entering {
        let reached = entries(&mut audience, seen.max(cursor.event), &mut batch.new)?;
        if batch.new.is_empty() && reached - cursor.event < UNRECORDED_MAX {
            return Ok(Step::Wait(campaign.until, Some(reached)));
        }
        cursor.event = reached;
        return send(Batch { cursor: Some(cursor), ..batch });
    }

    let held_until = release(&mut audience, &mut batch)?;
    let next = cursor.round.is_none().then(|| next_round(layout, level, campaign, &progress, now)).flatten();
    if let Some((at, round)) = next.clone().filter(|(at, _)| *at <= now) {
        cursor.begun.insert(round.zone.clone().unwrap_or_default(), at);
        cursor.round = Some(round);
    }
    match cursor.round.take() {
        Some(round) => {
            batch.occasion = round.occasion;
            cursor.round = go_round(&mut audience, round, &mut batch.new)?;
        }
        None if !batch.released.is_empty() => {}
        None => {
            let wakes = next.map(|(at, _)| at).into_iter().chain(held_until).min();
            let wait = |wakes: Time| Ok(Step::Wait(Some(campaign.until.map_or(wakes, |until| until.min(wakes))), None));
            return wakes.map_or_else(|| send(batch), wait);
        }
    }
    send(Batch { cursor: Some(cursor), ..batch })
}

/// Takes up some of those whose quiet hours are over, and returns when the next one's are.
fn release(audience: &mut Audience<'_>, batch: &mut Batch) -> Result<Option<Time>, StoreError> {
    let view = audience.view;
    for held in view.held(batch.id) {
        let Recipient { stamp, quiet_until, .. } = held?;
        let until = quiet_until.unwrap_or_default();
        if until > audience.now || batch.released.len() == RECIPIENTS_MAX {
            return Ok(Some(until));
        }
        batch.released.push((until, stamp.owner.clone()));
        let subscriber = view.subscriber(stamp.room.network, &stamp.owner)?;
        batch.again.extend(subscriber.map(|it| audience.recipient(&it, None)).transpose()?.flatten().map(|(_, it)| it));
    }
    Ok(None)
}

/// Finds a round's next recipients, and returns the round unless that was the last of it.
fn go_round(audience: &mut Audience<'_>, round: Round, new: &mut Vec<Recipient>) -> Result<Option<Round>, StoreError> {
    let (view, layout) = (audience.view, audience.layout);
    for (examined, subscriber) in view.subscribers(layout.id(), round.after.as_ref().map(|it| &it[..])).enumerate() {
        let (place, subscriber) = subscriber?;
        let is_due = |room| round.zone.as_ref().is_none_or(|zone| zone == layout.atlas().timezone(room));
        new.extend(audience.recipient(&subscriber, None)?.filter(|(room, _)| is_due(*room)).map(|(_, it)| it));
        if new.len() == RECIPIENTS_MAX || examined == EXAMINED_MAX {
            return Ok(Some(Round { after: Some(place.into()), ..round }));
        }
    }
    Ok(None)
}

/// Finds subscribers whose entities have entered since an event, and returns the last event that was looked at.
fn entries(audience: &mut Audience<'_>, after: u64, new: &mut Vec<Recipient>) -> Result<u64, StoreError> {
    let (view, layout) = (audience.view, audience.layout);
    for (examined, event) in view.feed(layout.id(), after).enumerate() {
        let FeedEvent { id, what, room, owner, at, .. } = event?;
        if let (Happening::Live { news, .. }, Owner::Entity(entity)) = (what, owner)
            && matches!(*news, LiveNews::Entered { .. })
            && at.0 + ENTRY_FRESH_MS > audience.now.0
            && let Some(room) = layout.find_room(room.number).filter(|&room| audience.settings(room).is_some())
            && start(audience.campaign, layout.atlas().timezone(room)).is_none_or(|start| start <= at)
        {
            for person in view.people_of(layout.id(), &entity)? {
                let subscriber = view.subscriber(layout.id(), &person)?;
                new.extend(
                    subscriber
                        .map(|it| audience.recipient(&it, Some(&entity)))
                        .transpose()?
                        .flatten()
                        .map(|(_, it)| it),
                );
            }
        }
        if new.len() >= RECIPIENTS_MAX || examined == EXAMINED_MAX {
            return Ok(id);
        }
    }
    Ok(view.last_event(layout.id())?.max(after))
}
