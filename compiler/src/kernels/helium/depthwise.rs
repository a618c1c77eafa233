//! Depthwise convolutions of 8-bit and 16-bit integers.

use super::LANES;
use super::block::{Block, MOST_VECTORS, even_part};
use crate::emit::{Scope, int};
use crate::ir::{Builder, Compute, DType};
use crate::kernels::common::install::Needs;
use crate::kernels::common::layout::{Layout, Panels};
use crate::kernels::common::shape::{Shape, axis};
use crate::kernels::depthwise::Depthwise;
use crate::kernels::matmul::between_panels;
use crate::kernels::stacked::has_small_products;
use crate::kernels::{Cuts, Job, Kernel, Offer};
use crate::machine::Machine;
use proc_macro2::TokenStream;
use quote::quote;
use std::rc::Rc;
use tflite_aot_runtime::kernels::MOST_HELIUM_TAPS;

const PANELS: Panels = Panels { columns: 2 * LANES, group: 1, groups_first_axis: true };
/// To load, multiply and add one tap of a panel's channels, and then to store the sums and move on.
const TAP_INSTRUCTIONS: usize = 6;
const ROW_INSTRUCTIONS: usize = 4;

#[derive(Clone, Copy, Debug)]
struct HeliumDepthwise {
    /// Whether any two products add up to an `i16`.
    is_paired: bool,
}

pub fn offer(job: &mut Job) -> Option<Offer> {
    let machine = *job.machine;
    let (compute, _) = Depthwise::prepare(job.compute, &machine)?;
    let shape = Shape::of(&compute);
    // Unsigned activations would count 128 less beside `i8` weights.
    let has_types =
        matches!(shape.dtypes(), (DType::I8 | DType::I16, DType::I8) | (DType::U8 | DType::I16, DType::I16));
    let window = shape.summed_activations();
    let is_forwards = window.strides.iter().all(|&stride| stride >= 0);
    (has_types && is_forwards && (1..=MOST_HELIUM_TAPS).contains(&window.len())).then_some(())?;
    let cycles = HeliumDepthwise { is_paired: false }.cycles(&compute, &machine);
    let install = Box::new(move |builder: &mut Builder, _| {
        let shape = Shape::of(&compute);
        let packed = PANELS.pack(builder, &shape.weights(), shape.axes.lines)?;
        let kernel = HeliumDepthwise { is_paired: has_small_products(builder, &shape) };
        let activation_overread = shape.columns.next_multiple_of(PANELS.columns) - shape.columns;
        let needs = Needs { packed: Some((packed, PANELS.columns)), activation_overread, scratch: None };
        needs.install(builder, compute, Rc::new(kernel), &machine)
    });
    Some(Offer { cycles, layout: Layout::Panels(PANELS), growth_bytes: 0, install })
}

fn block(shape: &Shape) -> Block {
    Block { rows: even_part(shape.rows.len, MOST_VECTORS / 2), vectors: 2, panel_columns: PANELS.columns }
}

impl Kernel for HeliumDepthwise {
    fn cycles(&self, compute: &Compute, _: &Machine) -> f32 {
        let shape = Shape::of(compute);
        let block = block(&shape);
        block.instructions(compute, block.rows * (shape.product.depth * TAP_INSTRUCTIONS + ROW_INSTRUCTIONS))
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let shape = Shape::of(compute);
        let block = block(&shape);
        let [y, x] = [0, 1].map(|number| axis(&shape.summed_activations(), number));
        let sizes = [block.rows * block.vectors, shape.rows.stride, y.len, y.stride, x.len, x.stride].map(int);
        let is_paired = self.is_paired;
        block.product(compute, scope, quote!(helium_depthwise::<#is_paired, #(#sizes,)* _, _>))
    }

    fn layout(&self) -> Layout {
        Layout::Panels(PANELS)
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        between_panels(compute, axis, PANELS.columns)
    }
}
