//! The vectors in memory: a byte a dimension, side by side, and compared with the query one and all.
//!
//! An exact scan needs no graph to build or repair, and loses nothing under a filter. Each distinct text has one row.

/// Sums of products stay within 32 bits up to this many.
pub(crate) const DIMENSIONS_MAX: usize = 65_536;

#[derive(Clone, Copy, Default)]
enum Row {
    #[default]
    Missing,
    /// The text cannot be embedded.
    Refused,
    /// What brings the row to unit length.
    Scale(f32),
}

#[derive(Default)]
pub(crate) struct Matrix {
    /// 0 until the first vector arrives.
    dimensions: usize,
    rows: Vec<Row>,
    values: Vec<i8>,
}

/// A query's vector, at unit length in 16 bits.
pub(crate) struct Direction(Vec<i16>);

/// The bytes to keep for a vector. There are none if it has no direction.
pub(crate) fn quantize(vector: &[f32]) -> Vec<u8> {
    let peak = vector.iter().fold(0.0_f32, |peak, value| peak.max(value.abs()));
    if peak == 0.0 || !vector.iter().all(|value| value.is_finite()) {
        return Vec::new();
    }
    vector.iter().map(|value| ((value / peak * 127.0).round() as i8).cast_unsigned()).collect()
}

impl Matrix {
    pub(crate) fn dimensions(&self) -> usize {
        self.dimensions
    }

    pub(crate) fn lacks(&self, row: u32) -> bool {
        matches!(self.rows.get(row as usize), None | Some(Row::Missing))
    }

    /// Takes bytes from [`quantize`], unless their length is not that of the other rows.
    pub(crate) fn set(&mut self, row: u32, bytes: &[u8]) -> bool {
        let row = row as usize;
        if self.rows.len() <= row {
            self.rows.resize(row + 1, Row::Missing);
        }
        if bytes.is_empty() {
            self.rows[row] = Row::Refused;
            return true;
        }
        if self.dimensions != 0 && self.dimensions != bytes.len() {
            return false;
        }
        self.dimensions = bytes.len();
        let place = row * self.dimensions..(row + 1) * self.dimensions;
        if self.values.len() < place.end {
            self.values.resize(place.end, 0);
        }
        let values = &mut self.values[place];
        values.iter_mut().zip(bytes).for_each(|(value, byte)| *value = byte.cast_signed());
        let squares: i64 = values.iter().map(|&value| i64::from(value).pow(2)).sum();
        self.rows[row] = Row::Scale(1.0 / (squares.max(1) as f32).sqrt());
        true
    }

    pub(crate) fn unset(&mut self, row: u32) {
        if let Some(row) = self.rows.get_mut(row as usize) {
            *row = Row::Missing;
        }
    }

    /// None if the vector cannot be compared with these.
    pub(crate) fn direction(&self, vector: &[f32]) -> Option<Direction> {
        let length = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
        let scaled = |&value| (f64::from(value) / length * f64::from(i16::MAX)).round() as i16;
        (vector.len() == self.dimensions && length.is_normal()).then(|| Direction(vector.iter().map(scaled).collect()))
    }

    pub(crate) fn cosine(&self, row: u32, query: &Direction) -> Option<f32> {
        let Row::Scale(scale) = *self.rows.get(row as usize)? else { return None };
        let values = &self.values[row as usize * self.dimensions..][..self.dimensions];
        Some(dot(values, &query.0) as f32 * scale / f32::from(i16::MAX))
    }
}

/// Sums of integers may be reordered, so this vectorises, and every processor gets the same result.
fn dot(row: &[i8], query: &[i16]) -> i32 {
    let sum =
        |row: &[i8], query: &[i16]| row.iter().zip(query).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>();
    // Blocks of a known length compile to wider multiplications.
    let ((blocks, rest), (query_blocks, query_rest)) = (row.as_chunks::<32>(), query.as_chunks::<32>());
    blocks.iter().zip(query_blocks).map(|(row, query)| sum(row, query)).sum::<i32>() + sum(rest, query_rest)
}
