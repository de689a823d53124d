//! Says what applying one network over another would change, in terms of the file's own keys.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::mem::discriminant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Keys, community_keys, network_keys, room_keys};
use crate::area::Form;
use crate::{Area, Lineage, Listed, Network, Provider, RoomIx};

/// The most lines shown for one text or list, and the most characters of each.
const LINES_MAX: usize = 12;
const LINE_MAX_CHARS: usize = 160;

/// What happens to a network, a community, a room or a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ChangeAction")]
pub enum Action {
    /// It is new.
    Add,
    /// It has another id, and keeps its records.
    Rename,
    /// Some of its own keys differ.
    Change,
    /// It goes.
    Remove,
}

/// One entry of a diff. It displays as a marked path, with its details indented below.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// What happens.
    pub action: Action,
    /// The path of the network, community or room, or the scope of the document.
    pub path: String,
    /// The path that it had, if it is renamed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
    /// The document's title, if it is a document that this happens to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub document: Option<String>,
    /// What differs, one line each. An addition or a removal has none.
    #[serde(default)]
    pub details: Vec<String>,
}

impl Change {
    fn new(action: Action, path: String) -> Self {
        Self { action, path, was: None, document: None, details: Vec::new() }
    }

    /// The removal of a listed document.
    pub fn of_removed_document(scope: String, title: String) -> Self {
        Self { document: Some(title), ..Self::new(Action::Remove, scope) }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = match self.action {
            Action::Add => '+',
            Action::Rename => '>',
            Action::Change => '~',
            Action::Remove => '-',
        };
        let was = self.was.as_ref().map(|was| format!("{was} → ")).unwrap_or_default();
        write!(f, "{mark} {was}{}", self.path)?;
        self.document.iter().try_for_each(|title| write!(f, " document `{}`", shorten(title)))?;
        self.details.iter().try_for_each(|detail| write!(f, "\n    {detail}"))
    }
}

impl Network {
    /// The changes that this file makes to `old`; none if its `was` keys are unclear.
    #[cfg(test)]
    pub(crate) fn changes_from(&self, old: Option<&Network>) -> Vec<Change> {
        Lineage::stated(old, self).map(|lineage| self.changes_along(old, &lineage)).unwrap_or_default()
    }

    /// Every network, community and room that differs from `old`, parents first and then by id.
    ///
    /// The rooms of a renamed community go with it, and are listed only for what else befalls them.
    pub fn changes_along(&self, old: Option<&Network>, lineage: &Lineage) -> Vec<Change> {
        let mut changes = Vec::new();
        changes.extend(change(["", ""], old, Some(self), |it| &it.id, |it| (network_keys(it), &it.area)));
        let (before, root) = (old.map_or(&[][..], |it| &it.communities), format!("{}/", self.id));
        for (at, old, new) in pair(before, &self.communities, |at| lineage.community(at), |it| &it.id) {
            changes.extend(change([&root, &root], old, new, |it| &it.id, |it| (community_keys(it), &it.area)));
            let [from, to] = [old, new].map(|it| it.map(|it| format!("{root}{}/", it.id)).unwrap_or_default());
            let [old, new] = [old, new].map(|it| it.map_or(&[][..], |it| &it.rooms));
            let continued = |room| Some(lineage.room(RoomIx { community: at?, room })?.room);
            for (_, old, new) in pair(old, new, continued, |it| &it.id) {
                changes.extend(change([&from, &to], old, new, |it| &it.id, |it| (room_keys(it), &it.area)));
            }
        }
        changes
    }

    /// The additions and changes that only the operator may make, such as `models.default`.
    ///
    /// They are those that decide where a node connects, what it runs or opens, or what it uses a secret for.
    pub fn operator_changes_from(&self, old: Option<&Network>) -> Vec<String> {
        let models = differing(old.map(|it| &it.models), &self.models, |a, b| a.provider == b.provider)
            .filter(|(_, model)| model.provider != Provider::Embedded)
            .map(|(name, _)| format!("models.{name}"));
        let tools = differing(old.map(|it| &it.tools), &self.tools, |a, b| a.source == b.source)
            .map(|(name, _)| format!("tools.{name}"));
        let webhooks =
            differing(old.map(|it| &it.webhooks), &self.webhooks, |a, b| a.url == b.url && a.secret == b.secret)
                .map(|(name, _)| format!("webhooks.{name}"));
        let server = self.embeddings.server();
        let embeddings = server.is_some() && server != old.and_then(|it| it.embeddings.server());
        // Whoever names a host takes over the first page that a node serves under it.
        let host = self.host().is_some() && self.host() != old.and_then(Network::host);
        let others = [(embeddings, "embeddings"), (host, "modules.brand.host")];
        let others = others.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
        models.chain(others).chain(tools).chain(webhooks).collect()
    }
}

impl Listed {
    /// What storing this document changes, given the text and the audience of the one that it replaces.
    pub fn change_from(&self, old: Option<(&str, &[String])>) -> Change {
        let keys = |text: &str, audience: &[String]| Keys::default().with("audience", audience).with("text", text).0;
        let mut details = Vec::new();
        if let Some((text, audience)) = old {
            compare_maps("", &keys(text, audience), &keys(&self.text, &self.audience), &mut details);
        }
        let action = if old.is_some() { Action::Change } else { Action::Add };
        Change { document: Some(self.title.clone()), details, ..Change::new(action, self.scope.clone()) }
    }
}

/// The entries of `new` that `old` lacks, or has otherwise.
fn differing<'a, T>(
    old: Option<&'a BTreeMap<String, T>>,
    new: &'a BTreeMap<String, T>,
    is_same: fn(&T, &T) -> bool,
) -> impl Iterator<Item = (&'a String, &'a T)> {
    new.iter().filter(move |&(name, new)| !old.and_then(|old| old.get(name)).is_some_and(|old| is_same(old, new)))
}

/// Lines each new item up with the old one that it continues, by id and with removals first. Each has its position.
fn pair<'a, T>(
    old: &'a [T],
    new: &'a [T],
    continued: impl Fn(usize) -> Option<usize>,
    id: fn(&T) -> &String,
) -> Vec<(Option<usize>, Option<&'a T>, Option<&'a T>)> {
    let kept: HashSet<_> = (0..new.len()).filter_map(&continued).collect();
    let removed = old.iter().enumerate().filter(|(at, _)| !kept.contains(at)).map(|(_, it)| (None, Some(it), None));
    let rest = new.iter().enumerate().map(|(at, it)| (Some(at), continued(at).and_then(|at| old.get(at)), Some(it)));
    let mut pairs: Vec<_> = removed.chain(rest).collect();
    pairs.sort_by_key(|&(_, old, new)| new.or(old).map(id));
    pairs
}

/// `from` and `to` are what stands before the id in the old path and the new.
fn change<T: PartialEq>(
    [from, to]: [&str; 2],
    old: Option<&T>,
    new: Option<&T>,
    id: fn(&T) -> &String,
    own: fn(&T) -> (Keys, &Option<Area>),
) -> Option<Change> {
    let (old, new) = match (old, new) {
        _ if old == new => return None,
        (Some(old), Some(new)) => (old, new),
        (None, new) => return Some(Change::new(Action::Add, format!("{to}{}", id(new?)))),
        (Some(old), None) => return Some(Change::new(Action::Remove, format!("{from}{}", id(old)))),
    };
    let (path, was) = (format!("{to}{}", id(new)), (id(old) != id(new)).then(|| format!("{from}{}", id(old))));
    let (old, new, mut details) = (own(old), own(new), Vec::new());
    compare_maps("", &old.0.0, &new.0.0, &mut details);
    details.retain(|detail| was.is_none() || !detail.starts_with("was: "));
    if old.1 != new.1 {
        let (before, after) = (describe(old.1.as_ref()), describe(new.1.as_ref()));
        details.push(if before == after {
            format!("area: redrawn, {after}")
        } else {
            format!("area: {before} → {after}")
        });
    }
    let action = if was.is_some() { Action::Rename } else { Action::Change };
    (was.is_some() || !details.is_empty()).then_some(Change { action, path, was, document: None, details })
}

fn compare_maps(prefix: &str, old: &Map<String, Value>, new: &Map<String, Value>, details: &mut Vec<String>) {
    for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
        let (old, new) = (old.get(key), new.get(key));
        if old != new {
            compare(&format!("{prefix}{key}"), old, new, details);
        }
    }
}

fn compare(key: &str, old: Option<&Value>, new: Option<&Value>, details: &mut Vec<String>) {
    let either = |test: fn(&Value) -> bool| old.is_some_and(test) || new.is_some_and(test);
    if let Some((old, new)) = old.zip(new).filter(|(old, new)| discriminant(*old) != discriminant(*new)) {
        // Only JSON shows that a value has changed its type.
        details.push(format!("{key}: {} → {}", shorten(&old.to_string()), shorten(&new.to_string())));
    } else if either(Value::is_object) {
        let (empty, before) = (Map::new(), details.len());
        let [old_keys, new_keys] = [old, new].map(|value| value.and_then(Value::as_object).unwrap_or(&empty));
        compare_maps(&format!("{key}."), old_keys, new_keys, details);
        if details.len() == before {
            details.push(format!("{key}: {}", if new.is_some() { "added" } else { "removed" }));
        }
    } else if either(Value::is_array)
        || either(|value| value.as_str().is_some_and(|it| it.contains('\n') || it.len() > 60))
    {
        let (old, new) = (lines(old), lines(new));
        let removed = missing_from(&new, &old).map(|line| format!("{key}: - {}", shorten(line)));
        let mut found: Vec<String> =
            removed.chain(missing_from(&old, &new).map(|line| format!("{key}: + {}", shorten(line)))).collect();
        match found.len() {
            0 => found.push(format!("{key}: order or spacing changed")),
            1..=LINES_MAX => {}
            count => {
                found.truncate(LINES_MAX);
                found.push(format!("{key}: and {} more", count - LINES_MAX));
            }
        }
        details.extend(found);
    } else {
        let show = |value: Option<&Value>| value.map_or("(not set)".into(), |value| shorten(&plain(value)));
        details.push(format!("{key}: {} → {}", show(old), show(new)));
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_string)
}

fn lines(value: Option<&Value>) -> Vec<String> {
    match value {
        Some(Value::Array(items)) => items.iter().map(plain).collect(),
        Some(text) => plain(text).lines().filter(|line| !line.trim().is_empty()).map(str::to_string).collect(),
        None => Vec::new(),
    }
}

/// The lines that `base` lacks, or has fewer of.
fn missing_from<'a>(base: &'a [String], lines: &'a [String]) -> impl Iterator<Item = &'a String> {
    let mut spare: HashMap<&String, isize> = HashMap::new();
    base.iter().for_each(|line| *spare.entry(line).or_default() += 1);
    lines.iter().filter(move |line| {
        let spare = spare.entry(line).or_default();
        *spare -= 1;
        *spare < 0
    })
}

fn shorten(line: &str) -> String {
    let shown = line.chars().take(LINE_MAX_CHARS).map(|c| if c.is_control() { ' ' } else { c });
    shown.chain(line.chars().nth(LINE_MAX_CHARS).map(|_| '…')).collect()
}

fn describe(area: Option<&Area>) -> String {
    let Some(area) = area else { return "(not set)".into() };
    match (area.form(), area.size_m2()) {
        (Form::Circle { centre, radius_m }, _) => format!("{radius_m} m around {},{}", centre.lon(), centre.lat()),
        (_, size) if size < 100_000.0 => format!("{size:.0} m²"),
        (_, size) if size < 1e9 => format!("{:.2} km²", size / 1e6),
        (_, size) => format!("{:.0} km²", size / 1e6),
    }
}
