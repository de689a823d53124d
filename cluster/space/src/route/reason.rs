//! A reason records which rule chose a room. It becomes a sentence only when someone reads it.

use std::fmt;

use super::{RoomIx, Route};

/// Why a room was chosen. It displays as one sentence.
#[derive(Clone, Debug, PartialEq)]
pub struct Reason(Rule, Closed);

/// What became of the closed communities that cover a point, in a network that prefers open ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Closed {
    /// There are none, or hours were not considered.
    None,
    PassedOver(usize),
    All,
}

impl Reason {
    pub(super) fn given(self, closed: Closed) -> Reason {
        Reason(self.0, closed)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Rule {
    Topic {
        topic: String,
        similarity: Option<f32>,
        covering: Option<usize>,
    },
    /// `sites` counts the covering communities with a site, if the room's is the nearest of several.
    Smallest {
        covering: usize,
        without_topics: usize,
        sites: usize,
    },
    NearestLobby {
        sites: usize,
        topical: usize,
    },
    SmallestLobby {
        communities: usize,
        topical: usize,
    },
    Outside {
        distance_m: f64,
    },
    CommunityLobby,
    LobbyClosed,
    OnlyRoomOfKey,
    DefaultRoom,
    OnlyRoom,
}

impl Rule {
    pub(super) fn leads_to(self, room: RoomIx) -> Route {
        Route { room, reason: Reason(self, Closed::None) }
    }
}

fn distance(metres: f64) -> String {
    match metres {
        ..1.0 => "under 1 m".into(),
        ..999.5 => format!("{metres:.0} m"),
        _ => format!("{:.1} km", metres / 1000.0),
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let no_room = |topical: usize| match topical {
            0 => "No room covers the point",
            _ => "No topic of the rooms that cover the point matches",
        };
        match self.0 {
            Rule::Topic { ref topic, similarity, covering } => {
                write!(f, "The text matches this room's topic \"{topic}\" ")?;
                match similarity {
                    Some(similarity) => write!(f, "by meaning (similarity {similarity:.2})")?,
                    None => f.write_str("by keyword")?,
                }
                if let Some(covering @ 2..) = covering {
                    write!(f, ", the best match of the {covering} rooms that cover the point")?;
                }
            }
            Rule::Smallest { covering, without_topics, sites } => {
                match (covering, without_topics) {
                    (1, _) => write!(f, "This is the only room that covers the point")?,
                    _ if covering == without_topics => {
                        write!(f, "This is the smallest of the {covering} rooms that cover the point")?;
                    }
                    _ => {
                        let which = if without_topics == 1 { "only" } else { "smallest" };
                        write!(f, "Of the {covering} rooms that cover the point, none matches by topic, ")?;
                        write!(f, "and this is the {which} one without topics")?;
                    }
                }
                if sites > 1 {
                    write!(f, ", in the nearest of {sites} communities that do")?;
                }
            }
            Rule::NearestLobby { sites: sites @ 2.., topical } => {
                write!(f, "{}, so it goes to the lobby of the nearest of {sites} communities there", no_room(topical))?;
            }
            Rule::SmallestLobby { communities: count @ 2.., topical } => {
                write!(
                    f,
                    "{}, so it goes to the lobby of the smallest of {count} communities there",
                    no_room(topical)
                )?;
            }
            Rule::NearestLobby { topical, .. } | Rule::SmallestLobby { topical, .. } => {
                write!(f, "{}, so it goes to the community's lobby", no_room(topical))?;
            }
            Rule::Outside { distance_m } => {
                write!(f, "No community covers the point, so it goes to the nearest, {} away", distance(distance_m))?;
            }
            Rule::CommunityLobby => {
                f.write_str("No topic of the community's rooms matches, so it goes to the lobby")?
            }
            Rule::LobbyClosed => {
                f.write_str("No topic matches and the key may not enter the lobby, so it goes to a room that it may")?;
            }
            Rule::OnlyRoomOfKey => f.write_str("This is the only room that the key may enter")?,
            Rule::DefaultRoom => f.write_str("No place picks a room, and this is the network's default")?,
            Rule::OnlyRoom => f.write_str("This is the only room besides the lobby")?,
        }
        match self.1 {
            Closed::None => f.write_str("."),
            Closed::PassedOver(1) => f.write_str("; open communities are preferred, so a closed one was passed over."),
            Closed::PassedOver(count) => {
                write!(f, "; open communities are preferred, so {count} closed ones were passed over.")
            }
            Closed::All => f.write_str("; open communities are preferred, but all that cover the point are closed."),
        }
    }
}
