//! The language model with its tokenizer: builds prompts, remembers their beginnings, and writes text.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::Arc;

use tokenizers::Tokenizer;

use super::Fault;
use super::engine::Stop;
use super::form::grammar::Grammars;
use super::llama::{Context, Llama};
use super::tensors::Tensors;
use crate::store::{TENSORS, TOKENIZER};
use crate::vectors::clip;
use crate::{Finish, Message, Request, Usage};

/// The chat template's marks. They, and the other special tokens below `FIRST_TEXT`, are never made from text.
const TURN_START: u32 = 1;
pub(super) const TURN_END: u32 = 2;
pub(super) const FIRST_TEXT: u32 = 17;

/// Remembered tokens over all prompts. Each takes 80 KB.
const REMEMBERED_TOKENS_MAX: usize = 2048;
/// The prompt for free text, and the parts of it that the system prompt and one message may take.
const PROMPT_TOKENS_MAX: usize = 1280;
const SYSTEM_TOKENS_MAX: usize = 512;
const MESSAGE_TOKENS_MAX: usize = 512;
const REPLY_TOKENS_MAX: usize = 512;
/// No token is much longer, so this bounds the tokenizer's work without losing any that would be kept.
const BYTES_PER_TOKEN_MAX: usize = 16;

/// As an assistant, the model takes a remark for a draft to improve, and rambles.
const MANNER: &str = "You are chatting with a friend. Answer their questions briefly, using what they have told you.";
/// The model's publisher recommends this.
const TEMPERATURE: f64 = 0.2;
/// Sampling is among this many of the likeliest tokens.
const CHOICES_MAX: usize = 40;
/// A small model loops unless the tokens that it has just written are made less likely.
const REPEAT_PENALTY: f32 = 1.1;
const REPEAT_WINDOW: usize = 64;

pub(super) struct Language {
    pub(super) llama: Llama,
    pub(super) grammars: Grammars,
    tokenizer: Arc<Tokenizer>,
    /// Recent prompts, newest first.
    remembered: VecDeque<Context>,
    /// For choosing among names: their scores with no message, by the prompt.
    pub(super) baselines: HashMap<String, Vec<f32>>,
}

/// Text that the model wrote.
pub(super) struct Written {
    pub(super) finish: Finish,
    pub(super) usage: Usage,
}

impl Language {
    pub(super) fn load(folder: &Path) -> Result<Language, Fault> {
        let llama = Llama::load(&mut Tensors::open(&folder.join(TENSORS))?)?;
        let file = std::fs::read(folder.join(TOKENIZER))?;
        let spellings = llguidance::token_bytes_from_tokenizer_json(&serde_json::from_slice(&file)?)?;
        Language::new(llama, Tokenizer::from_bytes(file)?, spellings)
    }

    /// `spellings` holds each token's bytes.
    pub(super) fn new(llama: Llama, mut tokenizer: Tokenizer, spellings: Vec<Vec<u8>>) -> Result<Language, Fault> {
        // This makes "<|im_end|>" in a text a few ordinary characters.
        tokenizer.set_encode_special_tokens(true);
        let tokenizer = Arc::new(tokenizer);
        let grammars = Grammars::new(tokenizer.clone(), spellings)?;
        Ok(Language { llama, grammars, tokenizer, remembered: VecDeque::new(), baselines: HashMap::new() })
    }

    /// The first `most` tokens of `text`, none of them special.
    pub(super) fn tokens(&self, text: &str, most: usize) -> Result<Vec<u32>, Fault> {
        let encoding = self.tokenizer.encode_fast(clip(text, most.saturating_mul(BYTES_PER_TOKEN_MAX)), false)?;
        Ok(encoding.get_ids().iter().copied().filter(|&id| id >= FIRST_TEXT).take(most).collect())
    }

    pub(super) fn spelling(&self, token: u32) -> Result<String, Fault> {
        self.tokenizer.decode(&[token], false)
    }

    /// A context that has read `prompt`, resumed from the remembered prompt that begins most like it.
    pub(super) fn recall(&mut self, prompt: &[u32], stop: &Stop) -> Result<Context, Fault> {
        let nearest = self.remembered.iter().enumerate().max_by_key(|(_, context)| context.shared(prompt));
        let mut context = Context::default();
        if let Some((index, earlier)) = nearest {
            context = earlier.rewound(earlier.shared(prompt))?;
            // One that differs only in its ending, such as the time of day, is superseded.
            if context.len() * 10 >= earlier.len() * 9 {
                self.remembered.remove(index);
            }
        }
        let rest = &prompt[context.len()..];
        let read = if rest.is_empty() { Ok(()) } else { self.llama.read(&mut context, rest, &[], stop).map(drop) };
        // What was read before a stop is kept too, so a caller that times out and asks again gets further.
        if context.len() > 0 {
            self.remembered.push_front(context.clone());
        }
        while self.remembered.iter().map(Context::len).sum::<usize>() > REMEMBERED_TOKENS_MAX {
            self.remembered.pop_back();
        }
        read.map(|()| context)
    }

    /// Writes the assistant's next turn, giving `emit` each piece.
    pub(super) fn write(
        &mut self,
        request: &Request,
        mut emit: impl FnMut(String),
        stop: &Stop,
    ) -> Result<Written, Fault> {
        let mut prompt = self.chat_prompt(request)?;
        let input_tokens = prompt.len() as u64;
        let mut next = prompt.pop().ok_or("the prompt is empty")?;
        let mut context = self.recall(&prompt, stop)?;
        let mut decoder = self.tokenizer.decode_stream(true);
        let (mut reply, mut finish) = (Vec::new(), Finish::Length);
        while reply.len() < REPLY_TOKENS_MAX.min(request.max_tokens as usize) {
            let reading = self.llama.read(&mut context, &[next], &[], stop)?;
            let mut logits = self.llama.logits(&reading)?;
            discourage_repeats(&reply, &mut logits);
            next = sample(&logits, request.temperature.unwrap_or(TEMPERATURE), getrandom::u32().unwrap_or(0))?;
            if next < FIRST_TEXT {
                finish = Finish::Stop;
                break;
            }
            reply.push(next);
            // A character can span tokens, and then comes with the last of them.
            if let Some(piece) = decoder.step(next)? {
                emit(piece);
            }
        }
        Ok(Written { finish, usage: Usage { input_tokens, output_tokens: reply.len() as u64 } })
    }

    /// The system prompt and as many of the latest messages as fit, in the model's chat template.
    pub(super) fn chat_prompt(&self, request: &Request) -> Result<Vec<u32>, Fault> {
        self.chat_prompt_with(MANNER, request)
    }

    /// The same, with another opening to the system prompt.
    pub(super) fn chat_prompt_with(&self, manner: &str, request: &Request) -> Result<Vec<u32>, Fault> {
        let line = |text: &str| self.tokens(&format!("{text}\n"), usize::MAX);
        let turn = |role: &str, text: &str, most: usize| -> Result<Vec<u32>, Fault> {
            Ok([vec![TURN_START], line(role)?, self.tokens(text, most)?, vec![TURN_END], line("")?].concat())
        };
        let system = format!("{manner}\n{}", request.system);
        let mut turns = vec![turn("system", system.trim(), SYSTEM_TOKENS_MAX)?, vec![TURN_START], line("assistant")?];
        for message in request.messages.iter().rev() {
            let turn = match message {
                Message::User(text) | Message::Tool { content: text, .. } => turn("user", text, MESSAGE_TOKENS_MAX)?,
                Message::Assistant { text, .. } => turn("assistant", text, MESSAGE_TOKENS_MAX)?,
            };
            if turns.iter().map(Vec::len).sum::<usize>() + turn.len() > PROMPT_TOKENS_MAX {
                break;
            }
            turns.insert(1, turn);
        }
        Ok(turns.concat())
    }
}

fn discourage_repeats(reply: &[u32], logits: &mut [f32]) {
    let recent = &reply[reply.len().saturating_sub(REPEAT_WINDOW)..];
    for (index, token) in recent.iter().enumerate() {
        if !recent[..index].contains(token) {
            let logit = &mut logits[*token as usize];
            *logit = (*logit / REPEAT_PENALTY).min(*logit * REPEAT_PENALTY);
        }
    }
}

/// Picks a token. `chance` is a uniformly random number.
pub(super) fn sample(logits: &[f32], temperature: f64, chance: u32) -> Result<u32, Fault> {
    let mut choices: Vec<(u32, f32)> = (0..).zip(logits.iter().copied()).filter(|c| c.1.is_finite()).collect();
    let likelier = |a: &(u32, f32), b: &(u32, f32)| b.1.total_cmp(&a.1);
    if choices.len() > CHOICES_MAX {
        choices.select_nth_unstable_by(CHOICES_MAX, likelier);
        choices.truncate(CHOICES_MAX);
    }
    choices.sort_by(likelier);
    let &(likeliest, highest) = choices.first().ok_or("no token is allowed")?;
    if temperature <= 0.0 {
        return Ok(likeliest);
    }
    let weight = |logit: f32| (f64::from(logit - highest) / temperature).exp();
    let mut left = choices.iter().map(|c| weight(c.1)).sum::<f64>() * f64::from(chance) / 2_f64.powi(32);
    let chosen = choices.iter().find(|choice| {
        left -= weight(choice.1);
        left < 0.0
    });
    Ok(chosen.map_or(likeliest, |choice| choice.0))
}
