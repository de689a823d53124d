//! Subscribing, opting out, and reading an inbox.

use axum::Json;
use axum::extract::State;
use axum::response::NoContent;
use data_encoding::HEXLOWER;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_space::modules::campaigns::Campaigns;
use wardroom_space::{Level, Point};
use wardroom_state::modules::campaigns::{Change, Letter, LetterId, Subscriber};
use wardroom_tree::modules::{ModuleError, Party, campaigns};

use crate::gateway::extract::{Body, NoParams, Params, Segment};
use crate::gateway::modules::{ForUser, Whose};
use crate::gateway::openapi::Route;
use crate::gateway::routes::{ROOM, USER};
use crate::gateway::{Node, Reply};
use crate::service::{Caller, Location, Page, Problem, Where, timestamp};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /v1/subscriptions", subscribe, "subscribe", "Subscribe a person to a room"),
        Route::new("GET /v1/subscriptions", list, "listSubscribers", "List subscribers").query([ROOM, USER]).paged(),
        Route::new("POST /v1/opt-outs", opt_out, "optOut", "Stop messages to a person, from one place or from all"),
        Route::new("GET /v1/inbox", inbox, "listInbox", "List a person's messages, newest first")
            .query([ROOM, USER])
            .paged(),
        Route::new("POST /v1/inbox/{id}/read", read, "markRead", "Mark a message as read"),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SubscriptionRequest {
    /// A path. With none, the location is routed.
    room: Option<String>,
    /// It is kept, for campaigns to an area.
    location: Option<Location>,
    network: Option<String>,
    /// The entity that stands for them, for campaigns on entering. Only a member may give it.
    entity: Option<String>,
    /// They had opted out, and have asked to come back.
    #[serde(default)]
    rejoin: bool,
    user: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OptOutRequest {
    /// A room or a community to leave. With none, or a network, they opt out of everything there.
    room: Option<String>,
    user: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Subscriber")]
struct SubscriberInfo {
    #[serde(flatten)]
    whose: Whose,
    /// The rooms that they hear from, of those that the caller may enter.
    rooms: Vec<String>,
    /// The rooms and communities that they have opted out of.
    left: Vec<String>,
    /// That of their latest subscription there that has one.
    #[schemars(with = "Option<Location>")]
    location: Option<Point>,
    /// The same.
    entity: Option<String>,
    /// When they opted out of everything.
    opted_out_at: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InboxMessage")]
struct LetterInfo {
    id: String,
    campaign_id: String,
    room: String,
    title: String,
    text: String,
    sent_at: String,
    read_at: Option<String>,
}

/// None if they have no room there that is in sight.
fn describe(party: &Party<'_>, level: Level, it: Subscriber) -> Option<SubscriberInfo> {
    let layout = party.layout;
    let is_shown = |&room: &_| {
        party.viewer.may_enter(layout, room)
            && layout.level_scope(level).covers(layout.room_scope(room))
            && layout.atlas().module::<Campaigns>(Level::Room(room)).is_some()
    };
    let shown = it.rooms.iter().filter_map(|own| Some((layout.find_room(own.room).filter(is_shown)?, own)));
    let paths = |has_left: bool| {
        let rooms = shown.clone().filter(|(_, own)| own.left.is_some() == has_left);
        rooms.map(|(room, _)| layout.atlas().path(room)).collect()
    };
    let refused =
        it.refused.iter().filter(|&&place| it.rooms.iter().all(|own| own.room != place)).filter_map(|&place| {
            let is_covered = |&community: &_| {
                [party.viewer.grant.scope, layout.level_scope(level)]
                    .iter()
                    .all(|it| it.covers(layout.community_scope(community)))
            };
            let room = layout.find_room(place).filter(is_shown).map(Level::Room);
            room.or_else(|| layout.find_community(place).filter(is_covered).map(Level::Community))
        });
    let mut left: Vec<_> = paths(true);
    left.extend(refused.map(|place| layout.network().path_of(place)));
    let is_theirs = it.owner == party.owner || (level == Level::Network && party.viewer.administers(layout.id()));
    (shown.clone().next().is_some() || !left.is_empty() || (it.opted_out.is_some() && is_theirs)).then(|| {
        SubscriberInfo {
            whose: (&it.owner).into(),
            rooms: paths(false),
            left,
            location: shown.clone().rev().find_map(|(_, own)| own.location),
            entity: shown.clone().rev().find_map(|(_, own)| own.entity.clone()),
            opted_out_at: it.opted_out.map(timestamp),
        }
    })
}

fn own(party: &Party<'_>, level: Level) -> Result<Option<SubscriberInfo>, Problem> {
    Ok(party.view.subscriber(party.layout.id(), &party.owner)?.and_then(|it| describe(party, level, it)))
}

async fn subscribe(
    State(service): Node,
    caller: Caller,
    _: NoParams,
    body: Body<SubscriptionRequest>,
) -> Reply<SubscriberInfo> {
    let (once, SubscriptionRequest { room, location, network, entity, rejoin, user }) =
        (body.once(&caller), body.value);
    let (caller, place) = (
        caller.acting_for(user)?,
        Where { room: room.as_deref(), location, network: network.as_deref(), entity: None },
    );
    let (layout, room, point) = service.routed_room(&caller, place).await?;
    let party = || service.party(&layout, &caller);
    service.change_module(once, || campaigns::subscribe(&party(), room, point, entity, rejoin)).await?;
    own(&party(), Level::Network)?
        .map(Json)
        .ok_or_else(|| Problem::not_found("subscription to", layout.atlas().path(room)))
}

async fn list(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<SubscriberInfo>> {
    let (paging, room) = (params.paging()?, params.text("room"));
    let caller = params.acting(caller)?;
    let (layout, level) = service.place(&caller, room.as_deref()).await?;
    let (party, after) = (service.party(&layout, &caller), paging.after(|it| HEXLOWER.decode(it.as_bytes()).ok())?);
    if let Level::Room(_) = level {
        party.module::<Campaigns>(level)?;
    }
    if !party.is_staff() {
        return Ok(Json(Page { items: own(&party, level)?.into_iter().collect(), next: None }));
    }
    let after = after.filter(|after| after.len() <= 64);
    let page = paging.collect(party.view.subscribers(layout.id(), after.as_deref()).map(|subscriber| {
        let (place, it) = subscriber?;
        Ok((HEXLOWER.encode(&place), describe(&party, level, it)))
    }));
    page.map(Json)
}

async fn opt_out(
    State(service): Node,
    caller: Caller,
    _: NoParams,
    body: Body<OptOutRequest>,
) -> Result<NoContent, Problem> {
    let (once, OptOutRequest { room, user }) = (body.once(&caller), body.value);
    let caller = caller.acting_for(user)?;
    let (layout, level) = service.place(&caller, room.as_deref()).await?;
    service.change_module(once, || campaigns::opt_out(&service.party(&layout, &caller), level)).await.map(|_| NoContent)
}

fn describe_letter(party: &Party<'_>, letter: &Letter) -> Result<Option<LetterInfo>, Problem> {
    Ok(party.view.campaign(letter.campaign)?.map(|campaign| LetterInfo {
        id: letter.id.to_string(),
        campaign_id: campaign.id.to_string(),
        room: party.path_of(&letter.stamp),
        title: campaign.title,
        text: campaign.text,
        sent_at: timestamp(letter.sent),
        read_at: letter.read.map(timestamp),
    }))
}

async fn inbox(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<LetterInfo>> {
    let (paging, room) = (params.paging()?, params.text("room"));
    let caller = params.acting(caller)?;
    let (layout, level) = service.place(&caller, room.as_deref()).await?;
    let party = service.party(&layout, &caller);
    let page =
        paging.collect(party.view.letters(layout.id(), &party.owner, paging.after(LetterId::parse)?).map(|letter| {
            let letter = letter?;
            let room = layout.find_room(letter.stamp.room.number).map_or(Level::Network, Level::Room);
            let is_listed =
                party.sees::<Campaigns>(&letter.stamp) && layout.level_scope(level).covers(layout.level_scope(room));
            Ok((letter.id, if is_listed { describe_letter(&party, &letter)? } else { None }))
        }));
    page.map(Json)
}

async fn read(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    _: NoParams,
    body: Body<ForUser>,
) -> Result<NoContent, Problem> {
    let (once, caller, letter) = (body.once(&caller), caller.acting_for(body.value.user)?, LetterId::parse(&id));
    let layout = service.home_of(&caller, letter.map(LetterId::network), ["message", &id]).await?;
    let plan = || {
        let party = service.party(&layout, &caller);
        let letter = letter.map(|id| party.view.letter(id, &party.owner)).transpose()?.flatten();
        let letter =
            letter.filter(|it| party.sees::<Campaigns>(&it.stamp)).ok_or(ModuleError::Missing("message", id))?;
        Ok(Change::Read { id: letter.id, owner: party.owner })
    };
    service.change_module(once, plan).await.map(|_| NoContent)
}
