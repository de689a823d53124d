//! What a map file holds, whatever its format.

use geo::Coord;
use serde_json::Value;

use crate::Crs;

/// The most shapes or placemarks in one file.
pub(crate) const FEATURES_MAX: usize = 1_000_000;
/// How many of a file's layers a message names.
const NAMED_MAX: usize = 12;

/// Rings, the outer one first.
pub type Polygon = Vec<Vec<Coord>>;

/// One set of features.
#[derive(Debug, Default)]
pub struct Layer {
    /// The features, in the file's order.
    pub features: Vec<Feature>,
    /// The system of their coordinates, or why it cannot be used. It is none where the file does not say.
    pub crs: Option<Result<Crs, String>>,
    /// What was guessed or left out.
    pub warnings: Vec<String>,
}

/// A shape with its attributes.
#[derive(Debug)]
pub struct Feature {
    /// Its attributes, each text, a number, true or false.
    pub properties: Vec<(String, Value)>,
    /// Its shape, or what is wrong with that.
    pub outline: Result<Outline, String>,
}

/// A shape, as far as it has an area.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outline {
    /// Its polygons.
    pub polygons: Vec<Polygon>,
    /// What else it has, such as `Point`.
    pub other: Option<&'static str>,
}

impl Outline {
    pub(crate) fn of_other(kind: &'static str) -> Outline {
        Outline { polygons: Vec::new(), other: Some(kind) }
    }
}

/// Which of a file's layers is meant: the `wanted` one in any case, or else the only one. `kind` is what they are called.
pub fn choose(names: &[&str], wanted: Option<&str>, kind: &str) -> Result<usize, String> {
    let listed = || {
        let named: Vec<_> = names.iter().take(NAMED_MAX).map(|name| format!("`{}`", name.escape_debug())).collect();
        named.join(", ") + if names.len() > NAMED_MAX { ", …" } else { "" }
    };
    match (names, wanted) {
        ([], _) => Err(format!("it has no {kind} to read")),
        ([_], None) => Ok(0),
        (_, None) => Err(format!("it has {} {kind}s; name one as `layer`: {}", names.len(), listed())),
        (_, Some(wanted)) => {
            let exact = names.iter().position(|name| *name == wanted);
            let found = exact.or_else(|| names.iter().position(|it| it.trim().to_lowercase() == wanted.to_lowercase()));
            found.ok_or_else(|| format!("it has no {kind} `{}`, but has {}", wanted.escape_debug(), listed()))
        }
    }
}

/// How deep a text's brackets go. Parsers that recurse are only given shallow ones.
pub(crate) fn nesting(text: &str) -> usize {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        match byte {
            b'(' | b'[' => *depth += 1,
            b')' | b']' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}
