//! Asking every member the same thing at once, with no need of a leader or a quorum.

use std::time::Duration;

use futures::future::join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Service;

impl Service {
    /// Each member's name and answer, this node's `own` first. One that is silent for `patience` has none.
    pub(super) async fn ask_everyone<A: DeserializeOwned>(
        &self,
        service: &str,
        question: &impl Serialize,
        patience: Duration,
        own: impl Future<Output = A>,
    ) -> Vec<(String, Option<A>)> {
        let mut others = self.replica.members();
        others.retain(|(node, _)| *node != self.replica.id());
        others.sort_by(|(_, a), (_, b)| a.cmp(b));
        let answers = others.into_iter().map(async |(node, name)| {
            let ask = async {
                let mut channel = self.replica.call(node, service).await?;
                channel.send(question).await?;
                channel.expect().await
            };
            (name, tokio::time::timeout(patience, ask).await.ok().and_then(Result::ok))
        });
        let (own, others) = tokio::join!(own, join_all(answers));
        [(self.replica.name().to_owned(), Some(own))].into_iter().chain(others).collect()
    }
}
