//! Finding a community by name or by nearness. Any key may ask, and sees those in which it may enter a room.

use schemars::JsonSchema;
use serde::Serialize;
use wardroom_space::{Diary, Found, Point, Rank, Search};
use wardroom_state::Time;
use wardroom_tree::Layout;

use super::{Caller, Location, Page, Paging, Problem, Service, blocking, timestamp};

/// Every word is compared with every name, and no name that someone types is longer.
const TEXT_CHARS_MAX: usize = 200;

pub(crate) struct CommunityFilter {
    pub(crate) text: String,
    pub(crate) near: Option<Location>,
    /// Only the open ones, or only the closed. One that states no hours counts as open.
    pub(crate) open: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Community")]
pub(crate) struct CommunityInfo {
    id: String,
    path: String,
    name: String,
    #[schemars(with = "Option<super::Location>")]
    site: Option<Point>,
    distance_m: Option<u64>,
    covers: Option<bool>,
    #[serde(flatten)]
    opening: OpeningInfo,
}

/// All three are null for a place that states no hours.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Opening")]
pub(super) struct OpeningInfo {
    open: Option<bool>,
    opens_at: Option<String>,
    closes_at: Option<String>,
}

impl OpeningInfo {
    pub(super) fn of(diary: Option<Diary>, now: Time) -> Self {
        let opening = diary.map(|diary| diary.opening(now.0));
        let until = |is_open| Some(timestamp(Time(opening.filter(|it| it.is_open == is_open)?.until_ms?)));
        Self { open: opening.map(|it| it.is_open), opens_at: until(false), closes_at: until(true) }
    }
}

impl Service {
    pub(crate) async fn communities(
        &self,
        caller: Caller,
        network: &str,
        filter: CommunityFilter,
        paging: Paging,
    ) -> Result<Page<CommunityInfo>, Problem> {
        if filter.text.chars().count() > TEXT_CHARS_MAX {
            return Err(Problem::invalid(format!("`q` must be at most {TEXT_CHARS_MAX} characters")));
        }
        let near = filter.near.map(Location::point).transpose()?;
        let cursor = paging.after(|cursor| Rank::parse(cursor).map(|_| cursor.to_owned()))?;
        let (layout, now) = (self.layout_named(&caller, Some(network)).await?, wardroom_raft::now());
        blocking(move || {
            let search = Search { text: &filter.text, near, after: cursor.as_deref().and_then(Rank::parse) };
            let (atlas, may_enter) = (layout.atlas(), |room| caller.may_enter(&layout, room));
            let is_open = |found: &Found| atlas.community_diary(found.community).is_none_or(|it| it.is_open(now.0));
            let found =
                atlas.search(search, &may_enter).filter(|it| filter.open.is_none_or(|open| open == is_open(it)));
            paging.collect(found.map(|found| Ok((found.rank.cursor(), Some(describe(&layout, &found, now))))))
        })
        .await?
    }
}

fn describe(layout: &Layout, found: &Found, now: Time) -> CommunityInfo {
    let community = layout.atlas().community(found.community);
    CommunityInfo {
        id: community.id.clone(),
        path: format!("{}/{}", layout.network().id, community.id),
        name: community.name.clone(),
        site: found.site,
        distance_m: found.distance_m.map(|metres| metres.round() as u64),
        covers: found.covers,
        opening: OpeningInfo::of(layout.atlas().community_diary(found.community), now),
    }
}
