//! Matches a text to a room's topics by meaning.
//!
//! A wrong move is worse than none, and similarity alone misleads: "hello" is about as near to any single word as a
//! real complaint is to its topic. So a text must be near the room's topics taken together as well as one of them,
//! and is marked down for being near the things that people say to any business.

use std::sync::Arc;

use crate::vectors::{Vector, Vectors, similarity};
use crate::{Embedder, ModelError};

const COMMONPLACES: &[&str] = &[
    "hello",
    "thank you",
    "opening hours",
    "how much does it cost",
    "where are you",
    "I have a question",
    "can I pay by card",
    "I want to buy something",
    "I want to rent something",
    "can I speak to someone",
    "what is the weather like",
    "what do you offer",
];
/// A commonplace this near to one of a room's topics is that room's business, and does not count against it.
const OWN_BUSINESS: f32 = 0.6;
/// This and the next are tuned for the embedded model, on `embedded/evaluation/topics.txt`.
const COMMONPLACE_WEIGHT: f32 = 0.5;
const SCORE_MIN: f32 = 0.29;

/// Finds the room whose topics a text is about.
pub struct TopicMatcher {
    vectors: Vectors,
}

impl TopicMatcher {
    /// Nothing is embedded until the first match. Topics' vectors are then kept, up to a limit.
    pub fn new(embedder: Arc<dyn Embedder>) -> TopicMatcher {
        TopicMatcher { vectors: Vectors::new(embedder) }
    }

    /// The best room's index, the index of its nearest topic, and that topic's similarity to `text`; or `None` for a
    /// greeting or another subject. `rooms[i]` is one room's topics, and the earlier room wins a tie.
    pub async fn best(&self, text: &str, rooms: &[&[String]]) -> Result<Option<(usize, usize, f32)>, ModelError> {
        if !text.chars().any(char::is_alphanumeric) || rooms.iter().all(|topics| topics.is_empty()) {
            return Ok(None);
        }
        let text = self.vectors.once(text).await?;
        let commonplaces = self.vectors.cached(COMMONPLACES).await?;
        let (mut best, mut to_beat) = (None, SCORE_MIN);
        for (room, topics) in rooms.iter().enumerate() {
            let topics = self.vectors.cached(topics).await?;
            let similarities = topics.iter().map(|topic| similarity(&text, topic)).enumerate();
            let Some((topic, nearest)) = similarities.rev().max_by(|a, b| a.1.total_cmp(&b.1)) else { continue };
            let commonness = commonplaces
                .iter()
                .filter(|common| topics.iter().all(|topic| similarity(common, topic) < OWN_BUSINESS))
                .fold(0.0_f32, |most, common| most.max(similarity(&text, common)));
            let score = (nearest + similarity(&text, &centre(&topics))) / 2.0 - COMMONPLACE_WEIGHT * commonness;
            if score > to_beat {
                (best, to_beat) = (Some((room, topic, nearest)), score);
            }
        }
        Ok(best)
    }
}

/// The mean direction of some vectors.
fn centre(vectors: &[Vector]) -> Vec<f32> {
    let mut sum = vec![0.0; vectors.first().map_or(0, |vector| vector.len())];
    for vector in vectors {
        sum.iter_mut().zip(vector.iter()).for_each(|(sum, part)| *sum += part);
    }
    let length = similarity(&sum, &sum).sqrt().max(f32::EPSILON);
    sum.iter().map(|part| part / length).collect()
}
