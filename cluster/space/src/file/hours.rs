//! Reads `hours` and `holidays`.
//!
//! A value that a row leaves empty counts as not written. So a row with no hours at all takes those of the level above.

use super::Reader;
use super::fields::Field;
use super::problems::quote;
use crate::hours::{Days, Span, parse_dates, parse_days, parse_spans, split_week};
use crate::modules::Module as _;
use crate::modules::calendar::Calendar;
use crate::{Holiday, Hours, Network, Settings};

const USUAL: &str = "usual";

pub(crate) fn read_hours(field: &Field) -> Option<Hours> {
    let mut rules: Vec<(Days, Vec<Span>)> = Vec::new();
    if field.node.entries().is_some() {
        let entries = field.entries().filter(|entries| !entries.is_empty());
        for entry in entries.or_else(|| field.refuse("names no day; write `closed`, or remove the key"))? {
            match parse_days(entry.key) {
                Some(days) => rules.extend(read_text(&entry).and_then(|text| Some((days, spans(&entry, &text)?)))),
                None if entry.key == "holidays" => _ = entry.refuse::<()>("goes beside `hours`, not under it"),
                None => _ = entry.refuse::<()>("is not a day; write mon, mon-fri, `sat, sun`, weekdays or daily"),
            }
        }
    } else {
        for (days, text) in split_week(&read_text(field).filter(|text| text != "-")?) {
            rules.push((days, spans(field, &text)?));
        }
    }
    if rules.is_empty() {
        return None;
    }
    Hours::of(&rules).map_or_else(|fault| field.refuse(format_args!("{fault}{}", field.whose())), Some)
}

/// Reads dates with their hours, or a list of dates that are closed.
pub(super) fn read_holidays(field: &Field) -> Option<Vec<Holiday>> {
    let mut written: Vec<(Field, String, Option<Vec<Span>>)> = Vec::new();
    if field.node.entries().is_some() {
        for entry in field.entries()? {
            let Some(text) = read_text(&entry) else { continue };
            let hours = if text.eq_ignore_ascii_case(USUAL) { Some(None) } else { spans(&entry, &text).map(Some) };
            written.extend(hours.map(|hours| (Field { line: entry.line, ..field.clone() }, entry.key.into(), hours)));
        }
    } else {
        let text = read_text(field).unwrap_or_default();
        let dates = text.split([',', ';', '\n']).map(str::trim).filter(|dates| !matches!(*dates, "" | "-"));
        written.extend(dates.map(|dates| (field.clone(), dates.into(), Some(Vec::new()))));
    }
    let mut holidays: Vec<Holiday> = Vec::new();
    for (at, text, spans) in written {
        let fault = match parse_dates(&text) {
            Ok(dates) if holidays.iter().any(|other| other.dates == dates) => "is given twice".into(),
            Ok(dates) => {
                holidays.push(Holiday { dates, spans });
                continue;
            }
            Err(fault) => fault,
        };
        at.refuse::<()>(format_args!("has {}{}, which {fault}", quote(&text), at.whose()));
    }
    holidays.sort_by_key(|holiday| holiday.dates.precedence());
    Some(holidays)
}

/// A text, or a list of them as one. Only a template may come out blank.
fn read_text(field: &Field) -> Option<String> {
    let one = |field: &Field| {
        let template = field.node.text().filter(|text| field.scope.is_some() && text.contains('{'));
        match template {
            // `{{ opens }}-{{ closes }}` leaves its dash behind when both cells are empty.
            Some(template) => field.label().filter(|text| text != "-" || !template.contains('-')),
            None if field.node.is_null() => field.refuse("has no value; give its hours, or write `closed`"),
            None => field.word(),
        }
    };
    if field.node.list().is_none() {
        return one(field);
    }
    let items = field.items();
    if items.is_empty() && field.key != "holidays" {
        return field.refuse("is an empty list; give hours, or write `closed`");
    }
    Some(items.iter().filter_map(one).collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
}

fn spans(field: &Field, text: &str) -> Option<Vec<Span>> {
    let refuse = |fault| field.refuse(format_args!("has {}{}, which {fault}", quote(text), field.whose()));
    parse_spans(text).map_or_else(refuse, Some)
}

/// Warns of hours that will not work as their author expects.
pub(super) fn review_hours(network: &Network, reader: &Reader) {
    let paths = network.communities.iter().flat_map(|community| {
        community
            .rooms
            .iter()
            .map(move |room| (&community.id, [&room.settings, &community.settings, &network.settings]))
    });
    let in_module = |level: &Settings| level.modules.values().flatten().any(|module| module.has_hours());
    let in_calendar =
        |level: &Settings| level.modules.get(Calendar::NAME).into_iter().flatten().any(|module| module.has_hours());
    let levels = || paths.clone().flat_map(|(_, levels)| levels);
    if levels().all(|level| level.hours.is_none()) {
        let has_holidays = levels().any(|level| !level.holidays.is_empty()) && !levels().any(in_calendar);
        for (key, _) in [("holidays", has_holidays), ("prefer_open", network.prefer_open)].iter().filter(|it| it.1) {
            reader.warn(None, format!("`{key}` has no effect, since no place has `hours`"));
        }
    }
    let mut with_hours = paths.filter(|(_, levels)| levels.iter().any(|it| it.hours.is_some() || in_module(it)));
    if let Some((id, _)) = with_hours.find(|(_, levels)| levels.iter().all(|it| it.timezone.is_none())) {
        reader.warn(None, format!("{}/{id} has hours but no `timezone`, so they are taken as UTC", network.id));
    }
}
