//! The parts of a Word file, as trees of elements without their namespaces.

use std::io::{Cursor, Read};

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use zip::ZipArchive;
use zip::result::ZipError;

/// A small archive can claim to hold, or really hold, gigabytes.
const PART_MAX_BYTES: u64 = 128 << 20;
const ELEMENTS_MAX: usize = 4_000_000;
const DEPTH_MAX: usize = 256;

pub(super) fn damaged(cause: impl std::fmt::Display) -> String {
    format!("it is damaged or cut off ({cause}); open it and save a new copy")
}

pub(super) struct Package<'a>(ZipArchive<Cursor<&'a [u8]>>);

impl<'a> Package<'a> {
    pub(super) fn open(bytes: &'a [u8]) -> Result<Self, String> {
        ZipArchive::new(Cursor::new(bytes)).map(Package).map_err(damaged)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.index_for_name(name).is_some()
    }

    /// A part's outermost element, which is empty if there is no such part.
    pub(super) fn part(&mut self, name: &str) -> Result<Element, String> {
        let part = match self.0.by_name(name) {
            Ok(part) => part,
            Err(ZipError::FileNotFound) => return Ok(Element::default()),
            Err(error) => return Err(damaged(error)),
        };
        let mut bytes = Vec::new();
        if part.take(PART_MAX_BYTES + 1).read_to_end(&mut bytes).map_err(damaged)? as u64 > PART_MAX_BYTES {
            return Err(format!("it unpacks to over {} MiB; split it", PART_MAX_BYTES >> 20));
        }
        // A byte-order mark overrides this.
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        if is_damaged { Err(damaged(format_args!("{name} is not text"))) } else { parse(&text) }
    }
}

#[derive(Default)]
pub(super) struct Element {
    pub(super) name: String,
    attributes: Vec<(String, String)>,
    pub(super) children: Vec<Element>,
    pub(super) text: String,
}

impl Element {
    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
    }

    pub(super) fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The first element down a path of names.
    pub(super) fn at(&self, path: &[&str]) -> Option<&Element> {
        path.iter().try_fold(self, |parent, name| parent.all(name).next())
    }

    pub(super) fn value(&self, path: &[&str]) -> Option<&str> {
        self.at(path)?.attribute("val")
    }

    pub(super) fn number(&self, path: &[&str]) -> Option<usize> {
        self.value(path)?.parse::<u32>().ok().map(|number| number as usize)
    }

    /// Whether a switch is there, and not turned off.
    pub(super) fn is_on(&self, path: &[&str]) -> bool {
        self.at(path).is_some_and(|switch| !matches!(switch.attribute("val"), Some("0" | "false" | "off")))
    }

    fn new(tag: &BytesStart) -> Result<Element, String> {
        let mut element = Element { name: tag.local_name().into_inner().into(), ..Element::default() };
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(damaged)?;
            let key = attribute.key.local_name().into_inner();
            // Word marks nearly everything with the ids of editing sessions.
            if !key.starts_with("rsid") {
                let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(damaged)?;
                element.attributes.push((key.into(), value.into()));
            }
        }
        Ok(element)
    }
}

fn parse(text: &str) -> Result<Element, String> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut current, mut open, mut count) = (Element::default(), Vec::new(), 0);
    loop {
        match reader.read_event().map_err(damaged)? {
            Event::Start(_) if open.len() == DEPTH_MAX || count == ELEMENTS_MAX => {
                return Err("it is too long or too deeply nested; split it".into());
            }
            Event::Start(tag) => {
                open.push(std::mem::replace(&mut current, Element::new(&tag)?));
                count += 1;
            }
            Event::End(_) => {
                let child = std::mem::replace(&mut current, open.pop().unwrap_or_default());
                if open.is_empty() {
                    return Ok(child);
                }
                current.children.push(child);
            }
            Event::Text(text) => current.text.push_str(&text),
            Event::CData(text) => current.text.push_str(&text),
            Event::GeneralRef(name) => match name.resolve_char_ref().map_err(damaged)? {
                Some(c) => current.text.push(c),
                None => current.text += resolve_predefined_entity(&name).ok_or_else(|| damaged("an unknown entity"))?,
            },
            Event::Eof => return Err(damaged("a part ends early")),
            _ => {}
        }
    }
}
