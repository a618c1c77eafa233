//! Seeded random graphs over tensors of rank 4. Values stay near ±2, so that bytes neither saturate nor vanish.
//!
//! A graph is a chain of steps, which now and then starts again from an earlier tensor. `generator` lists the steps,
//! and each other module but `inputs` and `noise` has one family of them.

mod control;
mod elementwise;
mod generator;
mod inputs;
mod layers;
mod movement;
mod noise;
mod overwrite;
mod sensitive;
mod sliding;
mod state;

use crate::{Graph, Layout, write};
use fastrand::Rng;
use generator::Generator;
use inputs::Pattern;

#[derive(Clone, Copy, Debug)]
pub enum Size {
    /// Quick even in an unoptimised build.
    Small,
    /// Enough work for threads, and for tiles that fill a cache.
    Large,
}

pub struct Case {
    pub model: Vec<u8>,
    /// The raw input tensors of each call in turn.
    pub inputs: Vec<u8>,
    graphs: Vec<Graph>,
}

/// A graph whose outputs move little when it is rounded differently, and two calls on ordinary values.
///
/// Even seeds give float graphs, and odd ones int8 and uint8 in turn.
pub fn case(seed: u64, size: Size) -> Case {
    Case::new(Generator::new(seed, false), size, &[Pattern::Ordinary; 2])
}

/// A graph that may magnify small errors, and calls on zeros, a huge value, infinity and NaN.
///
/// No one tolerance suits all its outputs. [`Case::reference`] helps to find one for each element.
pub fn harsh_case(seed: u64, size: Size) -> Case {
    use Pattern::*;
    // State keeps what is not finite, so that comes last.
    Case::new(Generator::new(seed, true), size, &[Ordinary, BlockOfZeros, OneHuge, OneInfinite, OneNan])
}

impl Case {
    fn new(mut generator: Generator, size: Size, calls: &[Pattern]) -> Self {
        let graphs = generator.model(size);
        let inputs = calls.iter().flat_map(|&pattern| inputs::of_call(&mut generator.rng, &graphs[0], pattern));
        Self { model: write(&graphs, Layout::default()), inputs: inputs.collect(), graphs }
    }

    /// The model for LiteRT to run. It keeps the infinities that LiteRT's kernels would clamp to the largest float.
    ///
    /// Draw 0 changes nothing else. Each other draw disturbs the last bits of every float in its own way, and so shows
    /// how far rounding alone can move each output.
    pub fn reference(&self, draw: u64) -> Vec<u8> {
        write(&noise::disturbed(&self.graphs, draw), Layout::default())
    }
}

/// The same choice for a seed on every target.
pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize]
}
