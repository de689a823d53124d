//! Times as people have them: local, and in the calendar's periods.

use jiff::civil::DateTime;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};
use wardroom_space::Per;
use wardroom_state::Time;

pub(crate) fn local(time: Time, zone: &str) -> ZonedDateTime {
    let instant = i64::try_from(time.0).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok()).unwrap_or_default();
    // Opening hours and schedules go by the built-in rules too, and a system's may differ from those and from another node's.
    instant.to_zoned_datetime(TimeZoneDatabase::bundled().get(zone).unwrap_or(TimeZone::UTC))
}

fn time_of(instant: Timestamp) -> Time {
    Time(instant.as_millisecond().try_into().unwrap_or(0))
}

/// The local date as the number YYYYMMDD.
pub(crate) fn day(time: Time, zone: &str) -> u32 {
    let date = local(time, zone).date();
    u32::from(date.year().unsigned_abs()) * 10_000
        + u32::from(date.month().unsigned_abs()) * 100
        + u32::from(date.day().unsigned_abs())
}

/// When the local day that holds `time` began.
pub fn midnight(time: Time, zone: &str) -> Time {
    local(time, zone).start_of_day().map_or(time, |start| time_of(start.timestamp()))
}

/// When the period that holds `time` ends.
pub(crate) fn period_end(time: Time, zone: &str, per: Per) -> Option<Time> {
    let now = local(time, zone);
    let next = match per {
        Per::Total => return None,
        // Counted in real time, since the clock's hours repeat and vanish when daylight saving changes.
        Per::Hour => {
            let gone = (i64::from(now.minute()) * 60 + i64::from(now.second())) * 1000 + i64::from(now.millisecond());
            return Some(Time(time.0.saturating_add((3_600_000 - gone).unsigned_abs())));
        }
        Per::Day => now.date().checked_add(1.day()),
        Per::Month => now.date().first_of_month().checked_add(1.month()),
    };
    Some(time_of(next.ok()?.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp()))
}

/// A time in RFC 3339.
pub fn rfc3339(time: Time) -> String {
    let instant = i64::try_from(time.0).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    format!("{:.3}", instant.unwrap_or(Timestamp::MAX))
}

/// Reads a duration from now, such as `90m` or `30d`, or a time in RFC 3339.
pub fn parse_time(field: &str, text: &str, now: Time) -> Result<Time, String> {
    let from_now = || local(now, "UTC").checked_add(text.parse::<Span>().ok()?).ok().map(|at| at.timestamp());
    let time = text.parse().ok().or_else(from_now).map(time_of);
    time.ok_or_else(|| format!("`{field}` must be a duration such as 24h or 30d, or a time in RFC 3339"))
}

/// Reads a time in RFC 3339 or, with no offset, a date and any time of day on a zone's clock.
///
/// One that the clock skips or repeats is refused if it must be `exact`, and is otherwise taken as people would.
pub fn parse_local(field: &str, text: &str, zone: &str, exact: bool) -> Result<Time, String> {
    let (text, rules) = (text.trim(), local(Time(0), zone).time_zone().clone());
    let instant = match (text.parse::<Timestamp>(), text.parse::<DateTime>()) {
        (Ok(instant), _) => Some(instant),
        // A zone in brackets would be passed over, and a date alone taken for midnight.
        _ if text.contains('[') || (exact && text.len() <= "2030-05-01".len()) => None,
        (_, Ok(shown)) if exact && rules.to_ambiguous_timestamp(shown).is_ambiguous() => {
            return Err(format!(
                "`{field}` is a time that the clocks of {zone} skip or repeat; give it with its offset"
            ));
        }
        (_, shown) => shown.ok().and_then(|shown| rules.to_ambiguous_timestamp(shown).compatible().ok()),
    };
    let time = instant.filter(|instant| instant.as_second() >= 0).map(time_of);
    time.ok_or_else(|| format!("`{field}` must be a time such as 2030-05-01T10:00:00Z, or 2030-05-01T10:00 in {zone}"))
}

/// As [`parse_time`], for a time that must lie ahead.
pub fn parse_future(field: &str, text: &str, now: Time) -> Result<Time, String> {
    match parse_time(field, text, now)? {
        time if time > now => Ok(time),
        time => Err(format!("`{field}` is {}, which has passed", rfc3339(time))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_zones_clock_is_the_one_that_its_opening_hours_go_by() {
        let mut checked = 0;
        for name in TimeZoneDatabase::bundled().available() {
            for day in ["2027-01-13", "2027-07-14"] {
                let file = format!("network: a\ntimezone: {name}\nhours: 09:00-17:00");
                let Ok(file) = wardroom_space::load(file.as_bytes(), &wardroom_space::NoFiles) else { continue };
                let atlas = wardroom_space::Atlas::new(file.network.into());
                let opens = parse_local("at", &format!("{day}T09:00"), name.as_str(), true).unwrap().0;
                let diary = atlas.community_diary(0).unwrap();
                assert!(diary.is_open(opens) && !diary.is_open(opens - 1), "{name} {day}");
                checked += 1;
            }
        }
        assert!(checked > 800, "{checked}");
    }

    #[test]
    fn periods_end_by_the_local_calendar_across_daylight_saving() {
        let at = |text: &str| time_of(text.parse().unwrap());
        for (now, zone, per, end) in [
            ("2026-03-08T05:00:00Z", "America/New_York", Per::Day, "2026-03-09T04:00:00Z"),
            ("2026-11-01T05:30:00Z", "America/New_York", Per::Hour, "2026-11-01T06:00:00Z"),
            ("2026-11-01T06:00:00Z", "America/New_York", Per::Hour, "2026-11-01T07:00:00Z"),
            ("2026-06-01T10:29:59.5Z", "Asia/Kolkata", Per::Hour, "2026-06-01T10:30:00Z"),
            ("2026-12-31T15:00:00Z", "Asia/Tokyo", Per::Month, "2027-01-31T15:00:00Z"),
            // Midnight does not exist there on this night.
            ("2026-09-05T12:00:00Z", "America/Santiago", Per::Day, "2026-09-06T04:00:00Z"),
        ] {
            assert_eq!(period_end(at(now), zone, per), Some(at(end)), "{now} {zone} {per:?}");
        }
        assert_eq!(day(at("2026-12-31T15:00:00Z"), "Asia/Tokyo"), 20_270_101);
    }
}
