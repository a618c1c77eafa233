//! Integers that arrive at run time, with how they follow from each other.

use crate::ir::Number;
use crate::ops::prelude::*;
use std::rc::Rc;

/// A size with more terms counts as data of its own.
const MOST_TERMS: usize = 64;
/// The most values of one datum that are tried in turn.
const MOST_TRIED: i64 = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Size {
    Known(i64),
    /// A scalar.
    Data(View),
    /// An operation on `i64`.
    Joint(Op, Rc<[Size; 2]>),
}

impl Size {
    /// An integer tensor of one element.
    pub fn of(builder: &Builder, view: &View) -> Self {
        builder.uniform(view).map_or_else(|| Self::Data(view.with_axes([])), |number| Self::Known(number.int()))
    }

    pub fn with(&self, op: Op, other: impl Into<Self>) -> Self {
        match (self, other.into()) {
            (&Self::Known(left), Self::Known(right)) => Self::Known(evaluate(op, left, right)),
            (_, Self::Known(right)) if op.identity() == Some(Number::I64(right)) => self.clone(),
            (_, other) => Self::Joint(op, Rc::new([self.clone(), other])),
        }
    }

    pub fn plus(&self, other: impl Into<Self>) -> Self {
        self.with(Op::AddI64, other)
    }

    pub fn minus(&self, other: impl Into<Self>) -> Self {
        self.with(Op::SubI64, other)
    }

    pub fn times(&self, other: impl Into<Self>) -> Self {
        self.with(Op::MulI64, other)
    }

    pub fn clamp(&self, low: i64, high: impl Into<Self>) -> Self {
        self.with(Op::MinI64, high).with(Op::MaxI64, low)
    }

    pub fn known(&self) -> Option<i64> {
        if let Self::Known(value) = *self { Some(value) } else { None }
    }

    pub fn is_simple(&self) -> bool {
        self.leaves().len() <= MOST_TERMS
    }

    /// Its value at run time, as `i64`.
    pub fn read(&self, builder: &Builder) -> Expr {
        match self {
            Self::Known(value) => Expr::literal(Number::I64(*value)),
            Self::Data(view) => builder.read(view).to(Lane::I64),
            Self::Joint(op, operands) => operands[0].read(builder).with(*op, operands[1].read(builder)),
        }
    }

    fn leaves(&self) -> Vec<&Self> {
        if let Self::Joint(_, operands) = self { operands.iter().flat_map(Self::leaves).collect() } else { vec![self] }
    }

    /// Its value where all its data are `datum`.
    fn at(&self, datum: i64) -> i64 {
        match self {
            Self::Known(value) => *value,
            Self::Data(_) => datum,
            Self::Joint(op, operands) => evaluate(*op, operands[0].at(datum), operands[1].at(datum)),
        }
    }

    /// Its exact lowest and highest value, if it follows from one datum that has few values.
    fn tried(&self, builder: &Builder) -> Option<(i64, i64)> {
        let leaves = self.leaves();
        let datum = leaves.iter().find(|leaf| leaf.known().is_none())?;
        let (low, high) = datum.read(builder).range();
        let count = high.checked_sub(low).filter(|&count| count < MOST_TRIED)?;
        leaves.iter().all(|leaf| leaf.known().is_some() || leaf == datum).then_some(())?;
        builder.budget.work(count as usize, leaves.len()).ok()?;
        (low..=high).map(|datum| self.at(datum)).map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    /// Bounds on its value. They show that `count + (20 - count)` is fixed.
    pub fn range(&self, builder: &Builder) -> (i64, i64) {
        self.tried(builder).unwrap_or_else(|| self.read(builder).range())
    }

    /// The same as a constant if it is fixed, and else in a form whose range stays exact.
    pub fn settled(self, builder: &mut Builder) -> Result<Self> {
        let exact = self.tried(builder);
        let (low, high) = exact.unwrap_or_else(|| self.read(builder).range());
        if low == high {
            return Ok(Self::Known(low));
        }
        if exact.is_some() && self.is_simple() {
            return Ok(self);
        }
        builder.map(DType::I64, &self.read(builder).known_within((low, high))).map(Self::Data)
    }

    /// Makes the call fail if it is negative.
    pub fn require_natural(&self, builder: &mut Builder) -> Result<()> {
        if self.range(builder).0 >= 0 {
            return Ok(());
        }
        builder.require(&self.read(builder).greater(-1), Failure::IndexOutOfRange)
    }
}

fn evaluate(op: Op, left: i64, right: i64) -> i64 {
    op.evaluate(&[Number::I64(left), Number::I64(right)]).map_or(0, Number::int)
}

impl From<i64> for Size {
    fn from(value: i64) -> Self {
        Self::Known(value)
    }
}

impl From<&Size> for Size {
    fn from(size: &Size) -> Self {
        size.clone()
    }
}
