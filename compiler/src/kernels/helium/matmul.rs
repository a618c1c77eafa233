//! 8-bit matrix products, whose vectors run along each sum.

use super::LANES;
use super::block::{Block, MOST_VECTORS, even_part};
use crate::emit::{Scope, int};
use crate::ir::Compute;
use crate::kernels::common::install::Needs;
use crate::kernels::common::layout::{Layout, Panels};
use crate::kernels::common::shape::{Shape, Window};
use crate::kernels::matmul::{between_panels, is_int8};
use crate::kernels::{Cuts, Job, Kernel, Offer};
use crate::machine::Machine;
use proc_macro2::TokenStream;
use quote::quote;

/// The bytes of a vector.
const GROUP: usize = 16;
/// What the counts of the assembly's loops can be.
const MOST_RUN: usize = 1 << 20;
const MOST_TAPS: usize = 1 << 16;
/// To clear and store the sums of a tile, and to move on.
const TILE_INSTRUCTIONS: usize = 6;

/// A tile is two vectors of sums: of two rows, or else of one.
#[derive(Clone, Copy, Debug)]
struct Helium {
    by_rows: bool,
}

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    let machine = *job.machine;
    let fits = |window: &Window| {
        window.tap_count() == window.taps[2].len && window.run < MOST_RUN && window.tap_count() < MOST_TAPS
    };
    let Some(window) = shape.window().filter(|window| is_int8(&shape) && fits(window)) else { return Vec::new() };
    let offer = |by_rows: bool| {
        Offer::new(job, Helium { by_rows }, move |builder, compute, kernel| {
            Needs::dense(builder, &Shape::of(&compute), window, kernel.panels())?
                .install(builder, compute, kernel, &machine)
        })
    };
    [false, true].map(offer).into()
}

impl Helium {
    fn panels(self) -> Panels {
        Panels::new(if self.by_rows { LANES } else { 2 * LANES }, GROUP)
    }

    fn block(self, shape: &Shape) -> Block {
        let panel_columns = self.panels().columns;
        let tiles = |len: usize| even_part(len, MOST_VECTORS / 2);
        match self.by_rows {
            true => {
                Block { rows: shape.rows.len.min(2 * tiles(shape.rows.len.div_ceil(2))), vectors: 1, panel_columns }
            }
            false => Block { rows: 1, vectors: 2 * tiles(shape.columns.div_ceil(panel_columns)), panel_columns },
        }
    }
}

impl Kernel for Helium {
    fn cycles(&self, compute: &Compute, _: &Machine) -> f32 {
        let shape = Shape::of(compute);
        let block = self.block(&shape);
        let passes = shape.window().map_or(0, |window| window.passes(GROUP));
        let vectors = block.rows * block.vectors;
        let tiles = vectors.div_ceil(2);
        let loads = tiles * self.panels().columns + if self.by_rows { vectors } else { tiles };
        block.instructions(compute, passes * (loads + vectors * LANES) + tiles * TILE_INSTRUCTIONS)
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let shape = Shape::of(compute);
        let Window { taps: [.., taps], run } = shape.window().expect("it was offered for such a window");
        let block = self.block(&shape);
        let sizes =
            [block.rows * block.vectors, shape.rows.stride, taps.len, taps.stride, run.div_ceil(GROUP)].map(int);
        let by_rows = self.by_rows;
        block.product(compute, scope, quote!(helium_matmul::<#by_rows, #(#sizes),*>))
    }

    fn layout(&self) -> Layout {
        Layout::Panels(self.panels())
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        between_panels(compute, axis, self.panels().columns)
    }
}
