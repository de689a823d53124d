//! What each row asks of the node. A request holds its own row and the flags, so no row sees another.

use std::collections::HashSet;

use serde_json::{Map, Value, json};
use wardroom_space::Point;
use wardroom_space::sheet::{self, Sheet};

use super::input::{Input, Row};
use super::workflow::Workflow;
use crate::cli::output::{clip, note, warn};

/// What a column can mean, each under its usual name and then its others.
const MEANINGS: [&[&str]; 8] = [
    &["goal", "query"],
    &["room"],
    &["lon", "lng", "longitude"],
    &["lat", "latitude"],
    &["location"],
    &["network"],
    &["agent"],
    &["user"],
];
/// The names by which a header is told from a title. The others are too common in titles.
pub(super) const HEADER_NAMES: [&str; 7] = ["goal", "query", "lon", "lng", "longitude", "lat", "latitude"];
const COLUMNS_WIDTH: usize = 200;

pub(super) struct Requests<'a> {
    input: &'a Input,
    /// What the flags say.
    defaults: Value,
    workflow: Option<&'a Workflow>,
    /// The usual name of what each column means, if anything.
    meanings: Vec<Option<&'static str>>,
}

impl<'a> Requests<'a> {
    /// Works out what the columns mean, and says so, since a misspelt one would otherwise go unnoticed.
    pub(super) fn new(
        input: &'a Input,
        defaults: Value,
        workflow: Option<&'a Workflow>,
        plain: &[String],
    ) -> Result<Self, String> {
        let same = |one: &str, other: &str| one.trim().to_lowercase() == other.trim().to_lowercase();
        let columns = clip(&input.columns.join(", "), COLUMNS_WIDTH);
        if let Some(unknown) = plain.iter().find(|name| !input.columns.iter().any(|column| same(column, name))) {
            return Err(format!("--plain names `{unknown}`, but the columns are: {columns}"));
        }
        let meaning = |column: &String| {
            let names = MEANINGS.iter().find(|names| names.iter().any(|name| same(column, name)))?;
            let applies = match names[0] {
                "goal" | "agent" => workflow.is_none(),
                // In a spreadsheet it is an address or a site's name.
                "location" => input.sheet.is_none(),
                _ => true,
            };
            Some(names[0]).filter(|_| applies && !plain.iter().any(|name| same(column, name)))
        };
        let meanings: Vec<_> = input.columns.iter().map(meaning).collect();
        let has = |name| meanings.contains(&Some(name));
        if workflow.is_none() && !has("goal") && !input.columns.is_empty() {
            return Err(format!("no column is named `goal` or `query`, and no --workflow is given; it has: {columns}"));
        }
        if has("lon") != has("lat") {
            return Err(format!("a place needs both a `lon` and a `lat` column; it has: {columns}"));
        }
        if let Some(sheet) = &input.sheet {
            let used = meanings.iter().enumerate().filter_map(|(at, meaning)| Some((at, (*meaning)?)));
            for (at, name) in used {
                if let Some(first) = meanings[..at].iter().position(|it| *it == Some(name)) {
                    let [one, other] = [first, at].map(|at| format!("{} (`{}`)", at + 1, sheet.header[at]));
                    return Err(format!("columns {one} and {other} could both be the `{name}`; rename one"));
                }
            }
            workflow.map(|workflow| check_input_columns(input, workflow)).transpose()?;
        }
        let used = input.columns.iter().zip(&meanings).filter(|(_, meaning)| meaning.is_some());
        let used: Vec<_> = used.map(|(column, _)| format!("`{column}`")).collect();
        if !used.is_empty() {
            note(format!("Each row's task is set by {}.", used.join(", ")));
        }
        Ok(Self { input, defaults, workflow, meanings })
    }

    /// The body of a row's `POST /v1/tasks`, or why it is a bad row.
    pub(super) fn body(&self, row: &Row) -> Result<Value, String> {
        if let Some(fault) = &row.fault {
            return Err(fault.clone());
        }
        let mut given = Map::new();
        for (at, value) in row.cells.iter().filter(|(_, value)| !is_blank(value)) {
            if let Some(name) = self.meanings[*at]
                && given.insert(name.into(), value.clone()).is_some()
            {
                return Err(format!("it gives the `{name}` twice"));
            }
        }
        let mut body = self.defaults.clone();
        let location = location(&given)?;
        if location.is_some() || given.contains_key("room") {
            (body["room"], body["location"]) = (Value::Null, location.into());
        }
        for name in ["goal", "room", "network", "agent", "user"] {
            match given.get(name) {
                Some(Value::String(text)) => {
                    self.input.sheet.as_ref().map_or(Ok(()), |_| check_whole(name, text.trim()))?;
                    body[name] = text.trim().into();
                }
                Some(Value::Number(number)) => body[name] = number.to_string().into(),
                Some(_) => return Err(format!("its `{name}` is not text")),
                None => {}
            }
        }
        match self.workflow {
            Some(workflow) => (body["workflow"], body["input"]) = (json!(workflow.name), self.input(row, workflow)?),
            None if body["goal"].is_null() => return Err("it has no goal".into()),
            None => {}
        }
        body.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        Ok(body)
    }

    fn input(&self, row: &Row, workflow: &Workflow) -> Result<Value, String> {
        let mut input = Map::new();
        for (at, value) in &row.cells {
            let column = &self.input.columns[*at];
            if self.meanings[*at].is_some() && workflow.refuses(column) {
                continue;
            }
            match (&self.input.sheet, value) {
                (Some(_), _) if column.is_empty() => {}
                (Some(sheet), Value::String(cell)) => input.extend(field(workflow, sheet, column, cell)?),
                _ => drop(input.insert(column.clone(), value.clone())),
            }
        }
        Ok(input.into())
    }
}

fn field(workflow: &Workflow, sheet: &Sheet, column: &str, cell: &str) -> Result<Option<(String, Value)>, String> {
    let name = workflow.property(column);
    let value = workflow.convert(name, cell.trim(), sheet).map_err(|fault| format!("{column}: {fault}"))?;
    value.as_ref().and_then(Value::as_str).map_or(Ok(()), |text| check_whole(column, text))?;
    Ok(value.map(|value| (name.to_owned(), value)))
}

fn check_whole(column: &str, cell: &str) -> Result<(), String> {
    sheet::damage(cell).map_or(Ok(()), |damage| Err(format!("{column}: `{cell}` {damage}")))
}

/// Each column becomes one key of the input, so it needs a name of its own.
fn check_input_columns(input: &Input, workflow: &Workflow) -> Result<(), String> {
    let mut seen = HashSet::new();
    for (at, column) in input.columns.iter().enumerate() {
        if column.is_empty() {
            if let Some(row) = input.rows.iter().find(|row| !is_blank(&row.cells[at].1)) {
                let (column, line) = (at + 1, row.line);
                warn(&format!("column {column} has no name, so the workflow is not given its cells (see line {line})"));
            }
        } else if !seen.insert(workflow.property(column)) {
            return Err(format!("two columns would be the workflow's `{column}`; rename column {}", at + 1));
        }
    }
    Ok(())
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn location(given: &Map<String, Value>) -> Result<Option<Value>, String> {
    let degrees = |name| {
        let value = given.get(name).or_else(|| given.get("location")?.get(name))?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Some(sheet::degrees(&text).map_err(|fault| format!("{name}: {fault}")))
    };
    match (degrees("lon").transpose()?, degrees("lat").transpose()?) {
        (Some(lon), Some(lat)) => Ok(Some(json!(Point::new(lon, lat).map_err(|fault| fault.to_string())?))),
        (None, None) if given.get("location").is_none_or(Value::is_string) => Ok(None),
        _ => Err("a place needs both `lon` and `lat`".into()),
    }
}
