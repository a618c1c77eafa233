//! Finds the values whose last bits matter: those that reach a root, a division or a comparison.

use crate::ir::{Block, BufferId, Compute, Formula, Op, Program, Reduction, Term};
use std::collections::HashSet;

/// The buffers that hold such values. Sums blur what they add up, so the search ends at them.
#[derive(Default)]
pub struct Sensitivity(HashSet<BufferId>);

impl Sensitivity {
    pub fn of(program: &Program) -> Self {
        let mut sensitivity = Self::default();
        // The second round finds what a loop carries into its next pass, or the state into the next call.
        for _ in 0..2 {
            program.functions.iter().for_each(|function| sensitivity.trace(&function.body));
        }
        sensitivity
    }

    /// Whether the last bits of a node's sum matter.
    pub fn of_sum(&self, compute: &Compute) -> bool {
        let mut terms = compute.formula.terms.iter().zip(self.terms_of(compute));
        terms.any(|(term, is_sensitive)| is_sensitive && matches!(term, Term::Accumulator(_)))
    }

    fn terms_of(&self, compute: &Compute) -> Vec<bool> {
        let sensitive_stores = compute.stores.iter().filter(|store| self.0.contains(&store.to.view.buffer));
        sensitive_terms(&compute.formula, sensitive_stores.map(|store| store.term))
    }

    fn trace(&mut self, block: &Block) {
        for node in block.iter().rev() {
            node.blocks().into_iter().for_each(|inner| self.trace(inner));
            let Some(compute) = node.compute() else { continue };
            self.mark_loads(&compute.formula, self.terms_of(compute));
            if let Some(Reduction { op, formula, term, .. }) = compute.reduction() {
                let passes_value_on = matches!(op, Op::Min | Op::Max) && self.of_sum(compute);
                self.mark_loads(formula, sensitive_terms(formula, passes_value_on.then_some(*term)));
            }
        }
    }

    fn mark_loads(&mut self, formula: &Formula, sensitive: Vec<bool>) {
        for (term, is_sensitive) in formula.terms.iter().zip(sensitive) {
            if let (Term::Load(access), true) = (term, is_sensitive) {
                self.0.insert(access.view.buffer);
            }
        }
    }
}

/// For each term, whether its last bits matter, given `results` for which they do.
fn sensitive_terms(formula: &Formula, results: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let mut sensitive = vec![false; formula.terms.len()];
    results.into_iter().for_each(|result| sensitive[result] = true);
    for (number, term) in formula.terms.iter().enumerate().rev() {
        let operands = term.operands();
        let delicate = match term {
            _ if sensitive[number] => operands,
            Term::Apply(Op::Div, _) => &operands[1..],
            Term::Apply(Op::Less, _) if is_kink(formula, number) => &[],
            Term::Apply(op, _) if is_steep(*op) => operands,
            _ => &[],
        };
        delicate.iter().for_each(|&operand| sensitive[operand] = true);
    }
    sensitive
}

/// Whether the operation has a step or a pole.
fn is_steep(op: Op) -> bool {
    let has_pole = matches!(op, Op::Sqrt | Op::ReciprocalSqrt | Op::Log | Op::Pow | Op::Atan2);
    let compares = matches!(op, Op::Less | Op::LessEqual | Op::Equal);
    let rounds = matches!(
        op,
        Op::Floor | Op::Round | Op::RoundToInt | Op::RoundTiesEven | Op::Truncate | Op::TruncateToByte | Op::Rem
    );
    has_pole || compares || rounds
}

/// Whether a comparison only chooses between its operand and a function of it, as that of a leaky ReLU does.
fn is_kink(formula: &Formula, comparison: usize) -> bool {
    let compared = formula.terms[comparison].operands();
    let bends =
        |value: usize, other: usize| compared.contains(&value) && formula.terms[other].operands().contains(&value);
    let mut users = formula.terms.iter().filter(|term| term.operands().contains(&comparison)).peekable();
    users.peek().is_some()
        && users.all(|user| match user {
            Term::Apply(Op::Select, arms) => bends(arms[1], arms[2]) || bends(arms[2], arms[1]),
            _ => false,
        })
}
