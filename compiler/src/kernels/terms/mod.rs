//! Other ways to compute single terms, on machines where those are quicker. Each gives the same bits.

mod gates;

use crate::error::Result;
use crate::ir::{Builder, Compute, Expr, Formula, Op, Program, Term};
use crate::machine::{Extension, Machine};

/// LLVM vectorises no shorter loop for Helium.
const SHORTEST_VECTORISED_LOOP: usize = 8;

pub fn run(program: &mut Program, machine: &Machine) -> Result<()> {
    // The gates' tables take about 30 KB, which the smallest cores may not have.
    if machine.extension == Extension::None {
        return Ok(());
    }
    program.edit_computes(|builder, compute| rewrite(builder, compute, machine))
}

fn rewrite(builder: &mut Builder, compute: &mut Compute, machine: &Machine) -> Result<()> {
    let is_long = compute.dims.last().is_some_and(|&len| len >= SHORTEST_VECTORISED_LOOP);
    let is_vectorised = machine.extension == Extension::Helium && is_long;
    let mut result = Ok(());
    compute.change_formulas(|formula, results| {
        formula.rewrite(results, |formula, term| {
            let replaced = replacement(builder, formula, term, is_vectorised);
            let number = replaced.and_then(|value| value.map(|value| value.flatten(&[], formula)).transpose());
            number.map_err(|error| result = Err(error)).ok()?
        });
    });
    compute.tidy();
    result
}

fn replacement(builder: &mut Builder, formula: &Formula, term: &Term, is_vectorised: bool) -> Result<Option<Expr>> {
    let Term::Apply(op, operands) = term else { return Ok(None) };
    let operands = Vec::from_iter(operands.iter().map(|&operand| Expr::term(formula, operand)));
    let table = match (op, &operands[..]) {
        (Op::MulHigh, [first, second]) if is_vectorised => return Ok(Some(mul_high_by_halves(first, second))),
        (Op::SigmoidQ3, _) => gates::Table::of(builder, *op, None)?,
        (Op::TanhQ, [_, bits]) if bits.as_literal().is_some() => gates::Table::of(builder, *op, bits.as_literal())?,
        _ => None,
    };
    Ok(table.map(|table| table.apply(&operands[0])))
}

/// `MulHigh` without the 64-bit product, which stops LLVM from vectorising a loop for Helium.
fn mul_high_by_halves(a: &Expr, b: &Expr) -> Expr {
    let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|x| (x >> 16, x & 0xffff));
    let first = &a_high * &b_low + (((&a_low * b_low) >> 16) & 0xffff);
    let second = a_low * &b_high + (&first & 0xffff);
    a_high * b_high + (first >> 16) + (second >> 16)
}
