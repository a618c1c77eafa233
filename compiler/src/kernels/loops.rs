//! Any formula or reduction as plain loops, one of which may run on vectors.

use super::common::cost;
use super::{Job, Kernel, Offer, cheapest};
use crate::emit::{Scope, int, literal, value};
use crate::ir::{Compute, Formula, Lane, Op, Reduction};
use crate::machine::Machine;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// To combine a reduction's chains and then its lanes.
pub const ACROSS_LANES_INSTRUCTIONS: usize = 24;
/// To count a pass, or to add its term to the sum.
const PASS_INSTRUCTIONS: usize = 1;

#[derive(Clone, Copy, Debug)]
pub struct Loops {
    /// Among the axes of the node and then those of its window.
    vector_axis: Option<usize>,
}

pub fn offers(job: &mut Job) -> Vec<Offer> {
    vec![Offer::plain(job, Loops::best(job.compute, job.machine))]
}

/// The axes of the node, and then those of its window.
fn all_dims(compute: &Compute) -> Vec<usize> {
    [&compute.dims[..], compute.reduction().map_or(&[], |reduction| &reduction.window)].concat()
}

impl Loops {
    pub fn best(compute: &Compute, machine: &Machine) -> Self {
        // Lanes of a scatter could collide, and would then miss each other's updates.
        let keeps_lanes_apart = |&axis: &usize| {
            let is_apart = |store: &crate::ir::Store| {
                store.to.view.strides[axis] != 0 && store.to.offsets.iter().all(|offsets| offsets.strides[axis] == 0)
            };
            axis >= compute.rank() || compute.stores.iter().all(is_apart)
        };
        let has_vectors = machine.lanes() > 1 && !compute.is_wide();
        let axes = (0..all_dims(compute).len()).rev().filter(keeps_lanes_apart).filter(|_| has_vectors);
        let choices = [None].into_iter().chain(axes.map(Some)).map(|vector_axis| Self { vector_axis });
        cheapest(choices, |choice| choice.instructions(compute, machine.lanes())).unwrap_or(Self { vector_axis: None })
    }

    fn instructions(self, compute: &Compute, width: usize) -> f32 {
        let dims = all_dims(compute);
        let passes = |rank: usize| {
            let along =
                |axis: usize| if Some(axis) == self.vector_axis { dims[axis].div_ceil(width) } else { dims[axis] };
            (0..rank).map(|axis| along(axis) as f32).product::<f32>()
        };
        let by_lane = |accesses: &mut dyn Iterator<Item = &crate::ir::Access>| {
            self.vector_axis.map_or(0, |axis| cost::of_lanes(accesses, axis, dims[axis].min(width)))
        };
        let reducing = compute.reduction().map_or(0, |reduction| {
            PASS_INSTRUCTIONS + cost::of_formula(&reduction.formula) + by_lane(&mut reduction.formula.loads())
        });
        let across_lanes = if self.vector_axis >= Some(compute.rank()) { ACROSS_LANES_INSTRUCTIONS } else { 0 };
        let finishing = PASS_INSTRUCTIONS + cost::of_formula(&compute.formula) + by_lane(&mut compute.accesses());
        passes(dims.len()) * reducing as f32 + passes(compute.rank()) * (finishing + across_lanes) as f32
    }
}

impl Kernel for Loops {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        machine.cycles(|set| self.instructions(compute, set.lanes) / set.operations_per_cycle)
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let dims = all_dims(compute);
        scope.name_axes(dims.len());
        scope.run_vectors_along(self.vector_axis);
        let sum = compute.reduction().map(|reduction| reduce(scope, reduction, &dims, compute.rank()));
        let finish = scope.finish(compute);
        let mut body = quote!(#sum #finish);
        if let Some(axis) = self.vector_axis.filter(|&axis| axis < compute.rank()) {
            let index = &scope.indices[axis];
            let len = int(dims[axis]);
            body = quote!(simd.vectors(#len, #[inline(always)] |#index, lanes| { #body }););
        }
        let body = scope.nest(&dims, 0..compute.rank(), body);
        let token = self.vector_axis.is_none().then(|| quote!(let simd = Scalar;));
        quote!({ #token #body })
    }

    fn repeats_positions(&self) -> bool {
        false
    }
}

/// Statements that leave a reduction's result in `sum`. Its window is the axes of `dims` from `rank` on.
fn reduce(scope: &Scope, reduction: &Reduction, dims: &[usize], rank: usize) -> TokenStream {
    let Reduction { op, formula, term, .. } = reduction;
    let identity = op.identity().map(|identity| Scope::splat(op.result(), &literal(identity)));
    let terms = scope.formula(formula, "u");
    let next = next_total(formula, "u", *op, *term);
    let Some(axis) = scope.vector_axis().filter(|&axis| axis >= rank) else {
        let body = scope.nest(dims, rank..dims.len(), quote!(#terms sum = #next;));
        return quote!(let mut sum = #identity; #body);
    };
    let index = &scope.indices[axis];
    let len = int(dims[axis]);
    let row = quote! {
        simd.accumulate(#len, &mut sums, #[inline(always)] |sum, #index, lanes| {
            #terms
            simd.first_lanes(lanes, #next, sum)
        });
    };
    let body = scope.nest(dims, rank..dims.len(), row);
    let combine = format_ident!("{}", op.method());
    let total = across_lanes(*op, quote!(sum));
    quote! {
        let mut sums = [#identity; 4];
        #body
        let sum = simd.merge_chains(#len, sums, #[inline(always)] |a, b| simd.#combine(a, b));
        let sum = #total;
    }
}

/// The variable `sum` combined by `op` with a term of a formula, whose variables start with `prefix`.
pub fn next_total(formula: &Formula, prefix: &str, op: Op, term: usize) -> TokenStream {
    if let Some(factors) = formula.operands_of(term, Op::Mul).filter(|_| op == Op::Add) {
        let factors = factors.iter().map(|&factor| value(prefix, factor));
        return quote!(simd.mul_add(#(#factors,)* sum));
    }
    let combine = format_ident!("{}", op.method());
    let result = value(prefix, term);
    quote!(simd.#combine(#result, sum))
}

/// All lanes of `vector` combined by `op`.
pub fn across_lanes(op: Op, vector: TokenStream) -> TokenStream {
    let across = if op.result() == Lane::F32 { quote!(across_f32) } else { quote!(across_i32) };
    let combine = format_ident!("{}", op.method());
    quote!(simd.#across(#vector, #[inline(always)] |a, b| simd.#combine(a, b)))
}
