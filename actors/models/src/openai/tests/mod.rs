//! `reading` and `tool_calls` feed bytes to the reader; `exchanges` and `faults` call a scripted server on loopback;
//! `real` needs a real server or its captures.

mod embeddings;
mod exchanges;
mod faults;
mod others;
mod reading;
mod real;
mod tool_calls;

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::*;
use crate::model::{Finish, Message, ToolCall, ToolSpec, Usage};
use crate::remote::failure::{Failure, Remedy};
use crate::remote::scripted::{Answer, Server, Then, ask, question, settings, tool};
use crate::remote::{BODY_END_WAIT, Reader, pause_after};

const DONE: &str = "data: [DONE]\n\n";

impl Answer {
    fn say(text: &str) -> Self {
        Self::ok(&document(json!({"content": text})))
    }
}

impl Server {
    fn model(&self) -> OpenAiModel {
        OpenAiModel::new(self.settings()).unwrap()
    }
}

fn event(json: Value) -> String {
    format!("data: {json}\n\n")
}

fn delta(delta: Value) -> String {
    event(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}))
}

fn words(text: &str) -> String {
    delta(json!({"content": text}))
}

fn finish(reason: &str) -> String {
    event(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}))
}

fn document(message: Value) -> String {
    json!({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}).to_string()
}

/// Reads a body that arrives in these pieces, and checks that the text given adds up to the reply's.
fn read_pieces<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Completion, Failure> {
    let (mut reader, mut given) = (ReplyReader::default(), String::new());
    for piece in pieces {
        reader.push(piece, &mut |text| given += text)?;
    }
    reader.end(&mut |text| given += text)?;
    let request = question(true);
    let completion = reader.into_completion(&request, &ToolNames::new(&request));
    assert_eq!(given, completion.text);
    Ok(completion)
}

fn read(body: &str) -> Result<Completion, Failure> {
    read_pieces([body.as_bytes()])
}

/// Reads `body` whole, a byte at a time and split in two at every byte, and checks that all agree.
fn read_at_every_split(body: &[u8]) -> Completion {
    let whole = read_pieces([body]).unwrap();
    assert_eq!(read_pieces(body.chunks(1)).unwrap(), whole);
    for at in 0..=body.len() {
        assert_eq!(read_pieces([&body[..at], &body[at..]]).unwrap(), whole, "split at {at}");
    }
    whole
}
