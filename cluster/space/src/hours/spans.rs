//! One day's hours as people write them: `08:00-20:00`, `8-12, 14-18`, `9am to 5:30pm`, `22-2`, `24h`, `closed`.
//!
//! What could be read on either clock, such as `9-5`, is refused, since a wrong guess would turn customers away.

use serde::{Deserialize, Serialize};

use super::dates::MONTHS;
use super::{position_of, with_plain_ranges};

const HOUR: u16 = 60;
const NOON: u16 = 12 * HOUR;
pub(super) const DAY: u16 = 24 * HOUR;
/// Few places open before this, so a bare `2-6` more likely means the afternoon.
const DAWN: u16 = 5 * HOUR;
const ALL_DAY: [&str; 9] = ["24h", "24 h", "24hr", "24hrs", "24 hrs", "24 hours", "24/7", "all day", "open 24 hours"];
const FORMS: &str = "write 08:00-20:00, 8-12, 14-18, 9am-5pm, 24h or closed";

/// Minutes from the midnight that starts a day. It may close in the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(super) opens: u16,
    pub(super) closes: u16,
}

/// A time of day, and whether its writing shows which half of the day it is in.
#[derive(Clone, Copy)]
struct Time {
    minute: u16,
    is_certain: bool,
    has_am_or_pm: bool,
}

/// The error follows the text in a sentence.
pub(crate) fn parse_spans(text: &str) -> Result<Vec<Span>, String> {
    let text = with_plain_ranges(text);
    match text.trim_end_matches('.') {
        "closed" | "off" | "-" => return Ok(Vec::new()),
        text if ALL_DAY.contains(&text) => return Ok(vec![Span { opens: 0, closes: DAY }]),
        text if is_date(text) => {
            return Err("looks like hours that a spreadsheet took for a date; write them as in 08:00-20:00".into());
        }
        _ => {}
    }
    let text = text.replace(" and ", ",").replace("- ", "-").replace(" -", "-");
    let mut spans: Vec<Span> = Vec::new();
    for part in text.split([',', ';', '&', '/', '+']).filter(|part| !part.trim().is_empty()) {
        // Spans may also be set apart by a space alone, or stand on lines of their own.
        let is_several = part.matches('-').count() > 1;
        for written in part.split(|c| is_several && c == ' ').filter(|written| !written.is_empty()) {
            let span = parse_span(written)?;
            if spans.last().is_some_and(|last| span.opens < last.closes) {
                return Err("has spans that overlap or are out of order; write them as in 9-12, 14-18".into());
            }
            spans.push(span);
        }
    }
    if spans.is_empty() { Err(format!("is not a day's hours; {FORMS}")) } else { Ok(spans) }
}

/// Whether it is what a spreadsheet makes of `8-20`: `Aug-20`, `8/20/2026`, `20.08.2026` or `2026-08-20`.
fn is_date(text: &str) -> bool {
    let is_of_three = |mark| text.split(mark).count() == 3 && text.split(mark).all(|it| it.parse::<u16>().is_ok());
    ['/', '.', '-'].into_iter().any(is_of_three)
        || text.split(|c: char| !c.is_alphabetic()).any(|word| position_of(word, &MONTHS, 3).is_some())
}

fn parse_span(text: &str) -> Result<Span, String> {
    let times = text.split_once('-').and_then(|(from, to)| parse_time(from).zip(parse_time(to)));
    let Some((from, to)) = times.filter(|(from, _)| from.minute < DAY) else {
        return Err(format!("is not a day's hours; {FORMS}"));
    };
    let (opens, closes) = (from.minute, to.minute);
    if opens == 0 && closes == 0 {
        return Err("could mean all day or not at all; write 24h or closed".into());
    }
    let unclear = |one: [u16; 2], other: [u16; 2]| {
        let [one, other] = [one, other].map(|[opens, closes]| spans_text(&[between(opens, closes)]));
        Err(format!("could be {one} or {other}; write the one that you mean"))
    };
    let could_be_later = |time: Time| !time.is_certain && time.minute < NOON;
    if to.has_am_or_pm && could_be_later(from) {
        let later = opens + NOON;
        return match closes {
            // As in 8-11am and 9-5pm.
            _ if opens < closes && closes <= later => Ok(between(opens, closes)),
            // As in 1-5pm.
            _ if later < closes && opens < DAWN => Ok(between(later, closes)),
            _ => unclear([opens, closes], [later, closes]),
        };
    }
    if !to.is_certain && closes <= opens && opens < closes + NOON && closes < NOON {
        return unclear([opens, closes + NOON], [opens, closes]);
    }
    if could_be_later(from) && could_be_later(to) && opens < DAWN {
        return unclear([opens + NOON, closes + NOON], [opens, closes]);
    }
    if !to.is_certain && closes <= opens && closes >= NOON {
        return unclear([opens, closes - NOON], [opens, closes]);
    }
    Ok(between(opens, closes))
}

fn between(opens: u16, closes: u16) -> Span {
    Span { opens, closes: if closes <= opens { closes + DAY } else { closes } }
}

fn parse_time(text: &str) -> Option<Time> {
    let text = match text.trim() {
        "noon" | "midday" => "12pm".into(),
        "midnight" => "12am".into(),
        text => text.replace("a.m.", "am").replace("p.m.", "pm").replace("a.m", "am").replace("p.m", "pm"),
    };
    let halves = [("am", 0), ("pm", NOON)];
    let half = halves.into_iter().find_map(|(mark, start)| Some((text.strip_suffix(mark)?, start)));
    let digits = half.map_or(text.trim_end_matches('h'), |(digits, _)| digits).trim();
    let (hours, minutes) = match digits.split([':', '.', 'h']).collect::<Vec<_>>()[..] {
        [both] if both.len() == 4 => both.split_at_checked(2)?,
        [hours] => (hours, "00"),
        [hours, minutes] | [hours, minutes, "00"] => (hours, minutes),
        _ => return None,
    };
    let number = |text: &str| text.parse::<u16>().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()));
    let (hour, minute) = (number(hours)?, number(minutes)?);
    if hours.len() > 2 || minutes.len() != 2 || minute >= HOUR || hour * HOUR + minute > DAY {
        return None;
    }
    Some(match half {
        Some(_) if !(1..=12).contains(&hour) => return None,
        Some((_, start)) => Time { minute: start + hour % 12 * HOUR + minute, is_certain: true, has_am_or_pm: true },
        None => {
            // 10:00 has no room for a leading zero, so there it is the minutes that show the 24-hour clock.
            let is_certain = hours.starts_with('0') || hour > 12 || (hours.len() == 2 && digits.len() > 2);
            Time { minute: hour * HOUR + minute, is_certain, has_am_or_pm: false }
        }
    })
}

pub(super) fn clock(minute: u16) -> String {
    let minute = if minute > DAY { minute - DAY } else { minute };
    format!("{:02}:{:02}", minute / HOUR, minute % HOUR)
}

/// The one way in which hours are printed. It reads back as the same spans.
pub(crate) fn spans_text(spans: &[Span]) -> String {
    match spans {
        [] => "closed".into(),
        [Span { opens: 0, closes: DAY }] => "24h".into(),
        _ => spans.iter().map(|it| format!("{}-{}", clock(it.opens), clock(it.closes))).collect::<Vec<_>>().join(", "),
    }
}
