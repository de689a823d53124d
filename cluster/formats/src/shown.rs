//! A workbook's value as text. Its format counts where that carries meaning, and never takes a digit away.

use calamine::{DataRef, ExcelDateTime};

/// The longest format of a code, such as `00000\-0000`, that is followed.
const MASK_MAX: usize = 32;
/// With fewer places, a format such as `0 "m"` dresses a quantity.
const CODE_DIGITS_MIN: usize = 3;
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

pub(crate) fn text(value: &DataRef, format: &str) -> String {
    match value {
        DataRef::Int(whole) => number(*whole as f64, format),
        DataRef::Float(float) => number(*float, format),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(time) => moment(time, format),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

/// A format's characters, each with whether it is quoted or escaped. What is in brackets is left out.
fn characters(format: &str) -> Vec<(char, bool)> {
    let (mut all, mut rest) = (Vec::new(), format.chars());
    while let Some(next) = rest.next() {
        match next {
            '"' => all.extend(rest.by_ref().take_while(|&it| it != '"').map(|it| (it, true))),
            '\\' => all.extend(rest.next().map(|it| (it, true))),
            '[' => _ = rest.find(|&it| it == ']'),
            plain => all.push((plain.to_ascii_lowercase(), false)),
        }
    }
    all
}

fn number(value: f64, format: &str) -> String {
    const PLACE: (char, bool) = ('0', false);
    let mask = if format.len() <= MASK_MAX { characters(format) } else { Vec::new() };
    if mask.last() == Some(&('%', false)) {
        return format!("{}%", (value * 1e12).round() / 1e10);
    }
    let places = mask.iter().filter(|&&it| it == PLACE).count();
    let is_code =
        places >= CODE_DIGITS_MIN && mask.iter().all(|&(it, is_literal)| is_literal || "0 -()+/".contains(it));
    if !(places == mask.len() || (is_code && value >= 0.0 && value.fract() == 0.0)) {
        return value.to_string();
    }
    let padded = format!("{value:0places$}");
    let (surplus, placed) = padded.split_at(padded.len() - places);
    let mut placed = placed.chars();
    let mut shown: String =
        mask.iter().filter_map(|&it| if it == PLACE { placed.next() } else { Some(it.0) }).collect();
    shown.insert_str(mask.iter().take_while(|&&it| it != PLACE).map(|it| it.0.len_utf8()).sum(), surplus);
    shown
}

/// `2027-01-31`, `09:30`, or both; or `Jan 31`, if that was typed, to which a spreadsheet adds a year that it hides.
fn moment(time: &ExcelDateTime, format: &str) -> String {
    /// The year 10000, in the days that a workbook counts.
    const DAYS_MAX: f64 = 2_958_466.0;
    let days = time.as_f64();
    if !(0.0..DAYS_MAX).contains(&days) {
        return days.to_string();
    }
    let clock = |days: f64| match (days * 86_400.0).round() as u64 {
        seconds if seconds % 60 == 0 => format!("{:02}:{:02}", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    };
    // A closing time of 24:00 is stored as one whole day.
    if time.is_duration() || days <= 1.0 {
        return clock(days);
    }
    let (year, month, day, ..) = time.to_ymd_hms_milli();
    let parts = if format.len() <= MASK_MAX { characters(format) } else { Vec::new() };
    let shows = |part| parts.contains(&(part, false));
    let date = match MONTHS.get(usize::from(month).wrapping_sub(1)) {
        Some(month) if shows('d') && shows('m') && !shows('y') && !shows('e') => format!("{month} {day}"),
        _ => format!("{year:04}-{month:02}-{day:02}"),
    };
    if days.fract() == 0.0 { date } else { format!("{date} {}", clock(days.fract())) }
}
