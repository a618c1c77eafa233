//! Copies of narrow elements, and max pooling of bytes. Neither needs to widen them, so a vector holds more.

use super::common::cost::is_irregular;
use super::{Job, Kernel, Offer};
use crate::emit::{Scope, int};
use crate::ir::{Access, Compute, DType, Formula, Op, Term};
use crate::machine::Machine;
use proc_macro2::TokenStream;
use quote::quote;
use tflite_aot_runtime::simd::BLOCK_BYTES;

/// To load a vector, and to store or compare it.
const VECTOR_INSTRUCTIONS: usize = 2;

/// Its vectors run along the last axis.
#[derive(Clone, Copy, Debug)]
struct Bytes;

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let compute = job.compute;
    let (Some(from), [store], Some(axis)) = (source(compute), &compute.stores[..], compute.rank().checked_sub(1))
    else {
        return Vec::new();
    };
    let dtype = from.view.dtype;
    let is_dense = |access: &Access| access.view.strides[axis] == 1 && !is_irregular(access, axis);
    let is_narrow = dtype.size() < size_of::<i32>() && store.to.view.dtype == dtype;
    let has_vectors = job.machine.lanes() > 1 && compute.dims[axis] * dtype.size() >= BLOCK_BYTES;
    let is_apart = from.view.buffer != store.to.view.buffer && store.to.direct().is_some();
    let applies = is_narrow && has_vectors && is_apart && is_dense(from) && is_dense(&store.to);
    Vec::from_iter(applies.then(|| Offer::plain(job, Bytes)))
}

/// What the node copies, or takes the largest of.
fn source(compute: &Compute) -> Option<&Access> {
    fn only_load(formula: &Formula) -> Option<&Access> {
        if let [Term::Load(access)] = &formula.terms[..] { Some(access) } else { None }
    }
    match (compute.reduction(), &compute.formula.terms[..]) {
        (Some(reduction), [Term::Accumulator(_)]) if reduction.op == Op::MaxI32 => {
            only_load(&reduction.formula).filter(|access| matches!(access.view.dtype, DType::I8 | DType::U8))
        }
        _ => only_load(&compute.formula).filter(|_| compute.source.is_none()),
    }
}

impl Kernel for Bytes {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let len = compute.dims[compute.rank() - 1];
        let row_bytes = len * compute.stores[0].to.view.dtype.size();
        let taps: usize = compute.reduction().map_or(1, |reduction| reduction.window.iter().product());
        machine.cycles(|set| {
            let vectors = compute.len() / len * row_bytes.div_ceil(set.lanes * size_of::<i32>());
            (vectors * taps * VECTOR_INSTRUCTIONS) as f32 / set.operations_per_cycle
        })
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let from = source(compute).expect("it was offered for such a node");
        let to = &compute.stores[0].to;
        let rank = compute.rank();
        scope.name_axes(from.view.rank());
        scope.run_vectors_along(Some(rank - 1));
        let [source, destination] = [from, to].map(|access| scope.buffer(&access.view));
        let [source_at, destination_at] = [from, to].map(|access| scope.address(access));
        let mut value = quote!(simd.load_packed(#source, #source_at, count));
        if compute.reduction().is_some() {
            // Moved by 128, signed bytes have the order of unsigned ones.
            let flipped = |bytes: TokenStream| match from.view.dtype {
                DType::I8 => quote!(simd.offset_binary(#bytes)),
                _ => bytes,
            };
            let tap = flipped(value);
            let taps = scope.nest(&from.view.dims, rank..from.view.rank(), quote!(most = simd.max_u8(most, #tap);));
            let most = flipped(quote!(most));
            value = quote!({ let mut most = simd.int(0); #taps #most });
        }
        let index = &scope.indices[rank - 1];
        let len = int(compute.dims[rank - 1]);
        let size = int(from.view.dtype.size());
        let row = quote! {
            simd.packed_vectors(#len, #size, #[inline(always)] |#index, count| {
                let value = #value;
                simd.store_packed(#destination, #destination_at, count, value);
            });
        };
        scope.nest(&compute.dims, 0..rank, row)
    }
}
