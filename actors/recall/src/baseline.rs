//! Puts every embedding model's similarities on one scale, where 0 is unrelated and 1 is the same.
//!
//! Unrelated texts are near 0 for one model and above 0.7 for another, and a collection of two sentences cannot show
//! which. So a few sentences on scattered subjects are embedded with the chunks, and a query's mean similarity to them
//! is its zero. They are never found by a search.

use crate::matrix::{Direction, Matrix};

/// Their rows are the first of the matrix, and their keys are their rows.
pub(crate) const PROBES: [&str; 12] = [
    "The committee postponed its vote until the spring.",
    "Granite forms when magma cools slowly underground.",
    "She tuned the violin before the concert began.",
    "Whisk the eggs, then fold in the flour.",
    "The goalkeeper saved two penalties.",
    "A prime number has exactly two divisors.",
    "Owls hunt at night and sleep by day.",
    "The printer needs a new driver.",
    "这座古桥建于明代。",
    "Los precios del trigo subieron el año pasado.",
    "Der Arzt verschrieb eine Salbe gegen den Ausschlag.",
    "The ferry crosses the strait twice a week.",
];
pub(crate) const PROBE_ROWS: std::ops::Range<u32> = 0..PROBES.len() as u32;

/// A vector that is this near to everything says nothing.
const BASELINE_MAX: f32 = 0.98;

pub(crate) struct Nearness<'a> {
    matrix: &'a Matrix,
    query: Direction,
    baseline: f32,
}

impl<'a> Nearness<'a> {
    pub(crate) fn to(vector: &[f32], matrix: &'a Matrix) -> Option<Self> {
        let query = matrix.direction(vector)?;
        let cosines: Vec<f32> = PROBE_ROWS.filter_map(|row| matrix.cosine(row, &query)).collect();
        let baseline = (cosines.iter().sum::<f32>() / cosines.len().max(1) as f32).max(0.0);
        (baseline < BASELINE_MAX).then_some(Nearness { matrix, query, baseline })
    }

    /// None if the row has no vector.
    pub(crate) fn of(&self, row: u32) -> Option<f32> {
        Some((self.matrix.cosine(row, &self.query)? - self.baseline) / (1.0 - self.baseline))
    }
}
