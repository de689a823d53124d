//! What styles and numbering make of a paragraph: a heading, and the number or bullet before it.
//!
//! Word stores no clause's number, only how to count. The numbers are worked out here, since people cite them.

use std::collections::{HashMap, HashSet};

use wardroom_formats::Element;

use super::settings::Settings;

/// Word keeps a built-in style's name in English whatever its id, but other programs translate it.
const HEADINGS: [&str; 12] = [
    "heading",
    "überschrift",
    "titre",
    "título",
    "titolo",
    "kop",
    "rubrik",
    "nagłówek",
    "заголовок",
    "标题",
    "標題",
    "見出し",
];
const LEVELS: usize = 9;
/// Styles can be based on each other in a ring.
const CHAIN_MAX: usize = 16;

pub(super) struct Styles<'a> {
    styles: HashMap<&'a str, &'a Element>,
    lists: HashMap<&'a str, &'a Element>,
    schemes: HashMap<&'a str, &'a Element>,
    /// The last number at each level, by scheme: lists that share one count on from each other.
    counts: HashMap<&'a str, [Option<usize>; LEVELS]>,
    /// The lists that have been met, with the level, so that each restarts only once.
    begun: HashSet<(&'a str, usize)>,
}

impl<'a> Styles<'a> {
    pub(super) fn new(styles: &'a Element, numbering: &'a Element) -> Self {
        let by = |part: &'a Element, name: &str, id: &str| -> HashMap<_, _> {
            part.all(name).filter_map(|it| Some((it.attribute(id)?, it))).collect()
        };
        Styles {
            styles: by(styles, "style", "styleId"),
            lists: by(numbering, "num", "numId"),
            schemes: by(numbering, "abstractNum", "abstractNumId"),
            counts: HashMap::new(),
            begun: HashSet::new(),
        }
    }

    /// The paragraph, its style, and the styles that it is based on.
    fn chain(&self, paragraph: &'a Element) -> Vec<&'a Element> {
        let own = paragraph.value(&["pPr", "pStyle"]).and_then(|id| self.styles.get(id));
        let styles = std::iter::successors(own, |style| self.styles.get(style.value(&["basedOn"])?));
        [paragraph].into_iter().chain(styles.copied().take(CHAIN_MAX)).collect()
    }

    pub(super) fn heading_level(&self, paragraph: &'a Element) -> Option<usize> {
        let stated = self.chain(paragraph).into_iter().find_map(|it| {
            it.number(&["pPr", "outlineLvl"]).map(|level| level + 1).or_else(|| level_by_name(it.value(&["name"])?))
        });
        // The level after the last stands for body text.
        stated.or_else(|| level_by_name(paragraph.value(&["pPr", "pStyle"])?)).filter(|&level| level <= LEVELS)
    }

    /// Whether a table's style sets its first row off, and the table lets it.
    pub(super) fn sets_off_first_row(&self, table: &Element) -> bool {
        const FIRST_ROW_BIT: u16 = 0x20;
        let is_allowed = table.at(&["tblPr", "tblLook"]).is_some_and(|look| match look.attribute("firstRow") {
            Some(flag) => matches!(flag, "1" | "true"),
            None => look
                .attribute("val")
                .and_then(|bits| u16::from_str_radix(bits, 16).ok())
                .is_some_and(|bits| bits & FIRST_ROW_BIT != 0),
        });
        let style = table.value(&["tblPr", "tblStyle"]).and_then(|id| self.styles.get(id));
        is_allowed
            && style.is_some_and(|style| style.all("tblStylePr").any(|it| it.attribute("type") == Some("firstRow")))
    }

    /// The depth and the marker of a paragraph in a list. It counts the paragraph, so ask once for each.
    pub(super) fn marker(&mut self, paragraph: &'a Element) -> Option<(usize, String)> {
        let chain = self.chain(paragraph);
        let id = chain.iter().find_map(|it| it.value(&["pPr", "numPr", "numId"])).filter(|id| *id != "0")?;
        let depth = chain.iter().find_map(|it| it.number(&["pPr", "numPr", "ilvl"])).unwrap_or(0).min(LEVELS - 1);
        let marker = self.count(id, depth).unwrap_or_else(|| "-".into());
        (!marker.trim().is_empty()).then_some((depth, marker))
    }

    /// The next number of a list, unless it has bullets.
    fn count(&mut self, id: &'a str, depth: usize) -> Option<String> {
        let list = *self.lists.get(id)?;
        let scheme_id = list.value(&["abstractNumId"])?;
        let scheme = *self.schemes.get(scheme_id)?;
        let of = |parent: &'a Element, name: &str, depth: usize| {
            parent.all(name).find(|it| it.attribute("ilvl").and_then(|level| level.parse().ok()) == Some(depth))
        };
        let level = |depth| of(list, "lvlOverride", depth).and_then(|it| it.at(&["lvl"])).or(of(scheme, "lvl", depth));
        let start = |depth| level(depth).and_then(|it| it.number(&["start"])).unwrap_or(1);
        let format = |depth| level(depth).and_then(|it| it.value(&["numFmt"])).unwrap_or("decimal");

        let restart = of(list, "lvlOverride", depth).and_then(|it| it.number(&["startOverride"]));
        let restart = restart.filter(|_| self.begun.insert((id, depth)));
        let counts = self.counts.entry(scheme_id).or_default();
        counts[depth] = Some(restart.or(counts[depth].map(|last| last + 1)).unwrap_or(start(depth)));
        counts[depth + 1..].fill(None);

        let pattern = level(depth)?.value(&["lvlText"]).filter(|it| format(depth) != "bullet" && it.len() < 100)?;
        let is_legal = level(depth)?.is_on(&["isLgl"]);
        Some((0..=depth).fold(pattern.to_owned(), |marker, at| {
            let number = spell(counts[at].unwrap_or(start(at)), if is_legal { "decimal" } else { format(at) });
            marker.replace(&format!("%{}", at + 1), &number)
        }))
    }
}

fn level_by_name(name: &str) -> Option<usize> {
    let name = name.to_lowercase();
    let numbered = HEADINGS.iter().find_map(|word| name.strip_prefix(word)?.trim().parse().ok());
    numbered.or((name == "title").then_some(1))
}

fn spell(number: usize, format: &str) -> String {
    const ROMAN: [(usize, &str); 9] =
        [(100, "c"), (90, "xc"), (50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")];
    match (format, number) {
        ("upperLetter", _) => spell(number, "lowerLetter").to_uppercase(),
        ("upperRoman", _) => spell(number, "lowerRoman").to_uppercase(),
        ("lowerLetter", 1..400) => char::from(b'a' + ((number - 1) % 26) as u8).to_string().repeat(number.div_ceil(26)),
        ("lowerRoman", 1..400) => {
            let (mut rest, mut text) = (number, String::new());
            for (worth, letters) in ROMAN {
                text += &letters.repeat(rest / worth);
                rest %= worth;
            }
            text
        }
        ("chineseCounting" | "chineseCountingThousand" | "japaneseCounting" | "taiwaneseCountingThousand", 1..100) => {
            let digit = |n: usize| ["", "一", "二", "三", "四", "五", "六", "七", "八", "九"][n];
            let tens = number / 10;
            [if tens > 1 { digit(tens) } else { "" }, if tens > 0 { "十" } else { "" }, digit(number % 10)].concat()
        }
        ("decimalZero", _) => format!("{number:02}"),
        _ => number.to_string(),
    }
}
