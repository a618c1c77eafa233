//! What formulas cost.

use crate::ir::{Access, Compute, Formula, Op, Term, View};

/// To move one lane between a vector and memory, and to start doing so for a vector.
const LANE_INSTRUCTIONS: usize = 2;
const GATHER_INSTRUCTIONS: usize = 8;

/// Roughly the instructions for one vector.
fn of_operation(op: Op) -> usize {
    match op {
        Op::Exp | Op::ExpMinusOne | Op::Log | Op::Tanh | Op::Sigmoid | Op::GateTanh | Op::GateSigmoid => 16,
        Op::Pow => 100,
        Op::NormalCdf => 24,
        Op::Sin | Op::Cos | Op::ReciprocalOfOnePlus => 30,
        Op::Sqrt | Op::ReciprocalSqrt | Op::Div | Op::FractionalPowerOfTwo => 10,
        _ => 1,
    }
}

/// The instructions of a formula's own terms, for one vector.
pub fn of_formula(formula: &Formula) -> usize {
    let of_term = |term: &Term| match term {
        Term::Apply(op, _) => of_operation(*op),
        Term::Literal(_) | Term::Argument(..) | Term::Accumulator(_) => 0,
        Term::Load(_) | Term::Lookup(..) => 1,
    };
    formula.terms.iter().map(of_term).sum()
}

/// Whether the lanes of a vector along `axis` are neither neighbours in memory nor all the same.
pub fn is_irregular(access: &Access, axis: usize) -> bool {
    let stride = |view: &View| view.strides.get(axis).copied().unwrap_or(0);
    !matches!(stride(&access.view), 0 | 1) || access.offsets.iter().any(|offsets| stride(offsets) != 0)
}

/// The further instructions for those `accesses` that go lane by lane, in a vector of `lanes` along `axis`.
pub fn of_lanes<'a>(accesses: impl Iterator<Item = &'a Access>, axis: usize, lanes: usize) -> usize {
    accesses.filter(|access| is_irregular(access, axis)).count() * (LANE_INSTRUCTIONS * lanes + GATHER_INSTRUCTIONS)
}

/// The instructions from one vector of a product's sums to its stores.
pub fn of_finishing(compute: &Compute, lanes: usize) -> f32 {
    let by_lane = if lanes > 1 { of_lanes(compute.accesses(), compute.rank() - 1, lanes) } else { 0 };
    (of_formula(&compute.formula) + compute.stores.len() + by_lane) as f32
}
