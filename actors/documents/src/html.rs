//! A web page's text, without its scripts, its navigation and its controls.
//!
//! Only what the markup itself marks as such is left out. A footer stays, as that is where a shop puts its hours, and
//! so does hidden text, as that is where a list of questions keeps its answers.

use std::mem::take;

use scraper::{ElementRef, Html};

use crate::markdown::{Markdown, is_unspaced, one_line};

const LEFT_OUT: [&str; 11] =
    ["head", "title", "script", "style", "noscript", "template", "nav", "svg", "iframe", "select", "datalist"];
const ROLES_LEFT_OUT: [&str; 4] = ["navigation", "search", "menu", "menubar"];
const NAMES_LEFT_OUT: [&str; 7] =
    ["navbar", "navheader", "navfooter", "breadcrumb", "breadcrumbs", "headerlink", "skip-link"];
const BLOCKS: &str = "address article aside blockquote button caption center dd details div dl dt fieldset figcaption \
                      figure footer form header hr legend main p section summary td th tr";
/// Below this depth, text is kept without its structure.
const DEPTH_MAX: usize = 400;
const SPAN_MAX: usize = 64;

pub(crate) fn read(source: &str) -> Result<String, String> {
    let page = Html::parse_document(source);
    let mut writer = Writer::default();
    writer.children(page.root_element());
    writer.end_block();
    let text = writer.out.finish()?;
    let title = page.root_element().descendent_elements().find(|it| name(*it) == "title");
    let mut heading = Markdown::default();
    if let Some(title) = title.filter(|_| !writer.has_heading && !text.is_empty()) {
        heading.heading(1, &title.text().collect::<String>());
    }
    let heading = heading.finish()?;
    Ok(if heading.is_empty() { text } else { format!("{heading}\n{text}") })
}

fn name(element: ElementRef<'_>) -> &str {
    element.value().name()
}

fn heading_level(element: ElementRef) -> Option<usize> {
    name(element).strip_prefix('h')?.parse().ok()
}

fn is_left_out(element: ElementRef) -> bool {
    let is_anchor_mark = || name(element) == "a" && matches!(element.text().collect::<String>().trim(), "¶" | "#");
    LEFT_OUT.contains(&name(element))
        || matches!(name(element), "rt" | "rp" | "del")
        || element.attr("role").is_some_and(|role| ROLES_LEFT_OUT.contains(&role))
        || element.value().classes().chain(element.value().id()).any(|it| NAMES_LEFT_OUT.contains(&it))
        || is_anchor_mark()
}

#[derive(Default)]
struct Writer {
    out: Markdown,
    /// The block that is being gathered.
    text: String,
    /// The next number of each open list, if it is numbered.
    lists: Vec<Option<i64>>,
    /// The marker of an item that has had no text yet.
    marker: Option<String>,
    /// Whether blocks run together, as in a heading or a cell.
    is_flat: bool,
    has_heading: bool,
    depth: usize,
}

impl Writer {
    fn end_block(&mut self) {
        if self.is_flat {
            return self.text.push(' ');
        }
        let text = take(&mut self.text);
        match self.marker.take_if(|_| !text.trim().is_empty()) {
            Some(marker) => self.out.item(self.lists.len().saturating_sub(1), &marker, &text),
            None => self.out.paragraph(&text),
        }
    }

    fn words(&mut self, text: &str) {
        for (index, line) in text.split('\n').enumerate() {
            let is_wrapped = self.text.ends_with(is_unspaced) && line.trim_start().starts_with(is_unspaced);
            self.text.extend(match index {
                0 => ["", line],
                _ => [if is_wrapped { "" } else { " " }, line.trim_start()],
            });
        }
    }

    fn children(&mut self, parent: ElementRef) {
        if self.depth == DEPTH_MAX {
            return parent.text().for_each(|text| self.words(text));
        }
        self.depth += 1;
        for child in parent.children() {
            if let Some(text) = child.value().as_text() {
                self.words(text);
            } else if let Some(element) = ElementRef::wrap(child).filter(|it| !is_left_out(*it)) {
                self.element(element);
            }
        }
        self.depth -= 1;
    }

    fn block(&mut self, element: ElementRef) {
        self.end_block();
        self.children(element);
        self.end_block();
    }

    fn flat(&self, element: ElementRef) -> String {
        let mut inner = Writer { is_flat: true, depth: self.depth, ..Writer::default() };
        inner.children(element);
        one_line(&inner.text)
    }

    fn element(&mut self, element: ElementRef) {
        if let Some(level) = heading_level(element).filter(|_| !self.is_flat) {
            self.end_block();
            self.has_heading = true;
            let text = self.flat(element);
            return self.out.heading(level, &text);
        }
        match name(element) {
            "br" => self.text.push('\n'),
            "img" => self.text.extend(element.attr("alt").into_iter().flat_map(|alt| [" ", alt, " "])),
            // A raised or struck figure would otherwise pass for part of the one beside it.
            "sup" => self.text += &format!("^{}", self.flat(element)),
            "s" | "strike" => self.text += &format!("~~{}~~", self.flat(element)),
            "ul" | "ol" | "menu" => {
                self.end_block();
                let start = element.attr("start").and_then(|start| start.parse().ok()).unwrap_or(1);
                self.lists.push((name(element) == "ol").then_some(start));
                self.block(element);
                self.lists.pop();
            }
            "li" => {
                self.end_block();
                let number = self.lists.last_mut().and_then(Option::as_mut).map(|next| {
                    let number = element.attr("value").and_then(|value| value.parse().ok()).unwrap_or(*next);
                    *next = number.saturating_add(1);
                    number
                });
                self.marker = Some(number.map_or("-".into(), |number| format!("{number}.")));
                self.block(element);
                self.marker = None;
            }
            "pre" if !self.is_flat => {
                self.end_block();
                let pieces = element.descendants().filter_map(|node| match node.value().as_element() {
                    Some(inner) => (inner.name() == "br").then_some("\n"),
                    None => node.value().as_text().map(|text| &**text),
                });
                self.out.code(&pieces.collect::<String>());
            }
            "table" if !self.is_flat && !is_layout(element) => self.table(element),
            "table" | "pre" => self.block(element),
            name if BLOCKS.split(' ').any(|it| it == name) || heading_level(element).is_some() => self.block(element),
            _ => self.children(element),
        }
    }

    fn table(&mut self, table: ElementRef) {
        self.end_block();
        table.child_elements().filter(|it| name(*it) == "caption").for_each(|caption| self.block(caption));
        let mut rows: Vec<Vec<String>> = Vec::new();
        // For each column, how many more rows the cell above reaches into.
        let mut reach: Vec<usize> = Vec::new();
        let (mut header_rows, mut bytes) = (0, 0);
        for row in rows_of(table) {
            let mut cells = row.child_elements().filter(|it| matches!(name(*it), "td" | "th")).peekable();
            let is_header = header_rows == rows.len() && is_header(row);
            let mut texts: Vec<String> = Vec::new();
            while cells.peek().is_some() || reach.iter().skip(texts.len()).any(|rows| *rows > 0) {
                if let Some(left) = reach.get_mut(texts.len()).filter(|left| **left > 0) {
                    *left -= 1;
                    texts.push(rows.last().and_then(|above| above.get(texts.len())).cloned().unwrap_or_default());
                    continue;
                }
                let cell = cells.next();
                let span = |key| cell.and_then(|it| it.attr(key)?.parse().ok()).unwrap_or(1_usize).max(1);
                let (start, end) = (texts.len(), texts.len() + span("colspan").min(SPAN_MAX));
                texts.push(cell.map(|cell| self.flat(cell)).unwrap_or_default());
                // What starts a row and spans it is a heading or a label, and not a value of each column.
                texts.resize(
                    end,
                    if is_header || (header_rows > 0 && start > 0) { texts[start].clone() } else { String::new() },
                );
                reach.resize(reach.len().max(end), 0);
                reach[start..end].fill(span("rowspan") - 1);
            }
            header_rows += usize::from(is_header);
            bytes += texts.iter().map(|text| text.len() + 1).sum::<usize>();
            rows.push(texts);
            if bytes > 2 * wardroom_space::DOCUMENT_MAX_BYTES {
                return self.out.overflow();
            }
        }
        self.out.table(&rows, header_rows);
    }
}

fn rows_of(table: ElementRef<'_>) -> impl Iterator<Item = ElementRef<'_>> {
    table.child_elements().flat_map(|part| part.child_elements()).filter(|it| name(*it) == "tr" && !is_left_out(*it))
}

fn is_header(row: ElementRef) -> bool {
    // The corner above the rows' own names is often an empty `td`.
    let is_name = |cell: ElementRef| name(cell) == "th" || cell.text().all(|text| text.trim().is_empty());
    row.parent().and_then(ElementRef::wrap).is_some_and(|part| name(part) == "thead")
        || (row.child_elements().all(is_name) && row.child_elements().any(|cell| name(cell) == "th"))
}

/// Whether a table only arranges the page.
fn is_layout(table: ElementRef) -> bool {
    let mut inside = table.descendent_elements().skip(1);
    let has_header = rows_of(table).next().is_some_and(is_header);
    table.attr("role") == Some("presentation")
        || rows_of(table).all(|row| row.child_elements().nth(1).is_none())
        || (!has_header && inside.any(|it| name(it) == "table" || heading_level(it).is_some()))
}
