//! A holiday's dates: `2027-03-26`, `26 March 2027`, `Dec 25` for every year, and ranges such as `Dec 24-26`.
//!
//! A month is a name, or follows the year, because `01/05` is January in some places and May in others.

use std::fmt;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{position_of, with_plain_ranges};

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
/// It has every date that any year has.
const LEAP_YEAR: i16 = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Day {
    /// None for every year.
    year: Option<i16>,
    month: i8,
    day: i8,
}

/// Both ends count. A yearly range may run over New Year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Dates {
    first: Day,
    last: Day,
}

impl Day {
    fn date(self) -> Option<Date> {
        Date::new(self.year.unwrap_or(LEAP_YEAR), self.month, self.day).ok()
    }
}

impl Dates {
    pub(super) fn hold(self, date: Date) -> bool {
        let day = Day { year: self.first.year.map(|_| date.year()), month: date.month(), day: date.day() };
        match self.first <= self.last {
            true => self.first <= day && day <= self.last,
            false => self.first <= day || day <= self.last,
        }
    }

    /// Sorts first the dates that win where several hold: those of one year, and then the shorter range.
    pub(crate) fn precedence(self) -> (bool, i64, Dates) {
        let hours = self.first.date().zip(self.last.date()).map_or(0, |(a, b)| a.duration_until(b).as_hours());
        (self.first.year.is_none(), if hours < 0 { hours + 366 * 24 } else { hours }, self)
    }
}

/// The error follows the text in a sentence.
pub(crate) fn parse_dates(text: &str) -> Result<Dates, String> {
    let text = with_plain_ranges(text);
    let range = |(at, _)| {
        let (first, last) = (parts(&text[..at])?, parts(&text[at + 1..])?);
        // One end may lend the other its month, and the last its year, as in `24-26 Dec 2027`.
        let first_day = Day { year: first.0.or(last.0), month: first.1.or(last.1)?, day: first.2 };
        let last_day = Day { year: last.0, month: last.1.or(first.1)?, day: last.2 };
        // `Dec 30-2` is more likely a slip than all but a month of the year.
        let is_sound = first.1.is_some() == last.1.is_some() || first.2 <= last.2;
        Some((first_day, last_day)).filter(|_| is_sound && first_day.year.is_some() == last_day.year.is_some())
    };
    let single = parts(&text).and_then(|(year, month, day)| Some(Day { year, month: month?, day }));
    let Some((first, last)) = single.map(|day| (day, day)).or_else(|| text.match_indices('-').find_map(range)) else {
        return Err("is not a date or a range; write 2027-03-26, Dec 25 for every year, or Dec 24 to Jan 2".into());
    };
    if first.date().is_none() || last.date().is_none() {
        return Err("is not in the calendar".into());
    }
    // `Dec 26 to Dec 24` would otherwise run over New Year, and close a place for all but a day.
    if (first.year.is_some() || first.month == last.month) && last < first {
        return Err("ends before it starts".into());
    }
    Ok(Dates { first, last })
}

/// The year, month and day of one date, of which only the day is certain to be there.
fn parts(text: &str) -> Option<(Option<i16>, Option<i8>, i8)> {
    let year = |word: &str| word.parse::<i16>().ok().filter(|year| (1970..=9998).contains(year));
    let day = |word: &str| {
        let digits = ["st", "nd", "rd", "th", "."].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
        digits.parse::<i8>().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let month = |word: &str| position_of(word, &MONTHS, 3).map(|at| at as i8 + 1);
    let named = |a: &str, b: &str| month(a).zip(day(b)).or_else(|| month(b).zip(day(a)));
    if let [y, m, d] = text.trim().split(['-', '/']).collect::<Vec<_>>()[..]
        && let (Some(year), Some(month), Some(day)) = (year(y), day(m), day(d))
    {
        return Some((Some(year), Some(month), day));
    }
    match text.split([' ', ',']).filter(|word| !matches!(*word, "" | "of")).collect::<Vec<_>>()[..] {
        [d] => Some((None, None, day(d)?)),
        [a, b] if year(b).is_some() => Some((year(b), None, day(a)?)),
        [a, b] => named(a, b).map(|(month, day)| (None, Some(month), day)),
        [a, b, y] => named(a, b).zip(year(y)).map(|((month, day), year)| (Some(year), Some(month), day)),
        _ => None,
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.year, MONTHS.get((self.month as usize).wrapping_sub(1))) {
            (None, Some(month)) => write!(f, "{} {}", &month[..3], self.day),
            (year, _) => write!(f, "{}-{:02}-{:02}", year.unwrap_or_default(), self.month, self.day),
        }
    }
}

impl fmt::Display for Dates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last { self.first.fmt(f) } else { write!(f, "{} to {}", self.first, self.last) }
    }
}
