//! Hours as whole sentences, each of which stands alone, because the embedded model answers by quoting one.

use jiff::civil::Date;

use super::days::{DAYS, runs};
use super::diary::{days_from, instant};
use super::spans::{DAY, clock};
use super::{Diary, Opening, Span};

/// The most holidays that are told. They are the nearest.
const HOLIDAYS_MAX: usize = 12;

impl Diary<'_> {
    /// One sentence that says whether the place is open, and until when.
    pub fn tell_now(&self, now_ms: u64) -> String {
        let Opening { is_open, until_ms } = self.opening(now_ms);
        let today = self.zone.to_datetime(instant(now_ms)).date();
        let when = until_ms.map(|ms| {
            let then = self.zone.to_datetime(instant(ms));
            let time = then.strftime("%H:%M");
            match then.date() {
                date if date == today => format!("{time} today"),
                date if today.tomorrow().ok() != Some(date) => format!("{time} on {}", long(date)),
                _ if is_open && (then.hour(), then.minute()) == (0, 0) => "midnight tonight".into(),
                date => format!("{time} tomorrow, {}", long(date)),
            }
        });
        match (is_open, when) {
            (true, Some(when)) => format!("We are open now, until {when}."),
            (true, None) => "We are open now, and do not close.".into(),
            (false, Some(when)) => format!("We are closed now, and next open at {when}."),
            (false, None) => "We are closed now, until further notice.".into(),
        }
    }

    /// The week's hours and then the coming holidays, one sentence a line.
    pub fn tell_week(&self, now_ms: u64) -> String {
        let week = runs(self.hours).map(|(days, spans)| match days.into_inner() {
            (0, 6) => sentence("Every day", spans),
            (first, last) if first == last => sentence(&format!("On {}s", DAYS[first]), spans),
            (first, last) => sentence(&format!("From {} to {}", DAYS[first], DAYS[last]), spans),
        });
        let today = self.zone.to_datetime(instant(now_ms)).date();
        let coming: Vec<_> = days_from(today).take(365).map(|date| (date, self.special(date))).collect();
        let holidays = coming.chunk_by(|a, b| a.1 == b.1).filter_map(|run| {
            let days = match run {
                [(first, _), .., (last, _)] => format!("From {} to {}", long(*first), long(*last)),
                _ => format!("On {}", long(run[0].0)),
            };
            Some(sentence(&format!("{days}, as an exception,"), run[0].1?))
        });
        week.chain(holidays.take(HOLIDAYS_MAX)).collect::<Vec<_>>().join("\n")
    }
}

fn long(date: Date) -> String {
    date.strftime("%A %-d %B %Y").to_string()
}

fn sentence(days: &str, spans: &[Span]) -> String {
    let span = |span: &Span| {
        let day = if span.closes > DAY { " the next day" } else { "" };
        format!("from {} to {}{day}", clock(span.opens), clock(span.closes))
    };
    match spans {
        [] => format!("{days} we are closed."),
        [Span { opens: 0, closes: DAY }] => format!("{days} we are open 24 hours."),
        _ => format!("{days} we are open {}.", spans.iter().map(span).collect::<Vec<_>>().join(" and ")),
    }
}
