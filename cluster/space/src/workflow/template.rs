//! Fills a workflow's templates.
//!
//! Only the file's own text is ever compiled. Inputs and results are data: they are put in place, and not looked at
//! again. Nothing here reads a clock or a random number, so a step that is worked out afresh is the same step.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use minijinja::value::{Enumerator, Object, ValueKind};
use minijinja::{Environment, Error, ErrorKind};
use serde_json::Value;

use super::names_in;
use crate::file::template::{Output, environment};

/// The most that the templates of one call or prompt may come to.
const FILLED_BYTES_MAX: usize = 256 << 10;
const DEPTH_MAX: usize = 100;
/// The most instructions that one template may run. It allows a line of text for each item of the longest list.
const FUEL: u64 = 100_000;
/// How many compiled expressions a thread keeps, and how long their texts may be.
const COMPILED_MAX: usize = 256;
const COMPILED_BYTES_MAX: usize = 1024;

pub(super) static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = environment();
    environment.set_fuel(Some(FUEL));
    environment.set_formatter(|output, _, value| {
        let written = match json(value).map_err(|fault| Error::new(ErrorKind::InvalidOperation, fault))? {
            Value::String(text) => output.write_str(&text),
            Value::Null => Ok(()),
            other => write!(output, "{other}"),
        };
        Ok(written?)
    });
    environment.add_filter("tojson", |value: minijinja::Value| {
        json(&value).map(|json| json.to_string()).map_err(|fault| Error::new(ErrorKind::InvalidOperation, fault))
    });
    environment
});

/// A value that templates can use. Clones share it.
#[derive(Clone, Debug)]
pub struct Datum(minijinja::Value);

impl From<&Value> for Datum {
    fn from(value: &Value) -> Self {
        Self(match value {
            Value::Null => ().into(),
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) => number.as_i128().map_or_else(|| number.as_f64().into(), Into::into),
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => items.iter().map(|item| Self::from(item).0).collect(),
            Value::Object(fields) => return Self::object(fields.iter().map(|(key, it)| (key.as_str(), it.into()))),
        })
    }
}

macro_rules! data_from {
    ($($plain:ty),*) => {$(
        impl From<$plain> for Datum {
            fn from(plain: $plain) -> Self {
                Self(plain.into())
            }
        }
    )*};
}

data_from!(&str, u64, f64, bool);

impl FromIterator<Datum> for Datum {
    fn from_iter<I: IntoIterator<Item = Datum>>(items: I) -> Self {
        Self(items.into_iter().map(|item| item.0).collect())
    }
}

/// An object whose fields are worked out only when a template reads them.
pub trait Fields: std::fmt::Debug + Send + Sync + 'static {
    /// The names of those that it may have.
    const NAMES: &'static [&'static str];

    /// One of them.
    fn field(&self, name: &str) -> Option<Datum>;
}

#[derive(Debug)]
struct Lazy<T>(T);

impl<T: Fields> Object for Lazy<T> {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<minijinja::Value> {
        self.0.field(key).map(|datum| datum.0)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let names: Vec<_> =
            T::NAMES.iter().filter(|name| self.0.field(name).is_some()).map(|&name| name.into()).collect();
        Enumerator::Iter(Box::new(names.into_iter()))
    }
}

impl Datum {
    /// An object that costs nothing until it is read.
    pub fn lazy(fields: impl Fields) -> Self {
        Self(minijinja::Value::from_object(Lazy(fields)))
    }

    /// An object with these fields.
    pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Datum)>) -> Self {
        Self(minijinja::Value::from_pairs(fields.into_iter().map(|(key, datum)| (key, datum.0))))
    }
}

fn json(value: &minijinja::Value) -> Result<Value, String> {
    json_within(value, &mut { FILLED_BYTES_MAX }, DEPTH_MAX)
}

fn spend(room: &mut usize, bytes: usize) -> Result<(), String> {
    *room = room.checked_sub(bytes).ok_or_else(|| format!("it comes to over {} KiB", FILLED_BYTES_MAX >> 10))?;
    Ok(())
}

fn json_within(value: &minijinja::Value, room: &mut usize, depth: usize) -> Result<Value, String> {
    spend(room, 1 + value.as_str().map_or(0, str::len))?;
    let depth = depth.checked_sub(1).ok_or("it is nested too deeply")?;
    let members = || value.try_iter().map_err(|error| error.to_string());
    Ok(match value.kind() {
        ValueKind::Undefined => return Err(UNDEFINED.into()),
        ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::String => value.as_str().into(),
        ValueKind::Number => {
            let number = match value.is_integer() {
                true => i128::try_from(value.clone()).ok().and_then(serde_json::Number::from_i128),
                false => f64::try_from(value.clone()).ok().and_then(serde_json::Number::from_f64),
            };
            number.ok_or_else(|| format!("{value} is not a number that JSON can hold"))?.into()
        }
        ValueKind::Seq | ValueKind::Iterable => {
            members()?.map(|item| json_within(&item, room, depth)).collect::<Result<_, _>>()?
        }
        ValueKind::Map => {
            let field = |key: minijinja::Value| {
                spend(room, key.as_str().map_or(0, str::len))?;
                Ok((key.to_string(), json_within(&value.get_item(&key).unwrap_or_default(), room, depth)?))
            };
            Value::Object(members()?.map(field).collect::<Result<_, String>>()?)
        }
        kind => return Err(format!("a value of the kind `{kind}` is not JSON")),
    })
}

const UNDEFINED: &str = "it uses a value that is not there; for one that is optional, add `| default(…)`";

pub(super) fn cause(error: &Error) -> String {
    match error.kind() {
        ErrorKind::UndefinedError => UNDEFINED.into(),
        ErrorKind::OutOfFuel => format!("it takes over {FUEL} operations"),
        kind => error.detail().map_or_else(|| kind.to_string(), str::to_owned),
    }
}

pub(super) fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

type Expression = minijinja::Expression<'static, 'static>;

/// The one expression that a template consists of, if it does.
fn sole_expression(text: &str) -> Option<Rc<Expression>> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Option<Rc<Expression>>>> = RefCell::default());
    if text.len() > COMPILED_BYTES_MAX {
        return compile_sole(text).map(Rc::new);
    }
    COMPILED.with_borrow_mut(|compiled| {
        compiled.get(text).cloned().unwrap_or_else(|| {
            if compiled.len() == COMPILED_MAX {
                compiled.clear();
            }
            compiled.entry(text.to_owned()).or_insert(compile_sole(text).map(Rc::new)).clone()
        })
    })
}

fn compile_sole(text: &str) -> Option<Expression> {
    let inside = text.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    // Against the braces, a sign trims white space and is no part of the expression.
    let inside = inside.strip_prefix(['-', '+']).unwrap_or(inside);
    let inside = inside.strip_suffix(['-', '+']).unwrap_or(inside);
    // This rules out `{{ a }} and {{ b }}`, whose inside the compiler would read only as far as the first `}}`.
    ENVIRONMENT.template_from_str(&format!("{{{{ ({inside}) }}}}")).ok()?;
    ENVIRONMENT.compile_expression_owned(inside.to_owned()).ok()
}

/// A condition or a list's source as a template, whether or not it was written with braces.
pub(crate) fn as_expression(text: &str) -> Result<String, String> {
    let template =
        if text.trim().starts_with("{{") { text.trim().to_owned() } else { format!("{{{{ {} }}}}", text.trim()) };
    names_in(&template.as_str().into())?;
    sole_expression(&template)
        .map(|_| template)
        .ok_or_else(|| "it must be one expression, with all of it in one pair of braces".into())
}

/// The names that a step's templates can use.
pub struct Scope(pub Datum);

impl Scope {
    /// Fills every text in a value. A text that is one whole expression becomes that expression's value, of any type.
    pub fn fill(&self, value: &Value) -> Result<Value, String> {
        self.fill_within(value, &mut { FILLED_BYTES_MAX })
    }

    /// Fills a template as text. What is not text itself is written as JSON.
    pub fn text(&self, template: &str) -> Result<String, String> {
        self.render(template, &mut { FILLED_BYTES_MAX }).map_err(|fault| blame(template, &fault))
    }

    /// Whether a condition is true. Zero, and whatever is null or empty, is not.
    pub fn holds(&self, condition: &str) -> Result<bool, String> {
        if let Some((name, text)) =
            compared_with_numbers(condition).find_map(|name| Some((name, self.number_as_text(name)?)))
        {
            let fault = format!("it compares the text {text:?} with a number; write `{name} | float`");
            return Err(blame(condition, &fault));
        }
        match self.fill(&condition.into())? {
            // A spreadsheet's cell is text, and this one would otherwise count as true.
            Value::String(text) if text.trim().eq_ignore_ascii_case("false") => Ok(false),
            value => Ok(Datum::from(&value).0.is_true()),
        }
    }

    /// The same, but one that uses a value which is not there does not hold.
    pub fn holds_if_known(&self, condition: &str) -> Result<bool, String> {
        self.holds(condition).or_else(|fault| if fault.ends_with(UNDEFINED) { Ok(false) } else { Err(fault) })
    }

    fn number_as_text(&self, name: &str) -> Option<String> {
        let value = name.split('.').try_fold(self.0.0.clone(), |value, field| value.get_attr(field).ok())?;
        value.as_str().filter(|text| text.trim().replace(',', ".").parse::<f64>().is_ok()).map(str::to_owned)
    }

    fn fill_within(&self, value: &Value, room: &mut usize) -> Result<Value, String> {
        Ok(match value {
            Value::String(text) if is_template(text) => {
                let filled = match sole_expression(text) {
                    Some(expression) => {
                        let value = expression.eval(self.0.0.clone()).map_err(|error| cause(&error));
                        value.and_then(|value| json_within(&value, room, DEPTH_MAX))
                    }
                    None => self.render(text, room).map(Value::String),
                };
                filled.map_err(|fault| blame(text, &fault))?
            }
            Value::Array(items) => items.iter().map(|item| self.fill_within(item, room)).collect::<Result<_, _>>()?,
            Value::Object(fields) => {
                let fields = fields.iter().map(|(key, value)| Ok((key.clone(), self.fill_within(value, room)?)));
                Value::Object(fields.collect::<Result<_, String>>()?)
            }
            plain => plain.clone(),
        })
    }

    fn render(&self, text: &str, room: &mut usize) -> Result<String, String> {
        if !is_template(text) {
            return Ok(text.to_owned());
        }
        let mut output = Output { bytes: Vec::new(), max_bytes: *room };
        let template = ENVIRONMENT.template_from_str(text).map_err(|error| cause(&error))?;
        let rendered = template.render_captured_to(self.0.0.clone(), &mut output).map(drop);
        spend(room, output.bytes.len())?;
        rendered.map_err(|error| cause(&error))?;
        String::from_utf8(output.bytes).map_err(|error| error.to_string())
    }
}

/// The names that stand on one side of a `<` or a `>` with a number on the other. Jinja holds any text to be greater than
/// any number, which would send `"50" > 100` the wrong way in silence.
fn compared_with_numbers(condition: &str) -> impl Iterator<Item = &str> {
    let is_apart = |c: char| !(c.is_alphanumeric() || matches!(c, '.' | '_' | '-'));
    condition.match_indices(['<', '>']).filter_map(move |(at, _)| {
        let left = condition[..at].trim_end().rsplit(is_apart).next()?;
        let (right, rest) = condition[at + 1..].trim_start_matches(['=', ' ']).split_once(is_apart)?;
        let is_filtered = rest.trim_start().starts_with('|') || condition[at..].split_once(right)?.1.starts_with('|');
        match (left.parse::<f64>(), right.parse::<f64>()) {
            (Err(_), Ok(_)) => Some(left),
            (Ok(_), Err(_)) if !is_filtered => Some(right),
            _ => None,
        }
    })
}

fn blame(template: &str, fault: &str) -> String {
    let shown = &template[..template.floor_char_boundary(120)];
    format!(
        "the template `{}{}` cannot be filled: {fault}",
        shown.trim(),
        if shown.len() < template.len() { "…" } else { "" }
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scope() -> Scope {
        let input =
            json!({ "n": 7, "big": u64::MAX, "x": 1.0, "no": null, "list": [1, "a"], "evil": "\"}, {{ 6 * 7 }}" });
        Scope((&json!({ "input": input })).into())
    }

    #[test]
    fn a_whole_expression_keeps_its_type_and_values_are_not_evaluated_again() {
        for (template, filled) in [
            ("{{ input.n }}", json!(7)),
            (" {{ input.big }}\n", json!(u64::MAX)),
            ("{{ input.x }}", json!(1.0)),
            ("{{- input.n }}", json!(7)),
            ("{{- -input.n -}}", json!(-7)),
            ("{{ input.no }}", json!(null)),
            ("{{ {'a': {'b': input.list}} }}", json!({ "a": { "b": [1, "a"] } })),
            ("{{ input.list | map('string') }}", json!(["1", "a"])),
            ("{{ input.n | string }}", json!("7")),
            ("{{ input.n }}{{ input.n }}", json!("77")),
            ("{{ input.n }} and {{ input.list }}{{ input.no }} {{ input.n > 1 }}", json!("7 and [1,\"a\"] true")),
            ("{{ input.evil }}", json!("\"}, {{ 6 * 7 }}")),
            ("<{{ input.evil }}>", json!("<\"}, {{ 6 * 7 }}>")),
            ("{{ input.gone | default('x') }}", json!("x")),
            (
                "{% for i in range(1000) %}{{ input.no }}{{ input.no }}{{ (input.n + input.x > i) and input.no or input.no }}{% endfor %}",
                json!(""),
            ),
            ("{# not a comment }", json!("{# not a comment }")),
        ] {
            assert_eq!(scope().fill(&json!({ "a": [template] })), Ok(json!({ "a": [filled] })), "{template}");
        }
    }

    #[test]
    fn what_is_missing_or_too_much_is_an_error() {
        for (template, cause) in [
            ("{{ input.gone }}", "not there"),
            ("{{ [input.gone] }}", "not there"),
            ("a {{ input.gone }}", "not there"),
            ("{{ 'x' * 300000 }}", "256 KiB"),
            ("{% for i in range(900) %}{{ 'x' * 999 }}{% endfor %}", "256 KiB"),
            ("{% for i in range(9999) %}{% for j in range(9999) %}{% endfor %}{% endfor %}", "100000 operations"),
            ("{{ 2 ** 100 }}", "JSON can hold"),
        ] {
            let error = scope().fill(&template.into()).unwrap_err();
            assert!(error.contains(cause) && error.contains(&template[..10]), "{error}");
        }
        assert!(scope().holds("{{ input.gone }}").is_err());
    }

    #[test]
    fn a_condition_is_one_expression_with_or_without_braces() {
        for (condition, holds) in
            [("input.n > 5", true), ("{{ input.no }}", false), ("'False'", false), ("false", false)]
        {
            assert_eq!(scope().holds(&as_expression(condition).unwrap()), Ok(holds), "{condition}");
        }
        let cells = Scope((&json!({ "input": { "n": "50" } })).into());
        for (condition, holds) in [
            ("input.n>100", None),
            ("100 <= input.n", None),
            ("input.n | float > 100", Some(false)),
            ("9 < input.n|int", Some(true)),
        ] {
            assert_eq!(cells.holds(&as_expression(condition).unwrap()).ok(), holds, "{condition}");
        }
        for condition in ["{{ input.n }} > 5", "{{ a }} and {{ b }}", "input.n >", "a }} {{ b", "{{ a) }}{{ (b }}"] {
            assert!(as_expression(condition).is_err(), "{condition}");
        }
    }
}
