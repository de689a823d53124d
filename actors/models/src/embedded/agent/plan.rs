//! Pairs each clause of a message with the tool that it asks for, and fills in the calls.

use serde_json::Value;

use super::outcome::{Outcome, excerpt};
use super::wish::{self, Clause, Mood, clauses};
use super::{ASK_PERSON, MESSAGE_BYTES_MAX, Skills, captain, choice, memory};
use crate::embedded::dialogue::Turn;
use crate::embedded::form::{Filled, Form, Mode};
use crate::embedded::text::name_words;
use crate::vectors::clip;
use crate::{ModelError, Request, ToolSpec};

const CLAUSES_MAX: usize = 8;

/// A message's clauses, each with the tool that it asks for.
pub(super) struct Plan<'a>(pub(super) Vec<(Clause, Option<&'a ToolSpec>)>);

impl<'a> Plan<'a> {
    pub(super) async fn new(skills: &impl Skills, request: &'a Request, message: &str) -> Result<Plan<'a>, ModelError> {
        // A worker that could make cards would pass its own goal on for ever.
        let is_plain = |tool: &&ToolSpec| !captain::TOOLS.contains(&&*tool.name) && tool.name != ASK_PERSON;
        let mut tools: Vec<&ToolSpec> =
            request.tools.iter().filter(is_plain).filter(|tool| !memory::is_built_in(tool)).collect();
        let mut clauses = clauses(clip(message, MESSAGE_BYTES_MAX));
        if message.len() > MESSAGE_BYTES_MAX || clauses.len() > CLAUSES_MAX || wish::has_reservation(message) {
            tools.retain(|tool| !choice::acts(tool));
            clauses.truncate(CLAUSES_MAX);
        }
        let mut steps = Vec::new();
        for clause in clauses {
            let tool = choice::choose(skills, &tools, &request.facts, &clause).await?;
            // In "Book a table, and put it under Ada", the second clause only adds to the first.
            let adds = clause.refers_back() && steps.iter().any(|(_, earlier)| *earlier == tool);
            steps.push((clause, tool.filter(|_| !adds)));
        }
        Ok(Plan(steps))
    }

    pub(super) fn has_steps(&self) -> bool {
        self.0.iter().any(|(_, tool)| tool.is_some())
    }

    /// Every call, or in words what they lack. `more` is what else the values may come from.
    pub(super) async fn calls(
        &self,
        skills: &impl Skills,
        request: &Request,
        more: &str,
    ) -> Result<Result<Vec<(String, Value)>, String>, ModelError> {
        let (mut calls, mut lacking) = (Vec::new(), Vec::new());
        for (index, tool) in self.0.iter().enumerate().filter_map(|(index, step)| Some((index, step.1?))) {
            let is_shared = |(clause, tool): &(Clause, Option<_>)| tool.is_none() && clause.mood != Mood::Question;
            let own = self.0.iter().enumerate().filter(|(at, step)| *at == index || is_shared(step));
            let text = own.map(|(_, (clause, _))| &*clause.text).chain([more.trim()]).collect::<Vec<_>>().join(" ");
            let form = Form {
                title: choice::title(&tool.name),
                about: tool.description.clone(),
                schema: tool.parameters.clone(),
                text,
                mode: Mode::Arguments,
                max_tokens: request.max_tokens,
            };
            match skills.fill(form).await? {
                Filled::Whole(arguments) => calls.push((tool.name.clone(), arguments)),
                Filled::Lacking(fields) => lacking.extend(fields.iter().map(|(name, field)| describe(name, field))),
                Filled::Cut(_) => {
                    let (name, most) = (&tool.name, request.max_tokens);
                    let why = format!("the arguments of `{name}` do not fit in {most} tokens: raise `max_tokens`");
                    return Err(ModelError::Permanent(why));
                }
            }
        }
        calls.dedup();
        lacking.dedup();
        Ok(if lacking.is_empty() { Ok(calls) } else { Err(lacking.join(" and ")) })
    }

    /// The results of the calls, and then the answers to the questions that needed none.
    pub(super) async fn tell(
        &self,
        skills: &impl Skills,
        request: &Request,
        done: &[Outcome<'_>],
    ) -> Result<String, ModelError> {
        let mut lines = Vec::new();
        for outcome in done {
            let step = self.0.iter().find(|(_, tool)| tool.is_some_and(|tool| tool.name == outcome.call.name));
            lines.push(outcome.tell(skills, &step.map(|(clause, _)| clause.question()).unwrap_or_default()).await?);
        }
        for (clause, _) in self.0.iter().filter(|(_, tool)| tool.is_none() && self.has_steps()) {
            match clause.mood {
                Mood::Question if !request.facts.is_empty() => {
                    lines.push(skills.quote(&request.facts, Turn::alone(&clause.question())).await?);
                }
                Mood::Order if !clause.refers_back() => lines.push(format!("I have no tool for “{}”", clause.text)),
                _ => {}
            }
        }
        Ok(lines.join("\n"))
    }
}

/// A field, as a person would be asked for it.
fn describe(name: &str, field: &Value) -> String {
    let listed = field["enum"].as_array().map(|values| {
        values.iter().map(|value| value.as_str().map_or_else(|| value.to_string(), String::from)).collect::<Vec<_>>()
    });
    let shape = match field["format"].as_str() {
        Some("date") => Some("as YYYY-MM-DD"),
        Some("date-time") => Some("as YYYY-MM-DDThh:mm:ssZ"),
        Some("time") => Some("as hh:mm:ssZ"),
        _ if field["type"] == "boolean" => Some("yes or no"),
        _ => field["description"].as_str(),
    };
    let hint = listed.map(|values| values.join(", ")).or(shape.map(String::from));
    let hint = hint.map(|hint| format!(" ({})", excerpt(&hint).trim_end_matches('.')));
    format!("the {}{}", name_words(name).join(" "), hint.unwrap_or_default())
}
