//! How slow a client may be, in sending a body or in taking a reply. Either holds memory and a place that others need.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Sleep;

const BODY_SILENCE_MAX: Duration = Duration::from_secs(30);
/// What a body must keep up, on the whole, after one such silence.
const BODY_BYTES_A_SECOND_MIN: usize = 8 << 10;
pub(super) const REPLY_STALL_MAX: Duration = Duration::from_secs(60);

/// How long to wait for more of a body.
pub(super) fn patience_for_body(elapsed: Duration, received: usize) -> Duration {
    let earned = Duration::from_secs((received / BODY_BYTES_A_SECOND_MIN) as u64);
    (BODY_SILENCE_MAX + earned).saturating_sub(elapsed).min(BODY_SILENCE_MAX)
}

/// A connection whose writes fail once its client has taken nothing for a time.
pub(super) struct Impatient<S> {
    stream: S,
    patience: Duration,
    stall: Option<Pin<Box<Sleep>>>,
}

impl<S: Unpin> Impatient<S> {
    pub(super) fn new(stream: S, patience: Duration) -> Self {
        Self { stream, patience, stall: None }
    }

    fn write<T>(
        &mut self,
        context: &mut Context<'_>,
        step: impl FnOnce(Pin<&mut S>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if let Poll::Ready(written) = step(Pin::new(&mut self.stream), context) {
            self.stall = None;
            return Poll::Ready(written);
        }
        ready!(self.stall.get_or_insert_with(|| Box::pin(tokio::time::sleep(self.patience))).as_mut().poll(context));
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, "the client stopped taking its reply")))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Impatient<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Impatient<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.write(context, |stream, context| stream.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.write(context, |stream, context| stream.poll_write_vectored(context, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[test]
    fn a_body_that_drips_runs_out_of_time_and_a_steady_one_does_not() {
        let patience = |seconds, received| patience_for_body(Duration::from_secs(seconds), received).as_secs();
        assert_eq!([patience(0, 0), patience(29, 1), patience(58, 2)], [30, 1, 0]);
        assert_eq!([patience(600, 600 << 13), patience(1, 200 << 20)], [30, 30]);
    }

    #[tokio::test]
    async fn a_write_fails_only_when_the_client_takes_nothing() {
        let (near, mut far) = tokio::io::duplex(4);
        let (mut near, mut taken) = (Impatient::new(near, REPLY_STALL_MAX), [0; 64]);
        tokio::try_join!(near.write_all(&[1; 64]), far.read_exact(&mut taken)).unwrap();
        near.patience = Duration::from_millis(1);
        assert_eq!(near.write_all(&[1; 64]).await.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }
}
