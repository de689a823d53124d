//! Fills in a JSON Schema from a text: a tool's arguments from a person's words, or a result from what was found.
//!
//! Rules find the values that each field could have (`values`), the schema is narrowed to those (`narrow`), and the
//! model chooses among them under that grammar (`grammar`). So a value can be in the wrong field, but not made up.

pub(super) mod grammar;
mod narrow;
mod values;

use serde_json::{Map, Value, json};

use self::grammar::Json;
use self::narrow::{Narrower, fields, record};
use super::Fault;
use super::engine::Stop;
use super::language::Language;
use super::text::{name_words, one_line, words};
use crate::Usage;
use crate::vectors::clip;

const EXAMPLES: &str = r#"Each form is filled in from its text. A value is copied from the text, or is null if the text does not give it.

Form: send parcel. Send a parcel by courier.
- city: where it goes
- weight_kg
- recipient
Text: Please post this 3 kg box to Lyon for Marta Silva.
{"city": "Lyon", "weight_kg": 3, "recipient": "Marta Silva"}

Form: order paint. Order tins of paint.
- colour
- tins: how many
- room
Text: I need two tins of dark green paint.
{"colour": "dark green", "tins": 2, "room": null}

Form: find recipe. Search the recipes.
- dish: what to cook
- minutes: the most time to spend
Text: Is there a recipe for onion soup?
{"dish": "onion soup", "minutes": null}

Form: leave note. Leave a note for a teacher.
- teacher
- note
Text: Let Mr Okafor know that the bus is running late.
{"teacher": "Mr Okafor", "note": "the bus is running late"}

"#;

/// The text, and the description of the form, that the model reads.
pub(super) const TEXT_BYTES_MAX: usize = 1200;
const ABOUT_BYTES_MAX: usize = 240;
const FORM_TOKENS_MAX: usize = 400;
const JSON_TOKENS_MAX: usize = 512;
/// How often a form is filled in again because two fields took the same words.
const REFILLS_MAX: usize = 3;

/// Where values may come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// Only from the text, since something will be done with them.
    Arguments,
    /// From the text, but the model may judge booleans, scales and listed values.
    Result,
    /// From the model.
    Free,
}

#[derive(Clone, Debug)]
pub(super) struct Form {
    pub(super) title: String,
    pub(super) about: String,
    pub(super) schema: Value,
    pub(super) text: String,
    pub(super) mode: Mode,
    pub(super) max_tokens: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Filled {
    Whole(Value),
    /// The value fits its schema, but was ended early for want of tokens.
    Cut(Value),
    /// The required fields, with their schemas, that the text has no value for.
    Lacking(Vec<(String, Value)>),
}

pub(super) fn fill(language: &mut Language, form: &Form, stop: &Stop) -> Result<(Filled, Usage), Fault> {
    let text = clip(&form.text, TEXT_BYTES_MAX);
    // What follows these in a description is likely to be examples of values.
    let purpose = ["such as", "e.g", "for example", ". ", ":", "("]
        .iter()
        .fold(&*form.about, |about, mark| about.split(mark).next().unwrap_or(about));
    let title = if form.mode == Mode::Arguments { format!("{} {purpose}", form.title) } else { String::new() };
    let mut narrower = Narrower::new(&language.grammars, &form.schema, text, &title, form.mode);
    let root = narrower.resolve(&form.schema);
    let fields = fields(&root);
    let mut usage = Usage::default();
    if form.mode != Mode::Arguments && fields.is_empty() {
        let Some(schema) = narrower.narrow("answer", &root, 0).or_else(|| narrower.stand_in(&root)) else {
            return Ok((Filled::Lacking(vec![("answer".into(), root)]), usage));
        };
        let json = write(language, form, &[], &schema, &mut usage, stop)?;
        return Ok((if json.cut { Filled::Cut(json.value) } else { Filled::Whole(json.value) }, usage));
    }

    let (mut open, mut stand_ins, mut shown) = (Map::new(), Map::new(), Vec::new());
    // A null is how the model says that none of a field's candidates belongs there.
    let mut nullable = Vec::new();
    for (name, field, required) in &fields {
        if !(*required && form.mode != Mode::Arguments || narrower.is_given(name, field, *required)) {
            nullable.push(name.clone());
        }
        stand_ins.extend(narrower.stand_in(field).filter(|_| *required).map(|it| (name.clone(), it["const"].clone())));
        if let Some(left) = narrower.narrow(name, field, 1) {
            open.insert(name.clone(), left);
            shown.push((name.clone(), narrower.resolve(field)));
        }
    }
    let (mut given, mut cut) = (Map::new(), false);
    for _ in 0..=REFILLS_MAX {
        if open.is_empty() {
            given.clear();
            break;
        }
        let offered = open.iter().map(|(name, left)| match nullable.contains(name) {
            true => (name.clone(), json!({"anyOf": [left, {"type": "null"}]})),
            false => (name.clone(), left.clone()),
        });
        let schema = record(offered.collect(), open.keys().cloned().collect());
        let json = write(language, form, &shown, &schema, &mut usage, stop)?;
        (given, cut) = (json.value.as_object().cloned().unwrap_or_default(), json.cut);
        given.retain(|_, value| !value.is_null());
        let Some(name) = repeated(&given, text).filter(|_| form.mode == Mode::Arguments) else { break };
        let taken = given.shift_remove(&name).unwrap_or_default();
        let left = open[&name]["enum"].as_array().into_iter().flatten().filter(|value| **value != taken);
        nullable.push(name.clone());
        match left.cloned().collect::<Vec<_>>() {
            left if left.is_empty() => drop(open.shift_remove(&name)),
            left => open[&name] = json!({"enum": left}),
        }
    }

    // Given an optional text to fill, the model restates the request, with the values that it has already placed.
    for (name, ..) in fields.iter().filter(|field| !field.2 && form.mode == Mode::Arguments) {
        let own = given.get(name).and_then(Value::as_str).unwrap_or_default();
        let is_inside = |other: &str| other.len() < own.len() && own.contains(other);
        if given.values().filter_map(Value::as_str).any(is_inside) {
            given.shift_remove(name);
        }
    }

    let (mut whole, mut lacking) = (Map::new(), Vec::new());
    for (name, field, required) in fields {
        match given.remove(&name).or_else(|| stand_ins.remove(&name)) {
            Some(value) => drop(whole.insert(name, without_repeats(value, &field))),
            None if required => lacking.push((name, field)),
            None => {}
        }
    }
    let filled = match () {
        _ if cut && (lacking.is_empty() || form.mode == Mode::Arguments) => Filled::Cut(whole.into()),
        _ if lacking.is_empty() => Filled::Whole(whole.into()),
        _ => Filled::Lacking(lacking),
    };
    Ok((filled, usage))
}

fn write(
    language: &mut Language,
    form: &Form,
    fields: &[(String, Value)],
    schema: &Value,
    usage: &mut Usage,
    stop: &Stop,
) -> Result<Json, Fault> {
    let grammar = language.grammars.compile(schema)?;
    let brief = |text: &str| one_line(clip(text, ABOUT_BYTES_MAX));
    let mut heading = format!("Form: {}. {}", brief(&form.title), brief(&form.about));
    for (name, field) in fields {
        heading += &format!("\n- {}", brief(name));
        heading.extend(field["description"].as_str().map(|about| format!(": {}", brief(about))));
        heading.extend(field["examples"].get(0).map(|example| format!(", such as {}", brief(&example.to_string()))));
    }
    let prompt =
        [language.tokens(EXAMPLES, usize::MAX)?, language.tokens(heading.trim_end(), FORM_TOKENS_MAX)?].concat();
    let text = format!("\nText: {}\n", one_line(clip(&form.text, TEXT_BYTES_MAX)));
    let mut unread = language.tokens(&text, usize::MAX)?;
    let (mut context, prompt_tokens) = (None, prompt.len() + unread.len());
    let json = grammar.write(JSON_TOKENS_MAX.min(form.max_tokens as usize), |tokens| {
        let context = match &mut context {
            Some(context) => context,
            None => context.insert(language.recall(&prompt, stop)?),
        };
        unread.extend(tokens);
        language.llama.logits(&language.llama.read(context, &std::mem::take(&mut unread), &[], stop)?)
    })?;
    usage.input_tokens = if context.is_some() { prompt_tokens as u64 } else { usage.input_tokens };
    usage.output_tokens = json.tokens as u64;
    Ok(json)
}

/// A field that has taken the same words as an earlier one, though the text has them only once.
fn repeated(given: &Map<String, Value>, text: &str) -> Option<String> {
    let spelt = |value: &Value| match value {
        Value::String(text) => Some(words(text)),
        Value::Number(number) => Some(name_words(&number.to_string())),
        _ => None,
    };
    let (text, mut earlier) = (words(text), Vec::new());
    for (name, own) in given.iter().filter_map(|(name, value)| Some((name, spelt(value)?))) {
        if earlier.contains(&own) && !own.is_empty() && text.windows(own.len()).filter(|run| *run == own).count() < 2 {
            return Some(name.clone());
        }
        earlier.push(own);
    }
    None
}

/// A small model pads a list by saying an item again.
fn without_repeats(value: Value, field: &Value) -> Value {
    let Value::Array(items) = &value else { return value };
    let firsts = items.iter().enumerate().filter(|(at, item)| !items[..*at].contains(item));
    let firsts: Vec<Value> = firsts.map(|(_, item)| item.clone()).collect();
    let is_plain = field.get("prefixItems").is_none() && field.get("items").is_some();
    if is_plain && firsts.len() as u64 >= field["minItems"].as_u64().unwrap_or(0) { firsts.into() } else { value }
}
