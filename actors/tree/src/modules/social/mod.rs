//! `social`: who reads and writes in a feed, and whom a post wakes.

mod tools;

use unicode_segmentation::UnicodeSegmentation;
use wardroom_raft::random;
use wardroom_space::modules::Module as _;
use wardroom_space::modules::social::{Guests, Social};
use wardroom_space::{LOBBY, Level, RoomIx};
use wardroom_state::modules::social::{Change, Post, PostId, Standing};
use wardroom_state::{Brief, NewTask, Origin, Role, RoomId, RunId, StoreError};
use wardroom_telemetry::Trace;

use super::{Module, ModuleError, Party, required, words};
use crate::viewer::person_may_enter;

pub(super) const MODULE: Module = Module::new(Social::NAME, tools::ALL);

const TEXT_BYTES_MAX: usize = 8000;
const NAME_BYTES_MAX: usize = 100;
const REACTION_BYTES_MAX: usize = 64;

/// A feed that a party may read.
pub struct Feed<'a> {
    /// Its room's or its community's identity.
    pub id: RoomId,
    /// That place.
    pub level: Level,
    /// The room itself, or the community's lobby.
    room: RoomIx,
    settings: &'a Social,
}

/// The feed of a room or a community. A community's is open to every key within it that its lobby admits.
pub fn feed<'a>(party: &Party<'a>, level: Level) -> Result<Feed<'a>, ModuleError> {
    let (layout, grant) = (party.layout, &party.viewer.grant);
    let (number, room) = match level {
        Level::Network => return Err("a feed belongs to a room or a community; give its path".to_owned().into()),
        Level::Room(room) => (layout.room_id(room).number, Some(room).filter(|&it| party.viewer.may_enter(layout, it))),
        Level::Community(community) => {
            let scope = layout.community_scope(community);
            let near = if scope.covers(grant.scope) { grant.scope } else { scope };
            let lobby = layout.atlas().find_room(&layout.atlas().community(community).id, LOBBY);
            let lobby = lobby.filter(|&lobby| grant.may_enter(near, &layout.atlas().room(lobby).audience));
            (layout.number_of_community(community), lobby)
        }
    };
    let room = room.ok_or_else(|| ModuleError::Missing("feed", layout.network().path_of(level)))?;
    let settings = party.module::<Social>(level)?;
    if settings.guests == Guests::None {
        party.require_staff("this feed")?;
    }
    Ok(Feed { id: RoomId { network: layout.id(), number }, level, room, settings })
}

/// Whether a post is one of the party's own.
pub fn is_own(party: &Party<'_>, post: &Post) -> bool {
    post.agent.is_none() && post.stamp.as_ref().is_some_and(|stamp| stamp.owner == party.owner)
}

/// Whether a post of a feed that they may read is in their sight. Of a deleted one, only its place is left to see.
pub fn sees(party: &Party<'_>, post: &Post) -> bool {
    let is_open = post.standing == Standing::Published || (post.standing == Standing::Deleted && !post.was_hidden);
    is_open || party.is_staff() || post.stamp.as_ref().is_some_and(|stamp| stamp.owner == party.owner)
}

/// A post that the party may see, with its feed. A reply is out of sight while its post is.
pub fn find<'a>(party: &Party<'a>, id: &str) -> Result<(Post, Feed<'a>), ModuleError> {
    let (missing, layout) = (|| ModuleError::Missing("post", id.to_owned()), party.layout);
    let post = PostId::parse(id.trim()).map(|id| party.view.post(id)).transpose()?.flatten();
    let post = post.filter(|post| post.id.network() == layout.id() && sees(party, post)).ok_or_else(missing)?;
    if post.standing == Standing::Deleted && post.replies == 0 {
        return Err(missing());
    }
    let parent = post.parent.map(|parent| party.view.post(parent)).transpose()?.flatten();
    let level = layout.find_room(post.feed.number).map(Level::Room);
    let level = level.or_else(|| layout.find_community(post.feed.number).map(Level::Community));
    let level = level.filter(|_| is_own(party, &post) || parent.is_none_or(|parent| sees(party, &parent)));
    match feed(party, level.ok_or_else(missing)?) {
        Err(ModuleError::Missing(..)) => Err(missing()),
        feed => Ok((post, feed?)),
    }
}

/// The task that a person's post gives the feed's agent. It runs for that person, under their key's limits.
fn wakes(party: &Party<'_>, feed: &Feed<'_>, post: &Post) -> Result<Option<Box<NewTask>>, StoreError> {
    let agent = feed.settings.wake.as_ref().filter(|agent| party.layout.atlas().agent(feed.room, agent).is_some());
    let Some((agent, stamp)) = agent.zip(post.stamp.as_ref()).filter(|_| post.agent.is_none()) else { return Ok(None) };
    let is_open = party.layout.atlas().is_open_to_guests(feed.room, agent);
    let is_guests = party.view.standing(stamp.key)?.is_some_and(|grant| grant.role == Role::Guest);
    if (is_guests && !is_open) || !person_may_enter(&party.view, party.layout, &stamp.owner, stamp.key, feed.room)? {
        return Ok(None);
    }
    let origin = party.layout.own_origin(feed.room, agent, stamp.owner.clone(), &Trace::current());
    let goal = format!(
        "Someone has written {} in the feed of {}. Reply to it there if that is of use. They wrote:\n\n{}",
        post.id,
        party.layout.network().path_of(feed.level),
        post.text
    );
    let (id, brief) = (RunId::new(party.layout.id(), party.now, random()), Brief { goal, ..Brief::default() });
    Ok(Some(NewTask::new(id, Origin { key: stamp.key, ..origin }, brief).into()))
}

/// The change that adds a post, or a reply to one.
pub fn write(
    party: &Party<'_>,
    feed: &Feed<'_>,
    reply_to: Option<&Post>,
    text: String,
    name: Option<String>,
) -> Result<Change, ModuleError> {
    // Visitors are promised that none of them sees another's words.
    let is_visitor = party.view.key(party.viewer.key)?.is_some_and(|key| key.origin.is_some());
    let may_post = party.is_staff() || (feed.settings.guests == Guests::Post && !is_visitor);
    if !may_post && party.agent.is_none() {
        let who = if is_visitor { "a visitor" } else { "a guest or an end user" };
        return Err(ModuleError::Forbidden(format!("{who} cannot post in this feed")));
    }
    // What an agent writes for someone may be their very words, so it gets no further than they would.
    let is_held = !may_post || (feed.settings.review && !party.is_staff());
    let post = Post {
        id: PostId::new(party.layout.id(), party.now, random()),
        feed: feed.id,
        parent: reply_to.map(|post| post.parent.unwrap_or(post.id)),
        stamp: Some(party.stamp(feed.room)),
        name: words("name", name, NAME_BYTES_MAX)?,
        agent: party.agent.map(str::to_owned),
        is_by_staff: party.is_staff() && party.agent.is_none(),
        text: required("text", text, TEXT_BYTES_MAX)?,
        standing: if is_held { Standing::Pending } else { Standing::Published },
        was_hidden: false,
        is_pinned: false,
        replies: 0,
        reactions: Default::default(),
        reports: 0,
    };
    Ok(Change::Post { wakes: if is_held { None } else { wakes(party, feed, &post)? }, post: post.into() })
}

/// Refuses all but the staff of the whole of a feed's place.
pub fn require_moderator(party: &Party<'_>, feed: &Feed<'_>) -> Result<(), ModuleError> {
    party.require_staff("moderating")?;
    let is_theirs = party.viewer.grant.scope.covers(party.layout.level_scope(feed.level));
    is_theirs
        .then_some(())
        .ok_or_else(|| ModuleError::Forbidden("this key's scope is less than the feed's place".into()))
}

/// The change that publishes, hides or deletes a post. Its author may delete it too.
pub fn moderate(party: &Party<'_>, feed: &Feed<'_>, post: &Post, standing: Standing) -> Result<Change, ModuleError> {
    if standing != Standing::Deleted || !is_own(party, post) {
        require_moderator(party, feed)?;
    }
    let wakes = if standing == Standing::Published { wakes(party, feed, post)? } else { None };
    Ok(Change::Moderate { id: post.id, standing, wakes })
}

/// The change that adds or takes back a reaction or, with none, a report.
pub fn react(party: &Party<'_>, post: &Post, reaction: Option<String>, is_on: bool) -> Result<Change, ModuleError> {
    // Nobody moderates these, so they cannot spell anything.
    let is_picture = |it: char| {
        matches!(it, '\u{203c}' | '\u{2049}' | '\u{20e3}' | '\u{2122}' | '\u{2139}' | '\u{2190}'..='\u{27bf}')
            || matches!(it, '\u{2934}'..='\u{2b55}' | '\u{3030}' | '\u{3297}' | '\u{3299}' | '\u{1f000}'..='\u{1faff}')
    };
    let is_emoji =
        |it: &String| it.len() <= REACTION_BYTES_MAX && it.graphemes(true).count() == 1 && it.contains(is_picture);
    match reaction.as_ref().is_none_or(is_emoji) {
        true => Ok(Change::React { id: post.id, by: party.owner.clone(), reaction, is_on }),
        false => Err("`reaction` must be an emoji, such as 👍".to_owned().into()),
    }
}
