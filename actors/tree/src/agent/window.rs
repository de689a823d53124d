//! Fits a prompt into a model's window.
//!
//! The system prompt, the tools and the opening message always stay. Then come the run's own steps: old results and
//! long arguments are left out first, since the calls show what was done, and only then the oldest calls. The summary and
//! the earlier turns get what is left.
//! A call and its results stay or go together.

use serde_json::{Map, Value};
use wardroom_models::{Message, Request, ToolCall, ToolSpec, estimate_tokens};
use wardroom_state::{Call, Reply, Speaker, StoreError};

use super::progress::{Item, Status};
use crate::TurnError;

/// What a chat template adds around each message, call and tool.
pub(super) const OVERHEAD: u64 = 8;
/// An earlier turn's calls and results may take one part in this many of the room for history.
const PAST_STEPS_SHARE: u64 = 5;
const ARGUMENT_BYTES_KEPT: usize = 256;
const LEFT_OUT: &str = "[left out]";
const STEPS_LEFT_OUT: &str = "[Your earliest steps on this are no longer shown. Do not repeat them.]";

/// An earlier message, and the tool calls and results that led to it.
pub(super) struct Past {
    pub(super) steps: Vec<Message>,
    pub(super) message: wardroom_state::Message,
    /// Whether its steps may take all the room that is left, as a client expects of its own transcript.
    pub(super) is_whole: bool,
}

/// At most `bytes` of a text, with a mark if there was more.
pub(super) fn cut(text: &str, bytes: usize) -> String {
    match text.len() <= bytes {
        true => text.to_owned(),
        false => format!("{}… [cut short]", &text[..text.floor_char_boundary(bytes)]),
    }
}

/// The start of a text, of at most about this many tokens.
pub(super) fn clip(text: &str, tokens: u64) -> String {
    let mut kept = text;
    while let over @ 1.. = estimate_tokens(kept).saturating_sub(tokens) {
        kept = &kept[..kept.floor_char_boundary((kept.len() as u64 * tokens / (tokens + over)) as usize)];
    }
    if kept.len() < text.len() { format!("{kept}…") } else { text.to_owned() }
}

/// An exchange as messages, in groups that must stay together.
pub(super) fn render(exchange: &[Item]) -> Vec<Vec<Message>> {
    let group = |item: &Item| match item {
        Item::Note(note) => Some(vec![Message::User(note.clone())]),
        // Strict servers refuse an empty message.
        Item::Round(round) if round.calls.is_empty() && round.reply.text.trim().is_empty() => None,
        Item::Round(round) => {
            let Reply { text, calls, extra, .. } = round.reply.clone();
            let results = round.calls.iter().map(|attempts| match &attempts.status {
                Status::Done(content) => content.clone(),
                _ => "Error: it did not finish.".into(),
            });
            Some(render_reply(text, calls, extra, results))
        }
    };
    exchange.iter().filter_map(group).collect()
}

/// Only the groups that hold calls, which is all that a later turn is shown of this exchange.
pub(super) fn render_calls(exchange: &[Item]) -> Vec<Vec<Message>> {
    render(exchange).into_iter().filter(|group| group.len() > 1).collect()
}

/// A reply, and then the result of each of its calls.
pub(super) fn render_reply(
    text: String,
    calls: Vec<Call>,
    extra: Map<String, Value>,
    results: impl IntoIterator<Item = String>,
) -> Vec<Message> {
    let result = |(call, content): (&Call, _)| Message::Tool { call_id: call.id.clone(), content };
    let results: Vec<_> = calls.iter().zip(results).map(result).collect();
    let calls = calls.into_iter().map(|Call { id, name, arguments, extra }| ToolCall { id, name, arguments, extra });
    [Message::Assistant { text, calls: calls.collect(), extra }].into_iter().chain(results).collect()
}

fn tokens(message: &Message) -> u64 {
    let json = |value: &Value| estimate_tokens(&value.to_string());
    OVERHEAD
        + match message {
            Message::User(text) | Message::Tool { content: text, .. } => estimate_tokens(text),
            Message::Assistant { text, calls, extra } => {
                let call =
                    |call: &ToolCall| OVERHEAD + estimate_tokens(&call.name) + call.arguments.as_ref().map_or(0, json);
                estimate_tokens(text) + calls.iter().map(call).sum::<u64>() + extra.values().map(json).sum::<u64>()
            }
        }
}

fn total(messages: &[Message]) -> u64 {
    messages.iter().map(tokens).sum()
}

/// An estimate of a request's prompt.
pub(super) fn request_tokens(request: &Request) -> u64 {
    let tool = |tool: &ToolSpec| {
        OVERHEAD + estimate_tokens(&format!("{} {} {}", tool.name, tool.description, tool.parameters))
    };
    OVERHEAD + estimate_tokens(&request.system) + request.tools.iter().map(tool).sum::<u64>() + total(&request.messages)
}

/// How many more tokens a request has room for.
pub(super) fn room(request: &Request, window: u32) -> u64 {
    u64::from(window.saturating_sub(request.max_tokens)).saturating_sub(request_tokens(request))
}

/// An earlier message and its steps, as a prompt with this `room` shows them.
///
/// Unless it is whole, it does not depend on what else the prompt holds, so a turn reads the same each time that it is shown.
fn recount(Past { mut steps, message, is_whole }: Past, room: u64, left: u64) -> (Message, Vec<Message>) {
    let (mut used, size) = (
        total(&steps),
        if is_whole {
            left.saturating_sub(2 * OVERHEAD + estimate_tokens(&message.content))
        } else {
            room / PAST_STEPS_SHARE
        },
    );
    steps.iter_mut().for_each(|reply| used = drop_long_arguments(reply, used, size));
    if cut_results(&mut steps, used, size) > size {
        steps.clear();
    }
    let said = match message.speaker {
        Speaker::User => Message::User(message.content),
        Speaker::Assistant if message.author.is_some() => {
            let text = format!("[A member of staff wrote this, in your place:] {}", message.content);
            Message::Assistant { text, calls: Vec::new(), extra: message.extra }
        }
        Speaker::Assistant => Message::Assistant { text: message.content, calls: Vec::new(), extra: message.extra },
    };
    (said, steps)
}

pub(super) fn past_tokens(past: Past, room: u64) -> u64 {
    let (said, steps) = recount(past, room, room);
    tokens(&said) + total(&steps)
}

/// Cuts results ever shorter until the prompt fits, and returns its new length.
fn cut_results(steps: &mut [Message], mut used: u64, size: u64) -> u64 {
    for bytes in [4096, 1024, 256, 64] {
        steps.iter_mut().for_each(|result| used = shorten(result, used, size, |content| cut(content, bytes)));
    }
    used
}

/// A request that lacks only its history.
pub(super) struct Window {
    request: Request,
    used: u64,
    /// The most tokens in the prompt.
    size: u64,
    /// What the system prompt and the tools leave of that.
    room: u64,
}

impl Window {
    pub(super) fn new(
        mut request: Request,
        opening: String,
        mut steps: Vec<Vec<Message>>,
        window: u32,
    ) -> Result<Self, TurnError> {
        let (context, room) = (request_tokens(&request), room(&request, window));
        let (reply, mut opening) = (request.max_tokens, vec![Message::User(opening)]);
        let size = u64::from(window.saturating_sub(reply));
        let mut used = context + total(&opening) + steps.iter().map(|group| total(group)).sum::<u64>();

        let older = steps.len().saturating_sub(1);
        for result in steps[..older].iter_mut().flatten() {
            used = shorten(result, used, size, |_| LEFT_OUT.to_owned());
        }
        // A call's long arguments, such as a file's contents, are the next least needed: the model wrote them itself.
        steps.iter_mut().flatten().for_each(|reply| used = drop_long_arguments(reply, used, size));
        let mut dropped = 0;
        while used > size && dropped < older {
            if dropped == 0 {
                opening.push(Message::User(STEPS_LEFT_OUT.to_owned()));
                used += total(&opening[1..]);
            }
            used -= total(&steps[dropped]);
            dropped += 1;
        }
        let mut steps: Vec<_> = steps.into_iter().skip(dropped).flatten().collect();
        // The latest results alone can be too much, when a reply made many calls.
        used = cut_results(&mut steps, used, size);
        if used > size {
            return Err(TurnError::TooLong { message: used - context, context, reply, window });
        }
        request.messages = opening.into_iter().chain(steps).collect();
        Ok(Self { request, used, size, room })
    }

    /// Adds the summary and the latest earlier turns that fit, and returns the request with its estimated tokens.
    ///
    /// `past` runs newest first, and is read no further than needed.
    pub(super) fn with_history(
        mut self,
        summary: Option<String>,
        past: impl Iterator<Item = Result<Past, StoreError>>,
    ) -> Result<(Request, u64), StoreError> {
        let summary = summary.map(Message::User).filter(|summary| tokens(summary) * 2 <= self.size - self.used);
        self.used += summary.as_ref().map_or(0, tokens);
        let mut history = Vec::new();
        for past in past {
            let (said, steps) = recount(past?, self.room, (self.size - self.used) * 9 / 10);
            if self.used + tokens(&said) > self.size {
                break;
            }
            // Strict servers refuse an empty message.
            if !matches!(&said, Message::Assistant { text, .. } if text.is_empty()) {
                self.used += tokens(&said);
                history.push(said);
            }
            if self.used + total(&steps) <= self.size {
                self.used += total(&steps);
                history.extend(steps.into_iter().rev());
            }
        }
        // Many chat templates insist that the person speaks first, and that the two take turns.
        while let Some(orphan) = history.pop_if(|message| !matches!(message, Message::User(_))) {
            self.used -= tokens(&orphan);
        }
        let all =
            summary.into_iter().chain(history.into_iter().rev()).chain(std::mem::take(&mut self.request.messages));
        all.for_each(|message| join(&mut self.request.messages, message));
        Ok((self.request, self.used))
    }
}

/// Shortens a tool's result if the prompt is too long, and returns the prompt's new length.
fn shorten(message: &mut Message, used: u64, size: u64, shorter: impl Fn(&str) -> String) -> u64 {
    let Message::Tool { content, .. } = message else { return used };
    if used <= size {
        return used;
    }
    let short = shorter(content);
    let saved = estimate_tokens(content).saturating_sub(estimate_tokens(&short));
    if saved > 0 {
        *content = short;
    }
    used - saved
}

fn drop_long_arguments(message: &mut Message, used: u64, size: u64) -> u64 {
    let before = tokens(message);
    if let (Message::Assistant { calls, .. }, true) = (&mut *message, used > size) {
        let fields = calls.iter_mut().filter_map(|call| call.arguments.as_mut().ok()?.as_object_mut()).flatten();
        fields
            .filter(|(_, value)| value.to_string().len() > ARGUMENT_BYTES_KEPT)
            .for_each(|(_, value)| *value = LEFT_OUT.into());
    }
    used - before + tokens(message)
}

/// Adds a message, joined to the last if the same side said both.
fn join(messages: &mut Vec<Message>, next: Message) {
    match (messages.last_mut(), next) {
        (Some(Message::User(last)), Message::User(next)) => *last = format!("{last}\n\n{next}"),
        (
            Some(Message::Assistant { text: last, calls: none, extra: old }),
            Message::Assistant { text, calls, extra },
        ) if none.is_empty() => {
            (*last, *none, *old) = (format!("{last}\n\n{text}"), calls, extra);
        }
        (_, next) => messages.push(next),
    }
}
