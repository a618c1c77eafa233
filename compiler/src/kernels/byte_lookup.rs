//! An 8-bit activation that is nothing but a lookup, on vectors that are full of bytes.

use super::{Cuts, Job, Kernel, Offer};
use crate::emit::{Scope, int};
use crate::error::Result;
use crate::ir::{Builder, Compute, DType, Formula, Number, Op, Store, Term, View};
use crate::machine::Machine;
use crate::passes::polish::order_loops;
use proc_macro2::TokenStream;
use quote::quote;

/// A shorter row gains less than it loses by no longer working in place.
const SHORTEST_ROW: usize = 64;
/// Fewer do not repay a step of their own.
const FEWEST_ELEMENTS: usize = 1024;
/// For one vector, where a table does not fit in a few registers too.
const VECTOR_INSTRUCTIONS: usize = 12;

#[derive(Clone, Copy, Debug)]
struct ByteLookup {
    /// Whether its rows are whole vectors, so that none overlaps another.
    is_even: bool,
}

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let len = job.compute.dims.last().copied().unwrap_or(1);
    let is_apart = operands(job.compute).is_some_and(|[from, _, to]| from.buffer != to.buffer);
    let applies = job.machine.sets[0].looks_up_bytes && len >= SHORTEST_ROW && is_apart;
    Vec::from_iter(applies.then(|| Offer::plain(job, ByteLookup { is_even: len.is_multiple_of(SHORTEST_ROW) })))
}

/// The table and the term of the index, if a store is of an entry. For `i8` results, the entries are 128 more.
fn entry<'a>(formula: &'a Formula, store: &Store) -> Option<(&'a View, usize)> {
    let term = match (store.to.view.dtype, formula.operands_of(store.term, Op::AddI32)) {
        (DType::U8, _) => store.term,
        (DType::I8, Some(&[entry, offset])) if formula.terms[offset] == Term::Literal(Number::I32(-128)) => entry,
        _ => return None,
    };
    match &formula.terms[term] {
        Term::Lookup(table, index) if table.dtype == DType::U8 => Some((table, *index)),
        _ => None,
    }
}

/// The indices, the table and the destination.
fn operands(compute: &Compute) -> Option<[&View; 3]> {
    let ([store], None) = (&compute.stores[..], &compute.source) else { return None };
    let (table, index) = entry(&compute.formula, store)?;
    let Term::Load(from) = &compute.formula.terms[index] else { return None };
    let [from, to] = [from.direct()?, store.to.direct()?];
    let are_dense_bytes =
        [from, table, to].iter().all(|view| view.dtype.size() == 1 && view.strides.last() == Some(&1));
    are_dense_bytes.then_some([from, table, to])
}

/// Splits a longer node that ends in a lookup: it stores its indices, and this kernel goes over those.
pub fn set_apart(builder: &mut Builder, compute: &mut Compute, machine: &Machine) -> Result<Option<Compute>> {
    let [store] = &compute.stores[..] else { return Ok(None) };
    let Some((_, index)) = entry(&compute.formula, store) else { return Ok(None) };
    let (lowest, highest) = compute.formula.ranges()[index];
    let holds = |dtype: &DType| dtype.range().0 <= lowest && highest <= dtype.range().1;
    let is_computed = !matches!(compute.formula.terms[index], Term::Load(_));
    let gains = is_computed && machine.sets[0].looks_up_bytes && compute.len() >= FEWEST_ELEMENTS;
    let Some(dtype) = [DType::I8, DType::U8].into_iter().find(holds).filter(|_| gains) else { return Ok(None) };
    let indices = builder.dense(dtype, &compute.dims, &store.to.view.order())?;
    let mut lookup = Compute { source: None, kernel: None, ..compute.clone() };
    lookup.formula.terms[index] = Term::Load(indices.clone().into());
    lookup.tidy();
    order_loops(&mut lookup);
    if operands(&lookup).is_none() || lookup.dims.last() < Some(&SHORTEST_ROW) {
        return Ok(None);
    }
    compute.stores = vec![Store::new(indices, index)];
    compute.tidy();
    Ok(Some(lookup))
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
                let entries = simd.lookup_bytes(&prepared, simd.load_packed(#source, #source_at, count));
                simd.store_packed(#destination, #destination_at, count, #result);
            });
        };
        let rows = scope.nest(&compute.dims, 0..axis, row);
        quote!({ let prepared = simd.prepare_table(#table); #rows })
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        Cuts::every(if self.is_even && axis == compute.rank() - 1 { SHORTEST_ROW } else { 1 })
    }

    fn repeats_positions(&self) -> bool {
        !self.is_even
    }
}
