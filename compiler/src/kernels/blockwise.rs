//! Products whose 4-bit weights have a scale for each block. The weights stay two to a byte.

use super::common::call::Call;
use super::common::cost;
use super::common::install::as_columns;
use super::common::layout::Layout;
use super::common::shape::Shape;
use super::common::tile::{Tile, tile_type};
use super::matmul::between_panels;
use super::{Cuts, Job, Kernel, Offer};
use crate::emit::{Scope, spelled};
use crate::error::Result;
use crate::ir::{Builder, Compute, DType, Kind, View};
use crate::machine::{InstructionSet, Machine};
use proc_macro2::TokenStream;
use quote::quote;
use tflite_aot_runtime::kernels as runtime;

const BLOCK: usize = runtime::Blockwise::BLOCK;
const PANEL: usize = runtime::Blockwise::PANEL;
/// The terms in a lane.
const GROUP: usize = 4;
/// Each row of a tile takes two vectors of whole sums and two of floats, and the rest is for operands.
const REGISTERS_PER_ROW: usize = 4;
const MOST_ROWS: usize = 6;
/// To take a vector of weights out of its half bytes, and to convert and scale a block's sum.
const UNPACKING_INSTRUCTIONS: f32 = 4.0;
const SCALING_INSTRUCTIONS: f32 = 3.0;

#[derive(Clone, Copy, Debug)]
struct Blockwise;

pub fn offers(job: &mut Job) -> Vec<Offer> {
    vec![Offer::new(job, Blockwise, |builder, mut compute, kernel| {
        let shape = Shape::of(&compute);
        ensure!(shape.summed_activations().is_row_major(), "blockwise weights need dense rows of activations");
        let weights = shape.weights();
        let scales = shape.product.block_scales.as_ref().map(|scales| scales.axes_from(shape.axes.columns));
        let scales = scales.ok_or_else(|| error!("blockwise weights lack their scales"))?;
        let of_columns = weights.axes_from(shape.axes.lines);
        let key = ("blockwise", of_columns.clone(), scales.clone());
        let packed = builder.once(key, |builder| pack(builder, description(&shape), &of_columns, &scales))?;
        let (weights, overread) = as_columns(&compute, &packed.splice(0, 0, &vec![(1, 0); shape.axes.lines]), PANEL);
        if let Some(product) = compute.product_mut() {
            product.weights = weights;
            product.weight_overread = overread;
            product.block_scales = None;
        }
        builder.push(Kind::Compute(Compute { kernel: Some(kernel), ..compute }));
        Ok(())
    })]
}

fn description(shape: &Shape) -> runtime::Blockwise {
    runtime::Blockwise {
        lines: shape.lines,
        rows: shape.rows,
        columns: shape.columns,
        blocks: shape.product.depth / BLOCK,
    }
}

/// Constant `[columns, depth]` and `[columns, blocks]` as `[panels, bytes]`. Builds often run these loops unoptimised.
fn pack(builder: &mut Builder, shape: runtime::Blockwise, weights: &View, scales: &View) -> Result<View> {
    builder.budget.work(weights.len() / 2, 1)?;
    let (Some(terms), Some(halves)) = (builder.data(weights), builder.data(scales)) else {
        bail!("blockwise weights must be constant");
    };
    let panels = shape.columns.div_ceil(PANEL);
    let mut packed = vec![0; panels * shape.panel_bytes()];
    // The model's blocks may be longer than the kernel's.
    let blocks_per_scale = shape.blocks / scales.dims[1];
    for column in 0..shape.columns {
        let start = (weights.offset + column as isize * weights.strides[0]) as usize;
        for (octet, terms) in terms[start..][..shape.blocks * BLOCK].as_chunks::<8>().0.iter().enumerate() {
            let stored = (u64::from_le_bytes(*terms) & 0x0f0f_0f0f_0f0f_0f0f) ^ 0x0808_0808_0808_0808;
            let both_halves = stored as u32 | ((stored >> 32) as u32) << 4;
            packed[shape.terms_at(column, octet)..][..4].copy_from_slice(&both_halves.to_le_bytes());
        }
        for block in 0..shape.blocks {
            let scale = scales.index(0, column).index(0, block / blocks_per_scale).offset as usize;
            packed[shape.scale_at(column, block)..][..2].copy_from_slice(&halves[2 * scale..][..2]);
        }
    }
    builder.constant(DType::U8, &[panels, shape.panel_bytes()], packed)
}

fn tile(shape: &Shape, set: &InstructionSet) -> Tile {
    let rows = shape.rows.len.min(set.tile_registers.div_ceil(REGISTERS_PER_ROW)).min(MOST_ROWS);
    let most_vectors = if rows == 1 { 4 } else { 2 };
    Tile { rows, vectors: most_vectors.min(shape.columns.next_multiple_of(PANEL) / set.lanes), chains: 1 }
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

    fn layout(&self) -> Layout {
        Layout::Blockwise
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        between_panels(compute, axis, PANEL)
    }
}
