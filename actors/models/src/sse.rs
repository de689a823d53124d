//! Server-sent events, decoded from bytes that arrive in pieces of any size.
//!
//! Text is decoded only once its line is whole, so a piece may end inside a character or between a CR and its LF.
//! The `id` and `retry` fields are skipped, because nothing here reconnects.

use std::mem;

/// The most bytes in one event. Some servers send a whole reply as one.
const EVENT_BYTES_MAX: usize = 8 << 20;

/// One server-sent event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SseEvent {
    /// Its type: `message` unless the server names another.
    pub event: String,
    /// Its `data` lines, joined by line feeds.
    pub data: String,
}

/// An event was too large to hold. The stream cannot be read further.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a server-sent event is larger than {} MiB", EVENT_BYTES_MAX >> 20)]
#[non_exhaustive]
pub struct SseError;

/// Turns the body of a `text/event-stream` response into events.
#[derive(Debug, Default)]
pub struct SseDecoder {
    line: Vec<u8>,
    event: String,
    /// Each line is followed by a line feed, so an empty `data` line differs from none.
    data: String,
    after_cr: bool,
    past_first_line: bool,
    overflowed: bool,
}

impl SseDecoder {
    /// A decoder at the start of a stream.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next bytes, and returns the events that they complete.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<SseEvent>, SseError> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            if mem::replace(&mut self.after_cr, piece.ends_with(b"\r")) && piece == b"\n" {
                continue;
            }
            self.overflowed |= self.line.len() + self.event.len() + self.data.len() + piece.len() > EVENT_BYTES_MAX;
            if self.overflowed {
                return Err(SseError);
            }
            match piece {
                [rest @ .., b'\r' | b'\n'] => {
                    self.line.extend_from_slice(rest);
                    events.extend(self.end_line());
                }
                _ => self.line.extend_from_slice(piece),
            }
        }
        Ok(events)
    }

    fn end_line(&mut self) -> Option<SseEvent> {
        let bytes = mem::take(&mut self.line);
        let text = String::from_utf8_lossy(&bytes);
        let mut line = text.as_ref();
        if !mem::replace(&mut self.past_first_line, true) {
            line = line.strip_prefix('\u{feff}').unwrap_or(line);
        }
        if line.is_empty() {
            return self.end_event();
        }
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "event" => value.clone_into(&mut self.event),
            "data" => self.data.extend([value, "\n"]),
            _ => {}
        }
        None
    }

    fn end_event(&mut self) -> Option<SseEvent> {
        let event = mem::take(&mut self.event);
        let mut data = mem::take(&mut self.data);
        data.pop()?;
        Some(SseEvent { event: if event.is_empty() { "message".to_owned() } else { event }, data })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(event: &str, data: &str) -> SseEvent {
        SseEvent { event: event.to_owned(), data: data.to_owned() }
    }

    #[test]
    fn every_line_ending_decodes_the_same_at_every_split() {
        let stream = "\u{feff}event: delta\ndata: 你好 🚲\n\n: ping\n\nevent: unused\n\n\
                      id: 7\ndata:a\ndata:  b\nretry: 5\n\ndata\n\ndata: unfinished\n";
        let expected = [event("delta", "你好 🚲"), event("message", "a\n b"), event("message", "")];
        for ending in ["\n", "\r", "\r\n"] {
            let bytes = stream.replace('\n', ending).into_bytes();
            for at in 0..=bytes.len() {
                let mut decoder = SseDecoder::new();
                let events = [&bytes[..at], &[], &bytes[at..]].map(|piece| decoder.push(piece).unwrap()).concat();
                assert_eq!(events, expected, "{ending:?} split at {at}");
            }
        }
    }

    #[test]
    fn bytes_that_are_not_text_are_replaced() {
        assert_eq!(SseDecoder::new().push(b"data: a\xffb\n\n").unwrap(), [event("message", "a\u{fffd}b")]);
    }

    #[test]
    fn the_size_limit_is_on_an_event_and_not_on_the_stream() {
        let line = format!("data: {}\n", "x".repeat(EVENT_BYTES_MAX / 2));
        let mut decoder = SseDecoder::new();
        assert_eq!(decoder.push(format!("{line}\n{line}\n{line}").as_bytes()).unwrap().len(), 2);
        assert_eq!(decoder.push(line.as_bytes()), Err(SseError));
        assert_eq!(decoder.push(b"\n\n"), Err(SseError));
    }
}
