//! When a campaign's rounds fall. One in local time has a round for each time zone that its rooms keep.

use std::collections::BTreeSet;

use wardroom_space::{Level, Missed, Timetable};
use wardroom_state::Time;
use wardroom_state::modules::campaigns::{Campaign, Phase, Progress, Round, When};

use crate::calendar::local;
use crate::{Layout, parse_local, rfc3339};

/// When a campaign that goes out once does so in a zone.
pub(super) fn start(campaign: &Campaign, zone: &str) -> Option<Time> {
    match &campaign.when {
        When::Now | When::Cron(_) => None,
        When::At(at) => Some(*at),
        When::Local(at) => parse_local("at", at, zone, false).ok(),
    }
}

fn zones<'a>(layout: &'a Layout, level: Level, campaign: &Campaign) -> BTreeSet<&'a str> {
    match campaign.when {
        When::Now | When::At(_) => [""].into(),
        When::Local(_) | When::Cron(_) => layout.rooms_under(level).map(|room| layout.atlas().timezone(room)).collect(),
    }
}

/// The earliest round that has not begun, with its time. Of a cron line's that were missed, only the last is made.
pub(super) fn next_round(
    layout: &Layout,
    level: Level,
    campaign: &Campaign,
    progress: &Progress,
    now: Time,
) -> Option<(Time, Round)> {
    let next = |zone: &str| {
        let begun = progress.cursor.begun.get(zone).copied();
        let (at, occasion) = match &campaign.when {
            When::Cron(cron) => {
                let (times, through) = (Timetable::new(cron, zone).ok()?, begun.unwrap_or(progress.started).0);
                let at =
                    Time(times.due(through, now.0, Missed::Latest).pop().or_else(|| times.next(through.max(now.0)))?);
                (at, (at.0 / 1000).saturating_add_signed(local(at, zone).offset().seconds().into()))
            }
            _ if begun.is_some() => return None,
            _ => (start(campaign, zone).unwrap_or(progress.started), 0),
        };
        Some((at, Round { zone: (!zone.is_empty()).then(|| zone.to_owned()), occasion, after: None }))
    };
    let rounds = zones(layout, level, campaign).into_iter().filter_map(next);
    rounds.filter(|(at, _)| campaign.until.is_none_or(|until| *at < until)).min_by_key(|(at, _)| *at)
}

/// Refuses a new campaign whose time has passed in all of its rooms, or never comes in some.
pub(super) fn check(layout: &Layout, level: Level, campaign: &Campaign, now: Time) -> Result<(), String> {
    let last = zones(layout, level, campaign).into_iter().filter_map(|zone| Some((start(campaign, zone)?, zone))).max();
    match (last, next_round(layout, level, campaign, &Progress { started: now, ..Progress::default() }, now)) {
        (Some((last, _)), _) if last <= now => Err(format!("`at` is {} there, which has passed", rfc3339(last))),
        (_, None) => Err("`until` comes before the campaign's first time".into()),
        (Some((last, zone)), _) if campaign.until.is_some_and(|until| until <= last) => {
            Err(format!("`until` is one moment everywhere, and `at` comes in {zone} only at {}", rfc3339(last)))
        }
        _ => Ok(()),
    }
}

/// When a campaign's next round begins, if it has one ahead.
pub fn next_time(layout: &Layout, campaign: &Campaign, progress: &Progress, now: Time) -> Option<Time> {
    let progress = match progress.phase {
        Phase::Waiting => &Progress { started: now, ..Progress::default() },
        Phase::Active => progress,
        Phase::Done | Phase::Cancelled => return None,
    };
    next_round(layout, layout.find_level(campaign.under)?, campaign, progress, now)
        .map(|(at, _)| at)
        .filter(|at| *at > now)
}
