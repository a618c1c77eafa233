//! An 8-bit activation that is nothing but a lookup, on vectors that are full of bytes.

use super::{Job, Kernel, Offer};
use crate::emit::{Scope, int};
use crate::ir::{Compute, DType, Number, Op, Term, View};
use crate::machine::Machine;
use proc_macro2::TokenStream;
use quote::quote;

/// Narrower back ends look up byte by byte anyway.
const FEWEST_LANES: usize = 8;
/// A shorter row gains less than it loses by no longer working in place.
const SHORTEST_ROW: usize = 64;
/// For one vector, where a table does not fit in a few registers too.
const VECTOR_INSTRUCTIONS: usize = 12;

#[derive(Clone, Copy, Debug)]
struct ByteLookup;

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let is_long = job.compute.dims.last().is_some_and(|&len| len >= SHORTEST_ROW);
    let applies = job.machine.lanes() >= FEWEST_LANES && is_long && operands(job.compute).is_some();
    Vec::from_iter(applies.then(|| Offer::plain(job, ByteLookup)))
}

/// The indices, the table and the destination. For `i8` results, the entries are 128 more.
fn operands(compute: &Compute) -> Option<[&View; 3]> {
    let ([store], None) = (&compute.stores[..], &compute.source) else { return None };
    let (from, table) = match (&compute.formula.terms[..], store.to.view.dtype) {
        ([Term::Load(from), Term::Lookup(table, _)], DType::U8) => (from, table),
        (
            [
                Term::Load(from),
                Term::Lookup(table, _),
                Term::Literal(Number::I32(-128)),
                Term::Apply(Op::AddI32, terms),
            ],
            DType::I8,
        ) if terms[..] == [1, 2] => (from, table),
        _ => return None,
    };
    let [from, to] = [from.direct()?, store.to.direct()?];
    let are_dense_bytes =
        [from, table, to].iter().all(|view| view.dtype.size() == 1 && view.strides.last() == Some(&1));
    (are_dense_bytes && from.buffer != to.buffer).then_some([from, table, to])
}

impl Kernel for ByteLookup {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let vectors = |lanes: usize| compute.len().div_ceil(lanes * size_of::<i32>());
        machine.cycles(|set| (vectors(set.lanes) * VECTOR_INSTRUCTIONS) as f32 / set.operations_per_cycle)
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let [from, table, to] = operands(compute).expect("it was offered for such a node");
        let axis = compute.rank() - 1;
        scope.name_axes(compute.rank());
        scope.run_vectors_along(Some(axis));
        let table = scope.buffer(table);
        let (source, source_at) = scope.locate(from);
        let (destination, destination_at) = scope.locate(to);
        let result = if to.dtype == DType::I8 { quote!(simd.offset_binary(entries)) } else { quote!(entries) };
        let index = &scope.indices[axis];
        let len = int(compute.dims[axis]);
        let row = quote! {
            simd.packed_vectors(#len, 1, #[inline(always)] |#index, count| {
                let entries = simd.lookup_bytes(#table, simd.load_packed(#source, #source_at, count));
                simd.store_packed(#destination, #destination_at, count, #result);
            });
        };
        scope.nest(&compute.dims, 0..axis, row)
    }
}
