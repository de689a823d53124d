//! Writes JSON that fits a schema, by letting the model choose only among the tokens that llguidance allows.
//!
//! A token that the schema forces costs no pass of its own: it is read together with those around it. When the
//! tokens run out, the latest are taken back until the shortest ending fits, so what is returned is always whole.

use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{InferenceCapabilities, TokEnv, TokRxInfo, TokTrie, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};
use tokenizers::Tokenizer;

use crate::embedded::Fault;
use crate::embedded::language::{FIRST_TEXT, TURN_END, sample};
use crate::vectors::clip;

/// What an ending is made of, with those that end a value soonest first.
const CLOSERS: &[u8] = b"\"}],:n0123456789";
/// llguidance follows its reason with a dump of its state.
const REASON_BYTES_MAX: usize = 200;

struct Vocabulary {
    trie: TokTrie,
    tokenizer: Arc<Tokenizer>,
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| match self.tokenizer.encode_fast(text, false) {
            Ok(encoding) => encoding.get_ids().to_vec(),
            Err(_) => self.trie.greedy_tokenize(text.as_bytes()),
        })
    }
}

/// Compiles schemas for one vocabulary.
pub(in crate::embedded) struct Grammars(ParserFactory);

/// One schema, ready to constrain any number of texts.
pub(in crate::embedded) struct Grammar {
    start: Matcher,
    vocabulary: TokEnv,
}

/// A value that fits its schema.
pub(in crate::embedded) struct Json {
    pub(in crate::embedded) value: Value,
    pub(in crate::embedded) tokens: usize,
    /// Whether it was ended early for want of tokens.
    pub(in crate::embedded) cut: bool,
}

impl Grammars {
    /// `spellings` holds each token's bytes.
    pub(in crate::embedded) fn new(tokenizer: Arc<Tokenizer>, mut spellings: Vec<Vec<u8>>) -> Result<Grammars, Fault> {
        for (token, spelling) in spellings.iter_mut().enumerate().take(FIRST_TEXT as usize) {
            *spelling = [&[TokTrie::SPECIAL_TOKEN_MARKER], format!("<{token}>").as_bytes()].concat();
        }
        let trie = TokTrie::from(&TokRxInfo::new(spellings.len() as u32, TURN_END), &spellings);
        let vocabulary: TokEnv = Arc::new(Vocabulary { trie, tokenizer });
        let mut factory = ParserFactory::new(&vocabulary, InferenceCapabilities::default(), &[])?;
        factory.quiet();
        Ok(Grammars(factory))
    }

    /// Keywords that llguidance does not know are left for the caller's own check of the value.
    pub(in crate::embedded) fn compile(&self, schema: &Value) -> Result<Grammar, Fault> {
        let mut schema = if schema.is_object() { schema.clone() } else { json!({"allOf": [schema]}) };
        schema["x-guidance"] = json!({
            "item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false,
            "coerce_one_of": true, "lenient": true,
        });
        let start = Matcher::new(self.0.create_parser(TopLevelGrammar::from_json_schema(schema)));
        match start.get_error() {
            None => Ok(Grammar { start, vocabulary: self.0.tok_env().clone() }),
            Some(error) => {
                let reason = clip(error.lines().next().unwrap_or_default(), REASON_BYTES_MAX);
                Err(format!("it cannot follow this schema ({reason}); simplify it, or use a model server").into())
            }
        }
    }
}

impl Grammar {
    /// Whether a string, number or boolean fits.
    pub(in crate::embedded) fn accepts(&self, value: &Value) -> bool {
        let tokens = self.vocabulary.tok_trie().greedy_tokenize(value.to_string().as_bytes());
        let mut matcher = self.start.clone();
        matcher.try_consume_tokens(&tokens).is_ok_and(|taken| taken == tokens.len())
            && matcher.is_accepting().unwrap_or(false)
    }

    /// Writes the likeliest value in at most `most` tokens. `next` reads the tokens that it has not been given yet,
    /// and returns the logits of the one that follows.
    pub(in crate::embedded) fn write(
        &self,
        most: usize,
        mut next: impl FnMut(&[u32]) -> Result<Vec<f32>, Fault>,
    ) -> Result<Json, Fault> {
        let (mut tokens, mut read) = (Vec::new(), 0);
        let likeliest = |tokens: &[u32], allowed: &[u32]| {
            let logits = next(&tokens[std::mem::replace(&mut read, tokens.len())..])?;
            let mut masked = vec![f32::NEG_INFINITY; logits.len()];
            allowed.iter().for_each(|&token| masked[token as usize] = logits[token as usize]);
            sample(&masked, 0.0, 0)
        };
        if self.extend(&mut tokens, most, likeliest)? {
            return self.parse(&tokens, false);
        }
        let trie = self.vocabulary.tok_trie();
        let closers: Vec<u32> = CLOSERS.iter().filter_map(|&byte| trie.token_id(&[byte])).collect();
        let closing = |_: &[u32], allowed: &[u32]| {
            Ok(closers.iter().copied().find(|token| allowed.binary_search(token).is_ok()).unwrap_or(allowed[0]))
        };
        let (mut kept, mut step) = (tokens.len(), 1);
        while kept > 0 {
            (kept, step) = (kept.saturating_sub(step), step * 2);
            tokens.truncate(kept);
            if self.extend(&mut tokens, most, closing)? {
                return self.parse(&tokens, true);
            }
        }
        Err(format!("no value of this schema fits in {most} tokens; raise the model's `max_tokens`").into())
    }

    /// Adds to `tokens` until the value is whole, which it returns, or there are `most`.
    fn extend(
        &self,
        tokens: &mut Vec<u32>,
        most: usize,
        mut choose: impl FnMut(&[u32], &[u32]) -> Result<u32, Fault>,
    ) -> Result<bool, Fault> {
        let mut matcher = self.start.clone();
        matcher.consume_tokens(tokens)?;
        while !matcher.is_stopped() && tokens.len() < most {
            let token = match matcher.compute_mask()?.to_list()[..] {
                [] => return Err("no token is allowed".into()),
                [forced] => forced,
                ref allowed => choose(tokens, allowed)?,
            };
            if token == TURN_END {
                break;
            }
            matcher.consume_token(token)?;
            tokens.push(token);
        }
        Ok(matcher.is_accepting()?)
    }

    fn parse(&self, tokens: &[u32], cut: bool) -> Result<Json, Fault> {
        Ok(Json {
            value: serde_json::from_slice(&self.vocabulary.tok_trie().decode(tokens))?,
            tokens: tokens.len(),
            cut,
        })
    }
}
