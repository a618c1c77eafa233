//! 8-bit matrix products on Helium, whose vectors run along each sum.

use super::common::call::Call;
use super::common::cost;
use super::common::install::Needs;
use super::common::layout::{Layout, Panels};
use super::common::shape::{Shape, Window};
use super::matmul::{between_panels, description, is_int8, packed_strides};
use super::{Cuts, Job, Kernel, Offer};
use crate::emit::{Scope, int, spelled};
use crate::ir::Compute;
use crate::machine::{Extension, Machine};
use proc_macro2::TokenStream;
use quote::quote;

/// The bytes of a vector.
const GROUP: usize = 16;
/// The registers that can accumulate.
const SUMS: usize = 8;
/// What the counts of the assembly's loops can be.
const MOST_RUN: usize = 1 << 20;
const MOST_TAPS: usize = 1 << 16;
/// To enter the assembly, and to store its sums.
const TILE_INSTRUCTIONS: usize = 12;
/// The formula is vectorised over this many sums.
const FINISHED_AT_ONCE: f32 = 4.0;

#[derive(Clone, Copy, Debug)]
struct Helium {
    rows: usize,
}

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    let machine = *job.machine;
    let fits = |window: &Window| {
        window.tap_count() == window.taps[2].len && window.run < MOST_RUN && window.tap_count() < MOST_TAPS
    };
    let applies = machine.extension == Extension::Helium && is_int8(&shape);
    let Some(window) = shape.window().filter(|window| applies && fits(window)) else { return Vec::new() };
    let offer = |rows: usize| {
        Offer::new(job, Helium { rows }, move |builder, compute, kernel| {
            Needs::dense(builder, &Shape::of(&compute), window, kernel.panels())?
                .install(builder, compute, kernel, &machine)
        })
    };
    (1..=shape.rows.len.min(2)).map(offer).collect()
}

impl Helium {
    fn panels(self) -> Panels {
        Panels::new(SUMS / self.rows, GROUP)
    }
}

impl Kernel for Helium {
    fn cycles(&self, compute: &Compute, _: &Machine) -> f32 {
        let shape = Shape::of(compute);
        let columns = self.panels().columns;
        let passes = shape.window().map_or(0, |window| window.passes(GROUP));
        let tiles =
            shape.batches * shape.lines.len * shape.rows.len.div_ceil(self.rows) * shape.columns.div_ceil(columns);
        let multiplying = tiles * (passes * (self.rows + columns + SUMS) + TILE_INSTRUCTIONS);
        multiplying as f32 + compute.len() as f32 * cost::of_finishing(compute, 1) / FINISHED_AT_ONCE
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let shape = Shape::of(compute);
        let window = shape.window().expect("it was offered for such a window");
        let product = description(&shape, scope.machine, window, packed_strides(window, self.panels()), GROUP);
        let [.., taps] = window.taps;
        let sizes = [self.rows, taps.len, taps.stride, product.groups].map(int);
        Call::new(compute, scope).of(quote!(helium_matmul::<_, #(#sizes),*>), spelled(&product))
    }

    fn layout(&self) -> Layout {
        Layout::Panels(self.panels())
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        match axis == Shape::of(compute).axes.rows {
            true => Cuts { every: self.rows, shortest: self.rows },
            false => between_panels(compute, axis, self.panels().columns),
        }
    }
}
