use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{Embedder, ModelError, TopicMatcher};

/// Places a text by which of a few words it holds, and records what it was asked.
#[derive(Default)]
struct Axes(Mutex<Vec<String>>);

#[async_trait]
impl Embedder for Axes {
    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        self.0.lock().extend_from_slice(texts);
        let vector = |text: &String| {
            let held = ["tyre", "brake", "refund", "rent", "cost", "hours"].map(|word| f32::from(text.contains(word)));
            held.map(|part| part / held.iter().sum::<f32>().sqrt().max(1.0)).to_vec()
        };
        Ok(texts.iter().map(vector).collect())
    }
}

async fn best(matcher: &TopicMatcher, text: &str) -> Option<(usize, usize)> {
    let rooms = [&[][..], &["tyre".into(), "brake".into()], &["refund".into()], &["refund".into()], &["hours".into()]];
    matcher.best(text, &rooms).await.unwrap().map(|(room, topic, _)| (room, topic))
}

#[tokio::test]
async fn a_text_goes_to_the_first_room_with_the_nearest_topics() {
    let matcher = TopicMatcher::new(Arc::new(Axes::default()));
    assert_eq!(best(&matcher, "my brake").await, Some((1, 1)));
    assert_eq!(best(&matcher, "a refund").await, Some((2, 0)));
    assert_eq!(best(&matcher, "the moon").await, None);
}

#[tokio::test]
async fn a_commonplace_moves_nobody_unless_it_is_the_rooms_topic() {
    let matcher = TopicMatcher::new(Arc::new(Axes::default()));
    assert_eq!(best(&matcher, "the cost to rent a tyre").await, None);
    assert_eq!(best(&matcher, "your hours").await, Some((4, 0)));
}

#[tokio::test]
async fn topics_are_embedded_once_and_nothing_is_embedded_without_them() {
    let axes = Arc::new(Axes::default());
    let matcher = TopicMatcher::new(axes.clone());
    assert_eq!(matcher.best("my brake", &[&[]]).await, Ok(None));
    assert!(axes.0.lock().is_empty());
    best(&matcher, "first").await;
    axes.0.lock().clear();
    best(&matcher, "second").await;
    assert_eq!(*axes.0.lock(), ["second"]);
}
