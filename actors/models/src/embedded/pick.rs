//! Has the language model choose one of a few names, by how likely it is to write each.
//!
//! A small model favours some names whatever it is asked. So each is scored by how much likelier the message makes it
//! than an empty one does.

use super::Fault;
use super::engine::Stop;
use super::language::{Language, TURN_END};
use crate::{Message, Request, Usage};

const NAME_TOKENS_MAX: usize = 32;
const EMPTY: &str = "(nothing)";
/// How many prompts' scores for the empty message are kept.
const BASELINES_MAX: usize = 64;

impl Language {
    pub(super) fn pick(&mut self, request: &Request, names: &[String], stop: &Stop) -> Result<(String, Usage), Fault> {
        let spelt = |name: &String| Ok([self.tokens(name, NAME_TOKENS_MAX)?, vec![TURN_END]].concat());
        let spellings = names.iter().map(spelt).collect::<Result<Vec<_>, Fault>>()?;
        let key = format!("{}\n{}", request.system, names.join("\n"));
        if !self.baselines.contains_key(&key) {
            let empty = Request { messages: vec![Message::User(EMPTY.into())], ..request.clone() };
            let (baseline, _) = self.scores(&empty, &spellings, stop)?;
            if self.baselines.len() == BASELINES_MAX {
                self.baselines.clear();
            }
            self.baselines.insert(key.clone(), baseline);
        }
        let (scores, input_tokens) = self.scores(request, &spellings, stop)?;
        let gains = scores.iter().zip(&self.baselines[&key]).map(|(score, baseline)| score - baseline);
        let (name, _) =
            names.iter().zip(gains).max_by(|a, b| a.1.total_cmp(&b.1)).ok_or("there is nothing to choose")?;
        Ok((name.clone(), Usage { input_tokens, output_tokens: 1 }))
    }

    /// The logarithm of each name's likelihood, as far as it takes to tell it from the others, and the prompt's length.
    fn scores(&mut self, request: &Request, spellings: &[Vec<u32>], stop: &Stop) -> Result<(Vec<f32>, u64), Fault> {
        let mut prompt = self.chat_prompt_with("", request)?;
        let (length, last) = (prompt.len() as u64, prompt.pop().ok_or("the prompt is empty")?);
        let mut scores = vec![0.0; spellings.len()];
        // Each is a context, the token that comes next, and the names that begin so, with how far they have been read.
        let mut branches = vec![(self.recall(&prompt, stop)?, last, Vec::from_iter(0..spellings.len()), 0)];
        while let Some((mut context, next, names, depth)) = branches.pop() {
            let logits = self.llama.logits(&self.llama.read(&mut context, &[next], &[], stop)?)?;
            let mut tokens: Vec<u32> = names.iter().filter_map(|&name| spellings[name].get(depth).copied()).collect();
            tokens.sort_unstable();
            tokens.dedup();
            let most = tokens.iter().map(|&token| logits[token as usize]).fold(f32::MIN, f32::max);
            let total = tokens.iter().map(|&token| (logits[token as usize] - most).exp()).sum::<f32>().ln() + most;
            for token in tokens {
                let alike: Vec<_> =
                    names.iter().copied().filter(|&it| spellings[it].get(depth) == Some(&token)).collect();
                alike.iter().for_each(|&name| scores[name] += logits[token as usize] - total);
                if alike.len() > 1 && token != TURN_END {
                    branches.push((context.clone(), token, alike, depth + 1));
                }
            }
        }
        Ok((scores, length))
    }
}
