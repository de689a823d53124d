//! Parts a reply's words from the `<think>…</think>` that a server with no reasoning parser leaves before them.
//!
//! Only a leading block counts, so a reply may still speak of the tag. The reasoning is dropped, not sent back: the
//! server gave it no field, and strict servers refuse one that they do not know.

use std::mem;

use crate::tokens::estimate_tokens;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    /// What has come so far could still be the start of a block.
    #[default]
    Undecided,
    Thinking,
    /// The blank lines after a block belong to it.
    Closed,
    Speaking,
}

#[derive(Default)]
pub(super) struct Thinking {
    stage: Stage,
    /// Leading blanks, kept apart so that a long run of them is not scanned again for every piece.
    blanks: String,
    /// What may be the start of a tag.
    held: String,
    reasoning: String,
}

impl Thinking {
    /// Takes the next piece of the content, and returns what is now known to be words of the reply.
    pub(super) fn push(&mut self, piece: &str) -> String {
        match self.stage {
            Stage::Undecided => {
                let rest = if self.held.is_empty() { piece.trim_start() } else { piece };
                self.blanks += &piece[..piece.len() - rest.len()];
                self.held += rest;
                if self.held.starts_with(OPEN) {
                    self.stage = Stage::Thinking;
                    let held = mem::take(&mut self.held);
                    self.push(&held[OPEN.len()..])
                } else if OPEN.starts_with(&self.held) {
                    String::new()
                } else {
                    self.end()
                }
            }
            Stage::Thinking => {
                let from = self.reasoning.floor_char_boundary(self.reasoning.len().saturating_sub(CLOSE.len()));
                self.reasoning += piece;
                let Some(at) = self.reasoning[from..].find(CLOSE) else { return String::new() };
                self.stage = Stage::Closed;
                let rest = self.reasoning.split_off(from + at);
                self.push(&rest[CLOSE.len()..])
            }
            Stage::Closed if piece.trim_start().is_empty() => String::new(),
            Stage::Closed => {
                self.stage = Stage::Speaking;
                piece.trim_start().to_owned()
            }
            Stage::Speaking => piece.to_owned(),
        }
    }

    /// Returns what was held back in case it began a block.
    pub(super) fn end(&mut self) -> String {
        if self.stage != Stage::Undecided {
            return String::new();
        }
        self.stage = Stage::Speaking;
        mem::take(&mut self.blanks) + &mem::take(&mut self.held)
    }

    /// About how many tokens the reasoning took.
    pub(super) fn tokens(&self) -> u64 {
        estimate_tokens(&self.reasoning)
    }
}
