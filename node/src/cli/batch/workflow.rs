//! The workflow that a batch runs, and the types that its input's schema gives to cells.

use anyhow::bail;
use serde_json::Value;
use wardroom_space::sheet::Sheet;

use crate::cli::client::Client;
use crate::cli::output::text;

/// A whole number above this may already have been rounded by the time that it has a fraction's type.
const EXACT_MAX: f64 = (1u64 << 53) as f64;

pub(super) struct Workflow {
    pub(super) name: String,
    /// Null if it declares none.
    schema: Value,
}

impl Workflow {
    /// Looks in the network of `path`, or else in all that are in reach, since each row may name its own.
    pub(super) async fn find(client: &Client, name: &str, path: Option<&str>) -> anyhow::Result<Self> {
        let network = path.and_then(|path| path.split('/').find(|it| !it.is_empty())).map(str::to_owned);
        let mut all = Vec::new();
        for network in client.paths(network).await? {
            all.extend(client.items(&["networks", &network, "workflows"]).await?);
        }
        let mut schemas = all.iter().filter(|it| it["name"] == name).map(|it| &it["input"]);
        let Some(schema) = schemas.next() else {
            let names: Vec<_> = all.iter().map(|it| text(it, "name")).collect();
            let others = if names.is_empty() { "none".into() } else { names.join(", ") };
            bail!("there is no workflow `{name}` within this key's reach; it has: {others}");
        };
        if schemas.any(|other| other != schema) {
            bail!("several networks have a workflow `{name}`; name one with --network ID");
        }
        Ok(Self { name: name.into(), schema: schema.clone() })
    }

    pub(super) fn properties(&self) -> impl Iterator<Item = &str> {
        self.schema["properties"].as_object().into_iter().flat_map(|all| all.keys().map(String::as_str))
    }

    /// The property that a column stands for in any case, or else the column's own name.
    pub(super) fn property<'a>(&'a self, column: &'a str) -> &'a str {
        if self.schema["properties"].get(column).is_some() {
            return column;
        }
        let folded = column.to_lowercase();
        self.properties().find(|name| name.to_lowercase() == folded).unwrap_or(column)
    }

    /// Whether the schema has no room for this column.
    pub(super) fn refuses(&self, column: &str) -> bool {
        self.schema["additionalProperties"] == false && self.schema["properties"].get(self.property(column)).is_none()
    }

    /// A cell as its property's type. A blank one is no number and no truth value, so it is left out.
    pub(super) fn convert(&self, property: &str, cell: &str, sheet: &Sheet) -> Result<Option<Value>, String> {
        let types = &self.schema["properties"][property]["type"];
        let takes = |name: &str| types == name || types.as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let is_numeric = takes("number") || takes("integer");
        if takes("string") || !(is_numeric || takes("boolean")) {
            return Ok(Some(cell.into()));
        }
        if cell.is_empty() {
            return Ok(takes("null").then_some(Value::Null));
        }
        match truth(cell).filter(|_| takes("boolean")) {
            Some(truth) if !is_numeric || sheet.number(cell).is_err() => return Ok(Some(truth.into())),
            None if !is_numeric => return Err(format!("`{cell}` is neither true nor false")),
            _ => {}
        }
        let number = sheet.number(cell)?;
        match number.as_f64().filter(|_| number.is_f64() && !takes("number")) {
            Some(whole) if whole.fract() == 0.0 && whole.abs() < EXACT_MAX => Ok(Some((whole as i64).into())),
            Some(_) => Err(format!("`{cell}` is not an exact whole number")),
            None => Ok(Some(number.into())),
        }
    }
}

/// Spreadsheets save a truth value in their own language.
fn truth(cell: &str) -> Option<bool> {
    match cell.to_lowercase().as_str() {
        "true" | "yes" | "y" | "1" | "wahr" | "vrai" | "verdadero" | "verdadeiro" | "vero" | "waar" => Some(true),
        "false" | "no" | "n" | "0" | "falsch" | "faux" | "falso" | "onwaar" => Some(false),
        _ => None,
    }
}
