//! Writing a campaign, finding one and approving it. All of that is for the staff of its whole place.

use serde_json::Value;
use wardroom_raft::random;
use wardroom_space::modules::campaigns::{Campaigns, read_area};
use wardroom_space::{Level, Timetable};
use wardroom_state::modules::campaigns::{Campaign, CampaignId, Change, Channel, When};
use wardroom_state::{KeyId, Time};

use crate::modules::{ModuleError, Party, required};
use crate::{parse_future, parse_local, rfc3339};

const TITLE_BYTES_MAX: usize = 200;
const TEXT_BYTES_MAX: usize = 8000;
/// It is read with the campaign's words.
const AREA_BYTES_MAX: usize = 64 << 10;

/// A campaign as its author gives it.
#[expect(missing_docs, reason = "they are the campaign's own fields, not yet checked")]
pub struct Draft {
    pub title: String,
    pub text: String,
    pub area: Option<Value>,
    pub on_entering: bool,
    pub channel: Channel,
    pub at: Option<String>,
    pub cron: Option<String>,
    pub until: Option<String>,
}

fn manages(party: &Party<'_>, level: Level) -> bool {
    let may_enter = if let Level::Room(room) = level { party.viewer.may_enter(party.layout, room) } else { true };
    party.is_staff() && may_enter && party.viewer.grant.scope.covers(party.layout.level_scope(level))
}

fn when(at: Option<String>, cron: Option<String>, now: Time) -> Result<When, String> {
    match (at.as_deref().map(str::trim), cron) {
        (None, None) => Ok(When::Now),
        (Some(_), Some(_)) => Err("give `at` or `cron`, and not both".into()),
        (None, Some(cron)) => match Timetable::new(&cron, "UTC").map(|times| times.next(now.0)) {
            Ok(Some(_)) => Ok(When::Cron(cron)),
            Ok(None) => Err("`cron` names no time that will come".into()),
            Err(fault) => Err(format!("`cron` must be a line such as `0 9 * * mon`: {fault}")),
        },
        (Some(at), None) if at.parse::<jiff::Timestamp>().is_err() && at.parse::<jiff::civil::DateTime>().is_ok() => {
            match parse_local("at", at, "UTC", false)? {
                _ if at.len() <= "2030-05-01".len() => Err("`at` needs a time of day, as in 2030-05-01T09:00".into()),
                _ => Ok(When::Local(at.to_owned())),
            }
        }
        (Some(at), None) => parse_future("at", at, now).map(When::At),
    }
}

fn read_until(until: &str, zone: &str, now: Time) -> Result<Time, String> {
    let local = parse_local("until", until, zone, false).ok().map(rfc3339);
    parse_future("until", local.as_deref().unwrap_or(until), now)
}

/// Checks a draft for the subscribers under a level, and says whether it needs approval.
pub fn draft(party: &Party<'_>, level: Level, it: Draft) -> Result<(Campaign, bool), ModuleError> {
    let (layout, path) = (party.layout, party.layout.network().path_of(level));
    party.require_staff("a campaign")?;
    let settings = party.module::<Campaigns>(level)?;
    let room =
        layout.rooms_under(level).find(|&room| party.viewer.may_enter(layout, room)).filter(|_| manages(party, level));
    let room =
        room.ok_or_else(|| ModuleError::Forbidden(format!("a campaign needs a key whose scope is all of `{path}`")))?;
    if let Some(area) = &it.area {
        if area.to_string().len() > AREA_BYTES_MAX {
            return Err(format!("`area` is over {} KiB as JSON; simplify it", AREA_BYTES_MAX >> 10).into());
        }
        read_area(area)?;
    }
    if it.on_entering && it.cron.is_some() {
        return Err("`on_entering` takes no `cron`; bound it with `at` and `until`".to_owned().into());
    }
    if super::lacks_webhook(layout, it.channel) {
        return Err("the network file has no webhook that takes `campaign.message`".to_owned().into());
    }
    let campaign = Campaign {
        id: CampaignId::new(layout.id(), party.now, random()),
        stamp: party.stamp(room),
        grant: party.viewer.grant.clone(),
        under: layout.level_scope(level),
        area: it.area,
        on_entering: it.on_entering,
        title: required("title", it.title, TITLE_BYTES_MAX)?,
        text: required("text", it.text, TEXT_BYTES_MAX)?,
        channel: it.channel,
        when: when(it.at, it.cron, party.now)?,
        until: it.until.map(|until| read_until(&until, layout.atlas().timezone_at(level), party.now)).transpose()?,
    };
    super::timing::check(layout, level, &campaign, party.now)?;
    Ok((campaign, settings.approvers.is_some()))
}

/// Whether a campaign is in the party's sight. One whose place has gone is left to the admins.
pub fn sees(party: &Party<'_>, campaign: &Campaign) -> bool {
    match party.layout.find_level(campaign.under) {
        Some(level) => manages(party, level) && party.module::<Campaigns>(level).is_ok(),
        None => party.is_staff() && party.viewer.administers(party.layout.id()),
    }
}

/// A campaign that the party may see.
pub fn find(party: &Party<'_>, id: &str) -> Result<Campaign, ModuleError> {
    let missing = || ModuleError::Missing("campaign", id.to_owned());
    let campaign =
        CampaignId::parse(id).map(|id| party.view.campaign(id)).transpose()?.flatten().ok_or_else(missing)?;
    let level = party.layout.find_level(campaign.under).filter(|&level| manages(party, level));
    level.map(|level| party.module::<Campaigns>(level)).transpose()?;
    if sees(party, &campaign) { Ok(campaign) } else { Err(missing()) }
}

/// The change that lets a campaign go out. `makers` are the keys above the party's.
pub fn approve(party: &Party<'_>, makers: &[KeyId], campaign: &Campaign) -> Result<Change, ModuleError> {
    let level = party.layout.find_level(campaign.under).ok_or("its place has been removed".to_owned())?;
    let (by, key) = (party.module::<Campaigns>(level)?.approvers.as_deref().unwrap_or_default(), party.viewer.key);
    let refusal = match by {
        [] => None,
        _ if !by.iter().any(|audience| party.viewer.grant.is_in(audience)) => {
            Some(format!("approving it needs a key in the audience: {}", by.join(", ")))
        }
        _ => makers
            .iter()
            .chain([&key])
            .any(|it| *it == campaign.stamp.key)
            .then(|| "a campaign cannot be approved by the key that wrote it, or by one that this made".to_owned()),
    };
    refusal.map_or(Ok(Change::Approve { id: campaign.id, by: key }), |refusal| Err(ModuleError::Forbidden(refusal)))
}
