//! A shapefile's attributes, in dBase's format.
//!
//! The `dbase` crate passes over deleted rows, which would give each later shape another's name, and rounds long codes.

use encoding_rs::{Encoding, UTF_8};
use serde_json::{Number, Value};

const FIELD_BYTES: usize = 32;
const END_OF_FIELDS: u8 = 0x0d;
const DELETED: u8 = b'*';
const CELLS_MAX: usize = 5_000_000;
const DAMAGED: &str = "its .dbf is damaged or cut off; export it again";

/// A shape's attributes, or none if it has been deleted.
pub(crate) type Row = Option<Vec<(String, Value)>>;

struct Field<'a> {
    name: &'a [u8],
    kind: u8,
    width: usize,
}

/// Reads every row. `cpg` is the file that names the encoding.
pub(crate) fn read(bytes: &[u8], cpg: Option<&[u8]>, warnings: &mut Vec<String>) -> Result<Vec<Row>, String> {
    let head: &[u8; 32] = bytes.first_chunk().ok_or(DAMAGED)?;
    let count = u32::from_le_bytes([head[4], head[5], head[6], head[7]]) as usize;
    let [start, width] = [8, 10].map(|at| usize::from(u16::from_le_bytes([head[at], head[at + 1]])));
    let described = bytes.get(head.len()..start).ok_or(DAMAGED)?.chunks_exact(FIELD_BYTES);
    let field = |it| -> Field<'_> {
        let it: &[u8] = it;
        Field { name: until_nul(&it[..11]), kind: it[11], width: it[16].into() }
    };
    let fields: Vec<_> = described.take_while(|it| it[0] != END_OF_FIELDS).map(field).collect();
    let body = count.checked_mul(width).and_then(|size| bytes[start..].get(..size)).ok_or(DAMAGED)?;
    if fields.iter().map(|it| it.width).sum::<usize>() >= width {
        return Err(DAMAGED.into());
    }
    if count.saturating_mul(fields.len().max(1)) > CELLS_MAX {
        return Err(format!("its .dbf has over {CELLS_MAX} cells; export fewer rows or columns"));
    }
    let texts = || fields.iter().map(|it| it.name).chain(cells(&fields, body, width).map(|(_, cell)| cell));
    let encoding = match cpg.and_then(named_encoding) {
        Some(named) if texts().all(|text| decode(named, text).is_some()) => named,
        _ if texts().all(|text| decode(UTF_8, text).is_some()) => UTF_8,
        _ => {
            let guessed = crate::guess_encoding(texts());
            warnings.push(format!(
                "no .cpg file names a known encoding that fits its .dbf, so it is read as {}; \
                 if names come out wrong, export it as UTF-8",
                guessed.name()
            ));
            guessed
        }
    };
    let text = |bytes| decode(encoding, bytes).unwrap_or_else(|| encoding.decode_without_bom_handling(bytes).0.into());
    let names: Vec<String> = fields.iter().map(|field| text(field.name)).collect();
    let row = |row| {
        let values = cells(&fields, row, width).map(|(field, cell)| value(field.kind, text(cell)));
        (row[0] != DELETED).then(|| names.iter().cloned().zip(values).collect())
    };
    Ok(body.chunks_exact(width).map(row).collect())
}

/// The cells of whole rows, without their padding. Those of binary kinds, which no shapefile should have, are empty.
fn cells<'a>(fields: &'a [Field], rows: &'a [u8], width: usize) -> impl Iterator<Item = (&'a Field<'a>, &'a [u8])> {
    rows.chunks_exact(width).flat_map(move |row| {
        fields.iter().scan(&row[1..], |rest, field| {
            let cell = rest.split_off(..field.width)?;
            Some((field, if b"CNFLD".contains(&field.kind) { until_nul(cell).trim_ascii() } else { &[] }))
        })
    })
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// A `.cpg` holds a name such as `UTF-8`, or a code page such as `1252` or `ANSI 1252`.
fn named_encoding(cpg: &[u8]) -> Option<&'static Encoding> {
    let label = UTF_8.decode(cpg).0;
    let number = label.trim().trim_start_matches(|c: char| !c.is_ascii_digit());
    let by_number = || match number.strip_prefix("8859") {
        Some(part) => Encoding::for_label(format!("iso-8859-{}", part.trim_start_matches(['-', '_'])).as_bytes()),
        None => codepage::to_encoding(number.parse().ok()?),
    };
    Encoding::for_label_no_replacement(label.as_bytes()).or_else(by_number).map(Encoding::output_encoding)
}

/// A field's width often cuts its last letter in two, and that half is dropped.
fn decode(encoding: &'static Encoding, bytes: &[u8]) -> Option<String> {
    match std::str::from_utf8(bytes) {
        Err(cut) if encoding == UTF_8 && cut.error_len().is_none() && !bytes[..cut.valid_up_to()].is_ascii() => {
            decode(encoding, &bytes[..cut.valid_up_to()])
        }
        _ => encoding.decode_without_bom_handling_and_without_replacement(bytes).map(String::from),
    }
}

fn value(kind: u8, text: String) -> Value {
    match (kind, text.as_bytes()) {
        (_, []) | (b'N' | b'F', [b'*', ..]) | (b'L', b"?") | (b'D', b"00000000") => Value::Null,
        (b'L', [first, ..]) => b"TtYy1".contains(first).into(),
        (b'D', digits) if digits.len() == 8 && digits.iter().all(u8::is_ascii_digit) => {
            format!("{}-{}-{}", &text[..4], &text[4..6], &text[6..]).into()
        }
        (b'N' | b'F', _) => {
            let whole = text.parse().ok().and_then(Number::from_i128);
            let fraction = || text.parse().ok().filter(|_| text.contains(['.', 'e', 'E'])).and_then(Number::from_f64);
            whole.or_else(fraction).map_or_else(|| text.clone().into(), Value::Number)
        }
        _ => text.into(),
    }
}
