//! A copy that reads along one axis and writes along another, in tiles that are transposed in registers.

use super::{Cuts, Job, Kernel, Offer};
use crate::emit::{Scope, spelled};
use crate::ir::{Compute, View};
use crate::machine::Machine;
use proc_macro2::TokenStream;
use quote::quote;
use tflite_aot_runtime::kernels::{self as runtime, Axis};
use tflite_aot_runtime::simd::BLOCK_BYTES;

/// To load a vector and to store it, beside its shuffles.
const VECTOR_INSTRUCTIONS: usize = 2;
/// To move a block to its place.
const BLOCK_INSTRUCTIONS: usize = 2;
/// For a block of pixels that are woven from a few planes.
const WEAVING_INSTRUCTIONS: usize = 6;
/// To find a tile's operands and check their bounds.
const TILE_INSTRUCTIONS: usize = 12;

#[derive(Clone, Copy, Debug)]
struct Transpose {
    /// The axis along which the destination is dense.
    rows: usize,
    /// The same for the source.
    columns: usize,
}

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let Some((from, to)) = job.compute.as_copy() else { return Vec::new() };
    let dense_axis = |view: &View| view.axes().position(|(len, stride)| len > 1 && stride == 1);
    let (Some(rows), Some(columns)) = (dense_axis(to), dense_axis(from)) else { return Vec::new() };
    let crosses = from.strides[rows] > 1 && to.strides[columns] > 1;
    let applies = crosses && job.machine.lanes() > 1 && !job.compute.is_wide() && from.buffer != to.buffer;
    Vec::from_iter(applies.then(|| Offer::plain(job, Transpose { rows, columns })))
}

impl Transpose {
    fn description(self, compute: &Compute) -> runtime::Transpose {
        let (from, to) = compute.as_copy().expect("it was offered for a copy");
        let axis = |axis: usize, view: &View| Axis { len: compute.dims[axis], stride: view.strides[axis] as usize };
        runtime::Transpose { rows: axis(self.rows, from), columns: axis(self.columns, to) }
    }
}

impl Kernel for Transpose {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let size = compute.stores[0].to.view.dtype.size();
        if self.description(compute).weaves() {
            let blocks = (compute.len() * size).div_ceil(BLOCK_BYTES);
            return machine.cycles(|set| (blocks * WEAVING_INSTRUCTIONS) as f32 / set.operations_per_cycle);
        }
        let block = BLOCK_BYTES / size;
        let lens = [self.rows, self.columns].map(|axis| compute.dims[axis]);
        let [height, width] = lens.map(|len| len.min(runtime::Transpose::SIDE_BYTES / size));
        let tiles = compute.len() / (lens[0] * lens[1]) * lens[0].div_ceil(height) * lens[1].div_ceil(width);
        machine.cycles(|set| {
            let vectors = block * (width * size).div_ceil(set.lanes * size_of::<i32>());
            let band = vectors * (block.ilog2() as usize + VECTOR_INSTRUCTIONS) + width * BLOCK_INSTRUCTIONS;
            (tiles * (height.div_ceil(block) * band + TILE_INSTRUCTIONS)) as f32 / set.operations_per_cycle
        })
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let (from, to) = compute.as_copy().expect("it was offered for a copy");
        let shape = spelled(&self.description(compute));
        scope.name_axes(compute.rank());
        scope.run_vectors_along(Some(self.rows));
        scope.indices[self.rows] = quote!(0);
        scope.indices[self.columns] = quote!(0);
        let from = scope.tail(from);
        let (to, start) = scope.locate(to);
        let call = quote!(transpose(simd, #shape, #from, tail_mut(#to, #start)););
        scope.nest(&compute.dims, (0..compute.rank()).filter(|&axis| axis != self.columns), call)
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        let side = runtime::Transpose::SIDE_BYTES / compute.stores[0].to.view.dtype.size();
        Cuts::every(if axis == self.rows || axis == self.columns { side } else { 1 })
    }
}
