//! Formulas that LLVM does not vectorise: those with lookups, or with the upper half of a product.

use super::block::Block;
use super::{LANES, formula};
use crate::emit::Scope;
use crate::ir::{Compute, Op, Term};
use crate::kernels::common::cost;
use crate::kernels::{Job, Kernel, Offer};
use crate::machine::Machine;
use crate::passes::alias::is_order_free;
use proc_macro2::TokenStream;
use quote::quote;

#[derive(Clone, Copy, Debug)]
struct HeliumFormula;

pub fn offer(job: &mut Job) -> Option<Offer> {
    let compute = job.compute;
    let stops_llvm = |term: &Term| matches!(term, Term::Lookup(..) | Term::Apply(Op::MulHigh | Op::MulQ31, _));
    let applies = compute.source.is_none() && formula::is_supported(compute) && is_order_free(compute);
    (applies && compute.formula.terms.iter().any(stops_llvm)).then(|| Offer::plain(job, HeliumFormula))
}

impl Kernel for HeliumFormula {
    fn cycles(&self, compute: &Compute, _: &Machine) -> f32 {
        let columns = compute.dims[compute.rank() - 1];
        let passes = compute.len() / columns * (columns / LANES + columns % LANES);
        passes as f32 * cost::of_finishing(compute, 1)
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let column_axis = compute.rank() - 1;
        scope.name_axes(compute.rank());
        scope.run_vectors_along(None);
        let block = Block { rows: 1, vectors: compute.dims[column_axis].div_ceil(LANES), panel_columns: LANES };
        let finish = block.finish(compute, scope);
        let column = &scope.indices[column_axis];
        scope.nest(&compute.dims, 0..column_axis, quote!({ let #column = 0; #finish }))
    }

    fn repeats_positions(&self) -> bool {
        false
    }
}
