//! The language model: a Llama decoder with a cache of what it has read.
//!
//! A [`Context`] is a value. Cloning one is cheap and leaves the original as it was, so several continuations can be
//! tried from one prompt, and a job that stops half way spoils nothing.

use candle_core::{Device, Tensor};
use candle_nn::{ops, rotary_emb};

use super::Fault;
use super::engine::Stop;
use super::linear::Linear;
use super::tensors::Tensors;

const HEAD_WIDTH: usize = 64;
const ROPE_BASE: f32 = 100_000.0;
const NORM_EPSILON: f32 = 1e-5;
/// Tokens in one pass, which bounds the attention matrices and the time between checks for a stop.
const PASS_TOKENS_MAX: usize = 128;

pub(super) struct Llama {
    /// Embeds tokens, and scores the next one.
    vocabulary: Linear,
    layers: Vec<Layer>,
    norm: Tensor,
}

struct Layer {
    attention_norm: Tensor,
    query_key_value: Linear,
    attended: Linear,
    mlp_norm: Tensor,
    gate_up: Linear,
    down: Linear,
}

/// The tokens read so far, and each layer's keys and values for them.
#[derive(Clone, Default)]
pub(super) struct Context {
    tokens: Vec<u32>,
    layers: Vec<(Tensor, Tensor)>,
}

/// An attention head: its layer, and its place in the layer.
pub(super) type Head = (usize, usize);

/// What the model made of some tokens.
pub(super) struct Reading {
    /// The final state after each token.
    pub(super) states: Tensor,
    /// For each watched head and each token, its attention to the tokens of the context up to itself.
    pub(super) attention: Vec<Vec<Vec<f32>>>,
}

impl Context {
    pub(super) fn len(&self) -> usize {
        self.tokens.len()
    }

    /// How many of `tokens`, from the first, this context has already read.
    pub(super) fn shared(&self, tokens: &[u32]) -> usize {
        self.tokens.iter().zip(tokens).take_while(|(a, b)| a == b).count()
    }

    /// This context as it was after its first `count` tokens.
    pub(super) fn rewound(&self, count: usize) -> Result<Context, Fault> {
        if count == 0 {
            return Ok(Context::default());
        }
        let cut = |(keys, values): &(Tensor, Tensor)| Ok((keys.narrow(1, 0, count)?, values.narrow(1, 0, count)?));
        let layers = self.layers.iter().map(cut).collect::<candle_core::Result<_>>()?;
        Ok(Context { tokens: self.tokens[..count].to_vec(), layers })
    }
}

impl Llama {
    pub(super) fn load(tensors: &mut Tensors) -> Result<Llama, Fault> {
        let mut layers = Vec::new();
        while tensors.has(&format!("model.layers.{}.input_layernorm.weight", layers.len())) {
            let name = |part: &str| format!("model.layers.{}.{part}.weight", layers.len());
            layers.push(Layer {
                attention_norm: tensors.get(&name("input_layernorm"))?,
                query_key_value: tensors
                    .linear(&["q", "k", "v"].map(|part| name(&format!("self_attn.{part}_proj"))))?,
                attended: tensors.linear(&[name("self_attn.o_proj")])?,
                mlp_norm: tensors.get(&name("post_attention_layernorm"))?,
                gate_up: tensors.linear(&[name("mlp.gate_proj"), name("mlp.up_proj")])?,
                down: tensors.linear(&[name("mlp.down_proj")])?,
            });
        }
        let vocabulary = tensors.linear(&["model.embed_tokens.weight".to_owned()])?;
        Ok(Llama { vocabulary, layers, norm: tensors.get("model.norm.weight")? })
    }

    /// Adds `tokens`, of which there must be some, to `context`, and reports where the `watched` heads looked.
    pub(super) fn read(
        &self,
        context: &mut Context,
        tokens: &[u32],
        watched: &[Head],
        stop: &Stop,
    ) -> Result<Reading, Fault> {
        let (mut states, mut attention) = (Vec::new(), vec![Vec::new(); watched.len()]);
        for tokens in tokens.chunks(PASS_TOKENS_MAX) {
            let positions = Positions::new(context.len(), tokens.len())?;
            let mut x = self.vocabulary.rows(tokens)?;
            let mut layers = Vec::with_capacity(self.layers.len());
            for (index, layer) in self.layers.iter().enumerate() {
                stop.check()?;
                let (attended, weights, memory) = layer.attend(&x, context.layers.get(index), &positions)?;
                for (&(_, head), rows) in watched.iter().zip(&mut attention).filter(|(head, _)| head.0 == index) {
                    rows.extend(weights.get(head)?.to_vec2::<f32>()?);
                }
                x = (x + attended)?;
                x = (layer.feed_forward(&x)? + x)?;
                layers.push(memory);
            }
            context.layers = layers;
            context.tokens.extend_from_slice(tokens);
            states.push(x);
        }
        Ok(Reading { states: ops::rms_norm(&Tensor::cat(&states, 0)?, &self.norm, NORM_EPSILON)?, attention })
    }

    /// The logits of the token that follows a reading.
    pub(super) fn logits(&self, reading: &Reading) -> Result<Vec<f32>, Fault> {
        let last = reading.states.narrow(0, reading.states.dim(0)? - 1, 1)?;
        Ok(self.vocabulary.forward(&last)?.flatten_all()?.to_vec1()?)
    }
}

impl Layer {
    /// Returns the attention's output, its weights by head, token and earlier token, and the new keys and values.
    fn attend(
        &self,
        x: &Tensor,
        memory: Option<&(Tensor, Tensor)>,
        positions: &Positions,
    ) -> candle_core::Result<(Tensor, Tensor, (Tensor, Tensor))> {
        let (tokens, width) = x.dims2()?;
        let parts = self.query_key_value.forward(&ops::rms_norm(x, &self.attention_norm, NORM_EPSILON)?)?;
        let parts = parts.reshape((tokens, (), HEAD_WIDTH))?.transpose(0, 1)?.contiguous()?;
        let heads = width / HEAD_WIDTH;
        let groups = (parts.dim(0)? - heads) / 2;
        let rotated = parts.narrow(0, 0, heads + groups)?.unsqueeze(0)?;
        let rotated = rotary_emb::rope(&rotated, &positions.cos, &positions.sin)?.squeeze(0)?;
        let (keys, values) = (rotated.narrow(0, heads, groups)?, parts.narrow(0, heads + groups, groups)?);
        let (keys, values) = match memory {
            Some(memory) => (join(&memory.0, &keys)?, join(&memory.1, &values)?),
            // A view would keep the queries alive with it.
            None => (keys.force_contiguous()?, values.force_contiguous()?),
        };
        // The heads that share keys and values are stacked, so that those need not be repeated.
        let queries = (rotated.narrow(0, 0, heads)? / (HEAD_WIDTH as f64).sqrt())?.reshape((groups, (), HEAD_WIDTH))?;
        let scores = queries.matmul(&keys.t()?)?.reshape((heads, tokens, ()))?;
        let weights = ops::softmax_last_dim(&scores.broadcast_add(&positions.mask)?)?;
        let attended = weights.reshape((groups, (), keys.dim(1)?))?.matmul(&values)?;
        let attended = attended.reshape((heads, tokens, HEAD_WIDTH))?.transpose(0, 1)?.reshape((tokens, width))?;
        Ok((self.attended.forward(&attended)?, weights, (keys, values)))
    }

    fn feed_forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        let parts = self.gate_up.forward(&ops::rms_norm(x, &self.mlp_norm, NORM_EPSILON)?)?.chunk(2, 1)?;
        self.down.forward(&(parts[0].contiguous()?.silu()? * parts[1].contiguous()?)?)
    }
}

/// Concatenates along the tokens. Contiguous parts take candle's fast path, and give a contiguous whole.
fn join(earlier: &Tensor, later: &Tensor) -> candle_core::Result<Tensor> {
    Tensor::cat(&[earlier.contiguous()?, later.contiguous()?], 1)
}

/// What depends only on where the new tokens stand.
struct Positions {
    cos: Tensor,
    sin: Tensor,
    /// Hides later tokens from earlier ones.
    mask: Tensor,
}

impl Positions {
    fn new(first: usize, count: usize) -> candle_core::Result<Positions> {
        let (end, pairs) = (first + count, HEAD_WIDTH / 2);
        let angles = (first..end)
            .flat_map(|at| (0..pairs).map(move |pair| at as f32 * ROPE_BASE.powf(-(pair as f32) / pairs as f32)));
        let angles = Tensor::from_iter(angles, &Device::Cpu)?.reshape((count, pairs))?;
        let mask = (first..end).flat_map(|at| (0..end).map(move |to| if to > at { f32::NEG_INFINITY } else { 0.0 }));
        let mask = Tensor::from_iter(mask, &Device::Cpu)?.reshape((count, end))?;
        Ok(Positions { cos: angles.cos()?, sin: angles.sin()?, mask })
    }
}
