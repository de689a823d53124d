//! Gives a reply the shape of an `output_schema`.

use serde_json::Value;

use super::outcome::{FAILED, REFUSED, excerpt};
use super::{CANNOT, Skills, is_firm};
use crate::embedded::answer::{HEDGE, HEDGE_ZH};
use crate::embedded::dialogue::Turn;
use crate::embedded::form::{Filled, Form, Mode};
use crate::embedded::text::{name_words, sentences, terms};
use crate::{Finish, Message, ModelError, Purpose, Request};

/// Each field beyond the first may add a sentence of the facts to what was found, up to this many.
const FIELDS_MAX: usize = 6;

/// JSON that fits `schema`, from what was `found`, or from the model itself if nothing is known.
pub(in crate::embedded) async fn shape(
    skills: &impl Skills,
    request: &Request,
    schema: &Value,
    found: Option<String>,
) -> Result<(String, Finish), ModelError> {
    let said =
        request.messages.iter().rev().find_map(|it| if let Message::User(text) = it { Some(text) } else { None });
    let asked =
        excerpt(if let Purpose::Task(goal) = &request.purpose { goal } else { said.map_or("", String::as_str) });
    let (mode, text) = match found {
        None => (Mode::Free, asked.clone()),
        // Values copied from an apology would pass for a result.
        Some(found) if [REFUSED, FAILED].iter().any(|words| found.contains(words)) => return Err(unfilled(&found)),
        Some(found) => (Mode::Result, sources(skills, request, schema, &asked, &found).await?),
    };
    let form = Form {
        title: "answer".into(),
        about: asked,
        schema: schema.clone(),
        text,
        mode,
        max_tokens: request.max_tokens,
    };
    if form.text.is_empty() && mode == Mode::Result {
        return Err(unfilled("nothing that is known here answers the request"));
    }
    match skills.fill(form).await? {
        Filled::Whole(json) => Ok((json.to_string(), Finish::Stop)),
        Filled::Cut(json) => Ok((json.to_string(), Finish::Length)),
        Filled::Lacking(fields) => {
            let names: Vec<String> = fields.iter().map(|(name, _)| format!("`{name}`")).collect();
            let names = names.join(", ");
            Err(unfilled(&format!("nothing that is known gives {names}; allow null there, or add it to a context")))
        }
    }
}

/// What was found, and the sentences of the facts that the schema's fields ask for besides.
async fn sources(
    skills: &impl Skills,
    request: &Request,
    schema: &Value,
    asked: &str,
    found: &str,
) -> Result<String, ModelError> {
    let found = found.replace(HEDGE, "").replace(HEDGE_ZH, "");
    let mut text = if is_firm(&found) && !found.contains(CANNOT) { found } else { String::new() };
    let fields = schema["properties"].as_object().filter(|fields| fields.len() > 1 && !request.facts.is_empty());
    for (name, field) in fields.into_iter().flatten().take(FIELDS_MAX) {
        let name = name_words(name).join(" ");
        if terms(&name).is_subset(&terms(&text)) {
            continue;
        }
        let mut turn = Turn::alone(&format!("What is the {}?", field["description"].as_str().unwrap_or(&name)));
        turn.lead = Some(Turn::alone(asked).question);
        let answer = skills.quote(&request.facts, turn).await?;
        for sentence in sentences(&answer).into_iter().filter(|_| is_firm(&answer)) {
            if !text.contains(&sentence) {
                text += &format!(" {sentence}");
            }
        }
    }
    Ok(text.trim().to_owned())
}

fn unfilled(why: &str) -> ModelError {
    ModelError::Permanent(format!("the embedded model cannot fill in `output_schema`: {why}"))
}
