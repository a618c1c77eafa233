//! Last changes within single nodes: cheaper operations, and fewer, longer loops.

use crate::error::Result;
use crate::ir::{Access, Compute, DType, Formula, Number, Op, Program, Reduction, Source, Term, coalesce};

pub fn run(program: &mut Program) -> Result<()> {
    program.edit_computes(|_, compute| {
        let stored = Vec::from_iter(compute.stores.iter().map(|store| store.term));
        super::gates::shorten(&mut compute.formula, &stored);
        compute.change_formulas(|formula, results| {
            fuse_multiply_adds(formula, &Vec::from_iter(results.into_iter().map(|result| *result)));
        });
        leave_saturation_to_stores(compute);
        compute.tidy();
        order_loops(compute);
        Ok(())
    })
}

fn fuse_multiply_adds(formula: &mut Formula, results: &[usize]) {
    let users = formula.users(results);
    for index in 0..formula.terms.len() {
        let Term::Apply(Op::Add, operands) = &formula.terms[index] else { continue };
        // The later product is likely the one to wait for.
        let late = operands[0].max(operands[1]);
        let early = operands[0].min(operands[1]);
        let fused =
            [(late, early), (early, late)].into_iter().find_map(|(product, other)| match &formula.terms[product] {
                Term::Apply(Op::Mul, factors) if users[product].len() == 1 => Some(vec![factors[0], factors[1], other]),
                _ => None,
            });
        if let Some(operands) = fused {
            formula.terms[index] = Term::Apply(Op::MulAdd, operands.into());
        }
    }
}

fn leave_saturation_to_stores(compute: &mut Compute) {
    let terms = &compute.formula.terms;
    for store in compute.stores.iter_mut().filter(|store| matches!(store.to.view.dtype, DType::I8 | DType::I16)) {
        let (low, high) = store.to.view.dtype.range();
        for (op, bound) in [(Op::MinI32, high), (Op::MaxI32, low)] {
            if let Term::Apply(applied, operands) = &terms[store.term]
                && *applied == op
                && terms[operands[0]] == Term::Literal(Number::I32(bound as i32))
            {
                store.term = operands[1];
            }
        }
    }
}

/// Walks memory in the order of the first store, in as few loops as the views allow.
pub fn order_loops(compute: &mut Compute) {
    if compute.kernel.is_some() {
        return;
    }
    let is_scatter = compute.stores.iter().any(|store| store.to.direct().is_none());
    compute.merge_axes(&if is_scatter {
        Vec::from_iter(0..compute.dims.len())
    } else {
        compute.stores[0].to.view.order()
    });
    let rank = compute.dims.len();
    if let Some(Source::Reduce(Reduction { window, formula, .. })) = &mut compute.source {
        let mut views = Vec::from_iter(formula.loads_mut().flat_map(Access::views_mut));
        let mut windows = Vec::from_iter(views.iter().map(|view| view.axes_from(rank)));
        let Some(order) = windows.iter().min_by_key(|window| window.is_broadcast()).map(|window| window.order()) else {
            return;
        };
        windows.iter_mut().for_each(|window| *window = window.permute(&order));
        coalesce(&mut windows);
        *window = windows[0].dims.to_vec();
        views
            .iter_mut()
            .zip(windows)
            .for_each(|(view, window)| **view = view.with_axes(view.axes().take(rank).chain(window.axes())));
    }
}
