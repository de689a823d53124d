//! The language model behind the [`Model`] trait.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio::sync::mpsc;

use super::agent::{self, Move, Skills};
use super::answer::{Candidates, Origin};
use super::dialogue::{Turn, courtesy};
use super::engine::Engine;
use super::form::{self, Filled, Form};
use super::language::{Language, Written};
use super::text::is_chinese;
use super::{EmbeddedEmbedder, evidence};
use crate::vectors::{Vectors, similarity};
use crate::{Completion, Finish, Message, Model, ModelError, Purpose, Request, ToolCall, Usage, estimate_tokens};
use crate::{ModelStore, Weights};

/// A job takes up to a few seconds, so a longer queue would outlast its callers.
const QUEUE_MAX: usize = 32;
/// About a hundred pages, which bounds the work of cutting them into sentences.
const FACTS_BYTES_MAX: usize = 256 << 10;

type OnText<'a> = &'a mut (dyn for<'b> FnMut(&'b str) + Send);

/// The embedded language model.
///
/// Given any [`Request::facts`], it replies only by quoting them, and ignores the system prompt and the temperature.
/// Given none, it writes freely, and may be wrong. It calls tools only with values from the person's own words.
pub struct EmbeddedModel {
    engine: Engine<Language>,
    vectors: Vectors,
}

impl EmbeddedModel {
    /// Nothing is read, downloaded or started until the first request.
    pub fn new(store: ModelStore, embedder: Arc<EmbeddedEmbedder>) -> EmbeddedModel {
        let engine = Engine::new(store, Weights::Chat, QUEUE_MAX, Language::load);
        EmbeddedModel { engine, vectors: Vectors::new(embedder) }
    }

    async fn write(&self, request: Request, on_text: OnText<'_>) -> Result<Written, ModelError> {
        // The limit on a reply's tokens bounds this channel.
        let (sender, mut pieces) = mpsc::unbounded_channel();
        let writing =
            self.engine.run(move |language, stop| language.write(&request, |piece| drop(sender.send(piece)), stop));
        let passing_on = async {
            while let Some(piece) = pieces.recv().await {
                on_text(&piece);
            }
        };
        tokio::join!(writing, passing_on).0
    }
}

#[async_trait]
impl Model for EmbeddedModel {
    async fn complete(
        &self,
        request: &Request,
        on_text: &mut (dyn for<'a> FnMut(&'a str) + Send),
    ) -> Result<Completion, ModelError> {
        let refuse = |why: &str| Err(ModelError::Permanent(format!("the embedded model {why}")));
        if request.facts.iter().map(String::len).sum::<usize>() > FACTS_BYTES_MAX {
            let most = FACTS_BYTES_MAX >> 10;
            return Err(ModelError::TooLong(format!(
                "the embedded model reads at most {most} KiB of contexts: shorten them, or use a model server"
            )));
        }
        if let Purpose::Choice(names) = &request.purpose {
            let (request, names) = (request.clone(), names.clone());
            let (text, usage) = self.engine.run(move |language, stop| language.pick(&request, &names, stop)).await?;
            on_text(&text);
            return Ok(Completion {
                text,
                calls: Vec::new(),
                extra: serde_json::Map::new(),
                finish: Finish::Stop,
                usage,
            });
        }
        let Some(turn) = Turn::new(&request.messages) else { return refuse("was given no message to answer") };

        let asked = estimate_tokens(&turn.whole());
        let call = Call { model: self, request, counted: Mutex::default() };
        let next = agent::next(&call, request, turn).await?;
        let report = match &request.purpose {
            Purpose::Report(lines) => lines.join("\n"),
            _ => String::new(),
        };
        let after_report = |words: &str| format!("{report}\n{words}").trim_matches('\n').to_owned();
        let most = u64::from(request.max_tokens);

        let (mut text, mut calls) = (String::new(), Vec::new());
        let mut on_text = |piece: &str| {
            text.push_str(piece);
            on_text(piece);
        };
        let Written { finish, usage } = match (next, &request.output_schema) {
            (Move::Call(wanted), _) => {
                calls = numbered(wanted, &request.messages);
                let written = calls.iter().flat_map(|call| &call.arguments).map(|it| estimate_tokens(&it.to_string()));
                let output_tokens = written.sum::<u64>().min(most);
                Written { finish: Finish::Stop, usage: Usage { input_tokens: call.input_tokens(asked), output_tokens } }
            }
            (next, Some(schema)) => {
                let found = if let Move::Say(words) = next { Some(after_report(&words)) } else { None };
                let (json, finish) = agent::shape(&call, request, schema, found).await?;
                on_text(&json);
                let output_tokens = estimate_tokens(&json).min(most);
                Written { finish, usage: Usage { input_tokens: call.input_tokens(asked), output_tokens } }
            }
            (Move::Say(words), None) => {
                let reply = after_report(&words);
                let counted = call.counted.lock().quoted.take().filter(|(quoted, _)| *quoted == reply);
                let output_tokens = counted.map_or_else(|| estimate_tokens(&reply), |(_, tokens)| tokens);
                deliver(&reply, Usage { input_tokens: call.input_tokens(asked), output_tokens }, most, &mut on_text)
            }
            (Move::Write, None) => {
                let opening = if report.is_empty() { report } else { report + "\n" };
                let usage = Usage { input_tokens: 0, output_tokens: estimate_tokens(&opening) };
                let spent = deliver(&opening, usage, most, &mut on_text).usage.output_tokens;
                let rest = Request { max_tokens: (most - spent) as u32, ..request.clone() };
                let mut written = self.write(rest, &mut on_text).await?;
                written.usage.output_tokens += spent;
                written
            }
        };
        Ok(Completion { text, calls, extra: serde_json::Map::new(), finish, usage })
    }
}

/// The models at work on one request.
struct Call<'a> {
    model: &'a EmbeddedModel,
    request: &'a Request,
    counted: Mutex<Counted>,
}

/// The language model's own counts of tokens.
#[derive(Default)]
struct Counted {
    input_tokens: u64,
    /// The latest quotation, and its tokens.
    quoted: Option<(String, u64)>,
}

impl Call<'_> {
    fn origin(&self, fact: &String) -> Origin {
        let Request { facts, passages, memories, .. } = self.request;
        match facts.iter().position(|known| known == fact) {
            Some(at) if memories.contains(&at) => Origin::Person,
            Some(at) if passages.contains(&at) => Origin::Search,
            _ => Origin::Context,
        }
    }

    /// A request is charged for its longest prompt only, so that it stays within what the caller reserved for one.
    fn count(&self, usage: Usage) -> MutexGuard<'_, Counted> {
        let mut counted = self.counted.lock();
        counted.input_tokens = counted.input_tokens.max(usage.input_tokens);
        counted
    }

    /// What the language model read, or `estimate` if it took no part.
    fn input_tokens(&self, estimate: u64) -> u64 {
        Some(self.counted.lock().input_tokens).filter(|&tokens| tokens > 0).unwrap_or(estimate)
    }
}

impl Skills for Call<'_> {
    async fn similarities(&self, text: &str, others: &[String]) -> Result<Vec<f32>, ModelError> {
        let vector = self.model.vectors.once(text).await?;
        Ok(self.model.vectors.cached(others).await?.iter().map(|other| similarity(&vector, other)).collect())
    }

    async fn quote(&self, facts: &[String], turn: Turn) -> Result<String, ModelError> {
        if let Some(reply) = courtesy(&turn.question) {
            return Ok(reply.to_owned());
        }
        let vectors = &self.model.vectors;
        let facts: Vec<_> = facts.iter().map(|fact| (self.origin(fact), fact.as_str())).collect();
        let mut candidates = Candidates::new(&facts, &turn);
        let mut questions = vec![vectors.once(&turn.question).await?];
        if turn.lead.is_some() {
            questions.push(vectors.once(&turn.whole()).await?);
        }
        candidates.narrow(vectors.cached(&candidates.texts()).await?, &questions);
        if !candidates.are_readable(&turn) {
            return Ok(candidates.reply(&turn, None));
        }
        let reading = self.model.engine.run(move |language, stop| {
            let evidence = evidence::weigh(language, &candidates.texts(), &turn, stop)?;
            let reply = candidates.reply(&turn, Some(&evidence));
            let output_tokens = language.tokens(&reply, usize::MAX)?.len() as u64;
            Ok((reply, Usage { input_tokens: evidence.prompt_tokens as u64, output_tokens }))
        });
        let (reply, usage) = reading.await?;
        self.count(usage).quoted = Some((reply.clone(), usage.output_tokens));
        Ok(reply)
    }

    async fn fill(&self, form: Form) -> Result<Filled, ModelError> {
        let (filled, usage) = self.model.engine.run(move |language, stop| form::fill(language, &form, stop)).await?;
        drop(self.count(usage));
        Ok(filled)
    }
}

/// Gives each call an id that no earlier one in the exchange has from us.
fn numbered(wanted: Vec<(String, Value)>, messages: &[Message]) -> Vec<ToolCall> {
    let call = |(index, (name, arguments))| ToolCall {
        id: format!("call_{}_{index}", messages.len()),
        name,
        arguments: Ok(arguments),
        extra: serde_json::Map::new(),
    };
    wanted.into_iter().enumerate().map(call).collect()
}

/// Gives a finished reply word by word. One that is too long ends between words, so that no figure is cut in two.
fn deliver(reply: &str, usage: Usage, most: u64, on_text: OnText) -> Written {
    let words = reply.split_inclusive(|c| c == ' ' || is_chinese(c));
    if usage.output_tokens <= most {
        words.for_each(on_text);
        return Written { finish: Finish::Stop, usage };
    }
    let mut output_tokens = 0;
    for word in words {
        if output_tokens + estimate_tokens(word) > most {
            break;
        }
        output_tokens += estimate_tokens(word);
        on_text(word);
    }
    Written { finish: Finish::Length, usage: Usage { output_tokens, ..usage } }
}
