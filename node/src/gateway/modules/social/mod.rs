//! `social`: posts, replies, reactions, pins and moderation.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_state::modules::social::{Change, Post, PostId, Posts, Shelf, Standing};
use wardroom_tree::Layout;
use wardroom_tree::modules::social::{self, Feed};
use wardroom_tree::modules::{ModuleError, Party};

use super::{ForUser, Whose};
use crate::gateway::extract::{Body, NoParams, Params, Segment};
use crate::gateway::openapi::Route;
use crate::gateway::routes::{ROOM, USER};
use crate::gateway::{Node, Reply};
use crate::service::{Caller, Page, Paging, Problem, Service, timestamp};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /v1/posts", write, "post", "Write a post, or a reply"),
        Route::new("GET /v1/posts", list, "listPosts", "List a feed's posts, newest first")
            .query([ROOM])
            .and(|it| it.requires_it())
            .query([("only", "string", "`pinned`, or `review` for what is pending or reported."), USER])
            .paged(),
        Route::new("GET /v1/posts/{id}", show, "getPost", "Get a post").query([USER]),
        Route::new("GET /v1/posts/{id}/replies", replies, "listReplies", "List its replies, oldest first")
            .query([USER])
            .paged(),
        Route::new("PATCH /v1/posts/{id}", moderate, "moderatePost", "Publish, hide or pin a post"),
        Route::new("DELETE /v1/posts/{id}", delete, "deletePost", "Delete a post").query([USER]),
        Route::new("POST /v1/posts/{id}/reactions", react, "react", "React to a post, or take that back"),
        Route::new("POST /v1/posts/{id}/reports", report, "reportPost", "Ask the staff to look at a post"),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PostRequest {
    /// The path of a room or a community. A reply needs none.
    room: Option<String>,
    /// A post's id.
    reply_to: Option<String>,
    text: String,
    /// What readers see as its author's name.
    name: Option<String>,
    user: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Published,
    Hidden,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Moderation {
    /// Either clears its reports.
    state: Option<Verdict>,
    pinned: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reaction {
    /// An emoji.
    reaction: String,
    /// Takes it back.
    #[serde(default)]
    remove: bool,
    user: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Post")]
struct PostInfo {
    id: String,
    /// The path of its feed.
    room: String,
    reply_to: Option<String>,
    text: String,
    /// `staff`, `agent` or `person`.
    by: &'static str,
    /// An agent's name, or what its author gave.
    name: Option<String>,
    /// Whether it is the caller's.
    own: bool,
    /// Only the staff are told.
    #[serde(flatten)]
    whose: Whose,
    state: Standing,
    pinned: bool,
    replies: u64,
    reactions: BTreeMap<String, u64>,
    own_reactions: Vec<String>,
    /// Only the staff are told.
    reports: Option<u64>,
    created_at: String,
}

fn describe(party: &Party<'_>, feed: &Feed<'_>, post: Post) -> Result<PostInfo, Problem> {
    Ok(PostInfo {
        id: post.id.to_string(),
        room: party.layout.network().path_of(feed.level),
        reply_to: post.parent.map(|id| id.to_string()),
        by: post.by(),
        own: social::is_own(party, &post),
        whose: post.stamp.as_ref().filter(|_| party.is_staff()).map(|it| (&it.owner).into()).unwrap_or_default(),
        name: post.agent.or(post.name),
        text: post.text,
        state: post.standing,
        pinned: post.is_pinned,
        replies: post.replies,
        reactions: post.reactions,
        own_reactions: party.view.reactions(post.id, &party.owner)?,
        reports: party.is_staff().then_some(post.reports),
        created_at: timestamp(post.id.made()),
    })
}

fn page(party: &Party<'_>, feed: &Feed<'_>, paging: &Paging, posts: Posts<'_>) -> Reply<Page<PostInfo>> {
    let page = paging.collect(posts.map(|post| {
        let post = post?;
        Ok((post.id, social::sees(party, &post).then(|| describe(party, feed, post)).transpose()?))
    }));
    page.map(Json)
}

/// A post that a request names.
struct Named<'a> {
    service: &'a Service,
    caller: Caller,
    layout: Arc<Layout>,
    id: &'a str,
}

impl<'a> Named<'a> {
    async fn new(service: &'a Service, caller: Caller, id: &'a str) -> Result<Self, Problem> {
        let layout = service.home_of(&caller, PostId::parse(id).map(PostId::network), ["post", id]).await?;
        Ok(Self { service, caller, layout, id })
    }

    fn with<T, E>(&self, work: impl FnOnce(&Party<'_>, &Feed<'_>, Post) -> Result<T, E>) -> Result<T, E>
    where
        E: From<ModuleError>,
    {
        let party = self.service.party(&self.layout, &self.caller);
        let (post, feed) = social::find(&party, self.id)?;
        work(&party, &feed, post)
    }

    async fn change(
        &self,
        plan: impl FnOnce(&Party<'_>, &Feed<'_>, Post) -> Result<Change, ModuleError>,
    ) -> Result<(), Problem> {
        self.service.change_module(None, || self.with(plan)).await.map(drop)
    }

    fn show(&self) -> Reply<PostInfo> {
        self.with(describe).map(Json)
    }
}

async fn write(State(service): Node, caller: Caller, _: NoParams, body: Body<PostRequest>) -> Reply<PostInfo> {
    let (once, PostRequest { room, reply_to, text, name, user }) = (body.once(&caller), body.value);
    let caller = caller.acting_for(user)?;
    let id = match (reply_to, room) {
        (Some(id), room) => {
            let parent = Named::new(&service, caller.clone(), &id).await?;
            let home = parent.show()?.0.room;
            if room.is_some_and(|room| room.trim_matches('/') != home) {
                return Err(Problem::invalid(format!("that post is in the feed of {home}; leave `room` out")));
            }
            let plan = || parent.with(|party, feed, post| social::write(party, feed, Some(&post), text, name));
            service.change_module(once, plan).await?
        }
        (None, Some(room)) => {
            let (layout, level) = service.place(&caller, Some(&room)).await?;
            let party = || service.party(&layout, &caller);
            service
                .change_module(once, || social::write(&party(), &social::feed(&party(), level)?, None, text, name))
                .await?
        }
        (None, None) => return Err(Problem::invalid("give `room`, the path of a room or a community, or `reply_to`")),
    };
    Named::new(&service, caller, &PostId::from_serial(id.network(), id.serial()).to_string()).await?.show()
}

async fn list(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<PostInfo>> {
    let (paging, room, only) = (params.paging()?, params.text("room"), params.text("only"));
    let caller = params.acting(caller)?;
    let (layout, level) = service.place(&caller, room.as_deref()).await?;
    let party = service.party(&layout, &caller);
    let shelf = match only.as_deref() {
        None => Shelf::All,
        Some("pinned") => Shelf::Pinned,
        Some("review") => party.require_staff("listing what is to be reviewed").map(|()| Shelf::Review)?,
        Some(_) => return Err(Problem::invalid("`only` must be pinned or review")),
    };
    let feed = social::feed(&party, level)?;
    page(&party, &feed, &paging, party.view.posts(feed.id, shelf, paging.after(PostId::parse)?))
}

async fn show(State(service): Node, caller: Caller, Segment(id): Segment, params: Params) -> Reply<PostInfo> {
    Named::new(&service, params.acting(caller)?, &id).await?.show()
}

async fn replies(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    mut params: Params,
) -> Reply<Page<PostInfo>> {
    let paging = params.paging()?;
    let (named, after) = (Named::new(&service, params.acting(caller)?, &id).await?, paging.after(PostId::parse)?);
    named.with(|party, feed, post| page(party, feed, &paging, party.view.replies(post.id, after)))
}

async fn moderate(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    _: NoParams,
    body: Body<Moderation>,
) -> Reply<PostInfo> {
    let named = Named::new(&service, caller, &id).await?;
    let plan = |party: &Party<'_>, feed: &Feed<'_>, post: Post| match (body.value.state, body.value.pinned) {
        (Some(Verdict::Published), None) => social::moderate(party, feed, &post, Standing::Published),
        (Some(Verdict::Hidden), None) => social::moderate(party, feed, &post, Standing::Hidden),
        (None, Some(is_pinned)) => {
            social::require_moderator(party, feed).map(|()| Change::Pin { id: post.id, is_pinned })
        }
        _ => Err(ModuleError::Invalid("give either `state` or `pinned`".into())),
    };
    named.change(plan).await?;
    named.show()
}

async fn delete(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    params: Params,
) -> Result<NoContent, Problem> {
    let named = Named::new(&service, params.acting(caller)?, &id).await?;
    named.change(|party, feed, post| social::moderate(party, feed, &post, Standing::Deleted)).await.map(|()| NoContent)
}

async fn react(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    _: NoParams,
    body: Body<Reaction>,
) -> Reply<PostInfo> {
    let (once, Reaction { reaction, remove, user }) = (body.once(&caller), body.value);
    let named = Named::new(&service, caller.acting_for(user)?, &id).await?;
    service
        .change_module(once, || named.with(|party, _, post| social::react(party, &post, Some(reaction), !remove)))
        .await?;
    named.show()
}

async fn report(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    _: NoParams,
    body: Body<ForUser>,
) -> Result<NoContent, Problem> {
    let (once, named) = (body.once(&caller), Named::new(&service, caller.acting_for(body.value.user)?, &id).await?);
    service
        .change_module(once, || named.with(|party, _, post| social::react(party, &post, None, true)))
        .await
        .map(|_| NoContent)
}
