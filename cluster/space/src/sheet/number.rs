//! Numbers as people write them: `-74,01`, `1.234,5`, `1 234.5`.

use serde_json::Number;

/// A number in the form that Rust reads.
struct Written {
    plain: String,
    decimal_mark: Option<char>,
    /// Whether that mark could as well set off thousands, as in `1,234`.
    is_ambiguous: bool,
    is_grouped: bool,
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn parse(cell: &str) -> Option<Written> {
    // A spreadsheet shows text that looks like a number with an apostrophe.
    let text = super::trim(cell).trim_start_matches('\'');
    let (sign, text) = match text.strip_prefix(['-', '−', '–']) {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (digits, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
    let last_mark = digits.chars().rfind(|c| matches!(c, '.' | ','));
    let decimal_mark = last_mark.filter(|&mark| digits.matches(mark).count() == 1);
    let (whole, decimals) = decimal_mark.and_then(|mark| digits.split_once(mark)).unwrap_or((digits, ""));
    let groups: Vec<_> = whole.split(['.', ',', ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let could_lead = (1..=3).contains(&groups[0].len()) && !groups[0].starts_with('0');
    let is_grouped = groups.len() > 1;
    let is_sound = groups.iter().all(|group| is_digits(group))
        && is_digits(decimals)
        && (!is_grouped || (could_lead && groups[1..].iter().all(|group| group.len() == 3)));
    let point = if decimals.is_empty() { "" } else { "." };
    let plain = is_sound.then(|| format!("{sign}{}{point}{decimals}{exponent}", groups.concat()))?;
    plain.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let is_ambiguous = could_lead && !is_grouped && decimals.len() == 3 && exponent.is_empty();
    Some(Written { plain, decimal_mark: decimal_mark.filter(|_| !decimals.is_empty()), is_ambiguous, is_grouped })
}

/// A longitude or a latitude. Those have no thousands, so a point and a comma both start the decimals.
pub fn degrees(cell: &str) -> Result<f64, String> {
    let written = parse(cell.trim_end().trim_end_matches('°')).filter(|written| !written.is_grouped);
    let number = written.and_then(|written| written.plain.parse().ok());
    number.ok_or_else(|| format!("`{}` is not a number of degrees, such as -74.01", cell.trim()))
}

/// What a spreadsheet has done to a cell, if it has lost what was entered. It follows the cell in a sentence.
pub fn damage(cell: &str) -> Option<&'static str> {
    const ERRORS: [&str; 8] = ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!"];
    if is_rounded(cell) {
        Some("looks like a long number that a spreadsheet has rounded; format the column as text, and enter it again")
    } else {
        (ERRORS.contains(&cell) || (cell.len() >= 4 && cell.bytes().all(|byte| byte == b'#')))
            .then_some("is a spreadsheet's sign of an error; mend the cell")
    }
}

/// Whether a code is as in `1.2E+11`. `12E3` is a good code, so it takes a sign or a decimal mark.
fn is_rounded(code: &str) -> bool {
    let Some((digits, exponent)) = code.split_once(['e', 'E']) else { return false };
    let is_digits = |text: &str| !text.is_empty() && is_digits(text);
    let (whole, decimals) = digits.split_once(['.', ',']).map_or((digits, None), |(a, b)| (a, Some(b)));
    let unsigned = exponent.strip_prefix('+');
    whole.len() == 1
        && is_digits(whole)
        && decimals.is_none_or(is_digits)
        && is_digits(unsigned.unwrap_or(exponent))
        && (decimals.is_some() || unsigned.is_some())
}

pub(super) fn quantity(cell: &str, file_mark: Option<char>) -> Result<Number, String> {
    let cell = cell.trim();
    let Written { plain, decimal_mark, is_ambiguous, .. } = parse(cell).ok_or(format!("`{cell}` is not a number"))?;
    if is_ambiguous && decimal_mark != file_mark {
        let whole = plain.replace('.', "");
        return Err(format!("`{cell}` could be {whole} or have decimals; write {whole} or {cell}0"));
    }
    let number = match is_digits(plain.trim_start_matches('-')) {
        true => plain.parse().ok().and_then(Number::from_i128),
        false => plain.parse().ok().and_then(Number::from_f64),
    };
    number.ok_or_else(|| format!("`{cell}` is too large to be kept exactly"))
}

/// The decimal mark that a file's unambiguous numbers agree on, or with none of those, the one that suits its separator.
pub(super) fn decimal_mark<'a>(cells: impl Iterator<Item = &'a String>, separator: Option<u8>) -> Option<char> {
    /// Longer cells are prose, and not worth parsing.
    const NUMBER_BYTES_MAX: usize = 40;
    let numbers = cells.filter(|cell| cell.len() <= NUMBER_BYTES_MAX).filter_map(|cell| parse(cell));
    let mut marks = numbers.filter(|written| !written.is_ambiguous).filter_map(|written| written.decimal_mark);
    match (marks.next(), separator) {
        (Some(first), _) => marks.all(|mark| mark == first).then_some(first),
        (None, Some(b',')) => Some('.'),
        (None, Some(b';')) => Some(','),
        (None, _) => None,
    }
}
