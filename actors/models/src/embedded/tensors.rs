//! Reads a safetensors file piece by piece, so that the whole of it is never in memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use serde::Deserialize;

use super::Fault;
use super::linear::Linear;

/// Far more than the headers of the pinned models.
const HEADER_BYTES_MAX: u64 = 1 << 20;

pub(super) struct Tensors {
    file: File,
    start: u64,
    entries: HashMap<String, serde_json::Value>,
}

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

impl Tensors {
    pub(super) fn open(path: &Path) -> Result<Tensors, Fault> {
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length).min(HEADER_BYTES_MAX);
        let mut header = vec![0; length as usize];
        file.read_exact(&mut header)?;
        Ok(Tensors { file, start: 8 + length, entries: serde_json::from_slice(&header)? })
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// A whole tensor, as 32-bit floats.
    pub(super) fn get(&mut self, name: &str) -> Result<Tensor, Fault> {
        self.rows(name, 0..self.entry(name)?.shape[0])
    }

    /// Part of a tensor along its first dimension, as 32-bit floats.
    pub(super) fn rows(&mut self, name: &str, rows: Range<usize>) -> Result<Tensor, Fault> {
        let Entry { dtype, mut shape, data_offsets: (offset, _) } = self.entry(name)?;
        let dtype = match dtype.as_str() {
            "F32" => DType::F32,
            "BF16" => DType::BF16,
            other => return Err(format!("{name} holds {other} numbers").into()),
        };
        if rows.end > shape[0] {
            return Err(format!("{name} has only {} rows", shape[0]).into());
        }
        let row_bytes = shape[1..].iter().product::<usize>() * dtype.size_in_bytes();
        let mut bytes = vec![0; rows.len() * row_bytes];
        self.file.seek(SeekFrom::Start(self.start + offset + (rows.start * row_bytes) as u64))?;
        self.file.read_exact(&mut bytes)?;
        shape[0] = rows.len();
        Ok(Tensor::from_raw_buffer(&bytes, dtype, &shape, &Device::Cpu)?.to_dtype(DType::F32)?)
    }

    /// One layer whose outputs are those of the named matrices, side by side.
    pub(super) fn linear(&mut self, names: &[String]) -> Result<Linear, Fault> {
        const ROWS_AT_ONCE: usize = 256;
        let mut linear = Linear::default();
        for name in names {
            let rows = self.entry(name)?.shape[0];
            for first in (0..rows).step_by(ROWS_AT_ONCE) {
                linear.append(&self.rows(name, first..rows.min(first + ROWS_AT_ONCE))?)?;
            }
        }
        Ok(linear)
    }

    fn entry(&self, name: &str) -> Result<Entry, Fault> {
        let entry = Entry::deserialize(self.entries.get(name).ok_or_else(|| format!("there is no tensor {name}"))?)?;
        if entry.shape.is_empty() { Err(format!("{name} is a scalar").into()) } else { Ok(entry) }
    }
}
