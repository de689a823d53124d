//! Decides which tools a message asks for, if any.
//!
//! A wrong call does more harm than a missed one. So a tool must be near the request in meaning, a question never
//! reaches a tool that changes something, and the room's facts win wherever they answer better.

use serde_json::json;

use super::wish::{Clause, Mood, is_imperative, is_lookup, is_verb};
use super::{Skills, is_firm};
use crate::embedded::dialogue::Turn;
use crate::embedded::form::{Filled, Form, Mode};
use crate::embedded::text::{among, name_words, terms, words};
use crate::vectors::clip;
use crate::{ModelError, ToolSpec};

/// Similarity, with shared words counted, below which a tool is not what was asked for.
const NEARNESS_MIN: f32 = 0.36;
const OVERLAP_WEIGHT: f32 = 0.3;
/// What an order gains by starting with the tool's own verb.
const VERB_BONUS: f32 = 0.15;
/// What a plain answer from the facts gains over a tool.
const FACTS_BONUS: f32 = 0.2;
/// How near a tool must be for a figure in the request to settle it.
const PARTICULAR_MIN: f32 = 0.45;
/// The language model chooses among the tools that are this close to the nearest.
const RIVAL_MARGIN: f32 = 0.05;
const RIVALS_MAX: usize = 4;
/// A tool's description is embedded once and remembered, but the first request waits for them all.
const TOOLS_MAX: usize = 256;
const ABOUT_BYTES_MAX: usize = 300;
/// Enough for any tool's name.
const CHOICE_TOKENS_MAX: u32 = 160;

/// Verbs that can stand for each other.
const KIN: [&str; 9] = [
    "book reserve schedule arrange make create hold buy order reorder purchase place request",
    "cancel delete remove drop",
    "send email text notify message post",
    "add sign register subscribe enrol create",
    "report log file record submit raise open create",
    "save store keep remember record write",
    "change update move reschedule edit set",
    "renew extend",
    "turn switch set",
];

/// The tool that `clause` asks for.
pub(super) async fn choose<'a>(
    skills: &impl Skills,
    tools: &[&'a ToolSpec],
    facts: &[String],
    clause: &Clause,
) -> Result<Option<&'a ToolSpec>, ModelError> {
    let fits = |tool: &&ToolSpec| !acts(tool) || clause.mood != Mood::Question && is_asked_for(tool, clause);
    let tools: Vec<&ToolSpec> = tools.iter().copied().filter(fits).take(TOOLS_MAX).collect();
    if tools.is_empty() || clause.mood == Mood::Remark {
        return Ok(None);
    }
    let abouts: Vec<String> = tools.iter().map(|tool| about(tool)).collect();
    let nearness = nearness(skills, &clause.text, &abouts).await?;
    let verb = words(&clause.text).into_iter().find(|word| is_verb(word));
    let mut ranked: Vec<(&ToolSpec, f32)> = tools.into_iter().zip(nearness).collect();
    for (tool, nearness) in ranked.iter_mut().filter(|(tool, _)| acts(tool)) {
        *nearness += if verb.as_ref().is_some_and(|verb| verbs(tool).contains(verb)) { VERB_BONUS } else { 0.0 };
    }
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (nearest, best) = ranked[0];
    tracing::debug!(tool = nearest.name, nearness = best, mood = ?clause.mood, "weighed the tools");
    if best < NEARNESS_MIN {
        return Ok(None);
    }
    if clause.mood != Mood::Order && !facts.is_empty() {
        let answer = skills.quote(facts, Turn::alone(&clause.question())).await?;
        // A figure that the facts do not have makes it about one case, such as an order, and not about the rule.
        let is_new = |word: &String| word.contains(|c: char| c.is_ascii_digit()) && !words(&answer).contains(word);
        let is_particular = best >= PARTICULAR_MIN && words(&clause.text).iter().any(is_new);
        let answers = is_firm(&answer) && !is_particular;
        if answers && self::nearness(skills, &clause.text, &[answer]).await?[0] + FACTS_BONUS >= best {
            return Ok(None);
        }
    }
    let rivals = ranked.iter().take(RIVALS_MAX).filter(|(_, nearness)| best - nearness < RIVAL_MARGIN);
    let rivals: Vec<&ToolSpec> = rivals.map(|(tool, _)| *tool).collect();
    if rivals.len() == 1 {
        return Ok(Some(nearest));
    }
    let names: Vec<&str> = rivals.iter().map(|tool| &*tool.name).collect();
    let action = json!({"enum": names, "description": format!("one of {}", names.join(", "))});
    let form = Form {
        title: "choose action".into(),
        about: "Say which action the text asks for.".into(),
        schema: json!({"properties": {"action": action}, "required": ["action"]}),
        text: clause.text.clone(),
        mode: Mode::Free,
        max_tokens: CHOICE_TOKENS_MAX,
    };
    let Filled::Whole(chosen) = skills.fill(form).await? else { return Ok(Some(nearest)) };
    Ok(rivals.into_iter().find(|tool| chosen["action"] == tool.name).or(Some(nearest)))
}

async fn nearness(skills: &impl Skills, text: &str, others: &[String]) -> Result<Vec<f32>, ModelError> {
    let asked = terms(text);
    let overlap = |other: &String| (&terms(other) & &asked).len().min(3) as f32 / asked.len().clamp(1, 3) as f32;
    let similarities = skills.similarities(text, others).await?;
    Ok(similarities.iter().zip(others).map(|(meaning, other)| meaning + OVERLAP_WEIGHT * overlap(other)).collect())
}

/// A tool's name in words, without the name of the server that it comes from.
pub(super) fn title(name: &str) -> String {
    name_words(name.rsplit("__").next().unwrap_or(name)).join(" ")
}

fn about(tool: &ToolSpec) -> String {
    // People name a listed value, such as a room, more often than the thing that it is.
    let fields = tool.parameters["properties"].as_object().into_iter().flat_map(|fields| fields.values());
    let listed = fields.filter_map(|field| field["enum"].as_array()).flatten().filter_map(|value| value.as_str());
    let listed = listed.collect::<Vec<_>>().join(", ");
    let (description, listed) = (clip(&tool.description, ABOUT_BYTES_MAX), clip(&listed, ABOUT_BYTES_MAX));
    format!("{}: {description} {listed}", title(&tool.name)).trim_end().to_owned()
}

/// The first words of its description and of its name.
fn verbs(tool: &ToolSpec) -> Vec<String> {
    let firsts =
        [clip(&tool.description, ABOUT_BYTES_MAX), &title(&tool.name)].map(|text| words(text).into_iter().next());
    let plain = |word: String| {
        let stem = ["s", "es"].iter().filter_map(|end| word.strip_suffix(end)).find(|stem| is_verb(stem));
        stem.unwrap_or(&word).to_owned()
    };
    firsts.into_iter().flatten().map(plain).collect()
}

/// Whether a tool seems to change something. Its description is believed first: `order_status` orders nothing.
pub(super) fn acts(tool: &ToolSpec) -> bool {
    let reads = |verb: &str| is_lookup(verb) && verb != "report" || among("count calculate convert compare work", verb);
    match verbs(tool).iter().find(|word| is_verb(word)) {
        Some(verb) => !reads(verb) && !title(&tool.name).ends_with(" status"),
        None if is_imperative(&words(clip(&tool.description, ABOUT_BYTES_MAX))) => true,
        None => words(&title(&tool.name)).last().is_some_and(|word| is_verb(word) && !reads(word)),
    }
}

/// Whether `clause` asks for what an acting tool does. Nearness cannot tell: to change a booking is near to
/// cancelling it. With no verb at all, as in "A table for two", only a tool that makes something will do.
fn is_asked_for(tool: &ToolSpec, clause: &Clause) -> bool {
    let (own, said) = (verbs(tool), words(&clause.text));
    let said = match &said[..] {
        [may, _, rest @ ..] if among("can could may", may) => rest,
        all => all,
    };
    let are_kin = |a: &str, b: &str| a == b || KIN.iter().any(|verbs| among(verbs, a) && among(verbs, b));
    match said.first().filter(|verb| is_imperative(said) && !among("get give", verb)) {
        Some(verb) if among("make do issue", verb) && said.iter().any(|word| own.contains(word)) => true,
        Some(verb) => own.iter().any(|own| are_kin(own, verb)),
        None => own.iter().any(|own| said.contains(own) || among(KIN[0], own)),
    }
}
