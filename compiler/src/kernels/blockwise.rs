//! Products whose low-bit weights have a scale for each block. They come packed, in one layout for every machine.

use super::common::call::Call;
use super::common::cost;
use super::common::shape::Shape;
use super::common::tile::{Tile, tile_type};
use super::matmul::between_panels;
use super::{Cuts, Job, Kernel, Offer};
use crate::emit::{Scope, spelled};
use crate::ir::{Compute, DType, Kind};
use crate::machine::{InstructionSet, Machine};
use proc_macro2::TokenStream;
use quote::quote;
use tflite_aot_runtime::kernels::{self as runtime, Blocks};

const BLOCK: usize = Blocks::TERMS;
const PANEL: usize = Blocks::PANEL;
/// The terms in a lane.
const GROUP: usize = 4;
/// Each row of a tile takes two vectors of whole sums and two of floats, and the rest is for operands.
const REGISTERS_PER_ROW: usize = 4;
const MOST_ROWS: usize = 6;
/// To take a vector of weights out of its half bytes, and to convert and scale a block's sum.
const UNPACKING_INSTRUCTIONS: f32 = 2.0;
const SCALING_INSTRUCTIONS: f32 = 4.0;

#[derive(Clone, Copy, Debug)]
struct Blockwise;

pub fn offers(job: &mut Job) -> Vec<Offer> {
    vec![Offer::new(job, Blockwise, |builder, mut compute, kernel| {
        let shape = Shape::of(&compute);
        ensure!(shape.summed_activations().is_row_major(), "blockwise weights need dense rows of activations");
        let excesses = builder.buffer(DType::I32, &[shape.lines.len, shape.rows.len, shape.product.depth / BLOCK])?;
        compute.product_mut().into_iter().for_each(|product| product.scratch = Some(excesses.clone()));
        builder.push(Kind::Compute(Compute { kernel: Some(kernel), ..compute }));
        Ok(())
    })]
}

fn description(shape: &Shape) -> runtime::Blockwise {
    let weights = shape.product.blocks.expect("it was offered for blockwise weights");
    runtime::Blockwise { lines: shape.lines, rows: shape.rows, columns: shape.columns, weights }
}

fn tile(shape: &Shape, set: &InstructionSet) -> Tile {
    let rows = shape.rows.len.min(set.tile_registers.div_ceil(REGISTERS_PER_ROW)).min(MOST_ROWS);
    // A single row waits for its weights, which come soonest as one stream.
    let most_vectors = if rows == 1 { (PANEL / set.lanes).min(4) } else { 2 };
    let vectors = most_vectors.min(shape.columns.next_multiple_of(PANEL) / set.lanes);
    let row_tiles = shape.rows.len.div_ceil(rows);
    Tile { rows: shape.rows.len.div_ceil(row_tiles), vectors, chains: 1 }
}

impl Kernel for Blockwise {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let shape = Shape::of(compute);
        machine.cycles(|set| {
            let rows = tile(&shape, set).rows;
            let group = set.pair_product.multiplies + set.pair_product.others + UNPACKING_INSTRUCTIONS / rows as f32;
            let block = (BLOCK / GROUP) as f32 * group + SCALING_INSTRUCTIONS;
            let sum = (shape.product.depth / BLOCK) as f32 * block + cost::of_finishing(compute, set.lanes);
            let sums = shape.batches
                * shape.lines.len
                * shape.rows.len.next_multiple_of(rows)
                * shape.columns.div_ceil(set.lanes);
            sums as f32 * sum / set.operations_per_cycle
        })
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let shape = Shape::of(compute);
        let tiles = tile_type(scope.machine, |set| tile(&shape, set));
        Call::new(compute, scope).of(quote!(blockwise::<_, #tiles>), spelled(&description(&shape)))
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        between_panels(compute, axis, PANEL)
    }
}
