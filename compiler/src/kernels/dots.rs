//! Float products that read run-time weights where they are, column by column. A few rows do not repay packing them.

use super::common::call::Call;
use super::common::cost;
use super::common::shape::{Axes, Shape};
use super::{Cuts, Job, Kernel, Offer};
use crate::emit::{Scope, spelled};
use crate::ir::{Compute, DType};
use crate::machine::Machine;
use proc_macro2::TokenStream;
use quote::quote;
use tflite_aot_runtime::kernels::{self as runtime, Axis};
use tflite_aot_runtime::simd::MAX_LANES;

/// For a vector of products: its own load, and its share of the other factor's.
const PRODUCT_INSTRUCTIONS: f32 = 2.25;
/// For each sum, to add up its lanes.
const TOTAL_INSTRUCTIONS: f32 = 4.0;

#[derive(Clone, Copy, Debug)]
struct Dots;

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    let weights = &shape.product.weights;
    let has_runs = [&shape.product.activations, weights].iter().all(|view| view.strides[shape.axes.window..] == [1]);
    let has_columns = shape.columns >= MAX_LANES && weights.strides[shape.axes.columns] > 0 && !shape.is_depthwise();
    let is_float = shape.dtypes() == (DType::F32, DType::F32);
    let applies = job.machine.lanes() > 1 && has_runs && has_columns && is_float && !job.builder.is_constant(weights);
    Vec::from_iter(applies.then(|| Offer::plain(job, Dots)))
}

impl Kernel for Dots {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let depth = Shape::of(compute).product.depth;
        machine.cycles(|set| {
            let finishing = cost::of_finishing(compute, set.lanes) / set.lanes as f32;
            let product_cycles = set.loads_per_cycle.recip().max(PRODUCT_INSTRUCTIONS / set.instructions_per_cycle);
            let multiplying = depth.div_ceil(set.lanes) as f32 * product_cycles;
            compute.len() as f32 * (multiplying + (TOTAL_INSTRUCTIONS + finishing) / set.operations_per_cycle)
        })
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let Shape { lines, rows, columns, product, axes, .. } = Shape::of(compute);
        let columns = Axis { len: columns, stride: product.weights.strides[axes.columns] as usize };
        Call::new(compute, scope)
            .of(quote!(dots), spelled(&runtime::Dots { lines, rows, columns, depth: product.depth }))
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        if axis == Axes::of(compute).columns { Cuts { every: MAX_LANES, shortest: MAX_LANES } } else { Cuts::ANYWHERE }
    }
}
