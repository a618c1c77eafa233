//! A formula that also keeps totals of each row. Its vectors run along the rows.

use super::common::cost;
use super::loops::{ACROSS_LANES_INSTRUCTIONS, across_lanes, next_total};
use super::{Cuts, Job, Kernel, Offer};
use crate::emit::{Scope, int, literal, value};
use crate::ir::Compute;
use crate::machine::Machine;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// A shorter formula would wait for its totals, unless they take turns among several chains.
const SHORTEST_UNCHAINED_FORMULA: usize = 6;

#[derive(Clone, Copy, Debug)]
struct Rows;

pub fn offers(job: &mut Job) -> Vec<Offer> {
    vec![Offer::plain(job, Rows)]
}

impl Kernel for Rows {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let len = compute.dims[compute.rank() - 1];
        let vector = cost::of_formula(&compute.formula) + compute.stores.len();
        machine.cycles(|set| {
            let row = len.div_ceil(set.lanes) * vector + ACROSS_LANES_INSTRUCTIONS;
            (compute.len() / len * row) as f32 / set.operations_per_cycle
        })
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let axis = compute.rank() - 1;
        scope.name_axes(compute.rank());
        scope.run_vectors_along(Some(axis));
        let totals = Vec::from_iter(compute.stores.iter().filter_map(|store| Some((store, store.total?))));
        let identities =
            totals.iter().map(|(_, op)| op.identity().map(|zero| Scope::splat(op.result(), &literal(zero))));
        let numbers = Vec::from_iter((0..totals.len()).map(int));
        let nexts = totals.iter().map(|(store, op)| next_total(&compute.formula, "v", *op, store.term));
        let terms = scope.formula(&compute.formula, "v");
        let stores = compute.stores.iter().filter(|store| store.total.is_none()).map(|store| scope.store(store));
        let methods = totals.iter().map(|(_, op)| format_ident!("{}", op.method()));
        let index = &scope.indices[axis];
        let len = int(compute.dims[axis]);
        let pass = quote! {
            #terms
            #(#stores)*
            (#({ let sum = sums.#numbers; simd.first_lanes(lanes, #nexts, sum) },)*)
        };
        let row = if cost::of_formula(&compute.formula) < SHORTEST_UNCHAINED_FORMULA {
            quote! {
                let mut chains = [sums; 4];
                simd.accumulate(#len, &mut chains, #[inline(always)] |sums, #index, lanes| { #pass });
                sums = simd.merge_chains(#len, chains, #[inline(always)] |a, b| (#(simd.#methods(a.#numbers, b.#numbers),)*));
            }
        } else {
            quote!(simd.vectors(#len, #[inline(always)] |#index, lanes| sums = { #pass });)
        };
        let total_stores = totals.iter().zip(&numbers).map(|((store, op), number)| {
            let name = value("v", store.term);
            let total = across_lanes(*op, quote!(sums.#number));
            let store = scope.store(store);
            quote!(let #name = #total; #store)
        });
        let body = quote!(let mut sums = (#(#identities,)*); #row #(#total_stores)*);
        let body = scope.nest(&compute.dims, 0..axis, body);
        quote!({ #body })
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        Cuts::every(if axis == compute.rank() - 1 { compute.dims[axis] } else { 1 })
    }

    fn repeats_positions(&self) -> bool {
        false
    }
}
