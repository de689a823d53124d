//! XML as a tree of bounded size. Namespaces are dropped, and no entity is defined or fetched.

use encoding_rs::{Encoding, UTF_8};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::damaged;

/// Elements and attributes together.
const PARTS_MAX: usize = 6_000_000;
const DEPTH_MAX: usize = 256;

/// An element, with all that it holds.
#[derive(Default)]
pub struct Element {
    /// Its name, without a prefix.
    pub name: String,
    attributes: Vec<(String, String)>,
    /// The elements in it.
    pub children: Vec<Element>,
    /// Its own text.
    pub text: String,
}

impl Element {
    /// Reads a document's outermost element.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Element, String> {
        // A byte-order mark overrides what is declared.
        let (text, encoding, is_damaged) = declared_encoding(bytes).unwrap_or(UTF_8).decode(bytes);
        if is_damaged {
            return Err(format!("it is not valid {}; save it as UTF-8", encoding.name()));
        }
        let mut reader = Reader::from_str(&text);
        reader.config_mut().expand_empty_elements = true;
        read(&mut reader).map_err(|cause| match cause {
            None => {
                format!("it has over {PARTS_MAX} elements and attributes, or is nested over {DEPTH_MAX} deep; split it")
            }
            Some(cause) => {
                let before = text.as_bytes().iter().take(reader.buffer_position() as usize);
                damaged(format_args!("line {}: {cause}", 1 + before.filter(|&&byte| byte == b'\n').count()))
            }
        })
    }

    /// An attribute's value.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
    }

    /// Its children of one name.
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The first element down a path of names.
    pub fn at(&self, path: &[&str]) -> Option<&Element> {
        path.iter().try_fold(self, |parent, name| parent.all(name).next())
    }

    fn new(tag: &BytesStart) -> Result<Element, String> {
        let mut element = Element { name: tag.local_name().into_inner().into(), ..Element::default() };
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| error.to_string())?;
            let key = attribute.key.local_name().into_inner();
            // Word marks nearly everything with ids of its edits.
            if !key.starts_with("rsid") {
                let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|error| error.to_string())?;
                element.attributes.push((key.into(), value.into()));
            }
        }
        Ok(element)
    }
}

/// What the declaration names, or the UTF-16 that a first `<` shows.
fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    match bytes {
        [b'<', 0, ..] => return Some(encoding_rs::UTF_16LE),
        [0, b'<', ..] => return Some(encoding_rs::UTF_16BE),
        // Editors save a file as UTF-8 and leave its declaration.
        _ if std::str::from_utf8(bytes).is_ok() => return None,
        _ => {}
    }
    let head = String::from_utf8_lossy(bytes.split(|&byte| byte == b'>').next()?);
    let label = head.split_once("encoding")?.1.split(['"', '\'']).nth(1)?;
    Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
}

/// The error is none where a bound was reached.
fn read(reader: &mut Reader<&[u8]>) -> Result<Element, Option<String>> {
    let (mut current, mut open, mut parts) = (Element::default(), Vec::new(), 0);
    loop {
        match reader.read_event().map_err(|error| error.to_string())? {
            Event::Start(tag) => {
                parts += 1 + tag.attributes().with_checks(false).take(PARTS_MAX).count();
                if open.len() == DEPTH_MAX || parts > PARTS_MAX {
                    return Err(None);
                }
                open.push(std::mem::replace(&mut current, Element::new(&tag)?));
            }
            Event::End(_) => {
                let child = std::mem::replace(&mut current, open.pop().unwrap_or_default());
                if open.is_empty() {
                    return if has_more(reader) {
                        Err(Some("a second document follows the first".into()))
                    } else {
                        Ok(child)
                    };
                }
                current.children.push(child);
            }
            Event::Text(text) => current.text.push_str(&text),
            Event::CData(text) => current.text.push_str(&text),
            Event::GeneralRef(name) => match name.resolve_char_ref().map_err(|error| error.to_string())? {
                Some(c) => current.text.push(c),
                None => {
                    current.text += resolve_predefined_entity(&name)
                        .ok_or_else(|| format!("`&{:.20};` is an unknown entity; write `&` as `&amp;`", &*name))?
                }
            },
            Event::Eof => return Err(Some("it ends early".into())),
            _ => {}
        }
    }
}

fn has_more(reader: &mut Reader<&[u8]>) -> bool {
    let events = std::iter::from_fn(|| reader.read_event().ok());
    events.take_while(|it| !matches!(it, Event::Eof)).any(|it| matches!(it, Event::Start(_)))
}
