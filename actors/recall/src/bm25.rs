//! How strongly each visible chunk matches a query's words: BM25, on a scale that needs no other hit.
//!
//! One ordinary use of a word that no other chunk has counts 1, and the sum is divided by the square root of what the
//! query could score. So a match of half of a short question is strong, and so are a few words of a long one.
//!
//! Rarity and lengths are those of the visible chunks alone. A score therefore tells nothing of other shelves, and does
//! not depend on how a node's segments happen to lie.

use std::collections::BTreeSet;

use tantivy::fieldnorm::FieldNormReader;
use tantivy::schema::Field;

use crate::Error;
use crate::keywords::{BODY_TERMS, CONTEXT_TERMS};
use crate::search::Visible;
use crate::sentences::sentences;
use crate::terms::Analyzer;

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// Rarity is judged as if there were this many more chunks without the word, or in a collection of one no word is rare.
const UNSEEN_CHUNKS: f32 = 10.0;
/// Keeps a query of nothing but common words from being scaled up to a good match.
const QUERY_WEIGHT_MIN: f32 = 0.5;
const HIDDEN: u32 = u32::MAX;

/// A term of at least this weight says what a query is about, where lighter ones are grammar and greetings.
const TELLING: f32 = 0.3;
/// The rarest telling term that is found counts as at least this rare, and the others keep their proportion to it.
/// Otherwise a room whose one manual is about bzip2 would have nothing to say to "What is bzip2?".
const RAREST_MIN: f32 = 0.5;

/// Each chunk's sum over some terms, and those terms' total weight.
struct Tally {
    sums: Vec<f32>,
    weight: f32,
}

/// One way to read a message.
struct Reading {
    /// The telling terms that some chunk has.
    telling: Tally,
    rest: Tally,
    rarest: f32,
}

impl Reading {
    fn new(chunks: usize) -> Self {
        let [telling, rest] = [(); 2].map(|()| Tally { sums: vec![0.0; chunks], weight: 0.0 });
        Self { telling, rest, rarest: 0.0 }
    }
}

/// A strength for each visible chunk, in their order.
pub(crate) fn strengths(text: &str, visible: &Visible) -> Result<Vec<f32>, Error> {
    let mut analyzer = Analyzer::new();
    let terms = analyzer.query(text);
    // In a long message the sentences that ask something usually matter most, so they are also read alone.
    let questions = text.lines().flat_map(sentences).filter(|it| it.trim_end().ends_with(['?', '？', '؟']));
    let asked = Some(analyzer.query(&questions.collect::<Vec<_>>().join("\n"))).filter(|it| *it != terms);
    let readings = [Some(&terms), asked.as_ref().filter(|asked| !asked.is_empty())].into_iter().flatten();
    let mut readings: Vec<_> = readings.map(|terms| (terms, Reading::new(visible.count))).collect();

    let fields = [(BODY_TERMS, shortness(visible, BODY_TERMS)?), (CONTEXT_TERMS, shortness(visible, CONTEXT_TERMS)?)];
    let mut numberings = Vec::new();
    for part in &visible.parts {
        let mut numbering = vec![HIDDEN; part.segment.rows.len()];
        (part.start as u32..).zip(&part.docs).for_each(|(chunk, &doc)| numbering[doc as usize] = chunk);
        numberings.push(numbering);
    }
    let rarity = |chunks: usize| ((visible.count as f32 + UNSEEN_CHUNKS + 1.0) / (chunks as f32 + 0.5)).ln();
    let mut frequencies = vec![0.0_f32; visible.count];
    let mut matched = Vec::new();
    for term in terms.keys().chain(asked.iter().flat_map(|asked| asked.keys())).collect::<BTreeSet<_>>() {
        for (part, numbering) in visible.parts.iter().zip(&numberings) {
            for (field, shortness) in &fields {
                part.segment.postings(*field, term, |doc, uses| {
                    let chunk = numbering[doc as usize] as usize;
                    if let Some(frequency) = frequencies.get_mut(chunk) {
                        if *frequency == 0.0 {
                            matched.push(chunk);
                        }
                        *frequency += uses as f32 * shortness[chunk];
                    }
                    true
                })?;
            }
        }
        let rare = rarity(matched.len()) / rarity(1);
        for (terms, reading) in &mut readings {
            let Some(weight) = terms.get(term) else { continue };
            let tally = if weight.found >= TELLING && !matched.is_empty() {
                reading.rarest = reading.rarest.max(rare);
                &mut reading.telling
            } else {
                &mut reading.rest
            };
            let weight = if matched.is_empty() { weight.unknown } else { weight.found * rare };
            tally.weight += weight;
            for &chunk in &matched {
                tally.sums[chunk] += weight * (K1 + 1.0) * frequencies[chunk] / (frequencies[chunk] + K1);
            }
        }
        matched.drain(..).for_each(|chunk| frequencies[chunk] = 0.0);
    }

    // Few words match a small collection by chance, so there one shared word counts however long the message is.
    let weight_max = 3.0 + (visible.count as f32).sqrt();
    let mut strengths = frequencies;
    for (_, Reading { telling, rest, rarest }) in readings {
        let lift = if rarest > 0.0 { (RAREST_MIN / rarest).max(1.0) } else { 1.0 };
        let scale = (lift * telling.weight + rest.weight).clamp(QUERY_WEIGHT_MIN, weight_max).sqrt().recip();
        let sums = telling.sums.into_iter().zip(rest.sums).map(|(telling, rest)| (lift * telling + rest) * scale);
        strengths.iter_mut().zip(sums).for_each(|(strength, sum)| *strength = strength.max(sum));
    }
    Ok(strengths)
}

/// What one use of a word is worth in this field of each chunk: 1 at the average length, and less in a longer one.
fn shortness(visible: &Visible, field: Field) -> Result<Vec<f32>, Error> {
    let mut classes = Vec::with_capacity(visible.count);
    for part in &visible.parts {
        let lengths = part.segment.reader.get_fieldnorms_reader(field)?;
        classes.extend(part.docs.iter().map(|&doc| lengths.fieldnorm_id(doc)));
    }
    let lengths: [u32; 256] = std::array::from_fn(|class| FieldNormReader::id_to_fieldnorm(class as u8));
    let total: u64 = classes.iter().map(|&class| u64::from(lengths[usize::from(class)])).sum();
    let average = (total as f32 / visible.count as f32).max(1.0);
    let worth = lengths.map(|length| (1.0 - B + B * length as f32 / average).recip());
    Ok(classes.into_iter().map(|class| worth[usize::from(class)]).collect())
}
