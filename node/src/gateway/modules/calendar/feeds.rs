//! Secret addresses for calendar applications.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, NoContent, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_raft::{now, random};
use wardroom_space::Level;
use wardroom_space::modules::calendar::Calendar;
use wardroom_state::modules::calendar::{Change, Feed, FeedId};
use wardroom_state::{Role, Time};
use wardroom_tree::modules::ModuleError;
use wardroom_tree::modules::calendar::listed;
use wardroom_tree::{Layout, Viewer};

use super::ics;
use crate::gateway::extract::{Body, NoParams, Params, Segment};
use crate::gateway::openapi::Route;
use crate::gateway::routes::ROOM;
use crate::gateway::{Node, Reply};
use crate::service::{Caller, Page, Problem, blocking, is_of, secret_for, timestamp};

/// How far back a feed goes, how many bookings it holds, and how many are looked at to find those.
const PAST_MS: u64 = 31 * 24 * 60 * 60 * 1000;
const EVENTS_MAX: usize = 10_000;
const EXAMINED_MAX: usize = 1_000_000;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /v1/calendar-feeds", add, "addCalendarFeed", "Make an address for a calendar application"),
        Route::new("GET /v1/calendar-feeds", list, "listCalendarFeeds", "List those, without their secrets")
            .query([ROOM])
            .paged(),
        Route::new("DELETE /v1/calendar-feeds/{id}", remove, "removeCalendarFeed", "Remove one"),
        Route::new("GET /calendars/{token}", read, "readCalendarFeed", "Read bookings as iCalendar")
            .and(|it| _ = it.gives_text("text/calendar", "An event for each booking.").fails(&[404, 503])),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FeedRequest {
    /// The path of a room, a community or a network.
    room: String,
    /// Only this resource's bookings.
    resource: Option<String>,
    /// Only this end user's.
    user: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CalendarFeed")]
struct FeedInfo {
    id: String,
    /// What follows a node's address. It is a secret, and is only in the reply that makes the feed.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    /// None if it has been removed.
    room: Option<String>,
    resource: Option<String>,
    user: Option<String>,
    made_by: String,
    created_at: String,
}

fn describe(layout: &Layout, feed: Feed) -> FeedInfo {
    FeedInfo {
        id: feed.id.to_string(),
        path: None,
        room: layout.find_level(feed.under).map(|level| layout.network().path_of(level)),
        resource: feed.resource,
        user: feed.user,
        made_by: feed.key.to_string(),
        created_at: timestamp(feed.id.made()),
    }
}

fn manages(caller: &Caller, feed: &Feed) -> bool {
    feed.key == caller.key || (caller.grant.role >= Role::Admin && caller.grant.scope.covers(feed.under))
}

async fn add(State(service): Node, caller: Caller, _: NoParams, body: Body<FeedRequest>) -> Reply<FeedInfo> {
    caller.require(Role::Member, "making a feed")?;
    let (once, FeedRequest { room, resource, user }) = (body.once(&caller), body.value);
    let caller = caller.acting_for(user)?;
    let (layout, level) = service.place(&caller, Some(&room)).await?;
    let id = FeedId::new(layout.id(), now(), random());
    let ((token, hash), under) = (secret_for(id), layout.level_scope(level));
    let feed = Feed { id, hash, key: caller.key, user: caller.user.clone(), under, resource };
    let plan = || {
        let calendars =
            || layout.rooms_under(level).filter_map(|room| layout.atlas().module::<Calendar>(Level::Room(room)));
        if calendars().next().is_none() {
            service.party(&layout, &caller).module::<Calendar>(level)?;
        }
        match feed.resource.as_ref().filter(|id| !calendars().any(|it| it.resources.contains_key(*id))) {
            Some(id) => Err(ModuleError::Missing("resource", id.clone())),
            None => Ok(Change::AddFeed(feed.clone())),
        }
    };
    let made = service.change_module(once, plan).await?;
    if made.serial() != id.serial() {
        let made = FeedId::from_serial(made.network(), made.serial());
        return Err(Problem::conflict(
            "key_already_made",
            format!("this request already made {made}, whose secret is not stored"),
        ));
    }
    Ok(Json(FeedInfo { path: Some(format!("/calendars/{token}.ics")), ..describe(&layout, feed) }))
}

async fn list(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<FeedInfo>> {
    let (paging, room) = (params.paging()?, params.text("room"));
    params.finish()?;
    let ((layout, level), view) = (service.place(&caller, room.as_deref()).await?, service.replica.view());
    let page = paging.collect(view.calendar_feeds(layout.id(), paging.after(FeedId::parse)?).map(|feed| {
        let feed = feed?;
        let is_listed = manages(&caller, &feed) && layout.level_scope(level).covers(feed.under);
        Ok((feed.id, is_listed.then(|| describe(&layout, feed))))
    }));
    page.map(Json)
}

async fn remove(State(service): Node, caller: Caller, Segment(id): Segment, _: NoParams) -> Result<NoContent, Problem> {
    let feed = FeedId::parse(&id).map(|id| service.replica.view().calendar_feed(id)).transpose()?.flatten();
    // The text is not quoted back, since it may be the secret.
    let id = feed.filter(|feed| manages(&caller, feed)).ok_or_else(unknown)?.id;
    service.change_module(None, || Ok(Change::RemoveFeed { id })).await.map(|_| NoContent)
}

fn unknown() -> Problem {
    Problem::new(
        StatusCode::NOT_FOUND,
        "not_found",
        "there is no such feed; it, or the key that made it, may be revoked",
    )
}

async fn read(State(service): Node, Segment(token): Segment) -> Result<Response, Problem> {
    let (token, view) = (token.strip_suffix(".ics").unwrap_or(&token), service.replica.read().await?);
    let id = token.rsplit_once('_').and_then(|(id, _)| FeedId::parse(id)).ok_or_else(unknown)?;
    let feed = view.calendar_feed(id)?.filter(|feed| is_of(Some(token), &feed.hash)).ok_or_else(unknown)?;
    let viewer = Viewer { key: feed.key, grant: view.standing(feed.key)?.ok_or_else(unknown)?, user: feed.user };
    let layout = service.tree.catalog().layout(id.network()).await?.ok_or_else(unknown)?;
    let level = layout.find_level(feed.under).ok_or_else(unknown)?;
    let text = blocking(move || {
        let party = service.party(&layout, &viewer);
        let (past, mut shown) = (Time(party.now.0 - PAST_MS), Vec::new());
        // What lies ahead comes first, in case there is no space for all.
        for [from, to] in [[party.now, Time(u64::MAX)], [past, party.now]] {
            for booking in listed(&party, level, feed.resource.as_deref(), false, (from, None))?.take(EXAMINED_MAX) {
                match booking? {
                    (_, it) if it.hold.time[0] >= to || shown.len() == EVENTS_MAX => break,
                    (belongs, it) => shown.extend(belongs.then_some(it)),
                }
            }
        }
        Ok::<_, Problem>(ics::write(&layout, level, &shown))
    });
    let headers = [(CONTENT_TYPE, "text/calendar; charset=utf-8"), (CACHE_CONTROL, "private, no-cache")];
    Ok((headers, text.await??).into_response())
}
