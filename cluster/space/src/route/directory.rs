//! Finds communities by name or by nearness, for someone who has no location or wants to choose.
//!
//! Every community is scored, which is plain arithmetic, and only those that are asked for are put in order. One that
//! the key may not enter has no effect on the result.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::keywords::folded;
use super::{Atlas, RoomIx};
use crate::area::distance_m;
use crate::ids::is_word_char;
use crate::{Area, Community, Point};

/// The grade of a name that matches but for one wrong letter. Each further one adds one.
const TYPO: u8 = 4;

/// What is looked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Search<'a> {
    /// Some of a name or an id. Blank text finds every community.
    pub text: &'a str,
    /// What distances are measured from.
    pub near: Option<Point>,
    /// Where an earlier page ended.
    pub after: Option<Rank<'a>>,
}

/// A place in the order of results: the better match, then the nearer, then by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank<'a> {
    grade: u8,
    /// The bits of a distance, which sort as the distance does.
    distance: u64,
    id: &'a str,
}

impl<'a> Rank<'a> {
    /// Reads what [`Rank::cursor`] wrote.
    pub fn parse(cursor: &'a str) -> Option<Rank<'a>> {
        let (grade, rest) = cursor.split_once('.')?;
        let (distance, id) = rest.split_once('.')?;
        Some(Rank { grade: grade.parse().ok()?, distance: u64::from_str_radix(distance, 16).ok()?, id })
    }

    /// A text that keeps its place in the order when the network changes.
    pub fn cursor(&self) -> String {
        format!("{}.{:x}.{}", self.grade, self.distance, self.id)
    }
}

/// A community that a search found.
#[derive(Clone, Copy, Debug)]
pub struct Found<'a> {
    /// Its index.
    pub community: usize,
    /// Its stated site, or the centre of its circle.
    pub site: Option<Point>,
    /// How far the point is from its site, or with none from its area.
    pub distance_m: Option<f64>,
    /// Whether it covers the point, if there is one.
    pub covers: Option<bool>,
    /// Where it stands among the results.
    pub rank: Rank<'a>,
}

/// A community's name and id, as words without case or accents.
pub(super) struct Listing {
    name: Box<str>,
    id: Box<str>,
    letters: u64,
}

impl Listing {
    fn new(community: &Community) -> Listing {
        let (name, id) = (words(&community.name), words(&community.id));
        Listing { letters: letters(&name) | letters(&id), name: name.into(), id: id.into() }
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.name.split(' ').chain(self.id.split(' '))
    }

    /// The whole name or id, then the start of the name, then the starts of words, then any part.
    fn grade(&self, text: &str, its_letters: u64) -> Option<u8> {
        let is_within = |part: &str| self.name.contains(part) || self.id.contains(part);
        if its_letters & !self.letters != 0 {
            None
        } else if text.is_empty() || *self.name == *text || *self.id == *text {
            Some(0)
        } else if self.name.starts_with(text) {
            Some(1)
        } else if !text.split(' ').all(is_within) {
            None
        } else {
            Some(if text.split(' ').all(|part| self.words().any(|word| word.starts_with(part))) { 2 } else { 3 })
        }
    }

    fn grade_with_typos(&self, parts: &[Part]) -> Option<u8> {
        let mut typos = 0;
        for part in parts {
            // Each letter that the listing lacks takes an edit, which rules out most before any is measured.
            if (part.letters & !self.letters).count_ones() as usize > part.typos_max {
                return None;
            }
            if !self.name.contains(part.text) && !self.id.contains(part.text) {
                // The whole name counts too, for a space that was left out.
                typos += self.words().chain([&*self.name]).filter_map(|word| part.typos_from(word)).min()?;
            }
        }
        Some(TYPO + typos.min(100) as u8)
    }
}

/// One word of a text.
struct Part<'a> {
    text: &'a str,
    length: usize,
    letters: u64,
    typos_max: usize,
}

impl Part<'_> {
    fn new(text: &str) -> Part<'_> {
        let length = text.chars().count();
        // A number that is off by one is another branch's.
        let typos_max = if text.contains(char::is_numeric) { 0 } else { (length / 4).min(2) };
        Part { text, length, letters: letters(text), typos_max }
    }

    /// The edits that make this the word, or its start, if they are few enough.
    fn typos_from(&self, word: &str) -> Option<usize> {
        if self.typos_max == 0 || (self.letters & !letters(word)).count_ones() as usize > self.typos_max {
            return None;
        }
        let ends = word.char_indices().map(|(at, c)| at + c.len_utf8());
        let starts = ends.skip(self.length - self.typos_max - 1).take(2 * self.typos_max + 1).map(|end| &word[..end]);
        starts.map(|start| strsim::osa_distance(self.text, start)).min().filter(|&typos| typos <= self.typos_max)
    }
}

/// An apostrophe does not part words, so `marys` finds `Mary's`.
fn words(text: &str) -> String {
    let text = folded(text).replace(['\'', '’'], "");
    text.split(|c| !is_word_char(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

fn letters(text: &str) -> u64 {
    text.chars().filter(|&c| c != ' ').fold(0, |set, c| set | (1 << (c as u32 % 64)))
}

impl Atlas {
    /// The communities that match and in which the key may enter a room, best first.
    ///
    /// Names that are a typo away count only if none matches as written.
    pub fn search<'a>(
        &'a self,
        search: Search<'_>,
        may_enter: &'a dyn Fn(RoomIx) -> bool,
    ) -> impl Iterator<Item = Found<'a>> + use<'a> {
        let is_visible = move |community: usize| self.open_rooms(community, may_enter).next().is_some();
        let (all, text) = (0..self.plans.len(), words(search.text));
        let graded: Vec<(usize, u8)> = if search.text.trim().is_empty() {
            all.map(|community| (community, 0)).collect()
        } else if text.is_empty() {
            Vec::new()
        } else {
            let listings = self.listings.get_or_init(|| self.network().communities.iter().map(Listing::new).collect());
            let (its_letters, parts) = (letters(&text), text.split(' ').map(Part::new).collect::<Vec<_>>());
            let exact: Vec<_> =
                all.clone().filter_map(|at| Some((at, listings[at].grade(&text, its_letters)?))).collect();
            match exact.iter().any(|&(community, _)| is_visible(community)) {
                true => exact,
                false => all.filter_map(|at| Some((at, listings[at].grade_with_typos(&parts)?))).collect(),
            }
        };
        let near = search.near;
        let ranked = graded.into_iter().map(|(community, grade)| {
            let distance = near.and_then(|point| self.distance_m(community, point)).map_or(u64::MAX, f64::to_bits);
            (grade, distance, community)
        });
        let rank = move |(grade, distance, at): (u8, u64, usize)| Rank { grade, distance, id: &self.community(at).id };
        // Communities are sorted by id, so their indexes break ties as their ids would.
        let later = ranked.filter(|&entry| search.after.is_none_or(|after| rank(entry) > after));
        let mut queue: BinaryHeap<_> = later.map(Reverse).collect();
        let covering = near.map(|point| self.covering(point).0);
        std::iter::from_fn(move || queue.pop()).filter(move |entry| is_visible(entry.0.2)).map(move |Reverse(entry)| {
            let (_, distance, community) = entry;
            Found {
                community,
                site: self.plans[community].site,
                distance_m: (distance != u64::MAX).then(|| f64::from_bits(distance)),
                covers: covering.as_ref().map(|covering| covering.contains(&community)),
                rank: rank(entry),
            }
        })
    }

    fn distance_m(&self, ix: usize, point: Point) -> Option<f64> {
        if let Some(site) = self.plans[ix].site {
            return Some(distance_m(site.coord(), point.coord()));
        }
        let to = |area: &Area| match area.covers(point) {
            true => 0.0,
            false => (0..area.pieces().len()).map(|piece| area.piece_distance_m(piece, point)).fold(f64::MAX, f64::min),
        };
        let community = self.community(ix);
        let of_rooms = || community.rooms.iter().filter_map(|room| room.area.as_ref()).map(to).reduce(f64::min);
        community.area.as_ref().map(to).or_else(of_rooms)
    }
}
