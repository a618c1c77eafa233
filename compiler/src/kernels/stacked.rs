//! 8-bit matrix products on RISC-V, where two rows share each multiplication.

use super::common::call::Call;
use super::common::cost;
use super::common::install::Needs;
use super::common::layout::{Layout, Panels};
use super::common::shape::{Shape, Window};
use super::matmul::{between_panels, description, is_int8, packed_strides};
use super::{Cuts, Job, Kernel, Offer};
use crate::emit::{Scope, int, spelled};
use crate::ir::{Builder, Compute, DType};
use crate::machine::Machine;
use proc_macro2::TokenStream;
use quote::quote;

const GROUP: usize = 2;
/// The pairs of rows and the columns of each tile.
const TILES: [(usize, usize); 3] = [(2, 2), (3, 2), (4, 2)];
/// Beside two for each pair and column.
const OPERAND_REGISTERS: usize = 6;
/// Memory comes before speed.
const MOST_SCRATCH_BYTES: usize = 5 << 10;

/// For two terms of a pair in one column, and to stack one term of a pair.
const PRODUCT_INSTRUCTIONS: usize = 7;
const STACKING_INSTRUCTIONS: usize = 6;
/// To find a tile's operands, and to clear and separate the sums of a pair.
const TILE_INSTRUCTIONS: usize = 16;
const SEPARATING_INSTRUCTIONS: usize = 4;

#[derive(Clone, Copy, Debug)]
struct Stacked {
    pairs: usize,
    columns: usize,
}

/// Whether both factors are `i8`, and any two products add up to an `i16`.
pub fn has_small_products(builder: &Builder, shape: &Shape) -> bool {
    is_int8(shape) && builder.data(&shape.product.weights).is_some_and(|data| !data.contains(&(i8::MIN as u8)))
}

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    let machine = *job.machine;
    let Some(window) = shape.window().filter(|_| machine.is_microcontroller()) else { return Vec::new() };
    let fits = |kernel: &Stacked| {
        2 * kernel.pairs * kernel.columns + OPERAND_REGISTERS <= machine.sets[0].tile_registers
            && kernel.pairs <= shape.rows.len
            && kernel.scratch_len(window) * size_of::<i32>() <= MOST_SCRATCH_BYTES
    };
    let kernels = Vec::from_iter(TILES.into_iter().map(|(pairs, columns)| Stacked { pairs, columns }).filter(fits));
    if kernels.is_empty() || !has_small_products(job.builder, &shape) {
        return Vec::new();
    }
    let offer = |kernel: Stacked| {
        Offer::new(job, kernel, move |builder, compute, kernel| {
            let scratch = Some(builder.buffer(DType::I32, &[kernel.scratch_len(window)])?);
            let needs = Needs { scratch, ..Needs::dense(builder, &Shape::of(&compute), window, kernel.panels())? };
            needs.install(builder, compute, kernel, &machine)
        })
    };
    kernels.into_iter().map(offer).collect()
}

impl Stacked {
    fn panels(self) -> Panels {
        Panels::new(self.columns, GROUP)
    }

    fn scratch_len(self, window: Window) -> usize {
        window.passes(GROUP) * GROUP * self.pairs
    }

    /// A strip may have fewer rows than the whole.
    fn pairs(self, shape: &Shape) -> usize {
        self.pairs.min(shape.rows.len.div_ceil(2))
    }
}

impl Kernel for Stacked {
    fn cycles(&self, compute: &Compute, _: &Machine) -> f32 {
        let shape = Shape::of(compute);
        let passes = shape.window().map_or(0, |window| window.passes(GROUP));
        let pairs = self.pairs(&shape);
        let sums = pairs * self.columns;
        let pass = sums * PRODUCT_INSTRUCTIONS + GROUP * (pairs + self.columns);
        let finishing = (2 * sums) as f32 * cost::of_finishing(compute, 1);
        let tile = (passes * pass + sums * SEPARATING_INSTRUCTIONS + TILE_INSTRUCTIONS) as f32 + finishing;
        let stacking = (passes * GROUP * pairs * STACKING_INSTRUCTIONS) as f32;
        let row_tiles = shape.batches * shape.lines.len * shape.rows.len.div_ceil(2 * pairs);
        row_tiles as f32 * (stacking + shape.columns.div_ceil(self.columns) as f32 * tile)
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let shape = Shape::of(compute);
        let window = shape.window().expect("it was offered for such a window");
        let product = description(&shape, scope.machine, window, packed_strides(window, self.panels()), GROUP);
        let sizes = [self.pairs(&shape), self.columns].map(int);
        Call::new(compute, scope).of(quote!(stacked::<_, #(#sizes),*>), spelled(&product))
    }

    fn layout(&self) -> Layout {
        Layout::Panels(self.panels())
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        between_panels(compute, axis, self.columns)
    }
}
