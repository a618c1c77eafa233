//! A reduction down the columns of a tensor, such as the mean of an image. It keeps the sums of several neighbouring
//! vectors at once, which hides their latency, and reads memory in longer runs.

use super::common::cost;
use super::loops::next_total;
use super::{Cuts, Job, Kernel, Offer};
use crate::emit::{Scope, int, literal};
use crate::ir::{Compute, Reduction};
use crate::machine::Machine;
use proc_macro2::TokenStream;
use quote::quote;

const MOST_VECTORS: usize = 8;
/// The sums of a shorter window overlap with their neighbours well enough.
const SHORTEST_WINDOW: usize = 16;

/// Its vectors run along the node's last axis.
#[derive(Clone, Copy, Debug)]
struct Columns {
    vectors: usize,
    /// The columns of that many of the widest vectors.
    width: usize,
}

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let compute = job.compute;
    let lanes = job.machine.lanes();
    let (Some(reduction), Some(axis)) = (compute.reduction(), compute.rank().checked_sub(1)) else { return Vec::new() };
    let is_regular =
        !compute.accesses().chain(reduction.formula.loads()).any(|access| cost::is_irregular(access, axis));
    let is_apart = compute.stores.iter().all(|store| store.to.direct().is_some_and(|to| to.strides[axis] == 1));
    let is_long = reduction.window.iter().product::<usize>() >= SHORTEST_WINDOW;
    let applies = lanes > 1 && !compute.is_wide() && is_regular && is_apart && is_long;
    let vectors = (2..=MOST_VECTORS).rfind(|vectors| compute.dims[axis].is_multiple_of(vectors * lanes));
    Vec::from_iter(
        vectors.filter(|_| applies).map(|vectors| Offer::plain(job, Columns { vectors, width: vectors * lanes })),
    )
}

fn reduction(compute: &Compute) -> &Reduction {
    compute.reduction().expect("it was offered for a reduction")
}

impl Kernel for Columns {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let Reduction { window, formula, .. } = reduction(compute);
        let vector = window.iter().product::<usize>() * cost::of_formula(formula) + cost::of_formula(&compute.formula);
        machine.cycles(|set| (compute.len() / set.lanes * vector) as f32 / set.operations_per_cycle)
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let Reduction { op, window, formula, term } = reduction(compute);
        let dims = [&compute.dims[..], window].concat();
        let axis = compute.rank() - 1;
        scope.name_axes(dims.len());
        scope.run_vectors_along(Some(axis));
        let index = &scope.indices[axis];
        let [len, vectors] = [dims[axis], self.vectors].map(int);
        let each = |body: TokenStream| quote!(for vector in counted(0..#vectors) { let (#index, sum) = ((group * #vectors + vector) * lanes, sums[vector]); #body });
        let identity = op.identity().map(|identity| Scope::splat(op.result(), &literal(identity)));
        let terms = scope.formula(formula, "u");
        let next = next_total(formula, "u", *op, *term);
        let reducing = scope.nest(&dims, axis + 1..dims.len(), each(quote!(#terms sums[vector] = #next;)));
        let finishing = each(scope.finish(compute));
        let row = quote! {
            let lanes = S::LANES;
            for group in counted(0..#len / (#vectors * lanes)) {
                let mut sums = [#identity; #vectors];
                #reducing
                #finishing
            }
        };
        scope.nest(&dims, 0..axis, row)
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        Cuts::every(if axis == compute.rank() - 1 { self.width } else { 1 })
    }

    fn repeats_positions(&self) -> bool {
        false
    }
}
