//! Lays a place's hours on the calendar of its time zone, to say whether it is open at an instant.
//!
//! A door opens or closes at the first instant when the clock shows its time or a later one. That settles both the
//! hour that daylight saving skips and the one that it repeats.

use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase};
use jiff::{SignedDuration, Timestamp};

use super::{Holiday, Hours, Span};
use crate::Settings;

/// How far ahead the next change is looked for. Every yearly holiday but 29 February falls within it.
pub(super) const HORIZON_DAYS: usize = 370;

/// The hours and the holidays that apply to one place.
pub struct Diary<'a> {
    pub(super) hours: &'a Hours,
    /// The nearest level first.
    levels: [Option<&'a Settings>; 3],
    pub(super) zone: TimeZone,
}

/// Whether a place is open, and for how long that stays so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opening {
    /// Whether it is open.
    pub is_open: bool,
    /// When it next closes or opens, in milliseconds since 1970, if that is within a year.
    pub until_ms: Option<u64>,
}

impl<'a> Diary<'a> {
    /// None if no level states hours.
    pub(crate) fn of(levels: [Option<&'a Settings>; 3]) -> Option<Diary<'a>> {
        let hours = levels.iter().flatten().find_map(|level| level.hours.as_ref())?;
        let zone = levels.iter().flatten().find_map(|level| level.timezone.as_deref());
        // The bundled database gives the same answer on every node.
        let zone = zone.and_then(|zone| TimeZoneDatabase::bundled().get(zone).ok()).unwrap_or(TimeZone::UTC);
        Some(Diary { hours, levels, zone })
    }

    /// These hours, on the days that a place's holidays leave.
    pub(crate) fn with_holidays(self, levels: [&'a Settings; 3]) -> Diary<'a> {
        Diary { levels: levels.map(Some), ..self }
    }

    /// A week's hours in a time zone, with no holidays.
    pub(crate) fn weekly(hours: &'a Hours, zone: &str) -> Diary<'a> {
        Diary { hours, levels: [None; 3], zone: TimeZoneDatabase::bundled().get(zone).unwrap_or(TimeZone::UTC) }
    }

    /// When the place opens and closes, in milliseconds and in order, for a year from the day before `from_ms`.
    pub(crate) fn periods_ms(&self, from_ms: u64) -> impl Iterator<Item = [u64; 2]> {
        let ms = |at: Timestamp| u64::try_from(at.as_millisecond()).unwrap_or(0);
        self.periods(instant(from_ms)).map(move |(opens, closes)| [ms(opens), ms(closes)])
    }

    /// Whether the place stays open from one time to another.
    pub(crate) fn is_open_through(&self, [from_ms, to_ms]: [u64; 2]) -> bool {
        let mut reached = from_ms;
        for [opens, closes] in self.periods_ms(from_ms) {
            if opens > reached || reached >= to_ms {
                break;
            }
            reached = reached.max(closes);
        }
        reached >= to_ms
    }

    /// Whether the place is open. It is quicker than [`Diary::opening`], which also looks ahead.
    pub fn is_open(&self, now_ms: u64) -> bool {
        let now = instant(now_ms);
        self.periods(now).take_while(|&(opens, _)| opens <= now).any(|(_, closes)| now < closes)
    }

    /// Whether the place is open, and until when. Spans that touch are one, so a 24-hour shop never closes at midnight.
    pub fn opening(&self, now_ms: u64) -> Opening {
        let now = instant(now_ms);
        let ms = |at: Timestamp| u64::try_from(at.as_millisecond()).ok();
        let mut periods = self.periods(now).filter(|&(_, closes)| now < closes);
        let mut end = match periods.next() {
            Some((opens, closes)) if opens <= now => closes,
            next => return Opening { is_open: false, until_ms: next.and_then(|(opens, _)| ms(opens)) },
        };
        for (opens, closes) in periods {
            if opens > end {
                break;
            }
            end = end.max(closes);
        }
        let is_in_sight = now.duration_until(end).as_hours() < (HORIZON_DAYS as i64 - 3) * 24;
        Opening { is_open: true, until_ms: ms(end).filter(|_| is_in_sight) }
    }

    /// The special hours of a date, from the nearest level that has a holiday on it.
    pub(super) fn special(&self, date: Date) -> Option<&'a [Span]> {
        let mut holidays = self.levels.into_iter().flatten().flat_map(|level| &level.holidays);
        holidays.find(|holiday: &&Holiday| holiday.dates.hold(date))?.spans.as_deref()
    }

    /// When the place opens and closes, in order of opening, from the day before `now`.
    fn periods(&self, now: Timestamp) -> impl Iterator<Item = (Timestamp, Timestamp)> {
        let today = self.zone.to_datetime(now).date();
        days_from(today.yesterday().unwrap_or(today)).flat_map(move |date| {
            let usual = self.hours.week[date.weekday().to_monday_zero_offset() as usize].as_slice();
            let spans = self.special(date).unwrap_or(usual).iter();
            let periods = spans.filter_map(move |span| self.at(date, span.opens).zip(self.at(date, span.closes)));
            periods.filter(|(opens, closes)| opens < closes)
        })
    }

    fn at(&self, date: Date, minute: u16) -> Option<Timestamp> {
        let shown = date.at(0, 0, 0, 0).checked_add(SignedDuration::from_mins(minute.into())).ok()?;
        let moment = self.zone.to_ambiguous_timestamp(shown);
        let is_skipped = matches!(moment.offset(), AmbiguousOffset::Gap { .. });
        let earlier = moment.earlier().ok()?;
        if is_skipped { self.zone.following(earlier).next().map(|change| change.timestamp()) } else { Some(earlier) }
    }
}

pub(super) fn days_from(first: Date) -> impl Iterator<Item = Date> {
    std::iter::successors(Some(first), |date| date.tomorrow().ok()).take(HORIZON_DAYS)
}

pub(super) fn instant(ms: u64) -> Timestamp {
    i64::try_from(ms).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok()).unwrap_or(Timestamp::MAX)
}
