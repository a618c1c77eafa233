//! Other ways to compute single terms, on microcontrollers, where those are quicker. Each gives the same bits.

mod columns;
mod gates;

use crate::error::Result;
use crate::ir::{Builder, Compute, Expr, Formula, Op, Program, Term};
use crate::machine::{Extension, Machine};

pub fn run(program: &mut Program, machine: &Machine) -> Result<()> {
    if !machine.is_microcontroller() {
        return Ok(());
    }
    program.edit_computes(|builder, compute| {
        rewrite(compute, rounding_by_addition)?;
        // The gates' tables take over 20 KB, which the smallest cores may not have.
        if machine.extension >= Extension::Dsp {
            rewrite(compute, |formula, op, operands| gate_from_table(builder, formula, op, operands))?;
        }
        // Vectors run along the columns.
        if machine.extension == Extension::Helium { Ok(()) } else { columns::interleave(builder, compute) }
    })
}

/// Replaces each operation for which `replacement` gives something.
fn rewrite(
    compute: &mut Compute,
    mut replacement: impl FnMut(&Formula, Op, &[usize]) -> Result<Option<Expr>>,
) -> Result<()> {
    let mut result = Ok(());
    compute.change_formulas(|formula, results| {
        formula.rewrite(results, |formula, term| {
            let Term::Apply(op, operands) = term else { return None };
            let replaced = replacement(formula, *op, operands);
            let number = replaced.and_then(|value| value.map(|value| value.flatten(&[], formula)).transpose());
            number.map_err(|error| result = Err(error)).ok()?
        });
    });
    compute.tidy();
    result
}

/// A rounding shift by a constant, of a value that has room for half a unit.
fn rounding_by_addition(formula: &Formula, op: Op, operands: &[usize]) -> Result<Option<Expr>> {
    let (Op::RoundingShift, &[value, count]) = (op, operands) else { return Ok(None) };
    let Term::Literal(count) = formula.terms[count] else { return Ok(None) };
    let count = count.int() as i32;
    let (low, high) = formula.ranges()[value];
    let has_room = (1..31).contains(&count) && low > i32::MIN.into() && high + (1 << (count - 1)) <= i32::MAX.into();
    let value = Expr::term(formula, value);
    Ok(has_room.then(|| (&value + (&value >> 31) + (1 << (count - 1))) >> count))
}

fn gate_from_table(builder: &mut Builder, formula: &Formula, op: Op, operands: &[usize]) -> Result<Option<Expr>> {
    let operand = |number: usize| Expr::term(formula, operands[number]);
    let gate = match op {
        Op::SigmoidQ3 => gates::Gate::of(builder, None)?,
        Op::TanhQ => match operand(1).as_literal() {
            Some(bits) => gates::Gate::of(builder, Some(bits.int() as i32))?,
            None => None,
        },
        _ => None,
    };
    Ok(gate.map(|gate| gate.apply(&operand(0))))
}
