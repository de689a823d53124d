//! A Word file's text, as it would read with every tracked change accepted.
//!
//! Text boxes and notes follow the paragraph that they belong to. Comments, hidden text, and the pages' headers and
//! footers are left out.

mod settings;
mod styles;

use std::collections::HashMap;
use std::mem::take;

use wardroom_space::DOCUMENT_MAX_BYTES;

use self::styles::Styles;
use wardroom_formats::{Archive, Element, damaged};

use self::settings::Settings;
use crate::markdown::Markdown;

/// What holds no text, or text that is not the document's: deletions, fields' codes, a second copy for older programs.
const LEFT_OUT: [&str; 8] = ["del", "moveFrom", "instrText", "Fallback", "pPr", "rPr", "sdtPr", "rt"];
const SPAN_MAX: usize = 64;

pub(crate) fn read(bytes: &[u8], warnings: &mut Vec<String>) -> Result<String, String> {
    let mut package = Archive::open(bytes)?;
    let links = package.element("_rels/.rels")?;
    let main = links.children.iter().find(|it| it.attribute("Type").is_some_and(|it| it.ends_with("/officeDocument")));
    let main = main.and_then(|it| it.attribute("Target")).unwrap_or("word/document.xml").trim_start_matches('/');
    let document = package.element(main)?;
    match &*document.name {
        "document" => {}
        "workbook" => return Err("it is an Excel workbook; save each sheet as CSV".into()),
        "presentation" => return Err("it is a PowerPoint file; save it as PDF".into()),
        _ if package.has("mimetype") => return Err("it is OpenDocument or EPUB; save it as .docx, PDF or CSV".into()),
        _ if package.has("[Content_Types].xml") => return Err(damaged("its main part is missing")),
        _ => return Err("it is a zip archive; unpack it first".into()),
    }
    let [styles, numbering, footnotes, endnotes] =
        ["styles", "numbering", "footnotes", "endnotes"].map(|name| package.element(&format!("word/{name}.xml")));
    let (styles, numbering, notes) = (styles?, numbering?, [footnotes?, endnotes?]);
    let notes = notes.iter().flat_map(|part| &part.children);
    let mut writer = Writer {
        out: Markdown::default(),
        styles: Styles::new(&styles, &numbering),
        notes: notes.filter_map(|note| Some(((&*note.name, note.attribute("id")?), note))).collect(),
        notes_cited: 0,
        asides: Vec::new(),
        has_pictures: false,
        has_inserts: false,
    };
    writer.blocks(&document);
    if writer.has_inserts {
        warnings.push("it embeds other files, whose text is left out".into());
    }
    match writer.out.finish()? {
        text if text.is_empty() && writer.has_inserts => {
            Err("it has no text but that of files embedded in it; open it in Word and save a new copy".into())
        }
        text if text.is_empty() && writer.has_pictures => {
            Err("it has no text, only pictures; if it is a scan, run it through OCR first".into())
        }
        text => Ok(text),
    }
}

/// What is written after the paragraph or table that refers to it.
enum Aside<'a> {
    TextBox(&'a Element),
    Note(usize, &'a Element),
}

struct Writer<'a> {
    out: Markdown,
    styles: Styles<'a>,
    /// The notes that have not been cited yet, by kind and id.
    notes: HashMap<(&'a str, &'a str), &'a Element>,
    notes_cited: usize,
    asides: Vec<Aside<'a>>,
    has_pictures: bool,
    has_inserts: bool,
}

impl<'a> Writer<'a> {
    fn blocks(&mut self, parent: &'a Element) {
        for child in &parent.children {
            match &*child.name {
                "p" => self.paragraph(child),
                "tbl" => self.table(child),
                "altChunk" => self.has_inserts = true,
                name if LEFT_OUT.contains(&name) => {}
                _ => self.blocks(child),
            }
            for aside in take(&mut self.asides) {
                match aside {
                    Aside::TextBox(content) => self.blocks(content),
                    Aside::Note(number, note) => {
                        let mut text = format!("[^{number}]: ");
                        self.words(note, &mut text);
                        self.out.paragraph(&text);
                    }
                }
            }
        }
    }

    fn marker(&mut self, paragraph: &'a Element) -> Option<(usize, String)> {
        // A paragraph that was deleted takes no number.
        let is_gone = ["del", "moveFrom"].iter().any(|mark| paragraph.at(&["pPr", "rPr", mark]).is_some());
        if is_gone { None } else { self.styles.marker(paragraph) }
    }

    fn paragraph(&mut self, paragraph: &'a Element) {
        let mut text = String::new();
        self.words(paragraph, &mut text);
        match (self.styles.heading_level(paragraph), self.marker(paragraph)) {
            _ if text.trim().is_empty() => {}
            (Some(level), Some((_, number))) if number != "-" => self.out.heading(level, &format!("{number} {text}")),
            (Some(level), _) => self.out.heading(level, &text),
            (None, Some((depth, marker))) => self.out.item(depth, &marker, &text),
            (None, None) => self.out.paragraph(&text),
        }
    }

    fn words(&mut self, parent: &'a Element, text: &mut String) {
        for child in &parent.children {
            match &*child.name {
                "t" => text.push_str(&child.text),
                "tab" | "ptab" => text.push(' '),
                "br" | "cr" => text.push('\n'),
                "noBreakHyphen" => text.push('-'),
                "txbxContent" => self.asides.push(Aside::TextBox(child)),
                "blip" | "imagedata" => self.has_pictures = true,
                "OLEObject" | "altChunk" => self.has_inserts = true,
                kind @ ("footnoteReference" | "endnoteReference") => {
                    let key = (kind.trim_end_matches("Reference"), child.attribute("id").unwrap_or_default());
                    if let Some(note) = self.notes.remove(&key) {
                        self.notes_cited += 1;
                        text.push_str(&format!("[^{}]", self.notes_cited));
                        self.asides.push(Aside::Note(self.notes_cited, note));
                    }
                }
                "r" if child.is_on(&["rPr", "vanish"]) => {}
                // A raised or struck figure would otherwise pass for part of the one beside it.
                "r" if child.is_on(&["rPr", "strike"]) || child.is_on(&["rPr", "dstrike"]) => {
                    self.marked(child, text, ["~~", "~~"]);
                }
                "r" if child.value(&["rPr", "vertAlign"]) == Some("superscript") => self.marked(child, text, ["^", ""]),
                "p" => {
                    text.extend(self.marker(child).map(|(_, marker)| marker + " "));
                    self.words(child, text);
                    text.push(' ');
                }
                name if LEFT_OUT.contains(&name) => {}
                _ => self.words(child, text),
            }
        }
    }

    fn marked(&mut self, run: &'a Element, text: &mut String, [before, after]: [&str; 2]) {
        let mut inner = String::new();
        self.words(run, &mut inner);
        let is_plain = inner.trim().is_empty() || inner.starts_with("[^");
        text.extend(if is_plain { ["", &*inner, ""] } else { [before, &*inner, after] });
    }

    fn table(&mut self, table: &'a Element) {
        let mut rows = within(table, "tr");
        rows.retain(|row| row.at(&["trPr", "del"]).is_none());
        // A table of one column is a frame round ordinary paragraphs.
        if rows.iter().all(|row| within(row, "tc").len() < 2) {
            return rows.into_iter().for_each(|row| self.blocks(row));
        }
        let marked = rows.iter().take_while(|row| row.is_on(&["trPr", "tblHeader"])).count();
        let is_set_off = match rows[..] {
            // A table of two columns is as often a list of names and values, whatever its style.
            [first, ..] if self.styles.sets_off_first_row(table) && within(first, "tc").len() > 2 => true,
            [first, second, ..] => is_bold(first) && !is_bold(second),
            _ => false,
        };
        let header_rows = marked.max(usize::from(is_set_off && within(rows[0], "tc").len() > 1));
        let (mut texts, mut bytes) = (Vec::<Vec<String>>::new(), 0);
        for row in rows {
            let mut cells = vec![String::new(); row.number(&["trPr", "gridBefore"]).unwrap_or(0).min(SPAN_MAX)];
            for cell in within(row, "tc") {
                let mut text = String::new();
                self.words(cell, &mut text);
                if cell.at(&["tcPr", "vMerge"]).is_some_and(|merge| merge.attribute("val") != Some("restart")) {
                    text.insert_str(0, texts.last().and_then(|above| above.get(cells.len())).map_or("", |it| it));
                }
                let end = cells.len() + cell.number(&["tcPr", "gridSpan"]).unwrap_or(1).clamp(1, SPAN_MAX);
                // What starts a row and spans it is a heading or a label, and not a value of each column.
                let is_repeated = texts.len() < header_rows || (header_rows > 0 && !cells.is_empty());
                let beside = if is_repeated { text.clone() } else { String::new() };
                bytes += text.len() + (beside.len() + 1) * (end - cells.len());
                if bytes > 2 * DOCUMENT_MAX_BYTES {
                    return self.out.overflow();
                }
                cells.push(text);
                cells.resize(end, beside);
            }
            texts.push(cells);
        }
        self.out.table(&texts, header_rows);
    }
}

/// The elements of a name, through any wrappers but not inside each other.
fn within<'a>(parent: &'a Element, name: &str) -> Vec<&'a Element> {
    parent.children.iter().flat_map(|it| if it.name == name { vec![it] } else { within(it, name) }).collect()
}

fn is_bold(row: &Element) -> bool {
    let mut runs = within(row, "r");
    runs.retain(|run| run.all("t").any(|it| !it.text.trim().is_empty()));
    !runs.is_empty() && runs.iter().all(|run| run.is_on(&["rPr", "b"]))
}
