//! A formula whose vectors run across one of its tensors goes lane by lane there. A transposed copy is quicker.

use super::replace_all;
use crate::error::Result;
use crate::ir::{Access, Builder, Compute, Formula, Kind, Program, Store, Term, View};
use crate::machine::Machine;
use crate::passes::alias::is_order_free;
use crate::passes::polish::order_loops;

/// Shorter axes do not fill the tiles of a transposition.
const SHORTEST_AXIS: usize = 8;
/// Fewer elements do not repay a step of their own.
const FEWEST_ELEMENTS: usize = 1024;

pub fn straighten(program: &mut Program, machine: &Machine) -> Result<()> {
    let is_worth_it = |compute: &Compute| {
        let is_large = compute.len() >= FEWEST_ELEMENTS && machine.lanes() > 1;
        let is_formula = compute.as_copy().is_none() && compute.reduction().is_none() && !compute.is_wide();
        is_large && is_formula && crosses(compute) && is_order_free(compute)
    };
    program.edit(|builder, program| replace_all(builder, program, is_worth_it, &mut with_copies))
}

fn crosses(compute: &Compute) -> bool {
    compute.accesses().any(|access| is_crossed(access, shortest_run(compute)))
}

/// A plain formula may yet run its vectors along another axis, and a product cannot.
fn shortest_run(compute: &Compute) -> usize {
    if compute.product().is_some() { 2 } else { SHORTEST_AXIS }
}

/// Whether it has dense runs along another axis than the last, which vectors run along.
fn is_crossed(access: &Access, shortest_run: usize) -> bool {
    access.direct().filter(|view| !view.is_broadcast()).is_some_and(|view| {
        let (len, stride) = view.axis(view.rank() - 1);
        len >= SHORTEST_AXIS && stride > 1 && view.axes().any(|(len, stride)| len >= shortest_run && stride == 1)
    })
}

fn with_copies(builder: &mut Builder, mut compute: Compute) -> Result<()> {
    let shortest_run = shortest_run(&compute);
    for access in compute.formula.loads_mut().filter(|access| is_crossed(access, shortest_run)) {
        let straight = builder.buffer(access.view.dtype, &access.view.dims)?;
        builder.push(copy(std::mem::replace(&mut access.view, straight.clone()), straight));
    }
    let mut copies_after = Vec::new();
    for access in compute.stores.iter_mut().map(|store| &mut store.to).filter(|access| is_crossed(access, shortest_run))
    {
        let straight = builder.buffer(access.view.dtype, &access.view.dims)?;
        copies_after.push(copy(straight.clone(), std::mem::replace(&mut access.view, straight)));
    }
    builder.push(Kind::Compute(compute));
    copies_after.into_iter().for_each(|copy| builder.push(copy));
    Ok(())
}

fn copy(from: View, to: View) -> Kind {
    let dims = to.dims.clone();
    let formula = Formula { terms: vec![Term::Load(from.into())] };
    let mut copy = Compute { dims, source: None, formula, stores: vec![Store::new(to, 0)], kernel: None };
    order_loops(&mut copy);
    Kind::Compute(copy)
}
