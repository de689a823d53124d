//! Routing takes a place, a key's rights and perhaps a text, and gives a room and the reason for it.
//!
//! It has two phases. [`Atlas::shortlist`] settles all that depends on place and rights. The caller
//! may then match a topic, by keyword here or by meaning elsewhere, before [`Shortlist::choose`].

mod atlas;
#[cfg(test)]
mod branch_tests;
mod directory;
mod grid;
#[cfg(test)]
mod grid_tests;
mod keywords;
mod place;
mod presence;
mod reason;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

pub use self::atlas::{Atlas, RoomIx};
pub use self::directory::{Found, Rank, Search};
use self::keywords::Message;
pub use self::reason::Reason;
use self::reason::{Closed, Rule};
use crate::Point;

/// Few rooms cover one point, so a list of them seldom needs the heap.
type Few<T> = SmallVec<[T; 6]>;

/// Where a request says that it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// At a location.
    Point(Point),
    /// In the community of this index.
    Community(usize),
    /// It does not say.
    Anywhere,
}

/// A room whose topic a text is about.
#[derive(Clone, Debug, PartialEq)]
pub struct TopicMatch {
    /// One of [`Shortlist::topical`].
    pub room: RoomIx,
    /// The topic, as the network file spells it.
    pub topic: String,
    /// How alike the text and the topic are, if they were matched by meaning.
    pub similarity: Option<f32>,
}

/// Where a request goes.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// The room.
    pub room: RoomIx,
    /// Why that one.
    pub reason: Reason,
}

/// Why a request goes nowhere.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum NoRoute {
    /// No community covers the point. [`Atlas::nearest`] says which comes closest.
    #[error("the point is outside the network")]
    Outside,
    /// The place exists, but the key may enter no room there.
    #[error("this key may enter no room there")]
    Forbidden,
    /// No place was given, and there are several rooms and no default.
    #[error("the network has several rooms and no default; give a room or a location")]
    PlaceNeeded,
}

/// The community nearest to a point that none covers.
#[derive(Clone, Debug, PartialEq)]
pub struct Nearest {
    /// Its id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// The distance to its border.
    pub distance_m: f64,
}

/// The rooms that a request could go to, before its text is considered.
pub struct Shortlist<'a> {
    atlas: &'a Atlas,
    /// The candidates that have topics, smallest first and then by path.
    topical: Few<RoomIx>,
    /// How many rooms cover the point, if the place is one.
    covering: Option<usize>,
    is_covered: bool,
    closed: Closed,
    /// The outcome when no topic matches.
    otherwise: Result<Route, NoRoute>,
}

impl Shortlist<'_> {
    /// Whether the place is a point that the map covers, and not one that the network takes from anywhere.
    pub fn covers_point(&self) -> bool {
        self.is_covered
    }

    /// The candidates that have topics, in the order that breaks ties: smallest first, then by path.
    pub fn topical(&self) -> impl Iterator<Item = (RoomIx, &[String])> {
        self.topical.iter().map(|&room| (room, self.atlas.room(room).topics.as_slice()))
    }

    /// The candidate whose topics best match the words of a text.
    #[inline]
    pub fn match_keywords(&self, text: &str) -> Option<TopicMatch> {
        if self.topical.is_empty() { None } else { self.best_by_keywords(text) }
    }

    fn best_by_keywords(&self, text: &str) -> Option<TopicMatch> {
        let message = Message::new(text);
        let scored = self.topical().filter_map(|(room, topics)| {
            let matches = topics.iter().filter_map(|topic| Some((self.atlas.keywords(topic)?.score(&message)?, topic)));
            let matches: Few<_> = matches.collect();
            let &(score, topic) = matches.iter().rev().max_by_key(|found| found.0)?;
            Some(((score, matches.len()), room, topic))
        });
        let (_, room, topic) = scored.reduce(|best, other| if other.0 > best.0 { other } else { best })?;
        Some(TopicMatch { room, topic: topic.clone(), similarity: None })
    }

    /// Decides. A match for a room that is not a candidate counts as none.
    #[inline]
    pub fn choose(&self, matched: Option<TopicMatch>) -> Result<Route, NoRoute> {
        let route = match matched.filter(|matched| self.topical.contains(&matched.room)) {
            Some(TopicMatch { room, topic, similarity }) => {
                Ok(Rule::Topic { topic, similarity, covering: self.covering }.leads_to(room))
            }
            None => self.otherwise.clone(),
        };
        route.map(|route| Route { reason: route.reason.given(self.closed), ..route })
    }
}
