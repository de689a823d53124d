//! A weight matrix held in 8 bits, as an operation on tensors.
//!
//! Activations stay in 32 bits, and a row's result does not depend on the rows beside it. So a prompt gives the same
//! numbers whether it is read at once or resumed from a cache.

use std::array::from_fn;

use candle_core::{CpuStorage, CustomOp1, Device, Layout, Result, Shape, Tensor, bail};
use rayon::prelude::*;

use super::kernel::{self, Block, GROUP, LANES, TILE};

#[derive(Default)]
pub(super) struct Linear {
    inputs: usize,
    panels: Vec<Box<[Block]>>,
}

impl Linear {
    /// Adds one output for each row of `weights`.
    pub(super) fn append(&mut self, weights: &Tensor) -> Result<()> {
        let (outputs, inputs) = weights.dims2()?;
        if outputs % LANES != 0 || inputs % GROUP != 0 || (!self.panels.is_empty() && inputs != self.inputs) {
            bail!("a matrix of {outputs} by {inputs} does not divide into blocks");
        }
        self.inputs = inputs;
        let weights = weights.flatten_all()?.to_vec1::<f32>()?;
        self.panels.par_extend(weights.par_chunks(LANES * inputs).map(|rows| {
            let block = |first| quantise(from_fn(|lane| &rows[lane * inputs + first..][..GROUP]));
            (0..inputs).step_by(GROUP).map(block).collect::<Box<[Block]>>()
        }));
        Ok(())
    }

    /// Maps each row of `x` to a row of outputs.
    pub(super) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        x.contiguous()?.apply_op1_no_bwd(self)
    }

    /// The weights of the given outputs, which is how a matrix that is tied to the vocabulary embeds tokens.
    pub(super) fn rows(&self, outputs: &[u32]) -> Result<Tensor> {
        let mut rows = Vec::with_capacity(outputs.len() * self.inputs);
        for &output in outputs {
            let Some(panel) = self.panels.get(output as usize / LANES) else { bail!("there is no token {output}") };
            let lane = output as usize % LANES;
            for block in panel {
                rows.extend(block.weights.iter().map(|weights| f32::from(weights[lane]) * block.scales[lane]));
            }
        }
        Tensor::from_vec(rows, (outputs.len(), self.inputs), &Device::Cpu)
    }

    fn multiply<const ROWS: usize>(&self, x: &[f32]) -> Vec<f32> {
        let (rows, outputs) = (x.len() / self.inputs, self.panels.len() * LANES);
        let tiles: Vec<Vec<[f32; ROWS]>> = x
            .par_chunks(ROWS * self.inputs)
            .map(|tile| {
                let column = |input| from_fn(|row| tile.get(row * self.inputs + input).copied().unwrap_or(0.0));
                (0..self.inputs).map(column).collect()
            })
            .collect();
        // A panel stays in the nearest cache while every tile passes over it.
        let mut products = vec![[[0.0; LANES]; ROWS]; self.panels.len() * tiles.len()];
        products.par_chunks_mut(tiles.len()).zip(&self.panels).with_min_len(4).for_each(|(products, panel)| {
            for (product, tile) in products.iter_mut().zip(&tiles) {
                *product = kernel::multiply(panel, tile);
            }
        });
        let mut y = Vec::with_capacity(rows * outputs);
        for row in 0..rows {
            for panel in products.chunks(tiles.len()) {
                y.extend_from_slice(&panel[row / ROWS][row % ROWS]);
            }
        }
        y
    }
}

fn quantise(lanes: [&[f32]; LANES]) -> Block {
    let scales = lanes.map(|weights| weights.iter().fold(0.0_f32, |most, weight| most.max(weight.abs())) / 127.0);
    let inverses = scales.map(|scale| if scale > 0.0 { scale.recip() } else { 0.0 });
    // This rounds to nearest without the library call that `round` is on the oldest x86-64.
    let round = |value: f32| (value + 0.5_f32.copysign(value)) as i8;
    Block { scales, weights: from_fn(|input| from_fn(|lane| round(lanes[lane][input] * inverses[lane]))) }
}

impl CustomOp1 for Linear {
    fn name(&self) -> &'static str {
        "linear-q8"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (rows, inputs) = layout.shape().dims2()?;
        let Some((start, end)) = layout.contiguous_offsets().filter(|_| rows > 0 && inputs == self.inputs) else {
            bail!("a layer of {} inputs cannot take {:?}", self.inputs, layout.shape())
        };
        let x = &storage.as_slice::<f32>()?[start..end];
        let y = if rows == 1 { self.multiply::<1>(x) } else { self.multiply::<TILE>(x) };
        Ok((CpuStorage::F32(y), Shape::from((rows, self.panels.len() * LANES))))
    }
}
