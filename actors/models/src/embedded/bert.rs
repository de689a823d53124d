//! The embedding model: a BERT encoder whose outputs are averaged into one vector a text.
//!
//! Four fifths of its weights are the word table, of which a text needs a few rows. Those are read from the file.

use std::path::Path;

use candle_core::{D, Tensor};
use candle_nn::ops;
use tokenizers::Tokenizer;

use super::Fault;
use super::engine::Stop;
use super::linear::Linear;
use super::tensors::Tensors;
use crate::store::{TENSORS, TOKENIZER};

const HEAD_WIDTH: usize = 32;
const WORDS: &str = "embeddings.word_embeddings.weight";

pub(super) struct Bert {
    /// Its file cuts a text to the 128 tokens that the model was trained on.
    tokenizer: Tokenizer,
    tensors: Tensors,
    /// Each position's vector, with that of the only segment added.
    positions: Tensor,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query_key_value: Dense,
    attended: Dense,
    attended_norm: Norm,
    up: Dense,
    down: Dense,
    down_norm: Norm,
}

impl Bert {
    pub(super) fn load(folder: &Path) -> Result<Bert, Fault> {
        let mut tokenizer = Tokenizer::from_file(folder.join(TOKENIZER))?;
        tokenizer.with_padding(None);
        let mut tensors = Tensors::open(&folder.join(TENSORS))?;
        let segment = tensors.rows("embeddings.token_type_embeddings.weight", 0..1)?;
        let positions = tensors.get("embeddings.position_embeddings.weight")?.broadcast_add(&segment)?;
        let norm = Norm::load(&mut tensors, "embeddings")?;
        let mut layers = Vec::new();
        while tensors.has(&format!("encoder.layer.{}.output.dense.weight", layers.len())) {
            let name = |part: &str| format!("encoder.layer.{}.{part}", layers.len());
            let projections = ["query", "key", "value"].map(|part| name(&format!("attention.self.{part}")));
            layers.push(Layer {
                query_key_value: Dense::load(&mut tensors, &projections)?,
                attended: Dense::load(&mut tensors, &[name("attention.output.dense")])?,
                attended_norm: Norm::load(&mut tensors, &name("attention.output"))?,
                up: Dense::load(&mut tensors, &[name("intermediate.dense")])?,
                down: Dense::load(&mut tensors, &[name("output.dense")])?,
                down_norm: Norm::load(&mut tensors, &name("output"))?,
            });
        }
        Ok(Bert { tokenizer, tensors, positions, norm, layers })
    }

    /// The text's vector, of unit length.
    pub(super) fn embed(&mut self, text: &str, stop: &Stop) -> Result<Vec<f32>, Fault> {
        let encoding = self.tokenizer.encode_fast(text, true)?;
        let words = encoding.get_ids().iter().map(|&id| self.tensors.rows(WORDS, id as usize..id as usize + 1));
        let words = Tensor::cat(&words.collect::<Result<Vec<_>, _>>()?, 0)?;
        let mut x = self.norm.forward(&(words + self.positions.narrow(0, 0, encoding.len())?)?)?;
        for layer in &self.layers {
            stop.check()?;
            x = layer.forward(&x)?;
        }
        let mean = x.mean(0)?;
        Ok(mean.broadcast_div(&mean.sqr()?.sum_keepdim(D::Minus1)?.sqrt()?)?.to_vec1()?)
    }
}

impl Layer {
    fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        let (tokens, width) = x.dims2()?;
        let parts = self.query_key_value.forward(x)?.reshape((tokens, 3, width / HEAD_WIDTH, HEAD_WIDTH))?;
        let parts = parts.permute((1, 2, 0, 3))?.contiguous()?;
        let scores = (parts.get(0)?.matmul(&parts.get(1)?.t()?)? / (HEAD_WIDTH as f64).sqrt())?;
        let attended = ops::softmax_last_dim(&scores)?.matmul(&parts.get(2)?)?;
        let attended = self.attended.forward(&attended.transpose(0, 1)?.reshape((tokens, width))?)?;
        let x = self.attended_norm.forward(&(x + attended)?)?;
        self.down_norm.forward(&(self.down.forward(&self.up.forward(&x)?.gelu_erf()?)? + x)?)
    }
}

struct Dense {
    weights: Linear,
    bias: Tensor,
}

impl Dense {
    fn load(tensors: &mut Tensors, names: &[String]) -> Result<Dense, Fault> {
        let weights = tensors.linear(&names.iter().map(|name| format!("{name}.weight")).collect::<Vec<_>>())?;
        let biases = names.iter().map(|name| tensors.get(&format!("{name}.bias"))).collect::<Result<Vec<_>, _>>()?;
        Ok(Dense { weights, bias: Tensor::cat(&biases, 0)? })
    }

    fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        self.weights.forward(x)?.broadcast_add(&self.bias)
    }
}

struct Norm {
    weight: Tensor,
    bias: Tensor,
}

impl Norm {
    fn load(tensors: &mut Tensors, name: &str) -> Result<Norm, Fault> {
        let mut get = |part| tensors.get(&format!("{name}.LayerNorm.{part}"));
        Ok(Norm { weight: get("weight")?, bias: get("bias")? })
    }

    fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        ops::layer_norm(x, &self.weight, &self.bias, 1e-12)
    }
}
