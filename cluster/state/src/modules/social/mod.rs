//! `social`: posts, their replies, and what people make of them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Module, Number, Stamp};
use crate::chore::BATCH;
use crate::id::record_id;
use crate::machine::{Fault, Tx};
use crate::table::{Slot, tail};
use crate::{NetworkId, NewTask, Order, Owner, Read, RecordId, Refusal, RoomId, State, StoreError, decode};

const PINS_MAX: usize = 10;
const REACTIONS_MAX: usize = 20;
/// So that one person cannot use them up.
const OWN_REACTIONS_MAX: usize = 3;

record_id!(
    /// A post's identity.
    PostId, "post_"
);

/// These numbers are on users' disks.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Part {
    /// Id → post.
    Posts = 0,
    /// Place number, shelf, id.
    Shelves = 1,
    /// Id, then the id of a reply to it.
    Replies = 2,
    /// Owner, id.
    ByOwner = 3,
    /// Owner, id, hashed reaction → that id and reaction.
    Reactions = 4,
}

fn table(network: NetworkId, part: Part) -> Slot {
    Number::Social.table(network, part as u8)
}

/// Who can read a post.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "PostState")]
pub enum Standing {
    /// All who read its feed.
    Published,
    /// Its author and the staff, until one of those approves it.
    Pending,
    /// Its author and the staff, since one of those hid it.
    Hidden,
    /// Nobody. Only its place is kept, for its replies.
    Deleted,
}

/// One of a feed's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Shelf {
    /// The posts that are not replies.
    All = 0,
    /// Those of them that are pinned.
    Pinned = 1,
    /// Posts and replies that are pending, or have been reported.
    Review = 2,
}

/// A post, or a reply to one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Post {
    /// Its id.
    pub id: PostId,
    /// The room or the community whose feed it is in.
    pub feed: RoomId,
    /// The post that it replies to.
    pub parent: Option<PostId>,
    /// Who wrote it; none once it is deleted. A community's posts count as its lobby's.
    pub stamp: Option<Stamp>,
    /// The name that they gave.
    pub name: Option<String>,
    /// The agent that wrote it.
    pub agent: Option<String>,
    /// Whether a member wrote it, for no end user.
    pub is_by_staff: bool,
    /// The words.
    pub text: String,
    /// Who can read it.
    pub standing: Standing,
    /// Whether it was out of sight when it was deleted, so that its replies stay so.
    pub was_hidden: bool,
    /// Whether it is pinned.
    pub is_pinned: bool,
    /// How many of its replies are published.
    pub replies: u64,
    /// How many people have each reaction.
    pub reactions: BTreeMap<String, u64>,
    /// How many have reported it since it was last moderated.
    pub reports: u64,
}

/// A change to a feed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Change {
    /// Adds a post, with the task of the agent that it wakes.
    Post { post: Box<Post>, wakes: Option<Box<NewTask>> },
    /// Publishes a post, with that task if it was pending; or hides or deletes it.
    Moderate { id: PostId, standing: Standing, wakes: Option<Box<NewTask>> },
    /// Pins a post, or takes its pin away.
    Pin { id: PostId, is_pinned: bool },
    /// Adds or takes back one person's reaction. With no `reaction`, it is their report.
    React { id: PostId, by: Owner, reaction: Option<String>, is_on: bool },
}

fn slot(id: PostId) -> Slot {
    table(id.network(), Part::Posts).and(id.0)
}

fn shelf(feed: RoomId, shelf: Shelf) -> Slot {
    table(feed.network, Part::Shelves).and(feed.number.0.to_be_bytes()).and([shelf as u8])
}

fn replies(id: PostId) -> Slot {
    table(id.network(), Part::Replies).and(id.0)
}

impl Post {
    /// What kind of author it has: `staff`, `agent` or `person`.
    pub fn by(&self) -> &'static str {
        if self.is_by_staff { "staff" } else { self.agent.as_ref().map_or("person", |_| "agent") }
    }

    /// Every list that it is in.
    fn lists(&self) -> impl Iterator<Item = Slot> {
        let is_there = self.standing != Standing::Deleted;
        let lists = [
            (is_there || self.replies > 0).then(|| self.parent.map_or_else(|| shelf(self.feed, Shelf::All), replies)),
            self.is_pinned.then(|| shelf(self.feed, Shelf::Pinned)),
            (self.standing == Standing::Pending || self.reports > 0).then(|| shelf(self.feed, Shelf::Review)),
            self.stamp.as_ref().map(|stamp| stamp.owner.slot(table(self.id.network(), Part::ByOwner))),
        ];
        lists.into_iter().flatten().map(|list| list.and(self.id.0))
    }
}

impl<S: Read> State<S> {
    /// A post by its id.
    pub fn post(&self, id: PostId) -> Result<Option<Post>, StoreError> {
        self.get(slot(id))
    }

    /// One of a feed's lists, newest first.
    pub fn posts(&self, feed: RoomId, list: Shelf, after: Option<PostId>) -> Posts<'_> {
        self.posts_in(&shelf(feed, list), after, Order::Descending)
    }

    /// A post's replies, oldest first.
    pub fn replies(&self, id: PostId, after: Option<PostId>) -> Posts<'_> {
        self.posts_in(&replies(id), after, Order::Ascending)
    }

    fn posts_in(&self, list: &Slot, after: Option<PostId>, order: Order) -> Posts<'_> {
        let ids = self.scan(list, after.as_ref().map(|id| &id.0[..]), order);
        Box::new(ids.filter_map(|pair| pair.and_then(|(key, _)| self.post(PostId(tail(&key)?))).transpose()))
    }

    /// One person's reactions to a post.
    pub fn reactions(&self, id: PostId, by: &Owner) -> Result<Vec<String>, StoreError> {
        let own = by.slot(table(id.network(), Part::Reactions)).and(id.0);
        let own = self.records::<(PostId, Option<String>)>(&own, None, Order::Ascending);
        own.filter_map(|it| it.map(|(_, reaction)| reaction).transpose()).collect()
    }
}

/// Posts, read as they are wanted.
pub type Posts<'a> = Box<dyn Iterator<Item = Result<Post, StoreError>> + 'a>;

impl Tx<'_> {
    /// Stores a post in place of `old`, and keeps its lists and its parent's count true.
    fn keep_post(&mut self, old: Option<&Post>, post: &Post) -> Result<(), Fault> {
        old.into_iter().flat_map(Post::lists).for_each(|slot| self.delete(slot));
        post.lists().for_each(|slot| self.mark(slot));
        self.put(slot(post.id), post);
        let [was, is] = [old, Some(post)].map(|it| i64::from(it.is_some_and(|it| it.standing == Standing::Published)));
        match post.parent.filter(|_| was != is).map(|parent| self.post(parent)).transpose()?.flatten() {
            Some(parent) => {
                let replies = parent.replies.saturating_add_signed(is - was);
                self.keep_post(Some(&parent), &Post { replies, ..parent.clone() })
            }
            None => Ok(()),
        }
    }

    fn tell_of_post(&mut self, post: &Post, kind: &str) -> Result<(), Fault> {
        let parent = post.parent.map(|id| id.to_string());
        let fields = json!({ "post_id": post.id.to_string(), "parent_id": parent, "agent": post.agent });
        post.stamp.as_ref().map_or(Ok(()), |stamp| self.report_event(stamp, kind, fields).map(drop))
    }

    fn standing_post(&self, id: PostId) -> Result<Post, Fault> {
        Ok(self.post(id)?.filter(|post| post.standing != Standing::Deleted).ok_or(Refusal::Missing("post"))?)
    }

    fn add_post(&mut self, post: &Post) -> Result<(), Fault> {
        self.live_room(post.feed)?;
        if self.post(post.id)?.is_some() {
            return Err(Refusal::Taken("post").into());
        }
        if let Some(parent) = post.parent.map(|parent| self.standing_post(parent)).transpose()?
            && (parent.standing, parent.feed, parent.parent) != (Standing::Published, post.feed, None)
        {
            return Err(Refusal::WrongState("only a post that is published can be replied to").into());
        }
        self.keep_post(None, post)?;
        self.tell_of_post(post, "post.created")
    }

    fn moderate(&mut self, old: &Post, standing: Standing) -> Result<(), Fault> {
        let is_pinned = old.is_pinned && standing == Standing::Published;
        let mut post = Post { standing, is_pinned, reports: 0, ..old.clone() };
        if standing == Standing::Deleted {
            post = Post { stamp: None, name: None, text: String::new(), reactions: BTreeMap::new(), ..post };
            post.was_hidden = old.standing != Standing::Published;
        }
        self.keep_post(Some(old), &post)
    }

    fn react(&mut self, id: PostId, by: &Owner, reaction: Option<String>, is_on: bool) -> Result<(), Fault> {
        let own = by.slot(table(id.network(), Part::Reactions)).and(id.0).and_hash(crate::encode(&reaction));
        if self.is_marked(own.clone())? == is_on {
            return Ok(());
        }
        if is_on {
            self.put(own, &(id, &reaction))
        } else {
            self.delete(own)
        }
        if is_on && self.reactions(id, by)?.len() > OWN_REACTIONS_MAX {
            return Err(Refusal::TooMany { what: "reactions of one person to a post", limit: OWN_REACTIONS_MAX }.into());
        }
        let Some(old) = self.post(id)?.filter(|post| post.standing != Standing::Deleted) else {
            return if is_on { Err(Refusal::Missing("post").into()) } else { Ok(()) };
        };
        let mut post = old.clone();
        let count = reaction.map_or(&mut post.reports, |reaction| post.reactions.entry(reaction).or_default());
        *count = count.saturating_add_signed(if is_on { 1 } else { -1 });
        post.reactions.retain(|_, count| *count > 0);
        if post.reactions.len() > REACTIONS_MAX {
            return Err(Refusal::TooMany { what: "kinds of reaction to a post", limit: REACTIONS_MAX }.into());
        }
        self.keep_post(Some(&old), &post)?;
        if post.reports > old.reports { self.tell_of_post(&post, "post.changed") } else { Ok(()) }
    }
}

impl Module for Change {
    fn subject(&self) -> RecordId {
        match self {
            Self::Post { post, .. } => RecordId(post.id.0),
            Self::Moderate { id, .. } | Self::Pin { id, .. } | Self::React { id, .. } => RecordId(id.0),
        }
    }

    fn apply(self, tx: &mut Tx<'_>) -> Result<(), Fault> {
        let wakes = match self {
            Self::Post { post, wakes } => {
                tx.add_post(&post)?;
                wakes.filter(|_| post.standing == Standing::Published && post.agent.is_none())
            }
            Self::Moderate { id, standing, wakes } => {
                let old = tx.standing_post(id)?;
                tx.moderate(&old, standing)?;
                tx.tell_of_post(&old, "post.changed")?;
                wakes.filter(|_| (old.standing, standing) == (Standing::Pending, Standing::Published))
            }
            Self::Pin { id, is_pinned } => {
                let old = tx.standing_post(id)?;
                if is_pinned && (old.standing, old.parent) != (Standing::Published, None) {
                    return Err(
                        Refusal::WrongState("only a post that is published, and no reply, can be pinned").into()
                    );
                }
                tx.keep_post(Some(&old), &Post { is_pinned, ..old.clone() })?;
                if tx.posts(old.feed, Shelf::Pinned, None).nth(PINS_MAX).transpose()?.is_some() {
                    return Err(Refusal::TooMany { what: "pinned posts in a feed", limit: PINS_MAX }.into());
                }
                return tx.tell_of_post(&old, "post.changed");
            }
            Self::React { id, by, reaction, is_on } => return tx.react(id, &by, reaction, is_on),
        };
        wakes.map_or(Ok(()), |task| tx.create_tasks(vec![*task], None))
    }

    fn knows<S: Read>(state: &State<S>, network: NetworkId, person: &Owner) -> Result<bool, StoreError> {
        let own = |part| state.has_any(&person.slot(table(network, part)));
        Ok(own(Part::ByOwner)? || own(Part::Reactions)?)
    }

    fn erase(tx: &mut Tx<'_>, network: NetworkId, person: &Owner) -> Result<(), Fault> {
        let own = |part| person.slot(table(network, part));
        for pair in Vec::from_iter(tx.scan(&own(Part::ByOwner), None, Order::Ascending).take(BATCH)) {
            // Each is read afresh, since deleting a reply changes its parent.
            let post = tx.standing_post(PostId(tail(&pair?.0)?))?;
            tx.moderate(&post, Standing::Deleted)?;
        }
        for pair in Vec::from_iter(tx.scan(&own(Part::Reactions), None, Order::Ascending).take(BATCH)) {
            let (id, reaction) = decode(&pair?.1)?;
            tx.react(id, person, reaction, false)?;
        }
        Ok(())
    }
}
