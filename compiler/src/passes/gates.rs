//! Gates, as in recurrent cells and in SiLU, get quicker forms of the sigmoid and tanh.
//!
//! Those are a few bits less exact. That is harmless where a gate scales a value and nothing else.

use crate::ir::{Formula, Number, Op, Term};

/// `results` are the terms that are stored.
pub fn shorten(formula: &mut Formula, results: &[usize]) {
    let cell = Cell { users: formula.users(results), formula };
    let quicker = |term: usize| match &cell.formula.terms[term] {
        Term::Apply(Op::Sigmoid, operands) if cell.only_scales(term) => Term::Apply(Op::GateSigmoid, operands.clone()),
        Term::Apply(Op::Tanh, operands) if cell.is_only_gated(term) => Term::Apply(Op::GateTanh, operands.clone()),
        other => other.clone(),
    };
    formula.terms = (0..formula.terms.len()).map(quicker).collect();
}

struct Cell<'a> {
    formula: &'a Formula,
    users: Vec<Vec<Option<usize>>>,
}

impl Cell<'_> {
    /// What `user` multiplies `term` by, if it is a product.
    fn other_factor(&self, user: usize, term: usize) -> Option<usize> {
        self.formula.operands_of(user, Op::Mul)?.iter().copied().find(|&factor| factor != term)
    }

    /// The `x` of a term `1 - x`.
    fn complement(&self, term: usize) -> Option<usize> {
        let operands = self.formula.operands_of(term, Op::Sub)?;
        (self.formula.terms[operands[0]] == Term::Literal(Number::F32(1.0))).then_some(operands[1])
    }

    /// Whether every use of `gate`, and of `1 - gate`, is a product with data.
    fn only_scales(&self, gate: usize) -> bool {
        let is_data = |factor: usize| !matches!(self.formula.terms[factor], Term::Literal(_));
        let scales = |user: usize| match self.complement(user) {
            Some(_) => self.only_scales(user),
            None => self.other_factor(user, gate).is_some_and(is_data),
        };
        self.users[gate].iter().all(|user| user.is_some_and(scales))
    }

    /// Whether every use of `value` is a product with a gate, or with one less a gate.
    fn is_only_gated(&self, value: usize) -> bool {
        let is_gate =
            |term: usize| self.formula.operands_of(self.complement(term).unwrap_or(term), Op::Sigmoid).is_some();
        self.users[value].iter().all(|user| user.and_then(|user| self.other_factor(user, value)).is_some_and(is_gate))
    }
}
