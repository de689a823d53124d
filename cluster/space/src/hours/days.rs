//! Days of the week as people write them: `mon-fri`, `Sat & Sun`, `Friday to Monday`, `weekdays`, `daily`.

use std::ops::RangeInclusive;

use super::{Hours, Span, position_of, with_plain_ranges};

pub(super) const DAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A bit for each day, the lowest for Monday.
pub(crate) type Days = u8;
const EVERY_DAY: Days = 0b111_1111;

pub(crate) fn parse_days(text: &str) -> Option<Days> {
    let text = with_plain_ranges(text).replace("every day", "daily").replace(" -", "-").replace("- ", "-");
    let day = |word: &str| position_of(word, &DAYS, 2).or_else(|| position_of(word.strip_suffix('s')?, &DAYS, 3));
    let part = |part: &str| match part {
        "daily" | "everyday" => Some(EVERY_DAY),
        "weekdays" | "weekday" => Some(0b001_1111),
        "weekends" | "weekend" => Some(0b110_0000),
        _ => {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last) = (day(first)?, day(last)?);
            Some((0..=(last + 7 - first) % 7).fold(0, |days: Days, step| days | (1 << ((first + step) % 7))))
        }
    };
    let mut parts = text.split([',', '&', '/', '+', ' ']).filter(|part| !matches!(*part, "" | "and"));
    parts.try_fold(0, |days, text| Some(days | part(text)?)).filter(|&days| days != 0)
}

/// Splits a week in one text, as in `Mon-Fri 8-12, 14-18; Sat 9-13`, into days and their hours.
///
/// Hours with no days before them are every day's.
pub(crate) fn split_week(text: &str) -> Vec<(Days, String)> {
    let mut rules: Vec<(String, String)> = Vec::new();
    let spaced = text.replace([';', '|', '\n'], " ; ").replace(',', ", ");
    for word in spaced.split_whitespace() {
        let first = word.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let is_day = parse_days(first).is_some() || first.eq_ignore_ascii_case("every");
        if rules.last().is_none_or(|(_, hours)| is_day && !hours.is_empty()) {
            rules.push(Default::default());
        }
        let Some((days, hours)) = rules.last_mut() else { continue };
        let starts_hours = word.contains(char::is_numeric)
            || ["closed", "off", "all", "open", "noon", "midday", "midnight"].contains(&&*first.to_lowercase());
        let side = if starts_hours || !hours.is_empty() { hours } else { days };
        side.extend([word, " "]);
    }
    let rule = |(days, hours): (String, String)| {
        let hours = hours.trim_end_matches([' ', ',', ';', '.']);
        match days.trim_matches([' ', ':', ';']) {
            "" => (EVERY_DAY, hours.to_owned()),
            // What is not a day is left among the hours, to be refused there.
            named => match parse_days(named).filter(|_| !hours.is_empty()) {
                Some(days) => (days, hours.to_owned()),
                None => (EVERY_DAY, format!("{days}{hours}").trim().to_owned()),
            },
        }
    };
    rules.into_iter().map(rule).collect()
}

impl Hours {
    /// A day takes the hours of the rule that names it most narrowly, and is closed if none does.
    pub(crate) fn of(rules: &[(Days, Vec<Span>)]) -> Result<Hours, String> {
        let mut hours = Hours::default();
        for (day, spans) in hours.week.iter_mut().enumerate() {
            let mut naming = rules.iter().filter(|(days, _)| days & (1 << day) != 0);
            let Some((fewest, chosen)) = naming.clone().min_by_key(|(days, _)| days.count_ones()) else { continue };
            if naming.any(|(days, other)| other != chosen && (days == fewest || days & fewest != *fewest)) {
                return Err(format!("gives {} two different sets of hours", DAYS[day]));
            }
            spans.clone_from(chosen);
        }
        Ok(hours)
    }
}

/// The runs of days that have the same hours, each with its name, as in `mon-fri`.
pub(crate) fn day_runs(hours: &Hours) -> impl Iterator<Item = (String, &[Span])> {
    let short = |day: usize| DAYS[day][..3].to_lowercase();
    runs(hours).map(move |(days, spans)| match days.into_inner() {
        (first, last) if first == last => (short(first), spans),
        (first, last) => (format!("{}-{}", short(first), short(last)), spans),
    })
}

pub(super) fn runs(hours: &Hours) -> impl Iterator<Item = (RangeInclusive<usize>, &[Span])> {
    hours.week.chunk_by(|a, b| a == b).scan(0, |next, run| {
        *next += run.len();
        Some((*next - run.len()..=*next - 1, run[0].as_slice()))
    })
}
