//! One conversation between two nodes: messages both ways, each with its length before it.
//!
//! Sending waits while the other side is not reading. Dropping a channel ends the conversation, and the other side
//! finds out.

use std::io;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::client::ResponseFuture;
use h2::{RecvStream, SendStream};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Above the largest entry with those sent along with it. A longer message is refused before any of it is kept.
const MESSAGE_BYTES_MAX: usize = 16 << 20;

/// A conversation with another node.
pub struct Channel {
    sender: Sender,
    receiver: Receiver,
}

pub(crate) struct Sender(SendStream<Bytes>);

pub(crate) struct Receiver {
    source: Source,
    buffer: BytesMut,
}

enum Source {
    /// The caller does not wait for the other side to accept before it speaks.
    Asked(ResponseFuture),
    Open(RecvStream),
}

fn too_long(bytes: usize) -> io::Error {
    io::Error::other(format!("a message of {bytes} bytes is over the limit of {MESSAGE_BYTES_MAX}"))
}

impl Channel {
    pub(super) fn calling((response, stream): (ResponseFuture, SendStream<Bytes>)) -> Self {
        Self { sender: Sender(stream), receiver: Receiver { source: Source::Asked(response), buffer: BytesMut::new() } }
    }

    pub(super) fn called(body: RecvStream, stream: SendStream<Bytes>) -> Self {
        Self { sender: Sender(stream), receiver: Receiver { source: Source::Open(body), buffer: BytesMut::new() } }
    }

    /// Sends a message. If this is dropped halfway, the channel is of no more use.
    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.sender.send(message).await
    }

    /// The next message; an error if the conversation is over. It may be dropped and called again.
    pub async fn expect<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.receiver.expect().await
    }

    pub(crate) fn split(self) -> (Sender, Receiver) {
        (self.sender, self.receiver)
    }
}

impl Sender {
    pub(crate) async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut frame = {
            let body = wardroom_state::encode(message);
            let length = u32::try_from(body.len()).ok().filter(|_| body.len() <= MESSAGE_BYTES_MAX);
            let mut frame = BytesMut::with_capacity(4 + body.len());
            frame.put_u32(length.ok_or_else(|| too_long(body.len()))?);
            frame.put_slice(&body);
            frame.freeze()
        };
        while !frame.is_empty() {
            self.0.reserve_capacity(frame.len());
            while self.0.capacity() == 0 {
                let granted = std::future::poll_fn(|context| self.0.poll_capacity(context)).await;
                granted.ok_or(io::ErrorKind::BrokenPipe)?.map_err(io::Error::other)?;
            }
            let piece = frame.split_to(self.0.capacity().min(frame.len()));
            self.0.send_data(piece, false).map_err(io::Error::other)?;
        }
        Ok(())
    }
}

/// Ends the stream in order, since a reset could overtake the last message.
impl Drop for Sender {
    fn drop(&mut self) {
        drop(self.0.send_data(Bytes::new(), true));
    }
}

impl Receiver {
    /// The next message; none if the other side has said all.
    pub(crate) async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        loop {
            if let Some(length) = self.buffer.first_chunk().map(|length| u32::from_be_bytes(*length) as usize) {
                if length > MESSAGE_BYTES_MAX {
                    return Err(too_long(length));
                }
                if self.buffer.len() >= 4 + length {
                    self.buffer.advance(4);
                    return wardroom_state::decode(&self.buffer.split_to(length)).map(Some).map_err(io::Error::other);
                }
            }
            match &mut self.source {
                Source::Asked(response) => {
                    self.source = Source::Open(response.await.map_err(io::Error::other)?.into_body());
                }
                Source::Open(body) => {
                    let Some(piece) = body.data().await.transpose().map_err(io::Error::other)? else { return Ok(None) };
                    body.flow_control().release_capacity(piece.len()).map_err(io::Error::other)?;
                    self.buffer.extend_from_slice(&piece);
                }
            }
        }
    }

    pub(crate) async fn expect<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.receive().await?.ok_or_else(|| io::Error::new(io::ErrorKind::UnexpectedEof, "the other node hung up"))
    }
}
