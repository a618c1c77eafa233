use super::{DType, Few, Lane, Number, Op, Use, View};
use std::collections::HashMap;

/// A place in memory for each position of a node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub view: View,
    /// Tensors of `i32` offsets, which are added to the view's own. This is how gathers and scatters are written.
    pub offsets: Vec<View>,
}

impl From<View> for Access {
    fn from(view: View) -> Self {
        Self { view, offsets: Vec::new() }
    }
}

impl Access {
    pub fn views(&self) -> impl Iterator<Item = &View> {
        std::iter::once(&self.view).chain(&self.offsets)
    }

    pub fn views_mut(&mut self) -> impl Iterator<Item = &mut View> {
        std::iter::once(&mut self.view).chain(&mut self.offsets)
    }

    /// The view, unless offsets are added to it.
    pub fn direct(&self) -> Option<&View> {
        self.offsets.is_empty().then_some(&self.view)
    }

    pub fn visit<'a>(&'a self, writes: bool, visit: &mut dyn FnMut(&'a View, Use)) {
        visit(&self.view, Use { writes, indexed: !self.offsets.is_empty(), overread: 0 });
        self.offsets.iter().for_each(|view| visit(view, Use::READ));
    }
}

/// One value of a formula. Operands are the numbers of earlier terms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Literal(Number),
    /// A value from outside, by its number: a literal that differs between the uses of a shared step, or an operand
    /// of an expression that is about to join a formula.
    Argument(usize, Lane),
    Load(Access),
    /// The result of the node's [`Source`](super::Source).
    Accumulator(Lane),
    Apply(Op, Few<usize>),
    /// An entry of a constant table: 256 `u8`, or any number of `i32`.
    Lookup(View, usize),
}

impl Term {
    pub fn lane(&self) -> Lane {
        match self {
            Self::Literal(number) => number.lane(),
            Self::Argument(_, lane) | Self::Accumulator(lane) => *lane,
            Self::Load(access) => access.view.dtype.lane(),
            Self::Apply(op, _) => op.result(),
            Self::Lookup(..) => Lane::I32,
        }
    }

    pub fn operands(&self) -> &[usize] {
        match self {
            Self::Apply(_, operands) => operands,
            Self::Lookup(_, index) => std::slice::from_ref(index),
            _ => &[],
        }
    }

    pub fn renumbered(&self, numbers: &[usize]) -> Self {
        match self {
            Self::Apply(op, operands) => Self::Apply(*op, operands.iter().map(|&operand| numbers[operand]).collect()),
            Self::Lookup(table, index) => Self::Lookup(table.clone(), numbers[*index]),
            _ => self.clone(),
        }
    }
}

/// Straight-line code for one element.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Formula {
    pub terms: Vec<Term>,
}

impl Formula {
    pub fn push(&mut self, term: Term) -> usize {
        self.terms.push(term);
        self.terms.len() - 1
    }

    pub fn loads(&self) -> impl Iterator<Item = &Access> {
        self.terms.iter().filter_map(|term| if let Term::Load(access) = term { Some(access) } else { None })
    }

    pub fn loads_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        self.terms.iter_mut().filter_map(|term| if let Term::Load(access) = term { Some(access) } else { None })
    }

    pub fn tables_mut(&mut self) -> impl Iterator<Item = &mut View> {
        self.terms.iter_mut().filter_map(|term| if let Term::Lookup(table, _) = term { Some(table) } else { None })
    }

    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(&'a View, Use)) {
        for term in &self.terms {
            match term {
                Term::Load(access) => access.visit(false, visit),
                Term::Lookup(table, _) => visit(table, Use::READ),
                _ => {}
            }
        }
    }

    /// For each term, the terms that use it. Being one of `results` counts as a use by `None`.
    pub fn users(&self, results: &[usize]) -> Vec<Vec<Option<usize>>> {
        let mut users = vec![Vec::new(); self.terms.len()];
        results.iter().for_each(|&result| users[result].push(None));
        for (number, term) in self.terms.iter().enumerate() {
            term.operands().iter().for_each(|&operand| users[operand].push(Some(number)));
        }
        users
    }

    /// The operands of a term, if it applies `op`.
    pub fn operands_of(&self, term: usize, op: Op) -> Option<&[usize]> {
        match &self.terms[term] {
            Term::Apply(applied, operands) if *applied == op => Some(operands),
            _ => None,
        }
    }

    /// The lowest and the highest value of each 32-bit integer term. Other terms can be anything.
    pub fn ranges(&self) -> Vec<(i64, i64)> {
        let mut ranges: Vec<(i64, i64)> = Vec::new();
        for term in &self.terms {
            ranges.push(match term {
                _ if term.lane() != Lane::I32 => DType::I64.range(),
                Term::Literal(literal) => (literal.int(), literal.int()),
                Term::Load(access) => access.view.dtype.range(),
                Term::Apply(op, operands) => op.range(&Vec::from_iter(operands.iter().map(|&operand| ranges[operand]))),
                _ => DType::I32.range(),
            });
        }
        ranges
    }

    /// Whether it needs 64-bit lanes, and so runs one element at a time.
    pub fn is_wide(&self) -> bool {
        self.terms.iter().any(|term| term.lane().is_wide())
    }

    /// Appends `other`, letting `replace` give another term for any of its own. Returns their new numbers.
    pub fn append(
        &mut self,
        other: &Formula,
        mut replace: impl FnMut(&mut Self, &Term) -> Option<usize>,
    ) -> Vec<usize> {
        let mut numbers = Vec::with_capacity(other.terms.len());
        for term in &other.terms {
            let term = term.renumbered(&numbers);
            numbers.push(replace(self, &term).unwrap_or_else(|| self.push(term)));
        }
        numbers
    }

    /// Lets `replace` give another term for any of its own, and renumbers `results`.
    pub fn rewrite(&mut self, results: Vec<&mut usize>, replace: impl FnMut(&mut Self, &Term) -> Option<usize>) {
        let old = std::mem::take(self);
        let numbers = self.append(&old, replace);
        results.into_iter().for_each(|result| *result = numbers[*result]);
    }

    /// Merges equal terms and drops those that `results` do not need, renumbering `results`.
    pub fn tidy(&mut self, results: Vec<&mut usize>) {
        let mut needed = vec![false; self.terms.len()];
        results.iter().for_each(|result| needed[**result] = true);
        for (number, term) in self.terms.iter().enumerate().rev() {
            if needed[number] {
                term.operands().iter().for_each(|&operand| needed[operand] = true);
            }
        }
        let mut needed = needed.into_iter();
        let mut seen = HashMap::new();
        self.rewrite(results, |formula, term| match needed.next() {
            Some(true) => Some(*seen.entry(term.clone()).or_insert_with(|| formula.push(term.clone()))),
            _ => Some(usize::MAX),
        });
    }
}
