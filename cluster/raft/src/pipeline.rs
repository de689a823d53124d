//! Keeps an old answer from passing for a new one.
//!
//! openraft takes an answer as a reply to every request on its stream that ends at or before the same entry, and counts
//! the latest of their sending times as proof that it still led then. A request with no entries ends where the one before
//! it did. So a leader that wakes from a pause could send one, find an old answer in its socket, and serve a stale read.

use std::collections::VecDeque;
use std::future::ready;
use std::sync::Arc;

use futures::{Stream, StreamExt};
use parking_lot::Mutex;

/// For each unanswered request of one stream, oldest first, whether it has no entries.
#[derive(Clone, Default)]
pub(crate) struct Unanswered(Arc<Mutex<VecDeque<bool>>>);

impl Unanswered {
    /// Notes a request, as soon as it is taken from openraft.
    pub(crate) fn add(&self, is_empty: bool) {
        self.0.lock().push_back(is_empty);
    }

    /// Leaves out each success that an empty request has followed. The answer to that one will say the same, if it still
    /// holds.
    pub(crate) fn sift<T>(self, answers: impl Stream<Item = T>, is_success: fn(&T) -> bool) -> impl Stream<Item = T> {
        answers.filter(move |answer| {
            let mut requests = self.0.lock();
            requests.pop_front();
            ready(!is_success(answer) || requests.front() != Some(&true))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_success_is_not_reported_while_an_empty_request_behind_it_could_take_the_credit() {
        let (entries, empty) = (false, true);
        for (requests, answers, reported) in [
            (vec![entries, entries], vec![Ok(1), Ok(2)], vec![Ok(1), Ok(2)]),
            (vec![entries, empty], vec![Ok(1)], vec![]),
            (vec![entries, empty], vec![Ok(1), Err("deposed")], vec![Err("deposed")]),
            (vec![empty, empty, empty, entries], vec![Ok(1), Ok(1), Ok(1), Ok(2)], vec![Ok(1), Ok(2)]),
            (vec![entries, empty], vec![Err("conflict")], vec![Err("conflict")]),
        ] {
            let unanswered = Unanswered::default();
            requests.into_iter().for_each(|is_empty| unanswered.add(is_empty));
            let sifted = unanswered.sift(futures::stream::iter(answers), Result::is_ok);
            assert_eq!(sifted.collect::<Vec<_>>().await, reported);
        }
    }
}
