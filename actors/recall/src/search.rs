//! One search: filter, score every visible chunk by words and by vector, fuse, and quote the best.
//!
//! The two strengths are added, not their ranks, because a rank says nothing of whether a hit is any good.

use std::collections::{HashSet, VecDeque};

use crate::baseline::Nearness;
use crate::chunk::Chunk;
use crate::keywords::{DOCUMENT, Place, Stored, place_name};
use crate::view::{Segment, View};
use crate::{Error, Hit, Query};

/// The share of the words in the evidence. The vector has the rest.
const KEYWORD_SHARE: f32 = 0.22;
/// A chunk without a vector is taken to be this near for each unit of keyword strength, as right passages are.
const ASSUMED_NEARNESS: f32 = 0.63;
/// No vector makes a chunk seem further than this, since a model can be blind to a code or a name.
const LEAST_NEARNESS: f32 = 0.18;
/// The evidence that scores 0.5. Half of it scores 0.2.
const EVIDENCE_MIDDLE: f32 = 0.48;
/// The most chunks in a hit. A fourth adds little but length.
const PASSAGE_CHUNKS: usize = 3;

/// The chunks that a query may see, numbered from 0 through the segments.
pub(crate) struct Visible<'a> {
    pub parts: Vec<Part<'a>>,
    pub count: usize,
}

pub(crate) struct Part<'a> {
    pub segment: &'a Segment,
    ordinal: u32,
    /// The number of the first of `docs`.
    pub start: usize,
    pub docs: Vec<u32>,
}

impl<'a> Visible<'a> {
    pub(crate) fn to(query: &Query, view: &'a View) -> Result<Self, Error> {
        let mut visible = Visible { parts: Vec::new(), count: 0 };
        for (ordinal, segment) in (0..).zip(&view.segments) {
            let (start, docs) = (visible.count, segment.visible(query.shelves, query.audiences)?);
            visible.count += docs.len();
            if !docs.is_empty() {
                visible.parts.push(Part { segment, ordinal, start, docs });
            }
        }
        Ok(visible)
    }

    fn locate(&self, chunk: usize) -> (&Part<'a>, u32) {
        let part = &self.parts[self.parts.partition_point(|part| part.start <= chunk) - 1];
        (part, part.docs[chunk - part.start])
    }

    fn place(&self, chunk: usize) -> Place {
        let (part, doc) = self.locate(chunk);
        part.segment.numbers.place(doc)
    }

    fn at(&self, place: Place) -> Result<Option<usize>, Error> {
        for part in &self.parts {
            if let Some(doc) = part.segment.first(DOCUMENT, &place_name(place))? {
                return Ok(part.docs.binary_search(&doc).ok().map(|at| part.start + at));
            }
        }
        Ok(None)
    }
}

/// Turns each chunk's keyword strength into its score.
pub(crate) fn fuse(strengths: &mut [f32], visible: &Visible, nearness: Option<&Nearness>) {
    for part in &visible.parts {
        for (strength, &doc) in strengths[part.start..].iter_mut().zip(&part.docs) {
            let near = nearness.and_then(|nearness| nearness.of(part.segment.rows[doc as usize]));
            let near = near.map_or(ASSUMED_NEARNESS * *strength, |near| near.max(LEAST_NEARNESS * *strength));
            let evidence = KEYWORD_SHARE * *strength + (1.0 - KEYWORD_SHARE) * near;
            *strength = evidence * evidence / (evidence * evidence + EVIDENCE_MIDDLE * EVIDENCE_MIDDLE);
        }
    }
}

/// The best chunks, each grown into a passage by its better neighbours under the same heading.
///
/// Small chunks make sharp vectors, but an answer often lies just after the sentence that matched the question.
pub(crate) fn hits(query: &Query, view: &View, visible: &Visible, scores: &[f32]) -> Result<Vec<Hit>, Error> {
    let read = |chunk| {
        let (part, doc) = visible.locate(chunk);
        Stored::read(&view.searcher, part.ordinal, doc)
    };
    let mut quoted = HashSet::new();
    let mut hits = Vec::new();
    let candidates = best(visible, scores, query.threshold, query.limit.saturating_mul(PASSAGE_CHUNKS));
    for ((document, mut first), best) in candidates {
        if hits.len() == query.limit {
            break;
        }
        if !quoted.insert(best) {
            continue;
        }
        let Stored { title, chunk } = read(best)?;
        let heading = chunk.headings.join(" > ");
        let mut passage = VecDeque::from([chunk]);
        while passage.len() < PASSAGE_CHUNKS {
            let free = |position| -> Result<Option<(usize, Chunk)>, Error> {
                let found = visible.at((document, position))?.filter(|chunk| !quoted.contains(chunk));
                found.map(|chunk| Ok((chunk, read(chunk)?.chunk))).transpose()
            };
            let before = if passage[0].joint.is_some() { free(first - 1)? } else { None };
            let after = free(first + passage.len() as u128)?.filter(|(_, chunk)| chunk.joint.is_some());
            let after = after.filter(|after| before.as_ref().is_none_or(|it| scores[it.0] <= scores[after.0]));
            if let Some((number, chunk)) = after {
                quoted.insert(number);
                passage.push_back(chunk);
            } else if let Some((number, chunk)) = before {
                quoted.insert(number);
                passage.push_front(chunk);
                first -= 1;
            } else {
                break;
            }
        }
        let mut text = format!("{}{}", passage[0].header, passage[0].text);
        passage.iter().skip(1).for_each(|chunk| text.extend([chunk.joint.as_deref().unwrap_or_default(), &chunk.text]));
        hits.push(Hit { document, title, heading, text, score: scores[best] });
    }
    Ok(hits)
}

/// Best first, and equal scores by their place.
fn best(visible: &Visible, scores: &[f32], threshold: f32, limit: usize) -> Vec<(Place, usize)> {
    let mut passing: Vec<f32> = scores.iter().copied().filter(|&score| score > 0.0 && score >= threshold).collect();
    let Some(last) = limit.min(passing.len()).checked_sub(1) else { return Vec::new() };
    let least = *passing.select_nth_unstable_by(last, |a, b| b.total_cmp(a)).1;
    let chunks = (0..scores.len()).filter(|&chunk| scores[chunk] >= least);
    let mut best: Vec<_> = chunks.map(|chunk| (visible.place(chunk), chunk)).collect();
    let order = |a: &(Place, usize), b: &(Place, usize)| scores[b.1].total_cmp(&scores[a.1]).then(a.0.cmp(&b.0));
    best.select_nth_unstable_by(last, order);
    best.truncate(last + 1);
    best.sort_unstable_by(order);
    best
}
