//! Asks the language model which sentence answers a question, by watching it read.
//!
//! Told to copy the right sentence, the model does so about a third of the time, and its yes or no is a coin toss.
//! But it finds the sentence far more often than it says it. One attention head links a question's words to words of
//! like meaning in the notice ("coeliac" to "gluten-free"), and three more turn to the sentence that it is about to
//! copy. So one pass over the question scores every sentence, and the notice itself is read once and remembered.
//!
//! The heads and weights belong to the pinned model and to this prompt. They were fitted on
//! `evaluation/questions.txt` as one logistic choice among the sentences and "none of them", with sentences also
//! removed and added, and the weights in `answer` with them.

use std::ops::Range;

use super::Fault;
use super::dialogue::Turn;
use super::engine::Stop;
use super::language::Language;
use super::llama::Head;
use super::text::is_telling;

const EXAMPLE: &str = "\
Each question is answered with one sentence copied from the notice, or with \"Not stated.\"

Notice:
The museum is open from 10 to 5.
Entry costs $8.
Photography is allowed without flash.
Coats can be left in the cloakroom.
The building dates from 1890.

Q: Can I take pictures?
A: Photography is allowed without flash.

Q: Is there a gift shop?
A: Not stated.

Q: Where do I put my jacket?
A: Coats can be left in the cloakroom.

Q: How much is the audio guide?
A: Not stated.

Q: When do you shut?
A: The museum is open from 10 to 5.

Notice:
";
const REFUSAL: &str = " Not stated";

/// The head that matches meanings; the head that falls back on the example when nothing matches; those that copy.
const HEADS: [Head; 5] = [(17, 5), (20, 1), (23, 1), (23, 4), (23, 12)];
const MATCHING_WEIGHT: f32 = 1.3;
const COPYING_WEIGHT: f32 = 0.98;
const NONE_BIAS: f32 = -4.77;
const NONE_REFUSAL_WEIGHT: f32 = 0.86;
const NONE_LENGTH_WEIGHT: f32 = -1.09;
const NONE_EXAMPLE_WEIGHT: f32 = -1.48;
const NONE_EXAMPLE_REFUSAL_WEIGHT: f32 = -0.59;

/// How much a word such as "the" counts beside a telling one, and the lead of a follow-up beside the follow-up.
const FUNCTION_WORD_SHARE: f32 = 0.13;
const LEAD_SHARE: f32 = 0.3;

/// Two questions in a row look less answerable to the model than either is.
const NONE_FOLLOW_UP_BIAS: f32 = -1.5;

const SENTENCE_TOKENS_MAX: usize = 200;
const QUESTION_TOKENS_MAX: usize = 200;

/// Scores whose exponentials are in proportion to the chances.
pub(super) struct Evidence {
    pub(super) sentences: Vec<f32>,
    /// For there being no answer.
    pub(super) none: f32,
    pub(super) prompt_tokens: usize,
}

pub(super) fn weigh(language: &mut Language, notice: &[String], turn: &Turn, stop: &Stop) -> Result<Evidence, Fault> {
    let fixed = |text| language.tokens(text, usize::MAX);
    let (mut prompt, refusal, ending) = (fixed(EXAMPLE)?, fixed(REFUSAL)?, fixed("\nA:")?);
    // The very first token draws the attention that has nowhere to go, so it is no part of the example.
    let example = 1..prompt.len();
    let refusals: Vec<usize> = example.clone().filter(|&at| refusal.contains(&prompt[at])).collect();
    let mut spans = Vec::new();
    for sentence in notice {
        let start = prompt.len();
        prompt.extend(language.tokens(&format!("{sentence}\n"), SENTENCE_TOKENS_MAX)?);
        spans.push(start..prompt.len());
    }
    prompt.extend(fixed("\nQ:")?);

    let (mut question, mut shares) = (Vec::new(), Vec::new());
    for (text, share) in turn.lead.iter().map(|lead| (lead, LEAD_SHARE)).chain([(&turn.question, 1.0)]) {
        for token in language.tokens(&format!(" {text}"), QUESTION_TOKENS_MAX)? {
            let telling = is_telling(&language.spelling(token)?.trim().to_lowercase());
            shares.push(if telling { share } else { share * FUNCTION_WORD_SHARE });
            question.push(token);
        }
    }
    question.extend(ending);

    let mut context = language.recall(&prompt, stop)?;
    let reading = language.llama.read(&mut context, &question, &HEADS, stop)?;
    let [matching, falling_back, copying @ ..] = &reading.attention[..] else { return Err("a head is missing".into()) };
    let last = question.len() - 1;
    let mass = |row: &[f32], span: &Range<usize>| row[span.clone()].iter().sum::<f32>();
    let from_question = |head: &[Vec<f32>], span: &Range<usize>| {
        let total: f32 = head.iter().zip(&shares).map(|(row, share)| share * mass(row, span)).sum();
        log(total / shares.iter().sum::<f32>())
    };
    let sentences = spans.iter().map(|span| {
        let copied = copying.iter().map(|head| log(mass(&head[last], span))).sum::<f32>() / copying.len() as f32;
        MATCHING_WEIGHT * from_question(matching, span) + COPYING_WEIGHT * copied
    });
    let none = NONE_BIAS
        + if turn.lead.is_some() { NONE_FOLLOW_UP_BIAS } else { 0.0 }
        + NONE_REFUSAL_WEIGHT * log_chance(&language.llama.logits(&reading)?, refusal[0])
        + NONE_LENGTH_WEIGHT * log((prompt.len() - example.end) as f32)
        + NONE_EXAMPLE_WEIGHT * from_question(falling_back, &example)
        + NONE_EXAMPLE_REFUSAL_WEIGHT * log(refusals.iter().map(|&at| falling_back[last][at]).sum());
    Ok(Evidence { sentences: sentences.collect(), none, prompt_tokens: context.len() })
}

fn log(value: f32) -> f32 {
    value.max(f32::MIN_POSITIVE).ln()
}

fn log_chance(logits: &[f32], token: u32) -> f32 {
    let highest = logits.iter().copied().fold(f32::MIN, f32::max);
    logits[token as usize] - highest - logits.iter().map(|logit| (logit - highest).exp()).sum::<f32>().ln()
}
