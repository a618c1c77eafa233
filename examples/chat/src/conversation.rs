//! The tokens so far, as the model's cache holds them.

use anyhow::{Result, ensure};
use std::array;
use tflite_aot::Tensor;

include!(concat!(env!("OUT_DIR"), "/model.rs"));
include!(concat!(env!("OUT_DIR"), "/prefill.rs"));

/// The positions of the cache.
pub const CAPACITY: usize = Model::DECODE_INPUT_MASK_LEN;

pub struct Conversation {
    model: Box<Model>,
    len: usize,
}

/// A token attends to itself and to those before it.
fn mask(position: usize) -> [f32; CAPACITY] {
    array::from_fn(|cached| if cached <= position { 0.0 } else { -1e9 })
}

impl Conversation {
    pub fn new() -> Self {
        Self { model: Model::boxed(), len: 0 }
    }

    pub fn room(&self) -> usize {
        CAPACITY - self.len
    }

    /// Adds tokens, many at a time.
    pub fn extend(&mut self, tokens: &[u32]) -> Result<()> {
        for chunk in tokens.chunks(PREFILL) {
            // A prefill always writes all of its positions.
            if self.room() < PREFILL {
                chunk.iter().try_for_each(|&token| self.next_after(token).map(drop))?;
                continue;
            }
            // Later tokens overwrite the padding before anything attends to it.
            let padded = array::from_fn(|index| chunk.get(index).map_or(0, |&token| token as i32));
            let positions: [usize; PREFILL] = array::from_fn(|index| self.len + index);
            let input_pos = &positions.map(|position| position as i32);
            prefill(&mut self.model, PrefillInputs { tokens: &[padded], input_pos, mask: &[[positions.map(mask)]] })?;
            self.len += chunk.len();
        }
        Ok(())
    }

    /// Adds one token, and gives the likeliest to follow it.
    pub fn next_after(&mut self, token: u32) -> Result<u32> {
        ensure!(self.room() > 0, "the conversation fills the cache of {CAPACITY} tokens");
        let at = self.len;
        let inputs = ModelDecodeInputs { tokens: &[[token as i32]], input_pos: &[at as i32], mask: &[[[mask(at)]]] };
        let logits = self.model.decode(inputs)?.flat();
        self.len += 1;
        Ok((0..).zip(logits).max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(token, _)| token))
    }
}
