//! Checks JSON against a JSON Schema, where neither can be trusted.
//!
//! A schema may come from an MCP server, and a value from a model. So nothing is ever fetched,
//! patterns match in linear time, and `bounds` limits how deep a check can recurse.

mod bounds;
#[cfg(test)]
mod tests;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

pub(crate) use self::bounds::SCHEMA_MAX_BYTES;

/// The most faults in one message. More would crowd a model's prompt, and are often the same fault again.
const FAULTS_MAX: usize = 5;
const FAULT_MAX_CHARS: usize = 400;
/// A longer value is not repeated in a message, since its path says which it is.
const SHOWN_MAX_BYTES: usize = 60;
/// The most memory for one compiled pattern.
const PATTERN_MAX_BYTES: usize = 1 << 20;

/// A compiled JSON Schema, of draft 2020-12 unless its `$schema` names another.
#[derive(Debug)]
pub struct Schema {
    source: Value,
    validator: Validator,
}

impl Schema {
    /// Compiles a schema, or says what is wrong with it. A `$ref` may only point within it.
    pub fn new(schema: &Value) -> Result<Schema, String> {
        bounds::check_schema(schema)?;
        let patterns = PatternOptions::regex().size_limit(PATTERN_MAX_BYTES).dfa_size_limit(PATTERN_MAX_BYTES);
        match jsonschema::options().offline().with_pattern_options(patterns).build(schema) {
            Ok(validator) => Ok(Schema { source: schema.clone(), validator }),
            Err(error) if matches!(error.kind(), Kind::Format { format } if format == "regex") => {
                Err(format!("{}; a pattern cannot look around, refer back, or be vast", describe(&error)))
            }
            Err(error) => Err(describe(&error)),
        }
    }

    /// Says what is wrong with a value, if anything: a few faults, each with its path.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        bounds::check_value(value)?;
        if self.validator.is_valid(value) {
            return Ok(());
        }
        if !bounds::can_explain(&self.source, value) {
            return Err("the value does not match the schema, and is too large or too deep to say where".into());
        }
        let mut errors = self.validator.iter_errors(value);
        let mut faults: Vec<String> = errors.by_ref().take(FAULTS_MAX).map(|error| describe(&error)).collect();
        faults.extend(Some(errors.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
        Err(faults.join("; "))
    }
}

/// One fault on one line, with nothing in it that a terminal would act on.
fn describe(error: &ValidationError) -> String {
    let fault = match error.kind() {
        // That no choice fits gives nothing to act on, so each says what it lacks.
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            let reasons = context.iter().filter_map(|errors| errors.first()).take(FAULTS_MAX);
            let reasons: Vec<String> = reasons.map(|reason| state(reason, error.instance_path().as_str())).collect();
            format!("{}no allowed form fits ({})", place(error, ""), reasons.join(", or "))
        }
        _ => state(error, ""),
    };
    let shown = fault.chars().take(FAULT_MAX_CHARS).map(|c| if c.is_control() { ' ' } else { c });
    shown.chain(fault.chars().nth(FAULT_MAX_CHARS).map(|_| '…')).collect()
}

/// Where a fault is, unless that goes without saying.
fn place(error: &ValidationError, known: &str) -> String {
    let path = error.instance_path().as_str();
    if path == known { String::new() } else { format!("at {path}: ") }
}

fn state(error: &ValidationError, known_path: &str) -> String {
    let value = Some(error.instance().to_string()).filter(|json| json.len() <= SHOWN_MAX_BYTES);
    let (place, value) = (place(error, known_path), value.unwrap_or("the value".into()));
    match error.kind() {
        // The validator's own message stops after a few options.
        Kind::Enum { options } => format!("{place}{value} is not one of {options}"),
        _ => format!("{place}{}", error.masked_with(value)),
    }
}
