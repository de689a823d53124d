//! Thinking blocks, kept with their reply and sent back only where their signatures still hold.
//!
//! A signature covers all that came before its block: the tools, the system prompt and the messages. A request that
//! changes any of that is refused unless it leaves the block out, and ours do change, when old steps are shortened or a
//! message loses its notes. So a reply keeps a fingerprint of the prompt that it answered, server and model included,
//! and its thinking goes back exactly when the prompt so far has that fingerprint again.

use serde_json::{Map, Value, json};

use super::request::text_block;

/// The key of a reply's `extra` that holds the fingerprint and the blocks.
const KEY: &str = "anthropic";

pub(super) fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

/// What to keep of a reply's blocks. Its text and calls are kept elsewhere, so only their places are noted.
pub(super) fn keep(prompt: &str, blocks: &[Value]) -> Map<String, Value> {
    let outline = blocks.iter().filter_map(|block| match block["type"].as_str()? {
        "text" => Some(json!({"type": "text", "bytes": block["text"].as_str()?.len()})),
        "tool_use" => Some(json!({"type": "tool_use"})),
        _ => is_thinking(block).then(|| block.clone()),
    });
    let kept = blocks.iter().any(is_thinking).then(|| json!({"prompt": prompt, "blocks": outline.collect::<Value>()}));
    kept.into_iter().map(|kept| (KEY.to_owned(), kept)).collect()
}

/// A reply's blocks as they came, if it had thinking, answered this `prompt`, and has not been joined to another.
pub(super) fn restore(extra: &Map<String, Value>, prompt: &str, mut text: &str, calls: &[Value]) -> Option<Vec<Value>> {
    let kept = extra.get(KEY).filter(|kept| kept["prompt"] == prompt)?;
    let (mut blocks, mut calls) = (Vec::new(), calls.iter());
    for block in kept["blocks"].as_array()? {
        match block["type"].as_str()? {
            "text" => {
                let (own, rest) = text.split_at_checked(usize::try_from(block["bytes"].as_u64()?).ok()?)?;
                blocks.extend(text_block(own));
                text = rest;
            }
            "tool_use" => blocks.push(calls.next()?.clone()),
            _ => blocks.push(block.clone()),
        }
    }
    // A message may not end in thinking, as one that was cut off can.
    while blocks.pop_if(|block| is_thinking(block)).is_some() {}
    (text.is_empty() && calls.next().is_none()).then_some(blocks)
}
