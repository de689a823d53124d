//! Fills the keys beside `each` from a feature's properties, or a row's cells.
//!
//! A name that no feature of the file has is an error, since it is a slip. One that this feature
//! merely lacks is empty text, since real tables have gaps.

use std::io;
use std::rc::Rc;

use minijinja::machinery::Token;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};

use super::fields::Field;
use super::maps::Map;
use super::problems::{quote, suggest};
use super::tree::{Node, Value};
use crate::sheet::damage;
use crate::workflow::tokens_of;

/// The most instructions that one template may run.
const FUEL: u64 = 20_000;
/// Reaches the properties whose names are not identifiers, as in `properties["addr:city"]`.
const ALL_PROPERTIES: [&str; 2] = ["properties", "row"];

pub(crate) fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
    environment
}

/// A feature, and the feature of the `each` around its own, if any.
pub(super) struct Scope {
    pub(super) map: Rc<Map>,
    pub(super) feature: usize,
    /// The property that names the feature in messages.
    pub(super) named_by: Option<Rc<str>>,
    pub(super) outer: Option<Rc<Scope>>,
}

impl Scope {
    pub(super) fn label(&self) -> String {
        self.map.label(self.feature, self.named_by.as_deref())
    }

    pub(super) fn fill(&self, text: &str, field: &Field, max_bytes: usize) -> Option<String> {
        if !text.contains("{{") && !text.contains("{%") {
            return Some(text.to_string());
        }
        let cause = |error: &minijinja::Error| match error.kind() {
            minijinja::ErrorKind::OutOfFuel => format!("it takes over {FUEL} operations"),
            kind => error.detail().map_or_else(|| kind.to_string(), str::to_string),
        };
        let tokens = match tokens_of(text) {
            Ok(tokens) => tokens,
            Err(cause) => return field.refuse(format_args!("is not a valid template: {cause}")),
        };
        let environment = &field.reader.templates;
        let template = match environment.template_from_str(text) {
            Ok(template) => template,
            Err(error) => return field.refuse(format_args!("is not a valid template: {}", cause(&error))),
        };
        let mut names = Vec::from_iter(template.undeclared_variables(false));
        names.sort();
        let mut context = Vec::new();
        for name in names {
            let is_all = ALL_PROPERTIES.contains(&&*name) && !self.map.has_property(&name);
            let value = match self.scopes().find(|scope| scope.map.has_property(&name)) {
                _ if is_all => self.all_values(&name, &tokens, field)?,
                Some(scope) => scope.value(&name, field)?,
                None if environment.globals().any(|global| global.0 == name) => continue,
                None if self.outer.is_none() => self.value(&name, field)?,
                None => {
                    let hint = suggest(&name, self.scopes().flat_map(|scope| scope.map.property_names()));
                    let (name, file) = (quote(&name), &self.map.name);
                    return field.refuse(format_args!("uses {name}, which is not a property in {file}; {hint}"));
                }
            };
            context.push((name, value));
        }
        let mut output = Output { bytes: Vec::new(), max_bytes };
        match template.render_captured_to(minijinja::Value::from_pairs(context), &mut output) {
            Ok(_) => String::from_utf8(output.bytes).ok(),
            Err(_) if output.bytes.len() > max_bytes => {
                field.refuse(format_args!("is longer than {max_bytes} bytes for {}", self.label()))
            }
            Err(error) => field.refuse(format_args!("cannot be filled for {}: {}", self.label(), cause(&error))),
        }
    }

    fn scopes(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(self), |scope| scope.outer.as_deref())
    }

    /// A property that `field` uses.
    fn value(&self, name: &str, field: &Field) -> Option<minijinja::Value> {
        if let Some(fault) = self.map.fault_in(name) {
            return field.refuse(format_args!("uses {}, which {fault}", quote(name)));
        }
        let property = self.map.property(self.feature, name);
        if let Some(cell) = property.filter(|_| self.map.table.is_some()).and_then(Node::text)
            && let Some(damage) = damage(&cell)
        {
            let message = format!("{}: its {} is {}, which {damage}", self.label(), quote(name), quote(&cell));
            field.reader.warn(field.line, message);
        }
        Some(property.map_or_else(|| "".into(), convert))
    }

    /// Every property by its name, and by each other spelling with which the template asks `all` for it.
    fn all_values(&self, all: &str, tokens: &[Token], field: &Field) -> Option<minijinja::Value> {
        let value_of = |name: &str| self.map.property(self.feature, name).map_or_else(|| "".into(), convert);
        let mut values: Vec<_> = self.map.property_names().map(|name| (name, value_of(name))).collect();
        for three in tokens.windows(3).filter(|_| self.map.table.is_some()) {
            if let [Token::Ident(of), Token::BracketOpen, Token::Str(name)]
            | [Token::Ident(of), Token::Dot, Token::Ident(name)] = three
                && *of == all
            {
                values.push((*name, self.value(name, field)?));
            }
        }
        Some(minijinja::Value::from_pairs(values))
    }
}

fn convert(node: &Node) -> minijinja::Value {
    match &node.value {
        Value::Null => "".into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(_) => {
            let whole = node.text().and_then(|text| text.parse::<i128>().ok());
            whole.map_or_else(|| node.number().into(), Into::into)
        }
        Value::Text(text) => (**text).into(),
        Value::List(items) => items.iter().map(convert).collect(),
        Value::Map(entries) => minijinja::Value::from_pairs(entries.iter().map(|it| (&*it.key, convert(&it.node)))),
    }
}

/// Stops a template once it has written too much.
pub(crate) struct Output {
    pub(crate) bytes: Vec<u8>,
    pub(crate) max_bytes: usize,
}

impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > self.max_bytes { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
