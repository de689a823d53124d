//! Stands in for the crate of this name, with the part of its interface that openraft uses.
//!
//! openraft makes histograms whether or not its statistics are switched on, and the first of those makes the published
//! crate build look-up tables for every precision that it offers. They are 26 MB, which is half of an idle node. This
//! one counts by powers of two, and needs none. Remove it, with its `[patch]` entry, once either crate mends that.

use std::fmt;
use std::marker::PhantomData;

/// Counts of values, by how many bits each takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Histogram<T = ()> {
    counts: Box<[u64; u64::BITS as usize + 1]>,
    _tag: PhantomData<T>,
}

impl<T> Default for Histogram<T> {
    fn default() -> Self {
        Self { counts: Box::new([0; _]), _tag: PhantomData }
    }
}

impl<T> Histogram<T> {
    /// A histogram of nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts a value once.
    pub fn record(&mut self, value: u64) {
        self.record_n(value, 1);
    }

    /// Counts a value several times.
    pub fn record_n(&mut self, value: u64, times: u64) {
        let count = &mut self.counts[(u64::BITS - value.leading_zeros()) as usize];
        *count = count.saturating_add(times);
    }

    /// How many values it has counted.
    pub fn total(&self) -> u64 {
        self.counts.iter().fold(0, |total, count| total.saturating_add(*count))
    }

    /// Its percentiles, each rounded down to a power of two.
    pub fn percentile_stats(&self) -> PercentileStats {
        let samples = self.total();
        let [p0_1, p1, p5, p10, p50, p90, p99, p99_9] = [1, 10, 50, 100, 500, 900, 990, 999].map(|per_mille| {
            let (rank, mut below) = ((u128::from(samples) * per_mille).div_ceil(1000), 0);
            let bits = self.counts.iter().position(|&count| {
                below += u128::from(count);
                below >= rank
            });
            bits.and_then(|bits| bits.checked_sub(1)).map_or(0, |shift| 1 << shift)
        });
        PercentileStats { samples, p0_1, p1, p5, p10, p50, p90, p99, p99_9 }
    }
}

/// A histogram in a few figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "each field is the percentile that it is named for")]
pub struct PercentileStats {
    pub samples: u64,
    pub p0_1: u64,
    pub p1: u64,
    pub p5: u64,
    pub p10: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub p99_9: u64,
}

impl fmt::Display for PercentileStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} values, median {}, 99th percentile {}", self.samples, self.p50, self.p99)
    }
}

/// Several histograms, shown a line each.
#[derive(Clone, Debug, Default)]
pub struct AsciiChart(String);

impl AsciiChart {
    /// A chart of nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a line.
    pub fn add(self, name: &str, histogram: Histogram) -> Self {
        Self(format!("{}{name}: {}\n", self.0, histogram.percentile_stats()))
    }

    /// The lines.
    pub fn detailed(&self) -> impl fmt::Display {
        self.0.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_rounded_down_to_a_power_of_two() {
        let mut histogram: Histogram = Histogram::new();
        assert_eq!(histogram.percentile_stats(), PercentileStats::default());
        for (value, times) in [(0, 5), (7, 900), (1000, 93), (u64::MAX, 2)] {
            histogram.record_n(value, times);
        }
        let stats = histogram.percentile_stats();
        assert_eq!([stats.samples, stats.p0_1, stats.p50, stats.p99, stats.p99_9], [1000, 0, 4, 512, 1 << 63]);
    }
}
