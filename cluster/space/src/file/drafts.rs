//! Turns a list of communities or rooms into drafts, one for each id.
//!
//! A draft has its id, name and area, and keeps its other keys unread. That is what lets a written
//! entry override one that `each` made key by key, whatever the keys are.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::fields::{Field, Keys, LABEL_MAX_BYTES};
use super::maps::{Map, WKT_COLUMNS, read_area};
use super::problems::quote;
use super::sites::{LAT_COLUMNS, LON_COLUMNS, Sites};
use super::template::Scope;
use super::tree::Node;
use crate::sheet::damage;
use crate::{Area, ids};

/// How many of the rows that share an id a message names.
const REPEATS_NAMED_MAX: usize = 5;

#[derive(Clone)]
pub(super) struct Draft<'a> {
    pub(super) id: String,
    pub(super) name: Option<String>,
    pub(super) area: Option<Area>,
    pub(super) keys: Keys<'a>,
    /// The `each` and the feature that it came from, unless it was written out.
    made: Option<(&'a Node, Rc<Scope>)>,
}

impl<'a> Draft<'a> {
    pub(super) fn is_written(&self) -> bool {
        self.made.is_none()
    }

    /// Names the draft in a message.
    pub(super) fn label(&self) -> String {
        self.made.as_ref().map_or_else(|| quote(&self.id), |(_, scope)| scope.label())
    }

    pub(super) fn override_with(&mut self, written: &Draft<'a>) {
        self.name = written.name.clone().or(self.name.take());
        self.area = written.area.clone().or(self.area.take());
        self.keys.override_with(&written.keys);
    }
}

/// Reads a list, with every `each` expanded. Ids may still repeat.
pub(super) fn read_drafts<'a>(list: Option<Field<'a>>) -> Vec<Draft<'a>> {
    let mut drafts = Vec::new();
    for item in list.iter().flat_map(Field::items).take_while(|item| !item.reader.should_stop()) {
        if item.node.entries().is_none() {
            item.refuse::<()>(format_args!("must list entries such as `{{id: north}}`, not {}", item.node.kind()));
            continue;
        }
        let Some(mut keys) = item.keys() else { continue };
        match keys.take("each") {
            Some(each) => _ = expand(&each, keys, &mut drafts),
            None => drafts.extend(read_written(keys)),
        }
    }
    drafts
}

pub(super) fn read_id(field: &Field) -> Option<String> {
    let id = field.word()?;
    ids::checked(&id).map_or_else(|fault| field.refuse(format_args!("is {}, which {fault}", quote(&id))), Some)
}

fn read_written(mut keys: Keys<'_>) -> Option<Draft<'_>> {
    let reader = keys.reader;
    reader.count_entry(keys.line)?;
    let (id, name) = (keys.take("id"), keys.read("name", Field::label));
    let id = match (id, &name) {
        (Some(id), _) => read_id(&id).ok_or(None),
        (None, Some(name)) => {
            ids::from_name(name).map_err(|fault| Some(format!("an id made from {} {fault}; give an `id`", quote(name))))
        }
        (None, None) => Err(Some("this entry needs an `id`, a `name` or `each`".into())),
    };
    // An entry with no id still has its other keys checked, under an id that nothing else can have.
    let id = id.unwrap_or_else(|message| {
        message.into_iter().for_each(|message| reader.error(keys.line, message));
        format!("?{}", reader.errors_seen())
    });
    Some(Draft { id, name, area: keys.read("area", read_area), keys, made: None })
}

/// Adds a draft for each feature or row that an `each` picks.
fn expand<'a>(each: &Field<'a>, mut beside: Keys<'a>, drafts: &mut Vec<Draft<'a>>) -> Option<()> {
    let reader = each.reader;
    if let Some(area) = beside.take("area") {
        area.refuse::<()>("cannot stand beside `each`, which gives every feature its own");
    }
    let mut keys = each.keys()?;
    let file = keys.require("file", "it is the map or the table to read");
    let (id_by, name_by, filter) = (keys.take("id"), keys.take("name"), keys.take("where"));
    let place = ["lon", "lat", "radius_m"].map(|key| keys.take(key));
    let how = ["layer", "crs"].map(|key| keys.take(key));
    keys.finish();

    let named = [&id_by, &name_by].into_iter().chain(&place).filter_map(|field| field.as_ref()?.node.text());
    let named: Vec<_> = named.collect();
    let columns = named.iter().map(|name| &**name).chain(LON_COLUMNS).chain(LAT_COLUMNS).chain(["id", "name"]);
    let map = Map::open(&file?, how, &columns.chain(WKT_COLUMNS).collect::<Vec<_>>())?;
    let mut sites = match (&map.table, place.iter().flatten().next()) {
        (_, None) if map.has_borders() => None,
        (None, Some(field)) => return field.refuse("applies only to a table, in a .csv or .xlsx file"),
        _ => Sites::new(each, place, &map)?,
    };
    let has_borders = sites.is_none() && map.has_borders();
    let chosen = map.select(filter.as_ref(), each)?;
    let property = |field: Option<Field>| match field {
        Some(field) => field.word().filter(|name| map.check_property(name, &field)).map(|name| Some(Rc::from(name))),
        None => Some(None),
    };
    let (mut id_by, mut name_by): (Option<Rc<str>>, _) = (property(id_by)?, property(name_by)?);
    if map.table.is_some() {
        for (key, by) in [("id", &mut id_by), ("name", &mut name_by)] {
            if by.is_none() && !beside.has(key) && map.has_property(key) {
                *by = Some(map.check_property(key, each).then(|| key.into())?);
            }
        }
        if id_by.is_none() && !beside.has("id") && !has_borders {
            let risk = "so a row whose name changes becomes a new place; name a column of codes as the `id` of `each`";
            reader.warn(each.line, format!("the ids of {} are made from names, {risk}", map.name));
        }
    }
    if name_by.is_none() && id_by.is_none() && !beside.has("id") && !beside.has("name") {
        name_by = Some(map.check_property("name", each).then(|| "name".into())?);
    }

    let (before, mut with_area) = (drafts.len(), false);
    for &feature in chosen.iter().take_while(|_| !reader.should_stop()) {
        let named_by = name_by.clone().or(id_by.clone());
        let scope = Rc::new(Scope { map: map.clone(), feature, named_by, outer: each.scope.clone() });
        let area = match (&map.table, &mut sites) {
            (Some(table), Some(sites)) => sites.area(table, &scope).map(Some),
            _ if has_borders => map.area(feature, scope.named_by.as_deref(), each).map(Some),
            _ => Some(None),
        };
        let Some(area) = area else { continue };
        with_area = true;
        reader.count_entry(each.line)?;
        let mut keys = beside.within(&scope);
        if let Some((id, name)) = identify(&scope, &mut keys, id_by.as_deref(), name_by.as_deref()) {
            drafts.push(Draft { id, name, area, keys, made: Some((each.node, scope)) });
        }
    }
    sites.iter().for_each(Sites::review);
    if !with_area && has_borders {
        map.refuse_as_empty(&chosen, each);
    } else if drafts.len() == before && !reader.has_errors() {
        each.refuse::<()>(format_args!("finds no feature of {} with an id or a name", map.name));
    }
    Some(())
}

/// A feature's id and name, from the templates beside `each` or else from its properties.
fn identify(
    scope: &Scope,
    keys: &mut Keys,
    id_by: Option<&str>,
    name_by: Option<&str>,
) -> Option<(String, Option<String>)> {
    let property = |name: Option<&str>| {
        let text = scope.map.property(scope.feature, name?)?.text()?;
        Some(text.trim().to_string()).filter(|text| !text.is_empty())
    };
    let has_own_id = id_by.is_some() || keys.has("id");
    let code = keys.read("id", Field::label).or_else(|| property(id_by));
    let name = keys.read("name", Field::label).or_else(|| property(name_by));
    let source = if has_own_id { code } else { property(name_by).or_else(|| name.clone()) };
    let Some(source) = source.filter(|source| source.chars().any(ids::is_word_char)) else {
        let lacking = if has_own_id { "id" } else { "name to make an id from" };
        match scope.map.table {
            // To skip a row would remove its branch from a running network.
            Some(_) => keys.reader.error(keys.line, format!("{}: it has no {lacking}", scope.label())),
            None => keys.reader.warn(keys.line, format!("skipped {}: it has no {lacking}", scope.label())),
        }
        return None;
    };
    if let Some(damage) = damage(&source).filter(|_| scope.map.table.is_some()) {
        keys.reader.error(keys.line, format!("{}: its id {} {damage}", scope.label(), quote(&source)));
        return None;
    }
    let id = if has_own_id { ids::from_code(&source) } else { ids::from_name(&source) };
    let fault = match id {
        Ok(id) if name.as_ref().is_none_or(|name| name.len() <= LABEL_MAX_BYTES) => return Some((id, name)),
        Ok(_) => format!("its name is longer than {LABEL_MAX_BYTES} bytes"),
        Err(fault) => format!("its id {fault}; name a shorter property as the `id` of `each`"),
    };
    keys.reader.error(keys.line, format!("{}: {fault}", scope.label()));
    None
}

/// Makes one draft of all that share an id, and sorts them by it.
pub(super) fn merge(drafts: Vec<Draft<'_>>) -> Vec<Draft<'_>> {
    let mut by_id: BTreeMap<String, Vec<Draft>> = BTreeMap::new();
    for draft in drafts {
        by_id.entry(draft.id.clone()).or_default().push(draft);
    }
    for draft in by_id.values().filter(|same| same.iter().all(Draft::is_written)).flatten() {
        let lower = draft.id.to_lowercase();
        if by_id.get(&lower).is_some_and(|same| !same.iter().all(Draft::is_written)) {
            let message = format!("the id {} differs only in case from `{lower}`, which `each` made", quote(&draft.id));
            draft.keys.reader.error(draft.keys.line, message + "; use that to override it");
        }
    }
    by_id.into_values().filter_map(merge_same).collect()
}

fn merge_same(mut same: Vec<Draft<'_>>) -> Option<Draft<'_>> {
    if same.len() == 1 {
        return same.pop();
    }
    let (written, made): (Vec<Draft>, Vec<Draft>) = same.into_iter().partition(Draft::is_written);
    let each_of = |draft: &Draft| draft.made.as_ref().map(|(each, _)| std::ptr::from_ref(*each));
    let from_another_each = made.iter().find(|other| each_of(other) != each_of(&made[0]));
    for (first, second) in
        [written.first().zip(written.get(1)), made.first().zip(from_another_each)].into_iter().flatten()
    {
        refuse_repeat(first, second);
    }
    let Some(mut draft) = made.first().cloned() else { return written.into_iter().next() };
    if made.len() > 1 && draft.made.as_ref().is_some_and(|(_, scope)| !scope.map.has_borders()) {
        let rows: Vec<String> = made.iter().take(REPEATS_NAMED_MAX).map(Draft::label).collect();
        let message = format!("the id {} is on {} rows: {}", quote(&draft.id), made.len(), rows.join(", "));
        draft.keys.reader.error(draft.keys.line, message + "; give each its own");
    } else if made.len() > 1 {
        let message = format!("{} features share the id {}, and became one area", made.len(), quote(&draft.id));
        draft.keys.reader.warn(draft.keys.line, format!("{message}; the first is {}", draft.label()));
        draft.area = Area::unite(&made.into_iter().filter_map(|draft| draft.area).collect::<Vec<_>>());
    }
    written.iter().for_each(|written| draft.override_with(written));
    Some(draft)
}

pub(super) fn refuse_repeat(first: &Draft, second: &Draft) {
    let message = format!("the id {} is used twice; see line {}", quote(&second.id), first.keys.line);
    second.keys.reader.error(second.keys.line, message);
}
