//! Parses YAML into a tree, with anchors, aliases and `<<` merges.
//!
//! An alias shares its anchor's nodes, but counts against the limits as a copy, because whatever
//! reads the tree will walk it as one.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::problems::{Line, Problem, quote};
use super::tree::{DEPTH_MAX, Entry, Node, VALUES_MAX, Value, push};

/// Long text counts as one value for each this many bytes.
const BYTES_PER_VALUE: usize = 32;

pub(super) fn parse(text: &str) -> Result<Node, Problem> {
    let mut builder = Builder {
        text,
        rest: text,
        events: Parser::new_from_str(text),
        anchors: HashMap::new(),
        values: 0,
        deepest: 0,
    };
    let mut root = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(root.unwrap_or(Node::new(1, Value::Null))),
            (event, line) if event.is_node() => {
                let node = builder.node(event, line, 0)?;
                if !node.is_null() && root.replace(node).is_some() {
                    return Err(Problem::new(line, "a second document starts here; a network file holds one"));
                }
            }
            _ => {}
        }
    }
}

struct Builder<'a> {
    text: &'a str,
    /// What follows the latest event.
    rest: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    values: usize,
    /// The greatest depth reached within the node being built.
    deepest: usize,
}

struct Anchored {
    node: Node,
    values: usize,
    height: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Line), Problem> {
        for next in &mut self.events {
            let (event, span) = next.map_err(|error| {
                let (line, column) = (error.marker().line() as Line, error.marker().col() + 1);
                let is_colon = error.info().to_string().starts_with("mapping values are not allowed");
                let hint =
                    if is_colon { "; put quotes round text that has `: ` in it, or mend the indent" } else { "" };
                Problem::new(line, format!("this is not valid YAML: {}, at column {column}{hint}", error.info()))
            })?;
            let ends = matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. });
            if ends || event.is_node() {
                self.rest = span.end.byte_offset().and_then(|end| self.text.get(end..)).unwrap_or_default();
                return Ok((event, span.start.line() as Line));
            }
        }
        Err(Problem::new(None, "this is not valid YAML: it ends too soon"))
    }

    /// The next node of a list or a map, unless that has ended.
    fn child(&mut self, depth: usize) -> Result<Option<Node>, Problem> {
        let (event, line) = self.next()?;
        event.is_node().then(|| self.node(event, line, depth + 1)).transpose()
    }

    fn count(&mut self, values: usize, depth: usize, line: Line) -> Result<(), Problem> {
        self.values += values;
        self.deepest = self.deepest.max(depth);
        if self.values > VALUES_MAX {
            return Err(Problem::new(
                line,
                format!("the file has over {VALUES_MAX} values, with its aliases written out"),
            ));
        }
        if depth > DEPTH_MAX {
            return Err(Problem::new(line, format!("the file is nested over {DEPTH_MAX} deep")));
        }
        Ok(())
    }

    fn node(&mut self, event: Event<'a>, line: Line, depth: usize) -> Result<Node, Problem> {
        if let Some(tag) = event.tag().filter(|tag| !Tag::is_yaml_core_schema(tag)) {
            let message =
                format!("the tag {} is not supported; quote text that starts with `!`", quote(&tag.original()));
            return Err(Problem::new(line, message));
        }
        let (anchor, values_before) = (event.anchor_id(), self.values);
        let deepest_before = std::mem::take(&mut self.deepest);
        self.count(1, depth, line)?;
        let is_tagged_text = event.tag().is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
        let mut is_bare = matches!(event, Event::Scalar { style: ScalarStyle::Plain { .. }, .. }) && !is_tagged_text;
        let mut is_cut =
            matches!(event, Event::Scalar { style: ScalarStyle::Plain { .. }, .. }) && is_cut_at(self.rest);
        let value = match event {
            Event::Alias { anchor_id, .. } => {
                let anchored =
                    self.anchors.get(&anchor_id).ok_or(Problem::new(line, "this alias is inside its own anchor"))?;
                let value = anchored.node.value.clone();
                (is_bare, is_cut) = (anchored.node.is_bare, anchored.node.is_cut);
                self.count(anchored.values, depth + anchored.height, line)?;
                value
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag: None, .. }
                if matches!(&*value, "" | "~" | "null" | "Null" | "NULL") =>
            {
                Value::Null
            }
            Event::Scalar { value, .. } => {
                self.count(value.len() / BYTES_PER_VALUE, depth, line)?;
                Value::Text(value.as_ref().into())
            }
            Event::SequenceStart { .. } => {
                let mut items = Vec::new();
                while let Some(item) = self.child(depth)? {
                    push(&mut items, item).map_err(|cause| Problem::new(line, cause))?;
                }
                Value::List(items.into())
            }
            _ => self.map(depth)?,
        };
        let node = Node { line, value, is_bare, is_cut };
        if let Some(anchor) = anchor {
            let (values, height) = (self.values - values_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { node: node.clone(), values, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn map(&mut self, depth: usize) -> Result<Value, Problem> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        while let Some(Node { line, value, is_bare, is_cut }) = self.child(depth)? {
            let Value::Text(key) = value else {
                return Err(Problem::new(line, "a key must be text; put quotes round a value that starts with `{{`"));
            };
            let mut node = self.child(depth)?.unwrap_or(Node::new(line, Value::Null));
            if node.is_null() {
                // In `name: #1 Bikes` the comment follows the key, and takes the whole value.
                node.is_cut = is_cut;
            }
            if &*key != "<<" || !is_bare {
                push(&mut entries, Entry { key, line, node }).map_err(|cause| Problem::new(line, cause))?;
                continue;
            }
            for source in node.list().unwrap_or(std::slice::from_ref(&node)) {
                let more =
                    source.entries().ok_or(Problem::new(line, "`<<` merges keys and values, such as `*defaults`"))?;
                merged.extend_from_slice(more);
            }
        }
        if !merged.is_empty() {
            let mut taken: HashSet<Rc<str>> = entries.iter().map(|entry| entry.key.clone()).collect();
            entries.extend(merged.into_iter().filter(|entry| taken.insert(entry.key.clone())));
        }
        Ok(Value::Map(entries.into()))
    }
}

/// Whether what follows a key or a value is a comment whose `#` is joined to a word.
fn is_cut_at(rest: &str) -> bool {
    let comment = rest.strip_prefix(':').unwrap_or(rest).trim_start_matches([' ', '\t']).strip_prefix('#');
    comment.is_some_and(|comment| comment.starts_with(|c: char| !c.is_whitespace() && c != '#'))
}
