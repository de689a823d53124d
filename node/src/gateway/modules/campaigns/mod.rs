//! `campaigns`: writing, previewing, approving and following them.

mod people;

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wardroom_state::modules::campaigns::{Campaign, CampaignId, Change, Channel, Counts, Phase, When};
use wardroom_tree::Layout;
use wardroom_tree::modules::campaigns::{self, Draft, Reach};
use wardroom_tree::modules::{ModuleError, Party};

use crate::gateway::extract::{Body, NoParams, Params, Segment};
use crate::gateway::openapi::Route;
use crate::gateway::routes::ROOM;
use crate::gateway::{Node, Reply};
use crate::service::{Caller, Page, Problem, Service, blocking, timestamp};

pub(super) fn routes() -> Vec<Route> {
    let mut routes = vec![
        Route::new("POST /v1/campaigns", create, "createCampaign", "Write a campaign"),
        Route::new(
            "POST /v1/campaign-previews",
            preview,
            "previewCampaign",
            "See whom one would reach, and keep nothing",
        ),
        Route::new("GET /v1/campaigns", list, "listCampaigns", "List campaigns, newest first").query([ROOM]).paged(),
        Route::new("GET /v1/campaigns/{id}", show, "getCampaign", "Get a campaign, with its counts"),
        Route::new("GET /v1/campaigns/{id}/reach", reach, "getReach", "See whom it would reach now"),
        Route::new("POST /v1/campaigns/{id}/approve", approve, "approveCampaign", "Let it go out"),
        Route::new("POST /v1/campaigns/{id}/cancel", cancel, "cancelCampaign", "Reject it, or stop it"),
    ];
    routes.extend(people::routes());
    routes
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CampaignRequest {
    /// The path of a room, a community or a network. It is for those who subscribe to any room there.
    room: String,
    title: String,
    text: String,
    /// Only those whose location is in this: GeoJSON, or a circle.
    area: Option<Map<String, Value>>,
    /// Each is sent it once, when their entity enters a room there.
    #[serde(default)]
    on_entering: bool,
    #[serde(default)]
    channel: Channel,
    /// A delay, a time in RFC 3339 or, with no offset, a time on the clock of each subscriber's room.
    at: Option<String>,
    /// A cron line on that clock.
    cron: Option<String>,
    /// A delay, or a time in RFC 3339 or on the place's clock, from which nothing more is sent.
    until: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Campaign")]
struct CampaignInfo {
    id: String,
    /// None if it has been removed.
    room: Option<String>,
    title: String,
    text: String,
    area: Option<Value>,
    on_entering: bool,
    channel: Channel,
    at: Option<String>,
    cron: Option<String>,
    until: Option<String>,
    state: Phase,
    /// When its next round begins.
    next_at: Option<String>,
    counts: Counts,
    /// Whether a webhook has yet to accept some of what it has sent.
    delivering: bool,
    /// Whether it waits for the network to have a webhook again.
    paused: bool,
    created_by: String,
    approved_by: Option<String>,
    created_at: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Reach")]
struct ReachInfo {
    /// How many would be sent it.
    recipients: u64,
    /// How many of those are in their quiet hours now.
    quiet: u64,
    /// How many more are at their cap.
    capped: u64,
    /// How many more have opted out.
    opted_out: u64,
}

impl CampaignRequest {
    fn draft(self) -> Draft {
        let Self { room: _, title, text, area, on_entering, channel, at, cron, until } = self;
        Draft { title, text, area: area.map(Value::Object), on_entering, channel, at, cron, until }
    }
}

fn describe(party: &Party<'_>, campaign: Campaign) -> Result<CampaignInfo, Problem> {
    let (layout, progress) = (party.layout, party.view.campaign_progress(campaign.id)?);
    let next_at = campaigns::next_time(layout, &campaign, &progress, party.now);
    let delivering = campaigns::is_delivering(&party.view, layout, &campaign, &progress)?;
    let (at, cron) = match campaign.when {
        When::Now => (None, None),
        When::At(at) => (Some(timestamp(at)), None),
        When::Local(at) => (Some(at), None),
        When::Cron(cron) => (None, Some(cron)),
    };
    Ok(CampaignInfo {
        id: campaign.id.to_string(),
        room: layout.find_level(campaign.under).map(|level| layout.network().path_of(level)),
        title: campaign.title,
        text: campaign.text,
        area: campaign.area,
        on_entering: campaign.on_entering,
        channel: campaign.channel,
        at,
        cron,
        until: campaign.until.map(timestamp),
        state: progress.phase,
        next_at: next_at.map(timestamp),
        counts: progress.counts,
        delivering,
        paused: progress.phase == Phase::Active && campaigns::lacks_webhook(layout, campaign.channel),
        created_by: campaign.stamp.key.to_string(),
        approved_by: progress.approved_by.map(|key| key.to_string()),
        created_at: timestamp(campaign.id.made()),
    })
}

fn as_it_stands(party: &Party<'_>, id: &str) -> Reply<CampaignInfo> {
    describe(party, campaigns::find(party, id)?).map(Json)
}

async fn home(service: &Service, caller: &Caller, id: &str) -> Result<Arc<Layout>, Problem> {
    service.home_of(caller, CampaignId::parse(id).map(CampaignId::network), ["campaign", id]).await
}

async fn count(service: &Service, layout: Arc<Layout>, campaign: Campaign) -> Reply<ReachInfo> {
    let view = service.replica.view();
    let reach = blocking(move || campaigns::reach(&view, &layout, &campaign, wardroom_raft::now())).await??;
    let Reach { recipients, quiet, capped, opted_out } = reach;
    Ok(Json(ReachInfo { recipients, quiet, capped, opted_out }))
}

async fn create(State(service): Node, caller: Caller, _: NoParams, body: Body<CampaignRequest>) -> Reply<CampaignInfo> {
    let (once, (layout, level)) = (body.once(&caller), service.place(&caller, Some(&body.value.room)).await?);
    let plan = || {
        let (campaign, needs_approval) = campaigns::draft(&service.party(&layout, &caller), level, body.value.draft())?;
        Ok(Change::Draft { campaign: campaign.into(), needs_approval })
    };
    let id = service.change_module(once, plan).await?;
    as_it_stands(&service.party(&layout, &caller), &CampaignId::from_serial(id.network(), id.serial()).to_string())
}

async fn preview(State(service): Node, caller: Caller, _: NoParams, body: Body<CampaignRequest>) -> Reply<ReachInfo> {
    let (layout, level) = service.place(&caller, Some(&body.value.room)).await?;
    let (campaign, _) = campaigns::draft(&service.party(&layout, &caller), level, body.value.draft())?;
    count(&service, layout, campaign).await
}

async fn list(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<CampaignInfo>> {
    let (paging, room) = (params.paging()?, params.text("room"));
    params.finish()?;
    let (layout, level) = service.place(&caller, room.as_deref()).await?;
    let party = service.party(&layout, &caller);
    party.require_staff("listing campaigns")?;
    let page = paging.collect(party.view.campaigns(layout.id(), paging.after(CampaignId::parse)?).map(|campaign| {
        let it = campaign?;
        let is_listed = campaigns::sees(&party, &it) && layout.level_scope(level).covers(it.under);
        Ok((it.id, is_listed.then(|| describe(&party, it)).transpose()?))
    }));
    page.map(Json)
}

async fn show(State(service): Node, caller: Caller, Segment(id): Segment, _: NoParams) -> Reply<CampaignInfo> {
    let layout = home(&service, &caller, &id).await?;
    as_it_stands(&service.party(&layout, &caller), &id)
}

async fn reach(State(service): Node, caller: Caller, Segment(id): Segment, _: NoParams) -> Reply<ReachInfo> {
    let layout = home(&service, &caller, &id).await?;
    let campaign = campaigns::find(&service.party(&layout, &caller), &id)?;
    count(&service, layout, campaign).await
}

async fn decide(
    service: &Service,
    caller: &Caller,
    id: &str,
    body: &Body<Nothing>,
    plan: impl FnOnce(&Party<'_>, &Campaign) -> Result<Change, ModuleError>,
) -> Reply<CampaignInfo> {
    let layout = home(service, caller, id).await?;
    let party = || service.party(&layout, caller);
    service.change_module(body.once(caller), || plan(&party(), &campaigns::find(&party(), id)?)).await?;
    as_it_stands(&party(), id)
}

async fn approve(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    _: NoParams,
    body: Body<Nothing>,
) -> Reply<CampaignInfo> {
    decide(&service, &caller, &id, &body, |party, campaign| campaigns::approve(party, &caller.makers, campaign)).await
}

async fn cancel(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    _: NoParams,
    body: Body<Nothing>,
) -> Reply<CampaignInfo> {
    let layout = home(&service, &caller, &id).await?;
    let Json(it) = as_it_stands(&service.party(&layout, &caller), &id)?;
    if it.state == Phase::Done && !it.delivering {
        return Ok(Json(it));
    }
    decide(&service, &caller, &id, &body, |_, campaign| Ok(Change::Cancel { id: campaign.id })).await
}
