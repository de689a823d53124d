//! `social`: a feed of posts for each room and community.

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::file::{Field, Keys, agent_names, quote, suggest};
use crate::{DEFAULT_AGENT, Level, Network, export};

const GUESTS: [(&str, Guests); 3] = [("none", Guests::None), ("read", Guests::Read), ("post", Guests::Post)];

/// The settings of `social`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Social {
    /// What guests and end users may do.
    pub guests: Guests,
    /// Whether their posts wait for a member to approve them.
    pub review: bool,
    /// The agent that is given a task for each post by a person.
    pub wake: Option<String>,
}

/// What those who are not staff may do. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guests {
    /// Nothing.
    None,
    /// Read, react and report.
    #[default]
    Read,
    /// Post and reply.
    Post,
}

impl Settings for Social {
    const CAPABILITIES: &[&str] = &["social.read", "social.post"];
    const EVENTS: &[&str] = &["post.created", "post.changed"];

    fn read(keys: &mut Keys) -> Option<Self> {
        Some(Self {
            guests: keys.read("guests", |it| it.choice(&GUESTS)).unwrap_or_default(),
            review: keys.read("review", Field::flag).unwrap_or_default(),
            wake: keys.read("wake", Field::name),
        })
    }

    fn export(&self) -> export::Keys {
        export::Keys::default()
            .unless("guests", GUESTS[self.guests as usize].0, "read")
            .with("review", self.review)
            .with("wake", self.wake.as_deref())
    }

    fn review(&self, network: &Network, level: Level) -> Option<String> {
        let nearest = |agent: &str| network.levels_from(level).find_map(|level| level.agents.get(agent));
        let is_closed = |agent: &&str| *agent != DEFAULT_AGENT && nearest(agent).is_some_and(|it| !it.public);
        if let Some(agent) = self.wake.as_deref().filter(|_| self.guests == Guests::Post).filter(is_closed) {
            return Some(format!("lets guests post and wakes {}, so give that agent `public: true`", quote(agent)));
        }
        // Listing every agent takes a walk of the network, and each of its rooms may have this setting.
        let agent = self.wake.as_deref().filter(|agent| !network.declares(level, agent))?;
        let known = Some(agent_names(network)).filter(|known| !known.contains(agent))?;
        Some(format!("wakes {}, which no room has; {}", quote(agent), suggest(agent, known.iter().copied())))
    }
}
